"""The result types that every aligner returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
lazy import pandas as pd

from diffalign.aligners.explanations.explanation import Explanation
from diffalign.aligners.explanations.relatives import explain_by_relatives
from diffalign.aligners.methods import Method
from diffalign.aligners.problem import Problem
from diffalign.aligners.score import CORRECT, MISSING, NO_TRUTH, NOT_ATTEMPTED, WRONG, Score
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.validation import InputError, check_count, check_matches, format_labels, is_member


@dataclass(frozen=True, eq=False, repr=False)
class Alignment(ABC):
    """The candidate set of each attempted vertex.

    Attributes
    ----------
    problem : Problem
        The request, with any estimated parameters.
    candidate_start, candidate : numpy.ndarray
        The attempted vertices are the first `attempted` cascade positions. The candidates of u are
        the network positions `candidate[candidate_start[u]:candidate_start[u + 1]]`.
    search : str
        The search that ran, such as "dense" or "pruned".
    notes : tuple of str
        Sentences on what was used, and on what limits this result.
    """

    problem: Problem
    candidate_start: np.ndarray
    candidate: np.ndarray
    search: str
    notes: tuple[str, ...]

    @property
    def cascade(self) -> Cascade:
        """The cascade that was aligned."""
        return self.problem.cascade

    @property
    def network(self) -> Network:
        """The network that it was aligned with."""
        return self.problem.network

    @property
    def aligner(self) -> Method:
        """The method's record, which says what this result can show."""
        return self.problem.aligner

    @property
    def method(self) -> str:
        """The method's name."""
        return self.problem.method

    @property
    def attempted(self) -> int:
        """The number of attempted vertices."""
        return len(self.candidate_start) - 1

    def candidates_at(self, u: int) -> np.ndarray:
        """Return the network positions in the candidate set of the attempted position `u`."""
        return self.candidate[self.candidate_start[u] : self.candidate_start[u + 1]]

    @cached_property
    def candidates(self) -> dict[Hashable, set[Hashable]]:
        """Each attempted cascade label → its set of network labels, the paper's M_u."""
        labels = list(map(self.network.labels.__getitem__, self.candidate.tolist()))
        sets = (set(labels[begin:end]) for begin, end in pairwise(self.candidate_start.tolist()))
        return dict(zip(self.cascade.labels, sets, strict=False))

    @cached_property
    def match(self) -> np.ndarray:
        """The only candidate of each cascade position, or −1."""
        match = np.full(len(self.cascade), -1, dtype=np.int32)
        singletons = np.flatnonzero(np.diff(self.candidate_start) == 1)
        match[singletons] = self.candidate[self.candidate_start[singletons]]
        return match

    @cached_property
    def matches(self) -> dict[Hashable, Hashable]:
        """Cascade label → network label, where exactly one is accepted."""
        pairs = zip(self.cascade.labels, self.match.tolist(), strict=True)
        return {label: self.network.labels[v] for label, v in pairs if v >= 0}

    @property
    def best(self) -> Mapping[Hashable, tuple[Hashable, float]] | None:
        """The likeliest partners, or None for a method that gives no probabilities."""
        return None

    @property
    def best_guess(self) -> np.ndarray:
        """The likeliest network position of each cascade position, accepted or not, or −1."""
        return self.match

    def top(self, label: Hashable) -> list[tuple[Hashable, float]]:
        """Return the likeliest partners of the case `label`, if the method gives probabilities."""
        return []

    def evidence_at(self, u: int) -> dict[str, float]:
        """Return source → bits of evidence for position `u`'s best guess, if the method has any."""
        return {}

    def score(self, truth: Mapping[Any, Any]) -> Score:
        """Compare each case's candidates with its true partner.

        Parameters
        ----------
        truth : mapping
            Cascade label → network label. It may cover only some cases. An entry that names an
            unknown case or vertex is counted, but not scored.

        Returns
        -------
        Score

        Raises
        ------
        InputError
            If `truth` names no case of the cascade, or no vertex of the network.
        """
        partner = self.get_true_partners(truth)
        status = np.full(len(self.cascade), NOT_ATTEMPTED, dtype=np.int8)
        status[: self.attempted] = np.where(np.diff(self.candidate_start) == 0, MISSING, WRONG)
        status[self.match == partner] = CORRECT
        status[partner < 0] = NO_TRUTH
        status[self.attempted :] = NOT_ATTEMPTED
        case_count = sum(label in truth for label in self.cascade.labels)
        return Score(
            self.cascade,
            status,
            guessed_right=int(np.sum((self.best_guess == partner) & (status < NOT_ATTEMPTED))),
            unknown_cases=len(truth) - case_count,
            unknown_vertices=case_count - int(np.count_nonzero(partner >= 0)),
        )

    def get_true_partners(self, truth: Mapping[Any, Any]) -> np.ndarray:
        """Return each cascade position's true network position, or −1 where `truth` has none."""
        truth = check_matches("truth", truth)
        position, labels = self.network.position, self.cascade.labels
        try:
            partner = np.array([position.get(truth[u], -1) if u in truth else -1 for u in labels])
        except TypeError as error:
            raise InputError("The truth must give each case one network label.") from error
        if not any(u in truth for u in labels):
            raise InputError(
                f"The truth names no vertex of the cascade. It has {format_labels(truth, 3)}, "
                f"and the cascade has {format_labels(labels, 3)}."
            )
        if (partner < 0).all():
            raise InputError(
                "The truth names no vertex of the network. "
                f"It has {format_labels(truth.values(), 3)}, "
                f"and the network has {format_labels(self.network.labels, 3)}."
            )
        return partner

    @abstractmethod
    def reason_at(self, u: int) -> str:
        """Return a short phrase on why position `u` was or was not matched."""

    def explain(
        self,
        u: Any = None,
        v: Any = None,
        *,
        case: Any = None,
        vertex: Any = None,
        view_depth: int = 2,
    ) -> Explanation:
        """Collect the evidence for and against a case being a network vertex.

        Parameters
        ----------
        u, v : int, optional
            The case and the vertex by position. A value that is not an integer is taken as a label.
        case, vertex : hashable, optional
            The case and the vertex by label. The vertex defaults to the method's own choice, or
            else to its nearest miss.
        view_depth : int
            The number of levels that the local views show below each branch.

        Returns
        -------
        Explanation

        Raises
        ------
        InputError
            If no case is given, or a label or position does not exist.
        """
        u = _resolve_position(self.cascade, "u", u, case)
        if u is None:
            raise InputError("explain needs a case: its label as case=, or its position.")
        v = _resolve_position(self.network, "v", v, vertex)
        return self._explain(u, v, check_count("view_depth", view_depth))

    def _explain(self, u: int, v: int | None, view_depth: int) -> Explanation:
        def get_guesses(w: int) -> dict[int, float]:
            ranked = {self.network.position[x]: p for x, p in self.top(self.cascade.labels[w])}
            return ranked or dict.fromkeys(self.candidates_at(w).tolist(), math.nan)

        reason, bits = self.reason_at(u), self.evidence_at(u)
        return explain_by_relatives(
            self.problem, self.match, get_guesses, u, v, reason, bits, view_depth
        )

    def _details(self, size: int) -> dict[str, Any]:
        """Return the method's own columns of `to_frame`, for the first `size` positions."""
        return {}

    def to_frame(self, rows: int | None = None) -> pd.DataFrame:
        """Tabulate the result, in the user's own labels.

        Parameters
        ----------
        rows : int, optional
            Include only this many cascade positions.

        Returns
        -------
        pandas.DataFrame
            A row for each case, with its vertex, depth, match and reason, and the method's columns.
        """
        size = len(self.cascade.labels[: None if rows is None else check_count("rows", rows)])
        return pd.DataFrame(
            {
                "vertex": pd.Series(self.cascade.labels[:size], dtype=object),
                "depth": self.cascade.depth[:size],
                "match": self._get_network_labels(self.match[:size]),
                **self._details(size),
                "reason": [self.reason_at(u) for u in range(size)],
            }
        )

    def _get_network_labels(self, positions: np.ndarray) -> pd.Series:
        """Return labels, with None for −1. The object dtype stops integers becoming floats."""
        labels = self.network.labels
        return pd.Series([labels[v] if v >= 0 else None for v in positions.tolist()], dtype=object)

    def __repr__(self) -> str:
        match_count = int((self.match >= 0).sum())
        headline = (
            f"Alignment({self.method}, {self.search} search: "
            f"{match_count:,} of {self.attempted:,} attempted vertices matched)"
        )
        return "\n".join([headline, *self.notes])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in repr(self).splitlines())
        return lines + self.to_frame(rows=10).to_html(index=False, float_format="{:.3f}".format)


