"""The accuracy and calibration of `posterior`: the tables and the figure in docs/results.md.

python benchmarks/posterior_accuracy.py model          # Erdős–Rényi, known and estimated
python benchmarks/posterior_accuracy.py pruned         # the pruned search, where it is hardest
python benchmarks/posterior_accuracy.py calibration    # also writes docs/images/reliability.svg
python benchmarks/posterior_accuracy.py networks [FILE ...]
python benchmarks/posterior_accuracy.py imperfect      # cut off, under-reported, unrelated
python benchmarks/posterior_accuracy.py known
"""

import argparse
import itertools
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    InputOverride,
    align_run,
    make_case_filter,
    print_header,
    print_row,
    simulate_runs,
)

import diffalign
from diffalign import Cascade
from diffalign.model.simulation import Simulation

COLUMNS = ("cascades", "best guess right", "accepted, correct", "accepted, wrong", "precision")
ESTIMATED = {"lam": None, "s": None, "q": None}
BANDS = np.array([0, 0.05, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95, 1.01])
DIAGRAM = Path(__file__).parent.parent / "docs" / "images" / "reliability.svg"


def collect_guesses(
    runs: list[Simulation], override: InputOverride | None = None, **options: Any
) -> np.ndarray:
    """Rows of probability, right and accepted, with a column for each vertex not given as known."""
    tables = []
    for run in runs:
        result = align_run(run, **options, **(override(run) if override else {}))
        right = result.top_partner[:, 0] == result.get_true_partners(run.truth)
        table = np.array([result.probability, right, result.match >= 0])
        tables.append(np.delete(table, list(result.problem.known), axis=1))
    return np.hstack(tables)


def print_rates(
    name: str, runs: list[Simulation], override: InputOverride | None = None, **options: Any
) -> None:
    _, right, accepted = collect_guesses(runs, override, **options)
    correct, wrong = (right * accepted).mean(), ((1 - right) * accepted).mean()
    precision = f"{correct / (correct + wrong):.1%}" if accepted.any() else "–"
    print_row(name, len(runs), f"{right.mean():.1%}", f"{correct:.1%}", f"{wrong:.2%}", precision)


def measure_model() -> None:
    print_header("λ, s, q at n = 1,000", *COLUMNS)
    for lam, s, q, count in [
        (2.5, 0.98, 0.9, 16), (3, 0.95, 0.9, 16), (2, 1, 1, 8), (4, 0.9, 0.9, 8), (4, 0.7, 0.7, 8),
    ]:  # fmt: skip
        runs = simulate_runs(count, n=1000, lam=lam, s=s, q=q)
        print_rates(f"{lam}, {s}, {q}", runs)
        if count == 16:
            print_rates("the same, parameters estimated", runs, **ESTIMATED)


def measure_pruned() -> None:
    print_header("λ, s, q at n = 10,000", *COLUMNS)
    for lam, s, q in [(2.5, 0.93, 0.9), (2, 0.85, 0.9), (4, 0.98, 0.9)]:
        print_rates(
            f"{lam}, {s}, {q}, estimated",
            simulate_runs(3, n=10_000, lam=lam, s=s, q=q),
            **ESTIMATED,
        )


def measure_networks(files: list[Path]) -> None:
    print_header("base graph, at s = 0.98 and q = 0.9", *COLUMNS)
    for base, lam in [
        ("preferential-attachment", 2.5), ("preferential-attachment", 4), ("community", 2.5),
        ("community", 4), ("small-world", 2.5), ("small-world", 4), ("geometric", 4),
        ("geometric", 6),
    ] * (not files):  # fmt: skip
        print_rates(f"{base}, n = 1,000, λ = {lam}", simulate_runs(6, n=1000, lam=lam, base=base))
    for file in files:
        network = diffalign.read_network(file)
        count = 8 if network.edge_count < 3000 else 2
        print_rates(
            f"{file.name}, n = {len(network):,}", simulate_runs(count, base=network), attributes=()
        )


def measure_imperfect() -> None:
    runs, rng = simulate_runs(8, n=1000), np.random.default_rng(0)

    def drop_infectors(run: Simulation) -> dict[str, Any]:
        parent = np.where(rng.random(len(run.cascade)) < 0.03, -1, run.cascade.parent)
        return {"cascade": Cascade.from_parents(parent, run.cascade.labels)}

    def select_earlier_half(cascade: Cascade) -> np.ndarray:
        onset = rng.gamma(4, size=len(cascade))
        for u in range(1, len(cascade)):
            onset[u] += onset[cascade.parent[u]]
        return onset < np.median(onset)

    print_header("n = 1,000, λ, s, q = 2.5, 0.98, 0.9", *COLUMNS)
    seven = make_case_filter(lambda cascade: cascade.depth <= 7)
    print_rates("cut off at depth 7, horizon given", runs, seven, horizon=7)
    print_rates("cut off at depth 7, nothing given", runs, seven, **ESTIMATED)
    print_rates(
        "cut off at the median date of onset",
        runs,
        make_case_filter(select_earlier_half),
        **ESTIMATED,
    )
    thinned = make_case_filter(
        lambda cascade: (cascade.child_count > 0) | (rng.random(len(cascade)) > 0.1)
    )
    print_rates("a tenth of the leaves missing", runs, thinned)
    print_rates("the same, parameters estimated", runs, thinned, **ESTIMATED)
    print_rates("3% of infectors unknown: a forest", runs, drop_infectors, **ESTIMATED)
    print_rates("told that s = 0.98 when it is 0.9", simulate_runs(8, n=1000, s=0.9), s=0.98)
    print_rates("an unrelated network", runs[:-1], network=runs[-1].network)
    print_rates("the same, cut off at depth 7", runs[:-1], seven, network=runs[-1].network)
    cliques = simulate_runs(5, n=1000, lam=4, base="small-world")
    print_rates("small-world at λ = 4, parameters estimated", cliques[:4], **ESTIMATED)
    print_rates(
        "the same, on an unrelated network", cliques[:4], network=cliques[4].network, **ESTIMATED
    )


