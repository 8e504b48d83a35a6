"""The loop on the links: pass messages, update the fields, refit, and revise the state list."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from diffalign.aligners import tuning
from diffalign.aligners.posterior.likelihood.attributes import (
    AttributeTerm,
    build_attribute_term,
    build_reliability,
    compute_attribute_weight,
    count_expected_agreement,
)
from diffalign.aligners.posterior.likelihood.homophily import compute_homophily
from diffalign.aligners.posterior.likelihood.null_model import DegreeDistribution
from diffalign.aligners.posterior.links.arcs import LinkGraph, StateList, build_arcs
from diffalign.aligners.posterior.links.evidence import compute_log_partition
from diffalign.aligners.posterior.links.messages import (
    ABSENT,
    Marginals,
    Potentials,
    update_cases,
)
from diffalign.aligners.posterior.links.occupancy import (
    Occupancy,
    compute_fields,
    compute_vacancy,
    update_occupancy,
)
from diffalign.aligners.posterior.links.support import Support
from diffalign.aligners.problem import Problem
from diffalign.compute.jit import kernel
from diffalign.compute.ragged import expand_ranges

_MAX_COMPARISONS = 1e8


class Expectations(NamedTuple):
    """The E-step's result: beliefs by state of `occupancy`, and by arc on an observed edge."""

    occupancy: Occupancy
    belief: np.ndarray
    link: np.ndarray
    edge: np.ndarray
    arc_belief: np.ndarray


class Term(Protocol):
    """A model of transmission. It weights the network's edges as links and as non-links."""

    @property
    def q(self) -> float:
        """The fitted probability of transmission, per contact or per post."""

    def compute_link_weights(self, link: np.ndarray, edge: np.ndarray) -> np.ndarray:
        """Return each link's weight on a directed edge, relative to a missing edge's mean."""

    def compute_mean_link_weights(self) -> np.ndarray:
        """Return each link's mean weight over the edges, which is at most 1."""

    def compute_non_link_weights(self, states: StateList, occupancy: Occupancy) -> np.ndarray:
        """Return by slot the weight of the edge carrying no link, relative to a vacant vertex."""

    def compute_log_mean_weights(self, occupancy: Occupancy | None) -> np.ndarray:
        """Return by case the log mean, over vertices, of the product of its non-link weights.

        `occupancy` is None before the first iteration.
        """

    def compute_log_correction(self, expectations: Expectations) -> float:
        """Return what Bethe's log Z needs added where non-link weights depend on other cases."""

    def update_parameters(self, expectations: Expectations) -> None:
        """Run the M-step."""


class LinkSolution(NamedTuple):
    """A converged `inference`, and its log Bayes factor against unrelated data.

    `alternative` is a second solution on other vertices, where the network repeats itself.
    """

    inference: LinkInference
    evidence: float
    alternative: LinkSolution | None = None

    def average_beliefs(self) -> sparse.csr_array:
        """Return the marginals. Two solutions count by their evidence, as their gap is noise."""
        beliefs, other = self.inference.average_beliefs(), self.alternative
        if other is None:
            return beliefs
        share = other.evidence / (self.evidence + other.evidence)
        return (1 - share) * beliefs + share * other.inference.average_beliefs()


def build_attributes(problem: Problem) -> AttributeTerm:
    """Return the attribute term as if it were noisy, so that a mismatch cannot hide the truth."""
    sizes = len(problem.cascade), len(problem.network)
    term = build_attribute_term(problem.observed.attributes, problem.known, *sizes)
    return term._replace(
        reliability=build_reliability(term.tolerance, *tuning.NOISY_ATTRIBUTE_ERRORS)
    )


@kernel
def compute_attribute_weights(
    term: AttributeTerm, case: np.ndarray, vertex: np.ndarray
) -> np.ndarray:
    weight = np.empty(len(case))
    for i in range(len(case)):
        weight[i] = compute_attribute_weight(term, case[i], vertex[i])
    return weight


def list_attribute_matches(
    problem: Problem, min_weight: float, max_count: float
) -> np.ndarray | None:
    """Return the keys of the states above `min_weight`, or None if they exceed `max_count`.

    Also return None if there are more than `_MAX_COMPARISONS` pairs to compare.
    """
    term, n = build_attributes(problem), len(problem.network)
    if len(problem.cascade) * n > _MAX_COMPARISONS:
        return None
    keys, count, vertices = [], 0, np.arange(n)
    for u in range(len(problem.cascade)):
        weight = compute_attribute_weights(term, np.full(n, u), vertices)
        keys.append(u * n + np.flatnonzero(weight > min_weight))
        if (count := count + len(keys[-1])) > max_count:
            return None
    return np.concatenate(keys)


