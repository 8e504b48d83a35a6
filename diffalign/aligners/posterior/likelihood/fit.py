"""Expectation–maximisation: the M-step updates of the parameters from expected counts."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from diffalign.aligners import tuning
from diffalign.aligners.inputs.estimation import INITIAL_S, estimate_parameters
from diffalign.aligners.posterior.hub_detection import find_hub_cases
from diffalign.aligners.posterior.likelihood.model import MIN_OBSERVED_SHARE, Model, Parameters
from diffalign.aligners.posterior.likelihood.network_model import NetworkModel
from diffalign.aligners.posterior.likelihood.timing import (
    DelayParameters,
    TimeBins,
    compute_delay_cdf,
    compute_exposures,
    compute_log_delay_density,
)
from diffalign.compute.jit import kernel

# An end of observation this many median delays after the last case means no censoring.
COMPLETION_DELAYS = 50.0
_INTERVAL_QUANTILES = 32


class ExpectedCounts(NamedTuple):
    """The E-step's sufficient statistics.

    By case: the probability that it is `listed`, that of its `best` state, and the probabilities
    that its parent is listed and their edge is `direct`, `missing`, leads `to_absent` or is a
    `skip`. `non_tree_pairs` counts non-tree edges by the time bins of their ends. `transmitted` and
    `escaped` count exposed edges by weight level. `agreement` is by attribute and case.
    `on_predicted_links` counts the `direct` tree edges that are missing from the network.
    """

    listed: np.ndarray
    best: np.ndarray
    direct: np.ndarray
    missing: np.ndarray
    to_absent: np.ndarray
    skip: np.ndarray
    non_tree_pairs: np.ndarray
    transmitted: np.ndarray
    escaped: np.ndarray
    agreement: np.ndarray
    on_predicted_links: float


class _TransmissionStatistics(NamedTuple):
    """The sufficient statistics for q and the delay, from listed and unlisted cases."""

    transmitted: np.ndarray
    non_tree_pairs: np.ndarray
    unlisted_children: np.ndarray
    unlisted_contacts: np.ndarray
    intervals: np.ndarray
    edges_per_interval: float
    s: float
    q: float
    q_pseudocount: float


def estimate_initial_parameters(model: Model) -> Parameters:
    """Return initial parameters from the cascade's growth, before any case is assigned."""
    problem, time_bins = model.problem, model.time_bins
    zeros = np.zeros((time_bins.bin_count, time_bins.bin_count + 1))
    has_parent = np.arange(len(time_bins.bin)) >= problem.cascade.root_count
    statistics = _TransmissionStatistics(
        zeros[:, 0].copy(),
        zeros,
        model.children_per_bin,
        model.expected_contacts,
        *_summarize_intervals(time_bins, has_parent * 1.0),
        INITIAL_S,
        0.5,
        1.0,
    )
    starts = [
        maximize_log_likelihood(
            time_bins,
            statistics,
            DelayParameters(1.0, dispersion, time_bins.last_time + extra_time),
            8,
        )
        for dispersion in ((1.0,) if time_bins.is_dated else (tuning.MIN_DISPERSION, 1.0))
        for extra_time in (
            (0.0, COMPLETION_DELAYS) if time_bins.fits_end_time else (COMPLETION_DELAYS,)
        )
    ]
    timing = max(starts, key=lambda start: start[0])[1]
    q = problem.q
    if "q" in problem.estimated:
        exposure = compute_exposures(
            time_bins, model.expected_contacts, compute_delay_cdf(time_bins, timing)[0]
        ).sum()
        q = min((model.children_per_bin.sum() + 1) / (exposure + 2), tuning.MAX_INITIAL_Q)
        if model.network_model.is_clustered and not len(find_hub_cases(problem)):
            # Triangles slow the growth, which only the simulation-based estimate accounts for.
            q = max(q, estimate_parameters(problem.cascade, problem.network).q)
    on_edge_share = min(problem.s, INITIAL_S) * float(np.mean(problem.network.degree > 0))
    return Parameters(
        s=min(problem.s, tuning.MAX_INITIAL_S),
        q=q,
        timing=timing,
        unreported=0.0,
        absent=tuning.INITIAL_ABSENT_SHARE / (1 - on_edge_share),
        reliability=model.attributes.reliability,
        weight_power=0.5,
        interval=_fit_gamma(time_bins.interval, has_parent * 1.0),
    )


