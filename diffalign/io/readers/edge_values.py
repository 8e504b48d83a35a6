"""Parse the weights, timestamps and durations of an edge list's rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from diffalign.io.parsing.attributes import infer_locale, parse_time_column
from diffalign.io.parsing.numbers import (
    describe_ambiguous_separator,
    is_clock_duration,
    parse_weights,
)
from diffalign.io.parsing.timestamps import Locale, describe_blanked_cells, select_unparsed_cells
from diffalign.io.tables.edge_columns import is_time_of_day
from diffalign.model.spelling import SECONDS_PER_UNIT, parse_unit


@dataclass(frozen=True, eq=False)
class EdgeValues:
    """Arrays with one entry for each row. The units are those of `Network.from_edges`."""

    weights: dict[str, np.ndarray]
    times: np.ndarray | None = None
    durations: np.ndarray | None = None
    time_name: str = "time"

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return the values of `rows`, a mask or indices."""
        times, durations = (None if c is None else c[rows] for c in (self.times, self.durations))
        weights = {name: column[rows] for name, column in self.weights.items()}
        return type(self)(weights, times, durations, self.time_name)


def parse_edge_values(
    cells: pd.DataFrame,
    roles: dict[str, str],
    locale: Locale,
    notes: list[str],
    is_time_explicit: bool = False,
) -> EdgeValues:
    """Parse the columns whose role is "time", "end", "duration" or "weight", and extend `notes`.

    A duration is also a weight.

    Raises
    ------
    InputError
        If the order of day and month is ambiguous, or an explicit time column holds no times.
    """

    def get_columns(*selected_roles: str) -> list[pd.Series]:
        return [cells[title] for title, role in roles.items() if role in selected_roles]

    weights = {
        str(column.name): _parse_weight(column, roles[column.name] == "duration", locale, notes)
        for column in get_columns("weight", "duration")
    }
    starts, ends = sorted(get_columns("time"), key=is_time_of_day), get_columns("end")
    if not starts:
        return EdgeValues(weights)
    start = _join_date(starts[0], starts[1]).rename(starts[0].name) if starts[1:] else starts[0]
    ends = [_join_date(starts[0], end) if is_time_of_day(end) else end for end in ends]
    locale = infer_locale([start, *ends], locale)
    times = parse_time_column(start, locale, notes, is_time_explicit)
    if times is None:
        return EdgeValues(weights)
    durations = None
    if ends:
        durations = _subtract_times(ends[0], times, locale, notes)
    elif columns := get_columns("duration"):
        scale = _compute_duration_scale(columns[0], str(start.name), times, notes)
        durations = None if scale is None else scale * weights[str(columns[0].name)]
    return EdgeValues(weights, times.to_numpy(), durations, str(start.name))


def _parse_weight(
    cells: pd.Series, is_duration: bool, locale: Locale, notes: list[str]
) -> np.ndarray:
    numbers = parse_weights(cells, locale.separator)
    notes += describe_ambiguous_separator(cells, numbers, locale.separator)
    notes += describe_blanked_cells(select_unparsed_cells(cells, numbers), "is not a number")
    if is_duration:
        notes += describe_blanked_cells(cells[numbers < 0], "is negative")
        numbers = numbers.mask(numbers < 0)
    return numbers.to_numpy()


def _join_date(dates: pd.Series, clock_times: pd.Series) -> pd.Series:
    joined = dates.str.removesuffix(" 00:00:00") + " " + clock_times
    return joined.str.strip().rename(clock_times.name)


def _subtract_times(
    end_cells: pd.Series, times: pd.Series, locale: Locale, notes: list[str]
) -> np.ndarray | None:
    ends = parse_time_column(end_cells, locale, notes, is_explicit=False)
    if ends is None:
        return None
    if ends.dtype.kind != times.dtype.kind:
        notes.append(f"Column {end_cells.name!r} is not used: only one of start and end is a date.")
        return None
    durations = (ends - times).dt.total_seconds() if ends.dtype.kind == "M" else ends - times
    notes += describe_blanked_cells(end_cells[durations < 0], "is before its start")
    return durations.mask(durations < 0).to_numpy()


def _compute_duration_scale(
    cells: pd.Series, time_name: str, times: pd.Series, notes: list[str]
) -> float | None:
    """Return the factor that converts durations to the unit of `times`, or None if unknown."""
    unit = "min" if is_clock_duration(cells) else parse_unit(str(cells.name))
    time_unit = "s" if times.dtype.kind == "M" else parse_unit(time_name)
    if unit is None and times.dtype.kind == "M":
        notes.append(
            f"Read {cells.name!r} as seconds. For another unit, name it as in 'duration (minutes)'."
        )
    if unit is None or (unit == "s" and time_unit is None):
        return 1
    if unit in SECONDS_PER_UNIT and time_unit in SECONDS_PER_UNIT:
        return SECONDS_PER_UNIT[unit] / SECONDS_PER_UNIT[time_unit]
    notes.append(
        f"{cells.name!r} is only a weight, since the unit of {time_name!r} is unknown. To use it "
        f"as each contact's duration, name that column as in '{time_name} (seconds)'."
    )
    return None
