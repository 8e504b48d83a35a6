"""Plot measured thresholds as a boundary, with λsq = 1 and Otter's line.

Each clickable marker has the customdata [series index, x, threshold].
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from diffalign.experiments.boundaries import GROWTH, OTTER, compute_boundary_lines
from diffalign.experiments.execution.plan import LOG_SCALE_AXES
from diffalign.experiments.grid import Grid
from diffalign.experiments.statistics.crossing import MIN_TRIALS
from diffalign.experiments.threshold import format_threshold
from diffalign.experiments.threshold_study import CENTRE, STUDY_AXES, select_axis_rows
from diffalign.experiments.trials import Setting
from diffalign.options import SEARCH_RANGES
from diffalign.plots.style.curves import build_reference_curve
from diffalign.plots.style.theme import AMBER, BLUE, GREEN, GREY, create_figure
from diffalign.plots.sweeps import (
    AXIS_LABELS,
    build_parameter_axis,
    describe_trials,
    get_series_style,
    sample_axis,
    split_series,
)

_THEORY_DASHES = {GROWTH: "solid", OTTER: "dashdot"}
_CLASS_STYLES = ((GREEN, "circle"), (BLUE, "square"), (AMBER, "diamond"))


def build_boundary_figure(table: pd.DataFrame, grid: Grid, height: int = 360) -> go.Figure:
    """Plot `find_threshold`'s table along the grid's axis, or as one point in the s–q plane."""
    first = table.iloc[0]
    other = "q" if first["of"] == "s" else "s"
    x, xs = grid.axes[0] if grid.axes else (other, tuple(np.linspace(*SEARCH_RANGES[other], 20)))
    traces = [
        trace
        for number, (method, criteria, rows) in enumerate(split_series(table))
        for trace in _build_threshold_traces(
            rows, x, number, **get_series_style(method, criteria, grid)
        )
    ]
    figure = _add_theory_lines(traces, table, grid.fixed, x, xs, height)
    return figure.update_layout(
        meta=grid.get_fixed_parameters(first["of"]) | describe_trials(table)
    )


def _add_theory_lines(
    traces: Sequence[go.Scatter],
    table: pd.DataFrame,
    fixed: Setting,
    x: str,
    xs: Sequence[Any],
    height: int,
) -> go.Figure:
    """Return a figure of `traces`, with the theory's boundaries that intersect its plane."""
    of, bottom, top, share = table.iloc[0][["of", "from", "to", "share"]]
    lines = compute_boundary_lines(fixed, x, sample_axis(x, xs), of, sample_axis(of, (bottom, top)))
    theory = [
        build_reference_curve(*lines[name], name, GREY, dash, hoverinfo="name", hovertemplate=None)
        for name, dash in _THEORY_DASHES.items()
        if name in lines
    ]
    axis: dict[str, Any] = {"title": f"{AXIS_LABELS[of]} at which {share:.0%} are matched"}
    if of in LOG_SCALE_AXES:
        axis |= {"type": "log", "tickvals": 2 ** np.arange(21), "tickformat": ",d"}
        bottom, top = np.log10([bottom, top])
    margin = 0.04 * (top - bottom)
    return create_figure(
        *traces, *theory, height=height, showlegend=True, hovermode="closest",
        xaxis=build_parameter_axis(x, xs, cells=False),
        yaxis=axis | {"range": [bottom - margin, top + margin]},
    )  # fmt: skip


def _build_threshold_traces(
    rows: pd.DataFrame, x: str, number: int, name: str, colour: str, **style: Any
) -> list[go.Scatter]:
    """Return a line of thresholds with error bars, and triangles where the share is not reached."""
    rows = rows[rows["trials"] >= MIN_TRIALS].sort_values(x)
    value, low, high = (rows[f"threshold{end}"].fillna(rows["to"]) for end in ("", "_low", "_high"))
    line = go.Scatter(
        x=rows[x], y=rows["threshold"].tolist(), name=name, legendgroup=name, mode="lines+markers",
        line={"color": colour, "width": 2.5}, marker={"color": colour, "size": 8},
        error_y={"array": high - value, "arrayminus": value - low, "thickness": 1.5, "width": 3},
        customdata=[[number, *point] for point in zip(rows[x], value, strict=True)],
        text=[f"{row['of']}: {format_threshold(row)}" for row in rows.to_dict("records")],
        hovertemplate=f"{AXIS_LABELS[x]} = %{{x}}<br>%{{text}}",
    ).update(**style)  # fmt: skip
    unreached = go.Scatter(line).update(
        y=value.where(rows["threshold"].isna()).tolist(), mode="markers", showlegend=False,
        marker={"symbol": "triangle-up-open", "size": 12, "line_width": 2},
    )  # fmt: skip
    return [line, unreached]


def build_study_figure(study: pd.DataFrame, axis: str, height: int = 360) -> go.Figure:
    """Plot the saved study along n or q, with one boundary per number of classes."""
    table, traces = select_axis_rows(study, axis), []
    for number, (classes, rows) in enumerate(table.groupby("classes")):
        name = "shape alone" if classes == 1 else f"{classes} classes"
        colour, symbol = _CLASS_STYLES[number]
        traces += _build_threshold_traces(rows, axis, number, name, colour, marker_symbol=symbol)
    figure = _add_theory_lines(traces, table, CENTRE, axis, STUDY_AXES[axis], height)
    fixed_parameters = Grid(
        ((axis, STUDY_AXES[axis]),), CENTRE, (CENTRE.aligner,)
    ).get_fixed_parameters("s")
    return figure.update_layout(
        meta=fixed_parameters | {"method": CENTRE.method} | describe_trials(table)
    )
