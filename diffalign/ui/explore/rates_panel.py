"""Explore's rates by depth, pooled over many cascades, beside p_d."""

from typing import cast

import numpy as np
import pandas as pd
import streamlit as st

from diffalign.aligners.criteria.result import CriteriaAlignment
from diffalign.experiments.power import measured_power
from diffalign.experiments.scrub import compute_depth_bound
from diffalign.experiments.trials import Trial, pool, pool_all_depths
from diffalign.formatting import format_percent
from diffalign.plots.rates import rates_figure, render_bound_svg
from diffalign.ui.components.charts import load_plotly, show_chart
from diffalign.ui.components.messages import escape_markdown, show_input_errors
from diffalign.ui.controls import Control, declare_flag, declare_integer, make_optional
from diffalign.ui.execution.background import BackgroundTask, polled_fragment, schedule_poll
from diffalign.ui.execution.pools import TrialPool, count_pooled_trials, get_pool
from diffalign.ui.execution.progress import confirm_long_job, run_with_progress
from diffalign.ui.execution.runs import AlignedRun, get_run_parameters
from diffalign.ui.explore.upper_bound import (
    BoundTask,
    compare_with_bound,
    describe_bound,
    get_bound_task,
    score_best_guesses,
    show_bound_progress,
)
from diffalign.ui.state.settings import Settings

MAX_TRIALS = 10_000
TRIAL_BATCH_SIZE = 50
# The default pool has `DEFAULT_TRIAL_COUNT` trials, or as many as fit in `DEFAULT_POOL_SECONDS`.
DEFAULT_TRIAL_COUNT, DEFAULT_POOL_SECONDS = 40, 15
HEIGHT = 250

type TrialCounts = int | dict[str, int]


def _parse_trial_counts(text: str) -> TrialCounts:
    parse_count = declare_integer("trials", 1, 1, MAX_TRIALS).parse
    if ":" not in text:
        return parse_count(text)
    pairs = (part.rpartition(":") for part in text.split(","))
    return {method: parse_count(count) for method, _, count in pairs}


def _serialize_trial_counts(counts: TrialCounts) -> str:
    if isinstance(counts, int):
        return str(counts)
    return ",".join(f"{method}:{count}" for method, count in counts.items())


POWER = declare_flag("power")
# One count for all methods, or a count for each method after Cancel stopped several pools.
TRIALS = make_optional(
    Control[TrialCounts]("trials", 1, _parse_trial_counts, _serialize_trial_counts)
)


def show_more_trials_button(runs: list[AlignedRun]) -> None:
    """Show the button that extends the pools of `runs` to one larger, common size."""
    target_count = min(max(map(_get_target_trial_count, runs)) + TRIAL_BATCH_SIZE, MAX_TRIALS)
    st.button(
        f"Run {TRIAL_BATCH_SIZE} more", type="primary", icon=":material/fast_forward:",
        on_click=TRIALS.set, args=(target_count,),
        help="Pool more cascades. The pool keeps its size when you change a setting.",
    )  # fmt: skip


def show_power_toggle(settings: Settings) -> bool:
    """Show the toggle for p_d at measured power, and return whether to draw that curve."""
    has_test = settings.aligner.uses_criteria
    enabled = POWER.show(
        st.toggle, "p_d at measured power", disabled=not has_test,
        help="The theorem assumes that the tree test is as strong as it can be. This curve uses "
        "how often true pairs of ideal trees really pass it, at this l and threshold. Like p_d, it "
        "takes no account of chance pairs that pass." if has_test else
        f"{escape_markdown(settings.method)} has no threshold test to measure.",
    )  # fmt: skip
    return enabled and has_test


def show_bound_placeholder(settings: Settings, name: str) -> None:
    """Show p_d, which needs no run, and preload Plotly in the browser."""
    st.container(key=name).image(render_bound_svg(compute_depth_bound(settings.trial)))
    load_plotly(f"plotly_for_{name}")


def show_rates_chart(
    settings: Settings, aligned: AlignedRun, name: str = "rates", *, with_power: bool = False
) -> None:
    """Show the rates of the completed trials. The chart updates as the pool grows."""
    with st.container(gap=None):
        supported = _compute_supported_curve(settings, aligned) if with_power else None
        bound_task = get_bound_task(settings, aligned.run)
    trial_pool = get_pool(settings.trial, settings.seed, aligned)
    trial_pool.target_count = _get_target_trial_count(aligned)
    # Streamlit retains a fragment's arguments after it is removed, so `aligned` is not one of them.
    guesses = score_best_guesses(aligned) if bound_task else pd.DataFrame()
    _show_pool_chart(settings, name, trial_pool, bound_task, guesses, supported)


