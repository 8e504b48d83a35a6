"""Cascades that are the union of many trees over the same people."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import diffalign
from diffalign import Cascade, InputError
from diffalign.aligners.inputs.conversion import load_cascade
from diffalign.model.union import merge_cascades


def draw_tree(rng):
    size = rng.integers(1, 7)
    parent = [rng.integers(u) if u else -1 for u in range(size)]
    tree = Cascade.from_parents(
        parent, rng.choice(40, size, replace=False), {"t": rng.random(size)}
    )
    return replace(tree, time="t")


def list_posts(cascade):
    """Return (tree, parent's label, label, time) for each post."""
    posts = cascade.posts
    labels = [*(cascade.labels[u] for u in posts.case), None]
    parents = [labels[row] for row in posts.parent]
    return set(zip(posts.tree, parents, labels, posts.time, strict=False))


@pytest.mark.parametrize("seed", range(5))
def test_a_union_keeps_every_post_and_each_distinct_link_once(seed):
    rng = np.random.default_rng(seed)
    trees = [draw_tree(rng) for _ in range(12)]
    union = merge_cascades(trees)
    expected = nx.compose_all([tree.to_networkx() for tree in trees]).to_undirected()
    assert set(map(frozenset, union.to_networkx().edges)) == set(map(frozenset, expected.edges))
    assert (len(union), len(union.links)) == (len(expected), len(expected.edges))
    assert union.root_count == nx.number_connected_components(expected)
    for u, label in enumerate(union.labels):
        assert sorted(union.labels[w] for w in union.get_relatives(u)) == sorted(expected[label])
    assert list_posts(union) == {
        (index, [*tree.labels, None][parent], label, time)
        for index, tree in enumerate(trees)
        for parent, label, time in zip(tree.parent, tree.labels, tree.attributes["t"], strict=True)
    }
    assert union.time is None
    assert list_posts(merge_cascades([merge_cascades(trees[:5]), *trees[5:]])) == list_posts(union)


def test_disjoint_trees_keep_their_directions_and_onsets():
    union = Cascade.from_posts([3, 0, 1, 2, 4], [1, -1, 0, -1, 0], "abcde", time=[2, 1, 3, 9, 4])
    graph = union.to_networkx()
    assert set(graph.edges) == {("a", "d"), ("d", "b"), ("d", "e")}
    assert dict(graph.nodes(data=union.time)) == {"a": 1, "d": 2, "b": 3, "e": 4, "c": 9}


def test_attributes_are_merged_by_person_and_conflicts_are_noted():
    first = Cascade.from_parents([-1, 0], "ab", {"age": [30, None]})
    second = Cascade.from_parents([-1, 0, 0], "bac", {"age": [40, 31, 50]})
    union = merge_cascades([first, second])
    assert dict(union.to_networkx().nodes(data="age")) == {"a": 30, "b": 40, "c": 50}
    assert "'age' differs between cascades, as for 'a'" in union.notes[0]


def test_a_list_of_cascades_is_told_from_a_list_of_pairs():
    first, second = [("a", "b"), ("a", "c")], [("b", "c"), ("c", "d")]
    assert load_cascade(first).posts is None
    for source in ([first, second], (nx.DiGraph(first), nx.DiGraph(second))):
        union = load_cascade(source)
        assert (len(union), len(union.posts), len(union.extra_links)) == (4, 6, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"case": [0, 2], "parent": [-1, 0]}, "case holds 2"),
        ({"case": [0, 1], "parent": [1, 0]}, "'a', 'b' form a cycle"),
        ({"case": [0, 1], "parent": [-1, 0], "time": [1]}, "2 posts, but 'time' has 1"),
        ({"case": [0, 1], "parent": [-1, 0], "tree": [0, 1], "tree_labels": "x"}, "tree holds 1"),
    ],
)
def test_invalid_posts_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Cascade.from_posts(labels="ab", **arguments)


def test_simulated_cascades_share_a_graph_and_are_nested():
    options = {"n": 200, "lam": 4, "s": 1, "q": 0.4, "delay": 0.5, "min_size": 5, "max_size": 12}
    one, few, many = (diffalign.simulate(**options, cascades=k, rng=0) for k in (1, 5, 30))
    assert list_posts(few.cascade) < list_posts(many.cascade)
    assert one.truth.items() <= many.truth.items()
    assert (many.network.neighbour == one.network.neighbour).all()
    assert many.network.to_scipy()[*many.partner[many.cascade.links].T].all()
    assert set(np.bincount(many.cascade.posts.tree)) <= set(range(5, 13))
    assert len(set(many.cascade.posts.case[:30])) > 20


def test_q_is_estimated_from_the_trees_and_not_from_the_spanning_forest():
    run = diffalign.simulate(300, 4, 1, 0.15, cascades=400, rng=0)
    assert diffalign.estimate_parameters(run.cascade, run.network).q == pytest.approx(
        0.15, abs=0.03
    )
