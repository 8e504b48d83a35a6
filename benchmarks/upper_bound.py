"""The upper bound beside the posterior's best guesses: the table in docs/upper-bound.md.

python benchmarks/upper_bound.py
"""

import time

import numpy as np
from common import align_run, print_header, print_row

import diffalign
from diffalign.aligners.upper_bound import estimate_upper_bound, find_orbits
from diffalign.aligners.warm_up import UPPER_BOUND, warm_up_kernels

# n, λ, s, q, classes, and the number of cascades.
ROWS = [
    (300, 2.5, 0.98, 0.9, 1, 8),
    (300, 2.5, 0.93, 0.9, 1, 8),
    (300, 2.5, 0.9, 0.9, 1, 8),
    (300, 2.5, 0.8, 0.9, 1, 8),
    (300, 4, 0.7, 0.7, 1, 8),
    (300, 2.5, 0.8, 0.9, 4, 8),
    (2000, 2.5, 0.98, 0.9, 1, 2),
]


def measure_run(n: int, lam: float, s: float, q: float, classes: int, seed: int) -> list[float]:
    """Return the shares of one cascade, and then the bound's CPU seconds."""
    run = diffalign.simulate(n, lam, s, q, classes=classes, rng=seed, min_size=n // 3)
    start = time.process_time()
    bound = estimate_upper_bound(run, rng=seed)
    seconds = time.process_time() - start
    accuracy = np.mean(align_run(run, method="posterior").best_guess == run.partner)
    orbit_share = (find_orbits(run.cascade).max() + 1) / len(run.cascade)
    return [accuracy, bound.share, bound.half_share, orbit_share, seconds]


if __name__ == "__main__":
    warm_up_kernels(UPPER_BOUND)
    print_header(
        "n, λ, s, q", "classes", "cascades", "posterior", "bound", "half_share", "orbits", "CPU"
    )
    for *model, classes, count in ROWS:
        results = [measure_run(*model, classes, seed) for seed in range(count)]
        *shares, seconds = np.mean(results, axis=0)
        percentages = (f"{share:.0%}" for share in shares)
        print_row(", ".join(map(str, model)), classes, count, *percentages, f"{seconds:.1f} s")
