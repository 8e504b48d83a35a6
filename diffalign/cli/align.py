"""`diffalign align`: align a user's cascade and network, or report the risk of a release."""

import argparse
import gc
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

lazy import plotly.graph_objects as go

from diffalign.cli.common import (
    EXIT_SUCCESS,
    add_aligner_options,
    get_aligner_options,
    get_given_options,
    show_progress_bar,
)
from diffalign.cli.inputs import (
    add_input_arguments,
    add_reading_arguments,
    get_column_options,
    get_input_paths,
    print_notes,
    read_cascade_argument,
    read_match_arguments,
    read_network_argument,
    reject_flags,
)
from diffalign.cli.outputs import check_output_paths, check_suffix
from diffalign.cli.risk_options import (
    ONSET_FLAGS,
    SIMULATION_FLAGS,
    add_onset_arguments,
    add_simulation_arguments,
    get_risk_options,
)
from diffalign.io import PARAMETER_DESCRIPTIONS
from diffalign.io.writers.atomic import write_files_atomically
from diffalign.options import DEFAULTS
from diffalign.risk import DEFAULT_TRIALS
from diffalign.validation import InputError
lazy from diffalign.aligners.inputs.observations import find_default_pairs
lazy from diffalign.aligners.inputs.pairing import suggest_pairs
lazy from diffalign.model.cascade import Cascade
lazy from diffalign.model.network import Network
lazy from diffalign.plots.saving import check_figure_path, save_figure
lazy from diffalign.reports.alignment import align_and_report
lazy from diffalign.reports.alignment_page import build_report_figure, render_alignment_page
lazy from diffalign.reports.risk import risk_report

EXIT_NO_MATCH = 4
MAX_PRINTED_ROWS = 20
SUFFIXES = (".csv", ".json", ".html")

_RISK_FLAGS = ("size", "cascades", "trials", "no_remedies", *ONSET_FLAGS, *SIMULATION_FLAGS)
_ALIGNMENT_FLAGS = (
    "truth", "method", "lam", "l", "d_max", "log_threshold", "time_axis", "require_match",
)  # fmt: skip

