"""The main loop: expand the states, run the tree passes, the M-step, and the field update."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from scipy import sparse

from diffalign.aligners import tuning
from diffalign.aligners.posterior.hubs.pools import PoolBeliefs
from diffalign.aligners.posterior.likelihood.attributes import PINNED_TO_STATES, UNPINNED
from diffalign.aligners.posterior.likelihood.fit import (
    compute_log_prior,
    update_mixture_weights,
    update_transmission,
)
from diffalign.aligners.posterior.likelihood.model import Model, Parameters
from diffalign.aligners.posterior.propagation.beliefs import P_BEST, P_MISSING
from diffalign.aligners.posterior.propagation.engine import BeliefPropagation, build_degree_prior
from diffalign.aligners.posterior.propagation.fields import ArrivalPrior
from diffalign.aligners.posterior.propagation.jobs import ExecutionContext
from diffalign.aligners.posterior.propagation.states import States
from diffalign.aligners.posterior.propagation.unlisted import rescale_unlisted_weights
from diffalign.aligners.posterior.search.beam_search import Beam
from diffalign.aligners.posterior.search.budget import (
    can_run_dense,
    compute_max_dense_cases,
    compute_state_budget,
    should_start_dense,
)
from diffalign.aligners.posterior.search.marginals import (
    average_beliefs,
    compute_exclusion_evidence,
)
from diffalign.aligners.posterior.search.schedule import IterationStatistics, Schedule
from diffalign.aligners.posterior.search.seeds import Seeds, choose_seeds


class Solution(NamedTuple):
    """The result of a search. The beliefs of `states` are means over its last iterations.

    `evidence` is the log likelihood ratio against the null model, and `occupancy` is by vertex.
    `pools` has the beliefs of the hubs' pooled children, which have no states. `initial_states`
    are those of the first iteration.
    """

    model: Model
    parameters: Parameters
    states: States
    statistics: IterationStatistics
    evidence: float
    occupancy: np.ndarray
    iteration_count: int
    is_dense: bool
    pools: list[PoolBeliefs]
    initial_states: States

    @property
    def is_significant(self) -> bool:
        """Whether the solution is far likelier than the null model."""
        return self.evidence > tuning.MIN_LOG_EVIDENCE


class Search:
    """One search, from the degree prior or from a `source`: an arrival prior and root vertices.

    With `force_pruned` it never becomes dense.
    """

    def __init__(
        self,
        model: Model,
        parameters: Parameters,
        execution: ExecutionContext,
        source: tuple[ArrivalPrior, np.ndarray] | None = None,
        force_pruned: bool = False,
    ) -> None:
        if source:
            model = model.restrict_root()
        problem, pin = model.problem, model.attributes.pin
        self.model, self.initial_parameters = model, parameters
        self._can_run_dense = can_run_dense(problem) and not force_pruned
        # A beam always grows from a fixed vertex, and would reinforce what it finds by chance.
        self.is_dense = self._can_run_dense and (
            bool(source) or bool(problem.known) or should_start_dense(problem)
        )
        self.prior = source[0] if source else build_degree_prior(model)
        count, vertex = (pin >= 0).astype(int), pin[pin >= 0]
        if source and pin[0] == PINNED_TO_STATES:
            count[0], vertex = len(source[1]), np.concatenate([source[1], vertex])
        self.engine = BeliefPropagation(model, parameters, self.prior, execution)
        self.beam = Beam(self.engine, tuning.BEAM_WIDTH_FACTOR * compute_state_budget(problem))
        self.iteration_count = 0
        self.statistics = IterationStatistics(np.zeros(len(pin)), 0.0, 0.0, 0.0, False)
        self._is_unpinned = pin == UNPINNED
        self._recent_beliefs = deque[sparse.csr_array](maxlen=tuning.MAX_AVERAGING_WINDOW)
        self._has_enabled_skips = False
        self._unlisted_share = np.ones(model.time_bins.bin_count)
        # The confident count when each case was last a seed.
        self._count_at_last_seeding = np.full(len(pin), -np.inf)
        self._evaluate_states(
            States.from_vertices(count, vertex, is_frontier=not self.is_dense),
            self._is_unpinned & self.is_dense,
        )
        self._initial_states = self.engine.states

    @property
    def evidence(self) -> float:
        """The log likelihood ratio against the null model, valid under the initial fields.

        A beam favours walks that reuse a vertex, so a pruned search subtracts the excess occupancy.
        """
        penalty = 0.0 if self.is_dense else self.statistics.excess_occupancy
        return float(self.engine.compute_log_weights().sum() - penalty)

    def initialize_states(self) -> bool:
        """Grow from seeds, or else fall back to a dense search. Return whether either succeeded."""
        if self.is_dense:
            return True
        if not self._can_run_dense:
            return any(
                self._grow_from_seeds(tuning.MAX_FULL_BEAM_ITERATIONS)
                for _ in range(tuning.MAX_SEEDING_ATTEMPTS)
            )
        if not self._grow_from_seeds(1):
            self.is_dense = True
            self._run_beam_step(dense=self._is_unpinned)
        return True

    def iterate_until_converged(self) -> None:
        """Alternate M-steps, field updates and beam steps until the schedule converges."""
        schedule = Schedule(self.statistics)
        for _ in range(tuning.MAX_ITERATIONS + self.model.problem.cascade.height):
            ramp = min((schedule.iteration + 1) / tuning.MEAN_BELIEF_RAMP_ITERATIONS, 1)
            if self.is_dense and self.statistics.max_belief.mean() < tuning.MIN_MEAN_BELIEF * ramp:
                return
            schedule.start_iteration(self.statistics)
            self._update_parameters(
                include_transmission=schedule.iteration % tuning.TRANSMISSION_REFIT_INTERVAL == 0
            )
            self._update_fields(schedule)
            is_overloaded = self.statistics.overload > tuning.OVERLOAD_TOLERANCE
            # An overloaded beam that has stopped growing has pruned true states.
            self.is_dense |= (
                self._can_run_dense
                and is_overloaded
                and schedule.is_global_search
                and not self.statistics.is_growing
            )
            if (
                self.is_dense
                and (is_overloaded or not self.statistics.is_resolved)
                and (schedule.iteration == 1 or schedule.iteration % 2 == 0)
            ):
                # Until most cases are resolved, a state pruned in one iteration may win the next.
                # Confident cases are included, or a chance fit would be locked in.
                self._run_beam_step(dense=self._is_unpinned)
            elif schedule.is_global_search:
                self._search_globally(schedule.peak_confident_count)
            else:
                self._run_beam_step(expand_eagerly=self.statistics.is_growing)
            if schedule.has_converged(self.statistics):
                return

    def build_solution(self) -> Solution:
        """Return the solution, with its log Bayes factor against the null model.

        That is the tree's weight under the initial fields, times the effect of one case per vertex,
        times the prior density of the fitted shares.
        """
        engine, model = self.engine, self.model
        occupancy, adapted_evidence = engine.vertex_states.occupancy, self.evidence
        window = min(
            self.iteration_count // tuning.AVERAGING_FRACTION,
            round(self.statistics.relative_residual / tuning.CONVERGENCE_TOLERANCE),
        )
        states = average_beliefs(list(self._recent_beliefs)[-max(window, 1) :])
        pools = engine.hubs.build_beliefs(engine.context)
        if engine.fields.prior is not self.prior:
            engine.reset_fields(self.prior)
            engine.run_upward_pass()
        # The initial fields ignore which neighbours are cases. The adapted ones count each pair of
        # adjacent cases from both of its ends.
        evidence = max(self.evidence, (self.evidence + adapted_evidence) / 2)
        # The exclusion term charges siblings again for excluding each other, so its floor is
        # the cost of a missing edge for each case in excess.
        evidence += max(
            compute_exclusion_evidence(states, occupancy),
            self.statistics.excess_occupancy * math.log1p(-engine.parameters.s),
        )
        evidence += compute_log_prior(model, self.initial_parameters, engine.parameters)
        return Solution(
            model,
            engine.parameters,
            states,
            self.statistics,
            evidence,
            occupancy,
            self.iteration_count,
            self.is_dense,
            pools,
            self._initial_states,
        )

    def _grow_from_seeds(self, full_beam_budget: int) -> bool:
        """Expand new seeds, and return whether the evidence exceeds `MIN_LOG_EVIDENCE`.

        At most `full_beam_budget` iterations may fill the beam. The fields stay fixed, since
        updates would reinforce a chance fit.
        """
        self._run_beam_step(self._choose_seeds(0, tuning.INITIAL_SEED_SHARE))
        previous = 0.0
        for iteration in range(self.model.problem.cascade.height):
            is_declining = iteration >= tuning.MIN_GROWTH_ITERATIONS and self.evidence < previous
            if (
                is_declining
                or not self.statistics.is_growing
                or self.evidence < tuning.ABANDON_LOG_EVIDENCE
            ):
                break
            previous = max(self.evidence, 0)
            self._run_beam_step()
            if self.beam.is_full:
                full_beam_budget -= 1
            if self.evidence > tuning.MIN_LOG_EVIDENCE or not full_beam_budget:
                break
        return self.evidence > tuning.MIN_LOG_EVIDENCE

    def _update_parameters(self, include_transmission: bool) -> None:
        """Run the M-step, unless `overload > MAX_OVERLOAD`: shared vertices bias `s` and `q`."""
        if self.statistics.overload > tuning.MAX_OVERLOAD:
            return
        engine, counts = self.engine, self.engine.compute_expected_counts()
        # An edge at an isolated vertex is missing at any s, so it carries no information.
        is_isolated = self.model.problem.network.degree == 0
        share = max(
            1 - engine.vertex_states.occupancy[is_isolated].sum() / (engine.listed.sum() + 1e-9), 0
        )
        counts = counts._replace(missing=share * counts.missing, to_absent=share * counts.to_absent)
        fitted = update_mixture_weights(
            self.model, self.initial_parameters, engine.parameters, counts
        )
        # Two-hop messages are expensive. Until enabled, skips are counted as missing edges.
        if (
            not self._has_enabled_skips
            and self.initial_parameters.s - fitted.s > tuning.UNREPORTED_TRIGGER
        ):
            self._has_enabled_skips = True
            fitted = fitted._replace(unreported=(1 - fitted.s) / 2, s=(1 + fitted.s) / 2)
        if include_transmission and self.statistics.overload < tuning.OVERLOAD_TOLERANCE:
            fitted = update_transmission(self.model, self.initial_parameters, fitted, counts)
        engine.set_parameters(fitted)

    def _update_fields(self, schedule: Schedule) -> None:
        """Update the fields. Uncertain and overlapping cases count as possibly unlisted."""
        engine, model, statistics = self.engine, self.model, self.statistics
        unlisted = (np.bincount(model.time_bins.bin, 1 - engine.listed) + 1) / (
            model.cases_per_bin + 1
        )
        uncertain_share = (
            1
            - statistics.max_belief.sum() / (statistics.listed + 1)
            + tuning.OVERLOAD_WEIGHT * statistics.overload
        )
        self._unlisted_share = np.sqrt(
            self._unlisted_share * unlisted.clip(min(uncertain_share, 1))
        )
        precedes_refit = (schedule.iteration + 1) % tuning.TRANSMISSION_REFIT_INTERVAL == 0
        with rescale_unlisted_weights(engine, self.prior, self._unlisted_share):
            engine.update_fields(
                schedule.step, everywhere=schedule.is_global_search, collect_counts=precedes_refit
            )

    def _search_globally(self, confident_count: float) -> None:
        """Evaluate unresolved cases on every vertex: all of them if affordable, and else seeds."""
        off_edge = 1 - self.engine.listed + self.engine.case[:, P_MISSING]
        is_unresolved = self._is_unpinned & (off_edge > tuning.UNRESOLVED_BELIEF)
        # By shape alone, a large vacant subgraph would fill with chance fits.
        allows_dense = (
            self.is_dense
            or self.model.problem.observed.attributes
            or is_unresolved.mean() < tuning.MAX_UNRESOLVED_SHARE
        )
        if allows_dense and is_unresolved.sum() <= compute_max_dense_cases(self.model.problem):
            self._run_beam_step(dense=is_unresolved)
        else:
            self._run_beam_step(self._choose_seeds(confident_count, 1.0), expand_all=True)

    def _choose_seeds(self, confident_count: float, share: float) -> Seeds:
        """Return new seeds. A case is eligible again after `SEED_RETRY_SHARE` more are assigned."""
        is_excluded = confident_count < self._count_at_last_seeding + tuning.SEED_RETRY_SHARE * len(
            self._is_unpinned
        )
        seeds = choose_seeds(
            self.engine, is_excluded, share * compute_state_budget(self.model.problem)
        )
        self._count_at_last_seeding[seeds.is_seed] = confident_count
        return seeds

    def _run_beam_step(
        self,
        seeds: Seeds | None = None,
        dense: np.ndarray | bool = False,
        expand_all: bool = False,
        expand_eagerly: bool = False,
    ) -> None:
        """Expand and evaluate the states. `expand_eagerly` expands high-belief new states twice."""
        engine, no_seeds = self.engine, Seeds.create_empty(len(self._is_unpinned))
        # A case stays dense while its marginal is too flat to list.
        dense = dense | engine.packed.dense & (
            engine.listed - engine.retained > tuning.MAX_POOLED_BELIEF
        )
        states = self.beam.compute_next_states(engine.states, dense, seeds or no_seeds, expand_all)
        if expand_eagerly:
            states = self.beam.compute_next_states(
                states, dense, no_seeds, False, tuning.EAGER_EXPANSION_BELIEF
            )
        self._evaluate_states(states, dense)

    def _evaluate_states(self, states: States, dense: np.ndarray) -> None:
        engine, previous = self.engine, self.statistics
        engine.pack_states(states, dense)
        engine.run_tree_passes()
        self.iteration_count += 1
        self._recent_beliefs.append(engine.states.to_matrix(engine.n))
        max_belief = engine.case[:, P_BEST].copy()
        smoothed_residual = (
            previous.smoothed_residual / 2 + np.abs(max_belief - previous.max_belief).sum()
        )
        frontier_belief = engine.states.belief.sum(where=engine.states.is_frontier)
        is_growing = bool(frontier_belief > tuning.MIN_FRONTIER_SHARE * (engine.listed.sum() + 2))
        excess_occupancy = (engine.vertex_states.occupancy - 1).clip(0).sum()
        self.statistics = IterationStatistics(
            max_belief, smoothed_residual, engine.listed.sum(), excess_occupancy, is_growing
        )
