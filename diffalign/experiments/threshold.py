"""Find the s, q or number of classes at which a method matches a target share, adaptively."""

import math
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from diffalign.aligners.methods import DEFAULT_METHOD
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.experiments.execution.plan import LOG_SCALE_AXES, Job, plan_settings
from diffalign.experiments.execution.rows import get_setting_columns
from diffalign.experiments.execution.runner import TrialCounts, WorkerPool, start_workers
from diffalign.experiments.statistics.crossing import (
    MIN_TRIALS,
    POSITION_COUNT,
    Observation,
    choose_next_positions,
    estimate_crossing,
)
from diffalign.experiments.sweeps import SETTING_DTYPES
from diffalign.experiments.trials import Setting
from diffalign.options import BASES, OPTIONS, SEARCH_RANGES, SEARCH_SHARE, SEARCH_TRIALS
from diffalign.validation import InputError, check_choice, check_count, check_number

MAX_TRIALS = 10_000


@dataclass(frozen=True)
class ThresholdSearch:
    """A search for the threshold of the parameter `of`, with the others fixed at `setting`.

    It is stateless: each batch of jobs is a function of the earlier results. The outcome therefore
    does not depend on the worker count, and a search can be stopped and resumed.
    """

    setting: Setting
    of: str
    between: tuple[float, float]
    share: float
    trials: int
    seed: int

    def list_jobs(self, results: Mapping[Job, TrialCounts]) -> list[Job]:
        """Return the completed jobs, followed by the rest of the current batch."""
        jobs: list[Job] = []
        while len(jobs) < self.trials and all(job in results for job in jobs):
            positions = choose_next_positions(self._get_observations(jobs, results), self.share)
            for position in positions[: self.trials - len(jobs)]:
                jobs.append(self.create_job(position, len(jobs)))
        return jobs

    def create_job(self, position: float, trial: int) -> Job:
        """Return the job at `position`, which runs from 0 to 1 across `between`."""
        value = self._to_value(position)
        change: dict[str, Any] = {
            self.of: round(value) if self._is_integer else float(f"{value:.4g}")
        }
        return Job(replace(self.setting, **change), self.seed, trial)

    def build_row(self, results: Mapping[Job, TrialCounts]) -> dict[str, Any]:
        """Return a row of `find_threshold`'s table, from the completed trials."""
        jobs = [job for job in self.list_jobs(results) if job in results]
        observations = self._get_observations(jobs, results)
        positions = (
            estimate_crossing(observations, self.share)
            if len(observations) >= MIN_TRIALS
            else [math.inf] * 3
        )
        value, low, high = map(self._to_reported_value, positions)
        refusals = [results[job].refused for job in jobs if results[job].refused]
        return get_setting_columns(self.setting) | {
            "of": self.of, "from": self.between[0], "to": self.between[1], "share": self.share,
            "seed": self.seed, "trials": len(observations), "threshold": value,
            "threshold_low": low, "threshold_high": high,
            "refused": len(refusals), "first_refusal": refusals[0] if refusals else "",
        }  # fmt: skip

    @property
    def _is_integer(self) -> bool:
        return OPTIONS[self.of].kind is int

    def _get_observations(
        self, jobs: Sequence[Job], results: Mapping[Job, TrialCounts]
    ) -> tuple[Observation, ...]:
        completed = [
            (getattr(job.setting, self.of), results[job]) for job in jobs if results[job].draws
        ]
        return tuple(
            Observation(
                self._to_position(value), each.correct, each.correct + each.missing + each.wrong
            )
            for value, each in completed
        )

    def _to_value(self, position: float) -> float:
        low, high = self.between
        return (
            low * (high / low) ** position
            if self.of in LOG_SCALE_AXES
            else low + (high - low) * position
        )

    def _to_position(self, value: float) -> float:
        scale = math.log if self.of in LOG_SCALE_AXES else float
        low, high = map(scale, self.between)
        return min(max((scale(value) - low) / (high - low), 0), 1)

    def _to_reported_value(self, position: float) -> float:
        """Return NaN above the range. For an integer parameter, round up."""
        if position > 1:
            return math.nan
        if self._is_integer:
            # Undo the rounding to the position grid, which can move a trial up by half a step.
            return math.ceil(self._to_value(max(position - 0.5 / (POSITION_COUNT - 1), 0)) - 1e-9)
        return float(f"{self._to_value(max(position, 0)):.4g}")


