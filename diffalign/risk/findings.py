"""Compare the releases of a risk report, and select its headline."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from diffalign.compute.progress import Progress, ignore_progress, scale_progress
from diffalign.risk import MATERIAL_DIFFERENCE
from diffalign.risk.columns import SharedColumn, group_rows
from diffalign.risk.measures import AttackSimulation, Risk, tabulate_by_depth
from diffalign.risk.outbreaks import OutbreakModel
from diffalign.risk.preparation import RiskSetup
from diffalign.risk.releases import SHAPE_ALONE, Release, generate_safer_releases
from diffalign.validation import LimitError

MIN_OUTBREAK_COUNT, MIN_CASE_COUNT = 5, 50
REAL_CASCADE = "the cascade given"
_RATE_COLUMNS = [
    f"{name}{suffix}" for name in ("guessed", "identified") for suffix in ("", "_low", "_high")
]


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The measured risks.

    Attributes
    ----------
    model, simulation
        The outbreaks of the riskiest scenario.
    baseline : Risk
        The release without identifying columns, to which `remedies` are applied.
    compared : sequence of Risk
        The candidates for the headline: shape, attributes, both, and the real cascade.
    unpaired_risk : Risk or None
        The risk if the attacker also held the columns that only the cascade has.
    is_size_capped : bool
        Whether outbreaks grow larger than any that could be attacked.
    """

    setup: RiskSetup
    trials: int
    model: OutbreakModel
    simulation: AttackSimulation
    baseline: Risk
    compared: Sequence[Risk]
    unpaired_risk: Risk | None
    is_size_capped: bool
    remedies: Sequence[Risk] = ()

    def with_shape_alone(self, progress: Progress = ignore_progress) -> Self:
        """Return these findings with the tree alone as the first of `compared`."""
        if not self.highest or self.compared[0].release.name == SHAPE_ALONE:
            return self
        release = Release(SHAPE_ALONE, len(self.setup.network), cut=self.setup.full.cut)
        risks = self.simulation.measure_risks([release], progress)
        return replace(self, compared=[*risks, *self.compared])

    def with_remedies(self, progress: Progress = ignore_progress) -> Self:
        """Return these findings with the risk after each remedy."""
        releases = list(generate_safer_releases(self.baseline.release)) if self.highest else []
        return replace(self, remedies=self.simulation.measure_risks(releases, progress))

    @property
    def outbreaks(self) -> int:
        """The number of simulated outbreaks."""
        return len(self.simulation.outbreaks)

    @property
    def case_count(self) -> int:
        """The number of cases in all simulated outbreaks."""
        return sum(len(attack.depth) for attack in self.baseline.attacks)

    @property
    def has_enough_data(self) -> bool:
        """Whether the simulations suffice for an estimate."""
        return self.outbreaks >= MIN_OUTBREAK_COUNT and self.case_count >= MIN_CASE_COUNT

    @property
    def needs_choice(self) -> bool:
        """Whether unpaired columns could raise the risk, and the user has not selected any."""
        if self.setup.inventory.is_explicit or not self.unpaired_risk or not self.outbreaks:
            return False
        return self.unpaired_risk.guessed.value - self._max_risk.guessed.value > MATERIAL_DIFFERENCE

    @property
    def highest(self) -> Risk | None:
        """The riskiest of `compared`, or None if the report has no headline."""
        return self._max_risk if self.has_enough_data and not self.needs_choice else None

    @cached_property
    def _max_risk(self) -> Risk:
        return find_max_risk(self.compared)

    def table(self) -> pd.DataFrame:
        """Return one row per release, or none if the report has no headline."""
        rows = [
            (risk.release.name, risk in self.remedies, *risk.guessed, *risk.identified, risk.wrong,
             risk.worst_outbreak)
            for risk in ([*self.compared, *self.remedies] if self.highest else [])
        ]  # fmt: skip
        names = ["release", "remedy", *_RATE_COLUMNS, "wrong", "worst_outbreak"]
        return pd.DataFrame(rows, columns=names).round(4)

    def by_depth(self) -> pd.DataFrame:
        """Return the shares correct, missing, wrong and guessed right in the riskiest release."""
        return tabulate_by_depth([] if self.needs_choice else self._max_risk.attacks)