def update_mixture_weights(
    model: Model, initial: Parameters, current: Parameters, counts: ExpectedCounts
) -> Parameters:
    """M-step for s, the unreported and absent shares, and each attribute's mixture weights.

    Each is (expected count + pseudocount) / total.
    """
    pseudocount, to_listed = tuning.ESTIMATED_PSEUDOCOUNT, counts.missing - counts.to_absent
    by_type = np.column_stack([counts.direct, counts.skip, to_listed, counts.to_absent]).clip(0)
    prior = _compute_edge_type_shares(initial._replace(s=min(model.problem.s, tuning.MAX_S)))
    prior *= _get_pseudocount(model, "s")
    totals = _run_mixture_em(by_type, _compute_edge_type_shares(current), prior)
    direct, skip, missing, absent = totals
    if counts.on_predicted_links:
        # Predicted links are counted only in total, so s takes a single step.
        totals = by_type.sum(axis=0) + prior
    found = max(totals[:2].sum() - counts.on_predicted_links, prior[0])
    reliability = current.reliability.copy()
    for a, agreement in enumerate(counts.agreement):
        reliability[a] = _run_mixture_em(
            agreement, current.reliability[a], pseudocount * initial.reliability[a]
        )
    unreported = float(skip / (direct + skip))
    return current._replace(
        s=min(float(found / totals.sum()), tuning.MAX_S),
        unreported=unreported * (unreported > tuning.MIN_UNREPORTED_SHARE),
        absent=float((absent + pseudocount * initial.absent) / (missing + absent + pseudocount)),
        reliability=reliability / reliability.sum(axis=1, keepdims=True),
    )


def compute_log_prior(model: Model, initial: Parameters, fitted: Parameters) -> float:
    """Return the log prior density of the `fitted` shares, relative to the `initial` ones."""
    prior_s, s = min(model.problem.s, tuning.MAX_S), fitted.s
    divergence = _get_pseudocount(model, "s") * rel_entr([prior_s, 1 - prior_s], [s, 1 - s]).sum()
    divergence += (
        tuning.ESTIMATED_PSEUDOCOUNT * rel_entr(initial.reliability, fitted.reliability).sum()
    )
    return -float(divergence)


def _compute_edge_type_shares(parameters: Parameters) -> np.ndarray:
    """Return the shares of tree edges that are direct, skips, missing, or to an absent case."""
    s, skip, absent = parameters.s, parameters.unreported, parameters.absent
    return np.array([s * (1 - skip), s * skip, (1 - s) * (1 - absent), (1 - s) * absent])


