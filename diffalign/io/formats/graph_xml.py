"""GraphML and GEXF, which agree on nodes and edges, and are parsed without building a tree."""

import re
from collections import defaultdict
from xml.parsers import expat

import pandas as pd

from diffalign.io.formats.graph import (
    FileGraph,
    Spell,
    build_text_frame,
    expand_spells,
    to_text_series,
)
from diffalign.model.spelling import NAME
from diffalign.validation import InputError, format_labels

_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""")
_TIME_ATTRIBUTES = frozenset(
    {"start", "startopen", "end", "endopen", "timestamp", "timestamps", "intervals"}
)
_REFUSED_ELEMENTS = {
    "hyperedge": "The file has a hyperedge. Use plain edges.",
    "html": "This is a web page. Download the data file itself.",
    "svg": "This is an image (SVG). Give the data that it was drawn from.",
}
# The keys of values that have no declaration. No declared key can hold a space.
_LABEL, _DRAWN_LABEL, _WEIGHT = " label", " drawn label", " weight"


class _Table:
    """The values of all nodes, or of all edges: by key, and then by row from 0."""

    def __init__(self) -> None:
        self.row_count = 0
        self.values: dict[str, dict[int, str]] = defaultdict(dict)
        self.titles = {_LABEL: "label", _WEIGHT: "weight"}
        self.defaults: dict[str, str] = {}
        self.spells: dict[int, list[Spell]] = defaultdict(list)
        self.varying_keys: dict[str, None] = {}

    def set_value(self, key: str, row: int, value: str) -> None:
        """Keep the first value, where GEXF gives one for each period of time."""
        if self.values[key].setdefault(row, value) != value:
            self.varying_keys[key] = None

    def build_frame(self) -> pd.DataFrame:
        self.titles[_DRAWN_LABEL] = "label" if NAME in self.titles.values() else NAME
        # NetworkX declares a title twice if its values are of two types.
        columns: dict[str, dict[int, str]] = defaultdict(dict)
        for key, default in self.defaults.items():
            columns[self.titles[key]] = dict.fromkeys(range(self.row_count), default)
        for key, cells in self.values.items():
            columns[self.titles.get(key, key)] |= cells
        return build_text_frame(columns, self.row_count)


class _Parser:
    """Expat's handlers. `open_elements` has the table and the row of each enclosing element."""

    def __init__(self) -> None:
        self.expat = expat.ParserCreate()
        self.expat.buffer_text = True
        self.expat.StartElementHandler = self.start_element
        self.expat.EndElementHandler = self.end_element
        self.format_name = "GraphML"
        self.nodes, self.edges = _Table(), _Table()
        self.vertices: list[str] = []
        self.ends: list[str] = []
        self.open_elements: list[tuple[_Table | None, int]] = [(None, 0)]
        # Whether an edge is directed by default, in each enclosing graph.
        self.directed_defaults = [False]
        self.has_directed_graph = self.has_undirected_edge = False
        self.drawing_keys: set[str] = set()
        self.declared_key = ""
        self.declared_tables: list[_Table] = []
        self.data_key = ""
        self.text: list[str] = []

    def start_element(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        table, row = self.open_elements[-1]
        if tag == "edge":
            self.ends += attributes["source"], attributes["target"]
            table, row = self.add_row(self.edges, attributes)
            if "weight" in attributes:
                table.values[_WEIGHT][row] = attributes["weight"]
            direction = attributes.get("directed") or attributes.get("type")
            if direction is None:
                self.has_undirected_edge |= not self.directed_defaults[-1]
            else:
                self.has_undirected_edge |= direction.lower() not in ("true", "1", "directed")
        elif tag == "node":
            self.vertices.append(attributes["id"])
            table, row = self.add_row(self.nodes, attributes)
            if attributes.get("label", attributes["id"]) != attributes["id"]:
                table.values[_LABEL][row] = attributes["label"]
        elif tag in ("data", "default", "NodeLabel"):
            self.data_key, self.text = attributes.get("key", self.data_key), []
            self.expat.CharacterDataHandler = self.text.append
        elif tag == "attvalue" and table:
            key = attributes.get("for", attributes.get("id", ""))
            table.set_value(key, row, attributes["value"])
        elif tag in ("spell", "slice") and table:
            table.spells[row] += _parse_spells(attributes)
        elif tag in ("graph", "port"):
            table = None  # Its own data belongs to no node.
            if tag == "graph":
                default = attributes.get("edgedefault", attributes.get("defaultedgetype"))
                self.directed_defaults.append(default == "directed")
                self.has_directed_graph |= default == "directed"
        else:
            self.read_declaration(tag, attributes)
        self.open_elements.append((table, row))

    def end_element(self, tag: str) -> None:
        table, row = self.open_elements.pop()
        if tag == "edge" or tag == "node":
            return
        tag = tag.rpartition(":")[2]
        if tag == "graph":
            self.directed_defaults.pop()
        elif tag in ("data", "default", "NodeLabel"):
            self.expat.CharacterDataHandler = None
            text = "".join(self.text).strip()
            if tag == "default":
                for declared_table in self.declared_tables:
                    declared_table.defaults[self.declared_key] = text
            elif table and tag == "NodeLabel" and text:
                table.values[_DRAWN_LABEL].setdefault(row, text)
            elif table and tag == "data" and self.data_key not in self.drawing_keys:
                table.set_value(self.data_key, row, text)

    def add_row(self, table: _Table, attributes: dict[str, str]) -> tuple[_Table, int]:
        row, table.row_count = table.row_count, table.row_count + 1
        if not _TIME_ATTRIBUTES.isdisjoint(attributes):
            table.spells[row] += _parse_spells(attributes)
        return table, row

    def read_declaration(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("key", "attributes"):
            domain = (
                attributes.get("for", "all") if tag == "key" else attributes.get("class", "node")
            )
            tables = {"node": [self.nodes], "edge": [self.edges], "all": [self.nodes, self.edges]}
            self.declared_tables = tables.get(domain, [])
        if tag in ("key", "attribute"):
            key = self.declared_key = attributes.get("id", "")
            if "yfiles.type" in attributes:
                self.drawing_keys.add(key)
                self.declared_tables = []
            for table in self.declared_tables:
                table.titles[key] = attributes.get("attr.name", attributes.get("title", key))
        elif tag == "gexf":
            self.format_name = "GEXF"
        elif tag in _REFUSED_ELEMENTS and self.expat.CharacterDataHandler is None:
            raise InputError(_REFUSED_ELEMENTS[tag])


def _parse_spells(attributes: dict[str, str]) -> list[Spell]:
    """Return the periods in which a GEXF element exists. An instant has no end."""
    if "intervals" in attributes:
        spells = re.findall(r"[\[(]([^,\[(]*),([^\])]*)[\])]", attributes["intervals"])
    elif instants := attributes.get("timestamps", attributes.get("timestamp")):
        spells = [(instant, "") for instant in instants.strip("<[]>").split(",")]
    else:
        start, end = (attributes.get(f"{x}open", attributes.get(x, "")) for x in ("start", "end"))
        spells = [(start, end)]
    # Gephi writes an unbounded side as Infinity.
    return [("" if "Infinity" in a else a, "" if "Infinity" in b else b) for a, b in spells]


def read_xml(data: bytes) -> FileGraph:
    parser = _parse_document(data.lstrip())
    nodes, edges, notes = parser.nodes, parser.edges, [f"Read {parser.format_name}, by node id."]
    if not nodes.row_count and not edges.row_count:
        raise InputError("The XML has no nodes or edges. Save it as GraphML, GEXF or CSV.")
    if _WEIGHT in edges.values:
        edges.defaults[_WEIGHT] = "1"  # GEXF's default.
    for row, spells in nodes.spells.items():
        for title, time in (("start", spells[0][0]), ("end", spells[-1][1])) if spells else ():
            if time:
                nodes.values[f" {title}"][row], nodes.titles[f" {title}"] = time, title
    if varying := [t.titles.get(key, key) for t in (nodes, edges) for key in t.varying_keys]:
        notes.append(f"Kept the first value of {format_labels(varying)}, which changes with time.")

    edge_attributes, rows = expand_spells(edges.build_frame(), edges.spells)
    first, second = (to_text_series(parser.ends[side::2]).take(rows) for side in (0, 1))
    directed = not parser.has_undirected_edge if edges.row_count else parser.has_directed_graph
    return FileGraph(
        to_text_series(parser.vertices), first, second, notes, directed, nodes.build_frame(),
        edge_attributes=edge_attributes,
    )  # fmt: skip


def _parse_document(data: bytes) -> _Parser:
    if re.search(rb"</graph>\s*<graph\b", data):
        raise InputError(
            "The file holds a second graph. Save the one to read in a file of its own."
        )
    parser = _Parser()
    try:
        # Expat supports few encodings, and no multi-byte ones but Unicode's.
        declared = _DECLARED_ENCODING.match(data)
        parser.expat.Parse(data.decode(declared[1].decode()) if declared else data, True)
    except expat.ExpatError as error:
        raise InputError(f"The XML is damaged or cut short: {error}.") from error
    except KeyError as error:
        line = parser.expat.CurrentLineNumber
        raise InputError(f"The element on line {line} has no {error}.") from error
    except (LookupError, UnicodeError) as error:
        raise InputError(f"The XML is not in the encoding that it declares: {error}.") from error
    return parser
