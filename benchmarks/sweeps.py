"""Time a 10 × 10 phase map, with 3 trials a cell at n = 500, beside the forecast for it."""

import time
from typing import Any

import numpy as np

import diffalign
from diffalign.experiments.execution.plan import estimate_sweep_cost, plan_jobs

GRID: dict[str, Any] = {"n": 500, "s": np.linspace(0.55, 1, 10), "q": np.linspace(0.55, 1, 10)}
TRIALS = 3
# Each method at the sidebar's l, except the paper's, which runs at its own.
METHODS: list[dict[str, Any]] = [
    {"method": "finite-size"},
    {"method": "published", "l": 2},
    {"method": "posterior"},
]


def time_sweep(axes: dict[str, Any], workers: int | None) -> float:
    start_time = time.perf_counter()
    diffalign.sweep(**GRID, **axes, trials=TRIALS, workers=workers)
    return time.perf_counter() - start_time


def main() -> None:
    print("| method | forecast | all cores | one worker |")
    print("|---|--:|--:|--:|")
    for axes in METHODS:
        diffalign.sweep(n=200, trials=1, **axes)  # Compile first.
        expected = estimate_sweep_cost(plan_jobs(GRID | axes, TRIALS)).seconds
        times = " | ".join(f"{time_sweep(axes, workers):.1f} s" for workers in (None, 1))
        print(f"| `{axes['method']}` | {expected:.1f} s | {times} |", flush=True)


if __name__ == "__main__":
    main()
