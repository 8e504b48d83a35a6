"""Sweeps: repeated trials over a grid of settings, as a tidy table."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from diffalign.compute.progress import Progress, ignore_progress
from diffalign.experiments.execution.checkpoint import Checkpoint, open_checkpoint
from diffalign.experiments.execution.plan import AXES, DEFAULT_TRIALS, Job, plan_jobs
from diffalign.experiments.execution.rows import (
    COLUMNS,
    MISSING_COLUMNS,
    Row,
    build_row,
    get_job_columns,
    get_trial_key,
)
from diffalign.experiments.execution.runner import TrialCounts, start_workers
from diffalign.experiments.statistics.intervals import compute_pooled_rate, compute_wilson_interval
from diffalign.experiments.trials import build_rate_columns
from diffalign.validation import check_number

RATES = (
    "correct", "missing", "wrong", "precision", "best_guess", "root", "global_correctness",
    "upper_bound", "correct_of_n", "best_guess_of_n", "upper_bound_of_n",
)  # fmt: skip
# The options that trade precision against the number of accepted matches.
CUTOFF_AXES = ("error_rate", "log_threshold")
# The types of the columns that can be blank.
SETTING_DTYPES = {"log_threshold": float, "horizon": "Int64", "max_size": "Int64", "weight": "str"}
_COUNT_DTYPES = {
    "guessed_right": "Int64", "last_correct": "Int64", "last_guessed_right": "Int64",
    "bound": float, "last_bound": float, "seconds": float,
}  # fmt: skip
_GROUP_COLUMNS = (*AXES, "bound_iterations", "format_version", "diffalign_version")
_POOLED_COLUMNS = ("n", *TrialCounts._fields[:-1])


def sweep(
    *,
    trials: int = DEFAULT_TRIALS,
    seed: int = 0,
    upper_bound: bool | int = False,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
    **axes: Any,
) -> pd.DataFrame:
    """Simulate, align and score at every combination of `axes`.

    Parameters
    ----------
    axes : one value or a list for any field of `Setting`: n, lam, s, q, method, l, d_max,
        log_threshold, criteria, error_rate, base, horizon, classes, delay, max_size, unreported,
        weight, cascades and known_matches. A method may be a function, and a base may be a graph.
    trials, seed : the number of trials per setting, and their seed. A trial depends only on its
        setting, the seed and its number, and all methods align the same cascades.
    upper_bound : also estimate the bound on any method's best guesses, at the settings that
        `estimate_upper_bound` supports. True uses its default iterations, and an integer sets them.
    out : a CSV file to which each row is appended. If it exists, the sweep resumes from it.
    workers : the number of concurrent trials. By default, as many as cores and memory allow.
    client : a `dask.distributed.Client`, to run on a cluster instead.
    progress : called with the completed fraction. An exception raised in it cancels the sweep.

    Returns
    -------
    pandas.DataFrame
        One row per trial. A trial that cannot run has the reason in `refused`.

    Raises
    ------
    InputError
        If a value is invalid, or `out` holds other trials or is locked by another sweep.
    LimitError
        If there are more than a million trials.

    Examples
    --------
    >>> table = sweep(n=300, s=[0.9, 0.98], trials=3)
    >>> len(table), len(summarize(table))
    (6, 2)
    """
    jobs = plan_jobs(axes, trials, seed, upper_bound)
    return run_sweep(jobs, out=out, workers=workers, client=client, progress=progress)


def run_sweep(
    jobs: Sequence[Job],
    *,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Run planned jobs, and return the table of `sweep`."""
    report = progress or ignore_progress
    trials = {job: get_trial_key(get_job_columns(job)) for job in jobs}
    with (
        nullcontext()
        if out is None
        else open_checkpoint(Path(out), [*trials.values()]) as checkpoint
    ):
        rows = checkpoint.completed_rows if checkpoint else {}
        report(len(rows) / len(jobs))
        pending = [job for job in jobs if trials[job] not in rows]
        with closing(start_workers(pending, workers, client)) as pool:
            for finished in pool.run(pending):
                new = {trials[job]: build_row(job, counts) for job, counts in finished.items()}
                rows |= new
                if checkpoint:
                    checkpoint.append(new.values())
                report(len(rows) / len(jobs))
    return build_table(map(rows.__getitem__, trials.values()))


