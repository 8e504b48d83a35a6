"""Find the most informative candidate whose risk has an upper confidence limit under `max_risk`.

Candidates are screened on a few outbreaks. The best one is then verified on new outbreaks, so that
its interval is free of the selection bias of the search.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from diffalign.compute.progress import Progress
from diffalign.experiments.statistics.intervals import UPPER_TAIL, Rate
from diffalign.risk import DEFAULT_TRIALS
from diffalign.risk.candidates import Lattice
from diffalign.risk.measures import AttackSimulation, compute_gaffke_interval
from diffalign.risk.published import Publisher
from diffalign.risk.scenarios import EQUAL_CONTACTS, Scenario

SCREENING_TRIALS, SCREENING_BATCH_SIZE = 4, 2
# The search stops improving on a candidate that passed once it has attacked this many.
MAX_SCREENED_COUNT = 40
# Each verification can pass a candidate over the limit with probability 1 − UPPER_TAIL.
MAX_VERIFICATION_COUNT = 3
# Screening passes a candidate if a budget of outbreaks between these bounds would verify it.
MIN_TRIAL_BUDGET, MAX_TRIAL_BUDGET = 48, 2000


@dataclass
class Evaluation:
    """What is known of one candidate.

    Attributes
    ----------
    shares : dict of Scenario to list of float
        The share guessed right in each screening outbreak.
    row_risks : dict of Scenario to float
        The expected share guessed right in the real rows.
    verified : Rate or None
        The share in `trial_count` new outbreaks of `scenario`.
    """

    shares: dict[Scenario, list[float]] = field(default_factory=dict)
    row_risks: dict[Scenario, float] = field(default_factory=dict)
    verified: Rate | None = None
    trial_count: int = 0
    scenario: Scenario = EQUAL_CONTACTS

    @property
    def risk(self) -> float:
        """The highest estimate of the share guessed right."""
        simulated = [float(np.mean(shares)) for shares in self.shares.values() if shares]
        verified = [self.verified.value] if self.verified else []
        return max([*(verified or simulated), *self.row_risks.values()])


def count_required_trials(risk: float, max_risk: float) -> float:
    """Return how many outbreaks, each with the share `risk`, give an upper limit of `max_risk`."""
    if max_risk >= 1:
        return 0
    if risk >= max_risk:
        return math.inf
    return math.ceil(math.log(1 - UPPER_TAIL) / math.log((1 - max_risk) / (1 - risk)))


class ReleaseSearch:
    """One search of `lattice`. `evaluations` holds each attacked candidate by index."""

    def __init__(
        self,
        publisher: Publisher,
        lattice: Lattice,
        max_risk: float,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.publisher, self.lattice, self.max_risk = publisher, lattice, max_risk
        self.evaluations: dict[int, Evaluation] = {}
        self.is_exhaustive = True
        self._rng, self._progress, self._fraction = rng, progress, 0.0
        budget = max(count_required_trials(max_risk / 2, max_risk), MIN_TRIAL_BUDGET)
        self._trial_budget = int(min(budget, MAX_TRIAL_BUDGET))
        # Above this share, the budget would not bring the upper limit under `max_risk`.
        self._screening_limit = 1 - (1 - max_risk) / (1 - UPPER_TAIL) ** (1 / self._trial_budget)
        if len(lattice.kept) == 1:
            self._screening_limit = max_risk
        setup = publisher.setup
        simulations = {
            scenario: self._draw_simulation(scenario, SCREENING_TRIALS)
            for scenario in setup.scenarios
        }
        # A scenario in which outbreaks do not take off is tested only on the real rows.
        self.simulations: dict[Scenario, AttackSimulation] = {
            scenario: simulation
            for scenario, simulation in simulations.items()
            if len(simulation.outbreaks) == SCREENING_TRIALS
        }

    @property
    def is_verifiable(self) -> bool:
        """Whether even a release with no risk could be verified within the trial budget."""
        return count_required_trials(0, self.max_risk) <= MAX_TRIAL_BUDGET

    def find_release(self) -> int | None:
        """Return the index of the best candidate that passed verification, or None."""
        if not self.simulations or not self.is_verifiable:
            return None
        scenarios = self.publisher.setup.scenarios
        active, is_excluded = scenarios[:1], np.zeros(len(self.lattice.kept), bool)
        verification_count = 0
        while verification_count < MAX_VERIFICATION_COUNT:
            if (index := self._find_best_candidate(active, is_excluded)) is None:
                return None
            # Searching under every scenario is slow, so one joins only when it rejects a finalist.
            if failed := next((s for s in scenarios if not self._screen(index, s)), None):
                active = [failed, *active]
                continue
            if self._verify(index):
                return index
            verification_count += 1
            is_excluded |= self.lattice.select_more_detailed(index)
            self._screening_limit *= 0.75
        return None

    def _find_best_candidate(self, active: list[Scenario], is_excluded: np.ndarray) -> int | None:
        """Return the first candidate that passes screening, assuming that detail only adds risk."""
        is_open, best, quantile = ~is_excluded, None, 0.0
        while len(candidates := np.flatnonzero(is_open)):
            if best is not None and len(self.evaluations) >= MAX_SCREENED_COUNT:
                self.is_exhaustive = False
                break
            index = int(candidates[math.ceil(quantile * (len(candidates) - 1))])
            if all(self._screen(index, scenario) for scenario in active):
                best, quantile = index, 0.5
                is_open[index:] = False
            else:
                # A less detailed candidate is likelier to pass, and excludes more if it fails.
                quantile = (1 + quantile) / 2
                is_open &= ~self.lattice.select_more_detailed(index)
        return best

    def _screen(self, index: int, scenario: Scenario) -> bool:
        """Return whether candidate `index` is low enough, in the real rows and in simulations."""
        evaluation = self.evaluations.setdefault(index, Evaluation())
        remedies = self.lattice.get_remedies(index)
        if scenario not in evaluation.row_risks:
            risk = self.publisher.attack_rows(remedies, [scenario], self._report_progress)
            evaluation.row_risks[scenario] = risk
            self._fraction += 0.04 * max(0.5 - self._fraction, 0)
        if evaluation.row_risks[scenario] > self.max_risk:
            return False
        if (simulation := self.simulations.get(scenario)) is None:
            return True
        shares = evaluation.shares.setdefault(scenario, [])
        max_total = self._screening_limit * SCREENING_TRIALS
        while len(shares) < SCREENING_TRIALS and sum(shares) <= max_total:
            batch = simulation.outbreaks[len(shares) : len(shares) + SCREENING_BATCH_SIZE]
            shares += self._measure_shares(index, replace(simulation, outbreaks=batch))
        return sum(shares) <= max_total

    def _verify(self, index: int) -> bool:
        """Attack new outbreaks of the riskiest scenario. Their number is fixed in advance."""
        evaluation = self.evaluations[index]
        scenario = max(evaluation.shares, key=lambda scenario: sum(evaluation.shares[scenario]))
        screened = evaluation.shares[scenario]
        # The margin is two standard errors, since the screening mean is noisy and was selected.
        expected = np.mean(screened) + 2 * np.std(screened, ddof=1) / math.sqrt(len(screened))
        required = count_required_trials(float(expected), self.max_risk)
        # The formula has no slack, so a candidate with exactly `expected` would fail half the time.
        trial_count = int(np.clip(1.1 * required, DEFAULT_TRIALS, 1.5 * self._trial_budget))
        shares: list[float] = []
        begin = self._fraction
        while len(shares) < trial_count:
            batch_size = min(DEFAULT_TRIALS, trial_count - len(shares))
            simulation = self._draw_simulation(scenario, batch_size)
            self._fraction = begin + 0.95 * (1 - begin) * len(shares) / trial_count
            step = 0.95 * (1 - begin) * batch_size / trial_count
            shares += self._measure_shares(index, simulation, step)
            # Stopping early can only reject a candidate, so it leaves the upper limit valid.
            if len(simulation.outbreaks) < batch_size or np.mean(shares) > self.max_risk:
                break
        self._fraction += step
        if shares:
            evaluation.verified = compute_gaffke_interval(shares)
        evaluation.trial_count, evaluation.scenario = len(shares), scenario
        rate = evaluation.verified
        return len(shares) == trial_count and rate is not None and rate.high <= self.max_risk

    def _draw_simulation(self, scenario: Scenario, count: int) -> AttackSimulation:
        setup = self.publisher.setup
        return setup.draw_simulation(replace(setup.model, scenario=scenario), count, self._rng)

    def _measure_shares(
        self, index: int, simulation: AttackSimulation, progress_step: float = 0
    ) -> list[float]:
        release = self.publisher.build_release(self.lattice.get_remedies(index))
        (risk,) = simulation.measure_risks(
            [release], lambda done: self._progress(self._fraction + progress_step * done)
        )
        return risk.shares

    def _report_progress(self, _: float) -> None:
        self._progress(self._fraction)
