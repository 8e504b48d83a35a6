"""Measured rates by depth, beside the theorem's bound."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from diffalign.aligners.score import CORRECT, STATUS_NAMES, WRONG
from diffalign.plots.style.curves import (
    build_measured_traces,
    build_rate_axis,
    build_reference_trace,
)
from diffalign.plots.style.theme import (
    GREEN,
    GREY,
    STATUS_COLOURS,
    STATUS_SYMBOLS,
    THEORY_COLOUR,
    UPPER_BOUND_COLOUR,
    Trace,
    build_fixed_margins,
    create_unvalidated_figure,
)


def rates_figure(
    rates: pd.DataFrame,
    bound: np.ndarray | None = None,
    supported: np.ndarray | None = None,
    *,
    comparison: pd.DataFrame | None = None,
    height: int = 320,
) -> go.Figure:
    """Draw the correct and wrong rates by depth, with their 95% intervals.

    Parameters
    ----------
    rates : the table from `experiments.trials.pool`.
    bound : p_d by depth, from `theory.depth_bounds`.
    supported : the same curve at the test's measured power.
    comparison : one cascade's rates by depth, in the columns `cascade_upper_bound` and
        `cascade_best_guess`.
    height : in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    trials = rates["trials"].max()
    traces = list(_build_outcome_traces(rates, pooled=trials > 1))
    sample = f"{trials:,} trials pooled" if trials > 1 else "this cascade alone"

    # Markers keep a curve visible when it has one point, as at d_max = 0.
    style = {"mode": "lines+markers", "marker": {"size": 4}, "hovertemplate": "%{y:.1%}"}
    cascade: Mapping[str, Any] = {} if comparison is None else dict(comparison)
    for curve, name, colour, dash in [
        (bound, "theorem's p<sub>d</sub>", THEORY_COLOUR, "dash"),
        (supported, "at measured power", GREEN, "dot"),
        (
            cascade.get("cascade_upper_bound"),
            "this cascade: upper bound",
            UPPER_BOUND_COLOUR,
            "solid",
        ),
        (cascade.get("cascade_best_guess"), "this cascade: best guess", GREY, "dot"),
    ]:
        if curve is not None:
            x, y = np.arange(len(curve)), np.asarray(curve)
            traces.append(build_reference_trace(x, y, name, colour, dash) | style)

    max_depth = int(max(1, *(max(trace["x"]) for trace in traces)))
    return create_unvalidated_figure(
        traces,
        height=height + (0 if comparison is None else 40),  # For the wrapped legend.
        hovermode="x unified",
        showlegend=True,
        **build_fixed_margins(top=30, left=44, bottom=44, traceorder="normal"),
        xaxis={
            "title": {"text": f"depth from the source · {sample}", "standoff": 6},
            "dtick": 1 + max_depth // 12,
            "range": [-0.4, max_depth + 0.4],
        },
        yaxis=build_rate_axis(dtick=0.25),
    )


def render_bound_svg(bound: np.ndarray) -> str:
    """Return p_d by depth as plain SVG, which a browser can paint before Plotly has loaded."""
    x = 60 + 390 * np.arange(len(bound)) / max(len(bound) - 1, 1)
    y, step = 210 - 180 * bound, 1 + len(bound) // 12
    labels = [(255.0, 246.0, "the theorem's bound p_d, by depth from the source")]
    labels += [(25, 214 - 180 * share, f"{share:.0%}") for share in (0, 0.5, 1)]
    labels += [(x[depth], 228, str(depth)) for depth in range(0, len(bound), step)]
    texts = "".join(f'<text x="{a:.0f}" y="{b:.0f}">{text}</text>' for a, b, text in labels)
    points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True))
    return f"""<svg xmlns="http://www.w3.org/2000/svg" width="460" viewBox="0 0 460 250">
<path d="M50 30H460M50 120H460M50 210H460" stroke="{GREY}" opacity="0.3"/>
<g fill="{GREY}" font-family="sans-serif" font-size="12" text-anchor="middle">{texts}</g>
<polyline points="{points} {points.split()[-1]}" fill="none" stroke="{THEORY_COLOUR}"
stroke-width="2.5" stroke-dasharray="8 6" stroke-linecap="round"/></svg>"""


def _build_outcome_traces(rates: pd.DataFrame, pooled: bool) -> Iterator[Trace]:
    for outcome in (CORRECT, WRONG):
        name = STATUS_NAMES[outcome]
        band, line = build_measured_traces(rates, "depth", name, name, STATUS_COLOURS[outcome])
        # One trial's intervals span most of the plot, so only one band is drawn, faintly.
        yield band | {"opacity": 1 if pooled else 0.45 if outcome == CORRECT else 0}
        yield line | {
            "customdata": rates["vertices"].tolist(),
            "marker": {"size": 7, "symbol": STATUS_SYMBOLS[outcome]},
            "hovertemplate": "%{y:.1%} of %{customdata:,} (%{text})",
        }
