"""Figures of the tree correlation test, on ideal Galton–Watson pairs."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from diffalign.formatting import format_log_ratio
from diffalign.model.cascade import Cascade
from diffalign.model.galton_watson import TreePairs
from diffalign.plots.layout.tidy import build_segments, compute_tidy_positions
from diffalign.plots.style.curves import (
    build_measured_curve,
    build_rate_axis,
    build_reference_curve,
)
from diffalign.plots.style.theme import (
    AMBER,
    BLUE,
    GREY,
    THEORY_COLOUR,
    VERMILION,
    apply_opacity,
    build_hidden_axis,
    create_figure,
)

MAX_DRAWN_VERTICES = 130
BIN_COUNT = 44
# log L ranges from slightly negative to hundreds, so its axis has an asinh scale.
ASINH_LINEAR_WIDTH = 3.0
TICKS = (-1000, -100, -30, -10, -3, 0, 3, 10, 30, 100, 300, 1000, 10_000)


def get_drawn_depth(pair: TreePairs) -> int:
    """Return the largest depth at which both trees have at most `MAX_DRAWN_VERTICES`."""
    height = max(pair.tree.height, pair.other.height)
    legible_depths = (
        depth
        for depth in range(height, 1, -1)
        if max(pair.tree.count_to_depth(depth), pair.other.count_to_depth(depth))
        <= MAX_DRAWN_VERTICES
    )
    return next(legible_depths, min(height, 1))


def build_pair_table(pair: TreePairs) -> pd.DataFrame:
    """Return a table with a row for each vertex of the two trees."""
    sides = {"cascade": (pair.tree, pair.shared), "network": (pair.other, pair.other_shared)}
    return pd.concat(
        pd.DataFrame({"side": side, "vertex": tree.labels, "parent": tree.parent, "shared": shared})
        for side, (tree, shared) in sides.items()
    )


def pair_figure(pair: TreePairs, *, height: int = 340) -> go.Figure:
    """Draw the top levels of two trees, mirrored, with their intersection tree marked.

    Parameters
    ----------
    pair : one pair of Galton–Watson trees.
    height : the figure's height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    depth = get_drawn_depth(pair)
    # Ordering both trees' shared children alike makes the intersection tree a true reflection.
    rank = np.where(pair.other_shared, np.arange(len(pair.other)), len(pair.other))
    sides = (
        (pair.tree, np.where(pair.shared, pair.partner, len(pair.other)), 1, "cascade side"),
        (pair.other, rank, -1, "network side"),
    )
    traces: list[go.Scatter] = []
    labels = []
    for tree, order, direction, name in sides:
        truncated = tree.truncate(depth)
        ordered = _sort_siblings(truncated, order[: len(truncated)])
        shared = order[np.asarray(ordered.labels)] < len(pair.other)
        traces += _draw_tree(ordered, shared, direction)
        labels.append(
            {"text": name, "x": 0, "y": 0.35 * direction, "xanchor": "left", "showarrow": False}
        )
    y_limit = depth + 0.7
    return create_figure(
        *traces,
        height=height,
        annotations=labels,
        showlegend=False,
        margin={"t": 4, "b": 4},
        xaxis=build_hidden_axis(range=[-0.02, 1.02]),
        yaxis=build_hidden_axis(range=[-y_limit, y_limit]),
    )


def _sort_siblings(tree: Cascade, key: np.ndarray) -> Cascade:
    """Return `tree` with siblings sorted by `key`, labelled by their original positions."""
    order = np.argsort(key, kind="stable")
    new_index = np.append(np.argsort(order), -1)
    return Cascade.from_parents(new_index[tree.parent[order]], order.tolist())


def _draw_tree(tree: Cascade, shared: np.ndarray, direction: int) -> Iterator[go.Scatter]:
    x_position = compute_tidy_positions(tree)
    x = (x_position - x_position.min() + 0.5) / (np.ptp(x_position) + 1)
    y = direction * (tree.depth + 0.35)
    for mask, colour, width, symbol in (
        (~shared, GREY, 1, "circle-open"),
        (shared, BLUE, 2, "circle"),
    ):
        children = np.flatnonzero(mask & (tree.parent >= 0))
        xs, ys = build_segments(x, y, np.column_stack([tree.parent[children], children]))
        line = {"color": colour, "width": width}
        yield go.Scatter(x=xs, y=ys, mode="lines", line=line, hoverinfo="skip")
        marker = {"color": colour, "symbol": symbol, "size": 6}
        yield go.Scatter(x=x[mask], y=y[mask], mode="markers", marker=marker, hoverinfo="skip")


