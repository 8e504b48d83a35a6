"""Metropolis–Hastings over assignments, by blocks of cases along a path of the tree.

A block is a case and its nearest ancestors. Its candidates are proposed from their exact
distribution on the path, ignoring the other cases' vertices. Displaced cases take the vertices that
the block vacates, which keeps the move reversible.
"""

import math
from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.likelihood.model import Tree
from diffalign.aligners.posterior.likelihood.network_model import Graph
from diffalign.aligners.posterior.sampling.tables import (
    ELSEWHERE,
    MAX_CANDIDATES,
    CandidateTables,
)
from diffalign.compute.jit import inline_kernel, kernel, noalloc_kernel
from diffalign.compute.simd import LANES, lane_max, load, reduce_max, reduce_sum, splat, store


class Target(NamedTuple):
    """The chains' stationary distribution: the weights of `tables`, raised to a power.

    `proposal` (by case), `by_parent` (by case and parent's candidate) and `by_child` (by case and
    own candidate) are lane arrays with two rows for each vector over candidates.
    """

    tables: CandidateTables
    proposal: np.ndarray
    by_parent: np.ndarray
    by_child: np.ndarray

    @classmethod
    def from_tables(cls, tables: CandidateTables, power: float) -> Target:
        unary, pair = tables.unary**power, tables.pair ** np.float32(power)
        return cls(
            tables._replace(unary=unary, pair=pair, log_escape=power * tables.log_escape),
            (unary * tables.guide**power).reshape(-1, LANES),
            pair.reshape(-1, LANES),
            np.ascontiguousarray(pair.swapaxes(1, 2)).reshape(-1, LANES),
        )


class SamplerState(NamedTuple):
    """`candidate` and `is_frozen` are by case, and `occupant` and `vertex_bin` by vertex.

    A move lists its cases in `moved`, the block first, with their `old` and `new` candidates.
    `message` is a lane array with a vector for each case of the block, and one for scratch.
    """

    candidate: np.ndarray
    is_frozen: np.ndarray
    occupant: np.ndarray
    vertex_bin: np.ndarray
    moved: np.ndarray
    old: np.ndarray
    new: np.ndarray
    message: np.ndarray


_SCRATCH = tuning.MAX_BLOCK_SIZE


