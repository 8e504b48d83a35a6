"""Assign a role to each column of a table: the user's choice, or else an inferred one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from diffalign.formatting import format_count
from diffalign.io.parsing.ids import (
    INTEGER_AS_FLOAT,
    are_short_integers,
    check_corrupted_ids,
    find_indices,
    format_rows,
    normalize_float_ids,
    normalize_text,
    qualify_ids,
)
from diffalign.io.tables import validation
from diffalign.io.tables.cascade_ids import find_grouping_column, find_named_cascade_column
from diffalign.io.tables.dialect import SPACES
from diffalign.io.tables.edge_columns import (
    infer_edge_roles,
    infer_unnamed_edge_roles,
    is_time_of_day,
)
from diffalign.io.tables.id_columns import has_leading_time, select_id_pair, select_label_column
from diffalign.io.tables.person_columns import infer_attribute_roles
from diffalign.io.tables.schemas import CASCADE, IGNORED, MATCHES, NETWORK, PEOPLE, Schema
from diffalign.io.tables.table import Table
from diffalign.validation import InputError, check_choice, format_labels

Columns = Sequence[str | int] | None
Roles = Mapping[str, str] | Mapping[int, str] | Mapping[str | int, str] | None

REPEATABLE_ROLES = ("attribute", "weight", IGNORED)


@dataclass(frozen=True)
class AnnotatedTable:
    """A table with the role of each column.

    `ids` has the normalized cells of each id column, in the order of the schema's id roles.
    `explicit_roles` is the part of `roles` that the user chose.
    """

    table: Table
    roles: dict[int, str]
    explicit_roles: dict[int, str]
    ids: dict[int, pd.Series]
    notes: list[str]

    @property
    def cells(self) -> pd.DataFrame:
        """The table's columns, labelled by their titles."""
        return self.table.select_columns(list(self.roles))

    @property
    def roles_by_title(self) -> dict[str, str]:
        """The role of each column of `cells`."""
        return dict(zip(self.table.titles, self.roles.values(), strict=True))


def resolve_explicit_roles(
    table: Table, schema: Schema, columns: Columns, roles: Roles
) -> dict[int, str]:
    """Return the user's roles by column index. `columns` overrides `roles`.

    Raises
    ------
    InputError
        If a column or a role does not exist.
    """
    explicit = {
        table.find_column(name): check_choice(f"The role of column {name!r}", role, schema.choices)
        for name, role in (roles or {}).items()
    }
    if columns is None:
        return explicit
    id_roles = dict(zip(map(table.find_column, columns), schema.id_roles, strict=True))
    if len(id_roles) < 2:
        raise InputError(f"The {' and '.join(schema.id_roles)} columns must differ.")
    return {c: role for c, role in explicit.items() if role not in schema.id_roles} | id_roles


def assign_roles(
    table: Table, schema: Schema, explicit: dict[int, str], labels: Sequence[pd.Series] = ()
) -> AnnotatedTable:
    """Assign a role to every column, and normalize the ids.

    Parameters
    ----------
    table : Table
    schema : Schema
    explicit : dict of int to str
        The result of `resolve_explicit_roles`.
    labels : sequence of pandas.Series
        For each id role, the ids that its column should hold, if they are known.

    Raises
    ------
    InputError
        If the id columns are ambiguous, or the layout would be misread.
    """
    _check_unique_roles(table, explicit)
    notes, assigned = list(table.notes), dict(explicit)
    is_edge_table = schema in (NETWORK, CASCADE)
    if is_edge_table and table.original is None:
        validation.check_no_arrows(table)
    if is_edge_table:
        validation.check_single_record_type(table, set(schema.id_roles) <= set(explicit.values()))
    if schema is CASCADE and "cascade" not in assigned.values():
        free = [column for column in range(table.width) if column not in assigned]
        if (
            column := find_named_cascade_column(table, free, "case" in assigned.values())
        ) is not None:
            assigned[column] = "cascade"
    table = _attach_cascade_ids(table, schema, assigned)
    id_columns = _select_id_columns(table, schema, assigned, labels, notes)
    assigned |= zip(id_columns, schema.id_roles, strict=True)
    if schema is CASCADE and table.cascade_ids is None:
        free = [column for column in range(table.width) if column not in assigned]
        if (
            column := find_grouping_column(table, (id_columns[0], id_columns[1]), free)
        ) is not None:
            assigned[column] = "cascade"
            table = _attach_cascade_ids(table, schema, assigned)

    ids = [table.cells[column] for column in id_columns]
    if table.original is None:
        if table.separator and schema is not PEOPLE and not set(id_columns) <= set(explicit):
            validation.check_split_ids(table, (id_columns[0], id_columns[1]), schema)
        ids = _normalize_ids(ids, notes)
    if is_edge_table and not are_short_integers(ids[1]):
        validation.check_single_ids(*ids)
    roles = _infer_other_roles(
        table, schema, assigned, dict(zip(id_columns, ids, strict=True)), notes
    )
    value_columns = [column for column, role in roles.items() if role in schema.other_roles]
    table = _clear_overlong_rows(table, value_columns, notes)
    notes = _describe_roles(table, schema, roles, explicit, notes)
    return AnnotatedTable(table, roles, explicit, dict(zip(id_columns, ids, strict=True)), notes)


