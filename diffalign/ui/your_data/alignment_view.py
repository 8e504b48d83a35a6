"""Align a user's files and show the matches. No user data enters a shared cache."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from diffalign.aligners.api import estimate_cost
from diffalign.aligners.methods import POSTERIOR
from diffalign.compute.progress import Progress
from diffalign.model.posts import Posts
from diffalign.plots.forest import build_forest_figure
from diffalign.reports.alignment import AlignmentReport, align_and_report
from diffalign.reports.alignment_page import render_alignment_page
from diffalign.ui.components.charts import show_chart
from diffalign.ui.components.inspector import (
    PANEL_KEY,
    get_selected_vertex,
    inspect_vertex,
    select_vertex,
    show_clickable_tree,
)
from diffalign.ui.components.messages import escape_markdown
from diffalign.ui.controls import Control, declare_choice, declare_flag, declare_integer
from diffalign.ui.execution.progress import compile_method, run_with_progress
from diffalign.ui.execution.runs import acquire_memory_lock
from diffalign.ui.widgets import show_controlled_widget
from diffalign.ui.your_data.reading import format_message
from diffalign.ui.your_data.uploads import cache_in_session

MAX_TABLE_ROWS, TREES_PER_PAGE, TREE_HEIGHT = 5000, 20, 410
NEGLIGIBLE_MATCH_RATE = 0.02
TABLE, INSPECT = "Matches", "Inspect a case"
PANEL = declare_choice("panel", [TABLE, INSPECT])
TIME_AXIS = declare_flag("time_axis")
TREE_PAGE = declare_integer("tree_page", 1, 1, 10**6)
SELECTED_TREES_ONLY = declare_flag("selected_trees")
MATCH_CONTROLS: list[Control[Any]] = [PANEL, TIME_AXIS, TREE_PAGE]


def align_files(inputs: Mapping[str, Any], options: dict[str, Any]) -> AlignmentReport | None:
    """Align the parsed `inputs`. Return None if the job is cancelled or awaits confirmation."""
    cascade, network, known, truth = map(inputs.get, ("cascade", "network", "known", "truth"))
    job = (cascade, network, tuple((known or {}).items()), repr(options))

    def compute_report() -> AlignmentReport | None:
        compile_method(POSTERIOR)
        cost = estimate_cost(cascade, network, known=known, **options)

        def run_alignment(progress: Progress) -> AlignmentReport:
            with acquire_memory_lock(cost.bytes, progress):
                return align_and_report(
                    inputs["cascade"], inputs["network"], known=known, progress=progress, **options
                )

        return run_with_progress(run_alignment, "Aligning", job=hash(job), seconds=cost.seconds)

    report = cache_in_session("report", job, compute_report)
    # `truth` affects only the score, so changing it does not repeat the alignment.
    return report and cache_in_session(
        "scored", (report, truth), lambda: replace(report, truth=truth)
    )


def show_report(report: AlignmentReport, *, has_unused_data: bool) -> None:
    """Show the summary, the tree and the matches.

    `has_unused_data` says that a warning on an unpaired column or value is displayed above.
    """
    result = report.result
    headline, *details = map(escape_markdown, report.get_summary())
    st.markdown(" ".join([f"**{headline}**", *details]))
    # The method's own notes are prominent, and the notes on its inputs go in the caption.
    prominent_notes = [note for note in result.notes if note not in result.problem.observed.notes]
    new_match_count = report.match_count - len(result.problem.known)
    if has_unused_data and new_match_count <= NEGLIGIBLE_MATCH_RATE * len(result.cascade):
        # The method cannot see the unused data, so its own diagnosis would mislead.
        prominent_notes = []
        st.info("Start with the warning above: data that is not compared cannot identify anyone.")
    for note in prominent_notes:
        st.info(format_message(note), icon=":material/info:")
    if report.early_onset_note:
        st.warning(escape_markdown(report.early_onset_note), icon=":material/event_busy:")

    left, right = st.columns([1, 1.1], gap="medium")
    with left:
        time_axis = False
        if result.cascade.posts is not None:
            _show_forest(report, result.cascade.posts)
        else:
            time_axis = bool(result.cascade.time) and TIME_AXIS.show(st.toggle, "Time axis")
            show_clickable_tree(
                result, report.truth, name="own_tree", on_select=lambda: PANEL.set(INSPECT),
                score=report.score, height=TREE_HEIGHT, time_axis=time_axis, names=time_axis,
            )  # fmt: skip
    with right:
        panel = PANEL.show(
            st.segmented_control, "Panel", width="stretch", size="small",
            label_visibility="collapsed",
        )  # fmt: skip
        if panel == INSPECT:
            _show_inspector(report)
        else:
            _show_match_table(report, time_axis)
    st.caption(" ".join(format_message(n) for n in report.notes if n not in prominent_notes))


def show_download_buttons(downloads: Mapping[str, tuple[str, Callable[[], bytes]]]) -> None:
    """Show a button for each label → (file name, function that returns the contents)."""
    with st.container(horizontal=True):
        for label, (name, contents) in downloads.items():
            st.download_button(label, contents, name, on_click="ignore", icon=":material/download:")


def _show_forest(report: AlignmentReport, posts: Posts) -> None:
    """Show one page of a union's trees: of all of them, or of those with the selected case."""
    result = report.result
    selected, trees = get_selected_vertex(result), np.arange(len(posts.tree_labels))

    def handle_click(point: dict[str, Any]) -> None:
        select_vertex(result, point["customdata"])
        PANEL.set(INSPECT)

    def build_table() -> pd.DataFrame:
        labels = np.array([*map(str, result.cascade.labels), None], dtype=object)
        return pd.DataFrame({
            "cascade": [posts.tree_labels[index] for index in posts.tree.tolist()],
            "case": labels[posts.case],
            "infector": labels[np.append(posts.case, -1)[posts.parent]],
        }).iloc[np.argsort(posts.tree, kind="stable")]  # fmt: skip

    with st.container(horizontal=True, vertical_alignment="bottom"):
        pager = st.container(width="content")
        label = "Only the selected case's trees"
        if SELECTED_TREES_ONLY.show(st.toggle, label, disabled=selected is None):
            trees = trees if selected is None else np.unique(posts.tree[posts.case == selected])
    page_count = -(-len(trees) // TREES_PER_PAGE)
    page = min(TREE_PAGE.value, page_count)
    show_controlled_widget(
        pager.number_input, "tree_page", page, TREE_PAGE.set, f"Page (1 to {page_count:,})",
        min_value=1, max_value=page_count, width=140,
    )  # fmt: skip
    figure = build_forest_figure(
        result, report.truth, trees=trees[(page - 1) * TREES_PER_PAGE :][:TREES_PER_PAGE].tolist(),
        selected=selected, score=report.score, height=TREE_HEIGHT,
    )  # fmt: skip
    alt = "Each cascade as a small tree, coloured by the result for each of its cases."
    show_chart(figure, "own_tree", build_table, alt=alt, on_click=handle_click, scroll_to=PANEL_KEY)


def _show_inspector(report: AlignmentReport) -> None:
    result = report.result
    # A form submits every time, while a bare text input ignores an unchanged value.
    with st.form("search", border=False), st.container(horizontal=True, wrap=False):
        label = st.text_input(
            "Case", placeholder="A case's id, or click the tree", label_visibility="collapsed"
        ).strip()
        is_submitted = st.form_submit_button("Find")
    if is_submitted and label in result.cascade.position:
        select_vertex(result, result.cascade.position[label])
        st.rerun()  # The tree was drawn before the selection changed.
    if is_submitted and label:
        st.caption(f"There is no case {escape_markdown(repr(label))}.")
    selected = get_selected_vertex(result)
    u = report.index_case if selected is None else selected
    inspect_vertex(result, u, report.truth, height=250)


def _show_match_table(report: AlignmentReport, time_axis: bool) -> None:
    table = report.to_flat_table(MAX_TABLE_ROWS)
    leading_columns = ["case", "case_name", "match", "match_name", "probability", "status", "flag"]
    present_columns = [name for name in leading_columns if name in table]
    st.dataframe(
        table, hide_index=True, height=370, placeholder="",
        column_order=[*present_columns, *table.columns.drop(present_columns)],
        column_config={
            "probability": st.column_config.ProgressColumn(
                format="%.2f", min_value=0, max_value=1, width=110, color="blue",
                help="The chance that the best guess is right, whether or not it was accepted.",
            ),
            "case_name": "its name",
            "match_name": "name",
            "best": "best guess",
            "best_name": "guess's name",
            "runners_up": "runners-up",
        },
    )  # fmt: skip
    show_download_buttons(
        {
            "CSV": ("matches.csv", report.to_csv),
            "JSON": ("matches.json", report.to_json),
            "Tree as a page": (
                "tree.html",
                lambda: render_alignment_page(report, time_axis=time_axis),
            ),
        }
    )
    if len(table) < len(report.result.cascade):
        st.caption(
            f"The table shows the first {MAX_TABLE_ROWS:,} cases. The downloads have them all."
        )
