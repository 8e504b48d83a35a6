"""`diffalign release`."""

import json
from pathlib import Path

import pandas as pd
import pytest

from diffalign import cli
from diffalign.io.writers.exports import build_data_files
from diffalign.model.town import invented_outbreak

COMMAND = ["release", "cascade.csv", "network.csv", "--people", "people.csv", "-o", "release.csv"]


@pytest.fixture(autouse=True)
def input_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outbreak = invented_outbreak(150, 15)
    files = build_data_files(outbreak.cascade, outbreak.network, outbreak.truth)
    for name, data in files.items():
        Path(name).write_bytes(data)
    return set(files)


def list_outputs(input_names):
    return {path.name for path in Path().iterdir()} - input_names


@pytest.mark.slow
def test_the_key_is_written_only_on_request_and_files_need_force(input_names, capsys):
    arguments = [*COMMAND, "--bands", "age=5", "--cut", "1", "--no-dates", "--max-risk", "1"]
    assert cli.main(arguments) == 0
    assert "age in bands of 5" in capsys.readouterr().out
    assert list_outputs(input_names) == {"release.csv"}
    assert cli.main(arguments) == 2
    assert cli.main([*arguments, "--key", "key.csv", "--force", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["files"]["people"] == "people.csv"
    key = pd.read_csv("key.csv")
    assert set(key["case"]) == set(pd.read_csv("cascade.csv")["case"])
    assert set(key["release_id"]) == set(pd.read_csv("release.csv")["case"])


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["--drop", "--key", "key.csv"], 4, "Nothing was written"),
        (["--max-risk", "0"], 4, "Nothing was written"),
        (["--key", "./release.csv"], 2, "apart"),
        (["--key", "people.csv", "--force"], 2, "one of the inputs"),
        (["--bands", "age"], 2, "NAME=WIDTH"),
    ],
)
@pytest.mark.slow
def test_a_failure_writes_nothing(input_names, arguments, exit_code, message, capsys):
    assert cli.main([*COMMAND, *arguments]) == exit_code
    assert message in capsys.readouterr().err
    assert not list_outputs(input_names)
