"""Ragged arrays, stored as consecutive ranges of one flat array."""

from itertools import pairwise

import numpy as np


def compute_offsets(lengths: np.ndarray) -> np.ndarray:
    """Return the offset of each range, and the end of the last."""
    start = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=start[1:])
    return start


def expand_ranges(begin: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`begin[k]` … `begin[k] + lengths[k] − 1`, for each k in turn."""
    start = compute_offsets(lengths)
    return np.repeat(begin - start[:-1], lengths) + np.arange(start[-1])


def split_by_work(work: np.ndarray, max_work: float) -> list[slice]:
    """Split the items into slices with about `max_work` work in each."""
    if work.sum() < max_work:
        return [slice(0, len(work))] if len(work) else []
    batch = (np.cumsum(work, dtype=np.float64) - work) // max_work
    boundaries = np.flatnonzero(np.diff(batch, prepend=-1, append=np.inf)).tolist()
    return [slice(begin, end) for begin, end in pairwise(boundaries)]