@dataclass(frozen=True, eq=False, repr=False)
class RankedAlignment(Alignment):
    """An alignment that also ranks each case's partners by probability.

    Attributes
    ----------
    top_partner, top_probability : numpy.ndarray of shape (cases, top_k)
        Network positions, likeliest first and padded with −1, and their probabilities.
    """

    top_partner: np.ndarray
    top_probability: np.ndarray

    @property
    def best_guess(self) -> np.ndarray:
        """The likeliest network position of each cascade position, accepted or not, or −1."""
        return self.top_partner[:, 0]

    @property
    def probability(self) -> np.ndarray:
        """The probability of each cascade position's likeliest partner."""
        return self.top_probability[:, 0]

    @cached_property
    def best(self) -> dict[Hashable, tuple[Hashable, float]]:
        """Cascade label → (likeliest network label, probability), or (None, 0.0) with none."""
        labels = self.network.labels
        partners = [labels[v] if v >= 0 else None for v in self.best_guess.tolist()]
        guesses = zip(partners, self.probability.tolist(), strict=True)
        return dict(zip(self.cascade.labels, guesses, strict=True))

    def top(self, label: Hashable) -> list[tuple[Hashable, float]]:
        """Return the likeliest partners of the case `label`, each with its probability."""
        if not is_member(label, self.cascade.position):
            raise InputError(f"{label!r} is not in the cascade.")
        u = self.cascade.position[label]
        return self._label_partners(self.top_partner[u].tolist(), self.top_probability[u].tolist())

    def _details(self, size: int) -> dict[str, Any]:
        rivals = self.top_partner[:size, 1:].tolist(), self.top_probability[:size, 1:].tolist()
        return {
            "best": self._get_network_labels(self.best_guess[:size]),
            "probability": self.probability[:size],
            "runners_up": list(map(self._label_partners, *rivals, strict=True)),
        }

    def _label_partners(
        self, partners: list[int], probabilities: list[float]
    ) -> list[tuple[Hashable, float]]:
        pairs = zip(partners, probabilities, strict=True)
        return [(self.network.labels[v], p) for v, p in pairs if v >= 0]


def _resolve_position(graph: Cascade | Network, name: str, position: Any, label: Any) -> int | None:
    if position is not None and label is not None:
        raise InputError(f"Give a label or the position {name}, not both.")
    if isinstance(position, Integral):
        return check_count(name, position, 0, len(graph) - 1)
    label = position if label is None else label
    if label is not None and not is_member(label, graph.position):
        raise InputError(f"{label!r} is not in the {type(graph).__name__.lower()}.")
    return None if label is None else graph.position[label]
