"""Score how much two columns behave as the endpoints of edges, or as infectors and cases."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from diffalign.io.parsing.ids import NO_INFECTOR, qualify_ids
from diffalign.io.tables.schemas import CASCADE, Schema
from diffalign.io.tables.table import Table

type Pair = tuple[int, int]

SAMPLE_ROWS = 1000
# In fewer rows, a pattern such as 1, 2, 3 may be chance.
MIN_PATTERN_ROWS = 10


@dataclass(frozen=True)
class Linkage:
    """The score of an ordered pair of columns, from 0 to 1, and the number of ids they share."""

    pair: Pair
    score: float
    shared_count: int


def compute_linkages(
    table: Table, schema: Schema, columns: list[int], leading_column: int | None
) -> dict[Pair, Linkage]:
    """Score every ordered pair of `columns`, in one pass over their cells.

    Pairs with `leading_column` are discounted if it increases as a time or a row number does.
    """
    ids = [_get_distinct_ids(table, column) for column in columns]
    codes, _ = pd.factorize(pd.concat(ids))
    counts = [len(each) for each in ids]
    entries = (np.ones(len(codes)), (np.repeat(np.arange(len(ids)), counts), codes))
    incidence = sparse.csr_array(entries, shape=(len(ids), len(codes) + 1))
    shared = (incidence @ incidence.T).toarray()
    size = np.maximum(counts, 1)
    if schema is CASCADE:
        # The fraction of infectors that are cases, times the fraction of rows with a new case.
        score = shared / size[:, None] * size / len(table.cells)
    else:
        jaccard = shared / np.maximum(size[:, None] + size - shared, 1)
        score = (jaccard + _compute_similarity(ids)) / 2
    discount = 1 if leading_column is None else _compute_discount(table.cells[leading_column])
    return {
        (a, b): Linkage(
            (a, b), score[i, j] * (discount if leading_column in (a, b) else 1), int(shared[i, j])
        )
        for i, a in enumerate(columns)
        for j, b in enumerate(columns)
        if a != b
    }


def is_increasing(column: pd.Series) -> bool:
    """Return whether a column starts with non-decreasing numbers, and is not constant."""
    numbers = pd.to_numeric(column[:SAMPLE_ROWS], errors="coerce")
    return bool(numbers.is_monotonic_increasing and column.iloc[0] != column.iloc[-1])


def _get_distinct_ids(table: Table, column: int) -> pd.Series:
    ids = table.cells[column]
    if table.cascade_ids is None:
        ids = ids.drop_duplicates()
        return ids[~ids.str.fullmatch(NO_INFECTOR)].str.removesuffix(".0")
    qualified = qualify_ids(ids.str.removesuffix(".0"), table.cascade_ids)
    return qualified[~ids.str.fullmatch(NO_INFECTOR)].drop_duplicates()


def _compute_similarity(ids: list[pd.Series]) -> np.ndarray:
    """Return, for each pair of columns, the overlap of their ranges, or 1 for codes of one shape.

    The endpoint columns of a sparse network share few ids, but are similar in this sense.
    """
    keys, ranges = [], np.full((len(ids), 2), np.nan)
    for index, column in enumerate(ids):
        shapes = {re.sub(r"\d+", "0", cell) for cell in column[:SAMPLE_ROWS].tolist()}
        is_coded = len(shapes) == 1 and "0" in min(shapes)
        keys.append(min(shapes) if is_coded and shapes != {"0"} else str(index))
        if shapes == {"0"}:
            numbers = column[column.str.fullmatch("[0-9]+")].astype(float)
            ranges[index] = numbers.min(), numbers.max() + 1
    low, high = ranges.T
    overlap = np.minimum.outer(high, high) - np.maximum.outer(low, low)
    span = np.maximum(np.maximum.outer(high, high) - np.minimum.outer(low, low), 1)
    return np.nan_to_num(overlap / span).clip(0) + (np.array(keys)[:, None] == keys)


def _compute_discount(column: pd.Series) -> float:
    """Return a factor below 1 for a counter or a clock, whose values equal ids by chance."""
    if not is_increasing(column) or (len(column) < MIN_PATTERN_ROWS and not column.is_unique):
        return 1
    return 0 if len(column) >= MIN_PATTERN_ROWS and column.is_unique else 0.5
