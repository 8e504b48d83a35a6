"""A sparse sum-product over only the contacts near each onset, to score timings and list states.

It omits the exclusion between cases and the non-link edges, but its walks do not backtrack. With
R a link's timing weight, scaled to mean 1 over the directed edges, and μ the share of links that
are missing or untimed, the message from case c to its parent on vertex v is

    m_c(v) = 1 + (1 − μ) / (μ·λ) · Σ_{e = v→w} R_c(e) · weight_c(w without e) / mean_w weight_c(w)

It is 1 wherever v has no contact in c's window, so a pass costs only the contacts in the windows.
"""

import math
from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.contacts.lag import DENSITY, INFECTIOUS, LagTable, interpolate
from diffalign.aligners.posterior.contacts.timeline import Timeline
from diffalign.aligners.posterior.likelihood.attributes import (
    AttributeTerm,
    compute_attribute_weight,
)
from diffalign.aligners.posterior.links.bisection import find_first_after
from diffalign.compute.jit import inline_kernel, kernel, noalloc_kernel
from diffalign.model.network import Network

_MAX_PRODUCT = 1e250


class Forest(NamedTuple):
    """Part of the cascade, in breadth-first order. `case` is each member's cascade position."""

    parent: np.ndarray
    child_start: np.ndarray
    case: np.ndarray
    onset: np.ndarray


class ScreeningBuffers(NamedTuple):
    """The network's arrays, the arcs of one pass, and buffers that every pass leaves as they were.

    The arcs of member c's link are `span[c, 0]` to `span[c, 1] − 1`. By arc: the directed `edge`
    from the parent's vertex, its timing `ratio`, and its `term` in the last message along it.

    `product` is a case's product of messages by vertex, and `touched` lists the vertices where it
    is not 1. `unused` is by directed edge: the share of that product with no link on the edge.
    """

    tail: np.ndarray
    neighbour: np.ndarray
    reverse: np.ndarray
    span: np.ndarray
    edge: np.ndarray
    ratio: np.ndarray
    term: np.ndarray
    arc_of_edge: np.ndarray
    message: np.ndarray
    product: np.ndarray
    touched: np.ndarray
    unused: np.ndarray

    @classmethod
    def allocate(cls, network: Network, member_count: int, arc_count: int) -> ScreeningBuffers:
        n, edge_count = len(network), len(network.neighbour)
        return cls(
            network.tail,
            network.neighbour,
            network.reverse,
            np.zeros((member_count, 2), np.int64),
            np.empty(arc_count, np.int32),
            np.empty(arc_count, np.float32),
            np.empty(arc_count, np.float32),
            np.full(edge_count, -1, np.int64),
            np.ones(n),
            np.ones(n),
            np.empty(n, np.int32),
            np.ones(edge_count),
        )


