"""Parse a column of times, which may mix dates, Unix times, serial days and placeholders."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from diffalign.io.parsing.dates import compute_date_fraction, parse_dates
from diffalign.io.parsing.ids import format_cells
from diffalign.io.parsing.numbers import find_missing_value_codes, parse_numbers
from diffalign.model.spelling import BLANK, normalize_name, split_words
from diffalign.validation import InputError

UNIX_TIME = r"(?:1\d{9}|9\d{8})(?:\d{3}|\.\d+)?$"
# Unix times are recognised from 1998 to 2033, in any unit from seconds to nanoseconds.
_UNIX_RANGE, _UNIX_SCALES = (9e8, 2e9), (1, 1e3, 1e6, 1e9)
# A spreadsheet's serial days are above any year, and end in 2064. The latest is after 1982.
_SERIAL_RANGE, _MIN_LATEST_SERIAL, _SERIAL_OF_1970 = (3000, 60_000), 30_000, 25_569
# Without a name such as "date", numbers that start earlier or span more may as well be seconds.
_SERIAL_OF_2000, _MAX_SERIAL_SPAN = 36_526, 1100
# A date that is further than this from the rest of its column is a placeholder or a typo.
_MAX_GAP = np.timedelta64(20 * 365, "D")


@dataclass(frozen=True)
class Locale:
    """How a table writes numbers and dates.

    `separator` is the table's cell separator. `day_first` is the user's option, and
    `inferred_day_first` is the order that the table's dates show as a whole.
    """

    separator: str = ""
    day_first: bool | None = None
    inferred_day_first: bool | None = None


def parse_timestamps(cells: pd.Series, locale: Locale, notes: list[str]) -> pd.Series:
    """Parse onsets or contact times as dates or numbers.

    Unreadable cells and placeholders such as 1900-01-01 become blanks, and are added to `notes`.

    Raises
    ------
    DateOrderError
        If the order of day and month is ambiguous.
    InputError
        If most of the distinct values are unreadable.
    """
    values = convert_times(cells, locale)
    unparsed = select_unparsed_cells(cells, values)
    if not values.count() or (len(unparsed) and unparsed.nunique() > values.nunique()):
        example = format_cells(unparsed[:1]) if len(unparsed) else "a blank"
        raise InputError(f"{example} is neither a number nor a date such as 2024-03-01.")
    has_dates = values.dtype.kind == "M"
    notes += describe_blanked_cells(unparsed, f"is not a {'date' if has_dates else 'number'}")
    is_outlier = _find_isolated_dates(values) if has_dates else find_missing_value_codes(values)
    notes += describe_blanked_cells(cells[is_outlier], "is far from every other time")
    return values.mask(is_outlier)


def convert_times(cells: pd.Series, locale: Locale) -> pd.Series:
    """Return dates if most of the readable cells denote dates, and otherwise numbers."""
    if compute_date_fraction(cells) == 0:
        numbers = parse_numbers(cells, locale.separator)
        dates = _convert_epoch_numbers(numbers, _may_be_serial(numbers, str(cells.name)))
        return numbers if dates is None else dates
    dates = parse_dates(cells, locale.day_first, locale.inferred_day_first)
    numbers = parse_numbers(cells[dates.isna()], locale.separator)
    if (converted := _convert_epoch_numbers(numbers, may_be_serial=True)) is not None:
        return dates.fillna(converted)
    return dates if dates.count() >= numbers.count() else numbers.reindex(cells.index)


def is_date_name(name: str) -> bool:
    """Return whether a column's name says that it holds calendar dates."""
    is_compound = normalize_name(name).startswith(("date", "birthd"))
    return is_compound or bool(split_words(name) & {"date", "born", "dob"})


def select_unparsed_cells(cells: pd.Series, values: pd.Series) -> pd.Series:
    """Return the cells that are not blank, but whose parsed value is."""
    unparsed = cells[values.isna().to_numpy()]
    return unparsed[~unparsed.str.fullmatch(BLANK)]


def describe_blanked_cells(cells: pd.Series, reason: str) -> list[str]:
    """Return a note with the column, values and rows of `cells`, or none if there are no cells."""
    if cells.empty:
        return []
    return [f"In column {cells.name!r}, left blank what {reason}: {format_cells(cells)}."]


def _may_be_serial(numbers: pd.Series, name: str) -> bool:
    serials = numbers[numbers.between(*_SERIAL_RANGE)]
    if is_date_name(name):
        return bool(serials.max() > _MIN_LATEST_SERIAL)
    is_recent = serials.min() > _SERIAL_OF_2000 and np.ptp(serials) <= _MAX_SERIAL_SPAN
    return bool(is_recent and ("onset" in name.casefold() or (serials % 1).any()))


def _convert_epoch_numbers(numbers: pd.Series, may_be_serial: bool) -> pd.Series | None:
    """Return Unix times or serial days as dates, or None if `numbers` are neither."""
    low, high = _UNIX_RANGE
    encodings = [(low * scale, high * scale, 0, 1 / scale) for scale in _UNIX_SCALES]
    encodings += [(*_SERIAL_RANGE, _SERIAL_OF_1970, 86_400)] * may_be_serial
    for low, high, origin, seconds_per_unit in encodings:
        in_range = numbers.between(low, high)
        if not in_range.any():
            continue
        # A missing-value code is a few distinct values. A clock with another origin is many.
        outlier_count = numbers[~in_range & (numbers > 0)].nunique()
        if outlier_count <= 2 + in_range.sum() // 1000 and outlier_count < in_range.sum():
            seconds = (numbers.where(in_range) - origin) * seconds_per_unit
            return pd.Series(seconds.round().to_numpy().astype("datetime64[s]"), numbers.index)
    return None


def _find_isolated_dates(dates: pd.Series) -> pd.Series:
    """Split the dates at gaps over `_MAX_GAP`, and return a mask of all but the main cluster."""
    days = np.unique(dates.dropna().to_numpy().astype("datetime64[D]"))
    clusters = np.split(days, np.flatnonzero(np.diff(days) > _MAX_GAP) + 1)
    today = np.datetime64("today")
    main = max(clusters, key=lambda cluster: (len(cluster), -abs(cluster[0] - today)))
    return (dates < main[0]) | (dates >= main[-1] + np.timedelta64(1, "D"))
