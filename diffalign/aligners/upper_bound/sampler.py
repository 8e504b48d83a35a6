"""A reversible Metropolis–Hastings chain over the maps from people to network vertices.

Every move is a set of disjoint swaps of two vertices' occupants, so it is its own inverse. It
starts from one seed pair (a, b). The neighbours of a are then paired at random with those of b,
and a pair that tree edges tie to the swapped people usually joins the move, recursively. Two
whole branches can therefore change places in one step.
"""

import math
from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.upper_bound.likelihood import Likelihood, is_blocked, is_tree_edge
from diffalign.compute.jit import inline_kernel, noalloc_kernel

_UNIFORM_SEED_PROBABILITY = 1 - tuning.RELATIVE_SEED_PROBABILITY - tuning.VACANT_SEED_PROBABILITY
_LOG_GREEDY_ODDS = math.log(tuning.GREEDY_PROBABILITY / (1 - tuning.GREEDY_PROBABILITY))


class Chain(NamedTuple):
    """The state of one chain, and its scratch arrays.

    `vertex` is by person, and `occupant` is its inverse. `proposed` equals `occupant` between
    moves. The people of class c are `member[class_start[c]:class_start[c + 1]]`, of whom those
    from `vacant_start[c]` on are outside the cascade.
    """

    vertex: np.ndarray
    occupant: np.ndarray
    proposed: np.ndarray
    member: np.ndarray
    class_start: np.ndarray
    vacant_start: np.ndarray
    visited: np.ndarray
    swaps: np.ndarray
    frontier: np.ndarray


def start_chain(model: Likelihood, partner: np.ndarray) -> Chain:
    """Create a chain in which case u is at the network position `partner[u]`."""
    n = len(model.parent)
    vertex = np.append(partner, np.setdiff1d(np.arange(n), partner)).astype(np.int64)
    occupant, person_class = np.argsort(vertex), model.vertex_class[vertex]
    class_start = np.append(0, np.cumsum(np.bincount(person_class)))
    case_counts = np.bincount(person_class[: len(partner)], minlength=len(class_start) - 1)
    return Chain(
        vertex,
        occupant,
        occupant.copy(),
        np.argsort(person_class, kind="stable"),
        class_start,
        class_start[:-1] + case_counts,
        np.zeros(n, np.int64),
        np.empty((tuning.MAX_SWAPS + np.diff(model.start).max() + 1, 2), np.int64),
        np.empty((2, np.diff(model.start).max()), np.int64),
    )


@noalloc_kernel
def sample_chain(
    model: Likelihood, chain: Chain, rng: np.random.Generator, move_count: int, samples: np.ndarray
) -> None:
    """Fill each row of `samples` with the cases' vertices, after `move_count` more proposals."""
    for v in range(len(chain.visited)):
        chain.visited[v] = 0
    stamp = 1
    for row in range(len(samples)):
        for _ in range(move_count):
            u = _draw_index(rng, model.case_count)
            a, b = chain.vertex[u], _draw_target(model, chain, rng, u)
            if a != b and model.vertex_class[a] == model.vertex_class[b]:
                # The order of the seed must not depend on which end was drawn.
                _try_move(model, chain, rng, min(a, b), max(a, b), stamp)
                stamp += 2 * tuning.MAX_SWAPS + 2
        for u in range(model.case_count):
            samples[row, u] = chain.vertex[u]


@inline_kernel
def _draw_index(rng: np.random.Generator, count: int) -> int:
    return int(rng.random() * count)


@inline_kernel
def _count_relatives(model: Likelihood, u: int) -> int:
    return model.child_start[u + 1] - model.child_start[u] + (u > 0)


@inline_kernel
def _draw_target(model: Likelihood, chain: Chain, rng: np.random.Generator, u: int) -> int:
    """Draw a new vertex for case u. Return its present one if there is none to draw from."""
    kind, v = rng.random(), chain.vertex[u]
    if kind < tuning.RELATIVE_SEED_PROBABILITY:
        if model.case_count == 1:
            return v
        relative = model.child_start[u] + _draw_index(rng, _count_relatives(model, u))
        w = chain.vertex[relative if relative < model.child_start[u + 1] else model.parent[u]]
        degree = model.start[w + 1] - model.start[w]
        return model.neighbour[model.start[w] + _draw_index(rng, degree)] if degree else v
    c = model.vertex_class[v]
    is_vacant = kind < tuning.RELATIVE_SEED_PROBABILITY + tuning.VACANT_SEED_PROBABILITY
    first = chain.vacant_start[c] if is_vacant else chain.class_start[c]
    count = chain.class_start[c + 1] - first
    return chain.vertex[chain.member[first + _draw_index(rng, count)]] if count else v


@noalloc_kernel
def _compute_target_probability(
    model: Likelihood, chain: Chain, occupant: np.ndarray, source: int, target: int
) -> float:
    """Return the probability that `_draw_target` sends the occupant of `source` to `target`."""
    u, c = occupant[source], model.vertex_class[source]
    if u >= model.case_count:
        return 0.0
    probability = _UNIFORM_SEED_PROBABILITY / (chain.class_start[c + 1] - chain.class_start[c])
    if occupant[target] >= model.case_count:
        probability += tuning.VACANT_SEED_PROBABILITY / (
            chain.class_start[c + 1] - chain.vacant_start[c]
        )
    for edge in range(model.start[target], model.start[target + 1]):
        w = model.neighbour[edge]
        if is_tree_edge(model, u, occupant[w]):
            degree = model.start[w + 1] - model.start[w]
            probability += tuning.RELATIVE_SEED_PROBABILITY / (degree * _count_relatives(model, u))
    return probability


