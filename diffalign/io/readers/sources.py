"""Load a reader's source, as a table or as a graph."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from diffalign.io import files
from diffalign.io.formats.graph import FileGraph
from diffalign.io.formats.signatures import detect_graph_reader
from diffalign.io.parsing.ids import is_absent
from diffalign.io.tables.frames import convert_frame, read_binary_table
from diffalign.io.tables.non_data_rows import drop_size_line
from diffalign.io.tables.roles import (
    AnnotatedTable,
    Columns,
    Roles,
    assign_roles,
    resolve_explicit_roles,
)
from diffalign.io.tables.schemas import CASCADE, NETWORK, Schema
from diffalign.io.tables.table import Table
from diffalign.io.tables.text import KONECT, parse_table
from diffalign.io.tables.validation import check_ambiguous_header
from diffalign.io.tables.workbooks import convert_sheet_to_csv
from diffalign.model.spelling import is_unnamed, normalize_name
from diffalign.validation import InputError

Source = files.Source | pd.DataFrame | Iterable[Sequence[Any]]


@contextmanager
def prefix_errors(source: Any) -> Iterator[None]:
    """Prefix the message of an `InputError` with the file name, if `source` is a file."""
    try:
        yield
    except InputError as error:
        if files.is_file(source):
            error.args = (f"{files.get_file_name(source)}: {error}",)
        raise


class LoadedSource:
    """A source that has been read once, with the options of `read_network` that interpret it."""

    def __init__(
        self, source: Any, schema: Schema, columns: Columns, sheet: str | None, roles: Roles
    ) -> None:
        if columns is not None and (not isinstance(columns, list | tuple) or len(columns) != 2):
            raise InputError(f"columns must be two names, or two numbers from 1, not {columns!r}.")
        if roles is not None and not isinstance(roles, Mapping):
            raise InputError(f"roles must map each column to its role, not {roles!r}.")
        self.schema, self.columns, self.sheet, self.roles = schema, columns, sheet, roles
        self.data, self.graph_reader = b"", None
        # A table whose format has its own header, so that nothing needs detection.
        self.typed_table: Table | None
        if files.is_file(source):
            self.data = files.read_decompressed_bytes(source)
            self.typed_table = read_binary_table(self.data)
            if self.typed_table is None:
                self.graph_reader = detect_graph_reader(self.data, files.get_file_name(source))
        elif isinstance(source, Iterable) and not isinstance(source, bytes | dict):
            self.typed_table = convert_frame(source)
        else:
            raise InputError(
                "source must be a path, a binary file, a DataFrame or a list of pairs, not "
                f"{type(source).__name__}."
            )

    def read_graph(self) -> FileGraph | None:
        """Return the graph, or None if the source is not in a graph format."""
        return self.graph_reader(self.data) if self.graph_reader else None

    def read_table(self, header: bool | None, labels: pd.Series | None = None) -> Table:
        """Return the table. A row that contains one of `labels` is never taken as its header."""

        def is_header(cells: Sequence[str]) -> bool:
            return self._has_id_names(cells) and (
                labels is None or all(is_absent(pd.Series(cells, dtype="str"), labels))
            )

        check_optional_bool("header", header)
        if self.typed_table is not None:
            return self.typed_table
        if self.graph_reader:
            raise InputError(f"This is a graph file, but the {self.schema.name} must be a table.")
        if files.is_workbook(self.data):
            sheet, text = convert_sheet_to_csv(self.data, self.schema, is_header, self.sheet)
        else:
            sheet, text = None, files.decode_text(self.data)
        table = parse_table(text, is_header, header, sheet)
        if self.schema is NETWORK and header is None and not table.header:
            table = drop_size_line(table)
        if (konect := KONECT.match(text)) and konect[1] == "bip":
            # KONECT numbers each side of a bipartite network from 1.
            cells = table.cells.copy()
            cells[0], cells[1] = "L" + cells[0], "R" + cells[1]
            note = "The network is bipartite, so its sides are numbered L1, L2, … and R1, R2, …."
            table = replace(table, cells=cells, notes=[*table.notes, note])
        return table

    def resolve_roles(self, table: Table) -> dict[int, str]:
        """Return the user's roles by column index."""
        return resolve_explicit_roles(table, self.schema, self.columns, self.roles)

    def annotate_edge_table(self, table: Table, header: bool | None) -> AnnotatedTable:
        """Assign the roles of a network's or a cascade's table."""
        annotated = assign_roles(table, self.schema, self.resolve_roles(table))
        if header is None and not table.header and table.original is None:
            first, second = annotated.ids.values()
            check_ambiguous_header(first, second, self.schema)
        return annotated

    def _has_id_names(self, cells: Sequence[str]) -> bool:
        if len(cells) < 2:
            return False
        names = map(str, [*(self.columns or ()), *(self.roles or ())])
        expected = {normalize_name(n) for n in names if not (n.isdigit() or is_unnamed(n))}
        if expected and expected <= set(map(normalize_name, cells)):
            return True
        return any(None not in schema.find_id_columns(cells) for schema in (self.schema, CASCADE))


def check_optional_bool(name: str, value: object) -> None:
    """Raise `InputError` unless `value` is True, False or None."""
    if value is not None and not isinstance(value, bool):
        raise InputError(f"{name} must be True, False or None, not {value!r}.")
