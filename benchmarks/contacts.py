"""`posterior` with contact timestamps and many cascades. Every parameter is estimated.

python benchmarks/contacts.py table DIRECTORY     # sms.csv, genders.csv, primaryschool.csv.gz
python benchmarks/contacts.py unseen DIRECTORY    # other lags, processes and contact patterns
python benchmarks/contacts.py large               # ten million contacts, read from a file
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import FIRST_SEED, format_peak_memory, print_header, print_row, run_in_subprocess

import diffalign
from diffalign import Cascade, Network
from diffalign.aligners.acceptance import select_accepted
from diffalign.model.town import Outbreak, invented_outbreak

DAY = 86_400
STRICT_ERROR_RATE = 0.03
COLUMNS = (
    "best guess right",
    "mean probability",
    "accepted and correct, at precision",
    f"the same at `error_rate={STRICT_ERROR_RATE}`",
    "time",
)
BY_MINUTE = {"q": 0.6, "lag": 600, "resolution": 60}
BY_DAY = {"q": 0.6, "lag": DAY / 2, "resolution": DAY}
IN_SCHOOL = {"q": 0.01, "lag": 600, "resolution": 60, "classes": 4}


def read_contacts(path: Path, columns: list[int], **options: Any) -> Network:
    """Return the network in the `columns` (time, first person, second person) of a table."""
    table = pd.read_csv(path, **options).iloc[:, columns].to_numpy()
    labels, ends = np.unique(table[:, 1:], return_inverse=True)
    return Network.from_edges(ends.reshape(-1, 2), labels.tolist(), contact_times=table[:, 0])


def read_networks(directory: Path) -> tuple[Network, Network]:
    school = read_contacts(directory / "primaryschool.csv.gz", [0, 1, 2], sep="\t", header=None)
    return read_contacts(directory / "sms.csv", [0, 1, 2]), school


def simulate_outbreak(base: Network, seed: int, **options: Any) -> Outbreak:
    """Spread on all of `base`, and show the aligner 90% of its pairs."""
    run = diffalign.simulate(
        base=base, s=1, rng=seed, **{"min_size": 40, "max_size": 150} | options
    )
    is_seen = np.random.default_rng(seed).random(run.network.edge_count) < 0.9
    return Outbreak(run.cascade, run.network.select_edges(is_seen), run.truth)


def shift_onsets(outbreak: Outbreak, shift: float | np.ndarray) -> Outbreak:
    cascade = outbreak.cascade
    attributes = {**cascade.attributes, "onset": cascade.attributes["onset"] + shift}
    return Outbreak(replace(cascade, attributes=attributes), outbreak.network, outbreak.truth)


def reverse_contacts(outbreak: Outbreak) -> Outbreak:
    """Return `outbreak` with its contacts' times mirrored, so that they explain nothing."""
    network, contacts = outbreak.network, outbreak.network.contacts
    mirrored = contacts.time.min() + contacts.time.max() - contacts.time
    edges = network.edges()[contacts.edge]
    network = Network.from_edges(edges, network.labels, network.attributes, contact_times=mirrored)
    return Outbreak(outbreak.cascade, network, outbreak.truth)


def report(name: str, draw: Callable[[int], Outbreak], run_count: int, **options: Any) -> None:
    counts, seconds = np.zeros(7), []
    for seed in range(FIRST_SEED, FIRST_SEED + run_count):
        outbreak, begin = draw(seed), time.perf_counter()
        result = diffalign.align(outbreak.cascade, outbreak.network, **options)
        seconds.append(time.perf_counter() - begin)
        score = result.score(outbreak.truth)
        stated = result.probability.sum()
        counts[:5] += score.attempted, score.guessed_right, stated, score.correct, score.wrong
        is_known = np.zeros(score.attempted, bool)
        strict = select_accepted(result.best_guess, result.probability, is_known, STRICT_ERROR_RATE)
        is_right = np.array([result.best[u][0] == outbreak.truth[u] for u in result.cascade.labels])
        counts[5:] += (strict & is_right).sum(), (strict & ~is_right).sum()
    size, right, stated = counts[:3]
    print_row(
        name,
        *(f"{count / size:.1%}" for count in (right, stated)),
        *(
            f"{correct / size:.1%} at {correct / (correct + wrong):.1%}"
            if correct + wrong
            else "0%"
            for correct, wrong in counts[3:].reshape(2, 2)
        ),
        f"{statistics.median(seconds):.2f} s",
    )


