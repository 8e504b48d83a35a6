"""The colour, symbol and hover text of each vertex's mark."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from textwrap import wrap
from typing import Any, cast

import numpy as np

from diffalign.aligners.result import Alignment
from diffalign.aligners.score import CORRECT, MISSING, NOT_ATTEMPTED, STATUS_NAMES, Score
from diffalign.formatting import format_percent
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.plots.style.theme import (
    AMBER,
    SKY,
    STATUS_COLOURS,
    STATUS_SYMBOLS,
    Trace,
    escape_plotly_text,
)

BAND_EDGES = (0.1, 0.5, 0.8, 0.95)
BAND_NAMES = ("under 10% sure", "10–50%", "50–80%", "80–95%", "over 95%")
# Brown to blue, so that high probability resembles the colour of a correct match.
BAND_COLOURS = ("#a8621b", AMBER, "#a9b8ae", SKY, "#1f6fc4")
MAX_HOVER_CANDIDATES = 4
SELECTION_RING: Trace = {
    "mode": "markers", "hoverinfo": "skip", "showlegend": False,
    "marker": {"symbol": "circle-open", "size": 21, "color": AMBER, "line": {"width": 3}},
}  # fmt: skip


@dataclass(frozen=True)
class Colouring:
    """`category` indexes `names`, `colours` and `symbols`. `status` indexes `STATUS_SYMBOLS`.

    `edge_status` is the status by vertex from which the edges are coloured.
    """

    category: np.ndarray
    status: np.ndarray
    edge_status: np.ndarray
    names: Sequence[str]
    colours: Sequence[str]
    symbols: Sequence[str]

    @property
    def legend_height(self) -> int:
        """In pixels. The probability bands wrap to two rows in a dashboard column."""
        return 48 if self.names == BAND_NAMES else 30

    def count_categories(self, positions: np.ndarray) -> np.ndarray:
        return np.bincount(self.category[positions], minlength=len(self.names))

    def build_marker_style(
        self, category: int, positions: np.ndarray, size: np.ndarray | float
    ) -> Trace:
        """Return a trace without `x` and `y`, for cascade `positions` of one category."""
        symbols = np.take(STATUS_SYMBOLS, self.status[positions]).tolist()
        marker = {
            "color": self.colours[category], "size": size, "opacity": 1, "line": {"width": 0},
            "symbol": symbols if self.names == BAND_NAMES else self.symbols[category],
        }  # fmt: skip
        style = {"mode": "markers", "hoverinfo": "skip", "showlegend": False}
        return {**style, "marker": marker, "customdata": positions.tolist()}

    def build_legend(self, positions: np.ndarray) -> Iterator[Trace]:
        for category, count in enumerate(self.count_categories(positions).tolist()):
            if count or category < NOT_ATTEMPTED:
                marker = {
                    "color": self.colours[category],
                    "symbol": self.symbols[category],
                    "size": 10,
                }
                yield {
                    "x": [None], "y": [None], "mode": "markers", "hoverinfo": "skip",
                    "name": escape_plotly_text(f"{self.names[category]} ({count:,})"),
                    "marker": marker,
                }  # fmt: skip


def choose_colouring(result: Alignment, score: Score | None, shade: bool) -> Colouring:
    """Colour by outcome if there is a `score` and no `shade`, else by probability or match."""
    status = np.where(result.match >= 0, CORRECT, MISSING) if score is None else score.status
    if result.aligner.gives_probabilities and (shade or score is None):
        band = np.digitize(cast(Any, result).probability, BAND_EDGES)
        circles = ["circle"] * len(BAND_NAMES)
        return Colouring(
            band, status, np.full_like(status, MISSING), BAND_NAMES, BAND_COLOURS, circles
        )
    names = ("matched", "unmatched") if score is None else STATUS_NAMES
    return Colouring(status, status, status, names, STATUS_COLOURS, STATUS_SYMBOLS)


def format_hover_text(
    result: Alignment, u: int, truth: Mapping[Any, Any] | None, score: Score | None
) -> str:
    """Return the hover label of cascade position `u`, in Plotly's markup."""

    def format_name(graph: Cascade | Network, position: int) -> str:
        return escape_plotly_text(format_vertex_name(graph, position))

    label, network = result.cascade.labels[u], result.network
    outcome = "" if score is None else f": {STATUS_NAMES[score.status[u]]}"
    candidates = result.candidates_at(u).tolist()
    listed = ", ".join(format_name(network, v) for v in candidates[:MAX_HOVER_CANDIDATES])
    if len(candidates) > MAX_HOVER_CANDIDATES:
        listed += f" and {len(candidates) - MAX_HOVER_CANDIDATES:,} more"
    lines = [
        f"<b>Vertex {format_name(result.cascade, u)}{outcome}</b>",
        f"depth {result.cascade.depth[u]}",
        f"candidates: {listed or 'none'}",
    ]
    for v, probability in get_top_candidates(result, u)[:1]:
        lines.append(f"best guess: {format_name(network, v)}, {format_percent(probability)} sure")
    if truth is not None and label in truth:
        lines.append(f"truth: {escape_plotly_text(truth[label])}")
    return "<br>".join([*lines, _wrap_reason(result.reason_at(u))])


def format_vertex_name(graph: Cascade | Network, position: int) -> str:
    """Return a vertex's label, followed by its `name` attribute if it has one."""
    label, name = graph.labels[position], _get_person_name(graph, position)
    return str(label) if name in (None, str(label)) else f"{label} ({name})"


def format_match_name(result: Alignment, u: int) -> str:
    """Return Plotly text for the match of `u`, or else its own name in italics, or else ''."""
    if (v := int(result.match[u])) >= 0:
        return escape_plotly_text(
            _get_person_name(result.network, v) or result.network.labels[v], 20
        )
    name = _get_person_name(result.cascade, u)
    return f"<i>{escape_plotly_text(name, 20)}</i>" if name else ""


def _get_person_name(graph: Cascade | Network, position: int) -> str | None:
    name = graph.attributes["name"][position] if "name" in graph.attributes else None
    return name if isinstance(name, str) else None


@lru_cache(maxsize=256)
def _wrap_reason(reason: str) -> str:
    return "<br>".join(escape_plotly_text(line, 60) for line in wrap(reason, 44))


def get_top_candidates(result: Any, u: int) -> list[tuple[int, float]]:
    """Return the (network position, probability) pairs of `u`, most probable first, if any."""
    if not result.aligner.gives_probabilities:
        return []
    pairs = zip(result.top_partner[u].tolist(), result.top_probability[u].tolist(), strict=True)
    return [(v, probability) for v, probability in pairs if v >= 0]
