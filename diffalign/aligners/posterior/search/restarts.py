"""Choose the initialisation, find the best solution, and then any disjoint alternatives."""

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.hub_detection import find_hub_cases
from diffalign.aligners.posterior.likelihood.model import Model, Parameters
from diffalign.aligners.posterior.propagation.jobs import ExecutionContext
from diffalign.aligners.posterior.search.loop import Search, Solution
from diffalign.aligners.posterior.search.source import build_source_start


def find_solution(
    model: Model, parameters: Parameters, execution: ExecutionContext, min_evidence: float
) -> Solution | None:
    """Return the best solution, or None if a first dense pass is below `min_evidence`."""
    if solution := _search_from_source(model, parameters, execution):
        return solution
    search = Search(model, parameters, execution)
    if search.is_dense and search.evidence < min_evidence:
        return None
    has_started = not _requires_source_start(model) and search.initialize_states()
    # With attributes, the truth often grows out of a weak start.
    if has_started or model.problem.observed.attributes:
        search.iterate_until_converged()
    return _restrict_to_one_component(search.build_solution(), execution)


def _restrict_to_one_component(solution: Solution, execution: ExecutionContext) -> Solution:
    """Search again in one component if a single tree is split among several large ones.

    Where the network repeats itself, such a solution joins parts of two modes.
    """
    problem, component = solution.model.problem, solution.model.network_model.component
    if problem.cascade.root_count > 1 or problem.known or not solution.is_significant:
        return solution
    mass = np.bincount(component, solution.occupancy)
    is_large = np.bincount(component) >= len(problem.cascade)
    is_large[mass.argmax()] = False
    if mass[is_large].sum() <= tuning.MAX_SPLIT_SHARE * mass.sum():
        return solution
    model = solution.model.exclude_vertices(np.flatnonzero(is_large[component]))
    search = Search(model, solution.parameters, execution)
    if search.initialize_states():
        search.iterate_until_converged()
    return max(solution, search.build_solution(), key=lambda each: each.evidence)


def _search_from_source(
    model: Model, parameters: Parameters, execution: ExecutionContext
) -> Solution | None:
    if can_start_from_source(model) and (
        source := build_source_start(model, parameters, execution)
    ):
        search = Search(model, parameters, execution, source)
        search.iterate_until_converged()
        solution = search.build_solution()
        # The null model has no cliques, so it cannot stand in for the states that were pruned.
        if not (solution.is_dense or solution.statistics.is_resolved):
            solution = solution._replace(evidence=tuning.ABANDON_LOG_EVIDENCE)
        if solution.is_significant or _requires_source_start(model):
            return solution
    return None


def _requires_source_start(model: Model) -> bool:
    """Return whether the degree prior is unusable: about one triangle per edge, or more."""
    triangles = model.network_model.clustering * model.problem.network.mean_degree
    return can_start_from_source(model) and triangles > 1 and not model.problem.known


def can_start_from_source(model: Model) -> bool:
    """Return whether the input is one undated tree with no attributes, on a clustered network."""
    problem = model.problem
    return (
        model.network_model.is_clustered
        and problem.cascade.root_count == 1 < len(problem.cascade)
        and not model.time_bins.is_dated
        and not problem.observed.attributes
        and len(problem.network.neighbour) <= tuning.MAX_SOURCE_EDGES
        and not len(find_hub_cases(problem))
    )


def find_alternatives(best: Solution, execution: ExecutionContext) -> list[Solution]:
    """Return significant solutions on disjoint vertices, as where the network repeats itself."""
    alternatives = list[Solution]()
    if not best.is_significant:
        return alternatives
    is_occupied, assigned_count = best.occupancy > 0.5, best.occupancy.sum()
    while len(alternatives) < tuning.MAX_ALTERNATIVES and not best.model.problem.known:
        if len(is_occupied) - (1 + len(alternatives)) * assigned_count < max(assigned_count / 2, 1):
            break
        alternative = _search_alternative(
            best.model.exclude_vertices(np.flatnonzero(is_occupied)), best, execution
        )
        if not alternative or not alternative.is_significant:
            break
        alternatives.append(alternative)
        is_occupied |= alternative.occupancy > 0.5
    return alternatives


def _search_alternative(
    model: Model, best: Solution, execution: ExecutionContext
) -> Solution | None:
    """Return a solution in `model`, initialised like `best`, or None.

    A source start and a dense search always return something, so they must also assign a comparable
    number of cases.
    """
    if best.model.is_root_listed:
        other = _search_from_source(model, best.parameters, execution)
        is_comparable = (
            other
            and other.statistics.confident_count
            > tuning.MIN_ALTERNATIVE_FINAL_RATIO * best.statistics.confident_count
        )
        return other if other and is_comparable else None
    search = Search(model, best.parameters, execution, force_pruned=not best.is_dense)
    if not search.initialize_states() or (
        search.is_dense
        and search.statistics.confident_count
        < tuning.MIN_ALTERNATIVE_INITIAL_RATIO * best.statistics.confident_count
    ):
        return None
    search.iterate_until_converged()
    return search.build_solution()
