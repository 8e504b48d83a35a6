"""The paper's formulas and algorithms, written as slowly and plainly as possible."""

import math
from functools import cache
from itertools import combinations, permutations
from operator import getitem


@cache
def compute_ratio(tree, other, lam, s, q, depth):
    """Equation (91) with the parameters (λ/s, qs, s), for trees as nested tuples.

    None stands for a vertex whose children were not observed.
    """
    if depth == 0 or tree is None:
        return 1.0
    ratios = [[compute_ratio(a, b, lam, s, q, depth - 1) for b in other] for a in tree]
    total = 0.0
    for k in range(min(len(tree), len(other)) + 1):
        psi = (1 - s) ** (len(tree) - k) * (1 - q * s) ** (len(other) - k) / (lam / s) ** k
        for rows in combinations(ratios, k):
            for columns in permutations(range(len(other)), k):
                total += psi * math.prod(map(getitem, rows, columns, strict=True))
    return math.exp(lam * s * q) * total


def compute_log_ratio(*arguments):
    value = compute_ratio(*arguments)
    return math.log(value) if value else -math.inf


def extract_subtree(cascade, u, depth, horizon=None):
    if cascade.depth[u] == horizon:
        return None
    return tuple(
        extract_subtree(cascade, c, depth - 1, horizon) for c in cascade.children(u) if depth
    )


def build_bfs_tree(network, root, excluded, depth):
    """Each vertex takes the earliest parent in the level above, and siblings go by index."""
    children, level, seen = {root: []}, [root], {root, excluded}
    for _ in range(depth):
        discovered = {w for v in level for w in network.neighbours(v).tolist()} - seen
        for w in sorted(discovered):
            children[next(v for v in level if w in network.neighbours(v))].append(w)
            children[w] = []
        level, seen = [w for v in level for w in children[v]], seen | discovered

    def to_nested_tuple(v):
        return tuple(map(to_nested_tuple, children[v]))

    return to_nested_tuple(root)


def has_pairing(children, neighbours, *conditions):
    """Whether distinct children and distinct neighbours meet one condition each."""
    return any(
        all(holds(a, b) for holds, a, b in zip(conditions, rows, columns, strict=True))
        for rows in permutations(children, len(conditions))
        for columns in permutations(neighbours, len(conditions))
    )


def find_upward_criteria(children, neighbours, passes, matched):
    conditions_by_criterion = {
        1: (passes, passes, passes),
        2: (matched, passes),
        3: (matched, matched),
    }
    return {
        c
        for c, needs in conditions_by_criterion.items()
        if has_pairing(children, neighbours, *needs)
    }


def algorithm_1(cascade, network, passes, d_max, criteria=(1, 2, 3, 4), known=None):
    """Each attempted u → {candidate: criterion}, where `passes(u, v, w)` tests the edge v→w."""
    known = known or {}
    M = {u: {} for u in range(cascade.count_to_depth(d_max + 1))}
    M |= {u: {v: 0} for u, v in known.items() if u in M}
    free = [v for v in range(len(network)) if v not in known.values()]

    def pairs_at(d):
        return [(u, v) for u in M if cascade.depth[u] == d and u not in known for v in free]

    for d in range(d_max, -1, -1):
        for u, v in pairs_at(d):
            satisfied = find_upward_criteria(
                cascade.children(u),
                network.neighbours(v).tolist(),
                lambda child, w, v=v: passes(child, v, w),
                lambda child, w: w in M[child],
            ).intersection(criteria)
            if satisfied:
                M[u][v] = max(satisfied)
    for d in range(1, d_max + 2):
        for u, v in pairs_at(d) if 4 in criteria else []:
            if any(w in M[cascade.parent[u]] and passes(u, w, v) for w in network.neighbours(v)):
                M[u].setdefault(v, 4)
    return M


def algorithm_2(tree, other, passes, d):
    """Whether the roots match, for nested tuples, where `passes` tests two subtrees."""
    if d < 0:
        return False
    passed = {(i, j): passes(a, b) for i, a in enumerate(tree) for j, b in enumerate(other)}
    matched = {(i, j): algorithm_2(tree[i], other[j], passes, d - 1) for i, j in passed}
    sides = range(len(tree)), range(len(other))
    return bool(find_upward_criteria(*sides, lambda *ij: passed[ij], lambda *ij: matched[ij]))


def get_recorded_criteria(result):
    """A result in the form that `algorithm_1` returns."""
    return {
        u: dict(zip(result.candidates_at(u).tolist(), result.criteria_at(u).tolist(), strict=True))
        for u in range(result.attempted)
    }
