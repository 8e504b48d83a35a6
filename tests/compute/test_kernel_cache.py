"""Compiled code is kept for as long as nothing that it depends on has changed."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import caching

from diffalign.compute import jit

SOURCES = {
    "__init__": "",
    "constants": "OFFSET = 1\nSCALE = 10\nUNUSED = 0",
    "shapes": "from typing import NamedTuple\nclass Pair(NamedTuple):\n a: int\n b: int",
    "inner": """
from diffalign.compute.jit import kernel
from toy.constants import OFFSET
@kernel
def shifted(x):
    return x + OFFSET
def plain():
    return 'unused'
""",
    "outer": """
from diffalign.compute.jit import kernel
from toy import constants
from toy.inner import shifted
from toy.shapes import Pair
@kernel
def total(pair: Pair):
    return later(pair.a) * constants.SCALE
@kernel
def later(x):
    return shifted(x)
""",
}


@pytest.fixture
def run_toy_package(tmp_path, monkeypatch):
    """Install a toy package with one edit, and import it afresh, as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(caching.config, "CACHE_DIR", "")
    (tmp_path / "toy").mkdir()

    def run(old="", new=""):
        for name, source in SOURCES.items():
            (tmp_path / "toy" / f"{name}.py").write_text(source.replace(old, new))
        importlib.invalidate_caches()
        try:
            outer = importlib.import_module("toy.outer")
            return outer.total(outer.Pair(a=1, b=5)), bool(outer.total.stats.cache_hits)
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
                del sys.modules[name]

    return run


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("x + OFFSET", "x - OFFSET", (0, False)),
        ("OFFSET = 1", "OFFSET = 2", (30, False)),
        ("SCALE = 10", "SCALE = 7", (14, False)),
        ("a: int\n b: int", "b: int\n a: int", (20, False)),
        ("UNUSED = 0", "UNUSED = 1", (20, True)),
        ("'unused'", "'edited'", (20, True)),
        ("@kernel", "# A comment.\n@kernel", (20, True)),
    ],
)
@pytest.mark.slow
def test_an_edit_recompiles_only_if_the_kernel_depends_on_it(run_toy_package, old, new, expected):
    assert run_toy_package() == (20, False)
    assert run_toy_package(old, new) == expected


def test_outdated_code_is_removed(run_toy_package):
    run_toy_package()
    run_toy_package("OFFSET = 1", "OFFSET = 2")
    directory = Path(sys.path[0], "toy", "__pycache__")
    assert len(list(directory.glob("outer.total*.nbi"))) == 1


@pytest.mark.slow
def test_a_fingerprint_is_the_same_in_another_process():
    code = (
        "from diffalign.compute import fingerprint, matching_sum;"
        "print(fingerprint.compute_fingerprint(matching_sum.compute_matching_sum))"
    )
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", code],
            env=os.environ | {"PYTHONHASHSEED": seed},
            cwd=Path(__file__).parents[2],
        )
        for seed in "12"
    }
    assert len(printed) == 1


def test_without_a_writable_directory_it_compiles_and_warns_once(
    run_toy_package, monkeypatch, caplog
):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    jit._warn_cache_disabled.cache_clear()
    assert run_toy_package() == run_toy_package() == (20, False)
    assert caplog.text.count("NUMBA_CACHE_DIR") == 1
