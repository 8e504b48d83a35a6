"""Initial estimates of λ, s and q, for data that come without them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from diffalign.aligners.inputs.conversion import load_cascade, load_network
from diffalign.compute.jit import kernel
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.options import check_model

INITIAL_S, INITIAL_Q = 0.95, 0.8
MIN_Q, MAX_Q, MIN_LAM = 0.05, 0.99, 0.01
# q is estimated from the first half of the cascade, before the susceptible vertices are depleted.
MIN_SPREADERS, MAX_SPREADERS = 30, 20_000
ITERATION_COUNT, DRAWS_PER_ITERATION = 5, 16

_NOTES = {
    "lam": "λ is the network's mean degree.",
    "s": (
        "s shows only in how well the cascade fits the network. The posterior fits it, and the "
        f"other methods assume {INITIAL_S}. Where little is matched, a low s cannot be told from "
        "an unrelated network."
    ),
    "q": (
        "q comes from how fast the cascade grew, against cascades simulated on this network. "
        "Cases that went unreported cannot be told from a lower q."
    ),
}


@dataclass(frozen=True)
class Estimate:
    """The three parameters, with a note on each one that was estimated."""

    lam: float
    s: float
    q: float
    notes: tuple[str, ...]


def estimate_parameters(
    cascade: Any,
    network: Any,
    lam: float | None = None,
    s: float | None = None,
    q: float | None = None,
    *,
    horizon: int | None = None,
) -> Estimate:
    """Estimate the model's parameters. The posterior refines s and q as it aligns.

    Parameters
    ----------
    cascade, network
        In any form that `align` takes.
    lam, s, q : float, optional
        Those given are validated and returned unchanged.
    horizon : int, optional
        The depth at which observation stopped.

    Returns
    -------
    Estimate

    Raises
    ------
    InputError
        If a graph or a given parameter is invalid.
    """
    cascade, network = load_cascade(cascade), load_network(network)
    given = {"lam": lam, "s": s, "q": q}
    model = check_model(
        max(network.mean_degree, MIN_LAM) if lam is None else lam,
        INITIAL_S if s is None else s,
        _estimate_q(cascade, network, horizon) if q is None else q,
    )
    return Estimate(*model, tuple(_NOTES[name] for name, value in given.items() if value is None))


def _estimate_q(cascade: Cascade, network: Network, horizon: int | None) -> float:
    """Solve q = children / exposures by fixed-point iteration, simulating the exposures."""
    forest = cascade.post_forest
    has_ended = horizon is not None and horizon > forest.height
    uncensored_count = len(forest) if has_ended else int(forest.level_start[-2])
    spreader_count = min(
        uncensored_count, int(np.clip(len(forest) // 2, MIN_SPREADERS, MAX_SPREADERS))
    )
    child_count = int(forest.child_count[:spreader_count].sum())
    # The trees of a union do not deplete each other's susceptibles, so each is simulated alone.
    tree_count = 1 if cascade.posts is None else len(cascade.posts.tree_labels)
    shape = DRAWS_PER_ITERATION * tree_count, math.ceil(forest.root_count / tree_count)
    spreaders_per_tree = math.ceil(spreader_count / tree_count)
    rng, q = np.random.default_rng(0), INITIAL_Q
    for _ in range(ITERATION_COUNT):
        sources = rng.integers(len(network), size=shape)
        exposures = _count_exposures_per_spreader(
            network.start, network.neighbour, sources, spreaders_per_tree, q, rng
        )
        # Laplace smoothing keeps a tiny cascade's estimate away from 0 and 1.
        q = float(np.clip((child_count + 1) / (exposures * spreader_count + 2), MIN_Q, MAX_Q))
    return q


@kernel
def _count_exposures_per_spreader(
    start: np.ndarray,
    neighbour: np.ndarray,
    sources: np.ndarray,
    spreader_count: int,
    q: float,
    rng: np.random.Generator,
) -> float:
    """Return the mean number of susceptible neighbours of the first `spreader_count` cases.

    One cascade is simulated from each row of `sources`.
    """
    last_infected_in = np.zeros(len(start) - 1, np.int32)
    queue = np.empty(len(last_infected_in) + sources.shape[1], np.int64)
    exposure_total = spreader_total = 0
    for draw in range(len(sources)):
        head, size = 0, sources.shape[1]
        for i in range(size):
            queue[i], last_infected_in[sources[draw, i]] = sources[draw, i], draw + 1
        while head < min(size, spreader_count):
            for edge in range(start[queue[head]], start[queue[head] + 1]):
                if last_infected_in[neighbour[edge]] <= draw:
                    exposure_total += 1
                    if rng.random() < q:
                        queue[size], last_infected_in[neighbour[edge]] = neighbour[edge], draw + 1
                        size += 1
            head += 1
        spreader_total += head
    return exposure_total / max(spreader_total, 1)
