"""The compiled steps of the two passes, which apply the criteria to one generation."""

from typing import NamedTuple

import numpy as np

from diffalign.aligners.criteria.evidence import Evidence
from diffalign.aligners.criteria.rules import (
    LINK_KIND_COUNT,
    MATCHED,
    PASSED_1,
    PASSED_2,
    add_link,
    criterion_1,
    criterion_2,
    criterion_3,
    criterion_4,
)
from diffalign.compute.jit import inline_kernel, noalloc_kernel

GIVEN = 0
# The columns of `chain`, a linked list for each network vertex. `_KIND_MASK` has a bit for each
# kind of link, and `_PREVIOUS` is 1 + the row of the previous link at the same vertex.
_CHILD, _NEIGHBOUR, _KIND_MASK, _PREVIOUS = range(4)


class CandidateSets(NamedTuple):
    """Candidate sets of a range of cascade positions, with the criterion that added each member."""

    start: np.ndarray
    vertex: np.ndarray
    criterion: np.ndarray


@inline_kernel
def _copy_set(own: CandidateSets, u: int, out: CandidateSets) -> tuple[int, bool]:
    """Copy the set of u. Return where it now ends, and whether it was given."""
    size = out.start[u]
    for k in range(own.start[u], own.start[u + 1]):
        out.vertex[size], out.criterion[size] = own.vertex[k], own.criterion[k]
        size += 1
    out.start[u + 1] = size
    return size, size > out.start[u] and out.criterion[size - 1] == GIVEN


@noalloc_kernel
def apply_upward_criteria(
    child_start: np.ndarray,
    own: CandidateSets,
    children: CandidateSets,
    evidence: Evidence,
    start: np.ndarray,
    neighbour: np.ndarray,
    tail: np.ndarray,
    taken: np.ndarray,
    enabled: np.ndarray,
    log_threshold_1: float,
    log_threshold_2: float,
    chain: np.ndarray,
    links: np.ndarray,
    count: np.ndarray,
    last: np.ndarray,
    linked: np.ndarray,
    out: CandidateSets,
) -> None:
    """Only a v with links can be certified, so each link is chained to the one before it at v."""
    for u in range(len(own.start) - 1):
        size, is_known = _copy_set(own, u, out)
        if is_known or child_start[u + 1] - child_start[u] < 2:
            continue
        link_count = linked_count = 0
        for child in range(child_start[u], child_start[u + 1]):
            for k in range(evidence.begin[child], evidence.end[child]):
                kinds = (evidence.log_ratio[k] > log_threshold_1) << PASSED_1
                kinds |= (evidence.log_ratio[k] > log_threshold_2) << PASSED_2
                edge = evidence.edge[k]
                linked_count = _append_link(
                    chain,
                    link_count,
                    last,
                    linked,
                    linked_count,
                    tail[edge],
                    child,
                    neighbour[edge],
                    kinds,
                )
                link_count += 1
            for k in range(children.start[child], children.start[child + 1]):
                w = children.vertex[k]
                for edge in range(start[w], start[w + 1]):
                    linked_count = _append_link(
                        chain,
                        link_count,
                        last,
                        linked,
                        linked_count,
                        neighbour[edge],
                        child,
                        w,
                        1 << MATCHED,
                    )
                    link_count += 1
        for k in range(linked_count):
            v = linked[k]
            row, last[v] = last[v], 0
            if taken[v] or not chain[row - 1, _PREVIOUS]:
                continue
            _load_links(chain, row, links, count)
            # Where several criteria hold, the one that rests on the most matches is recorded.
            if enabled[3] and criterion_3(links, count)[0] >= 0:
                out.criterion[size] = 3
            elif enabled[2] and criterion_2(links, count)[0] >= 0:
                out.criterion[size] = 2
            elif enabled[1] and criterion_1(links, count)[0] >= 0:
                out.criterion[size] = 1
            else:
                continue
            out.vertex[size] = v
            size += 1
        out.start[u + 1] = size


@inline_kernel
def _load_links(chain: np.ndarray, row: int, links: np.ndarray, count: np.ndarray) -> None:
    """Fill `links` and `count` from the linked list that ends at `row`."""
    count[PASSED_1] = count[PASSED_2] = count[MATCHED] = 0
    while row:
        child, neighbour = np.int64(chain[row - 1, _CHILD]), np.int64(chain[row - 1, _NEIGHBOUR])
        for kind in range(LINK_KIND_COUNT):
            if chain[row - 1, _KIND_MASK] >> kind & 1:
                add_link(links, count, kind, child, neighbour)
        row = chain[row - 1, _PREVIOUS]


@inline_kernel
def _append_link(
    chain: np.ndarray,
    row: int,
    last: np.ndarray,
    linked: np.ndarray,
    linked_count: int,
    v: int,
    child: int,
    neighbour: int,
    kinds: int,
) -> int:
    """Record a link at v, and return how many vertices now have links."""
    chain[row, _CHILD], chain[row, _NEIGHBOUR] = child, neighbour
    chain[row, _KIND_MASK], chain[row, _PREVIOUS] = kinds, last[v]
    if last[v] == 0:
        linked[linked_count] = v
    last[v] = row + 1
    return linked_count + (chain[row, _PREVIOUS] == 0)


@noalloc_kernel
def apply_downward_criterion(
    parent: np.ndarray,
    own: CandidateSets,
    parents: CandidateSets,
    evidence: Evidence,
    neighbour: np.ndarray,
    tail: np.ndarray,
    taken: np.ndarray,
    log_threshold: float,
    in_parent: np.ndarray,
    in_own: np.ndarray,
    out: CandidateSets,
) -> None:
    """`in_parent` and `in_own` hold u + 1 at the members of the two sets."""
    for u in range(len(parent)):
        size, is_known = _copy_set(own, u, out)
        parent_index = parent[u]
        if is_known or parents.start[parent_index] == parents.start[parent_index + 1]:
            continue
        for k in range(out.start[u], size):
            in_own[out.vertex[k]] = u + 1
        for k in range(parents.start[parent_index], parents.start[parent_index + 1]):
            in_parent[parents.vertex[k]] = u + 1
        for k in range(evidence.begin[u], evidence.end[u]):
            edge = evidence.edge[k]
            v = neighbour[edge]
            holds = criterion_4(
                in_parent[tail[edge]] == u + 1, evidence.log_ratio[k], log_threshold
            )
            if holds and in_own[v] != u + 1 and not taken[v]:
                in_own[v] = u + 1
                out.vertex[size], out.criterion[size] = v, 4
                size += 1
        out.start[u + 1] = size
