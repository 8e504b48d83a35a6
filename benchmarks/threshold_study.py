"""Measure the s at which matching collapses, by n, q and classes, for the Theory page's file."""

import time

import pandas as pd
from common import print_header, print_row

import diffalign
from diffalign.experiments.threshold import format_threshold
from diffalign.experiments.threshold_study import (
    CENTRE,
    CLASSES,
    SHARE,
    STUDY_AXES,
    STUDY_FILE,
    select_axis_rows,
)
from diffalign.io.writers.atomic import write_atomically

TRIALS = 28


def main() -> None:
    start_time = time.perf_counter()
    fixed = {"lam": CENTRE.lam, "method": CENTRE.method, "classes": CLASSES}
    other_qs = [q for q in STUDY_AXES["q"] if q != CENTRE.q]
    study = pd.concat(
        diffalign.find_threshold("s", share=SHARE, trials=TRIALS, n=n, q=q, **fixed)
        for n, q in ((STUDY_AXES["n"], CENTRE.q), (CENTRE.n, other_qs))
    )
    write_atomically(STUDY_FILE, study.to_csv(index=False).encode())
    for axis in STUDY_AXES:
        print_header(axis, "shape alone", *(f"{classes} classes" for classes in CLASSES[1:]))
        for value, rows in select_axis_rows(study, axis).groupby(axis):
            print_row(f"{value:,g}", *map(format_threshold, rows.to_dict("records")))
    print(f"\n{study['trials'].sum():,} trials in {time.perf_counter() - start_time:.0f} s")


if __name__ == "__main__":
    main()
