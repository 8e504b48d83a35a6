import math
from functools import cache

import networkx as nx
import numpy as np
import pytest
from scipy import stats

from diffalign import InputError, LimitError, log_likelihood_ratio
from diffalign.aligners.ratio import exact, log_likelihood_ratios, shape_tables
from diffalign.aligners.tree_pairs import roots_matched
from diffalign.compute import log_matching_sum
from diffalign.model.galton_watson import draw_pairs
from tests.support import reference_implementation

MODELS = [(2.0, 0.8, 0.7), (1.8, 1.0, 0.8), (1.8, 0.9, 1.0), (1.6, 1.0, 1.0)]


def to_nested_tuples(forest, depth):
    return [
        reference_implementation.extract_subtree(forest, root, depth)
        for root in range(forest.root_count)
    ]


@pytest.mark.parametrize(
    ("tree", "other", "depth", "values"),
    [
        ([], [], 1, (1.96, 2.25)),
        ([[], []], [[], [], []], 1, (0.286464, -0.093407)),
        ([[[], []], []], [[[], []], [[]], []], 2, (1.540933, 1.570709)),
    ],
)
def test_known_values(tree, other, depth, values):
    found = [log_likelihood_ratio(tree, other, *m, depth) for m in [(4, 0.7, 0.7), (2.5, 1, 0.9)]]
    assert found == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("correlated", [True, False])
@pytest.mark.parametrize(
    "path",
    [
        [],
        [(exact, "STEPS_PER_LISTED_PAIR", 1e6)],
        [(exact, "STEPS_PER_LISTED_PAIR", 1e6), (shape_tables, "MAX_LINEAR_LOG_RATIO", 1.0)],
        [(exact, "STEPS_PER_LISTED_PAIR", 1e-6), (log_matching_sum, "MAX_KERNEL_SIDE", 2)],
    ],
    ids=["default", "tables", "tables-in-logs", "grouped"],
)
def test_every_path_equals_the_formula(model, correlated, path, monkeypatch):
    for change in path:
        monkeypatch.setattr(*change)
    pairs = draw_pairs(*model, 4, 25, correlated=correlated, rng=1)
    for depth in (0, 1, 2, 4, 6):
        both = zip(
            to_nested_tuples(pairs.tree, depth), to_nested_tuples(pairs.other, depth), strict=True
        )
        expected = [
            reference_implementation.compute_log_ratio(a, b, *model, depth) for a, b in both
        ]
        found = log_likelihood_ratios(pairs.tree, pairs.other, *model, depth)
        assert found == pytest.approx(expected, abs=1e-9)


def test_the_mean_over_unrelated_trees_is_one():
    lam, tree = 2.0, [[[], []], [], [[]]]
    stars = [log_likelihood_ratio(tree, [[]] * k, lam, 0.8, 0.7, 1) for k in range(40)]
    assert np.exp(stars) @ stats.poisson.pmf(range(40), lam) == pytest.approx(1)

    others = draw_pairs(lam, 0.6, 0.6, 2, 40_000, correlated=False, rng=2).other
    roots = np.arange(others.root_count)
    weights = shape_tables.PsiFactors.from_model(lam, 0.6, 0.6)
    fixed = exact.as_tree("tree", tree)
    values = np.exp(exact.compute_subtree_log_ratios(fixed, others, 0 * roots, roots, weights, 2))
    assert values.std() > 0.3
    assert values.mean() == pytest.approx(1, abs=4 * stats.sem(values))


@pytest.mark.slow
def test_a_long_path_needs_no_recursion():
    path = nx.path_graph(1501, nx.DiGraph)
    assert log_likelihood_ratio(path, path, 2, 1, 1, 1500) == pytest.approx(1500 * (2 - np.log(2)))


def test_a_huge_ratio_does_not_overflow():
    tree, expected = [], 0.0
    for _ in range(12):
        tree, expected = [tree, tree], 3 + math.log(2 / 9) + 2 * expected
    assert expected > 5000
    assert log_likelihood_ratio(tree, tree, 3, 1, 1, 12) == pytest.approx(expected)


def test_two_children_that_compete_for_one_neighbour_do_not_underflow():
    big = []
    for _ in range(11):
        big = [big, big]
    lam, s, q = 3, 0.99, 0.99
    strong, weak = (log_likelihood_ratio(big, other, lam, s, q, 11) for other in (big, []))
    second = np.logaddexp(math.log(s / lam) + weak, math.log((1 - s) * (1 - q * s)))
    expected = lam * s * q + math.log(2 * s / lam) + strong + second
    assert strong > 2000
    assert log_likelihood_ratio([big, big], [big, []], lam, s, q, 12) == pytest.approx(expected)


def test_many_equal_children():
    tree = [[]] * 400 + [[[]]] * 30
    expected = 431 * 2 + math.lgamma(401) + math.lgamma(31) - 460 * math.log(2)
    assert log_likelihood_ratio(tree, tree, 2, 1, 1, 2) == pytest.approx(expected)
    assert log_likelihood_ratio(tree, tree[1:], 2, 1, 1, 2) == -math.inf


def test_many_different_children_are_refused():
    tree = [[[]] * k for k in range(40)]
    with pytest.raises(LimitError, match="different"):
        log_likelihood_ratio(tree, tree, 2, 0.9, 0.9, 2)


def test_a_list_of_trees_equals_their_forest():
    pairs = draw_pairs(2.5, 0.9, 0.9, 3, 10, rng=3)
    separate = log_likelihood_ratios(
        [p.tree for p in pairs], [p.other for p in pairs], 2, 0.9, 0.9, 3
    )
    assert separate == pytest.approx(log_likelihood_ratios(pairs.tree, pairs.other, 2, 0.9, 0.9, 3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tree": [1, 2]}, "only lists"),
        ({"tree": nx.cycle_graph(3, nx.DiGraph)}, "not a tree"),
        ({"other": nx.empty_graph(2, nx.DiGraph)}, "other must be one tree"),
        ({"lam": math.nan}, "lam"),
        ({"depth": -1}, "depth"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"tree": [], "other": [], "lam": 2, "s": 0.9, "q": 0.9, "depth": 1}
    with pytest.raises(InputError, match=message):
        log_likelihood_ratio(**arguments | change)


@pytest.mark.parametrize("d", [0, 1, 2])
@pytest.mark.slow
def test_algorithm_2_equals_the_reference_one(d):
    model = (2.2, 0.95, 0.9)
    pairs = draw_pairs(*model, d + 3, 40 - 12 * d, rng=d)

    @cache
    def log_ratio(counts, other_counts):
        trees = ([[[]] * count for count in side] for side in (counts, other_counts))
        return log_likelihood_ratio(*trees, *model, 2)

    def passes(a, b):
        return log_ratio(*(tuple(sorted(map(len, tree))) for tree in (a, b))) > 1.2

    both = zip(
        to_nested_tuples(pairs.tree, d + 3), to_nested_tuples(pairs.other, d + 3), strict=True
    )
    expected = [reference_implementation.algorithm_2(a, b, passes, d) for a, b in both]
    found = roots_matched(pairs.tree, pairs.other, *model, l=3, d=d, log_threshold=1.2)
    assert found.tolist() == expected
    assert 0 < sum(expected) < len(expected)
