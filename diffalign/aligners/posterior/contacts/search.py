"""The search with contact timestamps: try each plausible timing until one has evidence."""

from collections.abc import Callable, Iterator

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.contacts.detection import Screener
from diffalign.aligners.posterior.contacts.lag import Timing
from diffalign.aligners.posterior.contacts.offsets import correlate_matches
from diffalign.aligners.posterior.contacts.term import ContactTerm, TimedRepostTerm
from diffalign.aligners.posterior.contacts.timeline import Timeline, build_timeline
from diffalign.aligners.posterior.links.inference import (
    LinkInference,
    LinkSolution,
    build_attributes,
    list_attribute_matches,
)
from diffalign.aligners.posterior.links.support import build_support
from diffalign.aligners.posterior.links.surrogates import estimate_evidence
from diffalign.aligners.posterior.result import PosteriorAlignment
from diffalign.aligners.problem import Problem


class ContactSearch:
    """One search. `align_untimed` returns the alignment that ignores the timestamps."""

    def __init__(
        self,
        problem: Problem,
        align_untimed: Callable[[], PosteriorAlignment],
        tick: Callable[[], object],
    ) -> None:
        contacts = problem.observed.contacts
        assert contacts is not None
        self._problem, self._align_untimed, self._tick = problem, align_untimed, tick
        # Transmission saturates on busy edges, so the weight grows more slowly than the count.
        self._support = build_support(problem.network, np.sqrt(contacts.count))
        self._timeline = build_timeline(self._support, contacts)
        self._attributes = build_attributes(problem)
        # Rare attributes identify a case even where its links are missing.
        min_weight = max(len(problem.network) / tuning.MAX_LOOKUP_MATCHES, 2)
        keys = (
            list_attribute_matches(problem, min_weight, np.inf)
            if problem.observed.attributes
            else None
        )
        self._lookup_keys = np.zeros(0, np.int64) if keys is None else keys

    def find_solution(self) -> LinkSolution | None:
        """Return the first solution whose timestamps have evidence, or None."""
        screener = self._build_screener(self._timeline)
        if screener.time_range == 0:
            return None
        for timing, selection_bias in self._list_timings(screener):
            if solution := self._search_from(screener, timing, selection_bias):
                return solution
        return None

    def _list_timings(self, screener: Screener) -> Iterator[tuple[Timing, float]]:
        """Yield timings from the most plausible, and search further only as they are rejected.

        Each comes with the log likelihood that it may owe to being the best of many offsets.
        """
        unshifted = screener.fit_lag(np.zeros(1))
        is_promising = unshifted.contrast > tuning.PROMISING_CONTRAST
        if is_promising:
            yield unshifted.timing, 0.0
        undecided = []
        for candidate in screener.search_offsets():
            if screener.estimate_evidence(candidate.timing):
                yield candidate.timing, 0.0
            elif candidate.contrast > tuning.PROMISING_CONTRAST:
                undecided.append(candidate)
        if undecided:
            yield max(undecided, key=lambda candidate: candidate.contrast)
        if not is_promising and unshifted.contrast > -np.inf and screener.overlaps_contacts:
            yield unshifted.timing, 0.0
        if timing := correlate_matches(self._problem, self._align_untimed().match, screener.lags):
            yield timing, 0.0

    def _search_from(
        self, screener: Screener, timing: Timing, selection_bias: float
    ) -> LinkSolution | None:
        problem = self._problem
        term_type = ContactTerm if problem.cascade.posts is None else TimedRepostTerm
        term = term_type(problem, self._support, self._timeline, timing)
        # States that were screened under a poor lag may lack the truth, so fit the lag first.
        inference = self._build_inference(screener, term)
        inference.run_iteration()
        term.update_parameters(inference.get_expectations())
        inference = self._build_inference(screener, term)
        inference.iterate_until_converged(self._tick)
        if term.untimed_share > tuning.MAX_UNTIMED_SHARE:
            return None
        evidence = screener.estimate_evidence(timing)
        # Surrogates fit about half of the links by chance, so a poorer fit cannot beat them.
        if not evidence and inference.s > tuning.MIN_UNDECIDED_S:
            shifted = term.build_surrogate(screener.find_surrogate_shift(term.timing))
            surrogate = self._build_inference(self._build_screener(shifted.timeline), shifted)
            evidence = estimate_evidence(inference, surrogate, self._tick) - selection_bias
        return LinkSolution(inference, evidence) if evidence > 0 else None

    def _build_screener(self, timeline: Timeline) -> Screener:
        network = self._support.network
        return Screener(self._problem, network, timeline, self._attributes, self._tick)

    def _build_inference(self, screener: Screener, term: ContactTerm) -> LinkInference:
        keys, cases = screener.list_states(term.timing)
        is_searched = np.bincount(cases, minlength=len(self._problem.cascade)) > 0
        keys = np.concatenate([keys, self._lookup_keys])
        return LinkInference(self._problem, self._support, term, keys, is_searched)
