"""The null weight of unlisted cases, conditional on the listed ones.

As more cases are listed, a vacant vertex is less likely to hold an unlisted case, and an unlisted
subtree must fit in the vacant subgraph. Its weight is the expectation over random networks like
that subgraph. Relative to the initial fields, it gains these factors:

    CASE_FACTOR            for each case
    END_FACTOR             for each end of its edges
    EDGE_FACTOR            END_FACTOR / the vacant share of all edge ends, once for each edge
    SKIP_FACTOR            for the vertices that an unreported case cannot occupy
    INVERSE_VACANT_ENDS    a subtree with more cases than vacant ends cannot be unlisted
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from diffalign.aligners.posterior.likelihood.model import LikelihoodTerms, Model
from diffalign.aligners.posterior.propagation.engine import BeliefPropagation
from diffalign.aligners.posterior.propagation.fields import (
    CASE_FACTOR,
    EDGE_FACTOR,
    END_FACTOR,
    JUMP_WEIGHT,
    ArrivalPrior,
    CavityFields,
    pad_to_lanes,
)
from diffalign.compute.jit import kernel
from diffalign.compute.simd import LANES, lane_exp, load, store


@contextmanager
def rescale_unlisted_weights(
    engine: BeliefPropagation, prior: ArrivalPrior, shares: np.ndarray
) -> Iterator[None]:
    """Wrap a field update, given the `shares` of each time bin that may be unlisted."""
    model, bin_count = engine.model, len(shares)
    probabilities = prior.table.reshape(-1, model.rows * LANES)[:, : bin_count + 1]
    table = pad_to_lanes(_thin_arrivals(probabilities, shares))
    fields = engine.fields = engine.fields._replace(prior=prior._replace(table=table))
    yield
    factors = fields.unlisted_factors[:, :bin_count]
    factors[:] = _compute_factors(
        model, engine.terms, fields, _thin_arrivals(model.arrival_prior, shares)
    )
    # With few vacant vertices the expectation is inaccurate, and its error is exponential in the
    # subtree size. Cap an unlisted case's log weight at half that of a listed one.
    per_case = np.average(
        np.log(factors[CASE_FACTOR] * factors[END_FACTOR] * factors[EDGE_FACTOR]),
        weights=model.cases_per_bin,
    )
    listed = engine.compute_log_weights() @ engine.listed / (engine.listed.sum() + 1)
    factors[EDGE_FACTOR] *= np.exp(min(max(listed, 0) / 2 - per_case, 0))


def _thin_arrivals(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return arrival distributions with each bin's hazard multiplied by its entry in `shares`."""
    tail = probabilities[:, ::-1].cumsum(axis=1)[:, ::-1] + 1e-20
    survival = np.cumprod(
        (tail[:, 1:] / tail[:, :-1]) ** shares.astype(probabilities.dtype), axis=1
    )
    return -np.diff(survival, prepend=1, append=0)


def _compute_factors(
    model: Model, terms: LikelihoodTerms, fields: CavityFields, arrivals: np.ndarray
) -> np.ndarray:
    """Return `CavityFields.unlisted_factors`, for fields whose prior has these `arrivals`."""
    bin_count, degrees, n = model.time_bins.bin_count, model.degrees, len(fields.vacant_degree)
    exposure = terms.delay_cdf.reshape(bin_count + 1, -1)[:bin_count, : bin_count + 1] * (
        terms.transmission[: terms.observed_level_count] @ model.network_model.weight_levels.share
    )
    null_weight = 1 - exposure @ model.neighbour_arrival_prior
    current_weight = 1 - exposure @ (degrees.end_share @ arrivals)
    weight_by_degree = n * degrees.vertex_share * null_weight[:, None] ** degrees.value + 1e-300
    vertex_total, end_total, open_ends, vacant_ends = _sum_vacant_weights(
        fields, model.problem.network.degree, model.graph.activity
    )
    case_factor = vertex_total[:bin_count] / (weight_by_degree @ degrees.activity + 1e-300) + 1e-9
    end_factor = (
        (end_total[:bin_count] + 1e-9)
        / current_weight
        / (weight_by_degree @ degrees.value / null_weight + 1e-9)
        / case_factor
    )
    end_count = model.graph.observed_end_count + 1
    skip_factor, inverse_vacant_ends = np.full(
        (2, bin_count), [[end_count / (open_ends + 1)], [1 / (vacant_ends + 1)]]
    )
    return np.array(
        [
            case_factor,
            end_factor,
            end_factor * end_count * inverse_vacant_ends,
            skip_factor,
            inverse_vacant_ends,
        ]
    )


@kernel
def _sum_vacant_weights(
    fields: CavityFields, degree: np.ndarray, activity: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return a leaf's weight by bin, summed over vertices and over ends to vacant neighbours.

    Also return the number of edge ends at vacant vertices, and of those that lead to another.
    """
    rows, open_ends, vacant_ends = fields.rows, 0.0, 0.0
    vertex_total, end_total = np.zeros((rows, LANES)), np.zeros((rows, LANES))
    for v in range(len(fields.vacant_degree)):
        jump_weight = fields.vertex_table[v, JUMP_WEIGHT]
        open_ends += jump_weight * degree[v]
        vacant_ends += jump_weight * fields.vacant_degree[v]
        for row in range(rows):
            weight = lane_exp(load(fields.log_non_tree, v * rows + row)) * jump_weight
            store(
                vertex_total,
                row,
                load(vertex_total, row) + weight * activity[v],
            )
            store(end_total, row, load(end_total, row) + weight * fields.vacant_degree[v])
    return vertex_total.ravel(), end_total.ravel(), open_ends, vacant_ends
