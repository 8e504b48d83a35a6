"""Belief propagation on the network, which gives the cavity fields for the next tree passes.

The tree passes let two branches use one vertex, and ignore a vertex's other neighbours. Here each
state contributes occupancy odds to its vertex: its belief with the vertex's own field divided out.
Each vertex then sends each neighbour the cavity distribution of its infection time.
"""

import math
from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.likelihood.model import LikelihoodTerms
from diffalign.aligners.posterior.likelihood.network_model import Graph
from diffalign.aligners.posterior.propagation.beliefs import MIN_BELIEF
from diffalign.aligners.posterior.propagation.fields import (
    CAVITY_JUMP_WEIGHT,
    JUMP_WEIGHT,
    OCCUPANCY_PENALTY,
    TOP_JUMP_CASE,
    CavityFields,
    get_jump_weight,
)
from diffalign.compute.jit import inline_kernel, kernel, noalloc_kernel
from diffalign.compute.simd import (
    LANES,
    lane_log,
    lane_max,
    lane_min,
    load,
    prefetch,
    reduce_sum,
    splat,
    store,
)

_MAX_ODDS = 1e12
# A product of this many weights cannot underflow.
_MAX_PRODUCT_LENGTH = 64
# Loop iterations between a prefetch and its read.
_PREFETCH_DISTANCE = 8


# Columns of `VertexStates.table`. CASE is −1 for a pool, and SLOT is the state's first slot.
CASE, BIN, BELIEF, JUMP, SLOT = range(5)


class VertexStates(NamedTuple):
    """The states on vertex v are the rows `start[v]` to `start[v + 1] − 1` of `table`.

    `occupancy` is the expected number of cases on each vertex. `arrives` and `leaves` are lane
    arrays by slot: the probabilities that the case arrives by it, and that a child leaves by it.
    """

    start: np.ndarray
    table: np.ndarray
    occupancy: np.ndarray
    arrives: np.ndarray
    leaves: np.ndarray

    @classmethod
    def create_empty(cls, n: int) -> VertexStates:
        slots = np.zeros((0, LANES), np.float32)
        return cls(np.zeros(n + 1, np.int32), np.zeros((0, SLOT + 1)), np.zeros(n), slots, slots)


