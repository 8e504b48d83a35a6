"""When a case was infected and became infectious, given its recorded onset.

A recorded onset t stands for a true onset uniform in [t, t + resolution). The infection precedes
that by a gamma-distributed lag. Tables are functions of x = contact time + offset − t.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammainc, gammaincinv

from diffalign.compute.jit import inline_kernel

# The columns of `LagTable.values`.
DENSITY, INFECTED, INFECTIOUS = range(3)
_TABLE_SIZE = 128
# The lag's upper tail beyond this probability is dropped.
_TAIL = 1e-3


class Timing(NamedTuple):
    """The lag's `mean` and gamma `shape`, and `offset` = onset clock − contact clock.

    `presymptomatic` is the share of cases that are infectious from infection, and not from onset.
    """

    mean: float
    shape: float
    offset: float
    presymptomatic: float


class LagTable(NamedTuple):
    """The window of contact times from onset + `low` to onset + `high`, in `scale` steps per unit.

    At each step, `values` holds the DENSITY of the recorded onset given an infection then, and the
    probabilities of being INFECTED and INFECTIOUS by then.
    """

    low: float
    high: float
    scale: float
    values: np.ndarray


def build_lag_table(timing: Timing, resolution: float) -> LagTable:
    """Tabulate, with F the lag's distribution function and r the resolution,

    density(x) = (F(r − x) − F(−x)) / r
    infected(x) = 1 − mean of F(y − x) over y in [0, r)
    """
    shape, scale = timing.shape, timing.mean / timing.shape
    max_lag = scale * gammaincinv(shape, 1 - _TAIL)
    resolution = max(resolution, max_lag / _TABLE_SIZE)
    x = np.linspace(-max_lag, resolution, _TABLE_SIZE + 1)
    lags = np.maximum([resolution - x, -x], 0)
    cdf = gammainc(shape, lags / scale)
    integral = lags * cdf - timing.mean * gammainc(shape + 1, lags / scale)
    infected = 1 - (integral[0] - integral[1]) / resolution
    infected = np.maximum.accumulate((infected - infected[0]) / (1 - infected[0]))
    share = timing.presymptomatic
    infectious = share * infected + (1 - share) * (x / resolution).clip(0, 1)
    values = np.column_stack([(cdf[0] - cdf[1]) / resolution, infected, infectious])
    return LagTable(
        -max_lag - timing.offset,
        resolution - timing.offset,
        _TABLE_SIZE / (max_lag + resolution),
        np.vstack([values, values[-1]]),
    )


@inline_kernel
def interpolate(table: LagTable, column: int, elapsed: float) -> float:
    """Return a column's value for a contact at `elapsed` after the recorded onset."""
    position = min(max((elapsed - table.low) * table.scale, 0.0), float(_TABLE_SIZE))
    index = int(position)
    below = table.values[index, column]
    return below + (position - index) * (table.values[index + 1, column] - below)
