"""Classes, delays, weights, and outbreaks that are seen only in part."""

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import diffalign
from diffalign import InputError
from diffalign.model.keyed_random import KeyedRandom
from diffalign.model.outbreak import build_shortest_path_tree, draw_gamma_delays

MODEL = {"n": 600, "lam": 4, "s": 0.9, "q": 0.6}


def simulate(seed=0, **options):
    """The first draw that takes off when all of it is seen, whatever `options` then hide."""
    seed = next(
        (seed, k) for k in range(99) if len(diffalign.simulate(**MODEL, rng=(seed, k)).cascade) > 99
    )
    return diffalign.simulate(**MODEL, rng=seed, min_size=0, **options)


def get_infectors(run):
    tree = run.cascade.to_networkx()
    return {case: next(tree.predecessors(case), None) for case in tree}


def get_attribute_by_case(run, name):
    return dict(zip(run.cascade.labels, run.cascade.attributes[name].tolist(), strict=True))


def test_by_default_there_are_no_attributes_and_no_onsets():
    run = simulate()
    assert (run.cascade.attributes, run.network.attributes, run.cascade.time) == ({}, {}, None)


def test_classes_are_uniform_and_equal_on_both_sides():
    run = simulate(classes=6)
    column = run.network.attributes["class"]
    assert run.cascade.attributes["class"].tolist() == column[run.partner].tolist()
    counts = np.unique(column, return_counts=True)[1]
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 1e-4
    assert get_infectors(run) == get_infectors(simulate())


@pytest.mark.parametrize("deviation", [0.1, 0.7, 2])
def test_delays_are_gamma_with_mean_one(deviation):
    edges = np.column_stack([np.arange(20_000), np.arange(1, 20_001)])
    law = stats.gamma(deviation**-2, scale=deviation**2)
    assert (law.mean(), law.std()) == pytest.approx((1, deviation))
    assert stats.kstest(draw_gamma_delays(edges, deviation, KeyedRandom(1)), law.cdf).pvalue > 1e-4


def test_the_infector_is_the_first_to_arrive():
    edges = np.array(nx.gnm_random_graph(80, 130, seed=0).edges)
    delays = np.random.default_rng(0).gamma(2, 0.5, len(edges))
    graph = nx.Graph((a, b, {"weight": d}) for (a, b), d in zip(edges, delays, strict=True))
    onset, path = nx.single_source_dijkstra(graph, 0)
    tree = build_shortest_path_tree(edges, delays, 80).to_networkx()
    assert dict(tree.nodes(data="onset")) == pytest.approx(onset)
    assert set(tree.edges) == {tuple(way[-2:]) for way in path.values() if len(way) > 1}


@pytest.mark.parametrize("delay", [1e-200, 0.7, 10])
def test_a_delay_changes_the_tree_but_not_who_is_infected(delay):
    run = simulate(delay=delay)
    assert run.truth == simulate().truth
    onset = run.cascade.attributes[run.cascade.time]
    assert onset[0] == 0
    assert (onset[1:] >= onset[run.cascade.parent[1:]]).all()
    assert len(simulate(delay=delay, max_size=40).cascade) == 40


@pytest.mark.parametrize("options", [{"delay": 0.7}, {"unreported": 0.3}, {"max_size": 90}])
def test_siblings_are_sorted_by_label_and_labels_are_uninformative(options):
    run = simulate(**options)
    labels, parent = np.array(run.cascade.labels), run.cascade.parent
    assert (np.diff(labels)[np.diff(parent) == 0] > 0).all()
    for other in (run.partner, run.cascade.depth, *run.cascade.attributes.values()):
        assert stats.spearmanr(labels[1:], other[1:]).pvalue > 1e-4


