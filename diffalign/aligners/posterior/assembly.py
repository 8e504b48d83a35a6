"""Turn either engine's ranked candidates into a `PosteriorAlignment`."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from diffalign.aligners.acceptance import select_accepted
from diffalign.aligners.posterior.likelihood.attributes import AttributeTerm, compute_attribute_bits
from diffalign.aligners.posterior.notes import describe_contradictions
from diffalign.aligners.posterior.result import Fit, PosteriorAlignment
from diffalign.aligners.problem import Problem
from diffalign.compute.ragged import compute_offsets


def assemble_alignment(
    problem: Problem,
    candidates: tuple[np.ndarray, np.ndarray],
    fit: Fit,
    attributes: AttributeTerm,
    attribute_names: Iterable[str],
    search: str,
    build_notes: Callable[[int], Iterable[str]],
) -> PosteriorAlignment:
    """Add the known matches to `candidates` (vertices and probabilities), and accept matches.

    `build_notes` receives the number of accepted matches that were not known.
    """
    partner, probability = candidates[0], candidates[1].astype(np.float32)
    is_known = np.zeros(len(partner), bool)
    for u, v in problem.known.items():
        partner[u], probability[u] = -1, 0
        partner[u, 0], probability[u, 0], is_known[u] = v, 1.0, True
    best, best_probability = partner[:, 0].copy(), probability[:, 0]
    accepted = select_accepted(best, best_probability, is_known, problem.error_rate)
    bits = compute_attribute_bits(attributes, best)
    refined = {name: getattr(fit, name) for name in ("s", "q") if name in problem.estimated}
    return PosteriorAlignment(
        problem=replace(problem, **refined),
        candidate_start=compute_offsets(accepted),
        candidate=best[accepted],
        search=search,
        notes=(
            *build_notes(int((accepted & ~is_known).sum())),
            *describe_contradictions(problem, fit, best, best_probability, bits),
        ),
        top_partner=partner,
        top_probability=probability,
        fit=fit,
        attribute_bits=dict(zip(attribute_names, bits.T, strict=True)),
    )
