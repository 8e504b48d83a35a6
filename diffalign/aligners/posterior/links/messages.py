"""Sum-product messages along the links, which are exact on a forest for fixed fields.

At state (u, v), the links of u are the rows of a matching sum and the edges of v its columns. An
unmatched row is a link that is missing from the network. Each message is scaled so that the
message for a missing link is 1.
"""

import math
from typing import NamedTuple

import numpy as np

from diffalign.aligners.posterior.links.arcs import Arcs, LinkGraph
from diffalign.compute.jit import inline_kernel, kernel
from diffalign.compute.matching_sum import (
    MAX_EXACT_SIDE,
    PAIRS,
    allocate_workspace,
    compute_matching_sum,
)
from diffalign.compute.simd import LANES, store

# The pseudo-states of a case: on a vertex that is not listed, or absent from the network.
UNLISTED, ABSENT = range(2)
_TINY = 1e-280


class Potentials(NamedTuple):
    """The factors of the likelihood, with the cavity fields multiplied in.

    By state: `log_unary`, the `activity` of its vertex, and the `jump_factor` for having no network
    edge to a parent. By half-arc: `half_factor`, for using that edge. By arc: `arc_weight`. By
    link: `missing_weight`, and `unlisted_weight` for a network edge between two unlisted vertices.
    By case and pseudo-state: `log_pseudo_unary`. The link of an absent case has `absent_gain` times
    the weight of a missing one.
    """

    log_unary: np.ndarray
    activity: np.ndarray
    jump_factor: np.ndarray
    half_factor: np.ndarray
    arc_weight: np.ndarray
    missing_weight: np.ndarray
    unlisted_weight: np.ndarray
    log_pseudo_unary: np.ndarray
    absent_gain: float


class Marginals(NamedTuple):
    """Messages by half-arc and by row, and the beliefs that follow from them.

    By row, `unlisted_message` and `absent_message` are those pseudo-states' parts of the message
    for a missing link. `log_total` is the log of each case's normaliser.
    """

    message: np.ndarray
    unlisted_message: np.ndarray
    absent_message: np.ndarray
    log_total: np.ndarray
    belief: np.ndarray
    half_belief: np.ndarray
    pseudo_belief: np.ndarray
    missing_belief: np.ndarray

    @classmethod
    def create_uniform(cls, graph: LinkGraph, arcs: Arcs, vertex_count: int) -> Marginals:
        row_count, case_count = len(graph.twin), len(graph.row_start) - 1
        return cls(
            np.full(len(arcs.half_arc), 1 / vertex_count),
            np.zeros(row_count),
            np.zeros(row_count),
            np.zeros(case_count),
            np.zeros(len(arcs.half_start) - 1),
            np.zeros(len(arcs.half_arc)),
            np.zeros((case_count, ABSENT + 1)),
            np.zeros(row_count),
        )


@kernel
def update_cases(
    order: np.ndarray,
    graph: LinkGraph,
    state_start: np.ndarray,
    arcs: Arcs,
    potentials: Potentials,
    out: Marginals,
    max_degree: int,
) -> None:
    """Update the beliefs and outgoing messages of the cases in `order`, in turn.

    belief(u, v) ∝ unary(u, v) · Z(links of u, edges of v)
    message(u, v, link, e) ∝ unary(u, v) · half_factor · (Z without that link and e)
    """
    max_rows = max(np.diff(graph.row_start).max(), 1)
    grid, cavity, table = allocate_workspace(max_rows, max_degree, MAX_EXACT_SIDE)
    column_of_slot = np.full(max_degree + 1, -1, np.int32)
    column = np.empty(len(arcs.half_arc), np.int32)
    row_total = np.empty((max_rows, LANES))
    for u in order:
        first, last = state_start[u], state_start[u + 1]
        first_row, row_count = graph.row_start[u], graph.row_start[u + 1] - graph.row_start[u]
        # By state and row: the weight of all else if that link is missing, relative to the state's.
        if_missing = np.empty((last - first, row_count))
        for begin in range(first, last, LANES):
            end = min(begin + LANES, last)
            width = 1 + _assign_columns(arcs, begin, end, column_of_slot, column)
            _fill_grid(graph, arcs, potentials, out, u, begin, end, width, column, grid, row_total)
            shift = compute_matching_sum(
                row_count, width - 1, grid, cavity, table, PAIRS, MAX_EXACT_SIDE
            )
            for i in range(begin, end):
                lane = i - begin
                total = cavity[(row_count + 1) * width - 1, lane] + _TINY
                log_weight = potentials.log_unary[i] + shift + math.log(total)
                if u < graph.root_count:
                    log_weight += math.log(potentials.jump_factor[i])
                for r in range(row_count):
                    log_weight += math.log(row_total[r, lane])
                    rest = cavity[(r + 1) * width - 1, lane] / (total * row_total[r, lane])
                    if_missing[i - first, r] = rest * _get_free_factor(graph, potentials, u, i, r)
                out.belief[i] = log_weight
                for h in range(arcs.half_start[i], arcs.half_start[i + 1]):
                    r = arcs.half_row[h] - first_row
                    share = cavity[r * width + column[h], lane] / total
                    out.half_belief[h] = share * grid[r * width + column[h], lane]
                    out.message[h] = share * potentials.half_factor[h] / row_total[r, lane]
        _normalize(graph, arcs, potentials, out, u, first, last, if_missing, row_total)


