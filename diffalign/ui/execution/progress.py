"""Long jobs on a page: their expected duration, a progress bar, and cancellation."""

import time
from collections.abc import Callable, Hashable

import streamlit as st

from diffalign.aligners.methods import MethodLike, as_method
from diffalign.aligners.warm_up import TREE_TEST, warm_up_kernels
from diffalign.compute.progress import Progress
from diffalign.ui.execution.precompilation import wait_if_compiling
from diffalign.ui.method_registry import get_registered_methods

PROGRESS_DELAY_SECONDS = 0.4  # Shorter jobs show no bar, to avoid flicker.
PROGRESS_INTERVAL_SECONDS = 0.5  # Each update makes the browser render the whole page again.
CONFIRM_BACKGROUND_SECONDS = 60


def format_duration(seconds: float) -> str:
    """Return an approximate duration in seconds or minutes."""
    return f"{max(seconds, 1):.0f} s" if seconds < 90 else f"{seconds / 60:.0f} minutes"


def run_with_progress[Result](
    work: Callable[[Progress], Result],
    label: str,
    *,
    job: Hashable,
    seconds: float | None = None,
    ask_above: float = 10,
) -> Result | None:
    """Run `work(progress)` with a progress bar and a Cancel button.

    Moving any control also cancels it, at the next call of `progress`.

    Parameters
    ----------
    work : a function of a progress callback.
    label : Markdown for the bar.
    job : distinguishes this job from others with the same `label`.
    seconds : the expected duration.
    ask_above : a job with more expected `seconds` than this waits for a click on Start.

    Returns
    -------
    The result of `work`, or None while the job waits for Start or after Cancel.
    """
    state_key = f"started: {label}"
    previous_job, started = st.session_state.get(state_key, (None, None))
    if previous_job != job:
        started = None

    def set_started(value: bool) -> None:
        st.session_state[state_key] = (job, value)

    slot = st.empty()
    if started is False or (started is None and (seconds or 0) > ask_above):
        with slot.container(horizontal=True, vertical_alignment="center", border=True):
            cancelled = "Cancelled. " if started is False else ""
            forecast = f"{label} will take about **{format_duration(seconds)}**." if seconds else ""
            st.markdown(cancelled + forecast, width="content")
            st.button(
                "Start", f"start: {label}", on_click=set_started, args=(True,), type="primary",
                icon=":material/play_arrow:",
            )  # fmt: skip
        return None

    text = (
        f"{label}: about {format_duration(seconds)} in all"
        if (seconds or 0) > 2 and seconds
        else label
    )
    bar = None
    next_update = time.monotonic() + (PROGRESS_DELAY_SECONDS if (seconds or 0) < 1 else 0)

    def update_progress(fraction: float) -> None:
        nonlocal bar, next_update
        st.session_state.get(state_key)  # Streamlit stops a stale script at this access.
        if time.monotonic() < next_update:
            return
        next_update = time.monotonic() + PROGRESS_INTERVAL_SECONDS
        if bar is None:
            row = slot.container(horizontal=True, vertical_alignment="bottom")
            bar = row.progress(0.0, text)
            row.button("Cancel", f"cancel: {label}", on_click=set_started, args=(False,))
        bar.progress(min(max(fraction, 0.0), 1.0), text)

    update_progress(0.0)
    try:
        return work(update_progress)
    finally:
        slot.empty()


def confirm_long_job(label: str, name: str, job: object, seconds: float) -> bool:
    """Return whether a background job may run. A long one first shows its duration and Start."""
    state_key = f"confirmed: {name}"
    if seconds <= CONFIRM_BACKGROUND_SECONDS or st.session_state.get(state_key) == job:
        return True
    st.markdown(f"{label} will take about **{format_duration(seconds)}**.")
    st.button("Start", f"start_{name}", on_click=st.session_state.update, args=({state_key: job},))
    return False


def compile_method(method: MethodLike, search: str = "auto") -> None:
    """Run `compile_job` for a built-in method. A user's method has no kernels."""
    record = as_method(method, get_registered_methods())
    if record.built_in:
        compile_job(record.name, search)


def compile_tree_test() -> None:
    """Run `compile_job` for the tree test."""
    compile_job(TREE_TEST)


def compile_job(job: str, search: str = "auto") -> None:
    """Load the kernels of a `warm_up.JOBS` entry, with a progress bar if they need compiling."""
    slot = st.empty()

    def update_progress(fraction: float) -> None:
        slot.progress(fraction, "Compiling the code. This happens once on this machine.")

    wait_if_compiling(job, update_progress)
    warm_up_kernels(job, search, update_progress)
    slot.empty()
