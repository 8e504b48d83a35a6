import math
from functools import partial

import numpy as np
import pytest
from scipy.special import comb, perm
from scipy.stats import mannwhitneyu

from diffalign import LimitError, theory
from diffalign.experiments import power, scaling
from diffalign.experiments.boundaries import (
    GROWTH,
    OTTER,
    compute_boundary_lines,
    compute_crossings,
)
from diffalign.experiments.trials import Setting, Trial

MODEL = (3, 0.95, 0.9)


def test_ratio_is_change_of_measure():
    # A change of measure: the mean of L over chance pairs in a set is the set's true probability.
    correlated_sample, independent_sample = (
        power.sample_log_ratios(*MODEL, 2, correlated=kind) for kind in (True, False)
    )
    assert np.mean(np.exp(independent_sample) * (independent_sample < 2)) == pytest.approx(
        np.mean(correlated_sample < 2), abs=0.06
    )
    assert np.mean(independent_sample > 2) < math.exp(-2)


def test_power_increases_with_depth():
    table = power.power_by_depth(*MODEL, 5, math.log(2000) / 2)
    assert table["power"][[0, 2, 4]].tolist() == pytest.approx([0, 0.12, 0.72], abs=0.04)
    assert table["power"].max() < theory.assumed_power(*MODEL)
    assert table["false_alarm"].max() < 2000**-0.5
    assert power.measured_power(*MODEL, 5, math.log(2000) / 2).value == table["power"][4]
    root = power.compute_supported_bounds(table, 2000, *MODEL, 6).query("depth == 0")
    assert root["supported"].is_monotonic_increasing
    assert 0 < root["supported"].max() < root["bound"].min()


@pytest.mark.slow
def test_threshold_can_depend_on_depth():
    model = (2.5, 0.98, 0.9)
    paper_threshold = partial(theory.paper_log_threshold, 2000, *model)
    table = power.power_by_depth(*model, 6, paper_threshold)
    assert table["power"][3] == power.measured_power(*model, 4, paper_threshold(4)).value
    assert table["power"][3] == pytest.approx(0.85, abs=0.04)


def test_chance_candidates_matches_triple_count():
    (row,) = power.measure_root_success(1.5, 0.9, 0.6, 2, -1000, 0).itertuples()
    # Every test passes, so two roots match whenever both have three children.
    left, right = np.random.default_rng(0).poisson([[1.5 * 0.6], [1.5]], (2, 400_000))
    triples = np.mean(comb(left, 3) * perm(right, 3))
    assert power.chance_candidates(1, 1.5, 0.6, 1.0) == pytest.approx(triples, rel=0.15)
    assert 0 < row.false_match < triples


def test_low_threshold_supports_zero_bound():
    table = power.power_by_depth(*MODEL, 3, -100)
    assert table["power"].min() > 0.99
    assert power.compute_supported_bounds(table, 2000, *MODEL, 6)["supported_high"].max() == 0


@pytest.mark.slow
def test_algorithm_2_matches_lemma_8():
    table = power.measure_root_success(2.5, 0.98, 0.9, 4, 3.0, 1)
    assert table["success"].tolist() == pytest.approx(table["p_d_measured"].tolist(), abs=0.04)
    assert table["success"][0] < table["success"][1] < table["p_d"][1]
    assert table["false_match"].max() < 0.01


def test_roc_area_equals_rank_statistic():
    correlated_sample, independent_sample = (
        np.array([0.0, 1, 1, 5]),
        np.array([-np.inf, -np.inf, 1, 2, 0]),
    )
    roc = power.compute_roc_curve(correlated_sample, independent_sample)
    area = -np.trapezoid(roc["power"], roc["false_alarm"])
    assert area == pytest.approx(mannwhitneyu(correlated_sample, independent_sample).statistic / 20)


def test_large_trees_raise_with_feasible_l():
    l = power.find_feasible_l(10, 1, 12)
    assert power.estimate_seconds_per_pair(10, 1, l - 1) <= power.MAX_SECONDS_PER_PAIR
    with pytest.raises(LimitError, match=f"Lower l to {l}"):
        power.measured_power(10, 1, 1, l + 1, 3.0)


def test_boundary_lines_satisfy_conditions():
    lines = compute_boundary_lines(Setting(q=0.8), "s", [0.5, 1], "lam", [2, 4])
    assert [0.8 * s * lam for s, lam in zip(*lines[GROWTH], strict=True)] == pytest.approx([1, 1])
    assert [0.8 * s * s for s in lines[OTTER][0]] == pytest.approx([theory.OTTER] * 2)
    assert compute_crossings(Setting(n=2000), "l") == {"the paper's l": 2}


def test_scaling_study_round_trip_and_summary(tmp_path):
    counts = ([[1, 1, 0], [2, 1, 1]], [[1, 0, 0]])
    scaling.write_study(
        {("posterior", 5000): [Trial(np.array(c)) for c in counts]}, tmp_path / "s.csv"
    )
    study = scaling.read_study(tmp_path / "s.csv")
    assert tuple(trial.counts.tolist() for trial in study["posterior", 5000]) == counts
    (row,) = scaling.summarize_study(study).itertuples()
    assert (row.trials, row.correct, row.global_correctness) == (2, 4 / 7, 0.5)
    assert (row.d_max, row.met_to_depth) == (9, 0)
    assert row.promised == pytest.approx(theory.p_sequence(2.5, 0.98, 0.9)[4])
