"""How large a ratio must be for a test to pass."""

import math

import numpy as np

from diffalign.aligners.methods import Method, MethodLike, as_method
from diffalign.aligners.problem import Problem
from diffalign.aligners.tuning import (
    COMPETITOR_MARGIN,
    MIN_THRESHOLD_DEGREE,
    THRESHOLD_FACTORS,
)
from diffalign.compute.jit import noalloc_kernel
from diffalign.model.network import Network
from diffalign.theory import paper_log_threshold


def compute_default_log_threshold(
    method: MethodLike, n: int, lam: float, s: float, q: float, l: int
) -> float:
    """The log of the method's own threshold for Criterion 1, or finite-size's if it has none."""
    return _compute_method_log_thresholds(as_method(method), n, lam, s, q, l)[1]


def compute_log_thresholds(problem: Problem) -> dict[int, float]:
    """The log of the threshold for each criterion that uses a test."""
    if problem.log_threshold is not None:
        return dict.fromkeys((1, 2, 4), problem.log_threshold)
    model = (problem.lam, problem.s, problem.q)
    return _compute_method_log_thresholds(problem.aligner, len(problem.network), *model, problem.l)


def _compute_method_log_thresholds(
    method: Method, n: int, lam: float, s: float, q: float, l: int
) -> dict[int, float]:
    if method.as_published:
        return dict.fromkeys((1, 2, 4), paper_log_threshold(max(n, 2), lam, s, q, l))
    # An unrelated pair passes T with probability at most 1/T, so each threshold grows with the
    # number of unrelated pairs that its criterion tries: nλ³ triples, λ² edges or λ edges.
    degree = max(lam, MIN_THRESHOLD_DEGREE)
    return {
        1: math.log(THRESHOLD_FACTORS[1] * degree * n ** (1 / 3)),
        2: math.log(THRESHOLD_FACTORS[2] * degree**2),
        4: math.log(THRESHOLD_FACTORS[4] * degree),
    }


def uses_competitor_rules(problem: Problem) -> bool:
    """Whether tests and candidates must exceed their competitors by a margin."""
    return not problem.aligner.as_published and problem.log_threshold is None


def compute_competitor_threshold(
    network: Network, ratio: np.ndarray, index: np.ndarray, edge: np.ndarray
) -> np.ndarray:
    """What `ratio[index]`, a test of `edge`, must exceed to dominate its competitors.

    `ratio` must hold the tests of all the edges that leave the same vertex, in order, around it.
    """
    v = network.tail[edge]
    begin, competitors = index - edge + network.start[v], np.empty(len(index))
    _sum_competitors(
        ratio.astype(np.float32, copy=False), index, begin, begin + network.degree[v], competitors
    )
    return COMPETITOR_MARGIN * competitors


@noalloc_kernel
def _sum_competitors(
    ratio: np.ndarray, index: np.ndarray, begin: np.ndarray, end: np.ndarray, out: np.ndarray
) -> None:
    """Sum `ratio[begin[k]:end[k]]` without `ratio[index[k]]`. Tests at one hub share one pass."""
    total = 0.0
    for k in range(len(index)):
        if k == 0 or begin[k] != begin[k - 1]:
            total = 0.0
            for other in range(begin[k], end[k]):
                total += ratio[other]
        out[k] = total - ratio[index[k]]


def find_passing_tests(problem: Problem, ratio: np.ndarray, edge: np.ndarray) -> np.ndarray:
    """The indices of the finite-size tests that pass for some criterion.

    `ratio` is laid out as `compute_competitor_threshold` needs it, and `edge` repeats along it
    if it is shorter.
    """
    min_log_threshold = min(compute_log_thresholds(problem).values())
    index = np.flatnonzero(ratio > np.float64(math.exp(min(min_log_threshold, 700))))
    if not uses_competitor_rules(problem):
        return index
    return index[
        ratio[index]
        > compute_competitor_threshold(problem.network, ratio, index, edge[index % len(edge)])
    ]
