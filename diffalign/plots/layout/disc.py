"""Radial tree layout without overlapping marks, stable relative to a reference layout.

Angles are in turns, from 0 to 1. Radii are fractions of the disc's radius.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from diffalign.model.cascade import Cascade
from diffalign.plots.layout.folding import SECTOR_COUNT, fold_cascade

AXIS_GAP = 0.04  # The angle reserved for the depth axis.
FOLDED_MARK_FRACTION = 0.6  # The fraction of `max_marks` that is used when a rim takes up space.
RIM_START_RANGE = (0.73, 0.86)  # The rim's inner radius falls as it holds more of the tree.
# A ring splits into lanes to reach the target mark width, and is folded below the minimum.
MIN_MARK_PIXELS, TARGET_MARK_PIXELS, MAX_MARK_PIXELS = 3.0, 6.0, 10.0
MAX_LANES = 8
RING_FILL = 0.85  # The remaining slack admits a new branch without moving every vertex.
MAX_DRIFT = 0.15  # The maximum angle between a vertex and its tidy position.
MIN_RADIAL_FILL = 0.65  # Rings keep their reference radii while they fill this much of the disc.


class RadialPosition(NamedTuple):
    """A drawn vertex's parent label (None for a root), angle and lane."""

    parent: Hashable
    angle: float
    lane: int


@dataclass(frozen=True)
class LayoutState:
    """The part of a layout that another layout uses as its reference."""

    positions: Mapping[Hashable, RadialPosition] = field(default_factory=dict)
    lane_counts: Sequence[int] = ()
    spacing: float = 0.0


