"""Expand the states on a thread pool, and prune them to the beam width."""

import numpy as np

from diffalign.aligners.posterior.propagation.beliefs import P_MISSING, P_UNLISTED
from diffalign.aligners.posterior.propagation.engine import BeliefPropagation
from diffalign.aligners.posterior.propagation.jobs import JOB_SIZE, Span, split_into_spans
from diffalign.aligners.posterior.propagation.states import States
from diffalign.aligners.posterior.search.expansion import ExpansionRequest, Proposals, expand_states
from diffalign.aligners.posterior.search.seeds import Seeds
from diffalign.compute.ragged import compute_offsets


class Beam:
    """Holds at most `width` states. The pruning threshold halves on each step that is not full."""

    def __init__(self, engine: BeliefPropagation, width: float) -> None:
        self.engine, self.width, self._min_belief = engine, int(width), 0.0
        self.is_full = False

    def compute_next_states(
        self,
        states: States,
        dense: np.ndarray,
        seeds: Seeds,
        expand_all: bool,
        min_expansion_belief: float = 0.0,
    ) -> States:
        """Return the states after one expansion. `ExpansionRequest` describes the arguments."""
        engine, context, n = self.engine, self.engine.context, self.engine.n
        count = np.zeros(len(dense), np.int64)
        max_new_belief = engine.case[:, P_UNLISTED] + expand_all * engine.case[:, P_MISSING]
        max_new_belief[engine.hubs.is_fixed] = 0
        request = ExpansionRequest(
            dense, seeds, max_new_belief, expand_all, self._min_belief, min_expansion_belief
        )

        def expand_span(span: Span) -> list[list[np.ndarray]]:
            (begin, end), parts = span, []
            output = States.allocate(count, n + 4 * JOB_SIZE)
            with engine.runner.borrow_vertex_buffer() as buffer:
                proposals = Proposals(np.empty(n + 1, np.int32), buffer[0], np.empty(n, np.int32))
                while begin < end:
                    begin, size = expand_states(
                        context, states, request, output, proposals, begin, end
                    )
                    parts.append([column[:size].copy() for column in output[1:]])
            return parts

        cumulative_work = (
            states.start + compute_offsets(seeds.is_seed) * len(seeds.vacant_vertices) // 20
        ) // 2
        parts = [
            part
            for parts in engine.runner.map(
                expand_span, split_into_spans(cumulative_work, 0, len(dense))
            )
            for part in parts
        ]
        listed = States(compute_offsets(count), *map(np.concatenate, zip(*parts, strict=True)))
        self._min_belief /= 2
        self.is_full = len(listed.vertex) > self.width
        if not self.is_full:
            return listed
        self._min_belief = float(np.partition(listed.peak_belief, -self.width)[-self.width])
        # Prune states that tie up to rounding together, so that the result is independent of
        # labels.
        return listed.select_states(listed.peak_belief > self._min_belief * 1.001)
