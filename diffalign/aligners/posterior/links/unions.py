"""The search for a union of cascades."""

from collections.abc import Callable

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.links.inference import (
    LinkInference,
    LinkSolution,
    list_attribute_matches,
)
from diffalign.aligners.posterior.links.reposts import RepostTerm
from diffalign.aligners.posterior.links.support import Support, build_support
from diffalign.aligners.posterior.links.surrogates import estimate_evidence, rewire_network
from diffalign.aligners.posterior.result import PosteriorAlignment
from diffalign.aligners.problem import Problem


def search_union(
    problem: Problem, align_forest: Callable[[], PosteriorAlignment], tick: Callable[[], object]
) -> LinkSolution | None:
    """Return the solution on all links, or None if it is no better than on a rewired network.

    It starts from every pair whose attributes match. If those are too many, it starts from the
    candidates that `align_forest` finds for the spanning forest, and takes its evidence.
    """
    n, case_count = len(problem.network), len(problem.cascade)
    support = _build_unweighted_support(problem)
    term = RepostTerm(problem, support)
    max_state_count = tuning.MAX_UNION_SLOTS / (support.network.mean_degree + 1)
    keys = list_attribute_matches(problem, tuning.MIN_MATCHING_WEIGHT, max_state_count)
    if keys is None:
        forest = align_forest()
        if forest.fit.related < 0.5:
            return None
        case, rank = np.nonzero(forest.top_partner >= 0)
        keys = case * n + forest.top_partner[case, rank]
        inference = LinkInference(problem, support, term, keys, np.zeros(case_count, bool))
        inference.iterate_until_converged(tick)
        return LinkSolution(inference, forest.fit.evidence)

    is_searched = np.ones(case_count, bool)
    inference = LinkInference(problem, support, term, keys, is_searched)
    inference.iterate_until_converged(tick)
    rewired = rewire_network(problem)
    support = _build_unweighted_support(rewired)
    surrogate = LinkInference(rewired, support, term.build_surrogate(support), keys, is_searched)
    evidence = estimate_evidence(inference, surrogate, tick)
    if evidence <= 0:
        return None

    is_occupied = inference.average_beliefs().max(axis=0).toarray() > 0.6
    if problem.known or not 0 < is_occupied.sum() < 0.55 * n:
        return LinkSolution(inference, evidence)
    other = LinkInference(problem, inference.support, term, keys, is_searched)
    other.exclude_vertices(is_occupied)
    other.iterate_until_converged(tick, tuning.ALTERNATIVE_ITERATIONS, fits_term=False)
    gap = inference.compute_log_likelihood() - other.compute_log_likelihood()
    if gap > evidence * (1 - tuning.MIN_ALTERNATIVE_EVIDENCE_SHARE):
        return LinkSolution(inference, evidence)
    return LinkSolution(inference, evidence, LinkSolution(other, evidence - gap))


def _build_unweighted_support(problem: Problem) -> Support:
    return build_support(problem.network, np.ones(problem.network.edge_count))
