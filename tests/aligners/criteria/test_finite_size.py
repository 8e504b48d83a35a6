import math
from collections import Counter
from functools import cache
from itertools import combinations, permutations
from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest

from diffalign import Cascade, Network, align, estimate_cost, simulate
from diffalign.aligners.criteria.evidence import RatioTests, build_evidence
from diffalign.aligners.criteria.finite_size import refinement, walk_ratios
from diffalign.aligners.criteria.finite_size.depletion import compute_known_fraction
from diffalign.aligners.criteria.finite_size.support import MIN_RELATIVE_SUPPORT, SupportedCriteria
from diffalign.aligners.criteria.generations import Criteria
from diffalign.aligners.criteria.thresholds import COMPETITOR_MARGIN
from diffalign.aligners.problem import Problem
from tests.support import reference_implementation

MODEL = (2.5, 0.98, 0.9)
METHODS_AND_SEARCHES = [("finite-size", "dense"), ("finite-size", "pruned"), ("published", "dense")]


def align_run(run, cascade=None, network=None, **options):
    options.setdefault("method", "finite-size")
    return align(cascade or run.cascade, network or run.network, run.lam, run.s, run.q, **options)


def pool_rates(runs, **options):
    """The shares that are correct, missing and wrong."""
    counts = sum(align_run(run, **options).score(run.truth).counts.sum(axis=0) for run in runs)
    return counts / counts.sum()


@pytest.fixture(scope="module")
def run():
    return simulate(1000, *MODEL, rng=3, min_size=200)


def build_reference_ratio(problem):
    """L(u, v→w) on non-backtracking walks, with each table scaled to a mean of 1."""
    cascade, network, s = problem.cascade, problem.network, problem.s
    edges = list(zip(network.tail.tolist(), network.neighbour.tolist(), strict=True))
    unmatched_weight = 1 - s * problem.q * compute_known_fraction(problem)

    def matching_sum(u, v, w, depth):
        rows, columns = cascade.children(u), [x for x in network.neighbours(w).tolist() if x != v]
        return sum(
            math.prod(
                s / problem.lam * table(c, depth - 1)[w, x] for c, x in zip(cs, xs, strict=True)
            )
            * (1 - s) ** (len(rows) - k)
            * unmatched_weight[cascade.depth[u]] ** (len(columns) - k)
            for k in range(len(rows) + 1)
            for cs in combinations(rows, k)
            for xs in permutations(columns, k)
        )

    @cache
    def table(u, depth):
        sums = np.array([matching_sum(u, v, w, depth) if depth else 1 for v, w in edges])
        return dict(zip(edges, sums / sums.mean(), strict=True))

    return lambda u, v, w: table(u, problem.l - 1)[v, w]


@pytest.mark.parametrize(("seed", "l"), [(0, 2), (1, 4), (2, 7)])
@pytest.mark.slow
def test_equals_the_reference_algorithm(seed, l):
    run = simulate(40, 2.4, 0.95, 0.9, rng=seed, min_size=25)
    result = align_run(run, l=l, d_max=4, log_threshold=0.2)
    ratio = build_reference_ratio(result.problem)
    found = walk_ratios.compute_log_ratios(
        result.problem, np.arange(8), np.arange(len(run.network.tail))
    )
    edges = list(zip(run.network.tail, run.network.neighbour, strict=True))
    expected = [[math.log(ratio(u, v, w)) for v, w in edges] for u in range(8)]
    np.testing.assert_allclose(found, expected, atol=1e-4)

    sets = reference_implementation.algorithm_1(
        run.cascade, run.network, lambda *t: math.log(ratio(*t)) > 0.2, 4
    )
    assert reference_implementation.get_recorded_criteria(result) == sets
    assert any(sets.values())


