"""Measure the tree test and Algorithm 2 on ideal Galton–Watson pairs.

The cost of one pair grows like (λ·λq)^depth, so the sample size is chosen to fit `TARGET_SECONDS`.
Batches are seeded and cached, so changing the threshold reuses the samples.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from diffalign.aligners.ratio import log_likelihood_ratios
from diffalign.aligners.tree_pairs import roots_matched
from diffalign.compute.progress import Progress, ignore_progress, scale_progress
from diffalign.experiments.statistics.intervals import Rate, compute_wilson_interval
from diffalign.experiments.trials import build_rate_columns
from diffalign.model.galton_watson import MAX_DEPTH, TreePairs, compute_expected_size, draw_pairs
from diffalign.options import check_model
from diffalign.theory import DEFAULT_EPS, depth_bounds, p_sequence
from diffalign.validation import LimitError, check_count

MIN_PAIRS = 100
MAX_PAIRS = 2000
BATCH_SECONDS = 0.1
TARGET_SECONDS = 0.4
MAX_SECONDS_PER_PAIR = 0.04
SECONDS_PER_SUM = 1e-7
SECONDS_PER_STEP = 3e-9
SECONDS_PER_VERTEX = 2e-7


def estimate_seconds_per_pair(lam: float, q: float, depth: int) -> float:
    """Estimate the time to draw and compare two trees. The last two levels need few sums."""
    sums = compute_expected_size(lam * lam * q, max(depth - 2, 0))
    vertices = compute_expected_size(lam * q, depth) + compute_expected_size(lam, depth)
    return (
        SECONDS_PER_SUM + SECONDS_PER_STEP * _estimate_steps_per_sum(lam, q)
    ) * sums + SECONDS_PER_VERTEX * vertices


def _estimate_steps_per_sum(lam: float, q: float) -> float:
    """An exact sum iterates over subsets of the smaller child set, so high degrees dominate."""
    child_count = np.arange(100)
    left, right = (
        child_count * np.exp(xlogy(child_count, mean) - mean - gammaln(child_count + 1))
        for mean in (lam * q, lam)
    )
    return float(left @ 2.0 ** np.minimum.outer(child_count, child_count) @ right)


def find_feasible_l(lam: float, q: float, l: int, climb: int | None = None) -> int:
    """Return the largest l, up to `l`, whose cost is within `MAX_SECONDS_PER_PAIR`.

    The cost is that of the tree test, or of Algorithm 2 if `climb` is given.
    """
    depth_offset = -1 if climb is None else climb
    return next(
        (
            k
            for k in range(l, 1, -1)
            if estimate_seconds_per_pair(lam, q, k + depth_offset) <= MAX_SECONDS_PER_PAIR
        ),
        1,
    )


def find_feasible_climb(lam: float, q: float, climb: int) -> int:
    """Return the largest climb, up to `climb`, at which Algorithm 2 is feasible with l = 2."""
    return next((d for d in range(climb, 0, -1) if find_feasible_l(lam, q, 2, d) == 2), 0)


def draw_example_pairs(
    lam: float,
    s: float,
    q: float,
    l: int,
    log_threshold: float,
    *,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> list[tuple[TreePairs, float, bool]]:
    """Return (pair, log L, passes) for one correlated pair and one independent pair."""
    examples = []
    for correlated in (True, False):
        pair = draw_pairs(lam, s, q, l - 1, correlated=correlated, rng=(seed, correlated))
        log_ratio = log_likelihood_ratios(
            pair.tree, pair.other, lam, s, q, l - 1, progress=progress
        )
        examples.append((pair, float(log_ratio[0]), bool(log_ratio[0] > log_threshold)))
    return examples


def sample_log_ratios(
    lam: float,
    s: float,
    q: float,
    depth: int,
    *,
    correlated: bool = True,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> np.ndarray:
    """Return log L at `depth` for between `MIN_PAIRS` and `MAX_PAIRS` pairs of trees."""
    lam, s, q = check_model(lam, s, q)

    def batch(count: int, number: int) -> np.ndarray:
        return _sample_ratio_batch(lam, s, q, depth, correlated, count, (seed, number))

    return _run_batches(batch, lam, q, depth, progress)


def compute_pass_rate(log_ratios: np.ndarray, log_threshold: float) -> Rate:
    return compute_wilson_interval(int((log_ratios > log_threshold).sum()), len(log_ratios))


def measured_power(
    lam: float,
    s: float,
    q: float,
    l: int,
    log_threshold: float,
    *,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> Rate:
    """Measure how often a correlated pair passes the criteria's test, which has depth l − 1.

    Parameters
    ----------
    lam, s, q : the model's parameters.
    l, log_threshold : the test's depth and the log of its threshold.
    seed : selects the sample of pairs.
    progress : called with the completed fraction.

    Returns
    -------
    Rate
        The power and its 95% interval. Pass `value` to `theory.p_sequence` as `power`.

    Raises
    ------
    LimitError
        If trees of this depth are too large to sample.
    """
    depth = check_count("l", l, 1) - 1
    sample = sample_log_ratios(lam, s, q, depth, seed=seed, progress=progress)
    return compute_pass_rate(sample, log_threshold)


def power_by_depth(
    lam: float,
    s: float,
    q: float,
    l: int,
    log_threshold: float | Callable[[int], float],
    *,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> pd.DataFrame:
    """Measure the pass rates of correlated and independent pairs at depths 0 … l − 1.

    Parameters
    ----------
    lam, s, q, l, seed, progress : as for `measured_power`.
    log_threshold : a number, or a function of l such as the paper's threshold.

    Returns
    -------
    pandas.DataFrame
        depth, log_threshold, pairs, power and false_alarm. Each rate has a `_low` and a `_high`.

    Raises
    ------
    LimitError
        If trees of depth l − 1 are too large to sample.
    """
    rows = []
    for depth in range(l):
        threshold = log_threshold(depth + 1) if callable(log_threshold) else log_threshold
        row: dict[str, float] = {"depth": depth, "log_threshold": threshold}
        for kind_index, name in enumerate(("power", "false_alarm")):
            done = 2 * depth + kind_index
            sample = sample_log_ratios(
                lam, s, q, depth, correlated=name == "power", seed=seed,
                progress=scale_progress(progress, done / (2 * l), (done + 1) / (2 * l)),
            )  # fmt: skip
            row |= {
                "pairs": len(sample),
                **build_rate_columns(name, compute_pass_rate(sample, threshold)),
            }
        rows.append(row)
    return pd.DataFrame(rows)


def chance_candidates(n: int, lam: float, q: float, false_alarm: float) -> float:
    """Compute the expected number of false ways for one cascade vertex to meet Criterion 1.

    On ideal trees, each of n network vertices has (λq)³/3! triples of children, times λ³ ordered
    triples of neighbours. The three tests share no subtree, so they are independent.

    Parameters
    ----------
    n, lam, q : the model's parameters.
    false_alarm : the probability that an independent pair passes the test.

    Returns
    -------
    float
    """
    return n * (lam * q * lam * false_alarm) ** 3 / 6


def compute_supported_bounds(
    powers: pd.DataFrame,
    n: int,
    lam: float,
    s: float,
    q: float,
    d_max: int,
    eps: float = DEFAULT_EPS,
) -> pd.DataFrame:
    """Return the theorem's `bound` by depth, and the bound `supported` by each l in `powers`.

    A vertex with a false candidate is not correct, so the bound at the measured power is reduced
    by `chance_candidates`, an upper bound on the probability of one under Criterion 1.
    """
    bound = depth_bounds(n, lam, s, q, d_max, eps)
    tables = []
    for row in powers.itertuples():
        rates = {
            "supported": (row.power, row.false_alarm),
            "supported_low": (row.power_low, row.false_alarm_high),
            "supported_high": (row.power_high, row.false_alarm_low),
        }
        curves = {
            name: np.maximum(
                depth_bounds(n, lam, s, q, d_max, power=power)
                - chance_candidates(n, lam, q, false_alarm),
                0,
            )
            for name, (power, false_alarm) in rates.items()
        }
        tables.append(
            pd.DataFrame({"l": row.depth + 1, "depth": range(d_max + 1), "bound": bound, **curves})
        )
    return pd.concat(tables, ignore_index=True)


def compute_roc_curve(correlated: np.ndarray, independent: np.ndarray) -> pd.DataFrame:
    """Return the power and the false alarm rate at every threshold that changes either."""
    thresholds = np.unique(np.concatenate([correlated, independent]))
    table = {"log_threshold": np.append(-np.inf, thresholds)}
    for name, sample in {"power": correlated, "false_alarm": independent}.items():
        failing = np.searchsorted(np.sort(sample), thresholds, side="right")
        table[name] = 1 - np.append(0, failing) / len(sample)
    return pd.DataFrame(table)


def measure_root_success(
    lam: float,
    s: float,
    q: float,
    l: int,
    log_threshold: float,
    climb: int,
    *,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> pd.DataFrame:
    """Measure how often Algorithm 2 matches the roots from d = 0 … `climb` (Lemma 8).

    The columns are d, pairs, success (correlated pairs) and false_match (independent pairs) with
    their intervals, p_d, and p_d_measured, which is p_d at the measured power of this test.
    """
    if (
        estimate_seconds_per_pair(lam, q, check_count("climb", climb, 0, MAX_DEPTH) + l)
        > MAX_SECONDS_PER_PAIR
    ):
        raise LimitError(f"Ideal trees of depth {climb + l} are too large here. Lower l or climb.")
    power = measured_power(lam, s, q, l, log_threshold, seed=seed).value
    rows = []
    for d in range(climb + 1):
        row: dict[str, float] = {"d": d}
        for kind_index, name in enumerate(("success", "false_match")):

            def batch(
                count: int, number: int, d: int = d, correlated_pair: bool = kind_index == 0
            ) -> np.ndarray:
                return _sample_match_batch(
                    lam, s, q, l, d, log_threshold, correlated_pair, count, (seed, number)
                )

            done, steps = 2 * d + kind_index, 2 * climb + 2
            stage = scale_progress(progress, done / steps, (done + 1) / steps)
            is_matched = _run_batches(batch, lam, q, d + l, stage)
            row |= {
                "pairs": len(is_matched),
                **build_rate_columns(
                    name, compute_wilson_interval(is_matched.sum(), len(is_matched))
                ),
            }
        rows.append(row)
    return pd.DataFrame(rows).assign(
        p_d=p_sequence(lam, s, q, length=climb + 1),
        p_d_measured=p_sequence(lam, s, q, length=climb + 1, power=power),
    )


def _run_batches(
    batch: Callable[[int, int], np.ndarray], lam: float, q: float, depth: int, progress: Progress
) -> np.ndarray:
    seconds = estimate_seconds_per_pair(lam, q, check_count("depth", depth, 0, MAX_DEPTH))
    if seconds > MAX_SECONDS_PER_PAIR:
        raise LimitError(
            f"Ideal trees of depth {depth} are too large to sample at lam = {lam:g}. "
            f"Lower l to {find_feasible_l(lam, q, depth)}, or lower lam."
        )
    pairs = int(np.clip(TARGET_SECONDS / seconds, MIN_PAIRS, MAX_PAIRS))
    size = int(np.clip(BATCH_SECONDS / seconds, 4, pairs))
    parts = []
    for number, start in enumerate(range(0, pairs, size)):
        parts.append(batch(min(size, pairs - start), number))
        progress(min((start + size) / pairs, 1))
    return np.concatenate(parts)


@lru_cache(maxsize=2048)
def _sample_ratio_batch(
    lam: float, s: float, q: float, depth: int, correlated: bool, count: int, seed: tuple[int, int]
) -> np.ndarray:
    pairs = draw_pairs(lam, s, q, depth, count, correlated=correlated, rng=(*seed, correlated))
    return log_likelihood_ratios(pairs.tree, pairs.other, lam, s, q, depth)


@lru_cache(maxsize=2048)
def _sample_match_batch(
    lam: float, s: float, q: float, l: int, d: int, log_threshold: float,
    correlated: bool, count: int, seed: tuple[int, int],
) -> np.ndarray:  # fmt: skip
    pairs = draw_pairs(lam, s, q, d + l, count, correlated=correlated, rng=(*seed, correlated))
    return roots_matched(pairs.tree, pairs.other, lam, s, q, l=l, d=d, log_threshold=log_threshold)
