"""Let the user map the values that two paired columns spell differently, such as F and weiblich."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from diffalign.aligners.inputs.pairing import find_unmatched_values, is_identifier
from diffalign.aligners.inputs.value_codes import encode_values
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.ui.components.messages import escape_markdown
from diffalign.ui.controls import Control
from diffalign.ui.widgets import show_controlled_widget
from diffalign.ui.your_data.uploads import cache_in_session
from diffalign.validation import format_labels

# The most frequent values get a select box each, with the most frequent options.
MAX_MAPPED_VALUES, MAX_OPTIONS = 12, 500


@dataclass(frozen=True)
class ValueMismatch:
    """The values of two paired columns that have no counterpart, most frequent first."""

    case_column: str
    vertex_column: str
    case_values: list[str]
    vertex_values: list[str]
    scope: str

    @property
    def control(self) -> Control[dict[str, str | None]]:
        """The user's choices, as cascade value → network value."""
        name = f"values {self.scope} {[self.case_column, self.vertex_column]}"
        return Control(name, {}, lambda _: {})

    @property
    def mapping(self) -> dict[str, str]:
        """The choices whose values are still in the files."""
        return {
            case_value: vertex_value
            for case_value, vertex_value in self.control.value.items()
            if vertex_value in self.vertex_values and case_value in self.case_values
        }

    @property
    def is_resolved(self) -> bool:
        """Whether one side has no unmapped value left."""
        return len(self.mapping) == min(len(self.case_values), len(self.vertex_values))


def find_mismatches(
    cascade: Cascade, network: Network, pairs: Mapping[str, str], scope: str
) -> list[ValueMismatch]:
    """Return a mismatch for each of `pairs` in which both columns have unmatched values."""

    def compare_columns() -> list[ValueMismatch]:
        mismatches = [
            ValueMismatch(name, other, *find_unmatched_values(cascade, network, name, other), scope)
            for name, other in pairs.items()
            if not is_identifier(name)
        ]
        return [each for each in mismatches if each.case_values and each.vertex_values]

    return cache_in_session("mismatches", (cascade, network, repr(pairs), scope), compare_columns)


def apply_mappings(network: Network, mismatches: list[ValueMismatch]) -> Network:
    """Return `network` with its mapped values replaced by the cascade's.

    The cascade is left unchanged, so that a release keeps the user's own values.
    """
    mappings = {each.vertex_column: each.mapping for each in mismatches if each.mapping}
    if not mappings:
        return network

    def recode_network() -> Network:
        columns = {
            name: _recode_column(network.attributes[name], mappings[name]) for name in mappings
        }
        return replace(network, attributes={**network.attributes, **columns})

    return cache_in_session("recoded network", (network, repr(mappings)), recode_network)


def show_mismatch(mismatch: ValueMismatch, index: int) -> None:
    """Name the values that have no counterpart, and show a select box for each of the cascade's."""
    control, mapping = mismatch.control, mismatch.mapping
    column = f"**{escape_markdown(mismatch.case_column)}**"
    free_values = [value for value in mismatch.vertex_values if value not in mapping.values()]

    def map_value(case_value: str, vertex_value: str | None) -> None:
        control.set(control.value | {case_value: vertex_value})

    if not mismatch.is_resolved:
        unmapped = [value for value in mismatch.case_values if value not in mapping]
        st.warning(
            f"In {column}, only the cascade has {escape_markdown(format_labels(unmapped, 4))}, and "
            f"only the network has {escape_markdown(format_labels(free_values, 4))}. If any mean "
            "the same, say so here.",
            icon=":material/translate:",
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for value_index, value in enumerate(mismatch.case_values[:MAX_MAPPED_VALUES]):
            selected = [mapping[value]] if value in mapping else []
            show_controlled_widget(
                st.selectbox, f"value_{index}_{value_index}", mapping.get(value),
                partial(map_value, value), f"{column} {escape_markdown(repr(value))} means",
                options=[*selected, *free_values[:MAX_OPTIONS]], width=160, required=False,
                placeholder="none of these",
            )  # fmt: skip


def _recode_column(column: np.ndarray, mapping: Mapping[str, str]) -> np.ndarray:
    """Return `column` as objects, with every spelling of a mapped value replaced."""
    codes, distinct_values = pd.factorize(column)
    recoded = np.array([*distinct_values.tolist(), None], dtype=object)
    encoded = encode_values(np.array(list(mapping.values()), dtype=object), recoded)
    for case_value, code in zip(mapping, encoded.case_codes, strict=True):
        recoded[encoded.vertex_codes == code] = case_value
    return recoded[codes]
