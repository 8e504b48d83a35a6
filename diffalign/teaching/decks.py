"""Precomputed slides selected by sliders. templates/parts.html and decks.js display them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import plotly.graph_objects as go
from markupsafe import Markup
from plotly.io.json import to_json_plotly

from diffalign.experiments.scrub import Scrub
from diffalign.plots.scrub import build_panel_layout, scrub_figure
from diffalign.teaching.rendering import format_number

MAX_MARKS = 500
SCRUB_HEIGHT, STACKED_HEIGHT = 450, 640


@dataclass(frozen=True)
class Slide:
    """Indices into `Deck.figures`, the name of a Plotly frame, and the caption's context."""

    context: Any
    figures: list[int]
    frame: str | None = None


@dataclass(frozen=True)
class Slider:
    """`stops` holds each value's text and slide index. `start` is the initial stop's index."""

    label: str
    stops: list[tuple[str, int]]
    start: int


@dataclass
class Deck:
    """Figures, slides and sliders. The first slide shown is that of `initial_slider`."""

    figures: list[Markup] = field(default_factory=list)
    slides: list[Slide] = field(default_factory=list)
    sliders: list[Slider] = field(default_factory=list)
    initial_slider: int = 0

    @classmethod
    def from_figure(cls, figure: go.Figure) -> Deck:
        """Return a deck with one slide and no slider."""
        deck = cls()
        deck.slides.append(Slide(None, [deck._add_figure(figure.to_plotly_json())]))
        return deck

    @classmethod
    def from_steps(
        cls, label: str, steps: Iterable[tuple[str, Any, Sequence[go.Figure]]], start: int = 0
    ) -> Deck:
        """Return a deck with one slider. Each step is (value text, caption context, figures)."""
        deck, stops = cls(), []
        for text, context, figures in steps:
            stops.append((text, len(deck.slides)))
            figure_indices = [deck._add_figure(figure.to_plotly_json()) for figure in figures]
            deck.slides.append(Slide(context, figure_indices))
        deck.sliders.append(Slider(label, stops, start))
        return deck

    @classmethod
    def from_scrubs(cls, scrubs: Mapping[str, Scrub], initial_slider: int = 0) -> Deck:
        """Return a deck with a slider for each scrub. Plotly's own is too small for touch."""
        deck = cls(initial_slider=initial_slider)
        for label, scrub in scrubs.items():
            figure = scrub_figure(scrub, max_marks=MAX_MARKS).to_plotly_json()
            layout = figure["layout"]
            del layout["sliders"], layout["updatemenus"]
            layout["height"], layout["margin"]["b"] = SCRUB_HEIGHT, 44
            figure_index = deck._add_figure(
                figure | {"narrow": build_panel_layout(True) | {"height": STACKED_HEIGHT}}
            )
            stops = []
            for step, frame in zip(scrub.steps, figure["frames"], strict=True):
                stops.append((format_number(step.value), len(deck.slides)))
                deck.slides.append(Slide(step, [figure_index], frame["name"]))
            deck.sliders.append(Slider(label, stops, scrub.start))
        return deck

    def _add_figure(self, figure: dict[str, Any]) -> int:
        # Plotly writes "<" as an escape, so nothing in a figure can close its <script>.
        self.figures.append(Markup(to_json_plotly(figure)))
        return len(self.figures) - 1
