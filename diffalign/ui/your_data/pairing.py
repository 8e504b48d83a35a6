"""Choose the columns that the aligner compares, and point out those that are left unused.

Choices are stored by column name within a `scope`, which is one example or the user's uploads. They
therefore survive the replacement of a file, and one whose column is gone produces a warning.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from diffalign.aligners.inputs.observations import find_default_pairs
from diffalign.aligners.inputs.pairing import infer_pairs, is_identifier, suggest_pairs
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.model.spelling import NAME
from diffalign.risk.columns import build_inventory
from diffalign.ui.components.messages import escape_markdown
from diffalign.ui.controls import Control, declare_flag
from diffalign.ui.widgets import show_controlled_widget
from diffalign.ui.your_data.uploads import cache_in_session
from diffalign.ui.your_data.value_mapping import (
    MAX_MAPPED_VALUES,
    apply_mappings,
    find_mismatches,
    show_mismatch,
)
from diffalign.validation import format_labels

CONTACT_TIMES = declare_flag("contact_times", True)
WEIGHT_LABEL = "Weight · contact strength"
_SELECTBOX_OPTIONS: dict[str, Any] = {"width": 170, "placeholder": "not used", "required": False}


class ColumnPairing:
    """The default pairs of columns with the user's changes, and `network` with its values mapped.

    Parameters
    ----------
    cascade, network : the two graphs, as they were read.
    scope : the namespace of the user's choices.
    is_attack : take the defaults of the risk report, which pairs every column that it can.
    """

    def __init__(self, cascade: Cascade, network: Network, scope: str, *, is_attack: bool) -> None:
        self._cascade = cascade
        self._control: Control[dict[str, str | None]] = Control(f"pairs {scope}", {}, lambda _: {})
        self._columns = [name for name in cascade.attributes if name != cascade.time]
        choices = {n: other for n, other in self._control.value.items() if n in self._columns}
        self._stale = {
            n: other for n, other in choices.items() if other not in (None, *network.attributes)
        }
        self._choices = {name: other for name, other in choices.items() if name not in self._stale}
        self._inferred = cache_in_session(
            "inferred pairs",
            (cascade, network),
            lambda: infer_pairs(cascade, network, cascade.time),
        )
        # An inferred pair with no common value is excluded by default, until its values are mapped.
        mismatches = find_mismatches(cascade, network, self._apply_choices(self._inferred), scope)
        self.network = apply_mappings(network, mismatches)
        self._defaults = cache_in_session(
            "default pairs", (cascade, self.network, is_attack),
            lambda: build_inventory(self.network, cascade, None).pairs if is_attack
            else find_default_pairs(cascade, self.network),
        )  # fmt: skip
        self._pairs = self._apply_choices(self._defaults)
        self._mismatches = [
            each
            for each in mismatches
            if each.case_column in self._pairs or len(each.case_values) <= MAX_MAPPED_VALUES
        ]

    @property
    def attributes(self) -> dict[str, str] | None:
        """The option `attributes` of `align`, which is None unless the user changed a pair."""
        return None if self._pairs == self._defaults else self._pairs

    def show_selectors(self) -> None:
        """Show a select box of the network's columns for each of the cascade's."""
        for index, name in enumerate(self._columns if self.network.attributes else ()):
            if name != NAME:
                show_controlled_widget(
                    st.selectbox, f"pair_{index}", self._pairs.get(name),
                    partial(self._set_pair, name), f"Compare **{escape_markdown(name)}** with",
                    options=list(self.network.attributes), **_SELECTBOX_OPTIONS,
                )  # fmt: skip

    def show_warnings(self) -> bool:
        """Warn of columns and values that are unused because unpaired. Return whether any are."""
        graphs = self._cascade, self.network
        suggestions = cache_in_session(
            "suggested pairs", (*graphs, repr(self._pairs)),
            lambda: suggest_pairs(*graphs, self._pairs),
        )  # fmt: skip
        decided = {*self._pairs, *self._choices, *self._inferred}
        unpaired = [n for n in self._columns if n not in decided and not is_identifier(n)]
        used = {*self._pairs.values(), *self._inferred.values()}
        free = [n for n in self.network.attributes if n not in used and not is_identifier(n)]
        specific = [name for name in unpaired if name in self._stale or name in suggestions]
        for index, name in enumerate(specific):
            self._show_unpaired_column(index, name, suggestions.get(name))
        others = [name for name in unpaired if name not in specific]
        is_pairable = bool(others and (free or not self.network.attributes))
        if is_pairable and not free:
            _warn_unpaired(others, "The network has no columns. Upload them as **People**.")
        elif is_pairable:
            _warn_unpaired(
                others,
                f"The network has {escape_markdown(format_labels(free))}. If one means the same, "
                "choose it under **Compare … with**.",
            )
        for index, mismatch in enumerate(self._mismatches):
            show_mismatch(mismatch, index)
        return bool(
            specific or is_pairable or any(not each.is_resolved for each in self._mismatches)
        )

    def _show_unpaired_column(self, index: int, name: str, suggestion: str | None) -> None:
        sentences = []
        if name in self._stale:
            previous = escape_markdown(repr(self._stale[name]))
            sentences.append(f"You paired it with {previous}, which the network no longer has.")
        if suggestion is not None:
            sentences.append(
                f"Its values look like the network's **{escape_markdown(suggestion)}**."
            )
        elif self.network.attributes:
            sentences.append(f"Choose again under **Compare {escape_markdown(name)} with**.")
        with st.container(horizontal=True, vertical_alignment="center"):
            _warn_unpaired([name], " ".join(sentences))
            if suggestion is not None:
                st.button(
                    "Compare them", f"accept_pair_{index}", type="primary",
                    on_click=self._set_pair, args=(name, suggestion),
                )  # fmt: skip

    def _apply_choices(self, pairs: dict[str, str]) -> dict[str, str]:
        merged = pairs | self._choices
        names = self._cascade.attributes
        return {name: other for name in names if (other := merged.get(name)) is not None}

    def _set_pair(self, name: str, other: str | None) -> None:
        self._control.set(self._control.value | {name: other})


def select_edge_options(network: Network, scope: str) -> dict[str, Any]:
    """Show the controls of the network's edges, and return `weight` and `contact_time`."""
    help_text = "A column of the network's edges. Stronger contacts transmit more often."
    weight = _select_column("weight", WEIGHT_LABEL, network.edge_attributes, scope, help_text)
    uses_times = network.contacts is None or CONTACT_TIMES.show(st.toggle, "Use contact times")
    return {"weight": weight, "contact_time": None if uses_times else False}