@inline_kernel
def _compute_seed_probability(
    model: Likelihood, chain: Chain, occupant: np.ndarray, a: int, b: int
) -> float:
    forward = _compute_target_probability(model, chain, occupant, a, b)
    return forward + _compute_target_probability(model, chain, occupant, b, a)


@inline_kernel
def _try_move(
    model: Likelihood, chain: Chain, rng: np.random.Generator, a: int, b: int, stamp: int
) -> None:
    """Grow a move from the seed (a, b), and accept or reject it.

    A vertex with `visited[v] >= stamp` has been decided on. The running changes are the exact
    negatives of the reverse move's, so abandoning a move on their size keeps detailed balance.
    """
    chain.visited[a] = chain.visited[b] = stamp
    swap_count = _add_swap(chain, 0, a, b)
    done = tree_change = blocked_change = greedy_change = 0
    while done < swap_count <= tuning.MAX_SWAPS and abs(tree_change) < 2 * tuning.MAX_EDGE_CHANGE:
        x, y = chain.swaps[done, 0], chain.swaps[done, 1]
        done += 1
        swap_count, greedy = _extend_move(
            model, chain, rng, x, y, stamp, stamp + 2 * done, swap_count
        )
        greedy_change += greedy
        for side in range(2):
            tree, blocked = _count_half_edge_changes(model, chain, y if side else x)
            tree_change, blocked_change = tree_change + tree, blocked_change + blocked

    accepted = False
    if done == swap_count and abs(tree_change) < 2 * tuning.MAX_EDGE_CHANGE:
        log_ratio = tree_change * model.log_tree_weight + blocked_change * model.log_blocked_weight
        ratio = math.exp(min(log_ratio / 2 + greedy_change * _LOG_GREEDY_ODDS, 700.0))
        forward = _compute_seed_probability(model, chain, chain.occupant, a, b)
        backward = _compute_seed_probability(model, chain, chain.proposed, a, b)
        accepted = rng.random() * forward < ratio * backward
    for k in range(swap_count):
        for side in range(2):
            v = chain.swaps[k, side]
            if accepted:
                chain.occupant[v] = chain.proposed[v]
                chain.vertex[chain.occupant[v]] = v
            else:
                chain.proposed[v] = chain.occupant[v]


@inline_kernel
def _add_swap(chain: Chain, swap_count: int, a: int, b: int) -> int:
    chain.swaps[swap_count, 0], chain.swaps[swap_count, 1] = a, b
    chain.proposed[a], chain.proposed[b] = chain.occupant[b], chain.occupant[a]
    return swap_count + 1


@inline_kernel
def _extend_move(
    model: Likelihood,
    chain: Chain,
    rng: np.random.Generator,
    a: int,
    b: int,
    move_stamp: int,
    pair_stamp: int,
    swap_count: int,
) -> tuple[int, int]:
    """Decide on every undecided neighbour of the swapped pair (a, b).

    Return the new number of swaps, and the log of the reverse over the forward probability of
    these decisions, in units of `_LOG_GREEDY_ODDS`. The pairing itself ignores the state.
    """
    visited, frontier, occupant = chain.visited, chain.frontier, chain.occupant
    left_count = right_count = greedy_change = 0
    for edge in range(model.start[a], model.start[a + 1]):
        x = model.neighbour[edge]
        if visited[x] < move_stamp:
            visited[x], frontier[0, left_count] = pair_stamp, x
            left_count += 1
    for edge in range(model.start[b], model.start[b + 1]):
        y = model.neighbour[edge]
        if visited[y] < move_stamp:
            frontier[1, right_count] = y
            right_count += 1
        visited[y] = move_stamp  # A common neighbour loses `pair_stamp`, and stays where it is.

    while left_count and right_count:
        index = _draw_index(rng, left_count)
        left_count -= 1
        x, frontier[0, index] = frontier[0, index], frontier[0, left_count]
        if visited[x] != pair_stamp:
            continue
        same_class = 0
        for k in range(right_count):
            if model.vertex_class[frontier[1, k]] == model.vertex_class[x]:
                frontier[1, same_class], frontier[1, k] = frontier[1, k], frontier[1, same_class]
                same_class += 1
        if not same_class:
            continue
        index = _draw_index(rng, same_class)
        right_count -= 1
        y, frontier[1, index] = frontier[1, index], frontier[1, right_count]

        # Swapping x and y keeps the parallel tree edges. Not swapping them gains the crossed ones.
        i, j = occupant[a], occupant[b]
        parallel = is_tree_edge(model, i, occupant[x]) + is_tree_edge(model, j, occupant[y])
        crossed = is_tree_edge(model, i, occupant[y]) + is_tree_edge(model, j, occupant[x])
        if parallel + crossed:
            preference = np.sign(parallel - crossed)
            if rng.random() < 0.5 + preference * (tuning.GREEDY_PROBABILITY - 0.5):
                swap_count = _add_swap(chain, swap_count, x, y)
            else:
                greedy_change += preference
    return swap_count, greedy_change


@inline_kernel
def _count_half_edge_changes(model: Likelihood, chain: Chain, v: int) -> tuple[int, int]:
    """Count the tree edges and the blocked pairs that a move adds at the swapped vertex v.

    Counts are in halves, since an edge between two swapped vertices is counted from both.
    """
    tree = blocked = 0
    old, new = chain.occupant[v], chain.proposed[v]
    for edge in range(model.start[v], model.start[v + 1]):
        w = model.neighbour[edge]
        old_other, new_other = chain.occupant[w], chain.proposed[w]
        halves = 1 + (old_other == new_other)
        tree += halves * (is_tree_edge(model, new, new_other) - is_tree_edge(model, old, old_other))
        blocked += halves * (is_blocked(model, new, new_other) - is_blocked(model, old, old_other))
    return tree, blocked
