"""Binary search within a slice, for kernels that cannot allocate a view."""

import numpy as np

from diffalign.compute.jit import inline_kernel


@inline_kernel
def find_first_after(values: np.ndarray, begin: int, end: int, threshold: float) -> int:
    """Return the first index from `begin` whose sorted value exceeds `threshold`, or `end`."""
    size = end - begin
    while size > 0:
        half = size >> 1
        is_below = values[begin + half] <= threshold
        begin, size = begin + (half + 1) * is_below, size - half - 1 if is_below else half
    return begin
