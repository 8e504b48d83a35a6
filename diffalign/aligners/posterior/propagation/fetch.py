"""Gather the fields at a block of states into rows of a lane array.

Gathering costs more than the sums that follow, so the dense cases of a time bin share one copy.
"""

import numpy as np

from diffalign.aligners.posterior.propagation.beliefs import PassContext, count_blocks, is_dense
from diffalign.aligners.posterior.propagation.fields import (
    CAVITY_JUMP_WEIGHT,
    JUMP_WEIGHT,
    TOP_JUMP_CASE,
)
from diffalign.compute.jit import inline_kernel, noalloc_kernel
from diffalign.compute.simd import LANES, gather_strided, load, prefetch, store

# A block's rows are JUMP_WEIGHT, CAVITY_JUMP_WEIGHT, TOP_JUMP_CASE and LOG_NON_TREE. Slot j then
# has two rows from `FIRST_SLOT_ROW + 2·j`: the factors for any tree edge, and for one to a child.
LOG_NON_TREE, FIRST_SLOT_ROW = 3, 4
# The fields of a smaller network stay in the CPU cache.
_MIN_PREFETCH_VERTICES = 5000


@inline_kernel
def prefetch_fields(context: PassContext, u: int) -> None:
    """Prefetch the fields at case u's first two blocks into the CPU cache."""
    fields, blocks, first = context.fields, context.packing.blocks, context.packing.block[u]
    if len(fields.vacant_degree) < _MIN_PREFETCH_VERTICES:
        return
    for block in range(first, first + min(count_blocks(context.packing, u), 2)):
        for lane in range(LANES):
            v = blocks.vertex[block, lane]
            e = blocks.edge[block, lane]
            row = context.tree.bin[u] >> 3
            if blocks.degree[block, lane] == 0:
                break
            prefetch(fields.vertex_table, v >> 1)
            prefetch(fields.log_non_tree, v * fields.rows + row)
            prefetch(fields.tree_edge_weight, e >> 3)
            for j in range(min(blocks.degree[block, lane], 4)):
                prefetch(fields.incoming, 2 * (e + j) * fields.rows + row)


@inline_kernel
def get_block_fields(
    context: PassContext, buffer: np.ndarray, u: int, b: int
) -> tuple[np.ndarray, int]:
    """Return an array with the fields at case u's block b, which may be `buffer`, and its row."""
    packing, k = context.packing, context.tree.bin[u]
    if is_dense(packing, u):
        return context.shared, _get_shared_row(context, k, b)
    has_children = context.tree.child_start[u + 1] > context.tree.child_start[u]
    _gather_fields(context, buffer, 0, packing.block[u] + b, k, has_children)
    return buffer, 0


@noalloc_kernel
def gather_shared_fields(context: PassContext, bin_indices: np.ndarray) -> None:
    """Fill `context.shared` for the dense cases of `bin_indices`."""
    first = context.packing.block[-1]
    for k in bin_indices:
        for block in range(first, len(context.packing.blocks.row)):
            _gather_fields(
                context, context.shared, _get_shared_row(context, k, block - first), block, k, True
            )


@inline_kernel
def _get_shared_row(context: PassContext, k: int, b: int) -> int:
    rows_per_bin = len(context.shared) // context.fields.unlisted_factors.shape[1]
    return int(
        k * rows_per_bin
        + FIRST_SLOT_ROW * b
        + 2 * context.packing.blocks.row[context.packing.block[-1] + b]
    )


@inline_kernel
def _gather_fields(
    context: PassContext, out: np.ndarray, row: int, block: int, k: int, has_children: bool
) -> None:
    fields, blocks, bin_count = context.fields, context.packing.blocks, context.fields.rows * LANES
    for column in (JUMP_WEIGHT, CAVITY_JUMP_WEIGHT, TOP_JUMP_CASE):
        store(
            out, row + column, gather_strided(fields.vertex_table, column, 4, blocks.vertex, block)
        )
    store(
        out,
        row + LOG_NON_TREE,
        gather_strided(fields.log_non_tree, k, bin_count, blocks.vertex, block),
    )
    for j in range(blocks.width[block]):
        slot_row = row + FIRST_SLOT_ROW + 2 * j
        store(
            out,
            slot_row,
            1.0
            / gather_strided(
                fields.incoming, 2 * bin_count * j + k, 2 * bin_count, blocks.edge, block
            ),
        )
        if has_children:
            store(
                out,
                slot_row + 1,
                load(out, slot_row)
                * gather_strided(fields.tree_edge_weight, j, 1, blocks.edge, block),
            )
