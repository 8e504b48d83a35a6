"""Playback controls for a story."""

import time

import streamlit as st

from diffalign.aligners.criteria.explain import CRITERION_TEXT
from diffalign.aligners.methods import FINITE_SIZE
from diffalign.experiments.story import (
    CHAPTERS,
    CRITERIA,
    SPREADING,
    Step,
    Story,
    build_random_story,
    example_story,
)
from diffalign.ui.controls import declare_flag, declare_integer
from diffalign.ui.execution.progress import compile_method, run_with_progress
from diffalign.ui.state.settings import Settings
from diffalign.ui.widgets import show_controlled_widget

STEP = declare_integer("step", 1, 1, 10_000)
PLAYING = declare_flag("playing")
SECONDS_PER_STEP = 2.0
# A generation has a shorter caption than a match.
SECONDS_PER_GENERATION = 1.0


def get_story(settings: Settings, at_random: bool) -> Story | None:
    """Return the session's story, or None if cancelled. A new draw resets the step to 1."""
    test_options = {"l": settings.l, "d_max": settings.d_max}
    draw_options = settings.model | {"seed": settings.seed} if at_random else {}
    cached_test_options, cached_draw_options, story = st.session_state.get(
        "story", (test_options, draw_options, None)
    )
    if (cached_test_options, cached_draw_options) != (test_options, draw_options) or story is None:
        compile_method(FINITE_SIZE)
        story = run_with_progress(
            lambda progress: (
                build_random_story(**draw_options, **test_options, progress=progress)
                if draw_options
                else example_story(**test_options)
            ),
            "Looking for a run with matches to show",
            job=(*test_options.values(), *draw_options.values()),
        )
        st.session_state.story = test_options, draw_options, story
        if cached_draw_options != draw_options:
            go_to_step(1)
    return story


def go_to_step(step: int, play: bool = False) -> None:
    STEP.set(step)
    PLAYING.set(play)


def _move_step(increment: int, step_count: int) -> None:
    go_to_step(min(max(STEP.value + increment, 1), step_count))


def show_player(story: Story) -> Step:
    """Show the controls, and return the current step. `STEP` is 1-based."""
    step_count = len(story.steps)
    step_number = min(STEP.value, step_count)
    playing = PLAYING.value and step_number < step_count
    go_to_step(step_number, playing)
    step = story.steps[step_number - 1]
    show_controlled_widget(
        st.segmented_control, "chapter", step.chapter,
        lambda chapter: go_to_step(story.first_step_of(chapter) + 1), "Chapter", options=CHAPTERS,
        required=True, width="stretch", size="small", label_visibility="collapsed",
    )  # fmt: skip
    with st.container(horizontal=True, vertical_alignment="center", key="player"):
        st.button(
            "Pause" if playing else "Play", "play", type="primary", width=95, on_click=go_to_step,
            icon=":material/pause:" if playing else ":material/play_arrow:",
            args=(step_number if step_number < step_count else 1, not playing),
        )  # fmt: skip
        for label, arrow, increment in (("Back", "left", -1), ("Next", "right", 1)):
            st.button(
                label, icon=f":material/chevron_{arrow}:",
                disabled=not 1 <= step_number + increment <= step_count,
                on_click=_move_step, args=(increment, step_count),
            )  # fmt: skip
        STEP.show(
            st.slider, "Step", max_value=step_count, label_visibility="collapsed",
            on_change=lambda: PLAYING.set(False),
        )  # fmt: skip
        criterion_buttons = st.container(
            horizontal=True, vertical_alignment="center", wrap=False, width="content", gap="xsmall"
        )
        criterion_buttons.markdown(":gray[Criterion]", width="content")
        for criterion in CRITERIA:
            numbers = [index + 1 for index in story.steps_with(criterion)]
            upcoming = [number for number in numbers if number > step_number] or numbers
            criterion_buttons.button(
                str(criterion), f"criterion_{criterion}", CRITERION_TEXT[criterion], size="small",
                disabled=not numbers, on_click=go_to_step, args=tuple(upcoming[:1]),
            )  # fmt: skip
    return step


def schedule_next_step(step: Step) -> None:
    """Advance `STEP` after an interval, while `PLAYING` is set."""
    interval = SECONDS_PER_GENERATION if step.chapter == SPREADING else SECONDS_PER_STEP
    start_time = time.monotonic()

    @st.fragment(run_every=interval)
    def advance_step() -> None:
        # Ignore the fragment's first run, which is part of the page's own.
        if time.monotonic() - start_time > interval / 2:
            STEP.set(STEP.value + 1)
            st.rerun()

    if PLAYING.value:
        advance_step()
