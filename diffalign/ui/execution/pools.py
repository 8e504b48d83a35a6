"""Trials that are pooled in the background, so that no page waits for them."""

import threading

import streamlit as st

from diffalign.experiments import trials
from diffalign.experiments.trials import Setting, Trial
from diffalign.ui.execution.background import THREAD_COUNT, BackgroundTask, get_session_tasks
from diffalign.ui.execution.runs import AlignedRun, acquire_memory_lock

_trial_lock = threading.Lock()  # The server runs one pooled trial at a time.


@st.cache_resource(max_entries=64, show_spinner=False)
def _get_trial_cache(setting: str, seed: int) -> dict[int, Trial]:
    """Return the completed trials by index. They are deterministic, so sessions share them."""
    return {}


class TrialPool(BackgroundTask):
    """One session's pool of up to `target_count` trials. Trial 0 is the displayed run."""

    def __init__(self, setting: Setting, seed: int, aligned: AlignedRun) -> None:
        super().__init__()
        self.setting, self.seed, self.target_count = setting, seed, 1
        self.seconds_per_trial, self._memory_bytes = aligned.seconds, aligned.cost.bytes
        self._first = Trial.from_score(aligned.score, aligned.skipped)
        self._completed = _get_trial_cache(repr(setting), seed)

    def get_trials(self) -> list[Trial]:
        """Return the consecutive completed trials, up to `target_count`."""
        indices = range(1, self.target_count)
        count = next((index for index in indices if index not in self._completed), indices.stop)
        return [self._first, *(self._completed[index] for index in range(1, count))]

    def run(self) -> None:
        while (index := len(self.get_trials())) < self.target_count:
            with (
                self.acquire_lock(_trial_lock),
                acquire_memory_lock(self._memory_bytes, self.check_cancelled, quiet=True),
            ):
                self._completed[index] = trials.run_trial(
                    self.setting, (self.seed, index), threads=THREAD_COUNT,
                    progress=self.check_cancelled,
                )  # fmt: skip


def get_pool(setting: Setting, seed: int, aligned: AlignedRun) -> TrialPool:
    """Return this session's pool for the method, replacing it if `setting` or `seed` changed."""
    tasks, name = get_session_tasks(), f"pool: {setting.method}"
    pool = tasks.get(name)
    if not isinstance(pool, TrialPool) or (pool.setting, pool.seed) != (setting, seed):
        pool = tasks[name] = TrialPool(setting, seed, aligned)
    return pool


def count_pooled_trials(pool: TrialPool) -> dict[str, int]:
    """Return the completed trials by method, in this session's pools of the same cascades."""
    return {
        str(task.setting.method): len(task.get_trials())
        for task in get_session_tasks().values()
        if isinstance(task, TrialPool)
        and (task.setting.model, task.seed) == (pool.setting.model, pool.seed)
    }
