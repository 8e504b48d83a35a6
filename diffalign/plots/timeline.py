"""The cascade along a time axis, with a row for each case."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from diffalign.aligners.result import Alignment
from diffalign.aligners.score import Score
from diffalign.plots.layout.folding import extract_attempted_tree
from diffalign.plots.saving import get_result_parameters
from diffalign.plots.style.colouring import (
    SELECTION_RING,
    choose_colouring,
    format_hover_text,
    format_match_name,
)
from diffalign.plots.style.theme import (
    AMBER,
    GREY,
    PURPLE,
    Trace,
    apply_opacity,
    build_fixed_margins,
    build_hidden_axis,
    create_unvalidated_figure,
    escape_plotly_text,
)
from diffalign.validation import InputError

MAX_ROWS = 400
MIN_ROW_PIXELS, LABELLED_ROW_PIXELS = 4, 13  # The figure grows to give each row this height.
AXIS_HEIGHT = 58
# An onset this many interquartile ranges outside the quartiles would compress half of the cases
# into a few pixels. It is drawn at the end of the axis.
OUTLIER_IQRS = 50
_MILLISECOND = np.timedelta64(1, "ms")
_DAY_MILLISECONDS = 86_400_000
# Plotly draws nothing if an axis range leaves these limits.
_DATE_LIMITS = np.array(["0001-01-01", "9999-12-31T23:59"], "datetime64[ms]").astype(float)
_NUMBER_LIMITS = np.array([-1e300, 1e300])


def build_timeline_figure(
    result: Alignment,
    truth: Mapping[Any, Any] | None,
    score: Score | None,
    *,
    shade: bool = False,
    selected: int | None = None,
    top: int | None = None,
    names: bool = False,
    height: int = 440,
) -> go.Figure:
    """Return `tree_figure` with `time_axis`, for the `MAX_ROWS` earliest cases."""
    tree, positions = extract_attempted_tree(result, top)
    recorded, has_dates = _get_onsets(result)
    recorded = recorded[positions]
    if np.isnan(recorded).all():
        raise InputError("None of these cases has an onset, so there is no time axis to draw.")
    limits = _DATE_LIMITS if has_dates else _NUMBER_LIMITS
    rows, parent, onset = _select_rows(tree.parent, np.clip(recorded, *limits))
    recorded, drawn = recorded[rows], positions[rows]
    x, y = _clamp_outliers(onset), _assign_rows(parent, onset)
    is_outlier = x != onset

    def format_x(values: np.ndarray) -> Any:
        values = np.clip(values, *limits)
        return _format_dates(values) if has_dates else values

    colouring = choose_colouring(result, score, shade)
    margins = colouring.legend_height + AXIS_HEIGHT
    row_height = max(
        (height - margins) / len(rows), LABELLED_ROW_PIXELS if names else MIN_ROW_PIXELS
    )
    texts = np.array([format_hover_text(result, u, truth, score) for u in drawn.tolist()], object)
    texts[np.isnan(recorded)] += "<br>no date of its own"
    for index in np.flatnonzero(is_outlier).tolist():
        texts[index] += f"<br>off the axis, at {format_x(onset[[index]])[0]}"
    traces = list(_build_edge_traces(x, y, parent, recorded))
    mark_size = float(np.clip(row_height, 5.5, 10))
    for category in np.unique(colouring.category[drawn]).tolist():
        mask = colouring.category[drawn] == category
        traces.append({
            **colouring.build_marker_style(category, drawn[mask], mark_size),
            "x": x[mask], "y": y[mask], "hovertext": texts[mask].tolist(), "hoverinfo": "text",
        })  # fmt: skip
    if is_outlier.any():
        traces.append({
            "x": x[is_outlier], "y": y[is_outlier], "mode": "markers", "hoverinfo": "skip",
            "name": f"onset off the axis ({is_outlier.sum():,})", "showlegend": True,
            "marker": {"symbol": "diamond-open", "size": mark_size + 6, "color": PURPLE},
        })  # fmt: skip
    if names:
        traces.append({
            "x": x, "y": y, "text": [f"  {format_match_name(result, u)}" for u in drawn.tolist()],
            "mode": "text", "textposition": "middle right", "hoverinfo": "skip",
            "showlegend": False,
        })  # fmt: skip
    traces.append({"x": x[drawn == selected], "y": y[drawn == selected], **SELECTION_RING})

    title = escape_plotly_text(result.cascade.time or "onset")
    if len(rows) < len(tree):
        title += f" · the first {len(rows):,} of {len(tree):,} cases"
    span = float(np.ptp(x)) or (_DAY_MILLISECONDS if has_dates else max(abs(x[0]), 1))
    x_range = np.array([x.min() - 0.04 * span, x.max() + (0.4 if names else 0.04) * span])
    traces = [trace | {"x": format_x(trace["x"])} for trace in traces]
    return create_unvalidated_figure(
        [*traces, *colouring.build_legend(positions)],
        height=round(row_height * len(rows)) + margins,
        # The axis is at the top, so that it is visible without scrolling a tall figure.
        xaxis={
            "type": "date" if has_dates else "linear", "showgrid": True, "side": "top",
            "range": list(format_x(x_range)), "title": {"text": title, "standoff": 6},
        },
        yaxis=build_hidden_axis(range=[len(rows) + 1, -2]),
        hovermode="closest",
        meta=get_result_parameters(result),
        legend=build_fixed_margins(top=0, itemclick=False, itemdoubleclick=False)["legend"],
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
    )  # fmt: skip


def _get_onsets(result: Alignment) -> tuple[np.ndarray, bool]:
    """Return the onsets as floats, and whether they are dates in milliseconds since 1970."""
    cascade = result.cascade
    column = cascade.attributes[cascade.time] if cascade.time else result.problem.observed.onset
    if column is None:
        raise InputError("A time axis needs a cascade with onsets.")
    if column.dtype.kind == "M":
        return (column - np.datetime64(0, "s")) / _MILLISECOND, True
    return column.astype(float), False


def _format_dates(milliseconds: np.ndarray) -> list[str | None]:
    """Return ISO 8601 text, since Plotly shifts numeric dates into the browser's time zone."""
    texts = np.datetime_as_string(np.datetime64(0, "s") + milliseconds * _MILLISECOND, unit="auto")
    return [None if text == "NaT" else text for text in texts.tolist()]


