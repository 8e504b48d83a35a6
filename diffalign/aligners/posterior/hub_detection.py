"""Find the hubs: the cases whose children take the sparse matching sum."""

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.problem import Problem


def find_hub_cases(problem: Problem) -> np.ndarray:
    """Return the cases that are hubs, in ascending order."""
    child_count, degree = problem.cascade.child_count, problem.network.degree
    cases = np.flatnonzero(child_count >= tuning.MIN_HUB_CHILDREN)
    if len(cases) and len(degree) > tuning.MAX_HUB_STATES:
        return cases[child_count[cases] > np.sort(degree)[-tuning.MAX_HUB_STATES - 1]]
    return cases


def compute_max_ordinary_degree(problem: Problem) -> int:
    """Return the network's largest degree, without one vertex for each hub of the cascade."""
    degree, hub_count = problem.network.degree, len(find_hub_cases(problem))
    return int(np.sort(degree)[-hub_count - 1] if hub_count else degree.max())
