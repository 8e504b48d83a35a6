"""A table's cells as text, independent of the source format."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from diffalign.model.spelling import format_default_name, normalize_name
from diffalign.validation import InputError, format_labels


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of a table, and how they were read.

    Attributes
    ----------
    cells : pandas.DataFrame of str
        Indexed by row number. Columns count from 0, and an extra one holds any overflow.
    header : list of str
        The column names, or empty.
    description : str
        The format, for the notes.
    separator : str
        The cell separator, or "" if the source was not text.
    notes : list of str
    ids_first : bool
        Whether the format puts the ids in the first two columns.
    original : pandas.DataFrame or None
        The Python values, if the source was a DataFrame or a list.
    cascade_ids : pandas.Series or None
        The cascade of each row, if the table holds several.
    """

    cells: pd.DataFrame
    header: list[str]
    description: str
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    ids_first: bool = False
    original: pd.DataFrame | None = None
    cascade_ids: pd.Series | None = None

    @property
    def width(self) -> int:
        """The number of columns, without the overflow column."""
        return self.cells.shape[1] - 1

    @cached_property
    def titles(self) -> list[str]:
        """A unique, non-empty name for each column."""
        titles, counts = [], Counter[str]()
        for column in range(self.width):
            name = (self.header[column] if self.header else "") or format_default_name(column)
            counts[name] += 1
            titles.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
        return titles

    def format_column(self, column: int) -> str:
        """Return a column's quoted name or its number from 1, for a message."""
        return repr(self.titles[column]) if self.header and self.header[column] else str(column + 1)

    def mask_header(self, columns: list[int]) -> list[str]:
        """Return the header with every name outside `columns` replaced by ""."""
        return [name if column in columns else "" for column, name in enumerate(self.header)]

    def find_column(self, column: str | int) -> int:
        """Return the index of a column given by name, or by number from 1.

        Raises
        ------
        InputError
            If there is no such column.
        """
        if isinstance(column, str) and column in self.titles:
            return self.titles.index(column)
        if str(column).isdecimal() and 1 <= int(column) <= self.width:
            return int(column) - 1
        normalized = list(map(normalize_name, self.titles))
        if normalize_name(str(column)) in normalized:
            return normalized.index(normalize_name(str(column)))
        names = f", named {format_labels(self.header, 20)}" if self.header else ""
        raise InputError(
            f"There is no column {column!r}. The columns are 1 to {self.width}{names}."
        )

    def select_columns(self, columns: list[int]) -> pd.DataFrame:
        """Return the cells of `columns`, labelled by their titles."""
        return self.cells[columns].set_axis([self.titles[column] for column in columns], axis=1)
