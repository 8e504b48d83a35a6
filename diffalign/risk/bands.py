"""Generalise a column of numbers, bands or dates into wider bands."""

import math
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Self

import numpy as np
import pandas as pd

from diffalign.model.bands import parse_band, parse_lower_bounds

MAX_BAND_COUNT = 20


@dataclass(frozen=True, eq=False)
class Intervals:
    """Each cell as [`low`, `high`). An exact value has `low == high`, and a blank is NaN.

    Dates are reduced to their years.
    """

    low: np.ndarray
    high: np.ndarray
    has_dates: bool = False

    @classmethod
    def from_column(cls, column: np.ndarray) -> Self | None:
        """Return the intervals of `column`, or None if it is not ordinal."""
        if column.dtype.kind == "M":
            years = pd.DatetimeIndex(column).year.to_numpy(float)
            return cls(years, years, has_dates=True)
        if column.dtype != object:
            values = np.where(np.isfinite(column), column, np.nan)
            return cls(values, values)
        if (low := parse_lower_bounds(column)) is None:
            return None
        texts = [str(cell) for cell in column.tolist()]
        upper_bounds = {text: band[1] for text in set(texts) if (band := parse_band(text))}
        return cls(low, np.fmax(low, [upper_bounds.get(text, np.nan) for text in texts]))

    def list_widths(self) -> dict[float, int]:
        """Return width → band count, ascending in width, for widths of 1, 2 or 5 × 10^k.

        A width qualifies if it at least halves the number of distinct values and leaves two bands.
        """
        values = np.unique(self.low[~np.isnan(self.low)])
        if len(values) < 2:
            return {}
        # The year alone is already coarser than a date.
        max_count = MAX_BAND_COUNT if self.has_dates else (len(values) + 1) // 2
        first_power = math.floor(math.log10(np.diff(values).min()))
        widths = (float(f"{step}e{power}") for power in count(first_power) for step in (1, 2, 5))
        widths_by_count: dict[int, float] = {}
        for width in takewhile(lambda width: width <= 2 * np.ptp(values), widths):
            band_count = len(np.unique(_divide(values, width)))
            if 2 <= band_count <= min(max_count, MAX_BAND_COUNT):
                widths_by_count.setdefault(band_count, width)
        return {width: band_count for band_count, width in widths_by_count.items()}

    def label_bands(self, width: float) -> np.ndarray:
        """Return each cell's band of `width` as text, or None if no single band contains it."""
        rows = np.flatnonzero(~np.isnan(self.low))
        low, high = self.low[rows], self.high[rows]
        band_numbers, band = np.unique(_divide(low, width), return_inverse=True)
        begin, end = band_numbers * width, (band_numbers + 1) * width
        if len(np.unique(low[high > low])) > 1:
            # The column has bands already. They merge whole, so their bounds are the new bounds.
            groups = pd.DataFrame({"low": low, "high": high}).groupby(band)
            begin = groups["low"].min().to_numpy()
            end = np.where(groups["high"].max() > begin, groups["high"].max(), end)
            end = np.maximum(end, groups["low"].max().to_numpy() + 1)
        is_integral = bool((low % 1 == 0).all())
        labels = [_format_band(*bounds, is_integral) for bounds in zip(begin, end, strict=True)]
        banded = np.full(len(self.low), None, dtype=object)
        is_contained = high <= end[band]
        banded[rows[is_contained]] = np.array(labels, dtype=object)[band[is_contained]]
        return banded


def _divide(values: np.ndarray, width: float) -> np.ndarray:
    """Return floor(values / width), where 0.3 / 0.1 is 3 in spite of rounding error."""
    return np.floor(np.round(values / width, 9))


def _format_band(begin: float, end: float, is_integral: bool) -> str:
    if end == math.inf:
        return f"{begin:.12g}+"
    if not is_integral or begin < 0 or begin % 1 or end % 1:
        return f"[{begin:.12g}, {end:.12g})"
    # Spreadsheets convert "10-19" to a date.
    return f"{begin:.12g} to {end - 1:.12g}" if end - begin > 1 else f"{begin:.12g}"
