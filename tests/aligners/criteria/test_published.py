import math
from functools import cache
from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffalign import Cascade, InputError, LimitError, align, estimate_cost, simulate
from diffalign.aligners.criteria import generations, rules
from diffalign.aligners.criteria.published import bfs_ratios, solve
from tests.support import reference_implementation


def compute_reference_sets(run, cascade, l, d_max, log_threshold=None, horizon=None, **options):
    model = (run.lam, run.s, run.q)
    if log_threshold is None:
        log_threshold = math.prod(model) ** (l - 1) / math.log(run.n)

    @cache
    def passes(u, v, w):
        trees = (
            reference_implementation.extract_subtree(cascade, u, l - 1, horizon),
            reference_implementation.build_bfs_tree(run.network, w, v, l - 1),
        )
        return reference_implementation.compute_log_ratio(*trees, *model, l - 1) > log_threshold

    return reference_implementation.algorithm_1(cascade, run.network, passes, d_max, **options)


def compute_published_sets(run, cascade, **options):
    """The sets from testing every edge, which must equal those from following the probes."""
    found = []
    for fraction in (-1, 1):
        with patch.object(solve, "MAX_PROBED_FRACTION", fraction):
            model = (run.lam, run.s, run.q)
            found.append(align(cascade, run.network, *model, method="published", **options))
    assert reference_implementation.get_recorded_criteria(
        found[0]
    ) == reference_implementation.get_recorded_criteria(found[1])
    return reference_implementation.get_recorded_criteria(found[0])


@pytest.mark.parametrize("model", [(2.6, 0.9, 0.9), (2.6, 1.0, 0.8), (2.4, 1.0, 1.0)])
@pytest.mark.slow
def test_equals_the_reference_algorithm_on_graphs_with_cycles(model):
    used, tests = set(), [(2, None), (3, None), (3, 0.4), (4, 0.2), (6, -1.0)]
    for seed, (l, threshold) in enumerate(tests * 40):
        if seed >= 2 * len(tests) and len(used) == 4:
            break
        run = simulate(30, *model, rng=seed, min_size=18)
        if nx.is_forest(run.network.to_networkx()):
            continue
        options = {"l": l, "d_max": 2 + seed % 3, "log_threshold": threshold}
        expected = compute_reference_sets(run, run.cascade, **options)
        assert compute_published_sets(run, run.cascade, **options) == expected
        used |= {criterion for members in expected.values() for criterion in members.values()}
    assert used == {1, 2, 3, 4}


@pytest.mark.parametrize(
    "options",
    [
        {"criteria": (1,)},
        {"criteria": (1, 2)},
        {"criteria": (1, 3, 4)},
        {"horizon": 3},
        {"l": 1},
        {"d_max": 0},
        {"d_max": 40},
    ],
    ids=str,
)
@pytest.mark.slow
def test_options_equal_the_reference_algorithm(options):
    run = simulate(30, 2.8, 0.95, 0.9, rng=4, min_size=18, horizon=options.get("horizon"))
    options = {"l": 3, "d_max": 3, "log_threshold": -0.3} | options
    expected = compute_reference_sets(run, run.cascade, **options)
    assert compute_published_sets(run, run.cascade, **options) == expected


def test_a_forest_with_known_matches_in_many_small_jobs(monkeypatch):
    monkeypatch.setattr(generations, "LINKS_PER_JOB", 20)
    monkeypatch.setattr(bfs_ratios, "BFS_VERTICES_PER_BATCH", 30)
    monkeypatch.setattr(bfs_ratios, "PUBLISHED_SECONDS_PER_JOB", 1e-5)
    run = simulate(40, 2.8, 0.95, 0.9, rng=5, min_size=25)
    parent = np.where(run.cascade.parent == 0, -1, run.cascade.parent)
    forest = Cascade.from_parents(parent, range(len(parent)))
    known = {u: int(run.partner[u]) for u in (3, 7, 8)}
    options = {"l": 3, "d_max": 3, "log_threshold": 0.3}
    positions = {forest.position[u]: v for u, v in known.items()}
    expected = compute_reference_sets(run, forest, known=positions, **options)
    assert compute_published_sets(run, forest, known=known, threads=2, **options) == expected
    assert sum(map(len, expected.values())) > len(known)


def test_a_known_match_spreads_with_no_help_from_criterion_1():
    run = simulate(40, 2.8, 0.95, 0.9, rng=5, min_size=25)
    options = {"l": 3, "d_max": 3, "log_threshold": -1.0, "criteria": (4,)}
    v = int(run.network.degree.tolist().index(2))
    expected = compute_reference_sets(run, run.cascade, known={1: v}, **options)
    known = {run.cascade.labels[1]: run.network.labels[v]}
    assert compute_published_sets(run, run.cascade, known=known, **options) == expected
    assert sum(map(len, expected.values())) > 1


def test_probes_lose_nothing_where_few_tests_pass():
    used = set()
    for seed in range(6):
        run = simulate(600, 2.5, 0.98, 0.9, rng=seed, min_size=200)
        sets = compute_published_sets(run, run.cascade, l=5, d_max=5, log_threshold=1.5 + seed / 4)
        used |= {criterion for members in sets.values() for criterion in members.values()}
    assert used == {1, 2, 3, 4}


CELLS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), unique=True, max_size=14)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(CELLS, CELLS)
@pytest.mark.slow
def test_stored_links_satisfy_the_same_criteria_as_all_links(passed, matched):
    links, count = rules.allocate_links()
    for kind, cells in enumerate([passed, passed, matched]):
        for cell in cells:
            rules.add_link(links, count, kind, *cell)
    checks = {1: rules.criterion_1, 2: rules.criterion_2, 3: rules.criterion_3}
    assert {
        c for c in checks if checks[c](links, count) != rules.NOT_FOUND
    } == reference_implementation.find_upward_criteria(
        range(6), range(6), lambda *cell: cell in passed, lambda *cell: cell in matched
    )


def test_the_papers_own_settings_are_all_wrong_and_it_says_why():
    run = simulate(2000, 4, 0.7, 0.7, rng=0, min_size=200)
    result = align(run.cascade, run.network, 4, 0.7, 0.7, method="published", l=2, d_max=20)
    assert result.log_threshold == pytest.approx(4 * 0.49 / math.log(2000))
    assert len(result.candidate) > 500_000
    assert result.score(run.truth).wrong > 0.9 * result.attempted
    assert "by chance" in result.notes[0]


def test_runs_past_the_limits_are_refused():
    run = simulate(10_000, 10, 1, 1, rng=0, min_size=200)
    with pytest.raises(LimitError, match="Lower n, l"):
        estimate_cost(run.cascade, run.network, 10, 1, 1, method="published", l=4)
    result = align(run.cascade, run.network, 10, 1, 1, method="published", l=12)
    assert "No subtree is large enough" in result.notes[0]
    with pytest.raises(InputError, match="no pruned search"):
        align(run.cascade, run.network, 10, 1, 1, method="published", search="pruned")