@inline_kernel
def _get_free_factor(graph: LinkGraph, potentials: Potentials, u: int, i: int, r: int) -> float:
    """Return state i's own factor in the weight of its r-th link being missing."""
    is_parent_row = r == 0 and u >= graph.root_count
    return potentials.activity[i] * (potentials.jump_factor[i] if is_parent_row else 1.0)


@inline_kernel
def _assign_columns(
    arcs: Arcs, begin: int, end: int, column_of_slot: np.ndarray, column: np.ndarray
) -> int:
    """Number the edges with arcs at each state of a block. Return the largest count."""
    max_count = 0
    for i in range(begin, end):
        count = 0
        for h in range(arcs.half_start[i], arcs.half_start[i + 1]):
            if column_of_slot[arcs.half_slot[h]] < 0:
                column_of_slot[arcs.half_slot[h]] = count
                count += 1
            column[h] = column_of_slot[arcs.half_slot[h]]
        for h in range(arcs.half_start[i], arcs.half_start[i + 1]):
            column_of_slot[arcs.half_slot[h]] = -1
        max_count = max(max_count, count)
    return max_count


@inline_kernel
def _fill_grid(
    graph: LinkGraph,
    arcs: Arcs,
    potentials: Potentials,
    out: Marginals,
    u: int,
    begin: int,
    end: int,
    width: int,
    column: np.ndarray,
    grid: np.ndarray,
    row_total: np.ndarray,
) -> None:
    """Write one matching sum per lane. Each row is divided by `row_total`, to avoid overflow."""
    first_row, row_count = graph.row_start[u], graph.row_start[u + 1] - graph.row_start[u]
    for r in range(row_count + 1):
        for j in range(width):
            store(grid, r * width + j, 1.0 if r == row_count or j == width - 1 else 0.0)
    for i in range(begin, end):
        lane = i - begin
        for r in range(row_count):
            missing = potentials.missing_weight[graph.row_link[first_row + r]]
            row_total[r, lane] = missing * _get_free_factor(graph, potentials, u, i, r)
            grid[(r + 1) * width - 1, lane] = row_total[r, lane]
        for h in range(arcs.half_start[i], arcs.half_start[i + 1]):
            r = arcs.half_row[h] - first_row
            weight = potentials.arc_weight[arcs.half_arc[h]] * potentials.half_factor[h]
            weight *= out.message[arcs.half_twin[h]]
            grid[r * width + column[h], lane] = weight
            row_total[r, lane] += weight
        for r in range(row_count):
            grid[(r + 1) * width - 1, lane] /= row_total[r, lane]
        for h in range(arcs.half_start[i], arcs.half_start[i + 1]):
            r = arcs.half_row[h] - first_row
            grid[r * width + column[h], lane] /= row_total[r, lane]


@inline_kernel
def _normalize(
    graph: LinkGraph,
    arcs: Arcs,
    potentials: Potentials,
    out: Marginals,
    u: int,
    first: int,
    last: int,
    if_missing: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Turn case u's log weights into beliefs, and scale its messages by the missing-link one."""
    first_row, row_count = graph.row_start[u], graph.row_start[u + 1] - graph.row_start[u]
    unlisted = potentials.log_pseudo_unary[u, UNLISTED]
    absent = potentials.log_pseudo_unary[u, ABSENT]
    for r in range(row_count):
        l = graph.row_link[first_row + r]
        both_unlisted = out.unlisted_message[graph.twin[first_row + r]]
        scratch[r, 0] = potentials.missing_weight[l] + potentials.unlisted_weight[l] * both_unlisted
        unlisted += math.log(scratch[r, 0])
        # A link between two absent cases gains only once.
        both_absent = out.absent_message[graph.twin[first_row + r]]
        scratch[r, 2] = 1 - both_absent * (1 - 1 / potentials.absent_gain)
        absent += math.log(potentials.missing_weight[l] * potentials.absent_gain * scratch[r, 2])
    peak = max(unlisted, absent)
    for i in range(first, last):
        peak = max(peak, out.belief[i])
    unlisted, absent = math.exp(unlisted - peak), math.exp(absent - peak)
    total = unlisted + absent
    for i in range(first, last):
        out.belief[i] = math.exp(out.belief[i] - peak)
        total += out.belief[i]
    unlisted, absent = unlisted / total, absent / total
    out.pseudo_belief[u, UNLISTED], out.pseudo_belief[u, ABSENT] = unlisted, absent
    out.log_total[u] = peak + math.log(total)
    for i in range(first, last):
        out.belief[i] /= total

    for r in range(row_count):
        missing = potentials.missing_weight[graph.row_link[first_row + r]]
        scale = unlisted / scratch[r, 0] + absent / (missing * scratch[r, 2]) + _TINY
        for i in range(first, last):
            scale += out.belief[i] * if_missing[i - first, r]
        out.unlisted_message[first_row + r] = unlisted / scratch[r, 0] / scale
        out.missing_belief[first_row + r] = scale * missing
        out.absent_message[first_row + r] = absent / (missing * scratch[r, 2]) / scale
        scratch[r, 1] = 1 / scale
    for i in range(first, last):
        for h in range(arcs.half_start[i], arcs.half_start[i + 1]):
            out.message[h] *= out.belief[i] * scratch[arcs.half_row[h] - first_row, 1]
            out.half_belief[h] *= out.belief[i]
