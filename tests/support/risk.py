"""Plain attackers that the risk report must not fall under, and fixtures for its tests."""

from dataclasses import replace

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.stats import gamma

from diffalign.model.network import Network

HEADLINE_ONLY = {"trials": 5, "size": 30, "shape_alone": False, "remedies": False}
MISSING_EDGE_WEIGHT = 1e-4


def add_columns(graph, **columns):
    return replace(graph, attributes={**graph.attributes, **columns})


def build_timestamped_network():
    edges = np.repeat(np.array(nx.gnm_random_graph(80, 320, seed=0).edges), 4, axis=0)
    times = np.random.default_rng(0).integers(28 * 86_400, size=len(edges)).astype(float)
    return Network.from_edges(edges, range(80), contact_times=times)


def get_guessed_shares(report):
    return report.table().set_index("release")["guessed"]


def run_sum_product(run, compute_edge_weights):
    """Return the share guessed right by sum-product on the tree, with exact attribute matches.

    `compute_edge_weights(case)` gives each directed edge's weight for the link above `case`.
    """
    cascade, network = run.cascade, run.network
    upward = np.ones((len(cascade), len(network)))
    for name, column in network.attributes.items():
        upward *= cascade.attributes[name][:, None] == column

    def send_message(case, belief):
        matrix = sparse.csr_array((compute_edge_weights(case), network.neighbour, network.start))
        return matrix @ (belief / belief.sum()) + MISSING_EDGE_WEIGHT

    children, messages = range(cascade.root_count, len(cascade)), {}
    for case in reversed(children):
        messages[case] = send_message(case, upward[case])
        upward[cascade.parent[case]] *= messages[case] / messages[case].max()
    beliefs = upward.copy()
    for case in children:
        beliefs[case] *= send_message(case, beliefs[cascade.parent[case]] / messages[case])
    return np.mean(beliefs.argmax(axis=1) == run.partner)


def attack_with_edges(run):
    """Weigh each edge by its first attribute relative to the mean, or by 1 if it has none."""
    weights = next(iter(run.network.edge_attributes.values()), np.ones(len(run.network.neighbour)))
    return run_sum_product(run, lambda _: weights / weights.mean())


def attack_with_timestamps(run, lag):
    """Weigh each edge by the density of the lag from its contacts to the case's onset."""
    network, contacts = run.network, run.network.contacts
    onset = run.cascade.attributes[run.cascade.time]

    def compute_edge_weights(case):
        density = lag * gamma.pdf(onset[case] - contacts.numeric_time, 4, scale=lag / 4)
        totals = np.bincount(contacts.edge, density, network.edge_count)
        return np.sqrt(totals)[network.edge_index]

    return run_sum_product(run, compute_edge_weights)
