"""Outbreaks along timestamped contacts."""

import math

import numpy as np
import pytest
from scipy import stats

import diffalign
from diffalign import InputError, Network


def draw_network(seed, n=40, contact_count=1500):
    rng = np.random.default_rng(seed)
    pairs = rng.integers(n, size=(3 * n, 2))[rng.integers(3 * n, size=contact_count)]
    return Network.from_edges(pairs, range(n), contact_times=rng.uniform(0, 1000, contact_count))


@pytest.mark.parametrize("infectious_from", ["onset", "infection"])
@pytest.mark.parametrize("period", [None, 60])
def test_certain_transmission_matches_a_replay_of_the_contacts(infectious_from, period):
    network = draw_network(0)
    timing = {"lag": 20, "infectious_from": infectious_from, "infectious_period": period}
    run = diffalign.simulate(base=network, s=1, q=1, min_size=10, rng=1, **timing)
    starts = run.cascade.attributes["onset"] if infectious_from == "onset" else run.infection_time
    start = dict(zip(run.partner.tolist(), starts, strict=True))
    expected = {run.partner[0]: (-1, run.infection_time[0])}
    pairs = network.edges()[network.contacts.edge].tolist()
    for time, pair in sorted(zip(network.contacts.time, pairs, strict=True)):
        for a, b in (pair, pair[::-1]):
            is_infectious = a in expected and start[a] < time <= start[a] + (period or math.inf)
            if is_infectious and b not in expected:
                expected[b] = (a, time)
    infector = np.append(run.partner, -1)[run.cascade.parent]
    assert (
        dict(zip(run.partner, zip(infector, run.infection_time, strict=True), strict=True))
        == expected
    )


@pytest.mark.parametrize(
    ("durations", "expected"), [(None, [0.3, 0.3]), ((1, 3), [1 - 0.7**0.5, 1 - 0.7**1.5])]
)
@pytest.mark.slow
def test_a_contact_transmits_with_probability_q_scaled_by_its_duration(durations, expected):
    # A perfect matching at the time 100. The pair (0, 1) only sets the start of the range.
    pairs = np.arange(200).reshape(-1, 2)
    network = Network.from_edges(
        pairs,
        range(200),
        contact_times=[0] + [100] * 99,
        contact_durations=durations and np.tile(durations, 50),
    )
    runs = [diffalign.simulate(base=network, s=1, q=0.3, lag=0, rng=seed) for seed in range(500)]
    for parity, probability in enumerate(expected):
        sources = [run for run in runs if run.partner[0] > 1 and run.partner[0] // 2 % 2 == parity]
        transmitted = sum(len(run.cascade) - 1 for run in sources)
        assert stats.binomtest(transmitted, len(sources), probability).pvalue > 0.001


def test_lags_are_gamma_and_onsets_are_rounded_down():
    options = {
        "base": draw_network(1, 400, 8000),
        "lag": 5,
        "lag_shape": 2,
        "min_size": 300,
        "rng": 0,
    }
    exact, rounded = diffalign.simulate(**options), diffalign.simulate(**options, resolution=10)
    onset = exact.cascade.attributes["onset"]
    assert stats.kstest(onset - exact.infection_time, stats.gamma(2, scale=2.5).cdf).pvalue > 0.001
    assert (rounded.cascade.attributes["onset"] == onset // 10 * 10).all()


def test_max_size_keeps_the_first_reported_infections():
    options = {"base": draw_network(2), "lag": 5, "unreported": 0.3, "min_size": 10, "rng": 0}
    whole, part = diffalign.simulate(**options), diffalign.simulate(**options, max_size=10)
    assert sorted(part.infection_time) == sorted(whole.infection_time)[:10]
    assert len(whole.cascade) > 10


def test_the_network_keeps_the_contacts_of_its_own_edges():
    base = draw_network(3)
    run = diffalign.simulate(base=base, s=0.5, lag=1, rng=0)
    graph, base_graph = run.network.to_networkx(), base.to_networkx()
    assert 0 < len(graph.edges) < len(base_graph.edges)
    assert all(graph.edges[pair] == base_graph.edges[pair] for pair in graph.edges)
    assert diffalign.simulate(base=base, rng=0).network.contacts is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 50, "lam": 2, "base": None, "lag": 1}, "needs a base graph with timestamped"),
        ({"lag": 1, "delay": 0.5}, "lag and delay cannot be combined"),
        ({"infectious_period": 3}, "infectious_period has no effect without lag"),
        ({"lag": -1}, "lag must be at least 0"),
    ],
)
def test_invalid_timing_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        diffalign.simulate(**{"base": draw_network(0)} | options)
