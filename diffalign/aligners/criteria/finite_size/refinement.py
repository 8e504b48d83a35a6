"""The finite-size ratio of chosen pairs, at a cost that does not grow with the network.

A test starts from child counts alone. Each iteration expands, by one level, the pairs of
subtrees that the result depends on. The others keep their current value.
"""

import math
from itertools import pairwise

import numpy as np

from diffalign.aligners.criteria.finite_size.depletion import (
    compute_matched_child_weight,
    compute_unmatched_neighbour_weight,
)
from diffalign.aligners.problem import Problem
from diffalign.aligners.tuning import (
    EXTRA_REFINEMENT_ITERATIONS,
    MAX_VISITED_VERTICES,
    MIN_HUB_CELLS,
    MIN_INFLUENCE,
    REFINED_PAIRS_PER_JOB,
)
from diffalign.compute.log_matching_sum import (
    WeightGrids,
    compute_log_sums,
    compute_uniform_log_sums,
)
from diffalign.compute.matching_sum import MAX_EXACT_SIDE
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.compute.ragged import compute_offsets, expand_ranges, split_by_work
from diffalign.compute.threads import run_jobs
from diffalign.model.keys import sort_unique


def compute_truncated_sizes(
    problem: Problem, depth: int, weight: np.ndarray | float = 1.0
) -> np.ndarray:
    """The number of vertices in each cascade subtree cut at `depth`, or their total weight."""
    size = np.zeros(len(problem.cascade)) + weight
    for _ in range(min(depth, problem.cascade.height)):
        size = weight + np.bincount(problem.cascade.parent + 1, size, len(size) + 1)[1:]
    return size


def estimate_visited_sizes(problem: Problem) -> np.ndarray:
    """About how many vertices of each subtree a test visits before it is decided."""
    return np.minimum(compute_truncated_sizes(problem, problem.l - 1), MAX_VISITED_VERTICES)


class _Layer:
    """The pairs (cascade vertex, directed edge) at one depth below the tests, in order found.

    A pair is a cell of the sum of pair `owner` in the layer above, with probability `marginal`.
    The pairs below an expanded pair start at `offset` of the next layer. It is −1 for the rest.
    """

    def __init__(self) -> None:
        self.vertex = self.edge = self.owner = self.offset = np.empty(0, dtype=np.int64)
        self.log_ratio = self.marginal = np.empty(0)

    def add(
        self, vertex: np.ndarray, edge: np.ndarray, owner: np.ndarray, log_ratio: np.ndarray
    ) -> None:
        self.vertex, self.edge = np.append(self.vertex, vertex), np.append(self.edge, edge)
        self.owner, self.log_ratio = (
            np.append(self.owner, owner),
            np.append(self.log_ratio, log_ratio),
        )
        self.offset = np.append(self.offset, np.full(len(vertex), -1))
        self.marginal = np.append(self.marginal, np.zeros(len(vertex)))


