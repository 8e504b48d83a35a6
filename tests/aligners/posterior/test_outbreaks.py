"""The posterior on outbreaks with attributes, dates, weights and gaps."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import diffalign
from tests.support.posterior import (
    SEED,
    add_columns,
    align_with_estimates,
    assert_recall_and_precision,
    compute_match_rates,
    simulate_outbreaks,
    simulate_runs,
)

pytestmark = pytest.mark.slow


def average_fit_field(results, read):
    return np.mean([read(result.fit) for result in results])


def test_classes_identify_what_shape_alone_cannot():
    runs = simulate_outbreaks()
    results = align_with_estimates(runs)
    assert_recall_and_precision(runs, results, 0.6)
    assert average_fit_field(results, lambda fit: fit.q) == pytest.approx(0.25, abs=0.06)
    assert average_fit_field(results, lambda fit: fit.s) == pytest.approx(0.95, abs=0.04)
    assert all(result.fit.cut_off for result in results)
    assert align_with_estimates(runs[:1], attributes=())[0].matches == {}


def test_the_evidence_for_a_match_adds_up_to_its_probability():
    (result,) = align_with_estimates(simulate_outbreaks(1))
    u = int(result.probability.argmax())
    bits = result.evidence_at(u)
    assert bits["class"] == pytest.approx(4, abs=0.8)
    assert 2 ** sum(bits.values()) / 500 == pytest.approx(result.probability[u])


def test_unreported_cases_are_bridged():
    model = {"classes": 16, "delay": 0.7, "max_size": 300, "min_size": 300, "unreported": 0.2}
    runs = simulate_runs(6, 1000, 9.5, 0.95, 0.25, **model)
    results = align_with_estimates(runs)
    assert_recall_and_precision(runs, results, 0.25)
    # Two in a row count as a missing edge, so the share that can be seen is about 0.15.
    assert 0.08 < average_fit_field(results, lambda fit: fit.unreported) < 0.25


def test_unreported_cases_give_few_wrong_matches_by_shape_alone():
    runs = simulate_runs(4, 700, unreported=0.15)
    correct, wrong = compute_match_rates(runs, align_with_estimates(runs))
    assert wrong < 0.05 * (correct + wrong) + 0.005


def test_classes_solve_the_parameters_of_the_paper_s_third_figure():
    runs = simulate_runs(3, 1000, 3.9, 0.7, 0.7, classes=16, delay=0.7, max_size=600, min_size=600)
    results = align_with_estimates(runs)
    assert_recall_and_precision(runs, results, 0.42)
    assert average_fit_field(results, lambda fit: fit.s) == pytest.approx(0.7, abs=0.08)


def test_blank_and_mistaken_values_leave_much_identifiable():
    runs, rng, results = simulate_outbreaks(6), np.random.default_rng(SEED), []
    for run in runs:
        given, uniform = run.cascade.attributes["class"], rng.random(len(run.cascade))
        given = np.where(
            uniform < 0.1, None, np.where(uniform < 0.2, rng.permutation(given), given)
        )
        results.append(diffalign.align(add_columns(run.cascade, **{"class": given}), run.network))
    assert_recall_and_precision(runs, results, 0.15)
    assert 0.75 < average_fit_field(results, lambda fit: fit.reliability["class"]) < 0.97


def test_ages_that_are_a_year_out_still_count():
    runs, rng, results = simulate_outbreaks(classes=1), np.random.default_rng(SEED), []
    for run in runs:
        age = rng.integers(90, size=500) * 1.0
        later = age[run.partner] + rng.choice([0, 1], len(run.cascade))
        sides = add_columns(run.cascade, age=later), add_columns(run.network, age=age)
        results.append(diffalign.align(*sides))
    assert_recall_and_precision(runs, results, 0.6)


def test_cases_who_are_not_in_the_network_leave_the_rest_identifiable():
    runs, rng, results = simulate_outbreaks(8), np.random.default_rng(SEED), []
    for run in runs:
        graph = run.network.to_networkx()
        graph.remove_nodes_from(np.flatnonzero(rng.random(500) < 0.1).tolist())
        results.append(diffalign.align(run.cascade, graph))
    assert_recall_and_precision(runs, results, 0.3)


@pytest.mark.parametrize("dated", [True, False])
def test_random_delays_do_not_spoil_shape(dated):
    runs = simulate_runs(5, 800, delay=0.7)
    cascades = [run.cascade if dated else replace(run.cascade, time=None) for run in runs]
    results = [diffalign.align(tree, run.network) for tree, run in zip(cascades, runs, strict=True)]
    assert_recall_and_precision(runs, results, 0.45)
    assert average_fit_field(results, lambda fit: fit.q) == pytest.approx(
        0.9, abs=0.05 if dated else 0.13
    )


def test_weights_that_drove_the_spread_help():
    base, rng = nx.gnm_random_graph(500, 2500, seed=SEED), np.random.default_rng(SEED)
    nx.set_edge_attributes(base, {edge: rng.lognormal(0, 1.5) for edge in base.edges}, "minutes")
    model = {"s": 0.95, "q": 0.4, "classes": 8, "delay": 0.7, "max_size": 150, "min_size": 150}
    runs = [diffalign.simulate(base=base, weight="minutes", rng=i, **model) for i in range(3)]
    weighted = align_with_estimates(runs, weight="minutes")
    assert_recall_and_precision(
        runs, weighted, compute_match_rates(runs, align_with_estimates(runs))[0] + 0.1
    )
