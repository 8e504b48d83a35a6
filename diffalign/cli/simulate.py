"""`diffalign simulate`: draw one run, align it and print its score."""

import argparse
import json
import shlex
from dataclasses import replace
from typing import Any

from diffalign import __version__
from diffalign.aligners.methods import DEFAULT_METHOD, Method
from diffalign.cli.axes import BASE_HELP, read_base
from diffalign.cli.common import (
    EXIT_SUCCESS,
    add_aligner_options,
    add_options,
    get_aligner_options,
    get_given_options,
    show_progress_bar,
)
from diffalign.formatting import format_count
from diffalign.options import DEFAULTS, OPTIONS, ModelOptions, TimingOptions, get_option_names
lazy from diffalign.aligners.api import align
lazy from diffalign.aligners.result import Alignment
lazy from diffalign.aligners.score import Score
lazy from diffalign.experiments.execution.plan import plan_settings
lazy from diffalign.experiments.trials import Setting, generate_draws
lazy from diffalign.io.writers.exports import export_run
lazy from diffalign.model.simulation import Simulation, simulate

# --base also takes a file, so it has its own flag.
_MODEL_FLAGS = (
    *(name for name in get_option_names(ModelOptions) if name != "base"),
    "weight",
    "cascades",
)
_TIMING_FLAGS = get_option_names(TimingOptions)
# Along contacts, where λq does not predict a take-off, this is the default of --min-size.
MIN_SIZE_ALONG_CONTACTS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags to `parser`."""
    model = parser.add_argument_group("model")
    add_options(model, *_MODEL_FLAGS, "seed", "min_size")
    model.add_argument("--base", default=DEFAULTS["base"], help=BASE_HELP)
    model.add_argument("--no-skip", action="store_true", help="keep a cascade that dies out")
    add_options(parser.add_argument_group("timestamped contacts"), *_TIMING_FLAGS)
    add_aligner_options(parser)
    parser.add_argument(
        "--export", metavar="DIRECTORY", help="write the cascade, network and truth"
    )
    parser.add_argument("--json", action="store_true", help="print the score as JSON")


def run(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit code."""
    model = get_given_options(arguments, *_MODEL_FLAGS)
    draw_options = get_given_options(arguments, "min_size", *_TIMING_FLAGS)
    seed = OPTIONS["seed"].check(arguments.seed or 0)
    options = get_aligner_options(arguments)
    method, threads = options.pop("method", DEFAULT_METHOD), options.pop("threads", None)
    axes = model | options | {"method": method, "base": read_base(arguments.base)}
    (setting,) = plan_settings(axes, trials=1)
    simulation = _draw_run(setting, seed, draw_options, arguments.no_skip)
    align_options = {name: value for name, value in setting.options.items() if name != "method"}
    metadata = {
        "seed": seed,
        "method": method.name,
        "options": method.filter_options(align_options),
        "command": _format_command(
            arguments, method, model | draw_options | options | {"seed": seed}
        ),
    }
    if simulation.timing.lag is not None:
        # The simulator's q is per contact, and the aligners' is per edge.
        align_options["q"] = metadata["options"]["q"] = None
    if arguments.export:
        export_run(simulation, arguments.export, **metadata)
    with show_progress_bar("Aligning") as progress:
        result = align(
            simulation.cascade, simulation.network, method=method, threads=threads,
            progress=progress, **align_options,
        )  # fmt: skip
    score = result.score(simulation.truth)
    if arguments.json:
        parameters = setting.model | {"base": str(setting.base)} | vars(simulation.timing)
        print(_format_json(simulation, result, score, parameters | metadata))
    else:
        print(*_describe_run(simulation, result), "", _format_score_table(score), sep="\n")
    return EXIT_SUCCESS


def _draw_run(setting: Setting, seed: int, options: dict[str, Any], no_skip: bool) -> Simulation:
    """Return the first draw that takes off or reaches `min_size`, or with `no_skip` the first."""
    if options:
        default_size = MIN_SIZE_ALONG_CONTACTS if "lag" in options and not no_skip else 1
        min_size = min(default_size, setting.max_size or setting.n, setting.n)
        keywords: dict[str, Any] = {**setting.model, "min_size": min_size, **options}
        return simulate(**keywords, rng=seed)
    for skipped, simulation in enumerate(generate_draws(setting, seed)):
        last = replace(simulation, skipped=skipped)
        if no_skip:
            break
    return last


def _format_command(arguments: argparse.Namespace, method: Method, given: dict[str, Any]) -> str:
    """Return the command that reproduces this run."""
    words = ["diffalign", "simulate", "--method", method.import_path, "--base", arguments.base]
    for name, value in given.items():
        words += [OPTIONS[name].flag, OPTIONS[name].format_value(value)]
    return shlex.join([*words, "--no-skip"] if arguments.no_skip else words)


def _format_json(
    simulation: Simulation, result: Alignment, score: Score, parameters: dict[str, Any]
) -> str:
    count_names = ("attempted", "correct", "missing", "wrong", "guessed_right")
    report = {
        "version": 1,
        "diffalign": __version__,
        **parameters,
        "search": result.search,
        "skipped": simulation.skipped,
        "cascade_size": len(simulation.cascade),
        **{name: getattr(score, name) for name in count_names},
        "by_depth": score.by_depth.reset_index().to_dict("records"),
        "notes": result.notes,
    }
    return json.dumps(report, indent=2)


def _describe_run(simulation: Simulation, result: Alignment) -> list[str]:
    subject = format_count(simulation.cascades, "cascade") if simulation.cascades > 1 else "cascade"
    skipped = f", after {simulation.skipped} that died out" if simulation.skipped else ""
    size = f"{simulation.outbreak_size:,} of {simulation.n:,} vertices"
    lines = [f"The {subject} reached {size}{skipped}."]
    if len(simulation.cascade) < simulation.outbreak_size:
        lines.append(f"Of those, {len(simulation.cascade):,} were seen.")
    return [*lines, f"Aligned with {result.method}, by {result.search} search.", *result.notes]


def _format_score_table(score: Score) -> str:
    totals = score.counts.sum(axis=0)
    rows: list[list[object]] = [
        ["depth", "correct", "missing", "wrong"],
        *([depth, *map("{:,}".format, row)] for depth, row in enumerate(score.counts) if row.any()),
        ["all", *map("{:,}".format, totals)],
        ["share", *map("{:.1%}".format, totals / score.attempted)],
    ]
    return "\n".join("{:>5} {:>9} {:>9} {:>9}".format(*row) for row in rows)
