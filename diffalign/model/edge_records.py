"""Extract contact timestamps from NetworkX's edge attribute dictionaries."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from diffalign.model.columns import records_to_columns
from diffalign.model.contacts import as_timestamps
from diffalign.model.spelling import normalize_name
from diffalign.validation import InputError, format_labels

# Normalized attribute names, in order of preference.
_TIME_NAMES = (
    "contacttime", "timestamp", "timestamps", "time", "times", "t", "datetime", "date", "dates",
    "start", "starttime", "begin", "timestep",
)  # fmt: skip
_END_NAMES = ("end", "endtime", "stop")
_DURATION_NAMES = ("contactdurations", "duration", "durations")
# The attribute that `Network.to_networkx` writes the durations to.
CONTACT_DURATIONS = "contact_durations"

type Record = Mapping[Any, Any]


class EdgeTable(NamedTuple):
    """`columns` has a row for each record. The other arrays have a row for each contact."""

    columns: dict[str, np.ndarray]
    record: np.ndarray | None = None
    time: np.ndarray | None = None
    duration: Sequence[Any] | np.ndarray | None = None
    time_name: str = "time"


def parse_edge_records(
    records: list[Record], contact_time: str | None = None, weight: str | None = None
) -> EdgeTable:
    """Split edge attributes into timestamps and other columns.

    A record holds one timestamp or a list of them, under the name `contact_time`. By default that
    is the first usual name for a time, or else the first attribute with dates, other than `weight`.
    """
    columns = records_to_columns(records)
    names = {normalize_name(name): name for name in columns if name != weight}
    if contact_time is not None and contact_time not in columns:
        raise InputError(
            f"contact_time is {contact_time!r}, but the network's edge attributes are "
            f"{format_labels(columns) or 'none'}."
        )
    dated = (name for name, column in columns.items() if column.dtype.kind == "M")
    time_name = contact_time or _find_name(names, _TIME_NAMES) or next(dated, None)
    if time_name is None:
        return EdgeTable(columns)
    record, values = _flatten_column(columns[time_name])
    try:
        time = as_timestamps(values, time_name)
    except InputError:
        if contact_time:
            raise
        return EdgeTable(columns)  # Text such as "morning" is an ordinary attribute.
    del columns[time_name]
    duration = None
    if end_name := _find_name(names, _END_NAMES):
        end = as_timestamps(_flatten_column(columns.pop(end_name))[1], end_name)
        if end.shape != time.shape or end.dtype != time.dtype:
            raise InputError(
                f"{end_name!r} must have one value for each {time_name!r}, of its type."
            )
        duration = end - time
    elif duration_name := _find_name(names, _DURATION_NAMES):
        duration = _flatten_column(columns[duration_name])[1]
    return EdgeTable(columns, record, time, duration, time_name)


def _find_name(names: Mapping[str, str], candidates: Sequence[str]) -> str | None:
    return next((names[candidate] for candidate in candidates if candidate in names), None)


def _flatten_column(column: np.ndarray) -> tuple[np.ndarray, Any]:
    """Return the row index and the value of each item, where a cell may hold a list of items."""
    if column.dtype != object:
        return np.arange(len(column)), column
    cells = [cell if isinstance(cell, list | tuple | np.ndarray) else [cell] for cell in column]
    return np.repeat(np.arange(len(cells)), list(map(len, cells))), list(chain.from_iterable(cells))
