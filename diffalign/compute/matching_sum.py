"""The matching sum, which is equation (91) and the one kernel of all three methods.

    Z = Σ over partial matchings M of rows to columns:
        Π_(i,j)∈M weight[i, j] · Π_(unmatched i) row_free[i] · Π_(unmatched j) column_free[j]

A problem is a (rows + 1) × (columns + 1) grid in a lane array, so eight are solved at once: cell
(i, j) is row `i * (columns + 1) + j`. The input grid holds the weights, with `row_free` as its last
column and `column_free` as its last row. Each cell of the output grid is the sum without that
cell's row and column, which is also the derivative of Z by that cell. Its last cell is Z.
"""

import math

import numpy as np

from diffalign.compute.jit import inline_kernel, kernel, noalloc_kernel
from diffalign.compute.simd import LANES, lane_max, load, splat, store

# How much of the output grid is computed: Z, also its last row and column, or all of it.
TOTAL, SINGLES, PAIRS = range(3)

# Above this size of the smaller side, the Bethe approximation is cheaper than the exact sum.
MAX_EXACT_SIDE = 6
BETHE_ITERATIONS = 12
_MIN_FREE_WEIGHT = 1e-30


@kernel
def allocate_workspace(
    rows: int, columns: int, max_exact_side: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Allocate the input grid, output grid and table for any problem up to this size."""
    cells = (rows + 1) * (columns + 1)
    table = max((max(rows, columns) + 3) << min(rows, columns, max_exact_side), 3 * cells)
    return np.zeros((cells, LANES)), np.zeros((cells, LANES)), np.empty((table, LANES))


@noalloc_kernel
def compute_matching_sum(
    rows: int,
    columns: int,
    weights: np.ndarray,
    cofactors: np.ndarray,
    table: np.ndarray,
    outputs: int,
    max_exact_side: int,
) -> float:
    """Fill the grid `cofactors` from `weights`. The true values are `cofactors` × e^(result).

    The result is 0 where the smaller side is at most `max_exact_side`. The sum is then exact, free
    of cancellation, and costs large · small · 2^small steps.
    """
    small, large, small_step, large_step = rows, columns, columns + 1, 1
    if rows > columns:
        small, large, small_step, large_step = columns, rows, 1, columns + 1
    # Nine sums in ten have a side of two or less. A constant lets the compiler unroll it.
    if small == 0:
        _sum_over_subsets(0, large, small_step, large_step, weights, cofactors, table, outputs)
    elif small == 1:
        _sum_over_subsets(1, large, small_step, large_step, weights, cofactors, table, outputs)
    elif small == 2:
        _sum_over_subsets(2, large, small_step, large_step, weights, cofactors, table, outputs)
    elif small == 3:
        _sum_over_subsets(3, large, small_step, large_step, weights, cofactors, table, outputs)
    elif small <= max_exact_side:
        _sum_over_subsets(small, large, small_step, large_step, weights, cofactors, table, outputs)
    else:
        return _approximate_bethe(rows, columns, weights, cofactors, table)
    return 0.0


@inline_kernel
def _sum_over_subsets(
    small: int,
    large: int,
    small_step: int,
    large_step: int,
    weights: np.ndarray,
    cofactors: np.ndarray,
    table: np.ndarray,
    outputs: int,
) -> None:
    """A dynamic programme along the larger side, over the taken subsets of the smaller.

    Backward table b holds, for each subset already taken, the weight of matching items b onwards.
    The forward table holds the weight of taking each subset with the items before b.
    """
    subsets = 1 << small
    last_a, last_b = small * small_step, large * large_step
    end, forward = large * subsets, (large + 1) * subsets

    for taken in range(subsets):
        total = splat(1.0)
        for a in range(small):
            if not taken >> a & 1:
                total *= load(weights, a * small_step + last_b)
        store(table, end + taken, total)
    for b in range(large - 1, -1, -1):
        after, cell = (b + 1) * subsets, b * large_step
        free = load(weights, last_a + cell)
        for taken in range(subsets):
            total = free * load(table, after + taken)
            for a in range(small):
                if not taken >> a & 1:
                    weight = load(weights, a * small_step + cell)
                    total += weight * load(table, after + taken + (1 << a))
            store(table, b * subsets + taken, total)
    store(cofactors, last_a + last_b, load(table, 0))
    if outputs == TOTAL:
        return

    for taken in range(subsets):
        store(table, forward + taken, 1.0 if taken == 0 else 0.0)
    for b in range(large + 1):
        after, cell = min(b + 1, large) * subsets, b * large_step
        if outputs == PAIRS or b == large:
            for a in range(small):
                total = splat(0.0)
                for taken in range(subsets):
                    if not taken >> a & 1:
                        total += load(table, forward + taken) * load(
                            table, after + taken + (1 << a)
                        )
                store(cofactors, a * small_step + cell, total)
        if b == large:
            return
        free, total = load(weights, last_a + cell), splat(0.0)
        # Descending order lets the forward table advance in place.
        for taken in range(subsets - 1, -1, -1):
            before = load(table, forward + taken)
            total += before * load(table, after + taken)
            before *= free
            for a in range(small):
                if taken >> a & 1:
                    weight = load(weights, a * small_step + cell)
                    before += weight * load(table, forward + taken - (1 << a))
            store(table, forward + taken, before)
        store(cofactors, last_a + cell, total)


@noalloc_kernel
def _pass_messages(
    count: int, other_count: int, step: int, other_step: int, weights: np.ndarray,
    table: np.ndarray, incoming: int, outgoing: int,
) -> None:  # fmt: skip
    """Send each cell its row's (or column's) message: 1 / the weight of its other cells."""
    for a in range(count):
        first = a * step
        # Use prefix and suffix sums: subtracting one term from the total would cancel.
        before = lane_max(load(weights, first + other_count * other_step), _MIN_FREE_WEIGHT)
        for b in range(other_count):
            cell = first + b * other_step
            store(table, outgoing + cell, before)
            before += load(weights, cell) * load(table, incoming + cell)
        store(table, outgoing + first + other_count * other_step, before)
        after = splat(0.0)
        for b in range(other_count - 1, -1, -1):
            cell = first + b * other_step
            store(table, outgoing + cell, 1.0 / (load(table, outgoing + cell) + after))
            after += load(weights, cell) * load(table, incoming + cell)


@noalloc_kernel
def _approximate_bethe(
    rows: int, columns: int, weights: np.ndarray, cofactors: np.ndarray, table: np.ndarray
) -> float:
    """The same grid in polynomial time, by belief propagation on the bipartite graph."""
    width = columns + 1
    cells = (rows + 1) * width
    from_row, from_column, log_total = 0, cells, 2 * cells
    for cell in range(cells):
        store(table, from_column + cell, 1.0)
    for _ in range(BETHE_ITERATIONS):
        _pass_messages(rows, columns, width, 1, weights, table, from_column, from_row)
        _pass_messages(columns, rows, 1, width, weights, table, from_row, from_column)
    _pass_messages(rows, columns, width, 1, weights, table, from_column, from_row)

    store(table, log_total, 0.0)
    for j in range(columns):
        denominator = lane_max(load(weights, rows * width + j), _MIN_FREE_WEIGHT)
        pair_product = splat(1.0)
        for i in range(rows):
            cell = i * width + j
            message = load(weights, cell) * load(table, from_row + cell)
            denominator += message
            pair_product *= 1.0 + message * load(table, from_column + cell)
        store(cofactors, rows * width + j, 1.0 / denominator)
        store(table, log_total + 1, denominator / pair_product)
        for lane in range(LANES):
            table[log_total, lane] += math.log(table[log_total + 1, lane])
    for i in range(rows):
        denominator_index = from_row + i * width + columns
        reciprocal = 1.0 / load(table, denominator_index)
        for j in range(columns):
            store(cofactors, i * width + j, reciprocal * load(table, from_column + i * width + j))
        store(cofactors, i * width + columns, reciprocal)
        for lane in range(LANES):
            table[log_total, lane] += math.log(table[denominator_index, lane])

    shift = -1e300
    for lane in range(LANES):
        shift = max(shift, table[log_total, lane])
    for lane in range(LANES):
        cofactors[cells - 1, lane] = math.exp(table[log_total, lane] - shift)
    for cell in range(cells - 1):
        store(cofactors, cell, load(cofactors, cell) * load(cofactors, cells - 1))
    return shift
