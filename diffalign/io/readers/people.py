"""Read a table of people, and attach its columns to a network's vertices or a cascade's cases."""

from dataclasses import replace

import pandas as pd

from diffalign.formatting import format_count
from diffalign.io import files
from diffalign.io.parsing.attributes import aggregate_by_index, describe_attributes, parse_columns
from diffalign.io.parsing.ids import (
    describe_respelling,
    find_indices,
    format_rows,
    is_absent,
    match_label_spelling,
    stringify_labels,
)
from diffalign.io.parsing.timestamps import Locale
from diffalign.io.readers.sources import LoadedSource, Source, check_optional_bool, prefix_errors
from diffalign.io.tables.roles import Roles, assign_roles
from diffalign.io.tables.schemas import PEOPLE
from diffalign.io.tables.table import Table
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.validation import InputError, format_labels

_HEADER_SAMPLE_ROWS = 100


def add_people[Graph: (Network, Cascade)](
    people: Graph,
    source: Source,
    *,
    header: bool | None = None,
    sheet: str | None = None,
    roles: Roles = None,
    day_first: bool | None = None,
) -> Graph:
    """Return a copy of a network or a cascade, with the attributes from a table of people.

    Parameters
    ----------
    people : Network or Cascade
    source : path, binary file or pandas.DataFrame
        A table with a row for each id. Without a header, its columns are "column 2" and so on.
    roles : mapping, optional
        Column → "id", "name", "attribute" or "ignored".
    header, sheet, day_first
        As for `read_network`.

    Returns
    -------
    Network or Cascade

    Raises
    ------
    InputError
        If the table has none of the ids, or no other column.
    """
    if not isinstance(people, Network | Cascade):
        raise InputError(f"people must be a Network or a Cascade, not {type(people).__name__}.")
    side, labels = type(people).__name__.lower(), stringify_labels(people.labels)
    with prefix_errors(source):
        check_optional_bool("day_first", day_first)
        loaded = LoadedSource(source, PEOPLE, None, sheet, roles)
        table = load_people_table(loaded, header, labels)
        annotated = assign_roles(table, PEOPLE, loaded.resolve_roles(table), [labels])
        (original_ids,) = annotated.ids.values()
        ids = match_label_spelling(original_ids, labels)
        indices = find_indices(ids, labels)
        if (indices < 0).all():
            raise InputError(
                f"None of its ids, such as {format_labels(ids, 3)}, is in the {side}, whose ids "
                f"are like {format_labels(labels, 3)}. {PEOPLE.format_column_advice()}"
            )
        notes: list[str] = annotated.notes + describe_respelling(original_ids, ids)
        locale = Locale(table.separator, day_first)
        values, _ = parse_columns(annotated.cells, annotated.roles_by_title, locale, notes)
        if values.columns.empty:
            raise InputError("The table of people has ids, but no other column.")
        attributes = aggregate_by_index(values, indices, len(labels), notes)

    notes += describe_attributes(attributes)
    if len(unknown := ids[(indices < 0) & (ids != "")]):
        notes.append(
            f"Skipped {format_count(len(unknown), 'id')} that the {side} lacks: "
            f"{format_labels(unknown, 3)} ({format_rows(unknown.index, 3)})."
        )
    if len(unlisted := labels[is_absent(labels, ids)]):
        notes.append(
            f"There is no row for {len(unlisted):,} of the {side}'s ids: "
            f"{format_labels(unlisted, 3)}."
        )
    if replaced := [name for name in attributes if name in people.attributes]:
        notes.append(f"Its values replace the {side}'s own for {format_labels(replaced)}.")
    notes[0] = f"{files.get_file_name(source) if files.is_file(source) else 'People'}: {notes[0]}"
    attributes = {**people.attributes, **attributes}
    return replace(people, attributes=attributes, notes=(*people.notes, *notes))


def load_people_table(loaded: LoadedSource, header: bool | None, labels: pd.Series | None) -> Table:
    """Return the table. Its first row is a header if it is the only one without one of `labels`."""
    table = loaded.read_table(header, labels)
    if header is not None or labels is None or loaded.typed_table is not None:
        return table
    top = pd.Series(table.header or table.cells.iloc[0], dtype="str")[: table.width]
    label_counts = [
        (~is_absent(table.cells[column][:_HEADER_SAMPLE_ROWS].drop_duplicates(), labels)).sum()
        for column in top.index
    ]
    id_column = label_counts.index(max(label_counts))
    is_data = not is_absent(match_label_spelling(top[[id_column]], labels), labels)[0]
    if table.header:
        return loaded.read_table(False) if is_data and top[0] else table
    is_data = is_data or top.str.contains(r"\d").any() or not max(label_counts)
    if is_data or any((table.cells[column][1:] == top[column]).any() for column in top.index):
        return table
    return loaded.read_table(True, labels)
