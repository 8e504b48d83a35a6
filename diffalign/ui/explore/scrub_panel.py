"""Explore's scrubber: the choice of a parameter, and the figure that plays through its values."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from diffalign.compute.progress import Progress
from diffalign.experiments.scrub import SCRUB_VALUES, list_scrub_values, scrub
from diffalign.plots.saving import SYMBOLS
from diffalign.plots.scrub import build_panel_layout, scrub_figure
from diffalign.ui.components.charts import show_chart, show_frame_player
from diffalign.ui.components.messages import escape_markdown, use_greek_symbols
from diffalign.ui.controls import declare_choice, make_optional
from diffalign.ui.execution.progress import run_with_progress
from diffalign.ui.execution.runs import AlignedRun, acquire_memory_lock, get_run_parameters
from diffalign.ui.state.settings import Settings, build_shared_controls
from diffalign.ui.state.store import change_settings

SCRUB = make_optional(declare_choice("scrub", SCRUB_VALUES), word="none")
MAX_SCRUB_N = 100_000  # A scrub holds all of its runs in memory.


@dataclass(frozen=True)
class _RenderedScrub:
    """A scrub without its runs. `values` has the parameter's value in each frame."""

    settings: Settings
    parameter: str
    values: list[float]
    figure: go.Figure
    table: pd.DataFrame
    refused: dict[float, str]

    def covers(self, settings: Settings, parameter: str) -> bool:
        """Return whether one of the frames is the run for `settings`."""
        value = getattr(settings, parameter)
        is_same_scrub = replace(self.settings, **{self.parameter: value}) == settings
        return parameter == self.parameter and value in self.values and is_same_scrub


def show_scrub_picker(on_change: Callable[[], object]) -> str | None:
    """Show the choice of a parameter to scrub, and return it."""
    st.markdown(
        "**Scrub**", width="content",
        help="Drag or play through one parameter, on the same seed, and see where matching fails.",
    )  # fmt: skip
    return SCRUB.show(
        st.segmented_control, "Scrub", format_func=lambda name: SYMBOLS.get(name, name),
        on_change=on_change, label_visibility="collapsed", size="small",
    )  # fmt: skip


def show_scrub_panel(settings: Settings, aligned: AlignedRun, parameter: str) -> None:
    """Show the scrub of `parameter`. The frame on which the player rests becomes the setting."""
    symbol = SYMBOLS.get(parameter, parameter)
    if not settings.aligner.uses("attributes" if parameter == "classes" else parameter):
        st.info(
            f"{escape_markdown(settings.method)} takes no notice of **{symbol}**, so nothing would "
            "move. Choose another **Method**, or scrub another parameter."
        )
        return
    if settings.n > MAX_SCRUB_N:
        st.warning(f"A scrub holds many runs at once. Lower **n** to {MAX_SCRUB_N:,} or less.")
        return
    with st.container(gap=None):  # A fixed slot, so that the chart below is never remounted.
        rendered = _get_rendered_scrub(settings, aligned, parameter)
    if rendered is None:
        return
    values, parse = rendered.values, build_shared_controls()[parameter].parse
    parameters = get_run_parameters(settings)
    parameters.pop(parameter, None)
    show_frame_player(
        "scrubber", symbol, [frame.name for frame in rendered.figure.frames],
        values.index(getattr(settings, parameter)),
        lambda index: change_settings(**{parameter: parse(str(values[index]))}),
    )  # fmt: skip
    show_chart(
        rendered.figure, "scrubber", rendered.table, parameters=parameters,
        narrow=build_panel_layout(stacked=True),
        alt=f"The tree and its rates at each value of {symbol}, under a slider.",
    )  # fmt: skip
    notes = [f"Each frame is the run that the sidebar gives at that value of {symbol}."]
    if parameter == "n":
        notes.append("Each n has a network of its own, so single frames vary by chance.")
    elif rendered.table["skipped"].nunique() > 1:
        notes.append("Where one draw dies out, the next is shown: its number is in the corner.")
    omitted = [
        f"{symbol} = {value:g} is left out. {why}" for value, why in rendered.refused.items()
    ]
    st.caption(escape_markdown(use_greek_symbols(" ".join(notes + omitted[:1]))))


def _get_rendered_scrub(
    settings: Settings, aligned: AlignedRun, parameter: str
) -> _RenderedScrub | None:
    cached: _RenderedScrub | None = st.session_state.get("rendered scrub")
    if cached and cached.covers(settings, parameter):
        return cached
    step_count = len(list_scrub_values(settings.trial, parameter))

    def render_scrub(progress: Progress) -> _RenderedScrub:
        with acquire_memory_lock(step_count * aligned.cost.bytes, progress):
            runs = scrub(
                settings.trial, parameter, settings.seed, skip=settings.skip, progress=progress
            )
            values, figure = [step.value for step in runs.steps], scrub_figure(runs)
        return _RenderedScrub(settings, parameter, values, figure, runs.to_frame(), runs.refused)

    label = f"Aligning {step_count} values of {SYMBOLS.get(parameter, parameter)}"
    rendered = st.session_state["rendered scrub"] = run_with_progress(
        render_scrub, label, job=(settings, parameter), seconds=step_count * aligned.seconds
    )
    return rendered
