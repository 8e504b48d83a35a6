"""The iteration schedule: damping, global searches and the stopping rule."""

from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning


class IterationStatistics(NamedTuple):
    """Summary of the beliefs after one iteration.

    `max_belief` is each case's largest belief, and `smoothed_residual` an exponentially decaying
    sum of its absolute changes. `listed` is the expected number of listed cases.
    `excess_occupancy` is Σ_v max(occupancy − 1, 0), which is 0 for an exact posterior.
    """

    max_belief: np.ndarray
    smoothed_residual: float
    listed: float
    excess_occupancy: float
    is_growing: bool

    @property
    def overload(self) -> float:
        """The excess occupancy per listed case."""
        return float(self.excess_occupancy / (self.listed + 1))

    @property
    def relative_residual(self) -> float:
        return float(self.smoothed_residual / (self.max_belief.sum() + 1))

    @property
    def is_resolved(self) -> bool:
        return bool(self.max_belief.mean() >= tuning.RESOLVED_MEAN_BELIEF)

    @property
    def confident_count(self) -> float:
        """Σ max_belief², a soft count of the confidently assigned cases."""
        return float(self.max_belief @ self.max_belief)


class Schedule:
    """After `start_iteration`, `step` and `is_global_search` describe that iteration."""

    def __init__(self, initial: IterationStatistics) -> None:
        self.iteration = 0
        self.step = tuning.MAX_STEP
        self.is_global_search = False
        self.peak_confident_count = initial.confident_count
        self._overloads = [initial.overload]
        self._last_search_iteration = 1
        self._failed_searches = 0

    def start_iteration(self, statistics: IterationStatistics) -> None:
        self.iteration += 1
        self._update_step(statistics)
        self._overloads.append(statistics.overload)

        interval = tuning.GLOBAL_SEARCH_INTERVAL
        if statistics.is_growing:
            interval *= 2
        self.is_global_search = False
        if self.iteration - self._last_search_iteration >= interval:
            self._record_progress(statistics)
            self.is_global_search = self._failed_searches < tuning.MAX_FAILED_SEARCHES

    def has_converged(self, statistics: IterationStatistics) -> bool:
        """Return whether the overload is low or stalled, and enough global searches have failed."""
        stall_start = len(self._overloads) - tuning.MAX_STALLED_ITERATIONS
        has_stalled = np.argmin(self._overloads) < stall_start
        if not (has_stalled or statistics.overload < tuning.OVERLOAD_TOLERANCE):
            return False
        required_failures = tuning.MAX_FAILED_SEARCHES
        if statistics.relative_residual < tuning.CONVERGENCE_TOLERANCE:
            required_failures -= 1
        if statistics.is_growing:
            required_failures += 1
        return self._failed_searches >= required_failures

    def _update_step(self, statistics: IterationStatistics) -> None:
        # A subtree responds to the fields as a unit, so a rising overload means an overshoot.
        is_rising = statistics.overload > max(self._overloads[-1], tuning.OVERLOAD_TOLERANCE)
        if is_rising and not statistics.is_growing:
            self.step = max(self.step / 2, tuning.MIN_STEP)
        elif self.iteration % tuning.STEP_INCREASE_INTERVAL == 0:
            self.step = min(self.step * 2, tuning.MAX_STEP)

    def _record_progress(self, statistics: IterationStatistics) -> None:
        min_gain = tuning.MIN_PROGRESS_SHARE * len(statistics.max_belief)
        if statistics.confident_count > self.peak_confident_count + min_gain:
            self._failed_searches = 0
        else:
            self._failed_searches += 1
        self.peak_confident_count = max(self.peak_confident_count, statistics.confident_count)
        self._last_search_iteration = self.iteration
