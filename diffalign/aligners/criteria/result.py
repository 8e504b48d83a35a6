"""The result of the two methods that certify matches by the paper's criteria."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from diffalign.aligners.criteria.explain import (
    PHASE_BY_CRITERION,
    CriteriaRun,
    RatioFunction,
    explain_pair,
)
from diffalign.aligners.criteria.kernels import CandidateSets
from diffalign.aligners.explanations.diagnosis import find_obstacle
from diffalign.aligners.explanations.explanation import Explanation
from diffalign.aligners.problem import Problem
from diffalign.aligners.result import Alignment


class Event(NamedTuple):
    """One criterion adding candidates to the set of position u."""

    u: int
    candidates: np.ndarray
    criterion: int
    phase: str
    depth: int


@dataclass(frozen=True, eq=False, repr=False)
class CriteriaAlignment(Alignment):
    """Candidate sets, with the criterion that added each candidate (0 for one that was given).

    `explain` gives the evidence for any pair. It repeats the few tests that it needs with
    `ratio_function`, so a result does not hold the millions that the run made.
    """

    criterion: np.ndarray
    log_thresholds: Mapping[int, float]
    ratio_function: RatioFunction
    find_similar_vertex: Callable[[Problem, int], int]

    @classmethod
    def from_sets(
        cls,
        problem: Problem,
        sets: CandidateSets,
        log_thresholds: Mapping[int, float],
        search: str,
        ratio_function: RatioFunction,
        find_similar_vertex: Callable[[Problem, int], int],
        notes: Iterable[str],
    ) -> CriteriaAlignment:
        notes = list(notes)
        if any(u >= len(sets.start) - 1 for u in problem.known):
            notes.append("Known matches deeper than d_max + 1 cannot spread. Raise d_max.")
        child_counts = problem.cascade.child_count[: problem.cascade.count_to_depth(problem.d_max)]
        if child_counts.max() < 3 and not problem.known:
            notes.append(
                "No vertex within depth d_max has three children, so no criterion can make a "
                "first match. A larger cascade or d_max, or a known match, would help."
            )
        if not len(sets.vertex) and (obstacle := find_obstacle(problem)):
            notes.append(obstacle.sentence)
        own_fields = (sets.criterion, log_thresholds, ratio_function, find_similar_vertex)
        return cls(problem, sets.start, sets.vertex, search, tuple(notes), *own_fields)

    @property
    def log_threshold(self) -> float:
        """The log of the threshold that Criterion 1 used."""
        return self.log_thresholds[1]

    @cached_property
    def match(self) -> np.ndarray:
        match = super().match
        match[list(self.problem.known)] = list(self.problem.known.values())
        return match

    @cached_property
    def candidates(self) -> dict[Hashable, set[Hashable]]:
        labels, names = self.cascade.labels, self.network.labels
        return super().candidates | {labels[u]: {names[v]} for u, v in self.problem.known.items()}

    def criteria_at(self, u: int) -> np.ndarray:
        """Look up the criteria that added the candidates of one case.

        Parameters
        ----------
        u : int
            A cascade position below `attempted`.

        Returns
        -------
        numpy.ndarray
            The criterion of each of `candidates_at(u)`, or 0 for a known match.
        """
        return self.criterion[self.candidate_start[u] : self.candidate_start[u + 1]]

    def reason_at(self, u: int) -> str:
        if u in self.problem.known:
            return "given in advance"
        if u >= self.attempted:
            return "not attempted: deeper than d_max + 1"
        criteria = self.criteria_at(u)
        if len(criteria) > 1:
            return f"{len(criteria):,} candidates met the criteria"
        if len(criteria):
            return f"Criterion {criteria[0]}, {PHASE_BY_CRITERION[criteria[0]]} pass"
        parent = self.cascade.parent[u]
        if parent >= 0 and len(self.candidates_at(parent)) and 4 in self.problem.criteria:
            return "its parent has a match, but its own subtree passed no test there"
        if self.cascade.depth[u] > self.problem.d_max:
            return "below d_max, and no match came down from a parent"
        if self.cascade.child_count[u] < 2:
            return "too few children, and no match came down from a parent"
        return "too few of its children passed or were matched"

    def _explain(self, u: int, v: int | None, view_depth: int) -> Explanation:
        sets = CandidateSets(self.candidate_start, self.candidate, self.criterion)
        run = CriteriaRun(
            self.problem,
            sets,
            self.log_thresholds,
            self.ratio_function,
            self.find_similar_vertex,
            self.search,
        )
        return explain_pair(run, u, v, view_depth)

    def events(self) -> list[Event]:
        """List every addition to the candidate sets.

        Returns
        -------
        list of Event
            One event for each position and criterion, in the order of Algorithm 1.
        """
        events = []
        for u in np.flatnonzero(np.diff(self.candidate_start)).tolist():
            criteria, depth = self.criteria_at(u), int(self.cascade.depth[u])
            for criterion in np.flatnonzero(np.bincount(criteria)).tolist():
                added = self.candidates_at(u)[criteria == criterion]
                events.append(Event(u, added, criterion, PHASE_BY_CRITERION[criterion], depth))
        step = {"given": 0, "upward": 1, "downward": 2}
        return sorted(
            events, key=lambda e: (step[e.phase], -e.depth if e.phase == "upward" else e.depth)
        )

    def _details(self, size: int) -> dict[str, Any]:
        count = np.zeros(len(self.cascade), dtype=np.int64)
        count[: self.attempted] = np.diff(self.candidate_start)
        first = np.full(len(self.cascade), -1)
        answered = np.flatnonzero(count)
        first[answered] = self.criterion[self.candidate_start[answered]]
        count[list(self.problem.known)], first[list(self.problem.known)] = 1, 0
        return {
            "candidates": count[:size],
            "criterion": pd.Series(first[:size], dtype="Int64").where(first[:size] > 0),
            "pass": [PHASE_BY_CRITERION.get(criterion) for criterion in first[:size].tolist()],
        }
