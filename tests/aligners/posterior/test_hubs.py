"""Cases with hundreds of children, against the look-up and against the dense matching sum."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import diffalign
from diffalign import Cascade, Network
from diffalign.aligners import tuning
from diffalign.aligners.posterior import forecast
from tests.support.posterior import SEED, add_columns


def build_star(n, class_count):
    classes = np.array([f"c{i}" for i in np.random.default_rng(SEED).integers(class_count, size=n)])
    cascade = Cascade(np.arange(-1, n - 1).clip(max=0), range(n), (), {"class": classes})
    network = Network.from_edges([(0, v) for v in range(1, n)], range(n))
    return cascade, add_columns(network, **{"class": classes})


def simulate_hubs(n, degrees, q, **options):
    """Return a run on a sparse random graph, where vertex i also has `degrees[i]` followers."""
    rng = np.random.default_rng(SEED)
    pairs = rng.integers(len(degrees), n, (3 * n // 4, 2))
    edges = [pairs[pairs[:, 0] != pairs[:, 1]]]
    for hub, degree in enumerate(degrees):
        edges.append([(hub, v) for v in rng.choice(np.arange(len(degrees), n), degree, False)])
    options = {"s": 0.95, "min_size": int(0.8 * q * sum(degrees))} | options
    base = Network.from_edges(np.vstack(edges), range(n))
    return diffalign.simulate(base=base, q=q, rng=SEED, **options)


def assert_hubs_are_found(run, result):
    hubs = np.flatnonzero(run.cascade.child_count >= tuning.MIN_HUB_CHILDREN)
    assert len(hubs)
    assert (result.match[hubs] == run.partner[hubs]).all()


@pytest.mark.parametrize(("n", "class_count"), [(150, 16), (1500, 16), (300, 150)])
def test_the_leaves_of_a_star_get_the_lookup_probability(n, class_count):
    cascade, network = build_star(n, class_count)
    result, classes = (
        diffalign.align(cascade, network, attributes=["class"]),
        cascade.attributes["class"],
    )
    _, index, count = np.unique(classes[1:], return_inverse=True, return_counts=True)
    assert result.match[0] == 0
    assert (classes[result.top_partner[1:, 0]] == classes[1:]).all()
    assert result.top_probability[1:, 0] == pytest.approx(1 / count[index], rel=0.05)


def test_memory_is_linear_in_the_size_of_a_star():
    peaks = []
    for n in (1000, 1000, 4000):  # The first run loads the kernels.
        cascade, network = build_star(n, 16)
        tracemalloc.start()
        diffalign.align(cascade, network, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 5 * peaks[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"classes": 8, "delay": 0.7}, {"classes": 100}], ids=["pooled", "listed"]
)
def test_probabilities_agree_with_the_dense_matching_sum(monkeypatch, options):
    run = simulate_hubs(800, [400], 0.33, **options)
    monkeypatch.setattr(tuning, "MAX_SAMPLING_WORK", 0)  # Compare the two sums, without sampling.
    result = diffalign.align(run.cascade, run.network, s=run.s, q=run.q)
    assert_hubs_are_found(run, result)
    monkeypatch.setattr(tuning, "MIN_HUB_CHILDREN", len(run.cascade))
    expected = diffalign.align(run.cascade, run.network, s=run.s, q=run.q)
    difference = result.top_probability[:, 0] - expected.top_probability[:, 0]
    assert np.abs(difference).mean() < 0.02
    is_certain = expected.top_probability[:, 0] > 0.9
    assert is_certain.sum() > 5
    assert (result.top_partner[is_certain, 0] == expected.top_partner[is_certain, 0]).all()


@pytest.mark.slow
def test_a_source_with_8000_followers_is_aligned_within_its_forecast():
    run = simulate_hubs(20_000, [8400], 0.2, classes=160, delay=0.7)
    diffalign.align(*build_star(1000, 16))  # Load the kernels.
    tracemalloc.start()
    result = diffalign.align(run.cascade, run.network)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < forecast(result.problem).bytes < 2**30
    assert_hubs_are_found(run, result)
    is_right = result.top_partner[:, 0] == run.partner
    assert is_right[result.match >= 0].sum() > len(run.cascade) / 3
    assert is_right[result.match >= 0].mean() > 0.92

    hub = run.cascade.child_count.argmax()
    leaves = np.flatnonzero((run.cascade.parent == hub) & (run.cascade.child_count == 0))
    followers = run.network.neighbour[run.network.tail == run.partner[hub]]
    assert np.isin(result.top_partner[leaves, 0], followers).all()
    expected_count = result.top_probability[leaves, 0].sum()
    assert expected_count > len(leaves) * 160 / len(followers)
    assert abs(is_right[leaves].sum() - expected_count) < 4 * np.sqrt(expected_count)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{}, {"classes": 160, "s": 0.6, "min_size": 150}, {"classes": 160, "unreported": 0.1}],
    ids=["shape", "missing-edges", "unreported"],
)
def test_a_hub_is_found(options):
    run = simulate_hubs(3000, [1200], 0.25, **options)
    assert_hubs_are_found(run, diffalign.align(run.cascade, run.network))


@pytest.mark.slow
def test_hubs_of_equal_degree_are_told_apart_by_their_children():
    run = simulate_hubs(2000, [400, 400], 0.5, classes=40)
    assert_hubs_are_found(run, diffalign.align(run.cascade, run.network))


def test_a_known_hub_and_a_known_leaf_keep_their_vertices():
    cascade, network = build_star(1000, 4)
    result = diffalign.align(cascade, network, known={0: 0, 7: 7})
    assert np.flatnonzero((result.top_partner == 7).any(axis=1)).tolist() == [7]
    assert result.top_probability[1, 0] == pytest.approx(4 / 1000, rel=0.3)


def test_a_hub_that_is_absent_from_the_network_is_not_matched():
    run = simulate_hubs(1500, [600], 0.25, classes=100)
    hub, network = run.cascade.child_count.argmax(), run.network
    edges = np.column_stack([network.tail, network.neighbour])
    reduced = Network.from_edges(edges[(edges != run.partner[hub]).all(axis=1)], network.labels)
    result = diffalign.align(run.cascade, replace(reduced, attributes=network.attributes))
    assert result.match[hub] == -1
    assert (result.match == run.partner).sum() > 20
