"""The posterior's result: each case's most probable partners, with probabilities."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from diffalign.aligners.explanations.explanation import Explanation, TransmittingContact
from diffalign.aligners.result import RankedAlignment

CLOSE_RUNNER_UP_RATIO, LOW_PROBABILITY = 0.5, 0.1


@dataclass(frozen=True)
class ContactFit:
    """What the contact timestamps gave. docs/contacts.md describes each field.

    Times are in the onsets' unit, which is days for dates.
    """

    beta: float
    lag: float
    lag_shape: float
    offset: float
    resolution: float
    presymptomatic: float
    untimed: float
    inactive: float


class ContactEvidence(NamedTuple):
    """By case, for the best guesses: the `bits` from timing, and the likeliest transmission.

    That is from the vertex `infector`, by index `contact` of `network.contacts` (−1 for none).
    """

    bits: np.ndarray
    infector: np.ndarray
    contact: np.ndarray
    probability: np.ndarray


@dataclass(frozen=True)
class Fit:
    """The fitted parameters and search diagnostics. docs/posterior.md describes each field."""

    s: float
    q: float
    horizon: int | None
    cut_off: bool
    unreported: float
    absent: float
    reliability: dict[str, float]
    start: str
    evidence: float
    rivals: int
    sweeps: int
    overload: float
    settled: float
    related: float
    placed: float
    contacts: ContactFit | None = None


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorAlignment(RankedAlignment):
    """A ranked alignment with its `fit`, and the evidence for each case's best guess."""

    fit: Fit
    attribute_bits: dict[str, np.ndarray]
    contact_evidence: ContactEvidence | None = None

    def evidence_at(self, u: int) -> dict[str, float]:
        """Split log₂(n · probability) of a case's best guess by source of evidence.

        Parameters
        ----------
        u : int
            The case's position in the cascade.

        Returns
        -------
        dict of str to float
            Bits from each attribute, from contact timestamps under "timing", and the remainder
            under "shape": the tree, its onset times and the other cases. Empty for a known match,
            or a case with no candidate.
        """
        if self.top_partner[u, 0] < 0 or u in self.problem.known:
            return {}
        bits = {name: float(column[u]) for name, column in self.attribute_bits.items()}
        total = math.log2(max(float(self.probability[u]) * len(self.network), 1))
        if self.contact_evidence is not None:
            # The link's timing cannot claim more bits than the attributes left to explain.
            timing = min(float(self.contact_evidence.bits[u]), max(total - sum(bits.values()), 0))
            bits = {"contact timing" if "timing" in bits else "timing": timing, **bits}
        return {"shape": total - sum(bits.values()), **bits}

    def reason_at(self, u: int) -> str:
        if u in self.problem.known:
            return "given as known"
        if self.match[u] >= 0:
            return "accepted within the error rate"
        if self.top_partner[u, 0] < 0:
            return "the search found no place for its branch"
        best, *runners_up = self.top_probability[u].tolist()
        if best < LOW_PROBABILITY:
            return "no partner stands out"
        if runners_up and runners_up[0] >= CLOSE_RUNNER_UP_RATIO * best:
            return "a rival fits almost as well"
        return "not sure enough for the error rate"

    def _explain(self, u: int, v: int | None, view_depth: int) -> Explanation:
        explanation, evidence = super()._explain(u, v, view_depth), self.contact_evidence
        contacts = self.network.contacts
        if evidence is None or contacts is None:
            return explanation
        if evidence.contact[u] < 0 or explanation.v != self.best_guess[u]:
            return explanation
        time = contacts.time[evidence.contact[u]]
        contact = TransmittingContact(
            self.network.labels[evidence.infector[u]],
            time if contacts.has_dates else float(time),
            float(evidence.probability[u]),
        )
        return replace(explanation, contact=contact)
