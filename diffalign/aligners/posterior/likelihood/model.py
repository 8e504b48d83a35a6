"""The likelihood's parameters, and the lookup tables that the message passes read."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from diffalign.aligners import tuning
from diffalign.aligners.posterior.hub_detection import compute_max_ordinary_degree, find_hub_cases
from diffalign.aligners.posterior.likelihood import null_model
from diffalign.aligners.posterior.likelihood.attributes import (
    PINNED_TO_STATES,
    UNPINNED,
    AttributeTerm,
    build_attribute_term,
)
from diffalign.aligners.posterior.likelihood.homophily import Homophily, compute_homophily
from diffalign.aligners.posterior.likelihood.network_model import Graph, NetworkModel
from diffalign.aligners.posterior.likelihood.timing import (
    DelayParameters,
    TimeBins,
    build_time_bins,
    compute_delay_cdf,
)
from diffalign.aligners.problem import Problem
from diffalign.compute.simd import LANES

MIN_OBSERVED_SHARE = 1e-3


class Tree(NamedTuple):
    """The cascade for kernels. A `profile` is a distinct pair of time bin and child count."""

    parent: np.ndarray
    child_start: np.ndarray
    bin: np.ndarray
    profile: np.ndarray
    size: np.ndarray


class Parameters(NamedTuple):
    """`s` counts an edge to an absent case as missing, and `absent` is their share of those.

    An edge of weight w transmits with probability 1 − (1 − q)^x, where x is w^`weight_power` scaled
    to mean 1. `interval` is the shape and scale of a gamma fitted to the serial intervals.
    """

    s: float
    q: float
    timing: DelayParameters
    unreported: float
    absent: float
    reliability: np.ndarray
    weight_power: float
    interval: tuple[float, float]


class LikelihoodTerms(NamedTuple):
    """The likelihood's tables, scaled so that each subtree has weight 1 under the null model.

    The tree edge to case c has weight

        transmission[level] · direct[c]            on a network edge,
        missing[c]                                 off the network,
        skip[c] · transmission · transmission      on a path of two edges.

    `unlisted_skip[c]` sums the last over all endpoints beyond one edge. `delay_cdf` is F(|t − t′|)
    between two bins. By profile, `log_null_weight` is the scale, `null_jump_weight` the null weight
    after a missing edge, and `weight_by_degree` the null weight on a vertex of each degree.

    By level, `edge_share` is 1 for the first `observed_level_count`, and a predicted link's
    transmission relative to an edge's for the rest. By case, `absent` is the prior probability of
    not being in the network, for a root or after a missing edge.
    """

    transmission: np.ndarray
    edge_share: np.ndarray
    observed_level_count: int
    delay_cdf: np.ndarray
    direct: np.ndarray
    missing: np.ndarray
    skip: np.ndarray
    unlisted_skip: np.ndarray
    log_censoring: np.ndarray
    log_null_weight: np.ndarray
    null_jump_weight: np.ndarray
    weight_by_degree: np.ndarray
    on_edge: float
    absent: np.ndarray
    unreported: float


@dataclass(frozen=True)
class Model:
    """A problem with the cached quantities that do not depend on the parameters.

    `problem.s` is the prior mean of s. No case may be on an `excluded` vertex. If `is_root_listed`,
    the root cannot be unlisted.
    """

    problem: Problem
    network_model: NetworkModel
    excluded: np.ndarray | None = None
    is_root_listed: bool = False

    @classmethod
    def from_problem(cls, problem: Problem) -> Model:
        """Return the model of `problem`, with predicted links."""
        model = cls(problem, NetworkModel(problem.network, problem.observed.weight))
        network_model = replace(model.network_model, group=model.homophily.group)
        return model._share_cache(cls(problem, network_model))

    def assume(self, s: float, attribute_indices: tuple[int, ...]) -> Model:
        """Return a copy with prior mean `s`, which uses only these attributes."""
        problem = self.problem
        attributes = tuple(problem.observed.attributes[a] for a in attribute_indices)
        outdated = []
        if s != problem.s:
            outdated += ["hazard", "arrival_prior", "neighbour_arrival_prior", "expected_contacts"]
        if len(attributes) < len(problem.observed.attributes):
            outdated += ["attributes", "homophily"]
        problem = replace(problem, s=s, observed=replace(problem.observed, attributes=attributes))
        return self._share_cache(replace(self, problem=problem), *outdated)

    def exclude_vertices(self, excluded: np.ndarray | None) -> Model:
        """Return a copy whose only constraint is that no case is on an `excluded` vertex."""
        return self._share_cache(Model(self.problem, self.network_model, excluded), "attributes")

    def restrict_root(self) -> Model:
        """Return a copy in which the root must be on one of its listed states."""
        return self._share_cache(replace(self, is_root_listed=True), "attributes")

    def _share_cache(self, model: Model, *outdated: str) -> Model:
        """Give `model` the cached properties, except the `outdated` ones."""
        for name in vars(self).keys() - vars(model).keys() - set(outdated):
            vars(model)[name] = vars(self)[name]
        return model

    @cached_property
    def time_bins(self) -> TimeBins:
        problem = self.problem
        edge_count, is_dated = len(problem.network.neighbour), problem.observed.onset is not None
        max_bins = next(
            bin_count
            for bin_count, max_edges in tuning.TIME_BIN_LIMITS[is_dated:]
            if edge_count <= max_edges
        )
        return build_time_bins(problem.cascade, problem.observed.onset, problem.horizon, max_bins)

    @property
    def rows(self) -> int:
        """The lane-array rows that hold one value per time bin, and one for "never"."""
        return self.time_bins.bin_count // LANES + 1

    @property
    def degrees(self) -> null_model.DegreeDistribution:
        return self.network_model.degrees

    @property
    def graph(self) -> Graph:
        return self.network_model.graph

    @cached_property
    def profiles(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each case's profile, and each profile's time bin and child count."""
        key = (
            self.problem.cascade.child_count.astype(np.int64) * self.time_bins.bin_count
            + self.time_bins.bin
        )
        keys, profile = np.unique(key, return_inverse=True)
        return (
            profile.astype(np.int32),
            keys % self.time_bins.bin_count,
            keys // self.time_bins.bin_count,
        )

    @cached_property
    def tree(self) -> Tree:
        cascade = self.problem.cascade
        return Tree(
            cascade.parent,
            cascade.child_start,
            self.time_bins.bin,
            self.profiles[0],
            cascade.subtree_size,
        )

    @cached_property
    def attributes(self) -> AttributeTerm:
        problem = self.problem
        sizes = len(problem.cascade), len(problem.network)
        term = build_attribute_term(problem.observed.attributes, problem.known, *sizes)
        if self.excluded is not None:
            term.is_reserved[self.excluded] = True
        if self.is_root_listed and term.pin[0] == UNPINNED:
            term.pin[0] = PINNED_TO_STATES
        return term

    @cached_property
    def homophily(self) -> Homophily:
        return compute_homophily(self.attributes, self.problem.cascade, self.problem.network)

    @cached_property
    def cases_per_bin(self) -> np.ndarray:
        """The number of cases in each time bin."""
        return np.bincount(self.time_bins.bin)

    @cached_property
    def ordinary_child_count(self) -> np.ndarray:
        """Each case's child count, or 0 for a hub, whose count depends on its unknown degree."""
        child_count = self.problem.cascade.child_count.copy()
        child_count[find_hub_cases(self.problem)] = 0
        return child_count

    @cached_property
    def children_per_bin(self) -> np.ndarray:
        """The number of children of the cases in each time bin, without the hubs."""
        return np.bincount(self.time_bins.bin, self.ordinary_child_count)

    @cached_property
    def hazard(self) -> np.ndarray:
        """The per-edge hazard by time bin, within the components that the cascade depletes.

        The cases joined to a single root by network edges are in one component. Each other root,
        and each missing edge, starts a subtree in the component of a random vertex.
        """
        cascade, component, s = self.problem.cascade, self.network_model.component, self.problem.s
        size = np.bincount(component)
        subtree_count = len(cascade) - s * (len(cascade) - cascade.root_count)
        is_entered = 1 - (1 - size / len(component)) ** subtree_count
        joined_share = np.mean(s**cascade.depth) / cascade.root_count
        # Each case's probability of being on one vertex of each component.
        density = (1 - joined_share) * is_entered / (is_entered @ size)
        density[size.argmax()] += joined_share / size.max()
        share = np.bincount(self.degrees.vertex_index, density[component])
        return null_model.solve_hazards(
            self.degrees._replace(vertex_share=share),
            self.cases_per_bin * min(density**2 @ size, 1 / len(cascade)),
        )

    @cached_property
    def arrival_prior(self) -> np.ndarray:
        return null_model.compute_arrival_probabilities(self.degrees, self.hazard)

    @cached_property
    def neighbour_arrival_prior(self) -> np.ndarray:
        """P(a random neighbour is infected by others in each bin, or never)."""
        return self.degrees.end_share @ self.arrival_prior

    @cached_property
    def expected_contacts(self) -> np.ndarray:
        """The expected number of edges from the cases of each bin to vertices of each bin."""
        degrees = self.degrees
        cumulative_hazard = self.hazard.cumsum() - self.hazard / 2
        reached = (
            degrees.end_share[:, None] * np.exp(-degrees.excess_degree[:, None] * cumulative_hazard)
            + 1e-300
        )
        reached[degrees.value > compute_max_ordinary_degree(self.problem)] = 0
        excess_degree = degrees.excess_degree @ reached / reached.sum(axis=0)
        root_count = np.bincount(
            self.time_bins.bin[: self.problem.cascade.root_count], None, len(excess_degree)
        )
        edge_count = (
            self.cases_per_bin - root_count
        ) * excess_degree + root_count * self.problem.network.mean_degree
        return np.outer(edge_count, self.neighbour_arrival_prior)

    def build_terms(self, parameters: Parameters) -> LikelihoodTerms:
        """Return the lookup tables for `parameters`."""
        degrees, (_, bin_index, child_count) = self.degrees, self.profiles
        s, unreported, bin_count = parameters.s, parameters.unreported, self.time_bins.bin_count
        forward_cdf, observed = compute_delay_cdf(self.time_bins, parameters.timing)
        delay_cdf = forward_cdf + forward_cdf.T
        observed_share = np.maximum(forward_cdf[:bin_count, bin_count], MIN_OBSERVED_SHARE)
        network_model = self.network_model
        transmission = s * network_model.compute_transmission(parameters.q, parameters.weight_power)
        transmission = np.minimum(transmission, tuning.MAX_SQ)
        sq = float(transmission @ network_model.weight_levels.share)
        link_share = np.minimum((1 - s) / s * network_model.link_odds, 1)
        predicted_share = network_model.link_level_share @ link_share * s / (1 - s)
        uniform_share = max(1 - predicted_share, tuning.MIN_UNPREDICTED_SHARE)
        max_degree = int(network_model.slot_count.max())

        exposed = sq * (delay_cdf[:bin_count] @ self.neighbour_arrival_prior)
        non_tree_weight = (1 - exposed * (1 - unreported)) * (1 - exposed * unreported)
        reported = (1 - unreported) * (1 - exposed * unreported) * observed_share
        off_network = (1 - s) / s * self.problem.lam * observed_share
        log_censoring = null_model.compute_censoring_table(
            bin_index, child_count, observed, sq, max_degree
        )
        shared_arguments = (
            degrees,
            bin_index,
            child_count,
            log_censoring,
            self.neighbour_arrival_prior[-1],
            non_tree_weight,
            sq * reported,
            sq * unreported * observed_share,
            sq * off_network,
        )
        weight_by_degree = null_model.compute_log_weight_by_degree(*shared_arguments, 1)
        log_null_weight = _compute_log_mean(weight_by_degree, degrees.end_share)
        after_jump = null_model.compute_log_weight_by_degree(*shared_arguments, 0)
        log_jump = _compute_log_mean(after_jump, degrees.vertex_share * degrees.activity)

        parent_bin = self.time_bins.bin[self.tree.parent]
        skip_weight = (
            unreported * observed_share[parent_bin] * self._compute_two_hop_odds(parameters)
        )
        lanes = np.zeros((bin_count + 1, self.rows * LANES), np.float32)
        lanes[:, : bin_count + 1] = delay_cdf
        return LikelihoodTerms(
            transmission=np.append(transmission, sq * link_share),
            edge_share=np.append(np.ones(len(transmission)), link_share),
            observed_level_count=len(transmission),
            delay_cdf=lanes.reshape(-1, LANES),
            direct=reported[parent_bin] / self.homophily.ratio,
            missing=sq * off_network[parent_bin] * uniform_share,
            skip=skip_weight
            / (self.homophily.ratio * sq * (degrees.end_share @ degrees.excess_degree)),
            unlisted_skip=skip_weight * sq,
            log_censoring=log_censoring,
            log_null_weight=log_null_weight,
            null_jump_weight=np.exp((log_jump - log_null_weight).clip(-20, 20)),
            weight_by_degree=np.exp(weight_by_degree - log_null_weight[:, None]),
            on_edge=s * (1 - unreported),
            absent=parameters.absent * np.where(self.tree.parent < 0, 1 - s, 1),
            unreported=float(unreported),
        )

    def _compute_two_hop_odds(self, parameters: Parameters) -> np.ndarray:
        """Return f₂ / f at each case's serial interval, where f₂ is the density of two delays."""
        if not self.time_bins.is_dated:
            return self.time_bins.interval
        shape, scale = parameters.interval
        log_odds = (
            shape * np.log(self.time_bins.interval / scale) + gammaln(shape) - gammaln(2 * shape)
        )
        return np.exp(log_odds.clip(-5, 5))


def _compute_log_mean(log_values: np.ndarray, share: np.ndarray) -> np.ndarray:
    peak = log_values.max(axis=1)
    return peak + np.log(np.exp(log_values - peak[:, None]) @ share)