@kernel
def advance_chains(
    graph: Graph,
    tree: Tree,
    target: Target,
    candidates: np.ndarray,
    is_frozen: np.ndarray,
    sweep_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Advance each chain by `sweep_count` sweeps, and return each candidate's number of visits.

    `candidates` and `is_frozen` are by chain and case. A negative candidate is first drawn from
    the beliefs. A sweep starts one move at each case that has a choice of vertices.
    """
    tables, limit = target.tables, 2 * tuning.MAX_BLOCK_SIZE
    case_count, n, vacant_bin = len(tree.parent), len(graph.degree), tables.log_escape.shape[1] - 1
    visits, uniform = np.zeros(tables.vertex.shape), np.empty(tuning.MAX_BLOCK_SIZE + 2)
    for index in range(len(candidates)):
        chain = SamplerState(
            candidates[index],
            is_frozen[index],
            np.full(n, -1, np.int32),
            np.full(n, vacant_bin, np.int32),
            np.empty(limit, np.int32),
            np.empty(limit, np.int32),
            np.empty(limit, np.int32),
            np.empty((2 * _SCRATCH + 2, LANES)),
        )
        for u in range(case_count):
            if chain.candidate[u] < 0:
                chain.candidate[u] = _draw_initial_candidate(tree, tables, chain, u, rng.random())
            v = tables.vertex[u, chain.candidate[u]]
            if v >= 0:
                chain.occupant[v], chain.vertex_bin[v] = u, tree.bin[u]
        for _ in range(sweep_count):
            for u in range(case_count):
                if tables.size[u] > 2 and not chain.is_frozen[u]:
                    for i in range(len(uniform)):
                        uniform[i] = rng.random()
                    _attempt_move(graph, tree, target, chain, u, uniform)
                visits[u, chain.candidate[u]] += 1
    return visits


@inline_kernel
def _draw_initial_candidate(
    tree: Tree, tables: CandidateTables, chain: SamplerState, u: int, uniform: float
) -> int:
    """Draw a vacant candidate from the beliefs, given the parent's, as if they were a tree's."""
    parent, total = tree.parent[u], 1e-200
    chain.message[2 * _SCRATCH, ELSEWHERE] = total
    for a in range(1, tables.size[u]):
        weight = (tables.belief[u, a] + 1e-4) * (chain.occupant[tables.vertex[u, a]] < 0)
        if parent >= 0 and chain.candidate[parent] != ELSEWHERE:
            mean = 1e-300
            for b in range(tables.size[parent]):
                mean += (tables.belief[parent, b] + 1e-4) * tables.pair[u, b, a]
            weight *= tables.pair[u, chain.candidate[parent], a] / mean
        chain.message[2 * _SCRATCH + a // LANES, a % LANES] = weight
        total += weight
    return ELSEWHERE if chain.is_frozen[u] else _draw_index(chain, tables.size[u], uniform * total)


@noalloc_kernel
def _attempt_move(
    graph: Graph, tree: Tree, target: Target, chain: SamplerState, u: int, uniform: np.ndarray
) -> None:
    """Propose a block that starts at case u, and accept or reject it."""
    length, max_length = 0, 1 + int(uniform[-2] ** 2 * tuning.MAX_BLOCK_SIZE)
    while length < max_length and u >= 0 and not chain.is_frozen[u]:
        chain.moved[length], chain.old[length] = u, chain.candidate[u]
        length, u = length + 1, tree.parent[u]
    _send_block_messages(tree, target, chain, length)
    forward = _compute_proposal(tree, target, chain, length, chain.new, uniform, True)
    count = _displace_occupants(target.tables, chain, length)
    if count == 0:
        return
    ratio = _assign_candidates(graph, tree, target.tables, chain, count, chain.new, True)
    if count > length:  # A displaced case may be a child of the block.
        _send_block_messages(tree, target, chain, length)
    backward = _compute_proposal(tree, target, chain, length, chain.old, uniform, False)
    if not uniform[-1] * forward < backward * ratio:
        _assign_candidates(graph, tree, target.tables, chain, count, chain.old, False)


@inline_kernel
def _send_block_messages(tree: Tree, target: Target, chain: SamplerState, length: int) -> None:
    """Weight each block case's candidates by its children, summing over the one in the block."""
    for i in range(length):
        u = chain.moved[i]
        low, high = load(target.proposal, 2 * u), load(target.proposal, 2 * u + 1)
        for c in range(tree.child_start[u], tree.child_start[u + 1]):
            row = 2 * MAX_CANDIDATES * c
            if i > 0 and c == chain.moved[i - 1]:
                low_sum = high_sum = splat(0.0)
                for a in range(target.tables.size[c]):
                    weight = chain.message[2 * i - 2 + (a >> 3), a & 7]
                    low_sum += load(target.by_child, row + 2 * a) * weight
                    high_sum += load(target.by_child, row + 2 * a + 1) * weight
                low, high = low * low_sum, high * high_sum
            else:
                low *= load(target.by_child, row + 2 * chain.candidate[c])
                high *= load(target.by_child, row + 2 * chain.candidate[c] + 1)
            if c & 3 == 0:  # Often enough to prevent underflow.
                scale = 1 / (reduce_max(lane_max(low, high)) + 1e-300)
                low, high = low * scale, high * scale
        store(chain.message, 2 * i, low)
        store(chain.message, 2 * i + 1, high)


@inline_kernel
def _compute_proposal(
    tree: Tree,
    target: Target,
    chain: SamplerState,
    length: int,
    block: np.ndarray,
    uniform: np.ndarray,
    should_draw: bool,
) -> float:
    """Return the probability of proposing the candidates `block`, after drawing them if asked."""
    probability, above = 1.0, chain.candidate[tree.parent[chain.moved[length - 1]]]
    for i in range(length - 1, -1, -1):
        u = chain.moved[i]
        row = 2 * (MAX_CANDIDATES * u + above)
        low = load(chain.message, 2 * i) * load(target.by_parent, row)
        high = load(chain.message, 2 * i + 1) * load(target.by_parent, row + 1)
        store(chain.message, 2 * _SCRATCH, low)
        store(chain.message, 2 * _SCRATCH + 1, high)
        total = reduce_sum(low + high) + 1e-300
        if should_draw:
            block[i] = _draw_index(chain, target.tables.size[u], uniform[i] * total)
        above = block[i]
        probability *= chain.message[2 * _SCRATCH + (above >> 3), above & 7] / total
    return probability


@inline_kernel
def _displace_occupants(tables: CandidateTables, chain: SamplerState, length: int) -> int:
    """Append the displaced cases to the move, and return its size, or 0 if it is void."""
    count, has_changed = length, False
    for i in range(length):
        has_changed |= chain.new[i] != chain.old[i]
        v = tables.vertex[chain.moved[i], chain.new[i]]
        if v < 0:
            continue
        u = chain.occupant[v]
        for j in range(length):
            if j < i and tables.vertex[chain.moved[j], chain.new[j]] == v:
                return 0
            if chain.moved[j] == u:
                u = -1
        if u < 0:
            continue
        # Follow the block's moves backwards, to a vertex that none of them takes.
        j, step_count = i, 0
        while j < length and step_count <= length:
            v, j, step_count = tables.vertex[chain.moved[j], chain.old[j]], 0, step_count + 1
            if v < 0:
                return 0
            while j < length and tables.vertex[chain.moved[j], chain.new[j]] != v:
                j += 1
        a = 1
        while a < tables.size[u] and tables.vertex[u, a] != v:
            a += 1
        if a == tables.size[u]:
            return 0
        chain.moved[count], chain.old[count], chain.new[count] = u, chain.candidate[u], a
        count += 1
    return count * has_changed


@inline_kernel
def _assign_candidates(
    graph: Graph,
    tree: Tree,
    tables: CandidateTables,
    chain: SamplerState,
    count: int,
    candidates: np.ndarray,
    should_weigh: bool,
) -> float:
    """Give the moved cases these `candidates`. Return the ratio of weights if `should_weigh`."""
    ratio, log_ratio, vacant_bin = 1.0, 0.0, tables.log_escape.shape[1] - 1
    for i in range(count):
        v = tables.vertex[chain.moved[i], chain.candidate[chain.moved[i]]]
        if v >= 0:
            chain.occupant[v] = -1
    for i in range(count):
        v = tables.vertex[chain.moved[i], candidates[i]]
        if v >= 0:
            chain.occupant[v] = chain.moved[i]
    for i in range(count):
        u, new = chain.moved[i], candidates[i]
        old, above = chain.candidate[u], chain.candidate[tree.parent[u]]
        if new == old:
            continue
        if should_weigh:
            ratio *= tables.unary[u, new] * tables.pair[u, above, new]
            ratio /= tables.unary[u, old] * tables.pair[u, above, old] + 1e-300
            for c in range(tree.child_start[u], tree.child_start[u + 1]):
                below = chain.candidate[c]
                ratio *= tables.pair[c, new, below] / tables.pair[c, old, below]
        chain.candidate[u] = new
        for v in (tables.vertex[u, old], tables.vertex[u, new]):
            if v >= 0:
                before = chain.vertex_bin[v]
                after = tree.bin[chain.occupant[v]] if chain.occupant[v] >= 0 else vacant_bin
                chain.vertex_bin[v] = after
                if should_weigh and before != after:
                    for e in range(graph.start[v], graph.start[v + 1]):
                        level, k = graph.level[e], chain.vertex_bin[graph.neighbour[e]]
                        log_ratio += (
                            tables.log_escape[level, after, k] - tables.log_escape[level, before, k]
                        )
    return ratio * math.exp(log_ratio) if should_weigh else 1.0


@inline_kernel
def _draw_index(chain: SamplerState, size: int, threshold: float) -> int:
    """Return the first index below `size` at which the scratch vector's sum exceeds `threshold`."""
    index = 0
    for a in range(size - 1):
        threshold -= chain.message[2 * _SCRATCH + (a >> 3), a & 7]
        index += threshold >= 0
    return index
