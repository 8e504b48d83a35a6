"""The cascade as a radial tree, coloured by the outcome of each vertex."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from diffalign.aligners.result import Alignment
from diffalign.aligners.score import CORRECT, WRONG, Score
from diffalign.compute.ragged import expand_ranges
from diffalign.model.cascade import Cascade
from diffalign.plots.forest import build_forest_figure
from diffalign.plots.layout.disc import DiscLayout, LayoutState, convert_to_cartesian
from diffalign.plots.layout.folding import SECTOR_COUNT, extract_attempted_tree
from diffalign.plots.layout.tidy import get_tree_edges, join_polylines
from diffalign.plots.saving import get_result_parameters
from diffalign.plots.style.colouring import (
    SELECTION_RING,
    Colouring,
    choose_colouring,
    format_hover_text,
    format_match_name,
)
from diffalign.plots.style.theme import (
    CORRECT_COLOUR,
    GREY,
    ON_CANVAS,
    UPPER_BOUND_COLOUR,
    WRONG_COLOUR,
    Trace,
    apply_opacity,
    build_fixed_margins,
    build_hidden_axis,
    create_unvalidated_figure,
    escape_plotly_text,
)
from diffalign.plots.timeline import build_timeline_figure

MAX_MARKS = 700  # Rendering time is linear in the number of marks.
AXIS_LIMIT = 1.04
LEGEND_HEIGHT = 30
MIN_ASPECT_RATIO = 0.8  # Marks do not overlap down to this ratio of width to height.
NAME_PIXELS = (110, 22)
POINTS_PER_TURN = 150  # The sampling density of a curved edge.
_INERT: Trace = {"hoverinfo": "skip", "showlegend": False}


def tree_figure(
    result: Alignment,
    truth: Mapping[Any, Any] | None = None,
    *,
    shade: bool = False,
    selected: int | None = None,
    top: int | None = None,
    score: Score | None = None,
    height: int = 440,
    max_marks: int = MAX_MARKS,
    time_axis: bool = False,
    names: bool = False,
    highlighted: np.ndarray | None = None,
    reference: LayoutState | None = None,
) -> go.Figure:
    """Draw the attempted vertices, with the source at the centre and a ring for each generation.

    A union of several trees is drawn as a grid instead, by `plots.forest.build_forest_figure`.

    Parameters
    ----------
    result : the alignment to draw.
    truth : cascade label → network label. With it, the colour is the outcome.
    shade : colour by the probability of the best guess, which is the default without `truth`.
    selected : a cascade position to circle.
    top : a cascade position whose subtree is drawn alone.
    score : `result.score(truth)`, if it is already computed.
    height : in pixels.
    max_marks : further generations are folded into bars on the rim, with areas proportional to
        their counts. The legend counts every vertex, drawn or folded.
    time_axis : plot each case at its onset, one to a row, and flag any case that is dated before
        its infector.
    names : label cases with their matches: all on a time axis, and those that fit on the disc.
    highlighted : a boolean mask of the cascade positions that get a halo on the disc.
    reference : `lay_out_disc(...).state` of a similar tree, whose vertices keep their coordinates.

    Returns
    -------
    plotly.graph_objects.Figure
        The `customdata` of each mark is its cascade position.

    Raises
    ------
    InputError
        If `time_axis` is set and no case has an onset.
    """
    if truth is not None and score is None:
        score = result.score(truth)
    if result.cascade.posts is not None:
        return build_forest_figure(
            result, truth, shade=shade, selected=selected, score=score, height=height
        )
    if time_axis:
        return build_timeline_figure(
            result, truth, score, shade=shade, selected=selected, top=top, names=names,
            height=height,
        )  # fmt: skip
    tree = RadialTree(
        result, score, shade=shade, top=top, height=height, max_marks=max_marks, reference=reference
    )
    return tree.build_figure(truth, selected, names=names, highlighted=highlighted)


class RadialTree:
    """The traces of an alignment on a `DiscLayout`. See `tree_figure` for the parameters."""

    def __init__(
        self,
        result: Alignment,
        score: Score | None,
        *,
        shade: bool = False,
        top: int | None = None,
        height: int = 440,
        max_marks: int = MAX_MARKS,
        reference: LayoutState | None = None,
    ) -> None:
        self.result, self.score, self.height = result, score, height
        tree, self.positions = extract_attempted_tree(result, top)
        root = escape_plotly_text(tree.labels[0], 12)
        self.title = "This cascade" if top is None else f"Subtree of<br>{root}"
        self.colouring = choose_colouring(result, score, shade)
        self.disc = lay_out_disc(tree, height, max_marks, reference)

    def build_figure(
        self,
        truth: Mapping[Any, Any] | None = None,
        selected: int | None = None,
        *,
        names: bool = False,
        highlighted: np.ndarray | None = None,
    ) -> go.Figure:
        """Return the tree with its legend, and hover text on every mark."""
        marks = [trace for trace in self.build_marks() if len(trace["x"])]
        for trace in marks:
            positions = trace["customdata"]
            texts = [format_hover_text(self.result, u, truth, self.score) for u in positions]
            trace |= {"hovertext": texts, "hoverinfo": "text"}
        traces = [
            *self.build_depth_axis(),
            *(() if highlighted is None else self._build_halos(highlighted)),
            *self.build_edges(),
            *(bars for bars in self.build_rim() if len(bars["x"])),
            *marks,
            *self._build_rim_targets(),
            *(self._build_name_labels() if names else ()),
            *self._build_selection_ring(np.flatnonzero(self.positions == selected)),
            *self.colouring.build_legend(self.positions),
            _build_text_trace([-AXIS_LIMIT], [AXIS_LIMIT], [self.title], "bottom right"),
        ]
        if not self.disc.is_drawn.all():
            key = ["Bars hold<br>the outer rings"]
            traces.append(
                _build_text_trace([-AXIS_LIMIT], [-AXIS_LIMIT], key, "top right", size=11)
            )
        margins = build_fixed_margins(
            top=self.colouring.legend_height, itemclick=False, itemdoubleclick=False
        )
        return create_unvalidated_figure(
            traces, height=self.height, hovermode="closest", **build_disc_axes(), **margins,
            meta=get_result_parameters(self.result),
        )  # fmt: skip

    def build_marks(self) -> Iterator[Trace]:
        """Yield one marker trace for each category, including empty categories."""
        disc, colouring = self.disc, self.colouring
        categories = colouring.category[self.positions[disc.drawn]]
        for category in range(len(colouring.names)):
            vertices = disc.drawn[categories == category]
            size = (0.9 * disc.size[vertices]).astype(np.float32)  # Strokes extend past `size`.
            style = colouring.build_marker_style(category, self.positions[vertices], size)
            yield self._get_coordinates(vertices) | style | ON_CANVAS

    def build_depth_axis(self) -> Iterator[Trace]:
        """Yield the circular grid lines, then their depth labels."""
        disc, first_depth = self.disc, int(self.result.cascade.depth[self.positions[0]])
        radii = disc.ring_radii
        ticks = np.arange(0, len(radii), -(-len(radii) // 12))
        ticks = ticks[radii[ticks] > 0]
        radius, angle = np.meshgrid(radii[ticks], np.linspace(0, 1, 48), indexing="ij")
        colour = apply_opacity(GREY, 0.14)
        yield _build_line_trace(join_polylines(radius), join_polylines(angle), colour, 1)
        labels = {float(radii[tick]): str(first_depth + tick) for tick in ticks}
        if not disc.is_drawn.all():
            labels[disc.rim_start + 0.08] = f"{first_depth + disc.tree.depth[~disc.is_drawn][0]}+"
        x, y = [0.0] * len(labels), list(labels)
        yield _build_text_trace(x, y, list(labels.values()), "middle center", size=10)

    def build_edges(self) -> Iterator[Trace]:
        """Yield three line traces: neutral, between correct vertices, and to a wrong vertex."""
        pairs = get_tree_edges(self.disc.tree)
        pairs = pairs[self.disc.is_drawn[pairs[:, 1]]]
        parent, child = self.colouring.edge_status[self.positions[pairs]].T
        is_correct, is_wrong = (parent == CORRECT) & (child == CORRECT), child == WRONG
        for mask, colour, width in [
            (~is_correct & ~is_wrong, apply_opacity(GREY, 0.55), 0.8),
            (is_correct, apply_opacity(CORRECT_COLOUR, 0.75), 1.5),
            (is_wrong, apply_opacity(WRONG_COLOUR, 0.75), 1.5),
        ]:
            yield _build_line_trace(*self._sample_edges(pairs[mask]), colour, width)

    def _sample_edges(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return radii and angles along each edge, with points proportional to its angular span."""
        radius, angle = self.disc.radius[pairs], self.disc.angle[pairs]
        # Smoothstep makes both ends radial. An edge from the centre is straight.
        start = np.where(radius[:, 0] > 0, angle[:, 0], angle[:, 1])
        span = angle[:, 1] - start
        steps = 1 + (np.abs(span) * POINTS_PER_TURN).astype(int)
        edge = np.repeat(np.arange(len(pairs)), steps + 2)
        t = expand_ranges(np.zeros_like(steps), steps + 2) / steps[edge]
        t[t > 1] = np.nan
        return (
            radius[edge, 0] + (radius[edge, 1] - radius[edge, 0]) * t,
            start[edge] + span[edge] * t**2 * (3 - 2 * t),
        )

    def build_rim(self) -> Iterator[Trace]:
        """Yield one trace of bars for each category, including empty categories."""
        counts, boundary = self._compute_bars()
        arc = np.linspace(0.06, 0.94, 3)
        outline = (np.arange(SECTOR_COUNT)[:, None] + np.append(arc, arc[::-1])) / SECTOR_COUNT
        for category in range(len(self.colouring.names)):
            present, colour = counts[:, category] > 0, self.colouring.colours[category]
            radius = np.repeat(boundary[present, category : category + 2], len(arc), axis=1)
            polygons = join_polylines(radius), join_polylines(outline[present])
            fill = apply_opacity(GREY, 0.45) if colour == GREY else colour
            yield _build_line_trace(*polygons, colour, 0) | {"fill": "toself", "fillcolor": fill}

    def _compute_bars(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the counts by sector and category, and the radii between the categories."""
        categories = self.colouring.category[self.positions]
        counts = self.disc.count_folded(categories, len(self.colouring.names))
        stacked = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
        # Area is linear in the square of the radius.
        squares = np.interp(stacked, [0, max(stacked.max(), 1)], [self.disc.rim_start**2, 1])
        return counts, np.sqrt(squares)

    def _build_rim_targets(self) -> Iterator[Trace]:
        """Yield a transparent click target on each bar segment, for its shallowest vertex."""
        counts, boundary = self._compute_bars()
        folded = np.flatnonzero(~self.disc.is_drawn)
        if len(folded) == 0:
            return
        positions = self.positions[folded]
        shallowest = np.full(counts.shape, positions.max())
        cells = self.disc.sector[folded], self.colouring.category[positions]
        np.minimum.at(shallowest, cells, positions)
        sector, category = np.nonzero(counts)
        texts = [_format_bar_text(row, self.colouring) for row in counts.tolist()]
        radius = (boundary[sector, category] + boundary[sector, category + 1]) / 2
        yield {
            **convert_to_cartesian(radius, (sector + 0.5) / SECTOR_COUNT),
            "mode": "markers", "marker": {"size": 6, "color": apply_opacity(GREY, 0)},
            "customdata": shallowest[sector, category].tolist(), "showlegend": False,
            "hovertext": [texts[index] for index in sector], "hoverinfo": "text", **ON_CANVAS,
        }  # fmt: skip

    def _build_name_labels(self) -> Iterator[Trace]:
        """Yield names greedily from the source outwards, skipping those that would overlap."""
        x, y = (values.tolist() for values in self._get_coordinates(self.disc.drawn).values())
        width, height = (side / self.height * 2 * AXIS_LIMIT for side in NAME_PIXELS)
        labels: dict[int, str] = {}
        for i, u in enumerate(self.positions[self.disc.drawn].tolist()):
            fits = all(abs(x[i] - x[j]) > width or abs(y[i] - y[j]) > height for j in labels)
            if fits and (name := format_match_name(self.result, u)):
                labels[i] = name
        coordinates = [x[i] for i in labels], [y[i] + height / 4 for i in labels]
        yield _build_text_trace(*coordinates, list(labels.values()), "top center", size=11)

    def _build_halos(self, highlighted: np.ndarray) -> Iterator[Trace]:
        vertices = self.disc.drawn[highlighted[self.positions[self.disc.drawn]]]
        marker = {
            "size": (self.disc.size[vertices] + 5).astype(np.float32), "opacity": 1,
            "color": apply_opacity(UPPER_BOUND_COLOUR, 0.55), "line": {"width": 0},
        }  # fmt: skip
        yield {
            **self._get_coordinates(vertices),
            "mode": "markers",
            "marker": marker,
            **_INERT,
            **ON_CANVAS,
        }

    def _build_selection_ring(self, vertices: np.ndarray) -> Iterator[Trace]:
        if len(vertices):
            yield self._get_coordinates(vertices) | SELECTION_RING

    def _get_coordinates(self, vertices: np.ndarray) -> Trace:
        return convert_to_cartesian(self.disc.radius[vertices], self.disc.angle[vertices])


def build_disc_axes() -> dict[str, Any]:
    """Return the layout of two hidden axes with equal scales."""
    # By default Plotly keeps the scales equal by widening the ranges, again at every resize.
    common = {"range": [-AXIS_LIMIT, AXIS_LIMIT], "constrain": "domain"}
    return {
        "xaxis": build_hidden_axis(**common),
        "yaxis": build_hidden_axis(**common, scaleanchor="x"),
    }


def lay_out_disc(
    tree: Cascade, height: int, max_marks: int, reference: LayoutState | None = None
) -> DiscLayout:
    """Return the layout of `tree` in a figure that is `height` pixels high."""
    pixels = MIN_ASPECT_RATIO * (height - LEGEND_HEIGHT) / (2 * AXIS_LIMIT)
    return DiscLayout(tree, max_marks, pixels, reference)


def _format_bar_text(counts: list[int], colouring: Colouring) -> str:
    pairs = zip(colouring.names, counts, strict=True)
    lines = [f"{name}: {count:,}" for name, count in pairs if count]
    return "<br>".join([f"<b>{sum(counts):,} folded here</b>", *lines])


def _build_text_trace(
    x: list[float], y: list[float], text: list[str], position: str, **font: Any
) -> Trace:
    style = {"mode": "text", "textposition": position, "textfont": font, "cliponaxis": False}
    return {"x": x, "y": y, "text": text, **style, **_INERT}


def _build_line_trace(radius: np.ndarray, angle: np.ndarray, colour: str, width: float) -> Trace:
    """Return one trace through these points. A NaN separates two polylines."""
    style = {"mode": "lines", "line": {"color": colour, "width": width}, **ON_CANVAS}
    return {**convert_to_cartesian(radius, angle), **style, **_INERT}
