"""The posterior with contact timestamps, and with many cascades over the same people."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import diffalign
from diffalign import Cascade, Network
from diffalign.model.town import invented_outbreak
from tests.support.contacts import DAY, map_onsets, redraw_contact_times, simulate_timed_runs
from tests.support.posterior import (
    SEED,
    align_with_estimates,
    assert_recall_and_precision,
    compute_match_rates,
)


@pytest.mark.parametrize("infectious_from", ["onset", "infection"])
def test_timestamps_identify_cases_and_give_the_lag(infectious_from):
    runs = simulate_timed_runs(4, infectious_from=infectious_from)
    results = align_with_estimates(runs)
    assert_recall_and_precision(runs, results, 0.85)
    fits = [result.fit.contacts for result in results]
    assert np.mean([fit.lag for fit in fits]) == pytest.approx(3600, rel=0.15)
    assert np.mean([fit.beta for fit in fits]) == pytest.approx(0.3, abs=0.1)
    assert align_with_estimates(runs[:1], contact_time=False)[0].matches == {}


@pytest.mark.parametrize("shift", [9 * DAY, -123_456])
def test_shifted_onsets_give_the_offset(shift):
    runs = simulate_timed_runs(2)
    results = [
        diffalign.align(map_onsets(run.cascade, lambda t: t + shift), run.network) for run in runs
    ]
    assert_recall_and_precision(runs, results, 0.85)
    for result in results:
        fit = result.fit.contacts
        assert fit.offset + fit.lag == pytest.approx(shift + 3600, abs=900)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [1, 16])
def test_unrelated_timestamps_leave_the_untimed_result(classes):
    for index, run in enumerate(simulate_timed_runs(2, classes=classes)):
        network = redraw_contact_times(run.network, index)
        result = diffalign.align(run.cascade, network)
        untimed = diffalign.align(run.cascade, network, contact_time=False)
        assert result.fit.contacts is None
        np.testing.assert_array_equal(result.top_probability, untimed.top_probability)
        assert any("no better than shifted times" in note for note in result.notes)


def test_explanation_names_the_transmitting_contact():
    (run,) = simulate_timed_runs(1)
    result = diffalign.align(run.cascade, run.network)
    contacts = {u: result.explain(u).contact for u in range(len(run.cascade))}
    assert contacts[0] is None
    correct = [
        u
        for u, contact in contacts.items()
        if contact
        and contact.time == run.infection_time[u]
        and contact.infector == run.partner[run.cascade.parent[u]]
    ]
    assert len(correct) > 0.75 * len(run.cascade)
    bits = result.evidence_at(correct[0])
    assert bits["timing"] > 3
    probability = 2 ** sum(bits.values()) / len(run.network)
    assert probability == pytest.approx(result.probability[correct[0]])


def test_blank_and_wrong_onsets_leave_the_rest_identifiable():
    runs, rng = simulate_timed_runs(4), np.random.default_rng(SEED)

    def corrupt(onset):
        draw = rng.random(len(onset))
        return np.where(draw < 0.1, np.nan, np.where(draw < 0.15, onset + DAY, onset))

    results = [diffalign.align(map_onsets(run.cascade, corrupt), run.network) for run in runs]
    assert_recall_and_precision(runs, results, 0.7)


def test_five_cases_are_identified_by_their_timestamps():
    runs = simulate_timed_runs(6, lag=300, min_size=5, max_size=5)
    assert compute_match_rates(runs, align_with_estimates(runs))[0] > 0.6


def test_known_matches_are_kept_with_timestamps():
    (run,) = simulate_timed_runs(1)
    known = {run.cascade.labels[-1]: int(np.setdiff1d(range(200), run.partner)[0])}
    result = diffalign.align(run.cascade, run.network, known=known)
    assert known.items() <= result.matches.items()
    assert result.score(run.truth).correct > 35


@pytest.mark.slow
def test_dated_contacts_with_durations_help_in_the_town():
    runs = [invented_outbreak(400, 80, timestamps=True, rng=SEED + i) for i in range(3)]
    results = align_with_estimates(runs)
    assert_recall_and_precision(runs, results, 0.8)
    assert np.mean([result.fit.contacts.lag for result in results]) == pytest.approx(1, abs=0.3)
    times = [contact.time for u in range(20) if (contact := results[0].explain(u).contact)]
    assert times
    assert np.isin(times, runs[0].network.contacts.time).all()


@pytest.mark.parametrize(
    ("parent", "onset", "times"),
    [
        ([-1], [5.0], [1, 2, 3]),
        ([-1, -1], [5.0, 6], [1, 2, 3]),
        ([-1, 0], [5.0, 5], [4, 4, 4]),
        ([-1, 0, 0], [5.0, np.nan, np.nan], [1, 2, 3]),
        ([-1, 0, 1], [9.0, 5, 1], [1, 5, 9]),
        ([-1, 0, 1], [0.0, 1e9, 2e9], [1, 2, 3]),
    ],
    ids=["one case", "no links", "one instant", "one onset", "reversed", "other unit"],
)
def test_degenerate_timings_give_finite_probabilities(parent, onset, times):
    cascade = Cascade(np.array(parent), range(len(parent)), (), {"t": np.array(onset)}, "t")
    network = Network.from_edges([(0, 1), (1, 2), (2, 3)], range(5), contact_times=times)
    result = diffalign.align(cascade, network)
    assert np.isfinite(result.top_probability).all()
    assert result.matches == {}


def simulate_unions(count, **options):
    model = {"classes": 2, "cascades": 50, "min_size": 4, "max_size": 10}
    return [
        diffalign.simulate(150, 3, 0.95, 0.4, rng=SEED + i, **model | options) for i in range(count)
    ]


@pytest.mark.slow
def test_many_cascades_identify_more_than_their_spanning_forest():
    runs = simulate_unions(3)
    forests = [
        diffalign.align(
            Cascade(run.cascade.parent, run.cascade.labels, (), run.cascade.attributes), run.network
        )
        for run in runs
    ]
    forest_recall = compute_match_rates(runs, forests)[0]
    assert_recall_and_precision(runs, align_with_estimates(runs), max(forest_recall + 0.05, 0.75))


@pytest.mark.slow
def test_union_on_an_unrelated_network_gives_nothing():
    run, other = simulate_unions(2)
    clustered = Network.from_edges(nx.powerlaw_cluster_graph(150, 2, 0.6, SEED).edges, range(150))
    for network in (other.network, replace(clustered, attributes=other.network.attributes)):
        assert diffalign.align(run.cascade, network).matches == {}


@pytest.mark.slow
def test_union_on_two_copies_of_a_network_shares_the_probability():
    (run,) = simulate_unions(1)
    graph = run.network.to_networkx()
    result = diffalign.align(run.cascade, nx.disjoint_union(graph, graph))
    assert result.matches == {}
    assert 0.4 < np.median(result.probability) < 0.6


def test_union_uses_contact_timestamps():
    runs = simulate_timed_runs(2, cascades=12, min_size=4, max_size=6)
    results = align_with_estimates(runs)
    assert all(result.fit.contacts for result in results)
    assert_recall_and_precision(runs, results, 0.8)
