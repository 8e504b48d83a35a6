"""The `diffalign` command.

Each subcommand is a module here with `add_arguments(parser)` and `run(arguments) -> exit code`.
Only the chosen one is imported, and its heavy imports are lazy, so `--help` is fast.
"""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from diffalign import __version__
from diffalign.cli.common import EXIT_BAD_INPUT, EXIT_FAILURE, EXIT_INTERRUPTED, EXIT_LIMIT_EXCEEDED
from diffalign.validation import InputError, LimitError

COMMANDS = {
    "app": "open the dashboard",
    "simulate": "draw one cascade, align it and print its score",
    "align": "align a cascade with a network, from files",
    "release": "write a cascade for publication, with its re-identification risk measured",
    "sweep": "run trials over a grid of parameters, into a CSV file",
    "threshold": "find the s, q or number of classes at which a share is matched",
    "figure": "save one of the dashboard's figures as SVG or PDF",
    "lesson": "write a lesson for a class, as one page that opens offline",
    "compile": "compile the kernels now, so that no later run waits for them",
}
EXIT_CODES = (
    f"exit codes: 0 done, {EXIT_FAILURE} a file or the system failed, {EXIT_BAD_INPUT} bad input, "
    f"{EXIT_LIMIT_EXCEEDED} past a limit, {EXIT_INTERRUPTED} interrupted"
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv`, by default the process's, and return the exit code."""
    for stream in (sys.stdout, sys.stderr):
        # Escape characters that the console's encoding lacks, such as λ, instead of raising.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if argv is None:
        # The final garbage collection would traverse all of Numba and pandas, for no benefit.
        atexit.register(gc.freeze)
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = _build_parser(words[0] if words else None).parse_args(words or ["--help"])
    try:
        code: int = arguments.run(arguments)
    except KeyboardInterrupt:
        return _report_error("interrupted", EXIT_INTERRUPTED)
    except LimitError as error:
        return _report_error(error, EXIT_LIMIT_EXCEEDED)
    except InputError as error:
        return _report_error(error, EXIT_BAD_INPUT)
    except OSError as error:
        return _report_error(error, EXIT_FAILURE)
    return code


def _build_parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="diffalign",
        description="Align an anonymous cascade with a related network.",
        epilog=EXIT_CODES,
    )
    parser.add_argument("--version", action="version", version=f"diffalign {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, epilog=EXIT_CODES)
        if name == chosen:
            module = import_module(f"diffalign.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _report_error(message: object, code: int) -> int:
    print(f"diffalign: {message}", file=sys.stderr)
    return code
