"""The default attacker uses everything in the files, or the report says what it did not use."""

import json
import re
from dataclasses import replace
from functools import partial

import networkx as nx
import numpy as np
import pytest

import diffalign
from diffalign.compute.progress import ignore_progress
from diffalign.formatting import format_percent
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network, as_network
from diffalign.model.town import invented_outbreak, invented_reposts, invented_town
from diffalign.risk.preparation import RiskOptions, build_setup
from diffalign.risk.published import Publisher
from diffalign.risk.releases import Remedies
from tests.support.risk import (
    HEADLINE_ONLY,
    add_columns,
    attack_with_edges,
    attack_with_timestamps,
    build_timestamped_network,
    get_guessed_shares,
)

LIKE_CASCADE = HEADLINE_ONLY | {"size": None}
LAG_SECONDS = 600


def build_town():
    town = invented_town(300)
    columns = {name: town.attributes[name] for name in ("age", "sex")}
    return replace(town, attributes=columns, edge_attributes={})


def build_grouped_network(name, template):
    network = as_network(nx.gnm_random_graph(300, 750, seed=0))
    groups = np.random.default_rng(0).integers(30, size=300).tolist()
    return add_columns(network, **{name: np.array([template(g) for g in groups], object)})


def build_weighted_network():
    """Most edges are brief, and hide the few that transmit."""
    long, brief = (np.array(nx.gnm_random_graph(100, m, seed=m).edges) for m in (200, 1000))
    minutes = np.repeat([400.0, 1.0], [len(long), len(brief)])
    classes = {"class": np.random.default_rng(0).choice(np.array([*"abcdefgh"], object), 100)}
    return Network.from_edges(np.vstack([long, brief]), range(100), classes, {"minutes": minutes})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build_network", "size", "spreading"),
    [
        (build_town, 10, {"q": 0.25}),
        (build_town, 40, {"q": 0.25}),
        (partial(build_grouped_network, "name", "unit {}".format), 30, {"q": 0.5}),
        (partial(build_grouped_network, "room", lambda g: f"{g % 5}-{g + 9}"), 30, {"q": 0.5}),
        (build_weighted_network, 25, {"q": 0.12, "weight": "minutes"}),
        (build_timestamped_network, 30, {"q": 0.2, "lag": LAG_SECONDS, "resolution": 60}),
    ],
    ids=["ten cases", "town", "units called name", "rooms like bands", "weights", "timestamps"],
)
def test_default_report_is_not_materially_below_a_plain_baseline(build_network, size, spreading):
    network = build_network()
    attack = partial(attack_with_timestamps, lag=LAG_SECONDS) if network.contacts else None
    runs = [
        diffalign.simulate(base=network, min_size=size, max_size=size, rng=seed, **spreading)
        for seed in range(12)
    ]
    baseline = np.mean([(attack or attack_with_edges)(run) for run in runs])
    report = diffalign.risk_report(network, **HEADLINE_ONLY | {"size": size, "trials": 8})
    assert baseline > 0.25
    assert report.highest.guessed.value > baseline - 0.1
    assert not any(json.loads(report.to_json())["unused"].values())


@pytest.mark.slow
def test_cutting_links_does_not_hide_exact_onsets_but_rounding_them_does():
    report = diffalign.risk_report(build_timestamped_network(), **HEADLINE_ONLY | {"size": 15})
    remedies = [Remedies(cut=1), Remedies(cut=0.5), Remedies(onset_resolution=604_800, cut=0.5)]
    releases = list(map(report.baseline.release.apply_remedies, remedies))
    risks = report.simulation.measure_risks(releases, ignore_progress)
    no_links, half_cut, weekly = (risk.guessed.value for risk in risks)
    # An exact onset reveals its contact, and so two candidates.
    assert no_links > 0.3
    assert half_cut > 0.6
    assert weekly < 0.2


