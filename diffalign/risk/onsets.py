"""The unit, the resolution and the rounding of onsets."""

from dataclasses import dataclass

import numpy as np

from diffalign.aligners.inputs.clocks import SECONDS_BY_UNIT, SECONDS_PER_DAY, parse_onsets
from diffalign.model.cascade import Cascade
from diffalign.model.contacts import as_timestamps
from diffalign.model.network import Network
from diffalign.model.spelling import split_words
from diffalign.risk import ONSET_RESOLUTIONS

# The mean time from infector to case where no real cascade gives one.
DEFAULT_SERIAL_INTERVAL = 5.0 * SECONDS_PER_DAY
# Plain numbers that span at least this much are seconds, since an outbreak of 3,600 days is rare.
MIN_SPAN_IN_SECONDS = 3600
_FIRST_MONDAY = np.datetime64("1970-01-05", "s")


@dataclass(frozen=True)
class OnsetProfile:
    """The `resolution` (0 if exact) and the mean `serial_interval` of onsets, in seconds."""

    resolution: float = 0.0
    serial_interval: float = DEFAULT_SERIAL_INTERVAL


def infer_time_unit(network: Network, cascade: Cascade | None) -> str | None:
    """Return the unit of the timestamps that are plain numbers, or None if there are none."""
    columns = [(network.contacts.name, network.contacts.time)] if network.contacts else []
    if cascade is not None and (name := cascade.post_forest.time):
        columns.append((name, cascade.post_forest.attributes[name]))
    for name, column in columns:
        if column.dtype.kind in "fiu" and len(values := column[np.isfinite(column)]):
            words = split_words(name)
            named = [unit for unit in SECONDS_BY_UNIT if words & {unit, unit.removesuffix("s")}]
            is_long = np.ptp(values) >= MIN_SPAN_IN_SECONDS
            return named[0] if named else "seconds" if is_long else "days"
    return None


def get_onset_seconds(forest: Cascade, time_unit: str | None) -> np.ndarray:
    """Return the onsets of `forest` in seconds, with NaN for a blank or a missing column."""
    if not forest.time:
        return np.full(len(forest), np.nan)
    onsets = parse_onsets(forest.attributes[forest.time], forest.time)
    return onsets.values * get_unit_seconds(onsets.has_dates, time_unit)


def compute_serial_intervals(parent: np.ndarray, onset: np.ndarray) -> np.ndarray:
    """Return the time from infector to case for each link whose ends both have an onset."""
    intervals = (onset - onset[parent])[parent >= 0]
    return intervals[~np.isnan(intervals)]


def measure_onsets(cascade: Cascade, time_unit: str | None) -> OnsetProfile | None:
    """Return the profile of a real cascade's onsets, or None if no two of them differ."""
    forest = cascade.post_forest
    seconds = get_onset_seconds(forest, time_unit)
    if not forest.time or len(np.unique(seconds[~np.isnan(seconds)])) < 2:
        return None
    onsets = parse_onsets(forest.attributes[forest.time], forest.time)
    resolution = round(onsets.resolution * get_unit_seconds(onsets.has_dates, time_unit), 6)
    intervals = compute_serial_intervals(forest.parent, seconds)
    if intervals.sum() > 0:
        return OnsetProfile(resolution, float(intervals.mean()))
    # No link is dated, so infer the interval from exponential growth that doubles with each.
    span = float(np.nanmax(seconds) - np.nanmin(seconds))
    return OnsetProfile(resolution, span / float(np.log2(len(forest))))


def floor_onsets(column: np.ndarray, resolution: float, time_unit: str | None) -> np.ndarray:
    """Round dates or numbers down to `resolution` seconds. Weeks of dates begin on Monday."""
    if not resolution:
        return column
    column = as_timestamps(column, "onset")
    if column.dtype.kind == "M":
        return column - (column - _FIRST_MONDAY) % np.timedelta64(int(resolution), "s")
    step = resolution / get_unit_seconds(False, time_unit)
    return np.floor(column / step) * step


def format_resolution(seconds: float) -> str:
    """Return, for example, "to the day" or "to 300 s"."""
    names = {length: name for name, length in ONSET_RESOLUTIONS.items()} | {1: "second"}
    return f"to the {names[int(seconds)]}" if seconds in names else f"to {seconds:,.6g} s"


def get_unit_seconds(has_dates: bool, time_unit: str | None) -> int:
    """Return the seconds in one unit of parsed onsets, which is a day for dates."""
    return SECONDS_PER_DAY if has_dates else SECONDS_BY_UNIT[time_unit or "days"]
