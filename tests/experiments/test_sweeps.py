import numpy as np
import pandas as pd
import psutil
import pytest

import diffalign
from diffalign import cli
from diffalign.experiments.execution import runner
from diffalign.experiments.execution.plan import ABLATIONS, generate_axis_values
from diffalign.experiments.sweeps import read_sweep, summarize
from diffalign.experiments.trials import Setting, run_trial
from tests.support.sweeps import COMMAND, SMALL, assert_same_rows, raise_error
from tests.support.sweeps import trial_calls as trial_calls


@pytest.fixture(scope="module")
def reference_table():
    """An uninterrupted sweep on one worker."""
    return diffalign.sweep(**SMALL, workers=1)


def test_rows_are_reproducible(reference_table):
    table = reference_table
    assert len(table) == 8
    for row in table.itertuples():
        setting = Setting(row.n, row.lam, row.s, row.q, method=row.method, l=row.l, d_max=row.d_max)
        trial = run_trial(setting, (row.seed, row.trial))
        assert trial.counts.sum(axis=0).tolist() == [row.correct, row.missing, row.wrong]
        assert (trial.draws, trial.counts[0, 0]) == (row.draws, row.root_correct)
    assert table["correct"].sum() > 0


@pytest.mark.parametrize(("workers", "processes"), [(None, False), (5, False), (2, True)])
@pytest.mark.slow
def test_results_are_independent_of_worker_count(
    reference_table, tmp_path, monkeypatch, trial_calls, workers, processes
):
    if processes:
        monkeypatch.setattr(runner, "PROCESS_START_SECONDS", 0)
    path = tmp_path / "sweep.csv"
    assert_same_rows(diffalign.sweep(**SMALL, workers=workers, out=path), reference_table)
    assert_same_rows(read_sweep(path), reference_table)
    assert len(trial_calls) < 8 if processes else len(trial_calls) == 8


def test_invalid_setting_does_not_abort_sweep():
    table = diffalign.sweep(n=100, s=[0.01, 0.9], l=3, trials=1)
    assert "above 1" in table["refused"][0]
    assert table["draws"][1] > 0


def test_ignored_options_are_deduplicated(trial_calls):
    table = diffalign.sweep(n=200, l=3, error_rate=[0.01, 0.1, 0.2], trials=2)
    assert (len(table), len(trial_calls)) == (6, 2)


def test_each_ablation_step_adds_matches():
    table = diffalign.sweep(n=500, l=6, criteria=ABLATIONS, trials=6)
    answered = (table["correct"] + table["wrong"]).groupby(table["criteria"]).sum()
    assert answered["C1"] < answered["C1+2+3"] < answered["C1+2+3+4"]


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"s": [0.5, 1.5]}, "s must be at most 1"),
        ({"lam": np.nan}, "lam must be a finite"),
        ({"q": []}, "q has no values"),
        ({"lambda_": 2}, "not 'lambda_'"),
        ({"criteria": [(1,), 2]}, "criteria must be"),
        ({"trials": 10**7}, "Lower trials"),
    ],
)
def test_invalid_axes_are_rejected_before_running(axes, message, trial_calls):
    with pytest.raises(ValueError, match=message):
        diffalign.sweep(**axes)
    assert not trial_calls


@pytest.mark.slow
def test_observation_options_reach_simulator():
    table = diffalign.sweep(
        n=300,
        l=3,
        d_max=30,
        max_size=[None, 20],
        unreported=[0, 0.5],
        delay=0.5,
        classes=4,
        trials=12,
    )
    table["attempted"] = table[["correct", "missing", "wrong"]].sum(axis=1)
    is_truncated, hidden = table["max_size"].notna(), table["unreported"] > 0
    assert (table["attempted"] <= 20 * table["draws"])[is_truncated].all()
    seen = table[~is_truncated].groupby("unreported")["attempted"].sum()
    assert seen[0.5] / seen[0] == pytest.approx(0.5, abs=0.06)
    assert (table["roots"] == table["draws"])[~hidden].all()
    assert table["roots"][hidden].sum() > table["draws"][hidden].sum()