def histogram_figure(
    correlated: np.ndarray, independent: np.ndarray, log_threshold: float, *, height: int = 330
) -> go.Figure:
    """Draw histograms of log L under both hypotheses.

    Parameters
    ----------
    correlated, independent : samples of log L. A value of −inf is counted in the leftmost bin.
    log_threshold : the threshold to mark.
    height : the figure's height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    threshold = _apply_asinh_scale(log_threshold)
    scaled = _apply_asinh_scale(np.concatenate([correlated, independent, [-3, 3, log_threshold]]))
    scaled = scaled[np.isfinite(scaled)]
    # The threshold is a bin edge, so that no bin contains both outcomes.
    width = np.ptp(scaled) / BIN_COUNT
    first, last = np.floor((np.array([scaled.min(), scaled.max()]) - threshold) / width)
    edges = threshold + width * np.arange(first - 1, last + 2)
    log_edges = ASINH_LINEAR_WIDTH * np.sinh(edges)
    bin_labels = [
        f"{format_log_ratio(a)} to {format_log_ratio(b)}"
        for a, b in pairwise([-np.inf, *log_edges[1:]])
    ]
    bars = []
    for name, sample, colour, pattern in (
        ("chance pairs", independent, VERMILION, "/"),
        ("true pairs", correlated, BLUE, ""),
    ):
        bins = np.searchsorted(edges[1:-1], _apply_asinh_scale(sample))
        bars.append(
            go.Bar(
                x=edges[:-1] + width / 2,
                y=np.bincount(bins, minlength=len(bin_labels)) / len(sample),
                width=width,
                name=name,
                hovertext=bin_labels,
                hovertemplate="%{hovertext}: %{y:.1%}",
                marker={
                    "color": apply_opacity(colour, 0.7),
                    "pattern": {"shape": pattern, "fillmode": "overlay", "solidity": 0.15},
                },
            )
        )
    figure = create_figure(
        *bars,
        height=height,
        barmode="overlay",
        yaxis={"title": "share of pairs", "tickformat": ".0%"},
        xaxis={
            "title": "log L",
            "tickvals": _apply_asinh_scale(np.array(TICKS)),
            "ticktext": TICKS,
            "tickangle": 0,
        },
    )
    zero_share = np.isneginf(independent).mean()
    if zero_share:
        figure.add_annotation(
            x=edges[1], y=zero_share, text="L = 0", xanchor="left", showarrow=False
        )
    line = {"color": AMBER, "width": 3}
    return figure.add_vline(threshold, line=line, opacity=1, annotation_text=" pass →")


def _apply_asinh_scale(log_ratio: np.ndarray | float) -> np.ndarray:
    return np.arcsinh(np.divide(log_ratio, ASINH_LINEAR_WIDTH))


def roc_figure(
    roc: pd.DataFrame, false_alarm: float, power: float, *, height: int = 330
) -> go.Figure:
    """Draw the ROC curve, with a marker at the operating point.

    Parameters
    ----------
    roc : a table with `false_alarm`, `power` and `log_threshold`.
    false_alarm, power : the rates at the chosen threshold.
    height : the figure's height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    return create_figure(
        build_reference_curve([0, 1], [0, 1], "guessing", GREY, "dot", showlegend=False),
        go.Scatter(
            x=roc["false_alarm"],
            y=roc["power"],
            text=roc["log_threshold"].map(format_log_ratio),
            name="ROC",
            mode="lines",
            line={"color": BLUE, "width": 2.5},
            hovertemplate="threshold %{text}: power %{y:.1%}, false alarms %{x:.1%}",
        ),
        go.Scatter(
            x=[false_alarm],
            y=[power],
            name="threshold",
            cliponaxis=False,
            mode="markers",
            marker={"color": AMBER, "size": 14, "symbol": "diamond"},
        ),
        height=height,
        showlegend=False,
        title={"text": "ROC curve", "font": {"size": 13}, "x": 0.55, "xanchor": "center"},
        xaxis=build_rate_axis("chance pairs"),
        yaxis=build_rate_axis("true pairs that pass"),
    )


def power_figure(table: pd.DataFrame, survival: float, *, height: int = 330) -> go.Figure:
    """Draw the pass rates against depth, beside the power that the theorem assumes.

    Parameters
    ----------
    table : the result of `power_by_depth`.
    survival : 1 − p_ext.
    height : the figure's height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    log_edges = [0, max(table["depth"].max(), 1)]
    hover = {
        "customdata": table["log_threshold"].map(format_log_ratio),
        "hovertemplate": "%{y:.1%} (%{text}) pass a threshold of %{customdata}",
    }
    return create_figure(
        *build_measured_curve(table, "depth", "power", "true", BLUE, **hover),
        *build_measured_curve(
            table, "depth", "false_alarm", "chance", VERMILION, marker_symbol="x", **hover
        ),
        build_reference_curve(log_edges, [survival] * 2, "1 − p<sub>ext</sub>", THEORY_COLOUR),
        height=height,
        xaxis={"title": "depth of the test, l − 1", "dtick": 1},
        yaxis=build_rate_axis("pairs that pass"),
        legend={"x": 1, "xanchor": "right", "font": {"size": 11}},
    )


def root_success_figure(table: pd.DataFrame, *, height: int = 380) -> go.Figure:
    """Draw the success rate of Algorithm 2 beside the bound of Lemma 8.

    Parameters
    ----------
    table : the result of `root_success`.
    height : the figure's height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    d = table["d"]
    marker_style = {"mode": "lines+markers", "marker_symbol": "diamond"}
    return create_figure(
        *build_measured_curve(table, "d", "success", "true pairs", BLUE),
        *build_measured_curve(
            table, "d", "false_match", "chance pairs", VERMILION, marker_symbol="x"
        ),
        build_reference_curve(
            d, table["p_d"], "p<sub>d</sub>, the theorem's", THEORY_COLOUR, **marker_style
        ),
        build_reference_curve(
            d,
            table["p_d_measured"],
            "p<sub>d</sub> at the measured power",
            AMBER,
            "dot",
            **marker_style,
        ),
        height=height,
        xaxis={"title": "d, the levels that Algorithm 2 climbs", "dtick": 1},
        yaxis=build_rate_axis("roots matched"),
    )
