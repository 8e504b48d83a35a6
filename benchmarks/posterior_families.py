"""The posterior's calibration on small outbreaks, partial networks and households.

python -m benchmarks.posterior_families
"""

import statistics
import time

import numpy as np

import diffalign
from benchmarks.common import FIRST_SEED, print_header, print_row
from tests.support.families import FAMILIES, score_result
from tests.support.posterior import estimate_ratio

# Runs are pooled until there are this many cases, within these bounds on their number.
CASE_COUNT, MIN_RUNS, MAX_RUNS = 1500, 12, 100


def measure_family(name: str) -> None:
    outcomes, seconds = [], []
    while len(outcomes) < MAX_RUNS and (
        len(outcomes) < MIN_RUNS or sum(each.case_count for each in outcomes) < CASE_COUNT
    ):
        run = FAMILIES[name](FIRST_SEED + len(outcomes))
        begin = time.perf_counter()
        result = diffalign.align(run.cascade, run.network)
        seconds.append(time.perf_counter() - begin)
        outcomes.append(score_result(result, run.truth))
    case_count, stated, guessed_right, correct, wrong = np.array(outcomes).T
    gap, margin = estimate_ratio(stated - guessed_right, case_count)
    accepted_count = correct.sum() + wrong.sum()
    print_row(
        name,
        len(outcomes),
        f"{guessed_right.sum() / case_count.sum():.0%}",
        f"{correct.sum() / case_count.sum():.0%}",
        f"{correct.sum() / accepted_count:.1%}" if accepted_count else "–",
        f"{gap:+.1%} ± {margin / 3:.1%}",
        f"{statistics.median(seconds):.2f} s",
    )


if __name__ == "__main__":
    print_header(
        "family", "runs", "best guess right", "accepted, correct", "precision", "gap", "time"
    )
    for family in FAMILIES:
        measure_family(family)
