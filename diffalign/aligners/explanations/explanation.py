"""The evidence on one pair of a case and a network vertex, in one form for every method."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from diffalign.aligners.explanations.views import View


class Link(NamedTuple):
    """A relative u of the case, paired with a neighbour v of the vertex, and their view nodes.

    Its `kind` is "matched" if the method accepted that pair. Otherwise the pair "passed" or
    "failed": its tree test under the criteria, or else the threshold on `probability`.
    """

    kind: str
    u: int
    v: int
    log_ratio: float = math.nan
    log_threshold: float = math.nan
    cascade_node: int = -1
    network_node: int = -1
    probability: float = math.nan

    def locate_in_views(self, cascade_view: View, network_view: View) -> Link:
        """Return a copy with the nodes at which the two views show `u` and `v`."""
        nodes = cascade_view.find_node(self.u), network_view.find_node(self.v)
        return self._replace(cascade_node=nodes[0], network_node=nodes[1])


class TransmittingContact(NamedTuple):
    """The contact that most probably infected a case.

    `infector` is a network label, and `time` is a value of `network.contacts.time`. `probability`
    is that of this contact having transmitted, given the two vertices.
    """

    infector: Hashable
    time: Any
    probability: float


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Why `case`, at cascade position u, is or is not `vertex`, at network position v.

    `links` are the relatives that support the pair, and the views show both neighbourhoods. If the
    method has no partner to suggest, `v`, `vertex` and `network_view` are None.

    A method that gives probabilities fills `probability`, and for its best guess `bits`: the
    evidence from shape and from each attribute. With timestamps it also fills `contact`.

    The criteria methods fill the rest. `criterion` is None if the pair was not certified,
    `nearest_miss` is the failed test that came closest to adding a link, and `tests` are the best
    of all the tests.
    """

    u: int
    v: int | None
    case: Hashable
    vertex: Hashable | None
    sentence: str
    links: tuple[Link, ...]
    cascade_view: View
    network_view: View | None
    probability: float | None = None
    bits: Mapping[str, float] = field(default_factory=dict)
    criterion: int | None = None
    phase: str | None = None
    nearest_miss: Link | None = None
    tests: tuple[Link, ...] = ()
    contact: TransmittingContact | None = None

    def __repr__(self) -> str:
        partner = "" if self.v is None else f" as {self.vertex!r}"
        return f"Explanation({self.case!r}{partner}: {self.sentence})"
