"""The cavity fields for the constraint that a vertex holds at most one case.

State i = (u, v) has the occupancy odds belief / (1 − belief), with its own field divided out. Any
other case on v is weighted by 1 / (1 + Σ odds). Conflicts that the messages already exclude are not
counted again: two states that would use the same edge of v, and two linked cases unless their link
is missing. Counting them would break the tie between two orientations of one branch.
"""

from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.links.arcs import Arcs, LinkGraph, StateList
from diffalign.aligners.posterior.links.bisection import find_first_after
from diffalign.aligners.posterior.links.messages import Marginals, Potentials
from diffalign.compute.jit import kernel
from diffalign.model.network import Network

_MAX_ODDS = 1e9


class Occupancy(NamedTuple):
    """The states of the last iteration, as their vertices see them.

    By state: its `odds`, and `excluded`, the probability of it or of a state that shares its edge.
    By slot: the `usage`, P(a link uses the edge | the state), and the edge's `non_link` weight.
    """

    states: StateList
    odds: np.ndarray
    excluded: np.ndarray
    usage: np.ndarray
    non_link: np.ndarray


def compute_vacancy(occupancy: Occupancy, vertex_count: int) -> np.ndarray:
    """Return 1 / (1 + Σ odds) by vertex: the field for a case that has no state there."""
    return 1 / (1 + np.bincount(occupancy.states.vertex, occupancy.odds, vertex_count))


