"""Pajek's networks and projects.

Each section is a table. NetworkX's reader skips neighbour lists, and merges equal labels.
"""

import re
from io import StringIO

import numpy as np
import pandas as pd

from diffalign.io import files
from diffalign.io.formats.graph import (
    FileGraph,
    Spell,
    build_labelled_graph,
    expand_spells,
    to_text_series,
)
from diffalign.validation import InputError, format_labels

_EDGE_SECTIONS = ("edges", "arcs", "edgeslist", "arcslist", "matrix")


def read_pajek(data: bytes) -> FileGraph:
    text = re.sub(r"\n[ \t]*[%#].*", "\n", "\n" + files.decode_text(data))
    _, *parts = re.split(r"\n[ \t]*\*(\w+)(.*)", text)
    size, first_mode, vertex_rows = 0, 0, _parse_rows("")
    edge_tables, partitions = [_parse_rows("", np.int64)], {}
    spells: dict[int, list[Spell]] = {}
    # A project also has partitions and vectors, each with a *Vertices section of its own.
    part, part_name, directed = "network", "", True
    for title, arguments, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        section = title.lower()
        try:
            if section in _EDGE_SECTIONS:
                spells |= _parse_spells(section, body, sum(map(len, edge_tables)))
                edge_tables.append(_parse_edges(section, body, size, first_mode))
                directed &= edge_tables[-1].empty or not section.startswith("edges")
            elif section != "vertices":
                part, part_name = section, arguments.strip(' \t"')
            elif part == "network" and size:
                raise InputError(
                    f"The project holds a second network, {part_name!r}. Save the one to read in "
                    "a file of its own."
                )
            elif part == "network":
                size, first_mode = (*map(int, arguments.split()[:2]), 0)[:2]
                files.check_limit(size, files.MAX_VERTICES, "vertices")
                vertex_rows = _parse_rows(body).astype({"a": np.int64})
            elif part in ("partition", "vector"):
                partitions[re.sub(r"\.(clu|vec)$", "", part_name) or part] = body.split()
        except InputError:
            raise
        except (ValueError, IndexError, OverflowError) as error:
            raise InputError(f"Pajek's *{title} section cannot be read: {error}.") from error
    if not size:
        raise InputError("The Pajek file has no network with vertices.")
    edges = pd.concat(edge_tables, ignore_index=True)
    ends = edges[["a", "b"]].to_numpy()
    # Some programs number the vertices from 0.
    first_id = int(0 not in vertex_rows["a"].to_numpy())
    used = np.append(ends, vertex_rows["a"])
    undeclared = used[(used < first_id) | (used >= size + first_id)]
    if len(undeclared):
        raise InputError(
            f"Vertex {undeclared[0]} is not one of the {size:,} that *Vertices declares."
        )
    ids = np.arange(size) + first_id
    labels = vertex_rows.drop_duplicates("a").set_index("a")["b"].reindex(ids, fill_value="")
    attributes = {name: values for name, values in partitions.items() if len(values) == size}
    notes = []
    if skipped := [name for name in partitions if name not in attributes]:
        notes.append(f"Left out {format_labels(skipped)}, which is not of the network's size.")
    # An edge's value is optional and defaults to 1. Its times or its drawing options may follow.
    weight = edges["weight"].mask(edges["weight"].str.match(r"$|\[|[A-Za-z]{1,2}$"), "1")
    table = pd.DataFrame({} if weight.isin(["1", "1.0"]).all() else {"weight": weight}, edges.index)
    edge_attributes, rows = expand_spells(table.set_axis(range(1, len(edges) + 1)), spells)
    return build_labelled_graph(
        "Pajek", ids, to_text_series(labels), ends[rows] - first_id, notes, directed=directed,
        attributes=pd.DataFrame(attributes, range(1, size + 1), dtype="str"),
        edge_attributes=edge_attributes,
    )  # fmt: skip


def _parse_spells(section: str, body: str, first_edge: int) -> dict[int, list[Spell]]:
    """Parse the times that end an edge's line in a temporal network, such as [3,5-8,12-*]."""
    if section not in ("edges", "arcs") or "[" not in body:
        return {}
    lines = enumerate(filter(str.strip, body.split("\n")), first_edge)
    return {
        edge: re.findall(r"(\d+)(?:-(\d+)?)?", times[1])
        for edge, line in lines
        if (times := re.search(r"\[([\d,*\s-]++)\]\s*$", line))
    }


def _parse_edges(section: str, body: str, size: int, first_mode: int) -> pd.DataFrame:
    if ":" in body:
        body = re.sub(r"\n[ \t]*\d+[ \t]*:", "\n", body)  # the number of the link's relation
    if section in ("edges", "arcs"):
        return _parse_rows(body, np.int64)
    if section == "matrix":
        # A two-mode matrix has a row for each vertex of one mode, and a column for the others.
        shape = (first_mode or size, size - first_mode)
        matrix = np.array(body.split(), dtype=float).reshape(shape)
        a, b = matrix.nonzero()
        return pd.DataFrame(
            {"a": a + 1, "b": b + 1 + first_mode, "weight": to_text_series(matrix[a, b])}
        )
    lists = [line.split() for line in body.splitlines()]
    pairs = np.array([(row[0], end) for row in lists for end in row[1:]], dtype=np.int64)
    return pd.DataFrame(abs(pairs).reshape(-1, 2), columns=["a", "b"]).assign(weight="")


def _parse_rows(body: str, ends: type = str) -> pd.DataFrame:
    return pd.read_csv(
        StringIO(f"a b weight\n{body}"), sep=r"\s+", usecols=[0, 1, 2], index_col=False,
        dtype={"a": ends, "b": ends, "weight": str}, na_filter=False,
    )  # fmt: skip
