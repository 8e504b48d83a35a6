"""Add what the timestamps showed to an alignment: the fit, the bits and the probable contacts."""

from dataclasses import replace

import numpy as np

from diffalign.aligners.posterior.contacts.term import ContactTerm
from diffalign.aligners.posterior.links.support import find_edges
from diffalign.aligners.posterior.result import ContactEvidence, ContactFit, PosteriorAlignment
from diffalign.formatting import format_percent

# The note mentions an untimed share above this.
_NOTABLE_SHARE = 0.1
_DAYS_BY_UNIT = {"days": 1, "hours": 1 / 24, "minutes": 1 / 1440, "seconds": 1 / 86_400}


def add_contact_evidence(result: PosteriorAlignment, term: ContactTerm) -> PosteriorAlignment:
    """Return `result` with `fit.contacts`, `contact_evidence` and a note on the fitted timing."""
    timing = term.timing
    fit = ContactFit(
        beta=term.beta,
        lag=timing.mean,
        lag_shape=timing.shape,
        offset=timing.offset,
        resolution=term.resolution,
        presymptomatic=timing.presymptomatic,
        untimed=term.untimed_share,
        inactive=term.inactive_share,
    )
    return replace(
        result,
        fit=replace(result.fit, contacts=fit),
        contact_evidence=_find_contacts(result, term),
        notes=(*result.notes, _describe_timing(result, fit)),
    )


def _find_contacts(result: PosteriorAlignment, term: ContactTerm) -> ContactEvidence:
    """Return the evidence of each case's earliest link, on the edge between the best guesses."""
    support, guess = term.support, result.best_guess
    ends = guess[result.cascade.links]
    edge = find_edges(term.network, ends[:, 0], ends[:, 1])
    link = np.flatnonzero((edge >= 0) & (np.append(support.missing_rate, 1)[edge] == 0))
    link = link[np.argsort(-term.link_onsets[link, 1], kind="stable")]
    edge, (infector, case) = edge[link], term.link_cases[link].T

    bits = np.zeros(len(guess))
    # A source has no link of its own, so it takes its first child's.
    bits[infector] = bits[case] = np.log2(term.compute_link_weights(link, edge))
    total, contact_weight, contact = term.compute_transmission(link, edge)
    timed_share = 1 - term.untimed_share / term.compute_link_weights(link, edge)
    evidence = ContactEvidence(bits, np.full(len(guess), -1), np.full(len(guess), -1), 0 * bits)
    found = contact >= 0
    evidence.infector[case[found]], evidence.contact[case[found]] = (
        guess[infector[found]],
        contact[found],
    )
    evidence.probability[case[found]] = (contact_weight * timed_share)[found] / total[found]
    return evidence


def _describe_timing(result: PosteriorAlignment, fit: ContactFit) -> str:
    forest = result.cascade.post_forest
    has_dates = forest.time is not None and forest.attributes[forest.time].dtype.kind not in "fiu"

    def format_duration(value: float) -> str:
        if not has_dates:
            return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        unit = next((name for name, days in _DAYS_BY_UNIT.items() if value >= 2 * days), "seconds")
        return f"{value / _DAYS_BY_UNIT[unit]:,.1f} {unit}"

    note = f"Onsets follow the transmitting contact by about {format_duration(fit.lag)}"
    if fit.offset and result.problem.observed.has_shared_origin:
        direction = "ahead of" if fit.offset > 0 else "behind"
        note += f", on a clock that is {format_duration(abs(fit.offset))} {direction} the contacts'"
    note += "."
    if fit.untimed > _NOTABLE_SHARE:
        note += f" No contact explains {format_percent(fit.untimed)} of the links."
    return note
