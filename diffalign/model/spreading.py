"""Draw observed outbreaks on one realization of the first graph."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diffalign.model.cascade import Cascade
from diffalign.model.keyed_random import KeyedRandom, compute_pair_keys
from diffalign.model.network import Network
from diffalign.model.outbreak import (
    ONSET,
    build_bfs_tree,
    build_forest,
    build_shortest_path_tree,
    draw_gamma_delays,
    draw_reported,
    observe_outbreak,
)
from diffalign.model.population import Population, draw_network_positions
from diffalign.model.temporal import ContactProcess, record_onsets


@dataclass(frozen=True)
class SpreadingModel:
    """How an outbreak spreads and is observed. The options are those of `simulate`.

    `probability` is a scalar or has a row for each base edge. `contact_process` replaces it and
    `delay`, if given.
    """

    population: Population
    s: float
    probability: float | np.ndarray
    delay: float
    unreported: float
    horizon: int | None
    max_size: int | None
    resolution: float
    contact_process: ContactProcess | None


class OutbreakDraw(NamedTuple):
    """One outbreak. Its cases are labelled by their vertices in the first graph."""

    observed: Cascade
    infected: Sequence[Hashable]
    live: np.ndarray
    infection_time: np.ndarray | None = None


class FirstGraph:
    """One draw of the base graph, with the edges that the first graph keeps."""

    def __init__(self, model: SpreadingModel, random: KeyedRandom) -> None:
        self.model, self.random = model, random
        self.edges, level = model.population.draw(random)
        self.keys = compute_pair_keys(self.edges)
        self.in_first = level < model.s

    @cached_property
    def permutation(self) -> np.ndarray:
        """The network position of each vertex."""
        return draw_network_positions(self.model.population.n, self.random)

    def draw_outbreak(self, source: int, random: KeyedRandom) -> OutbreakDraw:
        """Spread from the vertex `source`, and censor the result."""
        model, n = self.model, self.model.population.n
        if model.contact_process is not None:
            return self._spread_along_contacts(model.contact_process, source, random)
        live = self.in_first & ((random / "live").uniform(self.keys) < model.probability)
        edges = self.edges.compress(live, axis=0)
        if model.delay:
            delays = draw_gamma_delays(edges, model.delay, random / "delay")
            outbreak = build_shortest_path_tree(edges, delays, n, source)
        else:
            outbreak = build_bfs_tree(Network.from_edges(edges, range(n)), source)
        observed = observe_outbreak(
            outbreak, model.unreported, model.horizon, model.max_size, random
        )
        if model.resolution:
            onset = record_onsets(observed.attributes[ONSET], model.resolution)
            observed = replace(observed, attributes={ONSET: onset})
        return OutbreakDraw(observed, outbreak.labels, live)

    def _spread_along_contacts(
        self, process: ContactProcess, source: int, random: KeyedRandom
    ) -> OutbreakDraw:
        model = self.model
        label = np.argsort(self.permutation)
        # A horizon can drop early cases, so the process cannot then stop at max_size.
        max_size = model.max_size if model.max_size and model.horizon is None else math.inf
        is_reported = draw_reported(label, model.unreported, random)
        infections = process.spread(
            int(self.permutation[source]), self.in_first, is_reported, max_size, random
        )
        # Censoring follows the order of infection, in which a parent always precedes its children.
        rows = np.arange(len(infections.vertex))
        outbreak = build_forest(infections.parent, label[infections.vertex], {ONSET: rows}, rows)
        observed = observe_outbreak(
            outbreak, model.unreported, model.horizon, model.max_size, random
        )
        rows = observed.attributes[ONSET]
        onset = record_onsets(infections.onset[rows], model.resolution, process.contacts.has_dates)
        live = np.zeros(len(self.edges), bool)
        live[infections.edge[1:]] = True
        observed = replace(observed, attributes={ONSET: onset})
        return OutbreakDraw(observed, outbreak.labels, live, infections.infection_time[rows])
