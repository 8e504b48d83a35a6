"""The upward and downward message passes on the cascade, which are exact for fixed fields.

At each state, the case's children are the rows of a matching sum, as in the paper's equation (91),
and the vertex's edges are its columns. An unmatched row is off-edge: its tree edge is missing from
the network, or skips an unreported case. A case may also be unlisted (on a vertex that is not among
its states) or absent from the network.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from diffalign.aligners.posterior.likelihood.attributes import (
    UNPINNED,
    compute_attribute_weight,
    compute_mismatch_weight,
)
from diffalign.aligners.posterior.propagation.beliefs import (
    ABSENT,
    JUMP_MESSAGE,
    JUMP_TOTAL,
    LOG_SCALE,
    MIN_BELIEF,
    P_ABSENT,
    P_BEST,
    P_MISSING,
    P_SKIP,
    P_TO_ABSENT,
    P_UNLISTED,
    RETAINED_COUNT,
    UNLISTED,
    UNLISTED_PARENT_MESSAGE,
    UNLISTED_PARENT_TOTAL,
    PassContext,
    count_blocks,
    estimate_neighbour_weight,
    is_dense,
)
from diffalign.aligners.posterior.propagation.fetch import (
    FIRST_SLOT_ROW,
    LOG_NON_TREE,
    get_block_fields,
    prefetch_fields,
)
from diffalign.aligners.posterior.propagation.fields import (
    CASE_FACTOR,
    CAVITY_JUMP_WEIGHT,
    EDGE_FACTOR,
    END_FACTOR,
    INVERSE_VACANT_ENDS,
    JUMP_WEIGHT,
    TOP_JUMP_CASE,
)
from diffalign.aligners.posterior.propagation.packing import PRUNED, UNEXPANDED
from diffalign.aligners.posterior.propagation.two_hop import pass_two_hop_messages
from diffalign.aligners.posterior.propagation.unpacking import count_retained
from diffalign.compute.jit import inline_kernel, noalloc_kernel
from diffalign.compute.matching_sum import MAX_EXACT_SIDE, PAIRS, SINGLES, compute_matching_sum
from diffalign.compute.simd import (
    LANES,
    gather,
    gather_strided,
    lane_exp,
    lane_less_than,
    lane_log,
    lane_max,
    lane_min,
    load,
    reduce_max,
    reduce_sum,
    scatter,
    splat,
    store,
)

_TINY = 1e-290
_MAX_WEIGHT = 1e30


class Workspace(NamedTuple):
    """Per-job buffers: the matching sum's grids, a row per column, fields, and zeros by vertex."""

    weights: np.ndarray
    cavity: np.ndarray
    table: np.ndarray
    lanes: np.ndarray
    field_buffer: np.ndarray
    vertex_buffer: np.ndarray


