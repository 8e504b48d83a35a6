"""The paper's model: a correlated pair of graphs, and an Independent Cascade on the first."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from diffalign.formatting import format_alternatives
from diffalign.model.cascade import Cascade
from diffalign.model.columns import take_rows
from diffalign.model.keyed_random import KeyedRandom
from diffalign.model.network import Network
from diffalign.model.outbreak import ONSET
from diffalign.model.population import (
    GivenPopulation,
    Population,
    as_population,
    compute_transmission_probabilities,
)
from diffalign.model.spreading import FirstGraph, OutbreakDraw, SpreadingModel
from diffalign.model.temporal import ContactProcess
from diffalign.model.union import merge_cascades
from diffalign.options import DEFAULTS, TimingOptions, check_options
from diffalign.validation import InputError, LimitError, check_count

CLASS = "class"
# Rejection sampling for `min_size` stops at whichever of these limits comes first.
MAX_DRAWS = 1000
MAX_VERTICES_DRAWN = 20_000_000
# The limit on `cascades` × (vertices + edges), since each cascade is drawn in linear time.
MAX_CASCADE_WORK = 2_000_000_000

Seed = int | Sequence[int] | np.random.SeedSequence | np.random.Generator | None


class DiedOutError(InputError):
    """No cascade reached `min_size` in `draws` draws."""

    draws: int


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """One draw of the model. Only `cascade` and `network` may be shown to an aligner.

    Attributes
    ----------
    cascade, network
        The observed graphs. The cascade's labels are vertices 0 … n − 1 of the first graph.
    skipped : int
        The number of draws of the graphs that were rejected for `min_size`.
    base_edges : numpy.ndarray of shape (m, 2)
        The base graph, on the first graph's vertices.
    in_first, live, in_second : numpy.ndarray of bool
        Which base edges are in the first graph, which of those would transmit the first cascade,
        and which are in the second graph. Along contacts, `live` marks those that did transmit.
    permutation : numpy.ndarray
        The network position of each vertex of the first graph.
    outbreak_size : int
        The number of people infected, reported or not. Along contacts, the outbreak stops at
        `max_size`.
    base : str, optional
        The family of the base graph, or None for a given graph.
    timing : TimingOptions
        The lag, the resolution and the infectious period.
    infection_time : numpy.ndarray, optional
        The true time of infection by cascade position, for one cascade along contacts. It is on
        the clock of `network.contacts.numeric_time`.
    random : KeyedRandom
        The stream that this run was drawn from.

    The other attributes are the arguments of `simulate`.
    """

    cascade: Cascade
    network: Network
    lam: float
    s: float
    q: float
    horizon: int | None
    skipped: int
    base_edges: np.ndarray
    in_first: np.ndarray
    live: np.ndarray
    in_second: np.ndarray
    permutation: np.ndarray
    classes: int = 1
    delay: float = 0.0
    max_size: int | None = None
    unreported: float = 0.0
    weight: str | None = None
    outbreak_size: int = 0
    base: str | None = None
    cascades: int = 1
    timing: TimingOptions = field(default_factory=TimingOptions)
    infection_time: np.ndarray | None = None
    random: KeyedRandom = field(default=KeyedRandom(0))

    @property
    def n(self) -> int:
        """The number of vertices."""
        return len(self.network)

    @cached_property
    def partner(self) -> np.ndarray:
        """The true network position of each cascade position."""
        return self.permutation[np.asarray(self.cascade.labels, dtype=np.int64)]

    @cached_property
    def truth(self) -> dict[Hashable, Hashable]:
        """Cascade label → network label."""
        partners = map(self.network.labels.__getitem__, self.partner.tolist())
        return dict(zip(self.cascade.labels, partners, strict=True))

    def draw_known_matches(self, count: int) -> dict[Hashable, Hashable]:
        """Return `truth` for up to `count` random cases. A larger `count` gives a superset."""
        labels = np.asarray(self.cascade.labels, dtype=np.int64)
        chosen = labels[np.argsort((self.random / "known").uniform(labels))[:count]]
        return {case: self.truth[case] for case in chosen.tolist()}

    def __repr__(self) -> str:
        return (
            f"Simulation({self.cascade!r}, {self.network!r}, "
            f"lam={self.lam:g}, s={self.s:g}, q={self.q:g})"
        )


def simulate(
    n: int | None = None,
    lam: float | None = None,
    s: float = DEFAULTS["s"],
    q: float = DEFAULTS["q"],
    *,
    rng: Seed = None,
    min_size: int = 1,
    horizon: int | None = None,
    base: Any = None,
    classes: int = 1,
    delay: float = 0.0,
    max_size: int | None = None,
    unreported: float = 0.0,
    weight: str | None = None,
    cascades: int = 1,
    **timing: Any,
) -> Simulation:
    """Draw a cascade, a correlated network and the hidden map between them, in linear time.

    With one seed, a small change to a parameter makes a small change to the run.

    Parameters
    ----------
    n, lam : int, float
        The number of vertices, and the mean degree of each of the two graphs.
    s : float
        The probability that each of the two graphs keeps an edge of the base graph.
    q : float
        The probability that an edge of the first graph transmits. With `lag`, it is per contact.
    rng : int or numpy.random.Generator, optional
        The seed.
    min_size : int
        A cascade with fewer observed cases is redrawn.
    horizon : int, optional
        The cascade is observed down to this depth.
    base : str or graph, optional
        A name in `FAMILIES` (Erdős–Rényi by default) or any graph. A graph determines `n` and
        `lam`. The network gets its labels and edge attributes, and both sides get its vertex
        attributes.
    classes : int
        Each person has one of this many values, in the attribute "class" of both sides.
    delay : float
        The standard deviation of the time from infector to case, which is gamma with mean 1.
        Above 0, the first arrival is the infector, and the cascade has the attribute "onset".
    max_size : int, optional
        Observation of a cascade stops after this many cases.
    unreported : float
        The probability that a case is never observed. Its children join the nearest observed
        ancestor, or become roots.
    weight : str, optional
        An edge attribute w of `base`. An edge transmits with probability 1 − (1 − q)^(w / mean w).
    cascades : int
        The number of independent cascades on the first graph. The result is their union.

    Other Parameters
    ----------------
    lag : float, optional
        Spread along the timestamped contacts of `base`, with this mean lag from infection to
        onset. Times are in the contacts' unit, or in seconds if those are dates.
    lag_shape : float
        The shape of the lag's gamma distribution, 4 by default.
    resolution : float
        Onsets are rounded down to a multiple of this. By default they are exact.
    infectious_from : {"onset", "infection"}
        When a case becomes infectious.
    infectious_period : float, optional
        How long it stays infectious. By default there is no limit.

    Returns
    -------
    Simulation

    Raises
    ------
    InputError
        If an argument is invalid, or no draw reaches `min_size` (`DiedOutError`).
    LimitError
        If the graph or the number of cascades exceeds a limit.

    Examples
    --------
    >>> run = simulate(n=2000, lam=2.5, s=0.98, q=0.9, rng=0, min_size=100)
    >>> len(run.truth) == len(run.cascade) >= 100
    True
    """
    s, q, horizon, weight = check_options(s=s, q=q, horizon=horizon, weight=weight).values()
    classes, delay, max_size, unreported, cascades = check_options(
        classes=classes, delay=delay, max_size=max_size, unreported=unreported, cascades=cascades
    ).values()
    timing_options = TimingOptions(**check_options(**vars(TimingOptions(**timing))))
    population = as_population(base, n, lam, s, weight)
    model = SpreadingModel(
        population,
        s,
        compute_transmission_probabilities(population, q, weight),
        delay,
        unreported,
        horizon,
        max_size,
        timing_options.resolution,
        _build_contact_process(population, q, delay, weight, timing_options),
    )
    min_size = check_count("min_size", min_size, 0, min(population.n, max_size or population.n))
    _check_request(model, classes, cascades)
    # Exactly one number is consumed, so the generator's next run does not depend on this one.
    seeded = KeyedRandom(int(as_generator(rng).integers(2**63)))

    for skipped in range(_get_max_draws(population)):
        graph = FirstGraph(model, seeded / skipped)
        first = graph.draw_outbreak(0, graph.random)
        if len(first.observed) >= min_size:
            break
    else:
        raise _build_died_out_error(model, q, min_size)
    trees, infected = [first.observed], set(first.infected if cascades > 1 else ())
    for index in range(1, cascades):
        outbreak = _draw_further_outbreak(graph, index, q, min_size)
        trees.append(outbreak.observed)
        infected.update(outbreak.infected)
    cascade = merge_cascades(trees)

    attributes = {**population.attributes, **_draw_classes(classes, graph)}
    if attributes:
        rows = graph.permutation[np.asarray(cascade.labels, dtype=np.int64)]
        cascade = replace(cascade, attributes={**take_rows(attributes, rows), **cascade.attributes})
    in_second = (graph.random / "second").uniform(graph.keys) < s
    network = Network.from_edges(
        graph.permutation[graph.edges.compress(in_second, axis=0)],
        population.labels,
        attributes,
        take_rows(population.edge_attributes, in_second),
    )
    if model.contact_process is not None:
        contacts = model.contact_process.contacts.select_edges(in_second)
        network = replace(network, contacts=contacts or None)
    return Simulation(
        cascade,
        network,
        lam=population.lam,
        s=s,
        q=q,
        horizon=horizon,
        skipped=skipped,
        base_edges=graph.edges,
        in_first=graph.in_first,
        live=first.live,
        in_second=in_second,
        permutation=graph.permutation,
        classes=classes,
        delay=delay,
        max_size=max_size,
        unreported=unreported,
        weight=weight,
        outbreak_size=len(infected or first.infected),
        base=None if isinstance(population, GivenPopulation) else population.family,
        cascades=cascades,
        timing=timing_options,
        infection_time=first.infection_time if cascades == 1 else None,
        random=graph.random,
    )


def as_generator(rng: Seed) -> np.random.Generator:
    """Return `numpy.random.default_rng(rng)`, or raise `InputError`."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a whole number from 0, or a Generator: {rng!r}.") from error


