from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

import diffalign
from diffalign.experiments.statistics.intervals import compute_pooled_rate, compute_wilson_interval
from diffalign.experiments.trials import (
    Setting,
    Trial,
    generate_draws,
    pool,
    pool_all_depths,
    run_trials,
)

SMALL = Setting(n=300, lam=1.8, l=4, d_max=3)


@pytest.mark.parametrize(("hits", "total"), [(0, 5), (3, 10), (40, 40)])
def test_share_is_wilsons_interval(hits, total):
    assert compute_wilson_interval(hits, total)[1:] == pytest.approx(
        binomtest(hits, total).proportion_ci(method="wilson")
    )


@pytest.mark.parametrize("trials", [3, 30])
def test_intervals_cover_when_vertices_of_a_trial_fail_together(trials):
    rng = np.random.default_rng(0)
    covered = naive = 0
    for _ in range(600):
        totals = rng.poisson(rng.exponential(100, trials)) + 1
        hits = rng.binomial(totals, rng.beta(1, 3, trials))
        _, low, high = compute_pooled_rate(hits, totals)
        covered += low <= 0.25 <= high
        _, low, high = compute_wilson_interval(hits.sum(), totals.sum())
        naive += low <= 0.25 <= high
    assert covered / 600 > 0.92
    assert naive / 600 < 0.5


def test_intervals_narrow_when_trials_agree():
    _, low, high = compute_pooled_rate([24, 25, 26] * 10, [100] * 30)
    assert 0.22 < low < 0.25 < high < 0.28


def test_pool_weighs_vertices_and_pads_short_trials():
    trials = [Trial(np.array([[1, 2, 0], [3, 0, 1]])), Trial(np.array([[0, 1, 0]]))]
    columns = ["depth", "trials", "vertices", "correct", "wrong"]
    assert pool(trials)[columns].to_numpy().tolist() == [[0, 2, 4, 0.25, 0], [1, 1, 4, 0.75, 0.25]]
    assert pool_all_depths(trials)["missing"].value == 3 / 8


def test_every_draw_is_counted_those_that_die_out_included():
    runs = [run for number in range(12) for run in generate_draws(SMALL, (5, number))]
    assert any(len(run.cascade) < SMALL.takeoff_size for run in runs)
    table = pool(run_trials(SMALL, 5, range(12)))
    assert table["vertices"][0] == len(runs)
    assert table["vertices"].sum() == sum(run.cascade.count_to_depth(4) for run in runs)


def test_methods_see_the_same_cascades():
    first, second = (
        list(generate_draws(replace(SMALL, method=method), 1))[-1]
        for method in ("published", "posterior")
    )
    assert first.truth == second.truth


def copy_known(cascade, network, known):
    return known


def test_known_matches_are_given_to_the_method_and_not_scored():
    setting = replace(SMALL, method=copy_known, known_matches=5)
    sizes = [
        len(run.cascade) for number in range(6) for run in generate_draws(setting, (0, number))
    ]
    counts = sum(trial.counts.sum(axis=0) for trial in run_trials(setting, 0, range(6)))
    assert counts.tolist() == [0, sum(max(size - 5, 0) for size in sizes), 0]
    assert min(sizes) <= 5


def test_known_matches_are_nested_and_uniform():
    runs = [diffalign.simulate(30, 4, rng=seed, min_size=10, max_size=10) for seed in range(200)]
    assert runs[0].draw_known_matches(3).items() < runs[0].draw_known_matches(4).items()
    root_count = sum(run.cascade.labels[0] in run.draw_known_matches(3) for run in runs)
    assert binomtest(root_count, len(runs), 0.3).pvalue > 0.001


def test_a_known_root_does_not_shift_the_depths():
    run = diffalign.simulate(100, 3, rng=0, min_size=30)
    result = diffalign.align(run.cascade, run.network, 3, 1, 1, method=lambda *_: run.truth)
    trial = Trial.from_score(result.score(dict(list(run.truth.items())[1:])))
    assert trial.counts[:, 0].tolist() == [0, *np.diff(run.cascade.level_start)[1:]]
    assert pool([trial])["vertices"][0] == 0


def test_a_trial_has_both_shares():
    runs = list(generate_draws(SMALL, (5, 1)))
    truths = iter([run.truth for run in runs])
    (trial,) = run_trials(replace(SMALL, method=lambda *_: next(truths)), 5, [1])
    assert (trial.share_of_cascade, len(trial.by_draw)) == (1, len(runs))
    assert trial.share_of_network == len(runs[-1].cascade) / SMALL.n < 1
