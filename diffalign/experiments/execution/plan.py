"""Expand a sweep's axes into a validated list of trials, and estimate their cost."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from diffalign.aligners.api import estimate_cost
from diffalign.aligners.methods import index_by_name
from diffalign.experiments.execution.trial_bound import get_unsupported_reason
from diffalign.experiments.named_graph import to_named_graph
from diffalign.experiments.trials import Setting, generate_draws
from diffalign.options import OPTIONS
from diffalign.validation import InputError, LimitError, check_choice, check_count
lazy from diffalign.aligners.upper_bound import DEFAULT_ITERATIONS, estimate_bound_seconds

# The order of a sweep's columns and nested loops. Other fields of `Setting` follow these.
_LEADING_AXES = (
    "n", "lam", "s", "q", "method", "l", "d_max", "log_threshold", "criteria", "error_rate", "base",
    "horizon", "classes", "delay", "max_size", "unreported", "weight",
)  # fmt: skip
AXES = tuple(dict.fromkeys([*_LEADING_AXES, *(field.name for field in fields(Setting))]))
# These axes are spaced, searched and plotted on a logarithmic scale.
LOG_SCALE_AXES = ("n", "classes", "max_size", "cascades")
DEFAULT_TRIALS = 10
MAX_JOBS = 1_000_000
# The paper's method, built up in steps: Remark 3's baseline, the upward pass, and both passes.
ABLATIONS = ((1,), (1, 2, 3), (1, 2, 3, 4))

# The cost estimate simulates this many settings, with n capped at this size, and scales linearly.
COST_SAMPLE_COUNT = 7
MAX_COST_SAMPLE_SIZE = 10_000
SECONDS_PER_DRAW = 0.004
# A draw's cascades share one graph, so about this many cost as much as a draw of their own.
CASCADES_PER_DRAW = 3
SECONDS_PER_VERTEX_DRAWN = 2e-6


class Job(NamedTuple):
    """One trial of one setting. These fields determine its result.

    `bound_iterations` is the chain length for the upper bound, or 0 for no bound.
    """

    setting: Setting
    seed: int
    trial: int
    bound_iterations: int = 0


class CostEstimate(NamedTuple):
    """The time of a sweep on two cores, and the peak memory of its largest trial."""

    seconds: float
    bytes: float


def plan_jobs(
    axes: Mapping[str, Any],
    trials: int = DEFAULT_TRIALS,
    seed: int = 0,
    upper_bound: bool | int = False,
) -> list[Job]:
    """Return `trials` jobs for each combination of `axes`, ordered by trial number."""
    trials, seed = check_count("trials", trials, 1), OPTIONS["seed"].check(seed)
    settings = plan_settings(axes, trials)
    iterations = 0 if upper_bound is False else _check_upper_bound(upper_bound, settings)
    return [
        Job(setting, seed, trial, iterations) for trial in range(trials) for setting in settings
    ]


def _check_upper_bound(value: bool | int, settings: Sequence[Setting]) -> int:
    """Return the iteration count. Raises `InputError` if no setting supports the bound."""
    if all(map(get_unsupported_reason, settings)):
        raise InputError(
            f"upper_bound applies to no setting. {get_unsupported_reason(settings[0])}"
        )
    return DEFAULT_ITERATIONS if value is True else check_count("upper_bound", value, 1)


def plan_settings(axes: Mapping[str, Any], trials: int) -> list[Setting]:
    """Return every combination of `axes`. Raises `LimitError` above `MAX_JOBS` trials in total."""
    values = {
        name: _validate_axis(check_choice("An axis", name, AXES), axes[name]) for name in axes
    }
    size = trials * math.prod(map(len, values.values()))
    if size > MAX_JOBS:
        raise LimitError(
            f"This sweep has {size:,} trials, and the limit is {MAX_JOBS:,}. "
            "Lower trials, or sweep fewer values."
        )
    has_graph_family = any(isinstance(base, str) for base in values.get("base", [Setting.base]))
    if not has_graph_family and values.keys() & {"n", "lam"}:
        raise InputError("The base graph sets n and lam. Leave them out.")
    # In a fixed order, so that the order of the arguments does not change the order of the rows.
    names = [name for name in AXES if name in values]
    grid = product(*map(values.__getitem__, names))
    return list(dict.fromkeys(Setting(**dict(zip(names, point, strict=True))) for point in grid))


def _validate_axis(name: str, given: Any) -> list[Any]:
    is_sequence = isinstance(given, Iterable) and not isinstance(given, str)
    if name == "base":  # Graphs, tables and matrices are iterable, but are single values.
        is_sequence &= not hasattr(given, "edges") and getattr(given, "ndim", 1) == 1
    values = list(given) if is_sequence else [given]
    if not values:
        raise InputError(f"{name} has no values to sweep.")
    if name == "method":
        return [each.name if each.built_in else each for each in index_by_name(values).values()]
    if name == "criteria" and not isinstance(values[0], Iterable):
        values = [values]
    if name == "base":
        if isinstance(values[0], list | tuple):
            values = [values]  # One graph, as a list of edges.
        values = [each if isinstance(each, str) else to_named_graph(each) for each in values]
    return list(dict.fromkeys(map(OPTIONS[name].check, values)))


def generate_axis_values(name: str, low: float, high: float, count: int) -> list[Any]:
    """Return up to `count` distinct values, evenly spaced on the scale of the axis `name`."""
    count = check_count(f"The number of values of {name}", count, 1, MAX_JOBS)
    limits = [OPTIONS[name].check(end) for end in (low, high)]
    if None in limits:
        raise InputError(f"A range of {name} must run from one number to another.")
    points = (np.geomspace if name in LOG_SCALE_AXES else np.linspace)(limits[0], limits[1], count)
    return list(dict.fromkeys(round_axis_value(name, x) for x in points.tolist()))


def round_axis_value(name: str, value: float) -> Any:
    """Round to an integer, or to six significant digits, according to the option's type."""
    return round(value) if OPTIONS[name].kind is int else float(f"{value:.6g}")