def measure_known() -> None:
    print_header("λ, s, q at n = 1,000, and known matches", *COLUMNS)
    for (lam, s, q), count in itertools.product([(3, 0.85, 0.7)], [0, 5, 20]):

        def choose_known(run: Simulation, count: int = count) -> dict[str, Any]:
            chosen = np.random.default_rng(0).permutation(list(run.truth))[:count].tolist()
            return {"known": {label: run.truth[label] for label in chosen}}

        print_rates(
            f"{lam}, {s}, {q}, with {count}",
            simulate_runs(4, n=1000, lam=lam, s=s, q=q),
            choose_known,
        )


def measure_calibration() -> None:
    grid = list(itertools.product([1.8, 2.8, 3.6], [0.88, 0.93, 0.99], [0.7, 0.85, 1.0]))
    curves = {}
    for name, n, count in [("n = 400", 400, 2), ("n = 800", 800, 1)]:
        runs = [run for lam, s, q in grid for run in simulate_runs(count, n=n, lam=lam, s=s, q=q)]
        stated, right, accepted = collect_guesses(runs)
        band = np.digitize(stated, BANDS) - 1
        sizes = np.bincount(band).clip(1)
        curves[name] = np.bincount(band, stated) / sizes, np.bincount(band, right) / sizes
        gap = np.abs(np.subtract(*curves[name]))
        if len(curves) == 1:
            print_header("size", "vertices", "mean gap", "largest gap in a band", "precision")
        precision = right[accepted > 0].mean()
        print_row(
            name,
            f"{len(right):,}",
            f"{gap @ sizes / len(right):.1%}",
            f"{gap.max():.1%}",
            f"{precision:.1%}",
        )
    DIAGRAM.write_text(draw_diagram(curves), encoding="utf-8")


def draw_diagram(curves: dict[str, tuple[np.ndarray, np.ndarray]]) -> str:
    """The reliability diagram as SVG, so that it needs no browser to make."""

    def to_pixels(x: float, y: float) -> tuple[float, float]:
        return round(60 + 360 * x, 1), round(380 - 360 * y, 1)

    def draw_line(points: Any, colour: str, extra: str = "") -> str:
        path = " ".join("{},{}".format(*to_pixels(x, y)) for x, y in points)
        return f'<polyline points="{path}" fill="none" stroke="{colour}" {extra}/>'

    def draw_text(x: float, y: float, content: str, extra: str = "") -> str:
        return '<text x="{}" y="{}" {}>{}</text>'.format(*to_pixels(x, y), extra, content)

    parts = ['<rect width="440" height="430" fill="white"/>']
    for tick in np.linspace(0, 1, 6):
        parts += [
            draw_line([(tick, 0), (tick, 1)], "#ddd"),
            draw_line([(0, tick), (1, tick)], "#ddd"),
        ]
        parts += [
            draw_text(tick, -0.05, f"{tick:.1f}"),
            draw_text(-0.05, tick - 0.01, f"{tick:.1f}"),
        ]
    parts.append(draw_line([(0, 0), (1, 1)], "#555", 'stroke-dasharray="5 4"'))
    for index, (name, colour) in enumerate(zip(curves, ["#0072b2", "#d55e00"], strict=True)):
        points = list(zip(*curves[name], strict=True))
        parts += [
            draw_line(points, colour, 'stroke-width="2"'),
            draw_text(0.12, 0.94 - index / 16, name, f'fill="{colour}"'),
        ]
        parts += [
            '<circle cx="{}" cy="{}" r="3" fill="{}"/>'.format(*to_pixels(*point), colour)
            for point in points
        ]
    parts.append(draw_text(0.5, -0.115, "probability given to the best guess"))
    parts.append(draw_text(-0.12, 0.5, "share that were right", 'transform="rotate(-90 16.8 200)"'))
    style = 'font-family="sans-serif" font-size="13" text-anchor="middle"'
    size = 'width="440" height="430"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>\n"]
    )


if __name__ == "__main__":
    tables = {
        function.__name__.removeprefix("measure_"): function
        for function in (
            measure_model,
            measure_pruned,
            measure_calibration,
            measure_imperfect,
            measure_known,
        )
    }
    parser = argparse.ArgumentParser(description="Measure the accuracy of posterior.")
    parser.add_argument("table", choices=[*tables, "networks"])
    parser.add_argument("files", nargs="*", type=Path, help="networks to use as base graphs")
    arguments = parser.parse_args()
    if arguments.table == "networks":
        measure_networks(arguments.files)
    else:
        tables[arguments.table]()
