"""Tidy tree coordinates, and polylines for the edges."""

import numpy as np
from numpy.typing import ArrayLike

from diffalign.model.cascade import Cascade


def compute_tidy_positions(cascade: Cascade, leaf_width: ArrayLike = 1.0) -> np.ndarray:
    """Return each vertex's coordinate across the tree. No edges cross at (coordinate, depth).

    Leaves are `leaf_width` apart, which may be an array by vertex. A parent is centred over its
    leaves, and the trees of a forest are side by side.
    """
    parent, starts = cascade.parent, cascade.level_start
    levels = [slice(starts[d], starts[d + 1]) for d in range(1, cascade.height + 1)]
    width = np.where(cascade.child_count == 0, leaf_width, 0.0)
    for level in reversed(levels):
        np.add.at(width, parent[level], width[level].copy())
    offset = np.cumsum(width) - width
    # Siblings are contiguous, so this is the total width of each vertex's preceding siblings.
    left = offset - offset[np.searchsorted(parent, parent)]
    for level in levels:
        left[level] += left[parent[level]]
    return left + width / 2


def build_segments(x: ArrayLike, y: ArrayLike, pairs: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y of one line trace, with a segment for each pair of indices."""
    ends = np.asarray(pairs, dtype=int).reshape(-1, 2)
    return join_polylines(np.asarray(x)[ends]), join_polylines(np.asarray(y)[ends])


def join_polylines(polylines: np.ndarray) -> np.ndarray:
    """Concatenate the rows with NaN separators, which Plotly draws as gaps."""
    return np.column_stack([polylines, np.full(len(polylines), np.nan)]).ravel().astype(np.float32)


def get_tree_edges(cascade: Cascade) -> np.ndarray:
    """Return an array with one (parent, child) row for each edge."""
    child = np.arange(cascade.root_count, len(cascade))
    return np.column_stack([cascade.parent[child], child])
