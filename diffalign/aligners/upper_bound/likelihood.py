"""The exact likelihood of a map from cases to network vertices, in the paper's model.

A breadth-first search that takes cases in canonical order reveals the cascade. So for cases
i < j, by position, the pair {i, j} of the first graph is one of:

    a tree edge    parent[j] = i    it is live
    blocked        parent[j] > i    it is not live, or i would have infected j
    unobserved     parent[j] < i    j was already infected when i spread

The second row is the paper's rule for ties. A person outside the cascade counts as a j whose
parent comes last, and a case at the horizon blocks nothing. The number of pairs of each kind is
fixed, so up to a constant

    log likelihood = tree edges on network edges × `log_tree_weight`
                     + blocked pairs on network edges × `log_blocked_weight`
"""

import math
from typing import NamedTuple

import numpy as np

from diffalign.compute.jit import inline_kernel
from diffalign.model.simulation import CLASS, Simulation

# Stands for log 0 where s = 1 or sq = 1. It is finite, so that 0 × log 0 = 0.
_LOG_ZERO = -1e6


class Likelihood(NamedTuple):
    """What a method is shown, with the model's parameters.

    People 0 … `case_count` − 1 are the cases, by position, and the rest were never infected.
    `parent` is −1 for the root and n for those outside the cascade. The first `spreader_count`
    cases are above the horizon. `vertex_class` numbers the classes from 0, by network position.
    """

    start: np.ndarray
    neighbour: np.ndarray
    vertex_class: np.ndarray
    parent: np.ndarray
    child_start: np.ndarray
    case_count: int
    spreader_count: int
    log_tree_weight: float
    log_blocked_weight: float


def build_likelihood(run: Simulation) -> Likelihood:
    """Build the likelihood of a run. It does not read the run's truth."""
    cascade, network, n = run.cascade, run.network, run.n
    classes = network.attributes[CLASS] if run.classes > 1 else np.zeros(n)
    edge_probability, escape = run.lam / n, 1 - run.s * run.q
    # P(network edge | not live), where P(live) = edge_probability · q.
    blocked_probability = edge_probability * escape / max(1 - edge_probability * run.q, 1e-300)
    return Likelihood(
        network.start,
        network.neighbour,
        np.unique(classes, return_inverse=True)[1].astype(np.int32),
        np.append(cascade.parent, np.full(n - len(cascade), n)).astype(np.int32),
        cascade.child_start,
        len(cascade),
        len(cascade) if run.horizon is None else cascade.count_to_depth(run.horizon - 1),
        _compute_log_odds(run.s) - _compute_log_odds(edge_probability),
        _compute_log_odds(blocked_probability) - _compute_log_odds(edge_probability),
    )


def _compute_log_odds(probability: float) -> float:
    if not 0 < probability < 1:
        return _LOG_ZERO if probability <= 0 else -_LOG_ZERO
    return math.log(probability) - math.log1p(-probability)


@inline_kernel
def is_tree_edge(model: Likelihood, i: int, j: int) -> np.int64:
    """Return 1 if one of the people i and j infected the other, and else 0."""
    return np.int64(model.parent[max(i, j)] == min(i, j))


@inline_kernel
def is_blocked(model: Likelihood, i: int, j: int) -> np.int64:
    """Return 1 if the cascade shows that no live edge joins people i and j, and else 0."""
    first = min(i, j)
    return np.int64((model.parent[max(i, j)] > first) & (first < model.spreader_count))
