"""Decide which attribute of the cascade corresponds to which attribute of the network."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import product

import numpy as np

from diffalign.aligners.inputs.value_codes import EncodedPair, encode_values
from diffalign.model.cascade import Cascade
from diffalign.model.columns import Columns
from diffalign.model.network import Network
from diffalign.model.spelling import (
    have_same_unit,
    is_unnamed,
    normalize_name,
    parse_unit,
    split_words,
)
from diffalign.validation import InputError, format_labels

# A column is treated as an id if more than this fraction of its values are distinct.
MAX_DISTINCT_FRACTION = 0.8
# Two columns agree by value if more than this fraction of the cases' values occur in the network.
MIN_CASE_OVERLAP = 0.8
# An unnamed column is paired only if this fraction of the vertices' values also occur in the cases.
MIN_VERTEX_OVERLAP = 0.5
# Names of identifier columns. A bare "label" can also hold categories, so its values decide.
_IDENTIFIER = re.compile(
    r"(?:case|patient|person|participant|subject|user|node|vertex|record|row|first|last|given|"
    r"family|full|display|sur|fore|nick)?(?:id|uuid|guid|name|(?<=.)label)|e?mail(?:address)?|"
    r"(?:tele)?phone(?:number)?|index|initials"
)
_DAYS_BY_UNIT = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}
_QUANTITY_WORDS = {"age", "years", "year", "height", "weight"}
_CATEGORY_WORDS = {
    "id", "code", "no", "class", "group", "type", "category", "household", "family", "department",
    "ward", "room", "school", "team", "country", "region", "district", "zip", "postcode", "sex",
    "gender", "community", "cluster", "column", "partition", "label",
}  # fmt: skip


def is_category(name: str) -> bool:
    """Return whether the column `name` holds codes, for which numeric distance is meaningless."""
    words = split_words(name)
    return bool(words & _CATEGORY_WORDS and not words & _QUANTITY_WORDS)


def is_quantity(name: str) -> bool:
    """Return whether the column `name` holds a measurement, such as an age."""
    return bool(split_words(name) & _QUANTITY_WORDS)


def _get_topic(name: str) -> str:
    """Return a key under which "Age group" equals "age_years", and "gender" equals "sex"."""
    suffix = r"(?<=age)(?:band|group|range|class|cat|category|(?:in)?years|yrs)$"
    topic = re.sub(suffix, "", normalize_name(name))
    return "sex" if topic == "gender" else topic


# Keys under which two column names are equal, from the strictest to the loosest.
_NAME_KEYS: tuple[Callable[[str], str], ...] = (str, normalize_name, _get_topic)


def resolve_column_name(columns: Columns, name: object, option: str, side: str) -> str:
    """Return the key of `columns` that `name` refers to, allowing for spelling.

    Raises
    ------
    InputError
        If there is none. The message names the `option` and the `side`.
    """
    if not isinstance(name, str):
        raise InputError(f"{option} takes a column's name, not {name!r}.")
    for key, column in product(_NAME_KEYS, columns):
        if key(column) == key(name):
            return column
    available = f"only {format_labels(columns, 20)}" if columns else "nor any other"
    raise InputError(f"There is no attribute {name!r} on the {side}, {available}.")


def resolve_pairs(attributes: object, cascade: Cascade, network: Network) -> dict[str, str]:
    """Return the option `attributes` as cascade column → network column."""
    if isinstance(attributes, str):
        attributes = [attributes]
    if not isinstance(attributes, Iterable):
        raise InputError(
            "attributes must be a list of names, or map the cascade's names to the network's, "
            f"not {attributes!r}."
        )
    pairs = {}
    for name in attributes:
        other = attributes[name] if isinstance(attributes, Mapping) else name
        case_column = resolve_column_name(cascade.attributes, name, "attributes", "cascade")
        pairs[case_column] = resolve_column_name(network.attributes, other, "attributes", "network")
    return pairs


def infer_pairs(cascade: Cascade, network: Network, time: str | None) -> dict[str, str]:
    """Pair columns by name, closest first, or by value if one is unnamed. `time` is excluded."""
    case_columns = [name for name in cascade.attributes if name != time]
    pairs: dict[str, str] = {}
    for key in _NAME_KEYS:
        keys = {name: key(name) for name in (*case_columns, *network.attributes)}
        for name, other in _list_free_pairs(case_columns, network, pairs):
            is_free = name not in pairs and other not in pairs.values()
            if keys[name] == keys[other] and is_free and not is_unnamed(name):
                pairs[name] = other
    candidates = []
    for name, other in _list_free_pairs(case_columns, network, pairs):
        if (is_unnamed(name) or is_unnamed(other)) and not _is_nearly_unique(
            network.attributes[other]
        ):
            case_overlap, vertex_overlap = _measure_overlap(cascade, network, name, other)
            if case_overlap > MIN_CASE_OVERLAP and vertex_overlap > MIN_VERTEX_OVERLAP:
                candidates.append((name, other))
    for name, other in candidates:
        if sum(name == a or other == b for a, b in candidates) == 1:
            pairs[name] = other
    return {name: pairs[name] for name in case_columns if name in pairs}


def suggest_pairs(cascade: Cascade, network: Network, pairs: Mapping[str, str]) -> dict[str, str]:
    """Suggest further pairs of columns from their values, such as "Age" and "Alter".

    Parameters
    ----------
    cascade, network
        The two graphs.
    pairs : mapping of str to str
        The columns that are already paired, as cascade column → network column.

    Returns
    -------
    dict of str to str
        Cascade column → network column, one to one, where most of the cases' values occur in the
        network. Ids, names and constant columns are excluded.
    """
    case_columns = [name for name in cascade.attributes if name != cascade.time]
    candidates = []
    for name, other in _list_free_pairs(case_columns, network, pairs):
        if is_identifier(other) or encode_pair(cascade, network, name, other, True)[0] is None:
            continue
        case_overlap, vertex_overlap = _measure_overlap(cascade, network, name, other)
        if case_overlap > MIN_CASE_OVERLAP:
            candidates.append((case_overlap * vertex_overlap, name, other))
    suggested: dict[str, str] = {}
    for _, name, other in sorted(candidates, reverse=True):
        if name not in suggested and other not in suggested.values():
            suggested[name] = other
    return suggested


def find_unmatched_values(
    cascade: Cascade, network: Network, name: str, other: str
) -> tuple[list[str], list[str]]:
    """Find the values of two paired columns that have no counterpart on the other side.

    Parameters
    ----------
    cascade, network
        The two graphs.
    name, other : str
        The cascade's column and the network's.

    Returns
    -------
    case_values, vertex_values : list of str
        Most frequent first. Both are empty for numbers and bands, which are compared by distance.
    """
    columns = cascade.attributes[name], network.attributes[other]
    return list_unmatched_values(encode_values(*columns, is_quantity(name)), *columns)


def list_unmatched_values(
    encoded: EncodedPair, case_column: np.ndarray, vertex_column: np.ndarray
) -> tuple[list[str], list[str]]:
    """Return `find_unmatched_values` for two columns that are already encoded."""
    if encoded.numeric_values is not None or encoded.is_banded:
        return [], []

    def list_values(column: np.ndarray, codes: np.ndarray, other_codes: np.ndarray) -> list[str]:
        rows = np.flatnonzero((codes >= 0) & ~np.isin(codes, other_codes))
        _, first, counts = np.unique(codes[rows], return_index=True, return_counts=True)
        values = column[rows[first[np.argsort(-counts, kind="stable")]]].tolist()
        return [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]

    return (
        list_values(case_column, encoded.case_codes, encoded.vertex_codes),
        list_values(vertex_column, encoded.vertex_codes, encoded.case_codes),
    )


def encode_pair(
    cascade: Cascade,
    network: Network,
    name: str,
    other: str,
    is_inferred: bool,
    keep_nearly_unique: bool = False,
) -> tuple[EncodedPair | None, str]:
    """Return the codes of two columns and "", or None and the reason for excluding them.

    A pair that the user chose (`is_inferred=False`) is excluded only if it cannot be compared.
    """
    if is_inferred and is_identifier(name):
        return None, "it names people"
    case_column, vertex_column = cascade.attributes[name], network.attributes[other]
    if not have_same_unit(name, other):
        # Only an age can differ from another column without stating a unit.
        days = [_DAYS_BY_UNIT.get(parse_unit(title) or "years", 0) for title in (name, other)]
        if not all(days) or {case_column.dtype.kind, vertex_column.dtype.kind} - set("fiu"):
            return None, f"its unit differs from that of the network's {other}"
        # Ages count completed units, so the finer column is rounded down to the coarser unit.
        case_column = np.floor(case_column * days[0] / max(days))
        vertex_column = np.floor(vertex_column * days[1] / max(days))
    is_measured = is_quantity(name)
    # Checked before encoding, which takes seconds for a million distinct strings.
    may_be_id = is_inferred and not is_measured and not keep_nearly_unique
    if may_be_id and _is_nearly_unique(vertex_column):
        return None, "nearly everyone has their own, like an id"
    encoded = encode_values(case_column, vertex_column, is_measured)
    case_codes, vertex_codes = _drop_blanks(encoded)
    if not len(case_codes) or not len(vertex_codes):
        return None, f"it is blank in the {'network' if len(case_codes) else 'cascade'}"
    counts = np.bincount(vertex_codes, minlength=case_codes.max() + 1)
    is_comparable = encoded.numeric_values is not None and (is_measured or not is_inferred)
    if not counts[case_codes].any() and not is_comparable:
        case_value = case_column[np.argmax(encoded.case_codes >= 0)]
        vertex_value = vertex_column[np.argmax(encoded.vertex_codes >= 0)]
        return (
            None,
            f"the two sides share no value: one has {case_value}, and the other {vertex_value}",
        )
    is_constant = np.count_nonzero(counts) == 1 and len(vertex_codes) == len(network)
    if is_inferred and is_constant and counts[case_codes].all():
        return None, "it is the same for everyone"
    return encoded, ""


def _list_free_pairs(
    case_columns: list[str], network: Network, pairs: Mapping[str, str]
) -> list[tuple[str, str]]:
    """Return the pairs of columns that are both unpaired and do not state different units."""
    vertex_columns = [other for other in network.attributes if other not in pairs.values()]
    candidates = product([name for name in case_columns if name not in pairs], vertex_columns)
    return [pair for pair in candidates if have_same_unit(*pair)]


def _measure_overlap(
    cascade: Cascade, network: Network, name: str, other: str
) -> tuple[float, float]:
    """Return the fractions of cases and of vertices whose value occurs on the other side."""
    a, b = _drop_blanks(encode_values(cascade.attributes[name], network.attributes[other]))
    return np.isin(a, b).sum() / max(len(a), 1), np.isin(b, a).sum() / max(len(b), 1)


def _drop_blanks(encoded: EncodedPair) -> tuple[np.ndarray, np.ndarray]:
    case_codes, vertex_codes = encoded.case_codes, encoded.vertex_codes
    return case_codes[case_codes >= 0], vertex_codes[vertex_codes >= 0]


def is_identifier(name: str) -> bool:
    """Return whether the column `name` holds ids, names or contact details."""
    return _IDENTIFIER.fullmatch(normalize_name(name)) is not None


def _is_nearly_unique(column: np.ndarray) -> bool:
    if column.dtype == object:
        texts = [str(cell) for cell in column.tolist() if cell is not None]
        return len(set(texts)) > MAX_DISTINCT_FRACTION * len(texts)
    numbers = column[column == column]  # NaN and NaT are not equal to themselves.
    return len(np.unique(numbers)) > MAX_DISTINCT_FRACTION * len(numbers)
