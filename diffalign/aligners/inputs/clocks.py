"""Put onsets and contact timestamps on one numeric clock."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from diffalign.model.contacts import EPOCH, SECONDS_PER_DAY, Contacts, as_timestamps

SECONDS_BY_UNIT = {"seconds": 1, "minutes": 60, "hours": 3600, "days": SECONDS_PER_DAY}
# Numbers in this range, from 1998 to 2033, are Unix times when the other side holds dates.
MIN_UNIX_TIME, MAX_UNIX_TIME = 9e8, 2e9
# Two numeric clocks whose ranges differ by more than this factor probably have different units.
MAX_RANGE_RATIO = 1000
# The resolution of fractional onsets is sought among this many divisors of their smallest gap.
MAX_GAP_DIVISOR = 100


class Onsets(NamedTuple):
    """Onsets as float64 with NaN for a blank. Dates become days since 1970.

    A recorded onset t stands for the interval [t, t + `resolution`). At 0 onsets are exact.
    """

    values: np.ndarray
    resolution: float
    has_dates: bool


class SynchronizedContacts(NamedTuple):
    """Contacts in the onsets' unit. Without a shared origin, both clocks start together."""

    contacts: Contacts
    has_shared_origin: bool
    notes: tuple[str, ...] = ()


def parse_onsets(column: np.ndarray, name: str) -> Onsets:
    """Convert the onset column `name`, which holds numbers, dates or ISO 8601 text."""
    column = as_timestamps(column, name)
    if column.dtype.kind != "M":
        values = np.where(np.isfinite(column), column, np.nan)
        return Onsets(values, estimate_resolution(values), False)
    seconds = np.unique(column[~np.isnat(column)]).astype(np.int64)
    # Gaps show the resolution even after a shift. A week is the coarsest that is inferred.
    gaps, coarsest = (np.diff(seconds), 7) if len(seconds) > 1 else (seconds, 1)
    resolution = np.gcd.reduce(np.append(gaps, coarsest * SECONDS_PER_DAY))
    days = (column - EPOCH) / np.timedelta64(1, "D")
    return Onsets(days, int(resolution) / SECONDS_PER_DAY, True)


def estimate_resolution(values: np.ndarray) -> float:
    """Return the largest step that divides every gap between `values`, or 0 if there is none.

    >>> estimate_resolution(np.array([7.0, 127, 307]))
    60.0
    """
    distinct = np.unique(values[np.isfinite(values)])
    is_integral = bool((distinct % 1 == 0).all() and (np.abs(distinct) < 2**53).all())
    if len(distinct) < 2:
        return float(is_integral)
    gaps = np.diff(distinct)
    if is_integral:
        return float(np.gcd.reduce(gaps.astype(np.int64)))
    for step in (gaps.min() / np.arange(1, MAX_GAP_DIVISOR + 1)).tolist():
        if np.allclose(gaps / step, np.rint(gaps / step), rtol=0, atol=1e-4):
            return step
    return 0.0


def synchronize_contacts(contacts: Contacts, onsets: Onsets) -> SynchronizedContacts:
    """Express `contacts` in the unit of `onsets`, which must have a value that is not blank.

    Two numeric clocks are taken to have one unit. Where only one side has dates, the other holds
    Unix times or else counts a unit from an unknown origin, which is inferred from the two ranges.
    """
    time, values = contacts.numeric_time, onsets.values[np.isfinite(onsets.values)]
    contact_range, onset_range = float(np.ptp(time)), float(np.ptp(values))
    if contacts.has_dates == onsets.has_dates:
        divisor: float = SECONDS_PER_DAY if contacts.has_dates else 1
        shortest, longest = sorted([contact_range, max(onset_range, onsets.resolution)])
        notes = []
        if not contacts.has_dates and 0 < MAX_RANGE_RATIO * shortest < longest:
            notes.append(
                f"The contact times span {contact_range:,.6g} and the onsets {onset_range:,.6g}. "
                "They are compared in one unit, so convert one of them if their units differ."
            )
        return SynchronizedContacts(_rescale_contacts(contacts, divisor), True, tuple(notes))

    numbers = values if contacts.has_dates else time
    for ticks_per_second in (1, 1000):
        low, high = numbers.min() / ticks_per_second, numbers.max() / ticks_per_second
        if low >= MIN_UNIX_TIME and high < MAX_UNIX_TIME:
            divisor = (
                1 / ticks_per_second if contacts.has_dates else ticks_per_second * SECONDS_PER_DAY
            )
            return SynchronizedContacts(_rescale_contacts(contacts, divisor), True)

    # The contacts must cover the outbreak. Half of it suffices, since lags widen the onsets' range.
    units = SECONDS_BY_UNIT
    if contacts.has_dates:
        fitting = [unit for unit in units if onset_range * units[unit] <= 2 * contact_range]
        side, unit = "onsets", fitting[-1] if fitting else "seconds"
        divisor = units[unit]
    else:
        onset_seconds = onset_range * SECONDS_PER_DAY
        fitting = [unit for unit in units if onset_seconds <= 2 * contact_range * units[unit]]
        side, unit = "contact times", fitting[0] if fitting else "days"
        divisor = SECONDS_PER_DAY / units[unit]
    note = (
        f"The {side} are numbers and the other side has dates. From their range, the {side} were "
        f"taken to be {unit}. Give both as dates if that is wrong."
    )
    shift = values.min() - time.min() / divisor
    return SynchronizedContacts(_rescale_contacts(contacts, divisor, shift), False, (note,))


def _rescale_contacts(contacts: Contacts, divisor: float, shift: float = 0.0) -> Contacts:
    if (divisor, shift) == (1, 0):
        return replace(contacts, time=contacts.numeric_time)
    duration = None if contacts.duration is None else contacts.duration / divisor
    return replace(contacts, time=contacts.numeric_time / divisor + shift, duration=duration)
