"""The posterior's entry point: search, rank, and accept matches."""

import itertools
import math
from collections.abc import Callable

from diffalign.aligners.posterior.assembly import assemble_alignment
from diffalign.aligners.posterior.cost import estimate_job_count
from diffalign.aligners.posterior.likelihood.attributes import MISMATCH
from diffalign.aligners.posterior.likelihood.model import Model
from diffalign.aligners.posterior.likelihood.timing import compute_delay_cdf
from diffalign.aligners.posterior.notes import build_notes
from diffalign.aligners.posterior.propagation.jobs import ExecutionContext
from diffalign.aligners.posterior.ranking import rank_candidates
from diffalign.aligners.posterior.result import Fit, PosteriorAlignment
from diffalign.aligners.posterior.sampling.refine import refine_mixture
from diffalign.aligners.posterior.search.hypotheses import Mixture, search_hypotheses
from diffalign.aligners.problem import Problem
from diffalign.compute.progress import Progress
from diffalign.compute.threads import ThreadPool


def _build_job_reporter(problem: Problem, progress: Progress) -> Callable[[], object]:
    expected_job_count, finished_jobs = estimate_job_count(problem), itertools.count(1)
    return lambda: progress(0.99 * -math.expm1(-1.5 * next(finished_jobs) / expected_job_count))


def solve(problem: Problem, progress: Progress) -> PosteriorAlignment:
    """Align a cascade with a network.

    Parameters
    ----------
    problem : Problem
        The validated request.
    progress : callable
        Called with the completed fraction. An exception raised in it cancels the run.

    Returns
    -------
    PosteriorAlignment
        Ranked candidates with probabilities, and the matches accepted at `problem.error_rate`.
    """
    model = Model.from_problem(problem)
    with ThreadPool(problem.threads) as workers:
        execution = ExecutionContext(workers, _build_job_reporter(problem, progress))
        mixture = search_hypotheses(model, execution)
        mixture = refine_mixture(mixture, execution)
    best, fit = mixture.best, _summarize_fit(problem, mixture)
    return assemble_alignment(
        problem,
        rank_candidates(mixture, model, problem.top_k),
        fit,
        best.model.attributes._replace(reliability=best.parameters.reliability),
        [attribute.name for attribute in best.model.problem.observed.attributes],
        "dense" if best.is_dense else "pruned",
        lambda accepted_count: build_notes(problem, best.model, fit, accepted_count),
    )


def _summarize_fit(problem: Problem, mixture: Mixture) -> Fit:
    solution = mixture.best
    time_bins, parameters = solution.model.time_bins, solution.parameters
    absent = parameters.absent * (1 - parameters.s)
    last_bin = time_bins.bin[-1] if not time_bins.is_dated else time_bins.bin_count - 1
    cut_off = bool(compute_delay_cdf(time_bins, parameters.timing)[0][last_bin, -1] < 0.5)
    used = [attribute.name for attribute in solution.model.problem.observed.attributes]
    reliability = dict.fromkeys((attribute.name for attribute in problem.observed.attributes), 0.0)
    reliability |= zip(used, (1 - parameters.reliability[:, MISMATCH]).tolist(), strict=True)
    return Fit(
        s=parameters.s / (1 - absent),
        q=float(parameters.q),
        horizon=problem.cascade.height if cut_off and not time_bins.is_dated else None,
        cut_off=cut_off,
        unreported=float(parameters.unreported),
        absent=float(absent),
        reliability=reliability,
        start="source" if solution.model.is_root_listed else "blank",
        evidence=solution.evidence,
        rivals=len(mixture.alternatives),
        sweeps=solution.iteration_count,
        overload=solution.statistics.overload,
        settled=min(
            float((solution.states.belief.sum() + 1) / (solution.statistics.listed + 1)), 1
        ),
        related=1 - mixture.null_weight,
        placed=float(solution.occupancy.sum()) / len(problem.cascade),
    )
