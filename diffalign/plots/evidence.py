"""The neighbourhoods of a pair of vertices and the tests between them, as in Fig. 2."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from diffalign.aligners.explanations.views import View
from diffalign.aligners.result import Alignment
from diffalign.model.cascade import Cascade
from diffalign.plots.layout.tidy import build_segments, compute_tidy_positions, get_tree_edges
from diffalign.plots.local_views import LocalViews, ViewLink, build_local_views
from diffalign.plots.saving import get_result_parameters
from diffalign.plots.style.theme import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    apply_opacity,
    build_hidden_axis,
    create_figure,
    create_unvalidated_figure,
    escape_plotly_text,
)

LINK_COLOURS = {"passed": GREEN, "matched": BLUE, "failed": GREY}
SOURCE_COLOURS = {"shape": BLUE, "timing": AMBER}  # Attributes are green.
GAP = 0.3  # The views extend from x = ±1 to x = ±GAP.
TOP = -0.12


def evidence_figure(
    result: Alignment,
    u: int,
    v: int | None = None,
    *,
    truth: Mapping[Any, Any] | None = None,
    height: int = 320,
) -> go.Figure:
    """Draw the evidence on whether cascade position `u` is network position `v`.

    Green dashes join subtrees that passed the test, blue dashes vertices that were already
    matched, and grey dashes subtrees that failed the test.

    Parameters
    ----------
    result : the alignment to explain.
    u, v : positions in the cascade and the network. By default `v` is the method's choice.
    truth : cascade label → network label. With it, each pair is labelled true or false.
    height : in pixels.

    Returns
    -------
    plotly.graph_objects.Figure

    Raises
    ------
    InputError
        If a position is out of range, or if `v` is None and `u` has no candidate.
    """
    return build_views_figure(result, build_local_views(result, u, v), truth, height)


def build_views_figure(
    result: Alignment, views: LocalViews, truth: Mapping[Any, Any] | None, height: int
) -> go.Figure:
    """Return `evidence_figure` for precomputed `views`."""
    names, partners = result.cascade.labels, result.network.labels
    branch_links = [link for link in views.links if link.cascade_node > 0]
    left = _ViewLayout(views.cascade, [link.cascade_node for link in branch_links], -1)
    right = _ViewLayout(views.network, [link.network_node for link in branch_links], 1)
    shared_height = 0.6 * (left.has_shared_band or right.has_shared_band or not branch_links)
    for side in (left, right):
        side.compute_coordinates(shared_height, max(left.tree.height, right.tree.height, 1))

    def label_pair(u: int, v: int) -> str:
        if truth is None or names[u] not in truth:
            return ""
        return "true pair" if truth[names[u]] == partners[v] else "false pair"

    titles = [
        _build_annotation(
            -1.05, f"cascade: <b>{escape_plotly_text(names[views.u], 14)}</b>", xanchor="left"
        ),
        _build_annotation(0, f"<i>{label_pair(views.u, views.v)}</i>"),
        _build_annotation(
            1.05, f"network: <b>{escape_plotly_text(partners[views.v], 14)}</b>", xanchor="right"
        ),
    ]
    lines, annotations = [], []
    for link in views.links:
        pair = views.cascade.vertex[link.cascade_node], views.network.vertex[link.network_node]
        text, pair_label = escape_plotly_text(link.text), label_pair(*pair)
        if link.cascade_node > 0:
            y = [(branch_links.index(link) + 0.5) / (len(branch_links) + shared_height)] * 2
            x = [-GAP + 0.05, GAP - 0.05]
            annotations.append(_build_annotation(0, text, y=y[0], yanchor="bottom"))
            annotations.append(
                _build_annotation(0, pair_label, y=y[0], yanchor="top", font={"size": 11})
            )
        else:
            x, y = [-1, -1, 1, 1], [left.y[0], TOP / 3, TOP / 3, right.y[0]]
            label = "<br>".join([f"parent {text}", pair_label])
            annotations.append(
                _build_annotation(0, label, y=y[1], yanchor="top", font={"size": 11})
            )
        line = {"color": LINK_COLOURS[link.kind], "dash": "dash", "width": 2.5}
        lines.append(go.Scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip"))
    return create_figure(
        *left.build_wedges(branch_links),
        *right.build_wedges(branch_links),
        *lines,
        *left.build_traces(names),
        *right.build_traces(partners),
        height=height,
        showlegend=False,
        annotations=titles + annotations,
        xaxis=build_hidden_axis(range=[-1.07, 1.07]),
        yaxis=build_hidden_axis(range=[1.02, TOP - 0.08]),
        margin={"l": 0, "r": 0, "t": 4, "b": 0},
        hovermode="closest",
        meta=get_result_parameters(result),
    )


def build_bits_figure(result: Alignment, u: int) -> go.Figure:
    """Return a bar for each source of evidence for the best guess of position `u`, in bits."""
    bits = result.evidence_at(u)
    bars = {
        "type": "bar", "orientation": "h", "x": list(bits.values()),
        "y": list(map(escape_plotly_text, bits)),
        "text": [f"{value:+.1f}".replace("-", "−") for value in bits.values()],
        "marker": {"color": [SOURCE_COLOURS.get(source, GREEN) for source in bits]},
        "hoverinfo": "skip",
    }  # fmt: skip
    reference = f"one person among {len(result.network):,} takes {np.log2(len(result.network)):.0f}"
    return create_unvalidated_figure(
        [bars], height=60 + 26 * len(bits), margin={"l": 8, "r": 8, "t": 4, "b": 8},
        xaxis={"title": {"text": f"bits of evidence ({reference})", "standoff": 4}},
        yaxis={"type": "category", "autorange": "reversed", "showgrid": False},
        meta=get_result_parameters(result) | {"vertex": str(result.cascade.labels[u])},
    )  # fmt: skip


class _ViewLayout:
    """Coordinates of one view. Each linked branch has a band, and the other branches share one."""

    def __init__(self, view: View, linked_nodes: list[int], sign: int) -> None:
        self.view, self.linked_nodes, self.sign = view, linked_nodes, sign
        self.tree = Cascade(view.parent, range(len(view.parent)))
        self.band = np.full(len(self.tree), len(linked_nodes))
        self.band[linked_nodes] = np.arange(len(linked_nodes))
        for node in np.flatnonzero(self.tree.depth > 1):
            self.band[node] = self.band[view.parent[node]]
        self.has_shared_band = bool((self.band[1:] == len(linked_nodes)).any())

    def compute_coordinates(self, shared_height: float, max_depth: int) -> None:
        """Set `x` and `y`, with `shared_height` for the shared band."""
        self.x = self.sign * (1 - (1 - GAP) * self.tree.depth / max_depth)
        self.y = np.full(len(self.tree), 0.5)
        self.total_height = len(self.linked_nodes) + shared_height
        tidy, leaf = compute_tidy_positions(self.tree), self.tree.child_count == 0
        for band in np.unique(self.band[1:]):
            nodes = np.flatnonzero((self.band == band) & (self.tree.depth > 0))
            leaves = np.sort(tidy[nodes[leaf[nodes]]])
            share = np.interp(tidy[nodes], leaves, (np.arange(len(leaves)) + 0.5) / len(leaves))
            band_height = 1 if band < len(self.linked_nodes) else shared_height
            self.y[nodes] = (band + band_height * (0.1 + 0.8 * share)) / self.total_height

    def build_wedges(self, links: Sequence[ViewLink]) -> Iterator[go.Scatter]:
        """Yield a translucent wedge behind each linked branch."""
        for band, (node, link) in enumerate(zip(self.linked_nodes, links, strict=True)):
            apex, base = self.x[node], self.sign * (GAP - 0.04)
            shoulder = (apex + base) / 2 + self.sign * 0.06
            low, high = (band + 0.05) / self.total_height, (band + 0.95) / self.total_height
            yield go.Scatter(
                x=[apex + self.sign * 0.05, shoulder, base, base, shoulder],
                y=[self.y[node], low, low, high, high], mode="none", hoverinfo="skip",
                fill="toself", fillcolor=apply_opacity(LINK_COLOURS[link.kind], 0.15),
            )  # fmt: skip

    def build_traces(self, labels: Sequence[Hashable]) -> Iterator[go.Scatter]:
        x, y = build_segments(self.x, self.y, get_tree_edges(self.tree))
        line = {"color": apply_opacity(GREY, 0.7), "width": 1}
        yield go.Scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip")
        size = np.array([11, 9, 6, 4.5])[np.minimum(self.tree.depth, 3)]
        if self.linked_nodes:
            size[(self.band == len(self.linked_nodes)) & (self.tree.depth > 0)] *= 0.65
        colours = [GREY] * len(self.tree)
        size[self.view.focus], colours[self.view.focus] = 16, AMBER
        yield go.Scatter(
            x=self.x, y=self.y, mode="markers", hoverinfo="text",
            marker={"size": size, "color": colours, "opacity": 1, "line": {"width": 0}},
            hovertext=[escape_plotly_text(labels[vertex]) for vertex in self.view.vertex.tolist()],
        )  # fmt: skip


def _build_annotation(
    x: float, text: str, y: float = TOP - 0.03, **properties: Any
) -> dict[str, Any]:
    return {"x": x, "y": y, "text": text or " ", "showarrow": False, **properties}
