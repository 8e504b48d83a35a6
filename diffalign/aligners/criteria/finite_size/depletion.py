"""The weights of the finite-size test, corrected for the depletion of uninfected vertices."""

import numpy as np

from diffalign.aligners.problem import Problem
from diffalign.aligners.tuning import MIN_UNMATCHED_WEIGHT, SHORTFALL_DEVIATIONS


def compute_known_fraction(problem: Problem) -> np.ndarray:
    """The mean of known(u) over each generation, which no order of siblings can change.

    known(u) is the fraction of the network to which u is known to have no further live edge: all
    that was undiscovered when u spread, and all that spread before u's parent did.
    """
    cascade, n = problem.cascade, len(problem.network)
    before = cascade.level_start.astype(np.float64)
    size = np.diff(before)
    children = np.append(size[1:], 0.0)
    parent_rank = np.append(0.0, (before[:-1] + (size - 1) / 2)[:-1])
    undiscovered = 1 - (before[1:] + children * (size - 1) / (2 * size)) / n
    # Fewer children than the model expects mean that some were not seen.
    max_children = children + SHORTFALL_DEVIATIONS * np.sqrt(children + 1)
    undiscovered = np.minimum(undiscovered, max_children / (size * problem.lam * problem.q))
    if problem.horizon in (None, cascade.height):
        # The last generation may be truncated, so its lack of children is not used as evidence.
        undiscovered[-1] = 0
    return np.clip(np.maximum(undiscovered, 0) + parent_rank / n, 0, 1)


def compute_unmatched_neighbour_weight(problem: Problem) -> np.ndarray:
    """For each generation, the weight 1 − sq·known(u) of a neighbour that is not a child."""
    return np.maximum(
        1 - problem.s * problem.q * compute_known_fraction(problem), MIN_UNMATCHED_WEIGHT
    )


def compute_matched_child_weight(problem: Problem) -> float:
    """The weight s/λ of a child that is a neighbour, over the weight 1 − s of one that is not."""
    return problem.s / problem.lam / max(1 - problem.s, MIN_UNMATCHED_WEIGHT)
