"""Sweeps with the upper bound, shares of n, known matches, several cascades and equal precision."""

import numpy as np
import pandas as pd
import pytest

import diffalign
from diffalign import InputError, cli, theory
from diffalign.aligners import upper_bound
from diffalign.aligners.methods import FINITE_SIZE, POSTERIOR
from diffalign.experiments.grid import Grid
from diffalign.experiments.limits_study import read_limits_study, read_remark_4_study
from diffalign.experiments.sweeps import compare_at_precision, read_sweep, summarize
from diffalign.experiments.trials import Setting, generate_draws
from diffalign.plots.limits import build_limits_figure
from diffalign.plots.sweeps import build_sweep_figure
from tests.support.sweeps import assert_same_rows

BOUND_AXES = {"n": 80, "s": (0.7, 1.0), "method": ("finite-size", "posterior"), "d_max": 2}


@pytest.fixture(scope="module")
def bound_table():
    return diffalign.sweep(**BOUND_AXES, trials=4, upper_bound=60, workers=1)


@pytest.mark.slow
def test_share_of_n_counts_only_last_draw():
    setting = Setting(n=60, lam=1.5, classes=500, method="posterior")
    table = diffalign.sweep(**vars(setting), trials=6, workers=1)
    expected = []
    for trial in range(6):
        *_, run = generate_draws(setting, (0, trial))
        result = diffalign.align(run.cascade, run.network, **setting.options)
        expected.append(result.score(run.truth).correct)
    assert table["last_correct"].tolist() == expected
    assert sum(expected) < table["correct"].sum()
    assert summarize(table)["correct_of_n"][0] == pytest.approx(np.mean(expected) / 60)


@pytest.mark.slow
def test_bound_covers_each_methods_attempted_vertices(bound_table):
    criteria, posterior = (rows.reset_index() for _, rows in bound_table.groupby("method"))
    assert criteria["last_bound"].equals(posterior["last_bound"])
    assert (criteria["bound"] < posterior["bound"]).all()
    summary = summarize(bound_table)
    assert (summary["best_guess_low"] < summary["upper_bound"]).all()
    assert (summary["upper_bound"] <= 1).all()
    dissimilar, identical = summary.query("method == 'posterior'")["upper_bound"]
    assert dissimilar + 0.1 < identical


@pytest.mark.slow
def test_bound_is_estimated_once_for_all_methods(monkeypatch):
    calls, estimate = [], upper_bound.estimate_upper_bound

    def record_call(run, **options):
        calls.append(run)
        return estimate(run, **options)

    monkeypatch.setattr(upper_bound, "estimate_upper_bound", record_call)
    table = diffalign.sweep(**BOUND_AXES, trials=1, upper_bound=3, workers=2)
    assert 2 * len(calls) == table["draws"].sum()


@pytest.mark.slow
def test_figure_plots_bound_on_same_scale_as_rate(bound_table):
    summary = summarize(bound_table)
    grid = Grid((("s", BOUND_AXES["s"]),), Setting(n=80, d_max=2), (FINITE_SIZE, POSTERIOR))

    def get_bound_curves(rate):
        traces = build_sweep_figure(summary, grid, rate).data
        return {each.name: list(each.y) for each in traces if "upper bound" in (each.name or "")}

    criteria, posterior = (rows for _, rows in summary.groupby("method"))
    assert get_bound_curves("best_guess") == {
        "upper bound, to depth d_max + 1": criteria["upper_bound"].tolist(),
        "upper bound": posterior["upper_bound"].tolist(),
    }
    assert get_bound_curves("correct_of_n") == {"upper bound": [*posterior["upper_bound_of_n"]]}
    assert get_bound_curves("wrong") == {}


@pytest.mark.parametrize("name", ["delay", "known_matches"])
def test_bound_is_blank_or_rejected_outside_its_model(name):
    table = diffalign.sweep(n=40, l=3, trials=1, upper_bound=2, **{name: [0, 2]})
    assert table["bound"].isna().tolist() == [False, True]
    assert summarize(table)["upper_bound_high"].isna().tolist() == [False, True]
    with pytest.raises(InputError, match="upper_bound applies to no setting"):
        diffalign.sweep(n=40, upper_bound=True, **{name: 2})


