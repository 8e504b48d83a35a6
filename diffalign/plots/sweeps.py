"""Plot a sweep's pooled rates as curves or heat maps, with the theory's boundaries.

Each clickable marker has the customdata [series index, x] or [series index, x, y].
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from diffalign.experiments.boundaries import (
    GROWTH,
    OTTER,
    compute_boundary_lines,
    compute_crossings,
)
from diffalign.experiments.execution.plan import LOG_SCALE_AXES, generate_axis_values
from diffalign.experiments.grid import Grid
from diffalign.formatting import format_count
from diffalign.plots.style.curves import (
    build_measured_curve,
    build_rate_axis,
    build_reference_curve,
)
from diffalign.plots.style.theme import (
    BLUE,
    GREEN,
    GREY,
    METHOD_COLOURS,
    PROBABILITY_SCALE,
    SKY,
    THEORY_COLOUR,
    VERMILION,
    apply_theme,
    create_figure,
    escape_plotly_text,
)
from diffalign.theory import depth_bounds

AXIS_LABELS = {
    "n": "n", "lam": "λ", "s": "s", "q": "q", "l": "l", "d_max": "d_max",
    "log_threshold": "log threshold", "error_rate": "error rate", "classes": "classes",
    "delay": "delay", "max_size": "max size", "unreported": "unreported", "horizon": "horizon",
    "cascades": "cascades", "known_matches": "known matches",
}  # fmt: skip
RATE_LABELS = {
    "correct": "correct",
    "wrong": "wrong",
    "precision": "precision",
    "best_guess": "best guess",
    "root": "root correct",
    "global_correctness": "global correctness",
}
# The rates that can also be shown as a share of n, under their name with the suffix `_of_n`.
RATES_OF_N = ("correct", "best_guess")
_PLOTTED_RATES = RATE_LABELS | {f"{name}_of_n": f"{RATE_LABELS[name]}, of n" for name in RATES_OF_N}
# The name, dash and marker for each step of the ablation.
_CRITERIA = {
    "C1": ("Criterion 1 alone", "dot", "triangle-up"),
    "C1+2+3": ("Criteria 1–3", "dash", "square"),
    "C1+2+3+4": ("", "solid", "circle"),
}
_ABLATION_COLOURS = {"C1": VERMILION, "C1+2+3": GREEN}
_FUNCTION_COLOURS = (VERMILION, SKY, THEORY_COLOUR, GREY)
_BOUNDARY_STYLES = {GROWTH: (VERMILION, "solid"), OTTER: (BLUE, "dash")}
MAX_COLUMNS = 3
LINE_POINT_COUNT = 80


class _Series(NamedTuple):
    """One curve or heat map: the column `rate` of `rows`. `method_index` indexes `split_series`."""

    method_index: int
    rows: pd.DataFrame
    rate: str
    style: dict[str, Any]


def build_sweep_figure(
    summary: pd.DataFrame, grid: Grid, rate: str, height: int = 360
) -> go.Figure:
    """Plot curves for a grid with one axis, or heat maps for two."""
    (x, xs), *second = grid.axes
    if second:
        figure = _build_heatmaps(summary, x, xs, *second[0], rate, grid, height)
    else:
        figure = _build_curves(summary, x, xs, rate, grid, height)
    iterations = {"bound_iterations": max(summary["bound_iterations"].tolist(), default=0) or None}
    metadata = grid.get_fixed_parameters() | iterations | describe_trials(summary, grid)
    return figure.update_layout(meta=metadata)


def describe_trials(table: pd.DataFrame, grid: Grid | None = None) -> dict[str, Any]:
    """Return the caption's trials per point, as a range if they differ, and the seed if known.

    Only trials that ran are counted. A point of `grid` with no row in `table` has none.
    """
    counts = table["trials"].tolist()
    if grid and len(table) < grid.point_count * max(len(split_series(table)), len(grid.methods), 1):
        counts.append(0)
    low, high = min(counts), max(counts)
    metadata = {"trials": high if low == high else f"{low:,} to {high:,} ({sum(counts):,} in all)"}
    return metadata | ({"seed": int(table["seed"].iloc[0])} if "seed" in table else {})


def split_series(summary: pd.DataFrame) -> list[tuple[str, str, pd.DataFrame]]:
    """Return the method, criteria and rows of each curve or heat map."""
    groups = summary.groupby(["method", "criteria"])
    return [(method, criteria, rows) for (method, criteria), rows in groups]


def _list_plotted_series(summary: pd.DataFrame, rate: str, grid: Grid) -> list[_Series]:
    """Return each method's series, then the upper bound for each distinct set of vertices."""
    bound = "upper_bound_of_n" if rate.endswith("_of_n") else "upper_bound"
    partial_methods = [method.name for method in grid.methods if method.uses_criteria]
    methods, bounds = [], {}
    for index, (method, criteria, rows) in enumerate(split_series(summary)):
        methods.append(_Series(index, rows, rate, get_series_style(method, criteria, grid)))
        if rate.removesuffix("_of_n") in RATES_OF_N and rows[bound].notna().any():
            is_partial = method in partial_methods and bound == "upper_bound"
            style = {
                "name": "upper bound, to depth d_max + 1" if is_partial else "upper bound",
                "colour": THEORY_COLOUR, "line_dash": "dot" if is_partial else "dash",
                "marker": {"symbol": "triangle-down", "size": 9},
            }  # fmt: skip
            bounds[is_partial] = _Series(index, rows, bound, style)
    return [*methods, *bounds.values()]


