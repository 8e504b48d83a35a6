"""`diffalign figure`: save one of the dashboard's figures as SVG, PDF or PNG."""

import argparse
from pathlib import Path

from diffalign.aligners.methods import TRIAL_METHOD, load_method
from diffalign.cli.common import (
    EXIT_SUCCESS,
    add_options,
    format_method_help,
    get_given_options,
    show_progress_bar,
)
from diffalign.io.writers.atomic import check_no_overwrite
lazy from diffalign.cli.figure_builders import build_figure
lazy from diffalign.plots.saving import check_figure_path, save_figure

MODEL_OPTIONS = ("lam", "s", "q")
TEST_OPTIONS = ("n", *MODEL_OPTIONS, "l", "log_threshold", "seed")
OUTBREAK_OPTIONS = ("base", "horizon", "classes", "delay", "max_size", "unreported")
RUN_OPTIONS = (*TEST_OPTIONS, *OUTBREAK_OPTIONS, "d_max", "error_rate")
# Name → description and options. `figure_builders` has a `build_<name>` method for each.
FIGURES = {
    "tree": ("one cascade, coloured by outcome", (*RUN_OPTIONS, "method")),
    "rates": ("correct and wrong by depth, pooled, beside p_d", (*RUN_OPTIONS, "method", "trials")),
    "evidence": ("why one vertex was matched, or was not", (*RUN_OPTIONS, "method", "vertex")),
    "story": ("a step of How it works", ("l", "d_max", "step")),
    "true-pair": ("two related trees", (*MODEL_OPTIONS, "l", "seed")),
    "chance-pair": ("two unrelated trees", (*MODEL_OPTIONS, "l", "seed")),
    "log-ratios": ("log L for true pairs and chance pairs", TEST_OPTIONS),
    "roc": ("the tree test's power against its false alarms", TEST_OPTIONS),
    "power": ("the tree test's power at each depth", TEST_OPTIONS),
    "algorithm-2": ("Algorithm 2 beside Lemma 8", (*TEST_OPTIONS, "climb")),
    "sequence": ("p_d against d", (*MODEL_OPTIONS, "eps")),
    "cobweb": ("the recursion for p_d, as a staircase", (*MODEL_OPTIONS, "eps")),
    "region": ("the limit of p_d over s and q", (*MODEL_OPTIONS, "eps")),
    "shortfall": ("p_d at the test's measured power", (*TEST_OPTIONS, "d_max", "eps")),
    "scaling": ("the saved study of rates as n grows", ()),
}
# The options that only figures have: the default and the meaning of each.
FIGURE_OPTIONS = {
    "trials": (50, "How many trials to pool."),
    "vertex": (0, "The vertex's index in breadth-first order, from 0 at the source."),
    "step": (1, "The step, from 1."),
    "climb": (3, "The most levels to climb."),
    "eps": (0.001, "The theorem's epsilon-prime: the power that the test gives up."),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    figures = parser.add_subparsers(title="figures", metavar="FIGURE", dest="figure", required=True)
    for name, (description, options) in FIGURES.items():
        figure = figures.add_parser(
            name, help=description, description=f"Save a figure of {description}."
        )
        figure.add_argument(
            "-o", "--out", type=Path, default=Path(f"{name}.svg"), metavar="FILE",
            help="It ends in .svg, .pdf or .png. Default: %(default)s.",
        )  # fmt: skip
        figure.add_argument("--force", action="store_true", help="Replace a file that exists.")
        for option in options:
            if option == "method":
                figure.add_argument(
                    "--method", default=TRIAL_METHOD.name, help=format_method_help(TRIAL_METHOD)
                )
            elif option in FIGURE_OPTIONS:
                default, help_text = FIGURE_OPTIONS[option]
                figure.add_argument(
                    f"--{option}", type=type(default), default=default,
                    help=f"{help_text} Default: {default}.",
                )  # fmt: skip
            else:
                add_options(figure, option)


def run(arguments: argparse.Namespace) -> int:
    check_figure_path(arguments.out)
    if not arguments.force:
        check_no_overwrite(arguments.out)
    _, names = FIGURES[arguments.figure]
    figure_options = {name: getattr(arguments, name) for name in names if name in FIGURE_OPTIONS}
    options = get_given_options(arguments, *(set(names) - {"method", *figure_options}))
    if "method" in names:
        options["method"] = load_method(arguments.method)
    with show_progress_bar("Drawing") as progress:
        figure, parameters = build_figure(arguments.figure, options, figure_options, progress)
    save_figure(figure, arguments.out, **parameters)
    print(f"The figure is in {arguments.out}.")
    return EXIT_SUCCESS