def _build_contact_process(
    population: Population, q: float, delay: float, weight: str | None, timing: TimingOptions
) -> ContactProcess | None:
    if timing.lag is None:
        for name, value in vars(timing).items():
            if value != DEFAULTS[name] and not (name == "resolution" and delay):
                raise InputError(f"{name} has no effect without lag. Give lag too, or omit it.")
        return None
    if not isinstance(population, GivenPopulation) or population.graph.contacts is None:
        raise InputError("lag needs a base graph with timestamped contacts, and this has none.")
    if delay or weight:
        raise InputError(
            f"lag and {'delay' if delay else 'weight'} cannot be combined: with lag, the contacts "
            "determine when and how often an edge transmits."
        )
    return ContactProcess(population.graph, population.graph.contacts, q, timing)


def _check_request(model: SpreadingModel, classes: int, cascades: int) -> None:
    population = model.population
    generated_columns = (
        ("classes", CLASS, classes > 1),
        ("delay", ONSET, model.delay > 0),
        ("lag", ONSET, model.contact_process is not None),
    )
    for option, name, is_generated in generated_columns:
        if is_generated and name in population.attributes:
            raise InputError(f"{option} would overwrite the base graph's attribute {name!r}.")
    max_cascades = int(MAX_CASCADE_WORK / (population.n * (1 + population.lam / model.s / 2)))
    if cascades > max(max_cascades, 1):
        raise LimitError(
            f"cascades is {cascades:,}, and the limit on a graph of this size is {max_cascades:,}. "
            "Lower cascades."
        )


