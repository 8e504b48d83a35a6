"""Serialize results as CSV, as versioned JSON and as self-contained HTML."""

import json
from collections.abc import Iterable
from html import escape
from io import BytesIO
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import plotly.graph_objects as go
lazy import pyarrow as pa
lazy from pyarrow import csv

from diffalign import __version__
lazy from diffalign.io.parsing.ids import escape_formulas
lazy from diffalign.model.network import Network

JSON_VERSION = 1

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 1rem auto }}
body {{ padding: 0 1rem; overflow-wrap: anywhere }}
.headline {{ font-size: 1.25rem; font-weight: 600 }}
.warning {{ background: #fdf3dc; border-left: 4px solid #e0a010; padding: 0.5rem 0.75rem }}
table {{ border-collapse: collapse; width: 100% }}
th, td {{ border-bottom: 1px solid #d5d9df; padding: 0.3rem 0.5rem; text-align: left }}
footer {{ color: #667; font-size: 0.85rem; margin-top: 2rem }}
</style>
</head>
<body>
<h1>{title}</h1>
{body}
<footer>Made by diffalign {version}.</footer>
</body>
</html>
"""


def encode_csv(table: pd.DataFrame) -> bytes:
    """Return UTF-8 CSV with text quoted, formulas escaped and blanks empty."""
    text = table.select_dtypes(["object", "str"]).astype("str")
    columns = dict(format_date_columns(table).items()) | {
        name: escape_formulas(cells.mask(cells == "")) for name, cells in text.items()
    }
    # Column names can come from the user too.
    names = escape_formulas(pd.Series(list(columns), dtype="str")).tolist()
    buffer = BytesIO()
    csv.write_csv(pa.table(columns).rename_columns(names), buffer)
    data = buffer.getvalue()
    # Excel reads UTF-8 only after a byte-order mark. ASCII needs none.
    return data if data.isascii() else b"\xef\xbb\xbf" + data


def format_date_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with dates as ISO text, with a time of day only if the column has one."""
    return table.astype(dict.fromkeys(table.select_dtypes("datetime").columns, "str"))


def encode_json(kind: str, **parts: Any) -> bytes:
    """Return a JSON object with its format and version. A DataFrame becomes a list of records."""
    header = {"format": f"diffalign {kind}", "version": JSON_VERSION}
    members = [
        # DataFrame.to_json is much faster than json.dumps, and writes NaN as null.
        f'"{name}": {format_date_columns(part).to_json(orient="records")}'
        if isinstance(part, pd.DataFrame)
        else f'"{name}": {json.dumps(part, default=convert_numpy_value)}'
        for name, part in (header | {"diffalign": __version__} | parts).items()
    ]
    return f"{{{', '.join(members)}}}\n".encode()


def convert_numpy_value(value: object) -> object:
    """Convert a NumPy scalar or array, as the `default` of `json.dumps`."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be saved as JSON.")


def describe_network(network: Network) -> dict[str, Any]:
    """Return the size and notes of `network`, for a JSON report."""
    return {"vertices": len(network), "edges": network.edge_count, "notes": network.notes}


def render_figure_page(figure: go.Figure, title: str, sentences: Iterable[str]) -> bytes:
    """Return an HTML page with `figure`, and a paragraph for each of `sentences`."""
    return render_page(title, [render_figure(figure), render_paragraphs(sentences)])


def render_page(title: str, blocks: Iterable[str]) -> bytes:
    """Return an HTML page. `title` is escaped, and `blocks` must already be HTML."""
    body = "\n".join(blocks)
    return _PAGE.format(title=escape(title), body=body, version=__version__).encode()


def render_figure(figure: go.Figure) -> str:
    """Return `figure` as HTML with Plotly's script inlined, so that it works offline."""
    html: str = figure.to_html(full_html=False, config={"displaylogo": False})
    return html


def render_paragraphs(sentences: Iterable[str], style: str = "text") -> str:
    """Return an escaped paragraph with the CSS class `style` for each of `sentences`."""
    return "\n".join(f'<p class="{style}">{escape(sentence)}</p>' for sentence in sentences)
