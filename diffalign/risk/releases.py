"""What a data owner publishes of an outbreak, and the remedies that publish less."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from diffalign.model.cascade import Cascade
from diffalign.model.columns import Columns
from diffalign.risk import ONSET_RESOLUTIONS
from diffalign.risk.columns import SharedColumn, group_rows
from diffalign.risk.onsets import format_resolution

SHAPE_ALONE = "shape alone"
# The report tries the narrowest bands of which there are at most this many.
REPORT_BAND_COUNT = 10
COARSE_RESOLUTIONS = tuple(ONSET_RESOLUTIONS[name] for name in ("hour", "day", "week"))
_CUT_NAMES = {0.2: "a fifth", 0.5: "half", 1: "all"}


@dataclass(frozen=True)
class Remedies:
    """Changes that make a release less detailed.

    Attributes
    ----------
    dropped : tuple of str
        Columns to withhold.
    band_widths : tuple of (str, float)
        Columns to generalise, each with its band width.
    drops_onsets : bool
        Whether to withhold the onsets.
    onset_resolution : float
        Onsets are rounded down to this many seconds. At 0 they are unchanged.
    cut : float
        The share of the links to withhold.
    """

    dropped: tuple[str, ...] = ()
    band_widths: tuple[tuple[str, float], ...] = ()
    drops_onsets: bool = False
    onset_resolution: float = 0
    cut: float = 0

    def describe(self, columns: Mapping[str, SharedColumn]) -> str:
        """Return the changes as a phrase, such as "without sex, age in bands of 10"."""
        phrases = [f"without {name}" for name in self.dropped]
        for name, width in self.band_widths:
            intervals = columns[name].intervals
            unit = " years" if intervals and intervals.has_dates else ""
            phrases.append(f"{name} in bands of {width:g}{unit}")
        if self.drops_onsets:
            phrases.append("no dates")
        elif self.onset_resolution:
            phrases.append(f"onsets {format_resolution(self.onset_resolution)}")
        if self.cut:
            phrases.append(f"{_CUT_NAMES.get(self.cut, f'{self.cut:.0%}')} of the links cut")
        return ", ".join(phrases) or "no remedy"


@dataclass(frozen=True, eq=False)
class Release:
    """The form in which any outbreak among `person_count` people would be published.

    `onset_resolution` is in seconds, and 0 means exact. `cut` is the share of the tree's links that
    is withheld, so at 1 only the rows remain.
    """

    name: str
    person_count: int
    columns: Mapping[str, SharedColumn] = field(default_factory=dict)
    dates: bool = False
    onset_resolution: float = 0
    cut: float = 0

    @cached_property
    def group(self) -> np.ndarray:
        """By person, a code that is equal for people whose released rows would be equal."""
        return group_rows((c.person_values for c in self.columns.values()), self.person_count)

    @cached_property
    def group_size(self) -> np.ndarray:
        """By person, the number of people with the same released row."""
        return np.bincount(self.group)[self.group]

    def apply_remedies(self, remedies: Remedies, name: str | None = None) -> Self:
        """Return this release with `remedies` applied. `name` defaults to their description."""
        widths = dict(remedies.band_widths)
        columns = {
            key: column.to_bands(widths[key]) if key in widths else column
            for key, column in self.columns.items()
            if key not in remedies.dropped
        }
        return replace(
            self,
            name=name or remedies.describe(self.columns),
            columns=columns,
            dates=self.dates and not remedies.drops_onsets,
            onset_resolution=max(self.onset_resolution, remedies.onset_resolution),
            cut=1 - (1 - self.cut) * (1 - remedies.cut),
        )

    def list_coarser_resolutions(self) -> list[int]:
        """Return the onset resolutions, in seconds, that would be a remedy."""
        return [step for step in COARSE_RESOLUTIONS if self.dates and step > self.onset_resolution]


def generate_safer_releases(full: Release) -> Iterator[Release]:
    """Yield `full` with one remedy at a time, and last with bands, no dates and cut links."""
    band_widths = []
    for name, column in full.columns.items():
        yield full.apply_remedies(Remedies(dropped=(name,)))
        widths = [w for w, count in column.band_widths.items() if count <= REPORT_BAND_COUNT]
        band_widths += [(name, width) for width in widths[:1]]
    for band_width in band_widths:
        yield full.apply_remedies(Remedies(band_widths=(band_width,)))
    for resolution in full.list_coarser_resolutions():
        yield full.apply_remedies(Remedies(onset_resolution=resolution))
    if full.dates:
        yield full.apply_remedies(Remedies(drops_onsets=True))
    for cut in (0.2, 0.5):
        yield full.apply_remedies(Remedies(cut=cut))
    if steps := ["coarser bands"] * bool(band_widths) + ["no dates"] * full.dates:
        combined = Remedies(band_widths=tuple(band_widths), drops_onsets=True, cut=0.5)
        yield full.apply_remedies(combined, f"{', '.join(steps)} and half of the links cut")


def rebuild_cascade(
    cascade: Cascade, parent: np.ndarray, columns: Columns, onset: np.ndarray | None
) -> Cascade:
    """Return `cascade` with other links, columns and onsets, labelled by its old positions.

    `parent` and `onset` have a row for each position of `cascade.post_forest`.
    """
    labels = range(len(cascade))
    if posts := cascade.posts:
        return Cascade.from_posts(
            posts.case, parent, labels, columns, tree=posts.tree, tree_labels=posts.tree_labels,
            time=onset, time_name="onset",
        )  # fmt: skip
    if onset is None:
        return Cascade.from_parents(parent, labels, columns)
    return replace(Cascade.from_parents(parent, labels, {**columns, "onset": onset}), time="onset")
