"""Compiling a group of kernels in several processes, its progress, and running with no JIT."""

import importlib
import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numba import typeof
from numba.core import caching

from diffalign import cli
from diffalign.compute import compile_progress, parallel_compilation
from diffalign.compute.blocks import VertexBlocks
from diffalign.compute.jit import inline_kernel, kernel
from diffalign.compute.matching_sum import compute_matching_sum
from diffalign.compute.signatures import decode_entry, encode_entry

KERNEL_COUNT = 4
TIMEOUT_SECONDS = 120


@pytest.fixture
def toy_kernels(tmp_path, monkeypatch):
    """Uncompiled kernels that form one recorded group, with two stale entries."""
    source = "from diffalign.compute.jit import kernel\n" + "".join(
        f"@kernel\ndef add_{k}(x):\n    return x + {k}\n" for k in range(KERNEL_COUNT)
    )
    (tmp_path / "toy_group.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(caching.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    entries = [[f"toy_group:add_{k}", "int64"] for k in range(KERNEL_COUNT + 1)]
    entries.append(["toy_group:add_0", "int64", "int64"])
    monkeypatch.setattr(parallel_compilation, "read_groups", lambda: {"toy": entries})
    module = importlib.import_module("toy_group")
    yield [getattr(module, f"add_{k}") for k in range(KERNEL_COUNT)]
    del sys.modules["toy_group"]


@pytest.mark.slow
def test_a_worker_process_compiles_part_of_the_group(toy_kernels, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    compile_here, reports = parallel_compilation._try_to_compile, []

    def compile_after_the_worker(*task):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while sum(each.is_compiled((typeof(1),)) for each in toy_kernels) < KERNEL_COUNT - 1:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        compile_here(*task)

    monkeypatch.setattr(parallel_compilation, "_try_to_compile", compile_after_the_worker)
    with compile_progress.redirect_compile_progress(reports.append):
        assert [each(10) for each in toy_kernels] == [10, 11, 12, 13]
    assert sum(bool(each.stats.cache_hits) for each in toy_kernels) >= KERNEL_COUNT - 1
    assert reports == sorted(reports)


def test_the_group_compiles_here_if_no_process_can_start(toy_kernels, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    assert toy_kernels[1](10) == 11
    assert all(each.signatures for each in toy_kernels)
    *lines, erased, end = terminal.getvalue().split("\r")[1:]
    assert "\n" not in terminal.getvalue()
    assert all(line.startswith("diffalign is compiling") for line in lines)
    assert lines[-1].strip().endswith("%")
    assert (erased.strip(), end) == ("", "")

    assert toy_kernels[2](10) == 12
    assert terminal.getvalue().count("\r") == len(lines) + 2


def test_a_cancelled_compilation_resumes(toy_kernels, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)

    def cancel(done):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), compile_progress.redirect_compile_progress(cancel):
        toy_kernels[3](10)
    assert toy_kernels[3](10) == 13


def test_a_signature_survives_json():
    arrays = np.zeros((2, 3), np.float32), np.zeros((3, 3)).T, np.zeros(9, bool)[::2]
    blocks = VertexBlocks(*arrays, np.broadcast_to(np.uint64(1), 3))
    signature = tuple(map(typeof, (blocks, 1, 0.5, True, None, (1, 2), (1, arrays[0]))))
    entry = json.loads(json.dumps(encode_entry(compute_matching_sum, signature)))
    assert decode_entry(entry) == (compute_matching_sum, signature)


def test_constants_and_narrow_integers_share_one_signature():
    @inline_kernel
    def double(x):
        return 2 * x

    @kernel
    def add_doubles(narrow):
        return double(1) + double(2) + double(narrow[0])

    assert add_doubles(np.array([2**31 - 1], np.int32)) == 6 + 2 * (2**31 - 1)
    assert len(double.signatures) == 1
    with pytest.raises(TypeError, match="only a kernel can call"):
        double(1)


@pytest.mark.slow
def test_results_are_the_same_with_the_jit_disabled():
    code = """
import diffalign
run = diffalign.simulate(16, 2.5, rng=0, min_size=10)
for method in ("published", "finite-size", "posterior"):
    result = diffalign.align(run.cascade, run.network, method=method, l=3, log_threshold=0.0)
    print(method, len(result.candidate))
print([round(probability, 2) for _, probability in result.best.values()])
"""
    compiled, interpreted = (
        subprocess.check_output(
            [sys.executable, "-W", "ignore", "-c", code],
            env=os.environ | {"NUMBA_DISABLE_JIT": flag},
            cwd=Path(__file__).parents[2],
        )
        for flag in "01"
    )
    assert interpreted == compiled


@pytest.mark.slow
def test_the_compile_command_marks_the_cache_as_filled(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("diffalign.cli.compile.get_marker_path", lambda: tmp_path / "marker")
    assert cli.main(["compile"]) == 0
    assert (tmp_path / "marker").exists()
    assert "posterior" in capsys.readouterr().out

    monkeypatch.setattr("diffalign.cli.compile.get_marker_path", lambda: None)
    assert cli.main(["compile"]) == 1
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
