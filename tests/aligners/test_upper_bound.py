import math
from itertools import combinations, permutations, product

import networkx as nx
import numpy as np
import pytest
from scipy import stats

from diffalign import Cascade, InputError, LimitError, Network, align, simulate
from diffalign.aligners.upper_bound import estimate, estimate_upper_bound, find_orbits
from diffalign.compute.progress import ignore_progress
from diffalign.model.outbreak import build_bfs_tree


def has_same_cascade(run, live_edges):
    """Run the simulator's own spread, with its rule for ties, on these live edges."""
    cascade = build_bfs_tree(Network.from_edges(live_edges, range(run.n)))
    cascade = cascade if run.horizon is None else cascade.truncate(run.horizon)
    expected = run.cascade
    return list(cascade.labels) == list(expected.labels) and all(cascade.parent == expected.parent)


def list_tree_edges(run):
    labels = run.cascade.labels
    return [
        tuple(sorted((labels[u], labels[run.cascade.parent[u]]))) for u in range(1, len(labels))
    ]


def enumerate_posterior(run):
    """Return every map of the first graph's vertices to the network, and its probability."""
    maps = np.array(list(permutations(range(run.n))))
    adjacency = run.network.to_scipy().toarray().astype(int)
    base, s, q = run.lam / run.n / run.s, run.s, run.q
    # The probabilities that a pair is not, and is, a network edge.
    overall = np.array([1 - base * s, base * s])
    live = base * s * q * np.array([1 - s, s])
    tree, weight = list_tree_edges(run), np.ones(len(maps))
    for pair in combinations(range(run.n), 2):
        may_be_live = has_same_cascade(run, [*tree, pair])
        joint = live if pair in tree else overall if may_be_live else overall - live
        weight *= joint[adjacency[maps[:, pair[0]], maps[:, pair[1]]]]
    if run.classes > 1:
        cases = maps[:, list(run.cascade.labels)]
        weight *= (run.network.attributes["class"][cases] == run.cascade.attributes["class"]).all(1)
    return maps, weight / weight.sum()


def compute_marginals(vertices, weights, n):
    return np.array([np.bincount(column, weights, n) for column in vertices.T])


def test_each_pair_may_be_live_whatever_the_other_pairs_are():
    """`enumerate_posterior` relies on this, so it is checked against every live graph."""
    run = simulate(5, 2, 0.8, 0.8, rng=1, min_size=5)
    tree = list_tree_edges(run)
    others = [pair for pair in combinations(range(5), 2) if pair not in tree]
    allowed = {pair for pair in others if has_same_cascade(run, [*tree, pair])}
    assert 0 < len(allowed) < len(others)
    for mask in product([False, True], repeat=len(others)):
        added = {pair for pair, is_live in zip(others, mask, strict=True) if is_live}
        assert has_same_cascade(run, [*tree, *added]) == (added <= allowed)


@pytest.mark.parametrize(
    "options",
    [
        {"lam": 2.2, "s": 0.9, "q": 0.95, "min_size": 8},
        {"lam": 2.0, "s": 0.7, "q": 0.7, "min_size": 4},
        {"lam": 2.5, "s": 0.8, "q": 0.9, "min_size": 6, "classes": 2},
        {"lam": 2.2, "s": 0.9, "q": 0.9, "min_size": 5, "horizon": 2},
        {"lam": 3.0, "s": 1.0, "q": 0.5, "min_size": 4},
    ],
    ids=["everyone-infected", "sparse", "classes", "horizon", "no-missing-edges"],
)
@pytest.mark.slow
def test_the_sampler_equals_enumeration(options, monkeypatch):
    monkeypatch.setattr(estimate, "MAX_SAMPLES_PER_CHAIN", 100_000)
    run = simulate(8, rng=2, **options)
    maps, probability = enumerate_posterior(run)
    expected = compute_marginals(maps[:, list(run.cascade.labels)], probability, run.n)
    samples = estimate.draw_samples(run, np.random.default_rng(0), 100_000, 1, ignore_progress)
    actual = compute_marginals(np.concatenate(samples), None, run.n) / (2 * 100_000)
    np.testing.assert_allclose(actual, expected, atol=0.02)
    bound = estimate_upper_bound(run, rng=1, iterations=30_000)
    np.testing.assert_allclose(bound.by_case, expected.max(axis=1), atol=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"s": 0.98}, {"s": 0.85, "classes": 4}], ids=str)
