"""Run the notebooks, and save their outputs in a form that a code host and an HTML export show.

    python scripts/refresh_notebooks.py [NOTEBOOK ...]

A Plotly figure needs JavaScript, and a widget needs a kernel, so each is saved as a small picture.
Running a notebook brings the live ones back. This needs the `dev` extra, and Chrome or Chromium.
"""

import os
import sys
from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import nbformat
import plotly.graph_objects as go
from nbclient import NotebookClient
from nbformat import NotebookNode
from nbformat.v4 import new_output
from PIL import Image

from diffalign.plots.saving import add_caption, render_image

FIGURE = "application/vnd.plotly.v1+json"
WIDGET = "application/vnd.jupyter.widget-view+json"
SCALE, COLOURS = 1.5, 128


def execute_notebook(notebook: NotebookNode) -> None:
    # The default iopub_timeout of 4 s drops a cell's output on a busy machine.
    timeouts = dict.fromkeys(("timeout", "startup_timeout", "iopub_timeout"), 900)
    client = NotebookClient(notebook, record_timing=False, coalesce_streams=True, **timeouts)
    client.execute(env=os.environ | {"PLOTLY_RENDERER": "plotly_mimetype"})


def get_widget_outputs(notebook: NotebookNode) -> list[dict[str, Any]]:
    """Return the contents of the notebook's Output widgets, in order of creation."""
    widget_states = notebook.metadata.get("widgets", {}).values()
    widgets = [widget["state"] for each in widget_states for widget in each["state"].values()]
    return [output for widget in widgets for output in widget.get("outputs", [])]


def freeze_outputs(notebook: NotebookNode) -> None:
    """Replace figures and widgets with PNG images."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [
                static_output
                for output in cell.outputs
                for static_output in _render_static_outputs(output, notebook)
            ]
    notebook.metadata.pop("widgets", None)
    notebook.metadata.language_info = {"name": "python"}


def _render_static_outputs(
    output: dict[str, Any], notebook: NotebookNode
) -> Iterator[NotebookNode]:
    data = output.get("data", {})
    if WIDGET in data:
        yield new_output("stream", text="The sliders appear when you run this cell.\n")
        for widget_output in get_widget_outputs(notebook):
            yield from _render_static_outputs(widget_output, notebook)
    elif FIGURE in data:
        yield _render_png(go.Figure(data[FIGURE]["data"], data[FIGURE]["layout"]))
    elif output.get("name") != "stderr":  # Warnings would contain local paths.
        yield nbformat.from_dict(output)


def _render_png(figure: go.Figure) -> NotebookNode:
    figure, buffer = add_caption(figure), BytesIO()
    image = Image.open(BytesIO(render_image(figure, "png", SCALE))).convert("RGB")
    image.quantize(COLOURS, Image.Quantize.MAXCOVERAGE).save(buffer, "png", optimize=True)
    return new_output(
        "display_data",
        {"image/png": b64encode(buffer.getvalue()).decode()},
        metadata={"image/png": {"width": figure.layout.width}},
    )


def main() -> None:
    all_paths = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
    for path in list(map(Path, sys.argv[1:])) or all_paths:
        notebook = nbformat.read(path, as_version=4)
        execute_notebook(notebook)
        freeze_outputs(notebook)
        nbformat.write(notebook, path)
        print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
