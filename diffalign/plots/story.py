"""The figure for each step of a story: two panels, each a graph or the cascade's tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import plotly.graph_objects as go
from scipy.sparse.csgraph import shortest_path

from diffalign.aligners.score import CORRECT, MISSING, NOT_ATTEMPTED, STATUS_NAMES, WRONG
from diffalign.experiments.story import BASE, COPIES, RELABELLING, RESULT, SPREADING, Step, Story
from diffalign.model.network import Network
from diffalign.model.simulation import Simulation
from diffalign.plots.layout.tidy import build_segments, compute_tidy_positions, get_tree_edges
from diffalign.plots.style.theme import (
    AMBER,
    FAINT,
    GREY,
    PURPLE,
    STATUS_COLOURS,
    STATUS_SYMBOLS,
    VERMILION,
    apply_opacity,
    build_hidden_axis,
    create_figure,
)

PANEL_OFFSET = np.array([1.12, 0])  # From the left unit square to the right one.
EDGE_COLOUR = apply_opacity(GREY, 0.6)
# In pixels. A title must clear the marker and label of a vertex at the top of its panel.
LABEL_HEIGHT, TITLE_HEIGHT, LEGEND_HEIGHT = 34, 22, 46


@dataclass(frozen=True)
class _Panel:
    """The coordinates and labels of one panel's vertices."""

    points: np.ndarray
    labels: Sequence[Any]

    def translate(self, offset: np.ndarray) -> _Panel:
        return _Panel(self.points + offset, self.labels)

    def draw_edges(
        self, pairs: np.ndarray, colour: str = EDGE_COLOUR, width: float = 1, dash: str = "solid",
        name: str = "",
    ) -> go.Scatter:  # fmt: skip
        x, y = build_segments(self.points[:, 0], self.points[:, 1], pairs)
        line = {"color": colour, "width": width, "dash": dash}
        return go.Scatter(
            x=x, y=y, mode="lines", line=line, hoverinfo="skip", name=name, showlegend=bool(name)
        )

    def draw_vertices(
        self, selection: Any = slice(None), colour: str = GREY, size: float = 8, name: str = "",
        symbol: str = "circle", labelled: bool = False,
    ) -> go.Scatter:  # fmt: skip
        x, y = self.points[selection].T
        outline = 2.5 if size > 15 else 1.2 if symbol.endswith("open") else 0
        return go.Scatter(
            x=x, y=y, mode="markers+text" if labelled else "markers", name=name,
            marker={"color": colour, "size": size, "symbol": symbol, "line": {"width": outline}},
            text=np.asarray(self.labels)[selection].astype(str), hoverinfo="text",
            textposition="top center", showlegend=bool(name),
        )  # fmt: skip


