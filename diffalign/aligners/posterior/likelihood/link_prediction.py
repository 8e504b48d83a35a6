"""Link prediction: the non-edges that are likely to be missing edges.

If the network keeps each edge with probability s, and a share D of the pairs of some kind are
edges, then a non-edge of that kind is in the cascade's graph with probability

    min((1 − s) · D / (1 − D), s).

A pair's kind is its number of common neighbours, the numbers of other neighbours of its two
vertices, and whether they are in one group. D is fitted on the network itself: a logistic
regression orders the kinds, and an isotonic one pools them, since most are too rare to count alone.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
lazy from scipy.optimize import isotonic_regression

from diffalign.aligners import tuning
from diffalign.compute.jit import inline_kernel, kernel
from diffalign.compute.ragged import compute_offsets
from diffalign.model.network import Network

# Each of the three counts is binned by its bit length, up to this many bins.
_BINS = 8
_KIND_COUNT = 2 * _BINS**3
# D is fitted on a sample of at most this many paths of two edges.
_MAX_SAMPLED_PATHS = 2_000_000
_NEWTON_STEPS = 12


class PredictedLinks(NamedTuple):
    """`pairs` are non-edges with `odds` D / (1 − D), rounded to a quarter of an octave."""

    pairs: np.ndarray
    odds: np.ndarray


class _Groups(NamedTuple):
    """Vertex v is in group `label[v]`. Group g has `members[start[g] : start[g + 1]]`."""

    label: np.ndarray
    start: np.ndarray
    members: np.ndarray


NO_LINKS = PredictedLinks(np.zeros((0, 2), np.int32), np.zeros(0))


def predict_links(network: Network, group: np.ndarray) -> PredictedLinks:
    """Return the non-edges with the highest odds. `group` is by vertex, with NaN for none."""
    start, neighbour, vertices = network.start, network.neighbour, np.arange(len(network))
    path_count = (
        network.degree.clip(max=tuning.MAX_COMMON_NEIGHBOUR_DEGREE).astype(float) ** 2
    ).sum()
    step = int(path_count // _MAX_SAMPLED_PATHS) + 1
    groups = _list_groups(group)
    no_kinds, no_pairs = np.zeros(_KIND_COUNT, bool), NO_LINKS.pairs
    sample = vertices[::step].copy()
    non_edges, edges = _scan_pairs(start, neighbour, groups, sample, no_kinds, no_pairs, no_pairs)[
        0
    ]
    end_count = network.degree[sample].sum()
    odds = _estimate_odds(edges, non_edges)

    order = np.argsort(-odds, kind="stable")
    is_selected = np.zeros(_KIND_COUNT, bool)
    is_selected[order] = np.cumsum(non_edges[order]) <= tuning.PREDICTED_LINKS_PER_EDGE * end_count
    is_selected &= odds > tuning.MIN_LINK_LIFT * network.mean_degree / len(network)
    if not is_selected.any():
        return NO_LINKS
    capacity = int(2 * tuning.PREDICTED_LINKS_PER_EDGE * network.edge_count)
    pairs, kind = np.empty((capacity, 2), np.int32), np.empty((capacity, 1), np.int32)
    count = _scan_pairs(start, neighbour, groups, vertices, is_selected, pairs, kind)[1]
    return PredictedLinks(pairs[:count], np.exp2((4 * np.log2(odds[kind[:count, 0]])).round() / 4))


def _estimate_odds(edges: np.ndarray, non_edges: np.ndarray) -> np.ndarray:
    """Return D / (1 − D) by kind, given the number of each kind's pairs, counted from both ends."""
    odds, kinds = np.zeros(_KIND_COUNT), np.flatnonzero(edges + non_edges)
    if not len(kinds):
        return odds
    edges, total = edges[kinds], (edges + non_edges)[kinds]
    bins = np.unravel_index(kinds, (_BINS, _BINS, _BINS, 2))
    features = np.column_stack([np.ones(len(kinds)), *bins, bins[0] * bins[3], bins[0] ** 0.5])
    coefficients = np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):  # With a standard normal prior on the coefficients.
        rate = expit(features @ coefficients)
        hessian = features.T * (total * rate * (1 - rate)) @ features + np.eye(len(coefficients))
        coefficients += np.linalg.solve(hessian, (edges - total * rate) @ features - coefficients)
    order = np.argsort(features @ coefficients, kind="stable")
    fit = isotonic_regression((edges / total)[order], weights=total[order])
    size = fit.weights.repeat(np.diff(fit.blocks))
    odds[kinds[order]] = fit.x / (1 - fit.x + 1 / size)
    return odds


def _list_groups(group: np.ndarray) -> _Groups:
    index = np.unique(group, return_inverse=True, equal_nan=False)[1]
    return _Groups(index, compute_offsets(np.bincount(index)), np.argsort(index, kind="stable"))


@kernel
def _scan_pairs(
    start: np.ndarray,
    neighbour: np.ndarray,
    groups: _Groups,
    vertices: np.ndarray,
    is_selected: np.ndarray,
    pairs: np.ndarray,
    kinds: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Count the non-edges and edges of each kind at `vertices`, within two steps or one group.

    Also write the non-edges of the selected kinds to `pairs` and `kinds`, and return their number.
    """
    n, size = len(start) - 1, 0
    counts = np.zeros((2, _KIND_COUNT))
    common, adjacent_to = np.zeros(n, np.int32), np.full(n, -1, np.int32)
    reached = np.empty(n, np.int32)
    for v in vertices:
        reached_count = 0
        for e in range(start[v], start[v + 1]):
            x = neighbour[e]
            adjacent_to[x] = v
            if start[x + 1] - start[x] <= tuning.MAX_COMMON_NEIGHBOUR_DEGREE:
                for w in neighbour[start[x] : start[x + 1]]:
                    if w != v:
                        if common[w] == 0:
                            reached[reached_count] = w
                            reached_count += 1
                        common[w] += 1
        first, last = groups.start[groups.label[v]], groups.start[groups.label[v] + 1]
        for w in groups.members[first : last if last - first <= tuning.MAX_GROUP_SIZE else first]:
            if w != v and common[w] == 0:
                reached[reached_count] = w
                reached_count += 1
        for w in reached[:reached_count]:
            is_edge = int(adjacent_to[w] == v)
            ours = start[v + 1] - start[v] - common[w] - is_edge
            theirs = start[w + 1] - start[w] - common[w] - is_edge
            kind = _compute_bin(max(2 * common[w] - 1, 0)) * _BINS + _compute_bin(min(ours, theirs))
            kind = 2 * (kind * _BINS + _compute_bin(max(ours, theirs)))
            kind += groups.label[v] == groups.label[w]
            counts[is_edge, kind] += 1
            common[w] = 0
            if is_selected[kind] and not is_edge and v < w and size < len(pairs):
                pairs[size, 0], pairs[size, 1], kinds[size, 0] = v, w, kind
                size += 1
    return counts, size


@inline_kernel
def _compute_bin(count: int) -> int:
    index = 0
    while count >> index and index < _BINS - 1:
        index += 1
    return index
