"""Parse a session's files with the reading options and column roles that the user chose."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from diffalign.io.hints import restate_for_page
from diffalign.io.readers.cascades import read_cascade
from diffalign.io.readers.matches import read_matches
from diffalign.io.readers.networks import read_network
from diffalign.io.readers.people import add_people
from diffalign.io.readers.previews import Preview, preview
from diffalign.ui.components.messages import escape_markdown
from diffalign.ui.controls import Control, declare_choice, declare_flag, declare_text, make_optional
from diffalign.ui.your_data.uploads import MATCH_KINDS, TABLE_KINDS, File, cache_in_session
from diffalign.validation import InputError

PREVIEW_ROW_COUNT = 4
HEADERS = {"a header": True, "data": False}
DATE_ORDERS = {"day first": True, "month first": False}
KEEP_FIRST, KEEP_FIRST_LABEL = declare_flag("keep_first"), "Keep each case's first infector"
DATE_ORDER = {
    kind: make_optional(declare_choice(f"{kind}_date_order", DATE_ORDERS)) for kind in TABLE_KINDS
}


def format_message(message: object) -> str:
    """Return a library's error or note as Markdown that names only the page's controls."""
    return escape_markdown(restate_for_page(str(message)))


def show_reading_options() -> dict[str, dict[str, Any]]:
    """Show the readers' options, and return each reader's keywords by kind of file."""
    options: dict[str, dict[str, Any]] = {}
    with st.expander("Reading options"):
        for kind in TABLE_KINDS:
            st.markdown(f"**{kind.capitalize()}**")
            left, right = st.columns(2)
            first_row = make_optional(declare_choice(f"{kind}_header", HEADERS))
            header = first_row.show(left.selectbox, "First row", placeholder="auto")
            sheet = declare_text(f"{kind}_sheet").show(right.text_input, "Sheet")
            date_order = DATE_ORDER[kind].show(st.selectbox, "Dates", placeholder="auto")
            options[kind] = {
                "header": header and HEADERS[header],
                "sheet": sheet or None,
                "day_first": date_order and DATE_ORDERS[date_order],
            }
            if kind == "cascade":
                options[kind]["keep_first"] = KEEP_FIRST.show(st.checkbox, KEEP_FIRST_LABEL)
    return options


class ParsedFiles:
    """The `values`, `notes` and `errors` of a session's files, each by kind of file.

    An error in one file does not stop the others, so that every file can be previewed.
    `values["network"]` includes the attributes from the people file.
    """

    def __init__(self, files: Mapping[str, File], options: Mapping[str, dict[str, Any]]) -> None:
        self.files, self._options = files, options
        self.values: dict[str, Any] = {}
        self.errors: dict[str, InputError] = {}
        self.notes: dict[str, tuple[str, ...]] = {}
        cascade = self._parse_file("cascade", read_cascade)
        network = self._network_without_people = self._parse_file("network", read_network)
        if network is None:
            return
        with_people = self._parse_file("people", partial(add_people, network), network)
        if with_people is not None:
            self.values["network"] = with_people
            self.notes["people"] = with_people.notes[len(network.notes) :]
        if cascade is not None:
            for kind in MATCH_KINDS:
                reader = partial(read_matches, cascade=cascade, network=network)
                self._parse_file(kind, partial(reader, known=kind == "known"), cascade, network)

    def get_role_control(self, kind: str) -> Control[dict[str, str]]:
        """Return the control of the user's roles, which is specific to a file, header and sheet."""
        layout = [self._options.get(kind, {}).get(name) for name in ("header", "sheet")]
        return Control(f"roles {kind} {self.files[kind].identity} {layout}", {}, lambda _: {})

    def get_preview(self, kind: str) -> Preview | InputError | None:
        """Return the file's first rows and roles, or None for a graph file."""
        graph = self._network_without_people if kind == "people" else None
        schema = "matches" if kind in MATCH_KINDS else kind
        reader = partial(preview, kind=schema, rows=PREVIEW_ROW_COUNT, of=graph)
        return self._call_reader(f"{kind} preview", kind, reader, graph)

    def _parse_file(self, kind: str, reader: Callable[..., Any], *dependencies: object) -> Any:
        if kind not in self.files:
            return None
        value = self._call_reader(kind, kind, reader, *dependencies)
        if isinstance(value, InputError):
            self.errors[kind] = value
            return None
        self.values[kind], self.notes[kind] = value, tuple(value.notes)
        return value

    def _call_reader[Result](
        self, slot: str, kind: str, reader: Callable[..., Result], *dependencies: object
    ) -> Result | InputError:
        file = self.files[kind]
        keywords = {
            **self._options.get(kind, {}),
            "roles": self.get_role_control(kind).value or None,
        }

        def read_file() -> Result | InputError:
            with st.spinner(f"Reading {escape_markdown(file.name)}"):
                try:
                    return reader(file.open(), **keywords)
                except InputError as error:
                    # The traceback would keep the whole parsed table alive.
                    return error.with_traceback(None)

        # The list lets a result of None be cached.
        key = (file, repr(keywords), *dependencies)
        return cache_in_session(slot, key, lambda: [read_file()])[0]
