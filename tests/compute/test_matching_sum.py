import math
from itertools import combinations, permutations

import numpy as np
import pytest

from diffalign.compute.matching_sum import (
    PAIRS,
    SINGLES,
    TOTAL,
    allocate_workspace,
    compute_matching_sum,
)
from diffalign.compute.simd import LANES


def enumerate_matching_sum(grid):
    rows, columns = (size - 1 for size in grid.shape)
    total = 0.0
    for size in range(min(rows, columns) + 1):
        for taken in combinations(range(rows), size):
            for partners in permutations(range(columns), size):
                total += (
                    math.prod(grid[i, j] for i, j in zip(taken, partners, strict=True))
                    * math.prod(grid[i, -1] for i in range(rows) if i not in taken)
                    * math.prod(grid[-1, j] for j in range(columns) if j not in partners)
                )
    return total


def run_kernel(grids, outputs=PAIRS, max_exact_side=12):
    rows, columns = grids.shape[0] - 1, grids.shape[1] - 1
    weights, cofactors, table = allocate_workspace(rows, columns, max_exact_side)
    weights[:] = grids.reshape(-1, LANES)
    shift = compute_matching_sum(rows, columns, weights, cofactors, table, outputs, max_exact_side)
    return cofactors.reshape(grids.shape), shift


@pytest.mark.parametrize("rows", range(6))
@pytest.mark.parametrize("columns", range(5))
def test_every_cell_is_the_sum_without_its_row_and_column(rows, columns):
    grids = np.random.default_rng([rows, columns]).exponential(size=(rows + 1, columns + 1, LANES))
    grids[-1, :, 0] = grids[:, -1, 0] = 0  # s = q = 1 leaves nothing free
    cofactors, shift = run_kernel(grids)
    assert shift == 0
    for lane in (0, LANES - 1):
        for i, j in np.ndindex(rows + 1, columns + 1):
            rest = np.delete(grids[..., lane], [i] if i < rows else [], axis=0)
            rest = np.delete(rest, [j] if j < columns else [], axis=1)
            assert cofactors[i, j, lane] == pytest.approx(enumerate_matching_sum(rest))
    singles, _ = run_kernel(grids, SINGLES)
    np.testing.assert_allclose(singles[-1], cofactors[-1])
    np.testing.assert_allclose(singles[:, -1], cofactors[:, -1])
    np.testing.assert_allclose(run_kernel(grids, TOTAL)[0][-1, -1], cofactors[-1, -1])


def test_bethe_is_close_to_the_exact_sum():
    grids = np.random.default_rng(0).exponential(size=(9, 12, LANES))
    exact, _ = run_kernel(grids)
    approximate, shift = run_kernel(grids, max_exact_side=3)
    assert np.abs(np.log(approximate[-1, -1] / exact[-1, -1]) + shift).max() < 0.7
    np.testing.assert_allclose(
        grids * approximate / approximate[-1, -1], grids * exact / exact[-1, -1], atol=0.04
    )


def test_a_hub_does_not_overflow():
    cofactors, shift = run_kernel(np.full((301, 401, LANES), 1e6), max_exact_side=6)
    assert np.isfinite(cofactors).all()
    assert shift > 300 * math.log(1e6)
