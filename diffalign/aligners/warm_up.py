"""Compile or load the kernels that a piece of work needs, by running it on a tiny input."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

lazy import numba
lazy import numpy as np

from diffalign import __version__
from diffalign.aligners.methods import DEFAULT_METHOD, METHODS, TRIAL_METHOD
from diffalign.compute.compile_progress import redirect_compile_progress
from diffalign.compute.progress import Progress
lazy from diffalign.aligners.api import align
lazy from diffalign.aligners.tree_pairs import roots_matched
lazy from diffalign.aligners.upper_bound import estimate_upper_bound
lazy from diffalign.compute.matching_sum import compute_matching_sum
lazy from diffalign.model.galton_watson import draw_pairs
lazy from diffalign.model.network import Network
lazy from diffalign.model.simulation import simulate

TREE_TEST = "tree test"
UPPER_BOUND = "upper bound"
# In the order in which a new user of the dashboard needs them.
JOBS = tuple(
    dict.fromkeys([TRIAL_METHOD.name, DEFAULT_METHOD.name, TREE_TEST, UPPER_BOUND, *METHODS])
)
# Options of `simulate`. Each adds kernels, for a method that reads attributes, to those before it.
INPUT_VARIANTS: dict[str, dict[str, Any]] = {
    "shape": {},
    "attributes": {"classes": 8, "delay": 0.5},
    "unreported": {"classes": 8, "delay": 0.5, "unreported": 0.2},
    "clustered": {"base": "small-world", "lam": 4},
    "contacts": {"classes": 8, "lag": 10.0, "resolution": 1.0},
}


def warm_up_kernels(job: str, search: str = "auto", progress: Progress | None = None) -> None:
    """Compile or load every kernel of a job. A second call in one process returns at once.

    Parameters
    ----------
    job : str
        The name of a built-in method, `TREE_TEST` or `UPPER_BOUND`.
    search : str, optional
        The method's `search` option.
    progress : callable, optional
        Receives the progress of any compilation, which is otherwise printed.
    """
    variants = list_variants(job)
    for index, variant in enumerate(variants):
        if progress is None:
            run_variant(job, variant, search)
            continue
        # The first variant compiles nearly everything, and small groups of kernels report only 0.
        with redirect_compile_progress(_keep_increasing(progress, 1.0 if index else 0.0)):
            run_variant(job, variant, search)


def list_variants(job: str) -> list[str]:
    """Return the names of the `INPUT_VARIANTS` that reach different kernels of `job`."""
    return list(INPUT_VARIANTS) if job in METHODS and METHODS[job].uses("attributes") else ["shape"]


@cache
def run_variant(job: str, variant: str, search: str = "auto") -> None:
    if job == TREE_TEST:
        pairs = draw_pairs(2.5, 0.9, 0.9, 4, 20, rng=0)
        roots_matched(pairs.tree, pairs.other, 2.5, 0.9, 0.9, l=3, d=1, log_threshold=1.0)
        return
    options = INPUT_VARIANTS[variant]
    graph = {"base": _build_contact_network()} if "lag" in options else {"n": 100, "lam": 2.5}
    run = simulate(rng=0, min_size=30, **graph | options)
    if job == UPPER_BOUND:
        estimate_upper_bound(run, rng=0, iterations=1, threads=1)
    else:
        align(run.cascade, run.network, method=job, l=4, search=search, threads=1)


def _build_contact_network() -> Network:
    rng = np.random.default_rng(0)
    edges = rng.integers(100, size=(200, 2)).repeat(5, axis=0)
    return Network.from_edges(
        edges, range(100), contact_times=rng.integers(50_000, size=len(edges))
    )


def warm_up_pruned_searches() -> None:
    """Compile the kernels that only large inputs reach, where "auto" chooses the pruned search."""
    for method in METHODS.values():
        if not method.as_published:
            warm_up_kernels(method.name, "pruned")


def get_marker_path() -> Path | None:
    """Return the file whose presence means that all `JOBS` are cached, or None with no cache."""
    if not getattr(compute_matching_sum, "has_cache", False):
        return None
    versions = f"{__version__}-{numba.__version__}-{sys.implementation.cache_tag}"
    return Path(compute_matching_sum.stats.cache_path, f"compiled-{versions}")


def _keep_increasing(progress: Progress, highest: float) -> Progress:
    def report(done: float) -> None:
        nonlocal highest
        highest = max(highest, done)
        progress(highest)

    return report
