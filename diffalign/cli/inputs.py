"""The flags that say how to read a user's files, and the functions that read them."""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from diffalign.cli.common import add_options, get_given_options
from diffalign.io.hints import restate_for_command
from diffalign.io.tables.schemas import SCHEMAS
from diffalign.validation import InputError
lazy from diffalign.aligners.inputs.pairing import resolve_column_name
lazy from diffalign.io.readers.cascades import read_cascade
lazy from diffalign.io.readers.matches import read_matches
lazy from diffalign.io.readers.networks import read_network
lazy from diffalign.io.readers.people import add_people
lazy from diffalign.model.cascade import Cascade
lazy from diffalign.model.network import Network

_BOOLEANS = {"yes": True, "no": False}
_TABLE_KINDS = ("cascade", "network", "people")


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    """Add NETWORK and the flags that name the other input files."""
    parser.add_argument("network", metavar="NETWORK", help="an edge list or a graph file")
    parser.add_argument("--people", metavar="FILE", help="the network's ids and their attributes")
    parser.add_argument("--known", metavar="FILE", help="matches that are known in advance")


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that select columns and override what the readers infer."""
    columns = parser.add_argument_group("columns (OWN=OTHER pairs two names)")
    add_options(columns, "attributes", "time", "weight", "contact_time")
    columns.add_argument(
        "--no-contact-time", action="store_true", help="ignore the contacts' timestamps"
    )
    group = parser.add_argument_group("reading tables (a COLUMN is a name, or a number from 1)")
    for kind, ends in {"cascade": ("INFECTOR", "CASE"), "network": ("SOURCE", "TARGET")}.items():
        group.add_argument(f"--{kind}-columns", nargs=2, metavar=ends, help="the columns of ids")
    for kind in _TABLE_KINDS:
        group.add_argument(
            f"--{kind}-role", metavar="COLUMN=ROLE", action="append", default=[],
            help=f"one of {', '.join(SCHEMAS[kind].choices)}; may be repeated",
        )  # fmt: skip
        group.add_argument(
            f"--{kind}-header", choices=_BOOLEANS, help="whether the first row is a header"
        )
        group.add_argument(f"--{kind}-sheet", metavar="NAME", help="the sheet of a workbook")
    group.add_argument("--day-first", choices=_BOOLEANS, help="whether 03/04 is the 3rd of April")
    group.add_argument(
        "--keep-first", action="store_true", help="keep the first infector of a case with several"
    )


def read_cascade_argument(arguments: argparse.Namespace) -> Cascade:
    """Read CASCADE, and print the reader's notes."""
    cascade = read_cascade(
        arguments.cascade, columns=arguments.cascade_columns, keep_first=arguments.keep_first,
        **_get_table_options(arguments, "cascade"),
    )  # fmt: skip
    print_notes(cascade.notes)
    if arguments.time is None:
        return cascade
    # The table's onset column, the time axis and the risk report all read `cascade.time`.
    forest = cascade.post_forest
    time = resolve_column_name(forest.attributes, arguments.time, "--time", "cascade")
    if time == forest.time:
        return cascade
    if cascade.posts is not None:
        raise InputError(f"For several trees, name the time with --cascade-role {time}=onset.")
    return replace(cascade, time=time)


def read_network_argument(arguments: argparse.Namespace) -> Network:
    """Read NETWORK and --people, and print the readers' notes."""
    if not arguments.people:
        reject_flags(arguments, ["people_role", "people_header", "people_sheet"], "needs --people")
    options = _get_table_options(arguments, "network")
    if arguments.contact_time:
        if arguments.no_contact_time:
            raise InputError("--contact-time and --no-contact-time contradict each other.")
        options["roles"] = {**(options["roles"] or {}), arguments.contact_time: "time"}
    network = read_network(arguments.network, columns=arguments.network_columns, **options)
    if arguments.people:
        network = add_people(network, arguments.people, **_get_table_options(arguments, "people"))
    print_notes(network.notes)
    return network


def read_match_arguments(
    arguments: argparse.Namespace, cascade: Cascade, network: Network
) -> dict[str, Any]:
    """Read those of --known and --truth that were given, and return them by option name."""
    matches = {
        kind: read_matches(path, cascade, network, known=kind == "known")
        for kind in ("known", "truth")
        if (path := getattr(arguments, kind, None))
    }
    print_notes(note for pairs in matches.values() for note in pairs.notes)
    return matches


def get_column_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the options that select columns. The reader has applied --contact-time already."""
    options = get_given_options(arguments, "attributes", "weight")
    return options | ({"contact_time": False} if arguments.no_contact_time else {})


def get_input_paths(arguments: argparse.Namespace) -> dict[str, str]:
    """Return role → path for each input file that was given."""
    roles = ("cascade", "network", "people", "known", "truth")
    return {role: path for role in roles if (path := getattr(arguments, role, None))}


def reject_flags(arguments: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    """Raise `InputError` with `reason` if any of the flags `names` was given."""
    for name in names:
        value = getattr(arguments, name)
        if value is not None and value is not False and value != []:
            raise InputError(f"--{name.replace('_', '-')} {reason}.")


def print_notes(sentences: Iterable[str]) -> None:
    """Print `sentences` to standard error, so that standard output holds only the result."""
    if text := " ".join(sentences):
        print(restate_for_command(text), file=sys.stderr)


def _get_table_options(arguments: argparse.Namespace, kind: str) -> dict[str, Any]:
    values, roles = vars(arguments), {}
    for assignment in values[f"{kind}_role"]:
        column, _, role = assignment.rpartition("=")
        if not column:
            raise InputError(f"--{kind}-role takes COLUMN=ROLE, not {assignment!r}.")
        roles[column] = role
    header, sheet = _BOOLEANS.get(values[f"{kind}_header"]), values[f"{kind}_sheet"]
    day_first = _BOOLEANS.get(arguments.day_first)
    return {"header": header, "sheet": sheet, "roles": roles or None, "day_first": day_first}
