"""The saved study of matching thresholds, written by `benchmarks/threshold_study.py`."""

from pathlib import Path

import pandas as pd

from diffalign.aligners.methods import POSTERIOR
from diffalign.experiments.trials import Setting

STUDY_FILE = Path(__file__).with_name("threshold_study.csv")
# The study varies n, and then q, from this setting, for each number of classes.
CENTRE = Setting(n=250, lam=2.5, q=0.9, method=POSTERIOR.name)
STUDY_AXES = {"n": (125, 250, 500, 1000), "q": (0.6, 0.75, 0.9)}
CLASSES = (1, 4, 16)
# A low share locates the sharp transition, not the gradual rise above it.
SHARE = 0.25


def read_threshold_study() -> pd.DataFrame:
    """Return the saved rows of `find_threshold`."""
    return pd.read_csv(STUDY_FILE)


def select_axis_rows(study: pd.DataFrame, axis: str) -> pd.DataFrame:
    """Return the rows that differ from `CENTRE` only in `axis` and classes."""
    (other,) = STUDY_AXES.keys() - {axis}
    return study[study[other] == getattr(CENTRE, other)]
