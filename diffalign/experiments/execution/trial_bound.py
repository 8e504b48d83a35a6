"""The upper bound on any method's best guesses, for the draws of one trial."""

from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from diffalign.compute.progress import Progress
from diffalign.experiments.trials import Setting, generate_draws
lazy from diffalign.aligners import upper_bound

# Support does not depend on these parameters, so it is checked on one small draw.
_SCALE_PARAMETERS = ("n", "lam", "s", "q")
_PROBE_SIZE = 100


@dataclass
class _CacheEntry:
    lock: Lock = field(default_factory=Lock)
    counts: list[np.ndarray] | None = None


def get_unsupported_reason(setting: Setting) -> str | None:
    """Return why `setting` has no upper bound, or None if it has one."""
    if setting.known_matches:
        return "The upper bound does not cover known matches."
    return _probe_model(_select_model(setting, *_SCALE_PARAMETERS, n=_PROBE_SIZE))


def estimate_trial_bound(
    setting: Setting, rng: tuple[int, int], iterations: int, threads: int, progress: Progress
) -> list[np.ndarray]:
    """Return the bound on the expected number of correct best guesses, by draw and depth.

    The result is cached, because every method of a sweep aligns the same draws.
    """
    entry = _get_cache_entry(_select_model(setting), rng, iterations)
    with entry.lock:
        if entry.counts is None:
            counts = []
            for index, run in enumerate(generate_draws(setting, rng)):
                # SeedSequence ignores trailing zeros, so index 0 would repeat the draws' seed.
                bound = upper_bound.estimate_upper_bound(
                    run, rng=(*rng, index + 1), iterations=iterations, threads=threads,
                    progress=progress,
                )  # fmt: skip
                counts.append(np.bincount(run.cascade.depth, bound.by_case))
            entry.counts = counts
        return entry.counts


def _select_model(setting: Setting, *omitted: str, **overrides: Any) -> Setting:
    values = {name: getattr(setting, name) for name in setting.model if name not in omitted}
    return Setting(**values | overrides)


@lru_cache(maxsize=256)
def _probe_model(setting: Setting) -> str | None:
    return upper_bound.get_unsupported_reason(setting.draw(0))


@lru_cache(maxsize=4096)
def _get_cache_entry(model: Setting, rng: tuple[int, int], iterations: int) -> _CacheEntry:
    return _CacheEntry()
