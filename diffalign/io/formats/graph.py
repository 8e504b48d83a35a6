"""What every graph format is read into."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from diffalign.validation import format_labels

type Records = Iterable[Mapping[str, Any]]
# The start and the end of a period, as text. Either may be blank.
type Spell = tuple[str, str]

# Edge columns that identify or draw an edge.
_EDGE_ID_COLUMNS = ["id", "key", "label", "networkx_key"]


@dataclass(frozen=True)
class FileGraph:
    """The vertices that a file declares, and the two ends of each of its edges, as ids.

    `attributes` has a row of text for each of the `vertices`, and `edge_attributes` one for each
    edge. `ends` has the edges as positions among the vertices too, where the file gives them so.
    """

    vertices: pd.Series
    first: pd.Series
    second: pd.Series
    notes: list[str]
    directed: bool = False
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)
    ends: np.ndarray | None = None
    edge_attributes: pd.DataFrame = field(default_factory=pd.DataFrame)


def to_text_series(values: Iterable[object]) -> pd.Series:
    return pd.Series(values).astype("str")


def build_text_frame(columns: Mapping[str, Mapping[int, Any]], size: int) -> pd.DataFrame:
    """Convert columns given as row → value, with rows from 0, to text by row from 1."""
    table = {
        name: pd.Series(cells, dtype=object)
        .astype("str")
        .reindex(range(size))
        .fillna("")
        .str.strip()
        for name, cells in columns.items()
    }
    return pd.DataFrame(table, range(size)).set_axis(range(1, size + 1))


def build_record_frame(records: Records, notes: list[str]) -> pd.DataFrame:
    """Convert NetworkX's dictionaries to text. Note the keys whose values are nested."""
    columns: dict[str, dict[int, Any]] = {}
    nested: dict[str, None] = {}
    size = 0
    for size, record in enumerate(records, 1):
        for name, value in record.items():
            if isinstance(value, dict | list | tuple):
                nested[str(name)] = None
            else:
                columns.setdefault(str(name), {})[size - 1] = value
    if nested:
        notes.append(f"Left out the nested values of {format_labels(nested)}.")
    return build_text_frame(columns, size)


def expand_spells(
    edge_attributes: pd.DataFrame, spells: Mapping[int, list[Spell]]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Give an edge one row for each of its spells. Also return the edge of each row, from 0.

    An edge's other values stay on its first row, so that sums over rows count them once. The
    columns that only identify an edge are dropped.
    """
    table = edge_attributes.drop(columns=_EDGE_ID_COLUMNS, errors="ignore")
    if not any(spells.values()):
        return table, np.arange(len(table))
    by_edge = [spells.get(edge) or [("", "")] for edge in range(len(table))]
    edge = np.repeat(np.arange(len(table)), list(map(len, by_edge)))
    table = table.take(edge).set_axis(range(1, len(edge) + 1))
    table.loc[np.diff(edge, prepend=-1) == 0] = ""
    for side, title in enumerate(("start", "end")):
        times = [spell[side].strip() for edge_spells in by_edge for spell in edge_spells]
        if any(times):
            table[title] = pd.array(times, dtype="str")
    return table, edge


def build_labelled_graph(
    format_name: str,
    ids: Iterable[object],
    labels: pd.Series,
    ends: np.ndarray,
    notes: list[str],
    **fields: Any,
) -> FileGraph:
    """Use `labels` as ids if all are given and distinct. Else use `ids`, and keep the labels."""
    id_source, names = "label", labels
    if (labels == "").any() or not labels.is_unique:
        reason = ", since its labels are not all given and distinct" if (labels != "").any() else ""
        labels, id_source = to_text_series(ids), f"vertex number{reason}"
    ends = ends.reshape(-1, 2)
    first, second = map(labels.take, ends.T)
    graph = FileGraph(
        labels, first, second, [f"Read {format_name}, by {id_source}.", *notes], ends=ends, **fields
    )
    if names is labels or (names == "").all():
        return graph
    named = graph.attributes.reindex(range(1, len(names) + 1)).assign(label=names.array)
    return replace(graph, attributes=named)
