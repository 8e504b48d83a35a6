"""The network's attribute mixing, which the null model shares.

In an assortative network any assignment within a group agrees with the tree. A tree edge's weight
on a network edge is therefore divided by P(the case's values | adjacent to its infector's values)
/ P(the case's values).
"""

from typing import NamedTuple

import numpy as np

from diffalign.aligners.posterior.likelihood.attributes import NEAR, AttributeTerm
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network

_MAX_SAMPLED_EDGES = 200_000
# The random pairs that each sampled edge is compared with.
_SHUFFLE_COUNT = 4
# The similarity patterns of this many attributes are counted jointly.
_MAX_JOINT_ATTRIBUTES = 10


class Homophily(NamedTuple):
    """`ratio` is by case. `group` holds each vertex's value of the most assortative attribute."""

    ratio: np.ndarray
    group: np.ndarray


def compute_homophily(term: AttributeTerm, cascade: Cascade, network: Network) -> Homophily:
    """Return each tree edge's ratio, from the values at the two ends of the network's edges."""
    ratio, group = np.ones(len(cascade)), np.full(len(network), np.nan)
    if not len(term.tolerance) or not network.edge_count:
        return Homophily(ratio, group)
    step = len(network.neighbour) // _MAX_SAMPLED_EDGES + 1
    tail = term.vertex_values[network.tail[::step]]
    head = term.vertex_values[network.neighbour[::step]]
    rng = np.random.default_rng(0)
    shuffled = np.stack([head[rng.permutation(len(head))] for _ in range(_SHUFFLE_COUNT)])
    on_edge = np.abs(tail - head) <= term.tolerance
    by_chance = (np.abs(tail - shuffled) <= term.tolerance).reshape(-1, len(term.tolerance))
    lift = (on_edge.sum(axis=0) + 1) / (by_chance.sum(axis=0) / _SHUFFLE_COUNT + 1)

    children = np.arange(cascade.root_count, len(cascade))
    parents = cascade.parent[children]
    distance = np.abs(term.case_values[children] - term.case_values[parents])
    in_tree = distance <= term.tolerance
    for a in range(len(term.tolerance) * bool(len(children))):
        share = term.share[parents, a, NEAR]
        is_known = ~np.isnan(head[:, a])
        rate = _estimate_similar_rate(
            term.case_values[parents, a], tail[is_known, a], on_edge[is_known, a], lift[a] * share
        )
        factor = np.where(in_tree[:, a], rate / share, (1 - rate + 1e-9) / (1 - share + 1e-9))
        ratio[children] *= np.where(np.isnan(distance[:, a]), 1, factor)
    if len(lift) > 1:
        # Correlated attributes, such as household and surname, would otherwise count twice.
        joint = np.argsort(-lift)[:_MAX_JOINT_ATTRIBUTES]
        dependence = _compute_dependence(on_edge[:, joint], in_tree[:, joint])
        dependence /= _compute_dependence(by_chance[:, joint], in_tree[:, joint])
        ratio[children] *= np.where(np.isnan(distance).any(axis=1), 1, dependence)
    return Homophily(
        ratio, term.vertex_values[:, lift.argmax()].copy() if lift.max() > 2 else group
    )


def _estimate_similar_rate(
    values: np.ndarray, tail: np.ndarray, is_similar: np.ndarray, prior_rate: np.ndarray
) -> np.ndarray:
    """Return P(a neighbour is similar) by value, shrunk by two edges towards `prior_rate`."""
    distinct, value_index = np.unique(values, return_inverse=True)
    index = distinct.searchsorted(tail).clip(max=len(distinct) - 1)
    is_counted = distinct[index] == tail
    edge_count = np.bincount(index, is_counted, len(distinct))[value_index]
    similar_count = np.bincount(index, is_counted & is_similar, len(distinct))[value_index]
    return (similar_count + 2) / (edge_count + 2 / np.minimum(prior_rate, 1))


def _compute_dependence(sample: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Return each pattern's frequency among the rows of `sample`, relative to independence."""
    bits = 1 << np.arange(sample.shape[1])
    count = np.bincount(sample @ bits, minlength=2 ** len(bits))[patterns @ bits]
    rate = sample.mean(axis=0)
    return (count + 1) / (len(sample) * np.where(patterns, rate, 1 - rate).prod(axis=1) + 1)
