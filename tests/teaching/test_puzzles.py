"""The puzzles satisfy their hints, and their candidates agree with brute force."""

from itertools import permutations

import pytest

from diffalign import simulate
from diffalign.teaching.puzzles import LEVELS, build_puzzle_levels, enumerate_embeddings


@pytest.mark.parametrize("max_missing_edges", [0, 1])
@pytest.mark.parametrize("seed", range(3))
def test_embeddings_match_brute_force(seed, max_missing_edges):
    run = simulate(7, 2.5, 1, 0.8, classes=2, min_size=4, max_size=4, rng=seed)
    cascade, network = run.cascade, run.network
    graph = network.to_networkx()

    def is_embedding(vertices):
        labels = [network.labels[v] for v in vertices]
        missing = sum(not graph.has_edge(labels[u], labels[cascade.parent[u]]) for u in (1, 2, 3))
        classes = network.attributes["class"][list(vertices)]
        return missing <= max_missing_edges and (classes == cascade.attributes["class"]).all()

    expected = set(filter(is_embedding, permutations(range(7), 4)))
    assert tuple(run.partner) in expected
    assert set(enumerate_embeddings(cascade, network, max_missing_edges)) == expected


@pytest.mark.slow
def test_each_puzzle_satisfies_its_level_and_the_algorithm_solves_most_cases():
    outcomes = []
    for level, data in zip(LEVELS, build_puzzle_levels(seed=1), strict=True):
        for puzzle in data["puzzles"]:
            cases, people = puzzle["cases"], puzzle["people"]
            missing_end_count = sum(
                cases[w]["truth"] not in people[case["truth"]]["neighbours"]
                for case in cases
                for w in case["neighbours"]
            )
            assert missing_end_count == 2 * level.missing_edge_count
            assert all(case["truth"] in case["candidates"] for case in cases)
            assert all(case["group"] == people[case["truth"]]["group"] for case in cases)
            assert sum(len(case["candidates"]) > 1 for case in cases) <= level.max_ambiguous_cases
            outcomes += [case["guess"] == case["truth"] for case in cases]
    assert sum(outcomes) > len(outcomes) / 2