def select_onset_column(cascade: Cascade, scope: str) -> Cascade:
    """If the reader found no onsets, offer the numeric attributes, and return the dated cascade."""
    if cascade.time or cascade.posts is not None:
        return cascade
    names = [name for name, column in cascade.attributes.items() if column.dtype != object]
    time = _select_column("onset", "Onset", names, scope, "When each case fell ill.")
    return cache_in_session("dated", (cascade, time), lambda: replace(cascade, time=time))


def _select_column(
    key: str, label: str, names: Iterable[str], scope: str, help_text: str
) -> str | None:
    options = list(names)
    control: Control[str | None] = Control(f"{key} {scope}", None, str)
    column = control.value if control.value in options else None
    if column != control.value:
        previous = escape_markdown(repr(control.value))
        st.warning(f"The {key} {previous} is no longer available.", width=260)
    if options:
        show_controlled_widget(
            st.selectbox, key, column, control.set, label, options=options, help=help_text,
            **_SELECTBOX_OPTIONS,
        )  # fmt: skip
    return column


def _warn_unpaired(names: list[str], advice: str) -> None:
    columns, verb = escape_markdown(format_labels(names)), "is" if len(names) == 1 else "are"
    st.warning(f"**The cascade's {columns} {verb} not used.** {advice}", icon=":material/link_off:")
