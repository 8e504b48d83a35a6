"""The observed diffusion tree, forest or union of trees, stored as arrays."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
lazy import networkx as nx
lazy from scipy.sparse.csgraph import breadth_first_order

from diffalign.model.columns import (
    Columns,
    columns_to_records,
    records_to_columns,
    take_rows,
    validate_columns,
)
from diffalign.model.contacts import as_timestamps
from diffalign.model.network import sort_labels
from diffalign.model.positions import as_labels, as_positions, check_labels
from diffalign.model.posts import Posts, find_spanning_forest
from diffalign.model.spelling import normalize_name
from diffalign.validation import InputError, format_labels

# The normalized names of a NetworkX vertex attribute that is the onset, in order of preference.
_ONSET_NAMES = ("onset", "onsetdate", "dateofonset", "onsettime", "timestamp", "time")


class CycleError(InputError):
    """The parent links contain a cycle, whose labels are in `cycle`."""

    def __init__(self, cycle: Sequence[Hashable]) -> None:
        super().__init__(f"The cascade is not a tree: {format_labels(cycle)} form a cycle.")
        self.cycle = cycle


@dataclass(frozen=True, eq=False, repr=False)
class Cascade:
    """One or more rooted trees, with positions in breadth-first order.

    Attributes
    ----------
    parent : numpy.ndarray of int32
        The parent of each position, or −1 for a root. It is non-decreasing, so each generation,
        and each vertex's children, is a contiguous range of positions.
    labels : sequence of hashable
        The label of each position.
    notes : tuple of str
        What a reader found and merged.
    attributes : mapping of str to numpy.ndarray
        Columns with a row for each position.
    time : str, optional
        The attribute that holds each case's onset.
    posts : Posts, optional
        The individual trees, if the cascade is the union of several over the same people. `parent`
        is then a spanning forest of the union, whose directions need not be those of any tree,
        and `extra_links` has the remaining links.
    """

    parent: np.ndarray
    labels: Sequence[Hashable]
    notes: tuple[str, ...] = ()
    attributes: Columns = field(default_factory=dict)
    time: str | None = None
    posts: Posts | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", as_labels(self.labels, "cascade"))
        parent = _check_parents(self.parent, self.labels)
        if (parent >= np.arange(len(parent))).any() or (np.diff(parent) < 0).any():
            raise InputError(
                "Cascade(parent, labels) needs its vertices in breadth-first order, with the roots "
                "first. Cascade.from_parents takes them in any order."
            )
        check_labels(self.labels, "cascade")
        attributes = validate_columns(self.attributes, len(parent), "cases")
        if self.time is not None and self.time not in attributes:
            raise InputError(f"time is {self.time!r}, but the cascade has no such attribute.")
        if self.posts is not None:
            as_positions("posts.case", self.posts.case, 0, len(parent))
        object.__setattr__(self, "parent", parent)
        object.__setattr__(self, "attributes", attributes)

    @classmethod
    def from_parents(
        cls, parent: ArrayLike, labels: Sequence[Hashable], attributes: Columns | None = None
    ) -> Cascade:
        """Build from each vertex's parent, in any order. Siblings keep their relative order.

        Parameters
        ----------
        parent : array_like of int
            Indices into `labels`, with −1 for a root.
        labels : sequence of hashable
            One unique label for each vertex.
        attributes : mapping of str to array_like, optional
            Columns in the order of `labels`.

        Returns
        -------
        Cascade

        Raises
        ------
        InputError
            If an index is out of range, a label repeats or the links contain a cycle.
        """
        labels = as_labels(labels, "cascade")
        parent = _check_parents(parent, labels)
        attributes = validate_columns(attributes, len(labels), "cases")
        order = _sort_breadth_first(parent, labels)
        return cls.from_order(order, parent, [labels[u] for u in order.tolist()], attributes)

    @classmethod
    def from_order(
        cls,
        order: np.ndarray,
        parent: np.ndarray,
        labels: Sequence[Hashable],
        attributes: Columns | None = None,
    ) -> Cascade:
        """Build from the visiting `order` and the `parent` array of a breadth-first search.

        `labels` follow `order`, and `attributes` follow `parent`.
        """
        return cls(_renumber_parents(parent, order), labels, (), take_rows(attributes or {}, order))

    @classmethod
    def from_posts(
        cls,
        case: ArrayLike,
        parent: ArrayLike,
        labels: Sequence[Hashable],
        attributes: Columns | None = None,
        *,
        tree: ArrayLike | None = None,
        tree_labels: Sequence[Hashable] | None = None,
        time: ArrayLike | None = None,
        time_name: str = "time",
    ) -> Cascade:
        """Build the union of many trees over the same people, from one row for each post.

        Parameters
        ----------
        case : array_like of int
            Each post's author, as an index into `labels`.
        parent : array_like of int
            The row of each post's parent post, or −1 for a root.
        labels : sequence of hashable
            One unique label for each person.
        attributes : mapping of str to array_like, optional
            Columns in the order of `labels`.
        tree : array_like of int, optional
            Each post's index into `tree_labels`. By default each root starts its own tree.
        tree_labels : sequence of hashable, optional
            The id of each tree. By default they are numbered from 0.
        time : array_like, optional
            Each post's timestamp, as numbers or dates.
        time_name : str
            The name of the timestamps' column.

        Returns
        -------
        Cascade
            One position for each person. If nobody has two posts, `time` also becomes the onset
            attribute `time_name`.

        Raises
        ------
        InputError
            If an index is out of range, the arrays differ in length, or the posts form a cycle.
        """
        labels = as_labels(labels, "cascade")
        case = as_positions("case", case, 0, len(labels)).astype(np.int32).ravel()
        authors = [labels[u] for u in case.tolist()]
        parent = _check_parents(parent, authors)
        columns = {} if time is None else {time_name: as_timestamps(time, time_name)}
        order = _sort_breadth_first(parent, authors)
        forest = cls.from_order(
            order, parent, range(len(case)), validate_columns(columns, len(case), "posts")
        )
        if tree_labels is not None:
            tree_labels = as_labels(tree_labels, "tree")
        if tree is None:
            tree = forest.root
        else:
            tree = as_positions("tree", tree, 0, len(tree_labels or authors))
            tree = validate_columns({"tree": tree}, len(case), "posts")["tree"][order]
        if tree_labels is None:
            tree_labels = range(int(tree.max(initial=-1)) + 1)
        case, time = case[order], forest.attributes.get(time_name)
        posts = Posts(forest.parent, case, tree.astype(np.int32), tree_labels, time, time_name)

        spanning = find_spanning_forest(posts.links, case[: forest.root_count], len(labels))
        union = cls.from_parents(spanning, labels, attributes)
        position = np.array([union.position[label] for label in labels], dtype=np.int32)
        posts = replace(posts, case=position[case])
        if time is None or not np.array_equal(np.sort(case), np.arange(len(labels))):
            return replace(union, posts=posts)
        onsets = {time_name: time[np.argsort(posts.case)]}
        return replace(
            union, attributes={**union.attributes, **onsets}, time=time_name, posts=posts
        )

    def __len__(self) -> int:
        return len(self.parent)

    def __repr__(self) -> str:
        if self.posts is not None:
            sizes = f"{len(self.links):,} links from {len(self.posts.tree_labels):,} trees"
            return f"Cascade({len(self):,} vertices, {sizes})"
        trees = f" in {self.root_count:,} trees" if self.root_count > 1 else ""
        return f"Cascade({len(self):,} vertices{trees}, height {self.height})"

    @cached_property
    def position(self) -> dict[Hashable, int]:
        """Label → position."""
        return {label: u for u, label in enumerate(self.labels)}

    @cached_property
    def child_start(self) -> np.ndarray:
        """The children of u are the positions `child_start[u]` to `child_start[u + 1] − 1`."""
        counts = np.bincount(self.parent + 1, minlength=len(self) + 1)
        return np.cumsum(counts).astype(np.int32)

    @cached_property
    def child_count(self) -> np.ndarray:
        """The number of children of each position."""
        return np.diff(self.child_start)

    @cached_property
    def level_start(self) -> np.ndarray:
        """Depth d holds the positions `level_start[d]` to `level_start[d + 1] − 1`."""
        starts = [0]
        while starts[-1] < len(self):
            starts.append(int(self.child_start[starts[-1]]))
        return np.array(starts, dtype=np.int32)

    @cached_property
    def depth(self) -> np.ndarray:
        """The distance of each position from its root."""
        return np.repeat(np.arange(self.height + 1, dtype=np.int32), np.diff(self.level_start))

    @cached_property
    def root(self) -> np.ndarray:
        """The root of each position's tree."""
        root = np.arange(len(self), dtype=np.int32)
        for begin, end in pairwise(self.level_start[1:].tolist()):
            root[begin:end] = root[self.parent[begin:end]]
        return root

    @cached_property
    def subtree_size(self) -> np.ndarray:
        """The number of vertices in each position's subtree, itself included."""
        return self.count_marked_descendants(np.ones(len(self), bool))

    @cached_property
    def extra_links(self) -> np.ndarray:
        """The distinct links of a union that `parent` omits, as rows of two positions."""
        if self.posts is None:
            return np.empty((0, 2), dtype=np.int32)
        a, b = self.posts.links.T
        return self.posts.links[(self.parent[a] != b) & (self.parent[b] != a)]

    @cached_property
    def links(self) -> np.ndarray:
        """Every distinct link, as rows of two positions: (parent, child), then `extra_links`."""
        child = np.arange(self.root_count, len(self), dtype=np.int32)
        return np.concatenate([np.column_stack([self.parent[child], child]), self.extra_links])

    @cached_property
    def post_forest(self) -> Cascade:
        """The trees of a union side by side, with a position for each row of `posts`.

        Its labels are the row numbers. A cascade that is not a union is its own post forest.
        """
        posts = self.posts
        if posts is None:
            return self
        columns = take_rows(self.attributes, posts.case)
        if posts.time is None:
            return Cascade(posts.parent, range(len(posts)), (), columns)
        columns[posts.time_name] = posts.time
        return Cascade(posts.parent, range(len(posts)), (), columns, posts.time_name)

    @property
    def height(self) -> int:
        """The greatest depth."""
        return len(self.level_start) - 2

    @property
    def root_count(self) -> int:
        """The number of roots, which are the first positions."""
        return int(self.child_start[0])

    def count_marked_descendants(self, marked: np.ndarray) -> np.ndarray:
        """Return each position's subtree size in the forest induced by the mask `marked`."""
        size = marked.astype(np.int64)
        for depth in range(self.height, 0, -1):
            level = slice(self.level_start[depth], self.level_start[depth + 1])
            np.add.at(size, self.parent[level], size[level] * marked[self.parent[level]])
        return size

    def children(self, u: int) -> range:
        """Return the positions of the children of position `u`."""
        return range(self.child_start[u], self.child_start[u + 1])

    def get_relatives(self, u: int) -> list[int]:
        """Return the positions linked to `u`: its parent, its children, then its extra links."""
        parents = [int(self.parent[u])] if self.parent[u] >= 0 else []
        extra = self.extra_links[:, ::-1][self.extra_links == u]
        return [*parents, *self.children(u), *extra.tolist()]

    def count_to_depth(self, depth: int) -> int:
        """Return the number of vertices no deeper than `depth`."""
        return int(self.level_start[min(depth, self.height) + 1])

    def truncate(self, depth: int) -> Cascade:
        """Return the forest `parent` down to `depth`, with the same positions and no `posts`."""
        size = self.count_to_depth(depth)
        attributes = take_rows(self.attributes, slice(size))
        return Cascade(self.parent[:size], self.labels[:size], (), attributes, self.time)

    def to_scipy(self) -> sparse.csr_array:
        """Return the adjacency matrix by position, with one entry for each row of `links`."""
        entries = (np.ones(len(self.links)), tuple(self.links.T))
        return sparse.csr_array(entries, shape=(len(self), len(self)))

    def to_networkx(self) -> nx.DiGraph:
        """Return a directed graph on the labels, with one edge for each row of `links`."""
        graph = nx.DiGraph()
        records = columns_to_records(self.attributes, len(self))
        graph.add_nodes_from(zip(self.labels, records, strict=True))
        graph.add_edges_from((self.labels[a], self.labels[b]) for a, b in self.links.tolist())
        return graph


