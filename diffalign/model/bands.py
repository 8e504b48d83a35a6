"""Parse bands of a quantity, such as 30-39, 10_19, 80+, under 5 or [20, 30)."""

import math
import re
from collections.abc import Iterable

import numpy as np

from diffalign.model.spelling import BLANK

# The half-open interval [low, high).
type Band = tuple[float, float]

_UNSIGNED = r"(\d+(?:\.\d+)?)"
_BOUND = r"([-+]?(?:\d+(?:\.\d+)?(?:e[-+]\d+)?|inf))"
_INTERVAL = re.compile(rf"([\[(\]]){_BOUND}[,;]{_BOUND}([\])\[])")
# A hyphenated pair of numbers, which is either a band or a code such as a room number.
_RANGE = re.compile(rf"{_UNSIGNED}[-–—_]{_UNSIGNED}")
# Units and padding. A space or an underscore between two digits is significant.
_FILLER = re.compile(
    r"(?<![a-z])(?:aged?|old|years?|yrs?|y)(?![a-z])|(?<![\d\s_])[\s_]++|[\s_]++(?!\d)"
)
# Pattern → offsets of the first and the last number. An inclusive upper end adds 1.
_PATTERN_OFFSETS = {
    re.compile(pattern.replace("N", _UNSIGNED)): offsets
    for pattern, offsets in {
        r"N(?:[-–—_]|to)N": (0, 1),
        r"N(?:-|–|to)<N": (0, 0),
        r"N(?:\+|plus|(?:and|or|&)(?:over|above|older|more|up)|-inf)|(?:>=|≥)N": (0, math.inf),
        r"(?:>|over|above)N": (1, math.inf),
        r"(?:<|under|below|lessthan)N": (-math.inf, 0),
        r"(?:<=|≤|upto)N|N(?:and|or|&)(?:under|below|younger|less)": (-math.inf, 1),
        r"([1-9]0)'?s": (0, 10),
    }.items()
}


def parse_number(text: str) -> float | None:
    """Return the number in 34, 34.0 or "34 years", or None."""
    match = re.fullmatch(r"[-+]?\d{1,15}(?:\.\d+)?", _FILLER.sub("", text.casefold()))
    return float(match[0]) if match else None


def parse_band(text: str) -> Band | None:
    """Return the band that `text` denotes, or None. "under 5" starts at 0, as ages do."""
    compact = _FILLER.sub("", text.casefold())
    if match := _INTERVAL.fullmatch(compact):
        low, high = float(match[2]), float(match[3])
        if low == -math.inf and high > 0:
            low = 0
        elif match[1] != "[":
            low = math.nextafter(low, math.inf)
        if match[4] == "]":
            high = math.nextafter(high, math.inf)
        return (low, high) if low < high else None
    for pattern, (low_offset, high_offset) in _PATTERN_OFFSETS.items():
        if match := pattern.fullmatch(compact):
            numbers = [float(number) for number in match.groups() if number]
            low, high = max(numbers[0] + low_offset, 0), numbers[-1] + high_offset
            return (low, high) if low < high else None
    return None


def are_hyphenated_codes(texts: Iterable[str]) -> bool:
    """Return whether the values of the form 3-12 in a column are codes, not bands.

    Bands partition a scale. The values are codes if over a third are reversed or overlap others.
    """
    pairs = {(float(m[2]), float(m[1])) for text in texts if (m := _RANGE.fullmatch(text))}
    disjoint_count, last_low, last_high = 0, -math.inf, -math.inf
    for high, low in sorted(pairs):
        if last_low < low <= high and last_high <= low:
            disjoint_count, last_low, last_high = disjoint_count + 1, low, high
    return 3 * disjoint_count < 2 * len(pairs)


def parse_lower_bounds(column: Iterable[object]) -> np.ndarray | None:
    """Return each cell's number, the lower bound of its band, or NaN for a blank.

    Returns None if any cell is something else.

    >>> parse_lower_bounds(["20-29", "80+", None, "34"]).tolist()
    [20.0, 80.0, nan, 34.0]
    """
    cells = ["" if cell is None else str(cell) for cell in column]
    texts, bounds = set(cells), {}
    if are_hyphenated_codes(texts):
        return None
    for text in texts:
        band = parse_band(text)
        bound = math.nan if re.fullmatch(BLANK, text) else band[0] if band else parse_number(text)
        if bound is None:
            return None
        bounds[text] = bound
    return np.array([bounds[text] for text in cells])
