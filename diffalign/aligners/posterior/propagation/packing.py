"""The states in blocks of eight, one per SIMD lane.

A state has one slot per edge of its vertex. Slot j of all states in a block is one row of a lane
array. A case's states are sorted by degree, to minimise padding.
"""

from typing import NamedTuple

import numpy as np

from diffalign.aligners.posterior.likelihood.attributes import AttributeTerm
from diffalign.aligners.posterior.likelihood.model import Tree
from diffalign.aligners.posterior.likelihood.network_model import Graph
from diffalign.aligners.posterior.propagation.states import States
from diffalign.compute.jit import inline_kernel, kernel, noalloc_kernel
from diffalign.compute.simd import LANES, load, store

# Each case's first slot row holds the messages for links that lead to no state. A frontier state's
# neighbours are UNEXPANDED, and any other state's were proposed and PRUNED.
PADDING, PRUNED, UNEXPANDED = range(3)


class StateBlocks(NamedTuple):
    """One lane per state: its vertex, that vertex's first `edge`, and the columns of `States`.

    `allowed` is 0 for padding and for a reserved vertex. A frontier state `is_orphan` if no state
    of the parent is adjacent to it. Block b has `width[b]` rows of slots, from its case's `row[b]`.
    """

    vertex: np.ndarray
    edge: np.ndarray
    degree: np.ndarray
    allowed: np.ndarray
    is_frontier: np.ndarray
    is_orphan: np.ndarray
    peak_belief: np.ndarray
    width: np.ndarray
    row: np.ndarray


class Packing(NamedTuple):
    """A dense case has a state on every vertex. All of them share the blocks of one extra case.

    By case: the `owner` of its blocks (itself or the extra case), its first `block`, and its first
    rows in the arrays by `state`, by `slot` and by parent state (`pair`). From row `link[c]`,
    `links` maps each slot of c's parent to the slot of c at the other end of the edge.
    """

    blocks: StateBlocks
    owner: np.ndarray
    block: np.ndarray
    state: np.ndarray
    slot: np.ndarray
    pair: np.ndarray
    link: np.ndarray
    links: np.ndarray


@noalloc_kernel
def fill_blocks(
    graph: Graph,
    attributes: AttributeTerm,
    states: States,
    dense: np.ndarray,
    start: np.ndarray,
    blocks: StateBlocks,
    rows: np.ndarray,
    degree_counts: np.ndarray,
    begin: int,
    end: int,
) -> None:
    """Pack the cases `begin` to `end − 1` from their `start` blocks, and write their `rows`."""
    case_count = len(dense)
    for u in range(begin, end):
        rows[u] = 1
        if start[u] == start[u + 1]:
            continue
        first, last = (
            (states.start[u], states.start[u + 1]) if u < case_count else (0, len(graph.degree))
        )
        # Counting sort by degree, which a single block does not need.
        low = high = 0
        if last - first > LANES:
            low, high = len(degree_counts), 0
            for i in range(first, last):
                degree_index = graph.degree[states.vertex[i] if u < case_count else i]
                degree_counts[degree_index] += 1
                low, high = min(low, degree_index), max(high, degree_index)
            index = 0
            for degree_index in range(low, high + 1):
                degree_counts[degree_index], index = index, index + degree_counts[degree_index]
        for lanes in (blocks.vertex, blocks.edge, blocks.degree):
            for lane in range(LANES):
                lanes[start[u + 1] - 1, lane] = 0
        for b in range(start[u], start[u + 1]):
            store(blocks.allowed, b, 0.0)
            store(blocks.is_frontier, b, 0.0)
            store(blocks.peak_belief, b, 0.0)
            blocks.width[b] = 0
        for i in range(first, last):
            v, index = states.vertex[i] if u < case_count else i, i - first
            if last - first > LANES:
                index = degree_counts[graph.degree[v]]
                degree_counts[graph.degree[v]] += 1
            b, lane = start[u] + (index >> 3), index & 7
            degree = graph.start[v + 1] - graph.start[v]
            blocks.vertex[b, lane], blocks.edge[b, lane] = v, graph.start[v]
            blocks.degree[b, lane], blocks.width[b] = degree, max(blocks.width[b], degree)
            blocks.allowed[b, lane] = not attributes.is_reserved[v]
            if u < case_count:
                blocks.allowed[b, lane] += attributes.is_reserved[v] and attributes.pin[u] == v
                blocks.is_frontier[b, lane] = states.is_frontier[i]
                blocks.peak_belief[b, lane] = states.peak_belief[i]
        for degree_index in range(low, high + 1):
            degree_counts[degree_index] = 0
        for b in range(start[u], start[u + 1]):
            store(blocks.is_orphan, b, load(blocks.is_frontier, b))
            blocks.row[b] = rows[u]
            rows[u] += blocks.width[b]


