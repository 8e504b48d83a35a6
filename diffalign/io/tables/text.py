"""Parse the text of a table into cells, with a note for every row that is skipped."""

import re
from io import BytesIO

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from diffalign.formatting import format_count
from diffalign.io import files
from diffalign.io.parsing.ids import NUMBER, format_cells, format_rows, is_absent
from diffalign.io.tables.dialect import (
    COMMENT,
    COMMENT_PREFIX,
    RECORD,
    SEPARATORS,
    SPACES,
    Dialect,
    HeaderPredicate,
    detect_dialect,
    iter_records,
)
from diffalign.io.tables.non_data_rows import drop_non_data_rows
from diffalign.io.tables.table import Table
from diffalign.validation import InputError

KONECT = re.compile(r"\s*% *(a?sym|bip)\s")
# Prepended to an unquoted row that starts with # or %, to distinguish it from a quoted id.
_PREFIX_SENTINEL = "\x01"
# Replaces a comment line, so that pandas assigns its row number.
_COMMENT_SENTINEL = "\x02"
_BEFORE_INLINE_COMMENT = r"[\d \t,;|.]++(?<=[ \t])(?=# )"
# A run of ordinary rows, followed by one other row.
_ROWS_UNTIL_COMMENT = re.compile(
    rf"(?P<rows>(?:(?!{COMMENT_PREFIX}|{COMMENT}|{_BEFORE_INLINE_COMMENT}){RECORD}\n)*+)"
    rf"(?:(?P<comment>{COMMENT})|(?P<numbers>{_BEFORE_INLINE_COMMENT}).*|(?P<other>{RECORD}))"
    r"(?:\n|\Z)"
)
_NETWORKX_DATA = re.compile(r"^([^{\n]*+)\{(?:.*?'weight': ([^,}\n]*+))?+.*\}$", re.MULTILINE)


def parse_table(
    text: str, is_header: HeaderPredicate, has_header: bool | None, sheet: str | None = None
) -> Table:
    """Parse delimited text. `sheet` names the worksheet that it was converted from, if any.

    Raises
    ------
    InputError
        If there are no data rows, a quote is unbalanced, or a row may be a comment or data.
    """
    files.check_limit(text.count("\n"), files.MAX_EDGES, "rows")
    is_konect = bool(KONECT.match(text))
    separator = "," if sheet else SPACES if is_konect else None
    dialect = detect_dialect(text, is_header, has_header, separator)
    has_networkx_data = dialect.separator == SPACES and " {'" in text
    if has_networkx_data:
        text = _NETWORKX_DATA.sub(r"\1\2", text)
        dialect = Dialect(SPACES, 3, [], 0, [])
    cells, comments = _parse_cells(text, dialect)
    notes = [f"Skipped {format_rows(dialect.title_rows)} as a title."] if dialect.title_rows else []
    _split_mixed_separator_rows(cells, notes)
    _check_comments(comments, cells, dialect)
    comment_rows = list(comments)
    is_prefixed = cells[0].str.startswith(_PREFIX_SENTINEL)
    if is_prefixed.any():
        cells[0] = cells[0].str.removeprefix(_PREFIX_SENTINEL)
        prefixed_comments = _find_comment_rows(cells, is_prefixed, dialect)
        cells = cells.drop(prefixed_comments)
        comment_rows = sorted([*comment_rows, *prefixed_comments])
    cells = drop_non_data_rows(cells, dialect, notes)
    if cells.empty:
        raise InputError(f"The file has no rows of data{', only comments' * bool(comment_rows)}.")
    if comment_rows:
        count = format_count(len(comment_rows), "comment line")
        notes.append(f"Skipped {count}: {format_rows(comment_rows)}.")
    source = f"a table separated by {SEPARATORS[dialect.separator]}"
    header = f"the header in row {dialect.header_row}" if dialect.header else "no header"
    description = f"{f'the sheet {sheet!r}' if sheet else source}, with {header}"
    ids_first = is_konect or has_networkx_data
    return Table(cells, dialect.header, description, dialect.separator, notes, ids_first)


def _parse_cells(text: str, dialect: Dialect) -> tuple[pd.DataFrame, dict[int, str]]:
    """Return the body's cells with an overflow column, and the comment lines by row number."""
    preamble_rows = max([dialect.header_row, *dialect.title_rows])
    skipped_rows = offset = 0
    comments, body_comments = {}, []
    for record in iter_records(text):
        if skipped_rows >= preamble_rows and record["comment"] is None:
            break
        skipped_rows, offset = skipped_rows + 1, record.end()
        if record["comment"] is not None and skipped_rows != dialect.header_row:
            comments[skipped_rows] = record["comment"]

    def replace_comment(match: re.Match[str]) -> str:
        row = match["numbers"] or match["other"] or ""
        if match["comment"] is not None:
            body_comments.append(match["comment"])
            row = _COMMENT_SENTINEL
        elif re.match(COMMENT_PREFIX, row):
            row = _PREFIX_SENTINEL + row.lstrip()
        return f"{match['rows']}{row}\n"

    body = text[offset:]
    if any(character in body for character in "#%`"):
        body = _ROWS_UNTIL_COMMENT.sub(replace_comment, body)
    data = body.encode()
    del body
    cells = _read_regular_rows(data, dialect)
    if cells is None:
        cells = _read_irregular_rows(data, dialect, skipped_rows)
    del data
    cells = pd.DataFrame({int(name): cells.pop(name).str.strip() for name in list(cells)})
    cells.index += skipped_rows + 1
    is_comment = cells[0] == _COMMENT_SENTINEL
    comments |= zip(cells.index[is_comment], body_comments, strict=False)
    return cells[(cells != "").any(axis=1) & ~is_comment], comments


