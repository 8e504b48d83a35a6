"""The transmission term for a union of trees, in which a case can post many times.

Each post passes along each edge of its vertex with probability q. A pair that is linked in any
tree is one edge of the network. Any other edge of a case with k posts has the weight

    inactive + (1 − inactive) · (1 − q)^k,

where `inactive` is the share of edges that never transmit. The last two generations of the largest
trees may have been truncated, so each has its own q.
"""

import copy

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from diffalign.aligners import tuning
from diffalign.aligners.posterior.links.arcs import StateList
from diffalign.aligners.posterior.links.inference import Expectations
from diffalign.aligners.posterior.links.occupancy import Occupancy
from diffalign.aligners.posterior.links.support import Support
from diffalign.aligners.problem import Problem
from diffalign.compute.ragged import expand_ranges

_KIND_COUNT = 3
_Q_BOUNDS = (1e-4, 0.95)


class RepostTerm:
    """The term for `problem`, on the edges of `support`. Posts are complete or may be truncated."""

    def __init__(self, problem: Problem, support: Support) -> None:
        cascade, network = problem.cascade, problem.network
        posts, forest = cascade.posts, cascade.post_forest
        assert posts is not None
        self._support = support
        size = np.bincount(posts.tree)
        height = np.zeros(len(size), int)
        np.maximum.at(height, posts.tree, forest.depth)
        # Kind 0 is a complete post, and kinds 1 and 2 are a largest tree's last two generations.
        kind = (forest.depth - height[posts.tree] + 2).clip(0) * (size == size.max())[posts.tree]

        self._post_count = np.zeros((len(cascade), _KIND_COUNT))
        np.add.at(self._post_count, (posts.case, kind), 1)
        self._transmitted = np.bincount(kind, forest.child_count, _KIND_COUNT)
        link_count = np.bincount(cascade.links.ravel(), minlength=len(cascade))
        trials = link_count[posts.case] - (posts.parent >= 0)
        self._escaped_on_links = np.bincount(
            kind, (trials - forest.child_count).clip(0), _KIND_COUNT
        )
        self._link_end_count = link_count.sum()
        self._degrees, self._degree_count = np.unique(network.degree, return_counts=True)

        excess_degree = max(np.mean(network.degree**2.0) / max(network.mean_degree, 1e-9) - 1, 1)
        all_trials = self._post_count.sum(axis=0) * excess_degree
        self._q = np.clip(self._transmitted / (all_trials + 1), *_Q_BOUNDS)
        self.inactive_share = tuning.INITIAL_INACTIVE_SHARE

    @property
    def q(self) -> float:
        return float(self._q[0 if self._post_count[:, 0].any() else 1])

    def build_surrogate(self, support: Support) -> RepostTerm:
        """Return this term with the same parameters, on another network with the same degrees."""
        surrogate = copy.copy(self)
        surrogate._support = support
        return surrogate

    def compute_link_weights(self, link: np.ndarray, edge: np.ndarray) -> np.ndarray:
        return np.ones(len(link))

    def compute_mean_link_weights(self) -> np.ndarray:
        return np.ones(self._link_end_count // 2)

    def compute_non_link_weights(self, states: StateList, occupancy: Occupancy) -> np.ndarray:
        escape = self._compute_escape(self._q, self.inactive_share)
        return np.where(
            self._mark_observed(states), np.repeat(escape[states.case], states.degree), 1
        )

    def compute_log_mean_weights(self, occupancy: Occupancy | None) -> np.ndarray:
        log_escape = np.log(self._compute_escape(self._q, self.inactive_share))
        share = self._degree_count / self._degree_count.sum()
        return logsumexp(log_escape[:, None] * self._degrees, axis=1, b=share)

    def compute_log_correction(self, expectations: Expectations) -> float:
        return 0.0

    def update_parameters(self, expectations: Expectations) -> None:
        """Maximise the expected log likelihood over each q and the inactive share."""
        states, usage = expectations.occupancy.states, expectations.occupancy.usage
        slot_case = np.repeat(states.case, states.degree)
        unused = np.repeat(expectations.belief, states.degree) * (1 - usage)
        unused *= self._mark_observed(states)
        non_link_count = np.bincount(slot_case, unused, len(self._post_count))
        # Only the links that were found on the network are trials of its edges.
        found_share = 2 * expectations.arc_belief.sum() / max(self._link_end_count, 1)

        def compute_loss(point: np.ndarray) -> float:
            q, inactive = point[:-1], point[-1]
            on_links = self._transmitted @ np.log(q) + self._escaped_on_links @ np.log1p(-q)
            on_links += self._link_end_count * np.log1p(-inactive)
            off_links = non_link_count @ np.log(self._compute_escape(q, inactive))
            return -(found_share * on_links + off_links)

        bounds = [*[_Q_BOUNDS] * _KIND_COUNT, (tuning.MIN_INACTIVE_SHARE, 0.99)]
        point = minimize(compute_loss, [*self._q, self.inactive_share], bounds=bounds).x
        self._q, self.inactive_share = point[:-1], float(point[-1])

    def _mark_observed(self, states: StateList) -> np.ndarray:
        """Return by slot whether its edge is observed, and not predicted."""
        edge = expand_ranges(self._support.network.start[states.vertex], states.degree)
        return self._support.missing_rate[edge] == 0

    def _compute_escape(self, q: np.ndarray, inactive: float) -> np.ndarray:
        return inactive + (1 - inactive) * np.exp(self._post_count @ np.log1p(-q))
