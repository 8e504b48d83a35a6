"""The individual trees of a cascade that is the union of many trees over the same people."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
lazy from scipy.sparse.csgraph import breadth_first_order, connected_components


@dataclass(frozen=True, eq=False, repr=False)
class Posts:
    """One row, called a post, for each occurrence of a case in a tree.

    Rows are in breadth-first order with all roots first, as the positions of a `Cascade` are.

    Attributes
    ----------
    parent : numpy.ndarray of int32
        The row of each post's parent, or −1 for a root.
    case : numpy.ndarray of int32
        The cascade position of each post's author.
    tree : numpy.ndarray of int32
        The index into `tree_labels` of each post's tree. A tree can have several roots.
    tree_labels : sequence of hashable
        The id of each tree.
    time : numpy.ndarray of float64 or datetime64[s], optional
        Each post's timestamp, with NaN or NaT for a blank.
    time_name : str
        The column that `time` was read from.
    """

    parent: np.ndarray
    case: np.ndarray
    tree: np.ndarray
    tree_labels: Sequence[Hashable]
    time: np.ndarray | None = None
    time_name: str = "time"

    def __len__(self) -> int:
        return len(self.parent)

    def __repr__(self) -> str:
        return f"Posts({len(self):,} in {len(self.tree_labels):,} trees)"

    @cached_property
    def links(self) -> np.ndarray:
        """Each distinct pair of linked cases, as (parent, child) where it first occurs."""
        child = np.flatnonzero(self.parent >= 0)
        return drop_duplicate_links(
            np.column_stack([self.case[self.parent[child]], self.case[child]])
        )


def drop_duplicate_links(links: np.ndarray) -> np.ndarray:
    """Return the first occurrence of each unordered pair in `links`, without loops."""
    links = links[links[:, 0] != links[:, 1]]
    low, high = np.sort(links, axis=1).astype(np.int64).T
    return links[np.sort(np.unique(low << 32 | high, return_index=True)[1])]


def find_spanning_forest(links: np.ndarray, root_candidates: np.ndarray, size: int) -> np.ndarray:
    """Return the parent of each of `size` vertices in a breadth-first spanning forest of `links`.

    Each component is rooted at its vertex of highest degree among `root_candidates`, which keeps
    the forest shallow and leaves disjoint trees as they are.
    """
    tail, head = np.concatenate([links, links[:, ::-1]]).T
    graph = sparse.csr_array((np.ones(len(tail)), (tail, head)), shape=(size, size))
    component = connected_components(graph, directed=False)[1]
    priority = np.zeros(size)
    priority[root_candidates] = 1 + np.diff(graph.indptr)[root_candidates]
    order = np.argsort(-priority, kind="stable")
    roots = order[np.unique(component[order], return_index=True)[1]]
    # A virtual vertex above all roots makes the forest a single search.
    tail, head = np.append(tail, np.full(len(roots), size)), np.append(head, roots)
    graph = sparse.csr_array((np.ones(len(tail)), (tail, head)), shape=(size + 1, size + 1))
    parent = breadth_first_order(graph, size)[1][:size]
    return np.where(parent == size, -1, parent)
