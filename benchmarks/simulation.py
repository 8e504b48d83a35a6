"""Measure the tree edges that a step of one parameter retains, and the time at n = 1,000,000."""

import time
from typing import Any

import numpy as np
from common import FIRST_SEED, print_header, print_row

import diffalign
from diffalign.model.families import FAMILIES
from diffalign.model.simulation import Simulation

MODEL: dict[str, Any] = {"n": 2000, "lam": 2.5, "s": 0.98, "q": 0.9, "min_size": 50}
STEPS = {"s": 0.97, "q": 0.91, "lam": 2.6, "n": 2100}
SEEDS = range(FIRST_SEED, FIRST_SEED + 41)
LARGE: dict[str, dict[str, Any]] = {
    "the paper's model": {},
    "200 classes, delays and 20% unreported": {"classes": 200, "delay": 0.7, "unreported": 0.2},
}


def get_tree_edges(run: Simulation) -> set[frozenset[int]]:
    return set(map(frozenset, run.cascade.to_networkx().edges))


def main() -> None:
    print_header("base", *(f"{name} to {value:,g}" for name, value in STEPS.items()))
    for base in FAMILIES:
        retention = []
        for seed in SEEDS:
            before, *after = (
                get_tree_edges(diffalign.simulate(**MODEL | step, base=base, rng=seed))
                for step in ({}, *({name: value} for name, value in STEPS.items()))
            )
            retention.append([len(before & edges) / len(before) for edges in after])
        print_row(f"`{base}`", *map("{:.0%}".format, np.median(retention, axis=0)))

    print_header("n = 1,000,000", "median of 5 draws")
    for name, options in LARGE.items():
        seconds = []
        for seed in SEEDS[:5]:
            start = time.process_time()
            diffalign.simulate(1_000_000, MODEL["lam"], rng=seed, **options)
            seconds.append(time.process_time() - start)
        print_row(name, f"{np.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
