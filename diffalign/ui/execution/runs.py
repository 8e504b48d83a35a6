"""Simulated runs and their alignments, in a bounded cache that all sessions share."""

import gc
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from diffalign.aligners.api import align, estimate_cost
from diffalign.aligners.problem import Cost
from diffalign.aligners.result import Alignment
from diffalign.aligners.score import Score
from diffalign.compute.progress import Progress
from diffalign.experiments.scrub import select_draw
from diffalign.experiments.trials import Setting
from diffalign.model.population import MAX_BASE_EDGES
from diffalign.model.simulation import Simulation
from diffalign.plots.saving import setting_parameters
from diffalign.ui.components.messages import escape_markdown
from diffalign.ui.execution.progress import compile_method, run_with_progress
from diffalign.ui.state.settings import Settings

SECONDS_PER_SAMPLED_EDGE = 1.2e-6
BYTES_PER_SAMPLED_EDGE = 200
LARGE_RUN_EDGES = 150_000
MEMORY_LOCK_BYTES = 100 * 2**20

_memory_lock = threading.Lock()
_compiled_methods: set[str] = set()


@dataclass(frozen=True)
class AlignedRun:
    """One method's result on one run.

    `skipped` counts the earlier draws that died out. `seconds` is the expected time of a similar
    run, including its simulation.
    """

    run: Simulation
    skipped: int
    result: Alignment
    score: Score
    cost: Cost
    seconds: float


@dataclass
class _RunCacheEntry:
    """The result of `select_draw`, and the most recent alignments of that draw."""

    draw: tuple[Simulation, int] | None = None
    alignments: deque[tuple[Setting, AlignedRun]] = field(default_factory=lambda: deque(maxlen=4))


# The caller fills the mutable entry, so that progress updates run outside `st.cache_resource`.
@st.cache_resource(max_entries=16, show_spinner=False)
def _get_small_cache_entry(key: str) -> _RunCacheEntry:
    return _RunCacheEntry()


@st.cache_resource(max_entries=2, ttl="30m", show_spinner=False)
def _get_large_cache_entry(key: str) -> _RunCacheEntry:
    return _RunCacheEntry()


def _get_cache_entry(settings: Settings) -> _RunCacheEntry:
    is_large = estimate_edge_count(settings) > LARGE_RUN_EDGES
    return (_get_large_cache_entry if is_large else _get_small_cache_entry)(get_draw_key(settings))


def get_draw_key(settings: Settings) -> str:
    """Return text that identifies the simulated run, whichever method aligns it."""
    return repr((settings.trial.model, settings.seed, settings.skip))


def estimate_edge_count(settings: Settings) -> float:
    """Return the expected number of edges in the base graph."""
    return settings.n * settings.lam / settings.s / 2


def get_aligned_run(settings: Settings) -> AlignedRun | None:
    """Return the cached run, or simulate and align it with progress bars.

    Returns None while the job waits for Start, or after Cancel.
    """
    setting, entry, key = settings.trial, _get_cache_entry(settings), get_draw_key(settings)
    for cached_setting, aligned in tuple(entry.alignments):
        if cached_setting == setting:
            return aligned
    edge_count, method = estimate_edge_count(settings), escape_markdown(settings.method)

    def simulate(progress: Progress) -> tuple[Simulation, int]:
        with acquire_memory_lock(BYTES_PER_SAMPLED_EDGE * edge_count, progress):
            return select_draw(setting, settings.seed, settings.skip, progress)

    # Without a forecast there is no Start button, so a draw past the limit is refused at once.
    seconds = edge_count * SECONDS_PER_SAMPLED_EDGE if edge_count <= MAX_BASE_EDGES else None
    label = f"Drawing the networks for {method}"
    entry.draw = entry.draw or run_with_progress(simulate, label, job=key, seconds=seconds)
    if entry.draw is None:
        return None
    run, skipped = entry.draw
    compile_method(setting.method)
    if may_need_compiling(settings):
        # Exclude Numba's long-lived objects from every later garbage collection.
        gc.collect()
        gc.freeze()
        _compiled_methods.add(settings.method)
    cost = estimate_cost(run.cascade, run.network, **setting.options)
    if cost.search == "pruned":
        compile_method(setting.method, cost.search)

    def align_and_cache(progress: Progress) -> AlignedRun:
        with acquire_memory_lock(cost.bytes, progress):
            aligned = align_run(settings, run, skipped, cost, progress)
        cache_run(settings, aligned)
        return aligned

    label = f"Aligning with {method}"
    return run_with_progress(align_and_cache, label, job=(key, setting), seconds=cost.seconds)


def align_run(
    settings: Settings,
    run: Simulation,
    skipped: int,
    cost: Cost,
    progress: Progress,
    threads: int | None = None,
) -> AlignedRun:
    """Align and score `run`. This does not use Streamlit, so any thread may call it."""
    start = time.perf_counter()
    options = settings.trial.options
    result = align(run.cascade, run.network, **options, threads=threads, progress=progress)
    # A user's method has no forecast, so its measured time is used.
    seconds = cost.seconds if settings.aligner.built_in else time.perf_counter() - start
    seconds += estimate_edge_count(settings) * SECONDS_PER_SAMPLED_EDGE
    return AlignedRun(run, skipped, result, result.score(run.truth), cost, seconds)


def cache_run(settings: Settings, aligned: AlignedRun) -> None:
    """Store a run for `get_aligned_run`."""
    entry = _get_cache_entry(settings)
    entry.draw = entry.draw or (aligned.run, aligned.skipped)
    entry.alignments.append((settings.trial, aligned))


def may_need_compiling(settings: Settings) -> bool:
    """Return whether this process has yet to compile or load the method's kernels."""
    return settings.aligner.built_in and settings.method not in _compiled_methods


def get_run_parameters(settings: Settings) -> dict[str, Any]:
    """Return the parameters that determine the run, for captions and for its command line."""
    parameters = {"method": settings.method, "seed": settings.seed}
    return (
        setting_parameters(settings.trial) | parameters | ({} if settings.skip else {"skip": False})
    )


@contextmanager
def acquire_memory_lock(
    byte_count: float, progress: Progress, *, quiet: bool = False
) -> Iterator[None]:
    """Serialize the jobs that need `MEMORY_LOCK_BYTES` or more.

    `progress` is called while waiting, so that it can cancel. `quiet` suppresses the notice on the
    page, and is required outside the script thread.
    """
    if byte_count < MEMORY_LOCK_BYTES:
        yield
        return
    notice = None if quiet else st.empty()
    while not _memory_lock.acquire(timeout=0.5):
        if notice:
            notice.caption("Waiting for another large run on this server to finish.")
        progress(0.0)
    try:
        if notice:
            notice.empty()
        yield
    finally:
        _memory_lock.release()
