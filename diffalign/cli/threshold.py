"""`diffalign threshold`: find the s, q or number of classes at which a share is matched."""

import argparse
from pathlib import Path

lazy import pandas as pd

from diffalign.aligners.methods import DEFAULT_METHOD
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
from diffalign.options import OPTIONS, SEARCH_RANGES, SEARCH_SHARE, SEARCH_TRIALS
from diffalign.validation import InputError
lazy from diffalign.experiments.boundaries import compute_crossings
lazy from diffalign.experiments.grid import Grid
lazy from diffalign.experiments.threshold import (
    ThresholdSearch,
    format_threshold,
    plan_searches,
    run_threshold_searches,
)
lazy from diffalign.io.writers.atomic import write_atomically
lazy from diffalign.plots.saving import save_figure
lazy from diffalign.plots.threshold import build_boundary_figure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "of", nargs="?", choices=SEARCH_RANGES, default="s", help="the parameter to find (s)"
    )
    parser.add_argument(
        "--share", type=float, default=SEARCH_SHARE,
        help="the share of vertices to match correctly (%(default)s)",
    )  # fmt: skip
    parser.add_argument("--between", nargs=2, metavar=("LOW", "HIGH"), help="the range to search")
    parser.add_argument(
        "--trials", type=int, default=SEARCH_TRIALS, help="trials for each threshold (%(default)s)"
    )
    parser.add_argument("--summary", type=Path, metavar="CSV", help="also save the thresholds")
    add_execution_flags(parser)
    add_axes(parser, DEFAULT_METHOD)


def run(arguments: argparse.Namespace) -> int:
    of, seed = arguments.of, arguments.seed or 0
    between = arguments.between and tuple(map(OPTIONS[of].parse, arguments.between))
    axes = parse_axes(arguments)
    searches = plan_searches(of, axes, arguments.share, between, arguments.trials, seed)
    check_outputs(arguments, {"--summary": arguments.summary, "--figure": arguments.figure}, {})
    if arguments.figure:
        grid = Grid.from_settings([search.setting for search in searches], 0, 1)
    label = f"{len(searches) * arguments.trials:,} trials"
    with connect_cluster(arguments.scheduler) as client, show_progress_bar(label) as progress:
        table = run_threshold_searches(searches, arguments.workers, client, progress)
    refusal = max(table["first_refusal"], key=bool)
    if not table["trials"].any():
        raise InputError(f"Every trial was refused. {refusal}")
    print(f"The {of} from which {arguments.share:.0%} are matched correctly, with a 95% interval:")
    print(_format_table(table, searches))
    if refusal:
        print_refusals(table["refused"].sum(), refusal)
    if arguments.summary:
        write_atomically(arguments.summary, table.to_csv(index=False).encode())
    if arguments.figure:
        save_figure(build_boundary_figure(table, grid), arguments.figure)
    return EXIT_SUCCESS


def _format_table(table: pd.DataFrame, searches: list[ThresholdSearch]) -> str:
    """Format each threshold, with the settings that vary and the theory's boundaries."""
    of = searches[0].of
    columns = select_varied_settings(table).assign(
        **{of: list(map(format_threshold, table.to_dict("records")))}
    )
    for index, search in enumerate(searches):
        for name, value in compute_crossings(search.setting, of).items():
            columns.loc[index, name] = f"{value:.3g}" if value <= 1 else "never"
    return str(columns.to_string(index=False))
