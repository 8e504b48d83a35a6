"""The pruned search of `finite-size`: make only the tests that could lead to a match.

Criterion 1 is the only one that searches the whole network, and it needs to succeed only once in
each well-connected part of the cascade. So a few vertices with large subtrees get a shortlist from
a shallow dense test, and every other test is made next to a match.
"""

from functools import partial

import numpy as np

from diffalign.aligners.criteria.algorithm_1 import algorithm_1
from diffalign.aligners.criteria.evidence import (
    Evidence,
    RatioTests,
    build_evidence,
    concatenate_tests,
)
from diffalign.aligners.criteria.finite_size.refinement import Refiner, compute_truncated_sizes
from diffalign.aligners.criteria.finite_size.support import SupportedCriteria
from diffalign.aligners.criteria.finite_size.walk_ratios import (
    WalkRatios,
    choose_shortlist_depth,
    estimate_row_steps,
    select_top_tests,
)
from diffalign.aligners.criteria.thresholds import compute_log_thresholds, find_passing_tests
from diffalign.aligners.problem import Problem
from diffalign.aligners.tuning import (
    BASE_PAIR_LIMIT,
    MAX_BATCH_BYTES,
    MAX_PAIRS_PER_VERTEX,
    MAX_SEED_BUDGET_FRACTION,
    MAX_SEED_BYTES,
    MIN_BATCH_BYTES,
    MIN_SHORTLIST_STEPS,
    ROUND_BUDGET_FRACTIONS,
    ROWS_PER_BATCH,
    SHORTLIST_LENGTH,
    SHORTLIST_STEPS_PER_EDGE,
)
from diffalign.compute.progress import Progress, scale_progress
from diffalign.compute.ragged import expand_ranges, split_by_work
from diffalign.model.keys import sort_unique


def compute_shortlist_budget(problem: Problem) -> float:
    return max(SHORTLIST_STEPS_PER_EDGE * len(problem.network.neighbour), MIN_SHORTLIST_STEPS)


def compute_batch_bytes(problem: Problem) -> float:
    return min(max(ROWS_PER_BATCH * _compute_row_bytes(problem), MIN_BATCH_BYTES), MAX_BATCH_BYTES)


def _compute_row_bytes(problem: Problem) -> float:
    return 4.0 * len(problem.network.neighbour)


def find_pruned_evidence(problem: Problem, progress: Progress) -> tuple[Evidence, list[str]]:
    """The tests that passed, and notes on the search."""
    search = _PrunedSearch(problem, progress)
    search.propagate_matches()
    for fraction in ROUND_BUDGET_FRACTIONS:
        search.test_pairs(*search.build_shortlists(fraction))
        search.propagate_matches()
    return search.get_evidence(), search.notes


