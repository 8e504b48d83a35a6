"""Synthetic networks with contact timestamps, and scores for alignments on them."""

from dataclasses import replace

import networkx as nx
import numpy as np

import diffalign
from diffalign import Network
from tests.support.posterior import SEED

DAY = 86_400


def build_contact_network(seed, n=200, edge_count=400, contacts_per_edge=12):
    """Return a random graph whose edges have uniform contact times over 20 days, in seconds."""
    rng = np.random.default_rng([SEED, seed])
    edges = np.array(nx.gnm_random_graph(n, edge_count, seed=SEED + seed).edges)
    edges = np.repeat(edges, 1 + rng.poisson(contacts_per_edge - 1, len(edges)), axis=0)
    return Network.from_edges(
        edges, range(n), contact_times=rng.integers(20 * DAY, size=len(edges))
    )


def simulate_timed_runs(count, **options):
    defaults = {"s": 0.95, "q": 0.3, "lag": 3600, "resolution": 60, "min_size": 50, "max_size": 50}
    return [
        diffalign.simulate(base=build_contact_network(i), rng=SEED + i, **defaults | options)
        for i in range(count)
    ]


def map_onsets(cascade, function):
    onset = function(cascade.attributes[cascade.time])
    return replace(cascade, attributes={**cascade.attributes, cascade.time: onset})


def redraw_contact_times(network, seed):
    """Return `network` with the same edges and counts, and unrelated times."""
    time = np.random.default_rng([SEED, seed, 1]).integers(20 * DAY, size=len(network.contacts))
    edges = network.edges()[network.contacts.edge]
    return Network.from_edges(edges, network.labels, network.attributes, contact_times=time)
