"""The command's entry, and `diffalign simulate`."""

import io
import json
import shlex
import subprocess
import sys

import pytest

import diffalign
from diffalign import cli

SMALL = ["simulate", "--n", "400", "--method", "finite-size"]


@pytest.mark.parametrize("argv", [[], *([command] for command in cli.COMMANDS)])
@pytest.mark.slow
def test_help_loads_no_heavy_library(argv):
    command = [sys.executable, "-X", "importtime", "-m", "diffalign", *argv, "--help"]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert process.stdout.startswith("usage: diffalign")
    loaded = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"numpy", "numba", "pandas", "streamlit"}


def test_simulate_prints_the_librarys_score(capsys):
    assert cli.main([*SMALL, "--seed", "2", "--no-skip", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    run = diffalign.simulate(400, 2.5, rng=2)
    result = diffalign.align(run.cascade, run.network, 2.5, 0.98, 0.9, method="finite-size")
    score = result.score(run.truth)
    totals = [score.correct, score.missing, score.wrong]
    assert [report[name] for name in ("correct", "missing", "wrong")] == totals

    cli.main([*SMALL, "--seed", "2", "--no-skip"])
    assert capsys.readouterr().out.splitlines()[-2].split() == ["all", *map(str, totals)]


def test_simulate_exports_the_run_it_scored(capsys, tmp_path):
    cli.main([*SMALL, "--json", "--export", str(tmp_path)])
    size = json.loads(capsys.readouterr().out)["cascade_size"]
    assert len(diffalign.read_cascade(tmp_path / "cascade.csv")) == size


@pytest.mark.parametrize(
    ("argv", "code", "cause"),
    [
        (["simulate", "--s", "nan"], 2, "s must be a finite number"),
        (["simulate", "--method", "magic"], 2, "method must be one of"),
        (["simulate", "--n", "900000000"], 3, "Lower n"),
        (["app", "--port", "0"], 2, "--port must be at least 1"),
    ],
)
def test_a_refusal_is_one_line_with_its_own_exit_code(argv, code, cause, capsys):
    assert cli.main(argv) == code
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_ctrl_c_ends_without_a_traceback(monkeypatch, capsys):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("diffalign.cli.simulate.align", raise_interrupt)
    assert cli.main(SMALL) == 130
    assert capsys.readouterr().err == "diffalign: interrupted\n"


def test_the_version_is_the_packages(capsys):
    with pytest.raises(SystemExit):
        cli.main(["--version"])
    assert capsys.readouterr().out == f"diffalign {diffalign.__version__}\n"


def test_unencodable_output_is_escaped(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp932")
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr("diffalign.cli.simulate.run", lambda _: print("qs² is low") or 0)
    assert cli.main(["simulate"]) == 0
    console.flush()
    assert console.buffer.getvalue().startswith(rb"qs\xb2 is low")


@pytest.mark.parametrize("flags", [["--lag", "600", "--resolution", "60"], ["--cascades", "4"]])
def test_the_recorded_command_reproduces_the_run(flags, capsys, tmp_path):
    rows = [f"v{t % 40},v{(7 * t + t // 40) % 40},{100 * t}" for t in range(800)]
    (tmp_path / "contacts.csv").write_text("\n".join(["source,target,time", *rows]))
    base = ["--base", str(tmp_path / "contacts.csv"), "--max-size", "12"]
    assert (
        cli.main(["simulate", "--method", "diffalign.examples:faq", *base, *flags, "--json"]) == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert report[flags[0].removeprefix("--")] == float(flags[1])
    cli.main([*shlex.split(report["command"])[1:], "--json"])
    assert json.loads(capsys.readouterr().out) == report
