"""Spread an outbreak over the live edges, and censor it as an observer would see it."""

from dataclasses import replace

import numpy as np
from scipy import sparse
lazy from scipy.sparse.csgraph import breadth_first_order, dijkstra
lazy from scipy.special import gammaincinv

from diffalign.model.cascade import Cascade
from diffalign.model.columns import Columns, take_rows
from diffalign.model.keyed_random import KeyedRandom, compute_pair_keys, find_fixed_points
from diffalign.model.network import Network

ONSET = "onset"


def build_bfs_tree(live: Network, source: int = 0) -> Cascade:
    """Return the diffusion tree, which is the breadth-first tree of the live edges (Lemma 1).

    Neighbours are enqueued in ascending order, which is the paper's canonical order, so ties
    between infectors follow the paper's rule.
    """
    order, parent = breadth_first_order(live.to_scipy(), source)
    return Cascade.from_order(order, parent, order.tolist())


def draw_gamma_delays(edges: np.ndarray, deviation: float, random: KeyedRandom) -> np.ndarray:
    """Return a gamma delay of mean 1 for each edge. Its quantile is independent of `deviation`."""
    # Below machine epsilon every delay rounds to 1, and the shape would overflow.
    shape = max(deviation, np.finfo(float).eps) ** -2
    return gammaincinv(shape, random.uniform(compute_pair_keys(edges))) / shape


def build_shortest_path_tree(
    live: np.ndarray, delays: np.ndarray, n: int, source: int = 0
) -> Cascade:
    """Return the tree of shortest paths from `source` over the `live` edges, with onsets."""
    graph = sparse.csr_array((delays, tuple(live.T)), shape=(n, n))
    onset, parent = dijkstra(graph, directed=False, indices=source, return_predecessors=True)
    cases = np.flatnonzero(np.isfinite(onset))
    return build_forest(np.maximum(parent, -1), np.arange(n), {ONSET: onset}, cases)


def draw_reported(labels: np.ndarray, unreported: float, random: KeyedRandom) -> np.ndarray:
    """Return whether each of the integer `labels` would be reported if it were infected."""
    return (random / "reported").uniform(labels) >= unreported


def observe_outbreak(
    outbreak: Cascade,
    unreported: float,
    horizon: int | None,
    max_size: int | None,
    random: KeyedRandom,
) -> Cascade:
    """Apply `unreported`, `horizon` and `max_size` to `outbreak`, in that order."""
    observed = drop_unreported(outbreak, unreported, random) if unreported else outbreak
    if horizon is not None and len(observed):
        observed = observed.truncate(horizon)
    if max_size is not None and len(observed) > max_size:
        observed = keep_earliest(observed, max_size, outbreak, random / "order")
    return observed


def drop_unreported(outbreak: Cascade, unreported: float, random: KeyedRandom) -> Cascade:
    """Drop each case with probability `unreported`. Its children join the nearest kept ancestor."""
    labels = np.asarray(outbreak.labels)
    is_reported = draw_reported(labels, unreported, random)
    virtual_root = len(outbreak)
    parent = np.where(outbreak.parent < 0, virtual_root, outbreak.parent)
    successor = np.append(np.where(is_reported, np.arange(len(outbreak)), parent), virtual_root)
    ancestor = find_fixed_points(successor)[parent]
    return build_forest(ancestor, labels, outbreak.attributes, np.flatnonzero(is_reported))


def keep_earliest(observed: Cascade, size: int, outbreak: Cascade, random: KeyedRandom) -> Cascade:
    """Return the first `size` of the `observed` cases, by onset or else by generation.

    Ties are broken at random. Cutting by position would keep the last generation on the left of
    the tree only, which an aligner could exploit.
    """
    labels = np.asarray(observed.labels, dtype=np.int64)
    all_labels = np.asarray(outbreak.labels)
    generation = np.zeros(all_labels.max() + 1, dtype=np.int64)
    generation[all_labels] = outbreak.depth
    onset = [observed.attributes[observed.time]] if observed.time else []
    order = np.lexsort([random.uniform(labels), generation[labels], *onset])
    return build_forest(observed.parent, labels, observed.attributes, order[:size])


def build_forest(
    parent: np.ndarray, labels: np.ndarray, columns: Columns, kept: np.ndarray
) -> Cascade:
    """Return the forest on the rows `kept`. Siblings are sorted by label to leak nothing."""
    kept = kept[np.argsort(labels[kept])]
    rank = np.full(len(parent) + 1, -1)
    rank[kept] = np.arange(len(kept))
    attributes = take_rows(columns, kept)
    forest = Cascade.from_parents(rank[parent[kept]], labels[kept].tolist(), attributes)
    return replace(forest, time=ONSET if ONSET in columns else None)
