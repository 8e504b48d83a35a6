"""Structural preprocessing of the network: components and clustering."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from diffalign.compute.jit import kernel
from diffalign.model.network import Network

# Clustering is averaged over about this many vertices.
_CLUSTERING_SAMPLE_SIZE = 2000


def label_components(network: Network) -> np.ndarray:
    """Return the component index of each vertex."""
    return connected_components(network.to_scipy(), connection="strong")[1]


def estimate_clustering(network: Network) -> float:
    """Return the mean local clustering coefficient, minus 2 · mean degree / n for chance."""
    sample = np.flatnonzero(network.degree > 1)
    sample = sample[:: len(sample) // _CLUSTERING_SAMPLE_SIZE + 1]
    closed = _sum_local_clustering(network.start, network.neighbour, sample)
    return closed / max(len(sample), 1) - 2 * network.mean_degree / len(network)


@kernel
def _sum_local_clustering(start: np.ndarray, neighbour: np.ndarray, sample: np.ndarray) -> float:
    """Sum the coefficient over `sample`, from each vertex's first 12 neighbours to bound cost."""
    total = 0.0
    for v in sample:
        sampled = neighbour[start[v] : min(start[v + 1], start[v] + 12)]
        for j in range(1, len(sampled)):
            adjacent = neighbour[start[sampled[j]] : start[sampled[j] + 1]]
            for other in sampled[:j]:
                index = min(int(np.searchsorted(adjacent, other)), len(adjacent) - 1)
                total += (adjacent[index] == other) * 2 / (len(sampled) * (len(sampled) - 1))
    return total
