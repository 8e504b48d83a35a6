"""Sweep files survive kills, concurrent sweeps, version changes and conflicting flags."""

import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import diffalign
from diffalign import InputError, cli
from diffalign.experiments.execution import runner
from diffalign.experiments.sweeps import read_sweep, summarize
from tests.support import blocking_stubs
from tests.support.sweeps import COMMAND, SMALL, assert_same_rows
from tests.support.sweeps import trial_calls as trial_calls

# Written by diffalign 0.1.0 and 0.2.0 for these axes. Never edit or regenerate these files.
FORMAT_1_PATH = Path(__file__).parents[1] / "data" / "saved_by_0.1.0" / "sweep.csv"
FORMAT_1_AXES = {"n": 400, "s": [0.001, 0.99], "l": 6, "d_max": 3, "criteria": [(1,), (1, 2, 3, 4)]}
FORMAT_2_PATH = Path(__file__).parents[1] / "data" / "saved_by_0.2.0" / "sweep.csv"
FORMAT_2_AXES = {
    "n": 200, "s": [0.001, 0.97], "method": ["finite-size", "posterior"], "l": 5, "d_max": 3,
    "classes": 4, "unreported": 0.1,
}  # fmt: skip
for_each_old_format = pytest.mark.parametrize(
    ("old_path", "axes", "version"),
    [(FORMAT_1_PATH, FORMAT_1_AXES, "0.1.0"), (FORMAT_2_PATH, FORMAT_2_AXES, "0.2.0")],
    ids=["format 1", "format 2"],
)


@pytest.fixture(scope="module")
def reference_path(tmp_path_factory):
    """The file of an uninterrupted sweep."""
    path = tmp_path_factory.mktemp("sweep") / "whole.csv"
    diffalign.sweep(**SMALL, workers=1, out=path)
    return path


@pytest.mark.parametrize("truncated_bytes", [1, 2, 3, 20, 70])
@pytest.mark.slow
def test_truncated_file_resumes(reference_path, tmp_path, trial_calls, truncated_bytes):
    path = tmp_path / "sweep.csv"
    path.write_bytes(
        b"".join(reference_path.read_bytes().splitlines(keepends=True)[:6])[:-truncated_bytes]
    )
    diffalign.sweep(**SMALL, out=path)
    assert_same_rows(read_sweep(path), read_sweep(reference_path))
    assert len(trial_calls) == (3 if truncated_bytes == 1 else 4)


@pytest.mark.slow
def test_running_command_holds_lock_and_resumes_after_kill(tmp_path, trial_calls):
    path = tmp_path / "sweep.csv"
    options = [
        "--seed",
        str(blocking_stubs.SEED),
        "--trials",
        "5",
        "--workers",
        "1",
        "--out",
        str(path),
    ]
    saved, root = 2 * blocking_stubs.COMPLETED_TRIALS, Path(__file__).parents[2]
    with subprocess.Popen([*blocking_stubs.COMMAND, *COMMAND, *options], cwd=root) as process:
        try:
            while not path.exists() or path.read_text().count("\n") <= saved:
                assert process.poll() is None
                time.sleep(0.05)
            with pytest.raises(InputError, match="Another sweep is writing"):
                diffalign.sweep(n=100, out=path)
        finally:
            process.kill()
    assert len(read_sweep(path)) == saved
    assert cli.main([*COMMAND, *options]) == 0
    assert len(trial_calls) == 10 - saved
    expected = diffalign.sweep(**SMALL | {"seed": blocking_stubs.SEED, "trials": 5})
    assert_same_rows(read_sweep(path), expected)


@pytest.mark.slow
def test_cancellation_keeps_completed_trials(tmp_path, monkeypatch):
    # However fast the workers are, no more than this can finish between two reports.
    monkeypatch.setattr(runner, "MAX_PENDING_JOBS", 4)
    reported = []

    def interrupt_sweep(done):
        reported.append(round(400 * done))
        if done > 0.02:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        diffalign.sweep(**SMALL | {"trials": 200}, out=tmp_path / "a.csv", progress=interrupt_sweep)
    assert 8 < len(read_sweep(tmp_path / "a.csv")) == reported[-1] <= 12


