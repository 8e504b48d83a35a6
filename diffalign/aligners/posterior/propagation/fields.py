"""The cavity fields: the effect of the rest of the cascade on each vertex and edge."""

from typing import NamedTuple

import numpy as np

from diffalign.compute.jit import inline_kernel
from diffalign.compute.simd import LANES

# Columns of `CavityFields.vertex_table`.
JUMP_WEIGHT, CAVITY_JUMP_WEIGHT, TOP_JUMP_CASE, OCCUPANCY_PENALTY = range(4)
# Rows of `CavityFields.unlisted_factors`.
CASE_FACTOR, END_FACTOR, EDGE_FACTOR, SKIP_FACTOR, INVERSE_VACANT_ENDS = range(5)


class ArrivalPrior(NamedTuple):
    """The distribution of a vacant vertex's infection time, over the time bins and "never".

    `table` is a lane array of distributions. `vertex_row[v]` is the first row of v's. For e = v→w,
    `edge_row[e]` is that of v's cavity distribution without w.
    """

    table: np.ndarray
    vertex_row: np.ndarray
    edge_row: np.ndarray

    @classmethod
    def from_probabilities(
        cls, probabilities: np.ndarray, vertex_row: np.ndarray, edge_row: np.ndarray
    ) -> ArrivalPrior:
        """Build from one row of `probabilities` per distribution, and indices of those rows."""
        table = pad_to_lanes(probabilities)
        rows = len(table) // len(probabilities)
        return cls(table, *(rows * index.astype(np.int32) for index in (vertex_row, edge_row)))


def pad_to_lanes(probabilities: np.ndarray) -> np.ndarray:
    """Return `probabilities` as the lane array `ArrivalPrior.table`."""
    table = np.zeros((len(probabilities), -(-probabilities.shape[1] // LANES) * LANES), np.float32)
    table[:, : probabilities.shape[1]] = probabilities + 1e-20
    return table.reshape(-1, LANES)


class CavityFields(NamedTuple):
    """A vertex is occupied if a listed state is on it. A vacant one may hold an unlisted case.

    Edge e = v→w has two vectors over the time bins and "never", from row `2 · e · rows` of:

        outgoing    P(v has each time and is occupied), then the same for vacant, in the cavity
                    without w and given that e is not a tree edge
        incoming    e's weight as a non-tree edge for each time of v: if v is occupied, then if
                    it is vacant, which counts only an occupied w

    By edge, padded because a block's slots extend past those of its last vertex:

        neighbour_vacancy    P(w is vacant), times the `edge_share` of a predicted link
        non_tree             P(e is not a tree edge)
        occupied_non_tree    P(v is occupied and e is not a tree edge)
        entry_weight         1 / Z_v∖e, the weight of arriving at v from w
        tree_edge_weight     s·q_e / Z_w∖e, the weight of a tree edge from v to w
        cavity_norm          converts the odds of arriving from w to occupancy odds of v

    By vertex:

        uninfected_degree    the expected number of neighbours that are not cases
        vacant_degree        the sum of the neighbours' entry weights from v
        JUMP_WEIGHT          1 / Z_v, the weight of arriving along no edge
        TOP_JUMP_CASE        the case most likely to do so
        CAVITY_JUMP_WEIGHT   that case's jump weight, with its own odds removed from Z_v
        OCCUPANCY_PENALTY    divides all arrival weights, and grows while occupancy exceeds 1

    By vertex and bin, relative to the weight of being vacant: `log_non_tree` is the log product of
    the incoming weights if occupied, and `vacant_product` their product if vacant.
    `unlisted_factors` is by bin, and is defined in `propagation.unlisted`.
    """

    prior: ArrivalPrior
    outgoing: np.ndarray
    incoming: np.ndarray
    neighbour_vacancy: np.ndarray
    non_tree: np.ndarray
    occupied_non_tree: np.ndarray
    entry_weight: np.ndarray
    tree_edge_weight: np.ndarray
    cavity_norm: np.ndarray
    uninfected_degree: np.ndarray
    vacant_degree: np.ndarray
    vertex_table: np.ndarray
    log_non_tree: np.ndarray
    vacant_product: np.ndarray
    unlisted_factors: np.ndarray
    rows: int

    @classmethod
    def create_initial(cls, prior: ArrivalPrior, rows: int, padding: int) -> CavityFields:
        """Return the fields before any message."""
        vertex_count, edge_count = len(prior.vertex_row), len(prior.edge_row) + padding
        arrays = [
            np.zeros((2 * edge_count * rows, LANES), np.float32),
            np.ones((2 * edge_count * rows, LANES), np.float32),
            *np.ones((6, edge_count), np.float32),
            *np.ones((2, vertex_count), np.float32),
            np.tile(np.array([1, 1, -1, 1], np.float32), (vertex_count, 1)),
            np.zeros((vertex_count * rows, LANES), np.float32),
            np.ones((vertex_count * rows, LANES), np.float32),
            np.repeat([[1.0], [1], [1], [1], [0]], rows * LANES, axis=1),
        ]
        return cls._make([prior, *arrays, rows])

    @property
    def jump_weight(self) -> np.ndarray:
        return self.vertex_table[:, JUMP_WEIGHT]


@inline_kernel
def get_non_tree_weight(fields: CavityFields, e: int, k: int) -> float:
    """Return e's weight as a non-tree edge at a listed case of time bin k."""
    return float(fields.incoming[2 * e * fields.rows + (k >> 3), k & 7])


@inline_kernel
def get_jump_weight(fields: CavityFields, u: int, v: int) -> float:
    """Return the weight of case u arriving at v along no edge."""
    return float(
        fields.vertex_table[
            v, CAVITY_JUMP_WEIGHT if fields.vertex_table[v, TOP_JUMP_CASE] == u else JUMP_WEIGHT
        ]
    )
