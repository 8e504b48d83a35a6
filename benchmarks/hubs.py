"""The time, memory and accuracy of `posterior` on cascades with a hub.

python benchmarks/hubs.py
"""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from common import FIRST_SEED, format_peak_memory, print_header, print_row, run_in_subprocess

import diffalign
from diffalign import Cascade, Network

REPOST_SETTINGS: dict[str, dict[str, Any]] = {
    "shape alone": {},
    "onsets": {"delay": 0.7},
    "16 classes": {"classes": 16},
    "16 classes, onsets": {"classes": 16, "delay": 0.7},
    "160 classes, onsets": {"classes": 160, "delay": 0.7},
}


def simulate_reposts(n: int, follower_count: int, **options: Any) -> tuple[Any, ...]:
    """Return the subtree below a vertex with many followers, the network and the true partners."""
    pairs = np.random.default_rng(FIRST_SEED).integers(1, n, (3 * n // 4, 2))
    followers = [(0, v) for v in range(1, round(follower_count / 0.95))]
    base = Network.from_edges(np.vstack([pairs[pairs[:, 0] != pairs[:, 1]], followers]), range(n))
    run = diffalign.simulate(
        base=base, s=0.95, q=0.2, rng=FIRST_SEED, min_size=follower_count // 7, **options
    )
    cascade = run.cascade
    is_kept = cascade.child_count == cascade.child_count.max()
    for u in range(1, len(cascade)):
        is_kept[u] |= is_kept[cascade.parent[u]]
    kept = np.flatnonzero(is_kept)
    parent = np.where(is_kept[cascade.parent], cascade.parent, -1)
    parent[kept[0]] = -1
    subtree = Cascade.from_order(
        kept, parent, [cascade.labels[u] for u in kept], cascade.attributes
    )
    return replace(subtree, time=cascade.time), run.network, run.partner[kept]


def build_star(n: int) -> tuple[Any, ...]:
    """Return a star with 16 classes as both graphs, and the true partners."""
    classes = np.random.default_rng(FIRST_SEED).choice(list("abcdefghijklmnop"), n)
    cascade = Cascade(np.arange(-1, n - 1).clip(max=0), range(n), (), {"class": classes})
    network = Network.from_edges([(0, v) for v in range(1, n)], range(n))
    return cascade, replace(network, attributes={"class": classes}), np.arange(n)


def measure_alignment(cascade: Cascade, network: Network, partner: np.ndarray) -> list[object]:
    diffalign.align(*build_star(1000)[:2])  # Load the kernels.
    begin, cpu_begin = time.perf_counter(), time.process_time()
    result = diffalign.align(cascade, network)
    seconds, cpu_seconds = time.perf_counter() - begin, time.process_time() - cpu_begin
    is_right = result.top_partner[:, 0] == partner
    return [
        f"{len(cascade):,}",
        f"{seconds:.2f} s",
        f"{cpu_seconds:.2f} s",
        format_peak_memory(),
        f"{result.top_probability[0, 0] * is_right[0]:.3f}",
        f"{result.top_probability[:, 0].mean():.1%}",
        f"{is_right.mean():.1%}",
        f"{is_right[result.match >= 0].sum()} of {(result.match >= 0).sum()}",
    ]


def main() -> None:
    columns = "time", "CPU time", "peak memory", "P(true hub)", "stated", "best guess right"
    print_header("input", "cases", *columns, "accepted and correct")
    for name, options in REPOST_SETTINGS.items():
        inputs = simulate_reposts(20_000, 8000, **options)
        print_row(f"reposts, {name}", *run_in_subprocess(measure_alignment, *inputs))
    for n in (150, 1500, 15_000, 150_000):
        print_row("star, 16 classes", *run_in_subprocess(measure_alignment, *build_star(n)))


if __name__ == "__main__":
    main()