def print_table(directory: Path, run_count: int) -> None:
    sms, school = read_networks(directory)
    with_classes = partial(simulate_outbreak, sms, classes=4, **BY_MINUTE)
    print_header("contacts, onsets to the", *COLUMNS)
    report("SMS, minute", partial(simulate_outbreak, sms, **BY_MINUTE), run_count)
    report("SMS, day", partial(simulate_outbreak, sms, **BY_DAY), run_count)
    report("school, 4 classes, minute", partial(simulate_outbreak, school, **IN_SCHOOL), run_count)
    report(
        "SMS, 4 classes, minute, shifted by nine days",
        lambda seed: shift_onsets(with_classes(seed), 9 * DAY),
        run_count,
    )
    sex = pd.read_csv(directory / "genders.csv", index_col=0)["female"].reindex(sms.labels)
    base = Network.from_edges(sms.edges(), sms.labels, {"sex": sex.to_numpy(float)})
    trees = partial(simulate_outbreak, base, q=0.4, cascades=80, min_size=5, max_size=12)

    def keep_forest(seed: int) -> Outbreak:
        union = trees(seed)
        forest = Cascade(union.cascade.parent, union.cascade.labels, (), union.cascade.attributes)
        return Outbreak(forest, union.network, union.truth)

    report("80 trees on SMS, with sexes", trees, run_count)
    report("their spanning forest alone", keep_forest, run_count)


def print_unseen(directory: Path, run_count: int) -> None:
    sms = read_networks(directory)[0]

    def on_sms(**options: Any) -> Callable[[int], Outbreak]:
        return partial(simulate_outbreak, sms, **BY_MINUTE | options)

    def add_heavy_tail(seed: int) -> Outbreak:
        outbreak = on_sms()(seed)
        delay = np.random.default_rng(seed).lognormal(6, 1.2, len(outbreak.cascade))
        return shift_onsets(outbreak, delay // 60 * 60)

    print_header("process", *COLUMNS)
    for name, draw in {
        "exponential lag of an hour, onsets to the hour": on_sms(
            lag=3600, lag_shape=1, resolution=3600
        ),
        "infectious from infection, lag of 3 hours": on_sms(
            lag=10_800, infectious_from="infection"
        ),
        "infectious for two days": on_sms(q=0.8, infectious_period=2 * DAY),
        "log-normal reporting delay": add_heavy_tail,
        "15% unreported": on_sms(unreported=0.15),
        "shifted by 777,777 s": lambda seed: shift_onsets(on_sms()(seed), 777_777),
        "unrelated timestamps": lambda seed: reverse_contacts(on_sms()(seed)),
        "the invented town": lambda seed: invented_outbreak(400, 80, timestamps=True, rng=seed),
    }.items():
        report(name, draw, run_count)


def write_large_input(path: Path) -> tuple[Cascade, dict[Any, str]]:
    """Write ten million contacts among 100,000 people, and return an outbreak of 1,000 on them."""
    rng, n = np.random.default_rng(FIRST_SEED), 100_000
    pairs = rng.integers(n, size=(5 * n, 2), dtype=np.int32)
    edges = pairs[rng.integers(len(pairs), size=10_000_000)]
    times = rng.integers(30 * DAY, size=len(edges))
    base = Network.from_edges(edges, range(n), contact_times=times)
    run = diffalign.simulate(
        base=base, s=1, q=0.05, lag=600, resolution=60, min_size=1000, max_size=1000, rng=rng
    )
    pd.DataFrame({"source": edges[:, 0], "target": edges[:, 1], "time": times}).to_csv(
        path, index=False
    )
    return run.cascade, {case: str(vertex) for case, vertex in run.truth.items()}


def align_large_input(path: Path, cascade: Cascade, truth: dict[Any, str]) -> tuple[str, ...]:
    begin = time.perf_counter()
    network = diffalign.read_network(path)
    middle = time.perf_counter()
    score = diffalign.align(cascade, network).score(truth)
    seconds = f"{middle - begin:.1f} s", f"{time.perf_counter() - middle:.1f} s"
    return *seconds, format_peak_memory(), str(score.correct), str(score.wrong)


def print_large() -> None:
    print_header("reading", "aligning", "peak memory", "correct", "wrong")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "contacts.csv")
        outbreak = run_in_subprocess(write_large_input, path)
        print_row(*run_in_subprocess(align_large_input, path, *outbreak))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure posterior with timestamps and unions.")
    parser.add_argument("table", choices=["table", "unseen", "large"])
    parser.add_argument("directory", nargs="?", type=Path, help="holds the public contact data")
    parser.add_argument("--runs", type=int, default=16, help="outbreaks in each row")
    arguments = parser.parse_args()
    if arguments.table == "large":
        print_large()
    elif arguments.directory is None:
        parser.error(f"{arguments.table} needs the directory of the contact data")
    else:
        print_rows = print_table if arguments.table == "table" else print_unseen
        print_rows(arguments.directory, arguments.runs)
