"""The matching sum of a large grid with few distinct rows, in time linear in its two sides.

A cell's weight is a sparse entry, if it has one, plus the background

    scale[i] · class_weight[class of i, class of j] · profile_weight[j, profile of i].

Entries get the Bethe approximation of `matching_sum`. The background gets its limit for small
marginals, which is Sinkhorn scaling. An unmatched column has weight 1.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-3
# A total minus one of its terms is at least this share of the total, which bounds cancellation.
_MIN_REMAINDER = 1e-10


class Entries(NamedTuple):
    """The sparse cells of a grid."""

    row: np.ndarray
    column: np.ndarray
    weight: np.ndarray


class Background(NamedTuple):
    """`scale`, `row_class` and `row_profile` are by row, and `column_class` is by column."""

    scale: np.ndarray
    row_class: np.ndarray
    row_profile: np.ndarray
    column_class: np.ndarray
    class_weight: np.ndarray
    profile_weight: np.ndarray

    def sum_rows(self, column_factor: np.ndarray) -> np.ndarray:
        """Return Σ_j cell[i, j] · `column_factor[j]` for each row i."""
        count = len(column_factor)
        by_class = sparse.csc_array(
            (column_factor, self.column_class, np.arange(count + 1)),
            (self.class_weight.shape[1], count),
        )
        table = self.class_weight @ (by_class @ self.profile_weight)
        return self.scale * table[self.row_class, self.row_profile]

    def sum_columns(self, row_factor: np.ndarray) -> np.ndarray:
        """Return Σ_i cell[i, j] · `row_factor[i]` by column j and by the profile of i."""
        shape = len(self.class_weight), self.profile_weight.shape[1]
        key = self.row_class * shape[1] + self.row_profile
        table = np.bincount(key, self.scale * row_factor, shape[0] * shape[1]).reshape(shape)
        return (self.class_weight.T @ table)[self.column_class] * self.profile_weight


class SparseMatchingSum(NamedTuple):
    """log Z, and Z without each `row`, each `column`, and both of each `entry`, relative to Z."""

    log_total: float
    row: np.ndarray
    column: np.ndarray
    entry: np.ndarray


def compute_sparse_matching_sum(
    row_free: np.ndarray, entries: Entries, background: Background
) -> SparseMatchingSum:
    """Return the sum and its cofactors. `row_free` is the positive weight of an unmatched row."""
    row, column, weight = entries
    column_total, from_column = np.ones(len(background.column_class)), np.ones(len(weight))
    for _ in range(_MAX_ITERATIONS):
        term = weight * from_column
        row_total = row_free + background.sum_rows(1 / column_total)
        row_total += np.bincount(row, term, len(row_free))
        from_row = _invert_remainder(row_total[row], term)

        previous, term = column_total, weight * from_row
        in_background = background.sum_columns(1 / row_total).sum(axis=1)
        column_total = 1 + in_background + np.bincount(column, term, len(previous))
        from_column = _invert_remainder(column_total[column], term)
        if np.abs(1 / column_total - 1 / previous).sum() < _TOLERANCE:
            break

    row_total = row_free + background.sum_rows(1 / column_total)
    row_total += np.bincount(row, weight * from_column, len(row_free))
    log_total = np.log(row_total).sum() + np.log(column_total).sum()
    log_total -= np.log1p(term * from_column).sum() + (in_background / column_total).sum()
    return SparseMatchingSum(
        float(log_total), 1 / row_total, 1 / column_total, from_column / row_total[row]
    )


def _invert_remainder(total: np.ndarray, term: np.ndarray) -> np.ndarray:
    return 1 / np.maximum(total - term, _MIN_REMAINDER * total)
