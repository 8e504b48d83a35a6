"""Show how each file was read: its status, its errors, its first rows and its columns' roles."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from diffalign.formatting import format_count
from diffalign.io.hints import DAY_FIRST_HINT, KEEP_FIRST_HINT
from diffalign.io.readers.previews import Preview
from diffalign.io.tables.roles import REPEATABLE_ROLES
from diffalign.model.cascade import Cascade
from diffalign.model.columns import take_rows
from diffalign.model.network import Network
from diffalign.ui.components.messages import escape_markdown
from diffalign.ui.controls import Control
from diffalign.ui.widgets import show_controlled_widget
from diffalign.ui.your_data.reading import (
    DATE_ORDER,
    KEEP_FIRST,
    KEEP_FIRST_LABEL,
    PREVIEW_ROW_COUNT,
    ParsedFiles,
    format_message,
)
from diffalign.ui.your_data.uploads import UPLOADS

MAX_ROLES_WITHOUT_SCROLLING = 7


def show_file_errors(parsed: ParsedFiles, placeholders: Mapping[str, DeltaGenerator]) -> None:
    """Show each error with the control that resolves it, and mark the file's uploader."""
    for kind, error in parsed.errors.items():
        placeholders[kind].badge("Not accepted", icon=":material/block:", color="red")
        st.error(format_message(error), icon=":material/block:")
        if KEEP_FIRST_HINT in str(error):
            KEEP_FIRST.show(st.checkbox, KEEP_FIRST_LABEL, key="keep_first_at_error")
        if DAY_FIRST_HINT in str(error):
            DATE_ORDER[kind].show(st.segmented_control, "Dates", key=f"{kind}_date_order_at_error")


def show_file_summary(parsed: ParsedFiles) -> None:
    """Show one line on the cascade and the network, and a warning if onsets could not be read."""
    cascade, network = parsed.values.get("cascade"), parsed.values["network"]
    parts = [] if cascade is None else [f"**Cascade:** {_describe_cascade(cascade)}."]
    parts.append(f"**Network:** {_describe_network(network)}.")
    st.markdown(" ".join([*parts, "Check **What was read**, below the result."]))
    if cascade is None or cascade.post_forest.time:
        return
    table = parsed.get_preview("cascade")
    for column, role in table.roles.items() if isinstance(table, Preview) else ():
        if role == "onset":
            notes = [note for note in parsed.notes["cascade"] if f"column {column!r}" in note]
            message = " ".join(notes) or f"The onsets in column {column!r} are not used."
            st.warning(format_message(message), icon=":material/event_busy:")


def show_file_previews(parsed: ParsedFiles, *, expanded: bool) -> None:
    """Show “What was read”: the notes, the first rows and the roles of each parsed file."""
    with st.expander("What was read", expanded=expanded, icon=":material/fact_check:"):
        # Rejected files come first, so that their roles are next to the error.
        for kind in sorted(UPLOADS, key=lambda kind: kind not in parsed.errors):
            if kind in parsed.notes or kind in parsed.errors:
                _show_preview(parsed, kind)


def _describe_cascade(cascade: Cascade) -> str:
    text, onset_name = format_count(len(cascade), "case"), cascade.post_forest.time
    if cascade.posts is not None:
        text += f" in {format_count(len(cascade.posts.tree_labels), 'tree')}"
    onsets = f"onsets from {escape_markdown(repr(onset_name))}" if onset_name else "no onsets"
    return f"{text}, with {onsets}"


def _describe_network(network: Network) -> str:
    people = format_count(len(network), "person", "people")
    text = f"{people} and {format_count(network.edge_count, 'edge')}"
    if network.contacts is not None:
        text += f", with {format_count(len(network.contacts), 'contact time')}"
    return text


def _show_preview(parsed: ParsedFiles, kind: str) -> None:
    name = parsed.files[kind].name
    notes = " ".join(parsed.notes.get(kind, ())).removeprefix(f"{name}: ")
    status = ":red-badge[not accepted]" if kind in parsed.errors else format_message(notes)
    st.markdown(f"**{kind.capitalize()}**, from {escape_markdown(name)}. {status}")
    table = parsed.get_preview(kind)
    if isinstance(table, Preview):
        left, right = st.columns([1.6, 1])
        with left:
            _show_roles(kind, table, parsed.get_role_control(kind))
        right.dataframe(table.rows, row_height=28, placeholder="")
        if table.ambiguous_dates and kind in DATE_ORDER and kind not in parsed.errors:
            DATE_ORDER[kind].show(
                st.segmented_control, "These dates can be read two ways",
                key=f"{kind}_date_order_in_preview", size="small",
            )  # fmt: skip
    elif table is None and kind in parsed.values:
        st.dataframe(_build_vertex_preview(parsed.values[kind]), row_height=28, placeholder="")


def _show_roles(kind: str, table: Preview, control: Control[dict[str, str]]) -> None:
    def assign_role(column: str, role: str) -> None:
        retained = {
            name: previous_role
            for name, previous_role in control.value.items()
            if previous_role != role or role in REPEATABLE_ROLES
        }
        control.set(retained | {column: role})

    needs_scrolling = len(table.roles) > MAX_ROLES_WITHOUT_SCROLLING
    with st.container(gap="xxsmall", height=280 if needs_scrolling else "content", border=False):
        for index, (column, role) in enumerate(table.roles.items()):
            with st.container(horizontal=True, vertical_alignment="center", gap="xxsmall"):
                st.markdown(f":small[**{escape_markdown(column)}**]", width=90)
                show_controlled_widget(
                    st.segmented_control, f"role_{kind}_{index}", role,
                    partial(assign_role, column), f"The role of {escape_markdown(column)}",
                    options=table.choices, required=True, size="small", wrap=True,
                    label_visibility="collapsed",
                )  # fmt: skip
        if control.value:
            st.button(
                "Undo my changes", f"undo_{kind}", type="tertiary", on_click=control.set,
                args=({},), icon=":material/undo:",
            )  # fmt: skip


def _build_vertex_preview(graph: Cascade | Network) -> pd.DataFrame:
    """Return the first vertices of a graph file, which has no rows or roles."""
    ids = pd.Index(map(str, graph.labels[:PREVIEW_ROW_COUNT]), name="id")
    rows = pd.DataFrame(take_rows(graph.attributes, slice(PREVIEW_ROW_COUNT)), ids)
    return rows.astype({name: "str" for name in rows if rows[name].dtype == object})
