"""The attribute term: the likelihood ratio of case u on vertex v. Each attribute contributes

    ρ·[equal] / P(equal) + ρ′·[near] / P(near) + 1 − ρ − ρ′,

where P is over a random vertex. A missing value contributes 1. Only numeric values can be near. A
known match is the case ρ = 1.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.inputs.observations import Attribute
from diffalign.compute.jit import inline_kernel, kernel

EQUAL, NEAR, MISMATCH = range(3)
# Values of `pin` for a case with no known vertex, and for one restricted to its listed states.
UNPINNED, PINNED_TO_STATES = -1, -2
# The comparison budget of `_estimate_mean_weights`.
_MAX_COMPARISONS = 5_000_000


class AttributeTerm(NamedTuple):
    """Values are numbers or category codes, one column per attribute, with NaN for missing.

    `share[u, a]` holds P(EQUAL) and P(NEAR) for case u. `reliability[a]` holds the mixture weights
    ρ, ρ′ and 1 − ρ − ρ′. `scale[u]` corrects for correlated attributes. `pin` is each case's known
    vertex, and `is_reserved` marks the vertices that no unpinned case may take.
    """

    case_values: np.ndarray
    vertex_values: np.ndarray
    tolerance: np.ndarray
    share: np.ndarray
    reliability: np.ndarray
    scale: np.ndarray
    pin: np.ndarray
    is_reserved: np.ndarray


def build_attribute_term(
    attributes: Sequence[Attribute], known: Mapping[int, int], case_count: int, vertex_count: int
) -> AttributeTerm:
    """Return the term with the initial mixture weights."""
    attribute_count = len(attributes)
    case_values = np.empty((case_count, attribute_count))
    vertex_values = np.empty((vertex_count, attribute_count))
    tolerance, share = np.zeros(attribute_count), np.ones((case_count, attribute_count, 2))
    for a, attribute in enumerate(attributes):
        case_values[:, a] = _decode_values(attribute, attribute.case_codes)
        vertex_values[:, a] = _decode_values(attribute, attribute.vertex_codes)
        present = np.sort(vertex_values[~np.isnan(vertex_values[:, a]), a])
        if attribute.number is not None and len(present):
            tolerance[a] = tuning.NEAR_MATCH_TOLERANCE * present.std()
        for component, radius in ((EQUAL, 0), (NEAR, tolerance[a])):
            low = present.searchsorted(case_values[:, a] - radius)
            match_count = present.searchsorted(case_values[:, a] + radius, "right") - low
            share[:, a, component] = np.maximum(match_count, 1) / max(len(present), 1)
    reliability = build_reliability(tolerance, *tuning.EXACT_ATTRIBUTE_ERRORS)
    pin, is_reserved = np.full(case_count, UNPINNED, np.int32), np.zeros(vertex_count, bool)
    pin[list(known)], is_reserved[list(known.values())] = list(known.values()), True
    term = AttributeTerm(
        case_values,
        vertex_values,
        tolerance,
        share,
        reliability,
        np.ones(case_count),
        pin,
        is_reserved,
    )
    return term._replace(scale=1 / _estimate_dependence(term)) if attribute_count > 1 else term


def build_reliability(tolerance: np.ndarray, near: float, mismatch: float) -> np.ndarray:
    """Return `AttributeTerm.reliability` for these shares of near and mismatching values."""
    near_share = (tolerance > 0) * near
    return np.column_stack(
        [1 - near_share - mismatch, near_share, np.full_like(tolerance, mismatch)]
    )


def _decode_values(attribute: Attribute, codes: np.ndarray) -> np.ndarray:
    values = codes if attribute.number is None else attribute.number[codes]
    return np.where(codes < 0, np.nan, values)


@inline_kernel
def compute_component_weight(term: AttributeTerm, u: int, v: int, a: int, component: int) -> float:
    """Return one mixture component of attribute a's weight, or 0 if a value is missing."""
    distance = abs(term.case_values[u, a] - term.vertex_values[v, a])
    if component == MISMATCH:
        return term.reliability[a, MISMATCH] if distance >= 0 else 0.0
    radius = 0.0 if component == EQUAL else term.tolerance[a]
    return (
        term.reliability[a, component] / term.share[u, a, component] if distance <= radius else 0.0
    )


