"""A small run as a sequence of steps: the model's stages, then each match of the criteria."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import numpy as np

from diffalign.aligners.api import align
from diffalign.aligners.criteria.result import CriteriaAlignment
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.model.network import Network
from diffalign.model.outbreak import build_bfs_tree
from diffalign.model.simulation import Simulation, simulate

RANDOM_VERTEX_COUNT = 120
MAX_DRAWS = 60
CRITERIA = (1, 2, 3, 4)
CHAPTERS = BASE, COPIES, RELABELLING, SPREADING, UPWARD, DOWNWARD, RESULT = (
    "Base graph", "Two copies", "New labels", "Cascade", "Upward pass", "Downward pass", "Result",
)  # fmt: skip

# A random graph small enough to draw rarely triggers all four criteria: Criterion 3 alone needs six
# deep subtrees. This graph was found by rewiring edges until finite-size, at its defaults, used all
# four with no wrong match. Only the graph is stored, and the matches are computed.
_EXAMPLE_MODEL = (2.5, 0.98, 0.9)
_EXAMPLE_EDGES = {
    "live": """
        0-1 0-2 1-3 1-4 1-5 2-6 2-7 3-26 3-40 3-43 4-50 5-36 6-8 6-9 6-10 7-34 7-57 8-21 8-27 8-54
        9-29 9-41 9-42 9-46 9-52 10-55 11-37 11-55 12-36 13-37 14-17 14-47 15-21 15-27 15-51 16-24
        17-33 17-50 18-21 19-31 20-32 20-57 21-44 21-45 22-23 22-31 22-44 22-59 25-36 25-38 25-56
        27-46 28-38 28-58 31-55 35-50 35-53 37-39 42-44 44-46 48-57 49-57 51-59
    """,
    "not_transmitted": "6-55 18-24 22-45 22-51 30-52 41-51",
    "absent_from_first": "6-51 21-38",
    "absent_from_second": "18-55 26-43",
}


@dataclass(frozen=True)
class Match:
    """The addition of network position `v` to the candidates of `u`, under `criterion`."""

    u: int
    v: int
    criterion: int


@dataclass(frozen=True)
class Step:
    """One frame: `depth` is the active generation, and `match_count` the matches so far."""

    chapter: str
    depth: int | None = None
    match_count: int = 0
    match: Match | None = None


@dataclass(frozen=True, eq=False)
class Story:
    """A run and its steps. `draw_count` is the number of random draws searched, or 0."""

    run: Simulation
    result: CriteriaAlignment
    matches: tuple[Match, ...]
    steps: tuple[Step, ...]
    draw_count: int

    @property
    def source_neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The source's neighbours in the first and second copy, as base graph labels."""
        run, source = self.run, np.asarray(self.run.cascade.labels[:1])
        is_incident = (run.base_edges == source).any(axis=1)
        return (
            np.setdiff1d(run.base_edges[is_incident & run.in_first], source),
            np.setdiff1d(run.base_edges[is_incident & run.in_second], source),
        )

    def is_true(self, match: Match) -> bool:
        """Return whether `match` agrees with the ground truth."""
        return bool(self.run.partner[match.u] == match.v)

    def first_step_of(self, chapter: str) -> int:
        """Return the index of the first step of `chapter`."""
        return next(index for index, step in enumerate(self.steps) if step.chapter == chapter)

    def steps_with(self, criterion: int) -> list[int]:
        """Return the indices of the steps whose match used `criterion`."""
        steps = enumerate(self.steps)
        return [index for index, step in steps if step.match and step.match.criterion == criterion]


@lru_cache(maxsize=8)
def example_story(**options: Any) -> Story:
    """Align a fixed graph of 60 vertices on which all four criteria apply.

    Parameters
    ----------
    **options : options of `align` for the finite-size method, such as `l` and `d_max`.

    Returns
    -------
    Story

    Raises
    ------
    InputError
        If an option is invalid.
    """
    typed_edges = [
        (pair, edge_type) for edge_type, pairs in _EXAMPLE_EDGES.items() for pair in pairs.split()
    ]
    edges = np.array([pair.split("-") for pair, _ in typed_edges], dtype=int)
    edge_type, labels = (
        np.array([edge_type for _, edge_type in typed_edges]),
        range(edges.max() + 1),
    )
    in_first, in_second = edge_type != "absent_from_first", edge_type != "absent_from_second"
    live = in_first & (edge_type != "not_transmitted")
    permutation = np.random.default_rng(0).permutation(len(labels))
    cascade = build_bfs_tree(Network.from_edges(edges[live], labels))
    network = Network.from_edges(permutation[edges[in_second]], labels)
    latent_state = (edges, in_first, live, in_second, permutation)
    run = Simulation(cascade, network, *_EXAMPLE_MODEL, None, 0, *latent_state)
    return _build_story(run, _align_run(run, options), draw_count=0)


def build_random_story(
    lam: float, s: float, q: float, seed: int, progress: Progress = ignore_progress, **options: Any
) -> Story:
    """Align `MAX_DRAWS` random runs, and keep the one that uses the most criteria.

    The selection ignores whether the matches are correct.

    Parameters
    ----------
    lam, s, q : the model's parameters.
    seed : the seed of the draws.
    progress : called with the fraction of draws completed.
    **options : options of `align` for the finite-size method.

    Returns
    -------
    Story
    """
    rng, attempts = np.random.default_rng(seed), []
    for _ in range(MAX_DRAWS):
        run = simulate(RANDOM_VERTEX_COUNT, lam, s, q, rng=rng)
        attempts.append((run, _align_run(run, options)))
        progress(len(attempts) / MAX_DRAWS)
    run, result = max(
        attempts, key=lambda attempt: (len(set(attempt[1].criterion)), len(attempt[0].cascade))
    )
    return _build_story(run, result, MAX_DRAWS)


def _align_run(run: Simulation, options: dict[str, Any]) -> CriteriaAlignment:
    model = (run.lam, run.s, run.q)
    result = align(run.cascade, run.network, *model, method="finite-size", threads=1, **options)
    return cast(CriteriaAlignment, result)


def _build_story(run: Simulation, result: CriteriaAlignment, draw_count: int) -> Story:
    steps = [Step(BASE), Step(COPIES), Step(RELABELLING)]
    steps += [Step(SPREADING, depth) for depth in range(run.cascade.height + 1)]
    matches: list[Match] = []
    events = result.events()
    for chapter, phase in ((UPWARD, "upward"), (DOWNWARD, "downward")):
        steps.append(Step(chapter, match_count=len(matches)))
        for event in (event for event in events if event.phase == phase):
            for v in event.candidates.tolist():
                matches.append(Match(int(event.u), v, int(event.criterion)))
                steps.append(Step(chapter, int(event.depth), len(matches), matches[-1]))
    steps.append(Step(RESULT, match_count=len(matches)))
    return Story(run, result, tuple(matches), tuple(steps), draw_count)
