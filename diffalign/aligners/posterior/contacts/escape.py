"""The probability that an edge which carries no link would have transmitted, in each direction.

A contact exposes w to case u if u is infectious then and w is not yet infected. w's times follow
the cavity distribution of the case on it. If it holds none, its onset is after the last one seen.
Two recursions over the edge's contacts make the cost linear in contacts plus states.
"""

import math
from typing import NamedTuple

import numpy as np

from diffalign.aligners.posterior.contacts.lag import INFECTED, INFECTIOUS, LagTable, interpolate
from diffalign.aligners.posterior.contacts.timeline import Timeline
from diffalign.aligners.posterior.contacts.transmission import get_survival
from diffalign.compute.jit import inline_kernel, kernel

# Rows of the per-edge buffer, by contact k. For the neighbour: the probabilities that k is the
# first contact after its infection and after it became infectious, and the mass that recovers at k.
_INFECTED, _STARTED, _RECOVERED = range(3)
# Then P(infected before k), P(infected after k, having escaped from k until then), and the
# probability that it transmits before k.
_CUMULATIVE, _ESCAPED, _TRANSMITTED = range(3, 6)

# An edge's range of contacts, the span that `_advance` returns, and the onset.
type Window = tuple[int, int, tuple[int, int], float]


class Course(NamedTuple):
    """The last onset observed, the infectious `period`, and the `hazard` of a mean contact."""

    last_onset: float
    period: float
    hazard: float


class DatedStates(NamedTuple):
    """States in order of vertex and then of `onset`. Those on v begin at `start[v]`."""

    start: np.ndarray
    onset: np.ndarray
    slot_start: np.ndarray
    odds: np.ndarray


@kernel
def compute_exposure(
    timeline: Timeline,
    table: LagTable,
    course: Course,
    adjacency: tuple[np.ndarray, np.ndarray, np.ndarray],
    states: DatedStates,
    occupants: DatedStates,
    usage: np.ndarray,
    non_link: np.ndarray,
    result: np.ndarray,
) -> None:
    """Write three probabilities of a transmission for each slot of `states` to zeroed `result`.

    They are from the state's case, to it before its infection, and to its vertex if that is vacant.
    `usage` and `non_link` are by slot of the `occupants`.
    """
    start, neighbour, reverse = adjacency
    buffer = np.zeros((_TRANSMITTED + 1, np.diff(timeline.start).max() + 1))
    weight = np.empty(np.diff(occupants.start).max())
    unit_survival = math.exp(-course.hazard)
    for v in range(len(start) - 1):
        if states.start[v] == states.start[v + 1]:
            continue
        for e in range(start[v], start[v + 1]):
            w, edge = neighbour[e], timeline.edge_index[e]
            begin, end = timeline.start[edge], timeline.start[edge + 1]
            if begin == end:
                continue
            first, total = occupants.start[w], 1.0
            for j in range(first, occupants.start[w + 1]):
                slot = occupants.slot_start[j] + reverse[e] - start[w]
                weight[j - first] = occupants.odds[j] * (1 - usage[slot]) / non_link[slot]
                total += weight[j - first]

            for k in range(end - begin + 1):
                buffer[_INFECTED, k] = buffer[_STARTED, k] = buffer[_RECOVERED, k] = 0.0
            span = begin, begin
            for j in range(first, occupants.start[w + 1]):
                probability, onset = weight[j - first] / total, occupants.onset[j]
                if math.isnan(onset):
                    buffer[_INFECTED, 0] += probability
                else:
                    span = _advance(timeline, table, course, span, end, onset)
                    window = begin, end, span, onset
                    _add_case(timeline, table, course, window, probability, True, buffer)
            span = _advance(timeline, table, course, span, end, course.last_onset)
            vacant = begin, end, span, course.last_onset
            _add_case(timeline, table, course, vacant, 1 / total, False, buffer)
            _run_recursions(timeline, course.hazard, unit_survival, begin, end, buffer)

            to_vacant, span = _average(timeline, table, course, vacant, buffer)[1], (begin, begin)
            for i in range(states.start[v], states.start[v + 1]):
                onset, slot = states.onset[i], states.slot_start[i] + e - start[v]
                result[slot, 2] = to_vacant
                if not math.isnan(onset):
                    span = _advance(timeline, table, course, span, end, onset)
                    window = begin, end, span, onset
                    result[slot, 0], result[slot, 1] = _average(
                        timeline, table, course, window, buffer
                    )


