"""The null model: expectations over random networks with the observed degree distribution.

It gives the weight of a case on none of its listed vertices, which is the denominator of every
likelihood ratio, and the prior on when unlisted cases reach a vertex of each degree.
"""

import math
from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.compute.jit import kernel
from diffalign.model.network import Network


class DegreeDistribution(NamedTuple):
    """The distinct degrees, their shares of vertices and edge ends, and each vertex's index.

    A vertex's activity is its expected number of missing edges relative to the mean. It is linear
    in the degree, with a slope that grows with the overdispersion relative to Poisson.
    """

    value: np.ndarray
    vertex_share: np.ndarray
    end_share: np.ndarray
    activity_coefficients: tuple[float, float]
    vertex_index: np.ndarray

    @classmethod
    def from_network(cls, network: Network) -> DegreeDistribution:
        count = np.bincount(network.degree)
        value = np.flatnonzero(count)
        share = count[value] / len(network)
        mean = max(float(value @ share), 1e-9)
        overdispersion = max(1 - mean / max(float((value - mean) ** 2 @ share), 1e-9), 0)
        ends = (value + 1e-9) * share
        index = (np.cumsum(count > 0) - 1)[network.degree].astype(np.int32)
        return cls(
            value, share, ends / ends.sum(), (1.0 - overdispersion, overdispersion / mean), index
        )

    @property
    def activity(self) -> np.ndarray:
        return self.activity_coefficients[0] + self.activity_coefficients[1] * self.value

    @property
    def excess_degree(self) -> np.ndarray:
        """The degree without the edge of arrival."""
        return np.maximum(self.value - 1, 0) + tuning.DEGREE_SMOOTHING


@kernel
def solve_hazards(degrees: DegreeDistribution, share: np.ndarray) -> np.ndarray:
    """Return the per-edge hazard h_k that infects `share[k]` of the network in time bin k.

    Solves Σ_d P(d) · exp(−d · Σ_{j≤k} h_j) = 1 − Σ_{j≤k} share[j].
    """
    hazard, total, reached = np.zeros(len(share)), 0.0, 0.0
    for k in range(len(share)):
        reached, previous_total = min(reached + share[k], 0.999), total
        for _ in range(30):  # Newton's method converges monotonically: the curve is convex.
            survival = slope = 0.0
            for i in range(len(degrees.value)):
                degree = degrees.value[i] + tuning.DEGREE_SMOOTHING
                term = degrees.vertex_share[i] * math.exp(-degree * total)
                survival += term
                slope += degree * term
            total += (survival - 1 + reached) / slope
        hazard[k] = max(total - previous_total, 1e-12)
    return hazard


def compute_arrival_probabilities(degrees: DegreeDistribution, hazard: np.ndarray) -> np.ndarray:
    """Return P(a neighbour is infected by others in each bin, or never), by degree."""
    survival = np.exp(-degrees.excess_degree[:, None] * np.concatenate([[0], hazard.cumsum()]))
    survival[:, :-1] -= survival[:, 1:]
    return survival


@kernel
def compute_censoring_table(
    bin_index: np.ndarray,
    child_count: np.ndarray,
    observed_share: np.ndarray,
    sq: float,
    max_degree: int,
) -> np.ndarray:
    """Return the correction for right-censoring all of a case's edges at the same time.

    With x the observed share of its delay distribution, which varies within a bin, and m the number
    of its uninfected neighbours, entry [profile, m] is the log of

        E_x[(x / x̄)^children · ((1 − sq·x) / (1 − sq·x̄))^m].
    """
    table, point_count = np.zeros((len(bin_index), max_degree + 2)), observed_share.shape[1]
    for p in range(len(bin_index)):
        x = observed_share[bin_index[p]]
        mean = x.mean()
        if x.max() - x.min() < 0.01:
            continue
        first = child_count[p] * np.log(x / mean + 1e-30)
        step = np.log((1 - sq * x) / (1 - sq * mean))
        for m in range(max_degree + 2):
            peak = -math.inf
            for j in range(point_count):
                peak = max(peak, first[j] + m * step[j])
            total = 0.0
            for j in range(point_count):
                total += math.exp(first[j] + m * step[j] - peak)
            table[p, m] = peak + math.log(total / point_count)
    return table


@kernel
def compute_log_weight_by_degree(
    degrees: DegreeDistribution,
    bin_index: np.ndarray,
    child_count: np.ndarray,
    log_censoring: np.ndarray,
    uninfected_share: float,
    non_tree_weight: np.ndarray,
    edge_weight: np.ndarray,
    skip_weight: np.ndarray,
    missing_weight: np.ndarray,
    used_edges: int,
) -> np.ndarray:
    """Return the log null weight of a case with k children on a vertex with d available edges.

        Σ_m C(k, m) · d! / (d − m)! · edge^m · off_edge^(k − m) · non_tree^(d − m)

    A child is off-edge if its tree edge is missing or skips a case. d = degree − `used_edges`.
    """
    table = np.empty((len(bin_index), len(degrees.value)))
    for p in range(len(bin_index)):
        time_bin, k = bin_index[p], child_count[p]
        for i in range(len(degrees.value)):
            d = max(degrees.value[i] - used_edges, 0)
            activity = (
                degrees.activity_coefficients[0]
                + degrees.activity_coefficients[1] * degrees.value[i]
            )
            off_edge_weight = missing_weight[time_bin] * activity + skip_weight[time_bin] * d
            ratio = edge_weight[time_bin] / (off_edge_weight * non_tree_weight[time_bin])
            term = total = 1.0
            log_total = k * math.log(off_edge_weight) + d * math.log(non_tree_weight[time_bin])
            for m in range(min(k, d)):
                term *= ratio * (k - m) * (d - m) / (m + 1)
                total += term
                if total > 1e200:
                    log_total, term, total = log_total + math.log(total), term / total, 1.0
            uninfected_count = max(int(d * uninfected_share - k + 0.5), 0)
            table[p, i] = log_total + math.log(total) + log_censoring[p, uninfected_count]
    return table
