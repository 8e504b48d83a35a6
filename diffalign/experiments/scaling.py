"""The saved study of rates by depth as n grows, written by `benchmarks/scaling_study.py`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from diffalign.experiments.trials import (
    OUTCOMES,
    Setting,
    Trial,
    build_rate_columns,
    pool,
    pool_all_depths,
)
from diffalign.io.writers.atomic import write_atomically
from diffalign.theory import depth_bounds, paper_d_max

STUDY_FILE = Path(__file__).with_name("scaling_study.csv")
STUDY = Setting(lam=2.5, s=0.98, q=0.9, l=8)

# The trials of each method and n, in the order of their numbers.
Study = dict[tuple[str, int], list[Trial]]


def get_study_setting(method: str, n: int) -> Setting:
    """Return the setting for `method` and `n`, with the paper's d_max."""
    return replace(STUDY, method=method, n=n, d_max=paper_d_max(n, STUDY.lam, STUDY.q))


def read_study(path: Path = STUDY_FILE) -> Study:
    """Read the study's file, which has one row per trial and space-separated counts by depth.

    Parameters
    ----------
    path : the CSV file. The default is the one in the package.

    Returns
    -------
    dict
        (method, n) → list of `Trial`.
    """
    study: Study = {}
    for row in pd.read_csv(path, dtype=str).to_dict("records"):
        counts = np.array([row[name].split() for name in OUTCOMES], dtype=np.int64).T
        study.setdefault((row["method"], int(row["n"])), []).append(Trial(counts))
    return study


def write_study(study: Mapping[tuple[str, int], list[Trial]], path: Path = STUDY_FILE) -> None:
    rows = [
        (method, n, number, *(" ".join(map(str, column)) for column in trial.counts.T))
        for method, n in sorted(study)
        for number, trial in enumerate(study[method, n])
    ]
    table = pd.DataFrame(rows, columns=["method", "n", "trial", *OUTCOMES])
    write_atomically(path, table.to_csv(index=False).encode())


def rates_by_depth(study: Study) -> pd.DataFrame:
    """Pool the trials of each method and n by depth.

    Parameters
    ----------
    study : the result of `read_study`.

    Returns
    -------
    pandas.DataFrame
        method, n, the columns of `trials.pool`, and Theorem 1's `bound` down to d_max.
    """
    tables = []
    for (method, n), trials in sorted(study.items()):
        table = pool(trials)
        table.insert(0, "n", n)
        table.insert(0, "method", method)
        tables.append(table.assign(bound=pd.Series(_compute_bounds(n))))
    return pd.concat(tables, ignore_index=True)


def summarize_study(study: Study) -> pd.DataFrame:
    """Return one row per method and n, over depths 0 … d_max, where the theorem gives a bound.

    `met_to_depth` is the greatest depth at which the measured rate reaches the bound, and
    `promised` is the bound averaged over the vertices. `global_correctness` is the share of trials
    with no wrong match down to d_max + 1.
    """
    rows = []
    for (method, n), trials in sorted(study.items()):
        d_max = get_study_setting(method, n).d_max
        truncated = [Trial(trial.counts[: d_max + 1]) for trial in trials]
        by_depth, rates = pool(truncated), pool_all_depths(truncated)
        bound = _compute_bounds(n)[: len(by_depth)]
        wrong = [trial.counts[: d_max + 2, OUTCOMES["wrong"]].any() for trial in trials]
        rows.append(
            {"method": method, "n": n, "trials": len(trials), "d_max": d_max}
            | {"met_to_depth": by_depth["depth"][by_depth["correct"] >= bound].max()}
            | {"promised": np.average(bound, weights=by_depth["vertices"])}
            | build_rate_columns("correct", rates["correct"])
            | {"wrong": rates["wrong"].value, "global_correctness": 1 - np.mean(wrong)}
        )
    return pd.DataFrame(rows).astype({"met_to_depth": "Int64"})


def _compute_bounds(n: int) -> np.ndarray:
    return depth_bounds(n, STUDY.lam, STUDY.s, STUDY.q, paper_d_max(n, STUDY.lam, STUDY.q))
