"""A user's graph as a value of a sweep's `base`."""

import re
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from diffalign.model.network import Network, as_network
from diffalign.validation import InputError


@dataclass(frozen=True)
class NamedGraph:
    """A graph whose name ends in its digest, so that rows of different graphs are never pooled."""

    name: str
    network: Network = field(compare=False)

    def __str__(self) -> str:
        return self.name


def to_named_graph(graph: Any, title: str | None = None) -> NamedGraph:
    """Wrap `graph`, naming it from `title` or else from its NetworkX name."""
    if isinstance(graph, NamedGraph):
        return graph
    network = as_network(graph)
    if not network.edge_count:
        raise InputError("The base graph has no edges.")
    digest = blake2b(network.start.tobytes() + network.neighbour.tobytes(), digest_size=4)
    for columns in (network.attributes, network.edge_attributes):
        for name in sorted(columns):
            digest.update(f"{name}{list(map(str, columns[name].tolist()))}".encode())
    words = re.findall(r"\w+", title or str(getattr(graph, "name", ""))) or ["graph"]
    return NamedGraph(f"{'-'.join(words)}#{digest.hexdigest()}", network)
