"""Select the vertices of a cascade that get a mark. The others are folded into a rim."""

from dataclasses import dataclass

import numpy as np

from diffalign.aligners.result import Alignment
from diffalign.model.cascade import Cascade
from diffalign.plots.layout.tidy import compute_tidy_positions

SECTOR_COUNT = 40
# The maximum fraction of the circle that is allocated in proportion to folded leaves, instead of
# uniformly among drawn subtrees. It equalizes the heights of the rim's bars.
MAX_RIM_WEIGHT = 0.55


@dataclass(frozen=True)
class Folding:
    """`is_drawn` masks the vertices that get a mark, none of which is deeper than `last_depth`.

    `angle` is the tidy angular position of each vertex, from 0 to 1.
    """

    is_drawn: np.ndarray
    angle: np.ndarray
    last_depth: int


def fold_cascade(cascade: Cascade, max_marks: int) -> Folding:
    """Select at most `max_marks` vertices by structure alone, so that no outcome is favoured."""
    starts = cascade.level_start
    complete_levels = int(np.searchsorted(starts, max_marks, side="right")) - 1
    # If the complete generations use few marks, as under a hub, sample the next one uniformly.
    is_sampled = complete_levels <= cascade.height and starts[complete_levels] < max_marks // 8
    last_depth = complete_levels if is_sampled else complete_levels - 1
    first, end = starts[last_depth], starts[last_depth + 1]

    is_drawn = np.arange(len(cascade)) < first
    is_drawn[first : end : -((first - end) // (max_marks - first))] = True
    ancestor = np.arange(len(cascade))
    for depth in range(last_depth + 1, cascade.height + 1):
        level = slice(starts[depth], starts[depth + 1])
        ancestor[level] = ancestor[cascade.parent[level]]

    leaf = cascade.child_count == 0
    leaf_counts = np.bincount(ancestor[leaf], minlength=len(cascade))
    slot_count, folded_leaf = np.count_nonzero(leaf_counts), leaf & ~is_drawn
    rim_weight = MAX_RIM_WEIGHT * (1 - is_drawn.mean())
    width = (1 - rim_weight) / slot_count / np.maximum(leaf_counts[ancestor], 1)
    width += rim_weight * folded_leaf / max(folded_leaf.sum(), 1)
    return Folding(is_drawn, compute_tidy_positions(cascade, width), last_depth)


def extract_attempted_tree(result: Alignment, top: int | None = None) -> tuple[Cascade, np.ndarray]:
    """Return the attempted vertices, or those under `top`, and their cascade positions."""
    size = result.attempted
    tree = Cascade(result.cascade.parent[:size], result.cascade.labels[:size])
    return (tree, np.arange(size)) if top is None else extract_subtree(tree, top)


def extract_subtree(cascade: Cascade, top: int) -> tuple[Cascade, np.ndarray]:
    """Return the subtree rooted at `top`, and the position in `cascade` of each vertex."""
    levels, begin, end = [], top, top + 1
    while begin < end:
        levels.append(np.arange(begin, end))
        begin, end = cascade.child_start[begin], cascade.child_start[end]
    positions = np.concatenate(levels)
    parent = np.searchsorted(positions, cascade.parent[positions])
    parent[0] = -1
    return Cascade(parent, [cascade.labels[u] for u in positions.tolist()]), positions
