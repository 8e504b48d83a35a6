"""The distribution of each vertex's infection time, for a cascade from a given source.

The degree prior treats neighbours as independent. In a clustered network that penalises the true
assignment for each edge between siblings, and favours walks around a clique. These times come from
dynamic message passing (Lokhov, Mézard, Ohta and Zdeborová, 2014).
"""

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.likelihood.model import Model, Parameters
from diffalign.aligners.posterior.likelihood.network_model import Graph
from diffalign.aligners.posterior.propagation.fields import ArrivalPrior
from diffalign.compute.jit import kernel


def compute_arrival_times(model: Model, parameters: Parameters, sources: np.ndarray) -> np.ndarray:
    """Return one distribution per vertex and then per edge, with all `sources` infected at 0."""
    bin_of_depth = model.time_bins.bin[model.problem.cascade.level_start[:-1]]
    return _run_dynamic_message_passing(
        model.graph,
        model.build_terms(parameters).transmission,
        sources,
        bin_of_depth,
        model.time_bins.bin_count,
    )


def build_source_prior(model: Model, times: np.ndarray) -> ArrivalPrior:
    """Return `times` as a prior, mixed with the degree prior to allow for missing edges."""
    degree, n = model.graph.degree, len(model.graph.degree)
    degree_prior = model.arrival_prior.astype(np.float32)[
        np.append(degree, degree.repeat(model.network_model.slot_count))
    ]
    times = times + np.float32(tuning.SOURCE_PRIOR_SMOOTHING) * (degree_prior - times)
    return ArrivalPrior.from_probabilities(times, np.arange(n), np.arange(n, len(times)))


@kernel
def _run_dynamic_message_passing(
    graph: Graph,
    transmission: np.ndarray,
    sources: np.ndarray,
    bin_of_depth: np.ndarray,
    bin_count: int,
) -> np.ndarray:
    """reached_v∖w(t + 1) = 1 − Π_{x ~ v, x ≠ w} (1 − s·q_e · reached_x∖v(t))."""
    n, edge_count = len(graph.degree), len(graph.neighbour)
    times, reached = np.zeros((n + edge_count, bin_count + 1), np.float32), np.zeros(n + edge_count)
    escape, is_source = np.ones(edge_count), np.zeros(n, np.bool_)
    for v in sources:
        is_source[v] = True
    for k in bin_of_depth:
        for v in range(n):
            survival = 0.0 if is_source[v] else 1.0
            for e in range(graph.start[v], graph.start[v + 1]):
                survival *= escape[e]
            times[v, k] += 1 - survival - reached[v]
            reached[v] = 1 - survival
            for e in range(graph.start[v], graph.start[v + 1]):
                times[n + e, k] += max(1 - survival / escape[e] - reached[n + e], 0.0)
                reached[n + e] = 1 - survival / escape[e]
        for e in range(edge_count):
            escape[e] = 1 - transmission[graph.level[e]] * reached[n + graph.reverse[e]]
    for row in range(n + edge_count):
        times[row, bin_count] = max(1 - reached[row], 0.0)
    return times
