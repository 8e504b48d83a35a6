"""`diffalign lesson`: write one page for a class, and the answers to its exercises."""

import argparse
from pathlib import Path

from diffalign.aligners.methods import METHODS, TRIAL_METHOD
from diffalign.cli.common import EXIT_SUCCESS, add_options, get_given_options, show_progress_bar
from diffalign.io.writers.atomic import check_no_overwrite, write_atomically
from diffalign.validation import InputError
lazy from diffalign.experiments.trials import Setting
lazy from diffalign.teaching.answers import render_answers_page
lazy from diffalign.teaching.lesson import lesson_page
lazy from diffalign.ui.state.settings import Settings

MODEL_OPTIONS = (
    "n", "lam", "s", "q", "base", "horizon", "classes", "delay", "max_size", "unreported",
)  # fmt: skip
ALIGNER_OPTIONS = ("l", "d_max", "log_threshold", "error_rate")
DEFAULT_OUTPUT_PATH = Path("lesson.html")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--out", type=Path, metavar="HTML",
        help=f"Where to write the lesson. Default: {DEFAULT_OUTPUT_PATH}, unless only --answers is "
        "given.",
    )  # fmt: skip
    parser.add_argument(
        "--answers", type=Path, metavar="HTML", help="Where to write the answers and class plan."
    )
    parser.add_argument("--force", action="store_true", help="Replace files that exist.")
    slider_group = parser.add_argument_group("where the sliders start")
    slider_group.add_argument(
        "--method", choices=METHODS, default=TRIAL_METHOD.name,
        help=f"The six sliders use published if it is chosen, and otherwise {TRIAL_METHOD}.",
    )  # fmt: skip
    add_options(slider_group, *MODEL_OPTIONS, *ALIGNER_OPTIONS)
    slider_group.add_argument(
        "--seed", help="Which draw to show. Default: the typical one on Explore."
    )


def run(arguments: argparse.Namespace) -> int:
    """Write the lesson, the answers page or both, and return the exit code."""
    setting = Setting(
        method=arguments.method, **get_given_options(arguments, *MODEL_OPTIONS, *ALIGNER_OPTIONS)
    )
    seed = get_given_options(arguments, "seed").get("seed", Settings.seed)
    answers_path = arguments.answers
    lesson_path = arguments.out or (None if answers_path else DEFAULT_OUTPUT_PATH)
    if lesson_path and answers_path and lesson_path.resolve() == answers_path.resolve():
        raise InputError("--answers would overwrite the lesson. Give them different files.")
    for path in filter(None, (lesson_path, answers_path)):
        if not arguments.force:
            check_no_overwrite(path)
    if lesson_path:
        with show_progress_bar("Making the lesson") as progress:
            page = lesson_page(setting, seed, progress)
        write_atomically(lesson_path, page)
        print(
            f"The lesson is in {lesson_path} ({len(page) / 1e6:.1f} MB). It opens in any browser."
        )
    if answers_path:
        write_atomically(answers_path, render_answers_page())
        print(f"The answers are in {answers_path}.")
    return EXIT_SUCCESS
