"""Operations on ids, which are text: ordering, lookup, and repair of spreadsheet artefacts."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diffalign.validation import InputError, format_labels

NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
# An integer that was formatted as a float: 101.0, 1.01e+02, or R's 1e+05.
INTEGER_AS_FLOAT = r"-?(?:\d+(?:\.0+|,0)|\d(?:\.\d+)?[eE]\+\d\d?)"
# A spreadsheet evaluates a cell with this prefix, unless an apostrophe precedes it.
FORMULA_START = r"'*[=+\-@\t\r]"
# Excel saves only the first six digits of a number with this many digits or more.
EXCEL_ROUNDING_DIGITS = 12
# Spellings of "no infector". NAN and Nan are excluded: one is an airport, and one a name.
NO_INFECTOR = (
    r"(?:|NA|na|NaN|nan|<NA>|\\N|-(?:1|9+)(?:\.0+)?|[-–—.?]+|(?i:#?n/a|n\.a\.?|none|null|missing|"
    r"unknown(?: .*)?|not known|index(?: case)?|imported|travel|community|household|"
    r"under investigation|pending))"
)
# The placeholder for a workbook formula that was saved without a cached value.
UNCALCULATED = "#UNCALCULATED!"
SPREADSHEET_ERROR = rf"#(?:REF|VALUE|DIV/0|NUM|NULL|SPILL)!|#NAME\?|{UNCALCULATED}"
# Among numeric ids, up to this many other ids are reported as likely typos.
MAX_NON_NUMERIC_IDS = 5


def factorize_ids(*columns: pd.Series) -> tuple[list[str], list[np.ndarray]]:
    """Return the distinct ids in natural order, and each column as indices (−1 for a blank)."""
    codes, distinct = pd.factorize(pd.concat(columns, ignore_index=True))
    ids = pa.array(distinct, pa.large_string())
    order = _argsort_naturally(ids)
    labels: list[str] = ids.take(order).to_pylist()
    blank_count = int(labels[:1] == [""])
    rank = np.empty(len(order), dtype=np.int32)
    rank[order] = np.arange(len(order)) - blank_count
    offsets = np.cumsum([len(column) for column in columns])
    return labels[blank_count:], np.split(rank[codes], offsets[:-1])


def _argsort_naturally(ids: pa.Array) -> np.ndarray:
    """Compare a trailing number by value: "2" precedes "10", and "a2" precedes "a10"."""
    stem = pc.ascii_rtrim(ids, "0123456789")
    table = pa.table({"stem": stem, "length": pc.utf8_length(ids), "id": ids})
    return pc.sort_indices(table, [(key, "ascending") for key in table.column_names]).to_numpy()


def find_indices(ids: pd.Series, labels: pd.Series) -> np.ndarray:
    """Return the first index of each id in `labels`, or −1."""
    # Series.isin converts `labels` to Python objects, which is slow for a million of them.
    values, value_set = (pa.array(each, pa.large_string()) for each in (ids, labels))
    return np.asarray(pc.index_in(values, value_set).fill_null(-1))


def is_absent(ids: pd.Series, labels: pd.Series) -> np.ndarray:
    """Return a mask of the ids that are not in `labels`."""
    return find_indices(ids, labels) < 0


def qualify_ids(ids: pd.Series, groups: pd.Series | None) -> pd.Series:
    """Return `ids` prefixed with each row's group, so that they match only within a group."""
    return ids if groups is None else groups + "\x1f" + ids


def stringify_labels(labels: Sequence[Hashable]) -> pd.Series:
    """Return the labels of a network or a cascade as text."""
    return pd.Series(list(map(str, labels)), dtype="str")


def match_label_spelling(ids: pd.Series, labels: pd.Series) -> pd.Series:
    """Respell each integer id that is not in `labels` as the only label of equal value.

    A spreadsheet writes 0004 as 4, and pandas writes it as 4.0.
    """
    absent = ids[is_absent(ids, labels)]
    if absent.empty:
        return ids
    plain = normalize_float_ids(absent)
    integers = labels[labels.str.fullmatch(r"\d+")]
    by_value = integers.set_axis(integers.str.lstrip("0"))
    # A label that `ids` also spells exactly is another person than its unpadded form.
    by_value = by_value[~by_value.index.duplicated(keep=False) & is_absent(integers, ids)]
    padded = plain[plain.str.fullmatch(r"\d+")].str.lstrip("0").map(by_value).dropna()
    respelled = ids.copy()
    respelled[plain.index] = plain
    respelled[padded.index] = padded.astype("str")
    return respelled


def describe_respelling(original: pd.Series, respelled: pd.Series) -> list[str]:
    """Return a note with the first id that `match_label_spelling` changed, if any."""
    rows = original.index[original != respelled]
    if rows.empty:
        return []
    example = f"{original[rows[0]]!r} as {respelled[rows[0]]!r}"
    return [f"Read ids such as {example} ({format_rows(rows, 3)})."]


def normalize_id(label: str) -> str:
    """Return `label` without letter case, character width, spaces and leading zeros."""
    return "".join(unicodedata.normalize("NFKC", label).casefold().split()).lstrip("0") or label[:1]


