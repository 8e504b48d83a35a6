"""The finite-size ratio of cascade subtrees against every directed edge at once.

The network's side of a test is the tree of non-backtracking walks, so one row of numbers over the
directed edges serves every test of a shape. Each row is scaled to a mean of 1, as a likelihood
ratio has when the trees are unrelated. That replaces e^(λsq), and holds on any network.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from diffalign.aligners.criteria.evidence import Evidence, RatioTests, build_evidence
from diffalign.aligners.criteria.finite_size.depletion import (
    compute_matched_child_weight,
    compute_unmatched_neighbour_weight,
)
from diffalign.aligners.criteria.finite_size.walk_kernel import fill_rows
from diffalign.aligners.problem import Problem
from diffalign.aligners.ratio.shapes import TRUNCATED, Shapes, find_shapes_by_generation
from diffalign.aligners.tuning import (
    JOBS_PER_THREAD,
    MIN_CLOSED_FORM_CHILDREN,
    MIN_WALK_STEPS_PER_JOB,
    SHORTLIST_WIDTH,
    WALK_STEPS_PER_JOB,
)
from diffalign.compute.blocks import build_network_blocks, compute_reverse_slots
from diffalign.compute.log_matching_sum import compute_uniform_log_sums
from diffalign.compute.matching_sum import (
    MAX_EXACT_SIDE,
    allocate_workspace,
)
from diffalign.compute.progress import Progress, ignore_progress, scale_progress
from diffalign.compute.ragged import split_by_work
from diffalign.compute.simd import LANES
from diffalign.compute.threads import run_jobs
from diffalign.model.keys import sort_unique

# Selects the tests to keep, as flat indices into rows of ratios with a column for each edge.
TestSelector = Callable[[np.ndarray], np.ndarray]


def estimate_row_steps(count: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """The arithmetic in one row, for shapes with `count` children."""
    vertices = np.bincount(degree)
    degrees = np.flatnonzero(vertices)
    counts, index = np.unique(np.maximum(count, 0), return_inverse=True)
    small, large = np.minimum.outer(counts, degrees), np.maximum.outer(counts, degrees)
    exact = (small + 2) * 2.0 ** np.minimum(small, MAX_EXACT_SIDE) / 2
    steps = (large + 1) * (6 + np.where(small <= MAX_EXACT_SIDE, exact, 60 * small))
    return (steps @ np.maximum(vertices[degrees], 1))[index]


class WalkRatios:
    """A problem's network, laid out for rows of ratios."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        network = problem.network
        self.blocks = build_network_blocks(network)
        self.reverse = compute_reverse_slots(network, self.blocks)
        self.is_edge = (self.blocks.edge < len(network.neighbour)).astype(np.float32)
        slot = np.empty(len(network.neighbour) + 1, dtype=np.int64)
        slot[self.blocks.edge.ravel()] = np.arange(self.blocks.edge.size)
        self.slot = slot[:-1]
        self.unmatched_weight = compute_unmatched_neighbour_weight(problem)

    def run_tests(
        self,
        roots: np.ndarray,
        depth: int,
        select_tests: TestSelector,
        progress: Progress = ignore_progress,
    ) -> Evidence:
        """The chosen tests of L_depth, where entry k is for the k-th of the sorted `roots`."""
        problem = self.problem
        levels, root_slices = find_shapes_by_generation(problem.cascade, roots, depth)
        counts = np.concatenate([level.count for level in levels])
        steps = estimate_row_steps(counts, problem.network.degree) + 1
        found: list[RatioTests] = []
        tested = []
        below = np.empty((0, *self.is_edge.shape), dtype=np.float32)
        first, done, total_steps = len(counts), 0.0, steps.sum()
        for d in reversed(range(len(levels))):
            level = levels[d]
            first -= len(level.count)
            work = steps[first : first + len(level.count)]
            rows = np.empty((len(level.count), *self.is_edge.shape), dtype=np.float32)
            is_root = np.isin(np.arange(len(rows)), level.of[root_slices[d]])
            stars = _find_wide_stars(level, levels[d + 1 :])
            job = partial(
                self._run_job, level, stars, self.unmatched_weight[d], below, rows, is_root,
                select_tests, first,
            )  # fmt: skip
            job_steps = max(
                work.sum() / (JOBS_PER_THREAD * problem.threads), MIN_WALK_STEPS_PER_JOB
            )
            stage = scale_progress(progress, done / total_steps, (done + work.sum()) / total_steps)
            jobs = split_by_work(work, min(job_steps, WALK_STEPS_PER_JOB))
            found += run_jobs(job, jobs, problem.threads, stage)
            tested.append(first + level.of[root_slices[d]])
            below, done = rows, done + work.sum()
        return build_evidence(found, np.concatenate(tested[::-1]))

    def _run_job(
        self,
        level: Shapes,
        stars: np.ndarray,
        unmatched_weight: float,
        below: np.ndarray,
        rows: np.ndarray,
        is_root: np.ndarray,
        select_tests: TestSelector,
        first: int,
        part: slice,
    ) -> RatioTests:
        network = self.problem.network
        count = np.where(stars[part], TRUNCATED, level.count[part])
        max_children = max(int(count.max()), 0)
        fill_rows(
            count, level.start[part], level.child, below.reshape(-1, LANES),
            rows[part].reshape(-1, LANES), self.blocks.slot_start, self.reverse, self.is_edge,
            len(network.neighbour), compute_matched_child_weight(self.problem), unmatched_weight,
            np.zeros((len(self.is_edge) + 1, LANES)), np.empty(len(self.blocks.vertex)),
            *allocate_workspace(max_children, int(network.degree.max()), MAX_EXACT_SIDE),
        )  # fmt: skip
        for star in part.start + np.flatnonzero(stars[part]):
            rows[star] = self._compute_star_row(level.count[star], unmatched_weight)
        shapes = part.start + np.flatnonzero(is_root[part])
        ratios = rows[shapes].reshape(len(shapes), self.is_edge.size).take(self.slot, axis=1)
        kept = select_tests(ratios) if ratios.size else np.empty(0, dtype=np.int64)
        shape, edge = np.divmod(kept, len(self.slot))
        with np.errstate(divide="ignore"):
            log_ratio = np.log(ratios.ravel()[kept], dtype=np.float64)
        return RatioTests(first + shapes[shape], edge.astype(np.int32), log_ratio)

    def _compute_star_row(self, children: int, unmatched_weight: float) -> np.ndarray:
        """Where the test ends at the children, the ratio depends on a vertex's degree alone."""
        network = self.problem.network
        degrees = sort_unique(network.degree[network.degree > 0])
        log_weights = (
            math.log(compute_matched_child_weight(self.problem)),
            0.0,
            math.log(unmatched_weight),
        )
        sums = compute_uniform_log_sums(children, degrees - 1, *log_weights)
        by_degree = np.zeros(network.degree.max() + 1)
        by_degree[degrees] = np.exp(sums - sums.max(initial=-np.inf))
        row = np.append(by_degree[network.degree[network.neighbour]], 0)[self.blocks.edge]
        return row * (len(network.neighbour) / max(float(row.sum()), 1))


