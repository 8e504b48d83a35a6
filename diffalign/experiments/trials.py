"""Run the model and an aligner many times, and pool the scores by depth."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy import pandas as pd

from diffalign.aligners.api import align
from diffalign.aligners.methods import TRIAL_METHOD, Method, MethodLike, as_method
from diffalign.aligners.score import CORRECT, MISSING, WRONG, Score
from diffalign.compute.progress import Progress, ignore_progress, scale_progress
from diffalign.experiments.named_graph import to_named_graph
from diffalign.experiments.statistics.intervals import Rate, compute_pooled_rate
from diffalign.model.simulation import Seed, Simulation, as_generator, simulate
from diffalign.options import ModelOptions, SweepableOptions, TrialOptions, get_option_values
from diffalign.validation import InputError

TAKEOFF_SIZE = 50
MAX_DRAWS_IN_TRIAL = 12
OUTCOMES = {"correct": CORRECT, "missing": MISSING, "wrong": WRONG}


@dataclass(frozen=True, kw_only=True)
class Setting(TrialOptions, SweepableOptions, ModelOptions):
    """The arguments of `simulate` and `align` that determine a trial.

    It inherits its fields from `diffalign.options`. A graph as `base` is stored as a `NamedGraph`,
    and determines `n` and `lam`.
    """

    method: MethodLike = TRIAL_METHOD.name

    def __post_init__(self) -> None:
        if not isinstance(self.base, str):
            base = to_named_graph(self.base)
            lam = float(f"{base.network.mean_degree * self.s:.6g}")
            vars(self).update(base=base, n=len(base.network), lam=lam)

    @property
    def aligner(self) -> Method:
        """The record of `method`."""
        return as_method(self.method)

    @property
    def takeoff_size(self) -> int:
        """The outbreak size that ends a trial. It is 1 in the subcritical regime."""
        return min(TAKEOFF_SIZE, self.n // 5) if self.lam * self.q > 1 else 1

    @property
    def model(self) -> dict[str, Any]:
        """The keyword arguments of `simulate`."""
        base = self.base if isinstance(self.base, str) else self.base.network
        others = {"horizon": self.horizon, "weight": self.weight, "cascades": self.cascades}
        return get_option_values(self, ModelOptions) | others | {"base": base}

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `align`, except `known`, which depends on the draw."""
        model = {"lam": self.lam, "s": self.s, "q": self.q, "weight": self.weight}
        return model | {"method": self.method} | get_option_values(self, SweepableOptions)

    def has_taken_off(self, run: Simulation) -> bool:
        """Return whether `run` ends a trial. Unreported cases count, so censoring has no effect."""
        return run.outbreak_size >= self.takeoff_size

    def draw(self, rng: Seed) -> Simulation:
        """Draw one run with no minimum size."""
        return simulate(**self.model, rng=rng, min_size=0)


@dataclass(frozen=True, eq=False)
class Trial:
    """The outcome of one trial, summed over its draws. Known matches are not counted.

    Attributes
    ----------
    counts : numpy.ndarray of shape (depths, 3)
        The correct, missing and wrong cases at each depth.
    draws : int
        The number of draws.
    guessed_right : int
        The number of correct best guesses, accepted or not.
    seconds : float
        The aligner's wall time.
    by_draw : tuple of Trial
        The outcome of each draw, in order, for a trial from `run_trial`.
    n : int
        The number of vertices in the network, or 0 if it is not known.
    """

    counts: np.ndarray
    draws: int = 1
    guessed_right: int = 0
    seconds: float = 0.0
    by_draw: tuple[Trial, ...] = ()
    n: int = 0

    @classmethod
    def from_score(cls, score: Score, skipped: int = 0) -> Trial:
        """Build from a scored run. Each of `skipped` unaligned draws adds a missing root."""
        last_depth = np.flatnonzero(score.counts.any(axis=1)).max(initial=0)
        counts = score.counts[: last_depth + 1].copy()
        counts[0, MISSING] += skipped
        return cls(counts, 1 + skipped, score.guessed_right)

    @property
    def share_of_cascade(self) -> float:
        """The fraction of the attempted cases that are correct, or NaN if there are none."""
        attempted = int(self.counts.sum())
        return int(self.counts[:, CORRECT].sum()) / attempted if attempted else math.nan

    @property
    def share_of_network(self) -> float:
        """The correct cases of the last draw as a fraction of n, which is Remark 4's measure."""
        last = self.by_draw[-1] if self.by_draw else self
        return int(last.counts[:, CORRECT].sum()) / self.n if self.n else math.nan