class DiscLayout:
    """A tree with one ring for each generation, and its outer generations folded into a rim.

    Parameters
    ----------
    tree : the forest to lay out.
    max_marks : the maximum number of vertices that get a mark.
    pixels : the smallest disc radius at which no two marks may overlap.
    reference : a vertex with the same ancestors in this layout keeps its position, unless new
        neighbours displace it.

    Attributes
    ----------
    radius, angle, size : the polar coordinates and the mark width of each vertex.
    is_drawn, drawn : the mask and the indices of the vertices that have a mark.
    state : the `reference` for another layout.
    """

    def __init__(
        self, tree: Cascade, max_marks: int, pixels: float, reference: LayoutState | None = None
    ) -> None:
        self.tree, self._pixels = tree, pixels
        reference = reference or LayoutState()
        folding = fold_cascade(tree, self._count_fitting_marks(max_marks))
        self.is_drawn, self.drawn = folding.is_drawn, np.flatnonzero(folding.is_drawn)
        self.rim_start, outer_radius = _compute_rim_radii(len(self.drawn), len(tree))
        ring_indices = self._get_ring_indices(folding.last_depth)
        spacing = outer_radius / max(ring_indices[-1], 1)
        if MIN_RADIAL_FILL * spacing <= reference.spacing <= spacing:
            spacing = reference.spacing
        self.ring_radii = spacing * ring_indices

        self.angle, self.radius = folding.angle.copy(), np.full(len(tree), self.rim_start)
        self.size = np.zeros(len(tree))
        self._lane = np.zeros(len(tree), dtype=int)
        self._is_retained = np.zeros(len(tree), dtype=bool)
        rings = np.split(self.drawn, np.flatnonzero(np.diff(tree.depth[self.drawn])) + 1)
        lane_counts = [
            self._lay_out_ring(ring, folding.angle, spacing, reference) for ring in rings
        ]
        # Interpolate folded vertices along the last ring, so each bar stays beside its ancestors.
        tidy, actual = np.r_[0, folding.angle[rings[-1]], 1], np.r_[0, self.angle[rings[-1]], 1]
        self.angle[~self.is_drawn] = np.interp(folding.angle[~self.is_drawn], tidy, np.sort(actual))

        angles, lanes = self.angle[self.drawn].tolist(), self._lane[self.drawn].tolist()
        parents = self._get_parent_labels(self.drawn)
        positions = map(RadialPosition, parents, angles, lanes, strict=True)
        labels = [tree.labels[u] for u in self.drawn.tolist()]
        self.state = LayoutState(dict(zip(labels, positions, strict=True)), lane_counts, spacing)

    @property
    def sector(self) -> np.ndarray:
        """The index of the rim sector at each vertex's angle."""
        return np.minimum(self.angle * SECTOR_COUNT, SECTOR_COUNT - 1).astype(int)

    def count_folded(self, category: np.ndarray, category_count: int) -> np.ndarray:
        """Return the number of folded vertices, by sector and by `category`."""
        cells = (self.sector * category_count + category)[~self.is_drawn]
        return np.bincount(cells, minlength=SECTOR_COUNT * category_count).reshape(SECTOR_COUNT, -1)

    def _get_ring_indices(self, last_depth: int) -> np.ndarray:
        # Only a single root is drawn at the centre. The roots of a forest take ring 1.
        return np.arange(last_depth + 1) + (self.tree.root_count > 1)

    def _count_fitting_marks(self, max_marks: int) -> int:
        """Drop outer generations until the marks of every ring reach `MIN_MARK_PIXELS`."""
        size, starts = len(self.tree), self.tree.level_start
        mark_count = max_marks if size <= max_marks else round(max_marks * FOLDED_MARK_FRACTION)
        max_depth = int(np.searchsorted(starts, mark_count, side="right")) - 2
        lane_counts = np.arange(1, MAX_LANES + 1)
        for depth in range(min(max_depth, int(self._pixels / MIN_MARK_PIXELS)), 0, -1):
            indices = self._get_ring_indices(depth)
            spacing = self._pixels * _compute_rim_radii(starts[depth + 1], size)[1] / indices[-1]
            counts = np.diff(starts[: depth + 2])[indices > 0, None]
            radii = spacing * indices[indices > 0, None]
            widths = _compute_mark_width(-(-counts // lane_counts), lane_counts, radii, spacing)
            if widths.max(axis=1).min() >= MIN_MARK_PIXELS or depth == 1:
                return mark_count if depth == max_depth else int(starts[depth + 1])
        return mark_count

    def _lay_out_ring(
        self, ring: np.ndarray, tidy: np.ndarray, spacing: float, reference: LayoutState
    ) -> int:
        """Set the coordinates of one generation, and return its number of lanes."""
        depth, parent = int(self.tree.depth[ring[0]]), self.tree.parent[ring]
        radius, spacing = self.ring_radii[depth] * self._pixels, spacing * self._pixels
        previous = [reference.positions.get(self.tree.labels[u]) for u in ring.tolist()]
        pairs = zip(previous, self._get_parent_labels(ring), strict=True)
        is_retained = np.array([old is not None and old.parent == label for old, label in pairs])
        is_retained &= self._is_retained[parent] | (parent < 0)
        retained = [old for old, keep in zip(previous, is_retained, strict=True) if old and keep]
        self._is_retained[ring] = is_retained
        if radius == 0:
            self.radius[ring], self.size[ring] = 0, min(1.3 * MAX_MARK_PIXELS, 0.6 * spacing)
            return 1

        lane_counts = np.arange(1, MAX_LANES + 1)
        widths = _compute_mark_width(-(-len(ring) // lane_counts), lane_counts, radius, spacing)
        lane_count = int(lane_counts[np.argmax(np.minimum(widths, TARGET_MARK_PIXELS))])
        lane = np.arange(len(ring)) % lane_count
        if depth < len(reference.lane_counts) and reference.lane_counts[depth] == lane_count:
            lane[is_retained] = [old.lane for old in retained]
        size = float(_compute_mark_width(int(np.bincount(lane).max()), lane_count, radius, spacing))

        # A new vertex inherits its parent's offset, and has a low weight against retained ones.
        target = tidy[ring] + np.where(parent < 0, 0, self.angle[parent] - tidy[parent])
        target[is_retained] = [old.angle for old in retained]
        if len(reference.positions) != len(self.drawn) or not is_retained.all():
            target = np.clip(target, tidy[ring] - MAX_DRIFT, tidy[ring] + MAX_DRIFT)
        weight = np.where(is_retained, 1, 0.01)
        gap = size / _compute_circumference(radius - (lane_count - 1) * size)
        for in_lane in (lane == index for index in np.unique(lane)):
            self.angle[ring[in_lane]] = _separate_angles(target[in_lane], weight[in_lane], gap)
        self.radius[ring] = (radius - lane * size) / self._pixels
        self.size[ring], self._lane[ring] = size, lane
        return lane_count

    def _get_parent_labels(self, vertices: np.ndarray) -> list[Hashable]:
        labels = self.tree.labels
        return [labels[u] if u >= 0 else None for u in self.tree.parent[vertices].tolist()]


def convert_to_cartesian(radius: np.ndarray, angle: np.ndarray) -> dict[str, np.ndarray]:
    """Return a trace's `x` and `y`, clockwise from the depth axis at the top."""
    radians = 2 * np.pi * (AXIS_GAP / 2 + angle * (1 - AXIS_GAP))
    return {
        "x": (radius * np.sin(radians)).astype(np.float32),
        "y": (radius * np.cos(radians)).astype(np.float32),
    }


def _compute_rim_radii(drawn_count: int, size: int) -> tuple[float, float]:
    """Return the inner radius of the rim, and the radius of the last ring."""
    start = float(np.clip(np.sqrt(drawn_count / size), *RIM_START_RANGE))
    return start, 1.0 if drawn_count == size else start - 0.035


def _compute_circumference(radius: float) -> float:
    return 2 * np.pi * (1 - AXIS_GAP) * radius


def _compute_mark_width(
    marks_per_lane: np.ndarray | int,
    lane_count: np.ndarray | int,
    radius: np.ndarray | float,
    spacing: float,
) -> np.ndarray:
    """Return the largest width that fits along the innermost lane and between two rings."""
    arc = RING_FILL * _compute_circumference(1.0)
    tangential = arc * radius / (marks_per_lane + arc * (lane_count - 1))
    radial = np.minimum(0.6, 0.65 / (lane_count - 0.5)) * spacing
    return np.minimum(np.minimum(tangential, radial), MAX_MARK_PIXELS)


def _separate_angles(target: np.ndarray, weight: np.ndarray, gap: float) -> np.ndarray:
    """Return the ordered angles at least `gap` apart that are nearest to `target`, in L2."""
    offset = gap * (np.arange(len(target)) + 0.5)
    slack = isotonic_regression(target - offset, weights=weight).x
    return np.clip(slack, 0, 1 - gap * len(target)) + offset
