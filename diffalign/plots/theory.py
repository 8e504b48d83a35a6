"""Figures of Theorem 1: the sequence p_d, where it is positive, and how finite runs compare."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale, unlabel_rgb
from plotly.subplots import make_subplots

from diffalign import theory
from diffalign.experiments.boundaries import compute_boundary_lines
from diffalign.experiments.trials import Setting
from diffalign.plots.style.curves import (
    build_measured_curve,
    build_rate_axis,
    build_reference_curve,
)
from diffalign.plots.style.theme import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    PROBABILITY_SCALE,
    THEORY_COLOUR,
    apply_theme,
    create_figure,
)
from diffalign.plots.sweeps import build_boundary_traces
from diffalign.theory import FIGURE_3, REMARK_4

P_D = "p<sub>d</sub>"
SEQUENCE_LENGTH = 11
# The labels of curves closer than this would overlap.
MIN_LABEL_GAP = 0.04
SIZE_SCALE = ["#e0a010", "#5ec962", "#21918c", "#3b6fd0"]
SIZE_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "star")
# With fewer trials, the confidence band would cover the other curves.
MIN_BAND_TRIALS = 3
MIN_VERTICES = 200


def build_sequence_table(lam: float, s: float, q: float, eps: float) -> pd.DataFrame:
    """Return the first terms of p_d, at these parameters and at the paper's two examples."""
    parameters = {"lam": lam, "s": s, "q": q, "eps": eps}
    examples: dict[str, Any] = {"p_d": parameters, "figure_3": FIGURE_3, "remark_4": REMARK_4}
    columns = {
        name: theory.p_sequence(**values, length=SEQUENCE_LENGTH)
        for name, values in examples.items()
    }
    return pd.DataFrame({"d": range(SEQUENCE_LENGTH), **columns})


def sequence_figure(lam: float, s: float, q: float, eps: float, *, height: int = 330) -> go.Figure:
    """Plot p_d and its limit, with the paper's Fig. 3 and Remark 4.

    Parameters
    ----------
    lam, s, q, eps : as for `theory.p_sequence`.
    height : in pixels.

    Returns
    -------
    plotly.graph_objects.Figure

    Raises
    ------
    InputError
        If a parameter is out of range.
    """
    table, limit = build_sequence_table(lam, s, q, eps), theory.p_limit(lam, s, q, eps)
    d = table["d"]
    return create_figure(
        build_reference_curve(d, table["figure_3"], "Fig. 3", AMBER, "dot"),
        build_reference_curve(d, table["remark_4"], "Remark 4", GREEN, "dashdot"),
        build_reference_curve(
            [0, SEQUENCE_LENGTH - 1], [limit] * 2, f"limit {limit:.4f}", GREY, line_width=1.5
        ),
        build_reference_curve(
            d, table["p_d"], P_D, THEORY_COLOUR, "solid", mode="lines+markers", marker_size=8
        ),
        height=height,
        meta={"lam": lam, "s": s, "q": q, "eps": eps},
        xaxis={"title": "d, the levels climbed", "dtick": 1},
        yaxis={"title": P_D, "rangemode": "tozero"},
    )


def build_step_table(lam: float, s: float, q: float, eps: float) -> pd.DataFrame:
    """Tabulate the map from p_(d − 1) to p_d."""
    p = np.linspace(0, 1, 201)
    power = theory.assumed_power(lam, s, q, eps)
    return pd.DataFrame({"p": p, "next_p": theory.compute_p_step(p, lam * s * q, power)})


def build_cobweb_figure(
    lam: float, s: float, q: float, eps: float, *, height: int = 330
) -> go.Figure:
    """Plot the recursion as a cobweb diagram."""
    step, sequence = (
        build_step_table(lam, s, q, eps),
        theory.p_sequence(lam, s, q, eps, SEQUENCE_LENGTH),
    )
    staircase = np.repeat(np.append(0, sequence), 2)
    axis_range = [0, min(1.02, max(1.3 * sequence[-1], 0.05))]
    return create_figure(
        build_reference_curve([0, 1], [0, 1], "no gain", GREY, "dot"),
        build_reference_curve(step["p"], step["next_p"], "one level up", BLUE, "solid"),
        build_reference_curve(
            staircase[:-1], staircase[1:], "the climb", THEORY_COLOUR, "solid", line_width=2
        ),
        height=height,
        meta={"lam": lam, "s": s, "q": q, "eps": eps},
        xaxis={"title": "p<sub>d − 1</sub>, a child's chance", "range": axis_range},
        yaxis={"title": f"{P_D}, its parent's chance", "range": axis_range},
    )


def build_limit_table(lam: float, eps: float) -> pd.DataFrame:
    """Tabulate the limit of p_d on a grid of s and q."""
    axis = np.arange(1, 101) / 100
    s, q = np.meshgrid(axis, axis)
    limit = theory.compute_p_limit_map(lam, axis, axis, eps)
    return pd.DataFrame({"s": s.ravel(), "q": q.ravel(), "limit": limit.ravel()})