@kernel
def compute_case_layout(
    tree: Tree, dense: np.ndarray, is_hub: np.ndarray, start: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, tuple[int, int, int, int]]:
    """Return the per-case arrays of `Packing`, with the extra case last, and the total row counts.

    The totals are for the arrays by state, slot, pair and link.
    """
    case_count = len(dense)
    table = np.zeros((6, case_count + 1), np.int64)
    states = 0
    slots = 0
    pairs = 0
    links = rows[case_count]
    for u in range(case_count + 1):
        owner = case_count if u == case_count or dense[u] else u
        table[0, u], table[1, u] = owner, start[owner]
        table[2, u], table[3, u], table[4, u] = states, slots, pairs
        if u < case_count:
            states, slots = states + start[owner + 1] - start[owner], slots + rows[owner]
        if u < case_count and tree.parent[u] >= 0:
            parent_owner = table[0, tree.parent[u]]
            pairs += start[parent_owner + 1] - start[parent_owner]
            # Dense cases with dense parents share the links at row 0. A hub has its own links.
            if not (owner == parent_owner == case_count or is_hub[tree.parent[u]]):
                table[5, u], links = links, links + rows[parent_owner]
    return table, (states, slots, pairs, links)


@noalloc_kernel
def fill_links(
    graph: Graph,
    tree: Tree,
    packing: Packing,
    start: np.ndarray,
    state_index: np.ndarray,
    begin: int,
    end: int,
) -> None:
    """Link the cases `begin` to `end − 1` to their parents. `state_index` is left zeroed."""
    blocks, links, case_count = packing.blocks, packing.links, len(tree.parent)
    for c in range(begin, end):
        if c < case_count and packing.link[c] == 0:
            continue
        owner = packing.owner[c]
        parent_owner = packing.owner[tree.parent[c]] if c < case_count else case_count
        if start[parent_owner] == start[parent_owner + 1]:
            continue
        _index_states(blocks, start[owner], start[owner + 1], state_index, 1)
        for b in range(start[parent_owner], start[parent_owner + 1]):
            row = packing.link[c] + blocks.row[b]
            for j in range(blocks.width[b]):
                for lane in range(LANES):
                    sentinel = UNEXPANDED if blocks.is_frontier[b, lane] else PRUNED
                    links[row + j, lane] = sentinel if j < blocks.degree[b, lane] else PADDING
            for lane in range(LANES if start[owner] < start[owner + 1] else 0):
                for j in range(blocks.degree[b, lane]):
                    e = blocks.edge[b, lane] + j
                    index = state_index[graph.neighbour[e]] - 1
                    if index >= 0:
                        child_block, child_lane = index >> 3, index & 7
                        reverse_slot = graph.reverse[e] - blocks.edge[child_block, child_lane]
                        links[row + j, lane] = (
                            blocks.row[child_block] + reverse_slot
                        ) * LANES + child_lane
                        blocks.is_orphan[child_block, child_lane] = 0
        _index_states(blocks, start[owner], start[owner + 1], state_index, 0)


@inline_kernel
def _index_states(
    blocks: StateBlocks, first: int, last: int, state_index: np.ndarray, is_set: int
) -> None:
    for b in range(first, last):
        for lane in range(LANES):
            if blocks.allowed[b, lane] > 0:
                state_index[blocks.vertex[b, lane]] = is_set * (b * LANES + lane + 1)