@pytest.mark.parametrize("seed", range(4))
def test_children_of_unreported_cases_join_the_nearest_reported_ancestor(seed):
    whole, seen = get_infectors(simulate(seed)), get_infectors(simulate(seed, unreported=0.4))

    def find_reported_ancestor(case):
        return case if case is None or case in seen else find_reported_ancestor(whole[case])

    assert seen == {case: find_reported_ancestor(whole[case]) for case in seen}
    assert stats.binomtest(len(seen), len(whole), 0.6).pvalue > 1e-4
    assert seen.keys() < simulate(seed, unreported=0.3).truth.keys()


def test_an_unreported_source_gives_a_forest_or_an_empty_cascade():
    runs = [diffalign.simulate(30, 3, rng=k, unreported=0.6, min_size=0) for k in range(200)]
    assert stats.binomtest(sum(0 in run.truth for run in runs), 200, 0.4).pvalue > 1e-4
    assert {0, 1, 2} <= {run.cascade.root_count for run in runs}
    assert all(diffalign.simulate(30, 0.1, rng=k, unreported=0.6).truth for k in range(20))


def test_observation_stops_at_the_earliest_seen_cases():
    whole = simulate(delay=0.7, unreported=0.2)
    cut = simulate(delay=0.7, unreported=0.2, max_size=77)
    onset = get_attribute_by_case(whole, "onset")
    assert get_attribute_by_case(cut, "onset") == {
        k: onset[k] for k in sorted(onset, key=onset.get)[:77]
    }
    assert get_infectors(cut).items() <= get_infectors(whole).items()
    assert cut.outbreak_size == len(simulate().cascade)


def test_max_size_samples_the_last_generation_at_random():
    places = []
    for seed in range(20):
        whole, cut = simulate(seed).cascade, simulate(seed, max_size=90).cascade
        first, end = whole.level_start[cut.height : cut.height + 2]
        assert (len(cut), cut.labels[:first]) == (90, whole.labels[:first])
        places += [(whole.position[k] - first + 0.5) / (end - first) for k in cut.labels[first:]]
    assert abs(np.mean(places) - 0.5) < 4 * (12 * len(places)) ** -0.5


def test_base_graph_attributes_are_copied_to_both_sides():
    base = nx.karate_club_graph()
    run = diffalign.simulate(base=base, s=0.8, q=0.9, rng=0, min_size=10, delay=0.5, classes=2)
    assert get_attribute_by_case(run, "club") == {
        case: base.nodes[v]["club"] for case, v in run.truth.items()
    }
    network = run.network.to_networkx()
    assert dict(network.nodes(data="club")) == dict(base.nodes(data="club"))
    assert 0 < len(network.edges) < len(base.edges)
    assert all(base.edges[a, b]["weight"] == w for a, b, w in network.edges(data="weight"))


def test_heavier_edges_transmit_more():
    base = nx.star_graph(6000)
    for leaf in range(1, 6001):
        base.edges[0, leaf]["minutes"] = [0, 10, 50, None][leaf % 4]
    run = diffalign.simulate(base=base, s=1, q=0.4, rng=0, weight="minutes")
    leaves = run.permutation[run.base_edges[run.live]].max(axis=1)
    for live, relative in zip(np.bincount(leaves % 4), [0, 0.5, 2.5, 1], strict=True):
        assert stats.binomtest(live, 1500, 1 - 0.6**relative).pvalue > 1e-4


def build_path_graph(**attributes):
    graph = nx.path_graph(600)
    graph.nodes[0].update(attributes)
    graph.edges[0, 1].update(attributes)
    return graph


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"classes": 0}, "classes"),
        ({"delay": -1}, "delay"),
        ({"max_size": 0}, "max_size"),
        ({"max_size": 5, "min_size": 6}, "min_size must be at most 5"),
        ({"unreported": 1}, "unreported"),
        ({"weight": "minutes"}, "edges are none"),
        ({"weight": "w", "base": build_path_graph(w=-1)}, "from 0 up"),
        ({"delay": 1, "base": build_path_graph(onset=3)}, "overwrite"),
    ],
)
def test_bad_options_are_refused_by_name(options, named):
    with pytest.raises(InputError, match=named):
        diffalign.simulate(**MODEL, **options)
