"""The upper bound, from chains that start at the truth.

Given the data, the truth is a draw from the posterior, and so is every later state of a chain that
leaves the posterior invariant. Let f(u, v) be the fraction of the states in which case u is at v.
Its expectation is the posterior probability P(u, v), so by Jensen's inequality

    E[max_v f(u, v)] ≥ max_v P(u, v),

and the right side is the accuracy of the best possible guess. This holds at any chain length.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from diffalign.aligners.upper_bound.likelihood import build_likelihood
from diffalign.aligners.upper_bound.sampler import sample_chain, start_chain
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.compute.threads import ThreadPool, get_default_thread_count
from diffalign.model.simulation import Seed, Simulation, as_generator
from diffalign.options import OPTIONS
from diffalign.validation import InputError, LimitError, check_count

DEFAULT_ITERATIONS = 4000
# By reversibility, two chains from the truth are one chain of twice the length, on two threads.
CHAIN_COUNT = 2
MAX_SAMPLES_PER_CHAIN = 1000
MAX_STORED_VALUES = 2**25
MAX_PROPOSALS = 2e10
PROPOSALS_PER_BATCH = 200_000
SECONDS_PER_PROPOSAL = 4e-7


@dataclass(frozen=True, eq=False, repr=False)
class UpperBound:
    """The expected accuracy of any method's best guesses, at most.

    It bounds a mean over runs, so a method can exceed it on one run by chance.

    Attributes
    ----------
    by_case : numpy.ndarray
        For each cascade position, the bound on the probability that its best guess is right.
    by_depth : numpy.ndarray
        The mean of `by_case` at each depth.
    half_share : float
        `share` after half of the iterations. If it is well above `share`, more iterations would
        lower the bound further.
    iterations : int
        The proposals made for each case, in each chain.
    """

    by_case: np.ndarray
    by_depth: np.ndarray
    half_share: float
    iterations: int

    @property
    def share(self) -> float:
        """The bound as a share of the cascade's cases."""
        return float(self.by_case.mean())

    def __repr__(self) -> str:
        return f"UpperBound({self.share:.1%} of {len(self.by_case):,} cases)"


def estimate_upper_bound(
    run: Simulation,
    *,
    rng: Seed = None,
    iterations: int = DEFAULT_ITERATIONS,
    threads: int | None = None,
    progress: Progress | None = None,
) -> UpperBound:
    """Bound the share of cases whose partner any method can guess, given λ, s and q.

    Parameters
    ----------
    run : Simulation
        A run of the paper's model, with or without `classes` and `horizon`. Its truth is read.
    rng : int or numpy.random.Generator, optional
        The seed of the sampler.
    iterations : int, optional
        Proposals for each case, in each chain. The bound is valid at any value, and tightens as
        it grows. Time is proportional to `iterations` × cases.
    threads : int, optional
        The number of threads. The result does not depend on it.
    progress : callable, optional
        Called with the fraction of the work done. An exception raised in it cancels the run.

    Returns
    -------
    UpperBound
        The bound for the whole cascade, for each depth and for each case.

    Raises
    ------
    InputError
        If an argument is invalid, or `run` is outside the paper's model.
    LimitError
        If `iterations` × cases × 2 is above `MAX_PROPOSALS`.

    Examples
    --------
    >>> from diffalign import simulate
    >>> run = simulate(n=200, lam=2.5, s=0.98, q=0.9, rng=0, min_size=100)
    >>> 0.7 < estimate_upper_bound(run, rng=0, iterations=1000).share < 1
    True
    """
    if reason := get_unsupported_reason(run):
        raise InputError(reason)
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function of the share done, not {progress!r}.")
    iterations = check_count("iterations", iterations, 1)
    threads = OPTIONS["threads"].check(threads) or get_default_thread_count()
    cascade = run.cascade
    if CHAIN_COUNT * iterations * len(cascade) > MAX_PROPOSALS:
        raise LimitError(
            f"iterations is {iterations:,}, and the limit for {len(cascade):,} cases is "
            f"{int(MAX_PROPOSALS / CHAIN_COUNT / len(cascade)):,}. Lower iterations or n."
        )
    samples = draw_samples(run, as_generator(rng), iterations, threads, progress or ignore_progress)
    by_case = _compute_mode_frequencies(samples)
    half_share = _compute_mode_frequencies(samples[:, : (samples.shape[1] + 1) // 2]).mean()
    by_depth = np.bincount(cascade.depth, by_case) / np.diff(cascade.level_start)
    return UpperBound(by_case, by_depth, float(half_share), iterations)


def get_unsupported_reason(run: Simulation) -> str | None:
    """Return a sentence that says why `run` has no upper bound, or None if it has one."""
    if not isinstance(run, Simulation):
        return (
            "The upper bound needs the truth, so run must be the result of simulate, not "
            f"{type(run).__name__}."
        )
    extensions = {
        "a base graph other than erdos-renyi": run.base != "erdos-renyi",
        "delay": run.delay > 0,
        "unreported": run.unreported > 0,
        "max_size": run.max_size is not None,
        "several cascades": run.cascades > 1,
    }
    if used := [name for name, is_used in extensions.items() if is_used]:
        return (
            "The upper bound holds for the paper's model, with or without classes and a horizon. "
            f"This run uses {' and '.join(used)}."
        )
    return None


def estimate_bound_seconds(case_count: int, iterations: int = DEFAULT_ITERATIONS) -> float:
    """Forecast the time of `estimate_upper_bound` on two cores, in seconds."""
    return case_count * iterations * SECONDS_PER_PROPOSAL


def draw_samples(
    run: Simulation, rng: np.random.Generator, iterations: int, threads: int, progress: Progress
) -> np.ndarray:
    """Return evenly spaced states of the chains, with the axes chain, time and case."""
    model, case_count = build_likelihood(run), len(run.cascade)
    memory_limit = max(MAX_STORED_VALUES // (CHAIN_COUNT * case_count), 1)
    sample_count = min(iterations, MAX_SAMPLES_PER_CHAIN, memory_limit)
    samples = np.empty((CHAIN_COUNT, sample_count, case_count), np.int32)
    chains = [start_chain(model, run.partner) for _ in range(CHAIN_COUNT)]
    generators = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=CHAIN_COUNT)]

    interval = iterations * case_count // sample_count
    # A batch is a few short samples, or a part of a long one, so that progress is frequent.
    part_count = -(-interval // PROPOSALS_PER_BATCH)
    bounds = [*range(0, sample_count, max(PROPOSALS_PER_BATCH // interval, 1)), sample_count]
    with ThreadPool(threads) as pool:
        for begin, end in pairwise(bounds):

            def advance_chain(k: int, rows: slice = slice(begin, end)) -> None:
                sample_chain(
                    model, chains[k], generators[k], interval // part_count, samples[k, rows]
                )

            for part in range(part_count):
                progress((begin + part / part_count) / sample_count)
                pool.map(advance_chain, range(CHAIN_COUNT))
    progress(1.0)
    return samples


def _compute_mode_frequencies(samples: np.ndarray) -> np.ndarray:
    """For each case, return the fraction of the samples that have it at its commonest vertex."""
    values = np.sort(samples.reshape(-1, samples.shape[-1]).T)
    longest = np.zeros(len(values))
    for u, row in enumerate(values):
        longest[u] = np.diff(np.flatnonzero(np.diff(row, prepend=-1, append=-1))).max()
    return longest / values.shape[1]