@noalloc_kernel
def pass_up(context: PassContext, buffers: Workspace, begin: int, end: int) -> None:
    """Compute the subtree weights of the cases `begin` to `end − 1`, children first.

    weight(u, v) = attributes(u, v) · Π_e non_tree_e · Z(children of u, edges of v)
    up(u, v, e) = the same with column e removed from the matching sum Z, / non_tree_e
    """
    tree = context.tree
    packing = context.packing
    messages = context.messages
    blocks = context.packing.blocks
    for u in range(end - 1, begin - 1, -1):
        child_count = tree.child_start[u + 1] - tree.child_start[u]
        if context.terms.unreported > 0:
            for c in range(tree.child_start[u], tree.child_start[u + 1]):
                pass_two_hop_messages(context, buffers.vertex_buffer, c, False)
        prefetch_fields(context, max(u - 2, 0))
        max_log_weight, listed_weight = splat(-math.inf), splat(0.0)
        for b in range(count_blocks(packing, u)):
            block = packing.block[u] + b
            width, row = blocks.width[block], packing.slot[u] + blocks.row[block]
            block_fields, first_row = get_block_fields(context, buffers.field_buffer, u, b)
            attribute_factor, log_weight = _compute_unary_terms(context, buffers, u, block)
            log_weight += load(block_fields, first_row + LOG_NON_TREE)
            case_difference = load(block_fields, first_row + TOP_JUMP_CASE) - u
            is_top_case = lane_less_than(case_difference * case_difference, 1.0)
            jump_weight = load(block_fields, first_row + CAVITY_JUMP_WEIGHT) * is_top_case + load(
                block_fields, first_row + JUMP_WEIGHT
            ) * (1.0 - is_top_case)
            store(
                messages.jump, packing.state[u] + b, jump_weight * _compute_activity(context, block)
            )
            listed_weight += attribute_factor
            if child_count:
                _fill_matching_grid(
                    context, buffers.weights, block_fields, first_row, u, b, child_count
                )
                log_weight += compute_matching_sum(
                    child_count,
                    width,
                    buffers.weights,
                    buffers.cavity,
                    buffers.table,
                    SINGLES,
                    MAX_EXACT_SIDE,
                )
                last = child_count * (width + 1)
                total = load(buffers.cavity, last + width) + _TINY
                log_weight, share = log_weight + lane_log(total), 1.0 / total
                for j in range(width):
                    unused_share = load(buffers.cavity, last + j) * share
                    store(
                        messages.up,
                        row + j,
                        unused_share * load(block_fields, first_row + FIRST_SLOT_ROW + 2 * j),
                    )
            else:
                for j in range(width):
                    store(
                        messages.up, row + j, load(block_fields, first_row + FIRST_SLOT_ROW + 2 * j)
                    )
            store(messages.weight, packing.state[u] + b, log_weight)
            max_log_weight = lane_max(max_log_weight, log_weight)
        send_parent_message(context, u, reduce_max(max_log_weight), reduce_sum(listed_weight))


@inline_kernel
def _compute_unary_terms(
    context: PassContext, buffers: Workspace, u: int, block: int
) -> tuple[Any, Any]:
    """Return the attribute weight, and the log of all factors independent of the edges."""
    tree = context.tree
    terms = context.terms
    fields = context.fields
    blocks = context.packing.blocks
    attribute_factor, profile = load(blocks.allowed, block), tree.profile[u]
    log_weight = (attribute_factor - 1.0) * _MAX_WEIGHT - terms.log_null_weight[profile]
    if len(context.attributes.tolerance) or context.attributes.pin[u] >= 0:
        for lane in range(LANES):
            buffers.lanes[0, lane] = compute_attribute_weight(
                context.attributes, u, blocks.vertex[block, lane]
            )
        attribute_factor *= load(buffers.lanes, 0)
        log_weight += lane_log(attribute_factor)
    if terms.log_censoring[profile, -1] != 0:
        child_count = tree.child_start[u + 1] - tree.child_start[u]
        for lane in range(LANES):
            uninfected_count = max(
                int(fields.uninfected_degree[blocks.vertex[block, lane]] - child_count - 0.5), 0
            )
            buffers.lanes[1, lane] = terms.log_censoring[profile, uninfected_count]
        log_weight += load(buffers.lanes, 1)
    return attribute_factor, log_weight


@inline_kernel
def _compute_off_edge_weights(
    context: PassContext, c: int, b: int, block: int
) -> tuple[Any, Any, Any]:
    """Return child c's off-edge weights at a parent block: missing, skip, and skip to unlisted."""
    terms, case, blocks = context.terms, context.messages.case, context.packing.blocks
    missing = (
        terms.missing[c] * terms.null_jump_weight[context.tree.profile[c]] * case[c, JUMP_TOTAL]
    )
    degree, skipped = load(blocks.degree, block), splat(0.0)
    if terms.unreported > 0:
        skipped = load(context.messages.skip_up, context.packing.pair[c] + b)
    unlisted = lane_max(degree - 1.0, 0.0) * (terms.unlisted_skip[c] * case[c, UNLISTED])
    return _compute_activity(context, block) * missing + 1 / _MAX_WEIGHT, skipped, unlisted


