"""Run the attacks on a release, and summarise them with the outbreak as the sampling unit."""

from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from threading import Event

import numpy as np
import pandas as pd

from diffalign.compute.progress import Progress
from diffalign.experiments.statistics.intervals import UPPER_TAIL, Rate, compute_wilson_interval
from diffalign.formatting import format_percent
from diffalign.risk.attack import Attack, Attacker
from diffalign.risk.outbreaks import DrawnOutbreak
from diffalign.risk.releases import Release

BOOTSTRAP_DRAWS = 4000
# Up to this many edges and contacts, attacks run concurrently. Above it they would need too much
# memory together, so one attack at a time uses all threads.
MAX_CONCURRENT_NETWORK_SIZE = 500_000
POLL_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class Risk:
    """The attacks on one release: one for each outbreak, or one on the real cascade (`is_real`)."""

    release: Release
    attacks: Sequence[Attack]
    is_real: bool = False

    @cached_property
    def guessed(self) -> Rate:
        """The share of cases whose best guess is correct."""
        return self._estimate_rate([attack.guessed for attack in self.attacks])

    @cached_property
    def identified(self) -> Rate:
        """The share of cases whose best guess is correct and accepted."""
        return self._estimate_rate([attack.identified for attack in self.attacks])

    @property
    def wrong(self) -> float:
        """The share of cases whose best guess is accepted but incorrect."""
        return float(np.mean([attack.wrong.mean() for attack in self.attacks]))

    @property
    def shares(self) -> list[float]:
        """The share guessed right in each outbreak."""
        return [float(attack.guessed.mean()) for attack in self.attacks]

    @property
    def worst_outbreak(self) -> float:
        """The highest of `shares`."""
        return max(self.shares)

    def _estimate_rate(self, outcomes: list[np.ndarray]) -> Rate:
        if self.is_real:
            return compute_wilson_interval(float(outcomes[0].sum()), len(outcomes[0]))
        return compute_gaffke_interval([float(outcome.mean()) for outcome in outcomes])


def tabulate_by_depth(attacks: Sequence[Attack]) -> pd.DataFrame:
    """Return the number of cases at each depth, and the share of each outcome among them."""
    depth, guessed, correct, wrong = (
        np.concatenate([np.empty(0, int), *(getattr(attack, name) for attack in attacks)])
        for name in ("depth", "guessed", "identified", "wrong")
    )
    counts = np.bincount(depth)
    outcomes = {"correct": correct, "missing": 1 - correct - wrong, "wrong": wrong}
    shares = {
        name: np.bincount(depth, outcome) / counts
        for name, outcome in (outcomes | {"guessed": guessed}).items()
    }
    return pd.DataFrame({"depth": np.arange(len(counts)), "vertices": counts, **shares})


@dataclass(frozen=True, eq=False)
class AttackSimulation:
    """Attacks every release on the same outbreaks, so that comparisons are paired."""

    outbreaks: Sequence[DrawnOutbreak]
    attacker: Attacker
    threads: int

    def measure_risks(self, releases: Sequence[Release], progress: Progress) -> list[Risk]:
        """Return the risk of each release. The result does not depend on `threads`."""
        jobs = list(product(releases, self.outbreaks))
        attacks, count = self._run_attacks(jobs, progress) if jobs else [], len(self.outbreaks)
        return [
            Risk(release, attacks[index * count : (index + 1) * count])
            for index, release in enumerate(releases)
        ]

    def _run_attacks(
        self, jobs: list[tuple[Release, DrawnOutbreak]], progress: Progress
    ) -> list[Attack]:
        network = self.outbreaks[0].network
        is_small = network.edge_count + len(network.contacts or ()) <= MAX_CONCURRENT_NETWORK_SIZE
        worker_count = min(self.threads, len(jobs)) if is_small else 1
        fractions, cancelled = np.zeros(len(jobs)), Event()

        def run_attack(index: int) -> Attack:
            def record_progress(fraction: float) -> None:
                if cancelled.is_set():
                    raise CancelledError
                fractions[index] = fraction

            release, outbreak = jobs[index]
            record_progress(0)
            threads = self.threads // worker_count
            attack = self.attacker.attack(outbreak, release, threads, record_progress)
            record_progress(1)
            return attack

        # `progress` must run on the caller's thread, where an exception in it cancels the workers.
        with ThreadPoolExecutor(worker_count) as executor:
            try:
                attacks = []
                for future in [executor.submit(run_attack, index) for index in range(len(jobs))]:
                    while wait([future], POLL_INTERVAL_SECONDS).not_done:
                        progress(float(fractions.mean()))
                    attacks.append(future.result())
                    progress(float(fractions.mean()))
                return attacks
            finally:
                cancelled.set()


def compute_gaffke_interval(shares: Sequence[float]) -> Rate:
    """Return the mean of one share per outbreak, with a 95% interval (Gaffke's bound).

    A tree tends to be matched entirely or not at all, so outbreaks that agree closely do not
    exclude a rare one that is fully identified. Each limit is therefore a Bayesian bootstrap with
    one more outbreak, at 0 or at 1. If all shares are 0 or 1, it is the Clopper–Pearson interval.
    """
    weights = np.random.default_rng(0).dirichlet(np.ones(len(shares) + 1), BOOTSTRAP_DRAWS)
    low = np.quantile(weights @ [*shares, 0], 1 - UPPER_TAIL)
    high = np.quantile(weights @ [*shares, 1], UPPER_TAIL)
    mean = float(np.mean(shares))
    return Rate(mean, min(float(low), mean), float(np.clip(high, mean, 1)))


def format_rate(rate: Rate) -> str:
    """Return, for example, "13% (9 to 36%)"."""
    return f"{format_percent(rate.value)} ({format_interval(rate)})"


def format_interval(rate: Rate) -> str:
    """Return, for example, "9 to 36%"."""
    return f"{100 * rate.low:.0f} to {rate.high:.0%}"
