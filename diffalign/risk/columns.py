"""The columns that a release would contain and an attacker could look up."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from diffalign.aligners.inputs.pairing import (
    encode_pair,
    infer_pairs,
    is_category,
    is_identifier,
    resolve_column_name,
    resolve_pairs,
    suggest_pairs,
)
from diffalign.model.cascade import Cascade
from diffalign.model.columns import build_column
from diffalign.model.network import Network
from diffalign.model.spelling import NAME
from diffalign.risk.bands import Intervals

type Attributes = Iterable[str] | Mapping[str, str] | None

# A column is a direct identifier if more than this share of the people have a unique value.
MAX_UNIQUE_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class SharedColumn:
    """A column that is released and that the attacker also holds.

    Attributes
    ----------
    network_name : str
        Its name in the network.
    person_values : numpy.ndarray
        By network position, the value that would be released if that person were a case.
    case_values : numpy.ndarray
        By cascade position. It is empty without a real cascade.
    """

    network_name: str
    person_values: np.ndarray
    case_values: np.ndarray

    @cached_property
    def unique_share(self) -> float:
        """The share of the people whose value nobody else has."""
        group = group_rows([self.person_values], len(self.person_values))
        return float((np.bincount(group)[group] == 1).mean())

    @property
    def is_identifying(self) -> bool:
        """Whether the column alone identifies most people."""
        return self.unique_share > MAX_UNIQUE_SHARE

    @cached_property
    def intervals(self) -> Intervals | None:
        """The people's values followed by the cases', or None if the column is not ordinal."""
        if is_category(self.network_name) or is_identifier(self.network_name):
            return None
        sides = self.person_values, self.case_values
        if sides[0].dtype == sides[1].dtype:
            return Intervals.from_column(np.concatenate(sides))
        return Intervals.from_column(build_column([*sides[0].tolist(), *sides[1].tolist()]))

    @cached_property
    def band_widths(self) -> dict[float, int]:
        """Width → band count, for each width that generalises the column."""
        return self.intervals.list_widths() if self.intervals else {}

    def to_bands(self, width: float) -> Self:
        """Return the column in bands of `width`. It must have `intervals`."""
        assert self.intervals is not None
        people, cases = np.split(self.intervals.label_bands(width), [len(self.person_values)])
        return replace(self, person_values=people, case_values=cases)


@dataclass(frozen=True, eq=False)
class ColumnInventory:
    """Every column of the files, in exactly one field, so that none is ignored silently.

    Attributes
    ----------
    shared : dict of str to SharedColumn
        The columns that the attacker uses, by their name in the release.
    cascade_only, network_only : tuple of str
        The other columns of each side, apart from the cascade's onsets.
    is_explicit : bool
        Whether the user selected the columns, and all of those could be compared.
    """

    shared: dict[str, SharedColumn]
    cascade_only: tuple[str, ...]
    network_only: tuple[str, ...]
    is_explicit: bool

    @property
    def pairs(self) -> dict[str, str]:
        """Cascade column → network column."""
        return {name: column.network_name for name, column in self.shared.items()}


def group_rows(columns: Iterable[np.ndarray], row_count: int) -> np.ndarray:
    """Return a code from 0 that is equal for equal rows. A blank is a value like any other."""
    group = np.zeros(row_count, np.int64)
    for column in columns:
        # Compared as text, since NetworkX allows unhashable values such as lists.
        cells = pd.Series(column, dtype="str" if column.dtype == object else None)
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        group = pd.factorize(group * len(values) + codes)[0]
    return group


def build_inventory(
    network: Network, cascade: Cascade | None, attributes: Attributes
) -> ColumnInventory:
    """Sort the columns of both files into those that the attacker uses and the rest.

    With `attributes=None` the attacker uses every column that can be compared.
    """
    is_explicit = attributes is not None
    if cascade is None:
        shared, case_names = _select_network_columns(network, attributes), []
    else:
        shared = _pair_columns(cascade, network, attributes)
        case_names = [name for name in cascade.attributes if name != cascade.time]
        is_explicit = is_explicit and len(shared) == len(
            resolve_pairs(attributes, cascade, network)
        )
    used = {column.network_name for column in shared.values()}
    return ColumnInventory(
        shared,
        tuple(name for name in case_names if name not in shared),
        tuple(name for name in network.attributes if name not in used),
        is_explicit,
    )


def _select_network_columns(network: Network, attributes: Attributes) -> dict[str, SharedColumn]:
    columns = {
        name: SharedColumn(name, values, values[:0]) for name, values in network.attributes.items()
    }
    if attributes is None:
        # Nobody releases full names, but a column of that name can hold categories.
        if NAME in columns and columns[NAME].is_identifying:
            del columns[NAME]
        return columns
    requested = attributes.values() if isinstance(attributes, Mapping) else attributes
    names = (
        resolve_column_name(network.attributes, name, "attributes", "network") for name in requested
    )
    return {name: columns[name] for name in names}


def _pair_columns(
    cascade: Cascade, network: Network, attributes: Attributes
) -> dict[str, SharedColumn]:
    def encode(pairs: Mapping[str, str]) -> dict[str, SharedColumn]:
        columns = {name: _encode_column(cascade, network, name, pairs[name]) for name in pairs}
        return {name: column for name, column in columns.items() if column}

    if attributes is not None:
        return encode(resolve_pairs(attributes, cascade, network))
    # Unlike `align`, an attacker also compares names, nearly unique columns and the onsets.
    shared = encode(infer_pairs(cascade, network, time=None))
    pairs = {name: column.network_name for name, column in shared.items()}
    return shared | encode(suggest_pairs(cascade, network, pairs))


def _encode_column(
    cascade: Cascade, network: Network, name: str, network_name: str
) -> SharedColumn | None:
    """Return the pair with the people's values no finer than the cases', or None if disjoint."""
    encoded, _ = encode_pair(cascade, network, name, network_name, False)
    if encoded is None:
        return None
    case_values, person_values = cascade.attributes[name], network.attributes[network_name]
    if case_values.dtype.kind in "fiu" and person_values.dtype.kind in "fiu":
        return SharedColumn(network_name, person_values, case_values)
    # Each code is spelled as in the cascade if it occurs there. Code −1 is a blank.
    spelling = dict(zip(encoded.vertex_codes.tolist(), person_values.tolist(), strict=True))
    spelling |= zip(encoded.case_codes.tolist(), case_values.tolist(), strict=True)
    spelling[-1] = None
    if case_values.dtype == object:
        # A cell that the attacker cannot compare is untested, so it must not be released.
        case_values = case_values.copy()
        case_values[encoded.case_codes < 0] = None
    spelled = build_column(map(spelling.get, encoded.vertex_codes.tolist()))
    return SharedColumn(network_name, spelled, case_values)