def _check_parents(parent: ArrayLike, labels: Sequence[Hashable]) -> np.ndarray:
    if np.shape(parent) != (len(labels),):
        raise InputError(f"There are {len(labels):,} labels, so parent needs as many entries.")
    return as_positions("parent", parent, -1, len(labels)).astype(np.int32, copy=False)


def _sort_breadth_first(parent: np.ndarray, labels: Sequence[Hashable]) -> np.ndarray:
    """Return the vertices in breadth-first order, or raise `CycleError`."""
    size = len(parent)
    # A virtual vertex above all roots makes the forest a single search.
    links = (np.where(parent < 0, size, parent), np.arange(size))
    tree = sparse.csr_array((np.ones(size), links), shape=(size + 1, size + 1))
    order = breadth_first_order(tree, size, return_predecessors=False)[1:]
    if len(order) < size:
        unreached = int(np.setdiff1d(np.arange(size), order)[0])
        raise CycleError([labels[u] for u in _find_ancestor_cycle(unreached, parent)])
    return order


def _renumber_parents(parent: np.ndarray, order: np.ndarray) -> np.ndarray:
    rank = np.full(len(parent) + 1, -1, dtype=np.int32)
    rank[order] = np.arange(len(order))
    return rank[np.maximum(parent[order], -1)]