def _find_wide_stars(level: Shapes, lower: list[Shapes]) -> np.ndarray:
    """Mark the shapes with many children, all `TRUNCATED`. Those sort first, so test the last."""
    stars = level.count >= MIN_CLOSED_FORM_CHILDREN
    if lower and stars.any():
        stars[stars] = lower[0].count[level.child[level.start[1:][stars] - 1]] == TRUNCATED
    return stars


def compute_log_ratios(problem: Problem, vertices: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """log L_(l−1) of the subtree at each vertex against each directed edge."""

    def select_tests(ratios: np.ndarray) -> np.ndarray:
        return np.add.outer(np.arange(0, ratios.size, ratios.shape[1]), edges).ravel()

    found = WalkRatios(problem).run_tests(vertices, problem.l - 1, select_tests)
    return found.log_ratio[np.add.outer(found.begin, np.arange(len(edges)))]


def select_top_tests(ratios: np.ndarray, count: int) -> np.ndarray:
    """Choose at most `count` tests of each row: those above all the rest, so ties are left out."""
    pivot = max(ratios.shape[1] - count - 1, 0)
    return np.flatnonzero(ratios > np.partition(ratios, pivot, axis=1)[:, [pivot]])


def choose_shortlist_depth(problem: Problem) -> int:
    """A depth that is cheap, yet puts the partner of a large subtree among the first few."""
    # Edges lead to hubs more often than to other vertices, so trees widen faster than λ says.
    degree = problem.network.degree.astype(np.float64)
    onward = float(degree @ (degree - 1) / max(degree.sum(), 1))
    growth = max(max(problem.lam, onward) * problem.q, 3)
    return min(problem.l, 2 + int(math.log(SHORTLIST_WIDTH, growth)))


def find_most_similar_vertex(problem: Problem, u: int) -> int:
    """The network vertex whose neighbourhood is most like the subtree at u."""
    depth = choose_shortlist_depth(problem)
    found = WalkRatios(problem).run_tests(
        np.array([u]), depth, lambda ratios: ratios.argmax(axis=1)
    )
    return int(problem.network.neighbour[found.edge[0]]) if len(found.edge) else 0
