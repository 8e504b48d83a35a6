"""The posterior on cascades with no attributes or dates."""

import networkx as nx
import numpy as np
import pytest

import diffalign
from diffalign import Cascade, InputError, Network
from diffalign.aligners.acceptance import select_accepted
from tests.support.posterior import (
    align_run,
    assert_recall_and_precision,
    compute_match_rates,
    simulate_runs,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("search", "n"), [("dense", 300), ("pruned", 1000)])
def test_most_is_matched_and_probabilities_are_calibrated(search, n):
    runs = simulate_runs(5, n)
    results = [align_run(run, search=search) for run in runs]
    assert {result.search for result in results} == {search}
    assert_recall_and_precision(runs, results, 0.6)
    stated = np.concatenate([result.probability for result in results])
    right = np.concatenate(
        [result.top_partner[:, 0] == run.partner for run, result in zip(runs, results, strict=True)]
    )
    for low, high in ((0.2, 0.6), (0.6, 0.9), (0.9, 1.01)):
        band = (low <= stated) & (stated < high)
        assert right[band].mean() == pytest.approx(stated[band].mean(), abs=0.09)
    for result in results:
        assert len(set(result.matches.values())) == len(result.matches)
        assert result.top_probability.sum(axis=1).max() <= 1 + 1e-6


@pytest.mark.parametrize("search", ["dense", "pruned"])
def test_unsolvable_and_unrelated_cascades_get_nothing_and_a_reason(search):
    (hard,), (one, other) = simulate_runs(1, 400, 4, 0.7, 0.7), simulate_runs(2, 400)
    unrelated = diffalign.align(one.cascade, other.network, 2.5, 0.98, 0.9, search=search)
    for result in (align_run(hard, search=search), unrelated):
        assert result.matches == {}
        assert result.probability.mean() < 0.1
        assert "could be identified" in result.notes[0]


@pytest.mark.parametrize("told", [{}, {"s": None}])
def test_a_pruned_search_keeps_its_precision_when_many_edges_are_missing(told):
    runs = simulate_runs(16, 1500, 2, 0.88, 1)
    assert_recall_and_precision(
        runs, [align_run(run, search="pruned", **told) for run in runs], 0.04
    )


def test_vacant_vertices_are_not_filled_by_chance_fits():
    runs = simulate_runs(4, 2300, 2, 0.88, 1)
    assert_recall_and_precision(runs, [align_run(run) for run in runs], 0.04)


def test_missing_edges_are_not_all_taken_for_unreported_cases():
    (run,) = simulate_runs(1, 4000, 2, 0.88, 1)
    assert diffalign.align(run.cascade, run.network).fit.unreported < 0.1


def test_a_walk_that_fills_an_unsolvable_network_is_rejected():
    assert all(
        align_run(run, s=None, q=None).matches == {} for run in simulate_runs(3, 1000, 4, 0.7, 0.7)
    )


def test_cases_stay_listed_when_few_vertices_are_vacant():
    runs = simulate_runs(4, 1000, 2, 1, 1)
    results = [align_run(run) for run in runs]
    assert_recall_and_precision(runs, results, 0.75)
    assert min(result.fit.placed for result in results) > 0.95


def test_a_dense_search_is_affordable_at_ten_thousand():
    (run,) = simulate_runs(1, 10_000)
    assert diffalign.estimate_cost(run.cascade, run.network, search="dense").search == "dense"


def test_threads_change_nothing_where_plans_and_fields_are_shared_among_them():
    (run,) = simulate_runs(1, 3000)
    one, three = align_run(run, threads=1), align_run(run, threads=3)
    assert_recall_and_precision([run], [one], 0.6)
    np.testing.assert_array_equal(one.top_probability, three.top_probability)


@pytest.mark.parametrize("search", ["dense", "pruned"])
def test_a_hub_with_hundreds_of_children_is_found(search):
    base = nx.gnm_random_graph(400, 300, seed=0)
    base.add_edges_from((0, v) for v in range(1, 250))
    run = diffalign.simulate(base=base, rng=0, min_size=300)
    result = align_run(run, search=search)
    hub = run.cascade.labels[run.cascade.child_count.argmax()]
    assert result.best[hub][0] == run.truth[hub] == 0
    assert np.isfinite(result.top_probability).all()


