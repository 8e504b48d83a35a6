"""Shared by the subcommands: exit codes, the aligners' options and the progress bar."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from tqdm import tqdm

from diffalign.aligners.methods import DEFAULT_METHOD, METHODS, Method, load_method
from diffalign.options import OPTIONS, Option

EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_BAD_INPUT = 2
EXIT_LIMIT_EXCEEDED = 3
EXIT_INTERRUPTED = 130

_ALIGNER_OPTIONS = ("error_rate", "l", "d_max", "log_threshold", "horizon", "threads")


def add_options(group: argparse._ActionsContainer, *names: str, defaults: bool = False) -> None:
    """Add a flag for each of `names`. An omitted flag is None, or its default with `defaults`."""
    for option in map(OPTIONS.__getitem__, names):
        method_names = [method.name for method in METHODS.values() if method.uses(option.name)]
        scope = f" For {' and '.join(method_names)}." if len(method_names) < len(METHODS) else ""
        parsing: dict[str, Any] = {"type": option.kind if option.kind in (int, float) else str}
        if option.kind is list:
            parsing |= {"nargs": "*", "metavar": "NAME"}
        default = option.default if defaults else None
        group.add_argument(option.flag, default=default, help=option.help + scope, **parsing)


def get_given_options(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return the validated value of each flag in `names` that the user gave."""
    given = {name: text for name in names if (text := getattr(arguments, name)) is not None}
    return {name: _parse_value(OPTIONS[name], text) for name, text in given.items()}


def _parse_value(option: Option, raw_value: Any) -> Any:
    if option.kind is not list:
        return option.parse(raw_value) if isinstance(raw_value, str) else option.check(raw_value)
    # NAME applies to both sides, and CASCADE=NETWORK pairs two different names.
    return {name: other or name for name, _, other in (word.partition("=") for word in raw_value)}


def format_method_help(default: Method) -> str:
    """Return the help text of `--method`."""
    return (
        f"One of {', '.join(METHODS)}, or a function of your own as module:function or "
        f"file.py:function. Default: {default}."
    )


def add_aligner_options(parser: argparse.ArgumentParser) -> None:
    """Add `--method` and the aligners' flags to `parser`."""
    group = parser.add_argument_group("aligner")
    group.add_argument("--method", help=format_method_help(DEFAULT_METHOD))
    add_options(group, *_ALIGNER_OPTIONS)


def get_aligner_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `align` that the user gave."""
    method = {} if arguments.method is None else {"method": load_method(arguments.method)}
    return method | get_given_options(arguments, *_ALIGNER_OPTIONS)


@contextmanager
def show_progress_bar(label: str) -> Iterator[Callable[[float], object]]:
    """Yield a `progress` callback that draws on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    bar_format = "{desc} {percentage:3.0f}% {bar} {elapsed}, {remaining} left"
    with tqdm(desc=label, total=1.0, bar_format=bar_format, leave=False, delay=0.3) as bar:
        yield lambda done: bar.update(min(done, 1.0) - bar.n)
