"""The likelihood as tables over a few candidate vertices per case, for the sampler."""

import math
from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.likelihood.attributes import (
    AttributeTerm,
    compute_attribute_weight,
)
from diffalign.aligners.posterior.likelihood.model import LikelihoodTerms, Model, Tree
from diffalign.aligners.posterior.likelihood.network_model import Graph
from diffalign.aligners.posterior.propagation.states import States
from diffalign.aligners.posterior.search.loop import Solution
from diffalign.compute.jit import kernel
from diffalign.compute.simd import LANES

# Candidate 0 of every case stands for all the vertices that are not among its candidates.
ELSEWHERE = 0
MAX_CANDIDATES = 2 * LANES


class CandidateTables(NamedTuple):
    """Case u has `size[u]` candidates, each with a `vertex` (−1 for ELSEWHERE) and a `belief`.

    An assignment of candidate a_u to each case, with no vertex used twice, has weight

        Π_u unary[u, a_u] · pair[u, a_parent, a_u] · Π_edges exp(log_escape[level, bin, bin′]),

    where a vertex has its case's time bin, or the last if it is vacant. `guide` approximates the
    last factor for one case, and shapes only the proposals.
    """

    size: np.ndarray
    vertex: np.ndarray
    belief: np.ndarray
    unary: np.ndarray
    guide: np.ndarray
    pair: np.ndarray
    log_escape: np.ndarray


def build_tables(solution: Solution) -> CandidateTables:
    """Return the tables for the likeliest states, and the neighbours of their relatives.

    The first iteration's beliefs count too, since they precede any commitment to one mode.
    """
    model, parameters, occupancy = solution.model, solution.parameters, solution.occupancy
    belief = solution.states.to_matrix(len(occupancy))
    states = States.from_matrix(belief + solution.initial_states.to_matrix(len(occupancy)))
    graph, tree, terms = model.graph, model.tree, model.build_terms(parameters)
    attributes = model.attributes._replace(reliability=parameters.reliability)
    shape = len(tree.parent), MAX_CANDIDATES
    tables = CandidateTables(
        np.ones(shape[0], np.int32),
        np.full(shape, -1, np.int32),
        np.zeros(shape, np.float32),
        np.zeros(shape),
        np.ones(shape),
        np.ones((*shape, shape[1]), np.float32),
        _compute_log_escape(model, terms, 1 - occupancy.sum() / shape[0]),
    )
    _choose_candidates(graph, tree, terms, attributes, states, tables)
    case, index = np.nonzero(tables.vertex >= 0)
    if len(case):
        tables.belief[case, index] = belief[case, tables.vertex[case, index]]
    vacancy = (1 - occupancy).clip(0)
    _fill_weights(graph, tree, terms, attributes, vacancy, tables)
    observed_levels = tables.log_escape[: terms.observed_level_count, :-1]
    escape = model.network_model.weight_levels.share @ (
        np.exp(observed_levels) @ model.neighbour_arrival_prior
    )
    degree = np.append(model.problem.network.degree, model.problem.network.mean_degree)
    log_guide = np.log(escape)[tree.bin, None] * degree[tables.vertex]
    tables.guide[:] = np.exp((log_guide - log_guide[:, 1:2]).clip(-30, 30))
    return tables


def _compute_log_escape(model: Model, terms: LikelihoodTerms, unlisted_share: float) -> np.ndarray:
    """Return log(1 − s·q_e·F) by level and pair of bins. An unlisted case may be on any vacancy."""
    size = model.time_bins.bin_count + 1
    delay_cdf = terms.delay_cdf.reshape(size, -1)[:, :size].astype(float)
    delay_cdf[-1] += unlisted_share * (model.neighbour_arrival_prior @ delay_cdf - delay_cdf[-1])
    delay_cdf[-1, -1] = 0
    exposure = terms.transmission[:, None, None] * delay_cdf
    log_escape = np.log1p(-exposure)
    # An unreported neighbour is observable only through its children.
    hidden = exposure[:, -1] * terms.unreported
    log_escape[:, -1] = log_escape[:, :, -1] = np.log((1 - exposure[:, -1] + hidden) * (1 - hidden))
    return log_escape


