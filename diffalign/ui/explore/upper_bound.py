"""Explore's limits on any method: the upper bound, and the indistinguishable vertices."""

import threading

import numpy as np
import pandas as pd
import streamlit as st

from diffalign.aligners.upper_bound import (
    UpperBound,
    estimate_bound_seconds,
    estimate_upper_bound,
    find_orbits,
    get_unsupported_reason,
)
from diffalign.aligners.warm_up import UPPER_BOUND
from diffalign.formatting import format_percent
from diffalign.model.cascade import Cascade
from diffalign.model.simulation import Simulation
from diffalign.ui.components.messages import escape_markdown
from diffalign.ui.controls import declare_flag
from diffalign.ui.execution.background import THREAD_COUNT, BackgroundTask, get_session_tasks
from diffalign.ui.execution.progress import compile_job, confirm_long_job
from diffalign.ui.execution.runs import AlignedRun, get_draw_key
from diffalign.ui.state.settings import Settings

SHOW_BOUND, SHOW_TWINS = declare_flag("upper_bound"), declare_flag("twins")
TASK_NAME = "upper bound"

_sampler_lock = threading.Lock()  # The server estimates one bound at a time.


@st.cache_resource(max_entries=32, show_spinner=False)
def _get_bound_cache(draw_key: str) -> list[UpperBound]:
    """Return a list that holds the run's bound once any session has estimated it."""
    return []


class BoundTask(BackgroundTask):
    """The estimation of one run's upper bound, which all methods share."""

    def __init__(self, draw_key: str, run: Simulation, seed: int) -> None:
        super().__init__()
        self.draw_key, self.fraction_done = draw_key, 0.0
        self.seconds = estimate_bound_seconds(len(run.cascade))
        self._simulation, self._seed, self._cache = run, seed, _get_bound_cache(draw_key)

    @property
    def bound(self) -> UpperBound | None:
        """The result, or None until it is ready."""
        return self._cache[0] if self._cache else None

    def run(self) -> None:
        with self.acquire_lock(_sampler_lock):
            if self.bound is None:
                bound = estimate_upper_bound(
                    self._simulation, rng=self._seed, threads=THREAD_COUNT, progress=self._report
                )
                self._cache.append(bound)

    def _report(self, fraction: float) -> None:
        self.fraction_done = fraction
        self.check_cancelled()


def show_bound_toggle(run: Simulation) -> None:
    """Show the toggle for the upper bound, disabled with the reason if `run` has none."""
    reason = get_unsupported_reason(run)
    SHOW_BOUND.show(
        st.toggle, "Upper bound", disabled=reason is not None,
        help=escape_markdown(reason) if reason else
        "The most that any method can expect to guess right on this cascade, however long it runs. "
        "It takes a few seconds to estimate.",
    )  # fmt: skip


def get_bound_task(settings: Settings, run: Simulation) -> BoundTask | None:
    """Return this session's task for `run`, or None if the bound is off or unsupported."""
    tasks, draw_key = get_session_tasks(), get_draw_key(settings)
    if not SHOW_BOUND.value or get_unsupported_reason(run):
        tasks.pop(TASK_NAME, None)
        return None
    task = tasks.get(TASK_NAME)
    if not isinstance(task, BoundTask) or task.draw_key != draw_key:
        compile_job(UPPER_BOUND)
        task = tasks[TASK_NAME] = BoundTask(draw_key, run, settings.seed)
    return task


def show_bound_progress(task: BoundTask, name: str) -> bool:
    """Show the state of an unfinished estimate, and return whether it should run."""
    if not confirm_long_job("The upper bound", f"bound_{name}", task.draw_key, task.seconds):
        return False
    st.progress(task.fraction_done, "Estimating the upper bound")
    return True


def score_best_guesses(aligned: AlignedRun) -> pd.DataFrame:
    """Return each attempted vertex's `depth`, and whether its best guess `is_correct`."""
    is_correct = aligned.result.best_guess == aligned.run.partner
    table = pd.DataFrame({"depth": aligned.run.cascade.depth, "is_correct": is_correct})
    return table.head(aligned.result.attempted)


def compare_with_bound(guesses: pd.DataFrame, bound: UpperBound) -> pd.DataFrame:
    """Return the means of `guesses` and of `bound`, over the same vertices, by depth."""
    by_depth = guesses.assign(bound=bound.by_case[: len(guesses)]).groupby("depth", as_index=False)
    return by_depth.agg(
        cascade_vertices=("bound", "size"),
        cascade_best_guess=("is_correct", "mean"),
        cascade_upper_bound=("bound", "mean"),
    )


def describe_bound(comparison: pd.DataFrame, method: str) -> str:
    """Return Markdown that states the totals of `compare_with_bound`, and their limits."""
    counts = comparison["cascade_vertices"]
    bound, achieved = (
        format_percent(np.average(comparison[column], weights=counts))
        for column in ("cascade_upper_bound", "cascade_best_guess")
    )
    return (
        f"On this cascade's {counts.sum():,} attempted vertices, no method can expect more than "
        f"**{bound}** of its best guesses to be right, and {escape_markdown(method)} gets "
        f"**{achieved}**. The bound is on best guesses, accepted or not, and on their mean, so "
        "luck can beat it. A gap may be a limit of the method, or a bound that is still loose."
    )


def count_twins(settings: Settings, cascade: Cascade) -> np.ndarray:
    """Return the size of each vertex's orbit under the symmetries of the cascade."""
    return _compute_orbit_sizes(get_draw_key(settings), cascade)


@st.cache_resource(max_entries=8, show_spinner=False)
def _compute_orbit_sizes(draw_key: str, _cascade: Cascade) -> np.ndarray:
    orbit = find_orbits(_cascade)
    return np.bincount(orbit)[orbit]


def describe_twins(orbit_sizes: np.ndarray, selected: int | None) -> str:
    """Return the caption for the halos, given the `orbit_sizes` of the attempted vertices."""
    text = (
        f"**Gold halos: twins**, {np.count_nonzero(orbit_sizes > 1):,} of {len(orbit_sizes):,} "
        "vertices. Swapping twins, with all that hangs from them, leaves the data as they were, so "
        "no method can tell them apart."
    )
    if selected is not None and (size := orbit_sizes[selected]) > 1:
        text += f" The selected vertex is one of {size:,}."
    return text