def compute_fields(
    graph: LinkGraph,
    network: Network,
    states: StateList,
    arcs: Arcs,
    non_link: np.ndarray,
    occupancy: Occupancy,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return Σ log `non_link` and the jump factor by state, and the factor by half-arc."""
    old = occupancy.states
    shared_odds = _sum_by_edge(
        network.start, old.vertex, old.slot_start, occupancy.odds, occupancy.usage
    )
    return _compute_fields(
        graph,
        arcs,
        network.start,
        (states.case, states.vertex, states.slot_start),
        non_link,
        (old.start, old.vertex, old.slot_start),
        occupancy.odds,
        occupancy.usage,
        np.bincount(old.vertex, occupancy.odds, len(network)).astype(float),
        shared_odds,
    )


@kernel
def _sum_by_edge(
    start: np.ndarray,
    vertex: np.ndarray,
    slot_start: np.ndarray,
    weight: np.ndarray,
    usage: np.ndarray,
) -> np.ndarray:
    """Return Σ_states weight · usage, by directed edge."""
    total = np.zeros(start[-1])
    for i, v in enumerate(vertex):
        for j in range(start[v + 1] - start[v]):
            total[start[v] + j] += weight[i] * usage[slot_start[i] + j]
    return total


@kernel
def _compute_fields(
    graph: LinkGraph,
    arcs: Arcs,
    start: np.ndarray,
    states: tuple[np.ndarray, ...],
    non_link: np.ndarray,
    old_states: tuple[np.ndarray, ...],
    odds: np.ndarray,
    usage: np.ndarray,
    vertex_odds: np.ndarray,
    shared_odds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    case, vertex, slot_start = states
    old_start, old_vertex, old_slot_start = old_states
    log_non_link, jump_factor = np.zeros(len(case)), np.empty(len(case))
    half_factor = np.empty(len(arcs.half_arc))
    ignored = np.empty(np.diff(graph.row_start).max() + 1, np.int64)
    for i, v in enumerate(vertex):
        u, product = case[i], 1.0
        for slot in range(slot_start[i], slot_start[i + 1]):
            product *= non_link[slot]
            if not 1e-200 < product < 1e200:
                log_non_link[i] += np.log(product)
                product = 1.0
        log_non_link[i] += np.log(product)

        # The states on v of case u and of the cases linked to it, with row −1 for u itself.
        parent_row = graph.row_start[u] if u >= graph.root_count else -1
        others, parent_odds, ignored_count = vertex_odds[v], 0.0, 0
        for row in range(graph.row_start[u] - 1, graph.row_start[u + 1]):
            is_own = row < graph.row_start[u]
            other = u if is_own else graph.row_case[graph.twin[row]]
            j = find_first_after(old_vertex, old_start[other], old_start[other + 1], v - 1)
            if j < old_start[other + 1] and old_vertex[j] == v:
                ignored[ignored_count], ignored_count = j, ignored_count + 1
                others -= odds[j]
                if row == parent_row and not is_own:
                    parent_odds = odds[j]
        jump_factor[i] = 1 / (1 + max(others, 0.0) + parent_odds)
        for h in range(arcs.half_start[i], arcs.half_start[i + 1]):
            slot = arcs.half_slot[h]
            half_factor[h] = 1 / non_link[slot_start[i] + slot]
            if arcs.half_row[h] == parent_row:
                shared = shared_odds[start[v] + slot]
                for j in ignored[:ignored_count]:
                    shared -= odds[j] * usage[old_slot_start[j] + slot]
                half_factor[h] /= 1 + max(others - shared, 0.0)
    return log_non_link, jump_factor, half_factor


def update_occupancy(
    graph: LinkGraph,
    network: Network,
    states: StateList,
    arcs: Arcs,
    potentials: Potentials,
    marginals: Marginals,
    non_link: np.ndarray,
    previous: Occupancy,
) -> Occupancy:
    """Return the occupancy that `marginals` imply, with the odds damped geometrically."""
    belief = marginals.belief
    usage = _compute_usage(arcs, states.slot_start, belief, marginals.half_belief)
    edge_belief = _sum_by_edge(network.start, states.vertex, states.slot_start, belief, usage)
    odds, excluded = _compute_odds(
        graph,
        arcs,
        network.start,
        (states.case, states.vertex, states.slot_start),
        potentials,
        marginals,
        non_link,
        usage,
        edge_belief,
    )
    old_index = previous.states.find_indices(states.key)
    # A new state is damped from its belief, which is its odds at a low occupancy.
    old_odds = np.where(old_index < 0, belief, np.append(previous.odds, 0)[old_index])
    step, floor = tuning.ODDS_STEP, tuning.ODDS_SMOOTHING
    odds = (odds + floor) ** step * (old_odds + floor) ** (1 - step) - floor
    return Occupancy(states, odds.clip(0, _MAX_ODDS), excluded, usage, non_link)


@kernel
def _compute_usage(
    arcs: Arcs, slot_start: np.ndarray, belief: np.ndarray, half_belief: np.ndarray
) -> np.ndarray:
    usage = np.zeros(slot_start[-1])
    for i in range(len(belief)):
        for h in range(arcs.half_start[i], arcs.half_start[i + 1]):
            slot = slot_start[i] + arcs.half_slot[h]
            usage[slot] = min(usage[slot] + half_belief[h] / (belief[i] + 1e-300), 1.0)
    return usage


@kernel
def _compute_odds(
    graph: LinkGraph,
    arcs: Arcs,
    start: np.ndarray,
    states: tuple[np.ndarray, ...],
    potentials: Potentials,
    marginals: Marginals,
    non_link: np.ndarray,
    usage: np.ndarray,
    edge_belief: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """odds = Σ_arrivals (belief / field) / P(v holds neither this state nor one on its edge)."""
    case, vertex, slot_start = states
    odds, excluded = np.empty(len(case)), marginals.belief.copy()
    for i, v in enumerate(vertex):
        belief = marginals.belief[i]
        jump_belief, unweighted = belief, 0.0
        parent_row = graph.row_start[case[i]] if case[i] >= graph.root_count else -1
        for h in range(arcs.half_start[i], arcs.half_start[i + 1]):
            if arcs.half_row[h] == parent_row:
                j, arrival = arcs.half_slot[h], marginals.half_belief[h]
                jump_belief -= arrival
                unweighted += arrival / (potentials.half_factor[h] * non_link[slot_start[i] + j])
                others = edge_belief[start[v] + j] - belief * usage[slot_start[i] + j]
                excluded[i] += arrival / (belief + 1e-300) * others
        unweighted += max(jump_belief, 0.0) / potentials.jump_factor[i]
        odds[i] = unweighted / (max(1 - excluded[i], 0.0) + tuning.ODDS_SMOOTHING)
    return odds, excluded