def build_crossing_traces(crossings: Mapping[str, float], xs: Iterable[float]) -> list[go.Scatter]:
    """Return a vertical line for each boundary within the range of `xs`."""
    return [
        build_reference_curve(
            [x, x], [0, 1], name, GREY, "solid" if name == GROWTH else "dashdot", hoverinfo="name+x"
        )
        for name, x in crossings.items()
        if min(xs) <= x <= max(xs)
    ]


def _build_curves(
    summary: pd.DataFrame, x: str, xs: Sequence[Any], rate: str, grid: Grid, height: int
) -> go.Figure:
    """Plot `rate` against `x`, whose planned values are `xs`."""
    traces, fixed = [], grid.fixed
    for series in _list_plotted_series(summary, rate, grid):
        rows = series.rows.dropna(subset=series.rate).sort_values(x)
        customdata = [[series.method_index, value] for value in rows[x]]
        traces += build_measured_curve(rows, x, series.rate, **series.style, customdata=customdata)
    # Theorem 1 is about the root of a single cascade.
    if rate == "root" and x != "cascades" and fixed.cascades == 1:
        line_xs = sample_axis(x, xs)
        settings = [replace(fixed, **{x: value}) for value in line_xs]
        bound = [depth_bounds(each.n, each.lam, each.s, each.q, each.d_max)[0] for each in settings]
        traces.append(build_reference_curve(line_xs, bound, "p<sub>d</sub>", THEORY_COLOUR))
    traces += build_crossing_traces(compute_crossings(fixed, x), xs)
    return create_figure(
        *traces,
        height=height,
        showlegend=True,
        xaxis=build_parameter_axis(x, xs, cells=False),
        yaxis=build_rate_axis(_PLOTTED_RATES[rate]),
    )


def _build_heatmaps(
    summary: pd.DataFrame, x: str, xs: Sequence[Any], y: str, ys: Sequence[Any], rate: str,
    grid: Grid, height: int,
) -> go.Figure:  # fmt: skip
    """Plot a heat map of `rate` per series. Cells with no trials are empty."""
    panels = _list_plotted_series(summary, rate, grid) or [_Series(0, summary, rate, {"name": ""})]
    columns = min(len(panels), MAX_COLUMNS)
    rows = math.ceil(len(panels) / columns)
    figure = make_subplots(
        rows, columns, shared_yaxes=True, horizontal_spacing=0.025, vertical_spacing=0.25 / rows
    )
    lines = compute_boundary_lines(grid.fixed, x, sample_axis(x, xs), y, sample_axis(y, ys))
    for index, panel in enumerate(panels):
        row, column = index // columns + 1, index % columns + 1
        z = panel.rows.pivot(index=y, columns=x, values=panel.rate).reindex(index=ys, columns=xs)
        heatmap = go.Heatmap(
            x=_compute_cell_edges(x, xs), y=_compute_cell_edges(y, ys), z=z.to_numpy(float),
            coloraxis="coloraxis", hoverinfo="skip", xgap=1, ygap=1,
        )  # fmt: skip
        traces = [
            heatmap,
            *build_boundary_traces(lines, index == 0),
            _build_hover_trace(panel.rows, x, y, panel.rate, panel.method_index),
        ]
        figure.add_traces(traces, rows=row, cols=column)
        title = f"{AXIS_LABELS[x]}<br><b>{panel.style['name']}</b>"
        figure.update_xaxes(
            build_parameter_axis(x, xs) | {"title": title, "showgrid": False}, row=row, col=column
        )
    figure.update_yaxes(build_parameter_axis(y, ys) | {"title": None, "showgrid": False})
    figure.update_yaxes(title=AXIS_LABELS[y], col=1)
    # Scale the colours to the highest rate, so that low rates stay distinguishable.
    values = np.concatenate([panel.rows[panel.rate].dropna().to_numpy(float) for panel in panels])
    colour_max = max(0.1, np.ceil(10 * values.max(initial=0)) / 10)
    colour_axis = {"colorscale": PROBABILITY_SCALE, "cmin": 0, "cmax": colour_max}
    colour_bar = {
        "title": {"text": _PLOTTED_RATES[rate], "side": "right"},
        "tickformat": ".0%",
        "thickness": 12,
    }
    return apply_theme(
        figure, height=height * rows, hovermode="closest", hoverdistance=80, showlegend=True,
        coloraxis=colour_axis | {"colorbar": colour_bar},
    )  # fmt: skip


