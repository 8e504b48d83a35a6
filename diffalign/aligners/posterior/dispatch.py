"""Choose the engine: the link engine for contact timestamps and unions, else the tree engine."""

import itertools
import math
from dataclasses import replace
from functools import cache

from diffalign.aligners.posterior import solver
from diffalign.aligners.posterior.result import PosteriorAlignment
from diffalign.aligners.problem import Problem
from diffalign.compute.progress import Progress
lazy from diffalign.aligners.posterior.contacts.search import ContactSearch
lazy from diffalign.aligners.posterior.contacts.summary import add_contact_evidence
lazy from diffalign.aligners.posterior.contacts.term import ContactTerm
lazy from diffalign.aligners.posterior.links.summary import build_alignment
lazy from diffalign.aligners.posterior.links.unions import search_union

# The progress bar is at 63% after this many passes.
_TYPICAL_PASS_COUNT = 30
_UNUSED_TIMESTAMPS_NOTE = (
    "The contact times explain the onsets no better than shifted times would, at any lag or clock "
    "offset that was tried, so the result does not depend on them."
)


def solve(problem: Problem, progress: Progress) -> PosteriorAlignment:
    """Align a cascade with a network, using contact timestamps and every link of a union.

    Parameters
    ----------
    problem : Problem
        The validated request.
    progress : callable
        Called with the completed fraction. An exception raised in it cancels the run.

    Returns
    -------
    PosteriorAlignment
        If the timestamps or the union's links have no evidence, it is the result without them.
    """
    cascade, observed = problem.cascade, problem.observed
    has_contacts, is_union = observed.contacts is not None, cascade.posts is not None
    untimed = replace(problem, observed=replace(observed, contacts=None))
    if not (has_contacts or is_union):
        return solver.solve(problem, progress)
    if not (len(cascade.links) and problem.network.edge_count):
        return replace(solver.solve(untimed, progress), problem=problem)
    pass_count = itertools.count(1)

    def tick(_: float = 0.0) -> None:
        progress(0.99 * -math.expm1(-next(pass_count) / _TYPICAL_PASS_COUNT))

    @cache
    def align_forest() -> PosteriorAlignment:
        return solver.solve(untimed, tick)

    @cache
    def align_untimed() -> PosteriorAlignment:
        solution = search_union(untimed, align_forest, tick) if is_union else None
        return build_alignment(solution) if solution else align_forest()

    if not has_contacts:
        return align_untimed()
    if solution := ContactSearch(problem, align_untimed, tick).find_solution():
        assert isinstance(solution.inference.term, ContactTerm)
        return add_contact_evidence(build_alignment(solution), solution.inference.term)
    result = align_untimed()
    return replace(
        result,
        problem=replace(result.problem, observed=observed),
        notes=(*result.notes, _UNUSED_TIMESTAMPS_NOTE),
    )