def _get_target_trial_count(aligned: AlignedRun) -> int:
    counts = TRIALS.value
    if isinstance(counts, dict):
        return counts.get(aligned.result.method, min(counts.values()))
    seconds = max(aligned.seconds, DEFAULT_POOL_SECONDS / DEFAULT_TRIAL_COUNT)
    return counts or max(int(DEFAULT_POOL_SECONDS / seconds), 1)


@polled_fragment
def _show_pool_chart(
    settings: Settings,
    name: str,
    trial_pool: TrialPool,
    bound_task: BoundTask | None,
    guesses: pd.DataFrame,
    supported: np.ndarray | None,
) -> None:
    trials, p_d = trial_pool.get_trials(), compute_depth_bound(settings.trial)
    upper_bound = bound_task.bound if bound_task else None
    comparison = compare_with_bound(guesses, upper_bound) if upper_bound else None
    show_chart(
        rates_figure(pool(trials), p_d, supported, comparison=comparison, height=HEIGHT), name,
        lambda: _build_table(trials, p_d, supported, comparison),
        alt="The correct and wrong rates at each depth, with intervals, and the bound p_d.",
        parameters=get_run_parameters(settings) | {"trials": len(trials)},
    )  # fmt: skip
    st.caption(_summarize_pool(trials))
    if comparison is not None:
        st.caption(describe_bound(comparison, settings.method))

    tasks: list[BackgroundTask] = []
    if bound_task and comparison is None and _check_task(bound_task):
        tasks += [bound_task] if show_bound_progress(bound_task, name) else []
    if len(trials) < trial_pool.target_count and _check_task(trial_pool):
        tasks += [trial_pool] if _show_pool_progress(trial_pool, name, len(trials)) else []
    if tasks:
        # The tasks start at the first poll, after the browser has painted the tree.
        schedule_poll(name, tasks)


def _check_task(task: BackgroundTask) -> bool:
    """Show the task's error if it has failed, and return whether it has not."""
    with show_input_errors(stop=False, greek=True):
        if task.failure:
            raise task.failure
    return task.failure is None


def _show_pool_progress(trial_pool: TrialPool, name: str, trial_count: int) -> bool:
    """Show the state of an incomplete pool, and return whether it should run."""
    target_count = trial_pool.target_count
    seconds = (target_count - trial_count) * trial_pool.seconds_per_trial
    job = trial_pool.setting, trial_pool.seed, target_count
    with st.container(horizontal=True, vertical_alignment="center"):
        if not confirm_long_job(f"{target_count:,} trials", name, job, seconds):
            return False
        st.progress(trial_count / target_count, f"Pooling {target_count:,} trials")
        if st.button("Cancel", f"cancel_{name}", size="small"):
            counts = count_pooled_trials(trial_pool)
            TRIALS.set(counts if len(set(counts.values())) > 1 else max(counts.values()))
            st.rerun()
    return True


def _compute_supported_curve(settings: Settings, aligned: AlignedRun) -> np.ndarray | None:
    test = settings.l, cast(CriteriaAlignment, aligned.result).log_threshold
    with show_input_errors(stop=False, greek=True):
        power = run_with_progress(
            lambda progress: measured_power(
                settings.lam, settings.s, settings.q, *test, progress=progress
            ),
            "Measuring the test's power",
            job=settings,
        )
        if power is not None:
            return compute_depth_bound(settings.trial, power.value)
    return None


def _summarize_pool(trials: list[Trial]) -> str:
    draws = sum(trial.draws for trial in trials)
    root = f" The source's rate counts all {draws:,} draws." if draws > len(trials) else ""
    if len(trials) == 1:
        return "One cascade says little, so its 95% band is wide." + root
    rates = pool_all_depths(trials)
    correct, wrong = (
        f"**{format_percent(rates[name].value)} {name}** "
        f"({format_percent(rates[name].low)} to {format_percent(rates[name].high)})"
        for name in ("correct", "wrong")
    )
    return f"The pool of {len(trials):,} trials: {correct} and {wrong}, with 95% intervals.{root}"


def _build_table(
    trials: list[Trial],
    p_d: np.ndarray,
    supported: np.ndarray | None,
    comparison: pd.DataFrame | None,
) -> pd.DataFrame:
    curves = pd.DataFrame({"depth": range(len(p_d)), "p_d": p_d})
    if supported is not None:
        curves["p_d_at_measured_power"] = supported
    table = pool(trials).merge(curves, how="outer")
    return table if comparison is None else table.merge(comparison, how="outer")
