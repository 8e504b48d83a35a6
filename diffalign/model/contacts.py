"""Timestamped contacts on the edges of a network, stored as one ragged array."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from diffalign.model.columns import build_column
from diffalign.validation import InputError

SECONDS_PER_DAY = 86_400
EPOCH = np.datetime64(0, "s")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d|$")


@dataclass(frozen=True, eq=False, repr=False)
class Contacts:
    """The contacts of each undirected edge, in the order of `Network.edges()`.

    Attributes
    ----------
    start : numpy.ndarray of int64
        The contacts of edge k are the indices `start[k]` to `start[k + 1] − 1`. An edge can have
        none.
    time : numpy.ndarray of float64 or datetime64[s]
        When each contact began. It has no blanks, and is sorted within each edge.
    duration : numpy.ndarray of float64, optional
        In the unit of `time`, or in seconds if `time` holds dates. NaN is a blank.
    name : str
        The column or edge attribute that `time` was read from.
    """

    start: np.ndarray
    time: np.ndarray
    duration: np.ndarray | None = None
    name: str = "time"

    @classmethod
    def from_rows(
        cls,
        edge: np.ndarray,
        edge_count: int,
        time: ArrayLike,
        duration: ArrayLike | None = None,
        name: str = "time",
    ) -> Self:
        """Build from one row for each contact, in any order.

        Rows with a blank `time` or a negative `edge` are dropped.
        """
        times = as_timestamps(time, name)
        durations = None if duration is None else _as_durations(duration)
        for label, column in ((name, times), ("contact_durations", durations)):
            if column is not None and column.shape != edge.shape:
                raise InputError(
                    f"There are {len(edge):,} edges, but {label!r} has {column.size:,} values."
                )
        rows = np.flatnonzero((edge >= 0) & np.isfinite(times))
        rows = rows[np.argsort(times[rows], kind="stable")]
        # Sorting (edge, rank in time) packed into one integer is several times faster than lexsort.
        packed = np.sort(edge[rows].astype(np.int64) << 32 | np.arange(len(rows)))
        rows = rows[packed & 0xFFFFFFFF]
        start = np.cumsum(np.bincount(edge[rows] + 1, minlength=edge_count + 1))
        return cls(start, times[rows], None if durations is None else durations[rows], name)

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return f"Contacts({len(self):,} on {np.count_nonzero(self.count):,} edges)"

    @cached_property
    def count(self) -> np.ndarray:
        """The number of contacts of each edge."""
        return np.diff(self.start)

    @property
    def edge(self) -> np.ndarray:
        """The edge of each contact."""
        return np.repeat(np.arange(len(self.count), dtype=np.int32), self.count)

    @property
    def has_dates(self) -> bool:
        """Whether `time` holds dates."""
        return self.time.dtype.kind == "M"

    @cached_property
    def numeric_time(self) -> np.ndarray:
        """`time` as float64 in the unit of `duration`. Dates become Unix times."""
        return (self.time - EPOCH) / np.timedelta64(1, "s") if self.has_dates else self.time

    def get_indices(self, edges: np.ndarray) -> np.ndarray:
        """Return the indices of the contacts of each edge index in `edges`, concatenated."""
        counts = self.count[edges]
        shift = self.start[edges] - (np.cumsum(counts) - counts)
        return np.repeat(shift, counts) + np.arange(counts.sum())

    def select_edges(self, edges: np.ndarray) -> Self:
        """Return the contacts of `edges` (a mask or indices), with edges renumbered from 0."""
        edges = np.flatnonzero(edges) if edges.dtype == bool else edges
        rows = self.get_indices(edges)
        return replace(
            self,
            start=np.concatenate([[0], np.cumsum(self.count[edges])]),
            time=self.time[rows],
            duration=None if self.duration is None else self.duration[rows],
        )

    def is_valid(self, edge_count: int) -> bool:
        """Return whether the arrays satisfy the class's invariants for `edge_count` edges."""
        start, time = self.start, self.time
        if start.dtype.kind != "i" or start.shape != (edge_count + 1,) or start[0] != 0:
            return False
        if time.dtype.kind not in "fM" or time.shape != (start[-1],) or (self.count < 0).any():
            return False
        if self.duration is not None and self.duration.shape != time.shape:
            return False
        descents = np.flatnonzero(time[1:] < time[:-1]) + 1
        return bool(np.isfinite(time).all() and np.isin(descents, start).all())


def as_timestamps(values: Any, name: str) -> np.ndarray:
    """Convert numbers to float64, and dates or ISO 8601 text to datetime64[s].

    Raises
    ------
    InputError
        If a value is neither. The message calls the column `name`.
    """
    column = np.asarray(values) if hasattr(values, "dtype") else build_column(values)
    if column.dtype == object:
        column = build_column(column)
    if column.dtype.kind in "fiu":
        return column.astype(np.float64, copy=False)
    if column.dtype.kind != "M":
        for cell in column.tolist():
            if cell is not None and not _ISO_DATE.match(str(cell)):
                raise InputError(
                    f"Times must be numbers or dates, but {name!r} has {cell!r}. If the order of "
                    "day and month is ambiguous, read the file with day_first=True or False."
                )
    try:
        return column.astype("datetime64[s]", copy=False)
    except ValueError as error:
        raise InputError(f"{name!r} has a date that does not exist: {error}.") from error


def _as_durations(values: Any) -> np.ndarray:
    column = np.asarray(values)
    try:
        if column.dtype == object and any(hasattr(cell, "total_seconds") for cell in column):
            column = column.astype("timedelta64[us]")
        is_timedelta = column.dtype.kind == "m"
        column = column / np.timedelta64(1, "s") if is_timedelta else column.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Contact durations must be numbers or timedeltas: {error}.") from error
    invalid = column[(column < 0) | np.isinf(column)]
    if len(invalid):
        raise InputError(f"A contact's duration must be finite and at least 0, not {invalid[0]:g}.")
    return column
