"""How much of a cascade's information a release keeps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import entropy, wasserstein_distance

from diffalign.aligners.inputs.clocks import SECONDS_BY_UNIT
from diffalign.risk.columns import group_rows
from diffalign.risk.onsets import compute_serial_intervals, get_onset_seconds
from diffalign.risk.published import Publisher
from diffalign.risk.releases import Remedies


@dataclass(frozen=True, eq=False)
class TreeStatistics:
    """The `offspring` count and `onsets` of each case, and the `serial_intervals`, in seconds."""

    offspring: np.ndarray
    onsets: np.ndarray
    serial_intervals: np.ndarray


@dataclass(frozen=True, eq=False)
class Utility:
    """Compares releases with the original, on the shared columns in `column_names`."""

    publisher: Publisher
    column_names: Sequence[str]

    def score_column(self, name: str, remedies: Remedies) -> float:
        """Return the share of the column's entropy among the cases that `remedies` keep."""
        if name in remedies.dropped:
            return 0.0
        column, width = (
            self.publisher.setup.full.columns[name],
            dict(remedies.band_widths).get(name),
        )
        released = column.to_bands(width) if width else column
        return _compare_entropy(released.case_values, column.case_values)

    def score_tree(self, remedies: Remedies) -> dict[str, float]:
        """Return the share kept of each property of the tree that the original has."""
        original, released = self._original, self._compute_statistics(remedies)
        scores = {}
        if link_count := original.offspring.sum():
            scores["links"] = released.offspring.sum() / link_count
            size = original.offspring.max() + 1
            counts = [np.bincount(tree.offspring, minlength=size) for tree in (original, released)]
            # One minus the total variation distance.
            scores["offspring distribution"] = np.minimum(*counts).sum() / len(original.offspring)
        if not np.isnan(original.onsets).all():
            scores["onsets"] = _compare_entropy(released.onsets, original.onsets)
        if (
            scale := np.abs(original.serial_intervals).mean()
            if len(original.serial_intervals)
            else 0
        ):
            distance = scale
            if len(released.serial_intervals):
                distance = wasserstein_distance(
                    released.serial_intervals, original.serial_intervals
                )
            scores["serial interval"] = max(1 - distance / scale, 0)
        return scores

    def combine_scores(self, column_total: np.ndarray, tree_total: np.ndarray) -> np.ndarray:
        """Return the mean of the tree's scores and one score for all columns, from their sums."""
        part_count = len(self.score_tree(Remedies())) + bool(self.column_names)
        return (tree_total + column_total / max(len(self.column_names), 1)) / max(part_count, 1)

    def tabulate(self, remedies: Remedies) -> pd.DataFrame:
        """Return a row for each figure, with its value in the original and in the release."""
        columns, widths = self.publisher.setup.full.columns, dict(remedies.band_widths)
        rows = []
        for name in self.column_names:
            released = columns[name].to_bands(widths[name]) if name in widths else columns[name]
            after = "withheld" if name in remedies.dropped else _count_values(released.case_values)
            before = _count_values(columns[name].case_values)
            rows.append((name, before, after, self.score_column(name, remedies)))
        formatters: dict[str, Callable[[TreeStatistics], str]] = {
            "links": lambda tree: f"{tree.offspring.sum():,}",
            "offspring distribution": lambda tree: _format_moments(tree.offspring),
            "onsets": lambda tree: _count_values(tree.onsets),
            "serial interval": lambda tree: self._format_intervals(tree.serial_intervals),
        }
        trees = self._original, self._compute_statistics(remedies)
        for name, score in self.score_tree(remedies).items():
            before, after = map(formatters[name], trees)
            rows.append((name, before, after, score))
        return pd.DataFrame(rows, columns=["figure", "original", "release", "kept"]).round(4)

    @cached_property
    def _original(self) -> TreeStatistics:
        return self._compute_statistics(Remedies())

    def _compute_statistics(self, remedies: Remedies) -> TreeStatistics:
        parent, column = self.publisher.get_parents(remedies), self.publisher.get_onsets(remedies)
        onsets = np.full(len(parent), np.nan)
        if column is not None:
            forest = self.publisher.cascade.post_forest
            forest = replace(forest, attributes={"onset": column}, time="onset", posts=None)
            onsets = get_onset_seconds(forest, self.publisher.setup.time_unit)
        offspring = np.bincount(parent[parent >= 0], minlength=len(parent))
        return TreeStatistics(offspring, onsets, compute_serial_intervals(parent, onsets))

    def _format_intervals(self, seconds: np.ndarray) -> str:
        if not len(seconds):
            return "withheld"
        mean = max(np.abs(self._original.serial_intervals).mean(), 1)
        unit = [unit for unit, length in SECONDS_BY_UNIT.items() if length <= mean][-1]
        return f"{_format_moments(seconds / SECONDS_BY_UNIT[unit])} {unit}"


def _compare_entropy(released: np.ndarray, original: np.ndarray) -> float:
    after, before = (entropy(np.bincount(group_rows([c], len(c)))) for c in (released, original))
    return float(after / before) if before else 1.0


def _count_values(column: np.ndarray) -> str:
    value_count = pd.Series(column, dtype="str" if column.dtype == object else None).nunique()
    return f"{value_count:,} distinct" if value_count else "withheld"


def _format_moments(values: np.ndarray) -> str:
    return f"mean {values.mean():.3g}, SD {values.std():.3g}"
