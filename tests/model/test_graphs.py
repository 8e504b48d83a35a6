"""`Cascade` and `Network` refuse what would hang or mislead a kernel."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from diffalign import Cascade, InputError, Network
from diffalign.model.network import as_network


def build_network(start, neighbour, **more):
    return as_network(Network(np.array(start), np.array(neighbour), range(len(start) - 1), **more))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Cascade(np.array([2, 2, -1]), range(3)), "breadth-first order"),
        (lambda: Cascade(np.array([-1, 1]), range(2)), "breadth-first order"),
        (lambda: Cascade(np.array([-1, 0, 1, 0]), range(4)), "breadth-first order"),
        (lambda: Cascade(np.array([-1, 0]), range(3)), "3 labels"),
        (lambda: Cascade(np.array([-1]), "a", time="onset"), "no such attribute"),
        (lambda: Cascade.from_parents([-1, 0, 0], "aba"), "same label twice: 'a'"),
        (lambda: Cascade.from_parents([-1, 0], [[1], [2]]), "hashable"),
        (lambda: Cascade.from_parents([-1, 2], "ab"), "parent holds 2"),
        (lambda: Cascade.from_parents([-2, 0], "ab"), "parent holds -2"),
        (lambda: Cascade.from_parents([-1, 0.5], "ab"), "whole numbers"),
        (lambda: Cascade.from_parents([None, "a"], "ab"), "whole numbers"),
        (lambda: Cascade.from_parents([1, 0], "ab"), "form a cycle"),
        (lambda: Cascade.from_parents([-1, 0], "ab", {"age": [1, 2, 3]}), "'age' has 3"),
        (lambda: Network.from_edges([(0, 1)], 2), "must be a list"),
        (lambda: Network.from_edges([(0, 2)], "ab"), "edges holds 2"),
        (lambda: Network.from_edges([(0, -1)], "ab"), "edges holds -1"),
        (lambda: Network.from_edges([("a", "b")], "ab"), "whole numbers"),
        (lambda: Network.from_edges([(0, 1, 1), (1, 0, 1)], "ab"), "must be pairs"),
        (lambda: Network.from_edges([(0, 1), (1,)], "ab"), "rows of one length"),
        (lambda: Network.from_edges([(0, 1)], "aa"), "same label twice"),
        (lambda: Network.from_edges([(0, 1)], "ab", None, {"minutes": [1, 2]}), "'minutes' has 2"),
        (lambda: build_network([0, 1, 1], [1]), "from both ends"),
        (lambda: build_network([0, 1, 2], [1, 5]), "from both ends"),
        (lambda: build_network([0, 1, 2], [0, 1]), "no loops"),
        (lambda: build_network([0, 2, 4], [1, 1, 0, 0]), "ascending order"),
        (lambda: build_network([0, 2, 3, 4], [2, 1, 0, 0]), "ascending order"),
        (lambda: build_network([0, 1, 2], [1, 0], attributes={"age": np.ones(3)}), "'age' has 3"),
    ],
)
def test_an_invalid_graph_is_refused(build, cause):
    with pytest.raises(InputError, match=cause):
        build()


def test_a_column_of_labels_is_read_by_position():
    labels = pd.Series(["a", "b"], index=[1, 0])
    assert Cascade.from_parents([1, -1], labels).labels == ["b", "a"]
    assert Network.from_edges([(0, 1)], labels).labels[0] == "a"


def test_lists_are_accepted():
    cascade = Cascade([-1, 0, 0], ["a", "b", "c"], attributes={"age": [30, None, 5]})
    assert cascade.height == 1
    assert np.array_equal(cascade.attributes["age"], [30, np.nan, 5], equal_nan=True)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_networkx_graph_keeps_each_edge_and_its_total_weight(kind, weighted):
    rng, graph = np.random.default_rng(0), kind()
    for a, b, minutes in rng.integers(12, size=(60, 3)).tolist():
        graph.add_edge(f"p{a}", f"p{b}", **({"minutes": minutes} if weighted else {}))
    graph = graph.subgraph(list(graph)[1:])
    expected = nx.Graph()
    for a, b, data in graph.edges(data=True):
        if a != b:
            before = expected.get_edge_data(a, b, {})
            expected.add_edge(a, b, **{key: before.get(key, 0) + data[key] for key in data})
    assert nx.utils.graphs_equal(as_network(graph).to_networkx(), expected)
