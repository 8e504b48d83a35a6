"""The run that Explore should display for given settings, computed with the library alone."""

import diffalign
from diffalign.experiments.trials import generate_draws


def simulate_run(settings):
    runs = list(generate_draws(settings.trial, settings.seed))
    return runs[-1] if settings.skip else runs[0]


def simulate_and_align(settings):
    run = simulate_run(settings)
    return run, diffalign.align(run.cascade, run.network, **settings.options)


def compute_expected_legend(settings):
    run, result = simulate_and_align(settings)
    score = result.score(run.truth)
    return [f"{name} ({getattr(score, name):,})" for name in ("correct", "missing", "wrong")]
