"""Convert text columns about people to typed attributes: numbers, dates or text.

A cell is converted, or kept as text, or named in a note with its column and row.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from diffalign.io.parsing.dates import (
    MONTH,
    SAMPLE_SIZE,
    DateOrderError,
    compute_date_fraction,
    infer_day_first,
)
from diffalign.io.parsing.ids import SPREADSHEET_ERROR, format_cells, format_rows, normalize_text
from diffalign.io.parsing.numbers import (
    describe_ambiguous_separator,
    find_missing_value_codes,
    parse_numbers,
)
from diffalign.io.parsing.timestamps import (
    Locale,
    convert_times,
    describe_blanked_cells,
    is_date_name,
    parse_timestamps,
)
from diffalign.model.bands import parse_band
from diffalign.model.columns import Columns
from diffalign.model.spelling import BLANK, NAME
from diffalign.validation import InputError, format_labels

# The zero dates and the last date of spreadsheets and databases.
_PLACEHOLDER_DATES = np.array(
    ["0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "9999-12-31"],
    dtype="datetime64[s]",
)
# What a spreadsheet makes of 5-9 or 10-14, in a CSV file and in a workbook.
_BAND_AS_DATE = rf"\d\d?[-. ]+{MONTH}|{MONTH}[- ]\d\d?|\d{{4}}-\d\d-\d\d 00:00:00"
# A float would drop a code's leading zeros, or round it.
_NUMERIC_CODE = r"0\d|\d{16}"


def parse_columns(
    cells: pd.DataFrame,
    roles: dict[str, str],
    locale: Locale,
    notes: list[str],
    is_onset_explicit: bool = False,
) -> tuple[pd.DataFrame, str | None]:
    """Parse the columns whose role is "onset", "name" or "attribute".

    Parameters
    ----------
    cells : pandas.DataFrame of str
        Indexed by row number.
    roles : dict of str to str
        The role of each column.
    locale : Locale
    notes : list of str
        Extended in place.
    is_onset_explicit : bool
        Whether an unreadable onset column is an error. Otherwise it becomes an attribute.

    Returns
    -------
    values : pandas.DataFrame
    onset_name : str or None

    Raises
    ------
    InputError
        If the onsets' order of day and month is ambiguous, or a band has become a date.
    """
    columns = {
        title: _clear_blanks(cells[title], notes)
        for title in cells
        if roles[title] in ("onset", "name", "attribute")
    }
    locale = infer_locale(list(columns.values()), locale)
    values, onset_name = {}, None
    for title, column in columns.items():
        if roles[title] == "name":
            values[NAME] = _parse_text(column)
        elif roles[title] == "onset" and (
            (onsets := parse_time_column(column, locale, notes, is_onset_explicit)) is not None
        ):
            values[title], onset_name = onsets, title
        else:
            values[title] = _parse_attribute(column, locale, notes)
    return pd.DataFrame(values, cells.index), onset_name


def infer_locale(columns: list[pd.Series], locale: Locale) -> Locale:
    """Return `locale` with the order of day and month that any column of dates shows."""
    dated = [column for column in columns if compute_date_fraction(column) > 0.5]
    if len(dated) < 2:
        return locale
    return replace(locale, inferred_day_first=infer_day_first(pd.concat(dated)))


def parse_time_column(
    cells: pd.Series, locale: Locale, notes: list[str], is_explicit: bool
) -> pd.Series | None:
    """Return `parse_timestamps`, or None with a note if an inferred time column holds no times."""
    try:
        return parse_timestamps(cells, locale, notes)
    except InputError as error:
        if is_explicit or isinstance(error, DateOrderError):
            error.args = (f"In column {cells.name!r}, {error}",)
            raise
        notes.append(f"The times in column {cells.name!r} are not used: {error}")
        return None


def aggregate_by_index(
    values: pd.DataFrame,
    indices: np.ndarray,
    size: int,
    notes: list[str],
    onset_name: str | None = None,
) -> dict[str, np.ndarray]:
    """Return columns of length `size`, from rows that each belong to one of `indices`, or to −1.

    If the rows of an index disagree, the onset is the earliest and any other value is blank.
    """
    if values.columns.empty:
        return {}
    rows = values.index[indices >= 0]
    values = values[indices >= 0].set_axis(indices[indices >= 0])
    if not values.index.is_unique:
        groups = values.groupby(level=0)
        has_conflict, merged = groups.nunique() > 1, groups.first()
        for title in has_conflict.columns[has_conflict.any()]:
            example = format_rows(rows[values.index == has_conflict[title].idxmax()], 3)
            if title == onset_name:
                merged[title], outcome = groups[title].min(), "The earliest is kept"
            else:
                merged[title] = merged[title].mask(has_conflict[title])
                outcome = "They are left blank"
            notes.append(
                f"Some ids have different values of {title!r}, as in {example}. {outcome}."
            )
        values = merged
    return {
        title: column.to_numpy()
        if column.dtype.kind in "fM"
        else column.to_numpy(object, na_value=None)
        for title, column in values.reindex(range(size)).items()
    }


def describe_attributes(attributes: Columns, onset_name: str | None = None) -> list[str]:
    """Return a note that lists the onset, the names and the other attributes, if there are any."""
    others = [name for name in attributes if name not in (onset_name, NAME)]
    parts = [f"onsets from {onset_name!r}"] if onset_name else []
    parts += ["names"] if NAME in attributes else []
    if others:
        parts.append(f"the attribute{'s' * (len(others) > 1)} {format_labels(others, 12)}")
    return [f"Kept {', and '.join(parts)}."] if parts else []


def _clear_blanks(cells: pd.Series, notes: list[str]) -> pd.Series:
    is_error = cells.str.fullmatch(SPREADSHEET_ERROR)
    reason = "is a spreadsheet's error or a formula with no stored value"
    notes += describe_blanked_cells(cells[is_error], reason)
    return cells.mask(is_error | cells.str.fullmatch(BLANK), "")


def _parse_text(cells: pd.Series) -> pd.Series:
    return normalize_text(cells).mask(cells == "")


def _parse_attribute(cells: pd.Series, locale: Locale, notes: list[str]) -> pd.Series:
    _check_bands_as_dates(cells)
    try:
        if compute_date_fraction(cells) > 0.5 or is_date_name(str(cells.name)):
            values = convert_times(cells, locale)
        else:
            values = parse_numbers(cells, locale.separator)
    except DateOrderError as error:
        notes.append(f"Column {cells.name!r} is kept as text: {error}")
        return _parse_text(cells)
    unparsed = cells[values.isna() & (cells != "")]
    has_dates = values.dtype.kind == "M"
    is_code = not has_dates and cells[values.notna()].str.match(_NUMERIC_CODE).any()
    if is_code or len(unparsed) >= max(values.count(), 1):
        return _parse_text(cells)

    if has_dates:
        is_missing = values.isin(_PLACEHOLDER_DATES)
    else:
        is_missing = find_missing_value_codes(values)
        notes += describe_ambiguous_separator(cells, values, locale.separator)
    notes += describe_blanked_cells(cells[is_missing], "is a missing-value code")
    values = values.mask(is_missing)
    if unparsed.empty:
        return values
    notes.append(
        f"Column {cells.name!r} is kept as text, since not every value is a "
        f"{'date' if has_dates else 'number'}: {format_cells(unparsed)}."
    )
    # The canonical spelling keeps the readable cells equal to the same values in another file.
    texts = values.astype("str").str.removesuffix(" 00:00:00" if has_dates else ".0")
    return texts.fillna(_parse_text(unparsed))


def _check_bands_as_dates(cells: pd.Series) -> None:
    dates = cells[cells.str.fullmatch(_BAND_AS_DATE)]
    if dates.empty:
        return
    bands = [text for text in cells.unique()[:SAMPLE_SIZE] if parse_band(text)]
    if dates.nunique() <= 2 * len(bands):
        raise InputError(
            f"Column {cells.name!r} has ranges such as {bands[0]!r}, and also "
            f"{format_cells(dates)}. A spreadsheet turns a range such as 5-9 into a date. Format "
            "the column as text, and retype those cells."
        )