def test_lock_is_held_before_first_row(tmp_path):
    path, link = tmp_path / "sweep.csv", tmp_path / "link.csv"
    link.symlink_to(path)

    def start_second_sweep(done):
        with pytest.raises(InputError, match="Another sweep is writing"):
            diffalign.sweep(n=100, out=link)

    assert_same_rows(
        diffalign.sweep(**SMALL, out=path, progress=start_second_sweep), read_sweep(path)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "my,own\n1,2\n", "not a sweep's file"),
        (lambda text: text.replace(",800,", ",801,"), "not in this sweep"),
        (lambda text: text.replace("\n3,", "\n4,"), "newer diffalign"),
        (lambda text: text.replace(",800,", ",x,"), "Line 2"),
        (lambda text: text.replace(",roots,", ",routes,"), "a column is missing"),
        (lambda text: text.replace(f",{diffalign.__version__},", ",9.9,"), "by diffalign 9.9"),
    ],
)
def test_incompatible_file_is_not_overwritten(reference_path, tmp_path, change, message):
    path, text = tmp_path / "existing.csv", change(reference_path.read_text())
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        diffalign.sweep(**SMALL | {"trials": 5}, out=path)
    assert path.read_text() == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_user_columns_survive_resume(tmp_path, trial_calls, encoding):
    path, axes = tmp_path / "sweep.csv", {"n": 100, "s": [0.01, 0.9], "l": 3}
    table = diffalign.sweep(**axes, trials=1)
    table.insert(3, "Müller's note", ["refusé, twice", 'a "good"\none'])
    table.assign(id=["007", "=1"]).to_csv(path, encoding=encoding, lineterminator="\r\n")
    before = pd.read_csv(path, encoding=encoding, dtype=str)
    diffalign.sweep(**axes, trials=2, out=path)
    after = pd.read_csv(path, encoding=encoding, dtype=str)
    assert list(after) == list(before)
    added = ["Unnamed: 0", "Müller's note", "id"]
    assert after[added][:2].equals(before[added])
    assert after["trial"].tolist() == ["0", "0", "1", "1"]
    assert len(trial_calls) == 2 + 3  # The refused trial is retried.


@for_each_old_format
def test_old_file_opens_and_pools(old_path, axes, version):
    table, raw = read_sweep(old_path), pd.read_csv(old_path)
    for name in raw.dropna(axis="columns"):
        assert table[name].tolist() == raw[name].tolist()
    assert set(table["diffalign_version"]) == {version}
    for summary in (summarize(table), summarize(raw)):
        assert summary["refused"].tolist() == [2, 2, 0, 0]
        last, counts = summary.iloc[-1], raw.iloc[3::4].select_dtypes("number").sum()
        attempted = counts[["correct", "missing", "wrong"]].sum()
        assert last["correct"] == counts["correct"] / attempted > 0
        roots = counts.get("roots", counts["draws"])
        assert last["root"] == pytest.approx(counts["root_correct"] / roots)
        best_guess = counts.get("guessed_right", np.nan) / attempted
        assert last["best_guess"] == pytest.approx(best_guess, nan_ok=True)
        assert last[["correct_of_n", "upper_bound"]].isna().all()


@for_each_old_format
@pytest.mark.slow
def test_old_file_repeats_without_pooling_versions(tmp_path, capsys, old_path, axes, version):
    assert cli.main(["sweep", "--repeat", str(old_path), "--out", str(tmp_path / "new.csv")]) == 0
    assert f"made by diffalign {version}" in capsys.readouterr().err
    new = read_sweep(tmp_path / "new.csv")
    assert_same_rows(new, diffalign.sweep(**axes, trials=2))
    versions = summarize(pd.concat([read_sweep(old_path), new]))["diffalign_version"]
    assert versions.tolist() == [version] * 4 + [diffalign.__version__] * 4


@for_each_old_format
def test_old_sweep_is_returned_but_not_extended(tmp_path, trial_calls, old_path, axes, version):
    path = tmp_path / "old.csv"
    path.write_bytes(old_path.read_bytes())
    with pytest.warns(UserWarning, match="These are its results") as caught:
        assert_same_rows(diffalign.sweep(**axes, trials=2, out=path), read_sweep(old_path))
    assert caught[0].filename == __file__
    with pytest.raises(InputError, match=f"made by diffalign {version}"):
        diffalign.sweep(**axes, trials=3, out=path)
    assert (path.read_bytes(), trial_calls) == (old_path.read_bytes(), [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--summary", "mine.csv"], "Add --force"),
        (["--summary", "mine.csv", "--repeat", "mine.csv", "--force"], "overwrite --repeat"),
        (["--summary", "./mine.csv", "--out", "mine.csv", "--force"], "overwrite --out"),
        (["--summary", ".", "--force"], "is a directory"),
    ],
)
def test_summary_does_not_overwrite_without_force(
    reference_path, tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    Path("mine.csv").write_bytes(reference_path.read_bytes())
    assert cli.main(["sweep", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert Path("mine.csv").read_bytes() == reference_path.read_bytes()
    assert cli.main([*COMMAND, "--trials", "1", "--summary", "mine.csv", "--force"]) == 0
    assert len(pd.read_csv("mine.csv")) == 2