@pytest.mark.slow
def test_exact_onsets_count_in_real_rows_whose_links_are_all_cut():
    timing = {"q": 0.2, "lag": 5, "resolution": 1}
    run = diffalign.simulate(
        base=build_timestamped_network(), min_size=20, max_size=20, rng=0, **timing
    )
    options, rng = RiskOptions(), np.random.default_rng(0)
    setup = build_setup(run.network, run.cascade, options, rng, ignore_progress)
    exact, weekly = (
        Publisher(setup, 0).attack_rows(remedies, setup.scenarios[:1], ignore_progress)
        for remedies in (Remedies(cut=1), Remedies(cut=1, onset_resolution=604_800))
    )
    assert exact > 0.3
    assert weekly < 0.15


@pytest.mark.slow
def test_simulated_onsets_take_the_lag_and_resolution_of_a_real_cascade():
    timing = {"q": 0.2, "lag": 3600, "resolution": 60}
    run = diffalign.simulate(
        base=build_timestamped_network(), min_size=20, max_size=20, rng=0, **timing
    )
    parameters = diffalign.risk_report(run.network, run.cascade, **LIKE_CASCADE).parameters
    assert parameters["onset_resolution"] == 60
    assert parameters["lag"] == pytest.approx(3600, rel=0.5)


def test_ignored_edge_data_is_named_in_every_format():
    network = build_timestamped_network()
    signs = {"balance": np.where(network.edge_index % 2, -1.0, 1.0)}
    network = add_columns(replace(network, edge_attributes=signs), job=np.arange(80.0) % 25)
    network = add_columns(network, ward=np.arange(80.0) % 3)
    report = diffalign.risk_report(network, contact_time=False, attributes=["job"], **HEADLINE_ONLY)
    sentence = "Not counted: ward (of the people); balance and time (of the contacts)."
    assert sentence in report.summary
    for encode in report.encoders.values():
        assert sentence.encode() in encode()
    assert "balance and time" in report.to_figure().layout.xaxis.title.text


def test_a_column_that_the_reader_skipped_is_named(tmp_path):
    rows = [f"{v},{v + 1},{'home' if v % 2 else 'work'}" for v in range(40)]
    path = tmp_path / "contacts.csv"
    path.write_text("\n".join(["source,target,setting", *rows]))
    report = diffalign.risk_report(path, **HEADLINE_ONLY | {"size": 10})
    assert "Not counted: 'setting' (not read)." in report.summary
    assert json.loads(report.to_json())["files"] == {"network": "contacts.csv"}


@pytest.fixture(scope="module")
def outbreak():
    outbreak = invented_outbreak(400, 50, unreported=0)
    return replace(outbreak, network=replace(outbreak.network, edge_attributes={}))


def test_columns_with_different_names_are_paired_by_value(outbreak):
    people = outbreak.network.attributes
    network = replace(outbreak.network, attributes={"Alter": people["age"], "sex": people["sex"]})
    report = diffalign.risk_report(network, outbreak.cascade, **LIKE_CASCADE)
    assert get_guessed_shares(report)[["both", "the cascade given"]].min() > 0.75
    assert "compares age with Alter" in repr(report)


@pytest.mark.slow
def test_a_material_unpaired_column_withholds_the_headline_until_the_user_chooses(outbreak):
    people = outbreak.network.attributes
    columns = {"born": 2024 - people["age"], "sex": people["sex"]}
    network = replace(outbreak.network, attributes=columns)
    report = diffalign.risk_report(network, outbreak.cascade, **LIKE_CASCADE)
    saved = json.loads(report.to_json())
    assert (saved["highest"], saved["releases"], saved["rows"]) == (None, [], [])
    for encode in report.encoders.values():
        assert b"the cascade has age" in encode()
        assert b"unpaired columns are born" in encode()

    report = diffalign.risk_report(network, outbreak.cascade, attributes=["sex"], **LIKE_CASCADE)
    assert report.highest.guessed.value < 0.5 < report.unpaired_risk.guessed.value
    assert "Not counted: age (of the cascade); born (of the people)." in report.summary


