"""Time the readers, the exports and `diffalign align`, up to a million edges or 10⁷ contacts."""

import gzip
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import diffalign
from diffalign.io.writers.exports import export_run

EDGES = (10_000, 100_000, 1_000_000)
# NetworkX parses GML, and openpyxl parses xlsx, in Python. They stop here to keep the run short.
SLOW_FORMAT_EDGES = 100_000
CONTACT_COUNTS = (100_000, 1_000_000, 10_000_000)
LAM = 2.5


def time_call(function: Callable[[], object]) -> str:
    start = time.perf_counter()
    function()
    return f"{time.perf_counter() - start:.2f} s"


def encode_formats(network: diffalign.Network) -> dict[str, bytes]:
    """Return the network in each supported format."""
    n, edges = len(network), (network.edges() + 1).tolist()

    def format_edges(pattern: str) -> str:
        return "".join(pattern.format(a, b) for a, b in edges)

    def format_vertices(pattern: str) -> str:
        return "".join(map(pattern.format, range(1, n + 1)))

    snap = "# FromNodeId\tToNodeId\r\n" + format_edges("{}\t{}\r\n")
    banner = f"%%MatrixMarket matrix coordinate pattern general\n{n} {n} {len(edges)}\n"
    graphml = format_vertices('<node id="{}"/>\n') + format_edges(
        '<edge source="{}" target="{}"/>\n'
    )
    texts = {
        "SNAP edge list": snap,
        "KONECT, with weights and times": "% sym\n" + format_edges("{} {} 1 1700000000\n"),
        "`t i j` with repeated contacts": "".join(
            f"{20 * row} {a} {b}\n" for row, (a, b) in enumerate(edges[::2] * 2)
        ),
        "CSV of quoted names": "source,target\n" + format_edges('"user {}","user {}"\n'),
        "Matrix Market": banner + format_edges("{} {}\n"),
        "Pajek": f"*Vertices {n}\n"
        + format_vertices('{0} "v{0}"\n')
        + "*Edges\n"
        + format_edges("{} {}\n"),
        "GraphML": f"<graphml><graph>{graphml}</graph></graphml>",
    }
    if len(edges) < 2 * SLOW_FORMAT_EDGES:
        gml = format_vertices("node [ id {} ]\n") + format_edges("edge [ source {} target {} ]\n")
        texts["GML"] = f"graph [\n{gml}]"
    encoded = {name: text.encode() for name, text in texts.items()}
    return {"gzipped edge list": gzip.compress(snap.encode(), 1), **encoded}


def format_line_list(cascade: diffalign.Cascade) -> str:
    onset = pd.Timestamp("2024-03-01") + pd.to_timedelta(cascade.depth, unit="D")
    rows = zip(cascade.parent.tolist(), onset.strftime("%d.%m.%Y"), strict=True)
    return "Case ID,Infected by,Age,Sex,Onset\n" + "".join(
        f"C{u},{'Community' if parent < 0 else f'C{parent}'},{u % 90},{'FM'[u % 2]},{day}\n"
        for u, (parent, day) in enumerate(rows)
    )


def time_files(edges: int, directory: Path) -> dict[str, str]:
    run = diffalign.simulate(int(2 * edges / LAM), LAM, rng=0, min_size=edges // 10)
    times = {"export a run": time_call(lambda: export_run(run, directory))}
    times["read its cascade"] = time_call(lambda: diffalign.read_cascade(directory / "cascade.csv"))
    (directory / "line list.csv").write_text(format_line_list(run.cascade))
    times["read it as a line list, with ages, sexes and dates"] = time_call(
        lambda: diffalign.read_cascade(directory / "line list.csv")
    )
    read = partial(diffalign.read_network, directory / "network.xlsx")
    for name, data in encode_formats(run.network).items():
        (directory / "network.xlsx").write_bytes(data)  # Detection uses the content.
        times[f"read {name}"] = time_call(read)
    if edges <= SLOW_FORMAT_EDGES:
        table = pd.DataFrame(run.network.edges(), columns=["source", "target"])
        table.to_excel(directory / "network.xlsx", index=False)
        times["read xlsx"] = time_call(read)
    return times


def time_command(n: int, directory: Path) -> dict[str, str]:
    export_run(diffalign.simulate(n, LAM, rng=0, min_size=n // 10), directory)
    input_files = ["cascade.csv", "network.csv"]
    options = {
        "`align CASCADE NETWORK`": input_files,
        "with `-o` CSV, JSON and HTML": [*input_files, "-oo.csv", "-oo.json", "-oo.html"],
        "`align NETWORK`": ["network.csv"],
    }

    def run_command(arguments: list[str]) -> None:
        line = [sys.executable, "-m", "diffalign", "align", *arguments]
        subprocess.run(line, cwd=directory, check=True, capture_output=True)

    run_command(input_files)  # A first run may have to compile.
    return {name: time_call(partial(run_command, arguments)) for name, arguments in options.items()}


def time_contacts(row_count: int, directory: Path) -> dict[str, str]:
    """Read `row_count` contacts, about ten for each pair and a hundred for each person."""
    rng = np.random.default_rng(0)
    pairs = rng.integers(row_count // 100, size=(row_count // 10, 2))
    source, target = pairs[rng.integers(len(pairs), size=row_count)].T
    seconds = np.sort(rng.integers(28 * 86_400, size=row_count))
    path, times = directory / "contacts.csv", {}
    for name, column in {
        "seconds": seconds,
        "dates": np.datetime64("2024-03-01", "s") + seconds,
    }.items():
        csv.write_csv(pa.table({"source": source, "target": target, "time": column}), path)
        times[f"read `source,target,time`, with {name}"] = time_call(
            partial(diffalign.read_network, path)
        )
    return times


def print_table(columns: dict[str, dict[str, str]]) -> None:
    print("| |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for row in next(iter(columns.values())):
        print("|", row, "|", " | ".join(times.get(row, "") for times in columns.values()), "|")
    print()


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        time_files(1000, Path(temporary_directory, "warm-up"))
        print_table(
            {f"{m:,} edges": time_files(m, Path(temporary_directory, f"m{m}")) for m in EDGES}
        )
        print_table(
            {
                f"n = {n:,}": time_command(n, Path(temporary_directory, f"n{n}"))
                for n in (1000, 10_000)
            }
        )
        print_table(
            {f"{m:,} contacts": time_contacts(m, Path(temporary_directory)) for m in CONTACT_COUNTS}
        )


if __name__ == "__main__":
    main()
