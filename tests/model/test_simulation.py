from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import diffalign
from diffalign import Cascade, InputError, LimitError, Network
from diffalign.model.cascade import as_cascade
from diffalign.model.families import FAMILIES
from diffalign.model.network import as_network
from diffalign.model.outbreak import build_bfs_tree


def spread_reference(graph, succeeds):
    """Section II, literally. Returns each active vertex's parent, in canonical order."""
    parent, active = {0: None}, [0]
    while active:
        activators = {}
        for u in active:
            for v in graph[u]:
                if v not in parent and succeeds(u, v):
                    activators.setdefault(v, []).append(u)
        chosen = {v: min(them, key=active.index) for v, them in activators.items()}
        active = sorted(chosen, key=lambda v, above=active: (above.index(chosen[v]), v))
        parent.update({v: chosen[v] for v in active})
    return parent


def get_parents(cascade):
    links = zip(cascade.labels, cascade.parent, strict=True)
    return {label: cascade.labels[above] if above >= 0 else None for label, above in links}


@pytest.mark.parametrize("seed", range(12))
def test_the_cascade_matches_the_reference_implementation(seed):
    run = diffalign.simulate(n=60, lam=5, s=0.9, q=0.6, rng=seed)
    first = nx.empty_graph(60)
    first.add_edges_from(run.base_edges[run.in_first].tolist())
    live = set(map(frozenset, run.base_edges[run.live].tolist()))
    literal = spread_reference(first, lambda u, v: frozenset((u, v)) in live)
    assert list(get_parents(run.cascade).items()) == list(literal.items())


def test_a_tie_goes_to_the_higher_order_not_the_smaller_index():
    # 5 comes before 3, because its parent 1 comes before 2.
    live = Network.from_edges([(0, 1), (0, 2), (1, 5), (2, 3), (3, 4), (5, 4)], range(6))
    assert get_parents(build_bfs_tree(live))[4] == 5


def test_edge_frequencies_are_those_of_equation_11():
    n, lam, s, q = 40_000, 3.0, 0.7, 0.6
    run = diffalign.simulate(n, lam, s, q, rng=1)
    live = set(map(frozenset, run.permutation[run.base_edges[run.live]].tolist()))
    seen = set(map(frozenset, run.network.edges().tolist()))
    expected = [s * q, 1 - s * q, q * (1 - s)]
    for edges, share in zip([live & seen, seen - live, live - seen], expected, strict=True):
        mean = lam * share * (n - 1) / 2
        assert abs(len(edges) - mean) < 4 * mean**0.5


def test_the_truth_is_uniform_and_carries_tree_edges_into_the_network():
    roots = Counter(diffalign.simulate(5, 2, 1, 1, rng=seed).truth[0] for seed in range(400))
    assert min(roots[v] for v in range(5)) > 55
    run = diffalign.simulate(300, 3, 1, 0.8, rng=0, min_size=50)
    network = run.network.to_networkx()
    assert all(
        network.has_edge(run.truth[a], run.truth[b]) for a, b in run.cascade.to_networkx().edges
    )


def test_a_seed_is_reproducible_and_a_horizon_only_truncates():
    whole, cut = (diffalign.simulate(500, 3, rng=3, min_size=10, horizon=h) for h in (None, 3))
    assert cut.cascade.height == 3
    assert cut.truth.items() <= whole.truth.items()
    assert diffalign.simulate(500, 3, rng=3, min_size=10).truth == whole.truth


def test_draws_that_die_out_are_counted():
    runs = [diffalign.simulate(300, 1.6, 1, 1, rng=seed, min_size=40) for seed in range(150)]
    survival = 0.642  # the root of 1 − x = e^(−1.6x)
    assert np.mean([run.skipped for run in runs]) == pytest.approx(1 / survival - 1, abs=0.25)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_has_the_requested_mean_degree(family):
    run = diffalign.simulate(5000, 3.3, 0.9, 0.9, rng=0, base=family)
    assert run.network.mean_degree == pytest.approx(3.3, rel=0.06)


def test_any_graph_can_be_the_base():
    base = nx.les_miserables_graph()
    run = diffalign.simulate(base=base, s=1, q=1, rng=0)
    assert set(run.truth.values()) == set(base)
    assert nx.utils.edges_equal(run.network.to_networkx().edges, base.edges)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"lam": float("nan")}, "lam"),
        ({"s": 0}, "s must"),
        ({"q": 1.5}, "q must"),
        ({"n": 2.5}, "n must"),
        ({"n": 3, "s": 0.5}, "above 1"),
        ({"rng": -1}, "rng"),
        ({"base": "lattice"}, "base"),
        ({"base": nx.path_graph(4)}, "4 vertices"),
        ({"lam": 0.1, "min_size": 50}, "min_size"),
    ],
)
def test_bad_parameters_are_refused_by_name(change, named):
    with pytest.raises(InputError, match=named):
        diffalign.simulate(**{"n": 100, "lam": 2.5, "s": 0.9, "q": 0.9, "rng": 0, **change})


def test_a_huge_draw_is_refused():
    with pytest.raises(LimitError, match="Lower n"):
        diffalign.simulate(10**9, 2.5)


def test_a_forest_keeps_its_labels_and_shape():
    forest = nx.DiGraph([("a", 2), ("a", (1, 1)), (2, "z"), ("other", 1.5)])
    cascade = as_cascade(forest)
    assert nx.utils.graphs_equal(cascade.to_networkx(), forest)
    assert (cascade.root_count, cascade.height) == (2, 2)
    assert cascade.subtree_size[cascade.position["a"]] == 4


def test_branches_end_at_unmarked_vertices():
    cascade = diffalign.simulate(300, 2.5, 1, 1, rng=0, min_size=100).cascade
    marked = np.random.default_rng(0).random(len(cascade)) < 0.7

    def count(u):
        return 1 + sum(map(count, cascade.children(u))) if marked[u] else 0

    assert cascade.count_marked_descendants(marked).tolist() == list(
        map(count, range(len(cascade)))
    )


@pytest.mark.parametrize(
    ("tree", "named"),
    [
        (nx.DiGraph([(0, 1), (2, 3), (3, 2), (3, 4)]), "2, 3 form a cycle"),
        (nx.DiGraph([(0, 2), (1, 2)]), "2 has more than one parent"),
        (nx.path_graph(3), "directed"),
        (nx.DiGraph(), "no vertices"),
    ],
)
def test_a_cascade_that_is_not_a_tree_is_refused(tree, named):
    with pytest.raises(InputError, match=named):
        as_cascade(tree)


def test_a_long_path_converts_without_recursion():
    assert Cascade.from_parents(np.arange(-1, 9999), range(10_000)).height == 9999


def test_loops_directions_and_stored_zeros_are_not_edges():
    matrix = sparse.coo_array(([1, 1, 1, 1, 0], ([0, 1, 1, 2, 0], [1, 0, 1, 1, 2])), shape=(4, 4))
    network = as_network(matrix)
    assert network.edges().tolist() == [[0, 1], [1, 2]]
    assert np.array_equal(network.neighbour[network.reverse], network.tail)
