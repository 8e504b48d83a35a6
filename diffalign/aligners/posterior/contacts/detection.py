"""Initial values of the lag and the clock offset, found by screening.

A screening score also rewards what does not depend on time, such as hubs and attributes. Timings
are therefore compared by their contrast: the score minus its mean over surrogate offsets, at which
the onsets wrap around the contacts' time range.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.contacts.lag import Timing, build_lag_table
from diffalign.aligners.posterior.contacts.screening import (
    Forest,
    ScreeningBuffers,
    compute_scores,
    list_probable_states,
)
from diffalign.aligners.posterior.contacts.timeline import Timeline
from diffalign.aligners.posterior.likelihood.attributes import AttributeTerm
from diffalign.aligners.problem import Problem
from diffalign.model.contacts import SECONDS_PER_DAY
from diffalign.model.network import Network

# The tick of the contacts' clock is the smallest gap among this many.
_TICK_SAMPLE_SIZE = 1_000_000


class Candidate(NamedTuple):
    """A `timing` with its screening `contrast`."""

    timing: Timing
    contrast: float


class Screener:
    """Screens the post forest of `problem` against `timeline`. `report_pass` follows each pass."""

    def __init__(
        self,
        problem: Problem,
        network: Network,
        timeline: Timeline,
        attributes: AttributeTerm,
        report_pass: Callable[[], object],
    ) -> None:
        cascade, observed = problem.cascade, problem.observed
        self._forest = forest = cascade.post_forest
        self._case = np.arange(len(cascade)) if cascade.posts is None else cascade.posts.case
        onset = observed.onset if cascade.posts is None else observed.post_onset
        assert onset is not None
        self._onset, self._resolution = onset, observed.onset_resolution
        self._network, self._timeline, self._attributes = network, timeline, attributes
        self._report_pass = report_pass
        self._first_time, last_time = timeline.sorted_time[[0, -1]]
        self.time_range = float(last_time - self._first_time)
        gaps = np.diff(timeline.sorted_time[:_TICK_SAMPLE_SIZE])
        self._tick_count = round(self.time_range / gaps[gaps > 0].min()) if gaps.any() else 1
        self._tick_count *= 1 if self._tick_count > tuning.SURROGATE_COUNT else tuning.RHYTHM_SHIFTS
        has_numbers = forest.time is None or forest.attributes[forest.time].dtype.kind in "fiu"
        self._day = SECONDS_PER_DAY if has_numbers else 1

        # Members are taken from the largest trees first, each in breadth-first order.
        root = np.arange(len(forest))
        for depth in range(1, forest.height + 1):
            level = slice(*forest.level_start[depth : depth + 2])
            root[level] = root[forest.parent[level]]
        self._priority = np.lexsort((root, -forest.subtree_size[root]))
        intervals = (onset - onset[forest.parent])[forest.root_count :]
        intervals = intervals[intervals > 0]
        median_interval = float(np.median(intervals)) if len(intervals) else 0.0
        self._max_lag = 2 * max(median_interval, self._resolution) or self.time_range
        self._min_lag = max(self._resolution / 2, self._max_lag / tuning.LAG_RATIO**8)
        lags = self._min_lag * tuning.LAG_RATIO ** np.arange(9)
        self.lags = lags[lags <= 1.001 * self._max_lag]
        self.overlaps_contacts = bool(
            self._first_time - self._resolution <= np.nanmedian(onset) <= last_time + self._max_lag
        )

    def fit_lag(self, offsets: np.ndarray) -> Candidate:
        """Return the best of `offsets` and a ladder of lags, which is climbed until it declines."""
        best = Candidate(self._build_timing(self._min_lag, offsets[0]), -math.inf)
        for lag in self.lags:
            timing = self._build_timing(lag, 0.0)
            forest = self._select_members(timing, tuning.MAX_COMPARISON_WORK, offsets)
            if forest is None:
                break
            offset, contrast = self._find_best_offset(forest, timing, offsets)
            if contrast > best.contrast:
                best = Candidate(timing._replace(offset=offset), contrast)
            elif best.contrast > tuning.PROMISING_CONTRAST:
                break
        return best

    def estimate_evidence(self, timing: Timing) -> float:
        """Return the score of `timing` above every surrogate offset and a margin, or else 0."""
        offsets = np.array([timing.offset])
        forest = self._select_members(timing, tuning.MAX_COMPARISON_WORK, offsets)
        if forest is None:
            return 0.0
        score = self._score(forest, timing, offsets, False)[0] - tuning.DECISIVE_CONTRAST
        if score <= 0:
            return 0.0
        offsets = self._list_surrogates(timing.offset, tuning.SURROGATE_COUNT)
        scores = self._score(forest, timing, offsets, True)
        return max(float(score - max(scores.max(), 0) - tuning.DECISIVE_SPREADS * scores.std()), 0)

    def find_surrogate_shift(self, timing: Timing) -> float:
        """Return the circular shift of the contacts that best keeps their number near each onset.

        It reproduces the daily rhythm, so that the surrogate's cases are exposed as much.
        """
        onset = self._onset[~np.isnan(self._onset)]
        onset = onset[:: len(onset) // tuning.MAX_RHYTHM_ONSETS + 1]
        offsets = np.append(
            timing.offset, self._list_surrogates(timing.offset, tuning.RHYTHM_SHIFTS)
        )
        # A wide window compares the rhythm, and not the bursts at the onsets themselves.
        wide = timing._replace(mean=max(timing.mean, self.time_range / tuning.RHYTHM_SHIFTS))
        counts = np.sqrt(self._count_contacts(onset, wide, offsets, True))
        distance = ((counts[1:] - counts[0]) ** 2).sum(axis=1)
        return float(offsets[1 + distance.argmin()] - timing.offset)

    def list_states(self, timing: Timing) -> tuple[np.ndarray, np.ndarray]:
        """Return the keys of the probable states, and the cases that were screened for them."""
        offsets = np.array([timing.offset])
        forest = self._select_members(timing, tuning.MAX_LISTING_WORK, offsets)
        if forest is None:
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        work = self._allocate(forest, timing, offsets, False)
        self._score(forest, timing, offsets, False, work)
        return list_probable_states(forest, self._attributes, work), forest.case

    def search_offsets(self) -> Iterator[Candidate]:
        """Yield the best whole number of days, then the best offset at ever finer scales."""
        middle = float(np.nanmedian(self._onset))
        low, high = middle - self._first_time - self.time_range, middle - self._first_time
        if self.time_range < tuning.MAX_DAY_OFFSETS * self._day:
            days = np.arange(math.ceil(low / self._day), math.floor(high / self._day) + 1)
            if days.any():
                yield self.fit_lag(days[days != 0] * float(self._day))

        member_count = int(
            tuning.MAX_SCAN_WORK / (tuning.OFFSETS_PER_WINDOW * len(self._timeline.time))
        )
        if member_count < min(tuning.MIN_SCREENED_CASES, len(self._case)):
            return
        forest = self._build_forest(min(member_count, tuning.MAX_SCANNED_CASES))
        for lag in np.unique(np.maximum(self._max_lag / np.array([6, 24, 96]), self._min_lag))[
            ::-1
        ]:
            timing = self._build_timing(lag, 0.0)
            step = max(
                self._get_window(timing) / tuning.OFFSETS_PER_WINDOW, self.time_range / 50_000
            )
            offsets = np.arange(low - lag, high + step, step)
            scores = self._score(forest, timing, offsets, False)
            yield self.refine_offset(timing._replace(offset=float(offsets[scores.argmax()])))

    def refine_offset(self, timing: Timing) -> Candidate:
        """Narrow the lag around `timing`'s mean infection time for as long as the score rises."""
        best = Candidate(timing, -math.inf)
        while timing.mean >= self._min_lag:
            step = self._get_window(timing) / (2 * tuning.OFFSETS_PER_WINDOW)
            offsets = timing.offset + step * np.arange(-4, 5)
            forest = self._select_members(timing, tuning.MAX_COMPARISON_WORK / 3, offsets)
            if forest is None:
                break
            offset, contrast = self._find_best_offset(forest, timing, offsets)
            if contrast <= best.contrast:
                break
            best = Candidate(timing._replace(offset=offset), contrast)
            lag = timing.mean / 2
            timing = self._build_timing(lag, offset + timing.mean - lag)
        return best

    def _build_timing(self, lag: float, offset: float) -> Timing:
        return Timing(float(lag), tuning.SCREENING_LAG_SHAPE, float(offset), 0.5)

    def _get_window(self, timing: Timing) -> float:
        table = build_lag_table(timing, self._resolution)
        return table.high - table.low

    def _list_surrogates(self, offset: float, count: int) -> np.ndarray:
        # The golden ratio spreads them evenly, and avoids the multiples of any period.
        fraction = 0.1 + 0.8 * (np.arange(1, count + 1) * 0.618034 % 1)
        # Whole ticks of the contacts' clock keep a narrow window on its grid.
        return offset + self.time_range * np.round(fraction * self._tick_count) / self._tick_count

    def _count_contacts(
        self, onset: np.ndarray, timing: Timing, offsets: np.ndarray, is_circular: bool
    ) -> np.ndarray:
        """Return the number of contacts in each onset's window, by offset and onset."""
        table = build_lag_table(timing._replace(offset=0.0), self._resolution)
        time, shifted = self._timeline.sorted_time, onset - offsets[:, None]
        if is_circular:
            shifted = self._first_time + (shifted - self._first_time) % self.time_range
        return time.searchsorted(shifted + table.high, "right") - time.searchsorted(
            shifted + table.low
        )

    def _select_members(self, timing: Timing, budget: float, offsets: np.ndarray) -> Forest | None:
        """Return the largest forest that fits `budget`, or None if the smallest costs too much."""
        counts = self._count_contacts(self._onset[self._priority], timing, offsets, False)
        work = counts.max(axis=0) * math.sqrt(len(offsets))
        member_count = int(work.cumsum().searchsorted(budget, "right"))
        member_count = max(member_count, min(tuning.MIN_SCREENED_CASES, len(self._case)))
        if work[:member_count].sum() > tuning.MAX_LISTING_WORK:
            return None
        return self._build_forest(member_count)

    def _build_forest(self, member_count: int) -> Forest:
        members = np.sort(self._priority[:member_count])
        parent = self._forest.parent[members]
        parent = np.where(parent < 0, -1, members.searchsorted(parent))
        child_start = np.bincount(parent + 1, minlength=len(members) + 1).cumsum()
        case = self._case[members].astype(np.int64)
        return Forest(parent, child_start, case, self._onset[members])

    def _allocate(
        self, forest: Forest, timing: Timing, offsets: np.ndarray, is_circular: bool
    ) -> ScreeningBuffers:
        counts = self._count_contacts(forest.onset, timing, offsets, is_circular)
        edge_count = counts.clip(max=self._network.edge_count).sum(axis=1).max()
        return ScreeningBuffers.allocate(self._network, len(forest.case), 2 * int(edge_count) + 2)

    def _find_best_offset(
        self, forest: Forest, timing: Timing, offsets: np.ndarray
    ) -> tuple[float, float]:
        """Return the best of `offsets`, and its contrast with surrogates, scaled to all links."""
        scores = self._score(forest, timing, offsets, False)
        offset = float(offsets[scores.argmax()])
        surrogates = self._score(forest, timing, self._list_surrogates(offset, 2), True)
        scale = math.sqrt(len(self._case) / len(forest.case))
        return offset, (scores.max() - surrogates.mean()) * scale

    def _score(
        self,
        forest: Forest,
        timing: Timing,
        offsets: np.ndarray,
        is_circular: bool,
        work: ScreeningBuffers | None = None,
    ) -> np.ndarray:
        """Return the screening score at each of `offsets`, which replace `timing.offset`."""
        self._report_pass()
        table = build_lag_table(timing._replace(offset=0.0), self._resolution)
        work = work or self._allocate(forest, timing, offsets, is_circular)
        scores = np.empty(len(offsets))
        compute_scores(
            self._timeline, table, forest, self._attributes, work, offsets, is_circular, scores
        )
        return scores
