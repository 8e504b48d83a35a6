"""Convert a solution on the links to a `PosteriorAlignment`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from diffalign.aligners.posterior.assembly import assemble_alignment
from diffalign.aligners.posterior.likelihood.attributes import MISMATCH
from diffalign.aligners.posterior.links.inference import LinkSolution
from diffalign.aligners.posterior.notes import describe_fit
from diffalign.aligners.posterior.result import Fit, PosteriorAlignment


def build_alignment(solution: LinkSolution) -> PosteriorAlignment:
    """Rank the candidates, accept matches, and report the fit."""
    inference, problem = solution.inference, solution.inference.problem
    fit = _summarize_fit(solution)
    partner, probability = _rank_candidates(solution.average_beliefs(), problem.top_k)

    def build_notes(accepted_count: int) -> Iterator[str]:
        if not accepted_count and len(problem.known) < len(problem.cascade):
            yield "No match was accepted: each case has several partners that fit as well."
        yield from describe_fit(replace(problem, estimated=(*problem.estimated, "q")), fit)
        if problem.observed.weight is not None:
            yield "The weights were not used, since transmission is fitted per contact or post."

    candidates = partner, probability * fit.related
    return assemble_alignment(
        problem, candidates, fit, inference.attributes, fit.reliability, "pruned", build_notes
    )


def _rank_candidates(beliefs: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each case's top `count` vertices and beliefs. Ties break at random, not by label."""
    entries = beliefs.tocoo()
    jitter = 1 + 1e-5 * np.random.default_rng(0).random(entries.nnz)
    order = np.lexsort((-entries.data * jitter, entries.row))
    rank = np.arange(len(order)) - beliefs.indptr[entries.row[order]]
    order, rank = order[rank < count], rank[rank < count]
    partner = np.full((beliefs.shape[0], count), -1, np.int32)
    probability = np.zeros(partner.shape, np.float32)
    partner[entries.row[order], rank] = entries.col[order]
    probability[entries.row[order], rank] = entries.data[order]
    return partner, np.minimum.accumulate(probability, axis=1).clip(max=1)


def _summarize_fit(solution: LinkSolution) -> Fit:
    inference = solution.inference
    belief, names = inference.marginals.belief, inference.problem.observed.attributes
    occupancy = np.bincount(inference.states.vertex, belief)
    overload = float((occupancy - 1).clip(0).sum() / (belief.sum() + 1))
    reliability = (1 - inference.attributes.reliability[:, MISMATCH]).tolist()
    return Fit(
        s=inference.s,
        q=inference.term.q,
        horizon=None,
        cut_off=False,
        unreported=0.0,
        absent=inference.absent_share,
        reliability={each.name: value for each, value in zip(names, reliability, strict=True)},
        start="blank",
        evidence=solution.evidence,
        rivals=int(solution.alternative is not None),
        sweeps=inference.iteration_count,
        overload=overload,
        settled=1 - overload,
        related=float(expit(solution.evidence)),
        placed=float(belief.sum()) / len(inference.problem.cascade),
    )