def test_no_method_beats_the_bound_beyond_chance(options):
    runs = [simulate(120, 2.5, q=0.9, rng=seed, min_size=50, **options) for seed in range(12)]
    bounds = np.array([estimate_upper_bound(run, rng=0, iterations=1000).share for run in runs])
    assert bounds.mean() < 0.97
    for method in ("published", "finite-size", "posterior"):
        shares = []
        for run in runs:
            result = align(run.cascade, run.network, run.lam, run.s, run.q, method=method)
            shares.append(np.mean(result.best_guess == run.partner))
        gaps = bounds - shares
        assert gaps.mean() > -3 * gaps.std(ddof=1) / math.sqrt(len(gaps))
    # The posterior is near the limit here, so a chain that stayed at the truth would fail.
    assert gaps.mean() < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("classes", [1, 3])
def test_the_chain_is_stationary_on_larger_networks(classes):
    """Its states keep as many tree edges as the truth does. Long moves are too rare at n = 8."""
    changes = []
    for seed in range(60):
        run = simulate(80, 2.5, 0.75, 0.9, rng=seed, min_size=40, classes=classes)
        adjacency, parent = run.network.to_scipy().toarray(), run.cascade.parent[1:]
        samples = estimate.draw_samples(run, np.random.default_rng(seed), 400, 1, ignore_progress)
        states = np.vstack([run.partner, *samples[:, 200:]])
        kept_counts = adjacency[states[:, 1:], states[:, parent]].sum(axis=1)
        changes.append(kept_counts[1:].mean() - kept_counts[0])
    assert abs(np.mean(changes)) < 4 * stats.sem(changes)


def test_the_bound_tightens_and_its_parts_agree():
    run = simulate(200, 4, 0.7, 0.7, rng=0, min_size=100)
    short, long = (estimate_upper_bound(run, rng=0, iterations=count) for count in (20, 2000))
    assert long.share < long.half_share < short.share <= 1
    assert long.by_depth @ np.bincount(run.cascade.depth) == pytest.approx(long.by_case.sum())


def test_a_single_case_is_bounded():
    run = simulate(50, 0.5, rng=0, horizon=0)
    assert estimate_upper_bound(run, rng=0).share == pytest.approx(1 / 50, abs=0.02)


def test_threads_change_nothing():
    run = simulate(100, 2.5, rng=0, min_size=30)
    one, two = (estimate_upper_bound(run, rng=3, iterations=100, threads=k) for k in (1, 2))
    assert one.by_case.tolist() == two.by_case.tolist()


def test_progress_rises_and_can_cancel(monkeypatch):
    monkeypatch.setattr(estimate, "PROPOSALS_PER_BATCH", 20)
    run, reports = simulate(100, 2.5, rng=0, min_size=30), []
    estimate_upper_bound(run, iterations=5, progress=reports.append)
    assert len(reports) > 10
    assert reports == sorted(reports)
    assert (reports[0], reports[-1]) == (0, 1)

    def cancel(done):
        if done > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        estimate_upper_bound(run, iterations=10**7, progress=cancel)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base": "small-world"}, "erdos-renyi"),
        ({"n": None, "base": nx.karate_club_graph()}, "erdos-renyi"),
        ({"delay": 0.5}, "uses delay"),
        ({"unreported": 0.1}, "uses unreported"),
        ({"max_size": 10}, "uses max_size"),
        ({"cascades": 2}, "several cascades"),
    ],
)
def test_runs_outside_the_model_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        estimate_upper_bound(simulate(**{"n": 100, "lam": 4} | options, rng=0))


def test_invalid_arguments_are_refused():
    run = simulate(100, 2.5, rng=0, min_size=30)
    with pytest.raises(InputError, match="result of simulate, not Cascade"):
        estimate_upper_bound(run.cascade)
    with pytest.raises(InputError, match="iterations"):
        estimate_upper_bound(run, iterations=0)
    with pytest.raises(LimitError, match="Lower iterations"):
        estimate_upper_bound(run, iterations=10**12)


@pytest.mark.parametrize("seed", range(12))
def test_orbits_equal_those_of_every_automorphism(seed):
    rng = np.random.default_rng(seed)
    parent = [int(rng.integers(-1, min(u, 3))) for u in range(7)]
    colour = rng.integers(1 + seed % 2, size=7)
    cascade = Cascade.from_parents(parent, range(7), {"colour": colour})
    maps = np.array(list(permutations(range(7))))
    image_of_parent = np.where(cascade.parent < 0, -1, maps[:, cascade.parent])
    keeps_colour = cascade.attributes["colour"][maps] == cascade.attributes["colour"]
    automorphisms = maps[((cascade.parent[maps] == image_of_parent) & keeps_colour).all(axis=1)]
    expected = np.unique(automorphisms.min(axis=0), return_inverse=True)[1]
    assert find_orbits(cascade).tolist() == expected.tolist()
