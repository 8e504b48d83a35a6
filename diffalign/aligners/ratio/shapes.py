"""Subtrees without their labels. Subtrees of the same shape share one computation."""

from dataclasses import dataclass

import numpy as np

from diffalign.compute.ragged import compute_offsets, expand_ranges
from diffalign.model.cascade import Cascade
from diffalign.model.keyed_random import SPLITMIX64_INCREMENT, mix_splitmix64

# The child count of a vertex at the depth where a test stops. Its ratio is 1 against anything.
TRUNCATED = -1


@dataclass(frozen=True, eq=False)
class Shapes:
    """The distinct shapes of one level, in ascending order of `count`, their number of children.

    The children of shape a are `child[start[a]:start[a + 1]]`, shapes of the next level in
    ascending order. `of` is the shape of each vertex that was listed for this level. The numbering
    depends on the shapes alone, so no result can depend on labels or on the order of siblings.
    """

    count: np.ndarray
    start: np.ndarray
    child: np.ndarray
    of: np.ndarray


def find_distinct_shapes(counts: list[np.ndarray]) -> list[Shapes]:
    """Find the shapes of each level from its vertices' child counts.

    The children of a level's vertices are the first vertices of the next level, in order. Shapes
    are told apart by a 64-bit hash. The last level has no children but `TRUNCATED` ones.
    """
    levels = [_find_star_shapes(counts[-1])]
    for count in reversed(counts[:-1]):
        below = levels[-1].of
        children = np.maximum(count, 0)
        start = compute_offsets(children)
        hashes = mix_splitmix64(
            np.arange(1, len(levels[-1].count) + 1, dtype=np.uint64) * SPLITMIX64_INCREMENT
        )
        cumulative = np.zeros(start[-1] + 1, dtype=np.uint64)
        np.cumsum(hashes[below[: start[-1]]], out=cumulative[1:])
        keys, of = np.unique(np.diff(cumulative[start]) + (count == TRUNCATED), return_inverse=True)
        representative = np.empty(len(keys), dtype=np.int64)
        representative[of] = np.arange(len(of))
        order = np.argsort(count[representative], kind="stable")
        representative, rank = representative[order], np.argsort(order)
        child = below[expand_ranges(start[representative], children[representative])]
        offset = np.repeat(np.arange(len(keys)) * len(below), children[representative])
        sorted_child = np.sort(offset + child) - offset
        levels.append(
            Shapes(
                count[representative],
                compute_offsets(children[representative]),
                sorted_child,
                rank[of],
            )
        )
    return levels[::-1]


def _find_star_shapes(count: np.ndarray) -> Shapes:
    """The last level, which is the largest. Its counts are its shapes, so it needs no sort."""
    present = np.bincount(count - TRUNCATED) > 0
    kinds = np.flatnonzero(present) + TRUNCATED
    start, rank = compute_offsets(np.maximum(kinds, 0)), np.cumsum(present) - 1
    return Shapes(kinds, start, np.zeros(start[-1], dtype=np.int64), rank[count - TRUNCATED])


def count_children_by_level(
    cascade: Cascade, roots: np.ndarray, depth: int, horizon: int | None = None
) -> list[np.ndarray]:
    """Child counts for the first `depth` ≥ 1 levels of the subtrees at `roots`.

    A vertex at the horizon is `TRUNCATED`, since nothing is known of its children.
    """
    horizon_start = (
        len(cascade) if horizon is None or horizon > cascade.height else cascade.level_start[-2]
    )
    counts, level = [], roots
    while True:
        count = cascade.child_count[level].astype(np.int64)
        counts.append(np.where(level < horizon_start, count, TRUNCATED))
        if len(counts) == depth or not count.any():
            return counts
        level = expand_ranges(cascade.child_start[level], count)


def find_shapes_by_generation(
    cascade: Cascade, roots: np.ndarray, depth: int
) -> tuple[list[Shapes], list[slice]]:
    """The shapes of the depth-`depth` subtrees at the sorted `roots`, in a level a generation.

    Also return where each generation's own roots stand in its `of`. A subtree that ends before the
    test does has one shape, however many tests it is part of.
    """
    bounds = np.searchsorted(roots, cascade.level_start)
    counts, root_slices = [], []
    level = remaining_depth = np.empty(0, dtype=np.int64)
    for d in range(cascade.height + 1):
        own = roots[bounds[d] : bounds[d + 1]]
        root_slices.append(slice(len(level), len(level) + len(own)))
        level, remaining_depth = (
            np.append(level, own),
            np.append(remaining_depth, np.full(len(own), depth)),
        )
        count = np.where(remaining_depth > 0, cascade.child_count[level], 0).astype(np.int64)
        counts.append(np.where(remaining_depth > 0, count, TRUNCATED))
        level, remaining_depth = (
            expand_ranges(cascade.child_start[level], count),
            np.repeat(remaining_depth - 1, count),
        )
        if not len(level) and bounds[d + 1] == len(roots):
            break
    return find_distinct_shapes(counts), root_slices