@kernel
def group_by_vertex(
    n: int,
    vertex: np.ndarray,
    case: np.ndarray,
    bin_index: np.ndarray,
    belief: np.ndarray,
    jump: np.ndarray,
    slot: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `start`, `table` and `occupancy` of `VertexStates`, by a counting sort."""
    start, total = np.zeros(n + 2, np.int32), np.zeros(n)
    for i, v in enumerate(vertex):
        start[v + 2] += belief[i] > tuning.MIN_OCCUPANT_BELIEF
        total[v] += belief[i]
    for v in range(n):
        start[v + 2] += start[v + 1]
    table = np.empty((start[-1], SLOT + 1))
    for i, v in enumerate(vertex):
        if belief[i] > tuning.MIN_OCCUPANT_BELIEF:
            row = table[start[v + 1]]
            row[CASE], row[BIN], row[SLOT] = case[i], bin_index[i], slot[i]
            row[BELIEF], row[JUMP] = belief[i], jump[i]
            start[v + 1] += 1
    return start[:-1], table, total


@noalloc_kernel
def send_messages(
    start: np.ndarray,
    fields: CavityFields,
    vertex_states: VertexStates,
    vertices: np.ndarray,
    step: float,
    odds: np.ndarray,
    scale: np.ndarray,
) -> None:
    """Update the messages out of `vertices`, with damping 1 − `step`.

        Z_v∖e = Σ_t (occupied_v∖e(t) + vacant_v∖e(t))
        outgoing_e(t) = (occupied_v∖e(t), vacant_v∖e(t)) / Z_v∖e
        entry_weight_e = 1 / (Z_v∖e · penalty_v)

    occupied_v∖e sums the odds of the states that do not use e, and both terms have e's incoming
    weight divided out. `odds` and `scale` are scratch buffers.
    """
    rows, prior = fields.rows, fields.prior
    for v in vertices:
        begin, degree = start[v], start[v + 1] - start[v]
        total_row = degree * rows
        _accumulate_odds(begin, degree, fields, vertex_states, v, step, odds, scale)
        for j in range(degree):
            e = begin + j
            edge_row, remaining_total, cavity = 2 * e * rows, splat(0.0), splat(0.0)
            for row in range(rows):
                remaining = lane_max(load(odds, total_row + row) - load(odds, j * rows + row), 0)
                occupied = remaining / load(fields.incoming, edge_row + row)
                vacant = load(prior.table, prior.edge_row[e] + row)
                vacant *= load(fields.vacant_product, v * rows + row)
                vacant /= load(fields.incoming, edge_row + rows + row)
                store(odds, j * rows + row, occupied)
                store(odds, total_row + rows + row, vacant)
                remaining_total += remaining
                cavity += occupied + vacant
            cavity_total = reduce_sum(cavity)
            share = step / cavity_total
            for row in range(rows):
                damped = load(fields.outgoing, edge_row + row) * (1 - step)
                store(fields.outgoing, edge_row + row, damped + load(odds, j * rows + row) * share)
                damped = load(fields.outgoing, edge_row + rows + row) * (1 - step)
                vacant = load(odds, total_row + rows + row)
                store(fields.outgoing, edge_row + rows + row, damped + vacant * share)
            norm = min(1 + reduce_sum(remaining_total), _MAX_ODDS)
            entry = 1 / min(cavity_total * fields.vertex_table[v, OCCUPANCY_PENALTY], _MAX_ODDS)
            fields.cavity_norm[e] = _damp_geometrically(fields.cavity_norm[e], norm, step)
            fields.entry_weight[e] = _damp_geometrically(fields.entry_weight[e], entry, step)


@inline_kernel
def _accumulate_odds(
    begin: int,
    degree: int,
    fields: CavityFields,
    vertex_states: VertexStates,
    v: int,
    step: float,
    odds: np.ndarray,
    scale: np.ndarray,
) -> None:
    """Sum v's occupancy odds by time bin, per edge used and in total, and update `vertex_table`.

    odds(arrival by e) = belief · cavity_norm_e / P(e is not a tree edge)
    JUMP_WEIGHT = 1 / ((1 + Σ odds) · penalty)
    penalty ← max(penalty · occupancy², 1)
    """
    rows, smoothing, vertex_table = fields.rows, tuning.EDGE_SMOOTHING, fields.vertex_table
    start, table, occupancy, arrives, leaves = vertex_states
    total_row, top_case, top_jump = degree * rows, -1, 0.0
    for row in range(total_row + rows):
        store(odds, row, 0.0)
    for j in range(degree):
        scale[j] = 0.0
    for i in range(start[v], start[v + 1]):
        prefetch_row = int(table[min(i + _PREFETCH_DISTANCE, len(table) - 1), SLOT]) >> 3
        for row in (prefetch_row, prefetch_row + 2):
            prefetch(arrives, row)
            prefetch(leaves, row)
        slot, slot_lane = int(table[i, SLOT]) >> 3, int(table[i, SLOT]) & 7
        for j in range(degree):
            scale[j] += arrives[slot + j, slot_lane] + leaves[slot + j, slot_lane]
        if table[i, JUMP] > top_jump and table[i, CASE] >= 0:
            top_case, top_jump = int(table[i, CASE]), table[i, JUMP]
    # With occupancy > 1, unscaled odds would repel every case at once, and odds divided by the
    # occupancy would repel none. The square root is their geometric mean.
    vertex_occupancy = occupancy[v]
    share = 1 / math.sqrt(max(vertex_occupancy, 1.0))
    for j in range(degree):
        fields.non_tree[begin + j] = max(1 - scale[j] * share, 0.0)
        fields.occupied_non_tree[begin + j] = max(vertex_occupancy - scale[j], 0.0) * share
        scale[j] = (
            share
            * fields.cavity_norm[begin + j]
            * (1 + smoothing)
            / (fields.non_tree[begin + j] + smoothing)
        )

    total, top_case_odds = 1.0, 0.0
    for i in range(start[v], start[v + 1]):
        u, jump = int(table[i, CASE]), share * table[i, JUMP]
        slot, slot_lane = int(table[i, SLOT]) >> 3, int(table[i, SLOT]) & 7
        state_odds = jump / (vertex_table[v, JUMP_WEIGHT] * vertex_table[v, OCCUPANCY_PENALTY])
        if 0 <= u == vertex_table[v, TOP_JUMP_CASE]:
            state_odds = (
                jump
                / (vertex_table[v, CAVITY_JUMP_WEIGHT] * vertex_table[v, OCCUPANCY_PENALTY])
                * (1 + smoothing)
                / (max(1 - jump, 0) + smoothing)
            )
        if u == top_case:
            top_case_odds = state_odds
        for j in range(degree):
            state_odds += arrives[slot + j, slot_lane] * scale[j]
        row, lane = int(table[i, BIN]) >> 3, int(table[i, BIN]) & 7
        odds[total_row + row, lane] += state_odds
        total += state_odds
        for j in range(degree):
            arriving, leaving = arrives[slot + j, slot_lane], leaves[slot + j, slot_lane]
            leaving = min(leaving / max(table[i, BELIEF] - arriving, 1e-30), 1.0)
            arriving *= scale[j]
            odds[j * rows + row, lane] += arriving + (state_odds - arriving) * leaving

    # Walks around a clique can share one edge, where the cavity odds do not make them compete. The
    # penalty acts on the occupancy directly.
    penalty = max(
        _damp_geometrically(
            vertex_table[v, OCCUPANCY_PENALTY],
            vertex_table[v, OCCUPANCY_PENALTY] * max(vertex_occupancy, 0.5) ** 2,
            step,
        ),
        1.0,
    )
    if top_case >= 0:
        cavity_weight = 1 / min(max(total - top_case_odds, 1.0) * penalty, _MAX_ODDS)
        vertex_table[v, CAVITY_JUMP_WEIGHT] = _damp_geometrically(
            get_jump_weight(fields, top_case, v), cavity_weight, step
        )
    vertex_table[v, JUMP_WEIGHT] = _damp_geometrically(
        vertex_table[v, JUMP_WEIGHT], 1 / min(total * penalty, _MAX_ODDS), step
    )
    vertex_table[v, TOP_JUMP_CASE] = top_case
    vertex_table[v, OCCUPANCY_PENALTY] = min(penalty, _MAX_ODDS)


@inline_kernel
def _damp_geometrically(old: float, new: float, step: float) -> float:
    """Return old · (new / old)^step. `step` is a power of 1/2, so square roots replace `pow`."""
    ratio = new / old
    while step < 1:
        ratio, step = math.sqrt(ratio), 2 * step
    return old * ratio


@noalloc_kernel
def receive_messages(
    graph: Graph,
    terms: LikelihoodTerms,
    fields: CavityFields,
    vertices: np.ndarray,
    bin_count: int,
    products: np.ndarray,
    non_tree_pairs: np.ndarray,
    escaped: np.ndarray,
) -> None:
    """Update the fields of `vertices` from their neighbours' messages.

        incoming_e(t) = Σ_t′ outgoing_reverse(e)(t′) · (1 − s·q_e·F(|t − t′|))

    If `non_tree_pairs` has rows, add the expected non-tree edges from a listed case of each bin to
    each bin, with weight 1/2 between two listed cases. `escaped` accumulates those that were
    exposed, by weight level. `products` is a scratch buffer.
    """
    rows = fields.rows
    for v in vertices:
        for row in range(2 * rows):
            store(products, row, 1.0)
        for row in range(rows):
            store(fields.log_non_tree, v * rows + row, 0.0)
        uninfected_degree = vacant_degree = 0.0
        for e in range(graph.start[v], graph.start[v + 1]):
            prefetch_row = (
                2 * graph.reverse[min(e + _PREFETCH_DISTANCE, len(graph.reverse) - 1)] * rows
            )
            for row in range(0, 2 * rows, 2):
                prefetch(fields.outgoing, prefetch_row + row)
            reverse_row, edge_row = 2 * graph.reverse[e] * rows, 2 * e * rows
            level, vacancy = graph.level[e], splat(0.0)
            transmission, edge_share = terms.transmission[level], terms.edge_share[level]
            for row in range(rows):
                occupied = vacant = splat(0.0)
                for k in range(bin_count + 1):
                    delay_cdf = load(terms.delay_cdf, k * rows + row)
                    occupied += delay_cdf * fields.outgoing[reverse_row + k // LANES, k % LANES]
                    vacant += (
                        delay_cdf * fields.outgoing[reverse_row + rows + k // LANES, k % LANES]
                    )
                # An unreported neighbour is observable only through its children.
                if_vacant = 1 - transmission * occupied
                unreported = transmission * vacant * terms.unreported
                if_occupied = (if_vacant - transmission * vacant + unreported) * (1 - unreported)
                store(fields.incoming, edge_row + row, if_occupied)
                store(fields.incoming, edge_row + rows + row, if_vacant)
                store(products, row, load(products, row) * if_occupied)
                store(products, rows + row, load(products, rows + row) * if_vacant)
                vacancy += load(fields.outgoing, reverse_row + rows + row)
            fields.neighbour_vacancy[e] = edge_share * reduce_sum(vacancy)
            fields.tree_edge_weight[e] = transmission * fields.entry_weight[graph.reverse[e]]
            vacant_degree += edge_share * fields.entry_weight[graph.reverse[e]]
            uninfected_degree += (
                edge_share
                * fields.outgoing[reverse_row + rows + bin_count // LANES, bin_count % LANES]
            )
            is_observed = level < terms.observed_level_count
            if len(non_tree_pairs) and is_observed and fields.occupied_non_tree[e] > MIN_BELIEF:
                exposure = _count_non_tree_pairs(
                    terms.delay_cdf, fields, e, reverse_row, transmission, bin_count, non_tree_pairs
                )
                escaped[level] += exposure * (1 - transmission)
            if (e - graph.start[v]) % _MAX_PRODUCT_LENGTH == _MAX_PRODUCT_LENGTH - 1:
                _normalize_products(fields, v, products)
        _normalize_products(fields, v, products)
        for row in range(rows):
            store(fields.vacant_product, v * rows + row, load(products, rows + row))
        fields.uninfected_degree[v], fields.vacant_degree[v] = uninfected_degree, vacant_degree


@inline_kernel
def _normalize_products(fields: CavityFields, v: int, products: np.ndarray) -> None:
    """Divide both products by the weight of v being vacant, and flush one into `log_non_tree`."""
    rows, vacant = fields.rows, splat(0.0)
    for row in range(rows):
        prior = load(fields.prior.table, fields.prior.vertex_row[v] + row)
        vacant += prior * load(products, rows + row)
    share = 1 / reduce_sum(vacant)
    for row in range(rows):
        log_non_tree = load(fields.log_non_tree, v * rows + row) + lane_log(
            load(products, row) * share
        )
        store(fields.log_non_tree, v * rows + row, log_non_tree)
        store(products, row, 1.0)
        store(products, rows + row, lane_min(load(products, rows + row) * share, 1e30))


@inline_kernel
def _count_non_tree_pairs(
    delay_cdf: np.ndarray,
    fields: CavityFields,
    e: int,
    reverse_row: int,
    transmission: float,
    bin_count: int,
    non_tree_pairs: np.ndarray,
) -> float:
    """Add edge e to `non_tree_pairs`, and return its expected F."""
    rows, edge_row, weight, total = fields.rows, 2 * e * fields.rows, splat(0.0), splat(0.0)
    for row in range(rows):
        weight += load(fields.outgoing, edge_row + row) * load(fields.incoming, edge_row + row)
    share = fields.occupied_non_tree[e] / (reduce_sum(weight) + 1e-30)
    for k in range(bin_count):
        tail_probability = share * fields.outgoing[edge_row + k // LANES, k % LANES]
        if tail_probability > 100 * MIN_BELIEF:
            for row in range(rows):
                head_probability = load(fields.outgoing, reverse_row + row) / 2 + load(
                    fields.outgoing, reverse_row + rows + row
                )
                count = (
                    tail_probability
                    * head_probability
                    * (1 - transmission * load(delay_cdf, k * rows + row))
                )
                store(non_tree_pairs, k * rows + row, load(non_tree_pairs, k * rows + row) + count)
                total += tail_probability * head_probability * load(delay_cdf, k * rows + row)
    return reduce_sum(total)
