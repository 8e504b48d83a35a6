"""Choose the seeds: the cases that are evaluated against every vacant vertex."""

from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.likelihood.attributes import compute_matching_share
from diffalign.aligners.posterior.propagation.engine import BeliefPropagation
from diffalign.compute.jit import kernel


class Seeds(NamedTuple):
    """The cases marked by `is_seed` may take any of `vacant_vertices`.

    `degree_index` is each one's vacant degree, as an index into the distinct degrees.
    `profile_weight[p, i]` is profile p's weight on the i-th degree, or 0 below `SEED_THRESHOLD`.
    """

    is_seed: np.ndarray
    vacant_vertices: np.ndarray
    degree_index: np.ndarray
    profile_weight: np.ndarray

    @classmethod
    def create_empty(cls, case_count: int) -> Seeds:
        return cls(np.zeros(case_count, bool), np.zeros(0, int), np.zeros(0, int), np.zeros((0, 0)))


def choose_seeds(engine: BeliefPropagation, is_excluded: np.ndarray, budget: float) -> Seeds:
    """Return all unassigned cases if their states fit `budget`, and else the most informative.

    Those have few matching vertices and many descendants, in the largest unassigned branches.
    """
    model = engine.model
    fields = engine.fields
    terms = engine.terms
    is_unassigned = engine.listed < 0.5
    vacant_vertices = np.flatnonzero(fields.jump_weight > tuning.MIN_SEED_VACANCY)
    degrees = model.degrees.value
    degree_index = degrees[:-1].searchsorted(fields.vacant_degree[vacant_vertices] - 0.5)
    # A case that arrived by a missing edge has one more edge available.
    with_extra_edge = terms.weight_by_degree[:, degrees[:-1].searchsorted(degrees + 1)]
    profile_weight = (
        terms.on_edge * terms.weight_by_degree + (1 - terms.on_edge) * with_extra_edge
    ) * degrees.clip(1)
    count = np.bincount(degree_index, fields.jump_weight[vacant_vertices], len(degrees))
    typical_weight = profile_weight**2 @ count / (profile_weight @ count + 1e-300)
    effective_count = profile_weight @ count / (typical_weight + 1e-300)
    profile_weight *= profile_weight > tuning.SEED_THRESHOLD * typical_weight[:, None]

    cost = 1 + effective_count[model.tree.profile] * compute_matching_share(model.attributes)
    is_excluded = is_excluded | engine.hubs.is_hub | engine.hubs.mark_pooled_subtrees()
    eligible = np.flatnonzero(is_unassigned & ~is_excluded)
    if cost[eligible].sum() > budget:
        branch, size = _find_branches(model.tree.parent, is_unassigned)
        priority = np.minimum(size, tuning.MAX_SEED_DESCENDANTS) / cost
        eligible = eligible[np.lexsort((-priority[eligible], branch[eligible]))]
        # Further seeds in one branch have diminishing utility.
        rank = np.arange(len(eligible)) - branch[eligible].searchsorted(branch[eligible])
        utility = size[branch[eligible]] / (cost[eligible] * (1 + rank) ** 2)
        eligible = eligible[np.argsort(-utility, kind="stable")]
        cumulative_cost = np.cumsum(
            cost[eligible] * tuning.STATES_PER_SEED_STATE
            + len(vacant_vertices) / tuning.SCANNED_VERTICES_PER_STATE
        )
        eligible = eligible[: max(cumulative_cost.searchsorted(budget), 1)]
    return Seeds(
        np.bincount(eligible, minlength=len(cost)) > 0,
        vacant_vertices,
        degree_index,
        profile_weight,
    )


@kernel
def _find_branches(parent: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each marked case's branch root, and its subtree size within the marked cases."""
    branch_root, size = np.arange(len(parent)), marked * 1.0
    for u in range(len(parent)):
        if marked[u] and parent[u] >= 0 and marked[parent[u]]:
            branch_root[u] = branch_root[parent[u]]
    for u in range(len(parent) - 1, -1, -1):
        if branch_root[u] != u:
            size[parent[u]] += size[u]
    return branch_root, size
