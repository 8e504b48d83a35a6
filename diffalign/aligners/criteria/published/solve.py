"""Algorithm 1 exactly as published: true BFS trees, equation (91) and the paper's threshold.

Tests that cannot change a candidate set are left out. Every test that a criterion reads for a
network vertex v is of an edge that leaves v, or that leaves a candidate next to v. So it is enough
to test the edges that leave where Criterion 1 may hold, a candidate, or a neighbour of one.
"""

import math

import numpy as np

from diffalign.aligners.criteria.algorithm_1 import algorithm_1
from diffalign.aligners.criteria.evidence import build_evidence
from diffalign.aligners.criteria.finite_size.walk_ratios import find_most_similar_vertex
from diffalign.aligners.criteria.generations import Criteria
from diffalign.aligners.criteria.published.bfs_ratios import Subtrees, compute_log_ratios
from diffalign.aligners.criteria.result import CriteriaAlignment
from diffalign.aligners.criteria.thresholds import compute_log_thresholds
from diffalign.aligners.problem import MAX_SECONDS, Cost, Problem
from diffalign.aligners.tuning import (
    MAX_PROBED_FRACTION,
    PUBLISHED_PASS_RATE,
    PUBLISHED_SECONDS_PER_LINK,
)
from diffalign.compute.progress import Progress, scale_progress
from diffalign.theory import paper_l
from diffalign.validation import InputError, LimitError


class _TestPlan:
    """The subtrees that could pass at all, and the probes among them.

    Criterion 1 needs three children to pass, so one must pass that is not among the two largest.
    Those are the probes: Criterion 1 can hold only at a vertex where one of them passes.
    """

    def __init__(self, problem: Problem) -> None:
        cascade, network = problem.cascade, problem.network
        self.log_threshold = compute_log_thresholds(problem)[1]
        self.attempted = cascade.count_to_depth(problem.d_max + 1)
        all_subtrees = Subtrees(problem, np.arange(self.attempted))
        upper_bounds = all_subtrees.compute_log_upper_bounds()
        viable = np.flatnonzero(upper_bounds + 1e-6 > self.log_threshold)
        self.viable = all_subtrees if len(viable) == self.attempted else Subtrees(problem, viable)

        ranked = viable[np.lexsort((-upper_bounds[viable], cascade.parent[viable]))]
        parent = cascade.parent[ranked]
        self.probes = Subtrees(problem, ranked[2:][(parent[2:] == parent[:-2]) & (parent[2:] >= 0)])
        self.probed_edges = np.flatnonzero(network.degree[network.tail] >= 3)

        # Markov's inequality bounds the share of tests that pass, and few pass much below it.
        self.pass_rate = min(1.0, PUBLISHED_PASS_RATE * math.exp(min(-self.log_threshold, 1)))
        probe_pass_count = self.probes.shape_count * (self.pass_rate + 1 / len(network))
        self.fraction = min(1.0, probe_pass_count * (1 + network.mean_degree))
        self.probing = self.fraction <= MAX_PROBED_FRACTION


def forecast(problem: Problem) -> Cost:
    if problem.search == "pruned":
        raise InputError(
            "published is exact, so it has no pruned search. "
            "Leave search as auto, or use finite-size."
        )
    plan, edges = _TestPlan(problem), len(problem.network.neighbour)
    seconds, passes = plan.viable.estimate_seconds(edges), edges * plan.pass_rate
    if plan.probing:
        seconds = plan.fraction * seconds + plan.probes.estimate_seconds(len(plan.probed_edges))
    seconds += len(plan.viable.vertices) * passes * PUBLISHED_SECONDS_PER_LINK
    candidates = plan.attempted * min(len(problem.network), passes / 2)
    memory = 56 * plan.viable.shape_count * passes + 10 * candidates + 1e8
    lower = "n, l, d_max or lam" if problem.l > 2 else "n or d_max"
    return Cost(seconds / 2, memory, "dense", f"{lower}, or use the finite-size method")


def solve(problem: Problem, progress: Progress) -> CriteriaAlignment:
    plan, network, thresholds = _TestPlan(problem), problem.network, compute_log_thresholds(problem)
    viable = plan.viable
    shape = np.full(plan.attempted, viable.shape_count)
    shape[viable.vertices] = viable.shape

    required, done = np.full(len(network), not plan.probing), 0.7 * plan.probing
    if plan.probing:
        stage = scale_progress(progress, 0, done)
        probed = plan.probes.find_passing_tests(plan.probed_edges, plan.log_threshold, stage)
        required[network.tail[probed.edge]] = True

    tests, tested = [], np.zeros(len(network), dtype=np.bool_)
    while True:
        edges = np.flatnonzero((required & ~tested)[network.tail])
        if viable.estimate_seconds(len(edges)) > 2 * MAX_SECONDS:
            raise LimitError(
                "published would take too long here, as far more tests pass than the model "
                "expects. Lower l, or use the finite-size method."
            )
        end = 1.0 if required.all() else (done + 1) / 2
        stage, fraction = scale_progress(progress, done, end), 0.9 if problem.l > 3 else 0.3
        tests.append(
            viable.find_passing_tests(edges, plan.log_threshold, scale_progress(stage, 0, fraction))
        )
        evidence = build_evidence(tests, shape)
        M = algorithm_1(Criteria(problem, evidence, thresholds, scale_progress(stage, fraction, 1)))

        matched = np.zeros(len(network), dtype=np.bool_)
        matched[M.vertex] = True
        tested, required, done = required, required | matched, end
        required[network.neighbour[matched[network.tail]]] = True
        if (required == tested).all():
            notes = [*_describe_threshold(plan, M.start), *_describe_depth(problem)]
            return CriteriaAlignment.from_sets(
                problem, M, thresholds, "dense", compute_log_ratios, find_most_similar_vertex, notes
            )


def _describe_threshold(plan: _TestPlan, start: np.ndarray) -> list[str]:
    threshold, ambiguous = f"e^{plan.log_threshold:.3g}", int((np.diff(start) > 1).sum())
    if not plan.viable.shape_count:
        return [f"No subtree is large enough to reach the threshold of {threshold} at this l."]
    if ambiguous:
        return [
            f"Several candidates were certified for {ambiguous:,} of the vertices, as unrelated "
            f"trees pass a threshold of {threshold} by chance. "
            "The finite-size method corrects this."
        ]
    return []


def _describe_depth(problem: Problem) -> list[str]:
    n = len(problem.network)
    if problem.l == paper_l(n):
        return []
    return [
        f"The tests ran at l = {problem.l}. The paper's own choice, ⌊√(ln n)⌋, is "
        f"l = {paper_l(n)} at n = {n:,}."
    ]