class _PrunedSearch:
    """A pair (u, v) stands for the tests of all u's children against all v's neighbours."""

    def __init__(self, problem: Problem, progress: Progress) -> None:
        self.problem, self.progress = problem, progress
        cascade = problem.cascade
        self.walks = WalkRatios(problem)
        progress(0.0)
        self.refiner = Refiner(problem)
        progress(0.0)
        self.attempted = cascade.count_to_depth(problem.d_max + 1)
        self.passed = concatenate_tests([])
        self.tested_pairs = np.empty(0, dtype=np.int64)
        self.seeded_fraction = 0.0
        self.notes: list[str] = []

        # Criterion 1 needs three large subtrees, so the third largest decides.
        upper = cascade.count_to_depth(problem.d_max)
        size, below = cascade.subtree_size, slice(cascade.root_count, self.attempted)
        ranked = size[below][np.lexsort((-size[below], cascade.parent[below]))]
        branching = np.flatnonzero(cascade.child_count[:upper] >= 3)
        self.seed_priority = np.zeros(upper)
        third = ranked[cascade.child_start[branching] + 2 - cascade.root_count]
        self.seed_priority[branching] = third + size[branching] / (len(cascade) + 1)

    def get_evidence(self) -> Evidence:
        return build_evidence([self.passed], np.arange(self.attempted))

    def _report_progress(self, _: float = 0.0) -> None:
        self.progress(
            0.6 * self.seeded_fraction + 0.4 * min(len(self.tested_pairs) / self.attempted, 1)
        )

    def build_shortlists(self, fraction: float) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs for the unmatched seeds of highest priority, within a budget fraction."""
        problem, network = self.problem, self.problem.network
        depth = choose_shortlist_depth(problem)
        steps_per_row = np.ceil(estimate_row_steps(problem.cascade.child_count, network.degree))
        rows, steps = (
            compute_truncated_sizes(problem, max(depth - 2, 0), weight)
            for weight in (1.0, steps_per_row)
        )
        fits = rows[: len(self.seed_priority)] * _compute_row_bytes(problem) < MAX_SEED_BYTES
        seeds = np.flatnonzero((self.seed_priority > 0) & fits)
        # One seed above a hub could use up the budget, where a cheaper one serves as well.
        affordable = steps[seeds] < MAX_SEED_BUDGET_FRACTION * compute_shortlist_budget(problem)
        seeds = seeds[affordable] if affordable.any() else seeds
        seeds = seeds[np.argsort(-self.seed_priority[seeds], kind="stable")]
        count = np.searchsorted(
            np.cumsum(steps[seeds]), fraction * compute_shortlist_budget(problem)
        )
        # Seeds of equal priority are taken together, so that their order does not matter.
        seeds = seeds[
            self.seed_priority[seeds] >= self.seed_priority[seeds[: count + 1]].min(initial=np.inf)
        ]
        rows = rows[seeds]
        self.seed_priority[seeds] = 0

        pairs = [np.empty((2, 0), dtype=np.int64)]
        for part in split_by_work(rows * _compute_row_bytes(problem), compute_batch_bytes(problem)):
            batch, before = np.sort(seeds[part]), self.seeded_fraction
            self.seeded_fraction += fraction * rows[part].sum() / rows.sum()
            stage = scale_progress(self._report_seeding, before, self.seeded_fraction)
            found = self.walks.run_tests(
                batch, depth, partial(select_top_tests, count=SHORTLIST_LENGTH), stage
            )
            length = found.end - found.begin
            partner = network.neighbour[found.edge[expand_ranges(found.begin, length)]]
            pairs.append(np.array([np.repeat(batch, length), partner]))
        u, v = np.hstack(pairs)
        return u, v

    def _report_seeding(self, done: float) -> None:
        self.seeded_fraction = done
        self._report_progress()

    def test_pairs(self, u: np.ndarray, v: np.ndarray) -> RatioTests:
        """Make the tests of the pairs that are new, and return those that pass."""
        problem, cascade, network = self.problem, self.problem.cascade, self.problem.network
        keys = self._encode_pairs(u, v)
        keys = keys[~np.isin(keys, self.tested_pairs, assume_unique=True)]
        if (
            len(self.tested_pairs) + len(keys)
            > MAX_PAIRS_PER_VERTEX * self.attempted + BASE_PAIR_LIMIT
        ):
            keys = keys[:0]
            self.notes = ["The pruned search stopped early, as too many tests passed by chance."]
        u, v = np.divmod(keys, len(network))
        rows = cascade.child_count[u]
        width = np.repeat(network.degree[v], rows)
        child = np.repeat(expand_ranges(cascade.child_start[u], rows), width)
        edge = expand_ranges(np.repeat(network.start[v], rows), width)
        log_ratio = self.refiner.compute_log_ratios(child, edge, self._report_progress)
        passed = RatioTests(child, edge, log_ratio).where(
            find_passing_tests(problem, np.exp(log_ratio), edge)
        )
        self.tested_pairs, self.passed = (
            np.append(self.tested_pairs, keys),
            concatenate_tests([self.passed, passed]),
        )
        self._report_progress()
        return passed

    def _encode_pairs(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The distinct pairs whose children are attempted."""
        return sort_unique(
            (u * np.int64(len(self.problem.network)) + v)[u < len(self.seed_priority)]
        )

    def propagate_matches(self) -> None:
        """Run Algorithm 1 and test around its new matches, until it finds no more."""
        problem, network = self.problem, self.problem.network
        while True:
            M = algorithm_1(
                SupportedCriteria(
                    problem,
                    self.get_evidence(),
                    compute_log_thresholds(problem),
                    self._report_progress,
                )
            )
            count = np.diff(M.start)
            self.seed_priority[count[: len(self.seed_priority)] > 0] = 0
            u, before = np.repeat(np.arange(self.attempted), count), len(self.tested_pairs)

            parent = problem.cascade.parent[u]
            orphan = (parent >= 0) & (count[parent] == 0)
            degree = network.degree[M.vertex[orphan]]
            neighbours = network.neighbour[expand_ranges(network.start[M.vertex[orphan]], degree)]
            self.test_pairs(np.repeat(parent[orphan], degree), neighbours)

            # Criterion 4 will accept what passes below a match, so there is no need to wait for it.
            passed = self.test_pairs(u, M.vertex)
            while len(passed.edge) and 4 in problem.criteria:
                passed = self.test_pairs(passed.tested, network.neighbour[passed.edge])
            if len(self.tested_pairs) == before:
                return
