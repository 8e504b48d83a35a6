"""One beam step: prune low-belief states, and add the states that the beliefs propose.

A frontier state proposes its vertex's neighbours to the case's parent and children. A seed case is
proposed every vacant vertex. Each proposal has an estimate of its belief.
"""

from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.likelihood.attributes import compute_attribute_weight
from diffalign.aligners.posterior.propagation.beliefs import PassContext, estimate_neighbour_weight
from diffalign.aligners.posterior.propagation.fields import JUMP_WEIGHT
from diffalign.aligners.posterior.propagation.states import States
from diffalign.aligners.posterior.search.seeds import Seeds
from diffalign.compute.jit import inline_kernel, noalloc_kernel


class ExpansionRequest(NamedTuple):
    """`dense` cases need no list. With `expand_all`, every state proposes, not only the frontier.

    `max_new_belief` caps the total belief of each case's proposals. States below `min_belief` are
    pruned. States below `min_expansion_belief` propose nothing, and stay on the frontier.
    """

    dense: np.ndarray
    seeds: Seeds
    max_new_belief: np.ndarray
    expand_all: bool
    min_belief: float
    min_expansion_belief: float


class Proposals(NamedTuple):
    """Scratch buffers: the proposed vertices, and by vertex the `estimate` and the proposer."""

    vertex: np.ndarray
    estimate: np.ndarray
    predecessor: np.ndarray


@noalloc_kernel
def expand_states(
    context: PassContext,
    states: States,
    request: ExpansionRequest,
    out: States,
    proposals: Proposals,
    begin: int,
    end: int,
) -> tuple[int, int]:
    """Expand cases from `begin` until `end` or a full `out`. Return the next case and the size.

    `out.start` receives each case's state count. `proposals.estimate` is left zeroed.
    """
    estimate, size = proposals.estimate, 0
    for u in range(begin, end):
        first, last = states.start[u], states.start[u + 1]
        if size + len(estimate) > len(out.vertex):
            return u, size
        if request.dense[u]:
            continue
        best = listed = 0.0
        for i in range(first, last):
            best, listed = max(best, states.belief[i]), listed + states.belief[i]
        count, mass, threshold = 0, 0.0, request.min_belief
        if request.max_new_belief[u] > tuning.BEAM_THRESHOLD * best:
            for i in range(first, last):
                estimate[states.vertex[i]] = -1.0
            if request.seeds.is_seed[u]:
                count, mass = _scan_vertices(context, u, request.seeds, proposals), 1.0
            else:
                count, mass = _collect_proposals(context, states, u, request, proposals)
            for i in range(first, last):
                estimate[states.vertex[i]] = 0.0

        total, squares, max_estimate = 1e-300, 0.0, 0.0
        for j in range(count):
            value = estimate[proposals.vertex[j]]
            total = total + value
            squares = squares + value * value
            max_estimate = max(max_estimate, value)
        mass = min(mass, request.max_new_belief[u]) * (count > 0)
        scale = mass / total
        if request.seeds.is_seed[u]:
            threshold = max(threshold, tuning.SEED_THRESHOLD * scale * squares / total)
        threshold = max(threshold, 2 * tuning.BEAM_THRESHOLD * max(best, max_estimate * scale))

        previous_size, is_active = size, listed + mass >= tuning.MIN_CASE_BELIEF
        retention_threshold = max(
            request.min_belief,
            tuning.BEAM_THRESHOLD * best,
            0.0 if is_active else tuning.MIN_CASE_BELIEF,
        )
        for i in range(first, last):
            if states.peak_belief[i] >= retention_threshold:
                stays_frontier = (
                    states.is_frontier[i] and states.belief[i] < request.min_expansion_belief
                )
                size = _append_state(
                    out, size, states.vertex[i], stays_frontier, -1, states.belief[i]
                )
                out.peak_belief[size - 1] = states.peak_belief[i]
        for j in range(count):
            v = proposals.vertex[j]
            if is_active and estimate[v] * scale >= threshold:
                size = _append_state(
                    out, size, v, True, proposals.predecessor[v], estimate[v] * scale
                )
            estimate[v] = 0.0
        out.start[u] = size - previous_size
    return end, size


@inline_kernel
def _append_state(
    out: States, size: int, vertex: int, is_frontier: bool, predecessor: int, belief: float
) -> int:
    out.vertex[size] = vertex
    out.is_frontier[size] = is_frontier
    out.predecessor[size] = predecessor
    out.belief[size] = out.peak_belief[size] = belief
    return size + 1


@inline_kernel
def _add_proposal(proposals: Proposals, count: int, v: int, predecessor: int, value: float) -> int:
    if value > 0 and proposals.estimate[v] >= 0:
        is_new = proposals.estimate[v] == 0
        proposals.vertex[count], proposals.predecessor[v] = v, predecessor if is_new else -1
        proposals.estimate[v] += value
        return count + is_new
    return count


@inline_kernel
def _collect_proposals(
    context: PassContext, states: States, u: int, request: ExpansionRequest, proposals: Proposals
) -> tuple[int, float]:
    """Return the number of proposals from case u's relatives, and their total belief."""
    graph, tree, count, mass = context.graph, context.tree, 0, 0.0
    for relative in range(tree.child_start[u] - 1, tree.child_start[u + 1]):
        is_parent = relative < tree.child_start[u]
        proposer = tree.parent[u] if is_parent else relative
        for i in range(states.start[proposer], states.start[proposer + 1] if proposer >= 0 else 0):
            if (
                not (states.is_frontier[i] or request.expand_all)
                or states.belief[i] < request.min_expansion_belief
                or (states.predecessor[i] >= 0 and not is_parent)
            ):
                continue
            v = states.vertex[i]
            share = states.belief[i] / (
                context.fields.vacant_degree[v] + tuning.VACANT_DEGREE_SMOOTHING
            )
            mass += states.belief[i]
            for e in range(graph.start[v], graph.start[v + 1]):
                w = graph.neighbour[e]
                if w != states.predecessor[i]:
                    value = (
                        share
                        * estimate_neighbour_weight(context, u, e)
                        * context.fields.neighbour_vacancy[e]
                    )
                    count = _add_proposal(proposals, count, w, v if is_parent else -1, value)
    return count, mass


@inline_kernel
def _scan_vertices(context: PassContext, u: int, seeds: Seeds, proposals: Proposals) -> int:
    """Propose vertices by attributes, neighbours' times and vacant degree. Return the count."""
    fields, k, profile, count = context.fields, context.tree.bin[u], context.tree.profile[u], 0
    for j in range(len(seeds.degree_index)):
        value = seeds.profile_weight[profile, seeds.degree_index[j]]
        if value > 0:
            v = seeds.vacant_vertices[j]
            value *= (
                fields.vertex_table[v, JUMP_WEIGHT]
                * fields.vacant_product[v * fields.rows + (k >> 3), k & 7]
            )
            count = _add_proposal(
                proposals, count, v, -1, value * compute_attribute_weight(context.attributes, u, v)
            )
    return count
