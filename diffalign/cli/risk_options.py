"""The flags that the risk report and `diffalign release` share."""

import argparse
from typing import Any

from diffalign.cli.common import get_given_options
from diffalign.cli.inputs import get_column_options, get_input_paths
from diffalign.options import DEFAULTS
from diffalign.risk import DEFAULT_DELAY, ONSET_RESOLUTIONS, TIME_UNITS

SIMULATION_FLAGS = ("delay", "lag", "time_unit", "known_matches", "seed")
ONSET_FLAGS = ("no_dates", "onset_resolution")


def add_simulation_arguments(group: argparse._ArgumentGroup) -> None:
    """Add `SIMULATION_FLAGS`."""
    group.add_argument(
        "--delay", type=float, help=f"the spread of the delays (default {DEFAULT_DELAY})"
    )
    group.add_argument(
        "--lag", type=float, metavar="SECONDS",
        help="the mean time from infection to onset, along timestamped contacts",
    )  # fmt: skip
    group.add_argument("--time-unit", choices=TIME_UNITS, help="of times that are plain numbers")
    group.add_argument(
        "--known-matches", type=int, metavar="N", help="the attacker knows who N random cases are"
    )
    group.add_argument("--seed", type=int, help=f"of the simulations (default {DEFAULTS['seed']})")


def add_onset_arguments(group: argparse._ArgumentGroup) -> None:
    """Add `ONSET_FLAGS`."""
    group.add_argument("--no-dates", action="store_true", help="onsets are not released")
    group.add_argument(
        "--onset-resolution", choices=ONSET_RESOLUTIONS, help="onsets are rounded down to this"
    )


def get_risk_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords of `risk_report` and `build_release` that the user gave."""
    declared = ("s", "q", "delay", "lag", "known_matches", "horizon", "error_rate", "threads")
    options = {
        "rng": arguments.seed,
        "time_unit": arguments.time_unit,
        "onset_resolution": arguments.onset_resolution,
        "dates": False if arguments.no_dates else None,
        "files": get_input_paths(arguments),
    }
    given = {name: value for name, value in options.items() if value is not None}
    return given | get_given_options(arguments, *declared) | get_column_options(arguments)