@noalloc_kernel
def _list_arcs(
    timeline: Timeline,
    table: LagTable,
    work: ScreeningBuffers,
    c: int,
    parent_onset: float,
    onset: float,
) -> float:
    """Append member c's arcs at `work.span[c, 0]`, and return the weight of having none of them.

    The hazard is unknown, so it is integrated out: the j-th contact since the parent became
    infectious has ∫ β·(1 − β)^(j − 1) dβ / β = 1 / j.
    """
    begin = size = work.span[c, 0]
    time, total = timeline.sorted_time, 0.0
    if math.isnan(parent_onset):
        parent_onset = onset - (table.high - table.low)
    if not math.isnan(onset):
        position = find_first_after(time, 0, len(time), max(onset, parent_onset) + table.low)
        end = find_first_after(time, position, len(time), onset + table.high)
        while position < end and size < len(work.edge):
            e, k = timeline.sorted_edge[position], timeline.sorted_index[position]
            a, position, contact_time = work.arc_of_edge[e], position + 1, time[position]
            if a < 0:
                a, size = size, size + 2
                work.arc_of_edge[e], work.ratio[a] = a, 0.0
                work.edge[a], work.edge[a + 1] = e, work.reverse[e]
                # Until the pass writes its terms, `term` holds 1 + the exposure so far.
                edge_start = timeline.start[timeline.edge_index[e]]
                first = find_first_after(timeline.time, edge_start, k, parent_onset + table.high)
                work.term[a] = 1 + timeline.cumulative[k] - timeline.cumulative[first]
            exposure = 1.0
            if not timeline.has_equal_exposures:
                exposure = timeline.cumulative[k + 1] - timeline.cumulative[k]
            weight = interpolate(table, DENSITY, contact_time - onset) * exposure
            weight /= work.term[a] * table.scale
            if contact_time > parent_onset + table.high:
                work.term[a] += exposure
            else:
                weight *= interpolate(table, INFECTIOUS, contact_time - parent_onset)
            work.ratio[a] += weight
            total += weight
    # Half a contact spread over all edges makes an empty window uninformative.
    smoothing = 0.5 / len(table.values)
    found = (1 - tuning.SCREENING_MISS_SHARE) * total / (total + smoothing)
    scale = found / (1 - found) * len(work.message) / (2 * total + 1e-30)
    for a in range(begin, size, 2):
        work.arc_of_edge[work.edge[a]] = -1
        work.ratio[a] = work.ratio[a + 1] = work.ratio[a] * scale
    work.span[c, 1] = size
    return 1 - found


@inline_kernel
def _get_edge(work: ScreeningBuffers, a: int, at_child: bool) -> int:
    """Return arc a's directed edge as it leaves the child's vertex, or the parent's."""
    return work.edge[a ^ 1 if at_child else a]


@inline_kernel
def _sum_message(work: ScreeningBuffers, c: int, at_child: bool) -> None:
    for a in range(work.span[c, 0], work.span[c, 1]):
        work.message[work.tail[_get_edge(work, a, at_child)]] += work.term[a]


@noalloc_kernel
def _multiply_message(work: ScreeningBuffers, c: int, at_child: bool, touched_count: int) -> int:
    """Multiply the message along member c's link into the products. Return the touched count."""
    _sum_message(work, c, at_child)
    for a in range(work.span[c, 0], work.span[c, 1]):
        e = _get_edge(work, a, at_child)
        work.unused[e] *= max(1 - work.term[a] / work.message[work.tail[e]], 1e-12)
    for a in range(work.span[c, 0], work.span[c, 1]):
        v = work.tail[_get_edge(work, a, at_child)]
        product = min(work.product[v] * work.message[v], _MAX_PRODUCT)
        if work.product[v] == 1 and product > 1:
            work.touched[touched_count] = v
            touched_count += 1
        work.product[v], work.message[v] = product, 1.0
    return touched_count


@inline_kernel
def _compute_mean(
    attributes: AttributeTerm, work: ScreeningBuffers, case: int, touched_count: int
) -> float:
    """Return the case's mean weight over all vertices. Its attribute weights have mean 1."""
    excess = 0.0
    for j in range(touched_count):
        v = work.touched[j]
        excess += compute_attribute_weight(attributes, case, v) * (work.product[v] - 1)
    return 1 + excess / len(work.product)


@inline_kernel
def _reset_products(forest: Forest, work: ScreeningBuffers, u: int, touched_count: int) -> None:
    for j in range(touched_count):
        work.product[work.touched[j]] = 1.0
    for c in range(forest.child_start[u], forest.child_start[u + 1]):
        for a in range(work.span[c, 0], work.span[c, 1]):
            work.unused[work.edge[a]] = 1.0