@pytest.mark.parametrize("search", ["dense", "pruned"])
def test_known_matches_come_back_and_spread(search):
    runs, plain, helped = simulate_runs(4, 300, 2.5, 0.85, 0.7), [], []
    for run in runs:
        known = dict(list(run.truth.items())[::10])
        plain.append(align_run(run, search=search))
        helped.append(align_run(run, search=search, known=known))
        assert known.items() <= helped[-1].matches.items()
        assert all(helped[-1].best[u] == (v, 1.0) for u, v in known.items())

    def compute_accuracy(results):
        pairs = zip(runs, results, strict=True)
        return np.concatenate([r.top_partner[:, 0] == run.partner for run, r in pairs]).mean()

    assert compute_accuracy(helped) > compute_accuracy(plain) + 0.15


def test_an_unlikely_known_match_is_still_kept():
    (run,) = simulate_runs(1, 200)
    isolated = int(run.network.degree.argmin())
    result = align_run(run, s=1, q=1, known={0: isolated})
    assert result.matches[0] == isolated
    assert list(result.matches.values()).count(isolated) == 1


def test_a_known_match_that_contradicts_the_rest_gets_a_note():
    (run,) = simulate_runs(1, 300)
    case = run.cascade.labels[run.cascade.child_count.argmax()]
    isolated = run.network.labels[run.network.degree.argmin()]
    notes = [align_run(run, known={case: vertex}).notes for vertex in (run.truth[case], isolated)]
    assert [f"Check the known match of {case}" in " ".join(each) for each in notes] == [False, True]


def test_a_horizon_is_honoured_whether_given_or_not():
    runs = simulate_runs(5, 800, horizon=6)
    given = [align_run(run) for run in runs]
    assert_recall_and_precision(runs, given, 0.2)
    left_out = align_run(runs[0], horizon=None)
    shared = left_out.matches.items() & given[0].matches.items()
    assert len(shared) >= 0.8 * max(len(left_out.matches), len(given[0].matches))
    assert "cut off at depth 6" in left_out.notes[-1]
    as_ended = [align_run(run, horizon=7) for run in runs]
    assert compute_match_rates(runs, as_ended)[0] < compute_match_rates(runs, given)[0]


def test_unreported_leaves_and_unknown_infectors_keep_the_precision():
    runs, rng = simulate_runs(3, 500), np.random.default_rng(0)
    thinned, forests = [], []
    for run in runs:
        tree = run.cascade
        kept = np.flatnonzero((tree.child_count > 0) | (rng.random(len(tree)) > 0.1))
        thinned.append(
            align_run(run, Cascade.from_order(kept, tree.parent, np.array(tree.labels)[kept]))
        )
        broken = np.where(rng.random(len(tree)) < 0.02, -1, tree.parent)
        forests.append(align_run(run, Cascade.from_parents(broken, tree.labels)))
    assert_recall_and_precision(runs, thinned, 0.5)
    assert_recall_and_precision(runs, forests, 0.35)


def test_estimated_parameters_do_as_well_as_true_ones():
    runs = simulate_runs(3, 600)
    estimated = [diffalign.align(run.cascade, run.network) for run in runs]
    assert_recall_and_precision(
        runs, estimated, 0.9 * compute_match_rates(runs, map(align_run, runs))[0]
    )
    for result in estimated:
        assert result.problem.s == pytest.approx(0.98, abs=0.02)
        assert result.problem.q == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("q", [0.5, 0.9])
@pytest.mark.parametrize("base", ["erdos-renyi", "community"])
def test_q_is_read_from_the_growth_of_the_cascade(base, q):
    (run,) = simulate_runs(1, 20_000, 4, 0.9, q, base=base)
    assert diffalign.estimate_parameters(run.cascade, run.network).q == pytest.approx(q, abs=0.04)


