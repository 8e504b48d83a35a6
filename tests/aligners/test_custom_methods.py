"""Any function is a method."""

import inspect
import json
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import diffalign
from diffalign import InputError, MethodError, cli
from diffalign.aligners.methods import as_method, index_by_name, load_method
from diffalign.examples import faq

MODEL = (2.5, 0.98, 0.9)


@pytest.fixture(scope="module")
def run():
    return diffalign.simulate(200, *MODEL, rng=0, min_size=50)


def align(run, method, **options):
    return diffalign.align(run.cascade, run.network, *MODEL, method=method, **options)


@pytest.fixture
def module_directory(tmp_path, monkeypatch):
    """A user's module_directory, with their own module in it."""
    (tmp_path / "own_aligners.py").write_text(
        "number = 3\ndef first(cascade, network):\n"
        "    return {cascade.labels[0]: network.labels[0]}\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("own_aligners", None)


@pytest.mark.parametrize("form", [dict, partial(pd.Series, dtype=object)])
def test_a_function_is_scored_like_any_method(run, form):
    a, b, c, d = run.cascade.labels[:4]

    def mine(cascade, network):
        """Three guesses."""
        return form({a: run.truth[a], b: run.truth[b], c: run.truth[a], d: None})

    result = align(run, mine)
    score = result.score(run.truth)
    assert (score.correct, score.wrong, score.missing) == (2, 1, len(run.cascade) - 3)
    assert (result.method, result.aligner.summary) == ("mine", "Three guesses.")
    assert list(result.to_frame()["reason"][2:4]) == ["matched by mine", "left out by mine"]


def test_the_example_in_the_docs_is_the_one_that_ships():
    page = Path(__file__).parents[2] / "docs" / "own-method.md"
    assert inspect.getsource(faq) in page.read_text(encoding="utf-8")


def test_the_example_keeps_far_more_edges_than_chance(run):
    matches, graph = align(run, faq).matches, run.network.to_networkx()
    links = run.cascade.to_networkx().edges
    assert len(set(matches.values())) == len(run.cascade)
    assert sum(graph.has_edge(matches[a], matches[b]) for a, b in links) > len(links) / 3


def test_a_function_cannot_change_the_callers_data(run):
    def mutate_input(cascade, network):
        cascade.parent[:] = -1
        network.to_scipy().indices[:] = 0
        return {}

    before = run.cascade.parent.tolist(), run.network.neighbour.tolist()
    align(run, mutate_input)
    assert (run.cascade.parent.tolist(), run.network.neighbour.tolist()) == before


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda c, n: 1 / 0, r"ZeroDivisionError at line \d+ of test_custom_methods.py"),
        (lambda c, n: sys.exit(1), "SystemExit"),
        (lambda c: {}, "takes 1 positional argument"),
        (lambda c, n: None, "returned None"),
        (lambda c, n: [1, 2], "returned a list"),
        (lambda c, n: {"nobody": 1}, "'nobody', which is not in the cascade"),
        (lambda c, n: {c.labels[0]: -1}, "-1, which is not in the network"),
        (lambda c, n: {c.labels[0]: [1]}, "not in the network"),
        (lambda c, n: {c.labels[0]: {1: 0.7, 2: 0.7}}, "sum to 1.4"),
        (lambda c, n: {c.labels[0]: {1: float("nan")}}, "nan, which is not from 0 to 1"),
        (lambda c, n: {c.labels[0]: {1: 0.5}, c.labels[1]: 2}, "2 with no probability"),
    ],
)
def test_a_function_that_fails_gets_a_clear_message(run, function, cause):
    with pytest.raises(MethodError, match=f"^The method lambda .*{cause}"):
        align(run, function)


def test_options_that_a_function_never_sees_are_noted(run):
    case = run.cascade.labels[0]
    result = align(run, lambda c, n: {}, known={case: run.truth[case]})
    assert result.matches == {}
    assert result.notes[0].endswith("had no effect: known.")


def test_methods_cannot_share_a_name():
    def posterior(cascade, network): ...

    with pytest.raises(InputError, match="name of a built-in"):
        as_method(posterior)
    with pytest.raises(InputError, match="Two different methods are called lambda"):
        index_by_name([lambda c, n: {}, lambda c, n: {}])
    assert list(index_by_name(["posterior", max, max])) == ["posterior", "max"]


def test_a_name_alone_never_imports(module_directory):
    with pytest.raises(InputError, match="must be one of"):
        as_method("own_aligners:first")
    assert "own_aligners" not in sys.modules


@pytest.mark.parametrize("address", ["own_aligners:first", "own_aligners.py:first"])
def test_the_command_line_takes_a_functions_address(module_directory, address, capsys):
    assert cli.main(["simulate", "--n", "200", "--method", address, "--json"]) == 0
    assert load_method(address).import_path == address
    report = json.loads(capsys.readouterr().out)
    assert (report["method"], report["correct"] + report["wrong"]) == ("first", 1)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("nowhere:first", "No module named 'nowhere'"),
        ("own_aligners:second", "no attribute 'second'"),
        ("own_aligners:number", "not a function"),
        ("first", "as module:function"),
    ],
)
def test_a_bad_address_is_refused(module_directory, address, cause):
    with pytest.raises(InputError, match=cause):
        load_method(address)


def test_a_loaded_method_runs_in_a_process_that_started_elsewhere(module_directory):
    code = (
        "import pickle, sys, types; both = types.SimpleNamespace(labels='a');"
        "print(pickle.load(sys.stdin.buffer).function(both, both))"
    )
    sent = pickle.dumps(load_method("own_aligners:first"))
    root = diffalign.__path__[0] + "/.."
    printed = subprocess.check_output([sys.executable, "-c", code], input=sent, cwd=root)
    assert printed.strip() == b"{'a': 'a'}"


def test_a_function_receives_the_arguments_that_it_requires(run):
    received = []

    def record(cascade, network, lam, known, s=7, *, q):
        received.append((lam, s, q, known))
        return known

    known = run.draw_known_matches(2)
    result = align(run, record, known=known)
    align(run, partial(record, q=0.1))
    assert received == [(2.5, 7, 0.9, known), (2.5, 7, 0.1, {})]
    assert (result.matches, result.notes) == (known, ())


def test_probabilities_are_accepted_at_the_error_rate(run):
    a, b, c, d = run.cascade.labels[:4]

    def guess(cascade, network):
        return {a: {1: 0.01, 0: 0.99}, b: {2: 0.8}, c: pd.Series({0: 0.9}), d: {}}

    result = align(run, guess)
    assert result.matches == {a: 0}
    assert align(run, guess, error_rate=0.11).matches == {a: 0, b: 2}
    assert (result.top(a), result.best[b], result.best[d]) == (
        [(0, 0.99), (1, 0.01)],
        (2, 0.8),
        (None, 0),
    )
    assert result.aligner.gives_probabilities
    assert result.explain(case=b).probability == 0.8
    assert list(result.to_frame(3)["probability"]) == [0.99, 0.8, 0.9]