def normalize_job(job: Job) -> Job:
    """Reset the options that the job's method ignores, so that equivalent jobs run once."""
    return job._replace(setting=_normalize_setting(job.setting))


@lru_cache(maxsize=4096)
def _normalize_setting(setting: Setting) -> Setting:
    ignored = [name for name in setting.options if not setting.aligner.uses(name)]
    changes = {name: getattr(Setting, name) for name in ignored if name not in setting.model}
    return replace(setting, **changes)


def estimate_sweep_cost(jobs: Sequence[Job]) -> CostEstimate:
    """Estimate the cost of `jobs` from the aligners' estimates for a sample of the settings.

    A custom method has no estimate, so only its simulations are counted.
    """
    by_method = defaultdict(list)
    for job in dict.fromkeys(map(normalize_job, jobs)):
        by_method[job.setting.method].append(job)
    seconds = peak = 0.0
    for method_jobs in by_method.values():
        method_jobs.sort(key=lambda job: job.setting.n * job.setting.lam * job.setting.q)
        sample_indices = [
            int((k + 0.5) / COST_SAMPLE_COUNT * len(method_jobs)) for k in range(COST_SAMPLE_COUNT)
        ]
        costs = {
            k: _estimate_trial_cost(method_jobs[k]) for k in {*sample_indices, len(method_jobs) - 1}
        }
        seconds += (
            len(method_jobs) * sum(costs[k].seconds for k in sample_indices) / COST_SAMPLE_COUNT
        )
        peak = max(peak, *(cost.bytes for cost in costs.values()))
    return CostEstimate(float(seconds), float(peak))


@lru_cache(maxsize=256)
def _estimate_trial_cost(job: Job) -> CostEstimate:
    setting = replace(job.setting, n=min(job.setting.n, MAX_COST_SAMPLE_SIZE))
    seconds = peak = 0.0
    try:
        for run in generate_draws(setting, (job.seed, job.trial)):
            cost = estimate_cost(run.cascade, run.network, **setting.options)
            draw_seconds = SECONDS_PER_DRAW + SECONDS_PER_VERTEX_DRAWN * run.n
            seconds += cost.seconds + draw_seconds * max(1, setting.cascades / CASCADES_PER_DRAW)
            peak = max(peak, cost.bytes)
            if job.bound_iterations and not get_unsupported_reason(setting):
                seconds += estimate_bound_seconds(len(run.cascade), job.bound_iterations)
    except InputError:
        pass  # The trial will be refused too, which takes no time.
    scale = job.setting.n / setting.n
    return CostEstimate(seconds * scale, peak * scale)