def _select_rows(
    parent: np.ndarray, recorded: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the earliest cases that include their own ancestors, their parent rows and onsets.

    An undated case takes its infector's onset, and an undated root the earliest onset.
    """
    onset = np.where(np.isnan(recorded), np.nanmin(recorded), recorded)
    path_maximum = onset.copy()
    for u, infector in enumerate(parent.tolist()):
        if infector >= 0:
            onset[u] = onset[infector] if np.isnan(recorded[u]) else onset[u]
            path_maximum[u] = max(onset[u], path_maximum[infector])
    rows = np.sort(np.argsort(path_maximum, kind="stable")[:MAX_ROWS])
    return rows, np.where(parent[rows] < 0, -1, np.searchsorted(rows, parent[rows])), onset[rows]


def _clamp_outliers(onset: np.ndarray) -> np.ndarray:
    """Move each onset beyond `OUTLIER_IQRS` to just outside the range of the others."""
    distinct = np.unique(onset)
    low, high = distinct[len(distinct) // 4], distinct[-1 - len(distinct) // 4]
    reach = OUTLIER_IQRS * (high - low)
    inliers = distinct[(distinct >= low - reach) & (distinct <= high + reach)]
    margin = 0.08 * np.ptp(inliers)
    return np.clip(onset, inliers[0] - margin, inliers[-1] + margin)


def _assign_rows(parent: np.ndarray, onset: np.ndarray) -> np.ndarray:
    """Return each case's row in preorder, with later siblings first so that no edges cross."""
    children: dict[int, list[int]] = {}
    for u in np.argsort(onset, kind="stable").tolist():
        children.setdefault(int(parent[u]), []).append(u)
    order, stack = [], children[-1][::-1]
    while stack:
        order.append(stack.pop())
        stack += children.get(order[-1], [])
    return np.argsort(order)


def _build_edge_traces(
    x: np.ndarray, y: np.ndarray, parent: np.ndarray, recorded: np.ndarray
) -> Iterator[Trace]:
    child = np.flatnonzero(parent >= 0)
    is_reversed = recorded[child] < recorded[parent[child]]
    for is_flagged, cases in [(False, child[~is_reversed]), (True, child[is_reversed])]:
        infectors, gap = parent[cases], np.full(len(cases), np.nan)
        colour = AMBER if is_flagged else apply_opacity(GREY, 0.5)
        if len(cases):
            yield {
                "x": np.column_stack([x[infectors], x[infectors], x[cases], gap]).ravel(),
                "y": np.column_stack([y[infectors], y[cases], y[cases], gap]).ravel(),
                "mode": "lines", "hoverinfo": "skip", "showlegend": is_flagged,
                "name": "dated before its infector",
                "line": {"color": colour, "width": 1 + is_flagged},
            }  # fmt: skip
