"""Small alignment puzzles. templates/puzzle.js plays them, in the lesson and on the dashboard."""

from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from diffalign.aligners.api import align
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.model.simulation import CLASS, Simulation, simulate
from diffalign.plots.small_trees import compute_tree_points

PUZZLES_PER_LEVEL = 3
# Three letters fit inside a touch target, and distinct initials are easy to tell apart.
PERSON_NAMES = (
    "Ada", "Ben", "Cai", "Dev", "Eva", "Fay", "Gus", "Hal", "Ida", "Jon", "Kim", "Leo", "Mia",
    "Ned", "Oli", "Pam",
)  # fmt: skip
# The largest displacement of a vertex from its grid point, as a fraction of the grid spacing.
GRID_JITTER = 0.1


@dataclass(frozen=True)
class Level:
    """The distribution of one level's puzzles.

    The network is connected and planar on a grid of `grid_shape`, with `cycle_count` more edges
    than a tree. It lacks `missing_edge_count` edges of the cascade. At most `max_ambiguous_cases`
    cases have more than one candidate.
    """

    name: str
    hint: str
    grid_shape: tuple[int, int]
    cycle_count: int
    case_counts: range
    class_count: int
    missing_edge_count: int
    max_ambiguous_cases: int
    s: float
    q: float


LEVELS = (
    Level(
        "Easy",
        "Each case has the same colour as its person, and every line of the tree is also a line "
        "of the network. Start with the rarest colour.",
        grid_shape=(3, 3), cycle_count=2, case_counts=range(5, 7), class_count=3,
        missing_edge_count=0, max_ambiguous_cases=0, s=1, q=0.75,
    ),
    Level(
        "Medium",
        "No colours now: only the shape. Every line of the tree is also a line of the network. "
        "Start with the case that has the most lines.",
        grid_shape=(3, 4), cycle_count=1, case_counts=range(8, 11), class_count=1,
        missing_edge_count=0, max_ambiguous_cases=3, s=1, q=0.85,
    ),
    Level(
        "Hard",
        "The colours are back, but the network has a gap: one line of the tree is not in it.",
        grid_shape=(4, 4), cycle_count=5, case_counts=range(10, 14), class_count=3,
        missing_edge_count=1, max_ambiguous_cases=3, s=0.92, q=0.85,
    ),
)  # fmt: skip


def build_puzzle_levels(seed: int) -> list[dict[str, Any]]:
    """Draw `PUZZLES_PER_LEVEL` puzzles for each level, and align each with the posterior.

    A draw is accepted on its structure alone, before the aligner runs.

    Parameters
    ----------
    seed : the seed of the draws.

    Returns
    -------
    list of dict
        The JSON-serializable argument of `mountPuzzle` in templates/puzzle.js.
    """
    rng = np.random.default_rng(seed)
    return [
        {
            "name": level.name,
            "hint": level.hint,
            "missingEdgeCount": level.missing_edge_count,
            "puzzles": [_draw_puzzle(level, rng) for _ in range(PUZZLES_PER_LEVEL)],
        }
        for level in LEVELS
    ]


def enumerate_embeddings(
    cascade: Cascade, network: Network, max_missing_edges: int
) -> Iterator[tuple[int, ...]]:
    """Yield each injective, class-preserving map from cases to network positions.

    At most `max_missing_edges` edges of the cascade may map to non-edges. The time is exponential
    in the size of the cascade.
    """
    adjacent = network.to_scipy().toarray().astype(bool).tolist()
    same_class = _get_classes(cascade)[:, None] == _get_classes(network)
    candidates = [np.flatnonzero(row).tolist() for row in same_class]
    parents = cascade.parent.tolist()

    def extend_embedding(prefix: tuple[int, ...], budget: int) -> Iterator[tuple[int, ...]]:
        u = len(prefix)
        if u == len(parents):
            yield prefix
            return
        for v in candidates[u]:
            is_missing = parents[u] >= 0 and not adjacent[prefix[parents[u]]][v]
            if is_missing <= budget and v not in prefix:
                yield from extend_embedding((*prefix, v), budget - is_missing)

    return extend_embedding((), max_missing_edges)