def normalize_float_ids(ids: pd.Series) -> pd.Series:
    """Return `ids` with each `INTEGER_AS_FLOAT` written as an integer.

    Raises
    ------
    InputError
        If a spreadsheet has rounded an id.
    """
    plain = ids.str.replace(r"^(-?\d+)(?:\.0+|,0)$", r"\1", regex=True)
    exponential = plain[plain.str.fullmatch(INTEGER_AS_FLOAT)].drop_duplicates()
    expanded = {text: _expand_exponent(text, row) for row, text in exponential.items()}
    return plain.map(expanded).fillna(plain).astype(str) if expanded else plain


def _expand_exponent(text: str, row: object) -> str:
    number = Decimal(text)
    if number != int(number):
        return text
    if len(number.as_tuple().digits) < len(str(int(number))) >= EXCEL_ROUNDING_DIGITS:
        raise _build_rounding_error(text, row)
    return str(int(number))


def _build_rounding_error(text: str, row: object) -> InputError:
    return InputError(
        f"Row {row} has the id {text!r}, a long number that a spreadsheet has rounded. "
        "Export the data again with that column as text."
    )


def are_short_integers(cells: pd.Series) -> bool:
    """Return whether every cell is blank or has up to 15 digits, which a float holds exactly."""
    array = pa.array(cells, pa.large_string())
    length = pc.binary_length(array)
    is_integer = pc.or_(pc.ascii_is_decimal(array), pc.equal(length, 0))
    return bool(pc.all(pc.and_(is_integer, pc.less(length, 16))).as_py())


def check_corrupted_ids(ids: pd.Series) -> None:
    """Raise `InputError` if a spreadsheet or an unbalanced quote has corrupted an id."""
    suspects = ids[ids.str.contains(r"[#\n+]") | (ids.str.len() > 15)]
    if suspects.empty:
        return
    causes = {
        "a spreadsheet's error. Correct that cell": suspects.str.fullmatch(SPREADSHEET_ERROR),
        "which spans a line break. Check its quotation marks": suspects.str.contains("\n"),
    }
    for cause, is_affected in causes.items():
        if is_affected.any():
            row = is_affected.idxmax()
            if ids[row] == UNCALCULATED:
                raise InputError(
                    f"Row {row} has a formula with no stored value. Open the workbook in a "
                    "spreadsheet program and save it, so that its formulas are calculated."
                )
            raise InputError(f"Row {row} has the id {ids[row][:40]!r}, {cause}.")
    normalize_float_ids(suspects)  # Raises on a rounded id.
    # A spreadsheet keeps 15 digits. Three or more further digits are rarely all zero by chance.
    long_ids = suspects[suspects.str.fullmatch(r"\d{16,}")].drop_duplicates()
    excess_digits = "".join(long_ids.str[15:].tolist())
    if len(excess_digits) >= 3 and not excess_digits.strip("0"):
        raise _build_rounding_error(long_ids.iloc[0], long_ids.index[0])


def escape_formulas(cells: pd.Series) -> pd.Series:
    """Return `cells` escaped so that no spreadsheet evaluates them. `normalize_text` inverts it."""
    is_formula = cells.str.match(FORMULA_START) & ~cells.str.fullmatch(r"-\d+")
    return cells.mask(is_formula, "'" + cells) if is_formula.any() else cells


def normalize_text(cells: pd.Series) -> pd.Series:
    """Return `cells` in NFC form, without invisible spaces or a formula's escape."""
    if not cells.str.isascii().all():
        cells = cells.str.normalize("NFC").str.replace("\u00a0", " ").str.strip("\ufeff\u200b ")
    if not cells.str.startswith("'").any():
        return cells
    return cells.str.replace(f"^'({FORMULA_START})", r"\1", regex=True)


def describe_suspicious_ids(labels: list[str]) -> list[str]:
    """Return notes on ids that may be typos. They are kept, since they may also be real."""
    ids = pa.array(labels, pa.large_string())
    non_numeric = ids.filter(pc.invert(pc.ascii_is_decimal(ids)))
    if len(non_numeric) == 0:
        return []
    notes = []
    if len(non_numeric) <= min(MAX_NON_NUMERIC_IDS, len(ids) / 4):
        examples = format_labels(non_numeric.to_pylist())
        notes.append(f"The ids are numbers but for {examples}. Check those.")
    folded = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(ids, "NFKD")), ".").to_pandas()
    collisions = folded[folded.duplicated()]
    if len(collisions):
        examples = format_labels(labels[i] for i in folded.index[folded == collisions.iloc[0]])
        notes.append(
            f"Kept apart ids that differ only in letter case, width or a full stop: {examples}."
        )
    return notes


def is_number(text: str) -> bool:
    """Return whether `text` is a number, with a decimal point or a decimal comma."""
    return re.fullmatch(NUMBER, text) is not None


def format_rows(rows: pd.Index | np.ndarray | list[int], limit: int = 8, unit: str = "row") -> str:
    """Return the first `limit` row numbers for a message, as in "row 4" or "rows 4, 5"."""
    listed = ", ".join(str(row) for row in rows[:limit])
    rest = f" and {len(rows) - limit:,} more" if len(rows) > limit else ""
    return f"{unit} {listed}" if len(rows) == 1 else f"{unit}s {listed}{rest}"


def format_cells(cells: pd.Series) -> str:
    """Return the first few values and row numbers, as in "'a', 'b' in rows 4, 5"."""
    return f"{format_labels(cells.unique(), 3)} in {format_rows(cells.index, 3)}"
