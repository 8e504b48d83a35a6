"""Spread an outbreak along timestamped contacts."""

import heapq
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy.special import gammaincinv

from diffalign.model.contacts import Contacts
from diffalign.model.keyed_random import KeyedRandom
from diffalign.model.network import Network
from diffalign.options import TimingOptions

# The source is infected within this leading fraction of the contacts' time range.
START_FRACTION = 0.25


class Infections(NamedTuple):
    """A row for each case, in order of infection.

    `parent` is a row, and `edge` is the row of `Network.edges()` that transmitted. Both are −1 for
    the source.
    """

    vertex: np.ndarray
    parent: np.ndarray
    edge: np.ndarray
    infection_time: np.ndarray
    onset: np.ndarray


@dataclass(frozen=True, eq=False)
class ContactProcess:
    """Each contact of an infectious case transmits independently with probability `q`.

    With durations, `q` is that probability for a contact of mean duration: the hazard is constant
    during the part of a contact that lies in the infectious period.
    """

    graph: Network
    contacts: Contacts
    q: float
    timing: TimingOptions

    @cached_property
    def time_range(self) -> tuple[float, float]:
        """The first and the last timestamp."""
        time = self.contacts.numeric_time
        return float(time.min()), float(time.max())

    @cached_property
    def mean_duration(self) -> float:
        """The mean of the durations that are not blank, or 0 if contacts are instantaneous."""
        duration = self.contacts.duration
        return 0.0 if duration is None or np.isnan(duration).all() else float(np.nanmean(duration))

    def spread(
        self,
        source: int,
        is_active: np.ndarray,
        is_counted: np.ndarray,
        max_size: float,
        random: KeyedRandom,
    ) -> Infections:
        """Run the process until it ends, or `max_size` cases with `is_counted` are infected.

        Only the rows of `graph.edges()` with `is_active` transmit. The cost is linear in the
        contacts of the cases, apart from the priority queue.
        """
        graph, timing = self.graph, self.timing
        first, last = self.time_range
        start = (
            first + START_FRACTION * (last - first) * (random / "start").uniform(np.arange(1))[0]
        )
        lag_quantile, contact_random = (
            (random / "lag").uniform(np.arange(len(graph))),
            random / "contact",
        )
        earliest = np.full(len(graph), np.inf)
        earliest[source] = start
        is_susceptible = np.ones(len(graph), bool)
        queue, rows, size = [(float(start), -1, source, -1)], [], 0
        while queue and size < max_size:
            time, parent, vertex, edge = heapq.heappop(queue)
            if not is_susceptible[vertex]:
                continue
            is_susceptible[vertex] = False
            size += bool(is_counted[vertex])
            lag = gammaincinv(timing.lag_shape, lag_quantile[vertex]) / timing.lag_shape
            onset = time + (timing.lag or 0.0) * lag
            rows.append((vertex, parent, edge, time, onset))

            targets = graph.neighbours(vertex)
            edges = graph.edge_index[graph.start[vertex] : graph.start[vertex + 1]]
            is_open = is_susceptible[targets] & is_active[edges]
            targets, edges = targets[is_open], edges[is_open]
            begin = onset if timing.infectious_from == "onset" else time
            arrivals = self._draw_arrivals(edges, begin, contact_random)
            for k in np.flatnonzero(arrivals < earliest[targets]).tolist():
                earliest[targets[k]] = arrivals[k]
                heapq.heappush(queue, (arrivals[k], len(rows) - 1, targets[k], edges[k]))
        return Infections(*map(np.array, zip(*rows, strict=True)))

    def _draw_arrivals(self, edges: np.ndarray, begin: float, random: KeyedRandom) -> np.ndarray:
        """Return each edge's first transmission after `begin`, or infinity if there is none."""
        contacts = self.contacts
        end = begin + (self.timing.infectious_period or math.inf)
        indices = contacts.get_indices(edges)
        time, uniform = contacts.numeric_time[indices], random.uniform(indices)
        if contacts.duration is not None and self.mean_duration > 0:
            stop = time + np.nan_to_num(contacts.duration[indices], nan=self.mean_duration)
            wait = np.log1p(-uniform) / math.log1p(-self.q) if self.q < 1 else 0.0
            time = np.maximum(time, begin) + wait * self.mean_duration
            transmits = time < np.minimum(stop, end)
        else:
            transmits = (uniform < self.q) & (begin < time) & (time <= end)
        row = np.repeat(np.arange(len(edges)), contacts.count[edges])
        arrival = np.full(len(edges), np.inf)
        np.minimum.at(arrival, row[transmits], time[transmits])
        return arrival


def record_onsets(onset: np.ndarray, resolution: float, as_dates: bool = False) -> np.ndarray:
    """Round onsets down to a multiple of `resolution`, and convert Unix times if `as_dates`."""
    recorded = np.floor(onset / resolution) * resolution if resolution else onset
    return np.floor(recorded).astype(np.int64).astype("datetime64[s]") if as_dates else recorded
