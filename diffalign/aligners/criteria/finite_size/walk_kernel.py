"""The kernel that computes a shape's ratio against every directed edge, from its children's."""

import math
from typing import Any

import numpy as np

from diffalign.aligners.ratio.shapes import TRUNCATED
from diffalign.compute.jit import inline_kernel, noalloc_kernel
from diffalign.compute.matching_sum import MAX_EXACT_SIDE, SINGLES, compute_matching_sum
from diffalign.compute.simd import gather, load, reduce_sum, splat, store


@noalloc_kernel
def fill_rows(
    count: np.ndarray,
    start: np.ndarray,
    child: np.ndarray,
    below: np.ndarray,
    rows: np.ndarray,
    slot_start: np.ndarray,
    reverse: np.ndarray,
    is_edge: np.ndarray,
    edge_count: int,
    matched: float,
    unmatched_weight: float,
    sums: np.ndarray,
    shifts: np.ndarray,
    weights: np.ndarray,
    cofactors: np.ndarray,
    table: np.ndarray,
) -> None:
    """The matching sum at w without the column of v is the ratio for the edge v→w."""
    slots = len(is_edge)
    for shape in range(len(count)):
        children, row = count[shape], shape * slots
        if children == TRUNCATED:
            for slot in range(slots):
                store(rows, row + slot, load(is_edge, slot))
            continue
        largest, shifted = -math.inf, False
        for block in range(len(shifts)):
            first, shift = slot_start[block], 0.0
            degree = slot_start[block + 1] - first
            if 0 < degree <= 4:
                _sum_four_columns(
                    child, start[shape], children, below, is_edge, first, degree, matched,
                    unmatched_weight, sums,
                )  # fmt: skip
            elif degree:
                for i in range(children):
                    source, cell = child[start[shape] + i] * slots + first, i * (degree + 1)
                    for j in range(degree):
                        store(weights, cell + j, matched * load(below, source + j))
                    store(weights, cell + degree, 1.0)
                last = children * (degree + 1)
                for j in range(degree):
                    store(
                        weights, last + j, 1.0 - (1.0 - unmatched_weight) * load(is_edge, first + j)
                    )
                shift = compute_matching_sum(
                    children, degree, weights, cofactors, table, SINGLES, MAX_EXACT_SIDE
                )
                for j in range(degree):
                    store(sums, first + j, load(cofactors, last + j) * load(is_edge, first + j))
            shifts[block], largest, shifted = shift, max(largest, shift), shifted or shift != 0
        if shifted:
            for block in range(len(shifts)):
                scale = math.exp(shifts[block] - largest)
                for slot in range(slot_start[block], slot_start[block + 1]):
                    store(sums, slot, scale * load(sums, slot))
        total = splat(0.0)
        for slot in range(slots):
            total += load(sums, slot)
        scale = edge_count / max(reduce_sum(total), 1e-290)
        for slot in range(slots):
            store(rows, row + slot, scale * gather(sums, 0, reverse, slot))


@inline_kernel
def _sum_four_columns(
    child: np.ndarray,
    child_start: int,
    children: int,
    below: np.ndarray,
    is_edge: np.ndarray,
    first: int,
    degree: int,
    matched: float,
    unmatched_weight: float,
    sums: np.ndarray,
) -> None:
    """The same sums for a degree of at most 4, which most edges have, with no table.

    `z_ab` is the matching sum of the children so far against the columns a and b alone. A missing
    column has the weight 0 against every child and the free weight 1, so it changes no sum.
    """
    edge_a, edge_b, edge_c, edge_d = _load_columns(is_edge, first, degree, 1.0)
    decrement = 1.0 - unmatched_weight
    z_a, z_b = 1.0 - decrement * edge_a, 1.0 - decrement * edge_b
    z_c, z_d = 1.0 - decrement * edge_c, 1.0 - decrement * edge_d
    z_ab, z_ac, z_ad = z_a * z_b, z_a * z_c, z_a * z_d
    z_bc, z_bd, z_cd = z_b * z_c, z_b * z_d, z_c * z_d
    z_abc, z_abd, z_acd, z_bcd = z_ab * z_c, z_ab * z_d, z_ac * z_d, z_bc * z_d
    for i in range(child_start, child_start + children):
        a, b, c, d = _load_columns(below, child[i] * len(is_edge) + first, degree, matched)
        z_abc += a * z_bc + b * z_ac + c * z_ab
        z_abd += a * z_bd + b * z_ad + d * z_ab
        z_acd += a * z_cd + c * z_ad + d * z_ac
        z_bcd += b * z_cd + c * z_bd + d * z_bc
        z_ab, z_cd = z_ab + a * z_b + b * z_a, z_cd + c * z_d + d * z_c
        z_ac, z_bd = z_ac + a * z_c + c * z_a, z_bd + b * z_d + d * z_b
        z_ad, z_bc = z_ad + a * z_d + d * z_a, z_bc + b * z_c + c * z_b
        z_a, z_b, z_c, z_d = z_a + a, z_b + b, z_c + c, z_d + d
    store(sums, first, z_bcd * edge_a)
    if degree > 1:
        store(sums, first + 1, z_acd * edge_b)
    if degree > 2:
        store(sums, first + 2, z_abd * edge_c)
    if degree > 3:
        store(sums, first + 3, z_abc * edge_d)


@inline_kernel
def _load_columns(array: np.ndarray, first: int, count: int, scale: float) -> tuple[Any, ...]:
    """Load four rows from `first` on, times `scale`. Those past the first `count` are 0."""
    return (
        scale * load(array, first),
        scale * load(array, first + 1) if count > 1 else splat(0.0),
        scale * load(array, first + 2) if count > 2 else splat(0.0),
        scale * load(array, first + 3) if count > 3 else splat(0.0),
    )
