"""What must hold of the posterior on any input."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import diffalign
from tests.support.posterior import (
    SEED,
    add_columns,
    assert_recall_and_precision,
    compute_match_rates,
    simulate_outbreaks,
    simulate_runs,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("pairs", "alone"), [(100, 0), (0, 1400)])
def test_small_components_without_cases_cost_no_matches(pairs, alone):
    (run,) = simulate_runs(1, 600)
    graph = run.network.to_networkx()
    graph.add_edges_from((1000 + 2 * i, 1001 + 2 * i) for i in range(pairs))
    graph.add_nodes_from(range(2000, 2000 + alone))
    plain, padded = (diffalign.align(run.cascade, each) for each in (run.network, graph))
    assert plain.score(run.truth).correct > 200
    assert_recall_and_precision([run], [padded], compute_match_rates([run], [plain])[0] - 0.03)


@pytest.mark.parametrize("s", [1, 0.98])
def test_two_copies_of_a_component_share_the_probability(s):
    part = nx.gnm_random_graph(400, 520, seed=SEED)
    for i in range(2):
        run = diffalign.simulate(base=nx.disjoint_union(part, part), s=s, rng=i, min_size=100)
        result = diffalign.align(run.cascade, run.network)
        assert len(result.matches) < 0.02 * len(run.cascade)
        assert 0.35 < np.quantile(result.probability, 0.75) < 0.7


def test_a_full_ternary_tree_gives_away_nothing_but_its_centre():
    run = diffalign.simulate(base=nx.balanced_tree(3, 5), s=1, rng=SEED, min_size=100)
    assert set(diffalign.align(run.cascade, run.network).matches.values()) <= {0}


def build_heavy_tailed_graph(seed):
    degrees = np.random.default_rng(seed).zipf(2.3, 800).clip(max=80) + 1
    return nx.Graph(nx.configuration_model(2 * degrees.tolist(), seed=seed))


def test_the_first_cases_among_hubs_are_named_rightly_or_not_at_all():
    base, other, wrong, unrelated = (
        build_heavy_tailed_graph(SEED),
        build_heavy_tailed_graph(SEED + 1),
        0,
        0,
    )
    for i in range(5):
        run = diffalign.simulate(base=base, q=0.5, max_size=40, min_size=40, rng=i)
        wrong += diffalign.align(run.cascade, run.network).score(run.truth).wrong
        unrelated += len(diffalign.align(run.cascade, other).matches)
    assert wrong <= 1
    assert unrelated == 0


@pytest.mark.parametrize("base", ["erdos-renyi", "preferential-attachment", "geometric"])
def test_an_unrelated_network_gives_nothing(base):
    one, other = simulate_outbreaks(2, base=base)
    assert diffalign.align(one.cascade, other.network).matches == {}


@pytest.mark.parametrize("values", [2, 16])
def test_a_useless_attribute_does_no_harm(values):
    (run,), rng = simulate_runs(1, 500), np.random.default_rng(SEED)
    noise = np.array([f"kind {value}" for value in range(values)], object)
    sides = [add_columns(s, luck=rng.choice(noise, len(s))) for s in (run.cascade, run.network)]
    plain, noisy = diffalign.align(run.cascade, run.network), diffalign.align(*sides)
    assert (
        compute_match_rates([run], [noisy])[0] > compute_match_rates([run], [plain])[0] - 0.03 > 0.4
    )
    assert noisy.fit.reliability["luck"] < 0.2


def test_a_stricter_error_rate_gives_a_subset():
    (run,) = simulate_runs(1, 500, base="preferential-attachment", classes=4)
    strict, middle, loose = (
        diffalign.align(run.cascade, run.network, error_rate=rate).matches
        for rate in (0.03, 0.05, 0.2)
    )
    assert strict
    assert strict.items() < middle.items() < loose.items()


def test_the_order_of_the_network_s_labels_changes_no_probability():
    (run,) = simulate_outbreaks(1)
    order = np.random.default_rng(SEED).permutation(500)
    shuffled = diffalign.Network.from_edges(np.argsort(order)[run.network.edges()], range(500))
    shuffled = replace(shuffled, attributes={"class": run.network.attributes["class"][order]})
    one, other = (diffalign.align(run.cascade, each) for each in (run.network, shuffled))
    np.testing.assert_allclose(one.probability, other.probability, atol=0.02)


@pytest.mark.parametrize(
    ("tree", "graph"),
    [
        (nx.empty_graph(1, nx.DiGraph), nx.empty_graph(1)),
        (nx.empty_graph(5, nx.DiGraph), nx.cycle_graph(9)),
        (nx.path_graph(4, nx.DiGraph), nx.empty_graph(9)),
        (nx.path_graph(100, nx.DiGraph), nx.cycle_graph(400)),
        (nx.bfs_tree(nx.star_graph(30), 0), nx.complete_graph(40)),
    ],
    ids=["one", "no links", "no edges", "ring", "complete"],
)
def test_degenerate_inputs_give_finite_probabilities_and_no_false_certainty(tree, graph):
    result = diffalign.align(tree, graph)
    assert np.isfinite(result.top_probability).all()
    assert result.probability.max() <= 1 / len(graph) + 0.01
