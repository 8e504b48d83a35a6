"""Forecast the posterior's time and memory from the input sizes."""

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.hub_detection import compute_max_ordinary_degree, find_hub_cases
from diffalign.aligners.posterior.search.budget import (
    compute_max_dense_cases,
    compute_state_budget,
    should_start_dense,
)
from diffalign.aligners.problem import Cost, Problem
from diffalign.compute.simd import LANES
from diffalign.validation import InputError

# Measured on two cores by `benchmarks/posterior_speed.py`. They change no result. Rates cover all
# iterations of a typical run, per slot and state of its largest iteration.
_SET_UP_SECONDS, _SECONDS_PER_JOB, _SECONDS_PER_EDGE = 0.01, 6e-4, 1.5e-6
_SECONDS_PER_SLOT = {"dense": 5e-8, "pruned": 2.5e-6}
_BYTES_PER_STATE_AND_SLOT = {"dense": (16, 9), "pruned": (300, 60)}
_BYTES_PER_GLOBAL_SEARCH_SLOT = 36
_LIMIT_ADVICE = {
    "dense": "n or lam, or leave search as auto",
    "pruned": "n or lam, or the degree of the largest hubs",
}


def forecast(problem: Problem) -> Cost:
    """Forecast the cost of `solve`.

    Parameters
    ----------
    problem : Problem
        The validated request.

    Returns
    -------
    Cost
        Seconds on two cores, peak bytes, and the search that would run.

    Raises
    ------
    InputError
        If the cascade has more vertices than the network.
    """
    cascade, network = problem.cascade, problem.network
    if len(cascade) > len(network):
        raise InputError(
            f"The cascade has {len(cascade):,} vertices and the network only {len(network):,}, so "
            "they cannot all have a partner. Check that the two are not swapped."
        )
    return _compute_cost(problem)


def _compute_cost(problem: Problem) -> Cost:
    network = problem.network
    search, edges = "dense" if should_start_dense(problem) else "pruned", len(network.neighbour)
    states, slots = _estimate_states_and_slots(problem, search)
    per_state, per_slot = _BYTES_PER_STATE_AND_SLOT[search]
    bin_count = next(
        bin_count for bin_count, max_edges in tuning.TIME_BIN_LIMITS if edges <= max_edges
    )
    memory = per_state * states + per_slot * slots + (16 * (bin_count + 1) + 60) * edges
    memory += 5 * 8 * LANES * _compute_max_grid_size(problem) * problem.threads
    if search == "pruned" and len(find_hub_cases(problem)):
        # Pooled subtrees stay unresolved, so a global search may use all the dense slots.
        dense_share = min(len(problem.cascade) / compute_max_dense_cases(problem), 1)
        memory += _BYTES_PER_GLOBAL_SEARCH_SLOT * tuning.MAX_DENSE_SLOTS * dense_share
    seconds = _SET_UP_SECONDS + _SECONDS_PER_EDGE * (edges + 30 * _compute_max_grid_size(problem))
    return Cost(seconds + _SECONDS_PER_SLOT[search] * slots, memory, search, _LIMIT_ADVICE[search])


def estimate_job_count(problem: Problem) -> float:
    """Return the expected number of jobs, which scales the progress bar."""
    return _compute_cost(problem).seconds / _SECONDS_PER_JOB


def _estimate_states_and_slots(problem: Problem, search: str) -> tuple[float, float]:
    degree = problem.network.degree.astype(float)
    pairs = float(len(problem.cascade) * len(degree))
    if search == "dense":
        return pairs, pairs * float(degree.mean())
    # Only a hard instance uses the whole base budget.
    states = min(compute_state_budget(problem) - 0.9 * tuning.BASE_STATE_BUDGET, pairs)
    # Only a hub has states on the vertices with the largest degrees.
    is_ordinary = degree <= compute_max_ordinary_degree(problem)
    states = min(states + tuning.STATES_PER_HUB_EDGE * degree[~is_ordinary].sum(), pairs)
    # A state's mean degree lies between a random vertex's and a random edge end's.
    return float(states), float(states * np.sqrt(np.mean(degree[is_ordinary] ** 2)))


def _compute_max_grid_size(problem: Problem) -> int:
    """Return the cells of the largest dense matching sum. A hub's sum is sparse."""
    child_count = np.delete(problem.cascade.child_count, find_hub_cases(problem))
    return (int(child_count.max()) + 2) * (compute_max_ordinary_degree(problem) + 1)
