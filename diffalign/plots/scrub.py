"""A figure that plays through one parameter: the tree, its rates by depth, and their totals."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import plotly.graph_objects as go

from diffalign.aligners.score import CORRECT, STATUS_NAMES, WRONG
from diffalign.experiments.scrub import SCRUB_VALUES, Scrub, ScrubStep
from diffalign.options import DEFAULTS
from diffalign.plots.saving import SYMBOLS, get_result_parameters
from diffalign.plots.style.theme import (
    AMBER,
    GREY,
    STATUS_COLOURS,
    STATUS_SYMBOLS,
    THEORY_COLOUR,
    Trace,
    apply_opacity,
    build_fixed_margins,
    create_unvalidated_figure,
)
from diffalign.plots.tree import AXIS_LIMIT, MAX_MARKS, RadialTree, build_disc_axes

DISC_HEIGHT = 400
FRAME_MILLISECONDS = {"▶ Play": 30, "Slowly": 500}
_OFF_SCREEN = np.full(2, 1000, dtype=np.float32)
_TREE, _BY_DEPTH, _BY_VALUE = ({"xaxis": f"x{k}", "yaxis": f"y{k}"} for k in ("", 2, 3))


def scrub_figure(scrub: Scrub, *, stacked: bool = False, max_marks: int = MAX_MARKS) -> go.Figure:
    """Draw one frame for each step, with a slider and Play buttons that work without Python.

    Parameters
    ----------
    scrub : the result of `experiments.scrub.scrub`.
    stacked : put the charts under the tree, for a narrow screen.
    max_marks : as in `tree_figure`.

    Returns
    -------
    plotly.graph_objects.Figure
        Write it to HTML with `auto_play=False`.
    """
    steps = zip(scrub.steps, _lay_out_trees(scrub, max_marks), strict=True)
    traces_by_step = [list(_build_frame_traces(scrub, step, tree)) for step, tree in steps]
    initial = traces_by_step[scrub.start]
    # A frame holds only the properties that differ between frames.
    changed_properties = [
        [
            name for name in trace
            if not all(_is_equal(trace[name], traces[index][name]) for traces in traces_by_step)
        ]
        for index, trace in enumerate(initial)
    ]  # fmt: skip
    # Plotly clears a subplot unless the frame includes at least one of its traces.
    required = {trace["xaxis"]: index for index, trace in enumerate(initial)}.values()
    indices = [
        index for index, names in enumerate(changed_properties) if names or index in required
    ]
    frames = [
        {
            "name": _format_value(step.value),
            "traces": indices,
            "data": [{name: traces[i][name] for name in changed_properties[i]} for i in indices],
        }
        for step, traces in zip(scrub.steps, traces_by_step, strict=True)
    ]
    layout = _build_axes(scrub) | _build_controls(scrub)
    for name, part in build_panel_layout(stacked).items():
        layout[name] = layout[name] | part if isinstance(part, dict) else part
    value_range = " to ".join(_format_value(scrub.steps[end].value) for end in (0, -1))
    parameters = get_result_parameters(scrub.steps[scrub.start].result)
    layout["meta"] = parameters | {scrub.parameter: value_range, "seed": scrub.seed}
    layout["margin"] = build_fixed_margins(top=4, bottom=122)["margin"] | {"r": 12}
    return create_unvalidated_figure(
        [*initial, *_build_total_traces(scrub)], frames=frames, **layout, showlegend=False,
        hovermode="closest", dragmode=False,
    )  # fmt: skip


def build_panel_layout(stacked: bool) -> dict[str, Any]:
    """Return the height and the axis domains, for panels side by side or `stacked`."""
    if stacked:
        height, x_domains = 880, ([0.0, 1], [0.12, 1], [0.12, 1])
        y_domains = ([0.52, 0.96], [0.265, 0.45], [0, 0.16])
    else:
        height, x_domains = 500, ([0, 0.52], [0.6, 1], [0.6, 1])
        y_domains = ([0, 0.94], [0.54, 0.94], [0, 0.29])
    panels: dict[str, Any] = {"height": height}
    for number, x, y in zip(("", 2, 3), x_domains, y_domains, strict=True):
        panels |= {f"xaxis{number}": {"domain": x}, f"yaxis{number}": {"domain": y}}
    return panels


def _lay_out_trees(scrub: Scrub, max_marks: int) -> list[RadialTree]:
    """Lay out each step with the previous one as its reference, outwards from the default value.

    Only steps in `SCRUB_VALUES` serve as references, so their layouts are the same whichever value
    the scrub starts from.
    """
    values, standard = [step.value for step in scrub.steps], SCRUB_VALUES[scrub.parameter]
    origin = bisect_left(values, DEFAULTS[scrub.parameter], hi=len(values) - 1)
    trees: dict[int, RadialTree] = {}
    for indices in (range(origin, len(values)), range(origin - 1, -1, -1)):
        reference = trees[origin].disc.state if trees else None
        for index in indices:
            step = scrub.steps[index]
            trees[index] = RadialTree(
                step.result, step.score, height=DISC_HEIGHT, max_marks=max_marks,
                reference=reference,
            )  # fmt: skip
            if step.value in standard:
                reference = trees[index].disc.state
    return [trees[index] for index in sorted(trees)]


def _build_frame_traces(scrub: Scrub, step: ScrubStep, tree: RadialTree) -> Iterator[Trace]:
    """Yield the traces of one step. Their number and order are the same at every step."""
    parts = tree.build_depth_axis(), tree.build_edges(), tree.build_rim(), tree.build_marks()
    for trace in chain(*parts):
        trace.pop("customdata", None)
        # Plotly does not redraw an empty trace, which would keep the previous frame's marks.
        yield trace | _TREE | ({} if len(trace["x"]) else {"x": _OFF_SCREEN, "y": _OFF_SCREEN})
    counts = step.score.counts[step.score.counts.any(axis=1)]
    # Plotly updates its legend only on a full redraw, so this one is a text trace.
    totals = zip("●○✕", STATUS_NAMES, STATUS_COLOURS, counts.sum(axis=0).tolist(), strict=False)
    legend = [
        f"{_colour_text(mark, colour)} {name} ({count:,})" for mark, name, colour, count in totals
    ]
    corner = f"{_get_symbol(scrub)} = {_format_value(step.value)}"
    for x, y, text, position in [
        (0, 1.035, "   ".join(legend), "top center"),
        (-AXIS_LIMIT, 1, corner, "bottom right"),
        (AXIS_LIMIT, 1, f"draw {step.skipped + 1}", "bottom left"),
    ]:
        yield {
            "x": [x], "y": [y], "text": [text], "mode": "text", "hoverinfo": "skip",
            "textposition": position, "cliponaxis": False, **_TREE,
        }  # fmt: skip

    line = {"color": THEORY_COLOUR, "dash": "dash", "width": 2}
    yield {
        "x": list(range(len(step.bound))), "y": step.bound.round(4).tolist(), "line": line,
        "mode": "lines+markers", "marker": {"size": 3}, "hoverinfo": "skip", **_BY_DEPTH,
    }  # fmt: skip
    for outcome in (CORRECT, WRONG):
        shares = (counts[:, outcome] / counts.sum(axis=1)).round(4).tolist()
        yield _build_curve(outcome, list(range(len(counts))), shares, "depth") | _BY_DEPTH
    yield {
        "x": [_format_value(step.value)] * 2, "y": [0, 1], "mode": "lines", "hoverinfo": "skip",
        "line": {"color": AMBER, "width": 3}, **_BY_VALUE,
    }  # fmt: skip


def _build_total_traces(scrub: Scrub) -> Iterator[Trace]:
    values = [_format_value(step.value) for step in scrub.steps]
    for outcome in (CORRECT, WRONG):
        shares = [float(s.score.counts[:, outcome].sum() / s.score.attempted) for s in scrub.steps]
        yield _build_curve(outcome, values, shares, f"{_get_symbol(scrub)} =") | _BY_VALUE


def _build_curve(outcome: int, x: list[Any], y: list[float], x_label: str) -> Trace:
    return {
        "x": x, "y": y, "mode": "lines+markers", "name": STATUS_NAMES[outcome],
        "line": {"color": STATUS_COLOURS[outcome], "width": 2},
        "marker": {"symbol": STATUS_SYMBOLS[outcome], "size": 6},
        "hovertemplate": x_label + " %{x}: %{y:.0%}",
    }  # fmt: skip


def _build_axes(scrub: Scrub) -> dict[str, Any]:
    depths = [step.result.cascade.depth[step.result.attempted - 1] for step in scrub.steps]
    max_depth = int(max(1, *depths, *(len(step.bound) - 1 for step in scrub.steps)))
    shares = {"tickformat": ".0%", "range": [-0.05, 1.05], "dtick": 0.5, "automargin": False}
    values = [_format_value(step.value) for step in scrub.steps]
    outcomes = " and ".join(
        f"{_colour_text(mark, STATUS_COLOURS[status])} {STATUS_NAMES[status]}"
        for mark, status in [("●", CORRECT), ("✕", WRONG)]
    )
    bound = f"{_colour_text('– –', THEORY_COLOUR)} p<sub>d</sub>"
    titles = {2: f"This frame by depth, and {bound}", 3: f"Each frame's {outcomes}"}

    def build_axis(title: str, **properties: Any) -> dict[str, Any]:
        return {"title": {"text": title, "standoff": 4}, "automargin": False, **properties}

    return build_disc_axes() | {
        "xaxis2": build_axis(
            "depth from the source", anchor="y2", range=[-0.4, max_depth + 0.4],
            dtick=1 + max_depth // 10,
        ),
        "xaxis3": build_axis(
            f"{_get_symbol(scrub)}, in the slider's steps", anchor="y3", type="category",
            categoryarray=values, range=[-0.5, len(values) - 0.5], dtick=1 + len(values) // 7,
            tickangle=0,
        ),
        "yaxis2": {**shares, "anchor": "x2"},
        "yaxis3": {**shares, "anchor": "x3"},
        "annotations": [
            {
                "text": text, "xref": f"x{k} domain", "yref": f"y{k} domain", "x": 0.5, "y": 1,
                "yanchor": "bottom", "showarrow": False, "font": {"size": 13},
            }
            for k, text in titles.items()
        ],
    }  # fmt: skip


def _build_controls(scrub: Scrub) -> dict[str, Any]:
    def build_control(label: str, frames: list[str] | None, milliseconds: int) -> dict[str, Any]:
        timing = {
            "frame": {"duration": milliseconds, "redraw": False},
            "transition": {"duration": 0},
        }
        return {
            "label": label,
            "method": "animate",
            "args": [frames, timing | {"mode": "immediate"}],
        }

    names = [_format_value(step.value) for step in scrub.steps]
    slider = {
        "steps": [build_control(name, [name], 0) for name in names], "active": scrub.start,
        "currentvalue": {"prefix": f"<b>{_get_symbol(scrub)}</b> = ", "xanchor": "right"},
        "x": 0, "y": 0, "len": 1, "pad": {"t": 44, "l": 8}, "transition": {"duration": 0},
        "bgcolor": apply_opacity(GREY, 0.5), "activebgcolor": AMBER, "bordercolor": GREY,
        "tickcolor": GREY, "ticklen": 4,
    }  # fmt: skip
    play = {
        "buttons": [build_control(text, None, delay) for text, delay in FRAME_MILLISECONDS.items()],
        "type": "buttons", "direction": "left", "showactive": False, "x": 0, "xanchor": "left",
        "y": 0, "yanchor": "top", "pad": {"t": 38, "l": 8}, "bgcolor": "#f3f5f8",
        "bordercolor": GREY, "font": {"color": "#1f2933"},
    }  # fmt: skip
    return {"sliders": [slider], "updatemenus": [play]}


def _is_equal(first: Any, second: Any) -> bool:
    if isinstance(first, dict):
        return all(_is_equal(value, second[name]) for name, value in first.items())
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second, equal_nan=True)
    return bool(first == second)


def _get_symbol(scrub: Scrub) -> str:
    return SYMBOLS.get(scrub.parameter, scrub.parameter)


def _format_value(value: float) -> str:
    return f"{value:,.10g}"


def _colour_text(text: str, colour: str) -> str:
    return f'<span style="color:{colour}">{text}</span>'