def read_sweep(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a sweep's CSV file, complete or not, in any format version.

    Parameters
    ----------
    path : the file that `sweep` wrote as `out`.

    Returns
    -------
    pandas.DataFrame
        The table that `sweep` returns. Counts that an older format lacks are blank.

    Raises
    ------
    InputError
        If the file is not a sweep file, has an invalid row, or has a newer format.
    """
    return build_table(Checkpoint(Path(path)).rows.values())


def build_table(rows: Iterable[Row]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    return table.astype(SETTING_DTYPES | _COUNT_DTYPES)


def summarize(table: pd.DataFrame) -> pd.DataFrame:
    """Pool a sweep's trials into one row per setting, with 95% intervals clustered by trial.

    Parameters
    ----------
    table : rows from `sweep` or `read_sweep`. Rows from different releases are never pooled.

    Returns
    -------
    pandas.DataFrame
        The setting, trials, refused, vertices, seconds (the aligner's mean per trial), and these
        rates, each with a `_low` and a `_high`. Refused trials count in no rate.

        - correct, missing, wrong, best_guess, upper_bound: shares of the attempted vertices.
        - correct_of_n, best_guess_of_n, upper_bound_of_n: shares of n, in each trial's last draw.
        - precision: correct / (correct + wrong).
        - root: the share of all draws' roots that are correct.
        - global_correctness: the share of trials with no wrong match.
    """
    defaults = MISSING_COLUMNS[1] | {"roots": table["draws"]}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    settings = list(_GROUP_COLUMNS)
    counts = table[list(_POOLED_COLUMNS)].astype(float).to_numpy()
    group = table.groupby(settings, dropna=False, sort=False).ngroup().to_numpy()
    _, first, sizes = np.unique(group, return_index=True, return_counts=True)
    blocks = np.split(counts[np.argsort(group, kind="stable")], np.cumsum(sizes))[:-1]
    rate_columns = [f"{name}{end}" for name in RATES for end in ("", "_low", "_high")]
    columns = ["trials", "refused", "vertices", *rate_columns, "seconds"]
    pooled = pd.DataFrame(map(_pool_counts, blocks), columns=columns)
    return table.iloc[first][settings].reset_index(drop=True).join(pooled)


def compare_at_precision(table: pd.DataFrame, precision: float = 0.95) -> pd.DataFrame:
    """Compare methods at equal measured precision, whatever their probabilities claim.

    Parameters
    ----------
    table : rows from a sweep over several values of `error_rate` or `log_threshold`.
    precision : the minimum pooled precision.

    Returns
    -------
    pandas.DataFrame
        For each method and model, the row of `summarize` with the highest `correct` among the
        cutoffs that reach `precision`. If none does, its cutoffs and rates are NaN.

    Raises
    ------
    InputError
        If `precision` is not between 0 and 1.
    """
    precision = check_number("precision", precision, 0, 1)
    summary = summarize(table)
    fixed = [name for name in _GROUP_COLUMNS if name not in CUTOFF_AXES]
    reaches = summary["precision"] >= precision
    score = summary["correct"].where(reaches, -1)
    best = score.groupby([summary[name] for name in fixed], dropna=False, sort=False).idxmax()
    measured = [name for name in summary if name.startswith((*RATES, *CUTOFF_AXES))]
    summary[measured] = summary[measured].where(reaches, axis="index")
    return summary.loc[best.to_numpy()].reset_index(drop=True)


def format_rate(row: Mapping[str, Any], name: str) -> str:
    """Format a rate of `summarize` with its interval, such as "83.0% (80.1% to 85.6%)"."""
    return f"{row[name]:.1%} ({row[f'{name}_low']:.1%} to {row[f'{name}_high']:.1%})"


def _pool_counts(block: np.ndarray) -> dict[str, float]:
    completed = block[block[:, _POOLED_COLUMNS.index("draws")] > 0]
    counts = dict(zip(_POOLED_COLUMNS, completed.T, strict=True))
    correct, wrong = counts["correct"], counts["wrong"]
    attempted = correct + counts["missing"] + wrong
    ratios = {
        **{name: (counts[name], attempted) for name in ("correct", "missing", "wrong")},
        "precision": (correct, correct + wrong),
        "best_guess": (counts["guessed_right"], attempted),
        "upper_bound": (counts["bound"], attempted),
        "correct_of_n": (counts["last_correct"], counts["n"]),
        "best_guess_of_n": (counts["last_guessed_right"], counts["n"]),
        "upper_bound_of_n": (counts["last_bound"], counts["n"]),
    }
    rates = {name: compute_pooled_rate(*ratio) for name, ratio in ratios.items()}
    # The roots of one forest are correlated, so each draw counts once. Known roots are not scored.
    draw_count = np.minimum(counts["draws"], counts["roots"]).sum()
    root = counts["root_correct"].sum() / max(counts["roots"].sum(), 1)
    rates["root"] = compute_wilson_interval(root * draw_count, draw_count)
    rates["global_correctness"] = compute_wilson_interval((wrong == 0).sum(), len(wrong))
    row: Row = {
        "trials": len(completed),
        "refused": len(block) - len(completed),
        "vertices": int(attempted.sum()),
        "seconds": counts["seconds"].mean() if len(completed) else np.nan,
    }
    for name, rate in rates.items():
        row |= build_rate_columns(name, rate)
    return row
