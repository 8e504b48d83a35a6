"""Explore: one cascade, aligned, beside the theory."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from diffalign.aligners.methods import Method
from diffalign.ui.components.inspector import (
    PARTNER,
    VERTEX,
    get_selected_vertex,
    inspect_vertex,
    show_clickable_tree,
    show_next_vertex_buttons,
    show_selection_notice,
)
from diffalign.ui.components.messages import escape_markdown, show_input_errors, show_suggestion
from diffalign.ui.components.sidebar import show_new_draw_button, sidebar
from diffalign.ui.controls import Control, declare_choice, declare_flag
from diffalign.ui.execution.background import stop_session_tasks
from diffalign.ui.execution.prefetch import claim_prefetched_run, prefetch_runs
from diffalign.ui.execution.runs import (
    AlignedRun,
    get_aligned_run,
    get_run_parameters,
    may_need_compiling,
)
from diffalign.ui.explore.downloads import show_export_button, show_lesson_button
from diffalign.ui.explore.history import (
    LAYOUT,
    get_reference_layout,
    list_likely_settings,
    record_settings,
)
from diffalign.ui.explore.presets import show_preset_picker
from diffalign.ui.explore.rates_panel import (
    POWER,
    TRIALS,
    show_bound_placeholder,
    show_more_trials_button,
    show_power_toggle,
    show_rates_chart,
)
from diffalign.ui.explore.run_report import show_conditions, show_counts, show_notes, show_verdict
from diffalign.ui.explore.scrub_panel import SCRUB, show_scrub_panel, show_scrub_picker
from diffalign.ui.explore.upper_bound import (
    SHOW_BOUND,
    SHOW_TWINS,
    count_twins,
    describe_twins,
    show_bound_toggle,
)
from diffalign.ui.method_registry import get_registered_methods
from diffalign.ui.state.settings import Settings
from diffalign.ui.state.store import change_settings, get_current_settings

PANELS = {"rates": "Rates by depth", "inspect": "Inspect a vertex"}
PANEL = declare_choice("panel", PANELS)
COMPARE, SHADE, SUBTREE, TIME_AXIS = map(declare_flag, ["compare", "shade", "subtree", "time_axis"])
METHODS_PER_ROW = 3
TREE_HEIGHT = 470
SMALL_TREE: dict[str, Any] = {"height": 310, "max_marks": 400}
# Columns wrap before a tree's marks or its legend would be squeezed.
STYLE = """<style>
.st-key-panels [data-testid="stColumn"] { min-width: min(100%, 300px); }
.st-key-methods [data-testid="stColumn"] { min-width: min(100%, 270px); }
</style>"""


def open_inspector() -> None:
    PANEL.set("inspect")


def get_run_with_progress(settings: Settings, name: str = "bound") -> AlignedRun | None:
    """Return the run, showing p_d as a placeholder while the method compiles.

    Call it in a container of its own, so that the charts below are not remounted.
    """
    placeholder = st.empty()
    with show_input_errors(stop=False, greek=True), placeholder.container():
        progress = st.container()
        if may_need_compiling(settings):
            show_bound_placeholder(settings, name)
        with progress:
            aligned = get_aligned_run(settings)
        if aligned:
            placeholder.empty()
        return aligned
    return None


def show_single_method(settings: Settings, aligned: AlignedRun) -> None:
    result, truth, score = aligned.result, aligned.run.truth, aligned.score
    selected, parameters = get_selected_vertex(result), get_run_parameters(settings)
    has_onsets, has_probabilities = (
        result.cascade.time is not None,
        settings.aligner.gives_probabilities,
    )
    top = selected if SUBTREE.value else None
    time_axis = has_onsets and TIME_AXIS.value
    show_twins = SHOW_TWINS.value and not time_axis
    orbit_sizes = count_twins(settings, result.cascade) if show_twins else None
    left, right = st.container(key="panels").columns(2, gap="medium")
    with left:
        show_clickable_tree(
            result, truth, on_select=open_inspector, score=score, height=TREE_HEIGHT,
            parameters=parameters, shade=SHADE.value, top=top, time_axis=time_axis,
            highlighted=None if orbit_sizes is None else orbit_sizes > 1,
            reference=get_reference_layout(settings, TREE_HEIGHT) if top is None else None,
        )  # fmt: skip
    with right, st.container(gap="xsmall"):
        # Beside the tree, since above it a longer sentence would move every vertex.
        show_verdict(settings, aligned)
        panel = PANEL.show(
            st.segmented_control, "Panel", format_func=PANELS.get, width="stretch", size="small",
            label_visibility="collapsed",
        )  # fmt: skip
        if panel == "inspect":
            with st.container(horizontal=True, gap="xsmall"):
                show_next_vertex_buttons(result, score)
            inspect_vertex(result, selected or 0, truth, height=270, parameters=parameters)
        else:
            with st.container():  # A fixed slot, so that the chart below is not remounted.
                show_selection_notice(result)
            show_counts(score)
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                show_more_trials_button([aligned])
                show_bound_toggle(aligned.run)
                with_power = show_power_toggle(settings)
            show_rates_chart(settings, aligned, with_power=with_power)
    with left, st.container(horizontal=True):
        SHADE.show(
            st.toggle, "Shade by probability", disabled=not has_probabilities,
            help=None if has_probabilities else
            f"{escape_markdown(settings.method)} gives no probabilities.",
        )  # fmt: skip
        SHOW_TWINS.show(
            st.toggle, "Mark twins", disabled=time_axis,
            help="The vertices that no method could tell apart.",
        )  # fmt: skip
        if selected is not None:
            SUBTREE.show(st.toggle, "Only the selected subtree")
        if has_onsets:
            TIME_AXIS.show(st.toggle, "Time axis")
    if orbit_sizes is not None:
        left.caption(describe_twins(orbit_sizes[: result.attempted], selected))
    st.space("small")
    show_notes(aligned)


def show_comparison(settings: Settings) -> None:
    methods, runs = list(get_registered_methods().values()), []
    columns: dict[Method, DeltaGenerator] = {}
    header = st.container(horizontal=True, vertical_alignment="center")
    st.space("small")
    with st.container(key="methods"):
        for first in range(0, len(methods), METHODS_PER_ROW):
            columns |= dict(zip(methods[first:], st.columns(METHODS_PER_ROW), strict=False))
    for method, column in columns.items():
        column.markdown(
            f"**{escape_markdown(method)}**  \n:small[:gray[{escape_markdown(method.summary)}]]"
        )
    # The exact method is the slowest, and a user's may be, so the others do not wait for them.
    for method in sorted(methods, key=lambda method: (not method.built_in, method.as_published)):
        method_settings, index = replace(settings, method=method.name), methods.index(method)
        with columns[method]:
            with st.container(gap=None):
                aligned = get_run_with_progress(method_settings, f"bound_{index}")
            if aligned:
                runs.append(aligned)
                show_clickable_tree(
                    aligned.result, aligned.run.truth, name=f"tree_{index}", score=aligned.score,
                    **SMALL_TREE, parameters=get_run_parameters(method_settings),
                    on_select=partial(inspect_with_method, method.name),
                    reference=get_reference_layout(settings, **SMALL_TREE),
                )  # fmt: skip
                show_counts(aligned.score)
                show_rates_chart(method_settings, aligned, f"rates_{index}")
                show_verdict(method_settings, aligned)
                show_export_button(method_settings, aligned)
    with header:
        if runs:
            show_more_trials_button(runs)
            show_bound_toggle(runs[0].run)
        st.caption(
            "Every method sees the same cascades. Those with a d_max stop one generation below it, "
            "and the others attempt every vertex, so compare the counts above the trees too.",
            width=550,
        )


def inspect_with_method(method: str) -> None:
    """Leave the comparison, and inspect the clicked vertex under `method`."""
    COMPARE.set(False)
    change_settings(method=method)
    open_inspector()


stop_session_tasks()
previous_settings = record_settings(get_current_settings())
st.html(STYLE)
row = partial(st.container, horizontal=True, vertical_alignment="center", gap="xsmall")
with st.container(gap="xsmall"):
    with row(horizontal_alignment="distribute"):
        st.title("Who is who in a cascade?", anchor=False, width="content")
        with row(width="content"):
            scrub_parameter = show_scrub_picker(on_change=lambda: COMPARE.set(False))
    st.markdown(
        "A cascade leaves a nameless tree of who passed it to whom. Can we find each vertex in a "
        "similar network, from **shape alone**?"
    )
    with row(horizontal_alignment="distribute"):
        preset = show_preset_picker(get_current_settings())
        with row(width="content"):
            compare = COMPARE.show(st.toggle, "Compare methods", on_change=lambda: SCRUB.set(None))
            show_new_draw_button("draw_again")
    if preset:
        st.caption(f":material/visibility: **Notice.** {preset.notice}")
    else:
        show_suggestion(
            "Click a vertex to see why it fared as it did. **Scrub** s, and matches fade."
        )
link_controls: list[Control[Any]] = [
    COMPARE, SCRUB, PANEL, VERTEX, PARTNER, SHADE, SUBTREE, TIME_AXIS, POWER, TRIALS, SHOW_BOUND,
    SHOW_TWINS, LAYOUT,
]  # fmt: skip
settings = sidebar(controls=link_controls, all_methods=compare)

claim_prefetched_run(settings)
aligned = None
with st.container(gap=None):
    if compare:
        show_comparison(settings)
    else:
        with st.container(gap=None):
            aligned = get_run_with_progress(settings)
        if aligned and scrub_parameter:
            with show_input_errors(stop=False, greek=True):
                show_scrub_panel(settings, aligned, scrub_parameter)
        elif aligned:
            show_single_method(settings, aligned)
downloads = st.container(horizontal=True)
show_conditions(settings)
with downloads:
    if aligned:
        show_export_button(settings, aligned)
    show_lesson_button(settings)
if aligned and not scrub_parameter:
    prefetch_runs(list_likely_settings(settings, previous_settings), aligned)