@kernel
def _run_mixture_em(
    responsibility: np.ndarray, shares: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Return each component's count, `prior` included, after a few EM steps from `shares`.

    A step reweights each row by new shares / `shares`. One step converges slowly, since most rows
    are uninformative and return their prior. Many overshoot, since the rows are correlated.
    """
    total, component_count = shares, len(shares)
    for _ in range(tuning.MIXTURE_EM_STEPS):
        ratio, total = total / (total.sum() * shares + 1e-300), prior.copy()
        for row in responsibility:
            mass = reweighted_mass = 1e-300
            for component in range(component_count):
                mass = mass + row[component]
                reweighted_mass = reweighted_mass + row[component] * ratio[component]
            for component in range(component_count):
                total[component] += row[component] * ratio[component] * (mass / reweighted_mass)
    return total


def _get_pseudocount(model: Model, name: str) -> float:
    """Return the prior's strength in edges for parameter `name`: higher if the caller gave it."""
    return (
        tuning.ESTIMATED_PSEUDOCOUNT
        if name in model.problem.estimated
        else tuning.GIVEN_PSEUDOCOUNT
    )


def update_transmission(
    model: Model, initial: Parameters, current: Parameters, counts: ExpectedCounts
) -> Parameters:
    """M-step for q, the delay distribution, the end of observation and the weight exponent."""
    time_bins = model.time_bins
    unlisted, parent_bin = 1 - counts.listed, time_bins.bin[model.tree.parent]
    unlisted_children = np.bincount(time_bins.bin, unlisted * model.ordinary_child_count)
    is_single_edge = (model.tree.parent >= 0) * (1 - counts.skip)
    on_edge = counts.direct + counts.skip
    on_edge *= max(1 - counts.on_predicted_links / (on_edge.sum() + 1e-9), 0)
    initial_q = model.network_model.compute_mean_transmission(initial.q, current.weight_power)
    statistics = _TransmissionStatistics(
        np.bincount(parent_bin, on_edge, time_bins.bin_count),
        counts.non_tree_pairs,
        unlisted_children,
        model.expected_contacts
        * (np.bincount(time_bins.bin, unlisted) / model.cases_per_bin)[:, None],
        *_summarize_intervals(time_bins, is_single_edge),
        current.s,
        initial_q,
        # The initial q was estimated from all cases, so it stands in for the uncertain ones.
        _get_pseudocount(model, "q") + (1 - counts.best) @ model.problem.cascade.child_count,
    )
    _, timing, mean_q = maximize_log_likelihood(time_bins, statistics, current.timing, 2)
    q, power = _fit_weight_power(
        model.network_model, current.s, mean_q, current.weight_power, counts
    )
    return current._replace(
        q=q,
        timing=timing,
        weight_power=power,
        interval=_fit_gamma(time_bins.interval, is_single_edge),
    )


def _fit_weight_power(
    network_model: NetworkModel, s: float, mean_q: float, power: float, counts: ExpectedCounts
) -> tuple[float, float]:
    """Return the q and weight exponent that maximise the likelihood, given E[q_e] = `mean_q`."""
    if len(counts.transmitted) == 1:
        return mean_q, power
    fits = []
    for trial in np.unique(np.clip(power + np.array([-0.2, -0.05, 0, 0.05, 0.2]), 0, 1.5)):
        grid = 1 - np.geomspace(1 - 1e-4, 1e-6, 200)
        q = float(
            np.interp(
                mean_q,
                network_model.compute_transmission(grid[:, None], trial)
                @ network_model.weight_levels.share,
                grid,
            )
        )
        transmission = np.minimum(s * network_model.compute_transmission(q, trial), tuning.MAX_SQ)
        fit = counts.transmitted @ np.log(transmission) + counts.escaped @ np.log1p(-transmission)
        fits.append((fit - abs(trial - power), q, float(trial)))
    return max(fits)[1:]


def _summarize_intervals(time_bins: TimeBins, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """Return quantiles of the serial intervals, and the number of edges per quantile."""
    if not time_bins.is_dated:
        return np.zeros(0), 0.0
    levels = (np.arange(_INTERVAL_QUANTILES) + 0.5) / _INTERVAL_QUANTILES
    weight = weight.clip(0)
    quantiles = np.quantile(time_bins.interval, levels, weights=weight, method="inverted_cdf")
    return quantiles, float(weight.sum()) / _INTERVAL_QUANTILES


def _fit_gamma(interval: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return a gamma distribution's shape and scale, by the weighted method of moments."""
    total = weight.sum() + 1
    mean = (interval @ weight + 1) / total
    variance = ((interval - mean) ** 2 @ weight + 1) / total
    return mean**2 / variance, variance / mean


@kernel
def maximize_log_likelihood(
    time_bins: TimeBins,
    statistics: _TransmissionStatistics,
    start: DelayParameters,
    iteration_count: int,
) -> tuple[float, DelayParameters, float]:
    """Run a compass search from `start`. Return its log likelihood, delay parameters and q."""
    point, step = np.array([start.median, start.dispersion, start.end]), np.array([0.1, 0.3, 1.0])
    best, q = _compute_log_likelihood(time_bins, statistics, start)
    for _ in range(iteration_count):
        for axis in range(0 if time_bins.is_dated else 1, 3 if time_bins.fits_end_time else 2):
            moved = False
            for sign in (1, -1):
                trial = point.copy()
                if axis < 2:
                    trial[axis] *= math.exp(sign * step[axis])
                    trial[1] = min(max(trial[1], tuning.MIN_DISPERSION), 3.0)
                else:
                    trial[2] += sign * step[2] * point[1]
                    trial[2] = (
                        max(trial[2], time_bins.last_time) if time_bins.is_dated else trial[2]
                    )
                if moved or trial[axis] == point[axis]:
                    continue
                fit, trial_q = _compute_log_likelihood(
                    time_bins, statistics, DelayParameters(trial[0], trial[1], trial[2])
                )
                if fit > best + 1e-3:
                    best, q, point, moved = fit, trial_q, trial, True
            step[axis] *= 1.5 if moved else 0.4
    return best, DelayParameters(point[0], point[1], point[2]), q


@kernel
def _compute_log_likelihood(
    time_bins: TimeBins, statistics: _TransmissionStatistics, timing: DelayParameters
) -> tuple[float, float]:
    """Return the log likelihood profiled over q (listed cases) and q′ (unlisted), and that q.

    Σ_tree edges log(q·f) + Σ_non-tree edges log(1 − s·q·F) − q′·Σ_unlisted cases' edges F
    """
    delay_cdf, bin_count = compute_delay_cdf(time_bins, timing)[0], len(time_bins.quantile_times)
    transmitted = statistics.transmitted.sum() + statistics.q_pseudocount * statistics.q
    prior_escaped = statistics.q_pseudocount * (1 - statistics.q)
    low, high = 0.0, min(tuning.MAX_SQ / statistics.s, 1.0)
    for _ in range(12):
        q = (low + high) / 2
        slope = transmitted / q - prior_escaped / (1 - q)
        for k in range(bin_count):
            for other in range(bin_count + 1):
                exposed = statistics.s * (delay_cdf[k, other] + delay_cdf[other, k])
                slope -= statistics.non_tree_pairs[k, other] * exposed / (1 - q * exposed)
        low, high = (q, high) if slope > 0 else (low, q)

    total = transmitted * math.log(q) + prior_escaped * math.log(1 - q)
    exposure = compute_exposures(time_bins, statistics.unlisted_contacts, delay_cdf).sum() + 1e-9
    for k in range(bin_count):
        for other in range(bin_count + 1):
            if statistics.non_tree_pairs[k, other] > 1e-3:
                exposed = statistics.s * (delay_cdf[k, other] + delay_cdf[other, k])
                total += statistics.non_tree_pairs[k, other] * math.log(1 - q * exposed)
        if not time_bins.is_dated:
            children = statistics.transmitted[k] + statistics.unlisted_children[k]
            total += children * math.log(max(delay_cdf[k, bin_count], MIN_OBSERVED_SHARE))
    unlisted_q = min((statistics.unlisted_children.sum() + 1e-9) / exposure, 1.0)
    total += statistics.unlisted_children.sum() * math.log(unlisted_q) - unlisted_q * exposure
    for interval in statistics.intervals:
        total += statistics.edges_per_interval * compute_log_delay_density(interval, timing)
    # Penalise each departure from the paper's model: censoring, and dispersed generations.
    penalty_count = (timing.end < time_bins.last_time + COMPLETION_DELAYS / 2) + (
        not time_bins.is_dated and timing.dispersion > tuning.MAX_DISCRETE_DISPERSION
    )
    return total - tuning.TIMING_PENALTY * penalty_count, q
