"""Shared sweep fixtures, and custom methods that worker processes can import."""

import os
from pathlib import Path

import pandas as pd
import psutil
import pytest

from diffalign.experiments.execution import runner
from diffalign.experiments.trials import run_trial

SMALL = {"n": 800, "s": [0.9, 1.0], "l": 5, "d_max": 3, "trials": 4, "seed": 7}
COMMAND = ["sweep", "--n", "8e2", "--s", "0.9", "1", "--l", "5", "--d-max", "3", "--seed", "7"]


@pytest.fixture
def trial_calls(monkeypatch):
    calls = []

    def record_call(setting, rng, **options):
        calls.append((setting, rng))
        return run_trial(setting, rng, **options)

    monkeypatch.setattr(runner, "run_trial", record_call)
    return calls


def assert_same_rows(table, other):
    """Compare every column except `seconds`."""
    pd.testing.assert_frame_equal(table.drop(columns="seconds"), other.drop(columns="seconds"))


def match_by_class(cascade, network):
    """Match each case whose class is unique in the network."""
    people = pd.Series(network.labels, network.attributes["class"])
    unique = people[~people.index.duplicated(keep=False)].to_dict()
    return dict(zip(cascade.labels, map(unique.get, cascade.attributes["class"]), strict=True))


def raise_error(cascade, network):
    raise ValueError("too hard,\nby far")


def crash_worker(cascade, network):
    psutil.Process().kill()


def crash_worker_once(cascade, network):
    marker_path = Path(os.environ["CRASH_MARKER"])
    if not marker_path.exists():
        marker_path.touch()
        crash_worker(cascade, network)
    return {}
