"""Equation (91) for every pair of shapes, level by level from the leaves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diffalign.aligners.ratio.shapes import TRUNCATED, Shapes
from diffalign.compute.jit import noalloc_kernel
from diffalign.compute.log_matching_sum import (
    MAX_KERNEL_SIDE,
    compute_exact_log_sums,
    compute_log_power,
    compute_uniform_log_sums,
)
from diffalign.compute.matching_sum import TOTAL, allocate_workspace, compute_matching_sum
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.compute.ragged import compute_offsets, expand_ranges, split_by_work
from diffalign.compute.simd import LANES, gather, load, store
from diffalign.compute.threads import run_jobs

# Ratios between e^±this are held on a linear scale, and the rest as logs.
MAX_LINEAR_LOG_RATIO = 400.0
MAX_LINEAR_LOG_FACTOR = 90.0
CELLS_PER_BATCH = 1_000_000
STEPS_PER_JOB = 2e8


class PsiFactors(NamedTuple):
    """The logs of the factors of Ψ, with the paper's parameters (λ/s, qs, s)."""

    each_vertex: float
    matched: float
    row_free: float
    column_free: float

    @classmethod
    def from_model(cls, lam: float, s: float, q: float) -> PsiFactors:
        row_free, column_free = (math.log1p(-p) if p < 1 else -math.inf for p in (s, q * s))
        return cls(lam * s * q, math.log(s / lam), row_free, column_free)


