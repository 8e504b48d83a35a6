"""Matrix Market, as specified and as Network Repository writes it."""

import re
from io import BytesIO

import numpy as np
import pandas as pd
from scipy import sparse
lazy from scipy.io import mmread

from diffalign.io import files
from diffalign.io.formats.graph import FileGraph, to_text_series
from diffalign.validation import InputError


def read_matrix_market(data: bytes) -> FileGraph:
    """Each entry that a coordinate file lists is an edge, even one whose value is 0."""
    banner, _, rest = files.decode_text(data).strip().partition("\n")
    qualifiers = " ".join(banner.lower().partition("matrixmarket")[2].split())
    dense = "array" in qualifiers
    entries = re.sub(r"\n[ \t]*(?:%.*)?(?=\n)", "", f"\n{rest}\n").lstrip()
    size, line_count = entries.partition("\n")[0].split(), entries.count("\n")
    if not dense and size[2:] != [str(line_count - 1)]:
        # Network Repository's files may have the size in a comment.
        pattern = rf"(?m)^[ \t]*%[ \t]*(\d+[ \t]+\d+[ \t]+{line_count})[ \t]*$"
        if comments := re.findall(pattern, rest):
            entries, size = f"{comments[-1]}\n{entries}", comments[-1].split()
    if len(size) != 3 - dense or not all(map(str.isdecimal, size)):
        raise InputError("Matrix Market needs a line of rows, columns and entries at the top.")
    rows, columns = int(size[0]), int(size[1])
    if rows != columns:
        raise InputError(f"The matrix is {rows:,} by {columns:,}. A network's must be square.")
    files.check_limit(rows, files.MAX_VERTICES, "vertices")
    files.check_limit(rows**2 if dense else int(size[2]), files.MAX_EDGES, "entries")
    normalized = BytesIO(f"%%MatrixMarket {qualifiers}\n{entries}".encode())
    try:
        matrix = sparse.coo_array(mmread(normalized, spmatrix=False))
    except (ValueError, OverflowError) as error:
        raise InputError(f"The Matrix Market data is damaged or cut short: {error}") from error
    # SciPy mirrors the half that a symmetric file stores, which would count as repeats.
    stored = slice(None) if "general" in qualifiers else matrix.row >= matrix.col
    vertices = to_text_series(np.arange(rows) + 1)
    note = "Read Matrix Market, with vertices numbered from 1."
    ends = np.column_stack([matrix.row, matrix.col])[stored]
    first, second = map(vertices.take, ends.T)
    weighted = "complex" not in qualifiers and (matrix.data != 1).any()
    weights = pd.DataFrame({"weight": to_text_series(matrix.data[stored])} if weighted else {})
    return FileGraph(
        vertices,
        first,
        second,
        [note],
        "general" in qualifiers,
        edge_attributes=weights.set_axis(range(1, len(weights) + 1)),
        ends=ends,
    )
