"""Network vertices arranged in blocks of SIMD lanes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from diffalign.compute.jit import kernel
from diffalign.compute.simd import LANES
from diffalign.compute.threads import run_in_spans
from diffalign.model.network import Network


class VertexBlocks(NamedTuple):
    """Groups of vertices, each sorted by degree and cut into blocks of eight.

    Group g has the blocks `group_start[g]` to `group_start[g + 1] − 1`. Block b holds `vertex[b]`,
    and column j of its matching sums is the directed edges `edge[slot_start[b] + j]`, which leave
    those vertices. Padding is the vertex n and the edge 2·|E|, one past the last of each.
    """

    group_start: np.ndarray
    slot_start: np.ndarray
    vertex: np.ndarray
    edge: np.ndarray


def build_blocks(
    network: Network, member_start: np.ndarray, member: np.ndarray, threads: int = 1
) -> VertexBlocks:
    """Lay out groups of vertices. Group g is `member[member_start[g]:member_start[g + 1]]`."""
    group = np.repeat(np.arange(len(member_start) - 1), np.diff(member_start))
    order = np.argsort(group * len(network) + network.degree[member], kind="stable")
    group_start, slot_start, vertex = _assign_lanes(
        network.start, member_start.astype(np.int64), member[order].astype(np.int32)
    )
    blocks = VertexBlocks(
        group_start, slot_start, vertex, np.empty((slot_start[-1], LANES), np.int32)
    )
    run_in_spans(partial(_fill_edges, network.start, blocks), len(vertex), threads)
    return blocks


def build_network_blocks(network: Network) -> VertexBlocks:
    """Lay out every vertex, as one group."""
    return build_blocks(network, np.array([0, len(network)]), np.arange(len(network)))


def compute_reverse_slots(network: Network, blocks: VertexBlocks) -> np.ndarray:
    """For the slot of each edge v→w in `build_network_blocks`, the flat index of the slot of w→v.

    Padding points one past the last slot, so a table of messages needs a last row of zeros.
    """
    slot_of = np.empty(len(network.neighbour) + 1, dtype=np.int32)
    slot_of[blocks.edge.ravel()] = np.arange(blocks.edge.size)
    return np.append(slot_of[network.reverse], np.int32(blocks.edge.size))[blocks.edge]


@kernel
def _assign_lanes(
    start: np.ndarray, member_start: np.ndarray, member: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    group_count = len(member_start) - 1
    group_start = np.zeros(group_count + 1, np.int64)
    for g in range(group_count):
        size = member_start[g + 1] - member_start[g]
        group_start[g + 1] = group_start[g] + (size + LANES - 1) // LANES
    n = len(start) - 1
    vertex = np.full((group_start[group_count], LANES), n, np.int32)
    slot_start = np.zeros(len(vertex) + 1, np.int64)
    for g in range(group_count):
        for i in range(member_start[g + 1] - member_start[g]):
            block, v = group_start[g] + i // LANES, member[member_start[g] + i]
            vertex[block, i % LANES] = v
            slot_start[block + 1] = slot_start[block] + start[v + 1] - start[v]
    return group_start, slot_start, vertex


@kernel
def _fill_edges(start: np.ndarray, blocks: VertexBlocks, begin: int, end: int) -> None:
    _, slot_start, vertex, edge = blocks
    n = len(start) - 1
    for block in range(begin, end):
        for lane in range(LANES):
            v = vertex[block, lane]
            first, degree = start[v], start[min(v + 1, n)] - start[v]
            for j in range(slot_start[block + 1] - slot_start[block]):
                edge[slot_start[block] + j, lane] = first + j if j < degree else start[n]
