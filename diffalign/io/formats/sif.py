"""Cytoscape's simple interaction format: a source, a type of link and any number of targets."""

from diffalign.io import files
from diffalign.io.formats.graph import FileGraph, to_text_series
from diffalign.validation import InputError


def read_sif(data: bytes) -> FileGraph:
    text = files.decode_text(data)
    # Names may hold spaces only in a file that has tabs.
    separator = "\t" if "\t" in text else None
    vertices, first, second = [], [], []
    for number, line in enumerate(text.split("\n"), 1):
        cells = [cell.strip() for cell in line.split(separator) if cell.strip()]
        if len(cells) == 2:
            raise InputError(f"Row {number} of the SIF file has a type of link, but no target.")
        vertices += cells[:1]
        first += cells[:1] * len(cells[2:])
        second += cells[2:]
    return FileGraph(
        to_text_series(vertices),
        to_text_series(first),
        to_text_series(second),
        ["Read SIF."],
        directed=True,
    )
