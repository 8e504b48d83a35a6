"""`posterior` on outbreaks with attributes, dates and gaps. Every parameter is estimated.

python benchmarks/posterior_outbreaks.py table [DIRECTORY]   # DIRECTORY holds the public networks
python benchmarks/posterior_outbreaks.py unseen           # other networks and processes
python benchmarks/posterior_outbreaks.py pair aucs.mpx    # real networks on the same people
python benchmarks/posterior_outbreaks.py million
python benchmarks/posterior_outbreaks.py peer PYTHON      # an interpreter that has graspologic
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from common import FIRST_SEED, format_peak_memory, print_header, print_row, simulate_runs

import diffalign
from diffalign import Cascade, Network
from diffalign.model.town import invented_outbreak

OUTBREAK = {"s": 0.95, "delay": 0.5**0.5, "max_size": 300, "min_size": 300}
FIRST_ROW = OUTBREAK | {"n": 1000, "lam": 9.5, "q": 0.25, "classes": 16}
COLUMNS = ("best guess right", "accepted, correct", "precision", "worst run", "gap", "time")


def print_rates(name: str, runs: Iterable[Any]) -> None:
    """`gap` is the mean probability less the share right, and the worst run has the most wrong."""
    scores, stated, seconds = [], [], []
    for run in runs:
        begin = time.perf_counter()
        result = diffalign.align(run.cascade, run.network)
        seconds.append(time.perf_counter() - begin)
        scores.append(result.score(run.truth))
        stated.append(result.probability.sum())
    size, right, correct, wrong = (
        sum(getattr(score, part) for score in scores)
        for part in ("attempted", "guessed_right", "correct", "wrong")
    )
    worst = max(scores, key=lambda score: score.wrong / score.attempted)
    print_row(
        name, f"{right / size:.0%}", f"{correct / size:.0%}",
        f"{correct / (correct + wrong):.1%}" if correct + wrong else "–",
        f"{worst.wrong} of {worst.correct + worst.wrong} wrong",
        f"{(sum(stated) - right) / size:+.1%}", f"{statistics.median(seconds):.2f} s",
    )  # fmt: skip


def measure_table(directory: Path | None) -> None:
    print_header("network, q, attribute", *COLUMNS)
    print_rates("Erdős–Rényi, degree 9.5, 0.25, 16 classes", simulate_runs(8, **FIRST_ROW))
    print_rates("the same, 20% unreported", simulate_runs(8, **FIRST_ROW, unreported=0.2))
    third = {"lam": 3.9, "s": 0.7, "q": 0.7, "max_size": 600, "min_size": 600}
    print_rates("Fig. 3's, s = q = 0.7, 16 classes", simulate_runs(8, **FIRST_ROW | third))
    if directory:
        for file, q in (("out.arenas-email", 0.2), ("lastfm_asia_edges.csv", 0.15)):
            base = diffalign.read_network(directory / file)
            print_rates(
                f"`{file}`, {q}, 16 classes",
                simulate_runs(8, **OUTBREAK, base=base, q=q, classes=16),
            )
        people = directory / "email-Eu-core-department-labels.txt"
        base = diffalign.read_network(directory / "email-Eu-core.txt", people=people)
        print_rates(
            "`email-Eu-core.txt`, 0.06, departments",
            simulate_runs(8, **OUTBREAK, base=base, q=0.06),
        )


def simulate_superspreading(seed: int) -> Any:
    """Each case has its own chance to infect, and its own heavy-tailed delays."""
    (run,), rng = simulate_runs(1, **FIRST_ROW), np.random.default_rng(seed)
    graph = run.network.to_networkx()
    while True:
        q, live = rng.beta(0.6, 1.8, len(graph)), nx.DiGraph()
        tried = [(v, w) for v, w in graph.to_directed().edges if rng.random() < q[v]]
        live.add_weighted_edges_from((v, w, rng.lognormal(0, 0.8)) for v, w in tried)
        infector, onset = nx.dijkstra_predecessor_and_distance(live, rng.choice(list(live)))
        if len(cases := list(onset)[:300]) == 300:
            break
    parent = [cases.index(infector[v][0]) if infector[v] else -1 for v in cases]
    columns = {name: column[cases] for name, column in run.network.attributes.items()}
    columns["onset"] = np.array([onset[v] for v in cases])
    cascade = replace(Cascade.from_parents(parent, cases, columns), time="onset")
    return argparse.Namespace(cascade=cascade, network=run.network, truth={v: v for v in cases})


def measure_unseen() -> None:
    seeds, sized = range(FIRST_SEED, FIRST_SEED + 8), OUTBREAK | {"classes": 16}
    print_header("network or process", *COLUMNS)
    print_rates(
        "the invented town: households, ages, sexes", (invented_outbreak(rng=i) for i in seeds)
    )
    print_rates("superspreaders and log-normal delays", map(simulate_superspreading, seeds))
    caves = nx.relaxed_caveman_graph(125, 8, 0.2, seed=0)
    print_rates("cliques of eight, 16 classes", simulate_runs(8, **sized, base=caves, q=0.4))
    hubs = nx.powerlaw_cluster_graph(1000, 4, 0.5, seed=0)
    print_rates("hubs with triangles, 16 classes", simulate_runs(8, **sized, base=hubs, q=0.2))
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(32, 32))
    print_rates("a square grid, 16 classes", simulate_runs(8, **sized, base=grid, q=0.7))
    print_rates("the first row at s = 0.45", simulate_runs(8, **FIRST_ROW | {"s": 0.45}))
    part = nx.gnm_random_graph(1000, 1275, seed=0)
    print_rates(
        "two copies of a component, shape alone",
        simulate_runs(4, base=nx.disjoint_union(part, part)),
    )
    print_rates("15% unreported at n = 700, shape alone", simulate_runs(8, n=700, unreported=0.15))


def measure_pair(file: Path) -> None:
    """Outbreaks on one layer of the AUCS multiplex network, each aligned to another layer."""
    rows = [line.split(",") for line in file.read_text().splitlines()]
    layers = {name: nx.Graph() for name in ("lunch", "work", "facebook")}
    for first, second, third in (cells for cells in rows if len(cells) == 3):
        if third in layers:
            layers[third].add_edge(first, second)
        elif not second.startswith("U"):
            for layer in layers.values():
                layer.add_node(first, group=None if second == "NA" else second, role=third)
    print_header("spread on, aligned to, share of edges kept", *COLUMNS)
    for spread, seen in (("lunch", "work"), ("work", "lunch"), ("work", "facebook")):
        kept = np.mean([layers[seen].has_edge(*edge) for edge in layers[spread].edges])
        runs = simulate_runs(
            20, base=layers[spread], s=1, q=0.4, delay=OUTBREAK["delay"], min_size=30
        )
        pairs = (
            argparse.Namespace(cascade=run.cascade, network=layers[seen], truth=run.truth)
            for run in runs
        )
        print_rates(f"{spread}, {seen}, {kept:.2f}", pairs)


def measure_million() -> None:
    model = {"n": 1_000_000, "classes": 200, "max_size": 1000, "min_size": 1000}
    print_header("network", *COLUMNS)
    print_rates(
        "a million at degree 9.5, 200 classes, 1,000 cases", simulate_runs(1, **FIRST_ROW | model)
    )
    print(f"\nPeak memory, with the simulation's: {format_peak_memory()}")


# graspologic needs NumPy 1, so it runs in an interpreter of its own.
PEER = """
import sys, time, numpy as np
from graspologic.match import graph_match
given, begin = dict(np.load(sys.argv[1])), time.perf_counter()
assignment = graph_match(given["tree"], given["network"], S=given["similarity"], rng=0)
print(time.perf_counter() - begin, *assignment.indices_B)
"""


def run_peer(python: Path, run: Any, weight: float) -> tuple[float, float]:
    """graspologic's time and share right, with the classes as its similarity matrix."""
    size = len(run.cascade)
    links = np.column_stack([run.cascade.parent, np.arange(size)])[1:]
    tree, similarity = Network.from_edges(links, range(run.n)), np.zeros((run.n, run.n))
    similarity[:size] = run.cascade.attributes["class"][:, None] == run.network.attributes["class"]
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        matrices = {"tree": tree.to_scipy().toarray(), "network": run.network.to_scipy().toarray()}
        np.savez(file.name, similarity=weight * similarity, **matrices)
        seconds, *assignment = subprocess.check_output([python, "-c", PEER, file.name]).split()
    return float(seconds), float(np.mean(np.array(assignment[:size], int) == run.partner))


def measure_peer(python: Path) -> None:
    print_header("weight of the classes", "graspologic's best guess right", "time")
    runs = simulate_runs(2, **FIRST_ROW)
    for weight in (1, 10):
        seconds, right = zip(*(run_peer(python, run, weight) for run in runs), strict=True)
        print_row(weight, f"{np.mean(right):.0%}", f"{statistics.median(seconds):.1f} s")
    print_header("`posterior`", *COLUMNS)
    print_rates("the same outbreaks", runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure posterior on realistic outbreaks.")
    parser.add_argument("table", choices=["table", "unseen", "pair", "million", "peer"])
    parser.add_argument("path", nargs="?", type=Path)
    arguments = parser.parse_args()
    warm_up = simulate_runs(1, **FIRST_ROW)[0]
    diffalign.align(warm_up.cascade, warm_up.network)
    if arguments.table in ("table", "pair", "peer"):
        {"table": measure_table, "pair": measure_pair, "peer": measure_peer}[arguments.table](
            arguments.path
        )
    else:
        {"unseen": measure_unseen, "million": measure_million}[arguments.table]()