def _find_ancestor_cycle(u: int, parent: np.ndarray) -> list[int]:
    step_by_vertex: dict[int, int] = {}
    while u not in step_by_vertex:
        step_by_vertex[u] = len(step_by_vertex)
        u = int(parent[u])
    return list(step_by_vertex)[step_by_vertex[u] :]


def as_cascade(tree: Any) -> Cascade:
    """Convert a `Cascade`, or a `networkx.DiGraph` with edges from parent to child.

    Raises
    ------
    InputError
        If `tree` has another type, is not a forest or has no vertices.
    """
    cascade = tree if isinstance(tree, Cascade) else _convert_networkx(tree)
    if len(cascade) == 0:
        raise InputError("The cascade has no vertices.")
    return cascade


def _convert_networkx(tree: Any) -> Cascade:
    if not isinstance(tree, nx.DiGraph):
        raise InputError(
            "The cascade must be a tree with directed edges from parent to child: a "
            f"networkx.DiGraph or the result of read_cascade, not {type(tree).__name__}."
        )
    labels = sort_labels(tree)
    position = {label: u for u, label in enumerate(labels)}
    parent = []
    for label in labels:
        predecessors = tree.pred[label]
        if len(predecessors) > 1:
            raise InputError(
                f"The cascade is not a tree: {label!r} has more than one parent "
                f"({format_labels(predecessors)}). Pass several trees as a list of cascades."
            )
        parent.append(position[next(iter(predecessors))] if predecessors else -1)
    columns = records_to_columns([tree.nodes[u] for u in labels])
    timestamps = {
        normalize_name(k): k for k, column in columns.items() if column.dtype.kind in "fM"
    }
    time = next((timestamps[name] for name in _ONSET_NAMES if name in timestamps), None)
    return replace(Cascade.from_parents(parent, labels, columns), time=time)
