"""Timestamped contacts on a `Network`."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta

import networkx as nx
import numpy as np
import pytest

from diffalign import InputError, Network
from diffalign.model.network import as_network


def get_contacts_by_pair(network):
    contacts = network.contacts
    durations = [None] * len(contacts) if contacts.duration is None else contacts.duration.tolist()
    by_pair = defaultdict(list)
    pairs = network.edges()[contacts.edge].tolist()
    for (a, b), time, duration in zip(pairs, contacts.time.tolist(), durations, strict=True):
        by_pair[network.labels[a], network.labels[b]].append((time, duration))
    return by_pair


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    time = np.where(rng.random(200) < 0.2, np.nan, rng.permutation(200))
    return rng.integers(15, size=(200, 2)), time, rng.random(200)


@pytest.fixture
def network(rows):
    edges, time, duration = rows
    return Network.from_edges(edges, range(15), contact_times=time, contact_durations=duration)


def test_contacts_are_grouped_by_pair_and_sorted_by_time(rows, network):
    expected = defaultdict(list)
    for (a, b), time, duration in zip(*rows, strict=True):
        if a != b and not np.isnan(time):
            expected[min(a, b), max(a, b)].append((time, duration))
    assert get_contacts_by_pair(network) == {pair: sorted(each) for pair, each in expected.items()}
    assert network.edge_count > len(expected)
    directed = np.column_stack([network.tail, network.neighbour])
    assert (network.edges()[network.edge_index] == np.sort(directed)).all()


def test_select_edges_keeps_their_contacts(network):
    is_kept = np.arange(network.edge_count) % 3 == 0
    subgraph, kept = as_network(network.select_edges(is_kept)), network.edges()[is_kept].tolist()
    assert subgraph.edges().tolist() == kept
    expected = {k: v for k, v in get_contacts_by_pair(network).items() if list(k) in kept}
    assert get_contacts_by_pair(subgraph) == expected


def test_contacts_round_trip_through_networkx(network):
    copy = as_network(network.to_networkx())
    assert get_contacts_by_pair(copy) == get_contacts_by_pair(network)
    assert (copy.edge_count, copy.edge_attributes) == (network.edge_count, {})


@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
def test_a_multigraph_keeps_timestamps_and_sums_weights(kind):
    graph = kind([("b", "a", {"t": 9, "minutes": 1}), ("a", "b", {"t": 4, "minutes": 2})])
    graph.add_edges_from([("a", "a", {"t": 1}), ("b", "c", {})])
    network = as_network(graph)
    assert get_contacts_by_pair(network) == {("a", "b"): [(4, None), (9, None)]}
    assert (list(network.edge_attributes), network.edge_attributes["minutes"][0]) == (
        ["minutes"],
        3,
    )


@pytest.mark.parametrize("convert", [lambda time: time, datetime.isoformat])
def test_a_start_and_an_end_give_a_duration_in_seconds(convert):
    start = datetime(2024, 3, 1, 9)
    record = {"start": convert(start), "end": convert(start + timedelta(minutes=5))}
    assert get_contacts_by_pair(as_network(nx.Graph([(0, 1, record)]))) == {(0, 1): [(start, 300)]}


def test_an_attribute_chosen_as_the_weight_is_not_a_timestamp():
    network = as_network(nx.Graph([(0, 1, {"time": 30})]), weight="time")
    assert (network.contacts, list(network.edge_attributes)) == (None, ["time"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"contact_times": [1, 2]}, "'time' has 2 values"),
        ({"contact_times": ["noon"]}, "'time' has 'noon'"),
        ({"contact_times": [1], "contact_durations": [-1]}, "at least 0, not -1"),
        ({"contact_times": [1], "contact_durations": ["long"]}, "durations must be numbers"),
    ],
)
def test_invalid_contacts_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Network.from_edges([(0, 1)], "ab", **options)


def test_unsorted_contacts_are_refused(network):
    contacts = replace(network.contacts, time=network.contacts.time[::-1])
    with pytest.raises(InputError, match="sorted by edge and time"):
        as_network(replace(network, contacts=contacts))