class Refiner:
    """Tests pairs one by one.

    The dense search scales each row of ratios by its mean. Here the scale is the mean for a network
    with the same degrees, and a ratio is then held below the number of edges, as its own part of
    that mean would hold it.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        cascade, network = problem.cascade, problem.network
        self.log_matched = math.log(compute_matched_child_weight(problem))
        self.log_unmatched = np.log(compute_unmatched_neighbour_weight(problem))
        self.log_cap = math.log(max(len(network.neighbour), 2))
        self.size = estimate_visited_sizes(problem)

        degrees, self.degree_kind, vertices = np.unique(
            np.maximum(network.degree, 1), return_inverse=True, return_counts=True
        )
        edges = np.bincount(self.degree_kind, network.degree, len(vertices))
        log_edge_share = np.log(np.maximum(edges, 1e-300)) - self.log_cap
        span = int(cascade.child_count.max()) + 1
        kinds, self.kind = np.unique(
            cascade.depth * np.int64(span) + cascade.child_count, return_inverse=True
        )
        sums = np.array([
            compute_uniform_log_sums(
                count, degrees - 1, self.log_matched, 0.0, self.log_unmatched[depth]
            )
            for depth, count in zip(*np.divmod(kinds, span), strict=True)
        ])  # fmt: skip
        self.log_scale = np.logaddexp.reduce(sums + log_edge_share, axis=1)
        self.initial_log_ratio = sums - self.log_scale[:, None]
        # Threads that race to fill an entry compute the same value.
        self.hub_sums: dict[tuple[int, int], np.ndarray] = {}

    def compute_log_ratios(
        self, vertex: np.ndarray, edge: np.ndarray, progress: Progress = ignore_progress
    ) -> np.ndarray:
        """log L_(l−1) of the subtree at `vertex[p]` against `edge[p]`, for each p."""
        if self.problem.l == 1 or not len(vertex):
            return np.zeros(len(vertex))
        work = (self.size[vertex] + 1) * self.problem.network.mean_degree
        jobs = split_by_work(work, REFINED_PAIRS_PER_JOB)
        parts = run_jobs(
            lambda part: self._refine(vertex[part], edge[part]),
            jobs,
            self.problem.threads,
            progress,
        )
        return np.concatenate(parts)

    def _refine(self, vertex: np.ndarray, edge: np.ndarray) -> np.ndarray:
        depth = min(self.problem.l - 1, self.problem.cascade.height + 1)
        layers = [_Layer() for _ in range(depth)]
        self._add_pairs(layers[0], vertex, edge, np.arange(len(vertex)))
        layers[0].marginal[:] = 1
        for _ in range(depth + EXTRA_REFINEMENT_ITERATIONS):
            # A test whose ratio has fallen far below 1 has failed, and is left alone.
            influence = np.exp(np.minimum(layers[0].log_ratio, 0))
            expanded = []
            for layer, below in pairwise(layers):
                influence = influence[layer.owner] * layer.marginal
                live = np.flatnonzero(influence > MIN_INFLUENCE)
                influence[live] *= -np.expm1(layer.log_ratio[live] - self.log_cap)
                live = live[(influence[live] > MIN_INFLUENCE) & (layer.offset[live] < 0)]
                expanded.append(self._expand(layer, below, live))
            if not any(map(len, expanded)):
                break
            stale = np.empty(0, dtype=np.int64)
            for j in reversed(range(depth - 1)):
                stale = sort_unique(np.append(expanded[j], layers[j + 1].owner[stale]))
                self._update_pairs(layers[j], layers[j + 1], stale)
        return layers[0].log_ratio

    def _add_pairs(
        self, layer: _Layer, vertex: np.ndarray, edge: np.ndarray, owner: np.ndarray
    ) -> None:
        degree = self.degree_kind[self.problem.network.neighbour[edge]]
        layer.add(vertex, edge, owner, self.initial_log_ratio[self.kind[vertex], degree])

    def _get_grid_shapes(self, layer: _Layer, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        network = self.problem.network
        rows = self.problem.cascade.child_count[layer.vertex[pairs]].astype(np.int64)
        return rows, network.degree[network.neighbour[layer.edge[pairs]]].astype(np.int64) - 1

    def _expand(self, layer: _Layer, below: _Layer, pairs: np.ndarray) -> np.ndarray:
        """Add the pairs one level below these. Return those whose value will change."""
        if not len(pairs):
            return pairs
        cascade, network = self.problem.cascade, self.problem.network
        rows, columns = self._get_grid_shapes(layer, pairs)
        # A pair of hubs gets no pairs below it, as `_compute_hub_log_sum` serves in their place.
        changed = pairs[rows * columns > 0]
        rows[rows * columns >= MIN_HUB_CELLS] = 0
        cells = rows * columns
        layer.offset[pairs] = len(below.vertex) + compute_offsets(cells)[:-1]
        edge = layer.edge[pairs]
        width = np.repeat(columns, rows)
        onward = expand_ranges(np.repeat(network.start[network.neighbour[edge]], rows), width)
        onward += onward >= np.repeat(network.reverse[edge], cells)
        child = expand_ranges(cascade.child_start[layer.vertex[pairs]], rows)
        self._add_pairs(below, np.repeat(child, width), onward, np.repeat(pairs, cells))
        return changed

    def _update_pairs(self, layer: _Layer, below: _Layer, pairs: np.ndarray) -> None:
        if not len(pairs):
            return
        vertex, (rows, columns) = layer.vertex[pairs], self._get_grid_shapes(layer, pairs)
        hubs = np.flatnonzero(rows * columns >= MIN_HUB_CELLS)
        columns[hubs] = 0
        sums = self._compute_log_sums(
            vertex, columns, layer.offset[pairs], below.log_ratio, below.marginal
        )
        sums[hubs] = list(
            map(self._compute_hub_log_sum, vertex[hubs], layer.edge[pairs[hubs]], strict=True)
        )
        value = sums + rows * self.log_matched - self.log_scale[self.kind[vertex]]
        layer.log_ratio[pairs] = -np.logaddexp(-value, -self.log_cap)

    def _compute_hub_log_sum(self, u: int, edge: int) -> float:
        """One sum over all the neighbours of a hub serves every edge that leads to it."""
        cascade, network = self.problem.cascade, self.problem.network
        v = network.neighbour[edge]
        if (u, v) not in self.hub_sums:
            kinds = self.kind[cascade.children(u)], self.degree_kind[network.neighbours(v)]
            grid = self.initial_log_ratio[np.ix_(*kinds)]
            marginal = np.empty(grid.shape)
            columns, offset = np.array([grid.shape[1]]), np.array([0])
            log_total = self._compute_log_sums(
                np.array([u]), columns, offset, grid.ravel(), marginal.ravel()
            )
            unmatched = np.maximum(1 - marginal.sum(axis=0), 1e-12)
            self.hub_sums[u, v] = (
                log_total + np.log(unmatched) - self.log_unmatched[cascade.depth[u]]
            )
        return float(self.hub_sums[u, v][network.reverse[edge] - network.start[v]])

    def _compute_log_sums(
        self,
        vertex: np.ndarray,
        columns: np.ndarray,
        offset: np.ndarray,
        log_ratio: np.ndarray,
        marginal: np.ndarray,
    ) -> np.ndarray:
        # Dividing every row by the matched weight lets the ratios below serve as the weights.
        cascade = self.problem.cascade
        free = -self.log_matched, self.log_unmatched[cascade.depth[vertex]]
        grids = WeightGrids(
            cascade.child_count[vertex].astype(np.int64), columns, offset, log_ratio, *free
        )
        return np.nan_to_num(
            compute_log_sums(grids, MAX_EXACT_SIDE, marginal), nan=-700, neginf=-700
        )


def compute_log_ratios(problem: Problem, vertices: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """log L_(l−1) of the subtree at each vertex against each directed edge."""
    pairs = np.repeat(vertices, len(edges)), np.tile(edges, len(vertices))
    return Refiner(problem).compute_log_ratios(*pairs).reshape(len(vertices), len(edges))