def story_figure(story: Story, step: Step, *, height: int = 340) -> go.Figure:
    """Draw one step of a story.

    Parameters
    ----------
    story : the run and its matches.
    step : the step to draw.
    height : the figure's height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    first, network, tree = _build_panels(story.run)
    if step.chapter == BASE:
        base = first.translate(PANEL_OFFSET / 2)
        titles, traces = (
            ["the base graph"],
            [base.draw_edges(story.run.base_edges), base.draw_vertices()],
        )
    elif step.chapter == COPIES:
        titles, traces = ["first copy", "second copy"], [*_draw_copies(story.run, first)]
    elif step.chapter == RELABELLING:
        titles, traces = ["first copy", "the network"], [*_draw_relabelling(story, first, network)]
    elif step.chapter == SPREADING:
        spreading = _draw_spreading(story.run, step.depth or 0, first, tree.translate(PANEL_OFFSET))
        titles, traces = ["first copy", "the cascade"], [*spreading]
    else:
        titles, traces = (
            ["the cascade", "the network"],
            [*_draw_matching(story, step, tree, network)],
        )
    centres = np.array([0.5, 0.5 + PANEL_OFFSET[0]]) if titles[1:] else [0.5 + PANEL_OFFSET[0] / 2]
    plot_height = height - LEGEND_HEIGHT
    y_span = 1.05 * plot_height / (plot_height - LABEL_HEIGHT - TITLE_HEIGHT)
    anchor = {"y": 1, "yshift": LABEL_HEIGHT, "yanchor": "bottom", "showarrow": False}
    return create_figure(
        *traces,
        height=height,
        annotations=[
            {"x": x, "text": f"<b>{title}</b>", **anchor}
            for x, title in zip(centres, titles, strict=True)
        ],
        xaxis=build_hidden_axis(range=[-0.05, 1.05 + PANEL_OFFSET[0]]),
        yaxis=build_hidden_axis(range=[-0.05, y_span - 0.05]),
        legend={"x": 0.5, "xanchor": "center", "y": 0, "yanchor": "top", "itemclick": False},
        margin={"l": 0, "r": 0, "t": 0, "b": LEGEND_HEIGHT, "autoexpand": False},
        hovermode="closest",
    )


def match_table(story: Story) -> pd.DataFrame:
    """List a story's matches in the order that they were made.

    Returns
    -------
    pandas.DataFrame
        The columns are `vertex`, `depth`, `match`, `criterion` and `true`.
    """
    cascade = story.run.cascade
    rows = [
        (cascade.labels[m.u], cascade.depth[m.u], m.v, m.criterion, story.is_true(m))
        for m in story.matches
    ]
    return pd.DataFrame(rows, columns=["vertex", "depth", "match", "criterion", "true"])


def build_link_table(story: Story, step: Step) -> pd.DataFrame:
    """Return the subtree pairs that support the match of `step`, with their log ratios."""
    match, labels = story.matches[step.match_count - 1], story.run.cascade.labels
    links = story.result.explain(match.u, match.v).links
    rows = [
        (labels[link.u], link.v, link.kind, link.log_ratio, link.log_threshold) for link in links
    ]
    return pd.DataFrame(rows, columns=["vertex", "partner", "kind", "log_ratio", "log_threshold"])


@lru_cache(maxsize=16)
def _build_panels(run: Simulation) -> tuple[_Panel, _Panel, _Panel]:
    """Return the panels of the first graph, the network (on the right) and the cascade."""
    x_position, depth = compute_tidy_positions(run.cascade), run.cascade.depth
    tree = np.column_stack([x_position / (x_position.max() + 0.5), 1 - depth / max(depth.max(), 1)])
    return (
        _Panel(
            compute_graph_layout(Network.from_edges(run.base_edges, range(run.n))), range(run.n)
        ),
        _Panel(compute_graph_layout(run.network) + PANEL_OFFSET, run.network.labels),
        _Panel(tree, run.cascade.labels),
    )


def compute_graph_layout(network: Network) -> np.ndarray:
    """Return Kamada–Kawai coordinates in the unit square, with a row for each vertex."""
    hops = shortest_path(network.to_scipy(), unweighted=True)
    is_connected = np.isfinite(hops)
    # A moderate distance between components puts the small ones at the periphery.
    hops[~is_connected] = hops[is_connected].max() * 0.6 + 1
    distances = {v: dict(enumerate(row)) for v, row in enumerate(hops.tolist())}
    points = np.array([*nx.kamada_kawai_layout(network.to_networkx(), distances).values()])
    return (points - points.min(axis=0)) / np.ptp(points, axis=0)


def _draw_copies(run: Simulation, first: _Panel) -> Iterator[go.Scatter]:
    copies = (
        (first, run.in_first, "an edge that this copy lost"),
        (first.translate(PANEL_OFFSET), run.in_second, ""),
    )
    for panel, is_kept, name in copies:
        yield panel.draw_edges(run.base_edges[is_kept])
        yield panel.draw_edges(run.base_edges[~is_kept], VERMILION, 2.5, "dot", name)
        yield panel.draw_vertices()


def _draw_relabelling(story: Story, first: _Panel, network: _Panel) -> Iterator[go.Scatter]:
    run = story.run
    source = np.asarray(run.cascade.labels[:1])
    sides = (
        (first, run.base_edges[run.in_first], np.arange(run.n)),
        (network, run.network.edges(), run.permutation),
    )
    for (panel, edges, position), neighbours in zip(sides, story.source_neighbours, strict=True):
        # Plotly omits an empty trace from the legend.
        has_legend = panel is first
        has_neighbour_legend = has_legend or not len(story.source_neighbours[0])
        yield panel.draw_edges(edges)
        yield panel.draw_vertices()
        yield panel.draw_vertices(
            position[source], AMBER, 14, "one vertex" * has_legend, "diamond", True
        )
        yield panel.draw_vertices(
            position[neighbours], PURPLE, 11, "its neighbours" * has_neighbour_legend, labelled=True
        )


def _draw_spreading(
    run: Simulation, depth: int, first: _Panel, tree: _Panel
) -> Iterator[go.Scatter]:
    cascade = run.cascade
    size, frontier_start = cascade.count_to_depth(depth), cascade.level_start[depth]
    links, vertex = get_tree_edges(cascade)[: size - 1], np.asarray(cascade.labels)
    edges = run.base_edges
    is_failed = np.isin(edges, vertex[:frontier_start]).any(axis=1) & run.in_first & ~run.live
    yield first.draw_edges(edges[run.in_first & ~is_failed], FAINT)
    yield first.draw_edges(edges[is_failed], VERMILION, 1.8, "dot", "not passed on")
    yield first.draw_vertices(colour=FAINT)
    for panel, position in ((first, vertex), (tree, np.arange(len(cascade)))):
        has_legend = panel is first
        yield panel.draw_edges(position[links], PURPLE, 2.2)
        yield panel.draw_vertices(
            position[:frontier_start], PURPLE, 9, "reached earlier" * has_legend
        )
        yield panel.draw_vertices(
            position[frontier_start:size], AMBER, 13, "reached now" * has_legend, "diamond"
        )


def _draw_matching(story: Story, step: Step, tree: _Panel, network: _Panel) -> Iterator[go.Scatter]:
    run, matches = story.run, story.matches[: step.match_count]
    status = np.where(np.arange(len(run.cascade)) < story.result.attempted, MISSING, NOT_ATTEMPTED)
    network_status = np.full(run.n, MISSING)
    for match in matches:
        network_status[match.v] = CORRECT if story.is_true(match) else WRONG
        status[match.u] = WRONG if status[match.u] == WRONG else network_status[match.v]
    if step.depth is not None:
        level = tree.points[run.cascade.level_start[step.depth], 1]
        band = _Panel(np.array([[-0.04, level], [1.04, level]]), ())
        yield band.draw_edges(np.array([0, 1]), apply_opacity(AMBER, 0.15), 22)
    yield tree.draw_edges(get_tree_edges(run.cascade))
    yield network.draw_edges(run.network.edges())
    for kind in (CORRECT, WRONG, MISSING, NOT_ATTEMPTED):
        colour, symbol = STATUS_COLOURS[kind], STATUS_SYMBOLS[kind]
        name = "not yet" if kind == MISSING and step.chapter != RESULT else STATUS_NAMES[kind]
        size = 10 if kind in (CORRECT, WRONG) else 6
        yield tree.draw_vertices(status == kind, colour, size, name, symbol)
        yield network.draw_vertices(network_status == kind, colour, size, symbol=symbol)
    if step.match:
        ends = np.array([tree.points[step.match.u], network.points[step.match.v]])
        pair = _Panel(ends, [tree.labels[step.match.u], network.labels[step.match.v]])
        yield pair.draw_edges(np.array([0, 1]), AMBER, 1.5, "dash")
        yield pair.draw_vertices(colour=AMBER, size=20, symbol="circle-open", labelled=True)
