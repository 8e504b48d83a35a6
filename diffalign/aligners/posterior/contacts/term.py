"""The transmission term for timestamped contacts, and its M-step.

    link on an edge:  (1 − untimed) · T / mean_edges(T) + untimed
    any other edge:   1 − (1 − inactive) · P(a transmission that was not observed)

`untimed` is the share of links whose contacts do not explain the onset, and `inactive` the share of
edges that never transmit. Both bound the harm that a wrong timestamp can do.
"""

import copy
import math
from collections.abc import Callable

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize

from diffalign.aligners import tuning
from diffalign.aligners.posterior.contacts.escape import Course, DatedStates, compute_exposure
from diffalign.aligners.posterior.contacts.lag import DENSITY, LagTable, Timing, build_lag_table
from diffalign.aligners.posterior.contacts.timeline import Timeline, rotate_timeline
from diffalign.aligners.posterior.contacts.transmission import compute_transmission, sum_over_edges
from diffalign.aligners.posterior.links.arcs import StateList
from diffalign.aligners.posterior.links.inference import Expectations
from diffalign.aligners.posterior.links.occupancy import Occupancy, compute_vacancy
from diffalign.aligners.posterior.links.reposts import RepostTerm
from diffalign.aligners.posterior.links.support import Support
from diffalign.aligners.problem import Problem
from diffalign.compute.ragged import compute_offsets, expand_ranges

_INACTIVE_GRID = np.geomspace(tuning.MIN_INACTIVE_SHARE, 0.99, 12)


