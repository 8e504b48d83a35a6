"""Drop the rows of a table that hold no data: extra headers, units, footers and a size line."""

import re
from dataclasses import replace

import pandas as pd

from diffalign.io.parsing.ids import format_rows, is_number
from diffalign.io.tables.dialect import MAX_TITLE_ROWS, SAMPLE_ROWS, SPACES, Dialect
from diffalign.io.tables.schemas import NETWORK
from diffalign.io.tables.table import Table
from diffalign.model.spelling import BLANK
from diffalign.validation import InputError

# Qualtrics writes two rows below the header: the questions, and their ids as JSON.
_MAX_SUBHEADER_ROWS = 2
_UNITS_OR_RULE = re.compile(r"[(\[{].*[)\]}]|[-=:+ ]*")
_SUMMARY = re.compile(
    r"(grand |sub)?(totals?|sum|count|mean|average|median)\b.*|\(?\d+ (rows?|cases|records)\b.*"
    r"|end( of .*)?|[-=_*]{3,}",
    re.IGNORECASE,
)
# Each indicates prose only if no id matches it.
_PROSE_PATTERNS = (r"(?m):( |$)", r"\w ?= ?\d", r"(?m)^[*†©]")


def drop_non_data_rows(cells: pd.DataFrame, dialect: Dialect, notes: list[str]) -> pd.DataFrame:
    """Return `cells` without repeated headers, subheaders and footers, and extend `notes`."""
    if header := dialect.header:
        first, second, *_ = [column for column, name in enumerate(header) if name] * 2 or (0, 1)
        cells = cells[(cells[first] != header[first]) | (cells[second] != header[second])]
        for _ in range(_MAX_SUBHEADER_ROWS):
            if len(cells) > 1 and _is_subheader(cells) and _has_unique_label(cells, 0):
                notes.append(f"Skipped row {cells.index[0]}, which holds labels, units or a rule.")
                cells = cells.iloc[1:]
    end = len(cells)
    while end > max(1, len(cells) - MAX_TITLE_ROWS) and _is_footer(cells, end - 1, dialect):
        end -= 1
    if end < len(cells):
        notes.append(f"Skipped {format_rows(cells.index[end:])} as totals or a footnote.")
    return cells.iloc[:end]


def _is_subheader(cells: pd.DataFrame) -> bool:
    """Return whether the first row is units, or has words above all numeric or coded columns."""
    top, body = cells.iloc[0], cells.iloc[1:SAMPLE_ROWS]
    if all(map(_UNITS_OR_RULE.fullmatch, top)):
        return True
    labels = []
    for column, label in top.items():
        values = [cell for cell in body[column].tolist() if not re.fullmatch(BLANK, cell)]
        if values and (label in values or re.fullmatch(BLANK, label)):
            return False
        if sum(map(_has_digit, values)) > len(values) / 2:
            is_prose = all(label.count(" ") > value.count(" ") + 1 for value in values)
            if _has_digit(label) and not is_prose:
                return False
            labels.append(label)
    return len(labels) > 1 or (bool(labels) and sum(" " in label for label in top) > 1)


def _has_unique_label(cells: pd.DataFrame, index: int) -> bool:
    """Return whether no other row has this row's first cell, as it would for a linked id."""
    label = next(cell for cell in cells.iloc[index] if cell)
    return int((cells == label).any(axis=1).sum()) == 1


def _is_footer(cells: pd.DataFrame, index: int, dialect: Dialect) -> bool:
    """Return whether a row is a summary or prose, and links to no other row."""
    row = cells.iloc[index]
    filled = row[row != ""]
    label, *rest = filled
    if is_number(label) and not rest:
        return False
    # The first half is free of other footers.
    head = cells.iloc[: min(SAMPLE_ROWS, (index + 1) // 2)]
    ids = [cell for cell in head[filled.index[0]] if cell] or head[0].tolist()
    ids_have_digits = all(map(_has_digit, ids))
    extra_word_count = label.count(" ") - max(cell.count(" ") for cell in ids)
    is_linked = bool(rest) and rest[0] in cells[0].iloc[:SAMPLE_ROWS].tolist()
    if _SUMMARY.fullmatch(label) and all(map(is_number, rest)):
        is_prose = ids_have_digits or not is_linked or label.lower().startswith("total")
    elif any(re.search(p, label) and not re.search(p, "\n".join(ids)) for p in _PROSE_PATTERNS):
        # A row that fills every column, and starts with one word, has the form of the data.
        is_data = is_linked or (len(filled) >= (head != "").sum(axis=1).max() and " " not in label)
        is_prose = not is_data or label.endswith(":")
    elif ids_have_digits and dialect.separator == SPACES:
        is_prose = not _has_digit("".join(filled[:2]))
    elif ids_have_digits:
        is_lone_text = not rest and (extra_word_count > 0 or not _has_digit(label))
        is_prose = is_lone_text or (extra_word_count > 1 and len(rest) == 1 and is_number(rest[0]))
    else:
        # Among names, length alone does not distinguish prose from a long name.
        is_detached = cells.index[index] - cells.index[index - 1] > 1 or _has_digit(label)
        is_prose = not rest and extra_word_count > (1 if is_detached else 3)
    return is_prose and _has_unique_label(cells, index)


def _has_digit(text: str) -> bool:
    return re.search(r"\d", text) is not None


def drop_size_line(table: Table) -> Table:
    """Drop a first row that holds the vertex count, once or twice, and then the edge count.

    Raises
    ------
    InputError
        If the row may equally be an edge.
    """
    counts, body = [cell for cell in table.cells.iloc[0] if cell], table.cells.iloc[1:]
    if body.empty or len(counts) > 3 or not all(cell.isdecimal() for cell in counts):
        return table
    row, matches_row_count = table.cells.index[0], counts[-1] == str(len(body))
    if len(counts) == 3:
        is_square = counts[0] == counts[1] and body[1].nunique() <= float(counts[1])
        is_size = sum([is_square, (body[2] == "").all(), matches_row_count]) > 1
    elif matches_row_count or len(counts) == 1:
        id_count = pd.concat([body[0], body[1]]).nunique()
        matches_id_count = counts[0] == str(id_count)
        if len(counts) == 1:
            is_size = matches_id_count or matches_row_count
        else:
            is_size = matches_id_count and len(body) > 2
            # Isolated vertices would make the declared count larger than `id_count`.
            if not is_size and 2 < id_count <= float(counts[0]) <= 2 * id_count:
                raise InputError(
                    f"Row {row} ({' '.join(counts)}) may be an edge, or the numbers of vertices "
                    f"and edges. {NETWORK.format_header_advice()}"
                )
    else:
        return table
    note = f"Skipped row {row}, which gives the size of the network."
    return replace(table, cells=body, notes=[*table.notes, note]) if is_size else table