def _read_regular_rows(data: bytes, dialect: Dialect) -> pd.DataFrame | None:
    """Parse unquoted rows of equal width, several times faster than pandas. Else return None."""
    separator = dialect.separator
    if b'"' in data or (separator == SPACES and b"\t" in data):
        return None
    names = list(map(str, range(dialect.width)))
    try:
        cells = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ).to_pandas()
    except pa.ArrowInvalid:
        return None
    if separator == SPACES and (cells == "").any(axis=None):
        return None  # A run of spaces is one separator.
    return cells.assign(**{str(dialect.width): ""})


def _read_irregular_rows(data: bytes, dialect: Dialect, skipped_rows: int) -> pd.DataFrame:
    # A synthetic header fixes the width, so that pandas pads short rows and truncates long ones.
    columns = range(dialect.width + 1)
    data = f"{dialect.separator.join(map(str, columns))}\n".encode() + data
    try:
        return pd.read_csv(
            BytesIO(data), sep=r"\s+" if dialect.separator == SPACES else dialect.separator,
            usecols=columns, index_col=False, dtype=str, na_filter=False, skip_blank_lines=False,
            skipinitialspace=True,
        )  # fmt: skip
    except pd.errors.ParserError as error:
        match = re.search(r"row (\d+)", str(error))
        location = f" in row {int(match[1]) + skipped_rows}" if match else ""
        raise InputError(
            f"A quotation mark{location} is never closed. Close or remove it."
        ) from error


def _split_mixed_separator_rows(cells: pd.DataFrame, notes: list[str]) -> None:
    """Among integer ids, split a lone cell such as "832 3387" into an edge, in place."""
    lone = cells[0][cells[1] == ""]
    pairs = lone[lone.str.fullmatch(r"\d+[ \t,;|]+\d+")].str.extract(r"(\d+)\D+(\d+)")
    if len(pairs) and cells[1].str.fullmatch(r"\d*").all() and (cells[1] != "").any():
        cells.loc[pairs.index, [0, 1]] = pairs
        notes.append(f"Split {format_rows(pairs.index, 3)} at another separator.")


def _check_comments(comments: dict[int, str], cells: pd.DataFrame, dialect: Dialect) -> None:
    """Refuse a comment line below the header that has the table's width and one of its values."""
    if dialect.separator == SPACES or not dialect.header:
        return
    lines = pd.Series(comments, dtype="str")
    fields = lines[lines.index > dialect.header_row].str.split(dialect.separator, regex=False)
    fields = fields[fields.str.len() == dialect.width].explode().astype("str").str.strip()
    if fields.empty or _are_numbers(cells[0]):
        return
    values = pd.concat([cells[column] for column in cells])
    rows = fields.index[(fields != "") & ~is_absent(fields, values)].unique()
    if len(rows):
        raise InputError(
            f"Cannot tell whether {format_cells(lines[rows])} is data or a comment. If it is data, "
            "put its first cell in double quotes. Otherwise delete it."
        )


def _find_comment_rows(cells: pd.DataFrame, is_prefixed: pd.Series, dialect: Dialect) -> pd.Index:
    """Return the comments among the rows that start with # or % and no space."""
    prefixed, plain = cells[is_prefixed], cells[~is_prefixed]
    if plain.empty and dialect.header:
        return prefixed.index[:0]
    other_cells = pd.concat([cells[column] for column in cells.columns[1:]])
    ids = pd.concat([plain[0], cells[1], prefixed[0][~is_absent(prefixed[0], other_cells)]])
    id_prefixes = [prefix for prefix in "#%" if ids.str.startswith(prefix).any()]
    is_data = prefixed[0].str[0].isin(id_prefixes)
    is_ambiguous = (prefixed[1] != "") & (prefixed[dialect.width] == "") & ~is_data
    if dialect.separator == SPACES and len(plain):
        is_ambiguous &= prefixed.index > plain.index[0]
    if is_ambiguous.any() and not _are_numbers(plain[0]):
        raise InputError(
            f"Cannot tell whether {format_cells(prefixed[0][is_ambiguous])} is an id or a comment. "
            "Put an id in double quotes, or a space after a comment's # or %."
        )
    return prefixed.index[~is_data]


def _are_numbers(cells: pd.Series) -> bool:
    return len(cells) > 0 and bool(cells.str.fullmatch(f"(?:{NUMBER})?").all())
