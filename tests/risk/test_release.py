"""`build_release`: the search, the file and its key."""

import json
from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import diffalign
from diffalign.model.bands import parse_band
from diffalign.model.town import invented_outbreak, invented_reposts
from diffalign.risk import candidates, search
from diffalign.risk.measures import compute_gaffke_interval
from tests.support.risk import add_columns


@pytest.fixture(scope="module")
def outbreak():
    outbreak = invented_outbreak(200, 24, unreported=0)
    network = replace(outbreak.network, edge_attributes={})
    people = [network.position[person] for person in outbreak.truth.values()]
    outcome = np.resize(np.array(["home", "hospital"], object), 24)
    cascade = add_columns(
        outbreak.cascade, name=network.attributes["name"][people], outcome=outcome
    )
    return replace(outbreak, cascade=cascade, network=network)


@pytest.fixture(scope="module")
def searched(outbreak):
    return diffalign.build_release(outbreak.cascade, outbreak.network, max_risk=0.3)


def build_unlimited(outbreak, **options):
    return diffalign.build_release(outbreak.cascade, outbreak.network, max_risk=1, **options)


def read_release(result):
    stream = BytesIO(result.to_csv())
    stream.name = "release.csv"
    return diffalign.read_cascade(stream), dict(result.key[["release_id", "case"]].to_numpy())


@pytest.mark.slow
def test_search_meets_the_limit_against_the_truth_and_keeps_most(outbreak, searched):
    assert searched.risk.high <= 0.3
    assert searched.row_risk <= 0.3
    tried = searched.candidates
    assert tried["guessed"].iloc[0] > 0.7
    (selected_kept,) = tried.loc[tried["selected"], "kept"]
    assert selected_kept > 0.7
    assert (tried.loc[tried["kept"] > selected_kept, "guessed"] > 0.1).all()

    release, case_of = read_release(searched)
    truth = {label: outbreak.truth[case] for label, case in case_of.items()}
    best = diffalign.align(release, outbreak.network).best
    assert np.mean([best[label][0] == truth[label] for label in truth]) <= 0.3
    assert "safe" not in repr(searched)
    assert "Withheld, since no attack could test them: outcome" in repr(searched)


@pytest.mark.slow
def test_no_original_id_or_name_is_in_the_file_or_the_account(outbreak, searched):
    text = (searched.to_csv() + searched.to_json()).decode() + repr(searched)
    private = [*outbreak.truth, *outbreak.truth.values(), *outbreak.cascade.attributes["name"]]
    assert not [word for word in private if word in text]
    assert json.loads(searched.to_json())["meets_limit"]


@pytest.mark.slow
def test_selected_remedies_are_applied_and_the_file_reads_back(outbreak):
    options = {"drop": ["sex"], "bands": {"age": 10}, "onset_resolution": "week", "cut": 0.5}
    result, cascade = build_unlimited(outbreak, keep=["outcome"], **options), outbreak.cascade
    assert list(result.table) == ["case", "infector", "onset", "age", "outcome"]
    assert "NOT tested: outcome" in repr(result)
    release, case_of = read_release(result)
    original = np.array([cascade.position[case_of[label]] for label in release.labels])
    assert sorted(original) == list(range(24))
    assert len(release.links) == 11
    assert all(cascade.parent[original[case]] == original[parent] for parent, case in release.links)
    delay = cascade.attributes["onset"][original] - release.attributes[release.time]
    assert set(delay.astype("m8[D]").astype(int)) <= set(range(7))
    assert set(pd.DatetimeIndex(release.attributes[release.time]).day_of_week) == {0}
    for band, age in zip(
        release.attributes["age"], cascade.attributes["age"][original], strict=True
    ):
        assert band is None if np.isnan(age) else parse_band(band)[0] == age // 10 * 10

    kept = result.kept.set_index("figure")
    assert kept.loc["links"].tolist() == ["23", "11", pytest.approx(11 / 23, abs=1e-4)]
    assert kept.loc["sex", "kept"] == 0 < kept.loc["age", "kept"] < 1
    assert kept.loc["offspring distribution", "release"].startswith(f"mean {11 / 24:.3g}")
    assert 0 < kept.loc["serial interval", "kept"] < 1