@inline_kernel
def _compute_activity(context: PassContext, block: int) -> Any:
    return gather_strided(context.graph.activity, 0, 1, context.packing.blocks.vertex, block)


@inline_kernel
def _fill_matching_grid(
    context: PassContext,
    weights: np.ndarray,
    block_fields: np.ndarray,
    first_row: int,
    u: int,
    b: int,
    rows: int,
) -> None:
    """Write the children's rows of the matching sum, and the unmatched-column weights at `rows`.

    weights[c, e] = direct[c] · tree_edge_weight_e · up(c, head of e, reverse e) / non_tree_e
    """
    tree, packing = context.tree, context.packing
    blocks, block = packing.blocks, packing.block[u] + b
    width, has_frontier = blocks.width[block], reduce_max(load(blocks.is_frontier, block)) > 0
    for j in range(width):
        store(weights, rows * (width + 1) + j, 1.0)
    for c in range(tree.child_start[u], tree.child_start[u + 1]):
        cell, link = (c - tree.child_start[u]) * (width + 1), packing.link[c] + blocks.row[block]
        slot, direct = packing.slot[c], context.terms.direct[c]
        for j in range(width):
            message = gather(context.messages.up, slot, packing.links, link + j)
            store(
                weights,
                cell + j,
                message * load(block_fields, first_row + FIRST_SLOT_ROW + 2 * j + 1) * direct,
            )
        for lane in range(LANES if has_frontier else 0):
            for j in range(blocks.degree[block, lane] if blocks.is_frontier[block, lane] else 0):
                if packing.links[link + j, lane] == UNEXPANDED:
                    weights[cell + j, lane] *= estimate_neighbour_weight(
                        context, c, blocks.edge[block, lane] + j
                    )
        missing, skipped, unlisted = _compute_off_edge_weights(context, c, b, block)
        store(weights, cell + width, missing + skipped + unlisted)


@inline_kernel
def _compute_orphan_weight(context: PassContext, block: int, j: int) -> Any:
    """Return the weight of an orphan state's arrival by slot j from an unlisted parent."""
    fields, blocks = context.fields, context.packing.blocks
    weight = load(blocks.is_orphan, block) * lane_less_than(j, load(blocks.degree, block))
    weight *= gather_strided(fields.entry_weight, j, 1, blocks.edge, block) * (
        1 / max(context.graph.observed_end_count, 1)
    )
    return weight * gather_strided(fields.neighbour_vacancy, j, 1, blocks.edge, block)