def _list_first_transmissions(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return each link's infector and case, and their onsets. A union has its earliest post's."""
    cascade, observed, links = problem.cascade, problem.observed, problem.cascade.links
    if cascade.posts is None:
        assert observed.onset is not None
        return links, observed.onset[links]
    assert observed.post_onset is not None
    child = np.flatnonzero(cascade.posts.parent >= 0)
    child = child[np.argsort(observed.post_onset[child], kind="stable")]
    posts = np.column_stack([cascade.posts.parent[child], child])
    weights = np.array([len(cascade), 1])
    keys, first = np.unique(np.sort(cascade.posts.case[posts]) @ weights, return_index=True)
    posts = posts[first[keys.searchsorted(np.sort(links) @ weights)]]
    return cascade.posts.case[posts], observed.post_onset[posts]


class ContactTerm:
    """The term for one cascade with onsets.

    `timing` is the initial value. An offset of 0 is freed only if that gains `OFFSET_PENALTY`.
    """

    def __init__(
        self, problem: Problem, support: Support, timeline: Timeline, timing: Timing
    ) -> None:
        self.support, self.network, self.timeline = support, support.network, timeline
        self.fits_offset = timing.offset != 0
        self.link_cases, self.link_onsets = _list_first_transmissions(problem)
        onset = problem.observed.onset
        self.onset = np.full(len(problem.cascade), np.nan) if onset is None else onset
        self._edge_count = problem.network.edge_count
        self.resolution = problem.observed.onset_resolution
        self._is_dated = ~np.isnan(self.link_onsets[:, 1])
        # No transmission is seen later than the longest serial interval.
        self.period = float(np.nanmax(np.diff(self.link_onsets), initial=0))
        self.hazard = min(self._edge_count / len(timeline.time), tuning.MAX_HAZARD)
        self.untimed_share = tuning.INITIAL_UNTIMED_SHARE
        self.inactive_share = tuning.INITIAL_INACTIVE_SHARE
        self._min_lag = timing.mean / 100
        self._update_count, self._vacant_weight = 0, np.ones(0)
        self.set_timing(timing)

    @property
    def beta(self) -> float:
        """The probability that one contact of mean duration transmits."""
        return -math.expm1(-self.hazard)

    @property
    def q(self) -> float:
        return self.beta

    def build_surrogate(self, shift: float) -> ContactTerm:
        """Return this term with the same parameters, at a circular `shift` of the contacts."""
        surrogate = copy.copy(self)
        surrogate.timeline = rotate_timeline(self.timeline, shift)
        surrogate.set_timing(self.timing)
        return surrogate

    def set_timing(self, timing: Timing) -> None:
        """Rebuild the tables, for `timing` and the current hazard."""
        self.timing, self.table = timing, build_lag_table(timing, self.resolution)
        # An infector with no onset is infectious throughout its case's window.
        parent_onset, onset = self.link_onsets.T
        earlier = onset - (self.table.high - self.table.low)
        self._onsets = np.column_stack(
            [np.where(np.isnan(parent_onset), earlier, parent_onset), onset]
        )
        self._onsets[np.isnan(onset)] = -np.inf
        # A missing edge can have a contact where the observed ones have none, so add half of one.
        self._smoothing = 0.5 * self.beta * self.table.values[:, DENSITY].mean()
        self._smoothing /= self._edge_count
        totals = sum_over_edges(self.timeline, self.table, self.hazard, self._onsets)
        self._mean = totals / self._edge_count + self._smoothing

    def compute_link_weights(self, link: np.ndarray, edge: np.ndarray) -> np.ndarray:
        total = self.compute_transmission(link, edge)[0]
        ratio = np.where(self._is_dated[link], total / self._mean[link], 1)
        return (1 - self.untimed_share) * ratio + self.untimed_share

    def compute_mean_link_weights(self) -> np.ndarray:
        ratio = np.where(self._is_dated, 1 - self._smoothing / self._mean, 1)
        return (1 - self.untimed_share) * ratio + self.untimed_share

    def compute_transmission(
        self, link: np.ndarray, edge: np.ndarray, timing: Timing | None = None, hazard: float = 0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return T, its largest term and that term's contact, by default at the fitted values."""
        table = build_lag_table(timing, self.resolution) if timing else self.table
        indices = link.astype(np.int32, copy=False), edge.astype(np.int32, copy=False)
        return compute_transmission(
            self.timeline, table, hazard or self.hazard, self._onsets, *indices
        )

    def compute_non_link_weights(self, states: StateList, occupancy: Occupancy) -> np.ndarray:
        if not len(occupancy.states):
            # The hazard is unknown until the first M-step.
            self._vacant_weight = np.ones(states.slot_start[-1], np.float32)
            return np.ones(states.slot_start[-1])
        weight, self._vacant_weight = self._compute_non_link_weights(states, occupancy)
        return weight

    def _compute_non_link_weights(
        self, states: StateList, occupancy: Occupancy
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return by slot the weight relative to a vacant vertex, and that of the vacant vertex."""
        outgoing, incoming, to_vacant = self.compute_exposure(
            states, occupancy, self.table, self.hazard
        )
        active = 1 - self.inactive_share
        vacant = 1 - active * to_vacant
        weight = (1 - active * np.minimum(outgoing + incoming, 1)) / vacant
        return weight.astype(float), vacant

    def compute_log_mean_weights(self, occupancy: Occupancy | None) -> np.ndarray:
        """Estimate the mean on a sample of vertices, pooled over cases with similar onsets."""
        n, case_count = len(self.network), len(self.onset)
        if occupancy is None:
            return np.zeros(case_count)
        rank = np.argsort(np.argsort(self.onset, kind="stable"))
        draw = rank[:, None] * tuning.PROBES_PER_CASE + np.arange(tuning.PROBES_PER_CASE)
        # Stratified by degree, and weighted by it, as the far end of a missing edge is.
        order = np.argsort(self.network.degree, kind="stable")
        mass = np.cumsum(self.network.degree[order] + 1.0)
        vertex = order[mass.searchsorted(draw * 0.618034 % 1 * mass[-1])]
        keys = np.unique(np.arange(case_count)[:, None] * n + vertex)
        probes = StateList(keys, case_count, self.network)
        log_weight = np.log(self._compute_non_link_weights(probes, occupancy)[0])
        total = np.diff(np.append(0, log_weight.cumsum())[probes.slot_start])
        vacancy = compute_vacancy(occupancy, n)[probes.vertex]
        pooled = [
            uniform_filter1d(np.bincount(rank[probes.case], each, case_count), tuning.POOLED_CASES)
            for each in (vacancy * np.exp(total.clip(max=0)), vacancy)
        ]
        return np.log(pooled[0].clip(1e-12) / pooled[1].clip(1e-12))[rank]

    def compute_log_correction(self, expectations: Expectations) -> float:
        """Return Σ over directed edges of (log vacant weight + log E[1 / non-link weight]) / 2.

        The first restores the weight of vacant vertices, and the second counts each edge once.
        """
        network, occupancy = self.network, expectations.occupancy
        states, edge_count = occupancy.states, len(network.neighbour)
        edge = expand_ranges(network.start[states.vertex], states.degree)
        unused = np.repeat(expectations.belief, states.degree) * (1 - occupancy.usage)
        vacancy = 1 - np.bincount(states.vertex, expectations.belief, len(network)).clip(max=1)
        mass = np.bincount(edge, unused, edge_count) + vacancy[network.tail] + 1e-12
        inverse = np.bincount(edge, unused / occupancy.non_link, edge_count) + vacancy[network.tail]
        log_weight = np.log((inverse + 1e-12) / mass)
        log_weight[edge] += np.log(self._vacant_weight)
        has_states = np.bincount(states.vertex, minlength=len(network)) > 0
        return float(np.minimum(mass, 1) @ (log_weight * has_states[network.neighbour])) / 2

    def compute_exposure(
        self, states: StateList, occupancy: Occupancy, table: LagTable, hazard: float
    ) -> np.ndarray:
        """Return the three columns of `escape.compute_exposure` for the slots of `states`."""
        network, result = self.network, np.zeros((states.slot_start[-1], 3), np.float32)
        compute_exposure(
            self.timeline,
            table,
            Course(float(np.nanmax(self.onset)), self.period, hazard),
            (network.start, network.neighbour, network.reverse),
            self._group_by_vertex(states, np.ones(len(states))),
            self._group_by_vertex(occupancy.states, occupancy.odds),
            occupancy.usage,
            occupancy.non_link,
            result,
        )
        return result.T

    def _group_by_vertex(self, states: StateList, odds: np.ndarray) -> DatedStates:
        index = np.flatnonzero(odds > tuning.MIN_NEIGHBOUR_ODDS)
        onset, vertex = self.onset[states.case[index]], states.vertex[index]
        order = np.lexsort((onset, vertex))
        start = compute_offsets(np.bincount(vertex, minlength=len(self.network)))
        return DatedStates(start, onset[order], states.slot_start[index[order]], odds[index[order]])

    def update_parameters(self, expectations: Expectations) -> None:
        """M-step for the untimed share, the lag, the offset, the hazard and the inactive share."""
        kept = (expectations.arc_belief > tuning.MIN_ARC_BELIEF) & self._is_dated[expectations.link]
        link, edge = expectations.link[kept], expectations.edge[kept]
        belief = expectations.arc_belief[kept]
        self._update_count += 1
        if not kept.any():
            return
        untimed = belief @ (self.untimed_share / self.compute_link_weights(link, edge))
        prior_count = tuning.ESTIMATED_PSEUDOCOUNT
        untimed += prior_count * tuning.PRIOR_UNTIMED_SHARE
        self.untimed_share = float(untimed / (belief.sum() + prior_count))
        floor = self._mean[link] * self.untimed_share / (1 - self.untimed_share)

        def compute_log_likelihood(timing: Timing, hazard: float) -> float:
            total = self.compute_transmission(link, edge, timing, hazard)[0]
            return float(belief @ np.log(total + floor))

        self.timing = self._fit_timing(lambda trial: compute_log_likelihood(trial, self.hazard))
        is_cheap = len(self.timeline.time) < tuning.CHEAP_CONTACT_COUNT
        if is_cheap or self._update_count in tuning.INFECTIOUSNESS_UPDATES:
            self._fit_infectiousness(expectations, belief.sum(), compute_log_likelihood)
        self.set_timing(self.timing)

    def _fit_timing(self, compute_log_likelihood: Callable[[Timing], float]) -> Timing:
        """Return the timing after a few steps of the Nelder–Mead method from the current one."""
        start = self.timing
        spread = math.hypot(start.mean / math.sqrt(start.shape), self.resolution / math.sqrt(12))

        def decode(point: np.ndarray) -> Timing:
            mean = max(start.mean * math.exp(point[0]), self._min_lag)
            shape = float(np.clip(start.shape * math.exp(point[1]), *tuning.LAG_SHAPE_BOUNDS))
            # With a free offset, a change of the mean leaves the infection times where they are.
            shift = spread * point[2] + start.mean - mean if len(point) > 2 else 0
            return Timing(mean, shape, float(start.offset + shift), start.presymptomatic)

        def maximize(dimension: int) -> tuple[float, Timing]:
            steps = [0.3, 0.4, 0.4][:dimension]
            simplex = np.vstack([np.zeros(dimension), np.diag(steps)])
            result = minimize(
                lambda point: -compute_log_likelihood(decode(point)),
                simplex[0],
                method="Nelder-Mead",
                options={"initial_simplex": simplex, "maxfev": 30, "fatol": 0.3, "xatol": np.inf},
            )
            return -result.fun, decode(result.x)

        if self.fits_offset:
            return maximize(3)[1]
        fixed, timing = maximize(2)
        if self._update_count % 2 == 0:
            free, shifted = maximize(3)
            if free > fixed + tuning.OFFSET_PENALTY:
                self.fits_offset, timing = True, shifted
        return timing

    def _fit_infectiousness(
        self,
        expectations: Expectations,
        link_count: float,
        compute_link_likelihood: Callable[[Timing, float], float],
    ) -> None:
        """Maximise the links' and non-links' log likelihood over the parameters that both have.

        Those are the hazard, the inactive share and the presymptomatic share.
        """
        occupancy, belief = expectations.occupancy, expectations.belief
        old, is_kept = occupancy.states, belief > tuning.MIN_STATE_BELIEF
        states = StateList(old.key[is_kept], len(self.onset), self.network)
        weight = np.repeat(belief[is_kept], states.degree)
        weight *= 1 - occupancy.usage[np.repeat(is_kept, old.degree)]
        # Scale the kept states to as many cases as the kept arcs have links.
        weight *= (
            link_count
            / max(len(self.link_onsets), 1)
            * len(self.onset)
            / (belief[is_kept].sum() + 1e-9)
        )
        active = 1 - _INACTIVE_GRID

        def evaluate(timing: Timing, log_hazard: float) -> tuple[float, float]:
            hazard, table = math.exp(log_hazard), build_lag_table(timing, self.resolution)
            outgoing = self.compute_exposure(states, occupancy, table, hazard)[0]
            is_exposed = outgoing > 1e-6
            escaped = np.log1p(-np.outer(active, outgoing[is_exposed])) @ weight[is_exposed]
            total = escaped + link_count * (1 - self.untimed_share) * np.log(active)
            return compute_link_likelihood(timing, hazard) + total.max(), _INACTIVE_GRID[
                total.argmax()
            ]

        # The first update has no estimate to start from, so it searches a wider range.
        step, reach = (1.2, 3) if self._update_count == 1 else (0.5, 1)
        grid = math.log(self.hazard) + step * np.arange(-reach, reach + 1)
        grid -= max(grid[-1] - math.log(tuning.MAX_HAZARD), 0)
        value, inactive = np.array([evaluate(self.timing, point) for point in grid]).T
        best = int(value.argmax())
        log_hazard = grid[best]
        if 0 < best < len(grid) - 1:
            left, middle, right = value[best - 1 : best + 2]
            log_hazard += step * (right - left) / (2 * (2 * middle - left - right) + 1e-12)
        self.hazard = math.exp(log_hazard)
        self.inactive_share = float(np.interp(log_hazard, grid, inactive))

        index = tuning.PRESYMPTOMATIC_GRID.index(self.timing.presymptomatic)
        for share in tuning.PRESYMPTOMATIC_GRID[max(index - 1, 0) : index + 2]:
            if share != tuning.PRESYMPTOMATIC_GRID[index]:
                trial = self.timing._replace(presymptomatic=share)
                if (trial_value := evaluate(trial, grid[best])[0]) > value[best]:
                    self.timing, value[best] = trial, trial_value


class TimedRepostTerm(ContactTerm):
    """The term for a union with timestamps. Each link's first post gives its timing.

    A case is infectious many times, so its other edges take the weights of `RepostTerm`.
    """

    def __init__(
        self, problem: Problem, support: Support, timeline: Timeline, timing: Timing
    ) -> None:
        super().__init__(problem, support, timeline, timing)
        self._reposts = RepostTerm(problem, support)

    def compute_non_link_weights(self, states: StateList, occupancy: Occupancy) -> np.ndarray:
        return self._reposts.compute_non_link_weights(states, occupancy)

    def compute_log_mean_weights(self, occupancy: Occupancy | None) -> np.ndarray:
        return self._reposts.compute_log_mean_weights(occupancy)

    def compute_log_correction(self, expectations: Expectations) -> float:
        return 0.0

    def _fit_infectiousness(
        self,
        expectations: Expectations,
        link_count: float,
        compute_link_likelihood: Callable[[Timing, float], float],
    ) -> None:
        self._reposts.update_parameters(expectations)
        self.inactive_share = self._reposts.inactive_share
