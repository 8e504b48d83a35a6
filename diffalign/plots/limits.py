"""Plot where matching is achieved, where it is ruled out, and the open region between."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from diffalign.experiments.boundaries import compute_crossings
from diffalign.experiments.trials import Setting
from diffalign.plots.style.curves import build_measured_curve, build_rate_axis
from diffalign.plots.style.theme import AMBER, GREEN, VERMILION, apply_opacity, create_figure
from diffalign.plots.sweeps import build_crossing_traces, describe_trials

_CAPTION_COLUMNS = ("n", "lam", "q", "classes", "method", "bound_iterations")


def build_limits_figure(summary: pd.DataFrame, *, height: int = 360) -> go.Figure:
    """Plot a method's best guesses and the upper bound against s, and shade the three regions.

    Parameters
    ----------
    summary : rows of `summarize` that differ only in s, from a sweep with `upper_bound`.
    height : in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        With 95% error bars, λsq = 1 and Otter's line.
    """
    rows = summary.sort_values("s")
    first, s = rows.to_dict("records")[0], rows["s"].to_numpy()
    # Sampling noise can put the measured rate above the bound, which bounds its expectation.
    achieved, bound = rows["best_guess"], np.maximum(rows["upper_bound"], rows["best_guess"])
    regions = [
        go.Scatter(
            x=np.append(s, s[::-1]), y=np.append(lower, np.asarray(upper)[::-1]), name=name,
            mode="none", fill="toself", fillcolor=apply_opacity(colour, 0.25), hoverinfo="skip",
        )
        for name, colour, lower, upper in (
            ("achieved", GREEN, np.zeros_like(s), achieved),
            ("open", AMBER, achieved, bound),
            ("ruled out", VERMILION, bound, np.ones_like(s)),
        )
    ]  # fmt: skip
    curves = []
    for rate, name, colour in (
        ("best_guess", first["method"], GREEN),
        ("upper_bound", "upper bound", VERMILION),
    ):
        value, low, high = (rows[f"{rate}{end}"] for end in ("", "_low", "_high"))
        error_bars = {"array": high - value, "arrayminus": value - low, "thickness": 1, "width": 2}
        _, line = build_measured_curve(rows, "s", rate, name, colour, error_y=error_bars)
        curves.append(line)
    crossings = compute_crossings(Setting(lam=first["lam"], q=first["q"]), "s")
    return create_figure(
        *regions, *curves, *build_crossing_traces(crossings, s), height=height,
        meta={name: first[name] for name in _CAPTION_COLUMNS} | describe_trials(rows),
        xaxis={"title": "s, how alike the networks are", "range": [s[0] - 0.01, s[-1] + 0.01]},
        yaxis=build_rate_axis("best guesses right", range=[0, 1]),
    )  # fmt: skip
