"""What every method promises."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import diffalign
from diffalign import InputError, LimitError

MODEL = {"lam": 2.5, "s": 0.98, "q": 0.9}
OPTIONS = {"published": {"l": 5, "log_threshold": 2}, "finite-size": {}, "posterior": {}}
every_method = pytest.mark.parametrize("method", OPTIONS)


@pytest.fixture(scope="module")
def run():
    return diffalign.simulate(n=800, **MODEL, rng=0, min_size=100)


def align(run, method, **options):
    return diffalign.align(
        run.cascade, run.network, **MODEL, method=method, **{**OPTIONS[method], **options}
    )


@every_method
@pytest.mark.slow
def test_the_score_follows_the_candidate_sets(run, method):
    result = align(run, method)
    score = result.score(run.truth)
    for label, status in score.by_vertex.items():
        found = result.candidates.get(label)
        expected = "correct" if found == {run.truth[label]} else "wrong" if found else "missing"
        assert status == ("not attempted" if found is None else expected)
    assert score.correct > 0
    assert score.correct + score.missing + score.wrong == len(result.candidates)
    assert score.by_depth["correct"].sum() == score.correct
    assert result.matches == {u: min(M) for u, M in result.candidates.items() if len(M) == 1}


@every_method
def test_every_form_of_input_gives_the_same_matches(run, method):
    matches = align(run, method).matches
    tree = nx.relabel_nodes(run.cascade.to_networkx(), lambda u: ("case", u))
    named = nx.relabel_nodes(run.network.to_networkx(), lambda v: f"v{v}")
    for network, name in ((named, "v{}".format), (run.network.to_scipy(), int)):
        result = diffalign.align(tree, network, **MODEL, method=method, **OPTIONS[method])
        assert result.matches == {("case", u): name(v) for u, v in matches.items()}


def test_tables_and_lists_of_pairs_give_the_same_matches(run):
    tree = nx.relabel_nodes(run.cascade.to_networkx(), lambda case: case + 100)
    graph = run.network.to_networkx()
    graph.remove_nodes_from(list(nx.isolates(graph)))
    options = {**MODEL, "method": "finite-size"}
    matches = diffalign.align(tree, graph, **options).matches
    assert matches
    reversed_table = pd.DataFrame([edge[::-1] for edge in tree.edges], columns=["case", "infector"])
    for cascade, network in (
        (reversed_table, nx.to_pandas_edgelist(graph)),
        (list(tree.edges), graph.edges(data=True)),
        (np.array(tree.edges), iter(graph.edges)),
    ):
        result = diffalign.align(cascade, network, **options)
        assert result.matches == matches
        assert set(result.notes) >= {*result.cascade.notes, *result.network.notes} != set()


@pytest.mark.parametrize("method", [*OPTIONS, "a function"])
def test_every_method_explains_a_pair_by_label_or_by_position(run, method):
    if method in OPTIONS:
        result = align(run, method)
    else:
        result = diffalign.align(run.cascade, run.network, **MODEL, method=lambda *_: run.truth)
    case, vertex = list(result.matches.items())[-1]
    u, v = run.cascade.position[case], run.network.position[vertex]
    for explanation in (
        result.explain(u),
        result.explain(u, v),
        result.explain(case=case, vertex=vertex),
    ):
        assert (explanation.u, explanation.v, explanation.case, explanation.vertex) == (
            u,
            v,
            case,
            vertex,
        )
        assert explanation.probability == (result.best and result.best[case][1])
        assert explanation.sentence in repr(explanation)
        assert explanation.links
        for link in explanation.links:
            assert explanation.cascade_view.vertex[link.cascade_node] == link.u
            assert explanation.network_view.vertex[link.network_node] == link.v
    assert result.explain(u, (v + 1) % run.n).sentence != explanation.sentence
    for bad in ({}, {"case": "nobody"}, {"u": u, "case": case}, {"u": u, "vertex": []}):
        with pytest.raises(InputError):
            result.explain(**bad)


def test_a_case_with_no_partner_is_explained_too():
    tree = nx.DiGraph([("a", "b")])
    explanation = diffalign.align(tree, nx.path_graph(3), 2, 1, 1, method=lambda *_: {}).explain(
        "b"
    )
    assert (explanation.case, explanation.vertex, explanation.network_view) == ("b", None, None)
    assert "left out" in explanation.sentence


def test_published_says_which_l_it_used(run):
    (note,) = [note for note in align(run, "published", l=3).notes if "l = 3" in note]
    assert "l = 2 at n = 800" in note
    assert not any("paper's own" in note for note in align(run, "published", l=2).notes)


def test_an_empty_result_names_the_obstacle():
    run = diffalign.simulate(300, 4, 0.5, 0.9, rng=0, min_size=100)
    result = diffalign.align(run.cascade, run.network, 4, 0.5, 0.9, method="finite-size", l=2)
    assert "Otter" in result.notes[-1]


@every_method
def test_results_are_independent_of_threads(run, method):
    assert align(run, method, threads=1).candidates == align(run, method, threads=3).candidates


@every_method
def test_progress_rises_to_one_and_can_cancel(run, method):
    seen = []
    align(run, method, progress=seen.append)
    assert seen[0] < seen[-1] == 1
    assert seen == pytest.approx(sorted(seen))

    def cancel(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        align(run, method, progress=cancel)


@every_method
@pytest.mark.parametrize("network", [nx.empty_graph(5), nx.cycle_graph(5), nx.complete_graph(5)])
@pytest.mark.parametrize("tree", [nx.empty_graph(1, nx.DiGraph), nx.DiGraph([(0, 1), (0, 2)])])
def test_symmetric_inputs_match_nothing(method, tree, network):
    assert diffalign.align(tree, network, 2, 1, 1, method=method).matches == {}


@every_method
def test_labels_stay_text_in_a_notebook(run, method):
    tree = nx.relabel_nodes(run.cascade.to_networkx(), {0: "<b>x</b>"})
    result = diffalign.align(tree, run.network, **MODEL, method=method, **OPTIONS[method])
    assert "&lt;b&gt;x" in result._repr_html_()
    assert list(result.to_frame()["vertex"]) == list(result.cascade.labels)
    assert method in repr(result)


def test_a_partial_truth_scores_only_what_it_names(run):
    result = align(run, "posterior")
    assert result.score({0: run.truth[0]}).attempted == 1
    with pytest.raises(InputError, match="names no vertex"):
        result.score({"0": 1})


def test_unknown_ids_in_the_truth_are_counted_and_not_scored(run):
    result = align(run, "posterior")
    case = next(iter(result.matches))
    score = result.score(run.truth | {case: "nobody", "no case": 1})
    assert (score.unknown_cases, score.unknown_vertices) == (1, 1)
    assert score.by_vertex[case] == "no truth"
    with pytest.raises(InputError, match="no vertex of the network"):
        result.score({case: "nobody"})


def test_best_guesses_count_whether_accepted_or_not(run):
    result = align(run, "posterior", error_rate=0.001)
    score = result.score(run.truth)
    right = sum(result.best[case][0] == vertex for case, vertex in run.truth.items())
    assert score.guessed_right == right > score.correct


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"lam": float("nan")}, "lam"),
        ({"s": 1.1}, "s must"),
        ({"q": 0}, "q must"),
        ({"l": 0}, "l must"),
        ({"d_max": -1}, "d_max"),
        ({"method": "best"}, "method"),
        ({"error_rate": 2}, "error_rate"),
        ({"log_threshold": float("nan")}, "log_threshold"),
        ({"horizon": 1}, "horizon is 1"),
        ({"known": {"nobody": 1}}, "'nobody'"),
        ({"known": {0: "nobody"}}, "'nobody'"),
        ({"known": [(0, 1)]}, "known must be a dictionary"),
        ({"known": {0: {1, 2}}}, "not in the network"),
        ({"criteria": 3}, "criteria must be a tuple"),
        ({"s": 1e-300, "q": 1e-300}, "s must be at least"),
        ({"lam": 1e300}, "lam must be at most"),
        ({"l": 10**400}, "l must"),
        ({"progress": True}, "progress must"),
        ({"attributes": 3}, "attributes must name"),
        ({"time": ["onset"]}, "time must name"),
    ],
)
def test_bad_options_are_refused_by_name(run, change, named):
    for entry in (diffalign.align, diffalign.estimate_cost):
        with pytest.raises(InputError, match=named):
            entry(run.cascade, run.network, **{**MODEL, **change})


def test_estimate_cost_takes_the_arguments_of_align_and_no_others(run):
    assert diffalign.estimate_cost(run.cascade, run.network, progress=print).seconds > 0
    with pytest.raises(InputError, match="'colour'"):
        diffalign.estimate_cost(run.cascade, run.network, colour=1)


@every_method
def test_the_notes_say_whether_attributes_were_used(method):
    run = diffalign.simulate(200, **MODEL, rng=0, min_size=50, classes=4)
    result = align(run, method)
    (note,) = [note for note in result.notes if "class" in note]
    assert ("shape alone" in note) != result.aligner.uses("attributes")
    if not result.aligner.uses("attributes"):
        assert result.candidates == align(run, method, attributes=()).candidates


def test_two_known_matches_cannot_share_a_partner(run):
    first, second = run.cascade.labels[:2]
    with pytest.raises(InputError, match=f"both {first} and {second} to 7"):
        align(run, "posterior", known={first: 7, second: 7})


def test_work_past_the_limit_is_refused():
    run = diffalign.simulate(100_000, **MODEL, rng=1, min_size=1000)
    with pytest.raises(LimitError, match="Lower n"):
        align(run, "posterior", search="dense")


def test_an_interrupt_wrapped_by_numba_is_unwrapped(run):
    def raise_wrapped_interrupt(_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt):
        align(run, "posterior", progress=raise_wrapped_interrupt)


def test_a_refusal_of_real_data_does_not_advise_lowering_n(run, monkeypatch):
    monkeypatch.setattr("diffalign.aligners.api.MAX_SECONDS", 0)
    with pytest.raises(diffalign.LimitError, match=r"lower l or d_max.*weakest contacts") as error:
        diffalign.estimate_cost(run.cascade, run.network, method="finite-size")
    assert "Lower n" not in str(error.value)


def test_an_unknown_keyword_is_a_type_error(run):
    with pytest.raises(TypeError, match="'error_rat'"):
        align(run, "posterior", error_rat=0.1)
