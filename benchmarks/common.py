"""Shared benchmark helpers: simulation, timing and Markdown tables."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

import diffalign
from diffalign import Cascade
from diffalign.model.simulation import Simulation

MODEL = {"lam": 2.5, "s": 0.98, "q": 0.9}
# The aligners' constants were chosen on other seeds.
FIRST_SEED = 50_000

type InputOverride = Callable[[Simulation], dict[str, Any]]


def simulate_runs(count: int, **model: Any) -> list[Simulation]:
    """Return `count` simulations of at least 50 cases, from consecutive seeds."""
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    return [diffalign.simulate(**MODEL | {"min_size": 50} | model, rng=seed) for seed in seeds]


def align_run(run: Simulation, **options: Any) -> Any:
    """Align with the true parameters, unless `options` replace them."""
    given = {"cascade": run.cascade, "network": run.network, "lam": run.lam, "s": run.s, "q": run.q}
    return diffalign.align(**given | options)


def time_alignment(run: Simulation, **options: Any) -> tuple[float, Any]:
    begin = time.perf_counter()
    result = align_run(run, **options)
    return time.perf_counter() - begin, result


def make_case_filter(keep: Callable[[Cascade], np.ndarray]) -> InputOverride:
    """Return an override that restricts the cascade to the cases that `keep` marks."""

    def override_cascade(run: Simulation) -> dict[str, Any]:
        kept = np.flatnonzero(keep(run.cascade))
        labels = [run.cascade.labels[u] for u in kept]
        return {"cascade": Cascade.from_order(kept, run.cascade.parent, labels)}

    return override_cascade


def format_peak_memory() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"


def run_in_subprocess[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Run in a new process, so that the peak memory is this function's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row("---", *["--:"] * (len(names) - 1))