# File extension → a function that returns the file's contents.
type Encoders = Mapping[str, Callable[[], bytes]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `diffalign align`."""
    parser.epilog = f"{parser.epilog}, {EXIT_NO_MATCH} no match under --require-match"
    parser.add_argument(
        "cascade", nargs="?", metavar="CASCADE", help="a table of who infected whom, with one tree "
        "or many. Leave it out for a report on the risk of releasing one",
    )  # fmt: skip
    add_input_arguments(parser)
    parser.add_argument("--truth", metavar="FILE", help="true matches, used only to score")

    output = parser.add_argument_group("output")
    output.add_argument(
        "-o", "--output", metavar="FILE", type=Path, action="append", default=[],
        help="save the table as .csv, the result as .json, or a page as .html; may be repeated",
    )  # fmt: skip
    output.add_argument(
        "--figure", metavar="FILE", type=Path, help="save the picture as .svg, .pdf or .png"
    )
    flags = {
        "--time-axis": "draw the tree against its onsets",
        "--json": "print the whole result as JSON",
        "--force": "let --output and --figure replace an existing file",
        "--require-match": f"exit with {EXIT_NO_MATCH} if no match is accepted",
    }
    for flag, description in flags.items():
        output.add_argument(flag, action="store_true", help=description)

    model = parser.add_argument_group("model (estimated from the data unless given)")
    for name, description in PARAMETER_DESCRIPTIONS.items():
        model.add_argument(f"--{name}", type=float, help=description)
    add_aligner_options(parser)

    risk = parser.add_argument_group(
        "risk report",
        f"Unless given, s is {DEFAULTS['s']}, q suits the network, and the attacker uses every "
        "attribute, weight and timestamp.",
    )
    risk.add_argument("--risk", action="store_true", help="report on releasing CASCADE itself")
    risk.add_argument("--size", type=int, help="the cases in each simulated tree")
    risk.add_argument("--cascades", type=int, help="the trees in each simulated release")
    risk.add_argument("--trials", type=int, help=f"how many outbreaks (default {DEFAULT_TRIALS})")
    add_onset_arguments(risk)
    add_simulation_arguments(risk)
    risk.add_argument("--no-remedies", action="store_true", help="skip what would lower the risk")
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    """Align the files or measure their risk, write the outputs, and return the exit code."""
    for path in arguments.output:
        check_suffix(path, SUFFIXES)
    if arguments.figure:
        check_figure_path(arguments.figure)
    paths = filter(None, [*arguments.output, arguments.figure])
    check_output_paths(paths, get_input_paths(arguments).values(), force=arguments.force)
    if arguments.cascade is None:
        reject_flags(arguments, ["known"], "needs a CASCADE. Without one, use --known-matches N")
        reject_flags(arguments, ["time", *_ALIGNMENT_FLAGS], "needs a CASCADE")
        return _report_risk(arguments)
    if arguments.risk:
        reject_flags(arguments, _ALIGNMENT_FLAGS, "is not for --risk")
        return _report_risk(arguments)
    reject_flags(arguments, _RISK_FLAGS, "is for a NETWORK alone, or for --risk")
    return _report_alignment(arguments)


def _report_alignment(arguments: argparse.Namespace) -> int:
    options = get_aligner_options(arguments) | get_column_options(arguments)
    options |= get_given_options(arguments, *PARAMETER_DESCRIPTIONS)
    with _skip_garbage_collection():
        cascade, network = read_cascade_argument(arguments), read_network_argument(arguments)
        build_report = align_and_report  # Resolve the lazy import here.
    time_axis = arguments.time_axis
    if time_axis and not cascade.post_forest.time:
        raise InputError("--time-axis needs onsets. Name their column with --time.")
    matches = read_match_arguments(arguments, cascade, network)
    with show_progress_bar("Aligning") as progress:
        report = build_report(cascade, network, progress=progress, **matches, **options)

    lines = [*report.get_summary(), *report.notes]
    if "attributes" not in options:
        lines[1:1] = _suggest_attributes_flag(cascade, network)
    if len(cascade) > MAX_PRINTED_ROWS:
        lines.append(f"The first {MAX_PRINTED_ROWS} cases follow. -o FILE.csv saves them all.")
    rows = report.to_flat_table(MAX_PRINTED_ROWS).drop(columns="runners_up", errors="ignore")
    table = rows.to_string(index=False, na_rep="", float_format="{:.3f}".format)
    encoders = {
        ".csv": report.to_csv,
        ".json": report.to_json,
        ".html": lambda: render_alignment_page(report, time_axis=time_axis),
    }
    text = "\n".join([*lines, "", table])
    _write_outputs(
        arguments, encoders, lambda: build_report_figure(report, time_axis=time_axis), text
    )
    new_match_count = report.match_count - len(matches.get("known", ()))
    return EXIT_NO_MATCH if arguments.require_match and new_match_count <= 0 else EXIT_SUCCESS


@contextmanager
def _skip_garbage_collection() -> Iterator[None]:
    """Exclude a block's objects from garbage collection. Imports create many, and keep them all."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _suggest_attributes_flag(cascade: Cascade, network: Network) -> list[str]:
    """Return a sentence with the flag that pairs columns whose values match, if there are any."""
    pairs = find_default_pairs(cascade, network)
    if not (suggested := suggest_pairs(cascade, network, pairs)):
        return []
    values = [
        own if own == other else f"{own}={other}" for own, other in (pairs | suggested).items()
    ]
    return [f"Some unused columns have matching values. Try: --attributes {shlex.join(values)}"]


def _report_risk(arguments: argparse.Namespace) -> int:
    options = get_risk_options(arguments)
    counts = {name: getattr(arguments, name) for name in ("size", "cascades", "trials")}
    options |= {name: count for name, count in counts.items() if count is not None}
    cascade = read_cascade_argument(arguments) if arguments.cascade else None
    network = read_network_argument(arguments)
    if cascade is not None:
        options |= read_match_arguments(arguments, cascade, network)
    with show_progress_bar("Simulating") as progress:
        report = risk_report(
            network, cascade, remedies=not arguments.no_remedies, progress=progress, **options
        )
    _write_outputs(arguments, report.encoders, report.to_figure, repr(report))
    if report.needs_choice:
        print_notes(
            ["--people adds columns, and --attributes NAME OWN=OTHER selects and pairs them."]
        )
    return EXIT_SUCCESS


def _write_outputs(
    arguments: argparse.Namespace,
    encoders: Encoders,
    build_figure: Callable[[], go.Figure],
    text: str,
) -> None:
    write_files_atomically({path: encoders[path.suffix.lower()]() for path in arguments.output})
    print_notes(f"Saved {path}." for path in arguments.output)
    print(encoders[".json"]().decode().rstrip() if arguments.json else text)
    if arguments.figure:
        save_figure(build_figure(), arguments.figure)
        print_notes([f"Saved {arguments.figure}."])
