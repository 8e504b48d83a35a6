"""Measure how often the threshold finder's interval covers the crossing of a synthetic curve."""

import math

import numpy as np
from common import FIRST_SEED, print_header, print_row

from diffalign.experiments.statistics.crossing import BATCH_QUANTILES
from diffalign.options import SEARCH_TRIALS
from tests.support.crossing_curves import CURVES, compute_true_crossing, run_search

SEARCHES = 100


def main() -> None:
    rng = np.random.default_rng(FIRST_SEED)
    print_header(
        "curve", "intervals that hold the crossing", "median width, as a share of the range"
    )
    for curve in CURVES:
        estimates = [
            run_search(curve, rng, SEARCH_TRIALS // len(BATCH_QUANTILES)) for _ in range(SEARCHES)
        ]
        (_, low, high), expected = np.transpose(estimates), compute_true_crossing(curve)
        width = "" if math.isinf(expected) else f"{np.median(high - low):.2f}"
        print_row(curve, f"{np.mean((low <= expected) & (expected <= high)):.0%}", width)


if __name__ == "__main__":
    main()
