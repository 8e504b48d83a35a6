"""The paper's criteria and passes, with the ratio and the thresholds corrected for finite n."""

import math

import numpy as np

from diffalign.aligners.criteria.algorithm_1 import algorithm_1
from diffalign.aligners.criteria.evidence import Evidence
from diffalign.aligners.criteria.finite_size import refinement, walk_ratios
from diffalign.aligners.criteria.finite_size.pruned_search import (
    compute_batch_bytes,
    compute_shortlist_budget,
    find_pruned_evidence,
)
from diffalign.aligners.criteria.finite_size.support import SupportedCriteria
from diffalign.aligners.criteria.kernels import CandidateSets
from diffalign.aligners.criteria.result import CriteriaAlignment
from diffalign.aligners.criteria.thresholds import compute_log_thresholds, find_passing_tests
from diffalign.aligners.problem import Cost, Problem
from diffalign.aligners.tuning import (
    ALWAYS_DENSE_SECONDS,
    DENSE_BYTES_PER_EDGE,
    FINITE_SIZE_PASS_RATE,
    FINITE_SIZE_SECONDS_PER_LINK,
    LOG_THRESHOLD_INCREMENTS,
    MAX_CONFLICT_FRACTION,
    MIN_DENSE_BYTES,
    SECONDS_PER_REFINED_PAIR,
    WALK_SECONDS_PER_STEP,
    WORKSPACE_BYTES_PER_CELL,
)
from diffalign.compute.progress import Progress, scale_progress


def forecast(problem: Problem) -> Cost:
    dense, pruned = _estimate_dense_cost(problem), _estimate_pruned_cost(problem)
    if problem.search != "auto":
        return dense if problem.search == "dense" else pruned
    max_bytes = max(DENSE_BYTES_PER_EDGE * len(problem.network.neighbour), MIN_DENSE_BYTES)
    return (
        dense
        if dense.seconds < max(ALWAYS_DENSE_SECONDS, pruned.seconds) and dense.bytes < max_bytes
        else pruned
    )


def solve(problem: Problem, progress: Progress) -> CriteriaAlignment:
    search = forecast(problem).search
    find_evidence = _find_dense_evidence if search == "dense" else find_pruned_evidence
    evidence, notes = find_evidence(problem, scale_progress(progress, 0, 0.95))

    thresholds = default_thresholds = compute_log_thresholds(problem)
    M = algorithm_1(
        SupportedCriteria(problem, evidence, thresholds, scale_progress(progress, 0.95, 1))
    )
    # Criterion 3 needs no test, so conflicts that rest on known matches outlast every threshold.
    max_log_ratio = evidence.log_ratio.max(initial=-np.inf)
    while (
        problem.log_threshold is None
        and _compute_conflict_fraction(M) > MAX_CONFLICT_FRACTION
        and min(thresholds.values()) < max_log_ratio
    ):
        thresholds = {c: thresholds[c] + step for c, step in LOG_THRESHOLD_INCREMENTS.items()}
        M = algorithm_1(SupportedCriteria(problem, evidence, thresholds, lambda _: progress(1.0)))
    if thresholds != default_thresholds:
        notes.append(
            "The thresholds were raised, because at the usual ones many matches contradicted each "
            "other. Hubs, short cycles or wrong parameters can cause this."
        )
    ratio_function = (
        walk_ratios.compute_log_ratios if search == "dense" else refinement.compute_log_ratios
    )
    return CriteriaAlignment.from_sets(
        problem, M, thresholds, search, ratio_function, walk_ratios.find_most_similar_vertex, notes
    )


def _find_dense_evidence(problem: Problem, progress: Progress) -> tuple[Evidence, list[str]]:
    attempted = np.arange(problem.cascade.count_to_depth(problem.d_max + 1))
    edges = np.arange(len(problem.network.neighbour))
    evidence = walk_ratios.WalkRatios(problem).run_tests(
        attempted,
        problem.l - 1,
        lambda ratios: find_passing_tests(problem, ratios.ravel(), edges),
        progress,
    )
    return evidence, []


def _compute_conflict_fraction(M: CandidateSets) -> float:
    """Candidates that share a cascade vertex or a network vertex with another, as a fraction.

    Each one is a wrong match that can be seen without the truth.
    """
    distinct = np.count_nonzero(np.diff(M.start)) + np.count_nonzero(np.bincount(M.vertex))
    return float(2 * len(M.vertex) - distinct) / max(int(np.count_nonzero(M.criterion)), 1)


def _estimate_dense_cost(problem: Problem) -> Cost:
    cascade, edges = problem.cascade, len(problem.network.neighbour)
    attempted = cascade.count_to_depth(problem.d_max + 1)
    # A vertex has a row for each depth to which a test follows it. Shallow shapes mostly repeat.
    rows = np.zeros(len(cascade))
    reaches = cascade.child_count > 0
    for k in range(2, min(problem.l, cascade.height + 1)):
        reaches = np.bincount(cascade.parent[reaches] + 1, minlength=len(cascade) + 1)[1:] > 0
        above = problem.l - 1 - k
        tested = (cascade.depth >= min(above, 1)) & (cascade.depth <= problem.d_max + 1 + above)
        rows += reaches * tested * (1.0 if k > 2 else 0.5)
    steps = (rows + 0.02) @ walk_ratios.estimate_row_steps(
        cascade.child_count, problem.network.degree
    )
    passes = edges * min(
        1.0,
        FINITE_SIZE_PASS_RATE * math.exp(min(-min(compute_log_thresholds(problem).values()), 2)),
    )
    seconds = steps * WALK_SECONDS_PER_STEP + attempted * passes * FINITE_SIZE_SECONDS_PER_LINK
    max_row_count = np.bincount(cascade.depth, rows).max() + 20
    memory = (8 * max_row_count + 100) * edges + 20 * (
        np.count_nonzero(rows[:attempted]) + 100
    ) * passes
    memory += _estimate_workspace_bytes(problem)
    return Cost(
        float(seconds) + 0.01, float(memory), "dense", "n, l or d_max, or leave search as auto"
    )


def _estimate_workspace_bytes(problem: Problem) -> float:
    """The kernel's workspace for the largest sum, on each thread."""
    cells = float(problem.cascade.child_count.max()) * float(problem.network.degree.max())
    return WORKSPACE_BYTES_PER_CELL * cells * problem.threads


def _estimate_pruned_cost(problem: Problem) -> Cost:
    cascade, network = problem.cascade, problem.network
    attempted = cascade.count_to_depth(problem.d_max + 1)
    # A subtree is tested against each neighbour of its parent's match, which a hub has many of.
    neighbours = np.maximum(cascade.child_count[cascade.parent[:attempted]], network.mean_degree)
    pairs = refinement.estimate_visited_sizes(problem)[:attempted] @ neighbours
    seconds = (
        compute_shortlist_budget(problem) * WALK_SECONDS_PER_STEP + pairs * SECONDS_PER_REFINED_PAIR
    )
    memory = compute_batch_bytes(problem) + 300 * len(network.neighbour) + 1000 * attempted
    memory += _estimate_workspace_bytes(problem)
    return Cost(float(seconds) + 0.1, memory, "pruned", "n, lam, l or d_max")
