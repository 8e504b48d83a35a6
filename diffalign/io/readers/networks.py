"""Read a network from a table or a graph file."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from diffalign.formatting import format_count
from diffalign.io import files
from diffalign.io.formats.graph import FileGraph
from diffalign.io.parsing.attributes import aggregate_by_index, describe_attributes, parse_columns
from diffalign.io.parsing.ids import (
    are_short_integers,
    describe_suspicious_ids,
    factorize_ids,
    format_cells,
    format_rows,
)
from diffalign.io.parsing.timestamps import Locale
from diffalign.io.readers.edge_values import EdgeValues, parse_edge_values
from diffalign.io.readers.people import add_people
from diffalign.io.readers.sources import LoadedSource, Source, check_optional_bool, prefix_errors
from diffalign.io.tables.edge_columns import infer_edge_roles
from diffalign.io.tables.frames import restore_labels
from diffalign.io.tables.linkage import MIN_PATTERN_ROWS
from diffalign.io.tables.person_columns import infer_attribute_roles
from diffalign.io.tables.roles import AnnotatedTable, Columns, Roles
from diffalign.io.tables.schemas import IGNORED, NETWORK
from diffalign.model.network import Network
from diffalign.model.spelling import BLANK
from diffalign.validation import InputError, check_choice, format_labels

# The name of the weight that counts each pair's rows.
CONTACTS = "contacts"


def read_network(
    source: Source,
    *,
    columns: Columns = None,
    header: bool | None = None,
    sheet: str | None = None,
    roles: Roles = None,
    day_first: bool | None = None,
    people: Source | None = None,
) -> Network:
    """Read a simple undirected network, with the time and duration of each contact.

    Parameters
    ----------
    source : path, binary file, pandas.DataFrame or iterable of tuples
        A file may hold an edge list, CSV, .xlsx, Parquet, Stata, SPSS, Matrix Market, GraphML,
        GEXF, GML, Pajek, SIF or node-link JSON, and may be compressed. A tuple is (u, v),
        (u, v, weight), (u, v, attributes) or (t, u, v).
    columns : pair of str or int, optional
        The two id columns of a table, by name or by number from 1.
    header : bool, optional
        Whether a table's first row is a header. By default it is detected.
    sheet : str, optional
        The sheet of a workbook.
    roles : mapping, optional
        Column or edge attribute → "source", "target", "time", "end", "duration", "weight" or
        "ignored". The roles of the others are inferred.
    day_first : bool, optional
        Whether 01/03/2024 is the first of March. By default the dates must show it.
    people : path, binary file or pandas.DataFrame, optional
        A table of vertex attributes. `add_people` reads one with options.

    Returns
    -------
    Network
        A file's ids are text, in natural order whatever the order of the rows. `notes` says what
        was read, merged and skipped.

    Raises
    ------
    InputError
        If the source is invalid or ambiguous. The message names the rows and the remedy.
    LimitError
        If the source exceeds a size limit.

    Examples
    --------
    >>> network = read_network([("ann", "bo"), ("bo", "cy"), ("ann", "bo")])
    >>> network.to_networkx().edges["ann", "bo"]
    {'contacts': 2.0}
    """
    with prefix_errors(source):
        check_optional_bool("day_first", day_first)
        loaded = LoadedSource(source, NETWORK, columns, sheet, roles)
        if graph := loaded.read_graph():
            locale = Locale(day_first=day_first)
            network = _build_network(graph, _parse_graph_values(graph, roles, locale), locale)
        else:
            annotated = loaded.annotate_edge_table(loaded.read_table(header), header)
            del loaded  # Releases the file's bytes.
            locale = Locale(annotated.table.separator, day_first)
            values = parse_table_values(annotated, locale)
            network = _build_network(_convert_table(annotated), values, locale, annotated)
    return network if people is None else add_people(network, people)


def parse_table_values(annotated: AnnotatedTable, locale: Locale) -> EdgeValues:
    """Parse the weights and times of a network's table, and extend its notes."""
    is_time_explicit = "time" in annotated.explicit_roles.values()
    values = parse_edge_values(
        annotated.cells, annotated.roles_by_title, locale, annotated.notes, is_time_explicit
    )
    if annotated.table.header:
        return values
    weights = values.weights
    if len(weights) == 1:
        (column,) = weights.values()
        # KONECT writes 1 in place of a weight when a time follows.
        weights = {} if (column == 1).all() else {"weight": column}
    return replace(values, weights=weights, time_name="time")


def _parse_graph_values(graph: FileGraph, roles: Roles, locale: Locale) -> EdgeValues:
    cells = graph.edge_attributes
    choices = (*NETWORK.other_roles, IGNORED)
    explicit = {
        check_choice("An edge attribute in roles", name, cells): check_choice(
            f"The role of edge attribute {name!r}", role, choices
        )
        for name, role in (roles or {}).items()
    }
    inferred = infer_edge_roles(cells, explicit)
    if unread := [name for name in cells if inferred[name] == IGNORED and name not in explicit]:
        graph.notes.append(f"Did not read the edges' {format_labels(unread)}.")
    return parse_edge_values(cells, inferred, locale, graph.notes, "time" in explicit.values())


