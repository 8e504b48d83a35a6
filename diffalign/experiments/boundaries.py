"""The theory's boundaries and the paper's parameter choices, as lines on a sweep's axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from diffalign import theory
from diffalign.experiments.trials import Setting

GROWTH = "λsq = 1"
OTTER = f"qs² = {theory.OTTER:.3f} (Otter)"

# Boundary name → parameter → the function that solves the boundary for that parameter.
_SOLVERS: dict[str, dict[str, Callable[[Setting], float]]] = {
    GROWTH: {
        "lam": lambda setting: 1 / (setting.s * setting.q),
        # For a user's graph, λ is proportional to s.
        "s": lambda setting: (
            1 / (setting.lam * setting.q)
            if isinstance(setting.base, str)
            else math.sqrt(setting.s / (setting.lam * setting.q))
        ),
        "q": lambda setting: 1 / (setting.lam * setting.s),
    },
    OTTER: {
        "s": lambda setting: math.sqrt(theory.OTTER / setting.q),
        "q": lambda setting: theory.OTTER / setting.s**2,
    },
    "the paper's l": {"l": lambda setting: theory.paper_l(setting.n)},
    "the paper's d_max": {
        "d_max": lambda setting: (
            theory.paper_d_max(setting.n, setting.lam, setting.q)
            if setting.lam * setting.q > 1
            else math.nan
        )
    },
    "the paper's threshold": {
        "log_threshold": lambda setting: theory.paper_log_threshold(
            setting.n, setting.lam, setting.s, setting.q, setting.l
        )
    },
}


def compute_crossings(setting: Setting, axis: str) -> dict[str, float]:
    """Return each boundary's value on `axis`, with the other parameters fixed at `setting`."""
    return {name: solve[axis](setting) for name, solve in _SOLVERS.items() if axis in solve}


def compute_boundary_lines(
    setting: Setting, x: str, xs: Sequence[Any], y: str, ys: Sequence[Any]
) -> dict[str, tuple[Sequence[float], Sequence[float]]]:
    """Return each boundary as a line in the `x`–`y` plane, sampled at `xs` or `ys`."""
    lines: dict[str, tuple[Sequence[float], Sequence[float]]] = {}
    for name, solve in _SOLVERS.items():
        if y in solve:
            lines[name] = xs, [solve[y](replace(setting, **{x: value})) for value in xs]
        elif x in solve:
            lines[name] = [solve[x](replace(setting, **{y: value})) for value in ys], ys
    return lines