@pytest.mark.slow
def test_best_guesses_and_time_are_recorded():
    table = diffalign.sweep(n=300, s=0.93, method=["finite-size", "posterior"], trials=4)
    criteria, posterior = summarize(table).to_dict("records")
    assert criteria["best_guess"] == criteria["correct"]
    assert posterior["best_guess"] > posterior["correct"]
    assert posterior["seconds"] == pytest.approx(table["seconds"][1::2].mean())
    assert (table["seconds"] > 0).all()


def test_generate_axis_values():
    assert generate_axis_values("s", 0.7, 1, 4) == [0.7, 0.8, 0.9, 1]
    assert generate_axis_values("n", 100, 10_000, 3) == [100, 1000, 10_000]
    assert generate_axis_values("l", 2, 4, 10) == [2, 3, 4]


def test_command_matches_library_and_repeats(reference_table, tmp_path, capsys):
    first, again, pooled = (str(tmp_path / name) for name in ("a.csv", "b.csv", "c.csv"))
    assert cli.main([*COMMAND, "--s", "0.9:1:2", "--trials", "4", "--out", first]) == 0
    assert "Saved 8 trials in" in capsys.readouterr().out
    assert cli.main(["sweep", "--repeat", first, "--out", again, "--summary", pooled]) == 0
    assert_same_rows(read_sweep(first), reference_table)
    assert_same_rows(read_sweep(again), reference_table)
    assert pd.read_csv(pooled)["trials"].tolist() == [4, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--s", "0.5:1"], "FIRST:LAST:COUNT"),
        (["--n", "many"], "n must be a whole number, not 'many'"),
        (["--l", "2.5"], "l must be a whole number"),
        (["--n", "2", "--lam", "9"], "Every trial was refused"),
        (["--max-size", "none:9:3"], "from one number to another"),
        (["--base", "lattice"], "or a file, not 'lattice'"),
        (["--figure", "a.svg"], "1 or 2 parameters that vary"),
        (["--repeat", "old.csv", "--n", "300"], "Leave the others out"),
    ],
)
def test_command_reports_invalid_input(arguments, message, tmp_path, capsys):
    assert cli.main(["sweep", *arguments, "--out", str(tmp_path / "a.csv")]) == 2
    assert message in capsys.readouterr().err


def install_crash_hook(rng, marker_path):
    """Make the first worker that runs the trial `rng` create `marker_path` and exit."""

    def run_trial_or_crash(setting, trial, **options):
        if (setting.s, trial) == (1, rng) and not marker_path.exists():
            marker_path.touch()
            psutil.Process().kill()
        return run_trial(setting, trial, **options)

    runner.run_trial = run_trial_or_crash


@pytest.mark.slow
def test_dask_cluster_survives_worker_crash(reference_table, tmp_path, trial_calls):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.wait_for_workers(2)
        client.run(install_crash_hook, (SMALL["seed"], 2), tmp_path / "killed")
        assert_same_rows(diffalign.sweep(**SMALL, client=client), reference_table)
        assert (tmp_path / "killed").exists()
        own = diffalign.sweep(n=50, method=[lambda *_: {}, raise_error], trials=1, client=client)
        assert (own["missing"][0] > 0, "ValueError" in own["refused"][1]) == (True, True)
        client.wait_for_workers(2)  # Closing the cluster fails while a worker is restarting.

        out = tmp_path / "cluster.csv"
        arguments = ["--trials", "4", "--out", str(out), "--scheduler", cluster.scheduler_address]
        assert cli.main([*COMMAND, *arguments]) == 0
        assert_same_rows(read_sweep(out), reference_table)
    assert not trial_calls, "These ran here, not on the cluster."