@inline_kernel
def send_parent_message(
    context: PassContext, u: int, max_log_weight: float, listed_weight: float
) -> None:
    """Normalise case u's upward messages, and compute its totals in `messages.case`.

    JUMP_TOTAL = (1 − absent) · (mean_v jump(u, v) / null_jump_weight + UNLISTED) + ABSENT
    """
    graph, tree, terms, attributes, fields, packing, messages = context[:7]
    case, blocks, k, n = messages.case, packing.blocks, tree.bin[u], len(graph.degree)
    log_if_unlisted = log_if_absent = 0.0 if attributes.pin[u] == UNPINNED else -math.inf
    if_unlisted = if_absent = fields.unlisted_factors[CASE_FACTOR, k]
    for c in range(tree.child_start[u], tree.child_start[u + 1]):
        if_unlisted = if_unlisted * case[c, UNLISTED_PARENT_TOTAL]
        if_absent = if_absent * case[c, JUMP_TOTAL]
        if not (1e-100 < if_absent < 1e100 and 1e-100 < if_unlisted < 1e100):
            log_if_unlisted = log_if_unlisted + math.log(if_unlisted)
            log_if_absent = log_if_absent + math.log(if_absent)
            if_unlisted = if_absent = 1.0
    log_if_unlisted = log_if_unlisted + math.log(if_unlisted)
    log_if_absent = log_if_absent + math.log(if_absent)
    log_scale = max(log_if_unlisted, log_if_absent, max_log_weight)

    jump_total = orphan_total = splat(0.0)
    for b in range(count_blocks(packing, u)):
        block, state = packing.block[u] + b, packing.state[u] + b
        weight = lane_exp(load(messages.weight, state) - log_scale)
        jump = weight * load(messages.jump, state)
        store(messages.weight, state, weight)
        store(messages.jump, state, jump)
        jump_total += jump
        row = packing.slot[u] + blocks.row[block]
        is_orphan = reduce_sum(load(blocks.is_orphan, block))
        for j in range(blocks.width[block]):
            up = load(messages.up, row + j) * weight
            store(messages.up, row + j, up)
            store(messages.down, row + j, 0.0)
            if is_orphan:
                orphan_total += up * _compute_orphan_weight(context, block, j)

    unexpanded = math.exp(log_if_unlisted - log_scale)
    store(messages.up, packing.slot[u], 0.0)
    messages.up[packing.slot[u], UNEXPANDED] = unexpanded * fields.unlisted_factors[EDGE_FACTOR, k]
    # A leaf's states are pruned when its parent's beliefs are low. A nonzero message for pruned
    # states lets those beliefs recover.
    if tree.child_start[u] == tree.child_start[u + 1] and not is_dense(packing, u):
        mismatch = (
            unexpanded
            * fields.unlisted_factors[EDGE_FACTOR, k]
            * compute_mismatch_weight(attributes, u)
        )
        messages.up[packing.slot[u], PRUNED] = mismatch
    unlisted = min(max(1 - listed_weight / n, 0.0), context.pooled_share[u])
    if is_dense(packing, u) or (
        listed_weight > 0 and tree.size[u] * fields.unlisted_factors[INVERSE_VACANT_ENDS, k] > 1
    ):
        unlisted = 0.0
    case[u, LOG_SCALE], case[u, UNLISTED] = log_scale, unexpanded * unlisted
    case[u, ABSENT] = terms.absent[u] * math.exp(log_if_absent - log_scale)
    listed = reduce_sum(jump_total) / (n * terms.null_jump_weight[tree.profile[u]])
    case[u, JUMP_TOTAL] = (
        (1 - terms.absent[u]) * (listed + case[u, UNLISTED]) + case[u, ABSENT] + 1e-100
    )
    case[u, UNLISTED_PARENT_TOTAL] = _compute_unlisted_edge_weight(context, u) * (
        fields.unlisted_factors[END_FACTOR, k] * case[u, UNLISTED] + reduce_sum(orphan_total)
    )
    case[u, UNLISTED_PARENT_TOTAL] += (1 - terms.on_edge) * case[u, JUMP_TOTAL]
    case[u, P_UNLISTED] = case[u, P_MISSING] = case[u, P_SKIP] = 0.0


@inline_kernel
def _compute_unlisted_edge_weight(context: PassContext, c: int) -> float:
    """Return the weight of a network edge from an unlisted parent to case c."""
    parent_bin = context.tree.bin[context.tree.parent[c]]
    return float(context.terms.on_edge * context.fields.unlisted_factors[EDGE_FACTOR, parent_bin])


