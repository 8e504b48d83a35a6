"""The pairs of vertices that a link can use: the network's edges, and the likeliest missing ones.

Pairs are binned by the weighted similarity of their neighbourhoods. The network keeps each edge
with probability s, so a bin's missing edges weigh (1 − s) / s times its observed ones, and that
weight is spread over the bin's non-edges.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from diffalign.aligners import tuning
from diffalign.model.network import Network

_BIN_COUNT = 10
# Nothing is predicted in a network with more paths of two edges than this.
_MAX_PATHS = 5e6


class Support(NamedTuple):
    """`network` has the observed and the predicted edges.

    By directed edge, `missing_rate` is a predicted edge's weight relative to (1 − s) times a mean
    observed edge's, and 0 on an observed edge. `unpredicted_share` of the missing weight is left
    for all other pairs.
    """

    network: Network
    missing_rate: np.ndarray
    unpredicted_share: float

    @property
    def observed_edges(self) -> np.ndarray:
        """The row of `network.edges()` of each of the original network's edges."""
        return np.flatnonzero(self.missing_rate[self.network.tail < self.network.neighbour] == 0)


def find_edges(network: Network, tail: np.ndarray, head: np.ndarray) -> np.ndarray:
    """Return the directed edge from each of `tail` to `head`, or −1 if there is none."""
    keys = network.tail.astype(np.int64) * len(network) + network.neighbour
    key = tail.astype(np.int64) * len(network) + head
    edge = keys.searchsorted(key)
    return np.where((np.append(keys, -1)[edge] == key) & (tail >= 0) & (head >= 0), edge, -1)


def build_support(network: Network, weight: np.ndarray) -> Support:
    """Return the support of `network`, given each of its `edges()`' relative `weight`."""
    n, unchanged = len(network), Support(network, np.zeros(len(network.neighbour)), 1.0)
    if np.sum(network.degree**2.0) > _MAX_PATHS or not weight.any():
        return unchanged
    weight = np.maximum(weight / weight.mean(), 1e-6)
    matrix = sparse.csr_array(
        (weight[network.edge_index], network.neighbour, network.start), (n, n)
    )
    scaled = sparse.diags_array(1 / np.sqrt(matrix.sum(axis=1) + 1e-9)) @ matrix
    similarity = sparse.triu(scaled @ scaled.T, 1, "coo")
    pairs = np.column_stack([similarity.row, similarity.col])
    pair_weight = matrix[similarity.row, similarity.col] if len(pairs) else np.zeros(0)
    if not pair_weight.any():
        return unchanged

    # Rounding puts pairs that differ only by the order of a sum in one bin.
    score, is_edge = similarity.data.astype(np.float32), pair_weight > 0
    levels = np.arange(_BIN_COUNT) / _BIN_COUNT
    bin_index = np.quantile(score[is_edge], levels, method="lower").searchsorted(score, "right")
    bin_weight = np.bincount(bin_index, pair_weight)
    non_edge_count = np.bincount(bin_index, ~is_edge)
    rate = bin_weight / (non_edge_count + 1)
    order = np.argsort(-rate, kind="stable")
    is_selected = rate > tuning.MIN_LINK_LIFT * network.mean_degree / n
    is_selected[order] &= non_edge_count[order].cumsum() <= network.edge_count
    is_predicted = is_selected[bin_index] & ~is_edge
    rates = np.concatenate([np.zeros(network.edge_count), rate[bin_index[is_predicted]]])
    edges = np.concatenate([network.edges(), pairs[is_predicted]])
    augmented = Network.from_edges(edges, range(n), edge_attributes={"rate": rates})
    unpredicted_share = 1 - bin_weight[is_selected].sum() / weight.sum()
    return Support(
        augmented,
        augmented.edge_attributes["rate"],
        max(unpredicted_share, tuning.MIN_UNPREDICTED_SHARE),
    )
