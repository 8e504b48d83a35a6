"""The risk report: its rows, its intervals and its saved formats."""

import json
from collections import Counter
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from scipy.stats import binomtest

import diffalign
from diffalign.model.network import as_network
from diffalign.model.town import invented_outbreak, invented_town
from diffalign.risk import outbreaks, preparation
from diffalign.risk.measures import compute_gaffke_interval
from tests.support.risk import HEADLINE_ONLY, add_columns, get_guessed_shares

MARKUP = "<script>x</script>"


@pytest.fixture(scope="module")
def town():
    """Ages are in bands, so that rows alone name almost nobody."""
    exact = replace(invented_town(200), edge_attributes={})
    return add_columns(exact, age=exact.attributes["age"] // 5 * 5)


@pytest.fixture(scope="module")
def report(town):
    return diffalign.risk_report(town, trials=5, size=50)


def test_tree_and_attributes_together_exceed_either_alone(report):
    shares = get_guessed_shares(report)
    assert report.parameters["attributes"] == ["age", "sex"]
    assert shares["both"] > 2 * max(shares["shape alone"], shares["attributes alone"])
    assert report.highest.release.name == "both"
    assert "the tree with age, sex and dates" in report.summary[0]
    assert "the true risk can be higher" in repr(report)


def test_attributes_alone_is_the_inverse_of_the_group_size(town, report):
    rows = list(zip(town.attributes["age"], town.attributes["sex"], strict=True))
    group_size = Counter(rows)
    expected = [
        np.mean([1 / group_size[rows[v]] for v in run.partner])
        for run in report.simulation.outbreaks
    ]
    assert get_guessed_shares(report)["attributes alone"] == pytest.approx(
        np.mean(expected), abs=1e-4
    )


def test_each_remedy_is_measured_and_the_strong_ones_help(report):
    shares, names = get_guessed_shares(report), [risk.release.name for risk in report.remedies]
    assert names[:3] == ["without age", "without sex", "age in bands of 10"]
    assert {"onsets to the hour", "onsets to the day", "onsets to the week", "no dates"} < {*names}
    assert "half of the links cut" in names
    assert max(shares["without age"], shares[names[-1]]) < shares["both"] / 2


def test_saved_json_is_complete_and_its_rows_equal_reidentifiability(town, report, tmp_path):
    report.save(tmp_path / "risk.json")
    saved = json.loads((tmp_path / "risk.json").read_text())
    assert (saved["outbreaks"], saved["highest"], saved["parameters"]["seed"]) == (5, "both", 0)
    assert [row["guessed"] for row in saved["releases"]] == get_guessed_shares(report).tolist()
    rows = diffalign.reidentifiability(town, trials=5, size=50, shape_alone=False)
    assert [row["correct"] for row in saved["rows"]] == pytest.approx(rows["correct"].tolist())
    assert rows["vertices"].sum() == 250
    np.testing.assert_allclose(rows[["correct", "missing", "wrong"]].sum(axis=1), 1)
    with pytest.raises(diffalign.InputError, match="must end in"):
        report.save(tmp_path / "risk.pdf")


def test_a_nearly_unique_column_sets_the_headline_and_stays_text(town):
    born = np.array([f"day {v}" for v in range(len(town))], dtype=object)
    report = diffalign.risk_report(add_columns(town, **{MARKUP: born}), **HEADLINE_ONLY)
    assert report.highest.guessed.value == report.highest.identified.value == 1
    assert f"{MARKUP} alone singles out 100%" in report.warnings[0]
    assert get_guessed_shares(report)["both"] < 1
    page = report.to_html().decode()
    assert "&lt;script&gt;x" in page
    assert MARKUP not in page + report._repr_html_()
    assert "<script src=" not in page


def test_shape_identifies_cases_in_a_random_graph_but_not_in_a_ring():
    random = diffalign.risk_report(nx.gnm_random_graph(200, 260, seed=0), trials=5, remedies=False)
    ring = diffalign.risk_report(nx.cycle_graph(200), s=1, **HEADLINE_ONLY)
    assert random.highest.guessed.value > 0.4
    assert ring.highest.identified.value == 0
    # Five outbreaks cannot show that a sixth would be safe.
    assert ring.highest.identified.high > 0.5
    assert "No attributes were counted" in ring.warnings[0]


def test_the_default_size_does_not_hide_the_risk_of_whole_outbreaks(monkeypatch):
    monkeypatch.setattr(preparation, "DEFAULT_MAX_SIZE", 20)
    report = diffalign.risk_report(nx.gnm_random_graph(200, 260, seed=0), trials=5, remedies=False)
    assert get_guessed_shares(report)["shape and dates"] < 0.2
    assert report.highest.guessed.value > 0.4
    assert report.by_depth()["vertices"].sum() > 500


@pytest.mark.parametrize(
    "graph",
    [nx.barabasi_albert_graph(500, 2, seed=0), nx.watts_strogatz_graph(500, 10, 0.01, seed=0)],
    ids=["hubs", "triangles"],
)
def test_the_default_q_lets_outbreaks_take_off_and_is_not_the_highest(graph):
    network, rng = as_network(graph), np.random.default_rng(0)
    q = outbreaks.Percolation(network, 0.98, rng).select_q(200)
    model = outbreaks.OutbreakModel(0.98, q, 0.5, 200, 200)
    runs = outbreaks.draw_outbreaks(network, model, 12, rng)
    assert [len(run.cascade) for run in runs] == [200] * 12
    assert sum(run.died_out for run in runs) < 48
    assert q < 0.7


@pytest.mark.parametrize(
    ("graph", "options", "cause"),
    [
        (nx.empty_graph(30), {}, "almost never reach 10 cases"),
        (nx.gnm_random_graph(60, 90, seed=0), {"q": 0.02}, "at q = 0.02"),
        (nx.gnm_random_graph(60, 90, seed=0), {"trials": 2}, "there were 2"),
        (nx.gnm_random_graph(60, 90, seed=0), {"horizon": 0}, "there were 12 and 12"),
    ],
)
def test_too_few_outbreaks_or_cases_give_no_figure(graph, options, cause):
    with pytest.warns(UserWarning, match=cause):
        diffalign.reidentifiability(graph, **options)
    report = diffalign.risk_report(graph, **options)
    assert report.highest is None
    assert report.table().empty
    assert "%" not in repr(report)
    assert b"does not mean safe" in report.to_html()
    assert json.loads(report.to_json())["highest"] is None


def test_a_real_cascade_lists_its_exposed_cases():
    outbreak = invented_outbreak(200, 40)
    cascade = add_columns(outbreak.cascade, job=np.full(40, "baker", object))
    report = diffalign.risk_report(outbreak.network, cascade, **HEADLINE_ONLY | {"size": None})
    cases = report.exposure.cases.set_index("case")
    assert cases["probability"].is_monotonic_decreasing
    assert cases["probability"].iloc[0] > 0.9
    assert (report.parameters["max_size"], report.parameters["dates"]) == (40, True)
    assert "also has job" in report.warnings[0]

    people = outbreak.network.attributes
    for case, u in cascade.position.items():
        age, sex = cascade.attributes["age"][u], cascade.attributes["sex"][u]
        is_match = (people["sex"] == sex) & (np.isnan(age) | (people["age"] == age))
        assert cases["people_alike"][case] == is_match.sum()


def test_simulated_rows_are_as_coarse_as_the_real_rows():
    outbreak = invented_outbreak(200, 30)
    decades = np.nan_to_num(outbreak.cascade.attributes["age"]).astype(int) // 10
    bands = np.array([f"{10 * decade}-{10 * decade + 9}" for decade in decades], dtype=object)
    cascade = replace(outbreak.cascade, attributes={"Age band": bands}, time=None)
    report = diffalign.risk_report(outbreak.network, cascade, **HEADLINE_ONLY)
    people = outbreak.network.attributes["age"]
    is_listed = np.isin(people // 10, decades)
    released = report.setup.full.columns["Age band"].person_values[is_listed]
    assert len(set(zip(released, people[is_listed] // 10, strict=True))) == len(set(decades))
    assert not report.parameters["dates"]


def test_the_interval_is_clopper_and_pearsons_for_all_or_nothing():
    exact = binomtest(3, 12).proportion_ci()
    assert compute_gaffke_interval([1] * 3 + [0] * 9)[1:] == pytest.approx(tuple(exact), abs=0.02)


def test_the_interval_covers_a_rare_fully_identified_outbreak():
    rng = np.random.default_rng(0)
    draws = np.where(rng.random((200, 12)) < 0.1, 0.9, rng.uniform(0, 0.02, (200, 12)))
    rates = [compute_gaffke_interval(shares.tolist()) for shares in draws]
    assert np.mean([rate.low <= 0.1 * 0.9 + 0.9 * 0.01 <= rate.high for rate in rates]) >= 0.95


@pytest.mark.parametrize(
    "options", [{"size": 0}, {"size": 201}, {"q": 2}, {"trials": 0}, {"attributes": ["job"]}]
)
def test_invalid_options_are_rejected_by_name(town, options):
    with pytest.raises(diffalign.InputError, match=f"{next(iter(options))}|job"):
        diffalign.risk_report(town, **options)
