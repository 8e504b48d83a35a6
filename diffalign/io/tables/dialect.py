"""Detect a table's separator, header and first data row from a sample of its lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

from diffalign.io.parsing.ids import is_number
from diffalign.io.tables.schemas import CASCADE, find_paired_columns
from diffalign.model.spelling import normalize_name
from diffalign.validation import InputError

SPACES = " "
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", SPACES: "spaces"}
SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 30
# A spreadsheet's #N/A or #REF! is never a comment.
COMMENT_PREFIX = r"[ \t]*(?!#N/A|#[A-Z/0]+[!?])[#%]"
# A prefix that is directly followed by a word may begin an id such as #rust, so it is excluded.
COMMENT = r"[ \t]*(?:[#%](?:[ \t#%!=*-].*)?|```.*)(?=\n|\Z)"
# One row of a table, which continues past a line break inside a quoted cell.
RECORD = r"""(?:[^"\n]++|(?<![^\s,;|])"(?:[^"]++|"")*+"(?![^\s,;|])|")*+"""

type Rows = dict[int, list[str]]
type HeaderPredicate = Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class Dialect:
    """The layout of a text table. Rows count from 1, and `header_row` is 0 without a header."""

    separator: str
    width: int
    header: list[str]
    header_row: int
    title_rows: list[int]


def iter_records(text: str) -> Iterator[re.Match[str]]:
    """Yield a match for each row of `text`. A comment fills the group "comment"."""
    return re.finditer(rf"(?:(?P<comment>{COMMENT})|{RECORD})(?:\n|\Z)", text)


def detect_dialect(
    text: str, is_header: HeaderPredicate, has_header: bool | None, separator: str | None = None
) -> Dialect:
    """Detect the layout of `text`.

    Parameters
    ----------
    text : str
    is_header : callable
        Whether a row's cells include known names of id columns.
    has_header : bool or None
        Overrides the detection of a header.
    separator : str, optional
        Overrides the detection of the separator.

    Raises
    ------
    InputError
        If there are no rows, or the header is one name short for an unknown reason.
    """
    lines, comments = _sample_lines(text)
    separator = separator or _detect_separator(lines, is_header)
    rows = split_lines(lines, separator)
    if not rows:
        raise InputError("The file has no rows of data.")
    width = _find_modal_width(rows)
    header_row = 0 if has_header is False else _find_known_header(rows, is_header)
    header: list[str] = []
    if header_row:
        header = rows[header_row]
        title_rows = [row for row in rows if row < header_row]
    else:
        title_rows = _find_title_rows(rows, width)
        rows = {row: cells for row, cells in rows.items() if row not in title_rows}
        first_row = min(rows)
        if has_header or (has_header is None and _is_unknown_header(list(rows.values()))):
            header_row, header = first_row, rows[first_row]
        else:
            # SNAP and NumPy put the header in the last comment.
            leading = {row: line for row, line in comments.items() if row < first_row}
            row, cells = max(split_lines(leading, separator).items(), default=(0, []))
            if len(cells) == width and (is_header(cells) or find_paired_columns(cells)):
                header_row, header = row, cells
    body = [cells for row, cells in rows.items() if row > header_row]
    if header and _has_row_names(header, body):
        header = ["", *header]
    if len(header) == 1:
        title_rows, header = [*title_rows, header_row], []
    header = [" ".join(name.split()) for name in header]
    return Dialect(separator, max(len(header) or width, 2), header, header_row, title_rows)


def split_lines(lines: dict[int, str], separator: str) -> Rows:
    """Return the stripped cells of each line that has any, by row number."""
    if separator == SPACES:
        lines = {row: line.replace("\t", " ").strip() for row, line in lines.items()}
    try:
        rows = {
            row: next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            for row, line in lines.items()
        }
    except csv.Error as error:
        raise InputError(f"The file is not a table: {error}.") from error
    stripped = {row: [cell.strip() for cell in cells] for row, cells in rows.items()}
    return {row: cells for row, cells in stripped.items() if any(cells)}


def _sample_lines(text: str) -> tuple[dict[int, str], dict[int, str]]:
    """Return the first lines that may hold data, and the comments among them, by row number."""
    lines, comments = {}, {}
    for row, record in enumerate(iter_records(text), 1):
        line = record[0].removesuffix("\n").replace("\n", " ")
        if re.match(COMMENT_PREFIX, line):
            comments[row] = line.lstrip().lstrip("#%").lstrip(" ")
        if line.strip() and record["comment"] is None:
            lines[row] = line
            if len(lines) == SAMPLE_ROWS:
                break
    # Lines with a comment prefix affect the dialect only if they are most of the file.
    unprefixed = {row: line for row, line in lines.items() if row not in comments}
    is_mostly_prefixed = len(lines) > 3 * len(unprefixed) and max(lines) in comments
    return (lines if is_mostly_prefixed else unprefixed), comments


def _detect_separator(lines: dict[int, str], is_header: HeaderPredicate) -> str:
    splits = {separator: split_lines(lines, separator) for separator in SEPARATORS}
    # The second half is free of titles, which have spaces and commas of their own.
    tail = list(lines)[len(lines) // 2 :]
    split_fraction = {
        separator: sum(row not in rows or len(rows[row]) > 1 for row in tail) / max(len(tail), 1)
        for separator, rows in splits.items()
    }
    spaced = splits.pop(SPACES)
    for separator, rows in splits.items():
        is_plausible = split_fraction[separator] > 0.5 or split_fraction[SPACES] < 1
        if is_plausible and _find_known_header(rows, is_header):
            return separator
    header_row = _find_known_header(spaced, is_header)
    if header_row and len(spaced[header_row]) == _find_modal_width(spaced):
        return SPACES
    between_tabs = (cell.split() for cells in splits["\t"].values() for cell in cells[:2])
    is_tabbed = split_fraction["\t"] == 1 and not any(map(_is_spaced_edge, between_tabs))
    if not is_tabbed and all(_is_spaced_edge(spaced[row]) for row in tail if row in spaced):
        return SPACES
    split_count = {key: sum(len(cells) > 1 for cells in splits[key].values()) for key in splits}
    best = max(splits, key=lambda separator: (split_fraction[separator], split_count[separator]))
    return best if split_fraction[best] >= 0.5 else SPACES


def _is_spaced_edge(cells: Sequence[str]) -> bool:
    """Return whether a row starts with two integers, or with two ids and a NetworkX dictionary."""
    has_integers = len(cells) > 1 and cells[0].isdigit() and cells[1].isdigit()
    return has_integers or (len(cells) > 2 and cells[2].startswith("{"))


def _find_known_header(rows: Rows, is_header: HeaderPredicate) -> int:
    """Return the number of the row that satisfies `is_header`, or 0."""
    candidates = [row for row, cells in islice(rows.items(), MAX_TITLE_ROWS) if is_header(cells)]
    # A title such as "Links from home to work" also contains known names, beyond the table's width.
    widest = max((len(cells) for row, cells in rows.items() if row not in candidates), default=None)
    candidates = [row for row in candidates if is_header(rows[row][: widest and max(widest, 2)])]
    width = _find_modal_width(rows) if candidates else 0
    return min(candidates, key=lambda row: len(rows[row]) != width, default=0)


def _find_modal_width(rows: Rows) -> int:
    counts = Counter(len(cells) for cells in list(rows.values())[len(rows) // 2 :])
    return max(counts, key=lambda width: (width > 1, counts[width], width))


def _find_title_rows(rows: Rows, width: int) -> list[int]:
    """Return the leading rows of prose, in a table without a known header."""
    table = list(rows.values())
    id_shapes = {_get_shape(cell) for cells in table[len(table) // 2 :] for cell in cells[:2]}
    row_counts = Counter(cell for cells in table for cell in set(cells))
    title_rows = []
    for row, cells in islice(rows.items(), min(MAX_TITLE_ROWS, len(rows) - 1)):
        filled = [cell for cell in cells if cell]
        is_irregular = len(filled) == 1 or len(cells) != width or filled[0].endswith(":")
        if not is_irregular or is_number(filled[0]) or row_counts[filled[0]] > 1:
            break
        is_short_row = len(filled) > 1 and len(cells) < width
        is_weighted_edge = len(filled) == 3 and is_number(filled[2])
        if (is_short_row or is_weighted_edge) and _get_shape(filled[0]) in id_shapes:
            break
        title_rows.append(row)
    return title_rows


def _is_unknown_header(table: list[list[str]]) -> bool:
    """Return whether the first row differs from the others as a header does."""
    first, body = table[0], table[1:]
    if first[0] == "" and first[2:] and first[1:] == list(map(str, range(len(first) - 1))):
        return True  # pandas' index and default column names
    names = [cell for cell in first if cell]
    values = {cell for cells in body for cell in cells}
    if len(names) < 2 or not body or any(is_number(name) or name in values for name in names):
        return False
    if CASCADE.find_id_columns(first) != [None, None]:
        return True
    if pair := find_paired_columns(first):
        # node1 and node2 are names above numbers, but ids above node3. So are u and v above w.
        stem = normalize_name(first[pair[0] or 0])[:-1]
        normalized = map(normalize_name, values)
        if not any(value.startswith(stem) if stem else len(value) == 1 for value in normalized):
            return True
    for index, name in enumerate(first):
        column = [cells[index] for cells in body if index < len(cells) and cells[index]]
        is_numeric = sum(map(is_number, column)) > 0.8 * len(column)
        is_coded = all(re.search(r"\d", cell) for cell in column) and not re.search(r"\d", name)
        if name and column and (is_numeric or (is_coded and len(column) > 2)):
            return True
    return False


def _get_shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell) if re.search(r"\d", cell) else "a"


def _has_row_names(header: list[str], body: list[list[str]]) -> bool:
    """Detect R's write.table, which writes row numbers in a column that has no header cell."""
    if len(body) < 2 or any(len(cells) != len(header) + 1 for cells in body):
        return False
    first, *others = (set(column) for column in zip(*body, strict=True))
    if others[-1] == {""} or len(first) < len(body) or not all(map(str.isdecimal, first)):
        return False
    # A filter or a sort leaves gaps. The ids are then the columns that overlap most.
    first_overlap = max(_compute_jaccard(first, other) for other in others)
    other_overlaps = (_compute_jaccard(a, b) for a, b in combinations(others, 2))
    is_sequence = [cells[0] for cells in body] == list(map(str, range(1, len(body) + 1)))
    if is_sequence or first_overlap <= max(other_overlaps, default=0):
        return True
    if not all(re.search(r"\d[.,]\d", cell) for cell in others[-1]):
        raise InputError(
            f"The header has {len(header)} names, but each row has {len(header) + 1} cells. If "
            "the first column holds row names, as R writes them, add a name for it at the start "
            "of the header. Otherwise name the last column."
        )
    return False


def _compute_jaccard(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second)
