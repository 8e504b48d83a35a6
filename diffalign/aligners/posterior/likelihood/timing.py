"""Time bins of the cases, and the delay distribution between them.

With onset dates, a bin's times are its cases' onsets. Without, they are depths plus normal noise.
The delay has the Weibull distribution

    F(τ) = 1 − 2^(−(τ / median)^shape),

which tends to the paper's step at one generation as the dispersion tends to 0. Observation stops at
time `end`.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from diffalign.aligners import tuning
from diffalign.compute.jit import inline_kernel, kernel
from diffalign.model.cascade import Cascade

# Each bin is represented by these quantiles of its times.
QUANTILES = (np.arange(5) + 0.5) / 5
NORMAL_QUANTILES = ndtri(QUANTILES)
_TABLE_SIZE = 128
_LN2 = math.log(2)


class TimeBins(NamedTuple):
    """`quantile_times[k]` represents bin k, and `interval[u]` is case u's serial interval.

    Times are in units of the median interval. `is_at_horizon` marks the bin of a given horizon.
    `fits_end_time` is true if the end of observation is a free parameter.
    """

    bin: np.ndarray
    quantile_times: np.ndarray
    is_at_horizon: np.ndarray
    interval: np.ndarray
    is_dated: bool
    last_time: float
    fits_end_time: bool

    @property
    def bin_count(self) -> int:
        return len(self.quantile_times)


class DelayParameters(NamedTuple):
    """`dispersion` is 2 / shape. Without dates it is also the s.d. of a time about its depth."""

    median: float
    dispersion: float
    end: float


def build_time_bins(
    cascade: Cascade, onset: np.ndarray | None, horizon: int | None, max_bins: int
) -> TimeBins:
    """Return the cases grouped into at most `max_bins` time bins."""
    is_truncated = horizon == cascade.height
    # A horizon truncates by depth, so dates cannot model it.
    times = None if onset is None or is_truncated else _normalize_onsets(cascade, onset)
    time, interval = times or (cascade.depth.astype(float), np.ones(len(cascade)))
    is_at_horizon = is_truncated & (cascade.depth == cascade.height)
    # Without dates, depths are comparable only within one tree.
    is_unsynchronized = (
        np.zeros(len(cascade), bool) if times else ~_mark_largest_tree(cascade) & ~is_at_horizon
    )
    is_timed = ~is_at_horizon & ~is_unsynchronized

    label = np.where(is_at_horizon, max_bins, max_bins + 1)
    label[is_timed] = _assign_bins(
        time[is_timed], max_bins - is_at_horizon.any() - is_unsynchronized.any(), bool(times)
    )
    present, bin_index = np.unique(label, return_inverse=True)
    order = np.lexsort((time, bin_index))
    count = np.bincount(bin_index)
    indices = (np.cumsum(count) - count)[:, None] + (count[:, None] * QUANTILES).astype(int)
    quantile_times = time[order][indices]
    if is_unsynchronized.any():
        quantile_times[-1] = np.quantile(time[~is_unsynchronized], QUANTILES)
    last_time = float(time[~is_unsynchronized].max())
    return TimeBins(
        bin_index.astype(np.int32),
        quantile_times,
        present == max_bins,
        interval,
        bool(times),
        last_time,
        horizon is None,
    )


def _mark_largest_tree(cascade: Cascade) -> np.ndarray:
    if cascade.root_count == 1:
        return np.ones(len(cascade), bool)
    size = cascade.subtree_size[: cascade.root_count]
    return _broadcast_from_roots(cascade, size == size.max())


def _broadcast_from_roots(cascade: Cascade, root_values: np.ndarray) -> np.ndarray:
    value = np.resize(root_values, len(cascade))
    for depth in range(1, cascade.height + 1):
        level = slice(*cascade.level_start[depth : depth + 2])
        value[level] = value[cascade.parent[level]]
    return value


def _normalize_onsets(cascade: Cascade, onset: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return onsets and intervals in median intervals, or None if no interval is positive."""
    children = slice(cascade.root_count, None)
    intervals = onset[children] - onset[cascade.parent[children]]
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return None
    time = _impute_onsets(cascade.parent, (onset - np.nanmin(onset)) / np.median(intervals))
    # Equal dates are imputed as half the smallest positive interval apart.
    min_interval = intervals.min() / np.median(intervals) / 2
    interval = np.maximum(time - time[cascade.parent], min_interval)
    interval[: cascade.root_count] = 1
    return time, interval


