"""Encode two columns so that equivalent values get equal integer codes.

Only the distinct values are parsed in Python, so a column of a million cells is cheap.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass
from datetime import date
from itertools import accumulate

import numpy as np

from diffalign.model.bands import Band, are_hyphenated_codes, parse_band, parse_number
from diffalign.model.spelling import BLANK, remove_accents

# The canonical form of a cell: a number, a band, normalized text, or None for a blank.
type Value = float | Band | str | None

# More distinct ranges than this are treated as categories.
MAX_BANDS = 100
_MAY_BE_NUMERIC = re.compile(r"(?:\W|age|under|below|less|up|over|above).*\d|\d")
_SYNONYMS = {"true": "yes", "false": "no", "man": "male", "woman": "female"}


@dataclass(frozen=True, eq=False)
class EncodedPair:
    """The codes of a cascade column and a network column.

    Attributes
    ----------
    case_codes, vertex_codes : numpy.ndarray
        Codes from 0, or −1 for a blank.
    numeric_values : numpy.ndarray or None
        The number of each code, if all have one and both sides have exact numbers.
    is_banded : bool
        Whether numbers were merged into bands.
    unused_values : tuple of str
        Values that are encoded as blanks because they cannot be compared with the rest.
    """

    case_codes: np.ndarray
    vertex_codes: np.ndarray
    numeric_values: np.ndarray | None
    is_banded: bool = False
    unused_values: tuple[str, ...] = ()


def encode_values(
    case_column: np.ndarray, vertex_column: np.ndarray, is_quantity: bool = False
) -> EncodedPair:
    """Encode a cascade column and a network column with shared codes.

    Parameters
    ----------
    case_column, vertex_column : numpy.ndarray
        Numbers, dates or objects.
    is_quantity : bool
        Whether the columns measure something, so that a rare word among the numbers is unused.

    Returns
    -------
    EncodedPair
    """
    if case_column.dtype.kind in "fiu" and vertex_column.dtype.kind in "fiu":
        numbers, codes = _factorize_numbers(np.concatenate([case_column, vertex_column]))
        return EncodedPair(codes[: len(case_column)], codes[len(case_column) :], numbers)
    factorized = [_factorize(case_column), _factorize(vertex_column)]
    distinct, indices = [cells for cells, _ in factorized], [index for _, index in factorized]
    allow_bands = is_quantity or not any(
        are_hyphenated_codes(cell for cell in side if isinstance(cell, str)) for side in distinct
    )
    sides = [[_canonicalize(cell, allow_bands) for cell in side] for side in distinct]

    unused: set[Value] = set()
    for side, index in zip(sides, indices, strict=True):
        unused |= _find_outlying_bands(side, np.bincount(index + 1, minlength=len(side) + 1)[1:])
    present = {*sides[0], *sides[1]} - {None}
    words = {value for value in present if isinstance(value, str)}
    if is_quantity and 2 * len(words) < len(present):
        unused |= words
    replacements = _expand_initials(set(sides[0]), set(sides[1])) | _merge_bands(present - unused)
    replacements |= dict.fromkeys(unused)
    unused_cells = {
        str(cell)
        for cells, side in zip(distinct, sides, strict=True)
        for cell, value in zip(cells, side, strict=True)
        if value in unused
    }

    # Sorting makes the codes independent of the order of the rows.
    merged = {replacements.get(value, value) for value in present} - {None}
    values = sorted(merged, key=lambda value: (type(value).__name__, value))
    code = {value: index for index, value in enumerate(values)}
    case_codes, vertex_codes = (
        np.array([*(code.get(replacements.get(value, value), -1) for value in side), -1])[index]
        for side, index in zip(sides, indices, strict=True)
    )
    bounds = [_get_lower_bound(value) for value in values if isinstance(value, float | tuple)]
    is_exact = all(any(isinstance(value, float) for value in side) for side in sides)
    return EncodedPair(
        case_codes,
        vertex_codes,
        np.array(bounds) if is_exact and len(bounds) == len(values) else None,
        any(isinstance(value, tuple) for value in values),
        tuple(sorted(unused_cells)),
    )


def _factorize_numbers(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_finite = np.isfinite(column)
    numbers = np.unique(column[is_finite]).astype(float)
    return numbers, np.where(is_finite, numbers.searchsorted(column), -1)


def _factorize(column: np.ndarray) -> tuple[list[object], np.ndarray]:
    """Return the distinct cells, and each cell's index among them (−1 for NaN)."""
    if column.dtype.kind in "fiu":
        numbers, codes = _factorize_numbers(column)
        return numbers.tolist(), codes
    cells = column.tolist()
    try:
        index = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    except TypeError:  # NetworkX allows an unhashable value, such as a list.
        return _factorize(np.array([str(cell) for cell in cells], dtype=object))
    return list(index), np.fromiter(map(index.__getitem__, cells), np.int64, len(cells))


