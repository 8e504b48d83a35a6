"""Validate labels and arrays of positions. Kernels rely on this, and check no bounds."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from diffalign.validation import InputError, format_labels


def as_labels(labels: Any, graph_name: str) -> Sequence[Hashable]:
    """Return `labels` as a sequence indexed by position, which a pandas Series is not."""
    sequence = labels.tolist() if hasattr(labels, "tolist") else labels
    if not isinstance(sequence, Sequence):
        raise InputError(f"The {graph_name}'s labels must be a list, not {type(labels).__name__}.")
    return sequence


def check_labels(labels: Sequence[Hashable], graph_name: str) -> None:
    """Raise `InputError` unless `labels` are hashable and unique."""
    try:
        is_unique = isinstance(labels, range) or len(set(labels)) == len(labels)
    except TypeError as error:
        raise InputError(f"The {graph_name}'s labels must be a list of hashable values.") from error
    if not is_unique:
        duplicates = (label for label, count in Counter(labels).items() if count > 1)
        raise InputError(f"The {graph_name} has the same label twice: {format_labels(duplicates)}.")


def as_positions(name: str, values: ArrayLike, low: int, stop: int) -> np.ndarray:
    """Return `values` as an array of integers in [`low`, `stop`), or raise `InputError`."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must have rows of one length.") from error
    if array.dtype.kind not in "iu" and not (array.dtype.kind == "f" and (array % 1 == 0).all()):
        raise InputError(f"{name} must hold positions, which are whole numbers.")
    if array.size and not (low <= array.min() and array.max() < stop):
        invalid = array[(array < low) | (array >= stop)][0]
        raise InputError(f"{name} holds {invalid}, but its positions run from {low} to {stop - 1}.")
    return array
