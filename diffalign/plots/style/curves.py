"""Traces for charts of rates: measured curves with intervals, and theoretical references."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from diffalign.plots.style.theme import Trace, apply_opacity


def build_rate_axis(title: str | None = None, **properties: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "tickformat": ".0%", "range": [-0.03, 1.03], **properties}


def build_measured_curve(
    table: pd.DataFrame, x: str, rate: str, name: str, colour: str, **style: Any
) -> list[go.Scatter]:
    """Return the 95% band and the line of column `rate` against column `x`."""
    band, line = map(go.Scatter, build_measured_traces(table, x, rate, name, colour))
    return [band, line.update(**style)]


def build_reference_curve(
    x: ArrayLike, y: ArrayLike, name: str, colour: str, dash: str = "dash", **style: Any
) -> go.Scatter:
    """Return a theoretical curve as a dashed line."""
    return go.Scatter(build_reference_trace(x, y, name, colour, dash)).update(**style)


def build_measured_traces(
    table: pd.DataFrame, x: str, rate: str, name: str, colour: str
) -> tuple[Trace, Trace]:
    """Return `build_measured_curve` as plain dicts, for `create_unvalidated_figure`."""
    is_measured = table[rate].notna().to_numpy()
    columns = (x, rate, f"{rate}_low", f"{rate}_high")
    x_values, value, low, high = (table[column].to_numpy()[is_measured] for column in columns)
    band = {
        "x": np.append(x_values, x_values[::-1]), "y": np.append(low, high[::-1]), "mode": "none",
        "fill": "toself", "fillcolor": apply_opacity(colour, 0.14), "hoverinfo": "skip",
        "showlegend": False, "legendgroup": name,
    }  # fmt: skip
    line = {
        "x": x_values, "y": value, "name": name, "legendgroup": name, "mode": "lines+markers",
        "line": {"color": colour, "width": 2.5}, "marker": {"size": 7},
        "text": [f"{a:.1%} to {b:.1%}" for a, b in zip(low, high, strict=True)],
        "hovertemplate": "%{x}: %{y:.1%} (%{text})",
    }  # fmt: skip
    return band, line


def build_reference_trace(x: ArrayLike, y: ArrayLike, name: str, colour: str, dash: str) -> Trace:
    """Return `build_reference_curve` as a plain dict, for `create_unvalidated_figure`."""
    return {
        "x": x, "y": y, "name": name, "legendgroup": name, "mode": "lines",
        "line": {"color": colour, "dash": dash, "width": 2.5}, "hovertemplate": "%{x}: %{y:.4f}",
    }  # fmt: skip
