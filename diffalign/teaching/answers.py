"""The values in the exercises and their answers. The text is in templates/exercises.html."""

import inspect
import math
from typing import Any

import numpy as np
from scipy.stats import poisson

from diffalign import theory
from diffalign.aligners.api import align
from diffalign.aligners.ratio import log_likelihood_ratio
from diffalign.experiments.power import compute_pass_rate, sample_log_ratios
from diffalign.model.simulation import simulate
from diffalign.teaching import solutions
from diffalign.teaching.rendering import render_template
from diffalign.teaching.worked import WorkedRatio, worked_ratio

MODEL: dict[str, Any] = {"lam": 3, "s": 0.9, "q": 0.8}
GIVEN: dict[str, Any] = {
    **MODEL, "n": 2000, "threshold": 20, "classes": 16, "runs": 10,
    "outbreak": {"n": 500, "lam": 3, "q": 0.8, "classes": 16, "min_size": 50, "max_size": 100},
}  # fmt: skip
FORK: list[Any] = [[], []]
MAX_CHILD_COUNT = 16


def render_answers_page() -> bytes:
    """Return the teacher's HTML page: the class plan, and the exercises with their answers."""
    return render_template(
        "answers.html", given=GIVEN, expected=compute_expected_values(), answers=compute_answers()
    )


def compute_expected_values() -> dict[str, float]:
    """Return the expected value of each typed answer. An `int` must be matched exactly."""
    n, classes = GIVEN["n"], GIVEN["classes"]
    lam, s, q = MODEL.values()
    return {
        "class_size": n // classes,
        "child_count": lam * q,
        "shared_child_count": lam * q * s,
        "all_edges_present": s**3,
        "sibling_guess": 1 / 3,
        "one_generation": _solve_one_generation()[0].value,
        "two_generations": _solve_two_generations().value,
        "false_passes": n * lam / GIVEN["threshold"],
        "extinction": _solve_extinction()["limit"],
        "p_0": float(_solve_p_sequence()["p"][0]),
        "paper_l": theory.paper_l(n),
        "chain_length": _solve_path_counts()["enough"],
        "min_s": math.sqrt(theory.OTTER / 0.9),
    }


def compute_answers() -> dict[str, Any]:
    """Return the values that the worked answers quote, by exercise."""
    return {
        "one_generation": _solve_one_generation(),
        "two_generations": _solve_two_generations(),
        "chance": _solve_false_passes(),
        "extinction": _solve_extinction(),
        "climb": _solve_p_sequence(),
        "paper": _solve_paper_settings(),
        "paths": _solve_path_counts(),
        "collapse": _solve_collapse(),
        "aligner": _solve_aligner(),
    }


def _solve_one_generation() -> list[WorkedRatio]:
    return [worked_ratio(FORK, [[]] * child_count, **MODEL, depth=1) for child_count in (2, 0)]


def _solve_two_generations() -> WorkedRatio:
    return worked_ratio([FORK, []], [FORK, []], **MODEL, depth=2)


def _solve_false_passes() -> dict[str, Any]:
    lam, q, child_counts = MODEL["lam"], MODEL["q"], range(MAX_CHILD_COUNT + 1)
    log_ratios = [
        [log_likelihood_ratio([[]] * c, [[]] * other, **MODEL, depth=1) for other in child_counts]
        for c in child_counts
    ]
    sample = sample_log_ratios(**MODEL, depth=3, correlated=False)
    return {
        "mean": poisson.pmf(child_counts, lam * q)
        @ np.exp(log_ratios)
        @ poisson.pmf(child_counts, lam),
        "max_child_count": MAX_CHILD_COUNT,
        "pairs": len(sample),
        "passing": compute_pass_rate(sample, math.log(GIVEN["threshold"])).value,
        "tests": GIVEN["n"] * lam,
    }


def _solve_extinction() -> dict[str, Any]:
    mean = math.prod(MODEL.values())
    by_depth = [theory.extinction_probability(mean, depth) for depth in (1, 2, 3)]
    return {"mean": mean, "by_depth": by_depth, "limit": theory.extinction_probability(mean)}


def _solve_p_sequence() -> dict[str, Any]:
    mean, power = math.prod(MODEL.values()), theory.assumed_power(**MODEL, eps=0)
    p = theory.p_sequence(**MODEL, eps=0, length=2)
    return {
        "passing": mean * power, "matched": mean * p[0], "p": p,
        "limit": theory.p_limit(**MODEL, eps=0),
    }  # fmt: skip


def _solve_paper_settings() -> dict[str, Any]:
    n = GIVEN["n"]
    l = theory.paper_l(n)
    log_threshold = theory.paper_log_threshold(n, **MODEL, l=l)
    sample = sample_log_ratios(**MODEL, depth=l - 1, correlated=False)
    return {
        "l": l,
        "threshold": math.exp(log_threshold),
        "passing": compute_pass_rate(sample, log_threshold).value,
        "n_for_six": math.exp(6**2),
    }


def _solve_path_counts() -> dict[str, Any]:
    n, lam, classes = GIVEN["n"], MODEL["lam"], GIVEN["classes"]
    expected = [n * lam ** (k - 1) / classes**k for k in range(1, 7)]
    return {"expected": expected, "enough": next(k for k, x in enumerate(expected, 1) if x < 1)}


def _solve_collapse() -> dict[str, Any]:
    return {
        "code": inspect.getsource(solutions.measure_share_correct),
        "shares": solutions.measure_share_correct().to_dict(),
    }


def _solve_aligner() -> dict[str, Any]:
    rows = []
    for s in (1, 0.95):
        runs = [simulate(**GIVEN["outbreak"], s=s, rng=seed) for seed in range(GIVEN["runs"])]
        for name, method in (
            ("eliminate_candidates", solutions.eliminate_candidates),
            ("posterior", "posterior"),
        ):
            scores = [align(r.cascade, r.network, method=method).score(r.truth) for r in runs]
            counts = sum(score.counts.sum(axis=0) for score in scores)
            rows.append({"s": s, "method": name, "shares": counts / np.sum(counts)})
    return {"code": inspect.getsource(solutions.eliminate_candidates), "rows": rows}
