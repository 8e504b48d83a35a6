"""Normalization of column names, and the spellings of a missing value."""

import re
import unicodedata

# "None" is excluded because it is a valid answer: no symptoms, or no school.
BLANK = r"(?i:|na|nan|nat|<na>|#?n/a|n\.a\.?|\\N|null|missing|unknown|not known|[-–—.?]+)"
# The attribute that holds people's names, which are displayed beside the ids.
NAME = "name"

SECONDS_PER_UNIT = {"s": 1, "min": 60, "h": 3600, "days": 86_400, "weeks": 604_800}
# Canonical unit → its other spellings.
_UNIT_SPELLINGS = {
    "s": "sec secs second seconds",
    "min": "mins minute minutes",
    "h": "hr hrs hour hours",
    "days": "d day",
    "weeks": "wk wks week",
    "months": "mo mos mths month",
    "years": "y yr yrs year",
    "kg": "kilograms",
    "g": "grams",
    "lb": "lbs pounds",
    "m": "metres meters",
    "cm": "",
    "ft": "feet",
    "inches": "inch",
}
_UNITS = {word: unit for unit, rest in _UNIT_SPELLINGS.items() for word in (unit, *rest.split())}


def remove_accents(text: str) -> str:
    """Return `text` in NFKC form, without the diacritics of Latin letters.

    Other scripts keep their combining marks, which distinguish letters.
    """
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFKD", text)
    return unicodedata.normalize("NFC", re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", decomposed))


def normalize_name(name: str) -> str:
    """Return a column name without letter case, accents, punctuation or a bracketed suffix."""
    return re.sub(r"(?<=\w)\s*[(\[].*[)\]]|[\W_]", "", remove_accents(name).casefold())


def split_words(name: str) -> set[str]:
    """Return the lower-case words of a column name, as in onset_date or OnsetDate."""
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def parse_unit(name: str) -> str | None:
    """Return the canonical unit that a column name states, or None unless it states exactly one.

    >>> parse_unit("Age (months)"), parse_unit("duration_sec"), parse_unit("Age")
    ('months', 's', None)
    """
    words = split_words(re.sub(r"['’]s\b", "", name).replace("(in)", "(inches)"))
    units = {_UNITS[word] for word in words if word in _UNITS}
    return units.pop() if len(units) == 1 else None


def have_same_unit(first_name: str, second_name: str) -> bool:
    """Return False if two column names state different units. An age is in years by default."""
    first, second = (
        parse_unit(name) or ("years" if "age" in split_words(name) else None)
        for name in (first_name, second_name)
    )
    return first is None or second is None or first == second


def format_default_name(index: int) -> str:
    """Return the name of the column at zero-based `index`, for a file that gives it none."""
    return f"column {index + 1}"


def is_unnamed(name: str) -> bool:
    """Return whether `name` comes from `format_default_name`."""
    return re.fullmatch(r"column \d+", name) is not None
