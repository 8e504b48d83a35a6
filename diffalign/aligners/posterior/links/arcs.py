"""The cascade as a graph of links, its listed states, and the arcs that join them.

An arc is one way to realise a link: a state of each of its cases, on adjacent vertices.
"""

from typing import NamedTuple, Self

import numpy as np

from diffalign.compute.jit import kernel
from diffalign.compute.ragged import compute_offsets
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network


class LinkGraph(NamedTuple):
    """`ends[l]` are the cases of link l. The links of the spanning forest come first.

    Case u has one row for each of its links, from `row_start[u]`. A case's first row is the link to
    its parent, unless it is a root. `row[l]` are the two rows of link l, and `twin` swaps them.
    """

    ends: np.ndarray
    row: np.ndarray
    row_start: np.ndarray
    row_case: np.ndarray
    row_link: np.ndarray
    twin: np.ndarray
    root_count: int

    @classmethod
    def from_cascade(cls, cascade: Cascade) -> Self:
        ends = cascade.links.astype(np.int64).reshape(-1, 2)
        is_later = np.ones(ends.shape, bool)
        is_later[: len(cascade) - cascade.root_count, 1] = False
        order = np.lexsort((is_later.ravel(), ends.ravel()))
        row = np.argsort(order)
        row_start = compute_offsets(np.bincount(ends.ravel(), minlength=len(cascade)))
        row_case = ends.ravel()[order]
        return cls(
            ends,
            row.reshape(-1, 2),
            row_start,
            row_case,
            order // 2,
            row[order ^ 1],
            cascade.root_count,
        )


class StateList:
    """Distinct (case, vertex) pairs, sorted by `key` = case · n + vertex.

    Case u's states begin at `start[u]`. State i has one slot for each edge of its vertex, from
    `slot_start[i]`.
    """

    def __init__(self, key: np.ndarray, case_count: int, network: Network) -> None:
        self.key = key
        self.case, self.vertex = np.divmod(key, len(network))
        self.start = compute_offsets(np.bincount(self.case, minlength=case_count))
        self.degree = network.degree[self.vertex]
        self.slot_start = compute_offsets(self.degree)

    def __len__(self) -> int:
        return len(self.key)

    def find_indices(self, key: np.ndarray) -> np.ndarray:
        """Return the index of each of `key` among these states, or −1."""
        index = self.key.searchsorted(key)
        return np.where(np.append(self.key, -1)[index] == key, index, -1)


class Arcs(NamedTuple):
    """Arc a realises `link[a]` on the directed `edge[a]`, from its first case's vertex.

    Each arc has two halves, one at each state. State i's begin at `half_start[i]`. By half: its
    `half_arc`, the `half_row` of its link, the `half_slot` of its edge among the vertex's, and the
    other half, `half_twin`.
    """

    link: np.ndarray
    edge: np.ndarray
    half_start: np.ndarray
    half_arc: np.ndarray
    half_row: np.ndarray
    half_slot: np.ndarray
    half_twin: np.ndarray


def build_arcs(graph: LinkGraph, states: StateList, network: Network) -> Arcs:
    """Return every arc between `states`. The cost is linear in links × slots per case."""
    slot_count = np.diff(states.slot_start[states.start])
    capacity = int(slot_count[graph.ends].min(axis=1, initial=2**62).sum())
    adjacency = network.start, network.neighbour, network.reverse
    return Arcs(*_enumerate_arcs(graph, states.start, states.vertex, *adjacency, capacity))


@kernel
def _enumerate_arcs(
    graph: LinkGraph,
    state_start: np.ndarray,
    vertex: np.ndarray,
    start: np.ndarray,
    neighbour: np.ndarray,
    reverse: np.ndarray,
    capacity: int,
) -> tuple[np.ndarray, ...]:
    link, edge = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    end_state = np.empty((capacity, 2), np.int32)
    state_at = np.full(len(start) - 1, -1, np.int32)
    half_start, count = np.zeros(len(vertex) + 2, np.int64), 0
    for l in range(len(graph.ends)):
        u, c = graph.ends[l, 0], graph.ends[l, 1]
        for j in range(state_start[c], state_start[c + 1]):
            state_at[vertex[j]] = j
        for i in range(state_start[u], state_start[u + 1]):
            for e in range(start[vertex[i]], start[vertex[i] + 1]):
                j = state_at[neighbour[e]]
                if j >= 0:
                    link[count], edge[count], end_state[count, 0], end_state[count, 1] = l, e, i, j
                    half_start[i + 2] += 1
                    half_start[j + 2] += 1
                    count += 1
        for j in range(state_start[c], state_start[c + 1]):
            state_at[vertex[j]] = -1

    # Counting sort of the halves by state.
    for i in range(len(vertex)):
        half_start[i + 2] += half_start[i + 1]
    half = np.empty((4, 2 * count), np.int32)
    for a in range(count):
        first, second = half_start[end_state[a, 0] + 1], half_start[end_state[a, 1] + 1]
        for side in range(2):
            i, h = end_state[a, side], second if side else first
            half[0, h], half[1, h] = a, graph.row[link[a], side]
            half[2, h] = (reverse[edge[a]] if side else edge[a]) - start[vertex[i]]
            half[3, h] = first if side else second
            half_start[i + 1] += 1
    return link[:count], edge[:count], half_start[:-1], half[0], half[1], half[2], half[3]