def test_command_saves_and_repeats_bound(tmp_path, capsys):
    first, second = str(tmp_path / "a.csv"), str(tmp_path / "b.csv")
    flags = ["--n", "40", "--l", "3", "--known-matches", "0", "2", "--upper-bound", "5"]
    assert cli.main(["sweep", *flags, "--trials", "2", "--out", first]) == 0
    output = capsys.readouterr().out
    assert f"{summarize(read_sweep(first))['upper_bound_of_n'][0]:.1%}" in output
    assert "does not cover known matches" in output
    assert cli.main(["sweep", "--repeat", first, "--out", second]) == 0
    assert_same_rows(read_sweep(second), read_sweep(first))


@pytest.mark.slow
def test_known_matches_raise_rate_and_are_not_scored():
    axes = {"n": 150, "s": 0.8, "method": "posterior", "known_matches": [0, 20]}
    table = diffalign.sweep(**axes, trials=4, workers=1)
    none, some = summarize(table).itertuples()
    assert some.best_guess > none.best_guess + 0.15
    assert some.vertices <= none.vertices - 4 * 20


def test_rates_are_blank_when_every_case_is_known():
    table = diffalign.sweep(n=40, l=3, known_matches=40, trials=2)
    assert summarize(table)[["correct", "root", "precision"]].isna().all(axis=None)


@pytest.mark.slow
def test_identification_grows_with_cascade_count():
    axes = {"n": 100, "lam": 5, "q": 0.4, "classes": 2, "max_size": 8, "method": "posterior"}
    one, many = summarize(diffalign.sweep(**axes, cascades=[1, 60], trials=3)).itertuples()
    assert many.correct > one.correct + 0.3
    assert many.precision > 0.85


def test_compare_at_precision_uses_measured_precision():
    def guess_by_class(cascade, network):
        """Claim 0.99 for a unique class, and an inflated 0.9 for a shared one."""
        classes = pd.Series(network.labels).groupby(network.attributes["class"]).agg(list)
        candidates = classes[cascade.attributes["class"]]
        return {
            case: {vertices[0]: 0.99 if len(vertices) == 1 else 0.9}
            for case, vertices in zip(cascade.labels, candidates, strict=True)
        }

    axes = {"n": 60, "classes": 60, "error_rate": [0.001, 0.011, 0.2], "method": guess_by_class}
    table = diffalign.sweep(**axes, trials=3, workers=1)
    _, strict, lenient = summarize(table).itertuples()
    assert lenient.precision < 0.8 < 0.95 < strict.precision
    for precision, expected in ((0.95, strict), (0.4, lenient)):
        (row,) = compare_at_precision(table, precision).itertuples()
        assert (row.error_rate, row.correct) == (expected.error_rate, expected.correct)
    (row,) = compare_at_precision(table.query("error_rate == 0.2")).itertuples()
    assert np.isnan([row.correct, row.error_rate]).all()


def test_command_compares_at_precision(tmp_path, capsys):
    flags = ["--n", "80", "--method", "posterior", "published", "--l", "2", "--trials", "2"]
    flags += ["--error-rate", "0.02", "0.1", "--workers", "1", "--out", str(tmp_path / "a.csv")]
    assert cli.main(["sweep", *flags, "--precision", "0.7"]) == 0
    *_, posterior, published, _ = capsys.readouterr().out.splitlines()
    expected = compare_at_precision(read_sweep(tmp_path / "a.csv"), 0.7)["correct"][0]
    assert expected > 0
    assert f"{expected:.1%}" in posterior
    assert "not reached" in published


def test_saved_study_regions_partition_the_plot():
    for _, rows in read_limits_study().groupby("classes"):
        assert (rows["best_guess_low"] < rows["upper_bound_high"]).all()
        achieved, undecided, ruled_out, *_, growth, otter = build_limits_figure(rows).data
        (_, achieved_top), (open_bottom, open_top), (ruled_out_bottom, _) = (
            np.split(np.array(region.y), 2) for region in (achieved, undecided, ruled_out)
        )
        assert list(achieved_top[::-1]) == list(open_bottom) == rows["best_guess"].tolist()
        assert list(open_top[::-1]) == list(ruled_out_bottom)
        assert (ruled_out_bottom >= rows["upper_bound"]).all()
        assert (growth.x[0], otter.x[0]) == pytest.approx((1 / 2.25, 0.613), abs=1e-3)


def test_remark_4_optimum_is_consistent_only_with_share_of_n():
    (row,) = read_remark_4_study().query("method == 'posterior'").itertuples()
    assert row.best_guess_of_n == pytest.approx(theory.REMARK_4_OPTIMUM, abs=0.03)
    assert row.upper_bound_of_n == pytest.approx(theory.REMARK_4_OPTIMUM, abs=0.03)
    assert row.correct_low > theory.REMARK_4_OPTIMUM
