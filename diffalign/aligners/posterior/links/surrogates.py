"""Test a solution against the same search on surrogate data that cannot be related to the cascade.

A search always finds some fit, and no analytic null model has the bursts and hubs of real data. A
surrogate keeps them, so the difference of the two log likelihoods estimates the Bayes factor.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.links.inference import LinkInference
from diffalign.aligners.problem import Problem
from diffalign.model.network import Network


def estimate_evidence(
    solution: LinkInference, surrogate: LinkInference, tick: Callable[[], object]
) -> float:
    """Return the log likelihood of `solution` minus that of `surrogate`, less a margin for noise.

    The surrogate starts from the fitted parameters, and keeps those of transmission.
    """
    surrogate.s, surrogate.attributes = solution.s, solution.attributes
    surrogate.iterate_until_converged(tick, tuning.SURROGATE_ITERATIONS, fits_term=False)
    margin = tuning.SURROGATE_MARGIN * math.sqrt(len(solution.graph.ends))
    return solution.compute_log_likelihood() - surrogate.compute_log_likelihood() - margin


def rewire_network(problem: Problem) -> Problem:
    """Return `problem` on a random network with about the same degrees and attribute mixing."""
    network, edges = problem.network, problem.network.edges()
    codes = [np.zeros(len(network)), *(each.vertex_codes for each in problem.observed.attributes)]
    group = np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()
    ends = edges.ravel().copy()
    shuffled = np.lexsort((np.random.default_rng(0).random(len(ends)), group[ends]))
    ends[np.argsort(group[ends], kind="stable")] = ends[shuffled]
    return replace(problem, network=Network.from_edges(ends.reshape(-1, 2), range(len(network))))
