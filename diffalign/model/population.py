"""The base graph of a simulation: a random family, or a user's graph."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from diffalign.model.columns import Columns, take_rows
from diffalign.model.families import FAMILIES, BaseGraph, build_fixed_graph, draw_erdos_renyi
from diffalign.model.keyed_random import KeyedRandom
from diffalign.model.network import Network, as_network
from diffalign.options import DEFAULTS, check_options
from diffalign.validation import InputError, LimitError, format_labels

MAX_VERTICES = 5_000_000
MAX_BASE_EDGES = 30_000_000


@dataclass(frozen=True)
class RandomPopulation:
    """A family of random base graphs on `n` vertices, with mean degree `lam` / `s`."""

    family: str
    n: int
    lam: float
    s: float

    def __post_init__(self) -> None:
        degree = self.lam / self.s
        if degree > self.n:
            raise InputError(
                f"The edge probability lam/(n·s) is {degree / self.n:.3g}, which is above 1. "
                "Lower lam, or raise n or s."
            )
        if self.n > MAX_VERTICES:
            raise LimitError(f"n is {self.n:,}, and the limit is {MAX_VERTICES:,}. Lower n.")
        if self.n * degree / 2 > MAX_BASE_EDGES:
            raise LimitError(
                f"The base graph would have {self.n * degree / 2:,.0f} edges, and the limit is "
                f"{MAX_BASE_EDGES:,}. Lower n or lam, or raise s."
            )

    @property
    def labels(self) -> Sequence[Hashable]:
        return range(self.n)

    @property
    def attributes(self) -> Columns:
        return {}

    @property
    def edge_attributes(self) -> Columns:
        return {}

    def draw(self, random: KeyedRandom) -> BaseGraph:
        """Return a base graph whose vertex numbers are exchangeable. Vertex 0 is the source."""
        family = FAMILIES[self.family]
        graph = family(self.n, self.lam / self.s, random)
        if family is draw_erdos_renyi:
            return graph  # Already exchangeable, and unshuffled it stays coupled as n grows.
        return BaseGraph((random / "numbers").permutation(self.n)[graph.edges], graph.level)


@dataclass(frozen=True)
class GivenPopulation:
    """A fixed base graph, of which each copy keeps a fraction `s` of the edges."""

    graph: Network
    s: float

    @property
    def n(self) -> int:
        return len(self.graph)

    @property
    def lam(self) -> float:
        return self.graph.mean_degree * self.s

    @property
    def labels(self) -> Sequence[Hashable]:
        return self.graph.labels

    @property
    def attributes(self) -> Columns:
        return self.graph.attributes

    @cached_property
    def edge_attributes(self) -> Columns:
        """A row for each edge that `draw` returns."""
        return take_rows(self.graph.edge_attributes, self.graph.tail < self.graph.neighbour)

    def draw(self, random: KeyedRandom) -> BaseGraph:
        """Return the rows of `graph.edges()`, with the vertices renumbered at random."""
        return build_fixed_graph(
            np.argsort(draw_network_positions(self.n, random))[self.graph.edges()], random
        )


type Population = RandomPopulation | GivenPopulation


def as_population(
    base: Any, n: int | None, lam: float | None, s: float, weight: str | None
) -> Population:
    """Validate the arguments of `simulate` that determine the base graph."""
    if base is None or isinstance(base, str):
        family, size, degree = check_options(base=base or DEFAULTS["base"], n=n, lam=lam).values()
        return RandomPopulation(family, size, degree, s)
    graph = as_network(base, weight=weight)
    if n is not None and n != len(graph):
        raise InputError(f"n is {n}, but the base graph has {len(graph):,} vertices.")
    return GivenPopulation(graph, s)


def draw_network_positions(n: int, random: KeyedRandom) -> np.ndarray:
    """Return the hidden permutation: the network position of each base graph vertex."""
    return (random / "positions").permutation(n)


def compute_transmission_probabilities(
    population: Population, q: float, weight: str | None
) -> float | np.ndarray:
    """Return each edge's q_e = 1 − (1 − q)^(w / mean w). A blank weight counts as the mean."""
    if weight is None:
        return q
    if weight not in population.edge_attributes:
        raise InputError(
            f"weight is {weight!r}, but the numbers on the base graph's edges are "
            f"{format_labels(population.edge_attributes) or 'none'}."
        )
    weights = population.edge_attributes[weight]
    values = weights[~np.isnan(weights)]
    if not (np.isfinite(values).all() and (values >= 0).all() and values.any()):
        raise InputError(f"The weights in {weight!r} must be finite, from 0 up, and not all 0.")
    return 1 - (1 - q) ** np.nan_to_num(weights / values.mean(), nan=1)