@pytest.mark.slow
def test_selecting_a_pair_with_no_common_value_is_not_a_choice_to_omit_it(outbreak):
    ages = outbreak.network.attributes["age"]
    network = add_columns(outbreak.network, unit=np.array([f"u{age:g}" for age in ages], object))
    codes = np.array([f"x{age:g}" for age in outbreak.cascade.attributes["age"]], object)
    cascade = replace(outbreak.cascade, attributes={"unit": codes}, time=None).truncate(3)
    options = HEADLINE_ONLY | {"size": 10}
    assert diffalign.risk_report(network, cascade, attributes=["unit"], **options).needs_choice


def test_one_open_band_among_exact_ages_does_not_lower_the_risk(outbreak):
    ages = outbreak.cascade.attributes["age"]
    cells = np.array(["18+", *(None if np.isnan(age) else f"{age:g}" for age in ages[1:])], object)
    cascade = add_columns(outbreak.cascade, age=cells)
    report = diffalign.risk_report(outbreak.network, cascade, **LIKE_CASCADE)
    assert get_guessed_shares(report)[["both", "the cascade given"]].min() > 0.75


@pytest.mark.slow
def test_the_headline_follows_the_links_and_onsets_of_the_cascade(outbreak):
    cascade, reports = outbreak.cascade, []
    for link_count in (49, 22, 3):
        parent = np.where(np.arange(50) <= link_count, cascade.parent, -1)
        forest = Cascade.from_parents(parent, cascade.labels, cascade.attributes)
        report = diffalign.risk_report(
            outbreak.network, replace(forest, time="onset"), **LIKE_CASCADE
        )
        assert f"50 cases and {link_count} links" in report.summary[0]
        first_figure = re.search(r"[\d.]+%", report.summary[0])[0]
        assert first_figure == format_percent(report.highest.guessed.value)
        assert report.parameters["onset_resolution"] == 86_400
        reports.append(report)
    for row in ("both", "the cascade given"):
        many, some, few = (get_guessed_shares(report)[row] for report in reports)
        assert many > some > few
    assert reports[0].highest.guessed.value > reports[2].highest.guessed.value + 0.3

    same_day = add_columns(cascade, onset=np.full(50, np.datetime64("2024-03-01", "s")))
    assert not diffalign.risk_report(outbreak.network, same_day, **LIKE_CASCADE).parameters["dates"]


def test_names_or_real_ids_in_the_cascade_identify_everyone_and_are_never_saved():
    outbreak = invented_outbreak(60, 10, unreported=0)
    network, people = outbreak.network, list(outbreak.truth.values())
    names = network.attributes["name"][[network.position[person] for person in people]]
    network = replace(
        network, edge_attributes={}, notes=(f"Skipped 3 ids: {names[0]}, {people[1]}.",)
    )
    bare = replace(outbreak.cascade, attributes={}, time=None)
    for cascade in (add_columns(bare, name=names), replace(bare, labels=people)):
        report = diffalign.risk_report(network, cascade, **LIKE_CASCADE)
        assert get_guessed_shares(report)["the cascade given"] > 0.95
        saved = b"".join(encode() for encode in report.encoders.values()).decode()
        saved += report._repr_html_()
        assert not [word for word in [*names, *people, *cascade.labels] if word in saved]
    assert "not anonymous at all" in report.warnings[-1]


@pytest.mark.slow
def test_known_cases_raise_the_risk_of_the_others(outbreak):
    options = LIKE_CASCADE | {"attributes": ["sex"]}
    known = dict(list(outbreak.truth.items())[:10])
    without, with_known = (
        get_guessed_shares(
            diffalign.risk_report(outbreak.network, outbreak.cascade, **options, **k)
        )
        for k in ({}, {"known": known})
    )
    for row in ("both", "the cascade given"):
        assert (with_known[row] - 0.2) / 0.8 > without[row] + 0.05


@pytest.mark.slow
def test_many_cascades_are_simulated_together():
    reposts = invented_reposts(50, 4)
    report = diffalign.risk_report(reposts.network, reposts.cascade, **LIKE_CASCADE | {"trials": 2})
    assert report.parameters["cascades"] == 4
    assert {len(run.cascade.posts.tree_labels) for run in report.simulation.outbreaks} == {4}
    assert f"{len(reposts.cascade.links)} links" in repr(report)
