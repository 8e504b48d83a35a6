"""Random base graphs with n vertices and approximately a given mean degree.

A possible edge has a probability p, and a uniform variate U that is independent of all
parameters. It is present if U < p, so a larger degree adds edges to the same graph.
"""

import math
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree

from diffalign.model.keyed_random import KeyedRandom, compute_pair_keys, find_fixed_points

REWIRED_SHARE = 0.1
COMMUNITY_SIZE = 50
SHARE_INSIDE_COMMUNITY = 0.8


class BaseGraph(NamedTuple):
    """Each edge, and its `level` U/p, which is uniform on (0, 1).

    The first graph keeps the levels below s, that is U < s·p. Where p is proportional to the
    base graph's degree λ/s, the first graph therefore does not depend on s.
    """

    edges: np.ndarray
    level: np.ndarray


def build_fixed_graph(edges: np.ndarray, random: KeyedRandom) -> BaseGraph:
    """Return a base graph in which each of `edges` has p = 1."""
    return BaseGraph(edges, (random / "level").uniform(compute_pair_keys(edges)))


def draw_erdos_renyi(n: int, degree: float, random: KeyedRandom) -> BaseGraph:
    """Draw each pair with probability `degree` / `n`. The cost is linear in the edges."""
    return _merge_simple_graph(*_draw_pairs(np.arange(n), degree / n, random))


def draw_preferential_attachment(n: int, degree: float, random: KeyedRandom) -> BaseGraph:
    """Attach each new vertex to a random end of an earlier edge, so in proportion to degree."""
    layer, vertex, key, level = _draw_layers(n, degree, random)
    earlier = (random / "earlier").integers(key, vertex)
    copied = (random / "layer").consistent_integers(key, degree / 2) * n + earlier
    uses_far_end = ((random / "end").uniform(key) < 0.5) & (vertex > 0)
    target = earlier[find_fixed_points(np.where(uses_far_end, copied, layer * n + vertex))]
    return _merge_simple_graph(BaseGraph(np.column_stack([vertex, target]), level))


def draw_small_world(n: int, degree: float, random: KeyedRandom) -> BaseGraph:
    """Draw a Watts–Strogatz ring lattice with `REWIRED_SHARE` of its edges rewired."""
    layer, a, key, level = _draw_layers(n, degree, random)
    b = (a + layer + 1) % n
    rewired = (random / "rewired").uniform(key) < REWIRED_SHARE
    b[rewired] = (random / "target").consistent_integers(key[rewired], n)
    return _merge_simple_graph(BaseGraph(np.column_stack([a, b]), level))


def draw_communities(n: int, degree: float, random: KeyedRandom) -> BaseGraph:
    """Draw a planted partition with blocks of `COMMUNITY_SIZE` vertices."""
    probability = min(SHARE_INSIDE_COMMUNITY * degree / (COMMUNITY_SIZE - 1), 1)
    inside = _draw_pairs(np.arange(n) % COMMUNITY_SIZE, probability, random / "inside")
    across = _draw_pairs(np.arange(n), (degree - probability * (COMMUNITY_SIZE - 1)) / n, random)
    return _merge_simple_graph(*inside, *across)


def draw_geometric(n: int, degree: float, random: KeyedRandom) -> BaseGraph:
    """Draw a random geometric graph on the unit torus."""
    points = KDTree((random / "place").uniform(np.arange(2 * n)).reshape(n, 2), boxsize=1.0)
    radius = math.sqrt(degree / (math.pi * n))
    return build_fixed_graph(points.query_pairs(radius, output_type="ndarray"), random)


def _draw_pairs(window: np.ndarray, probability: float, random: KeyedRandom) -> list[BaseGraph]:
    """Join each vertex a to each of the `window[a]` vertices before it, with `probability`.

    Each pair has a Poisson process of rate 1, whose first arrival T gives U = 1 − exp(−T).
    Superposing a vertex's processes visits only the pairs with a small U. A pair can be returned
    more than once, and its first occurrence counts.
    """
    parts = []
    a = np.flatnonzero(window)
    time = np.zeros(len(a))
    # `end` diverges as probability → 1, so above 0.5 the remaining pairs are enumerated.
    end = -math.log1p(-min(probability, 0.5))
    for arrival in count():
        time -= np.log((random / "wait" / arrival).uniform(a)) / window[a]
        is_active = time < end
        a, time = a[is_active], time[is_active]
        b = a - 1 - (random / "partner" / arrival).integers(a, window[a])
        parts.append(BaseGraph(np.column_stack([a, b]), -np.expm1(-time) / probability))
        if not len(a):
            break
    if probability > 0.5:
        a = np.repeat(np.arange(len(window)), window)
        pairs = np.column_stack([a, a - 1 - (np.arange(len(a)) - a.searchsorted(a))])
        parts.append(
            BaseGraph(pairs, (1 + build_fixed_graph(pairs, random).level) / 2 / probability)
        )
    return parts


def _draw_layers(n: int, degree: float, random: KeyedRandom) -> tuple[np.ndarray, ...]:
    """Return the layer, vertex, key and level of degree / 2 edges for each vertex.

    The last layer is thinned, to window a degree that is not an even number.
    """
    layer, vertex = np.divmod(np.arange(math.ceil(degree / 2) * n), n)
    key = compute_pair_keys(np.column_stack([vertex + layer + 1, layer]))
    return layer, vertex, key, (random / "level").uniform(key) / np.minimum(degree / 2 - layer, 1)


def _merge_simple_graph(*parts: BaseGraph) -> BaseGraph:
    """Return the edges with a level below 1, without loops, keeping the first of duplicates."""
    edges, level = map(np.concatenate, zip(*parts, strict=True))
    rows = np.flatnonzero((level < 1) & (edges[:, 0] != edges[:, 1]))
    rows = rows[np.unique(compute_pair_keys(edges)[rows], return_index=True)[1]]
    return BaseGraph(edges.take(rows, axis=0), level[rows])


FAMILIES: dict[str, Callable[[int, float, KeyedRandom], BaseGraph]] = {
    "erdos-renyi": draw_erdos_renyi,
    "preferential-attachment": draw_preferential_attachment,
    "small-world": draw_small_world,
    "community": draw_communities,
    "geometric": draw_geometric,
}
