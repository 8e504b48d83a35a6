"""Draw outbreaks that take off on a given network. One that dies out says nothing of the risk."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.sparse.csgraph import connected_components

from diffalign.aligners.inputs.clocks import estimate_resolution
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.model.simulation import DiedOutError, simulate
from diffalign.risk.onsets import DEFAULT_SERIAL_INTERVAL
from diffalign.risk.scenarios import EQUAL_CONTACTS, Scenario

# The default q gives this reproduction number on a tree with the network's degrees.
REPRODUCTION_NUMBER = 2.5
MAX_Q = 0.9
# An outbreak has taken off at this share of the largest possible one, and at this many cases.
TAKE_OFF_SHARE, MIN_TAKE_OFF_SIZE = 0.1, 10
DEFAULT_MAX_SIZE = 300
# With a mean lag of this share of the contacts' resolution, an onset falls in its contact's step.
DEFAULT_LAG_STEPS, MIN_DEFAULT_LAG_SECONDS = 0.25, 1.0


@dataclass(frozen=True)
class OutbreakModel:
    """How outbreaks are drawn: `cascades` trees of `min_size` to `max_size` cases each.

    `q` is the mean transmission probability of an edge. `lag` and `serial_interval` are in seconds.
    """

    s: float
    q: float
    delay: float
    min_size: int
    max_size: int | None
    cascades: int = 1
    lag: float | None = None
    serial_interval: float = DEFAULT_SERIAL_INTERVAL
    scenario: Scenario = EQUAL_CONTACTS


@dataclass(frozen=True, eq=False)
class DrawnOutbreak:
    """The parts of a `Simulation` that attacks need. The rest would multiply the memory used.

    Attributes
    ----------
    onset : numpy.ndarray
        In seconds, by position of `cascade.post_forest`.
    link_quantile : numpy.ndarray
        Uniform, by the same positions. A release withholds the links below its `cut`.
    known_order : numpy.ndarray
        A permutation of the cases. The attacker is given a prefix of it.
    died_out : int
        The number of draws that were discarded before this one.
    is_truncated : bool
        Whether the outbreak continued beyond `max_size`.
    """

    model: OutbreakModel
    cascade: Cascade
    network: Network
    partner: np.ndarray
    onset: np.ndarray
    link_quantile: np.ndarray
    known_order: np.ndarray
    died_out: int
    is_truncated: bool


class Percolation:
    """Component sizes of `network` when each edge is kept with probability s·q."""

    def __init__(self, network: Network, s: float, rng: np.random.Generator) -> None:
        self._network, self._s, self._edges = network, s, network.edges()
        self._quantile = rng.random(len(self._edges))
        self._max_sizes = self._compute_sizes(MAX_Q)

    @property
    def max_size(self) -> int:
        """The largest outbreak at `MAX_Q`."""
        return int(self._max_sizes.max())

    @property
    def take_off_size(self) -> int:
        """The size from which an outbreak has taken off."""
        return max(MIN_TAKE_OFF_SIZE, round(TAKE_OFF_SHARE * self.max_size))

    def select_q(self, min_size: int, min_q: float = 0) -> float:
        """Return a q at which outbreaks reach `min_size` at least half as often as at `MAX_Q`."""
        degree = self._network.degree.astype(float)
        # A case was reached along an edge, so it has E[k(k − 1)] / E[k] other contacts.
        excess_degree = self._s * (degree * (degree - 1)).sum() / max(degree.sum(), 1)
        q = max(min(REPRODUCTION_NUMBER / max(excess_degree, 1), MAX_Q), min_q)
        # Triangles and hubs limit an outbreak more than the degrees show.
        required_count = (self._max_sizes >= min_size).sum() / 2
        while q < MAX_Q and (self._compute_sizes(q) >= min_size).sum() < required_count:
            q = min(q * 1.15, MAX_Q)
        return float(f"{q:.2g}")

    def _compute_sizes(self, q: float) -> np.ndarray:
        """Return the size of the outbreak that each person would start."""
        live = self._edges[self._quantile < self._s * q]
        graph = sparse.coo_array((np.ones(len(live)), live.T), shape=(len(self._network),) * 2)
        component = connected_components(graph, directed=False)[1]
        return np.bincount(component)[component]


def get_default_lag(network: Network) -> float | None:
    """Return a lag at which onsets are as exact as the contacts, which must be in seconds."""
    if not network.contacts:
        return None
    resolution = estimate_resolution(network.contacts.numeric_time)
    return max(DEFAULT_LAG_STEPS * resolution, MIN_DEFAULT_LAG_SECONDS)


def draw_outbreaks(
    network: Network, model: OutbreakModel, count: int, rng: np.random.Generator
) -> list[DrawnOutbreak]:
    """Return `count` outbreaks that took off, or fewer if nearly all die out."""
    outbreaks: list[DrawnOutbreak] = []
    follows_contacts = model.scenario.follows_contacts
    q = _compute_contact_probability(network, model.q) if follows_contacts else model.q
    while len(outbreaks) < count and model.min_size <= len(network):
        try:
            outbreaks.append(_draw_outbreak(network, model, q, rng))
        except DiedOutError:
            # Time-respecting paths are rarer than the paths on which `model.q` was selected.
            if not follows_contacts or q >= MAX_Q:
                break
            q = min(2 * q, MAX_Q)
    return outbreaks


def _draw_outbreak(
    network: Network, model: OutbreakModel, q: float, rng: np.random.Generator
) -> DrawnOutbreak:
    follows_contacts = model.scenario.follows_contacts
    timing = {"lag": model.lag} if follows_contacts else {"delay": model.delay}
    run = simulate(
        base=network, s=model.s, q=q, weight=model.scenario.weight, min_size=model.min_size,
        max_size=model.max_size, cascades=model.cascades, rng=rng, **timing,
    )  # fmt: skip
    forest = run.cascade.post_forest
    # Without delays the simulator returns no onsets, since each is its case's generation.
    onset = forest.attributes[forest.time] if forest.time else forest.depth.astype(float)
    if not follows_contacts:
        # A random start keeps the onsets from lining up with the steps of their resolution.
        onset = (onset + rng.uniform(0, 1000)) * model.serial_interval
    is_truncated = len(run.cascade) == model.max_size if follows_contacts else (
        run.outbreak_size > len(run.cascade)
    )  # fmt: skip
    return DrawnOutbreak(
        model, run.cascade, run.network, run.partner, onset, rng.random(len(forest)),
        rng.permutation(len(run.cascade)), run.skipped, is_truncated,
    )  # fmt: skip


def _compute_contact_probability(network: Network, edge_probability: float) -> float:
    """Return the probability per contact at which edges transmit with this mean probability."""
    assert network.contacts is not None
    counts = network.contacts.count[network.contacts.count > 0]

    def compute_residual(q: float) -> float:
        return float(np.mean(1 - (1 - q) ** counts)) - edge_probability

    return float(brentq(compute_residual, 0, 1))