def _check_unique_roles(table: Table, explicit: dict[int, str]) -> None:
    for role in set(explicit.values()).difference(REPEATABLE_ROLES):
        columns = [column for column in sorted(explicit) if explicit[column] == role]
        # A contact's time may be split into a date and a time of day.
        is_split = role == "time" and sum(is_time_of_day(table.cells[c]) for c in columns) == 1
        if len(columns) > 1 + is_split:
            titles = format_labels(table.titles[column] for column in columns)
            raise InputError(f"Only one column can be the {role}, not {titles}.")


def _attach_cascade_ids(table: Table, schema: Schema, roles: dict[int, str]) -> Table:
    column = next((column for column, role in roles.items() if role == "cascade"), None)
    if schema is not CASCADE or column is None:
        return table
    return replace(table, cascade_ids=table.cells[column])


def _select_id_columns(
    table: Table,
    schema: Schema,
    assigned: dict[int, str],
    labels: Sequence[pd.Series],
    notes: list[str],
) -> list[int]:
    column_by_role = {role: column for column, role in assigned.items()}
    explicit = [column_by_role.get(role) for role in schema.id_roles]
    free = [column for column in range(table.width) if column not in assigned]
    if len(free) < explicit.count(None):
        raise InputError(f"No column is left for the ids. {schema.format_column_advice()}")
    if None not in explicit:
        return [column_by_role[role] for role in schema.id_roles]
    if schema is PEOPLE:
        (named,) = schema.find_id_columns(table.mask_header(free))
        has_index = table.header[:1] == [""] and table.cells[0].iloc[0] in ("0", "1")
        columns = [free[has_index and len(free) > 2] if named is None else named]
    elif table.ids_first and explicit == [None, None]:
        is_time_first = schema is NETWORK and not assigned and has_leading_time(table)
        columns = [1, 2] if is_time_first else free[:2]
    else:
        if schema is NETWORK and None in schema.find_id_columns(table.header):
            validation.check_not_adjacency(table)
        columns = list(select_id_pair(table, schema, explicit, free, notes))
    if len(free) > len(columns) or schema is PEOPLE:
        for role, expected in enumerate(labels):
            if explicit[role] is None:
                others = [column for column in free if column not in columns]
                columns[role] = select_label_column(table, expected, columns[role], others)
    return columns