def build_boundary_traces(
    lines: Mapping[str, tuple[Sequence[float], Sequence[float]]], in_legend: bool = True
) -> Iterator[go.Scatter]:
    """Yield lines with a white outline, which contrast with every colour of a heat map."""
    for name, (xs, ys) in lines.items():
        colour, dash = _BOUNDARY_STYLES.get(name, (GREEN, "dot"))
        outline = {"line_width": 5, "showlegend": False, "hoverinfo": "skip"}
        yield build_reference_curve(xs, ys, name, "rgba(255,255,255,0.85)", "solid", **outline)
        yield build_reference_curve(
            xs, ys, name, colour, dash, showlegend=in_legend, hoverinfo="skip", hovertemplate=None
        )


def _build_hover_trace(
    cells: pd.DataFrame, x: str, y: str, rate: str, method_index: int
) -> go.Scatter:
    """Return transparent markers for hover and click events, which a heat map does not emit."""
    columns = [x, y, "trials", rate, f"{rate}_low", f"{rate}_high"]
    text = [
        f"{AXIS_LABELS[x]} = {x_value:g}, {AXIS_LABELS[y]} = {y_value:g}<br>"
        + (
            "nothing to count"
            if math.isnan(value)
            else f"<b>{value:.1%}</b> ({low:.1%} to {high:.1%})"
        )
        + f"<br>{format_count(trials, 'trial')}"
        for x_value, y_value, trials, value, low, high in cells[columns].itertuples(index=False)
    ]
    return go.Scatter(
        x=cells[x], y=cells[y], mode="markers", marker={"color": "rgba(0,0,0,0)", "size": 8},
        customdata=[[method_index, *point] for point in zip(cells[x], cells[y], strict=True)],
        text=text, hovertemplate="%{text}<extra></extra>", showlegend=False,
        hoverlabel={"bgcolor": "#2b3440", "font": {"color": "white"}},
    )  # fmt: skip


def get_series_style(method: str, criteria: str, grid: Grid) -> dict[str, Any]:
    """Return the name, colour, dash and marker of a curve."""
    custom_names = [each.name for each in grid.methods if not each.built_in]
    colours = METHOD_COLOURS | dict(zip(custom_names, cycle(_FUNCTION_COLOURS), strict=False))
    ablations = _ABLATION_COLOURS if len(grid.methods) == 1 else {}
    _, dash, symbol = _get_criteria_style(criteria)
    return {
        "name": _format_series_name(method, criteria),
        "colour": ablations.get(criteria, colours[method]),
        "line_dash": dash, "marker": {"symbol": symbol, "size": 9},
    }  # fmt: skip


def _get_criteria_style(criteria: str) -> tuple[str, str, str]:
    return _CRITERIA.get(criteria, (criteria, "longdash", "diamond"))


def _format_series_name(method: str, criteria: str) -> str:
    return ", ".join(filter(None, (escape_plotly_text(method), _get_criteria_style(criteria)[0])))


def _compute_cell_edges(name: str, values: Sequence[Any]) -> np.ndarray:
    """Return the cell edges, at the midpoints between `values`."""
    centres = np.log(values) if name in LOG_SCALE_AXES else np.array(values, dtype=float)
    gaps = (
        np.diff(centres)
        if len(values) > 1
        else np.array([1 if isinstance(values[0], int) else 0.1])
    )
    edges = np.concatenate([centres[:1] - gaps[0] / 2, centres + np.append(gaps, gaps[-1]) / 2])
    return np.exp(edges) if name in LOG_SCALE_AXES else edges


def _subdivide_range(name: str, values: Sequence[Any]) -> Sequence[Any]:
    spacing = np.geomspace if name in LOG_SCALE_AXES else np.linspace
    return spacing(values[0], values[-1], 12).tolist() if len(values) > 1 else values


def sample_axis(name: str, values: Sequence[Any]) -> list[Any]:
    """Return the values at which a theoretical line is evaluated along an axis."""
    return generate_axis_values(name, min(values), max(values), LINE_POINT_COUNT)


def build_parameter_axis(name: str, values: Sequence[Any], *, cells: bool = True) -> dict[str, Any]:
    """Return an axis layout, padded by half a cell, or by a marker if `cells` is false."""
    limits = _compute_cell_edges(name, values if cells else _subdivide_range(name, values))[[0, -1]]
    axis = {"title": AXIS_LABELS[name], "range": limits}
    if name in LOG_SCALE_AXES:
        axis |= {"type": "log", "range": np.log10(limits), "tickvals": values, "tickformat": ",d"}
    elif isinstance(values[0], int):
        axis["tickvals"] = values
    return axis