def find_max_risk(risks: Sequence[Risk]) -> Risk:
    """Return the risk with the highest share guessed right, since an attacker can ignore data."""
    return max(risks, key=lambda risk: risk.guessed.value if risk.attacks else -1)


def measure_findings(
    setup: RiskSetup, trials: int, rng: np.random.Generator, progress: Progress
) -> Findings:
    """Attack `trials` outbreaks in each scenario, and return the findings of the riskiest."""
    full = setup.full
    ordinary = {name: column for name, column in full.columns.items() if not column.is_identifying}
    name = "both" if ordinary else "shape and dates" if full.dates else SHAPE_ALONE
    release = replace(full, name=name, columns=ordinary)
    model, simulation, baseline = _find_riskiest_scenario(
        setup, release, trials, rng, scale_progress(progress, 0, 0.6)
    )

    compared = [baseline]
    if ordinary:
        rows_only = Release("attributes alone", full.person_count, ordinary, cut=1)
        compared = [*simulation.measure_risks([rows_only], ignore_progress), baseline]
    if identifying := [name for name in full.columns if name not in ordinary]:
        complete = replace(full, name=f"with {', '.join(identifying)} too")
        compared += simulation.measure_risks([complete], scale_progress(progress, 0.6, 0.7))

    # The risk grows with the tree, so a default size must not determine the headline.
    is_size_capped = False
    is_truncated = any(outbreak.is_truncated for outbreak in simulation.outbreaks)
    if setup.whole_model and is_truncated and not _is_saturated(baseline):
        whole = setup.draw_simulation(
            replace(setup.whole_model, scenario=model.scenario), trials, rng
        )
        whole_release = replace(release, name=f"{name}, for whole outbreaks")
        is_size_capped = True
        if len(whole.outbreaks) == trials:
            with suppress(LimitError):
                compared += whole.measure_risks([whole_release], scale_progress(progress, 0.7, 1))
                is_size_capped = False

    unpaired_risk = None
    if setup.inventory.cascade_only:
        imputed = _add_unpaired_columns(setup, rng)
        (unpaired_risk,) = simulation.measure_risks([imputed], scale_progress(progress, 0.7, 1))
    if setup.exposure:
        compared.append(Risk(replace(full, name=REAL_CASCADE), [setup.exposure.attack], True))
    return Findings(
        setup, trials, model, simulation, baseline, compared, unpaired_risk, is_size_capped
    )


def _find_riskiest_scenario(
    setup: RiskSetup, release: Release, trials: int, rng: np.random.Generator, progress: Progress
) -> tuple[OutbreakModel, AttackSimulation, Risk]:
    results, count = [], len(setup.scenarios)
    for index, scenario in enumerate(setup.scenarios):
        model = replace(setup.model, scenario=scenario)
        simulation = setup.draw_simulation(model, trials, rng)
        stage = scale_progress(progress, index / count, (index + 1) / count)
        (risk,) = simulation.measure_risks([release], stage)
        results.append((model, simulation, risk))
        if len(risk.attacks) == trials and _is_saturated(risk):
            break
    # A scenario in which outbreaks rarely take off must not displace one with an estimate.
    return max(
        results,
        key=lambda result: (
            min(len(result[2].attacks), MIN_OUTBREAK_COUNT),
            np.mean(result[2].shares or [0]),
        ),
    )


def _is_saturated(risk: Risk) -> bool:
    """Return whether no further input could raise `risk` materially."""
    return risk.guessed.value >= 1 - MATERIAL_DIFFERENCE


def _add_unpaired_columns(setup: RiskSetup, rng: np.random.Generator) -> Release:
    """Return `setup.full` plus the cascade's unpaired columns, resampled for every person."""
    cascade, names = setup.cascade, setup.inventory.cascade_only
    assert cascade is not None
    group = group_rows((cascade.attributes[name] for name in names), len(cascade))
    column = SharedColumn("", rng.choice(group, len(setup.network)), group)
    return replace(setup.full, columns={**setup.full.columns, "": column})
