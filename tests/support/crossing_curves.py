"""Synthetic rate curves with a known crossing, for the threshold finder's test and benchmark."""

import math

from scipy.optimize import brentq
from scipy.special import ndtr

from diffalign.experiments.statistics.crossing import (
    Observation,
    choose_next_positions,
    estimate_crossing,
)

# The probability that a trial matches anything, and the share that it then matches.
CURVES = {
    "step": (lambda x: ndtr((x - 0.8) / 0.04), lambda x: 0.7),
    "step, then slope": (lambda x: ndtr((x - 0.4) / 0.02), lambda x: 0.8 * x),
    "slope": (lambda x: 1, lambda x: 0.05 + 0.9 * x),
    "plateau below the target": (lambda x: ndtr((x - 0.3) / 0.04), lambda x: 0.43),
}


def run_search(curve, rng, batch_count):
    success_probability, share = CURVES[curve]
    trials = ()
    for _ in range(batch_count):
        for x in choose_next_positions(trials, 0.5):
            total = rng.integers(200, 400)
            successes = rng.binomial(total, share(x)) * (rng.random() < success_probability(x))
            trials += (Observation(x, successes, total),)
    return estimate_crossing(trials, 0.5)


def compute_true_crossing(curve):
    success_probability, share = CURVES[curve]
    return (
        brentq(lambda x: success_probability(x) * share(x) - 0.5, 0, 1)
        if share(1) > 0.5
        else math.inf
    )
