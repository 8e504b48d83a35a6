"""Replace a solution's beliefs by the frequencies of short chains that start from them.

Belief propagation counts the evidence around a short cycle more than once, and commits to one of
several modes. The chains are annealed, so that they can leave that mode.
"""

from functools import partial

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.propagation.jobs import ExecutionContext
from diffalign.aligners.posterior.propagation.states import States
from diffalign.aligners.posterior.sampling.metropolis import Target, advance_chains
from diffalign.aligners.posterior.sampling.tables import ELSEWHERE, build_tables
from diffalign.aligners.posterior.search.hypotheses import Mixture
from diffalign.aligners.posterior.search.loop import Solution

# The chains run in this many jobs, whatever the number of threads.
_JOB_COUNT = 4


def refine_mixture(mixture: Mixture, execution: ExecutionContext) -> Mixture:
    """Sample each solution that has weight, if the network has short cycles and is small."""
    model = mixture.best.model
    child_count = model.problem.cascade.child_count.astype(float)
    work = len(child_count) + child_count @ child_count
    # The sampler would take the vertices of a hub's pooled children for vacant.
    if (
        not model.network_model.has_short_cycles
        or work > tuning.MAX_SAMPLING_WORK
        or mixture.best.pools
    ):
        return mixture
    solutions = [
        _refine_solution(solution, execution) if weight > tuning.MIN_SAMPLED_WEIGHT else solution
        for solution, weight in zip(mixture.solutions, mixture.weights, strict=True)
    ]
    return mixture._replace(solutions=solutions)


def _refine_solution(solution: Solution, execution: ExecutionContext) -> Solution:
    """Return `solution` with sampled beliefs. Each case keeps its candidates' total belief."""
    model = solution.model
    tables = build_tables(solution)
    # A chain freezes ELSEWHERE the cases whose candidates' beliefs total less than its quantile.
    quantiles = (np.arange(tuning.CHAIN_COUNT) + 0.5) / tuning.CHAIN_COUNT
    is_frozen = tables.belief.sum(axis=1) < quantiles.reshape(_JOB_COUNT, -1, 1)
    candidates = np.full(is_frozen.shape, -1, np.int32)
    rngs = np.random.default_rng(0).spawn(_JOB_COUNT)

    def run_job(target: Target, sweep_count: int, job: int) -> np.ndarray:
        return advance_chains(
            model.graph, model.tree, target, candidates[job], is_frozen[job], sweep_count, rngs[job]
        )

    def run_stage(target: Target, sweep_count: int) -> np.ndarray:
        work = partial(run_job, target, sweep_count)
        parts = execution.workers.map(work, range(_JOB_COUNT), lambda _: execution.on_job_done())
        return np.sum(parts, axis=0)

    for power in tuning.ANNEALING_POWERS:
        run_stage(Target.from_tables(tables, power), tuning.ANNEALING_SWEEPS)
    visits = run_stage(Target.from_tables(tables, 1.0), tuning.SWEEP_COUNT)
    visits[:, ELSEWHERE] = 0
    # The beliefs count as one more visit, which orders the candidates that were never visited.
    visits += tables.belief
    belief = visits * (tables.belief.sum(axis=1) / (visits.sum(axis=1) + 1e-30))[:, None]
    is_listed = tables.vertex >= 0
    states = States.from_vertices(
        is_listed.sum(axis=1), tables.vertex[is_listed], is_frontier=False
    )
    states.belief[:] = belief[is_listed]
    return solution._replace(states=states)
