"""The paper's four criteria, which `published`, `finite-size` and Algorithm 2 all share.

Criteria 1 to 3 look at the links between the children of u and the neighbours of v. A link is a
test that passed, or a match already made. Each criterion needs links that share no child and no
neighbour, and returns the ones that it found, or `NOT_FOUND`.

`links[kind, k]` holds the child and the neighbour of link k, and `count[kind]` how many there are.
"""

import numpy as np

from diffalign.compute.jit import inline_kernel, noalloc_kernel

# Criteria 1 and 2 may have different thresholds, so each has its own kind of passed test.
PASSED_1, PASSED_2, MATCHED = range(3)
LINK_KIND_COUNT = 3
NOT_FOUND = (-1, -1, -1)
# Seven links with at most three at any end always include three disjoint ones (König's theorem).
MAX_LINKS = 7


@noalloc_kernel
def criterion_1(links: np.ndarray, count: np.ndarray) -> tuple[int, int, int]:
    """Three children pass the test against three neighbours."""
    for a in range(count[PASSED_1]):
        for b in range(a):
            if _are_disjoint(links, PASSED_1, a, PASSED_1, b):
                for c in range(b):
                    if _are_disjoint(links, PASSED_1, a, PASSED_1, c) & _are_disjoint(
                        links, PASSED_1, b, PASSED_1, c
                    ):
                        return c, b, a
    return NOT_FOUND


@noalloc_kernel
def criterion_2(links: np.ndarray, count: np.ndarray) -> tuple[int, int, int]:
    """One child is matched to a neighbour, and another passes the test against another."""
    for b in range(count[PASSED_2]):
        for a in range(count[MATCHED]):
            if _are_disjoint(links, MATCHED, a, PASSED_2, b):
                return a, b, -1
    return NOT_FOUND


@noalloc_kernel
def criterion_3(links: np.ndarray, count: np.ndarray) -> tuple[int, int, int]:
    """Two children are matched to two neighbours."""
    for a in range(count[MATCHED]):
        for b in range(a):
            if _are_disjoint(links, MATCHED, a, MATCHED, b):
                return b, a, -1
    return NOT_FOUND


@noalloc_kernel
def criterion_4(parent_is_matched: bool, log_ratio: float, log_threshold: float) -> bool:
    """The parent is matched to a neighbour of v, and u passes against v without that neighbour."""
    return parent_is_matched and log_ratio > log_threshold


@inline_kernel
def _are_disjoint(links: np.ndarray, kind: int, a: int, other_kind: int, b: int) -> bool:
    return (links[kind, a, 0] != links[other_kind, b, 0]) & (
        links[kind, a, 1] != links[other_kind, b, 1]
    )


@noalloc_kernel
def add_link(links: np.ndarray, count: np.ndarray, kind: int, child: int, neighbour: int) -> bool:
    """Add a link unless the stored ones make it redundant, which bounds the cost at hubs.

    With three links at one end, one of them is disjoint from any other two links.
    """
    kept = count[kind]
    if kept == MAX_LINKS:
        return False
    at_child = at_neighbour = 0
    for k in range(kept):
        at_child += links[kind, k, 0] == child
        at_neighbour += links[kind, k, 1] == neighbour
    if at_child == 3 or at_neighbour == 3:
        return False
    links[kind, kept, 0] = child
    links[kind, kept, 1] = neighbour
    count[kind] = kept + 1
    return True


def allocate_links() -> tuple[np.ndarray, np.ndarray]:
    """Allocate an empty `links` and `count`."""
    return np.empty((LINK_KIND_COUNT, MAX_LINKS, 2), dtype=np.int64), np.zeros(
        LINK_KIND_COUNT, dtype=np.int64
    )