@noalloc_kernel
def pass_down(context: PassContext, buffers: Workspace, begin: int, end: int) -> None:
    """Compute the marginals of the cases `begin` to `end − 1`, parents first."""
    tree = context.tree
    packing = context.packing
    messages = context.messages
    blocks = context.packing.blocks
    case = messages.case
    for u in range(begin, end):
        if u + 2 < end and tree.child_start[u + 3] > tree.child_start[u + 2]:
            prefetch_fields(context, u + 2)
        if tree.parent[u] < 0:
            _receive_jump_message(context, u, 1.0)
            case[u, UNLISTED_PARENT_MESSAGE] = 0.0
        # The total is already 1, unless an ancestor's matching sum was approximate.
        listed, best = receive_parent_message(context, u)
        scale = 1 / (listed + case[u, P_UNLISTED] + case[u, P_ABSENT] + 1e-30)
        case[u, P_UNLISTED] *= scale
        case[u, P_ABSENT] *= scale
        case[u, P_BEST], case[u, RETAINED_COUNT] = best * scale, 0.0
        for b in range(count_blocks(packing, u)):
            block, state = packing.block[u] + b, packing.state[u] + b
            belief = load(messages.belief, state) * scale
            store(messages.belief, state, belief)
            case[u, RETAINED_COUNT] += count_retained(context, u, b)
            if reduce_max(belief) < MIN_BELIEF:
                if context.terms.unreported > 0:
                    for c in range(tree.child_start[u], tree.child_start[u + 1]):
                        store(messages.skip_up, packing.pair[c] + b, 0.0)
                continue
            width, row = blocks.width[block], packing.slot[u] + blocks.row[block]
            has_children = tree.child_start[u + 1] > tree.child_start[u]
            if has_children:
                send_child_messages(context, buffers, u, b)
            store(messages.jump, state, load(messages.jump, state) * scale)
            for j in range(width):
                arrives = load(messages.down, row + j) * load(messages.up, row + j) * scale
                store(messages.down, row + j, arrives)
                store(messages.up, row + j, load(buffers.lanes, j) if has_children else splat(0))
        send_unlisted_messages(context, buffers.vertex_buffer, u)


@inline_kernel
def receive_parent_message(context: PassContext, u: int) -> tuple[float, float]:
    """Set the beliefs of case u's states, and return their sum and maximum.

    belief(u, v) = jump(u, v) · jump message + Σ_e down(u, v, e) · up(u, v, e)
    """
    packing, messages, blocks = context.packing, context.messages, context.packing.blocks
    total = best = splat(0.0)
    jump_message = messages.case[u, JUMP_MESSAGE] / len(context.graph.degree)
    for b in range(count_blocks(packing, u)):
        block, state = packing.block[u] + b, packing.state[u] + b
        off_edge = splat(jump_message)
        if context.terms.unreported > 0 and context.tree.parent[u] >= 0:
            off_edge += load(messages.skip_down, state) / (
                _compute_activity(context, block) + _TINY
            )
        belief = load(messages.jump, state) * off_edge
        store(messages.jump, state, belief)
        row = packing.slot[u] + blocks.row[block]
        is_orphan = reduce_sum(load(blocks.is_orphan, block))
        for j in range(blocks.width[block]):
            down = load(messages.down, row + j)
            if is_orphan:
                down += (
                    _compute_orphan_weight(context, block, j)
                    * messages.case[u, UNLISTED_PARENT_MESSAGE]
                )
                store(messages.down, row + j, lane_min(down, _MAX_WEIGHT))
            belief += down * load(messages.up, row + j)
        store(messages.belief, state, belief)
        total, best = total + belief, lane_max(best, belief)
    return reduce_sum(total), reduce_max(best)