def _canonicalize(cell: object, allow_bands: bool) -> Value:
    if cell is None:
        return None
    if isinstance(cell, float):
        return float(cell) if math.isfinite(cell) else None
    text = str(cell).removesuffix(" 00:00:00") if isinstance(cell, date) else str(cell)
    text = " ".join(remove_accents(text).casefold().split()).removesuffix(".")
    if re.fullmatch(BLANK, text):
        return None
    if _MAY_BE_NUMERIC.match(text):
        if (number := parse_number(text)) is not None:
            return number
        if allow_bands and (band := parse_band(text)):
            return band
    # A separator between digits is kept, since 1_12 is not 11_2.
    text = re.sub(r"(?<=\d)[ _]+(?=\d)", "-", text)
    return _SYNONYMS.get(text, re.sub(r"[ _]|(?<=[^\W\d])-", "", text))


def _expand_initials(first: set[Value], second: set[Value]) -> dict[Value, Value]:
    """Map a letter such as "m" to the only word that starts with it, unless they are distinct."""
    texts = {value for value in first | second if isinstance(value, str)}
    letters = [text for text in texts if len(text) == 1]
    expansions: dict[Value, Value] = {}
    for letter in letters:
        words = [text for text in texts if text.startswith(letter) and text != letter]
        if len(words) == 1 and words[0].isalpha():
            expansions[letter] = words[0]
    # One column may mix both spellings. Among the blood groups A, B and AB, B has no expansion.
    if len(expansions) == len(letters) > 1:
        return expansions
    return {
        letter: word
        for letter, word in expansions.items()
        if not ({letter, word} <= first or {letter, word} <= second)
    }


def _get_lower_bound(value: float | Band) -> float:
    return value[0] if isinstance(value, tuple) else value


def _get_midpoint(value: float | Band) -> float:
    if not isinstance(value, tuple):
        return value
    low, high = value
    return low + 1 if high == math.inf else high - 1 if low == -math.inf else (low + high) / 2


def _find_outlying_bands(values: list[Value], counts: np.ndarray) -> set[Band]:
    """Return the bands that would coarsen at least as many cells of a column as they occupy.

    One "18+" among exact ages would otherwise merge all the adults.
    """
    if not any(isinstance(value, tuple) for value in values):
        return set()
    cell_counts = Counter[float | Band]()
    for value, count in zip(values, counts.tolist(), strict=True):
        if isinstance(value, float | tuple):
            cell_counts[value] += count
    ordered = sorted(cell_counts, key=_get_midpoint)
    cumulative = [0, *accumulate(map(cell_counts.__getitem__, ordered))]
    bands = [value for value in ordered if isinstance(value, tuple)]
    outliers = set()
    for band in bands if len(bands) <= MAX_BANDS else ():
        start, stop = (bisect_left(ordered, bound, key=_get_midpoint) for bound in band)
        wider = sum(
            cell_counts[other]
            for other in bands
            if band[0] <= _get_midpoint(other) < band[1] and _rank_band(other) <= _rank_band(band)
        )
        if cumulative[stop] - cumulative[start] - wider >= cell_counts[band]:
            outliers.add(band)
    return outliers


def _rank_band(band: Band) -> tuple[float, Band]:
    """Return a sort key that puts the widest band first."""
    return band[0] - band[1], band


def _merge_bands(values: set[Value]) -> dict[Value, Value]:
    """Map each number and each narrow band to the widest band that contains its midpoint."""
    bands = [value for value in values if isinstance(value, tuple)]
    if not bands or len(bands) > MAX_BANDS:
        return {}
    widest: list[Band] = []

    def find_container(value: float | Band) -> Band | None:
        midpoint = _get_midpoint(value)
        # Of 30-40 and 40-50, the later one contains 40.
        index = bisect_right(widest, (midpoint, math.inf)) - 1
        return widest[index] if index >= 0 and midpoint < widest[index][1] else None

    for band in sorted(bands, key=_rank_band):
        if find_container(band) is None:
            widest = sorted([*widest, band])
    return {v: find_container(v) or v for v in values if isinstance(v, float | tuple)}
