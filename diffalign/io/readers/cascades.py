"""Read one or many cascades from parent-child pairs, a line list or a graph file."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from diffalign.formatting import format_count
from diffalign.io import files
from diffalign.io.formats.graph import FileGraph
from diffalign.io.parsing.attributes import aggregate_by_index, describe_attributes, parse_columns
from diffalign.io.parsing.ids import (
    describe_suspicious_ids,
    factorize_ids,
    find_indices,
    format_rows,
)
from diffalign.io.parsing.timestamps import Locale
from diffalign.io.readers.forests import build_parent_array
from diffalign.io.readers.infectors import parse_infectors
from diffalign.io.readers.people import add_people
from diffalign.io.readers.sources import LoadedSource, Source, check_optional_bool, prefix_errors
from diffalign.io.tables.edge_columns import infer_edge_roles
from diffalign.io.tables.frames import restore_labels
from diffalign.io.tables.id_columns import SWAPPED_FILES_MESSAGE
from diffalign.io.tables.person_columns import infer_attribute_roles
from diffalign.io.tables.roles import AnnotatedTable, Columns, Roles
from diffalign.io.tables.schemas import CASCADE, is_case_id_name
from diffalign.model.cascade import Cascade
from diffalign.validation import InputError, format_labels


def read_cascade(
    source: Source,
    *,
    columns: Columns = None,
    header: bool | None = None,
    sheet: str | None = None,
    keep_first: bool = False,
    roles: Roles = None,
    day_first: bool | None = None,
    people: Source | None = None,
) -> Cascade:
    """Read a tree, a forest, or many cascades over the same people.

    Parameters
    ----------
    source : path, binary file, pandas.DataFrame or iterable of pairs
        A table of who infected whom, in which an index case has no row or a blank infector. Its
        other columns become attributes. A column such as post_id separates cascades. A directed
        graph file, Newick and repost paths are also read.
    columns : pair of str or int, optional
        The infector column and then the case column, by name or by number from 1.
    keep_first : bool
        Keep the first infector of a case that has several in one cascade, and break each cycle
        at its last row.
    roles : mapping, optional
        Column → "infector", "case", "cascade", "onset", "name", "attribute" or "ignored".
    header, sheet, day_first, people
        As for `read_network`.

    Returns
    -------
    Cascade
        One case for each id. If an id occurs in several cascades, `posts` holds the trees and
        `links` every distinct pair. `notes` says what was read, merged and skipped.

    Raises
    ------
    InputError
        If the source is invalid or ambiguous, or a cascade has a cycle or a double infector.
    LimitError
        If the source exceeds a size limit.

    Examples
    --------
    >>> read_cascade([("ann", "bo"), ("ann", "cy")])
    Cascade(3 vertices, height 1)
    """
    with prefix_errors(source):
        check_optional_bool("day_first", day_first)
        loaded = LoadedSource(source, CASCADE, columns, sheet, roles)
        if graph := loaded.read_graph():
            if not graph.directed:
                raise InputError(
                    f"{SWAPPED_FILES_MESSAGE} A cascade's edges are directed, and these are not."
                )
            values, onset_name = _parse_graph_values(graph, Locale(day_first=day_first))
            cascade = _build_cascade(graph, values, onset_name, keep_first)
        else:
            annotated = loaded.annotate_edge_table(loaded.read_table(header), header)
            values, onset_name = parse_columns(
                annotated.cells, annotated.roles_by_title,
                Locale(annotated.table.separator, day_first), annotated.notes,
                "onset" in annotated.explicit_roles.values(),
            )  # fmt: skip
            graph = _convert_table(annotated)
            cascade = _build_cascade(graph, values, onset_name, keep_first, annotated)
    return cascade if people is None else add_people(cascade, people)


def find_onsets_before_infector(cascade: Cascade) -> np.ndarray:
    """Return the positions of the cases whose onset is earlier than their infector's."""
    if cascade.time is None:
        return np.empty(0, dtype=np.int64)
    onset = cascade.attributes[cascade.time]
    return np.flatnonzero((cascade.parent >= 0) & (onset < onset[cascade.parent]))


def _parse_graph_values(graph: FileGraph, locale: Locale) -> tuple[pd.DataFrame, str | None]:
    """Parse the vertex attributes. If none is an onset, an edge's time is its target's onset."""
    in_edge = find_indices(graph.vertices, graph.second)
    infector_rows = np.append(find_indices(graph.first, graph.vertices), -1)[in_edge]
    cells = graph.attributes.reindex(range(1, len(graph.vertices) + 1), fill_value="")
    roles = infer_attribute_roles(cells, ["onset", "name"], infector_rows)
    if "onset" not in roles.values():
        edge_roles = infer_edge_roles(graph.edge_attributes, {})
        if name := next((name for name, role in edge_roles.items() if role == "time"), None):
            cells[name] = (
                graph.edge_attributes[name].array.take(in_edge, allow_fill=True).fillna("")
            )
            roles[name] = "onset"
    return parse_columns(cells, roles, locale, graph.notes)