def _draw_puzzle(level: Level, rng: np.random.Generator) -> dict[str, Any]:
    while True:
        base, points = _draw_planar_network(level, rng)
        run = simulate(base=base, s=level.s, q=level.q, classes=level.class_count, rng=rng)
        if _matches_level(run, level) and (candidates := _find_candidates(run, level)):
            return _serialize_puzzle(run, points[np.asarray(run.network.labels)], candidates)


def _draw_planar_network(level: Level, rng: np.random.Generator) -> tuple[Network, np.ndarray]:
    """Return a connected subgraph of a triangulated grid, and its vertices' coordinates."""
    grid = np.arange(np.prod(level.grid_shape)).reshape(level.grid_shape)
    is_falling = rng.random(grid[1:, 1:].shape) < 0.5
    ends = [
        (grid[:, :-1], grid[:, 1:]),
        (grid[:-1], grid[1:]),
        (
            np.where(is_falling, grid[:-1, :-1], grid[:-1, 1:]),
            np.where(is_falling, grid[1:, 1:], grid[1:, :-1]),
        ),
    ]
    edges = rng.permutation(np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in ends]))
    weights = sparse.csr_array((np.arange(1, len(edges) + 1), edges.T), (grid.size, grid.size))
    tree_indices = minimum_spanning_tree(weights).data.astype(int) - 1
    extra_indices = np.setdiff1d(np.arange(len(edges)), tree_indices)[: level.cycle_count]
    row, column = np.divmod(grid.ravel(), grid.shape[1])
    points = np.column_stack([column, row]) + rng.uniform(-GRID_JITTER, GRID_JITTER, (grid.size, 2))
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    return Network.from_edges(edges[[*tree_indices, *extra_indices]], range(grid.size)), points


def _matches_level(run: Simulation, level: Level) -> bool:
    """Return whether the run has the level's size and missing edges, and fits a phone's screen."""
    cascade, network = run.cascade, run.network
    missing_edge_count = sum(
        run.partner[u] not in network.neighbours(run.partner[cascade.parent[u]])
        for u in range(1, len(cascade))
    )
    return bool(
        len(cascade) in level.case_counts
        and missing_edge_count == level.missing_edge_count
        and 2 <= cascade.height <= 4
        and 2 <= np.count_nonzero(cascade.child_count == 0) <= 6
        and network.degree.min() > 0
    )


def _find_candidates(run: Simulation, level: Level) -> list[set[int]] | None:
    """Return each case's vertices over all embeddings, or None if too many cases are ambiguous."""
    candidates: list[set[int]] = [set() for _ in range(len(run.cascade))]
    for embedding in enumerate_embeddings(run.cascade, run.network, level.missing_edge_count):
        for vertices, v in zip(candidates, embedding, strict=True):
            vertices.add(v)
        if sum(len(vertices) > 1 for vertices in candidates) > level.max_ambiguous_cases:
            return None
    return candidates


def _serialize_puzzle(
    run: Simulation, person_points: np.ndarray, candidates: list[set[int]]
) -> dict[str, Any]:
    cascade, network = run.cascade, run.network
    result = align(cascade, network, run.lam, run.s, run.q, threads=1)
    case_classes, person_classes = _get_classes(cascade).tolist(), _get_classes(network).tolist()
    case_points = compute_tree_points(cascade).tolist()
    # Names follow the drawing's reading order, which is independent of the cascade.
    people = [
        {
            "name": PERSON_NAMES[label],
            "point": person_points[v].round(3).tolist(),
            "group": person_classes[v],
            "neighbours": network.neighbours(v).tolist(),
        }
        for v, label in enumerate(np.asarray(network.labels).tolist())
    ]
    cases = [
        {
            "name": ascii_uppercase[u],
            "point": case_points[u],
            "group": case_classes[u],
            "neighbours": [int(w) for w in (cascade.parent[u], *cascade.children(u)) if w >= 0],
            "truth": int(run.partner[u]),
            "candidates": sorted(candidates[u]),
            "guess": int(result.best_guess[u]),
            "probability": round((result.best or {})[label][1], 3),
        }
        for u, label in enumerate(cascade.labels)
    ]
    return {"cases": cases, "people": people}


def _get_classes(graph: Cascade | Network) -> np.ndarray:
    """Return the index of each vertex's class ("c1" is 0), or −1 if the graph has no classes."""
    names = graph.attributes.get(CLASS, ["c0"] * len(graph))
    return np.array([int(name.removeprefix("c")) - 1 for name in names])