def test_an_s_that_the_data_contradict_is_lowered():
    (run,) = simulate_runs(1, 600, 2.2, 0.9, 0.95, classes=4)
    result = align_run(run, s=0.995)
    assert 0.85 < result.fit.s < 0.975
    assert any("contradict s" in note for note in result.notes)


def test_twins_gain_nothing_from_labels_that_equal_the_truth():
    # Every vertex of a random tree gets two twin leaves, and both graphs use the same labels.
    spine = np.array([-1, *np.random.default_rng(0).integers(np.arange(1, 150))])
    parent = np.concatenate([spine, np.repeat(np.arange(150), 2)])
    cascade = Cascade.from_parents(parent, range(450))
    network = Network.from_edges(np.column_stack([parent, range(450)])[1:], range(450))
    result = diffalign.align(cascade, network, 2, 1, 1, error_rate=0.6, horizon=cascade.height + 1)
    twins = [u == v for u, v in result.matches.items() if u >= 150]
    assert len(twins) > 100
    assert np.mean(twins) < 0.6


def test_acceptance_spends_the_error_budget_and_no_more():
    partner, probability = np.array([4, 5, 5, 6, 7, 8]), np.array([1, 0.99, 0.95, 0.85, 0.7, 1])
    known = np.array([False] * 5 + [True])
    assert select_accepted(partner, probability, known, 0.06).tolist() == [1, 1, 0, 1, 0, 1]
    assert select_accepted(partner, probability, known, 0.05).tolist() == [1, 1, 0, 0, 0, 1]


def test_the_table_lists_candidates_in_order():
    (run,) = simulate_runs(1, 200)
    result = align_run(run, top_k=3)
    for row in result.to_frame().itertuples():
        assert result.top(row.vertex) == [result.best[row.vertex], *row.runners_up]
        probabilities = [probability for _, probability in result.top(row.vertex)]
        assert probabilities == sorted(probabilities, reverse=True)
        assert row.match == result.matches.get(row.vertex)


def test_small_and_star_like_cascades_are_called_so():
    (run,) = simulate_runs(1, 300)
    star = nx.DiGraph((0, v) for v in range(1, 100))
    assert "too small" in align_run(run, run.cascade.truncate(1), horizon=1).notes[0]
    assert "star-like" in diffalign.align(star, run.network).notes[0]


def test_swapped_inputs_are_refused():
    with pytest.raises(InputError, match="swapped"):
        diffalign.align(nx.path_graph(9, nx.DiGraph), nx.path_graph(5))


def test_a_pruned_search_accepts_no_false_start_at_high_degree():
    runs = simulate_runs(2, 600, 9, 1, 1)
    assert [align_run(run, search="pruned").matches for run in runs] == [{}, {}]


def test_among_triangles_it_starts_from_the_source():
    runs = simulate_runs(4, 300, 3.5, base="small-world")
    results = [align_run(run) for run in runs]
    assert "source" in {result.fit.start for result in results}
    assert_recall_and_precision(runs, results, 0.25)


def test_a_pruned_search_from_a_source_accepts_nothing_until_most_cases_are_resolved():
    one, other = simulate_runs(2, 400, 7, base="geometric", min_size=200)
    result = diffalign.align(one.cascade, other.network, search="pruned")
    assert result.matches == {}
    assert result.probability.mean() < 0.02


def test_a_poorer_fit_from_another_source_is_no_alternative():
    results = [align_run(run) for run in simulate_runs(4, 600, 4, base="geometric", min_size=100)]
    assert sum(result.fit.rivals > 0 for result in results) <= 1


def test_a_dense_network_is_not_told_that_it_shares_too_few_edges():
    (run,) = simulate_runs(1, 300, 10, 1, 0.25)
    assert "too dense for shape alone" in diffalign.align(run.cascade, run.network).notes[0]


def test_two_cascades_among_the_same_people_are_called_so():
    one, other = simulate_runs(2, 300, 6, 1, 0.6)
    small, large = sorted((one.cascade, other.cascade), key=len)
    result = diffalign.align(small, large.to_networkx().to_undirected())
    assert "like a second cascade" in result.notes[0]
