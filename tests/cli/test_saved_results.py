"""A run and its results, as release 0.1.0 saved them, still open and still mean the same."""

import json
from pathlib import Path

import pandas as pd
import pytest

import diffalign
from diffalign import cli
from diffalign.io.writers.exports import build_run_files


@pytest.fixture(autouse=True)
def change_to_saved_run(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1] / "data" / "saved_by_0.1.0" / "run")


def load_json(name):
    return json.loads(Path(name).read_text(encoding="utf-8"))


def assert_keeps_every_key(old, new):
    if isinstance(old, dict):
        assert old.keys() <= new.keys()
        for key, part in old.items():
            assert_keeps_every_key(part, new[key])
    elif isinstance(old, list) and old and new:
        assert_keeps_every_key(old[0], new[0])
    elif old is not None and new is not None:
        assert isinstance(old, str) == isinstance(new, str)


def test_the_run_opens_and_its_result_keeps_every_key(capsys):
    run, old = load_json("run.json"), load_json("matches.json")
    model = [f"--{name}={run[name]}" for name in ("lam", "s", "q")]
    files = ["cascade.csv", "network.csv", "--truth", "truth.csv"]
    assert cli.main(["align", *files, *model, "--json"]) == 0
    new = json.loads(capsys.readouterr().out)
    assert_keeps_every_key(old, new)
    for key in ("format", "version", "method", "parameters"):
        assert new[key] == old[key]
    assert (new["network"]["vertices"], new["network"]["edges"]) == (40, 43)
    rows_by_version = [
        [(r["case"], r["depth"], r["truth"]) for r in saved["rows"]] for saved in (old, new)
    ]
    assert rows_by_version[0] == rows_by_version[1]
    assert new["score"]["correct"] > 10

    current_run = json.loads(build_run_files(diffalign.simulate(40, 2.5, rng=0))["run.json"])
    assert run.items() <= current_run.items()


def test_saved_results_open_as_known_matches():
    cascade, network = diffalign.read_cascade("cascade.csv"), diffalign.read_network("network.csv")
    rows = load_json("matches.json")["rows"]
    accepted = {row["case"]: row["match"] for row in rows if row["match"]}
    assert len(accepted) == 18
    for saved in ("matches.csv", pd.DataFrame(rows).drop(columns="runners_up")):
        assert diffalign.read_matches(saved, cascade, network, known=True) == accepted


def test_the_risk_report_keeps_every_key(capsys):
    old = load_json("risk.json")
    assert cli.main(["align", "network.csv", "--trials", "2", "--json"]) == 0
    new = json.loads(capsys.readouterr().out)
    assert_keeps_every_key(old, new)
    assert (new["format"], new["version"]) == (old["format"], old["version"])
    assert new["rows"][0]["vertices"] == 2