def _get_max_draws(population: Population) -> int:
    return min(MAX_DRAWS, max(20, MAX_VERTICES_DRAWN // population.n))


def _draw_further_outbreak(graph: FirstGraph, index: int, q: float, min_size: int) -> OutbreakDraw:
    """Draw cascade `index` on `graph` from a random source. It is independent of `cascades`."""
    population = graph.model.population
    for attempt in range(_get_max_draws(population)):
        random = graph.random / "cascade" / index / attempt
        source = int((random / "source").integers(np.arange(1), population.n)[0])
        outbreak = graph.draw_outbreak(source, random)
        if len(outbreak.observed) >= min_size:
            return outbreak
    raise _build_died_out_error(graph.model, q, min_size)


def _draw_classes(classes: int, graph: FirstGraph) -> dict[str, np.ndarray]:
    """Return each network position's class, as text so that no class is near another."""
    if classes == 1:
        return {}
    names = np.array([f"c{number + 1}" for number in range(classes)], dtype=object)
    n = len(graph.permutation)
    column = np.empty(n, dtype=object)
    column[graph.permutation] = names[(graph.random / "class").integers(np.arange(n), classes)]
    return {CLASS: column}


def _build_died_out_error(model: SpreadingModel, q: float, min_size: int) -> DiedOutError:
    draws = _get_max_draws(model.population)
    to_lower = ["min_size", *(["unreported"] if model.unreported else [])]
    to_raise = ["q"] if isinstance(model.population, GivenPopulation) else ["lam", "q"]
    to_raise += [] if model.horizon is None else ["horizon"]
    growth = f"lam·q = {model.population.lam * q:.2f}"
    if model.contact_process is not None:
        growth = f"q = {q:g} for each contact"
        to_lower.append("lag")
    error = DiedOutError(
        f"No cascade reached min_size={min_size:,} in {draws:,} draws, with {growth}. "
        f"Lower {format_alternatives(to_lower)}, or raise {format_alternatives(to_raise)}."
    )
    error.draws = draws
    return error