def find_threshold(
    of: str = "s",
    *,
    share: float = SEARCH_SHARE,
    between: tuple[float, float] | None = None,
    trials: int = SEARCH_TRIALS,
    seed: int = 0,
    workers: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
    **axes: Any,
) -> pd.DataFrame:
    """Find the value of `of` from which `share` of the vertices are matched correctly.

    The share is a sweep's `correct`, which is assumed not to decrease with `of`.

    Parameters
    ----------
    of : "s", "q" or "classes".
    share : the target, from 0.01 to 0.99.
    between : the range to search. By default 0.05 to 1, or 1 to 1,024 classes.
    trials : the number of trials per threshold, at least 16.
    axes, seed, workers, client, progress : as for `sweep`, but the default method is `posterior`.

    Returns
    -------
    pandas.DataFrame
        One row per combination of `axes`, with `threshold` and its 95% interval, `threshold_low`
        and `threshold_high`. NaN means that the share is not reached in the range. The range's
        lower limit means that value or less.

    Raises
    ------
    InputError
        If an argument is invalid, or `of` is also an axis.

    Examples
    --------
    >>> found = find_threshold("s", share=0.3, n=300, trials=24).iloc[0]
    >>> bool(0.7 < found.threshold_low < found.threshold < 1)
    True
    """
    searches = plan_searches(of, axes, share, between, trials, seed)
    return run_threshold_searches(searches, workers, client, progress or ignore_progress)


def run_threshold_searches(
    searches: Sequence[ThresholdSearch], workers: int | None, client: Any, progress: Progress
) -> pd.DataFrame:
    """Run planned searches, and return the table of `find_threshold`."""
    results: dict[Job, TrialCounts] = {}
    with closing(start_workers(sample_jobs(searches), workers, client)) as pool:
        for finished in run_search_batches(searches, results, pool):
            results |= finished
            progress(len(results) / sum(search.trials for search in searches))
    return build_threshold_table(searches, results)


def plan_searches(
    of: str,
    axes: Mapping[str, Any],
    share: float = SEARCH_SHARE,
    between: tuple[float, float] | None = None,
    trials: int = SEARCH_TRIALS,
    seed: int = 0,
) -> list[ThresholdSearch]:
    check_choice("The parameter to find", of, SEARCH_RANGES)
    if of in axes:
        raise InputError(f"{of} is the parameter to find. Omit it, or give its range as between.")
    given = SEARCH_RANGES[of] if between is None else between
    limits = [OPTIONS[of].check(end) for end in given] if isinstance(given, Sequence) else []
    if len(limits) != 2 or limits[0] >= limits[1]:
        raise InputError(f"between must be a lower and then a higher {of}, not {between!r}.")
    share = check_number("share", share, 0.01, 0.99)
    trials, seed = (
        check_count("trials", trials, MIN_TRIALS, MAX_TRIALS),
        OPTIONS["seed"].check(seed),
    )
    settings = plan_settings({"method": DEFAULT_METHOD, **axes}, trials)
    for setting in settings:
        if of == "classes" and setting.aligner.built_in and not setting.aligner.uses("attributes"):
            raise InputError(f"{setting.aligner} uses shape alone, so it has no classes threshold.")
    return [
        ThresholdSearch(setting, of, (limits[0], limits[1]), share, trials, seed)
        for setting in settings
    ]


def sample_jobs(searches: Sequence[ThresholdSearch]) -> list[Job]:
    """Return evenly spaced jobs, for estimating the cost before the real ones are chosen."""
    return [each.create_job(k / each.trials, k) for each in searches for k in range(each.trials)]


def run_search_batches(
    searches: Sequence[ThresholdSearch], results: Mapping[Job, TrialCounts], workers: WorkerPool
) -> Generator[dict[Job, TrialCounts]]:
    """Yield newly finished trials, as `WorkerPool.run` does, until every search is complete."""
    all_results = dict(results)
    while pending := [
        job for each in searches for job in each.list_jobs(all_results) if job not in all_results
    ]:
        for finished in workers.run(pending):
            all_results |= finished
            yield finished


def build_threshold_table(
    searches: Sequence[ThresholdSearch], results: Mapping[Job, TrialCounts]
) -> pd.DataFrame:
    table = pd.DataFrame([search.build_row(results) for search in searches]).astype(SETTING_DTYPES)
    if searches[0].of == "s":  # A given graph's λ moves with s, so it has no one value.
        table["lam"] = table["lam"].where(table["base"].isin(BASES))
    return table.drop(columns=searches[0].of)


def format_threshold(row: Mapping[str, Any]) -> str:
    """Format a row of the table, such as "0.912 (0.893 to 0.934)"."""
    value, low, high = (row[f"threshold{end}"] for end in ("", "_low", "_high"))

    def format_limit(end: float) -> str:
        if math.isnan(end):
            is_full_range = row["of"] != "classes" and row["to"] == 1
            return "not reached" if is_full_range else f"over {row['to']:,.7g}"
        at_bottom = end <= row["from"] and not (row["of"] == "classes" and end == 1)
        number = f"{end:,.0f}" if row["of"] == "classes" else f"{end:.3g}"
        return f"{number} or less" if at_bottom else number

    if row["trials"] < MIN_TRIALS:
        return "too few trials"
    return (
        format_limit(value)
        if format_limit(low) == format_limit(high)
        else f"{format_limit(value)} ({format_limit(low)} to {format_limit(high)})"
    )