def generate_draws(setting: Setting, rng: Seed) -> Iterator[Simulation]:
    """Yield the draws of one trial, up to and including the first whose cascade takes off.

    Draws with no observed case are skipped. If all are, `InputError` is raised.
    """
    generator, has_yielded = as_generator(rng), False
    for _ in range(MAX_DRAWS_IN_TRIAL):
        run = setting.draw(generator)
        if len(run.cascade):
            has_yielded = True
            yield run
            if setting.has_taken_off(run):
                return
    if not has_yielded:
        raise InputError(f"No case was seen in {MAX_DRAWS_IN_TRIAL} draws. Lower unreported.")


def run_draw(
    setting: Setting, run: Simulation, threads: int | None = None, progress: Progress | None = None
) -> Trial:
    """Align and score one draw, with `setting.known_matches` of its cases given to the method."""
    known = run.draw_known_matches(setting.known_matches)
    truth = {case: vertex for case, vertex in run.truth.items() if case not in known}
    if not truth:
        return Trial(np.zeros((1, len(OUTCOMES)), np.int64), n=run.n)
    start = time.perf_counter()
    result = align(
        run.cascade, run.network, **setting.options, known=known, threads=threads, progress=progress
    )
    seconds = time.perf_counter() - start
    return replace(Trial.from_score(result.score(truth)), seconds=seconds, n=run.n)


def run_trial(
    setting: Setting,
    rng: Seed,
    *,
    threads: int | None = None,
    progress: Progress = ignore_progress,
) -> Trial:
    """Draw until a cascade takes off, and align every draw, including those that die out.

    No draw is discarded, so pooled trials estimate the probabilities of Theorem 1 without bias.

    Parameters
    ----------
    setting : Setting
        The model, the method and its options.
    rng : int, sequence of int or numpy.random.Generator
        The seed. The draws depend only on it and on the model, so methods get the same cascades.
    threads, progress
        As for `align`.

    Returns
    -------
    Trial
    """
    by_draw = []
    for run in generate_draws(setting, rng):
        callback = progress if setting.has_taken_off(run) else scale_progress(progress, 0, 0)
        by_draw.append(run_draw(setting, run, threads, callback))
    return Trial(
        counts=_stack_counts(by_draw).sum(axis=0),
        draws=len(by_draw),
        guessed_right=sum(draw.guessed_right for draw in by_draw),
        seconds=sum(draw.seconds for draw in by_draw),
        by_draw=tuple(by_draw),
        n=setting.n,
    )


def run_trials(
    setting: Setting, seed: int, numbers: Sequence[int], progress: Progress = ignore_progress
) -> Iterator[Trial]:
    """Run numbered trials one after another.

    Parameters
    ----------
    setting : Setting
        The model, the method and its options.
    seed : int
        With a trial's number, it determines that trial.
    numbers : sequence of int
        The trials to run, such as `range(50)`.
    progress : callable
        Called with the fraction of all the trials done.

    Yields
    ------
    Trial
    """
    for index, number in enumerate(numbers):
        callback = scale_progress(progress, index / len(numbers), (index + 1) / len(numbers))
        yield run_trial(setting, (seed, number), progress=callback)


def pool(trials: Iterable[Trial]) -> pd.DataFrame:
    """Compute the rates at each depth, with 95% intervals that treat the trial as the unit.

    Parameters
    ----------
    trials : iterable of Trial
        Trials of one setting.

    Returns
    -------
    pandas.DataFrame
        The columns are depth, trials (those that reach it), vertices, and correct, missing and
        wrong, each with a `_low` and a `_high`. At depth 0, vertices counts every draw's roots.
    """
    rows = []
    for depth, counts in enumerate(_stack_counts(trials).swapaxes(0, 1)):
        totals = counts.sum(axis=1)
        row = {"depth": depth, "trials": np.count_nonzero(totals), "vertices": totals.sum()}
        for name, outcome in OUTCOMES.items():
            row |= build_rate_columns(name, compute_pooled_rate(counts[:, outcome], totals))
        rows.append(row)
    return pd.DataFrame(rows)


def pool_all_depths(trials: Iterable[Trial]) -> dict[str, Rate]:
    """Return the correct, missing and wrong rates over all depths."""
    counts = _stack_counts(trials).sum(axis=1)
    totals = counts.sum(axis=1)
    return {
        name: compute_pooled_rate(counts[:, outcome], totals) for name, outcome in OUTCOMES.items()
    }


def build_rate_columns(name: str, rate: Rate) -> dict[str, float]:
    """Return the columns `name`, `name_low` and `name_high`."""
    return {name: rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}


def _stack_counts(trials: Iterable[Trial]) -> np.ndarray:
    """Return the counts indexed by trial, depth and outcome, padded with zeros."""
    tables = [trial.counts for trial in trials]
    stack = np.zeros((len(tables), max(map(len, tables), default=0), len(OUTCOMES)), dtype=np.int64)
    for layer, table in zip(stack, tables, strict=True):
        layer[: len(table)] = table
    return stack
