"""A plain attack on contact timestamps, by one pass of sum-product over the released forest.

The posterior must infer the lag, and discards timestamps when few links support one. This attack
is given the lag, so that cutting links does not seem to hide what exact onsets reveal.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammainc

from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.options import DEFAULTS

# Contacts more than this many mean lags before an onset are ignored.
MAX_LAG_MULTIPLE = 6
# The probability that the network lacks the contact of a link, spread evenly over all people.
MISSING_LINK_PROBABILITY = 0.05


class CandidateEdges(NamedTuple):
    """The directed edges that may have infected one case. `state` indexes `people` by edge."""

    people: np.ndarray
    state: np.ndarray
    infector: np.ndarray
    weight: np.ndarray


class TimestampAttack:
    """Matches onsets with the contacts of `network`. All times are in one unit, and `lag` > 0.

    `codes` has a row for each person. A case can only be someone with its own codes, of which a
    negative one is unknown.
    """

    def __init__(self, network: Network, codes: np.ndarray, lag: float, resolution: float) -> None:
        contacts = network.contacts
        assert contacts is not None
        order = np.argsort(contacts.time)
        self._time, self._edge = contacts.time[order], contacts.edge[order]
        durations = np.zeros(len(order)) if contacts.duration is None else contacts.duration
        self._duration = np.nan_to_num(durations[order])
        self._ends, self._codes, self._lag = network.edges(), codes, lag
        # A positive resolution gives weight to an onset that is exactly at its contact.
        self._resolution = max(resolution, lag / 10)
        self._window = MAX_LAG_MULTIPLE * self._lag + self._duration.max(initial=0)

    def guess_people(
        self, cascade: Cascade, parent: np.ndarray, onset: np.ndarray, case_codes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each case's likeliest person (−1 for none) and probability, by its surest post.

        `parent` and `onset` are the released ones, by position of `cascade.post_forest`.
        """
        case = cascade.posts.case if cascade.posts else np.arange(len(cascade))
        edges = list(map(self._list_edges, onset.tolist(), case_codes[case], strict=True))
        guess, probability = self._run_sum_product(parent, edges)
        order = np.argsort(-probability, kind="stable")
        best_post = order[np.unique(case[order], return_index=True)[1]]
        return guess[best_post], probability[best_post]

    def _run_sum_product(
        self, parent: np.ndarray, edges: list[CandidateEdges]
    ) -> tuple[np.ndarray, np.ndarray]:
        upward = [np.ones(len(candidates.people)) for candidates in edges]
        messages, person_count = {}, len(self._codes)
        floor = MISSING_LINK_PROBABILITY / person_count
        for case in np.flatnonzero(parent >= 0)[::-1].tolist():
            candidates, above = edges[case], parent[case]
            weight = _normalize(candidates.weight * upward[case][candidates.state])
            by_infector = np.bincount(candidates.infector, weight, person_count)
            messages[case] = by_infector[edges[above].people] + floor
            upward[above] = _normalize(upward[above] * messages[case])

        guess, probability = np.full(len(parent), -1), np.zeros(len(parent))
        beliefs: list[np.ndarray] = []
        for case, (people, state, infector, weight) in enumerate(edges):
            if (above := parent[case]) >= 0:
                cavity = np.full(person_count, floor)
                cavity[edges[above].people] += _normalize(beliefs[above] / messages[case])
                weight = weight * cavity[infector]
            beliefs.append(_normalize(np.bincount(state, weight, len(people)) * upward[case]))
            if len(people):
                guess[case], probability[case] = people[beliefs[case].argmax()], beliefs[case].max()
        return guess, probability

    def _list_edges(self, onset: float, codes: np.ndarray) -> CandidateEdges:
        rows = slice(*self._time.searchsorted([onset - self._window, onset + self._resolution]))
        elapsed = onset - self._time[rows]
        mass = self._compute_lag_cdf(elapsed + self._resolution)
        mass -= self._compute_lag_cdf(elapsed - self._duration[rows])
        edge, index = np.unique(self._edge[rows], return_inverse=True)
        # Transmission saturates on a busy edge, so the weight grows more slowly than the count.
        weight = np.tile(np.sqrt(np.bincount(index, mass.clip(min=0))), 2)
        infector, person = np.concatenate([self._ends[edge], self._ends[edge, ::-1]]).T
        is_match = ((self._codes[person] == codes) | (codes < 0)).all(axis=1) & (weight > 0)
        people, state = np.unique(person[is_match], return_inverse=True)
        return CandidateEdges(people, state, infector[is_match], weight[is_match])

    def _compute_lag_cdf(self, elapsed: np.ndarray) -> np.ndarray:
        shape = DEFAULTS["lag_shape"]
        return np.asarray(gammainc(shape, elapsed.clip(min=0) * shape / self._lag))


def _normalize(weights: np.ndarray) -> np.ndarray:
    return np.asarray(weights / (weights.sum() or 1))
