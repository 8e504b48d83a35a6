"""Local trees around a vertex, for figures like the paper's Fig. 2."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from diffalign.model.cascade import Cascade
from diffalign.model.network import Network

MAX_NODES = 60
MAX_BRANCHES = 12


class View(NamedTuple):
    """A tree in breadth-first order. Node k shows `vertex[k]`, and is a child of `parent[k]`.

    `focus` is the node of the vertex in question.
    """

    vertex: np.ndarray
    parent: np.ndarray
    focus: int

    def find_node(self, vertex: int) -> int:
        """Return the first node that shows `vertex`."""
        return int(np.argmax(self.vertex == vertex))


def build_local_view(
    graph: Cascade | Network,
    root: int,
    linked: Collection[int],
    focus: int,
    depth: int,
    *,
    revisit: bool,
) -> View:
    """Return the tree rooted at `root`, with `depth` levels below each branch.

    The branches in `linked` are always included. With `revisit` a branch follows non-backtracking
    walks, which in a cascade may ascend to a parent. Otherwise it is a BFS tree that avoids `root`.
    """

    def get_neighbours(x: int) -> list[int]:
        if isinstance(graph, Network):
            return graph.neighbours(x).tolist()
        return graph.get_relatives(x) if revisit else list(graph.children(x))

    others = [x for x in get_neighbours(root) if x not in linked]
    branches = sorted([*linked, *others[: max(MAX_BRANCHES - len(linked), 0)]])
    vertex, parent = [root, *branches], [-1] + [0] * len(branches)
    # Each node's depth below its branch, and the vertices that the branch has visited.
    state = [(depth, {root})] + [(0, {root, x}) for x in branches]
    for node, (level, visited) in enumerate(state):
        for x in get_neighbours(vertex[node]) if level < depth else []:
            is_new = x != vertex[parent[node]] if revisit else x not in visited
            if is_new and len(vertex) < MAX_NODES:
                visited.add(x)
                vertex.append(x)
                parent.append(node)
                state.append((level + 1, visited))
    return View(np.array(vertex), np.array(parent, dtype=np.int32), vertex.index(focus))
