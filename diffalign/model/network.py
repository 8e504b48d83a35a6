"""The fully observed graph, stored in compressed sparse row form."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
lazy import networkx as nx

from diffalign.model.columns import (
    Columns,
    columns_to_records,
    records_to_columns,
    take_rows,
    validate_columns,
)
from diffalign.model.contacts import Contacts
from diffalign.model.edge_records import CONTACT_DURATIONS, parse_edge_records
from diffalign.model.keys import sort_unique
from diffalign.model.positions import as_labels, as_positions, check_labels
from diffalign.validation import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A simple undirected graph on the positions 0 … n − 1.

    Attributes
    ----------
    start, neighbour : numpy.ndarray
        The neighbours of v are `neighbour[start[v]:start[v + 1]]`, in ascending order. An index
        into `neighbour` identifies a directed edge.
    labels : sequence of hashable
        The label of each position.
    notes : tuple of str
        What a reader found and merged.
    attributes : mapping of str to numpy.ndarray
        Columns with a row for each position.
    edge_attributes : mapping of str to numpy.ndarray
        Numeric columns with a row for each directed edge, equal in both directions.
    contacts : Contacts, optional
        The timestamps of each undirected edge. `edge_index` maps a directed edge to its entry.
    """

    start: np.ndarray
    neighbour: np.ndarray
    labels: Sequence[Hashable]
    notes: tuple[str, ...] = ()
    attributes: Columns = field(default_factory=dict)
    edge_attributes: Columns = field(default_factory=dict)
    contacts: Contacts | None = None

    @classmethod
    def from_edges(
        cls,
        edges: ArrayLike,
        labels: Sequence[Hashable],
        attributes: Columns | None = None,
        edge_attributes: Columns | None = None,
        *,
        contact_times: ArrayLike | None = None,
        contact_durations: ArrayLike | None = None,
        contact_time_name: str = "time",
    ) -> Network:
        """Build from pairs of positions. Loops and directions are dropped, and duplicates merged.

        Parameters
        ----------
        edges : array_like of shape (m, 2)
            Indices into `labels`.
        labels : sequence of hashable
            One unique label for each vertex.
        attributes : mapping of str to array_like, optional
            Columns with a row for each vertex.
        edge_attributes : mapping of str to array_like, optional
            Columns with a row for each pair. Numeric columns are summed over duplicate pairs, and
            the others are dropped.
        contact_times : array_like of shape (m,), optional
            Each pair's timestamp, as numbers or dates. A blank gives an edge with no contact.
        contact_durations : array_like of shape (m,), optional
            In the unit of `contact_times`, or in seconds if those are dates.
        contact_time_name : str
            The name of the timestamps' column, for notes and for `align(contact_time=)`.

        Returns
        -------
        Network

        Raises
        ------
        InputError
            If a position is out of range, a label repeats, or a column has the wrong length.
        """
        labels = as_labels(labels, "network")
        n = len(labels)
        check_labels(labels, "network")
        pairs = as_positions("edges", edges, 0, n)
        if pairs.size and pairs.shape[1:] != (2,):
            raise InputError(f"edges must be pairs, but its shape is {pairs.shape}.")
        a, b = pairs.astype(np.int64, copy=False).reshape(-1, 2).T
        columns = validate_columns(edge_attributes, len(a), "edges")
        columns = {name: column for name, column in columns.items() if column.dtype.kind in "iuf"}
        is_edge = a != b
        row_keys = (np.minimum(a, b) * n + np.maximum(a, b))[is_edge]
        needs_row_edges = bool(columns) or contact_times is not None
        if needs_row_edges:
            row_edge = np.full(len(a), -1)
            keys, row_edge[is_edge] = np.unique(row_keys, return_inverse=True)
        else:
            keys = sort_unique(row_keys)
        low, high = np.divmod(keys, max(n, 1))
        tail, head = np.divmod(np.sort(np.concatenate([keys, high * n + low])), max(n, 1))
        start = np.cumsum(np.bincount(tail + 1, minlength=n + 1)).astype(np.int32)
        attributes = validate_columns(attributes, n, "vertices")
        network = cls(start, head.astype(np.int32), labels, (), attributes)
        if not needs_row_edges:
            return network
        totals = {
            name: _sum_by_edge(row_edge[is_edge], column[is_edge])[network.edge_index]
            for name, column in columns.items()
        }
        if contact_times is None:
            return replace(network, edge_attributes=totals)
        contacts = Contacts.from_rows(
            row_edge, len(keys), contact_times, contact_durations, contact_time_name
        )
        return replace(network, edge_attributes=totals, contacts=contacts or None)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        contacts = f", {len(self.contacts):,} contacts" if self.contacts else ""
        return f"Network({len(self):,} vertices, {self.edge_count:,} edges{contacts})"

    @property
    def edge_count(self) -> int:
        """The number of undirected edges."""
        return len(self.neighbour) // 2

    @property
    def mean_degree(self) -> float:
        """The mean number of neighbours."""
        return len(self.neighbour) / len(self)

    @cached_property
    def degree(self) -> np.ndarray:
        """The number of neighbours of each position."""
        return np.diff(self.start)

    @cached_property
    def position(self) -> dict[Hashable, int]:
        """Label → position."""
        return {label: v for v, label in enumerate(self.labels)}

    @cached_property
    def tail(self) -> np.ndarray:
        """The source vertex of each directed edge."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.degree)

    @cached_property
    def reverse(self) -> np.ndarray:
        """The index of w→v, for each directed edge v→w."""
        return np.argsort(self.neighbour, kind="stable").astype(np.int32)

    @cached_property
    def edge_index(self) -> np.ndarray:
        """The row of `edges()`, and the edge of `contacts`, for each directed edge."""
        is_forward = self.tail < self.neighbour
        rank = np.cumsum(is_forward, dtype=np.int32) - 1
        return np.where(is_forward, rank, rank[self.reverse])

    @cached_property
    def is_well_formed(self) -> bool:
        """Whether the arrays satisfy the class's invariants. `as_network` checks this."""
        start, neighbour, n = self.start, self.neighbour, len(self)
        if not all(isinstance(a, np.ndarray) and a.dtype.kind == "i" for a in (start, neighbour)):
            return False
        if start.shape != (n + 1,) or neighbour.shape != (start[-1],) or start[0] != 0:
            return False
        if (self.degree < 0).any() or ((neighbour < 0) | (neighbour >= n)).any():
            return False
        check_labels(self.labels, "network")
        validate_columns(self.attributes, n, "vertices")
        validate_columns(self.edge_attributes, len(neighbour), "directed edges")
        if self.contacts is not None and not self.contacts.is_valid(self.edge_count):
            return False
        matrix = sparse.csr_array((np.ones(len(neighbour), bool), neighbour, start), shape=(n, n))
        csc = matrix.tocsc()
        is_symmetric = np.array_equal(csc.indptr, start) and (csc.indices == neighbour).all()
        return bool(is_symmetric and matrix.has_canonical_format and not matrix.diagonal().any())

    def neighbours(self, v: int) -> np.ndarray:
        """Return the positions adjacent to position `v`, in ascending order."""
        return self.neighbour[self.start[v] : self.start[v + 1]]

    def edges(self) -> np.ndarray:
        """Return each undirected edge as a row (a, b) with a < b, in lexicographic order."""
        return np.column_stack([self.tail, self.neighbour])[self.tail < self.neighbour]

    def select_edges(self, is_kept: np.ndarray) -> Network:
        """Return the subgraph with all vertices and the rows of `edges()` where `is_kept`."""
        directed = is_kept[self.edge_index]
        start = np.cumsum(np.bincount(self.tail[directed] + 1, minlength=len(self) + 1))
        return replace(
            self,
            start=start.astype(np.int32),
            neighbour=self.neighbour[directed],
            edge_attributes=take_rows(self.edge_attributes, directed),
            contacts=(self.contacts and self.contacts.select_edges(is_kept)) or None,
        )

    def to_scipy(self) -> sparse.csr_array:
        """Return the symmetric adjacency matrix, indexed by position."""
        ones = np.ones(len(self.neighbour))
        return sparse.csr_array((ones, self.neighbour, self.start), shape=(len(self), len(self)))

    def to_networkx(self) -> nx.Graph:
        """Return a graph on the labels. An edge's contact times become a list attribute."""
        graph = nx.Graph()
        vertex_records = columns_to_records(self.attributes, len(self))
        graph.add_nodes_from(zip(self.labels, vertex_records, strict=True))
        columns = take_rows(self.edge_attributes, self.tail < self.neighbour)
        records = columns_to_records(columns, self.edge_count)
        if contacts := self.contacts:
            ragged = {contacts.name: contacts.time, CONTACT_DURATIONS: contacts.duration}
            for record, (begin, end) in zip(records, pairwise(contacts.start), strict=True):
                record |= {k: v[begin:end].tolist() for k, v in ragged.items() if v is not None}
        rows = zip(self.edges().tolist(), records, strict=True)
        graph.add_edges_from((self.labels[a], self.labels[b], record) for (a, b), record in rows)
        return graph


