"""Bayesian model averaging over s, the attributes' reliability, and an unrelated network.

EM refines s and the reliability locally, but their posterior can have several modes: a few cases
may fit closely by chance, or loosely because most edges are missing. Each hypothesis is a prior
mean with its own search, and is weighted by its prior mass times its Bayes factor.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr, softmax

from diffalign.aligners import tuning
from diffalign.aligners.posterior.hub_detection import find_hub_cases
from diffalign.aligners.posterior.likelihood.attributes import (
    EQUAL,
    build_reliability,
    compute_matching_share,
)
from diffalign.aligners.posterior.likelihood.fit import estimate_initial_parameters
from diffalign.aligners.posterior.likelihood.model import Model
from diffalign.aligners.posterior.propagation.jobs import ExecutionContext
from diffalign.aligners.posterior.search.loop import Solution
from diffalign.aligners.posterior.search.restarts import find_alternatives, find_solution


class Hypothesis(NamedTuple):
    """Prior means of s and of the attributes' (near, mismatch) shares, and the attributes used."""

    s: float
    errors: tuple[float, float]
    attribute_indices: tuple[int, ...]
    prior: float


class Mixture(NamedTuple):
    """`solutions` in descending order of `weights`. The remaining weight is the null model's.

    `alternatives` are other modes of the first solution's hypothesis, on disjoint vertices.
    """

    solutions: list[Solution]
    weights: np.ndarray
    alternatives: list[Solution]

    @property
    def best(self) -> Solution:
        return self.solutions[0]

    @property
    def null_weight(self) -> float:
        return max(1 - float(self.weights.sum()), 0)


def search_hypotheses(model: Model, execution: ExecutionContext) -> Mixture:
    """Search under each hypothesis that could matter, and return the weighted solutions."""
    problem, search = model.problem, _HypothesisSearch(model, execution)
    doubt = 1 if "s" in problem.estimated else tuning.GIVEN_S_DOUBT
    lower_s = [(s, mass * doubt) for s, mass in tuning.LOWER_S_PRIOR if s < problem.s]
    default = Hypothesis(
        problem.s,
        tuning.EXACT_ATTRIBUTE_ERRORS,
        tuple(range(len(problem.observed.attributes))),
        1 - tuning.UNRELATED_PRIOR - sum(mass for _, mass in lower_s),
    )
    search.evaluate(default)
    for s, mass in lower_s:
        search.evaluate(default._replace(s=s, prior=mass))
    base = search.best_hypothesis if search.best.is_significant else default
    for variant in _list_attribute_variants(base):
        search.evaluate(variant)

    order = np.argsort(-np.array(search.log_weights), kind="stable")
    weights = softmax([*search.log_weights, math.log(search.null_prior)])[order]
    solutions = [search.solutions[i] for i in order]
    return Mixture(solutions, weights, find_alternatives(solutions[0], execution))


def _list_attribute_variants(base: Hypothesis) -> list[Hypothesis]:
    """Return `base` with noisy attributes, without each attribute, and without any."""
    indices = base.attribute_indices
    if not indices:
        return []
    subsets = [indices[:a] + indices[a + 1 :] for a in indices[: tuning.MAX_DROPPED_ATTRIBUTES]]
    subsets += [()] * (len(indices) > 1)
    prior = base.prior * tuning.UNRELIABLE_ATTRIBUTE_PRIOR
    return [
        base._replace(errors=tuning.NOISY_ATTRIBUTE_ERRORS, prior=prior),
        *(base._replace(attribute_indices=each, prior=prior / len(subsets)) for each in subsets),
    ]


class _HypothesisSearch:
    """The hypotheses evaluated so far, with their solutions and unnormalised log weights.

    `null_prior` is the mass of an unrelated network, and of the hypotheses that identify nobody.
    """

    def __init__(self, model: Model, execution: ExecutionContext) -> None:
        self._model, self._execution = model, execution
        self._hypotheses: list[Hypothesis] = []
        self.solutions: list[Solution] = []
        self.log_weights: list[float] = []
        self.null_prior = tuning.UNRELATED_PRIOR

    @property
    def best(self) -> Solution:
        return self.solutions[np.argmax(self.log_weights)]

    @property
    def best_hypothesis(self) -> Hypothesis:
        return self._hypotheses[np.argmax(self.log_weights)]

    def evaluate(self, hypothesis: Hypothesis) -> None:
        """Search under `hypothesis`. After the first, skip those that cannot change the result."""
        if self.solutions and self.best.is_significant and self._is_ruled_out(hypothesis):
            return
        model = self._model.assume(hypothesis.s, hypothesis.attribute_indices)
        reliability = build_reliability(model.attributes.tolerance, *hypothesis.errors)
        if self.solutions and not _can_identify_cases(model, reliability):
            self.null_prior += hypothesis.prior
            return
        parameters = estimate_initial_parameters(model)._replace(reliability=reliability)
        log_prior = math.log(hypothesis.prior)
        min_weight = max(self.log_weights, default=-math.inf) - tuning.NEGLIGIBLE_LOG_ODDS
        if solution := find_solution(model, parameters, self._execution, min_weight - log_prior):
            self._hypotheses.append(hypothesis)
            self.solutions.append(solution)
            self.log_weights.append(log_prior + solution.evidence)

    def _is_ruled_out(self, hypothesis: Hypothesis) -> bool:
        """Return whether the shares fitted in the best solution are far from `hypothesis`."""
        fitted, best_hypothesis = self.best.parameters, self.best_hypothesis
        if hypothesis.s != best_hypothesis.s:
            divergence = rel_entr([fitted.s, 1 - fitted.s], [hypothesis.s, 1 - hypothesis.s]).sum()
            # Expected counts overstate the odds, since they follow the fit.
            return bool(self.best.statistics.listed * divergence > tuning.MAX_S_DIVERGENCE)
        # Mismatching cases tend to be unlisted, so a small fitted share can hide a large one.
        is_kept = np.isin(best_hypothesis.attribute_indices, hypothesis.attribute_indices)
        is_suspect = fitted.reliability[:, EQUAL] < tuning.SUSPECT_RELIABILITY
        return not (is_suspect.any() if is_kept.all() else is_suspect[~is_kept].all())


def _can_identify_cases(model: Model, reliability: np.ndarray) -> bool:
    """Return whether a case has few look-alikes, in the network or beside its infector."""
    share = compute_matching_share(model.attributes._replace(reliability=reliability)).mean()
    neighbour_count = model.degrees.end_share @ model.degrees.excess_degree
    # A neighbour is told from its rivals by three edges: its own, and those above and below it.
    rival_count = neighbour_count * share / model.problem.s**3
    return bool(
        share * len(model.problem.network) < tuning.MAX_LOOKUP_CANDIDATES
        or rival_count < tuning.MAX_RIVAL_NEIGHBOURS
        or len(find_hub_cases(model.problem))
    )
