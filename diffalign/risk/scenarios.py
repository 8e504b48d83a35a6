"""The ways in which an outbreak can follow the network's edge data."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from diffalign.aligners.inputs.clocks import SECONDS_BY_UNIT
from diffalign.aligners.inputs.pairing import resolve_column_name
from diffalign.model.network import Network
from diffalign.validation import InputError

CONTACT_COUNT = "number of contacts"


@dataclass(frozen=True)
class Scenario:
    """Outbreaks follow the contact timestamps, or the edge attribute `weight`, or neither.

    The attacker knows which, and uses the same data.
    """

    weight: str | None = None
    follows_contacts: bool = False

    @property
    def description(self) -> str:
        """What the outbreaks follow, as a noun phrase."""
        if self.follows_contacts:
            return "the contact timestamps"
        return f"{self.weight} as the strength of contact" if self.weight else "equal contacts"

    def get_align_options(self, has_onsets: bool) -> dict[str, Any]:
        """Return `weight` and `contact_time` for `align`, on the result of `add_contact_counts`."""
        if self.follows_contacts and has_onsets:
            return {"weight": self.weight}
        # Without onsets, the timestamps still say how often each pair met.
        weight = self.weight or (CONTACT_COUNT if self.follows_contacts else None)
        return {"weight": weight, "contact_time": False}


EQUAL_CONTACTS = Scenario()


def list_scenarios(
    network: Network, weight: str | None, contact_time: str | Literal[False] | None
) -> tuple[list[Scenario], list[str]]:
    """Return the scenarios that the options allow, most informative first, and the unused columns.

    Raises
    ------
    InputError
        If `weight` or `contact_time` names no column of the network's edges.
    """
    contacts, edge_columns = network.contacts, network.edge_attributes
    if isinstance(contact_time, str):
        if contacts is None:
            raise InputError(
                f"contact_time is {contact_time!r}, but the network has no timestamps."
            )
        resolve_column_name({contacts.name: contacts.time}, contact_time, "contact_time", "network")
    if weight is not None:
        weight = resolve_column_name(edge_columns, weight, "weight", "network's edges")
        scenarios = [Scenario(weight)]
    else:
        names = [name for name, column in edge_columns.items() if _is_valid_weight(column)]
        scenarios = [*map(Scenario, names), EQUAL_CONTACTS]
    unused = [name for name in edge_columns if Scenario(name) not in scenarios]
    if contacts and contact_time is False:
        unused.append(contacts.name)
    elif contacts:
        scenarios.insert(0, Scenario(follows_contacts=True))
    return scenarios, unused


def add_contact_counts(network: Network) -> Network:
    """Return `network` with the edge attribute `CONTACT_COUNT`, if it has timestamps."""
    if not network.contacts:
        return network
    counts = network.contacts.count[network.edge_index].astype(float)
    return replace(network, edge_attributes={**network.edge_attributes, CONTACT_COUNT: counts})


def convert_contacts_to_seconds(network: Network, time_unit: str | None) -> Network:
    """Return `network` with its timestamps and durations as plain numbers of seconds."""
    if not (contacts := network.contacts):
        return network
    scale = 1 if contacts.has_dates else SECONDS_BY_UNIT[time_unit or "seconds"]
    duration = None if contacts.duration is None else contacts.duration * scale
    contacts = replace(contacts, time=contacts.numeric_time * scale, duration=duration)
    return replace(network, contacts=contacts)


def _is_valid_weight(column: np.ndarray) -> bool:
    return bool((column > 0).any() and not ((column < 0) | np.isinf(column)).any())
