"""The risk report's figures."""

from collections.abc import Mapping, Sequence
from textwrap import wrap

import pandas as pd
import plotly.graph_objects as go

from diffalign.aligners.score import NOT_ATTEMPTED, STATUS_NAMES
from diffalign.formatting import format_percent
from diffalign.plots.style.theme import (
    GREY,
    STATUS_COLOURS,
    VERMILION,
    apply_opacity,
    create_figure,
    escape_plotly_text,
)
from diffalign.risk.measures import Risk, format_rate

ROW_HEIGHT_PIXELS = 50
CAVEAT_WIDTH = 70


def build_risk_figure(
    risks: Sequence[Risk], parameters: Mapping[str, object], caveat: str | None = None
) -> go.Figure:
    """Return one bar per release, with `caveat` under the axis title."""
    # Labels are above the bars, so that narrow screens do not clip them.
    lines = [escape_plotly_text(line, CAVEAT_WIDTH) for line in wrap(caveat or "", CAVEAT_WIDTH)]
    axis_title = "<br>".join(["share of cases", *lines])
    rows, guessed = list(range(len(risks))), [risk.guessed for risk in risks]
    bar_options = {"y": rows, "orientation": "h", "width": 0.36, "hoverinfo": "text"}
    identified_bars = go.Bar(
        x=[risk.identified.value for risk in risks], name="named with confidence",
        hovertext=[f"named with confidence: {format_rate(risk.identified)}" for risk in risks],
        marker_color=VERMILION, **bar_options,
    )  # fmt: skip
    guessed_bars = go.Bar(
        x=[rate.value for rate in guessed], name="guessed right",
        hovertext=[f"guessed right: {format_rate(rate)}" for rate in guessed],
        marker_color=apply_opacity(VERMILION, 0.35), **bar_options,
    )  # fmt: skip
    intervals = go.Scatter(
        x=[rate.value for rate in guessed], y=rows, mode="markers", showlegend=False,
        marker={"color": GREY, "size": 5}, hoverinfo="skip", cliponaxis=False,
        error_x={
            "array": [rate.high - rate.value for rate in guessed], "thickness": 1.5,
            "arrayminus": [rate.value - rate.low for rate in guessed], "color": GREY,
        },
    )  # fmt: skip
    labels = [
        {
            "text": f"<b>{format_percent(risk.guessed.value)}</b> "
            + escape_plotly_text(risk.release.name, 60),
            "x": 0, "y": row - 0.18, "xanchor": "left", "yanchor": "bottom", "showarrow": False,
        }
        for row, risk in enumerate(risks)
    ]  # fmt: skip
    return create_figure(
        guessed_bars, identified_bars, intervals, height=80 + ROW_HEIGHT_PIXELS * len(risks),
        barmode="overlay", annotations=labels, dragmode=False, meta=dict(parameters),
        xaxis={"title": axis_title, "tickformat": ".0%", "range": [0, 1.04]},
        yaxis={"visible": False, "range": [len(risks) - 0.6, -0.7]},
    )  # fmt: skip


def build_depth_figure(by_depth: pd.DataFrame, *, height: int = 360) -> go.Figure:
    """Return the table of `reidentifiability` as stacked bars, one per depth."""
    styles = zip(STATUS_NAMES[:NOT_ATTEMPTED], STATUS_COLOURS, ("", "", "x"), strict=False)
    bars = [
        go.Bar(
            x=by_depth["depth"], y=by_depth[name], name=name, customdata=by_depth["vertices"],
            marker={"color": colour, "pattern": {"shape": pattern}},
            opacity=0.35 if name == "missing" else 1,
            hovertemplate="depth %{x}: %{y:.1%} of %{customdata:,} cases",
        )
        for name, colour, pattern in styles
    ]  # fmt: skip
    correct, missing, wrong = bars
    return create_figure(
        correct, wrong, missing, height=height, barmode="stack", legend={"traceorder": "normal"},
        xaxis={"title": "depth in the cascade"},
        yaxis={"title": "share of cases", "tickformat": ".0%", "range": [0, 1]},
    )  # fmt: skip


def build_tradeoff_figure(candidates: pd.DataFrame, max_risk: float) -> go.Figure:
    """Return `ReleaseResult.candidates` as risk against detail kept, with a line at `max_risk`."""
    traces = [
        go.Scatter(
            x=rows["kept"], y=rows["guessed"], mode="markers", name=name, cliponaxis=False,
            marker={"color": colour, "size": size, "symbol": symbol},
            text=[escape_plotly_text(remedies, 120) for remedies in rows["remedies"]],
            hovertemplate="%{text}<br>keeps %{x:.0%}, guessed right %{y:.1%}<extra></extra>",
        )
        for name, rows, colour, size, symbol in (
            ("tried", candidates[~candidates["selected"]], GREY, 8, "circle"),
            ("selected", candidates[candidates["selected"]], VERMILION, 14, "diamond"),
        )
    ]  # fmt: skip
    limit = go.Scatter(
        x=[0, 1], y=[max_risk] * 2, mode="lines", name="limit", hoverinfo="skip",
        line={"color": VERMILION, "dash": "dash", "width": 1},
    )  # fmt: skip
    return create_figure(
        *traces, limit, height=300, dragmode=False,
        xaxis={"title": "detail kept", "tickformat": ".0%", "range": [0, 1.02]},
        yaxis={"title": "guessed right", "tickformat": ".0%", "range": [0, 1.02]},
    )  # fmt: skip
