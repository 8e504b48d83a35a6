"""The contacts as arrays for kernels: by edge, and in order of time."""

from typing import NamedTuple

import numpy as np

from diffalign.aligners.posterior.links.support import Support
from diffalign.compute.ragged import compute_offsets, expand_ranges
from diffalign.model.contacts import Contacts

# Contacts with durations are split into about this many more instants, or one more each.
_EXTRA_INSTANTS = 200_000


class Timeline(NamedTuple):
    """Instantaneous contacts. Those of undirected edge k are `start[k]` to `start[k + 1] − 1`.

    `cumulative[j]` is the total exposure before contact j, where a contact of mean duration has 1.
    `origin[j]` is the index in `Contacts` of the contact that j is, or is a piece of.
    In order of time, `sorted_time` are the times, `sorted_index` the contacts and `sorted_edge` a
    directed edge of each. `edge_index` maps directed edges to undirected ones.
    """

    start: np.ndarray
    time: np.ndarray
    cumulative: np.ndarray
    origin: np.ndarray
    has_equal_exposures: bool
    sorted_time: np.ndarray
    sorted_index: np.ndarray
    sorted_edge: np.ndarray
    edge_index: np.ndarray


def build_timeline(support: Support, contacts: Contacts) -> Timeline:
    """Return the timeline of `contacts`, with edges numbered as in `support.network`."""
    network = support.network
    edge, time, exposure = (
        support.observed_edges.astype(np.int32)[contacts.edge],
        contacts.time,
        None,
    )
    origin = np.arange(len(time), dtype=np.int32)
    if contacts.duration is not None and np.nansum(contacts.duration) > 0:
        edge, time, exposure, origin = _split_intervals(edge, time, contacts.duration)
    order = np.argsort(time).astype(np.int32)
    directed = np.flatnonzero(network.tail < network.neighbour).astype(np.int32)
    return Timeline(
        compute_offsets(np.bincount(edge, minlength=network.edge_count)),
        time,
        np.arange(len(time) + 1.0) if exposure is None else np.append(0, exposure.cumsum()),
        origin,
        exposure is None,
        time[order],
        order,
        directed[edge[order]],
        network.edge_index.astype(np.int32),
    )


def rotate_timeline(timeline: Timeline, shift: float) -> Timeline:
    """Return `timeline` with every time moved by `shift`, wrapping around its time range."""
    first, last = timeline.sorted_time[[0, -1]]
    time = timeline.time + shift % (last - first)
    is_wrapped = time > last
    time[is_wrapped] -= last - first
    # Within each edge, and over all contacts, the wrapped ones move to the front.
    edge = np.repeat(np.arange(len(timeline.start) - 1, dtype=np.int32), np.diff(timeline.start))
    order = np.argsort(2 * edge + ~is_wrapped, kind="stable")
    new_index = np.empty(len(order), np.int32)
    new_index[order] = np.arange(len(order))
    sorted_index = np.roll(new_index[timeline.sorted_index], is_wrapped.sum())
    return timeline._replace(
        time=time[order],
        cumulative=np.append(0, np.diff(timeline.cumulative)[order].cumsum()),
        origin=timeline.origin[order],
        sorted_time=time[order][sorted_index],
        sorted_index=sorted_index,
        sorted_edge=np.roll(timeline.sorted_edge, is_wrapped.sum()),
    )


def _split_intervals(
    edge: np.ndarray, time: np.ndarray, duration: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the edge, midpoint, exposure and origin of equal pieces of each interval."""
    mean = np.nanmean(duration)
    duration = np.nan_to_num(duration, nan=mean)
    piece_length = duration.sum() / max(_EXTRA_INSTANTS, len(time) // 4)
    count = (duration // piece_length).astype(np.int64) + 1
    piece = np.repeat(duration / count, count)
    index = expand_ranges(np.zeros(len(count), np.int64), count)
    origin = np.repeat(np.arange(len(count), dtype=np.int32), count)
    edge, time = edge[origin], time[origin] + (index + 0.5) * piece
    if ((np.diff(time) < 0) & (np.diff(edge) == 0)).any():
        order = np.lexsort((time, edge))
        time, piece, origin = time[order], piece[order], origin[order]
    return edge, time, piece / mean, origin
