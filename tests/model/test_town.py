from datetime import timedelta

import networkx as nx
import numpy as np
import pytest

from diffalign.model.town import invented_outbreak, invented_reposts, invented_town


@pytest.mark.parametrize("seed", range(3))
def test_the_outbreak_is_a_line_list_of_the_towns_people(seed):
    outbreak = invented_outbreak(rng=seed)
    cascade, network = outbreak.cascade, outbreak.network
    assert 9 < network.mean_degree < 11
    assert len(cascade) == len(set(outbreak.truth.values())) == 200
    partner = np.array([network.position[outbreak.truth[case]] for case in cascade.labels])
    assert (cascade.attributes["sex"] == network.attributes["sex"][partner]).all()
    older = cascade.attributes["age"] - network.attributes["age"][partner]
    assert set(older[~np.isnan(older)]) == {0, 1}

    later = np.flatnonzero(cascade.parent >= 0)
    onset = cascade.attributes[cascade.time]
    assert (onset[later] >= onset[cascade.parent[later]]).all()
    # Unreported cases, and contacts that the survey missed, leave links that are not edges.
    on_an_edge = network.to_scipy()[partner[later], partner[cascade.parent[later]]]
    assert 0.65 < on_an_edge.mean() < 0.97


def test_households_are_cliques_and_a_seed_gives_one_town():
    town = invented_town(200, rng=1)
    graph, households = town.to_networkx(), {}
    assert nx.utils.graphs_equal(graph, invented_town(200, rng=1).to_networkx())
    for person, name in graph.nodes(data="name"):
        households.setdefault(name.split()[1], []).append(person)
    shared = [people for people in households.values() if len(people) > 1]
    assert np.mean([nx.density(graph.subgraph(people)) == 1 for people in shared]) > 0.95


def test_the_timestamped_outbreak_spreads_along_logged_contacts():
    outbreak = invented_outbreak(300, 40, unreported=0, timestamps=True)
    graph, onset = outbreak.network.to_networkx(), outbreak.cascade.attributes["onset"].tolist()
    people = [outbreak.truth[case] for case in outbreak.cascade.labels]
    links = [(a, b) for a, b in outbreak.cascade.links if graph.has_edge(people[a], people[b])]
    assert len(links) >= 32
    assert all(
        min(graph.edges[people[a], people[b]]["time"]) < onset[b] + timedelta(hours=1)
        for a, b in links
    )


def test_reposts_are_small_trees_that_share_users():
    cascade = invented_reposts(100, 20).cascade
    assert set(np.bincount(cascade.posts.tree)) <= set(range(5, 13))
    assert len(cascade.posts.tree_labels) == 20
    assert len(cascade) < len(cascade.posts)
