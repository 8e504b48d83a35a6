"""Parse numbers with either decimal separator and any thousands separator."""

import numpy as np
import pandas as pd
import pyarrow as pa

from diffalign.io.parsing.dates import sample_cells
from diffalign.io.parsing.ids import are_short_integers
from diffalign.model.spelling import BLANK, split_words

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_FLOAT_LITERAL = rf"[-+]?(?:\d+\.?\d*|\.\d+){_EXPONENT}"
_AMBIGUOUS_SEPARATOR = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_COMMA_STYLE = rf"[-+]?(?:\d*,\d+{_EXPONENT}|[1-9]\d{{0,2}}(?:\.\d{{3}})+(?:,\d+)?)"
_POINT_STYLE = rf"[-+]?(?:\d*\.\d+{_EXPONENT}|\d{{1,3}}(?:,\d{{2,3}})*,\d{{3}}(?:\.\d+)?)"
_CLOCK_DURATION = r"^(?:(\d+) days?,? )?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?$"
_MISSING_VALUE_CODES = (-99, -999, -9999, -99_999, 999, 9999, 99_999)


def parse_numbers(cells: pd.Series, separator: str = "") -> pd.Series:
    """Return floats, with NaN for a cell that is not a number. `separator` is the table's."""
    if are_short_integers(cells):
        array = pa.array(cells.mask(cells == ""), pa.large_string()).cast(pa.float64())
        return pd.Series(array.to_numpy(zero_copy_only=False), cells.index)
    codes, distinct = pd.factorize(cells)
    texts = _normalize_separators(pd.Series(distinct, dtype="str"), separator)
    numbers = texts.where(texts.str.fullmatch(_FLOAT_LITERAL)).astype(float).to_numpy()
    return pd.Series(np.where(np.isfinite(numbers), numbers, np.nan)[codes], cells.index)


def is_clock_duration(cells: pd.Series) -> bool:
    """Return whether a column named "duration" is mostly written as 1:30 or 1:30:00."""
    if "duration" not in split_words(str(cells.name)):
        return False
    return bool(2 * cells.str.match(_CLOCK_DURATION).sum() >= max((cells != "").sum(), 1))


def parse_weights(cells: pd.Series, separator: str = "") -> pd.Series:
    """Return `parse_numbers`, or minutes if the column `is_clock_duration`."""
    if not is_clock_duration(cells):
        return parse_numbers(cells, separator)
    codes, distinct = pd.factorize(cells)
    fields = pd.Series(distinct, dtype="str").str.extract(_CLOCK_DURATION).astype(float)
    minutes = 1440 * fields[0].fillna(0) + 60 * fields[1] + fields[2] + fields[3].fillna(0) / 60
    return pd.Series(minutes.to_numpy()[codes], cells.index)


def is_mostly_numeric(cells: pd.Series) -> bool:
    """Return whether `parse_weights` reads most of a sample of the cells that are not blank."""
    sample = sample_cells(cells)
    sample = sample[~sample.str.fullmatch(BLANK)]
    return bool(2 * parse_weights(sample).count() > len(sample))


def find_missing_value_codes(numbers: pd.Series) -> pd.Series:
    """Return a mask of the codes such as −99 or 999 that lie far outside the other values."""
    is_code = numbers.isin(_MISSING_VALUE_CODES)
    if not is_code.any():
        return is_code
    others = numbers[~is_code]
    return is_code & (((numbers < 0) & (others.min() >= 0)) | (numbers > 5 * others.abs().max()))


def describe_ambiguous_separator(cells: pd.Series, numbers: pd.Series, separator: str) -> list[str]:
    """Return a note on how 1,234 or 1.234 was read, if no other cell disambiguates it."""
    separated = cells[cells.str.contains("[.,]" if separator == ";" else ",")]
    if separated.empty or not separated.str.fullmatch(_AMBIGUOUS_SEPARATOR).all():
        return []
    row = separated.index[0]
    return [
        f"In column {cells.name!r}, read {separated[row]!r} (row {row}) as {numbers[row]:g}. If "
        "that is wrong, save the numbers with a decimal point and no thousands separator."
    ]


def _normalize_separators(texts: pd.Series, separator: str) -> pd.Series:
    """Rewrite numbers as float literals. Only 1,234 and 1.234 depend on the other cells."""
    if not texts.str.isascii().all():
        texts = texts.str.normalize("NFKC").str.replace("−", "-")
    is_spaced = texts.str.fullmatch(r"[-+]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?")
    if is_spaced.any():
        texts = texts.mask(is_spaced, texts.str.replace("[ '’]", "", regex=True))
    is_comma, is_point = texts.str.fullmatch(_COMMA_STYLE), texts.str.fullmatch(_POINT_STYLE)
    is_ambiguous = texts.str.fullmatch(_AMBIGUOUS_SEPARATOR)
    comma_votes = (is_comma & ~is_ambiguous).sum() - (is_point & ~is_comma).sum()
    # Spreadsheets separate cells by semicolons in locales that have a decimal comma.
    by_locale = separator == ";" and texts.str.contains(",", regex=False).any()
    if not (comma_votes > 0 or (comma_votes == 0 and by_locale)):
        is_comma &= ~is_ambiguous
    texts = texts.mask(is_point & ~is_comma, texts.str.replace(",", ""))
    return texts.mask(is_comma, texts.str.replace(".", "").str.replace(",", "."))
