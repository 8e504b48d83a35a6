"""Run an experiment on the page, and redraw its figure as trials finish."""

import time
from collections import ChainMap
from collections.abc import Generator
from contextlib import closing
from typing import Any, NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from diffalign.aligners.warm_up import UPPER_BOUND
from diffalign.experiments.execution.plan import Job, estimate_sweep_cost
from diffalign.experiments.execution.runner import TrialCounts, start_workers
from diffalign.experiments.execution.trial_bound import get_unsupported_reason
from diffalign.formatting import format_count
from diffalign.options import OPTIONS
from diffalign.plots.sweeps import split_series
from diffalign.ui.components.charts import show_chart
from diffalign.ui.components.messages import escape_markdown, use_greek_symbols
from diffalign.ui.execution.progress import compile_job, compile_method, format_duration
from diffalign.ui.experiments.design import (
    Design,
    Results,
    SweepDesign,
    ThresholdDesign,
    build_trials_table,
)
from diffalign.ui.state.store import open_explore

MAX_AUTOSTART_SECONDS = 15
REDRAW_SECONDS = 1.0
MAX_CACHED_TRIALS = 50_000


class _Slots(NamedTuple):
    """The view's placeholders, which are the same whether an experiment is running or idle.

    Streamlit removes a previous run's elements only when the script ends, so an element that a
    running experiment did not overwrite would stay visible and clickable.
    """

    button: DeltaGenerator
    status: DeltaGenerator
    download: DeltaGenerator
    live_chart: DeltaGenerator
    results: DeltaGenerator


def show_experiment(design: Design, rate: str) -> None:
    """Show Run and the estimated time, or Stop and the progress, above the figure."""
    # The session keeps its own results, because the shared cache can be cleared.
    cached = ChainMap(st.session_state.get("sweep_results", {}), _get_trial_cache().copy())
    results = st.session_state.sweep_results = design.select_results(cached)
    seconds = estimate_sweep_cost(design.list_pending_jobs(results)).seconds
    has_estimate = all(method.built_in for method in design.grid.methods)
    if st.session_state.get("start_if_quick", True) and seconds < MAX_AUTOSTART_SECONDS:
        _set_running(design if has_estimate else None)
    if st.session_state.get("running_sweep") != design or len(results) == design.trial_count:
        _set_running(None)
    st.session_state.start_if_quick = False

    row = st.container(horizontal=True, vertical_alignment="center", wrap=False)
    slots = _Slots(row.empty(), row.empty(), row.empty(), st.empty(), st.empty())
    if st.session_state.running_sweep:
        _show_running(design, results, rate, seconds, slots)
        _set_running(None)
        st.rerun()

    _show_status(design, results, seconds, has_estimate, slots)
    with slots.results.container(gap="xsmall"):
        _show_results(design, results, rate)
        _show_notes(design, results, rate)


@st.cache_resource
def _get_trial_cache() -> dict[Job, TrialCounts]:
    """Return the recent trials of all sessions, so that identical sweeps run once."""
    return {}


def _set_running(design: Design | None) -> None:
    st.session_state.running_sweep = design


def _show_running(
    design: Design, results: dict[Job, TrialCounts], rate: str, seconds: float, slots: _Slots
) -> None:
    # The header's Stop finds this button by its key, and clicks it.
    slots.button.button(
        "Stop", "cancel_sweep", icon=":material/stop:", on_click=_set_running, args=(None,)
    )
    slots.status.progress(len(results) / design.trial_count, "Starting")
    for method in design.grid.methods:
        compile_method(method)
    if isinstance(design, SweepDesign) and design.upper_bound:
        compile_job(UPPER_BOUND)
    next_redraw, drawn_count = 0.0, -1
    with closing(_run_trials(design, results, seconds)) as updates:
        for seconds_left in updates:
            text = f"{_format_progress(design, results)}, about {format_duration(seconds_left)}"
            slots.status.progress(len(results) / design.trial_count, f"{text} left")
            if (now := time.monotonic()) > next_redraw and len(results) > drawn_count:
                drawn_count = len(results)
                figure = design.build_figure(design.summarize(results), rate)
                with slots.live_chart:
                    show_chart(figure, f"live_{drawn_count}", downloads=False)
                # Limit drawing to a tenth of the elapsed time.
                next_redraw = now + max(REDRAW_SECONDS, 10 * (time.monotonic() - now))


