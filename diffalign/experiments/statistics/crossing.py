"""Estimate where a non-decreasing rate crosses a target share, from noisy trials on [0, 1].

Real rate curves have steps, slopes and plateaus, so only monotonicity is assumed. The curve takes
`LEVEL_COUNT` discrete values, and its increments follow a Dirichlet process. That is a Markov chain
over the positions, so the forward–backward algorithm gives the marginal likelihood of each crossing
position. The prior on the crossing itself is flat, with a point mass beyond each end of the range.

The likelihood is the binomial quasi-likelihood with a fitted dispersion, because the vertices of
one trial are not independent.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import gammaln

POSITION_COUNT = 401
# Half of the levels lie on each side of the target share.
LEVEL_COUNT = 100
# The Dirichlet concentration inside [0, 1] and beyond each end. Lower values favour fewer jumps.
CONCENTRATION_INSIDE, CONCENTRATION_OUTSIDE = 8.0, 1.0
# The prior on the crossing. At even odds for "above", only successes can put the median in range.
PRIOR_BELOW, PRIOR_INSIDE, PRIOR_ABOVE = 0.1, 0.4, 0.5
DISPERSION_REFITS = 2
# With fewer trials, the prior dominates the estimate.
MIN_TRIALS = 16
# The weight of a pseudo-trial with perfectly correlated vertices, which regularizes the dispersion.
PSEUDO_TRIAL_WEIGHT = 0.25
# Each batch has one trial at each of these posterior quantiles of the crossing.
BATCH_QUANTILES = (0.05, 0.95, 0.3, 0.7)

_POSITIONS = np.linspace(0, 1, POSITION_COUNT)


class Observation(NamedTuple):
    """A trial at `position`, with `successes` among `total` vertices."""

    position: float
    successes: float
    total: float


def choose_next_positions(trials: tuple[Observation, ...], share: float) -> list[float]:
    """Return the next batch's positions: quantiles of the crossing, given that it is above 0.

    The condition keeps trials off the lower limit, where a setting is often degenerate.
    """
    cumulative = np.cumsum(np.append(0, _compute_crossing_posterior(trials, share)[1:]))
    positions = np.interp(BATCH_QUANTILES, cumulative[:-1] / cumulative[-1], _POSITIONS)
    return list(map(float, positions))


def estimate_crossing(trials: tuple[Observation, ...], share: float) -> list[float]:
    """Return the posterior median and 95% interval, with −inf below 0 and inf above 1."""
    cumulative = np.cumsum(_compute_crossing_posterior(trials, share)[:-1])
    positions = np.interp((0.5, 0.025, 0.975), cumulative, _POSITIONS, left=-np.inf, right=np.inf)
    return list(map(float, positions))


@lru_cache(maxsize=4096)
def _compute_crossing_posterior(trials: tuple[Observation, ...], share: float) -> np.ndarray:
    """Return P(crossing) below the range, between each pair of positions, and above the range."""
    midpoints = (np.arange(LEVEL_COUNT) + 0.5) / LEVEL_COUNT
    rates = np.interp(midpoints, [0, 0.5, 1], [0, share, 1])
    position, successes, total = np.array(trials, dtype=float).reshape(-1, 3).T
    index = np.rint(position * (POSITION_COUNT - 1)).astype(int)
    log_likelihood = np.zeros((POSITION_COUNT, LEVEL_COUNT))
    by_trial = np.outer(successes, np.log(rates)) + np.outer(total - successes, np.log1p(-rates))
    np.add.at(log_likelihood, index, by_trial)
    log_likelihood -= log_likelihood.max(axis=1, keepdims=True)

    # The first pass counts a trial of the mean size as one observation.
    marginals = _compute_level_marginals(log_likelihood / (total.mean() if trials else 1))
    for _ in range(DISPERSION_REFITS if trials else 0):
        dispersion = _estimate_dispersion(successes, total, marginals[index] @ rates, share)
        marginals = _compute_level_marginals(log_likelihood / dispersion)

    # The Dirichlet process alone gives "never crosses" a prior of 0.2%, which small trials cannot
    # overcome, so its prior is replaced.
    likelihood = _compute_crossing_mass(marginals) / _compute_process_prior()
    inside = np.full(POSITION_COUNT - 1, PRIOR_INSIDE / (POSITION_COUNT - 1))
    posterior: np.ndarray = likelihood * np.r_[PRIOR_BELOW, inside, PRIOR_ABOVE]
    return posterior / posterior.sum()


def _compute_crossing_mass(marginals: np.ndarray) -> np.ndarray:
    crossed = marginals[:, LEVEL_COUNT // 2 :].sum(axis=1)
    return np.maximum(np.diff(crossed, prepend=0, append=1), np.finfo(float).eps)


@cache
def _compute_process_prior() -> np.ndarray:
    return _compute_crossing_mass(_compute_level_marginals(np.zeros((POSITION_COUNT, LEVEL_COUNT))))


def _compute_level_marginals(log_likelihood: np.ndarray) -> np.ndarray:
    """Return the marginal of the level at each position, by the forward–backward algorithm."""
    likelihood = np.exp(np.maximum(log_likelihood, -300))
    increments = _compute_increment_weights(CONCENTRATION_INSIDE / POSITION_COUNT)
    transition = np.triu(toeplitz(increments))
    forward, backward = np.empty_like(likelihood), np.empty_like(likelihood)
    forward[0] = _compute_increment_weights(CONCENTRATION_OUTSIDE)
    backward[-1] = forward[0, ::-1]
    for k in range(1, POSITION_COUNT):
        forward[k] = (forward[k - 1] * likelihood[k - 1]) @ transition
        backward[-k - 1] = transition @ (backward[-k] * likelihood[-k])
        forward[k] /= forward[k].max()
        backward[-k - 1] /= backward[-k - 1].max()
    marginals: np.ndarray = np.maximum(forward * likelihood * backward, np.finfo(float).tiny)
    return marginals / marginals.sum(axis=1, keepdims=True)


def _compute_increment_weights(concentration: float) -> np.ndarray:
    """Return the Dirichlet-multinomial weights of a rise by 0, 1, 2 … levels in one interval."""
    rise = np.arange(LEVEL_COUNT)
    log_weights = gammaln(rise + concentration) - gammaln(rise + 1) - gammaln(concentration)
    weights: np.ndarray = np.exp(log_weights)
    return weights


def _estimate_dispersion(
    successes: np.ndarray, total: np.ndarray, rate: np.ndarray, share: float
) -> float:
    """Return the variance of `successes` about the curve, as a multiple of the binomial's."""
    pseudo_variance = PSEUDO_TRIAL_WEIGHT * share * (1 - share) * total.mean()
    squared_error = ((successes - total * rate) ** 2).sum()
    binomial_variance = total @ (rate * (1 - rate))
    return float(
        (squared_error + pseudo_variance * total.mean()) / (binomial_variance + pseudo_variance)
    )
