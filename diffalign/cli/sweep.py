"""`diffalign sweep`: run trials over a grid of parameters, into a CSV file."""

import argparse
import sys
import warnings
from pathlib import Path

lazy import pandas as pd

from diffalign.aligners.methods import METHODS, TRIAL_METHOD, index_by_name
from diffalign.cli.axes import (
    add_axes,
    add_execution_flags,
    check_outputs,
    connect_cluster,
    parse_axes,
    print_refusals,
    select_varied_settings,
)
from diffalign.cli.common import EXIT_SUCCESS, show_progress_bar
from diffalign.formatting import format_count, format_percent
from diffalign.validation import InputError, check_number
lazy from diffalign.experiments.execution.checkpoint import Checkpoint
lazy from diffalign.experiments.execution.plan import Job, plan_jobs
lazy from diffalign.experiments.execution.rows import get_other_versions, restore_jobs
lazy from diffalign.experiments.execution.trial_bound import get_unsupported_reason
lazy from diffalign.experiments.grid import Grid
lazy from diffalign.experiments.sweeps import (
    CUTOFF_AXES,
    compare_at_precision,
    format_rate,
    run_sweep,
    summarize,
)
lazy from diffalign.io.writers.atomic import write_atomically
lazy from diffalign.plots.saving import save_figure
lazy from diffalign.plots.sweeps import build_sweep_figure

MAX_PRINTED_ROWS = 60
SHARES_NOTE = (
    "Shares are of the attempted cases, or of the network's n vertices in an _of_n column."
)
BOUND_NOTE = "upper_bound limits the mean best_guess of every method."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_axes(parser, TRIAL_METHOD)
    parser.add_argument("--trials", type=int, help="trials for each setting (10)")
    parser.add_argument(
        "--out", type=Path, default=Path("sweep.csv"), metavar="CSV",
        help="a row for each trial (sweep.csv); run the same command again to resume",
    )  # fmt: skip
    parser.add_argument("--summary", type=Path, metavar="CSV", help="also save the pooled rates")
    parser.add_argument("--repeat", type=Path, metavar="CSV", help="run an earlier file's trials")
    parser.add_argument(
        "--upper-bound", type=int, nargs="?", const=True, metavar="ITERATIONS",
        help="also estimate the limit on any method's best guesses; more iterations tighten it",
    )  # fmt: skip
    parser.add_argument(
        "--precision", type=float, metavar="P",
        help="also print each method's best --error-rate or --log-threshold with this precision",
    )  # fmt: skip
    add_execution_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    jobs, out = _plan_jobs(arguments), arguments.out
    outputs = {"--summary": arguments.summary, "--figure": arguments.figure}
    if arguments.precision is not None:
        check_number("precision", arguments.precision, 0, 1)
    check_outputs(arguments, outputs, {"--out": out, "--repeat": arguments.repeat})
    if arguments.figure:
        grid = Grid.from_settings([job.setting for job in jobs], 1, 2)
    if out.is_file():
        print(f"Resuming from {out}.", file=sys.stderr)
    with (
        connect_cluster(arguments.scheduler) as client,
        show_progress_bar(format_count(len(jobs), "trial")) as progress,
        warnings.catch_warnings(),
    ):
        warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
        table = run_sweep(
            jobs, out=out, workers=arguments.workers, client=client, progress=progress
        )
    refused = table["refused"][table["refused"] != ""]
    if len(refused) == len(table):
        raise InputError(f"Every trial was refused. {refused.iloc[0]}")
    summary = summarize(table)
    print(_format_summary(summary))
    print(SHARES_NOTE)
    if arguments.precision is not None:
        print(f"\nAt a measured precision of at least {format_percent(arguments.precision)}:")
        print(_format_comparison(compare_at_precision(table, arguments.precision), summary))
    if any(job.bound_iterations for job in jobs):
        print(BOUND_NOTE, *{get_unsupported_reason(job.setting) or "" for job in jobs} - {""})
    print(f"Saved {format_count(len(table), 'trial')} in {out}.")
    if len(refused):
        print_refusals(len(refused), refused.iloc[0])
    if arguments.summary:
        write_atomically(arguments.summary, summary.to_csv(index=False).encode())
    if arguments.figure:
        save_figure(
            build_sweep_figure(summary, grid, "correct"), arguments.figure, seed=jobs[0].seed
        )
    return EXIT_SUCCESS


def _plan_jobs(arguments: argparse.Namespace) -> list[Job]:
    axes, given = parse_axes(arguments), vars(arguments)
    trial_options = {
        name: given[name] for name in ("trials", "seed", "upper_bound") if given[name] is not None
    }
    if arguments.repeat is None:
        return plan_jobs(axes, **trial_options)
    functions, graphs = axes.pop("method", []), axes.pop("base", [])
    has_built_in = any(each.built_in for each in functions) or any(
        isinstance(x, str) for x in graphs
    )
    if axes or trial_options or has_built_in:
        raise InputError("--repeat takes every setting from its file. Leave the others out.")
    if arguments.repeat.resolve() == arguments.out.resolve():
        raise InputError("--repeat needs an --out of its own, or there would be nothing to run.")
    rows = Checkpoint(arguments.repeat).rows.values()
    if not rows:
        raise InputError(f"{arguments.repeat} holds no trials.")
    if other_versions := get_other_versions(rows):
        print(
            f"{arguments.repeat} was made by diffalign {min(other_versions)}. The settings are "
            "the same, but this release may draw and align differently.",
            file=sys.stderr,
        )
    return restore_jobs(rows, index_by_name([*METHODS, *functions]), graphs)


def _format_summary(summary: pd.DataFrame) -> str:
    """Format the main rates, with the settings that vary."""
    table = select_varied_settings(summary).assign(trials=summary["trials"])
    for name in ("correct", "wrong", "global_correctness"):
        table[name] = _format_intervals(summary, name, "refused")
    shares = ["best_guess", "upper_bound", "correct_of_n"]
    if summary["upper_bound"].notna().any():
        shares += ["best_guess_of_n", "upper_bound_of_n"]
    for name, template in {**dict.fromkeys(shares, "{:.1%}"), "seconds": "{:.3g}"}.items():
        if summary[name].notna().any():
            table[name] = summary[name].map(template.format, na_action="ignore")
    return str(table.to_string(index=False, max_rows=MAX_PRINTED_ROWS, na_rep="-"))


def _format_comparison(comparison: pd.DataFrame, summary: pd.DataFrame) -> str:
    """Format `compare_at_precision`, with the settings that vary in `summary`."""
    varied = [name for name in select_varied_settings(summary) if name not in CUTOFF_AXES]
    table = select_varied_settings(comparison)[varied]
    for name in select_varied_settings(summary).columns.intersection(CUTOFF_AXES):
        table[name] = comparison[name]
    for name in ("correct", "precision"):
        table[name] = _format_intervals(comparison, name, "not reached")
    return str(table.to_string(index=False, max_rows=MAX_PRINTED_ROWS, na_rep="-"))


def _format_intervals(summary: pd.DataFrame, name: str, missing_text: str) -> list[str]:
    rows = summary.to_dict("records")
    return [missing_text if pd.isna(row[name]) else format_rate(row, name) for row in rows]
