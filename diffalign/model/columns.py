"""Attributes of vertices and edges, each stored as one array.

A column holds numbers (float64, NaN for a blank), dates (datetime64, NaT) or objects (None).
"""

from collections.abc import Iterable, Mapping
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from diffalign.validation import InputError

Columns = Mapping[str, np.ndarray]


def build_column(values: Iterable[Any]) -> np.ndarray:
    """Return `values` as float64 if all are numbers, datetime64 if all are dates, else objects."""
    cells = list(values)
    if set(map(type, cells)) <= {int, float, type(None)}:
        return np.array(cells, dtype=float)  # Fast path: no isinstance call for each cell.
    cells = [None if _is_blank(value) else value for value in cells]
    present = [cell for cell in cells if cell is not None]
    if all(isinstance(cell, Real) and not isinstance(cell, bool) for cell in present):
        return np.array(cells, dtype=float)
    if all(isinstance(cell, date | np.datetime64) for cell in present):
        return np.array(cells, dtype="datetime64[s]")
    return np.fromiter(cells, dtype=object, count=len(cells))


def records_to_columns(records: list[Mapping[Any, Any]]) -> dict[str, np.ndarray]:
    """Return a column for each key of `records`, such as NetworkX's attribute dictionaries."""
    names = dict.fromkeys(name for record in records for name in record)
    return {str(name): build_column(record.get(name) for record in records) for name in names}


def columns_to_records(columns: Columns, size: int) -> list[dict[str, Any]]:
    """Return `size` dictionaries, the inverse of `records_to_columns`. Blanks are omitted."""
    records: list[dict[str, Any]] = [{} for _ in range(size)]
    for name, column in columns.items():
        for record, value in zip(records, column.tolist(), strict=True):
            if not _is_blank(value):
                record[name] = value
    return records


def validate_columns(
    columns: Mapping[str, Any] | None, size: int, noun: str
) -> dict[str, np.ndarray]:
    """Return `columns` as arrays.

    Raises
    ------
    InputError
        If a column does not have `size` rows. The message calls the rows `noun`.
    """
    arrays = {
        name: column if isinstance(column, np.ndarray) else build_column(column)
        for name, column in (columns or {}).items()
    }
    for name, column in arrays.items():
        if column.shape != (size,):
            raise InputError(f"There are {size:,} {noun}, but {name!r} has {column.size:,} values.")
    return arrays


def take_rows(columns: Columns, rows: np.ndarray | slice) -> dict[str, np.ndarray]:
    """Return every column indexed by `rows`."""
    return {name: column[rows] for name, column in columns.items()}


def _is_blank(value: Any) -> bool:
    # NaN and NaT are the values that compare unequal to themselves.
    return value is None or (isinstance(value, Real | date | np.datetime64) and value != value)
