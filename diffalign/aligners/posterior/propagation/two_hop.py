"""Messages along a tree edge that skips an unreported case, and so spans two network edges."""

import numpy as np

from diffalign.aligners.posterior.propagation.beliefs import PassContext, count_blocks
from diffalign.aligners.posterior.propagation.fields import (
    JUMP_WEIGHT,
    SKIP_FACTOR,
    get_jump_weight,
    get_non_tree_weight,
)
from diffalign.compute.jit import inline_kernel, noalloc_kernel
from diffalign.compute.simd import LANES


@noalloc_kernel
def pass_two_hop_messages(
    context: PassContext, buffer: np.ndarray, c: int, is_downward: bool
) -> None:
    """Pass the message between case c and its parent through any vacant intermediate vertex.

        message(v) = skip[c] · Σ_{w~v} JUMP_WEIGHT(w) · s·q_vw · Σ_{x~w, x≠v} s·q_wx · weight(x)

    `buffer` has two rows by vertex, and is left zeroed.
    """
    if count_blocks(context.packing, c if is_downward else context.tree.parent[c]) > 0:
        _scatter_first_hop(context, buffer, c, is_downward, 1.0)
        _gather_second_hop(context, buffer, c, is_downward)
        _scatter_first_hop(context, buffer, c, is_downward, 0.0)


@inline_kernel
def _scatter_first_hop(
    context: PassContext, buffer: np.ndarray, c: int, is_downward: bool, multiplier: float
) -> None:
    """Write the sender's weights at its vertices and their neighbours. `multiplier` = 0 clears."""
    graph, packing, messages = context.graph, context.packing, context.messages
    sender = context.tree.parent[c] if is_downward else c
    for b in range(count_blocks(packing, sender)):
        for lane in range(LANES):
            v = packing.blocks.vertex[packing.block[sender] + b, lane]
            if is_downward:
                weight = float(messages.skip_up[packing.pair[c] + b, lane])
            else:
                weight = messages.weight[packing.state[c] + b, lane] * get_jump_weight(
                    context.fields, c, v
                )
                weight *= _compute_unused_edge_share(context, c, v)
            if weight > 0:
                buffer[1, v] = multiplier * weight
                for e in range(graph.start[v], graph.start[v + 1]):
                    w = graph.neighbour[e]
                    buffer[0, w] = multiplier * (
                        buffer[0, w] + weight * _get_hop_weight(context, c, e, not is_downward)
                    )


@inline_kernel
def _gather_second_hop(context: PassContext, buffer: np.ndarray, c: int, is_downward: bool) -> None:
    graph = context.graph
    packing = context.packing
    fields = context.fields
    blocks = context.packing.blocks
    receiver = c if is_downward else context.tree.parent[c]
    out = context.messages.skip_down if is_downward else context.messages.skip_up
    first = packing.state[c] if is_downward else packing.pair[c]
    skip = context.terms.skip[c] * fields.unlisted_factors[SKIP_FACTOR, context.tree.bin[c]]
    for b in range(count_blocks(packing, receiver)):
        block = packing.block[receiver] + b
        for lane in range(LANES):
            v, total = blocks.vertex[block, lane], 0.0
            for e in range(graph.start[v], graph.start[v] + blocks.degree[block, lane]):
                w = graph.neighbour[e]
                if buffer[0, w] > 0:
                    # Exclude the backtracking path.
                    path_weight = max(
                        buffer[0, w]
                        - buffer[1, v] * _get_hop_weight(context, c, e, not is_downward),
                        0.0,
                    )
                    total += (
                        path_weight
                        * fields.vertex_table[w, JUMP_WEIGHT]
                        * _get_hop_weight(context, c, e, is_downward)
                    )
            if is_downward and total > 0:
                total *= _compute_unused_edge_share(context, c, v)
            out[first + b, lane] = min(total * skip, 1e30)


@inline_kernel
def _get_hop_weight(context: PassContext, c: int, e: int, at_child: bool) -> float:
    """Return one hop's weight. Siblings share the first, so only the child's edge is used up."""
    transmission = context.terms.transmission[context.graph.level[e]]
    return (
        transmission / get_non_tree_weight(context.fields, e, context.tree.bin[c])
        if at_child
        else transmission
    )


@inline_kernel
def _compute_unused_edge_share(context: PassContext, c: int, v: int) -> float:
    child_count = context.tree.child_start[c + 1] - context.tree.child_start[c]
    return max(1 - child_count / max(context.graph.start[v + 1] - context.graph.start[v], 1), 0.0)
