"""With one seed a parameter changes one thing, and each draw still has the paper's law."""

from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy import stats

import diffalign
from diffalign.model.families import FAMILIES
from diffalign.model.keyed_random import KeyedRandom

MODEL = {"n": 2000, "lam": 2.5, "s": 0.9, "q": 0.9, "min_size": 200}
SEEDS = range(8)


def simulate(seed, **change):
    return diffalign.simulate(**{**MODEL, **change}, rng=seed)


def to_edge_set(edges):
    return set(map(frozenset, edges.tolist()))


def get_tree_edges(run):
    labels = np.array(run.cascade.labels)
    return to_edge_set(np.column_stack([labels[1:], labels[run.cascade.parent[1:]]]))


def get_live_edges(run):
    return to_edge_set(run.base_edges[run.live])


def measure_retention(edges, change, **model):
    """The share of some edges that a change keeps, for the middle one of the seeds."""
    both = [(edges(simulate(k, **model)), edges(simulate(k, **model | change))) for k in SEEDS]
    return np.median([len(before & after) / len(before) for before, after in both])


@pytest.mark.parametrize("s", [0.05, 0.5, 0.89, 1])
def test_s_changes_neither_the_cascade_nor_the_truth(s):
    for seed in SEEDS:
        before, after = (simulate(seed, s=value, delay=seed % 2, classes=4) for value in (0.9, s))
        assert list(after.truth.items()) == list(before.truth.items())
        assert after.cascade.parent.tolist() == before.cascade.parent.tolist()
        assert after.network.attributes["class"].tolist() == (
            before.network.attributes["class"].tolist()
        )


def test_a_step_of_s_changes_few_of_the_networks_edges():
    assert 0.98 < measure_retention(lambda run: to_edge_set(run.network.edges()), {"s": 0.89}) < 1


@pytest.mark.parametrize("change", [{"q": 0.95}, {"lam": 2.6}])
def test_q_and_lam_only_add_to_the_same_outbreak(change):
    for seed in SEEDS:
        before, after = simulate(seed, min_size=1), simulate(seed, min_size=1, **change)
        assert get_live_edges(before) < get_live_edges(after)
        assert before.truth.items() <= after.truth.items()
        assert to_edge_set(before.network.edges()) <= to_edge_set(after.network.edges())
    assert measure_retention(get_tree_edges, change) > 0.8


def test_retries_are_the_same_draws_at_nearby_parameters():
    runs = [[simulate(k, n=500, lam=lam, min_size=50) for lam in (1.6, 1.62)] for k in range(30)]
    retried = [(a, b) for a, b in runs if a.skipped]
    assert all(b.skipped <= a.skipped for a, b in retried)
    assert np.mean([get_live_edges(a) <= get_live_edges(b) for a, b in retried]) > 0.7


def test_generator_state_is_independent_of_the_draw():
    generators = [np.random.default_rng(0) for _ in range(2)]
    simulate(generators[0]), simulate(generators[1], n=300, lam=1.5, min_size=60, delay=1)
    assert generators[0].random() == generators[1].random()


@pytest.mark.parametrize("base", FAMILIES)
@pytest.mark.parametrize("change", [{"s": 0.89}, {"lam": 3.65}, {"n": 510}])
def test_a_small_step_keeps_most_edges_in_every_family(base, change):
    # The step of λ takes the base graph's degree from under 4 to over it, which adds a layer.
    model = {"base": base, "n": 500, "lam": 3.55, "min_size": 1}
    assert measure_retention(get_live_edges, change, **model) > 0.88


@pytest.mark.parametrize(("lam", "s"), [(1.2, 0.7), (2.0, 0.6), (2.0, 0.5)])
@pytest.mark.slow
def test_pairs_are_independent_with_the_papers_distribution(lam, s):
    """Two pairs at a time, each absent, or in the base graph with one of six fates."""
    n, q, runs = 4, 0.6, 700
    base = lam / (n * s)
    law = [1 - base] + [base * a * b for a in (1 - s, s * (1 - q), s * q) for b in (1 - s, s)]
    fates = np.zeros((runs, n, n), dtype=int)
    for seed in range(runs):
        run = diffalign.simulate(n, lam, s, q, rng=seed)
        a, b = np.sort(run.base_edges).T
        fates[seed, a, b] = 1 + 2 * run.in_first + 2 * run.live + run.in_second
    expected = np.outer(law, law).ravel() * runs
    for one, other in combinations(combinations(range(n), 2), 2):
        seen = np.bincount(fates[:, *one] * 7 + fates[:, *other], minlength=49)
        assert not seen[expected == 0].any()
        assert stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue > 1e-5


def test_degrees_are_binomial_for_early_and_late_vertices():
    run = diffalign.simulate(40_000, 3, 0.6, rng=0)
    law = stats.binom(39_999, 3 / 40_000)
    expected = np.append(law.pmf(range(9)), law.sf(8)) * 20_000
    for mask in (run.in_first, run.in_second):
        for half in np.split(np.bincount(run.base_edges[mask].ravel(), minlength=40_000), 2):
            assert stats.chisquare(np.bincount(half.clip(max=9)), expected).pvalue > 1e-4


def test_preferential_attachment_has_the_degrees_of_barabasi_and_albert():
    degree = diffalign.simulate(40_000, 4, 1, rng=0, base="preferential-attachment").network.degree
    for k in (3, 6, 20):
        assert np.mean(degree >= k) == pytest.approx(6 / (k * (k + 1)), rel=0.12)


def test_the_shuffle_is_the_inside_out_loop_and_is_uniform():
    for seed in range(20):
        steps, literal = np.arange(60), list(range(60))
        for step, place in enumerate(KeyedRandom(seed).integers(steps, steps + 1)):
            literal[step] = literal[place]
            literal[place] = step
        assert KeyedRandom(seed).permutation(60).tolist() == literal
    seen = Counter(tuple((KeyedRandom(0) / k).permutation(4)) for k in range(1200))
    assert stats.chisquare([seen[order] for order in permutations(range(4))]).pvalue > 1e-4


def test_consistent_integers_are_uniform_and_change_only_to_new_values():
    before, after = (KeyedRandom(0).consistent_integers(np.arange(9000), x) for x in (4.5, 6))
    assert stats.chisquare(np.bincount(before), [2000] * 4 + [1000]).pvalue > 1e-4
    assert (after[after != before] >= 4).all()


def test_uniform_matches_splitmix64():
    # The generator's first output from the seed 1234567.
    assert KeyedRandom(1234567).uniform(np.array([1]))[0] == pytest.approx(
        6457827717110365317 / 2**64, abs=1e-15
    )
