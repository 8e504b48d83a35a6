"""Sweeps of a user's own functions, and on a user's own graph."""

import threading
from pathlib import Path

import networkx as nx
import pytest

import diffalign
from diffalign import InputError, cli
from diffalign.experiments.sweeps import read_sweep, summarize
from tests.support.sweeps import (
    assert_same_rows,
    crash_worker,
    crash_worker_once,
    match_by_class,
    raise_error,
)

AXES = {"n": 60, "classes": 200, "l": 3, "trials": 3}
FLAGS = ["--n", "60", "--classes", "200", "--l", "3", "--trials", "3"]


@pytest.mark.slow
def test_failing_custom_methods_do_not_abort_sweep(tmp_path, monkeypatch):
    monkeypatch.setenv("CRASH_MARKER", str(tmp_path / "died"))

    def return_list(cascade, network):
        return [len(tmp_path.name)]

    methods = [match_by_class, raise_error, return_list, crash_worker_once, crash_worker]
    table = diffalign.sweep(**AXES | {"trials": 1}, method=methods, workers=2)
    assert table["method"].tolist() == [method.__name__ for method in methods]
    assert_same_rows(
        table[:1], diffalign.sweep(**AXES | {"trials": 1}, method=match_by_class, workers=1)
    )
    assert table["correct"][0] > table["wrong"][0] == 0
    assert table["refused"][1].endswith("of sweeps.py: too hard, by far")
    assert "returned a list" in table["refused"][2]
    assert ((tmp_path / "died").exists(), table["refused"][3]) == (True, "")
    assert "The worker died" in table["refused"][4]


def test_unpicklable_method_needs_single_worker():
    lock = threading.Lock()

    def use_lock(cascade, network):
        with lock:
            return {}

    with pytest.raises(InputError, match="use_lock cannot be sent to a worker"):
        diffalign.sweep(**AXES, method=use_lock, workers=2)
    assert diffalign.sweep(**AXES, method=use_lock, workers=1)["missing"].all()


def test_duplicate_method_names_are_rejected():
    with pytest.raises(InputError, match="Two different methods"):
        diffalign.sweep(**AXES, method=[lambda *_: {}, lambda *_: {}])


def test_repeat_does_not_import_method_from_file(tmp_path, capsys):
    first, again = (str(tmp_path / name) for name in ("a.csv", "b.csv"))
    method_flags = ["--method", "tests.support.sweeps:match_by_class", "--workers", "1"]
    assert (
        cli.main(["sweep", *FLAGS, *method_flags, "--method", "finite-size", "--out", first]) == 0
    )
    assert "match_by_class" in capsys.readouterr().out
    assert cli.main(["sweep", "--repeat", first, "--out", again]) == 2
    assert "Give it again with --method" in capsys.readouterr().err
    assert cli.main(["sweep", "--repeat", first, "--out", again, *method_flags]) == 0
    assert_same_rows(read_sweep(again), read_sweep(first))


def test_graph_base_sets_n_and_lam():
    graph = nx.karate_club_graph()
    table = diffalign.sweep(base=graph, s=[0.5, 1], l=3, weight=[None, "weight"], trials=2)
    assert set(table["n"]) == {34}
    assert sorted(set(table["lam"])) == pytest.approx([78 / 34, 156 / 34], rel=1e-5)
    assert table["base"].str.fullmatch("Zachary-s-Karate-Club#[0-9a-f]{8}").all()
    assert (len(summarize(table)), set(table["refused"])) == (4, {""})
    bases = [graph, "geometric", nx.to_scipy_sparse_array(graph)]
    assert diffalign.sweep(base=bases, n=[50, 60], l=3, trials=1)["n"].tolist() == [34, 50, 34, 60]
    with pytest.raises(InputError, match="sets n and lam"):
        diffalign.sweep(base=graph, n=100)


def test_file_records_graph_digest(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    edges = [f"{a},{b}" for a, b in nx.karate_club_graph().edges]
    Path("club.csv").write_text("\n".join(edges))
    arguments = ["sweep", "--base", "club.csv", "--l", "3"]
    assert cli.main([*arguments, "--trials", "1"]) == cli.main([*arguments, "--trials", "2"]) == 0
    assert cli.main(["sweep", "--repeat", "sweep.csv", "--base", "club.csv", "--out", "b.csv"]) == 0
    assert_same_rows(read_sweep("b.csv"), read_sweep("sweep.csv"))
    assert cli.main([*arguments, "--summary", "club.csv", "--force"]) == 2

    Path("club.csv").write_text("\n".join([*edges[1:], "0,33"]))
    assert cli.main([*arguments, "--trials", "2"]) == 2
    assert "not in this sweep" in capsys.readouterr().err
