"""Explore's downloads: the run with the command that reproduces it, and a lesson."""

import shlex
from functools import partial

import streamlit as st

from diffalign.io.writers.exports import encode_run_zip
from diffalign.options import OPTIONS
from diffalign.ui.components.messages import show_input_errors
from diffalign.ui.execution.progress import run_with_progress
from diffalign.ui.execution.runs import AlignedRun, get_run_parameters
from diffalign.ui.state.settings import Settings

# Importing these eagerly would delay the first paint by a third of a second.
lazy from diffalign.teaching import answers, lesson


def build_command(settings: Settings) -> str:
    """Return the `diffalign simulate` command that reproduces the run."""
    arguments = ["diffalign", "simulate", "--method", settings.aligner.import_path]
    for name, value in get_run_parameters(settings).items():
        if name in OPTIONS:
            arguments += [OPTIONS[name].flag, OPTIONS[name].format_value(value)]
    return shlex.join(arguments if settings.skip else [*arguments, "--no-skip"])


def show_export_button(settings: Settings, aligned: AlignedRun) -> None:
    """Show a popover with the run as a ZIP file, and its command."""
    command, run = build_command(settings), aligned.run
    options = {name: value for name, value in settings.options.items() if name != "method"}
    metadata = {"seed": settings.seed, "method": settings.method, "options": options}
    with st.popover("Export this run", icon=":material/download:", key=f"export_{settings.method}"):
        st.download_button(
            "Download run.zip", lambda: encode_run_zip(run, **metadata, command=command), "run.zip",
            key=f"zip_{settings.method}", on_click="ignore", type="primary",
        )  # fmt: skip
        st.caption(
            "The cascade, the network and the truth as CSV files, with the method, its options, "
            "the seed and the version. This command repeats the run:"
        )
        st.code(command, language=None, wrap_lines=True)


def show_lesson_button(settings: Settings) -> None:
    """Show a button that builds the lesson, then its downloads. It blocks, so call it last."""
    requested, page = st.session_state.get("lesson", (None, None))
    if requested != settings:
        st.button(
            "Make a lesson", icon=":material/school:", on_click=st.session_state.update,
            args=({"lesson": (settings, None)},),
            help="One page for students, from these settings. It opens offline in any browser.",
        )  # fmt: skip
        return
    if page is None:
        with st.container(), show_input_errors(stop=False, greek=True):
            work = partial(lesson.lesson_page, settings.trial, settings.seed)
            page = run_with_progress(work, "Making the lesson", job=settings)
    if page:
        st.session_state.lesson = settings, page
        files = {"lesson.html": lambda: page, "answers.html": answers.render_answers_page}
        for name, contents in files.items():
            st.download_button(
                f"Download {name}", contents, name, on_click="ignore", icon=":material/school:"
            )
