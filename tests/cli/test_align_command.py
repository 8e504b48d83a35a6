import csv
import errno
import json
import os
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import diffalign
from diffalign import cli
from diffalign.io.readers.matches import read_matches
from diffalign.io.writers.exports import build_data_files, export_run
from diffalign.model.town import invented_outbreak, invented_reposts
from tests.support.risk import build_timestamped_network

MODEL = ["--lam", "2.5", "--s", "0.98", "--q", "0.9"]
FILES = ["cascade.csv", "network.csv"]
# Files as version 1 of the export wrote them. Every later release must read them.
FROZEN_RUN = {
    "cascade.csv": '"case","infector"\n"0",\n"2","0"\n"10","0"\n',
    "network.csv": '"source","target"\n"a","\'=b"\n"a","c"\n"d",\n',
    "truth.csv": '"cascade","network"\n"0","a"\n"2","\'=b"\n"10","c"\n',
}


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    simulated = diffalign.simulate(200, 2.5, rng=1, min_size=50)
    export_run(simulated, ".")
    return simulated


@pytest.fixture
def town():
    outbreak = invented_outbreak(200, 40)
    write_outbreak(outbreak)
    return outbreak


def write_outbreak(outbreak):
    for name, data in build_data_files(outbreak.cascade, outbreak.network, outbreak.truth).items():
        Path(name).write_bytes(data)


def read_exported_files():
    cascade, network = diffalign.read_cascade(FILES[0]), diffalign.read_network(FILES[1])
    return cascade, network, read_matches("truth.csv", cascade, network)


