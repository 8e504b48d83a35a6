"""Arguments shared by `sweep` and `threshold`: axes, workers and output files."""

import argparse
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any

lazy import distributed
lazy import pandas as pd

from diffalign.aligners.methods import Method, load_method
from diffalign.cli.common import format_method_help
from diffalign.formatting import format_count
from diffalign.options import BASES, OPTIONS
from diffalign.validation import InputError
lazy from diffalign.experiments.execution.plan import generate_axis_values
lazy from diffalign.experiments.named_graph import to_named_graph
lazy from diffalign.io.readers.networks import read_network
lazy from diffalign.io.writers.atomic import check_no_overwrite
lazy from diffalign.plots.saving import check_figure_path

AXIS_FLAGS = (
    "n", "lam", "s", "q", "base", "horizon", "classes", "delay", "max_size", "unreported", "weight",
    "method", "l", "d_max", "log_threshold", "criteria", "error_rate", "cascades", "known_matches",
)  # fmt: skip
BASE_HELP = f"{OPTIONS['base'].help} Or a network's file, which sets n and lam."
CONNECT_TIMEOUT_SECONDS = 10


def add_axes(parser: argparse.ArgumentParser, default_method: Method) -> None:
    axes = parser.add_argument_group(
        "axes", "Each takes values (--s 0.8 0.9) or a range FIRST:LAST:COUNT (--s 0.5:1:6)."
    )
    help_overrides = {"method": format_method_help(default_method), "base": BASE_HELP}
    for name in AXIS_FLAGS:
        flag, help_text = (
            "--" + name.replace("_", "-"),
            help_overrides.get(name) or OPTIONS[name].help,
        )
        axes.add_argument(flag, nargs="+", action="extend", metavar="X", help=help_text)


def add_execution_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, help="the same seed gives the same trials (0)")
    parser.add_argument("--figure", type=Path, metavar="FILE", help="draw it as SVG, PDF or PNG")
    parser.add_argument("--force", action="store_true", help="replace a summary or a figure")
    execution_group = parser.add_mutually_exclusive_group()
    execution_group.add_argument(
        "--workers", type=int, help="trials at once (as many as there are cores)"
    )
    execution_group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def parse_axes(arguments: argparse.Namespace) -> dict[str, list[Any]]:
    tokens_by_axis = {name: tokens for name in AXIS_FLAGS if (tokens := getattr(arguments, name))}
    return {
        name: [x for token in tokens for x in _parse_axis_argument(name, token)]
        for name, tokens in tokens_by_axis.items()
    }


def _parse_axis_argument(name: str, token: str) -> list[Any]:
    if name == "method":
        return [load_method(token)]
    if name == "base":
        return [read_base(token)]
    option = OPTIONS[name]
    if ":" not in token or option.kind not in (int, float):
        return [option.parse(token)]
    *limits, count = token.split(":")
    if len(limits) != 2 or not count.isdecimal():
        raise InputError(f"{name} cannot be {token!r}. Give a range as FIRST:LAST:COUNT.")
    return generate_axis_values(name, option.parse(limits[0]), option.parse(limits[1]), int(count))


def read_base(token: str) -> Any:
    """Return a graph family's name unchanged, or read the graph in the file at that path."""
    if token in BASES:
        return token
    if not Path(token).exists():
        raise InputError(f"base must be one of {', '.join(BASES)}, or a file, not {token!r}.")
    network = read_network(token)
    print(*network.notes, sep="\n", file=sys.stderr)
    return to_named_graph(network, Path(token).stem)


def check_outputs(
    arguments: argparse.Namespace,
    outputs: Mapping[str, Path | None],
    inputs: Mapping[str, Path | None],
) -> None:
    """Reject `outputs` that collide with other files, or that exist without `--force`."""
    graphs = [("--base", Path(token)) for token in arguments.base or () if token not in BASES]
    named = [(flag, path) for flag, path in [*outputs.items(), *inputs.items(), *graphs] if path]
    for (flag, path), (other_flag, other) in combinations(named, 2):
        if flag in outputs and path.resolve() == other.resolve():
            raise InputError(f"{flag} would overwrite {other_flag}. Give them different files.")
    for flag, path in named:
        if flag in outputs and path.is_dir():
            raise InputError(f"{flag} needs the name of a file, and {path} is a directory.")
        if flag in outputs and not arguments.force:
            check_no_overwrite(path)
    if arguments.figure:
        check_figure_path(arguments.figure)


@contextmanager
def connect_cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        client_class = distributed.Client  # Resolves the lazy import of this optional dependency.
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "diffalign[dask]"') from None
    try:
        client = client_class(address, timeout=CONNECT_TIMEOUT_SECONDS)
    except ValueError as error:
        raise InputError(f"--scheduler needs an address such as tcp://HOST:8786: {error}") from None
    with client:
        if not client.nthreads():
            print("The cluster has no workers yet. Waiting for one.", file=sys.stderr)
        yield client


def print_refusals(count: int, first_reason: str) -> None:
    print(f"{format_count(count, 'trial')} refused. First reason: {first_reason}", file=sys.stderr)


def select_varied_settings(table: pd.DataFrame) -> pd.DataFrame:
    """Return the setting columns that differ between rows, formatted for printing."""
    varied = [
        name for name in AXIS_FLAGS if name in table and table[name].nunique(dropna=False) > 1
    ]
    columns = table[varied].astype(object)
    return columns.fillna({name: "auto" if name == "log_threshold" else "none" for name in varied})
