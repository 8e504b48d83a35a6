"""The paper's own test: equation (91) of cascade subtrees against the BFS trees beyond edges."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from diffalign.aligners.criteria.evidence import RatioTests, concatenate_tests
from diffalign.aligners.problem import Problem
from diffalign.aligners.ratio.shape_tables import (
    PsiFactors,
    build_ratio_table,
    compute_log_upper_bounds,
    estimate_table_steps,
)
from diffalign.aligners.ratio.shapes import TRUNCATED, count_children_by_level, find_distinct_shapes
from diffalign.aligners.tuning import (
    BFS_SAMPLE_SIZE,
    BFS_SECONDS_PER_VISIT,
    BFS_VERTICES_PER_BATCH,
    MAX_EXPLAIN_SECONDS,
    PUBLISHED_SECONDS_PER_JOB,
    PUBLISHED_SECONDS_PER_TEST,
    TABLE_SECONDS_PER_STEP,
)
from diffalign.compute.jit import noalloc_kernel
from diffalign.compute.progress import Progress
from diffalign.compute.threads import run_jobs
from diffalign.model.network import Network
from diffalign.validation import LimitError


class Subtrees:
    """The subtrees at some cascade vertices. That of `vertices[k]` has the shape `shape[k]`."""

    def __init__(self, problem: Problem, vertices: np.ndarray) -> None:
        self.problem, self.vertices = problem, vertices
        self.weights = PsiFactors.from_model(problem.lam, problem.s, problem.q)
        self.levels = find_distinct_shapes(
            count_children_by_level(problem.cascade, vertices, problem.l - 1, problem.horizon)
            if problem.l > 1
            else [np.full(len(vertices), TRUNCATED)]
        )
        self.shape, self.shape_count = self.levels[0].of, len(self.levels[0].count)

    def compute_log_upper_bounds(self) -> np.ndarray:
        """For each vertex, a bound on log L against any tree in the network."""
        max_degree = int(self.problem.network.degree.max())
        return compute_log_upper_bounds(self.levels, max_degree, self.weights)[self.shape]

    def estimate_seconds(self, edges: float) -> float:
        """The time on one core to test every shape against this many edges."""
        return edges * self._seconds_per_edge if edges and self.shape_count else 0.0

    @cached_property
    def _seconds_per_edge(self) -> float:
        """Extrapolate from the BFS trees of a sample of edges."""
        network = self.problem.network
        edges = len(network.neighbour)
        # Multiples of the golden ratio cover the edges evenly, however few of them are used.
        fractions = np.arange(min(edges, BFS_SAMPLE_SIZE)) * (1 + math.sqrt(5)) / 2 % 1
        counts = _count_bfs_children(network, fractions * edges, len(self.levels), BFS_SAMPLE_SIZE)
        right = find_distinct_shapes(counts)
        steps = sum(map(estimate_table_steps, self.levels[: len(right) - 1], right, strict=False))
        visits = sum(map(len, counts)) * (3 + network.mean_degree / 4)
        seconds = steps * TABLE_SECONDS_PER_STEP + visits * BFS_SECONDS_PER_VISIT
        return seconds / len(counts[0]) + self.shape_count * PUBLISHED_SECONDS_PER_TEST

    def iterate_batches(self, edges: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of the edges, each with log L for every shape against every one of them."""
        while len(edges):
            counts = _count_bfs_children(
                self.problem.network, edges, len(self.levels), BFS_VERTICES_PER_BATCH
            )
            right = find_distinct_shapes(counts)
            table = build_ratio_table(self.levels, right, self.weights)
            shapes = np.arange(self.shape_count)[:, None], np.arange(len(right[0].count))
            batch, edges = np.split(edges, [len(counts[0])])
            yield batch, table.get_log_ratios(*shapes)[:, right[0].of]

    def find_passing_tests(
        self, edges: np.ndarray, log_threshold: float, progress: Progress
    ) -> RatioTests:
        """The tests of every shape against every one of the edges that pass."""

        def run_job(part: np.ndarray) -> RatioTests:
            parts = []
            for batch, log_ratio in self.iterate_batches(part):
                shape, k = np.nonzero(log_ratio > log_threshold)
                parts.append(RatioTests(shape, batch[k], log_ratio[shape, k]))
            return concatenate_tests(parts)

        threads = self.problem.threads
        jobs_per_thread = math.ceil(
            self.estimate_seconds(len(edges)) / PUBLISHED_SECONDS_PER_JOB / threads
        )
        count = min(jobs_per_thread * threads, len(edges))
        # Taking every count-th edge spreads the edges of a hub over all the jobs.
        jobs = [edges[k::count] for k in range(count)]
        return concatenate_tests(run_jobs(run_job, jobs, threads, progress))


def compute_log_ratios(problem: Problem, vertices: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """log L_(l−1) of the subtree at each vertex against the BFS tree of each directed edge."""
    subtrees = Subtrees(problem, vertices)
    if subtrees.estimate_seconds(len(edges)) > MAX_EXPLAIN_SECONDS:
        raise LimitError("The exact ratios around this vertex would take too long. Lower l.")
    return np.hstack([log_ratio for _, log_ratio in subtrees.iterate_batches(edges)])[
        subtrees.shape
    ]


def _count_bfs_children(
    network: Network, edges: np.ndarray, depth: int, capacity: int
) -> list[np.ndarray]:
    """Child counts by level, for the BFS trees of as many of the first edges as fill `capacity`."""
    n = len(network)
    count, level = np.empty((2, capacity + n), dtype=np.int64)
    size = _run_bfs(
        network.start, network.neighbour, network.tail, edges.astype(np.int64), depth, capacity,
        np.zeros(n, dtype=np.int32), np.empty(n + 1, dtype=np.int32), count, level,
    )  # fmt: skip
    order = np.argsort(level[:size].astype(np.min_scalar_type(depth)), kind="stable")
    return np.split(count[order], np.cumsum(np.bincount(level[:size]))[:-1])


@noalloc_kernel
def _run_bfs(
    start: np.ndarray,
    neighbour: np.ndarray,
    tail: np.ndarray,
    edges: np.ndarray,
    depth: int,
    capacity: int,
    seen: np.ndarray,
    queue: np.ndarray,
    count: np.ndarray,
    level: np.ndarray,
) -> int:
    """A queue that takes neighbours in ascending order gives the paper's canonical parents."""
    size = 0
    for tree in range(len(edges)):
        if size >= capacity:
            break
        queue[0] = neighbour[edges[tree]]
        seen[queue[0]] = seen[tail[edges[tree]]] = tree + 1
        head, end, level_end, d = 0, 1, 1, 0
        while head < end and d < depth:
            before = end
            for edge in range(start[queue[head]], start[queue[head] + 1]):
                w = neighbour[edge]
                queue[end] = w
                end += seen[w] != tree + 1
                seen[w] = tree + 1
            count[size], level[size] = end - before, d
            size, head = size + 1, head + 1
            if head == level_end:
                level_end, d = end, d + 1
    return size
