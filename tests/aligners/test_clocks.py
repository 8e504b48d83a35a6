"""Onsets and contact times reach an aligner on one clock."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from diffalign import Cascade, InputError, Network
from diffalign.aligners.api import build_problem
from diffalign.aligners.inputs.clocks import parse_onsets

DAY, START = 86_400, 1_709_251_200
CONTACT_SECONDS, ONSET_SECONDS = np.array([0, 4 * DAY, 20 * DAY]), np.array([0, 5 * DAY, 11 * DAY])


def to_dates(seconds):
    return (START + np.asarray(seconds)).astype("datetime64[s]")


def build_cascade(onsets):
    return replace(Cascade.from_parents([-1, 0, 1], "abc", {"onset": onsets}), time="onset")


def get_observations(onsets, network, **options):
    return build_problem(build_cascade(onsets), network, 2, 1, 1, **options).observed


def build_triangle(times, durations=None):
    edges = [(0, 1), (0, 2), (1, 2)]
    return Network.from_edges(edges, "xyz", contact_times=times, contact_durations=durations)


@pytest.mark.parametrize(
    ("onsets", "times", "hour", "has_shared_origin"),
    [
        (to_dates(ONSET_SECONDS), to_dates(CONTACT_SECONDS), 3600, True),
        (ONSET_SECONDS, CONTACT_SECONDS, 3600, True),
        (to_dates(ONSET_SECONDS), START + CONTACT_SECONDS, 3600, True),
        (to_dates(ONSET_SECONDS), 1000 * (START + CONTACT_SECONDS), 3_600_000, True),
        (START + ONSET_SECONDS, to_dates(CONTACT_SECONDS), 3600, True),
        (to_dates(ONSET_SECONDS), CONTACT_SECONDS, 3600, False),
        (to_dates(ONSET_SECONDS), CONTACT_SECONDS / 3600, 1, False),
        (ONSET_SECONDS / DAY, to_dates(CONTACT_SECONDS), 3600, False),
    ],
)
def test_contacts_are_converted_to_the_onsets_unit(onsets, times, hour, has_shared_origin):
    observed = get_observations(onsets, build_triangle(times, [hour] * 3))
    day = (observed.onset[1] - observed.onset[0]) / 5
    assert (observed.contacts.time - observed.onset[0]) / day == pytest.approx([0, 4, 20])
    assert observed.contacts.duration / day == pytest.approx([1 / 24] * 3)
    assert observed.onset_resolution == pytest.approx(day)
    assert observed.has_shared_origin == has_shared_origin
    assert observed.notes[0].startswith("Timestamps: 3 contact times")
    assert ("taken to be" in observed.notes[-1]) != has_shared_origin


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (to_dates([7, 67, 307]), 60 / DAY),
        (to_dates([0, 17 * DAY]), 1),
        (to_dates([0, 14 * DAY, 28 * DAY]), 7),
        (to_dates([0, 0]), 1),
        (np.array([5, np.nan, 25, 55]), 10),
        (19_800 + np.array([0, 2, 5, 31]) / 24, 1 / 24),
        (np.random.default_rng(0).random(20), 0),
    ],
)
def test_the_resolution_is_the_common_step_of_the_onsets(column, expected):
    assert parse_onsets(column, "onset").resolution == pytest.approx(expected)


def test_unused_timestamps_are_noted():
    network = build_triangle(CONTACT_SECONDS)
    ignored = get_observations(ONSET_SECONDS, network, contact_time=False)
    undated = get_observations([None] * 3, network)
    assert ignored.contacts is undated.contacts is None
    assert "as requested" in ignored.notes[0]
    assert "has no onsets" in undated.notes[0]
    assert (
        "the contact times" in get_observations(ONSET_SECONDS, network, method="published").notes[0]
    )


def test_numeric_clocks_with_very_different_ranges_are_noted():
    notes = get_observations(ONSET_SECONDS / DAY, build_triangle(CONTACT_SECONDS)).notes
    assert "convert one of them" in notes[-1]


@pytest.mark.parametrize(
    "network",
    [
        nx.MultiGraph([(0, 1, {"met": 7, "time": 0}), (1, 2, {"met": 8, "time": 0})]),
        Network.from_edges([(0, 1), (1, 2)], "xyz", None, {"met": [7, 8]}),
    ],
)
def test_contact_time_names_the_edge_attribute(network):
    assert get_observations([7, 8, 9], network, contact_time="met").contacts.time.tolist() == [7, 8]
    with pytest.raises(InputError, match=r"contact_time is 'when', but .*'met'"):
        get_observations([7, 8, 9], network, contact_time="when")


def test_a_list_of_cascades_has_an_onset_for_each_post():
    cascades = [build_cascade([0, 2, 4]), build_cascade([10, 12, 16])]
    observed = build_problem(cascades, build_triangle([1, 2, 3]), 2, 1, 1).observed
    assert (observed.onset, observed.onset_resolution) == (None, 2)
    assert observed.post_onset.tolist() == [0, 10, 2, 12, 4, 16]


@pytest.mark.parametrize(("name", "time"), [("onset", None), ("posted_at", "Posted at")])
def test_networkx_trees_keep_a_time_for_each_post(name, time):
    trees = [nx.DiGraph([("a", "b")]) for _ in range(2)]
    for start, tree in zip((0, 10), trees, strict=True):
        nx.set_node_attributes(tree, {"a": start, "b": start + 1}, name)
    observed = build_problem(trees, build_triangle([1, 2, 3]), 2, 1, 1, time=time).observed
    assert observed.post_onset.tolist() == [0, 10, 1, 11]


def test_a_list_of_timestamped_tuples_is_a_network():
    rows = [(3600 * t, f"v{t % 4}", f"v{(t + 1) % 4}") for t in range(12)]
    assert len(get_observations([0, 3600, 7200], rows).contacts) == 12