def _convert_table(annotated: AnnotatedTable) -> FileGraph:
    notes = annotated.notes
    first, second = _clear_missing_ids(list(annotated.ids.values()), notes)
    id_counts = (first != "").to_numpy(np.int8) + (second != "").to_numpy(np.int8)
    if len(rows := first.index[id_counts == 1]):
        notes.append(f"Read a vertex with no edge from {format_rows(rows, 3)}.")
    if len(rows := first.index[id_counts == 0]):
        notes.append(f"Skipped {format_rows(rows, 3)}, where both ids are blank.")
    return FileGraph(first[:0], first, second, notes)


def _clear_missing_ids(columns: list[pd.Series], notes: list[str]) -> list[pd.Series]:
    """Among integer ids, blank codes such as NA or −99, which would otherwise become a hub."""
    if all(map(are_short_integers, columns)):
        return columns
    cells = pd.concat(columns)
    others = cells[~cells.str.fullmatch(r"\d*")]
    if 2 * len(others) >= len(cells) or not others.str.fullmatch(f"{BLANK}|-9{{2,}}").all():
        return columns
    notes += [f"Read as a blank {format_cells(others.sort_index())}."] if len(others) else []
    return [ids.mask(ids.isin(others.unique()), "") for ids in columns]


def _build_network(
    graph: FileGraph, values: EdgeValues, locale: Locale, annotated: AnnotatedTable | None = None
) -> Network:
    files.check_limit(len(graph.first), files.MAX_EDGES, "edges")
    if graph.ends is None:
        ids, (declared, a, b) = factorize_ids(graph.vertices, graph.first, graph.second)
    else:
        ids, (declared,) = factorize_ids(graph.vertices)
        a, b = declared[graph.ends].T
    files.check_limit(len(ids), files.MAX_VERTICES, "vertices")
    if not ids:
        raise InputError("The file has no vertices.")
    labels: Sequence[Hashable] = ids
    if annotated:
        labels = restore_labels(ids, annotated.table, annotated.ids)
    notes = list(graph.notes)
    roles = infer_attribute_roles(graph.attributes, ["name"])
    parsed, _ = parse_columns(graph.attributes, roles, locale, notes)
    attributes = aggregate_by_index(parsed, declared, len(ids), notes)

    is_edge = (a >= 0) & (b >= 0) & (a != b)
    rows = np.column_stack([a, b])[is_edge]
    edges, values = _drop_mirrored_rows(rows, values.select_rows(is_edge), len(ids))
    has_repeats = (np.diff(np.sort(_compute_pair_keys(edges, len(ids)))) == 0).any()
    weights = ({CONTACTS: np.ones(len(edges))} if has_repeats else {}) | values.weights
    network = Network.from_edges(
        edges, labels, attributes, weights, contact_times=values.times,
        contact_durations=values.durations, contact_time_name=values.time_name,
    )  # fmt: skip

    vertices = format_count(len(ids), "vertex", "vertices")
    summary = f"The network has {vertices} and {format_count(network.edge_count, 'edge')}."
    notes += describe_attributes(attributes) + _describe_edges(network, len(rows), has_repeats)
    is_source = np.bincount(rows[:, 0], minlength=len(ids)) > 0
    if annotated and len(rows) >= MIN_PATTERN_ROWS and not is_source[rows[:, 1]].any():
        notes.append("The two columns share no id. Check that both hold vertices.")
    if loop_count := int(((a == b) & (a >= 0)).sum()):
        notes.append(f"Dropped {format_count(loop_count, 'loop')}.")
    if isolated_count := int((network.degree == 0).sum()):
        notes.append(f"Kept {format_count(isolated_count, 'vertex', 'vertices')} with no edge.")
    return replace(network, notes=(summary, *notes, *describe_suspicious_ids(ids)))


def _describe_edges(network: Network, row_count: int, has_repeats: bool) -> list[str]:
    notes = []
    if (contacts := network.contacts) is not None:
        kept = "time" if contacts.duration is None else "time and duration"
        count = format_count(len(contacts), "contact")
        notes.append(f"Kept the {kept} of {count}, as {contacts.name!r}.")
    if merged_count := row_count - network.edge_count:
        notes.append(f"Merged {format_count(merged_count, 'repeated or reversed edge')}.")
    if weights := network.edge_attributes:
        summed = ", added over each pair's rows" if has_repeats else ""
        notes.append(f"Kept the weight{'s' * (len(weights) > 1)} {format_labels(weights)}{summed}.")
    return notes


def _compute_pair_keys(edges: np.ndarray, vertex_count: int) -> np.ndarray:
    a, b = edges.T
    return np.minimum(a, b).astype(np.int64) * vertex_count + np.maximum(a, b)


def _drop_mirrored_rows(
    edges: np.ndarray, values: EdgeValues, vertex_count: int
) -> tuple[np.ndarray, EdgeValues]:
    """Keep one direction if every row is also listed in reverse, with the same values."""
    is_forward = edges[:, 0] < edges[:, 1]
    if 2 * is_forward.sum() != len(edges):
        return edges, values
    columns = [_compute_pair_keys(edges, vertex_count), *values.weights.values()]
    columns += [c.astype(float) for c in (values.times, values.durations) if c is not None]

    def sort_rows(mask: np.ndarray) -> np.ndarray:
        selected = np.array([column[mask] for column in columns])
        return selected[:, np.lexsort(selected)] if len(columns) > 1 else np.sort(selected)

    if np.array_equal(sort_rows(is_forward), sort_rows(~is_forward), equal_nan=True):
        return edges[is_forward], values.select_rows(is_forward)
    return edges, values
