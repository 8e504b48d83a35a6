"""The exceptions that diffalign raises, and the validation of scalar arguments."""

import math
import sys
from collections.abc import Container, Iterable
from itertools import islice
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """The input is invalid. The message names the cause."""


class LimitError(InputError):
    """The input is valid but exceeds a stated limit. The message names what to lower."""


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    above: bool = False,
) -> float:
    """Return `value` as a finite float in [low, high], or in (low, high] if `above`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not _is_finite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if value < low or (above and value == low):
        raise InputError(
            f"{name} must be {'above' if above else 'at least'} {low:.10g}, not {value}."
        )
    if not value <= high:
        raise InputError(f"{name} must be at most {high:.10g}, not {value}.")
    return float(value)


def _is_finite(number: Any) -> bool:
    """Like `math.isfinite`, but return False for an int that overflows a float."""
    return bool(abs(number) <= sys.float_info.max)


def check_count(name: str, value: object, low: int = 0, high: float = math.inf) -> int:
    """Return `value` as an int in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    check_number(name, int(value), low, min(high, sys.maxsize))
    return int(value)


def check_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """Return `value` if it is one of `choices`."""
    allowed = list(choices)
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")
    return value


def check_matches(name: str, value: Any) -> dict[Any, Any]:
    """Return a mapping or a pandas Series as a dictionary."""
    if not hasattr(value, "items"):
        raise InputError(
            f"{name} must be a dictionary from cascade labels to network labels, "
            f"not a {type(value).__name__}."
        )
    return dict(value.items())


def is_member(label: object, labels: Container[object]) -> bool:
    """Return `label in labels`, or False if `label` is unhashable."""
    try:
        return label in labels
    except TypeError:
        return False


def format_labels(labels: Iterable[object], max_count: int = 8) -> str:
    """Return the reprs of up to `max_count` labels, for a message."""
    reprs = [repr(label) for label in islice(labels, max_count + 1)]
    return ", ".join(reprs[:max_count]) + (", …" if len(reprs) > max_count else "")