class RatioTable(NamedTuple):
    """L for each left and right shape, then at least one column of zeros.

    `linear` is NaN at the sorted flat indices `extreme`, whose logs are `extreme_log`.
    """

    linear: np.ndarray
    extreme: np.ndarray
    extreme_log: np.ndarray

    def get_log_ratios(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        index = a * self.linear.shape[1] + b
        with np.errstate(divide="ignore"):
            value = np.log(self.linear.ravel()[index])
        missing = np.isnan(value)
        value[missing] = self.extreme_log[np.searchsorted(self.extreme, index[missing])]
        return value


def build_ratio_table(
    left: Sequence[Shapes],
    right: Sequence[Shapes],
    weights: PsiFactors,
    threads: int = 1,
    progress: Progress = ignore_progress,
) -> RatioTable:
    """The table of the first level. At the last that both have, only child counts matter."""
    *upper, (a, b) = zip(left, right, strict=False)
    table = _build_star_table(a.count, b.count, weights)
    for a, b in reversed(upper):
        linear = _compute_linear_table(table, a, b, weights, threads, progress)
        table = _complete_table(linear, table, a, b, weights)
    return table


def compute_log_upper_bounds(
    left: Sequence[Shapes], max_columns: int, weights: PsiFactors
) -> np.ndarray:
    """A bound on log L for each shape of the first level, against any tree that is no wider.

    Each vertex multiplies L by at most the largest ratio that its child count alone can have.
    """
    counts = np.unique(np.concatenate([level.count for level in left]))
    stars = _compute_star_log_ratios(counts, np.arange(max_columns + 1), weights)
    own = np.maximum(stars.max(axis=1), 0)
    upper_bounds = np.zeros(1)
    for level in reversed(left):
        cumulative = np.append(0, np.cumsum(upper_bounds[level.child]))
        upper_bounds = own[np.searchsorted(counts, level.count)] + np.diff(cumulative[level.start])
    return upper_bounds


def list_child_pairs(
    left: Shapes, right: Shapes, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each child of shape `a[p]` with each child of shape `b[p]`, row by row."""
    rows = np.maximum(left.count[a], 0)
    columns = np.repeat(right.count[b], rows)
    row_child = left.child[expand_ranges(left.start[a], rows)]
    column = expand_ranges(np.repeat(right.start[b], rows), columns)
    return np.repeat(row_child, columns), right.child[column]


def compute_parent_log_ratios(
    rows: np.ndarray, columns: np.ndarray, log_child_ratio: np.ndarray, weights: PsiFactors
) -> np.ndarray:
    """One step of equation (91), from the ratios of the `list_child_pairs`."""
    free = (weights.row_free, weights.column_free)
    sums = compute_exact_log_sums(
        np.maximum(rows, 0), columns, log_child_ratio + weights.matched, *free
    )
    return np.where(rows == TRUNCATED, 0.0, weights.each_vertex + sums)


def estimate_table_steps(left: Shapes, right: Shapes) -> float:
    """The arithmetic in one level's table, in steps of the kernel's lanes."""
    (rows, row_copies), (columns, column_copies) = (
        np.unique(np.maximum(side.count, 0), return_counts=True) for side in (left, right)
    )
    steps = estimate_sum_steps(rows[:, None], columns) * (
        np.minimum.outer(rows, columns) <= MAX_KERNEL_SIDE
    )
    (wide_rows, row_states), (wide_columns, column_states) = (
        _measure_wide_shapes(left),
        _measure_wide_shapes(right),
    )
    cells = np.outer(wide_rows, wide_columns)
    grouped = (
        1e7 + 1000 * cells + 100 * np.sqrt(cells) * np.minimum.outer(row_states, column_states)
    )
    return float(row_copies @ steps @ column_copies + grouped.sum())


def estimate_sum_steps(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The arithmetic in one exact sum."""
    small, large = np.minimum(rows, columns), np.maximum(rows, columns)
    subsets = 2.0 ** np.minimum(small, MAX_KERNEL_SIDE)
    return 40 + 6.0 * small * large + (large + 1) * (small + 2) * subsets / 2


def _measure_wide_shapes(shapes: Shapes) -> tuple[np.ndarray, np.ndarray]:
    """For shapes too wide for the kernel: their children, and the cost of grouping equal ones."""
    wide = np.flatnonzero(shapes.count > MAX_KERNEL_SIDE)
    states = np.empty(len(wide))
    for k, a in enumerate(wide):
        _, copies = np.unique(
            shapes.child[shapes.start[a] : shapes.start[a + 1]], return_counts=True
        )
        states[k] = len(copies) * math.exp(min(np.log1p(copies).sum(), 60))
    return shapes.count[wide], states


def _allocate_table(rows: int, columns: int) -> np.ndarray:
    return np.zeros((rows, (columns // LANES + 1) * LANES))


def _compute_star_log_ratios(
    rows: np.ndarray, columns: np.ndarray, weights: PsiFactors
) -> np.ndarray:
    """log L_1, for each pair of child counts."""
    value = np.zeros((len(rows), len(columns)))
    for a in np.flatnonzero(rows != TRUNCATED):
        value[a] = weights.each_vertex + compute_uniform_log_sums(rows[a], columns, *weights[1:])
    return value


def _build_star_table(rows: np.ndarray, columns: np.ndarray, weights: PsiFactors) -> RatioTable:
    (rows, row_of), (columns, column_of) = (
        np.unique(count, return_inverse=True) for count in (rows, columns)
    )
    value = _compute_star_log_ratios(rows, columns, weights)
    linear = _allocate_table(len(row_of), len(column_of))
    linear[:, : len(column_of)] = _to_linear_ratio(value)[row_of][:, column_of]
    extreme = np.flatnonzero(np.isnan(linear))
    a, b = np.divmod(extreme, linear.shape[1])
    return RatioTable(linear, extreme, value[row_of[a], column_of[b]])


def _compute_linear_table(
    below: RatioTable,
    left: Shapes,
    right: Shapes,
    weights: PsiFactors,
    threads: int,
    progress: Progress,
) -> np.ndarray:
    """The next table up on a linear scale. Entries out of its range are NaN, or too large."""
    linear = _allocate_table(len(left.count), len(right.count))
    count = np.zeros(linear.shape[1], dtype=np.int64)
    count[: len(right.count)] = right.count
    slot_start = compute_offsets(count.reshape(-1, LANES).max(axis=1))
    shape = np.repeat(np.arange(len(right.count)), right.count)
    slot = slot_start[shape // LANES] + np.arange(len(shape)) - right.start[shape]
    child = np.full((slot_start[-1], LANES), below.linear.shape[1] - 1)
    child[slot, shape % LANES] = right.child

    # Free weights are taken out of the sum as factors, unless they are zero.
    row_free, column_free = (weight if weight > -math.inf else 0.0 for weight in weights[2:])
    column_weight = np.ones(child.shape)
    column_weight[slot, shape % LANES] = weights.column_free > -math.inf
    column_factor = _to_linear_factor(compute_log_power(column_free, count))
    column_factor[len(right.count) :] = 0
    rows, columns = max(int(left.count[-1]), 0), int(right.count[-1])
    weight = below.linear
    if weights.row_free == -math.inf:
        # Every row must be matched, so a product of small ratios could underflow undetected.
        min_weight = math.exp(-MAX_LINEAR_LOG_RATIO / min(max(rows, 1), MAX_KERNEL_SIDE))
        weight = np.where((weight > 0) & (weight < min_weight), np.nan, weight)
    child_row = left.child * (weight.shape[1] // LANES)
    row_factor = _to_linear_factor(weights.each_vertex + compute_log_power(row_free, left.count))

    def run_job(part: slice) -> None:
        _fill_table(
            left.count[part], left.start[part], child_row, weight.reshape(-1, LANES), slot_start,
            child, math.exp(weights.matched - row_free - column_free),
            float(weights.row_free > -math.inf), column_weight, row_factor[part],
            column_factor.reshape(-1, LANES), TOTAL, MAX_KERNEL_SIDE,
            linear[part].reshape(-1, LANES), *allocate_workspace(rows, columns, MAX_KERNEL_SIDE),
        )  # fmt: skip

    work = estimate_sum_steps(
        np.maximum(left.count, 0), right.count[len(right.count) * 3 // 4]
    ) * len(count)
    run_jobs(run_job, split_by_work(work, STEPS_PER_JOB), threads, progress)
    linear[left.count == TRUNCATED] = 1
    linear[:, len(right.count) :] = 0
    return linear


def _complete_table(
    linear: np.ndarray, below: RatioTable, left: Shapes, right: Shapes, weights: PsiFactors
) -> RatioTable:
    """Compute in logs the entries that `_compute_linear_table` could not."""
    extreme = np.flatnonzero(~(linear < math.exp(MAX_LINEAR_LOG_RATIO)))
    a, b = np.divmod(extreme, linear.shape[1])
    extreme_log = np.empty(len(extreme))
    for part in split_by_work(left.count[a] * right.count[b], CELLS_PER_BATCH):
        cells = below.get_log_ratios(*list_child_pairs(left, right, a[part], b[part]))
        extreme_log[part] = compute_parent_log_ratios(
            left.count[a[part]], right.count[b[part]], cells, weights
        )
    linear.ravel()[extreme] = _to_linear_ratio(extreme_log)
    remain = np.isnan(linear.ravel()[extreme])
    return RatioTable(linear, extreme[remain], extreme_log[remain])


def _to_linear_ratio(log_ratio: np.ndarray) -> np.ndarray:
    fits = (np.abs(log_ratio) < MAX_LINEAR_LOG_RATIO) | (log_ratio == -np.inf)
    return np.exp(np.where(fits, log_ratio, np.nan))


def _to_linear_factor(log_factor: np.ndarray) -> np.ndarray:
    return np.exp(np.where(np.abs(log_factor) < MAX_LINEAR_LOG_FACTOR, log_factor, np.nan))


@noalloc_kernel
def _fill_table(
    count: np.ndarray,
    start: np.ndarray,
    child_row: np.ndarray,
    below: np.ndarray,
    slot_start: np.ndarray,
    child: np.ndarray,
    matched: float,
    row_free: float,
    column_free: np.ndarray,
    row_factor: np.ndarray,
    column_factor: np.ndarray,
    outputs: int,
    max_exact_side: int,
    out: np.ndarray,
    grid: np.ndarray,
    cofactors: np.ndarray,
    table: np.ndarray,
) -> None:
    """Each left shape against the right shapes, eight at a time. NaN marks what is left undone."""
    blocks = len(column_factor)
    for a in range(len(count)):
        rows = max(count[a], 0)
        for block in range(blocks):
            first = slot_start[block]
            columns = slot_start[block + 1] - first
            if min(rows, columns) > max_exact_side:
                store(out, a * blocks + block, math.nan)
                continue
            for i in range(rows):
                source, cell = child_row[start[a] + i], i * (columns + 1)
                for j in range(columns):
                    store(grid, cell + j, matched * gather(below, source, child, first + j))
                store(grid, cell + columns, row_free)
            last = rows * (columns + 1)
            for j in range(columns):
                store(grid, last + j, load(column_free, first + j))
            compute_matching_sum(rows, columns, grid, cofactors, table, outputs, max_exact_side)
            total = load(cofactors, last + columns)
            store(out, a * blocks + block, total * row_factor[a] * load(column_factor, block))
