"""Find the hubs, and choose their states and the children to list."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from diffalign.aligners import tuning
from diffalign.aligners.posterior.hub_detection import find_hub_cases
from diffalign.aligners.posterior.likelihood.attributes import (
    AttributeTerm,
    compute_attribute_weight,
    compute_matching_share,
)
from diffalign.aligners.posterior.likelihood.model import Model
from diffalign.compute.jit import kernel
from diffalign.compute.ragged import expand_ranges, split_by_work

_PAIRS_PER_BATCH = 1_000_000


class Hub(NamedTuple):
    """A `case` with a state on each of `vertices`, which have these `prior` probabilities.

    `neighbours` are adjacent to any of `vertices`, and `is_pooled` is by child.
    """

    case: int
    children: np.ndarray
    vertices: np.ndarray
    prior: np.ndarray
    neighbours: np.ndarray
    is_pooled: np.ndarray


def plan_hubs(model: Model, q: float, attributes: AttributeTerm) -> list[Hub]:
    """Return the hubs of `model`, whose states are chosen with the initial `q`."""
    cases, hubs = find_hub_cases(model.problem), []
    if not len(cases):
        return []
    graph, tree, network = model.graph, model.tree, model.problem.network
    share = np.where(attributes.pin >= 0, 1 / len(network), compute_matching_share(attributes))
    share[cases] = 1 / len(network)
    information = _sum_over_subtrees(model, 1 - np.log(share))
    for u in cases.tolist():
        children = np.arange(*tree.child_start[u : u + 2])
        vertices, prior = _choose_vertices(model, q, attributes, u)
        degree = model.network_model.slot_count[vertices]
        neighbours = np.unique(graph.neighbour[expand_ranges(graph.start[vertices], degree)])

        match_count = share[children] * degree.max(initial=0)
        descendant_count = (tree.size[children] - 1).clip(max=tuning.MAX_COSTED_DESCENDANTS)
        growth = np.minimum(share[children] * network.mean_degree, 1)
        cost = share[children] * len(neighbours) * (1 + growth * descendant_count)
        is_pooled = match_count > tuning.MAX_LISTED_MATCHES
        branches = np.flatnonzero(is_pooled & (descendant_count > 0))
        branches = branches[np.argsort(-information[children[branches]], kind="stable")]
        is_pooled[branches] = np.cumsum(cost[branches]) > tuning.STATES_PER_HUB_EDGE * len(
            neighbours
        )
        hubs.append(Hub(u, children, vertices, prior, neighbours, is_pooled))
    return hubs


def _sum_over_subtrees(model: Model, values: np.ndarray) -> np.ndarray:
    cascade = model.problem.cascade
    for depth in range(cascade.height, 0, -1):
        level = slice(*cascade.level_start[depth : depth + 2])
        np.add.at(values, cascade.parent[level], values[level].copy())
    return values


def _choose_vertices(
    model: Model, q: float, attributes: AttributeTerm, u: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return hub u's likeliest vertices, and their probabilities given only its child count.

    The binomial law would let a small error in q rule out the true vertex, so the hub has its own
    rate, which is log-normal about q. A rate above 1 moves probability to no vertex at all.
    """
    if attributes.pin[u] >= 0:
        return attributes.pin[u : u + 1], np.ones(1)
    degree = model.problem.network.degree
    log_rate = np.log(model.problem.cascade.child_count[u] / degree.clip(1))
    prior = softmax(
        np.log(degree.clip(1)) - ((log_rate - np.log(q)) / tuning.HUB_LOG_TRANSMISSION_SD) ** 2 / 2
    )
    prior *= np.exp(-((log_rate.clip(0) / tuning.HUB_LOG_TRANSMISSION_SD) ** 2) / 2)
    score = prior * compute_attribute_weights(attributes, [u], np.arange(len(degree)))[0]
    vertices = np.flatnonzero(score > tuning.NEGLIGIBLE_HUB_PRIOR)
    vertices = vertices[np.argsort(-score[vertices], kind="stable")]
    count = np.sum(score[vertices] > tuning.MIN_HUB_PRIOR_RATIO * score.max())
    vertices = vertices[: np.clip(count, tuning.MIN_HUB_STATES, tuning.MAX_HUB_STATES)]
    return vertices, prior[vertices]


def list_child_states(hub: Hub, attributes: AttributeTerm, children: np.ndarray) -> np.ndarray:
    """Return the states of `children` on the hub's neighbours, as rows of case and vertex."""
    parts = [np.zeros((2, 0), int)]
    threshold = 2 * tuning.BEAM_THRESHOLD / compute_matching_share(attributes)[children]
    for batch in split_by_work(np.full(len(children), len(hub.neighbours)), _PAIRS_PER_BATCH):
        weight = compute_attribute_weights(attributes, children[batch], hub.neighbours)
        row, column = np.nonzero(weight > threshold[batch, None])
        parts.append(np.stack([children[batch][row], hub.neighbours[column]]))
    return np.hstack(parts)


def compute_attribute_weights(
    attributes: AttributeTerm, cases: np.ndarray | list[int], vertices: np.ndarray
) -> np.ndarray:
    """Return the attribute weight of each of `cases` on each of `vertices`."""
    return _fill_weights(attributes, np.array(cases, np.int64), np.array(vertices, np.int64))


@kernel
def _fill_weights(attributes: AttributeTerm, cases: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    weights = np.empty((len(cases), len(vertices)))
    for i, u in enumerate(cases):
        for j, v in enumerate(vertices):
            weights[i, j] = compute_attribute_weight(attributes, u, v)
    return weights