@inline_kernel
def compute_single_weight(term: AttributeTerm, u: int, v: int, a: int) -> float:
    """Return attribute a's weight: the sum of its components, or 1 if a value is missing."""
    total = compute_component_weight(term, u, v, a, MISMATCH)
    total += compute_component_weight(term, u, v, a, EQUAL) + compute_component_weight(
        term, u, v, a, NEAR
    )
    return total if total > 0 else 1.0


@inline_kernel
def compute_attribute_weight(term: AttributeTerm, u: int, v: int) -> float:
    """Return scale[u] · Π_a weight_a(u, v). A pinned case has n on its vertex, and else 0."""
    if term.pin[u] >= 0 or term.is_reserved[v]:
        return float(len(term.is_reserved)) if term.pin[u] == v else 0.0
    weight = term.scale[u]
    for a in range(len(term.tolerance)):
        weight *= compute_single_weight(term, u, v, a)
    return weight


@inline_kernel
def compute_mismatch_weight(term: AttributeTerm, u: int) -> float:
    """Return case u's weight on a vertex that mismatches on every attribute."""
    weight = term.scale[u]
    for a in range(len(term.tolerance)):
        weight *= 1.0 if np.isnan(term.case_values[u, a]) else term.reliability[a, MISMATCH]
    return weight


def _estimate_dependence(term: AttributeTerm) -> np.ndarray:
    """Return P(a case's values) / Π_a P(its value of a) in the population, and at least 1.

    With k vertices equal to the case where independence predicts e, the gamma–Poisson estimate is
    (k + c) / (e + c). 1 / c is the variance of k / e beyond that of Poisson counts.
    """
    mean_weight = _estimate_mean_weights(term)
    share = np.where(np.isnan(term.case_values), 1, term.share[:, :, EQUAL])
    expected = len(term.vertex_values) * share.prod(axis=1)
    other_count = (mean_weight * expected - 1).clip(0)
    variance = max(other_count.sum() / expected.sum() - 1, 0)
    return np.maximum((variance * mean_weight * expected + 1) / (variance * expected + 1), 1)


def _estimate_mean_weights(term: AttributeTerm) -> np.ndarray:
    """Return each case's mean weight over vertices, which is 1 for independent attributes."""
    _, cases, row_index = np.unique(
        np.nan_to_num(term.case_values, nan=np.inf), axis=0, return_index=True, return_inverse=True
    )
    step = 1 + len(cases) * len(term.vertex_values) // _MAX_COMPARISONS
    return _average_weights(term, cases, np.lexsort(term.vertex_values.T)[::step].copy())[row_index]


@kernel
def _average_weights(term: AttributeTerm, cases: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    mean = np.zeros(len(cases))
    for i, u in enumerate(cases):
        for v in vertices:
            weight = 1.0
            for a in range(len(term.tolerance)):
                weight *= compute_single_weight(term, u, v, a)
            mean[i] += weight / len(vertices)
    return mean


def compute_matching_share(term: AttributeTerm) -> np.ndarray:
    """Return 1 / E[weight²] by case: the effective share of vertices that match it."""
    parts = term.reliability[:, :MISMATCH]
    squares = (parts**2 / term.share).sum(axis=2) + 1 - (parts**2).sum(axis=1)
    squares[np.isnan(term.case_values)] = 1
    return 1 / (squares.prod(axis=1) * term.scale).clip(1)


@kernel
def count_expected_agreement(
    term: AttributeTerm, start: np.ndarray, vertex: np.ndarray, belief: np.ndarray
) -> np.ndarray:
    """E-step: return each mixture component's responsibility, by attribute and case."""
    counts = np.zeros((len(term.tolerance), len(start) - 1, MISMATCH + 1))
    for u in range(len(start) - 1):
        for i in range(start[u], start[u + 1]):
            for a in range(len(counts)):
                share = belief[i] / compute_single_weight(term, u, vertex[i], a)
                for component in range(MISMATCH + 1):
                    counts[a, u, component] += share * compute_component_weight(
                        term, u, vertex[i], a, component
                    )
    return counts


@kernel
def compute_attribute_bits(term: AttributeTerm, partner: np.ndarray) -> np.ndarray:
    """Return log₂ of each attribute's weight, for each case on its `partner`."""
    bits = np.zeros((len(partner), len(term.tolerance)), np.float32)
    for u in range(len(partner)):
        for a in range(bits.shape[1] if partner[u] >= 0 else 0):
            bits[u, a] = np.log2(compute_single_weight(term, u, partner[u], a))
    return bits
