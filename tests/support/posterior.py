"""Simulations and assertions shared by the posterior's tests."""

import os
from dataclasses import replace

import numpy as np

import diffalign
from tests.support.families import score_result

# Every test of the posterior must pass at any seed.
SEED = int(os.environ.get("POSTERIOR_SEED", "0"))
# A wider margin would make a test too weak to fail.
MAX_MARGIN = 0.15


def simulate_runs(count, n, lam=2.5, s=0.98, q=0.9, **options):
    options.setdefault("min_size", n // 10)
    return [diffalign.simulate(n, lam, s, q, rng=SEED + i, **options) for i in range(count)]


def align_run(run, cascade=None, **options):
    model = {"lam": run.lam, "s": run.s, "q": run.q, "horizon": run.horizon}
    return diffalign.align(cascade or run.cascade, run.network, **{**model, **options})


def compute_match_rates(runs, results):
    """Return the correct and wrong matches as shares of all cases."""
    scores = [result.score(run.truth) for run, result in zip(runs, results, strict=True)]
    size = sum(score.attempted for score in scores)
    return sum(s.correct for s in scores) / size, sum(s.wrong for s in scores) / size


def estimate_ratio(numerators, denominators):
    """Return Σ numerators / Σ denominators over runs, and its margin of three standard errors.

    Errors within a run are correlated, so the variance is that between runs. It is at least twice
    the binomial one at a rate of 5%, since errors often come as swapped pairs.
    """
    numerators, denominators = np.array(numerators), np.array(denominators)
    total, run_count = denominators.sum(), len(numerators)
    ratio = numerators.sum() / total
    between_runs = (
        ((numerators - ratio * denominators) ** 2).sum() * run_count / max(run_count - 1, 1)
    )
    return ratio, 3 * np.sqrt(max(between_runs, 2 * 0.05 * 0.95 * total)) / total


def assert_recall_and_precision(runs, results, min_recall):
    outcomes = [score_result(result, run.truth) for run, result in zip(runs, results, strict=True)]
    case_count, _, _, correct, wrong = np.array(outcomes).T
    assert correct.sum() > min_recall * case_count.sum()
    error_rate, margin = estimate_ratio(wrong, correct + wrong)
    assert margin < MAX_MARGIN, "Pool more runs."
    assert error_rate < 0.05 + margin


def simulate_outbreaks(count=3, **changes):
    options = {"classes": 16, "delay": 0.7, "max_size": 150, "min_size": 150}
    return simulate_runs(count, 500, 9.5, 0.95, 0.25, **options | changes)


def align_with_estimates(runs, **options):
    return [diffalign.align(run.cascade, run.network, **options) for run in runs]


def add_columns(graph, **columns):
    return replace(graph, attributes={**graph.attributes, **columns})
