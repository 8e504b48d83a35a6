"""Select and compute the lesson's runs within a time budget.

The selection uses cost estimates, not measured time, so it is deterministic.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from diffalign import theory
from diffalign.aligners.api import estimate_cost
from diffalign.aligners.methods import FINITE_SIZE, POSTERIOR, PUBLISHED, as_method
from diffalign.compute.progress import Progress, scale_progress
from diffalign.experiments.scrub import Scrub, list_scrub_values, scrub
from diffalign.experiments.trials import Setting, generate_draws
from diffalign.validation import InputError, LimitError

SLIDER_PARAMETERS = ("n", "lam", "s", "q", "l", "d_max")
CLASS_COUNTS = (1, 2, 4, 8, 16, 32)
FIGURE_3: dict[str, Any] = {name: theory.FIGURE_3[name] for name in ("lam", "s", "q")}
SIZES = (20_000, 10_000, 5000, 2000, 1000, 500, 200, 100)
SECONDS_PER_SLIDER = 2.2
# n is lowered until a slider fits this many runs at its initial value into its budget.
MIN_STOP_COUNT = 4
# The cost of a run's figure, and of sampling one edge of its networks.
SECONDS_PER_FIGURE, SECONDS_PER_EDGE = 0.01, 3e-7


@dataclass(frozen=True)
class LessonRuns:
    """`classes` has the posterior at the lesson's λ, s and q, and then at those of Fig. 3."""

    sliders: Mapping[str, Scrub]
    published: Scrub
    classes: Sequence[Scrub]


def compute_lesson_runs(requested: Setting, seed: int, progress: Progress) -> LessonRuns:
    """Return the runs for every slider. Raise `LimitError` if no n fits the budget."""
    # A method without the criteria ignores l and d_max.
    method = requested.method if as_method(requested.method).uses_criteria else FINITE_SIZE.name
    setting = _limit_network_size(replace(requested, method=method), MIN_STOP_COUNT, seed)
    starts = [
        *((setting, name) for name in SLIDER_PARAMETERS),
        (_get_published_setting(setting), "l"),
    ]
    plans = [(start, name, _select_slider_values(start, name, seed)) for start, name in starts]

    posterior, classes = replace(setting, method=POSTERIOR.name), {*CLASS_COUNTS, setting.classes}
    shared = {name: getattr(posterior, name) for name in ("method", "l", "d_max", "error_rate")}
    figure_3 = Setting(n=max(setting.n, SIZES[-1]), **FIGURE_3, **shared)
    for start in dict.fromkeys([posterior, figure_3]):
        n = _limit_network_size(replace(start, classes=1), len(classes), seed).n
        plans.append((replace(start, n=n), "classes", sorted(classes)))

    scrubs = []
    for index, (start, name, values) in enumerate(plans):
        scrub_progress = scale_progress(progress, index / len(plans), (index + 1) / len(plans))
        scrubs.append(scrub(start, name, seed, values=values, progress=scrub_progress))
    published, *by_classes = scrubs[len(SLIDER_PARAMETERS) :]
    return LessonRuns(dict(zip(SLIDER_PARAMETERS, scrubs, strict=False)), published, by_classes)


def _get_published_setting(setting: Setting) -> Setting:
    return replace(
        setting, method=PUBLISHED.name, l=theory.paper_l(setting.n), log_threshold=None,
        criteria=Setting.criteria,
    )  # fmt: skip


def _limit_network_size(setting: Setting, stops: int, seed: int) -> Setting:
    """Return `setting`, with n lowered until `stops` runs fit `SECONDS_PER_SLIDER`."""
    for n in [setting.n] * (setting.n <= SIZES[0]) + [n for n in SIZES if n < setting.n]:
        if _estimate_seconds(replace(setting, n=n), seed) * stops <= SECONDS_PER_SLIDER:
            return replace(setting, n=n)
    raise LimitError(
        f"A lesson needs about a hundred quick runs, and {setting.method} is too slow here even at "
        f"n = {n}. Lower lam or l."
    )


def _select_slider_values(setting: Setting, parameter: str, seed: int) -> list[float]:
    """Return the scrub values that fit the budget, always including the initial value."""
    values, initial_value = list_scrub_values(setting, parameter), getattr(setting, parameter)
    cost = []
    for value in values:
        override: dict[str, Any] = {parameter: value}
        try:
            cost.append(_estimate_seconds(replace(setting, **override), seed))
        except InputError:  # For example, lam / s exceeds n − 1.
            cost.append(math.inf)
    kept = list(range(len(values)))

    def compute_cost_per_gap(index: int) -> float:
        """Return a stop's cost divided by the gap that its removal would leave."""
        before, stop, after = [-2, *kept, len(values) + 1][index : index + 3]
        return -1 if values[stop] == initial_value else cost[stop] / (after - before)

    while len(kept) > 1 and sum(cost[stop] for stop in kept) > SECONDS_PER_SLIDER:
        del kept[max(range(len(kept)), key=compute_cost_per_gap)]
    return [values[stop] for stop in kept]


@lru_cache(maxsize=256)
def _estimate_seconds(setting: Setting, seed: int) -> float:
    try:
        *_, run = generate_draws(setting, seed)
        align_seconds = estimate_cost(run.cascade, run.network, **setting.options).seconds
    except LimitError:
        return math.inf
    return align_seconds + SECONDS_PER_FIGURE + SECONDS_PER_EDGE * setting.n * setting.lam