def _sum_by_edge(edge: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the sum of each edge's values, or NaN where all of them are blank."""
    value_count = np.bincount(edge, ~np.isnan(values))
    return np.where(value_count > 0, np.bincount(edge, np.nan_to_num(values)), np.nan)


def sort_labels(labels: Iterable[Any]) -> list[Hashable]:
    """Return `labels` in the order that the paper's tie-breaking rule calls "smaller index"."""
    labels = list(labels)
    if all(isinstance(label, str) for label in labels):
        # Natural order: ids from a file are text, and "2" must precede "10".
        return sorted(labels, key=lambda label: (label.rstrip("0123456789"), len(label), label))
    try:
        return sorted(labels)
    except TypeError:
        return labels


def as_network(graph: Any, contact_time: str | None = None, weight: str | None = None) -> Network:
    """Convert a graph to a validated `Network`.

    Parameters
    ----------
    graph : Network, networkx.Graph or scipy.sparse.sparray
        Any NetworkX graph class, or a square adjacency matrix.
    contact_time : str, optional
        The edge attribute of a NetworkX graph that holds timestamps. By default it is found by
        its name, such as "time" or "t", or by holding dates.
    weight : str, optional
        An edge attribute that is never taken for timestamps.

    Returns
    -------
    Network

    Raises
    ------
    InputError
        If `graph` has another type, is malformed or has no vertices.
    """
    if isinstance(graph, Network):
        network = graph
        if not network.is_well_formed:
            raise InputError(
                "The Network's arrays must list each edge from both ends, in ascending order and "
                "with no loops, and its contacts must be sorted by edge and time. "
                "Network.from_edges builds them from pairs."
            )
    elif sparse.issparse(graph):
        if graph.ndim != 2 or graph.shape[0] != graph.shape[1]:
            raise InputError(f"The network's adjacency matrix must be square, not {graph.shape}.")
        if np.isnan(graph.tocoo().data).any():
            raise InputError("The network's adjacency matrix holds NaN.")
        network = Network.from_edges(np.column_stack(graph.nonzero()), range(graph.shape[0]))
    else:
        network = _convert_networkx(graph, contact_time, weight)
    if len(network) == 0:
        raise InputError("The network has no vertices.")
    return network


def _convert_networkx(graph: Any, contact_time: str | None, weight: str | None) -> Network:
    if not isinstance(graph, nx.Graph):
        raise InputError(
            "The network must be a networkx.Graph, a SciPy sparse array or the result of "
            f"read_network, not {type(graph).__name__}."
        )
    labels = sort_labels(graph)
    position = {label: v for v, label in enumerate(labels)}
    # Reading the adjacency dictionaries is several times faster than iterating over graph.edges.
    sources, rows = zip(*graph.adjacency(), strict=True) if labels else ((), ())
    tail = np.repeat([position[label] for label in sources], list(map(len, rows)))
    head = np.fromiter(map(position.__getitem__, chain.from_iterable(rows)), np.int64, len(tail))
    kept = np.flatnonzero((tail < head) | graph.is_directed())
    records = list(chain.from_iterable(row.values() for row in rows))
    records = [records[edge] for edge in kept.tolist()] if any(records) else []
    if graph.is_multigraph() and records:
        kept = np.repeat(kept, list(map(len, records)))
        records = [record for parallel in records for record in parallel.values()]
    attributes = records_to_columns([graph.nodes[label] for label in labels])
    edges = np.column_stack([tail[kept], head[kept]]).astype(np.int64)
    table = parse_edge_records(records, contact_time, weight)
    network = Network.from_edges(edges, labels, attributes, table.columns)
    if table.time is None:
        return network
    # One record can hold many contacts, so these have their own rows.
    key_weights = [len(labels), 1]
    keys = np.sort(edges[table.record], axis=1) @ key_weights
    edge = (network.edges() @ np.array(key_weights, np.int64)).searchsorted(keys)
    edge[np.equal(*edges[table.record].T)] = -1
    contacts = Contacts.from_rows(
        edge, network.edge_count, table.time, table.duration, table.time_name
    )
    return replace(network, contacts=contacts or None)
