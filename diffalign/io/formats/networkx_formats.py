"""GML and node-link JSON, which NetworkX parses."""

import json
import re
from typing import Any

import numpy as np
lazy import networkx as nx

from diffalign.io import files
from diffalign.io.formats.graph import (
    FileGraph,
    build_labelled_graph,
    build_record_frame,
    expand_spells,
    to_text_series,
)
from diffalign.validation import InputError, format_labels

# NetworkX builds these graphs in Python, so they have a limit of their own.
MAX_BYTES = 100 * 2**20
# A string, a comment, or a key with an unquoted value.
_GML_TOKEN = re.compile(r'"[^"]*+"|#.*|\b([A-Za-z]\w*+)\s++([^\s"#\[\]]++)')
_GML_STRUCTURE_KEYS = frozenset({"id", "source", "target", "key", "directed", "multigraph"})


def read_gml(data: bytes) -> FileGraph:
    files.check_limit(len(data), MAX_BYTES, "bytes of GML")
    text = _GML_TOKEN.sub(_quote_value, files.decode_text(data))
    # NetworkX refuses a repeated edge unless the file says that it may have them.
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
    try:
        graph = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, AttributeError, TypeError, IndexError, RecursionError) as error:
        raise InputError(f"The GML is damaged or cut short: {error}.") from error
    nodes = graph.nodes.values()
    labels = [str(node.pop("label" if "label" in node else "name", "")) for node in nodes]
    position = {vertex: index for index, vertex in enumerate(graph)}
    ends = np.array([(position[a], position[b]) for a, b in graph.edges()], dtype=np.int64)
    notes: list[str] = []
    fields = _get_graph_fields(graph, notes)
    return build_labelled_graph(
        "GML", list(map(str, graph)), to_text_series(labels), ends, notes, **fields
    )


def _quote_value(token: re.Match[str]) -> str:
    """Keep a value as text: NetworkX reads 3e-05 as 3 and 007 as 7, and fails on igraph's NaN."""
    key, value = token.groups()
    if key is None or key in _GML_STRUCTURE_KEYS:
        return token[0]
    return f'{key} "{"" if value.lower() == "nan" else value}"'


def read_node_link(data: bytes) -> FileGraph:
    files.check_limit(len(data), MAX_BYTES, "bytes of JSON")
    text = files.decode_text(data)
    try:
        document = json.loads(text)
        edges = "links" if "links" in document else "edges"
        graph = nx.node_link_graph(document | {"multigraph": True}, edges=edges)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The JSON is damaged or cut short: {error}.") from error
    except (KeyError, TypeError, AttributeError, nx.NetworkXError) as error:
        raise InputError(
            'This is JSON, but not the node-link form, which has "nodes" with an "id", and "links" '
            'or "edges" with a "source" and a "target". Save it so, or as CSV or GraphML.'
        ) from error
    if 0 < len(document["nodes"]) < len(graph):
        undeclared = format_labels(list(graph)[len(document["nodes"]) :], 3)
        raise InputError(f"The JSON's links name {undeclared}, and no node has such an id.")
    first, second = (to_text_series([str(edge[end]) for edge in graph.edges]) for end in (0, 1))
    notes = ["Read node-link JSON, by node id."]
    return FileGraph(
        to_text_series(list(map(str, graph))),
        first,
        second,
        notes,
        **_get_graph_fields(graph, notes),
    )


def _get_graph_fields(graph: Any, notes: list[str]) -> dict[str, Any]:
    edge_table = build_record_frame((data for *_, data in graph.edges(data=True)), notes)
    return {
        "directed": graph.is_directed(),
        "attributes": build_record_frame(graph.nodes.values(), notes),
        "edge_attributes": expand_spells(edge_table, {})[0],
    }