def read_csv_rows(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("method", ["published", "finite-size", "posterior"])
def test_an_exported_run_gives_the_same_result(run, method):
    assert (run.network.degree == 0).any()
    cascade, network, truth = read_exported_files()
    options = {"lam": run.lam, "s": run.s, "q": run.q, "method": method}
    options |= {"l": 3, "d_max": 6, "log_threshold": 0}
    before = diffalign.align(run.cascade, run.network, **options)
    after = diffalign.align(cascade, network, **options)
    assert after.candidates == {str(u): set(map(str, vs)) for u, vs in before.candidates.items()}
    assert any(after.candidates.values())
    assert np.array_equal(after.score(truth).status, before.score(run.truth).status)
    if method == "posterior":
        assert np.array_equal(after.top_probability, before.top_probability)


@pytest.mark.parametrize(("n", "lam"), [(30, 2.5), (30, 1e-9), (1, 0.5)])
def test_a_lone_root_and_a_network_with_no_edges_round_trip(n, lam):
    run = diffalign.simulate(n, lam, rng=0, horizon=0)
    export_run(run, ".")
    cascade, network, truth = read_exported_files()
    assert cascade.labels == ["0"]
    assert truth == {"0": str(run.truth[0])}
    assert np.array_equal(network.start, run.network.start)


def test_version_1_of_the_export_is_still_read(tmp_path):
    for name, text in FROZEN_RUN.items():
        (tmp_path / name).write_text(text)
    cascade, network, truth = read_exported_files()
    assert (cascade.labels, list(cascade.parent)) == (["0", "2", "10"], [-1, 0, 0])
    assert (network.labels, network.edge_count) == (["=b", "a", "c", "d"], 2)
    assert truth == {"0": "a", "2": "=b", "10": "c"}


def test_an_export_replaces_no_other_file(run):
    export_run(run, ".")
    with pytest.raises(diffalign.InputError, match="already holds"):
        export_run(diffalign.simulate(50, 2.5, rng=2), ".")
    assert len(diffalign.read_network("network.csv")) == run.n


def test_json_is_version_1_and_agrees_with_the_library(run, capsys):
    assert cli.main(["align", *FILES, *MODEL, "--truth", "truth.csv", "--json"]) == 0
    saved = json.loads(capsys.readouterr().out)
    result = diffalign.align(run.cascade, run.network, 2.5, 0.98, 0.9)
    assert (saved["format"], saved["version"]) == ("diffalign alignment", 1)
    assert saved.keys() >= {"parameters", "estimated", "cascade", "network", "matched", "notes"}
    assert saved["score"]["correct"] == result.score(run.truth).correct > 0
    matches = {row["case"]: row["match"] for row in saved["rows"] if row["match"] is not None}
    assert matches == {str(u): str(v) for u, v in result.matches.items()}
    assert saved["rows"][0].keys() >= {"depth", "best", "probability", "reason", "truth", "status"}
    assert next(r for r in saved["rows"] if r["runners_up"])["runners_up"][0].keys() == {
        "id",
        "probability",
    }


def test_estimates_are_shown_and_known_matches_are_in_the_output(run, capsys, tmp_path):
    leaf = run.cascade.labels[-1]
    (tmp_path / "known.txt").write_text(f"{leaf} {run.truth[leaf]}\n")
    assert cli.main(["align", *FILES, "--q", "0.9", "--known", "known.txt", "-o", "out.csv"]) == 0
    printed = capsys.readouterr()
    assert printed.out.count("(estimated)") == 2
    assert f"{run.n} vertices" in printed.err
    last = read_csv_rows("out.csv")[-1]
    assert (last["match"], float(last["probability"])) == (str(run.truth[leaf]), 1)


def test_a_forest_uses_no_network_vertex_twice(run, tmp_path):
    rows = (tmp_path / "cascade.csv").read_text().splitlines()
    rows[6] = rows[6].partition(",")[0] + ",NA"
    (tmp_path / "cascade.csv").write_text("\n".join(rows))
    assert diffalign.read_cascade("cascade.csv").root_count == 2
    assert cli.main(["align", *FILES, *MODEL, "-o", "out.csv"]) == 0
    matches = [row["match"] for row in read_csv_rows("out.csv") if row["match"]]
    assert len(matches) == len(set(matches)) > 10


def test_ids_stay_text_in_every_output(run, tmp_path):
    names = {v: f"=1+{v}" if v % 2 else f"</script><b>Zoë{v}</b>" for v in range(run.n)}
    nx.write_graphml(nx.relabel_nodes(run.network.to_networkx(), names), "named.graphml")
    outputs = ["-o", "out.csv", "-o", "out.json", "-o", "out.html"]
    assert cli.main(["align", "cascade.csv", "named.graphml", *MODEL, *outputs]) == 0
    cells = [cell for row in read_csv_rows("out.csv") for cell in row.values()]
    assert any(cell.startswith("'=1+") for cell in cells)
    assert not any(cell.startswith("=") for cell in cells)
    saved = json.loads((tmp_path / "out.json").read_text())["rows"]
    assert {row["best"] for row in saved} <= set(names.values())
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "lt;b" in page
    assert "<b>Zo" not in page
    assert "<script src=" not in page
    cascade, network = diffalign.read_cascade(FILES[0]), diffalign.read_network("named.graphml")
    accepted = {row["case"]: row["match"] for row in saved if row["match"]}
    assert read_matches("out.csv", cascade, network) == accepted


@pytest.mark.slow
def test_a_network_alone_gets_a_risk_report_that_counts_the_people(town, capsys, tmp_path):
    arguments = ["align", "network.csv", "--people", "people.csv", "--size", "20", "--trials", "5"]
    outputs = ["-o", "out.csv", "-o", "out.json", "-o", "out.html"]
    assert (
        cli.main([*arguments, "--no-remedies", "--attributes", "Age", "--no-dates", *outputs]) == 0
    )
    printed, saved = capsys.readouterr().out, json.loads((tmp_path / "out.json").read_text())
    assert printed.startswith(saved["summary"][0])
    assert saved["summary"][1] in (tmp_path / "out.html").read_text(encoding="utf-8")
    assert (saved["parameters"]["attributes"], saved["parameters"]["dates"]) == (["age"], False)
    assert [row["release"] for row in saved["releases"]][1:] == ["attributes alone", "both"]
    assert len(read_csv_rows("out.csv")) == len(saved["rows"])
    assert max(row["correct"] for row in saved["rows"]) > 0


def test_risk_lists_a_real_cascades_exposed_cases(town, capsys, tmp_path):
    (tmp_path / "known.csv").write_text(f"case,person\nC001,{town.truth['C001']}\n")
    arguments = ["--trials", "1", "--known", "known.csv", "--threads", "1"]
    assert cli.main(["align", *FILES, "--people", "people.csv", "--risk", *arguments]) == 0
    printed = capsys.readouterr().out
    assert "from cascade.csv (cascade), network.csv (network), people.csv (people)" in printed
    assert "Too little to go on" in printed
    assert "The cases most exposed" in printed


def test_every_column_reaches_the_aligner_and_names_follow_ids(town, capsys, tmp_path):
    cases = pd.read_csv("cascade.csv", dtype=str).rename(columns={"age": "years lived"})
    cases.loc[len(cases) - 1, "onset"] = "2024-03-02"
    cases["onset"] = pd.to_datetime(cases["onset"]).dt.strftime("%d/%m/%Y")
    cases.to_csv("cascade.csv", index=False)
    columns = ["--attributes", "years lived=age", "sex", "--weight", "minutes", "--day-first=yes"]
    outputs = ["--truth", "truth.csv", "-o", "out.json", "-o", "out.html", "--time-axis"]
    assert cli.main(["align", *FILES, "--people", "people.csv", *columns, *outputs]) == 0
    printed, saved = capsys.readouterr().out, json.loads((tmp_path / "out.json").read_text())
    assert saved["attributes"] == ["years lived", "sex"]
    assert saved["score"]["correct"] > 20

    names = dict(zip(town.network.labels, town.network.attributes["name"], strict=True))
    assert all(row["match_name"] == names.get(row["match"]) for row in saved["rows"])
    flagged = [(row["case"], row["onset"]) for row in saved["rows"] if row["flag"]]
    assert flagged == [(cases["case"].iloc[-1], "2024-03-02")]
    first, source = saved["source"]["case"], saved["source"]["candidates"][0]["id"]
    assert (first, source) == ("C001", town.truth["C001"])
    assert f"{source} ({names[source]}) at" in printed


def test_the_ignored_role_excludes_a_column(town, capsys):
    arguments = ["align", *FILES, "--people", "people.csv", "--json"]
    assert (
        cli.main([*arguments, "--cascade-role", "sex=ignored", "--people-role", "2=ignored"]) == 0
    )
    saved = json.loads(capsys.readouterr().out)
    assert saved["attributes"] == ["age"]
    assert "match_name" not in saved["rows"][0]


def test_an_exported_run_carries_its_attributes_onsets_and_provenance(tmp_path):
    run = diffalign.simulate(200, 6, q=0.4, classes=8, delay=0.5, max_size=40, min_size=40, rng=3)
    export_run(run, ".", seed=3, method="posterior", options={"top_k": np.int64(2)})
    cascade = diffalign.read_cascade("cascade.csv")
    network = diffalign.read_network("network.csv", people="people.csv")
    assert cascade.time == "onset"
    for read, simulated in ((cascade, run.cascade), (network, run.network)):
        positions = [read.position[str(label)] for label in simulated.labels]
        for name, column in simulated.attributes.items():
            assert read.attributes[name][positions].tolist() == column.tolist()
    expected_record = {"seed": 3, "method": "posterior", "options": {"top_k": 2}, "classes": 8}
    expected_record["diffalign"] = diffalign.__version__
    assert expected_record.items() <= json.loads((tmp_path / "run.json").read_text()).items()


def test_a_custom_method_runs_from_a_file(run, capsys, tmp_path):
    (tmp_path / "own_root.py").write_text(
        "def root_first(cascade, network):\n    return {cascade.labels[0]: network.labels[5]}\n"
    )
    assert cli.main(["align", *FILES, "--method", "own_root.py:root_first", "-o", "out.json"]) == 0
    assert "is matched to 5." in capsys.readouterr().out
    saved = json.loads((tmp_path / "out.json").read_text())
    assert (saved["method"], saved["matched"]) == ("root_first", 1)
    assert not {"d_max", "l"} & saved["parameters"].keys()


def test_a_write_that_fails_keeps_the_old_result(run, monkeypatch, tmp_path):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out.csv").write_text("the old result")
    before = set(tmp_path.iterdir())
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert cli.main(["align", *FILES, *MODEL, "-o", "out.csv", "--force"]) == 1
    assert (tmp_path / "out.csv").read_text() == "the old result"
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["absent.csv", "network.csv"], 2, "Cannot open absent.csv"),
        (["two.csv", "network.csv"], 2, "--keep-first"),
        (["two.csv", "network.csv", "--keep-first"], 0, "dropped row 4"),
        (["two.csv", "network.csv", "--keep-first", "--require-match"], 4, "4 cases"),
        (["cascade.csv", "huge.net"], 3, "the limit is"),
        ([*FILES, "--horizon", "1"], 2, "horizon is 1"),
        ([*FILES, "-o", "two.csv"], 2, "--force"),
        ([*FILES, "-o", "network.csv", "--force"], 2, "one of the inputs"),
        ([*FILES, "-o", "out.pdf"], 2, "must end in"),
        (["network.csv", "--truth", "truth.csv"], 2, "--truth needs a CASCADE"),
        ([*FILES, "--size", "9"], 2, "--size is for a NETWORK alone"),
        ([*FILES, "--time-axis"], 2, "--time-axis needs onsets"),
        ([*FILES, "--cascade-role", "age"], 2, "COLUMN=ROLE"),
        ([*FILES, "--people-header", "no"], 2, "needs --people"),
    ],
)
def test_exit_codes(run, arguments, code, message, capsys, tmp_path):
    (tmp_path / "two.csv").write_text("1,2\n1,3\n2,4\n3,4\n")
    (tmp_path / "huge.net").write_text("*Vertices 9999999999\n")
    assert cli.main(["align", *arguments]) == code
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_an_unpaired_column_gets_the_flag_that_pairs_it(town, capsys):
    pd.read_csv("people.csv").rename(columns={"age": "Alter"}).to_csv("people.csv", index=False)
    arguments = ["align", *FILES, "--people", "people.csv", "--truth", "truth.csv"]
    assert cli.main(arguments) == 0
    suggestion = capsys.readouterr().out.splitlines()[1].partition("Try: ")[2]
    assert suggestion == "--attributes sex age=Alter"
    assert cli.main([*arguments, *suggestion.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["score"]["correct"] > 20


@pytest.mark.slow
def test_timestamps_are_used_by_default_and_can_be_named_or_ignored(capsys):
    run = diffalign.simulate(
        base=build_timestamped_network(), q=0.2, lag=600, min_size=20, max_size=20, rng=0
    )
    export_run(run, ".")
    arguments = ["align", *FILES, "--truth", "truth.csv", "--json"]
    saved = []
    for flags in ([], ["--no-contact-time"], ["--contact-time", "time"]):
        assert cli.main([*arguments, *flags]) == 0
        saved.append(json.loads(capsys.readouterr().out))
    assert [result["timestamps"]["used"] for result in saved] == [True, False, True]
    assert saved[0]["score"]["correct"] > saved[1]["score"]["correct"] + 10
    assert saved[0]["timestamps"]["fit"]["lag"] == pytest.approx(600, rel=0.5)
    row = saved[0]["rows"][1]
    assert (row["contact_with"], row["contact_time"]) == (
        str(run.truth[run.cascade.labels[0]]),
        run.infection_time[run.cascade.position[int(row["case"])]],
    )
    assert any("Timestamps: " in note for note in saved[0]["notes"])
    assert cli.main([*arguments, "--contact-time", "absent"]) == 2


@pytest.mark.slow
def test_many_cascades_give_one_row_per_person_and_a_source_per_tree(capsys):
    reposts = invented_reposts(50, 6)
    write_outbreak(reposts)
    outputs = ["-o", "out.json", "-o", "out.html"]
    assert cli.main(["align", *FILES, "--people", "people.csv", *outputs]) == 0
    posts, labels = reposts.cascade.posts, reposts.cascade.labels
    assert f"{len(posts)} posts in 6 trees" in capsys.readouterr().out
    saved = json.loads(Path("out.json").read_text())
    assert {row["case"]: row["posts"] for row in saved["rows"]} == Counter(
        labels[u] for u in posts.case
    )
    assert saved["cascade"]["links"] == len(reposts.cascade.links)
    roots = zip(posts.tree[posts.parent < 0], posts.case[posts.parent < 0], strict=True)
    expected = {str(posts.tree_labels[tree]): labels[u] for tree, u in roots}
    assert {source["tree"]: source["case"] for source in saved["tree_sources"]} == expected
    assert not any(row.get("flag") for row in saved["rows"])
