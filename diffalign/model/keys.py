"""Integer keys for vertices and for pairs of vertices."""

import numpy as np


def sort_unique(keys: np.ndarray) -> np.ndarray:
    """Return the distinct non-negative `keys` in ascending order, faster than `np.unique`."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) != 0]