def _convert_table(annotated: AnnotatedTable) -> FileGraph:
    (_, infectors), (case_column, cases) = annotated.ids.items()
    table = annotated.table
    is_line_list = table.cascade_ids is None and is_case_id_name(table.titles[case_column])
    infectors = parse_infectors(infectors, cases, is_line_list, annotated.notes)
    targets = cases if len(infectors) == len(cases) else cases[infectors.index]
    return FileGraph(cases, infectors, targets, annotated.notes)


def _build_cascade(
    graph: FileGraph,
    values: pd.DataFrame,
    onset_name: str | None,
    keep_first: bool,
    annotated: AnnotatedTable | None = None,
) -> Cascade:
    """Build the cascade. `values` has a row for each of `graph.vertices`."""
    notes, columns = graph.notes, [graph.first, graph.second]
    if graph.vertices is not graph.second:
        columns.append(graph.vertices)
    ids, indices = factorize_ids(*columns)
    files.check_limit(len(ids), files.MAX_VERTICES, "cases")
    if not ids:
        raise InputError("The file has no cases.")
    labels = restore_labels(ids, annotated.table, annotated.ids) if annotated else ids
    rows = graph.second.index if annotated else pd.RangeIndex(1, len(graph.second) + 1)
    links = pd.DataFrame({"parent": indices[0], "child": indices[1]}, index=rows)
    if len(caseless := rows[links["child"] < 0]):
        notes.append(f"There is no case in {format_rows(caseless, 3)}.")

    cascade = None
    if annotated and (cascade_ids := annotated.table.cascade_ids) is not None:
        cascade = _build_union(
            links, cascade_ids, indices[-1], ids, labels, values, onset_name, keep_first, notes
        )
    if cascade is None:
        links = links[(links >= 0).all(axis=1)]
        parent = build_parent_array(links, ids, keep_first, notes, "row" if annotated else "edge")
        attributes = aggregate_by_index(values, indices[-1], len(ids), notes, onset_name)
        cascade = replace(Cascade.from_parents(parent, labels, attributes), time=onset_name)
    notes = [_describe_size(cascade), *notes, *describe_attributes(cascade.attributes, onset_name)]
    early = find_onsets_before_infector(cascade.post_forest)
    if len(early):
        early = early if cascade.posts is None else cascade.posts.case[early]
        notes.append(
            f"Check {format_count(len(early), 'case')} dated before the infector: "
            f"{format_labels(cascade.labels[u] for u in early)}."
        )
    return replace(cascade, notes=(*notes, *describe_suspicious_ids(ids)))


def _build_union(
    links: pd.DataFrame,
    cascade_ids: pd.Series,
    row_cases: np.ndarray,
    ids: list[str],
    labels: Sequence[Hashable],
    values: pd.DataFrame,
    onset_name: str | None,
    keep_first: bool,
    notes: list[str],
) -> Cascade | None:
    """Build the union of the cascades, or return None if nobody is in two of them.

    A post is one person in one cascade. `cascade_ids`, `row_cases` and `values` are by table row.
    """
    tree_labels, (row_trees,) = factorize_ids(cascade_ids)
    if len(rows := cascade_ids.index[(row_trees < 0) & (row_cases >= 0)]):
        raise InputError(f"The cascade's id is blank in {format_rows(rows, 3)}. Fill it in.")
    link_trees = pd.Series(row_trees, cascade_ids.index)[links.index].to_numpy()
    trees = np.concatenate([link_trees, link_trees, row_trees]).astype(np.int64)
    cases = np.concatenate([links["parent"], links["child"], row_cases])
    is_post = (cases >= 0) & (trees >= 0)
    posts = np.full(len(cases), -1)
    keys, posts[is_post] = np.unique((trees * len(ids) + cases)[is_post], return_inverse=True)
    if len(keys) <= len(ids):
        return None
    post_trees, post_cases = np.divmod(keys, len(ids))
    parents, children, row_posts = np.split(posts, [len(links), 2 * len(links)])
    links = pd.DataFrame({"parent": parents, "child": children}, index=links.index)
    authors = [ids[case] for case in post_cases.tolist()]
    parent = build_parent_array(links[(links >= 0).all(axis=1)], authors, keep_first, notes, "row")
    onsets = values[[onset_name] if onset_name else []]
    times = aggregate_by_index(onsets, row_posts, len(keys), notes, onset_name)
    attributes = aggregate_by_index(values.drop(columns=onsets.columns), row_cases, len(ids), notes)
    return Cascade.from_posts(
        post_cases, parent, labels, attributes, tree=post_trees, tree_labels=tree_labels,
        time=times.get(onset_name or ""), time_name=onset_name or "time",
    )  # fmt: skip


def _describe_size(cascade: Cascade) -> str:
    if (posts := cascade.posts) is not None:
        return (
            f"The {len(posts.tree_labels):,} cascades have "
            f"{format_count(len(cascade), 'person', 'people')} in all, and "
            f"{format_count(len(cascade.links), 'distinct link')}."
        )
    links = format_count(len(cascade) - cascade.root_count, "link")
    roots = format_labels(cascade.labels[: cascade.root_count], 5)
    return (
        f"The cascade has {format_count(len(cascade), 'case')} and {links} in "
        f"{format_count(cascade.root_count, 'tree')}, rooted at {roots}. "
        f"Its depth is {cascade.height}."
    )
