"""The data besides the two graphs' shape, encoded as numbers that an aligner can compare."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from diffalign.aligners.inputs.clocks import parse_onsets, synchronize_contacts
from diffalign.aligners.inputs.pairing import (
    encode_pair,
    infer_pairs,
    is_category,
    list_unmatched_values,
    resolve_column_name,
    resolve_pairs,
    suggest_pairs,
)
from diffalign.formatting import format_count
from diffalign.model.cascade import Cascade
from diffalign.model.contacts import Contacts
from diffalign.model.network import Network
from diffalign.model.spelling import NAME
from diffalign.validation import InputError, format_labels


@dataclass(frozen=True, eq=False)
class Attribute:
    """One attribute of both sides. Equal values have equal codes, from 0, and a blank is −1.

    `number` holds each code's numeric value, if near misses are meaningful, as they are for ages.
    """

    name: str
    case_codes: np.ndarray
    vertex_codes: np.ndarray
    number: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Observations:
    """What a method uses besides shape. NaN is a blank in every float array.

    Attributes
    ----------
    attributes : tuple of Attribute
        The paired vertex attributes.
    onset : numpy.ndarray, optional
        By cascade position. Dates are days since 1970.
    weight : numpy.ndarray, optional
        By directed edge.
    notes : tuple of str
        What is used, and what is not.
    post_onset : numpy.ndarray, optional
        By row of `cascade.posts`, for a union of trees. It has the unit of `onset`.
    onset_resolution : float
        A recorded onset t stands for [t, t + `onset_resolution`). At 0 onsets are exact.
    contacts : Contacts, optional
        `network.contacts`, with times and durations as floats on the onsets' clock.
    has_shared_origin : bool
        False if one clock has dates and the other has numbers with an unknown origin. The contacts
        are then shifted to start at the first onset.
    """

    attributes: tuple[Attribute, ...] = ()
    onset: np.ndarray | None = None
    weight: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    post_onset: np.ndarray | None = None
    onset_resolution: float = 0.0
    contacts: Contacts | None = None
    has_shared_origin: bool = True


def build_observations(
    cascade: Cascade,
    network: Network,
    attributes: Iterable[str] | Mapping[str, str] | None = None,
    time: str | None = None,
    weight: str | None = None,
    contact_time: str | Literal[False] | None = None,
) -> Observations:
    """Resolve the options of `align` with these names against the two graphs.

    Raises
    ------
    InputError
        If an option names no column, or the column's values do not suit it.
    """
    forest = cascade.post_forest
    if time is None:
        time = cascade.time or forest.time
    else:
        time = resolve_column_name(forest.attributes, time, "time", "cascade")
    encoded, notes = _encode_attributes(cascade, network, attributes, time)
    if weight is None and network.edge_attributes:
        notes.append(
            f"The network's edges have {format_labels(network.edge_attributes)}, which is not "
            "used. If it is the strength of contact, choose it as the weight."
        )
    timing = _encode_times(cascade, network, time, contact_time)
    return replace(
        timing,
        attributes=encoded,
        weight=None if weight is None else _get_weights(network, weight),
        notes=(*notes, *timing.notes),
    )


def find_default_pairs(
    cascade: Cascade, network: Network, *, nearly_unique: bool = False
) -> dict[str, str]:
    """Return the attributes that `align` uses by default, as cascade column → network column.

    `nearly_unique` also keeps those with a distinct value for most people, such as a date of birth.
    """
    return {
        name: other
        for name, other in infer_pairs(cascade, network, cascade.time).items()
        if encode_pair(cascade, network, name, other, True, nearly_unique)[0] is not None
    }


def _encode_attributes(
    cascade: Cascade,
    network: Network,
    attributes: Iterable[str] | Mapping[str, str] | None,
    time: str | None,
) -> tuple[tuple[Attribute, ...], list[str]]:
    is_inferred = attributes is None
    if is_inferred:
        pairs = infer_pairs(cascade, network, time)
    else:
        pairs = resolve_pairs(attributes, cascade, network)
    used, descriptions, exclusions, value_notes = [], [], [], []
    for name, other in pairs.items():
        encoded, reason = encode_pair(cascade, network, name, other, is_inferred)
        if encoded is None:
            exclusions.append(f"{name} ({reason})")
            continue
        number = None if is_category(f"{name} {other}") else encoded.numeric_values
        used.append(Attribute(name, encoded.case_codes, encoded.vertex_codes, number))
        details = [f"with the network's {other}"] if other != name else []
        details += ["in bands"] if encoded.is_banded else []
        if encoded.unused_values:
            details.append(f"without {format_labels(encoded.unused_values, 3)}")
        descriptions.append(f"{name} ({', '.join(details)})" if details else name)
        columns = cascade.attributes[name], network.attributes[other]
        case_values, vertex_values = list_unmatched_values(encoded, *columns)
        if case_values and vertex_values:
            value_notes.append(
                f"In {name}, only the cascade has {format_labels(case_values, 4)}, and only the "
                f"network has {format_labels(vertex_values, 4)}. Recode any that mean the same."
            )
    notes = [f"Attributes used: {', '.join(descriptions)}."] if descriptions else []
    if exclusions:
        notes.append(f"Attributes left out: {', '.join(exclusions)}.")
    notes += value_notes
    if pairs or is_inferred:  # An empty list asks for shape alone.
        notes += _describe_unpaired(cascade, network, pairs, time)
    return tuple(used), notes


def _describe_unpaired(
    cascade: Cascade, network: Network, pairs: dict[str, str], time: str | None
) -> list[str]:
    unselected = {
        name: other
        for name, other in infer_pairs(cascade, network, time).items()
        if name not in (*pairs, NAME) and other not in pairs.values()
    }
    notes = (
        [f"Not selected, though both sides have it: {format_labels(unselected)}."]
        if unselected
        else []
    )
    pairs = pairs | unselected
    case_columns = [name for name in cascade.attributes if name not in (*pairs, time, NAME)]
    vertex_columns = [name for name in network.attributes if name not in (*pairs.values(), NAME)]
    clauses = [
        f"only the {side} has {format_labels(names)}"
        for side, names in (("cascade", case_columns), ("network", vertex_columns))
        if names
    ]
    if not clauses:
        return notes
    note = f"Not used, since {', and '.join(clauses)}."
    if len(clauses) == 2:
        note += " Pair any two that are the same thing."
        if suggested := suggest_pairs(cascade, network, pairs):
            examples = ", and ".join(f"{a!r} resembles {b!r}" for a, b in suggested.items())
            note += f" By their values, {examples}."
    return [*notes, note]


def _encode_times(
    cascade: Cascade, network: Network, time: str | None, contact_time: str | Literal[False] | None
) -> Observations:
    """Return observations that hold only the onsets, the contacts and the notes on them."""
    timing, onsets = Observations(), None
    if time is not None:
        onsets = parse_onsets(cascade.post_forest.attributes[time], time)
        timing = Observations(onset=onsets.values, onset_resolution=onsets.resolution)
        if cascade.posts is not None:
            # Post times give an onset by case only if nobody has several posts.
            column = cascade.attributes.get(time)
            by_case = None if column is None else parse_onsets(column, time).values
            timing = replace(timing, onset=by_case, post_onset=onsets.values)
    if network.contacts is None:
        return timing
    subject = f"{format_count(len(network.contacts), 'contact time')} in {network.contacts.name!r}"
    if contact_time is False:
        return replace(timing, notes=(f"Not used, as requested: {subject}.",))
    if onsets is None or np.isnan(onsets.values).all():
        return replace(timing, notes=(f"Not used, since the cascade has no onsets: {subject}.",))
    contacts, has_shared_origin, clock_notes = synchronize_contacts(network.contacts, onsets)
    notes = (f"Timestamps: {subject}, compared with the onsets in {time!r}.", *clock_notes)
    return replace(timing, contacts=contacts, has_shared_origin=has_shared_origin, notes=notes)


def _get_weights(network: Network, weight: object) -> np.ndarray:
    name = resolve_column_name(network.edge_attributes, weight, "weight", "network's edges")
    column = network.edge_attributes[name]
    invalid = np.flatnonzero((column < 0) | np.isinf(column))
    if len(invalid):
        a, b = (network.labels[end[invalid[0]]] for end in (network.tail, network.neighbour))
        raise InputError(
            f"A weight must be finite and at least 0, but {name!r} is {column[invalid[0]]:g} "
            f"between {a!r} and {b!r}."
        )
    if not (column > 0).any():
        raise InputError(f"The weight {name!r} is 0 or blank on every edge.")
    return column