@inline_kernel
def _advance(
    timeline: Timeline,
    table: LagTable,
    course: Course,
    span: tuple[int, int],
    end: int,
    onset: float,
) -> tuple[int, int]:
    """Move `span` up to the first contacts in the window of `onset`, and after its recovery."""
    k, recovery = span
    while k < end and timeline.time[k] <= onset + table.low:
        k += 1
    while recovery < end and timeline.time[recovery] <= onset + table.high + course.period:
        recovery += 1
    return k, recovery


@inline_kernel
def _get_probabilities(
    timeline: Timeline, table: LagTable, k: int, end: int, onset: float
) -> tuple[float, float, bool]:
    """Return P(infected) and P(infectious) at contact k, and whether it is past the window."""
    if k == end or timeline.time[k] > onset + table.high:
        return 1.0, 1.0, True
    elapsed = timeline.time[k] - onset
    return interpolate(table, INFECTED, elapsed), interpolate(table, INFECTIOUS, elapsed), False


@inline_kernel
def _add_case(
    timeline: Timeline,
    table: LagTable,
    course: Course,
    window: Window,
    probability: float,
    is_infectious: bool,
    buffer: np.ndarray,
) -> None:
    """Add the neighbour's holding a case with this `onset` to the first three rows of `buffer`."""
    begin, end, (k, recovery), onset = window
    was_infected = was_infectious = 0.0
    while True:
        infected, infectious, is_last = _get_probabilities(timeline, table, k, end, onset)
        buffer[_INFECTED, k - begin] += probability * (infected - was_infected)
        if is_infectious and infectious > was_infectious:
            mass = probability * (infectious - was_infectious)
            buffer[_STARTED, k - begin] += mass
            if recovery < end:
                exposure = timeline.cumulative[recovery] - timeline.cumulative[k]
                buffer[_RECOVERED, recovery - begin] += mass * math.exp(-course.hazard * exposure)
        if is_last:
            return
        was_infected, was_infectious, k = infected, infectious, k + 1


@inline_kernel
def _run_recursions(
    timeline: Timeline,
    hazard: float,
    unit_survival: float,
    begin: int,
    end: int,
    buffer: np.ndarray,
) -> None:
    """escaped_k = (1 − β_k) · (infected_{k+1} + escaped_{k+1})
    transmitted_{k+1} = transmitted_k + β_k · P(infectious at k, with no transmission yet)
    """
    count = end - begin
    active = cumulative = buffer[_TRANSMITTED, 0] = buffer[_ESCAPED, count] = 0.0
    for k in range(count):
        cumulative += buffer[_INFECTED, k]
        buffer[_CUMULATIVE, k] = cumulative
        active += buffer[_STARTED, k] - buffer[_RECOVERED, k]
        survival = get_survival(timeline, hazard, unit_survival, begin + k)
        buffer[_TRANSMITTED, k + 1] = buffer[_TRANSMITTED, k] + active * (1 - survival)
        active *= survival
    buffer[_CUMULATIVE, count] = 1.0
    for k in range(count - 1, -1, -1):
        survival = get_survival(timeline, hazard, unit_survival, begin + k)
        buffer[_ESCAPED, k] = survival * (buffer[_INFECTED, k + 1] + buffer[_ESCAPED, k + 1])


@inline_kernel
def _average(
    timeline: Timeline,
    table: LagTable,
    course: Course,
    window: Window,
    buffer: np.ndarray,
) -> tuple[float, float]:
    """Return P(a case with this `onset` infects the neighbour), and P(it is infected earlier)."""
    begin, end, (k, recovery), onset = window
    after_recovery = 1 - buffer[_CUMULATIVE, recovery - begin] - buffer[_ESCAPED, recovery - begin]
    outgoing = incoming = was_infected = was_infectious = 0.0
    while True:
        infected, infectious, is_last = _get_probabilities(timeline, table, k, end, onset)
        incoming += (infected - was_infected) * buffer[_TRANSMITTED, k - begin]
        if infectious > was_infectious:
            loss = 1 - buffer[_CUMULATIVE, k - begin] - buffer[_ESCAPED, k - begin]
            if after_recovery > 1e-9:
                exposure = timeline.cumulative[recovery] - timeline.cumulative[k]
                loss -= after_recovery * math.exp(-course.hazard * exposure)
            outgoing += (infectious - was_infectious) * loss
        if is_last:
            return outgoing, incoming
        was_infected, was_infectious, k = infected, infectious, k + 1
