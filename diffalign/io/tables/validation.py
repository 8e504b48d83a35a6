"""Refuse tables whose layout would be misread. Each error names the cause and the remedy."""

import re

import pandas as pd

from diffalign.io.parsing.ids import NUMBER, format_cells, format_rows, is_absent
from diffalign.io.tables.dialect import SEPARATORS, SPACES
from diffalign.io.tables.linkage import MIN_PATTERN_ROWS, SAMPLE_ROWS, Pair
from diffalign.io.tables.schemas import NETWORK, Schema
from diffalign.io.tables.table import Table
from diffalign.validation import InputError, format_labels

# What may follow two ids without being a part of one: nothing, a number, attributes or a comment.
_NON_ID_SUFFIX = r"$|[-+.\d{#%]"
_RECORD_TYPES = ({"node", "edge"}, {"vertex", "edge"}, {"node", "link"}, {"node", "relationship"})


def check_single_record_type(table: Table, has_explicit_ids: bool) -> None:
    """Refuse a table that has rows for vertices as well as rows for edges."""
    cells = table.cells
    advice = "Keep only the rows of edges, and give the vertices in a table of people."
    first, last = cells.iloc[0], cells.iloc[-1]
    for column in range(table.width):
        is_tagged = first[column].casefold() in set.union(*_RECORD_TYPES)
        tags = cells[column].unique()[:3] if is_tagged else ()
        if set(map(str.casefold, tags)) in _RECORD_TYPES:
            raise InputError(
                f"Column {table.format_column(column)} marks rows of two kinds, "
                f"{format_labels(tags)}. {advice}"
            )
    first_only, last_only = (
        [column for column in range(table.width) if row[column] and not other[column]]
        for row, other in ((first, last), (last, first))
    )
    shared_count = ((first != "") & (last != "")).sum()
    if has_explicit_ids or not first_only or len(last_only) < 2 or shared_count > 1:
        return
    is_first_kind, is_last_kind = ((cells[c] != "").any(axis=1) for c in (first_only, last_only))
    if (is_first_kind != is_last_kind).all():
        names = [format_labels(table.titles[c] for c in each) for each in (first_only, last_only)]
        raise InputError(
            f"The table has rows of two kinds: row {cells.index[0]} fills {names[0]}, and row "
            f"{is_last_kind.idxmax()} fills {names[1]}. {advice}"
        )


def check_no_arrows(table: Table) -> None:
    """Refuse rows such as a->b, whose separator is not one of `SEPARATORS`."""
    rows = table.cells.iloc[:MIN_PATTERN_ROWS].to_numpy().tolist()
    if not table.header and all(any(re.search(r"\S->\S", cell) for cell in row) for row in rows):
        raise InputError(
            "The rows join their two ends with '->', which is not read. Save a table with one "
            "column for the id at each end."
        )


def check_single_ids(first: pd.Series, second: pd.Series) -> None:
    """Refuse a target or case column whose cells list several ids, such as "P2, P3"."""
    lists = second[second.str.contains("[,;| ]")].drop_duplicates()[:SAMPLE_ROWS]
    if lists.empty or first.str.contains("[,;|]").any():
        return
    labels = set(pd.concat([first, second]).unique().tolist())

    def is_list(cell: str) -> bool:
        parts = [part.strip("[]()'\" ") for part in re.split("[,;|]", cell)]
        are_codes = all(re.search(r"\d", part) for part in parts)
        if len(parts) > 1:
            return sum(part in labels for part in parts) > (0 if are_codes else 1)
        return all(part in labels and re.search(r"\d", part) for part in cell.split())

    if len(lists := lists[lists.map(is_list)]):
        raise InputError(
            f"A cell lists several ids: {format_cells(lists)}. Give each pair a row of its own."
        )


def check_not_adjacency(table: Table) -> None:
    """Refuse an adjacency matrix or an adjacency list."""
    cells, width = table.cells, table.width
    if width > 2 and width - len(cells) in (0, 1):
        matrix = cells.iloc[:, :width].to_numpy()[-width + 1 :, 1:]
        zeros = ("0", "0.0", "", "0.000000000000000000e+00")
        if all(cell in zeros for cell in matrix.diagonal()) or set(matrix.flat) == {"0", "1"}:
            raise InputError(
                "This looks like an adjacency matrix. Save it as a list of edges, as GraphML or "
                "as Matrix Market, or pass it to `align` as a SciPy sparse array."
            )
    if table.header or table.original is not None:
        return
    third = cells[2][cells[2] != ""]
    is_ragged = 0 < len(third) < len(cells) or (cells[width] != "").any()
    if not is_ragged or third.nunique() < 2:
        return
    if is_absent(third, pd.concat([cells[0], cells[1]])).mean() < 0.5:
        raise InputError(
            f"The rows differ in length, and row {third.index[0]} has a third id, "
            f"{third.iloc[0]!r}. If each row lists a vertex's neighbours, save the network as "
            "a list of edges. If it is SIF, end its name in .sif. If neither: "
            f"{NETWORK.format_column_advice()}"
        )


def check_ambiguous_header(first: pd.Series, second: pd.Series, schema: Schema) -> None:
    """Refuse a first row of words that is the only pair connected to no other row."""
    top = [first.iloc[0], second.iloc[0]]
    if len(first) < MIN_PATTERN_ROWS or not all(top) or re.search(r"\d", "".join(top)):
        return
    if first.isin(top).sum() + second.isin(top).sum() == 2:
        is_repeated = pd.concat([first, second]).duplicated(keep=False).to_numpy().reshape(2, -1)
        if (~is_repeated.any(axis=0)).sum() == 1:
            raise InputError(
                f"Row {first.index[0]} ({format_labels(top)}) may be a header or data: no other "
                f"row has those ids. {schema.format_header_advice()}"
            )


def check_split_ids(table: Table, pair: Pair, schema: Schema) -> None:
    """Refuse a row with an unquoted separator inside an id, or with another separator."""
    cells, (a, b) = table.cells, pair
    separators = SEPARATORS[table.separator]
    overflow = table.width if table.header or table.separator != SPACES else max(pair) + 1
    long_rows = cells[cells[overflow] != ""]
    long_rows = long_rows[~long_rows[overflow].str.match(_NON_ID_SUFFIX)]
    long_rows = long_rows[
        ~(long_rows[a].str.fullmatch(NUMBER) & long_rows[b].str.fullmatch(NUMBER))
    ]
    if len(long_rows):
        raise InputError(
            f"There are too many cells in {format_rows(long_rows.index, 3)} "
            f"({format_labels(filter(None, long_rows.iloc[0]))}). Put ids that hold {separators} "
            f"in double quotes. If the rest is not part of an id: {schema.format_column_advice()}"
        )
    lone = cells[0][(cells[1] == "") & (cells[max(pair)] == "")]
    joined = lone[lone.str.contains(r"[\t;|]|\d[ ,]+\d|\w,\w")]
    joined = joined[is_absent(joined, cells[b if a == 0 else a])] if len(joined) else joined
    if len(joined):
        raise InputError(
            f"The file is separated by {separators}, but {format_rows(joined.index, 3)} "
            f"({format_labels(joined, 3)}) is not. Use one separator throughout."
        )
