"""Confidence intervals for rates whose vertices are clustered by trial."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

UPPER_TAIL = 0.975
Z = float(ndtri(UPPER_TAIL))


class Rate(NamedTuple):
    """A measured share and its 95% interval."""

    value: float
    low: float
    high: float


def compute_wilson_interval(successes: float, total: float) -> Rate:
    """Return Wilson's interval for `successes` in `total` independent Bernoulli trials."""
    if total == 0:
        return Rate(np.nan, np.nan, np.nan)
    value = successes / total
    centre = (successes + Z**2 / 2) / (total + Z**2)
    half_width = Z * (successes * (1 - value) + Z**2 / 4) ** 0.5 / (total + Z**2)
    return Rate(
        value, min(max(centre - half_width, 0.0), value), max(min(centre + half_width, 1.0), value)
    )


def compute_pooled_rate(successes: ArrayLike, totals: ArrayLike) -> Rate:
    """Return Σ successes / Σ totals, with a cluster-robust interval. Each entry is one trial.

    The between-trial variance gives the effective sample size for Wilson's interval. Its minimum
    assumes perfect correlation within trials, and is also used when the variance is zero.
    """
    success_counts, total = np.asarray(successes, dtype=float), np.asarray(totals, dtype=float)
    trials, vertex_count = np.count_nonzero(total), total.sum()
    if trials == 0 or np.isnan(success_counts).any():
        return compute_wilson_interval(0, 0)
    value = success_counts.sum() / vertex_count
    effective_size = vertex_count**2 / (total**2).sum()
    squared_error = ((success_counts - value * total) ** 2).sum()
    if trials > 1 and squared_error > 1e-12:
        variance = squared_error / vertex_count**2 * trials / (trials - 1)
        t_correction = (Z / stdtrit(max(effective_size - 1, 1), UPPER_TAIL)) ** 2
        effective_size = np.clip(
            value * (1 - value) / variance * t_correction, effective_size, vertex_count
        )
    _, low, high = compute_wilson_interval(value * effective_size, effective_size)
    return Rate(float(value), float(min(low, value)), float(max(high, value)))
