"""The palette and the base layout of every figure.

The colours follow Okabe and Ito's set for colour-blind readers, at a lightness that shows on both
white and near-black. Figures set no colour for text, grids or paper, so the dashboard's light or
dark theme fills those in.
"""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import plotly.graph_objects as go

type Trace = dict[str, Any]

BLUE = "#2386cc"
VERMILION = "#e2571e"
GREEN = "#0aa67a"
AMBER = "#e0a010"
PURPLE = "#b865b0"
SKY = "#56b4e9"
GREY = "#8d96a3"
FAINT = "rgba(141,150,163,0.35)"

CORRECT_COLOUR, MISSING_COLOUR, WRONG_COLOUR = BLUE, GREY, VERMILION
# In the order of `aligners.score.STATUS_NAMES`. Symbols encode the status redundantly.
STATUS_COLOURS = (CORRECT_COLOUR, MISSING_COLOUR, WRONG_COLOUR, FAINT, AMBER)
STATUS_SYMBOLS = ("circle", "circle-open", "x", "circle", "square")
METHOD_COLOURS = {"published": AMBER, "finite-size": BLUE, "posterior": GREEN}
THEORY_COLOUR = PURPLE
UPPER_BOUND_COLOUR = AMBER
# From probability 0 to 1. Viridis is monotonic under every kind of colour blindness.
PROBABILITY_SCALE = ["#5b3a8c", "#3b5f9e", "#21918c", "#5ec962", "#e8cf1c"]

# The dashboard paints a trace with this property on a canvas. Elsewhere it has no effect.
ON_CANVAS: Trace = {"meta": "canvas"}

_AXIS = {"automargin": True, "zeroline": False, "gridcolor": "rgba(141,150,163,0.2)"}
_COLOURWAY = [BLUE, VERMILION, GREEN, AMBER, PURPLE, SKY, GREY]
_BASE_LAYOUT = {
    "template": {"layout": {"colorway": _COLOURWAY, "xaxis": _AXIS, "yaxis": _AXIS}},
    "margin": {"l": 8, "r": 8, "t": 30, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    "hoverlabel": {"align": "left"},
    "modebar": {"orientation": "v"},  # Along the top it would cover the legend.
}


def create_figure(*traces: Any, height: int = 360, **layout: Any) -> go.Figure:
    """Return a figure with the base layout, updated with `layout`."""
    return go.Figure(list(traces), _BASE_LAYOUT).update_layout(height=height, **layout)


def create_unvalidated_figure(
    traces: Iterable[Trace], *, frames: Sequence[dict[str, Any]] = (), **layout: Any
) -> go.Figure:
    """Return `create_figure` of plain dicts, for figures that are rebuilt at each slider move.

    Plotly's validation takes ten times as long as building the figure, so only the tests run it.
    Nothing is merged or expanded: write `legend={"x": 0}`, never `legend_x=0`.
    """
    specification = {"data": list(traces), "layout": _BASE_LAYOUT | layout, "frames": list(frames)}
    return go.Figure(specification, _validate=False)


def apply_theme(figure: go.Figure, *, height: int = 360, **layout: Any) -> go.Figure:
    """Apply the base layout to an existing figure, such as one from `make_subplots`."""
    return figure.update_layout(_BASE_LAYOUT, overwrite=True).update_layout(height=height, **layout)


def build_fixed_margins(top: int, left: int = 0, bottom: int = 0, **legend: Any) -> dict[str, Any]:
    """Return a layout that avoids Plotly's second rendering pass for automatic margins."""
    return {
        "margin": {"l": left, "r": 0, "t": top, "b": bottom, "autoexpand": False},
        "legend": {
            "orientation": "h", "x": 0.5, "xanchor": "center", "y": 1, "yref": "container",
            "yanchor": "top", "bgcolor": apply_opacity(GREY, 0), **legend,
        },
    }  # fmt: skip


def build_hidden_axis(**properties: Any) -> dict[str, Any]:
    """Return the layout of an invisible axis, for drawings of trees and graphs."""
    return {"visible": False, **properties}


def apply_opacity(colour: str, opacity: float) -> str:
    """Return a `#rrggbb` colour as `rgba(...)` with this `opacity`."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def escape_plotly_text(label: object, max_length: int = 40) -> str:
    """Truncate user text to `max_length`, and escape it so that Plotly shows it literally."""
    text = str(label)
    text = text if len(text) <= max_length else text[: max_length - 1] + "…"
    # Plotly would read %{…} as a template, and text between dollar signs as TeX.
    return escape(text, quote=False).replace("%", "&#37;").replace("$", "&#36;")
