"""`diffalign release`: write a cascade for publication, with its risk measured."""

import argparse
from pathlib import Path

from diffalign.cli.common import EXIT_SUCCESS, add_options, show_progress_bar
from diffalign.cli.inputs import (
    add_input_arguments,
    add_reading_arguments,
    get_input_paths,
    print_notes,
    read_cascade_argument,
    read_match_arguments,
    read_network_argument,
)
from diffalign.cli.outputs import check_output_paths, check_suffix
from diffalign.cli.risk_options import (
    add_onset_arguments,
    add_simulation_arguments,
    get_risk_options,
)
from diffalign.risk import DEFAULT_MAX_RISK
from diffalign.validation import InputError
lazy from diffalign.reports.release import build_release

EXIT_LIMIT_NOT_MET = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `diffalign release`."""
    parser.epilog = f"{parser.epilog}, {EXIT_LIMIT_NOT_MET} nothing met --max-risk"
    parser.add_argument("cascade", metavar="CASCADE", help="a table of who infected whom")
    add_input_arguments(parser)
    parser.add_argument(
        "--max-risk", type=float, default=DEFAULT_MAX_RISK, metavar="SHARE",
        help="the limit on the share of cases guessed right (default %(default)s)",
    )  # fmt: skip

    output = parser.add_argument_group("output")
    output.add_argument(
        "-o", "--output", metavar="FILE", type=Path, required=True, help="the .csv file to publish"
    )
    output.add_argument(
        "--key", metavar="FILE", type=Path, help="also write each case's new id, to keep private"
    )
    output.add_argument("--json", action="store_true", help="print what was tested as JSON")
    output.add_argument("--force", action="store_true", help="replace existing files")
    output.add_argument(
        "--keep", nargs="+", default=[], metavar="NAME",
        help="release these columns, which the network lacks, although they cannot be tested",
    )  # fmt: skip

    remedies = parser.add_argument_group(
        "remedies", "With none of these, the combination that keeps most is searched for."
    )
    remedies.add_argument("--drop", nargs="*", metavar="NAME", help="withhold these columns")
    remedies.add_argument(
        "--bands", nargs="+", metavar="NAME=WIDTH", help="put these columns in bands, as age=10"
    )
    add_onset_arguments(remedies)
    remedies.add_argument("--cut", type=float, metavar="SHARE", help="withhold this share of links")

    simulations = parser.add_argument_group("simulations")
    add_options(simulations, "s", "horizon", "error_rate", "threads")
    simulations.add_argument("--q", type=float, help="by default it suits the network and CASCADE")
    add_simulation_arguments(simulations)
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    """Build the release, write it if it meets the limit, and return the exit code."""
    paths = [arguments.output, *filter(None, [arguments.key])]
    for path in paths:
        check_suffix(path, [".csv"])
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--key must be kept apart from --output. Choose another name for it.")
    check_output_paths(paths, get_input_paths(arguments).values(), force=arguments.force)
    options = get_risk_options(arguments)
    options |= {name: getattr(arguments, name) for name in ("max_risk", "keep", "drop", "cut")}
    options["bands"] = arguments.bands and dict(map(_parse_band_width, arguments.bands))

    cascade, network = read_cascade_argument(arguments), read_network_argument(arguments)
    options |= read_match_arguments(arguments, cascade, network)
    with show_progress_bar("Testing releases") as progress:
        result = build_release(cascade, network, progress=progress, **options)
    if result.meets_limit:
        result.save(arguments.output, arguments.key, force=arguments.force)
    print(result.to_json().decode().rstrip() if arguments.json else result)
    if not result.meets_limit:
        print_notes(["Nothing was written."])
        return EXIT_LIMIT_NOT_MET
    print_notes([f"Saved {arguments.output}."])
    if arguments.key:
        print_notes([f"Saved {arguments.key}. It identifies every case, so do not publish it."])
    return EXIT_SUCCESS


def _parse_band_width(assignment: str) -> tuple[str, float]:
    name, _, width = assignment.rpartition("=")
    try:
        return name, float(width)
    except ValueError:
        raise InputError(f"--bands takes NAME=WIDTH, not {assignment!r}.") from None
