"""One seed of the model, aligned at each value of one parameter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import numpy as np
lazy import pandas as pd

from diffalign import theory
from diffalign.aligners.api import align
from diffalign.aligners.result import Alignment
from diffalign.aligners.score import Score
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.compute.threads import get_default_thread_count, run_jobs
from diffalign.experiments.trials import MAX_DRAWS_IN_TRIAL, Setting, generate_draws
from diffalign.model.simulation import Simulation
from diffalign.validation import InputError, check_choice

# The values are densest where the matching rate usually collapses.
SCRUB_VALUES: dict[str, Sequence[float]] = {
    "n": (100, 150, 200, 300, 400, 500, 700, 1000, 1500, 2000, 3000, 5000),
    "lam": (0.5, 1, 1.3, 1.6, 1.8, 2, 2.2, 2.5, 2.8, 3, 3.5, 4, 5, 7, 10),
    "s": (0.05, 0.3, 0.5, 0.6, 0.7, 0.75, 0.8, 0.84, 0.87, 0.9, 0.92, 0.94, 0.96, 0.98, 0.99, 1),
    "q": (0.05, 0.2, 0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1),
    "l": range(1, 13),
    "d_max": (*range(13), 15, 20, 30),
    "classes": (1, 2, 3, 4, 6, 8, 12, 16, 32, 64),
}


@dataclass(frozen=True)
class ScrubStep:
    """The run at one value. `bound` is p_d by depth, and `skipped` counts discarded draws."""

    value: float
    result: Alignment
    score: Score
    bound: np.ndarray
    skipped: int = 0


@dataclass(frozen=True)
class Scrub:
    """The steps in ascending order. `refused` maps each omitted value to its error message."""

    setting: Setting
    parameter: str
    seed: int
    steps: Sequence[ScrubStep]
    refused: dict[float, str]

    @property
    def start(self) -> int:
        """The index of the step nearest to the value in `setting`."""
        value = getattr(self.setting, self.parameter)
        return int(np.argmin([abs(step.value - value) for step in self.steps]))

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each value, with the cascade's size and the outcome counts."""
        counts = ("attempted", "correct", "missing", "wrong")
        return pd.DataFrame([
            {self.parameter: step.value, "size": len(step.result.cascade)}
            | {name: getattr(step.score, name) for name in counts}
            | {"skipped": step.skipped}
            for step in self.steps
        ])  # fmt: skip


def list_scrub_values(setting: Setting, parameter: str) -> list[float]:
    """Return the parameter's `SCRUB_VALUES` and its value in `setting`, in ascending order."""
    values = SCRUB_VALUES[check_choice("parameter", parameter, SCRUB_VALUES)]
    return sorted({*values, getattr(setting, parameter)})


def select_draw(
    setting: Setting, seed: int, skip: bool, progress: Progress = ignore_progress
) -> tuple[Simulation, int]:
    """Return the run that `seed` identifies, and the number of draws skipped before it.

    With `skip`, this is the first draw that takes off, or the last one tried. Without it, this is
    the first draw.
    """
    for skipped, run in enumerate(generate_draws(setting, seed)):
        selected = run, skipped
        progress((skipped + 1) / MAX_DRAWS_IN_TRIAL)
        if not skip:
            break
    return selected


def scrub(
    setting: Setting,
    parameter: str,
    seed: int = 0,
    *,
    values: Sequence[float] | None = None,
    skip: bool = True,
    progress: Progress = ignore_progress,
) -> Scrub:
    """Align the run of one seed at each value of one parameter.

    Each step is the run that the dashboard and `diffalign simulate` give for its value and `seed`.

    Parameters
    ----------
    setting : the values of the other parameters.
    parameter : "n", "lam", "s", "q", "l", "d_max" or "classes".
    seed : the seed of every step.
    values : by default, `list_scrub_values(setting, parameter)`.
    skip : at each value, discard the draws that die out. If False, every step uses the first draw.
    progress : called with the completed fraction. An exception from it cancels the scrub.

    Returns
    -------
    Scrub
        A value that raises `InputError` is listed in `refused` and has no step.

    Raises
    ------
    InputError
        If `parameter` is unknown, or if every value is refused.
    """
    default_values = list_scrub_values(setting, parameter)
    refused, cancelled = {}, Event()

    def check_cancelled(_: float) -> None:
        if cancelled.is_set():
            raise InterruptedError

    def run_step(value: Any) -> ScrubStep | None:
        try:
            varied = replace(setting, **{parameter: value})
            run, skipped = select_draw(varied, seed, skip, check_cancelled)
            result = align(
                run.cascade, run.network, **varied.options, threads=1, progress=check_cancelled
            )
        except InputError as error:
            refused[value] = str(error)
            return None
        score = result.score(run.truth)
        return ScrubStep(value, result, score, compute_depth_bound(varied), skipped)

    def report_progress(fraction: float) -> None:
        try:
            progress(fraction)
        except BaseException:
            cancelled.set()
            raise

    ordered = sorted(set(values or default_values))
    steps = run_jobs(run_step, ordered, get_default_thread_count(), report_progress)
    if not any(steps):
        raise InputError(refused[min(refused)])
    return Scrub(setting, parameter, seed, list(filter(None, steps)), dict(sorted(refused.items())))


def compute_depth_bound(setting: Setting, power: float | None = None) -> np.ndarray:
    """Return p_d by depth. For a method without `d_max`, use the paper's value of it."""
    d_max = setting.d_max
    if not setting.aligner.uses("d_max"):
        d_max = Setting.d_max
        if setting.lam * setting.q > 1:
            paper_d_max = theory.paper_d_max(setting.n, setting.lam, setting.q)
            d_max = min(paper_d_max, int(max(SCRUB_VALUES["d_max"])))
    return theory.depth_bounds(setting.n, setting.lam, setting.s, setting.q, d_max, power=power)
