"""After the tree passes, list the retained states, and pool the dense cases' other states."""

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.propagation.beliefs import (
    MIN_BELIEF,
    P_BEST,
    PassContext,
    count_blocks,
    is_dense,
)
from diffalign.aligners.posterior.propagation.states import States
from diffalign.compute.jit import inline_kernel, noalloc_kernel
from diffalign.compute.simd import (
    LANES,
    lane_less_than,
    lane_max,
    load,
    reduce_max,
    reduce_sum,
    splat,
    store,
)


@inline_kernel
def _get_retention_threshold(context: PassContext, u: int) -> float:
    """Return the minimum belief to retain. A dense case with a flat marginal keeps only its top."""
    if not is_dense(context.packing, u):
        return MIN_BELIEF
    best = context.messages.case[u, P_BEST]
    return (
        tuning.MIN_DENSE_BELIEF
        if best > tuning.FLAT_BELIEF
        else max(tuning.FLAT_RETENTION_RATIO * best, MIN_BELIEF)
    )


@inline_kernel
def count_retained(context: PassContext, u: int, b: int) -> float:
    """Return the number of states in case u's block b whose peak belief exceeds the threshold."""
    blocks, block = context.packing.blocks, context.packing.block[u] + b
    peak_belief = (
        load(blocks.peak_belief, block)
        * (1.0 - load(blocks.is_frontier, block))
        * tuning.PEAK_BELIEF_DECAY
    )
    belief = load(context.messages.belief, context.packing.state[u] + b)
    return reduce_sum(
        lane_less_than(_get_retention_threshold(context, u), lane_max(belief, peak_belief))
    )


@noalloc_kernel
def unpack_states(
    context: PassContext, out: States, jump: np.ndarray, slot: np.ndarray, begin: int, end: int
) -> None:
    """Write the states that `count_retained` counted, with each one's `jump` and first `slot`."""
    graph = context.graph
    packing = context.packing
    messages = context.messages
    blocks = context.packing.blocks
    for u in range(begin, end):
        i = out.start[u]
        for b in range(count_blocks(packing, u)):
            if count_retained(context, u, b) == 0:
                continue
            block, state = packing.block[u] + b, packing.state[u] + b
            row = packing.slot[u] + blocks.row[block]
            for lane in range(LANES):
                belief = messages.belief[state, lane]
                is_frontier = blocks.is_frontier[block, lane] > 0
                peak_belief = max(
                    belief,
                    blocks.peak_belief[block, lane] * (not is_frontier) * tuning.PEAK_BELIEF_DECAY,
                )
                if not peak_belief > _get_retention_threshold(context, u):
                    continue
                out.vertex[i] = blocks.vertex[block, lane]
                out.is_frontier[i] = is_frontier
                out.predecessor[i] = -1
                out.belief[i], out.peak_belief[i] = belief, peak_belief
                jump[i], slot[i] = messages.jump[state, lane], row * LANES + lane
                if is_frontier and not blocks.is_orphan[block, lane]:
                    for j in range(blocks.degree[block, lane]):
                        if (
                            messages.down[row + j, lane]
                            > (1 - tuning.PREDECESSOR_TOLERANCE) * belief
                        ):
                            out.predecessor[i] = graph.neighbour[blocks.edge[block, lane] + j]
                i += 1


def pool_dense_states(context: PassContext, bin_count: int, rows: int) -> list[np.ndarray]:
    """Sum the dense cases' unretained states into one pseudo-case per time bin.

    The pools follow the real cases, with `rows` rows of slots each. Return the columns that
    `group_by_vertex` takes.
    """
    packing, messages, blocks = context.packing, context.messages, context.packing.blocks
    state, slot, block = packing.state[-1], packing.slot[-1], packing.block[-1]
    states = slice(state, state + bin_count * (len(blocks.row) - block))
    messages.belief[states] = messages.jump[states] = 0
    messages.up[slot : slot + bin_count * rows] = messages.down[slot : slot + bin_count * rows] = 0
    _accumulate_pools(context, rows)
    belief, jump = messages.belief[states].ravel(), messages.jump[states].ravel()
    kept = np.flatnonzero(belief > MIN_BELIEF)
    k, index = np.divmod(kept, len(belief) // bin_count)
    first = (slot + k * rows + blocks.row[block + index // LANES]) * LANES + index % LANES
    vertex = blocks.vertex[block:].ravel()[index]
    return [vertex, np.full_like(vertex, -1), k.astype(np.int32), belief[kept], jump[kept], first]


@noalloc_kernel
def _accumulate_pools(context: PassContext, rows: int) -> None:
    """Fill the pools, and set `pooled_share` to the pooled share of each case's jump belief."""
    packing, messages, blocks = context.packing, context.messages, context.packing.blocks
    for u in range(len(context.tree.parent)):
        if not is_dense(packing, u):
            continue
        k = context.tree.bin[u]
        count = count_blocks(packing, u)
        pooled_jump = splat(0.0)
        jump_total = splat(0.0)
        for b in range(count):
            block, state = packing.block[u] + b, packing.state[u] + b
            belief, jump = load(messages.belief, state), load(messages.jump, state)
            is_pooled = 1.0 - lane_less_than(_get_retention_threshold(context, u), belief)
            pooled_jump, jump_total = pooled_jump + jump * is_pooled, jump_total + jump
            if reduce_max(belief) < MIN_BELIEF:
                continue
            pool = packing.state[-1] + k * count + b
            store(messages.belief, pool, load(messages.belief, pool) + belief * is_pooled)
            store(messages.jump, pool, load(messages.jump, pool) + jump * is_pooled)
            for j in range(blocks.row[block], blocks.row[block] + blocks.width[block]):
                case_row, pool = packing.slot[u] + j, packing.slot[-1] + k * rows + j
                store(
                    messages.up,
                    pool,
                    load(messages.up, pool) + load(messages.up, case_row) * is_pooled,
                )
                store(
                    messages.down,
                    pool,
                    load(messages.down, pool) + load(messages.down, case_row) * is_pooled,
                )
        context.pooled_share[u] = reduce_sum(pooled_jump) / (reduce_sum(jump_total) + 1e-30)
