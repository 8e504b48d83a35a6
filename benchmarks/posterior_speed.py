"""The time and memory of `posterior`.

python benchmarks/posterior_speed.py          # to n = 10,000, and beside SciPy's FAQ
python benchmarks/posterior_speed.py large    # to n = 1,000,000
"""

import argparse
import statistics
import time
from typing import Any

import numpy as np
from common import (
    align_run,
    format_peak_memory,
    print_header,
    print_row,
    run_in_subprocess,
    simulate_runs,
    time_alignment,
)
from scipy.optimize import quadratic_assignment

import diffalign
from diffalign import Network
from diffalign.model.simulation import Simulation


def run_scipy(run: Simulation) -> tuple[float, float]:
    """The time and the share right of FAQ, with the cascade padded to the network's size."""
    links = np.column_stack([run.cascade.parent, np.arange(len(run.cascade))])[1:]
    tree = Network.from_edges(links, range(run.n)).to_scipy().toarray()
    network = run.network.to_scipy().toarray()
    begin = time.perf_counter()
    options = {"maximize": True, "rng": np.random.default_rng(0)}
    assignment = quadratic_assignment(tree, network, options=options).col_ind
    return time.perf_counter() - begin, float(
        np.mean(assignment[: len(run.cascade)] == run.partner)
    )


def run_posterior(run: Simulation) -> tuple[float, float]:
    seconds, result = time_alignment(run)
    return seconds, float(np.mean(result.top_partner[:, 0] == run.partner))


def compare_with_scipy() -> None:
    align_run(*simulate_runs(1, n=200))
    print_header("n", "posterior", "best guess right", "SciPy's FAQ", "right")
    for n in (500, 1000):
        runs, cells = simulate_runs(3, n=n), []
        for method in (run_posterior, run_scipy):
            seconds, right = zip(*map(method, runs), strict=True)
            cells += [f"{statistics.median(seconds):.2f} s", f"{np.mean(right):.1%}"]
        print_row(f"{n:,}", *cells)


def measure_model(count: int, model: dict[str, Any], options: dict[str, Any]) -> tuple[str, ...]:
    align_run(*simulate_runs(1, n=200), search="pruned")
    times, counts = [], np.zeros(3)
    for run in simulate_runs(count, **model):
        seconds, result = time_alignment(run, horizon=run.horizon, **options)
        times.append(seconds)
        counts += result.score(run.truth).counts.sum(axis=0)
    forecast = diffalign.estimate_cost(run.cascade, run.network, run.lam, run.s, run.q, **options)
    correct, _, wrong = counts
    return (
        str(count),
        result.search,
        f"{statistics.median(times):.2f} s",
        f"{forecast.seconds:.2f} s",
        format_peak_memory(),
        f"{correct / counts.sum():.1%}",
        f"{correct / (correct + wrong):.1%}" if correct + wrong else "–",
    )


def print_table(cases: list[tuple[int, dict[str, Any], dict[str, Any]]]) -> None:
    print_header(
        "model", "cascades", "search", "time", "forecast", "peak memory", "correct", "precision"
    )
    for count, model, options in cases:
        name = ", ".join(f"{key} = {value}" for key, value in model.items())
        print_row(name, *run_in_subprocess(measure_model, count, model, options))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time posterior.")
    parser.add_argument("size", nargs="?", choices=["small", "large"], default="small")
    if parser.parse_args().size == "small":
        cases = [({"n": n}, 3) for n in (200, 1000, 2000, 10_000)]
        cases += [({"n": 1000, "lam": 4, "base": "small-world"}, 3)]
        cases += [({"n": 10_000, "lam": 4, "s": 0.7, "q": 0.7}, 3)]
        print_table([(count, model, {}) for model, count in cases])
        compare_with_scipy()
    else:
        print_table([(1, {"n": n}, {}) for n in (100_000, 1_000_000)])