def region_figure(lam: float, s: float, q: float, eps: float, *, height: int = 400) -> go.Figure:
    """Plot the limit of p_d over s and q, with the two boundaries of Theorem 1.

    Parameters
    ----------
    lam, eps : as for `theory.p_sequence`.
    s, q : the point to mark.
    height : in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    grid = build_limit_table(lam, eps).pivot(index="q", columns="s", values="limit")
    axis = grid.columns.tolist()
    axis_range = {"range": [0.005, 1.005], "showgrid": True}
    return create_figure(
        go.Heatmap(
            x=axis,
            y=axis,
            z=grid.where(grid > 0).to_numpy(np.float32),
            zmin=0,
            zmax=1,
            hoverongaps=False,
            colorscale=PROBABILITY_SCALE,
            colorbar={"title": f"limit of {P_D}", "thickness": 12},
            hovertemplate="s = %{x}, q = %{y}: %{z:.3f}<extra></extra>",
        ),
        *build_boundary_traces(compute_boundary_lines(Setting(lam=lam), "s", axis, "q", axis)),
        go.Scatter(
            x=[s],
            y=[q],
            name="your s and q",
            mode="markers",
            cliponaxis=False,
            marker={
                "size": 16,
                "symbol": "star",
                "color": "white",
                "line": {"color": "black", "width": 1},
            },
        ),
        height=height,
        meta={"lam": lam, "s": s, "q": q, "eps": eps},
        xaxis={"title": "s, how alike the networks are", **axis_range},
        yaxis={"title": "q, the chance of spreading", **axis_range},
    )


def build_shortfall_figure(table: pd.DataFrame, *, height: int = 330) -> go.Figure:
    """Plot `compute_supported_bounds`: the theorem's bound, and those at the measured powers."""
    *shallower, (l, chosen) = table.groupby("l")
    labels, background_traces = [], []
    label_heights = [chosen["supported"].iloc[0]]
    for other_l, rows in reversed(shallower):
        root = rows["supported"].iloc[0]
        if min(abs(root - other) for other in label_heights) > MIN_LABEL_GAP:
            label_heights.append(root)
            background_traces.append(
                build_reference_curve(
                    rows["depth"],
                    rows["supported"],
                    f"l = {other_l}",
                    GREY,
                    "solid",
                    showlegend=False,
                    line_width=1.5,
                )
            )
            labels.append(
                {
                    "text": f"l = {other_l}",
                    "x": 0,
                    "y": root,
                    "xanchor": "right",
                    "showarrow": False,
                }
            )
    y_max = max(1.1 * table[["bound", "supported_high"]].max(axis=None), 0.1)
    return create_figure(
        *background_traces,
        *build_measured_curve(
            chosen, "depth", "supported", f"at the measured rates, l = {l}", AMBER
        ),
        build_reference_curve(
            chosen["depth"], chosen["bound"], "the theorem's", THEORY_COLOUR, mode="lines+markers"
        ),
        height=height,
        annotations=labels,
        xaxis={"title": "depth in the cascade", "tickformat": "d"},
        yaxis=build_rate_axis(f"bound {P_D}", range=[-0.05 * y_max, y_max]),
    )


def scaling_figure(table: pd.DataFrame, rate: str = "correct", *, height: int = 360) -> go.Figure:
    """Plot the measured rate and p_d by depth, with one panel per method and one line per n.

    Parameters
    ----------
    table : the result of `scaling.rates_by_depth`.
    rate : "correct", "missing" or "wrong".
    height : in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    methods, sizes = table["method"].unique().tolist(), sorted(table["n"].unique())
    shades = sample_colorscale(SIZE_SCALE, np.linspace(0, 1, len(sizes)).tolist())
    colours = ["#" + bytes(map(round, unlabel_rgb(shade))).hex() for shade in shades]
    figure = make_subplots(1, len(methods), shared_yaxes=True, horizontal_spacing=0.03)
    sizes_in_legend, y_max = set(), 1.0 if rate == "correct" else 0.05
    for (method, n), rows in table.groupby(["method", "n"]):
        k, name, column = sizes.index(n), f"n = {n:,}", methods.index(method) + 1
        # Omit the deepest levels, where the rates rest on fewer than MIN_VERTICES vertices.
        rows = rows[rows["bound"].notna() | (rows["vertices"] >= MIN_VERTICES)]
        traces = build_measured_curve(
            rows, "depth", rate, name, colours[k], showlegend=n not in sizes_in_legend,
            marker={"symbol": SIZE_SYMBOLS[k % len(SIZE_SYMBOLS)], "size": 6}, legendrank=k,
        )  # fmt: skip
        if rows["trials"].max() < MIN_BAND_TRIALS:
            del traces[0]
        if rate == "correct":
            bound = build_reference_curve(
                rows["depth"], rows["bound"], name, colours[k], showlegend=False
            )
            traces.append(bound.update(line_width=1.5))
        figure.add_traces(traces, rows=1, cols=column)
        figure.update_xaxes(title=f"<b>{method}</b>, by depth", col=column)
        sizes_in_legend.add(n)
        y_max = max(y_max, rows[rate].max())
    if rate == "correct":
        figure.add_trace(build_reference_curve([0], [0], f"{P_D} at that n", GREY, line_width=1.5))
    figure.update_yaxes(build_rate_axis(range=[-0.03 * y_max, 1.03 * y_max]))
    return apply_theme(figure, height=height, yaxis_title=rate)
