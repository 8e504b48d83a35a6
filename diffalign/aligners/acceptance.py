"""Choose which best guesses to accept at a given error rate."""

import numpy as np


def select_accepted(
    partner: np.ndarray, probability: np.ndarray, is_known: np.ndarray, error_rate: float
) -> np.ndarray:
    """Return a mask of the most guesses whose mean probability of error is within `error_rate`.

    `partner` and `probability` hold each case's best guess, with −1 for none. No partner is
    accepted twice. Known matches are accepted, but do not count towards the mean.
    """
    cases = np.flatnonzero(~is_known & (partner >= 0))
    # Symmetric cases tie up to rounding. Break ties at random, so that label order has no effect.
    jitter = 1 + 1e-5 * np.random.default_rng(1).random(len(cases))
    cases = cases[np.argsort(-probability[cases] * jitter)]
    cases = cases[np.sort(np.unique(partner[cases], return_index=True)[1])]
    expected_errors = np.cumsum(1 - probability[cases])
    is_accepted = is_known.copy()
    is_accepted[cases[expected_errors <= error_rate * np.arange(1, len(cases) + 1)]] = True
    return is_accepted
