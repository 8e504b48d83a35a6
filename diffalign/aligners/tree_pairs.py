"""The paper's Algorithm 2: the upward pass on a pair of trees."""

from collections.abc import Iterable

import numpy as np

from diffalign.aligners.criteria.algorithm_1 import algorithm_1
from diffalign.aligners.criteria.evidence import RatioTests, build_evidence
from diffalign.aligners.criteria.generations import Criteria
from diffalign.aligners.methods import PUBLISHED
from diffalign.aligners.problem import Problem
from diffalign.aligners.ratio.exact import Forest, as_forest_pair, compute_subtree_log_ratios
from diffalign.aligners.ratio.shape_tables import PsiFactors
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.compute.ragged import expand_ranges
from diffalign.compute.threads import get_default_thread_count
from diffalign.model.network import Network
from diffalign.options import OPTIONS, check_model
from diffalign.validation import LimitError, check_count, check_number

MAX_TESTS = 20_000_000


def roots_matched(
    trees: Forest,
    others: Forest,
    lam: float,
    s: float,
    q: float,
    *,
    l: int,
    d: int,
    log_threshold: float,
    criteria: Iterable[int] = (1, 2, 3),
    threads: int | None = None,
    progress: Progress = ignore_progress,
) -> np.ndarray:
    """Run Algorithm 2 on each pair of trees (Lemma 8).

    A vertex is tested only against vertices at its own depth in its own pair, which turns Criteria
    1 to 3 into the paper's 1′ to 3′.

    Parameters
    ----------
    trees, others : Cascade or sequence of Cascade
        Two forests with the same number of roots. `others` is the network's side.
    lam, s, q : float
        The model's parameters.
    l, d : int
        The depth of the tests, and the depth at which the upward pass starts.
    log_threshold : float
        A test passes if log L is above it.
    criteria : iterable of int, optional
        The criteria to apply.
    threads : int, optional
        The number of threads.
    progress : callable, optional
        Called with the fraction of the work done. An exception raised in it cancels.

    Returns
    -------
    numpy.ndarray of bool
        Whether the roots of each pair are matched.

    Raises
    ------
    InputError
        If an argument is out of range.
    LimitError
        If one depth needs more than `MAX_TESTS` tests.
    """
    left, right = as_forest_pair(trees, others)
    model, l, d = check_model(lam, s, q), OPTIONS["l"].check(l), check_count("d", d)
    log_threshold = check_number("log_threshold", log_threshold)
    threads = OPTIONS["threads"].check(threads) or get_default_thread_count()

    # Every criterion needs two children on each side, so no other pair can pass evidence up.
    u = v = roots = np.arange(left.root_count)
    tested_u, tested_v = [], []
    for _ in range(d + 1):
        branching = (left.child_count[u] > 1) & (right.child_count[v] > 1)
        u, v = u[branching], v[branching]
        rows = left.child_count[u]
        columns = np.repeat(right.child_count[v], rows)
        if columns.sum() > MAX_TESTS:
            raise LimitError(
                f"Algorithm 2 would make more than {MAX_TESTS:,} tests at one depth. "
                "Lower d, the number of pairs or lam."
            )
        u = np.repeat(expand_ranges(left.child_start[u], rows), columns)
        v = expand_ranges(np.repeat(right.child_start[v], rows), columns)
        tested_u.append(u)
        tested_v.append(v)
    u, v = np.concatenate(tested_u), np.concatenate(tested_v)
    log_ratio = compute_subtree_log_ratios(
        left, right, u, v, PsiFactors.from_model(*model), l - 1, threads, progress
    )

    top = right.truncate(d + 1)
    links = np.column_stack([top.parent, np.arange(len(top))])[top.root_count :]
    network = Network.from_edges(links, range(len(top)))
    # A vertex's first neighbour is its parent.
    edge_down = network.reverse[network.start[v]]
    tests = RatioTests(u, edge_down, log_ratio).where(log_ratio > log_threshold)
    evidence = build_evidence([tests], np.arange(left.count_to_depth(d + 1)))
    upward = tuple(c for c in OPTIONS["criteria"].check(criteria) if c != 4)
    problem = Problem(
        left, network, *model, PUBLISHED, l=l, d_max=d, criteria=upward, threads=threads
    )
    M = algorithm_1(Criteria(problem, evidence, dict.fromkeys((1, 2, 4), log_threshold)))
    return np.diff(M.start)[roots] == 1
