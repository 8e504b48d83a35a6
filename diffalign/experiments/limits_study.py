"""The saved studies of measured accuracy against the upper bound.

`benchmarks/limits_study.py` writes both files, which are ordinary sweep files.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from diffalign.aligners.methods import FINITE_SIZE, POSTERIOR
from diffalign.experiments.sweeps import format_rate, read_sweep, summarize
from diffalign.theory import REMARK_4

LIMITS_FILE = Path(__file__).with_name("limits_study.csv")
REMARK_4_FILE = Path(__file__).with_name("remark_4_study.csv")
# Each file's arguments to `sweep`, apart from `upper_bound`.
STUDIES: dict[Path, dict[str, Any]] = {
    LIMITS_FILE: {
        "n": 300, "lam": 2.5, "q": 0.9, "s": (0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1.0),
        "classes": (1, 4), "method": POSTERIOR.name, "trials": 8,
    },
    REMARK_4_FILE: {
        "n": 1000, **{name: REMARK_4[name] for name in ("lam", "s", "q")},
        # This d_max makes the criteria attempt the whole cascade.
        "method": (FINITE_SIZE.name, POSTERIOR.name), "d_max": 30, "trials": 16,
    },
}  # fmt: skip


def read_limits_study() -> pd.DataFrame:
    """Read the study of best guesses and their upper bound against s.

    Returns
    -------
    pandas.DataFrame
        The rows of `summarize`, one per value of s and number of classes.
    """
    return summarize(read_sweep(LIMITS_FILE))


def read_remark_4_study() -> pd.DataFrame:
    """Read the study at the parameters of the paper's Remark 4.

    Returns
    -------
    pandas.DataFrame
        The rows of `summarize`, one per method.
    """
    return summarize(read_sweep(REMARK_4_FILE))


def tabulate_shares(summary: pd.DataFrame) -> pd.DataFrame:
    """Format a sweep's rates both as shares of the cascade and as shares of n.

    Parameters
    ----------
    summary : rows of `summarize` with one row per method, from a sweep with `upper_bound`. Every
        method must attempt the whole cascade.

    Returns
    -------
    pandas.DataFrame
        Text with 95% intervals, for each method's matches and best guesses, and for the bound.
    """
    rows = summary.to_dict("records")
    entries = [(f"{row['method']}, accepted and correct", row, "correct") for row in rows]
    entries += [
        (f"{row['method']}, best guess right", row, "best_guess")
        for row in rows
        if row["best_guess"] != row["correct"]
    ]
    entries.append(("any method, best guess right, at most", rows[-1], "upper_bound"))
    return pd.DataFrame(
        [[format_rate(row, rate), format_rate(row, f"{rate}_of_n")] for _, row, rate in entries],
        index=[label for label, _, _ in entries],
        columns=["share of the cascade", "share of n"],
    )
