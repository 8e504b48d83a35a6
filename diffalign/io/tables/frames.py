"""Convert a DataFrame, a list of tuples, or a Parquet, Stata or SPSS file to a `Table`."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import pyarrow.parquet as pq
lazy import pyreadstat

from diffalign.io import files
from diffalign.io.tables.table import Table
from diffalign.validation import InputError


def convert_frame(data: Any) -> Table:
    """Convert a DataFrame, an array or an iterable of tuples. Rows count from 1.

    Raises
    ------
    InputError
        If there are no rows or fewer than two columns.
    """
    is_frame = isinstance(data, pd.DataFrame)
    frame = data if is_frame else _build_frame(data)
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    if frame.empty or frame.shape[1] < 2:
        raise InputError("The table needs two columns or more, and a row of data.")
    width = frame.shape[1]
    has_header = list(frame.columns) != list(range(width))
    header = [str(name).strip() for name in frame.columns] if has_header else []
    frame = frame.set_axis(range(width), axis=1).set_axis(range(1, len(frame) + 1))
    cells = pd.DataFrame({column: _stringify_column(values) for column, values in frame.items()})
    cells[width] = ""
    description = "a DataFrame" if is_frame else "a list"
    return Table(cells, header, description, ids_first=not is_frame, original=frame)


def restore_labels(
    labels: list[str], table: Table, ids: dict[int, pd.Series]
) -> Sequence[Hashable]:
    """Return `labels` as their original Python values. `ids` has the text of each id column."""
    if table.original is None:
        return labels
    originals: dict[str, Hashable] = {}
    for column, texts in ids.items():
        distinct = texts.drop_duplicates()
        values = table.original[column][distinct.index].tolist()
        originals |= zip(distinct.tolist(), map(_restore_integer, values), strict=True)
    if not all(isinstance(value, Hashable) for value in originals.values()):
        raise InputError("An id must be a number, text or a tuple.")
    return [originals.get(label, label) for label in labels]


def read_binary_table(data: bytes) -> Table | None:
    """Read a Parquet, Stata or SPSS file, with its ids as text. Return None for other formats.

    Raises
    ------
    InputError
        If the file is damaged or exceeds a limit.
    """
    for signature, (name, read_frame) in _BINARY_FORMATS.items():
        if re.match(signature, data):
            try:
                frame = read_frame(BytesIO(data))
            except InputError:
                raise
            except Exception as error:  # The three libraries share no exception class.
                raise InputError(f"The {name} file cannot be read ({error}).") from error
            files.check_limit(len(frame), files.MAX_EDGES, "rows")
            # pandas' Stata writer adds the row numbers under this name.
            frame = frame.rename(columns={"index": ""}) if frame.columns[0] == "index" else frame
            return replace(convert_frame(frame), description=f"the {name} file", original=None)
    return None


def _read_parquet(file: BytesIO) -> pd.DataFrame:
    metadata = pq.read_metadata(file)
    files.check_limit(metadata.num_rows, files.MAX_EDGES, "rows")
    size = sum(metadata.row_group(k).total_byte_size for k in range(metadata.num_row_groups))
    files.check_limit(size, files.MAX_UNPACKED_BYTES, "bytes when unpacked")
    # Arrow types keep long integer ids exact in a column that has blanks.
    return pd.read_parquet(file, dtype_backend="pyarrow")


def _read_spss(file: BytesIO) -> pd.DataFrame:
    return pyreadstat.read_sav(file, apply_value_formats=True, row_limit=files.MAX_EDGES + 1)[0]


_BINARY_FORMATS: dict[bytes, tuple[str, Callable[[BytesIO], pd.DataFrame]]] = {
    rb"PAR1\x15": ("Parquet", _read_parquet),
    rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\0": ("Stata", pd.read_stata),
    rb"\$FL[23]@": ("SPSS", _read_spss),
}


def _build_frame(rows: Any) -> pd.DataFrame:
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        if rows.shape[1] > 3:
            raise InputError(
                f"An array of edges has two or three columns, not {rows.shape[1]}. Pass an "
                "adjacency matrix to `align` as a SciPy sparse array."
            )
        return pd.DataFrame(rows)
    rows = list(rows)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, tuple | list | np.ndarray) or len(row) < 2:
            raise InputError(f"Row {number} of the list is {row!r}, not a pair of ids.")
    if not any(isinstance(row[-1], dict) for row in rows):
        return pd.DataFrame(list(map(tuple, rows)), dtype=object)
    # NetworkX lists an edge's attributes as a dictionary.
    ends = pd.DataFrame([row[:2] for row in rows], columns=["source", "target"], dtype=object)
    records = [row[-1] if isinstance(row[-1], dict) else {} for row in rows]
    return pd.concat([ends, pd.DataFrame(records)], axis=1)


def _stringify_column(column: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(column)
    if column.dtype.kind in "iu":
        return pd.Series(pa.array(column).cast(pa.large_string()), column.index, "str").fillna("")
    if column.dtype.kind == "f":
        is_integer = (column == column.round()) & (column.abs() < 2.0**63)
        integers = _stringify_column(column[is_integer.fillna(False)].astype("int64"))
        others = column.drop(integers.index).astype("str").fillna("")
        return pd.concat([integers, others]).sort_index()
    if kind in ("floating", "mixed-integer-float", "mixed", "categorical"):
        column = pd.Series(list(map(_restore_integer, column.tolist())), column.index, object)
    return column.astype("str").fillna("").str.strip()


def _restore_integer(cell: Any) -> Any:
    """Undo the conversion to float that a blank causes in a column of integers."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
