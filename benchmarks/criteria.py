"""Time, memory and accuracy of `finite-size` and `published`.

python benchmarks/criteria.py             # time, from n = 200 to 10,000
python benchmarks/criteria.py large       # time and memory, to n = 1,000,000
python benchmarks/criteria.py accuracy    # the tables in docs/criteria.md
python benchmarks/criteria.py accuracy --network FILE ...   # also on your own networks
"""

import argparse
import math
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import common
import numpy as np
from common import (
    InputOverride,
    format_peak_memory,
    make_case_filter,
    print_header,
    print_row,
    run_in_subprocess,
    simulate_runs,
)

import diffalign
from diffalign.aligners.warm_up import warm_up_kernels
from diffalign.model.simulation import Simulation

align = partial(common.align_run, method="finite-size")
time_alignment = partial(common.time_alignment, method="finite-size")


def measure_speed() -> None:
    """The median of several cascades, at d_max = 6."""
    for method in ("finite-size", "published"):
        warm_up_kernels(method)
    print_header("n", "finite-size, l = 8", "search", "published, its own l", "published, l = 8")
    for n in (200, 500, 1000, 2000, 5000, 10_000):
        runs = simulate_runs(9, n=n)
        paper_options = {"method": "published", "l": math.isqrt(int(math.log(n)))}
        cases: list[tuple[list[Simulation], dict[str, Any]]] = [
            (runs, {}),
            (runs, paper_options),
            (runs[: 3 if n <= 2000 else 1], {"method": "published"}),
        ]
        times = [
            f"{statistics.median(time_alignment(run, **options)[0] for run in subset):.3f} s"
            for subset, options in cases
        ]
        print_row(f"{n:,}", times[0], align(runs[0]).search, *times[1:])


def measure_large_run(model: dict[str, Any], d_max: int) -> tuple[str, ...]:
    for method in ("finite-size", "published"):
        warm_up_kernels(method)
    run = simulate_runs(1, **model)[0]
    seconds, result = time_alignment(run, d_max=d_max)
    peak = format_peak_memory()
    score = result.score(run.truth)
    rates = (f"{count / score.attempted:.1%}" for count in (score.correct, score.wrong))
    return result.search, f"{seconds:.1f} s", peak, f"{score.attempted:,}", *rates


def measure_large_runs() -> None:
    """One cascade a row, each in a process of its own, so that the peak memory is its own."""
    cases: list[tuple[dict[str, Any], int]] = []
    for n in (10_000, 100_000, 1_000_000):
        cases += [({"n": n}, 6), ({"n": n}, int(0.9 * math.log(n) / math.log(2.25)))]
    cases += [
        ({"n": 1_000_000, "horizon": 7}, 6),
        ({"n": 100_000, "lam": 3, "s": 0.95}, 10),
        ({"n": 100_000, "lam": 4, "s": 0.9}, 8),
        ({"n": 100_000, "lam": 4, "s": 0.7, "q": 0.7}, 10),
        ({"n": 100_000, "base": "preferential-attachment"}, 6),
        ({"n": 20_000, "lam": 4, "base": "preferential-attachment"}, 6),
    ]
    print_header("model", "d_max", "search", "time", "peak memory", "attempted", "correct", "wrong")
    for model, d_max in cases:
        name = ", ".join(f"{key} = {value}" for key, value in model.items())
        print_row(name, d_max, *run_in_subprocess(measure_large_run, model, d_max))


def print_rates(
    name: str, runs: list[Simulation], override: InputOverride | None = None, **options: Any
) -> None:
    results = {run: align(run, **options, **(override(run) if override else {})) for run in runs}
    counts = np.array([results[run].score(run.truth).counts.sum(axis=0) for run in runs])
    correct, _, wrong = counts.sum(axis=0) / counts.sum()
    worst = (counts[:, 2] / counts.sum(axis=1)).max()
    print_row(name, len(runs), f"{correct:.1%}", f"{wrong:.2%}", f"{worst:.1%}")


def measure_accuracy(files: list[Path]) -> None:
    """Shares of the attempted vertices, at l = 8 and d_max = 6 unless a row says otherwise."""
    columns = ("cascades", "correct", "wrong", "wrong in the worst run")
    default_runs = simulate_runs(64, n=2000)
    print_header("n, λ, s, q", *columns)
    print_rates("2,000, 2.5, 0.98, 0.9", default_runs)
    print_rates("the same, pruned search", default_runs[:32], search="pruned")
    print_rates(
        "the same, one plain threshold of √n", default_runs, log_threshold=math.log(2000) / 2
    )
    print_rates("the same, published at l = 2", default_runs[:16], method="published", l=2)
    print_rates("the same, published at l = 4", default_runs[:16], method="published", l=4)
    print_rates("the same, published at l = 8", default_runs[:8], method="published")
    for n, lam, s, q in [
        (500, 2.5, 0.98, 0.9), (10_000, 2.5, 0.98, 0.9), (2000, 2, 1, 1), (2000, 3, 0.95, 0.9),
        (2000, 4, 0.7, 0.7),
    ]:  # fmt: skip
        print_rates(f"{n:,}, {lam}, {s}, {q}", simulate_runs(16, n=n, lam=lam, s=s, q=q))

    print_header("outside the model", *columns)
    for base, lam in [
        ("preferential-attachment", 2.5), ("preferential-attachment", 4), ("community", 2.5),
        ("small-world", 4), ("geometric", 6),
    ]:  # fmt: skip
        print_rates(f"{base}, λ = {lam}", simulate_runs(16, n=2000, lam=lam, base=base))
    for file in files:
        print_rates(file.name, simulate_runs(8, base=diffalign.read_network(file)))
    subset, rng, other = default_runs[:16], np.random.default_rng(0), default_runs[-1].network
    print_rates(
        "cut off at depth 7, no horizon given", subset, make_case_filter(lambda c: c.depth <= 7)
    )
    print_rates(
        "cut off after 300 vertices", subset, make_case_filter(lambda c: np.arange(len(c)) < 300)
    )
    thinned = make_case_filter(lambda c: (c.child_count > 0) | (rng.random(len(c)) > 0.1))
    print_rates("a tenth of the leaves missing", subset, thinned)
    print_rates("told that λ = 2 and s = q = 1", subset, lam=2, s=1, q=1)
    print_rates("an unrelated network", subset, network=other)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Benchmark finite-size and published.")
    parser.add_argument(
        "benchmark", nargs="?", choices=["speed", "large", "accuracy"], default="speed"
    )
    parser.add_argument("--network", nargs="+", type=Path, default=[])
    arguments = parser.parse_args()
    if arguments.benchmark == "accuracy":
        measure_accuracy(arguments.network)
    else:
        {"speed": measure_speed, "large": measure_large_runs}[arguments.benchmark]()
