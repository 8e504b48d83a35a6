"""Detect a file's format from its first bytes, and refuse unsupported formats by name."""

import re
from collections.abc import Callable

from diffalign.io.formats.graph import FileGraph
from diffalign.io.formats.graph_xml import read_xml
from diffalign.io.formats.matrix_market import read_matrix_market
from diffalign.io.formats.networkx_formats import read_gml, read_node_link
from diffalign.io.formats.pajek import read_pajek
from diffalign.io.formats.sif import read_sif
from diffalign.io.formats.trees import read_newick, read_repost_paths
from diffalign.validation import InputError

Reader = Callable[[bytes], FileGraph]

_HEADER_BYTES = 2**16
_COMMENTS = rb"(?:\s|[%#][^\r\n]*+)*+"
# The types of link that Cytoscape's manual lists.
_SIF_ROW = rb"[^\s,;]+(?:[ \t]+(?:pp|pd|pr|rc|cr|gl|pm|mp)[ \t]+\S[^\r\n]*+)"
_READERS: dict[bytes, Reader] = {
    rb"\s*<(?:\?xml|!--|!doctype|(?:\w+:)?graphml|gexf|html|svg)": read_xml,
    rb"\s*%+ *MatrixMarket": read_matrix_market,
    _COMMENTS + rb"\*(?:network|vertices|partition|vector|permutation|cluster)\s": read_pajek,
    rb"(?:\s|#[^\r\n]*+|\w++[ \t]++(?:\"[^\"]*+\"|[\d.]++))*+graph\s*\[": read_gml,
    rb"(?:\s|(?:#|//|```)[^\r\n]*+)*+(?:\{\s*\"|\[\s*[\[{])": read_node_link,
    rb"\s*(?:[^\t\r\n]++\t){4}\w+(?:/\w+)*:\d+(?: \w+(?:/\w+)*:\d+)*? \w+/": read_repost_paths,
    rb"\s*(?:%s\s++){2}" % _SIF_ROW: read_sif,
}
_IMAGE = (
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|II\*\0|MM\0\*|BM.{4}\0{4}|.{4}ftyp(?:hei|avif)"
)
_UNSUPPORTED_BINARY = {
    rb"%PDF-": "a PDF document",
    rb"\xd0\xcf\x11\xe0": "an old or locked Excel workbook",
    rb"PK\x03\x04.{26}mimetype": "an OpenDocument file",
    rb"ARROW1\0": "Arrow or Feather",
    rb"SQLite format": "an SQLite database",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"RD[XA]\d\n|X\n\0\0": "R's own format",
    rb"MATLAB \d|\x89HDF": "a MATLAB or HDF5 file",
}
_UNSUPPORTED_TEXT = {
    rb"\s*(?:strict )?(?:di)?graph\b[^\r\n,;]*\{": "Graphviz's DOT",
    rb"(?:c\b[^\r\n]*+\s++)*+p [a-z]+ \d+ \d+": "DIMACS",
    rb"nodedef>": "GDF",
    rb"dl\s+(?:n\s*=|format)": "UCINET's DL",
    rb"\s*#NEXUS": "NEXUS",
    rb"\s*LEDA\.GRAPH": "LEDA",
    rb">>(?:graph|sparse)6<<": "graph6",
    rb"\{\\rtf": "rich text",
}


def detect_graph_reader(data: bytes, name: str) -> Reader | None:
    """Return the reader for this content, or None for a table. Only SIF needs the `name`."""
    if re.match(_IMAGE, data, re.DOTALL):
        raise InputError("This is an image. Give the data that it was drawn from.")
    header = data[:_HEADER_BYTES].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    unsupported = [
        format_name
        for pattern, format_name in _UNSUPPORTED_BINARY.items()
        if re.match(pattern, data, re.DOTALL)
    ]
    unsupported += [
        format_name
        for pattern, format_name in _UNSUPPORTED_TEXT.items()
        if re.match(pattern, header, re.IGNORECASE)
    ]
    if unsupported:
        raise InputError(
            f"This is {unsupported[0]}, which is not read. Save it as CSV, .xlsx or GraphML."
        )
    if re.search(r"\.sif\b", name, re.IGNORECASE):
        return read_sif
    if re.match(rb"\s*(?:\[[^\]]*\]\s*)?\(", header) and data[-64:].rstrip(b"\0 \r\n")[-1:] == b";":
        return read_newick
    return next(
        (read for pattern, read in _READERS.items() if re.match(pattern, header, re.I)), None
    )