@kernel
def _choose_candidates(
    graph: Graph,
    tree: Tree,
    terms: LikelihoodTerms,
    attributes: AttributeTerm,
    states: States,
    tables: CandidateTables,
) -> None:
    """Keep each case's best vertices by belief plus support from its relatives' states.

    The support restores the vertices that belief propagation was too quick to rule out.
    """
    n, width = len(graph.degree), tables.vertex.shape[1]
    support, belief = np.zeros(n), np.zeros(n)
    touched, best_score = np.empty(n, np.int32), np.empty(width)
    for u in range(len(tree.parent)):
        count = 0
        for i in range(states.start[u], states.start[u + 1]):
            v = states.vertex[i]
            touched[count], support[v], belief[v] = v, 1e-300, states.belief[i]
            count += 1
        for child in range(tree.child_start[u] - 1, tree.child_start[u + 1]):
            relative = tree.parent[u] if child < tree.child_start[u] else child
            for i in range(states.start[relative], states.start[relative + 1] * (relative >= 0)):
                if states.belief[i] > tuning.MIN_CANDIDATE_SCORE:
                    v = states.vertex[i]
                    for e in range(graph.start[v], graph.start[v + 1]):
                        w = graph.neighbour[e]
                        if support[w] == 0:
                            touched[count] = w
                            count += 1
                        support[w] += states.belief[i] * terms.edge_share[graph.level[e]] + 1e-300
        total = 1e-300
        for v in touched[:count]:
            support[v] *= support[v] * compute_attribute_weight(attributes, u, v)
            total += support[v]
        size = 1
        for v in touched[:count]:
            score = belief[v] + support[v] / total / 2
            a = size
            if size == width:
                a = 1 + int(np.argmin(best_score[1:]))
            if score > (best_score[a] if size == width else tuning.MIN_CANDIDATE_SCORE):
                best_score[a], tables.vertex[u, a] = score, v
                size = max(size, a + 1)
            support[v] = belief[v] = 0.0
        tables.size[u] = size


@kernel
def _fill_weights(
    graph: Graph,
    tree: Tree,
    terms: LikelihoodTerms,
    attributes: AttributeTerm,
    vacancy: np.ndarray,
    tables: CandidateTables,
) -> None:
    """Fill `unary` and `pair`, with the same terms as the tree passes."""
    n, vacant_bin = len(graph.degree), tables.log_escape.shape[1] - 1
    level_from_parent = np.full(n, -1)
    for u in range(len(tree.parent)):
        parent, k = tree.parent[u], tree.bin[u]
        tables.unary[u, ELSEWHERE] = 1e-3
        for a in range(1, tables.size[u]):
            v, uninfected = tables.vertex[u, a], 0.0
            for e in range(graph.start[v], graph.start[v + 1]):
                uninfected += vacancy[graph.neighbour[e]] * terms.edge_share[graph.level[e]]
            censoring = terms.log_censoring[tree.profile[u], int(uninfected + 0.5)]
            tables.unary[u, a] = compute_attribute_weight(attributes, u, v) * math.exp(censoring)
            if parent < 0:
                tables.unary[u, a] *= graph.activity[v]
        if parent < 0:
            continue
        missing = terms.missing[u] * (1 - terms.absent[u]) / n
        tables.pair[u] = missing
        for b in range(1, tables.size[parent]):
            w = tables.vertex[parent, b]
            for e in range(graph.start[w], graph.start[w + 1]):
                level_from_parent[graph.neighbour[e]] = graph.level[e]
            for a in range(1, tables.size[u]):
                v = tables.vertex[u, a]
                weight, level = (
                    missing * graph.activity[w] * graph.activity[v],
                    level_from_parent[v],
                )
                if level >= 0:
                    escape = math.exp(tables.log_escape[level, tree.bin[parent], k])
                    weight += terms.direct[u] * terms.transmission[level] / escape
                for e in range(graph.start[v], graph.start[v + 1] if terms.unreported > 0 else 0):
                    x, level = graph.neighbour[e], graph.level[e]
                    if level_from_parent[x] >= 0:
                        path = terms.transmission[level_from_parent[x]] * terms.transmission[level]
                        escape = math.exp(tables.log_escape[level, vacant_bin, k])
                        weight += terms.skip[u] * path * vacancy[x] / escape
                tables.pair[u, b, a] = weight
            for e in range(graph.start[w], graph.start[w + 1]):
                level_from_parent[graph.neighbour[e]] = -1
