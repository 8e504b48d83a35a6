"""Load a cascade and a network from any form that `align` accepts.

Tables, lists of tuples and paths go through the readers, so they are parsed as a file would be.
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from diffalign.aligners.inputs.pairing import resolve_column_name
from diffalign.model.cascade import Cascade, as_cascade
from diffalign.model.contacts import Contacts
from diffalign.model.network import Network, as_network
from diffalign.model.union import merge_cascades
from diffalign.validation import InputError, format_labels
lazy from diffalign.io.readers.cascades import read_cascade
lazy from diffalign.io.readers.networks import read_network

# The edge attribute in which a reader counts each pair's rows.
_ROW_COUNT = "contacts"


def load_cascade(source: Any, time: str | None = None) -> Cascade:
    """Convert or read one cascade, or merge a list of them.

    `time` names the attribute of each cascade in a list that holds its posts' timestamps.
    """
    if _is_cascade_list(source):
        cascades = [load_cascade(item) for item in source]
        if time is not None:
            columns = {k: v for each in cascades for k, v in each.post_forest.attributes.items()}
            time = resolve_column_name(columns, time, "time", "cascade")
        return merge_cascades(cascades, time)
    return read_cascade(source) if needs_reader(source) else as_cascade(source)


def load_network(
    source: Any, contact_time: str | None = None, weight: str | None = None
) -> Network:
    """Convert or read a network, with its timestamps from the column `contact_time`, if given."""
    if needs_reader(source):
        return read_network(source, roles={contact_time: "time"} if contact_time else None)
    network = as_network(source, contact_time, weight)
    if contact_time is None or (network.contacts and network.contacts.name == contact_time):
        return network
    return _use_edge_attribute_as_time(network, contact_time)


def needs_reader(source: Any) -> bool:
    """Return whether `source` is a path or a table. It imports neither pandas nor NetworkX."""
    if isinstance(source, str | os.PathLike | np.ndarray):
        return True
    is_graph = hasattr(type(source), "adjacency") or hasattr(type(source), "tocoo")
    return hasattr(source, "__iter__") and not is_graph


def _is_cascade_list(source: Any) -> bool:
    """Distinguish a list of cascades from a list of (infector, case) pairs."""
    if not isinstance(source, list | tuple) or not source:
        return False
    first = source[0]
    if isinstance(first, list):
        return all(isinstance(row, list | tuple) for row in first)
    is_table = hasattr(type(first), "columns") or getattr(first, "ndim", 0) == 2
    is_graph = isinstance(first, Cascade) or hasattr(type(first), "adjacency")
    return is_table or is_graph or isinstance(first, str | os.PathLike)


def _use_edge_attribute_as_time(network: Network, name: str) -> Network:
    columns = dict(network.edge_attributes)
    if name not in columns:
        names = [network.contacts.name, *columns] if network.contacts else columns
        raise InputError(
            f"contact_time is {name!r}, but the network's edge attributes are "
            f"{format_labels(names) or 'none'}."
        )
    if _ROW_COUNT in columns:
        raise InputError(
            f"{name!r} was read as a weight, and summed over each pair's rows. "
            f"Read the file with read_network(..., roles={{{name!r}: 'time'}})."
        )
    time = columns.pop(name)[network.tail < network.neighbour]
    contacts = Contacts.from_rows(np.arange(len(time)), len(time), time, name=name)
    return replace(network, edge_attributes=columns, contacts=contacts or None)