@kernel
def _impute_onsets(parent: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Fill each NaN with one delay before the first dated child, or else one after the parent."""
    is_missing, median = np.isnan(time), np.nanmedian(time)
    for u in range(len(time) - 1, -1, -1):
        infector = parent[u]
        if (
            infector >= 0
            and is_missing[infector]
            and not (np.isnan(time[u]) or time[infector] < time[u] - 1)
        ):
            time[infector] = time[u] - 1
    for u in range(len(time)):
        if np.isnan(time[u]):
            time[u] = time[parent[u]] + 1 if parent[u] >= 0 else median
    return time


def _assign_bins(time: np.ndarray, max_bins: int, is_dated: bool) -> np.ndarray:
    values, index, count = np.unique(time, return_inverse=True, return_counts=True)
    if len(values) <= max_bins:
        return index
    if not is_dated:
        # Keep the largest generations separate, and merge the small ones at either end.
        boundaries = np.sort(np.argsort(-count[1:] * count[:-1], kind="stable")[: max_bins - 1])
        return boundaries.searchsorted(index)
    # Average the rank and time scales, so that neither the sparse start nor the peak is one bin.
    rank = (np.cumsum(count) - count / 2) / len(time)
    share = (rank + (values - values[0]) / np.ptp(values)) / 2
    return np.minimum(share * max_bins, max_bins - 1).astype(int)[index]


@kernel
def compute_delay_cdf(
    time_bins: TimeBins, timing: DelayParameters
) -> tuple[np.ndarray, np.ndarray]:
    """Return E[F(t′ − t)] for each pair of bins, and F(end − t) at each bin's quantile times.

    The first has an extra row and column for an uninfected vertex, whose t′ is the end.
    """
    shape = 2 / timing.dispersion
    max_delay = timing.median * 12 ** (1 / shape)
    table = np.ones(_TABLE_SIZE + 2)
    for step in range(_TABLE_SIZE):
        table[step] = 1 - math.exp(
            -_LN2 * (step * max_delay / _TABLE_SIZE / timing.median) ** shape
        )

    bin_count, point_count = time_bins.quantile_times.shape
    time, observed = time_bins.quantile_times.copy(), np.zeros((bin_count, point_count))
    delay_cdf = np.zeros((bin_count + 1, bin_count + 1))
    for k in range(bin_count):
        for j in range(point_count):
            if not time_bins.is_dated:
                time[k, j] += timing.dispersion * NORMAL_QUANTILES[j]
                # An observed case precedes the end, so apply a soft minimum with `timing.end`.
                excess = (time[k, j] - timing.end) / timing.dispersion
                time[k, j] -= timing.dispersion * (
                    max(excess, 0) + math.log1p(math.exp(-abs(excess)))
                )
            if not time_bins.is_at_horizon[k]:
                observed[k, j] = _interpolate(
                    table, (timing.end - time[k, j]) * _TABLE_SIZE / max_delay
                )
            delay_cdf[k, bin_count] += observed[k, j] / point_count
    for k in range(bin_count):
        for other in range(bin_count):
            total = 0.0
            for j in range(point_count):
                for i in range(point_count):
                    total += _interpolate(
                        table, (time[other, i] - time[k, j]) * _TABLE_SIZE / max_delay
                    )
            delay_cdf[k, other] = total / point_count**2
    return delay_cdf, observed


@kernel
def compute_exposures(
    time_bins: TimeBins, contacts: np.ndarray, delay_cdf: np.ndarray
) -> np.ndarray:
    """Return Σ_k′ contacts[k, k′] · F by bin k: the expected observed transmission attempts.

    Without dates, dispersion changes the order of infections but hardly their number, so it is
    applied only at the end of observation.
    """
    bin_count = len(time_bins.quantile_times)
    total = np.zeros(bin_count)
    for k in range(bin_count):
        for other in range(bin_count + 1):
            share = delay_cdf[k, other]
            if not time_bins.is_dated and other < bin_count:
                lead = time_bins.quantile_times[other].sum() - time_bins.quantile_times[k].sum()
                share = delay_cdf[k, bin_count] * min(
                    max(lead / time_bins.quantile_times.shape[1] / 2, 0), 1
                )
            total[k] += contacts[k, other] * share
    return total


@inline_kernel
def _interpolate(table: np.ndarray, position: float) -> float:
    position = min(max(position, 0.0), float(_TABLE_SIZE))
    index = int(position)
    return table[index] + (position - index) * (table[index + 1] - table[index])


@kernel
def compute_log_delay_density(interval: float, timing: DelayParameters) -> float:
    """Return log f(`interval`), with a floor on f for erroneous dates."""
    shape = 2 / timing.dispersion
    power = _LN2 * (interval / timing.median) ** shape
    return math.log(shape / interval * power * math.exp(-power) + 1 - tuning.ONSET_RELIABILITY)
