"""The states: the listed (case, vertex) pairs."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from diffalign.compute.ragged import compute_offsets


class States(NamedTuple):
    """Case u has the states `start[u]` to `start[u + 1] − 1`.

    A state `is_frontier` until its neighbours have been proposed to the case's parent and children.
    `belief` is the marginal from the last iteration, or an estimate for a new state. `peak_belief`
    is its exponentially decaying maximum, so that one bad iteration does not prune the state.
    `predecessor` is the parent's vertex if that is almost certain, and else −1.
    """

    start: np.ndarray
    vertex: np.ndarray
    is_frontier: np.ndarray
    predecessor: np.ndarray
    belief: np.ndarray
    peak_belief: np.ndarray

    @classmethod
    def allocate(cls, start: np.ndarray, size: int) -> States:
        dtypes = np.int32, bool, np.int32, np.float32, np.float32
        return cls(start, *(np.empty(size, dtype) for dtype in dtypes))

    @classmethod
    def from_vertices(cls, count: np.ndarray, vertex: np.ndarray, is_frontier: bool) -> States:
        """Return new states: `count[u]` consecutive entries of `vertex` for each case u."""
        states = cls.allocate(compute_offsets(count), len(vertex))
        for column, value in zip(states[1:], (vertex, is_frontier, -1, 0, 0), strict=True):
            column[:] = value
        return states

    @classmethod
    def from_matrix(cls, beliefs: sparse.csr_array) -> States:
        """The inverse of `to_matrix`."""
        states = cls.from_vertices(np.diff(beliefs.indptr), beliefs.indices, is_frontier=False)
        states.belief[:] = beliefs.data
        return states

    def to_matrix(self, n: int) -> sparse.csr_array:
        """Return the beliefs as a sparse case × vertex matrix."""
        return sparse.csr_array((self.belief, self.vertex, self.start), (len(self.start) - 1, n))

    @property
    def case(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def concatenate(self, other: States) -> States:
        """Return each case's states followed by its states in `other`."""
        order = np.append(self.case, other.case).argsort(kind="stable")
        columns = (np.append(*pair)[order] for pair in zip(self[1:], other[1:], strict=True))
        return States(self.start + other.start, *columns)

    def select_states(self, mask: np.ndarray) -> States:
        return States(compute_offsets(mask)[self.start], *(column[mask] for column in self[1:]))