def _select_within(
    priority: np.ndarray, cost: np.ndarray, budget: float, min_priority: float
) -> np.ndarray:
    """Return the indices above `min_priority`, or those of highest priority that fit `budget`."""
    index = np.flatnonzero(priority > min_priority)
    order = index[np.argsort(-priority[index])]
    count = cost[order].cumsum().searchsorted(budget)
    if count == len(order):
        return index
    # Ties up to rounding share one fate, so that labels have no effect.
    return index[priority[index] > 1.001 * priority[order[count]]]


class LinkInference:
    """Belief propagation under `term`, from the states with the keys case · n + vertex.

    `is_searched` marks the cases whose unlisted states were evaluated and found improbable. A link
    between two unlisted cases otherwise keeps its weight under the null model.
    """

    def __init__(
        self,
        problem: Problem,
        support: Support,
        term: Term,
        keys: np.ndarray,
        is_searched: np.ndarray,
    ) -> None:
        cascade, network = problem.cascade, problem.network
        self.problem, self.support, self.term = problem, support, term
        self.graph = LinkGraph.from_cascade(cascade)
        self.attributes = build_attributes(problem)
        self.s = min(problem.s, tuning.MAX_INITIAL_S)
        self.absent_share = tuning.INITIAL_ABSENT_CASE_SHARE
        self.iteration_count = 0
        self._prior_reliability = build_reliability(
            self.attributes.tolerance, *tuning.EXACT_ATTRIBUTE_ERRORS
        )
        self._is_searched, self._is_restarted = is_searched, True

        degrees = DegreeDistribution.from_network(network)
        self._activity = np.maximum(degrees.activity[degrees.vertex_index], 1e-3)
        # Missing edges are as assortative as the observed ones.
        homophily = compute_homophily(self.attributes, cascade, network).ratio[cascade.root_count :]
        self._null_weight = np.full(len(self.graph.ends), network.mean_degree / len(network))
        self._null_weight[: len(homophily)] *= homophily

        no_states = StateList(np.zeros(0, np.int64), len(cascade), network)
        self.occupancy = Occupancy(no_states, *np.zeros((4, 0)))
        self._history = deque[sparse.csr_array](maxlen=tuning.LINK_AVERAGING_WINDOW)
        self._log_mean_weight = term.compute_log_mean_weights(None)
        self._set_states(keys)

    def exclude_vertices(self, is_excluded: np.ndarray) -> None:
        """Forbid every unpinned case the marked vertices."""
        self.attributes.is_reserved[is_excluded] = True
        self._set_states(self.states.key)

    def iterate_until_converged(
        self,
        tick: Callable[[], object],
        max_iterations: int = tuning.MAX_LINK_ITERATIONS,
        fits_term: bool = True,
    ) -> None:
        """Iterate, and call `tick` after each iteration. The term is fixed unless `fits_term`."""
        for iteration in range(1, max_iterations + 1):
            self.run_iteration()
            tick()
            if iteration > tuning.MIN_LINK_ITERATIONS and self.residual < tuning.LINK_TOLERANCE:
                return
            if iteration == max_iterations:
                return
            # A low s explains any fit away, so it waits until the other parameters are near.
            is_confident = self.confidence > tuning.CONFIDENT_SHARE
            if iteration >= tuning.LINK_WARM_UP_ITERATIONS * (1 if is_confident else 4):
                self._update_shares()
            if iteration % tuning.LINK_REFIT_INTERVAL == 1:
                if fits_term:
                    self.term.update_parameters(self.get_expectations())
                self._set_states(self._propose_states())

    def run_iteration(self) -> None:
        """Compute the fields from the last occupancy, then the marginals, then the occupancy."""
        graph, network, states = self.graph, self.support.network, self.states
        non_link = self.term.compute_non_link_weights(states, self.occupancy)
        if self._is_restarted and self.iteration_count:
            self._log_mean_weight = self.term.compute_log_mean_weights(self.occupancy)
        self.potentials = self._build_potentials(non_link)
        cases = np.arange(len(states.start) - 1)
        order = np.concatenate([cases[graph.root_count :][::-1], cases])
        # Messages around cycles restart when the states change, and need one more round.
        has_cycles = len(graph.ends) > len(cases) - graph.root_count
        for _ in range(2 if has_cycles and self._is_restarted else 1):
            update_cases(
                order,
                graph,
                states.start,
                self.arcs,
                self.potentials,
                self.marginals,
                int(states.degree.max(initial=0)),
            )
        self._is_restarted = False
        self.occupancy = update_occupancy(
            graph,
            network,
            states,
            self.arcs,
            self.potentials,
            self.marginals,
            non_link,
            self.occupancy,
        )
        beliefs = self.marginals.belief.copy(), states.vertex, states.start
        self._history.append(sparse.csr_array(beliefs, (len(cases), len(network))))
        self.iteration_count += 1

    @property
    def residual(self) -> float:
        """The mean total variation between the cases' last two marginals."""
        change = self._history[-1] - self._history[-2]
        return float(abs(change).sum() / (2 * change.shape[0]))

    @property
    def confidence(self) -> float:
        """The mean over cases of Σ belief²."""
        return float(self.marginals.belief @ self.marginals.belief) / len(self._is_searched)

    def compute_log_likelihood(self) -> float:
        """Return the log marginal likelihood, up to a constant that surrogates share."""
        log_partition = compute_log_partition(
            self.graph, self.arcs, self.potentials, self.marginals, self.occupancy
        )
        log_partition -= np.log(self.s * self.term.compute_mean_link_weights() + 1 - self.s).sum()
        return log_partition + self.term.compute_log_correction(self.get_expectations())

    def average_beliefs(self) -> sparse.csr_array:
        """Return the case × vertex marginals, averaged over the last iterations."""
        return sum(list(self._history)[1:], self._history[0]) / len(self._history)

    def get_expectations(self) -> Expectations:
        arcs, marginals = self.arcs, self.marginals
        arc_belief = np.bincount(arcs.half_arc, marginals.half_belief, len(arcs.link)) / 2
        arc_belief = arc_belief * (self._missing_rate == 0)
        return Expectations(self.occupancy, marginals.belief, arcs.link, arcs.edge, arc_belief)

    def _set_states(self, keys: np.ndarray) -> None:
        problem, n = self.problem, len(self.support.network)
        known = np.array([u * n + v for u, v in problem.known.items()], np.int64)
        keys = np.union1d(keys, known)
        keys = keys[compute_attribute_weights(self.attributes, *np.divmod(keys, n)) > 0]
        self.states = StateList(keys, len(problem.cascade), self.support.network)
        self.arcs = build_arcs(self.graph, self.states, self.support.network)
        self.marginals = Marginals.create_uniform(self.graph, self.arcs, n)
        self._link_weight = self.term.compute_link_weights(self.arcs.link, self.arcs.edge)
        self._missing_rate = self.support.missing_rate[self.arcs.edge]
        self._is_restarted = True

    @property
    def _jump_share(self) -> float:
        """The share of links that are on no edge of the support."""
        return (1 - self.s) * self.support.unpredicted_share

    def _compute_arc_weights(self, link_weight: np.ndarray, missing_rate: np.ndarray) -> np.ndarray:
        return np.where(missing_rate > 0, (1 - self.s) * missing_rate, self.s * link_weight)

    def _build_potentials(self, non_link: np.ndarray) -> Potentials:
        network, states, n = self.support.network, self.states, len(self.support.network)
        log_non_link, jump_factor, half_factor = compute_fields(
            self.graph, network, states, self.arcs, non_link, self.occupancy
        )
        attribute_weight = compute_attribute_weights(self.attributes, states.case, states.vertex)
        # Attribute weights have mean 1, so those of the unlisted vertices sum to the rest of n.
        listed_weight = np.bincount(states.case, attribute_weight, len(self._is_searched))
        unlisted_count = n - np.diff(states.start)
        unlisted_weight = np.maximum(n - listed_weight, 1e-3 * unlisted_count)
        absent_weight = np.full_like(unlisted_weight, n * self.absent_share)
        pseudo_unary = np.column_stack([unlisted_weight, absent_weight])
        pseudo_unary *= compute_vacancy(self.occupancy, n).mean()
        pseudo_unary[list(self.problem.known)] = 0
        is_open = ~self._is_searched[self.graph.ends].all(axis=1)
        return Potentials(
            log_unary=log_non_link + np.log(attribute_weight),
            activity=self._activity[states.vertex],
            jump_factor=jump_factor,
            half_factor=half_factor,
            arc_weight=self._compute_arc_weights(self._link_weight, self._missing_rate),
            missing_weight=self._jump_share * self._null_weight,
            unlisted_weight=(1 - self._jump_share) * self._null_weight * is_open,
            log_pseudo_unary=np.log(pseudo_unary + 1e-300) + self._log_mean_weight[:, None],
            absent_gain=1 / self._jump_share,
        )

    def _update_shares(self) -> None:
        """M-step for s, the absent share and the attributes' mixture weights."""
        graph, marginals, states = self.graph, self.marginals, self.states
        prior_count = tuning.ESTIMATED_PSEUDOCOUNT
        absent = marginals.pseudo_belief[:, ABSENT]
        self.absent_share = float(
            (absent.sum() + prior_count * tuning.INITIAL_ABSENT_CASE_SHARE)
            / (len(absent) + prior_count)
        )
        found = self.get_expectations().arc_belief.sum()
        predicted = marginals.half_belief.sum() / 2 - found
        missing = marginals.missing_belief[graph.row[:, 1]] - absent[graph.ends].sum(axis=1)
        s_count = prior_count if "s" in self.problem.estimated else tuning.GIVEN_PSEUDOCOUNT
        s = (found + s_count * self.problem.s) / (
            found + predicted + missing.clip(0).sum() + s_count
        )
        self.s = float(np.clip(s, 1 - tuning.MAX_S, tuning.MAX_S))

        counts = count_expected_agreement(
            self.attributes, states.start, states.vertex, marginals.belief
        ).sum(axis=1)
        counts += prior_count * self._prior_reliability
        reliability = counts / counts.sum(axis=1, keepdims=True)
        self.attributes = self.attributes._replace(reliability=reliability)

    def _propose_states(self) -> np.ndarray:
        """Return the keys of the states to keep, and of the likely neighbours of probable states.

        A proposal's estimate is its proposer's belief times its share of the link's weight there.
        """
        graph, states, network = self.graph, self.states, self.support.network
        belief, n = self.marginals.belief, len(network)
        slot_budget: float = tuning.BASE_SLOT_BUDGET + tuning.SLOTS_PER_CASE * (
            len(states.start) - 1
        )
        cost = (states.degree + 1) * np.diff(graph.row_start)[states.case]
        proposer = _select_within(belief, cost, slot_budget, tuning.MIN_PROPOSER_BELIEF)
        row_count = np.diff(graph.row_start)[states.case[proposer]]
        row = expand_ranges(graph.row_start[states.case[proposer]], row_count)
        proposer = np.repeat(proposer, row_count)
        group = np.repeat(np.arange(len(row)), states.degree[proposer])
        edge = expand_ranges(network.start[states.vertex[proposer]], states.degree[proposer])
        link = graph.row_link[row][group]
        is_forward = graph.row[link, 0] == row[group]
        case, vertex = graph.ends[link, is_forward.astype(int)], network.neighbour[edge]

        directed = np.where(is_forward, edge, network.reverse[edge])
        link_weight = self.term.compute_link_weights(link, directed)
        weight = self._compute_arc_weights(link_weight, self.support.missing_rate[edge])
        weight *= compute_attribute_weights(self.attributes, case, vertex.astype(np.int64))
        total = np.bincount(group, weight, len(row)) + self._jump_share * network.mean_degree
        estimate = weight * (belief[proposer] / total)[group]
        is_proposed = estimate > tuning.MIN_PROPOSAL_BELIEF
        keys, index = np.unique((case * n + vertex)[is_proposed], return_inverse=True)
        estimate = np.bincount(index, estimate[is_proposed], len(keys))
        # An estimate ignores the case's other links, so it counts for less than a belief.
        is_new = states.find_indices(keys) < 0
        keys = np.concatenate([states.key, keys[is_new]])
        priority = np.concatenate([belief, tuning.PROPOSAL_DISCOUNT * estimate[is_new]])
        cost = network.degree[keys % n] + 1
        # While the beliefs are diffuse, a narrow beam would lose the truth, so it is widened.
        order = np.argsort(-belief)
        needed = order[: belief[order].cumsum().searchsorted(tuning.KEPT_BELIEF * belief.sum())]
        slot_budget = max(slot_budget, min(1.3 * cost[needed].sum(), tuning.MAX_UNION_SLOTS))
        return keys[_select_within(priority, cost, slot_budget, tuning.MIN_LINK_BELIEF)]