def _run_trials(
    design: Design, results: dict[Job, TrialCounts], seconds: float
) -> Generator[float]:
    """Add the pending trials to `results`, and yield the estimated seconds left at each update."""
    pending, cache = design.list_pending_jobs(results), _get_trial_cache()
    start_time = time.monotonic()
    with closing(start_workers(pending, processes=False)) as workers:
        for finished in design.run(results, workers):
            # Store the results before the next Streamlit call, where a Stop takes effect.
            results |= finished
            if len(cache) > MAX_CACHED_TRIALS:
                cache.clear()
            cache |= finished
            remaining = (design.trial_count - len(results)) / len(pending)
            elapsed = time.monotonic() - start_time
            yield remaining * (seconds if remaining > 0.9 else elapsed / (1 - remaining))


def _format_progress(design: Design, results: Results) -> str:
    return f"{len(results):,} of {format_count(design.trial_count, 'trial')}"


def _show_status(
    design: Design, results: Results, seconds: float, has_estimate: bool, slots: _Slots
) -> None:
    if len(results) < design.trial_count:
        slots.button.button(
            "Continue" if results else "Run", type="primary", icon=":material/play_arrow:",
            on_click=_set_running, args=(design,),
        )  # fmt: skip
        suffix = "" if has_estimate else ", plus the time of the added methods"
        slots.status.markdown(
            f"{_format_progress(design, results)} done. "
            f"The rest will take about **{format_duration(seconds)}**{suffix}."
        )
    else:
        count = f"All {len(results):,} trials" if len(results) > 1 else "1 trial"
        hint = " Click a result to open it on Explore." if design.can_open_explore else ""
        slots.status.markdown(f"{count} done.{hint}")
    if results:
        slots.download.download_button(
            "Trials", lambda: build_trials_table(results).to_csv(index=False), "sweep.csv",
            icon=":material/download:", on_click="ignore",
        )  # fmt: skip


def _show_results(design: Design, results: Results, rate: str) -> None:
    summary, is_search = design.summarize(results), isinstance(design, ThresholdDesign)

    def handle_click(point: dict[str, Any]) -> None:
        if point.get("customdata"):
            series_index, *values = point["customdata"]
            pairs = zip(design.plotted_parameters, values, strict=True)
            changes = {name: _clamp_to_slider(name, value) for name, value in pairs}
            method = split_series(summary)[series_index][0]
            st.session_state.clicked_setting = changes | {"method": method}

    if "clicked_setting" in st.session_state:
        open_explore(**st.session_state.pop("clicked_setting"))
    name = "thresholds" if is_search else "sweep_rates"
    on_click = handle_click if design.can_open_explore else None
    show_chart(design.build_figure(summary, rate), name, summary, on_click=on_click)


def _show_notes(design: Design, results: Results, rate: str) -> None:
    if isinstance(design, ThresholdDesign):
        st.caption(
            "Matching works above the measured line. Bars are 95% intervals, and a triangle at the "
            "top means that the share was not reached."
        )
    if rate.endswith("_of_n"):
        st.caption("Rates are shares of the network's n vertices, in each trial's last draw.")
    elif len({method.uses_criteria for method in design.grid.methods}) > 1:
        st.caption(
            "Rates are shares of the attempted vertices: depths 0 to d_max + 1 for the methods "
            "that use the paper's criteria, and the whole cascade for the others."
        )
    if isinstance(design, SweepDesign) and design.upper_bound:
        reasons = {get_unsupported_reason(job.setting) or "" for job in design.jobs}
        st.caption(
            "The upper bound, drawn with **correct** and **best guess**, limits any method's best "
            "guesses on average. A gap below it may be the method's, or a slow sampler's. "
            + use_greek_symbols(" ".join(sorted(reasons)))
        )
    if "known_matches" in design.plotted_parameters:
        st.caption("The known matches are chosen at random, and count in no rate.")
    shape_only = [method.name for method in design.grid.methods if method.uses_criteria]
    if shape_only and ("classes" in design.plotted_parameters or design.grid.fixed.classes > 1):
        st.caption(f"Classes change nothing for {' or '.join(shape_only)}: only shape is used.")
    if refusals := [counts.refused for counts in results.values() if counts.refused]:
        st.warning(
            f"The rates leave out {format_count(len(refusals), 'trial')} that could not run. "
            f"First reason: {escape_markdown(use_greek_symbols(refusals[0]))}"
        )


def _clamp_to_slider(name: str, value: float) -> Any:
    """Return the nearest value within the range of the sidebar's slider for `name`."""
    option = OPTIONS[name]
    assert option.slider
    return option.kind(min(max(value, option.slider[0]), option.slider[1]))