def _infer_other_roles(
    table: Table,
    schema: Schema,
    assigned: dict[int, str],
    ids: dict[int, pd.Series],
    notes: list[str],
) -> dict[int, str]:
    """Return a role for every column.

    Inference sees the columns that the user has overridden, so that setting the onset column to
    "ignored" does not promote another date.
    """
    columns = [
        column
        for column in range(table.width)
        if column not in ids
        and assigned.get(column) != "cascade"
        # An unnamed first column is the index that pandas and R write.
        and (column in assigned or column > 0 or table.header[:1] != [""])
        and (table.cells[column] != "").any()
    ]
    cells = table.select_columns(columns)
    inferred: dict[int, str] = {}
    by_title: dict[str, str] = {}
    if schema is NETWORK and not table.header:
        first, second = ids
        inferred = infer_unnamed_edge_roles(table, (first, second), assigned, notes)
    elif schema is NETWORK:
        explicit = {table.titles[c]: assigned[c] for c in columns if c in assigned}
        by_title = infer_edge_roles(cells, explicit)
    elif schema is not MATCHES and columns:
        open_roles = set(schema.other_roles) - set(assigned.values())
        infector_rows = _find_infector_rows(table, *ids.values()) if "onset" in open_roles else None
        by_title = infer_attribute_roles(cells, open_roles, infector_rows)
    return {
        column: assigned.get(column) or inferred.get(column) or by_title.get(title, IGNORED)
        for column, title in enumerate(table.titles)
    }


def _find_infector_rows(table: Table, *ids: pd.Series) -> np.ndarray:
    return find_indices(*(qualify_ids(column, table.cascade_ids) for column in ids))


def _describe_roles(
    table: Table, schema: Schema, roles: dict[int, str], explicit: dict[int, str], notes: list[str]
) -> list[str]:
    """Return `notes` between a summary of the id columns and a list of the unread columns."""
    column_by_role = {role: table.format_column(column) for column, role in roles.items()}
    id_roles = [*schema.id_roles, *["cascade"] * (table.cascade_ids is not None)]
    sources = ", and ".join(
        f"{'ids' if role == 'id' else f'{role} ids'} from column {column_by_role[role]}"
        for role in id_roles
    )
    summary = f"Read {format_count(len(table.cells), 'row')} of {table.description}: {sources}."
    unread = [
        table.titles[column]
        for column, role in roles.items()
        if role == IGNORED and column not in explicit and (table.cells[column] != "").any()
    ]
    if unread and schema is not MATCHES:
        return [summary, *notes, f"Did not read {format_labels(unread)}."]
    return [summary, *notes]


def _clear_overlong_rows(table: Table, columns: list[int], notes: list[str]) -> Table:
    """Blank `columns` in rows with too many cells, where any value may be shifted."""
    is_long = table.cells[table.width] != ""
    if not columns or not is_long.any() or (table.separator == SPACES and not table.header):
        return table
    notes.append(
        f"Read only the ids of {format_rows(is_long.index[is_long], 3)}, where there are too many "
        "cells. Put a cell that holds the separator in double quotes."
    )
    cells = table.cells.copy()
    cells.loc[is_long, columns] = ""
    return replace(table, cells=cells)


def _normalize_ids(columns: list[pd.Series], notes: list[str]) -> list[pd.Series]:
    if all(map(are_short_integers, columns)):
        return columns
    for ids in columns:
        check_corrupted_ids(ids)
    return [normalize_text(ids) for ids in _normalize_float_columns(columns, notes)]


def _normalize_float_columns(columns: list[pd.Series], notes: list[str]) -> list[pd.Series]:
    """Read 101.0 as 101 in a column whose numbers are all integers formatted as floats."""
    if not any(ids.str.contains(r"[.,+]\d").any() for ids in columns):
        return columns
    numbers = [ids[ids.str.match(r"-?\d")] for ids in columns]
    is_float = [len(ids) > 0 and ids.str.fullmatch(INTEGER_AS_FLOAT).all() for ids in numbers]
    # Beside ids such as 1.1, the id 1.0 is intended.
    has_decimals = (ids.str.fullmatch(r"\d+\.\d+").any() for ids in numbers)
    if any(
        decimals and not floats for decimals, floats in zip(has_decimals, is_float, strict=True)
    ):
        return columns
    for index in np.flatnonzero(is_float):
        columns[index], row = normalize_float_ids(columns[index]), numbers[index].index[0]
        notes.append(f"Read numbers such as {numbers[index][row]} as whole: {columns[index][row]}.")
    return columns
