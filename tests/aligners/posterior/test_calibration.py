"""The stated probabilities against observed rates, and the properties that they must have."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import diffalign
from diffalign.aligners.posterior.likelihood.link_prediction import predict_links
from diffalign.model.network import as_network
from tests.support.families import (
    FAMILIES,
    add_age_and_sex,
    build_town,
    score_result,
    simulate_outbreak,
    simulate_random_outbreak,
    simulate_town_outbreak,
)
from tests.support.posterior import MAX_MARGIN, SEED, assert_recall_and_precision, estimate_ratio

MAX_CALIBRATION_GAP = 0.02


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "run_count", "min_recall"),
    [
        ("5 cases in a town", 20, 0.85),
        ("15 cases at degree 8", 12, 0.85),
        ("15 cases at s = 0.5", 24, 0.35),
        ("households' edges only", 6, 0.55),
        ("a fifth of the workplaces", 4, 0.6),
        ("40 wards", 8, 0.9),
        ("household id, 500 people, s = 0.7", 6, 0.7),
        ("household id, 100 people, s = 0.85", 20, 0.6),
        ("household id, 100 people, s = 0.7", 20, 0.55),
        ("a school, with class and sex", 6, 0.2),
        ("a ring lattice, 4 classes", 8, 0.6),
        ("shape alone, n = 60", 24, 0.25),
    ],
)
def test_stated_probabilities_match_observed_rates(family, run_count, min_recall):
    runs = [FAMILIES[family](SEED + i) for i in range(run_count)]
    results = [diffalign.align(run.cascade, run.network) for run in runs]
    assert_recall_and_precision(runs, results, min_recall)
    outcomes = [score_result(result, run.truth) for run, result in zip(runs, results, strict=True)]
    case_count, stated, guessed_right, _, _ = np.array(outcomes).T
    gap, margin = estimate_ratio(stated - guessed_right, case_count)
    assert margin < MAX_MARGIN
    assert abs(gap) < MAX_CALIBRATION_GAP + margin


@pytest.mark.parametrize("seed", range(SEED, SEED + 4))
def test_an_empty_network_gives_the_probabilities_of_a_lookup(seed):
    graph = add_age_and_sex(nx.empty_graph(400), seed)
    tree = nx.bfs_tree(nx.random_labeled_tree(6, seed=seed), 0)
    nx.set_node_attributes(tree, dict(graph.nodes(data=True)))
    result = diffalign.align(tree, graph, top_k=20)
    rows = [tuple(each.values()) for each in graph.nodes.values()]
    for case in tree:
        equal = [v for v in graph if rows[v] == rows[case]]
        probability = dict(result.top(case))
        expected = [result.fit.related / len(equal)] * len(equal)
        assert [probability[v] for v in equal] == pytest.approx(expected, 0.05)
    assert result.fit.related > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("family", ["40 wards", "15 cases in a town", "households' edges only"])
def test_a_further_true_attribute_identifies_no_fewer_cases(family):
    runs = [FAMILIES[family](SEED + i) for i in range(3)]
    with_age, with_both = (
        sum(
            diffalign.align(run.cascade, run.network, attributes=names).score(run.truth).correct
            for run in runs
        )
        for names in (["age"], ["age", "sex"])
    )
    assert with_both >= with_age > 0


@pytest.mark.slow
@pytest.mark.parametrize("simulate", [simulate_town_outbreak, simulate_random_outbreak])
def test_an_unrelated_network_with_the_same_attributes_gives_no_matches(simulate):
    one, other = simulate(SEED, 60), simulate(SEED + 1, 60)
    assert diffalign.align(one.cascade, other.network).matches == {}
    assert len(diffalign.align(one.cascade, one.network).matches) > 50


def test_a_strict_error_rate_accepts_the_certain_cases():
    run = diffalign.simulate(n=500, lam=2, s=1, q=1, rng=SEED, min_size=100)
    score = diffalign.align(run.cascade, run.network, error_rate=0.001).score(run.truth)
    assert score.correct > 0.7 * score.attempted
    assert score.wrong <= 2


@pytest.mark.slow
def test_q_stays_near_the_truth_on_a_dense_weighted_network():
    base, rng = nx.planted_partition_graph(8, 30, 0.9, 0.2, seed=SEED), np.random.default_rng(SEED)
    base = nx.Graph((*edge, {"minutes": rng.lognormal(0, 1.5)}) for edge in base.edges)
    run = simulate_outbreak(base, 180, 0.05, SEED, classes=16, weight="minutes")
    assert 0.025 < diffalign.align(run.cascade, run.network, weight="minutes").fit.q < 0.1


def test_predicted_links_are_the_edges_removed_from_cliques():
    town, rng = build_town(500, SEED)[0], np.random.default_rng(SEED)
    removed = {tuple(sorted(edge)) for edge in town.edges if rng.random() < 0.15}
    town.remove_edges_from(removed)
    links = predict_links(as_network(town), np.full(500, np.nan))
    odds = dict(zip(map(tuple, links.pairs.tolist()), links.odds, strict=True))
    assert odds.keys() <= set(combinations(town, 2)) - set(map(tuple, map(sorted, town.edges)))
    likely = {pair for pair, value in odds.items() if value >= 1}
    assert len(likely & removed) > 0.7 * len(removed)
    assert len(likely & removed) > 0.8 * len(likely)


def test_link_prediction_expects_most_of_the_edges_missing_from_small_towns():
    s, expected_count, missing_count = 0.85, 0, 0
    for seed in range(SEED, SEED + 10):
        town, rng = build_town(100, seed)[0], np.random.default_rng(seed)
        removed = {tuple(sorted(edge)) for edge in town.edges if rng.random() > s}
        town.remove_edges_from(removed)
        links = predict_links(as_network(town), np.full(100, np.nan))
        is_removed = np.array([tuple(pair) in removed for pair in links.pairs.tolist()])
        expected_count += np.minimum((1 - s) / s * links.odds[is_removed], 1).sum()
        missing_count += len(removed)
    assert expected_count > 0.55 * missing_count