@noalloc_kernel
def compute_scores(
    timeline: Timeline,
    table: LagTable,
    forest: Forest,
    attributes: AttributeTerm,
    work: ScreeningBuffers,
    offsets: np.ndarray,
    is_circular: bool,
    scores: np.ndarray,
) -> None:
    """Write the log likelihood ratio at each of `offsets` to `scores`, by one upward pass each.

    If `is_circular`, an onset outside the contacts' time range wraps around.
    """
    first_time = timeline.sorted_time[0]
    time_range = timeline.sorted_time[-1] - first_time
    for index, offset in enumerate(offsets):
        score, size = 0.0, 0
        for u in range(len(forest.parent) - 1, -1, -1):
            touched_count, case = 0, forest.case[u]
            for c in range(forest.child_start[u], forest.child_start[u + 1]):
                touched_count = _multiply_message(work, c, False, touched_count)
            mean = _compute_mean(attributes, work, case, touched_count)
            score += math.log(mean)
            work.span[u, 0] = work.span[u, 1] = size
            if forest.parent[u] >= 0:
                onset = forest.onset[u] - offset
                if is_circular:
                    onset = first_time + (onset - first_time) % time_range
                parent_onset = onset - forest.onset[u] + forest.onset[forest.parent[u]]
                miss = _list_arcs(timeline, table, work, u, parent_onset, onset)
                score, size = score + math.log(miss), work.span[u, 1]
            for a in range(work.span[u, 0], work.span[u, 1]):
                w = work.neighbour[work.edge[a]]
                weight = compute_attribute_weight(attributes, case, w) * work.product[w] / mean
                work.term[a] = work.ratio[a] * weight * work.unused[work.edge[a ^ 1]]
            _reset_products(forest, work, u, touched_count)
        scores[index] = score


@kernel
def list_probable_states(
    forest: Forest, attributes: AttributeTerm, work: ScreeningBuffers
) -> np.ndarray:
    """Run the downward pass after `compute_scores`, and return the probable states' keys."""
    n, size = len(work.product), 0
    capacity = len(forest.parent) * min(n, int(1 / tuning.MIN_SCREENED_BELIEF) + 1)
    keys = np.empty(capacity, np.int64)
    for u in range(len(forest.parent)):
        case, touched_count = forest.case[u], _multiply_message(work, u, True, 0)
        for c in range(forest.child_start[u], forest.child_start[u + 1]):
            touched_count = _multiply_message(work, c, False, touched_count)
        mean = _compute_mean(attributes, work, case, touched_count)
        for v in work.touched[:touched_count]:
            belief = compute_attribute_weight(attributes, case, v) * work.product[v] / (n * mean)
            if belief > tuning.MIN_SCREENED_BELIEF and size < capacity:
                keys[size] = case * n + v
                size += 1
        for c in range(forest.child_start[u], forest.child_start[u + 1]):
            _send_down(attributes, work, case, c, mean)
        _reset_products(forest, work, u, touched_count)
        for a in range(work.span[u, 0], work.span[u, 1]):
            work.unused[work.edge[a]] = 1.0
    return keys[:size].copy()


@inline_kernel
def _send_down(
    attributes: AttributeTerm, work: ScreeningBuffers, case: int, c: int, mean: float
) -> None:
    """Replace the upward terms of child c's link by the downward ones."""
    _sum_message(work, c, False)
    removed = 0.0
    for a in range(work.span[c, 0], work.span[c, 1]):
        v = work.tail[work.edge[a]]
        weight = compute_attribute_weight(attributes, case, v) * work.product[v]
        removed += weight * work.term[a] / work.message[v]
    cavity_mean = max(mean - removed / len(work.product), 1.0, 1e-9 * mean)
    for a in range(work.span[c, 0], work.span[c, 1]):
        e = work.edge[a]
        v = work.tail[e]
        weight = compute_attribute_weight(attributes, case, v) * work.product[v] / work.message[v]
        unused = work.unused[e] / max(1 - work.term[a] / work.message[v], 1e-12)
        work.term[a] = work.ratio[a] * weight * unused / cavity_mean
    for a in range(work.span[c, 0], work.span[c, 1]):
        work.message[work.tail[work.edge[a]]] = 1.0
