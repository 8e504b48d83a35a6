"""Compute the runs at neighbouring slider values before they are requested."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import streamlit as st

from diffalign.aligners.api import estimate_cost
from diffalign.experiments.scrub import select_draw
from diffalign.ui.execution.background import TaskCancelledError
from diffalign.ui.execution.runs import AlignedRun, align_run, cache_run
from diffalign.ui.state.settings import Settings

# The total forecast time of one session's prefetched runs. This also bounds their memory.
PREFETCH_BUDGET_SECONDS = 2.0
# Jobs wait this long, so that they do not compete with sending and painting the current page.
PREFETCH_DELAY_SECONDS = 0.3

# One worker for the whole server, so that speculation never takes more than one core.
_executor = ThreadPoolExecutor(1, thread_name_prefix="prefetch")


@dataclass
class _PrefetchJob:
    start_time: float
    future: Future[AlignedRun] = field(init=False)
    is_cancelled: bool = False

    def cancel(self) -> None:
        self.is_cancelled = True
        self.future.cancel()

    def check_cancelled(self, _fraction: float = 0.0) -> None:
        if self.is_cancelled:
            raise TaskCancelledError


def prefetch_runs(candidates: Sequence[Settings], current: AlignedRun) -> None:
    """Queue the first `candidates` that fit the budget, if each costs as much as `current`."""
    previous, jobs = _get_session_jobs(), {}
    for settings in candidates[: int(PREFETCH_BUDGET_SECONDS / current.seconds)]:
        if settings not in previous:
            job = previous[settings] = _PrefetchJob(time.monotonic() + PREFETCH_DELAY_SECONDS)
            job.future = _executor.submit(_compute_run, settings, current.cost.search, job)
        jobs[settings] = previous[settings]
    st.session_state["prefetch jobs"] = jobs


def claim_prefetched_run(settings: Settings) -> None:
    """Move the run for `settings` to the run cache if it has started, and cancel unfinished jobs.

    A job that failed is dropped. The foreground run then raises the same error on the page.
    """
    jobs = _get_session_jobs()
    requested = jobs.pop(settings, None)
    for other in [other for other, job in jobs.items() if not job.future.done()]:
        jobs.pop(other).cancel()
    if requested and time.monotonic() < requested.start_time:
        requested.cancel()
    elif requested and not requested.future.cancel() and requested.future.exception() is None:
        cache_run(settings, requested.future.result())


def _compute_run(settings: Settings, search: str, job: _PrefetchJob) -> AlignedRun:
    time.sleep(max(job.start_time - time.monotonic(), 0))
    job.check_cancelled()
    run, skipped = select_draw(settings.trial, settings.seed, settings.skip, job.check_cancelled)
    cost = estimate_cost(run.cascade, run.network, **settings.trial.options)
    # Another search may need compilation, and a slow run needs the page's progress bar.
    if cost.search != search or cost.seconds > PREFETCH_BUDGET_SECONDS:
        raise TaskCancelledError
    return align_run(settings, run, skipped, cost, job.check_cancelled, threads=1)


def _get_session_jobs() -> dict[Settings, _PrefetchJob]:
    jobs: dict[Settings, _PrefetchJob] = st.session_state.setdefault("prefetch jobs", {})
    return jobs
