"""Rank each case's candidate vertices by their probability, averaged over the hypotheses."""

from typing import NamedTuple

import numpy as np

from diffalign.aligners.posterior.likelihood.model import Model
from diffalign.aligners.posterior.search.hypotheses import Mixture
from diffalign.aligners.posterior.search.loop import Solution
from diffalign.aligners.posterior.symmetry import compute_symmetry_classes
from diffalign.compute.ragged import compute_offsets, expand_ranges

_MIN_CANDIDATE_PROBABILITY = 1e-6


class RankedCandidates(NamedTuple):
    """One row per case: vertices in descending order of probability, padded with −1."""

    partner: np.ndarray
    probability: np.ndarray


def rank_candidates(mixture: Mixture, model: Model, count: int) -> RankedCandidates:
    """Return the top `count` candidates of each case."""
    classes = compute_symmetry_classes(model)
    class_size, case_count = np.bincount(classes), len(model.problem.cascade)
    case, vertex, weighted_belief = _mix_solutions(mixture, classes, count)

    # Symmetric vertices share their belief equally. Ties break at random, never by label.
    keys, group = np.unique(case * len(class_size) + classes[vertex], return_inverse=True)
    case, class_index = np.divmod(keys, len(class_size))
    probability = np.bincount(group, weighted_belief, len(keys)) / class_size[class_index]
    rng = np.random.default_rng(0)
    members = np.lexsort((rng.random(len(classes)), classes))
    first_member = rng.integers(class_size[class_index])
    jittered = probability * (1 - 1e-5 * rng.random(len(probability)))
    listed_count = np.minimum(class_size[class_index], count)
    group = np.repeat(np.arange(len(keys)), listed_count)
    member_index = expand_ranges(first_member, listed_count) % class_size[class_index[group]]
    vertex = members[compute_offsets(class_size)[class_index[group]] + member_index]

    order = np.lexsort((-jittered[group], case[group]))
    group, vertex = group[order], vertex[order]
    case_start = compute_offsets(np.bincount(case[group], minlength=case_count))
    rank = np.arange(len(group)) - case_start[case[group]]
    group, vertex, rank = (column[rank < count] for column in (group, vertex, rank))
    partner, ranked = np.full((case_count, count), -1, np.int32), np.zeros((case_count, count))
    partner[case[group], rank], ranked[case[group], rank] = (
        vertex,
        probability[group] + mixture.null_weight / len(classes),
    )
    return RankedCandidates(partner, np.minimum.accumulate(ranked, axis=1).clip(max=1))


def _mix_solutions(mixture: Mixture, classes: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the states of all solutions as columns: case, vertex and weighted belief."""
    modes = [mixture.best, *mixture.alternatives]
    weights = [*(mixture.weights[0] * _compute_mode_shares(modes)), *mixture.weights[1:]]
    parts = []
    for solution, weight in zip([*modes, *mixture.solutions[1:]], weights, strict=True):
        states = solution.states
        pooled = (pool.list_candidates(classes, count) for pool in solution.pools)
        for case, vertex, belief in [(states.case, states.vertex, states.belief), *pooled]:
            weighted = belief * np.maximum(weight[case] if weight.ndim else weight, 1e-9)
            kept = np.flatnonzero(belief > _MIN_CANDIDATE_PROBABILITY)
            parts.append((case[kept], vertex[kept], weighted[kept]))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _compute_mode_shares(modes: list[Solution]) -> np.ndarray:
    """Return each mode's share of each case.

    Two modes with high evidence imply repeated structure in the network, which the model does not
    describe, so the difference of their log likelihoods is noise. Each is weighted by its log
    likelihood for the cases that it assigns, or for all cases if it assigns most.
    """
    case_count = len(modes[0].model.problem.cascade)
    weights = np.ones((len(modes), case_count))
    for weight, mode in zip(weights[1:], modes[1:], strict=True):
        listed = np.bincount(mode.states.case, mode.states.belief, case_count)
        weight[:] = mode.evidence / modes[0].evidence * np.maximum(listed, listed.mean())
    return weights / weights.sum(axis=0)
