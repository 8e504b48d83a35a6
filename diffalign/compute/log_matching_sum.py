"""Matching sums of any sizes, in logs, so that nothing overflows."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from diffalign.compute.jit import noalloc_kernel
from diffalign.compute.matching_sum import PAIRS, TOTAL, allocate_workspace, compute_matching_sum
from diffalign.compute.ragged import compute_offsets
from diffalign.compute.simd import LANES
from diffalign.validation import LimitError

# The kernel's table doubles with each step. Past this side, equal children are grouped instead.
MAX_KERNEL_SIDE = 16
MAX_GROUPED_STEPS = 2e9


class WeightGrids(NamedTuple):
    """Sum p has `rows[p]` × `columns[p]` log weights, row by row from `log_weight[offset[p]]`."""

    rows: np.ndarray
    columns: np.ndarray
    offset: np.ndarray
    log_weight: np.ndarray
    log_row_free: float
    log_column_free: np.ndarray


def compute_log_sums(
    grids: WeightGrids, max_exact_side: int, marginals: np.ndarray | None = None
) -> np.ndarray:
    """The log of each sum, or NaN where its terms span more than a float can hold.

    `marginals` is filled with the probability that each cell is matched.
    """
    out = np.empty(len(grids.rows))
    if len(out):
        key = np.minimum(grids.rows, 255) << 8 | np.minimum(grids.columns, 255)
        small = int(np.minimum(grids.rows, grids.columns).max())
        large = int(np.maximum(grids.rows, grids.columns).max())
        _fill_log_sums(
            np.argsort(key.astype(np.uint16), kind="stable"), grids,
            TOTAL if marginals is None else PAIRS, max_exact_side, out,
            out if marginals is None else marginals, np.empty(LANES),
            *allocate_workspace(small, large, max_exact_side),
        )  # fmt: skip
    return out


def compute_exact_log_sums(
    rows: np.ndarray,
    columns: np.ndarray,
    log_weight: np.ndarray,
    log_row_free: float,
    log_column_free: float,
) -> np.ndarray:
    """The log of each sum, with no approximation. The grids follow each other in `log_weight`."""
    offset = compute_offsets(rows * columns)
    within_kernel = np.flatnonzero(np.minimum(rows, columns) <= MAX_KERNEL_SIDE)
    free = (log_row_free, np.full(len(within_kernel), log_column_free))
    out = np.full(len(rows), np.nan)
    grids = WeightGrids(
        rows[within_kernel], columns[within_kernel], offset[within_kernel], log_weight, *free
    )
    out[within_kernel] = compute_log_sums(grids, MAX_KERNEL_SIDE)
    for p in np.flatnonzero(np.isnan(out)):
        grid = log_weight[offset[p] : offset[p + 1]].reshape(rows[p], columns[p])
        out[p] = _compute_grouped_log_sum(grid, log_row_free, log_column_free)
    return out


def compute_log_power(log_base: float | np.ndarray, exponent: np.ndarray) -> np.ndarray:
    """The log of base^exponent, with 0⁰ = 1."""
    return np.where(exponent == 0, 0.0, log_base) * exponent


def compute_uniform_log_sums(
    rows: int, columns: np.ndarray, log_weight: float, log_row_free: float, log_column_free: float
) -> np.ndarray:
    """The closed form where every weight is the same, for each number of columns."""
    k = np.arange(min(rows, columns.max(initial=0)) + 1)[:, None]
    unmatched_columns = np.maximum(columns - k, 0)
    log_combinations = gammaln(rows + 1) - gammaln(rows - k + 1) - gammaln(k + 1)
    terms = (
        log_combinations + gammaln(columns + 1) - gammaln(unmatched_columns + 1) + k * log_weight
    )
    terms += compute_log_power(log_row_free, rows - k) + compute_log_power(
        log_column_free, unmatched_columns
    )
    return np.logaddexp.reduce(np.where(k <= columns, terms, -np.inf))


def _compute_grouped_log_sum(
    grid: np.ndarray, log_row_free: float, log_column_free: float
) -> float:
    """Count how many rows of each kind are still unmatched, which is polynomial for few kinds.

    The kernel cannot do this: it tracks which rows are taken, not how many, and in plain numbers.
    So on two hubs it is exponential or approximate, and terms e^700 apart vanish.
    """
    sides = [
        (*np.unique(grid, axis=0, return_counts=True), log_row_free, log_column_free),
        (*np.unique(grid.T, axis=0, return_counts=True), log_column_free, log_row_free),
    ]
    distinct_rows, multiplicity, own_free, other_free = min(
        sides, key=lambda side: np.log1p(side[1]).sum()
    )
    if np.log1p(multiplicity).sum() + math.log(distinct_rows.size) > math.log(MAX_GROUPED_STEPS):
        raise LimitError(
            f"The exact ratio of a vertex with {grid.shape[0]:,} children against one with "
            f"{grid.shape[1]:,} is out of reach, as they have {len(distinct_rows):,} different "
            "shapes. Lower the depth of the test, or use the finite-size method."
        )
    table = np.full(multiplicity + 1, -np.inf)
    table[tuple(multiplicity)] = 0.0
    for weights in distinct_rows.T:
        next_table = table + other_free
        for kind, weight in enumerate(weights):
            before, after = np.moveaxis(table, kind, -1), np.moveaxis(next_table, kind, -1)
            taken = before[..., 1:] + (weight + np.log(np.arange(1, multiplicity[kind] + 1)))
            np.logaddexp(after[..., :-1], taken, out=after[..., :-1])
        table = next_table
    unmatched = sum(np.indices(table.shape, sparse=True))
    return float(
        np.logaddexp.reduce(table + compute_log_power(own_free, np.asarray(unmatched)), None)
    )


@noalloc_kernel
def _fill_log_sums(
    order: np.ndarray,
    grids: WeightGrids,
    outputs: int,
    max_exact_side: int,
    out: np.ndarray,
    marginals: np.ndarray,
    min_log_term: np.ndarray,
    weights: np.ndarray,
    cofactors: np.ndarray,
    table: np.ndarray,
) -> None:
    """Scale the larger side by its free weight, and each line of the smaller by its largest."""
    first = 0
    while first < len(order):
        rows, columns = grids.rows[order[first]], grids.columns[order[first]]
        lanes = 1
        while lanes < LANES and first + lanes < len(order):
            p = order[first + lanes]
            if grids.rows[p] != rows or grids.columns[p] != columns:
                break
            lanes += 1
        small, large = min(rows, columns), max(rows, columns)
        small_step, large_step = (columns, 1) if rows <= columns else (1, columns)
        last = small * (large + 1)

        for lane in range(lanes):
            p = order[first + lane]
            small_free, large_free = grids.log_row_free, grids.log_column_free[p]
            if rows > columns:
                small_free, large_free = large_free, small_free
            scale = large_free if large_free > -math.inf else 0.0
            out[p], min_log_term[lane] = large * scale, 0.0
            for b in range(large):
                weights[last + b, lane] = large_free > -math.inf
            for a in range(small):
                line = grids.offset[p] + a * small_step
                max_value, min_value = max(small_free, -1e300), 0.0
                for b in range(large):
                    max_value = max(max_value, grids.log_weight[line + b * large_step] - scale)
                for b in range(large + 1):
                    value = (
                        grids.log_weight[line + b * large_step] - scale if b < large else small_free
                    )
                    weights[a * (large + 1) + b, lane] = math.exp(value - max_value)
                    if value > -math.inf:
                        min_value = min(min_value, value - max_value)
                out[p] += max_value
                min_log_term[lane] += min_value
        for cell in range(last + large if lanes < LANES else 0):
            for lane in range(lanes, LANES):
                weights[cell, lane] = weights[cell, 0]

        shift = compute_matching_sum(
            small, large, weights, cofactors, table, outputs, max_exact_side
        )

        for lane in range(lanes):
            p, total = order[first + lane], cofactors[last + large, lane]
            underflowed = total < 1e-200 and min_log_term[lane] < -600
            out[p] += math.nan if underflowed else math.log(total) + shift
            for a in range(small if outputs == PAIRS else 0):
                for b in range(large):
                    cell = a * (large + 1) + b
                    marginal = weights[cell, lane] * cofactors[cell, lane] / max(total, 1e-300)
                    marginals[grids.offset[p] + a * small_step + b * large_step] = marginal
        first += lanes