@inline_kernel
def send_child_messages(context: PassContext, buffers: Workspace, u: int, b: int) -> None:
    """Send the downward messages from block b, and write P(a child leaves by j) to `lanes[j]`.

    down(c, e) = belief(u, v) · (Z without row c and column e) / Z
                 · direct[c] · tree_edge_weight_e / non_tree_e
    """
    tree = context.tree
    packing = context.packing
    messages = context.messages
    case = context.messages.case
    weights, cavity, lanes, blocks = buffers.weights, buffers.cavity, buffers.lanes, packing.blocks
    block, state = packing.block[u] + b, packing.state[u] + b
    width, child_count = blocks.width[block], tree.child_start[u + 1] - tree.child_start[u]
    block_fields, first_row = get_block_fields(context, buffers.field_buffer, u, b)
    _fill_matching_grid(context, weights, block_fields, first_row, u, b, child_count + 1)
    # The parent is one more row of the matching sum.
    cell, row = child_count * (width + 1), packing.slot[u] + blocks.row[block]
    for j in range(width):
        store(
            weights,
            cell + j,
            load(messages.down, row + j) * load(block_fields, first_row + FIRST_SLOT_ROW + 2 * j),
        )
        store(lanes, j, 0.0)
    off_edge = load(messages.jump, state) / (load(messages.weight, state) + _TINY)
    store(weights, cell + width, off_edge + 1 / _MAX_WEIGHT)
    compute_matching_sum(
        child_count + 1, width, weights, cavity, buffers.table, PAIRS, MAX_EXACT_SIDE
    )

    share = load(messages.belief, state) / (load(cavity, cell + 2 * width + 1) + _TINY)
    for c in range(tree.child_start[u], tree.child_start[u + 1]):
        cell, link = (c - tree.child_start[u]) * (width + 1), packing.link[c] + blocks.row[block]
        unexpanded = splat(0.0)
        for j in range(width):
            cavity_weight = share * load(cavity, cell + j)
            down = (
                cavity_weight
                * load(block_fields, first_row + FIRST_SLOT_ROW + 2 * j + 1)
                * context.terms.direct[c]
            )
            scatter(
                messages.down, packing.slot[c], packing.links, link + j, lane_min(down, _MAX_WEIGHT)
            )
            leaves = cavity_weight * load(weights, cell + j)
            store(lanes, j, load(lanes, j) + leaves)
            unexpanded += leaves * lane_less_than(load(packing.links, link + j), LANES)
        missing, skipped, unlisted = _compute_off_edge_weights(context, c, b, block)
        cavity_weight = share * load(cavity, cell + width)
        case[c, P_MISSING] += reduce_sum(cavity_weight * missing)
        case[c, P_UNLISTED] += reduce_sum(cavity_weight * unlisted + unexpanded)
        if context.terms.unreported > 0:
            case[c, P_SKIP] += reduce_sum(cavity_weight * (skipped + unlisted))
            store(messages.skip_up, packing.pair[c] + b, lane_min(cavity_weight, _MAX_WEIGHT))


@inline_kernel
def _receive_jump_message(context: PassContext, c: int, probability: float) -> None:
    """Divide the `probability` of a missing edge to case c among listed, absent and unlisted."""
    terms, case = context.terms, context.messages.case
    weight = probability / case[c, JUMP_TOTAL]
    case[c, JUMP_MESSAGE] = (
        weight * (1 - terms.absent[c]) / terms.null_jump_weight[context.tree.profile[c]]
    )
    case[c, P_ABSENT] = weight * case[c, ABSENT]
    case[c, P_UNLISTED] += weight * (1 - terms.absent[c]) * case[c, UNLISTED]


@inline_kernel
def send_unlisted_messages(context: PassContext, vertex_buffer: np.ndarray, u: int) -> None:
    """Send the messages for case u being unlisted or absent, and the two-hop messages."""
    tree, terms, case = context.tree, context.terms, context.messages.case
    for c in range(tree.child_start[u], tree.child_start[u + 1]):
        unlisted_parent = case[u, P_UNLISTED] / case[c, UNLISTED_PARENT_TOTAL]
        case[c, UNLISTED_PARENT_MESSAGE] = unlisted_parent * _compute_unlisted_edge_weight(
            context, c
        )
        case[c, P_UNLISTED] += (
            case[c, UNLISTED_PARENT_MESSAGE]
            * context.fields.unlisted_factors[END_FACTOR, tree.bin[c]]
            * case[c, UNLISTED]
        )
        case[c, P_TO_ABSENT] = case[c, P_MISSING] * case[c, ABSENT] / case[c, JUMP_TOTAL]
        off_edge = unlisted_parent * (1 - terms.on_edge) * case[c, JUMP_TOTAL]
        _receive_jump_message(context, c, case[c, P_MISSING] + case[u, P_ABSENT] + off_edge)
        if terms.unreported > 0:
            pass_two_hop_messages(context, vertex_buffer, c, True)