def test_known_fraction_is_the_mean_over_each_generation():
    # Every vertex has two children, so the order within a generation cannot matter.
    cascade = Cascade((np.arange(31) - 1) // 2, range(31))
    network = Network.from_edges([], range(100))
    share = compute_known_fraction(Problem(cascade, network, 2, 1, 1))
    rank = np.maximum(cascade.parent, 0)
    each = np.where(cascade.depth < 4, 1 - (cascade.child_start[:-1] - rank) / 100, rank / 100)
    assert share == pytest.approx([each[cascade.depth == d].mean() for d in range(5)])
    assert compute_known_fraction(Problem(cascade, network, 2, 1, 1, horizon=9))[-1] > share[-1]


@pytest.mark.slow
def test_accuracy_at_the_documented_settings():
    correct, _, wrong = pool_rates(
        simulate(2000, *MODEL, rng=seed, min_size=200) for seed in range(16)
    )
    assert correct >= 0.2
    assert wrong <= 0.015


@pytest.mark.parametrize(
    "draw",
    [
        {"lam": 2.5, "base": "preferential-attachment"},
        {"lam": 6, "base": "geometric"},
        {"lam": 4, "base": "community"},
        {"n": None, "base": nx.powerlaw_cluster_graph(800, 2, 0.9, seed=0)},
        {"lam": 2.5, "horizon": 6},
        {"lam": 4, "s": 0.7, "q": 0.7},
    ],
    ids=["hubs", "cliques", "communities", "hubs-and-triangles", "no-horizon-given", "unsolvable"],
)
@pytest.mark.slow
def test_error_rate_stays_low_outside_the_model(draw):
    runs = [simulate(**{"n": 800} | draw, rng=seed, min_size=60) for seed in range(4)]
    assert pool_rates(runs)[2] <= 0.015


@pytest.mark.parametrize("search", ["dense", "pruned"])
def test_labels_sibling_order_and_threads_change_nothing(run, search):
    rng = np.random.default_rng(0)
    order, permutation = rng.permutation(len(run.cascade)), rng.permutation(run.n)
    parent = np.append(np.argsort(order), -1)[run.cascade.parent[order]]
    cascade = Cascade.from_parents(parent, [run.cascade.labels[u] for u in order])
    network = Network.from_edges(permutation[run.network.edges()], np.argsort(permutation).tolist())
    result = align_run(run, search=search, threads=1)
    assert len(result.matches) > 20
    assert (
        align_run(run, cascade, network, search=search, threads=3).candidates == result.candidates
    )


def test_a_passing_ratio_exceeds_its_competitors_by_the_margin(run):
    result = align_run(run)
    u = next(event.u for event in result.events() if event.criterion == 4)
    best, *competitors = result.explain(u).tests
    threshold = max(
        result.log_thresholds[4],
        np.log(COMPETITOR_MARGIN * sum(np.exp([t.log_ratio for t in competitors]))),
    )
    assert best.log_ratio > best.log_threshold == pytest.approx(threshold, abs=1e-6)


@pytest.mark.slow
def test_the_pruned_search_finds_most_of_what_the_dense_one_does():
    runs = [simulate(3000, *MODEL, rng=seed, min_size=200) for seed in range(3)]
    dense, pruned = (pool_rates(runs, search=search) for search in ("dense", "pruned"))
    assert pruned[0] > 0.8 * dense[0] > 0.2
    assert pruned[2] < 0.015


def test_refined_ratios_are_close_to_the_dense_ones_near_the_thresholds(run, monkeypatch):
    monkeypatch.setattr(refinement, "MIN_INFLUENCE", 0.0)
    problem = Problem(run.cascade, run.network, *MODEL, l=3)
    pairs = np.arange(20), np.arange(500)
    dense, refined = (
        module.compute_log_ratios(problem, *pairs) for module in (walk_ratios, refinement)
    )
    assert np.median(np.abs(dense - refined)[dense > 0]) < 0.1


def test_the_search_is_chosen_by_cost():
    run = simulate(100_000, *MODEL, rng=0, min_size=1000)
    for cascade, search in [(run.cascade, "pruned"), (run.cascade.truncate(3), "dense")]:
        assert estimate_cost(cascade, run.network, *MODEL, method="finite-size").search == search


@pytest.mark.parametrize("search", ["dense", "pruned"])
def test_known_matches_are_returned_and_propagate(run, search):
    root, deep = run.cascade.labels[0], run.cascade.labels[-1]
    known = {root: run.truth[root], deep: run.truth[deep]}
    result = align_run(run, criteria=(2, 3, 4), known=known, search=search)
    assert result.matches.items() >= known.items()
    assert result.candidates[deep] == {known[deep]}
    assert result.score(run.truth).correct > 10
    assert not align_run(run, criteria=(2, 3, 4), search=search).matches


@pytest.mark.parametrize("search", ["dense", "pruned"])
@pytest.mark.slow
def test_every_tree_of_a_forest_is_aligned(search):
    run = simulate(3000, *MODEL, rng=1, min_size=200)
    parent = np.where(run.cascade.depth == 2, -1, run.cascade.parent)
    forest = Cascade.from_parents(parent, run.cascade.labels)
    result = align_run(run, forest, search=search)
    score = result.score(run.truth)
    assert (result.match[: forest.root_count] >= 0).sum() > 1
    assert score.correct > 10 * score.wrong


@pytest.mark.parametrize("search", ["dense", "pruned"])
@pytest.mark.slow
def test_hubs_do_not_overflow(search):
    base = nx.gnm_random_graph(900, 900, seed=0)
    base.add_edges_from((hub, v) for hub in (0, 1) for v in range(2 + hub, 900, 3))
    run = simulate(base=base, s=1, q=1, rng=0, min_size=500)
    result = align_run(run, search=search)
    hub = int(run.cascade.child_count.argmax())
    assert run.cascade.child_count[hub] > 150
    assert all(
        math.isfinite(test.log_ratio) for test in result.explain(hub, run.partner[hub]).tests
    )
    assert result.score(run.truth).wrong <= 0.015 * result.attempted


@pytest.mark.parametrize(("method", "search"), METHODS_AND_SEARCHES)
@pytest.mark.parametrize("l", [1, 3, 500])
def test_degenerate_inputs(method, search, l):
    star = nx.bfs_tree(nx.star_graph(4), 0)
    for cascade in (nx.empty_graph(1, nx.DiGraph), star):
        for network in (nx.empty_graph(1), nx.empty_graph(9), nx.complete_graph(2)):
            result = align(cascade, network, 2, 1, 1, method=method, search=search, l=l, d_max=99)
            assert result.candidates == {u: set() for u in cascade}
            assert result.explain(0).criterion is None


@pytest.mark.parametrize(("method", "search"), METHODS_AND_SEARCHES)
def test_progress_rises_and_can_cancel(run, method, search):
    seen = []
    align_run(run, method=method, search=search, l=4, progress=seen.append)
    assert len(seen) > 5
    assert np.diff([0, *seen, 1]).min() > -1e-9

    def cancel(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        align_run(run, method=method, search=search, l=4, progress=cancel)


def test_a_hub_is_not_also_matched_to_a_vertex_that_two_of_its_children_share():
    cascade = nx.bfs_tree(nx.star_graph(6), 0)
    network = nx.Graph([*cascade.edges, (1, "other"), (2, "other")])
    options = {"known": {leaf: leaf for leaf in range(1, 7)}, "l": 2, "d_max": 0}
    published = align(cascade, network, *MODEL, method="published", **options)
    assert published.candidates[0] == {0, "other"}
    result = align(cascade, network, *MODEL, method="finite-size", **options)
    assert result.candidates[0] == {0}
    assert "clearly more" in result.explain(0, result.network.position["other"]).sentence


def test_the_closed_form_for_wide_stars_equals_the_kernel(run, monkeypatch):
    problem, pairs = Problem(run.cascade, run.network, *MODEL, l=3), (np.arange(40), np.arange(300))
    summed = walk_ratios.compute_log_ratios(problem, *pairs)
    monkeypatch.setattr(walk_ratios, "MIN_CLOSED_FORM_CHILDREN", 1)
    with patch.object(
        walk_ratios, "compute_uniform_log_sums", wraps=walk_ratios.compute_uniform_log_sums
    ) as closed_form:
        closed = walk_ratios.compute_log_ratios(problem, *pairs)
    assert closed_form.called
    np.testing.assert_allclose(closed, summed, atol=1e-4)


@pytest.mark.slow
def test_one_sum_serves_every_edge_into_a_hub(monkeypatch):
    """It is an approximation, so it is held to the spread between edges in the typical draw."""
    errors = []
    for seed in range(7):
        run = simulate(1000, *MODEL, base="preferential-attachment", rng=seed, min_size=300)
        problem = Problem(run.cascade, run.network, *MODEL, l=3)
        hub = run.cascade.child_count.argmax()
        pairs = np.array([hub]), np.flatnonzero(run.network.neighbour == run.partner[hub])
        monkeypatch.setattr(refinement, "MIN_HUB_CELLS", 100)
        shared = refinement.compute_log_ratios(problem, *pairs)
        monkeypatch.setattr(refinement, "MIN_HUB_CELLS", math.inf)
        separate = refinement.compute_log_ratios(problem, *pairs)
        errors.append(np.median(np.abs(shared - separate)) / np.ptp(separate))
    assert 0 < np.median(errors) < 0.05


def test_dominated_candidates_equal_a_reference_count():
    assert sum(map(check_dominated_candidates, range(5)))


def check_dominated_candidates(seed):
    run = simulate(300, 4, 1, 1, base="preferential-attachment", rng=seed, min_size=100)
    cascade, network = run.cascade, run.network
    problem = Problem(cascade, network, 4, 1, 1, l=2, d_max=2)
    attempted, rng = cascade.count_to_depth(3), np.random.default_rng(seed)
    u, edge = np.nonzero(rng.random((attempted, len(network.tail))) < 0.02)
    evidence = build_evidence([RatioTests(u, edge, np.ones(len(u)))], np.arange(attempted))
    arguments = problem, evidence, dict.fromkeys((1, 2, 4), 0.0)
    base_criteria, supported = Criteria(*arguments), SupportedCriteria(*arguments)

    children, dropped = base_criteria.get_known_sets(3), 0
    for d in (2, 1, 0):
        unfiltered, kept = (
            c.apply_criteria_1_to_3(d, c.get_known_sets(d), children)
            for c in (base_criteria, supported)
        )
        for k, parent in enumerate(range(*cascade.level_start[d : d + 2])):
            support = Counter()
            for child in cascade.children(parent):
                matches = get_members(children, child - cascade.level_start[d + 1])
                neighbours = [v for w in matches for v in network.neighbours(w).tolist()]
                support.update({*network.tail[edge[u == child]].tolist(), *neighbours})
            threshold = MIN_RELATIVE_SUPPORT * max(support.values(), default=0)
            assert get_members(kept, k) == [
                v for v in get_members(unfiltered, k) if support[v] >= threshold
            ]
        children, dropped = kept, dropped + len(unfiltered.vertex) - len(kept.vertex)
    return dropped


def get_members(sets, k):
    return sets.vertex[sets.start[k] : sets.start[k + 1]].tolist()


def test_threshold_search_ends_when_known_matches_cause_conflicts():
    # Both known children are adjacent to vertices 0 and 3, so Criterion 3 gives the root two.
    cascade = [("root", "a"), ("root", "b")]
    network = nx.Graph([(0, 1), (0, 2), (3, 1), (3, 2)])
    result = align(cascade, network, 2.5, 0.9, 0.9, method="finite-size", known={"a": 1, "b": 2})
    assert result.candidates["root"] == {0, 3}
