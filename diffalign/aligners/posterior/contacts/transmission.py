"""The weight of a link u → c on an edge with contacts at the times τ_k:

    T = Σ_k β_k · density(τ_k − t_c) · P(u is infectious at τ_k, and no earlier contact transmitted)

Each contact transmits with β_k = 1 − exp(−hazard · exposure_k).
"""

import math

import numpy as np

from diffalign.aligners.posterior.contacts.lag import DENSITY, INFECTIOUS, LagTable, interpolate
from diffalign.aligners.posterior.contacts.timeline import Timeline
from diffalign.aligners.posterior.links.bisection import find_first_after
from diffalign.compute.jit import inline_kernel, kernel

# A link's mean weight is estimated from at most about this many contacts.
_SAMPLE_SIZE = 160


@inline_kernel
def get_survival(timeline: Timeline, hazard: float, unit_survival: float, k: int) -> float:
    """Return 1 − β_k. `unit_survival` is exp(−hazard)."""
    if timeline.has_equal_exposures:
        return unit_survival
    return math.exp(-hazard * (timeline.cumulative[k + 1] - timeline.cumulative[k]))


@inline_kernel
def _sum_contacts(
    timeline: Timeline,
    table: LagTable,
    hazard: float,
    unit_survival: float,
    edge: int,
    parent_onset: float,
    onset: float,
) -> tuple[float, int, float, int]:
    """Return T on undirected `edge`, the contacts in the window, the likeliest's term and index."""
    time, begin, end = timeline.time, timeline.start[edge], timeline.start[edge + 1]
    first = find_first_after(time, begin, end, onset + table.low)
    if first == end or time[first] > onset + table.high:
        return 0.0, 0, 0.0, -1
    k = find_first_after(time, begin, first, parent_onset + table.low)
    active = infectious = total = best = run = 0.0
    best_index = -1
    while k < end and time[k] <= onset + table.high:
        if k < first and infectious >= 1 - 1e-9:
            active *= math.exp(-hazard * (timeline.cumulative[first] - timeline.cumulative[k]))
            k = first
        probability = interpolate(table, INFECTIOUS, time[k] - parent_onset)
        active, infectious = active + probability - infectious, probability
        survival = get_survival(timeline, hazard, unit_survival, k)
        if k >= first:
            term = active * (1 - survival) * interpolate(table, DENSITY, time[k] - onset)
            total += term
            # Consecutive pieces of one contact add up.
            run = term + (run if timeline.origin[k] == timeline.origin[max(k - 1, 0)] else 0.0)
            if run > best:
                best, best_index = run, timeline.origin[k]
        active *= survival
        k += 1
    return total, k - first, best, best_index


@kernel
def compute_transmission(
    timeline: Timeline,
    table: LagTable,
    hazard: float,
    onsets: np.ndarray,
    link: np.ndarray,
    edge: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return T for each `link` on its directed `edge`, and its likeliest contact's term and index.

    `onsets[l]` are the onsets of link l's infector and case.
    """
    total, best = np.empty(len(link)), np.empty(len(link))
    contact, unit_survival = np.empty(len(link), np.int64), math.exp(-hazard)
    for a, l in enumerate(link):
        total[a], _, best[a], contact[a] = _sum_contacts(
            timeline,
            table,
            hazard,
            unit_survival,
            timeline.edge_index[edge[a]],
            onsets[l, 0],
            onsets[l, 1],
        )
    return total, best, contact


@kernel
def sum_over_edges(
    timeline: Timeline, table: LagTable, hazard: float, onsets: np.ndarray
) -> np.ndarray:
    """Return Σ T over all undirected edges for each link, from a sample of its window."""
    totals, time, unit_survival = np.zeros(len(onsets)), timeline.sorted_time, math.exp(-hazard)
    for l in range(len(onsets)):
        first = find_first_after(time, 0, len(time), onsets[l, 1] + table.low)
        last = find_first_after(time, first, len(time), onsets[l, 1] + table.high)
        stride = (last - first) // _SAMPLE_SIZE + 1
        for j in range(first, last, stride):
            edge = timeline.edge_index[timeline.sorted_edge[j]]
            total, count, _, _ = _sum_contacts(
                timeline, table, hazard, unit_survival, edge, onsets[l, 0], onsets[l, 1]
            )
            totals[l] += stride * total / count
    return totals