@pytest.mark.slow
def test_the_seed_reproduces_the_figures_but_not_the_ids_or_the_order(outbreak):
    first, second = (build_unlimited(outbreak, cut=0.2, rng=7, threads=n) for n in (1, 2))
    assert (first.risk, first.row_risk) == (second.risk, second.row_risk)
    assert not set(first.table["case"]) & set(second.table["case"])
    orders = [r.table["case"].map(read_release(r)[1]).tolist() for r in (first, second)]
    assert orders[0] != orders[1]
    assert list(outbreak.cascade.labels) not in orders


def test_remedies_over_the_limit_write_nothing(outbreak, tmp_path):
    result = diffalign.build_release(outbreak.cascade, outbreak.network, drop=["sex"])
    assert (result.meets_limit, result.table, result.key) == (False, None, None)
    with pytest.raises(diffalign.InputError, match="limit of 10%"):
        result.save(tmp_path / "release.csv", tmp_path / "key.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("source", ["rows", "verification"])
def test_either_the_real_rows_or_new_outbreaks_can_reject_a_release(outbreak, source, monkeypatch):
    """Screening sees no risk in either case."""

    def measure_shares(self, index, simulation, progress_step=0):
        is_verification = progress_step > 0
        return [0.45 * (is_verification and source == "verification")] * len(simulation.outbreaks)

    monkeypatch.setattr(search.ReleaseSearch, "_measure_shares", measure_shares)
    options = {"drop": ["age", "sex"] if source == "verification" else []}
    result = diffalign.build_release(outbreak.cascade, outbreak.network, max_risk=0.5, **options)
    assert not result.meets_limit


def test_save_keeps_the_key_private_and_replaces_nothing_without_force(outbreak, tmp_path):
    result, path, key = build_unlimited(outbreak, drop=[]), tmp_path / "r.csv", tmp_path / "k.csv"
    key.write_text("an earlier key")
    with pytest.raises(diffalign.InputError, match="already exists"):
        result.save(path, key)
    assert not path.exists()
    with pytest.raises(diffalign.InputError, match="apart"):
        result.save(path, path)
    result.save(path, key, force=True)
    assert list(pd.read_csv(key)) == ["case", "release_id"]
    assert key.stat().st_mode & 0o077 == 0


def test_many_cascades_keep_their_trees_and_one_id_per_person():
    reposts = invented_reposts(50, 4)
    # Together these columns identify everyone, which spares the simulations an alignment.
    columns = {"floor": np.arange(50.0) // 7, "desk": np.arange(50.0) % 7}
    people = [reposts.network.position[reposts.truth[case]] for case in reposts.cascade.labels]
    cascade = add_columns(reposts.cascade, **{k: values[people] for k, values in columns.items()})
    reposts = replace(reposts, cascade=cascade, network=add_columns(reposts.network, **columns))
    release, case_of = read_release(build_unlimited(reposts, drop=[]))

    def list_links(cascade, names):
        return {frozenset(names[u] for u in link) for link in cascade.links.tolist()}

    assert len(release.posts.tree_labels) == 4
    assert len(release.posts) == len(reposts.cascade.posts)
    assert list_links(release, [case_of[label] for label in release.labels]) == list_links(
        reposts.cascade, reposts.cascade.labels
    )


@pytest.mark.parametrize(("risk", "max_risk"), [(0, 0.1), (0.04, 0.1), (0.2, 0.3)])
def test_the_required_trial_count_brings_the_upper_limit_to_max_risk(risk, max_risk):
    count = search.count_required_trials(risk, max_risk)
    assert compute_gaffke_interval([risk] * count).high == pytest.approx(max_risk, abs=0.008)


def test_a_large_lattice_is_sampled_from_top_to_bottom():
    levels = candidates._list_levels([3] * 20, np.random.default_rng(0))
    assert len(levels) <= candidates.MAX_CANDIDATE_COUNT
    assert set(levels.sum(axis=1)) == set(range(41))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_risk": 10}, "max_risk"),
        ({"keep": ["name"]}, "'name'"),
        ({"bands": {"sex": 2}}, "bands names 'sex'"),
        ({"drop": ["job"]}, "job"),
        ({"cut": 2}, "cut"),
        ({"size": 5}, "size"),
    ],
)
def test_invalid_options_are_rejected_by_name(outbreak, options, message):
    with pytest.raises(diffalign.InputError, match=message):
        diffalign.build_release(outbreak.cascade, outbreak.network, **options)
