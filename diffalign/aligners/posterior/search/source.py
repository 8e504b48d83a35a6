"""Locate the cascade's source in a clustered network, where the degree prior is biased.

Each candidate gets a copy of the cascade's first generations and of the ball around it, with
arrival times from that candidate. One upward pass over all copies gives each likelihood. The best
candidates are evaluated again at a greater depth.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import softmax

from diffalign.aligners import tuning
from diffalign.aligners.inputs.observations import Observations
from diffalign.aligners.posterior.likelihood.fit import COMPLETION_DELAYS
from diffalign.aligners.posterior.likelihood.model import Model, Parameters
from diffalign.aligners.posterior.likelihood.network_model import NetworkModel
from diffalign.aligners.posterior.likelihood.timing import DelayParameters
from diffalign.aligners.posterior.propagation.engine import BeliefPropagation
from diffalign.aligners.posterior.propagation.fields import ArrivalPrior
from diffalign.aligners.posterior.propagation.jobs import ExecutionContext
from diffalign.aligners.posterior.propagation.states import States
from diffalign.aligners.posterior.search.arrival_times import (
    build_source_prior,
    compute_arrival_times,
)
from diffalign.aligners.problem import Problem
from diffalign.compute.ragged import compute_offsets, expand_ranges, split_by_work
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network

# Edges per batch of copies, which bounds the memory.
_BATCH_EDGES = 100_000


def build_source_start(
    model: Model, parameters: Parameters, execution: ExecutionContext
) -> tuple[ArrivalPrior, np.ndarray] | None:
    """Return the arrival prior and the likely sources, or None if their probability is low."""
    problem = model.problem
    if 0 in problem.known:
        sources, probability = np.array([problem.known[0]]), np.ones(1)
    else:
        sources, probability = find_likely_sources(model, parameters, execution)
    if probability.sum() < tuning.MIN_SOURCE_PROBABILITY:
        return None
    times = sum(
        np.float32(share) * compute_arrival_times(model, parameters, sources[i : i + 1])
        for i, share in enumerate(probability / probability.sum())
    )
    return build_source_prior(model, np.asarray(times)), sources


def find_likely_sources(
    model: Model, parameters: Parameters, execution: ExecutionContext
) -> tuple[np.ndarray, np.ndarray]:
    """Return the most probable source and the likely ones within two edges, with probabilities."""
    problem = model.problem
    cascade, network = problem.cascade, problem.network
    adjacency = network.to_scipy().astype(bool)
    # Shuffle, so that ties do not depend on labels.
    candidates = np.random.default_rng(0).permutation(np.flatnonzero(~model.attributes.is_reserved))
    balls = sparse.eye_array(len(network), dtype=bool, format="csr")[candidates]
    probability, evaluated_size = np.full(len(candidates), 1 / len(candidates)), 0
    budget = tuning.SOURCE_WORK_BUDGET + 10 * len(network.neighbour)
    for depth in range(1, cascade.height + 1):
        prefix = cascade.truncate(depth)
        if depth > 1:
            balls = balls + balls @ adjacency
        work = (balls @ network.degree) * (1 + len(prefix) / tuning.SOURCE_CASES_PER_WORK_UNIT)
        kept_count = (
            int(np.cumsum(work).searchsorted(budget)) if evaluated_size else len(candidates)
        )
        if kept_count < min(len(candidates), tuning.MIN_COMPARED_SOURCES):
            break
        candidates = candidates[:kept_count]
        balls = balls[:kept_count]
        probability = probability[:kept_count]
        if len(prefix) < min(2 * evaluated_size, len(cascade)):
            continue
        subproblem = replace(problem, cascade=prefix, horizon=depth)
        likelihood = np.concatenate(
            [
                _compute_log_likelihoods(
                    subproblem, parameters, candidates[batch], balls[batch], execution
                )
                for batch in split_by_work(work[:kept_count], _BATCH_EDGES)
            ]
        )
        # Average with the previous depth, since one missing edge distorts the arrival times.
        log_previous = np.log(probability + 1e-300)
        probability = softmax((likelihood + log_previous) / 2 if evaluated_size else likelihood)
        order = np.argsort(-probability, kind="stable")
        order = order[
            : max(
                np.sum(probability > tuning.SOURCE_THRESHOLD * probability.max()),
                tuning.MIN_RETAINED_SOURCES,
            )
        ]
        candidates = candidates[order]
        balls = balls[order]
        probability = probability[order]
        evaluated_size = len(prefix)
        if probability[: tuning.MAX_SOURCES].sum() > 1 - tuning.SOURCE_THRESHOLD:
            break
    nearby = adjacency[candidates[:1]]
    nearby = np.append((nearby + nearby @ adjacency).indices, candidates[0])
    is_likely = (np.isin(candidates, nearby) & (probability > tuning.SOURCE_THRESHOLD))[
        : tuning.MAX_SOURCES
    ]
    return candidates[: tuning.MAX_SOURCES][is_likely], probability[: tuning.MAX_SOURCES][is_likely]


def _compute_log_likelihoods(
    problem: Problem,
    parameters: Parameters,
    centre: np.ndarray,
    balls: sparse.csr_array,
    execution: ExecutionContext,
) -> np.ndarray:
    """Return the log weight of `problem.cascade` rooted at each `centre`, within its ball."""
    prefix, copies = problem.cascade, len(centre)
    network, copy_of_vertex, centres = _copy_balls(problem.network, centre, balls)
    forest, copy_of_case = _replicate_tree(prefix, copies)
    known = dict(enumerate(centres.tolist()))
    model = Model(
        replace(problem, cascade=forest, network=network, known=known, observed=Observations()),
        NetworkModel(network),
    )
    times = compute_arrival_times(model, parameters, centres)

    # A case's states are the vertices of its copy that are reachable in its time bin.
    plausible = times[: len(network), :-1] > tuning.MIN_ARRIVAL_PROBABILITY
    bin_index, vertex = np.nonzero(plausible.T)
    count = np.bincount(
        bin_index * copies + copy_of_vertex[vertex], minlength=model.time_bins.bin_count * copies
    )
    group = model.time_bins.bin * copies + copy_of_case
    states = States.from_vertices(
        count[group],
        vertex[expand_ranges(compute_offsets(count)[group], count[group])],
        is_frontier=False,
    )
    # With a lower s, a wrong source could explain every mismatch as a missing edge.
    paper_parameters = parameters._replace(
        timing=DelayParameters(1.0, tuning.MIN_DISPERSION, prefix.height + COMPLETION_DELAYS),
        s=tuning.SOURCE_S,
        q=parameters.q * parameters.s / tuning.SOURCE_S,
        unreported=0.0,
        reliability=model.attributes.reliability,
    )
    engine = BeliefPropagation(model, paper_parameters, build_source_prior(model, times), execution)
    engine.pack_states(states, np.zeros(len(forest), bool))
    engine.run_upward_pass()
    # Each batch has its own null model, so undo that normalisation.
    weights = engine.compute_log_weights() + engine.terms.log_null_weight[model.tree.profile]
    weights[:copies] += np.log(engine.terms.null_jump_weight[model.tree.profile[:copies]])
    weights[:copies] -= np.log(model.graph.activity[centres])
    return np.bincount(copy_of_case, weights)


def _copy_balls(
    network: Network, centre: np.ndarray, balls: sparse.csr_array
) -> tuple[Network, np.ndarray, np.ndarray]:
    """Return the disjoint union of the balls' edges, each vertex's copy index, and the centres."""
    n, degree = len(network), network.degree[balls.indices]
    first = np.arange(len(centre)) * n
    offset = np.repeat(np.repeat(first, np.diff(balls.indptr)), degree)
    edge = expand_ranges(network.start[balls.indices], degree)
    keys = [first + centre, offset + network.tail[edge], offset + network.neighbour[edge]]
    copies, index = np.unique(np.concatenate(keys), return_inverse=True)
    centres, ends = np.split(index, [len(centre)])
    return Network.from_edges(ends.reshape(2, -1).T, range(len(copies))), copies // n, centres


def _replicate_tree(tree: Cascade, copies: int) -> tuple[Cascade, np.ndarray]:
    """Return `copies` copies of `tree` as one cascade, and each case's copy index."""
    first, width = tree.level_start[tree.depth], np.diff(tree.level_start)[tree.depth]
    copy = np.arange(copies)[:, None]
    position = first * (copies - 1) + copy * width + np.arange(len(tree))
    parent, copy_of = np.empty((2, position.size), np.int32)
    parent[position] = np.where(tree.parent < 0, -1, position[:, tree.parent])
    copy_of[position] = copy
    return Cascade(parent, range(len(parent))), copy_of
