"""Parse dates written as text. The order of day and month is never guessed."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diffalign.io.hints import DAY_FIRST_HINT
from diffalign.validation import InputError

MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
CLOCK = r"\d\d?:\d\d(?::\d\d)?"
_DAY, _YEAR, _END = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d\d)", r"(?:$|[ T,]|:\d\d:\d\d:)"
_NUMERIC_DATE = (
    r"^(?P<first>\d\d?)(?P<separator>[-/.]) ?(?P<second>\d\d?)[-/.] ?"
    rf"(?P<year>{_YEAR})(?P<rest>{_END}.*)"
)
# The last alternative is the form of C's ctime and of Twitter, in which the year follows the time.
DATE = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?{_YEAR}|(?:[A-Za-z]{{3,9}},? )?"
    rf"(?:{_DAY}(?: of)?[-/ ]?{MONTH},?[-/ ]?{_YEAR}|{MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}|"
    rf"{MONTH} +{_DAY} {CLOCK} (?:\S+ )?\d{{4}})){_END}"
)
DATE_OR_TIME = rf"{DATE}|{CLOCK}(?:$|[ .])|\d{{4}}-W\d\d$|\d\d?[- ]{MONTH}$"
# Dates without separators → replacement. A spreadsheet drops the leading zero of 01032024.
_PACKED_FORMS = {
    r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)$": r"\1-\2-\3",
    r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)T?([0-2]\d)([0-5]\d)([0-5]\d)$": r"\1-\2-\3 \4:\5:\6",
    r"^(0?[1-9]|[12]\d|3[01])(0[1-9]|[12]\d|3[01])((?:19|20)\d\d)$": r"\1/\2/\3",
}
_ZONE_NAME = r" ([A-Z]{1,3}[SDE]T)\b"
SAMPLE_SIZE = 1000


class DateOrderError(InputError):
    """The dates do not determine whether the day or the month comes first."""


def sample_cells(cells: pd.Series) -> pd.Series:
    """Return about `SAMPLE_SIZE` evenly spaced cells that are not empty."""
    filled = cells[:: len(cells) // SAMPLE_SIZE + 1]
    filled = filled[filled != ""]
    return cells[cells != ""][:SAMPLE_SIZE] if 10 * len(filled) < SAMPLE_SIZE else filled


def compute_date_fraction(cells: pd.Series) -> float:
    """Return the fraction of dates in a sample of the distinct cells that have a digit."""
    texts = sample_cells(cells).drop_duplicates()
    if not texts.str.len().max() >= len("1/1/24"):
        return 0
    texts = _insert_separators(texts[texts.str.contains(r"\d")])
    return float(texts.str.match(DATE).mean()) if len(texts) else 0


def infer_day_first(cells: pd.Series) -> bool | None:
    """Return whether the day comes first, as 25/03 or a full stop shows, or None if undecided."""
    return _infer_order(_extract_fields(_insert_separators(pd.Series(cells.unique(), dtype="str"))))


def parse_dates(
    cells: pd.Series, day_first: bool | None, fallback_day_first: bool | None = None
) -> pd.Series:
    """Parse dates to the second. Those with a UTC offset are converted to UTC.

    Parameters
    ----------
    cells : pandas.Series of str
        Indexed by row number.
    day_first : bool or None
        The order of day and month, or None to infer it.
    fallback_day_first : bool or None
        The order to use if `cells` do not show theirs.

    Returns
    -------
    pandas.Series of datetime64[s]
        NaT for a cell that is not a date.

    Raises
    ------
    DateOrderError
        If the order is needed and is ambiguous or inconsistent.
    """
    if (dates := _cast_iso_dates(cells)) is not None:
        return dates
    codes, distinct = pd.factorize(cells)
    texts = _insert_separators(pd.Series(distinct, dtype="str"))
    has_short_year = ~texts.str.contains(r"^\d{4}|[-/. ,A-Za-z]\d{4}(?:$|[ T,:])")
    fields = _extract_fields(texts)
    if len(fields):
        first, second, year = fields["first"], fields["second"], fields["year"]
        if (year < 100).all() and (first > 12).all() and first.nunique() <= 2 < year.nunique():
            year, month, day = first, second, year  # 24-03-01: the year varies least.
        else:
            orders = (day_first, _infer_order(fields), fallback_day_first)
            day_first = next((order for order in orders if order is not None), None)
            if day_first is None:
                _check_order_is_irrelevant(fields, cells, distinct)
            day, month = (first, second) if day_first else (second, first)
        year = year.mask(year < 100, year + 2000).astype("str")
        iso_date = year + "-" + month.astype("str") + "-" + day.astype("str")
        texts[fields.index] = iso_date + fields["rest"]
    texts = texts.where(texts.str.match(DATE))
    dates = _to_datetime(texts, "ISO8601")
    # The general parser is slow, and would swap a thirteenth month with the day.
    worded = texts[dates.isna() & texts.str.contains(r"[A-Za-z]{2}|, ")]
    if len(worded):
        # dateutil reads GMT+0100 as POSIX does, with the opposite sign.
        worded = worded.str.replace(r"(?:GMT|UTC) ?([-+]\d[\d:]*)(?: \(.*\))?", r"\1", regex=True)
        worded = worded.str.replace(r"^(\d\d[A-Za-z]{3}\d+):", r"\1 ", regex=True)  # SAS
        # A zone name such as CST has several meanings. If there is only one, local time serves.
        zones = worded.str.extract(_ZONE_NAME)[0]
        if zones.nunique(dropna=False) == 1:
            worded = worded.str.replace(_ZONE_NAME, "", regex=True)
        dates[worded.index] = _to_datetime(worded, "mixed")
    return pd.Series(_resolve_century(dates, has_short_year).to_numpy()[codes], cells.index)


def _cast_iso_dates(cells: pd.Series) -> pd.Series | None:
    """Return the dates if every cell is empty or strict ISO 8601, which is the fast path."""
    for timestamp_type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            # A cast that fails is slow, so a sample goes first.
            for part in (sample_cells(cells), cells.mask(cells == "")):
                dates = pa.array(part, pa.large_string()).cast(timestamp_type)
        except pa.ArrowInvalid:
            continue
        return pd.Series(dates.to_numpy(zero_copy_only=False).astype("datetime64[s]"), cells.index)
    return None


def _insert_separators(texts: pd.Series) -> pd.Series:
    """Rewrite packed dates such as 20240301, if most distinct numbers in `texts` have one form."""
    is_number = texts.str.fullmatch(r"\d{3,}(?:T\d+)?")
    if not is_number.any():
        return texts
    numbers = sample_cells(texts[is_number])
    counts = {form: numbers.str.count(form).sum() for form in _PACKED_FORMS}
    form = max(counts, key=counts.__getitem__)
    if 2 * counts[form] <= len(numbers):
        return texts
    return texts.str.replace(form, _PACKED_FORMS[form], regex=True)


def _extract_fields(texts: pd.Series) -> pd.DataFrame:
    """Return the groups of `_NUMERIC_DATE` for the texts that match, such as 1/3/24 9:30."""
    groups = pc.extract_regex(pa.array(texts, pa.large_string()), _NUMERIC_DATE)
    fields = pa.Table.from_struct_array(groups.drop_null()).to_pandas()
    fields.index = texts.index[groups.is_valid().to_numpy(zero_copy_only=False)]
    fields = fields.astype(dict.fromkeys(("first", "second", "year"), "int64"))
    return fields[fields["first"] * fields["second"] > 0]  # Excel shows a zero as 00/01/1900.


def _infer_order(fields: pd.DataFrame) -> bool | None:
    day_first, month_first = (fields["first"] > 12).any(), (fields["second"] > 12).any()
    if day_first != month_first:
        return bool(day_first)
    return True if len(fields) and (fields["separator"] == ".").all() and not day_first else None


def _check_order_is_irrelevant(fields: pd.DataFrame, cells: pd.Series, distinct: pd.Index) -> None:
    def format_example(mask: pd.Series) -> str:
        text = distinct[mask.idxmax()]
        return f"{text!r} in row {(cells == text).idxmax()}"

    first, second = fields["first"], fields["second"]
    if (first > 12).any() and (second > 12).any():
        raise DateOrderError(
            f"{format_example(first > 12)} has the day first, and {format_example(second > 12)} "
            f"the month. Use one order, or say which is right {DAY_FIRST_HINT}."
        )
    if (first != second).any():
        raise DateOrderError(
            f"{format_example(first != second)} may have the day or the month first. "
            f"Say which {DAY_FIRST_HINT}."
        )


def _resolve_century(dates: pd.Series, has_short_year: pd.Series) -> pd.Series:
    """Move future dates with a two-digit year back a century, unless all are close to today."""
    today = pd.Timestamp.today()
    years_ahead = dates[has_short_year].dt.year.dropna() - today.year
    if (years_ahead.abs() <= 10).all():
        return dates
    future = years_ahead.index[years_ahead > 0]
    dates[future] -= pd.DateOffset(years=100)
    return dates


def _to_datetime(texts: pd.Series, date_format: str) -> pd.Series:
    dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    return dates.dt.tz_localize(None).astype("datetime64[s]")
