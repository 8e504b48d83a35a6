"""Limits on the number of states in a search."""

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.hub_detection import compute_max_ordinary_degree, find_hub_cases
from diffalign.aligners.problem import Problem
from diffalign.compute.simd import LANES


def compute_state_budget(problem: Problem) -> float:
    """Return the number of states that one round of seeding may generate."""
    # Each child needs a state on each neighbour of its parent, unless that parent is a hub.
    child_count = problem.cascade.child_count.astype(float)
    per_child = child_count.copy()
    per_child[find_hub_cases(problem)] = tuning.MAX_LISTED_MATCHES
    per_case = tuning.STATES_PER_CASE * len(child_count)
    return child_count @ per_child + tuning.BASE_STATE_BUDGET + per_case + len(problem.network)


def compute_max_dense_cases(problem: Problem) -> float:
    """Return how many cases at once may have a state on every vertex."""
    network = problem.network
    # A hub's vertex pads the other lanes of its block.
    padding = (LANES - 1) * (int(network.degree.max()) - compute_max_ordinary_degree(problem))
    slots_per_case = len(network.neighbour) + len(network) + padding
    return np.inf if problem.search == "dense" else tuning.MAX_DENSE_SLOTS / slots_per_case


def can_run_dense(problem: Problem) -> bool:
    """Return whether every case may have a state on every vertex."""
    return problem.search != "pruned" and len(problem.cascade) <= compute_max_dense_cases(problem)


def should_start_dense(problem: Problem) -> bool:
    """Return whether a dense search is so cheap that seeding would save little."""
    return can_run_dense(problem) and tuning.DENSE_START_FACTOR * len(
        problem.cascade
    ) <= compute_max_dense_cases(problem)
