"""Bethe's approximation to the log marginal likelihood, from one iteration's beliefs.

The messages give log Z with the cavity fields in place of the constraint between cases. Replacing
the fields by that constraint's own entropy gives

    log Z − Σ E[log field] + Σ_states (1 − b)·log(1 − b) − Σ_vertices (1 − Σb)·log(1 − Σb)
"""

import numpy as np
from scipy.special import xlogy

from diffalign.aligners.posterior.links.arcs import Arcs, LinkGraph
from diffalign.aligners.posterior.links.messages import Marginals, Potentials
from diffalign.aligners.posterior.links.occupancy import Occupancy


def compute_log_partition(
    graph: LinkGraph,
    arcs: Arcs,
    potentials: Potentials,
    marginals: Marginals,
    occupancy: Occupancy,
) -> float:
    """Return the log of the total weight of all assignments with at most one case on a vertex."""
    states, belief = occupancy.states, marginals.belief
    half_state = np.repeat(np.arange(len(states)), np.diff(arcs.half_start))
    case = states.case[half_state]
    is_arrival = (arcs.half_row == graph.row_start[case]) & (case >= graph.root_count)
    non_link = occupancy.non_link[states.slot_start[half_state] + arcs.half_slot]
    log_field = marginals.half_belief @ np.log(potentials.half_factor * non_link)
    arrival = np.bincount(half_state, marginals.half_belief * is_arrival, len(states))
    log_field += (belief - arrival) @ np.log(potentials.jump_factor)

    vacancy = (1 - np.bincount(states.vertex, belief)).clip(0)
    free = (1 - occupancy.excluded).clip(0)
    entropy = (belief / (occupancy.excluded + 1e-300)) @ xlogy(free, free)
    entropy -= xlogy(vacancy, vacancy).sum()
    return compute_message_log_partition(graph, potentials, marginals) - log_field + entropy


def compute_message_log_partition(
    graph: LinkGraph, potentials: Potentials, marginals: Marginals
) -> float:
    """Return Σ_cases log Z_u − Σ_links log Z_link under the fields, which is exact on a forest.

    With messages scaled as they are, Z_link = missing weight / P(the link is missing).
    """
    link_total = np.log(potentials.missing_weight / marginals.missing_belief[graph.row[:, 1]])
    return float(marginals.log_total.sum() - link_total.sum())
