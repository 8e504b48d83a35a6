import math

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

from diffalign.compute.sparse_matching_sum import Background, Entries, compute_sparse_matching_sum


def build_uniform_background(rows, columns, weight):
    zeros = np.zeros(rows, int)
    unit = np.ones((1, 1)), np.ones((columns, 1))
    return Background(np.full(rows, weight), zeros, zeros, np.zeros(columns, int), *unit)


def test_entries_without_a_cycle_are_summed_exactly():
    # Row 0 may take column 0 or 1, and row 1 column 1.
    entries = Entries(np.array([0, 0, 1]), np.array([0, 1, 1]), np.array([2.0, 300.0, 5.0]))
    result = compute_sparse_matching_sum(np.ones(2), entries, build_uniform_background(2, 2, 0.0))
    total = 1 + 2 + 300 + 5 + 2 * 5
    assert result.log_total == pytest.approx(math.log(total))
    assert result.entry == pytest.approx(np.array([6, 1, 3]) / total)
    assert result.row == pytest.approx(np.array([6, 303]) / total)
    assert result.column == pytest.approx(np.array([306, 3]) / total)


def test_a_uniform_background_gives_the_closed_form():
    rows, columns, weight = 400, 1000, 0.01
    count = np.arange(rows + 1)
    log_terms = gammaln(rows + 1) - gammaln(rows - count + 1) - gammaln(count + 1)
    log_terms += gammaln(columns + 1) - gammaln(columns - count + 1) + count * math.log(weight)
    matched = np.exp(log_terms - logsumexp(log_terms)) @ count
    entries = Entries(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    background = build_uniform_background(rows, columns, weight)
    result = compute_sparse_matching_sum(np.ones(rows), entries, background)
    assert result.log_total == pytest.approx(logsumexp(log_terms), abs=0.5)
    assert result.column == pytest.approx(1 - matched / columns, rel=1e-3)


def test_a_background_equals_the_same_cells_as_entries():
    rng, rows, columns = np.random.default_rng(0), 100, 300
    indices = rng.integers(3, size=rows), rng.integers(2, size=rows), rng.integers(4, size=columns)
    background = Background(
        rng.random(rows), *indices, rng.random((3, 4)), rng.random((columns, 2))
    )
    row, column = np.divmod(np.arange(rows * columns), columns)
    cells = background.class_weight[indices[0][row], indices[2][column]] * background.scale[row]
    entries = Entries(row, column, cells * background.profile_weight[column, indices[1][row]])
    free, no_entries = 5 * rng.random(rows), Entries(*(values[:0] for values in entries))
    pooled = compute_sparse_matching_sum(free, no_entries, background)
    listed = compute_sparse_matching_sum(free, entries, background._replace(scale=np.zeros(rows)))
    assert pooled.log_total == pytest.approx(listed.log_total, abs=0.5)
    assert pooled.row == pytest.approx(listed.row, rel=0.01)
    assert pooled.column == pytest.approx(listed.column, rel=0.01)
