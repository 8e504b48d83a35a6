"""Attack a real cascade. It has no truth, so the attacker's probabilities stand in for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from diffalign.aligners.api import align
from diffalign.aligners.inputs.observations import Attribute
from diffalign.aligners.posterior.result import PosteriorAlignment
from diffalign.compute.progress import Progress, scale_progress
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.risk import MATERIAL_DIFFERENCE
from diffalign.risk.attack import Attack
from diffalign.risk.scenarios import Scenario

# Shared ids denote the same people if at least this share of the links between them are edges.
MIN_CONFIRMED_LINK_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Exposure:
    """The attacker's result on a real cascade."""

    result: PosteriorAlignment

    @cached_property
    def match_counts(self) -> np.ndarray:
        """By case, the number of people who have every value of its row."""
        problem = self.result.problem
        counts = len(problem.cascade), len(problem.network)
        return _count_matching_people(problem.observed.attributes, *counts)

    @cached_property
    def id_partner(self) -> np.ndarray:
        """By case, the network position with the same id, or −1."""
        position = {str(label): v for v, label in enumerate(self.result.network.labels)}
        return np.array([position.get(str(label), -1) for label in self.result.cascade.labels])

    @cached_property
    def has_real_ids(self) -> bool:
        """Whether the links show that a shared id denotes the same person in both files."""
        network, ends = self.result.network, self.id_partner[self.result.cascade.links]
        ends = ends[(ends >= 0).all(axis=1)]
        if not len(ends):
            return False
        edge_share = network.to_scipy()[ends[:, 0], ends[:, 1]].mean()
        density = network.mean_degree / len(network)
        return bool(edge_share - density >= MIN_CONFIRMED_LINK_SHARE * (1 - density))

    @cached_property
    def attack(self) -> Attack:
        """The expected outcomes, from the best of the posterior, a row lookup and the ids."""
        lookup = (self.match_counts > 0) / np.maximum(self.match_counts, 1)
        is_certain = (self.match_counts == 1) | ((self.id_partner >= 0) & self.has_real_ids)
        guessed = np.where(is_certain, 1, np.maximum(self.result.probability, lookup))
        is_accepted = is_certain | (self.result.match >= 0)
        depth = self.result.cascade.depth
        return Attack(depth, guessed, guessed * is_accepted, (1 - guessed) * is_accepted)

    @property
    def share(self) -> float:
        """The expected share of cases that are guessed right."""
        return float(self.attack.guessed.mean())

    @cached_property
    def cases(self) -> pd.DataFrame:
        """One row per case, most exposed first. Only the column `case` holds an id."""
        cascade, attack = self.result.cascade, self.attack
        table = pd.DataFrame(
            {
                "case": pd.Series(map(str, cascade.labels), dtype="str"),
                "probability": attack.guessed.round(4),
                "accepted": attack.identified + attack.wrong > 0,
                "people_alike": self.match_counts,
                "onward_cases": np.bincount(cascade.links[:, 0], minlength=len(cascade)),
            }
        )
        ascending = {"probability": False, "people_alike": True, "onward_cases": False}
        return table.sort_values(
            list(ascending), ascending=list(ascending.values()), ignore_index=True
        )

    def score_guesses(self, guess: np.ndarray) -> float:
        """Return the expected share of `guess` (network positions by case) that is correct."""
        result = self.result
        probability = (result.top_probability * (result.top_partner == guess[:, None])).sum(axis=1)
        has_id = (self.id_partner >= 0) & self.has_real_ids
        return float(np.where(has_id, guess == self.id_partner, probability).mean())


def attack_cascade(
    cascade: Cascade,
    network: Network,
    scenarios: Sequence[Scenario],
    options: Mapping[str, Any],
    progress: Progress,
) -> Exposure:
    """Align `cascade` under each scenario, with `options`, and return the highest exposure."""
    exposures = []
    for index, scenario in enumerate(scenarios):
        stage = scale_progress(progress, index / len(scenarios), (index + 1) / len(scenarios))
        edge_options = scenario.get_align_options(bool(cascade.post_forest.time))
        result = align(cascade, network, progress=stage, **options, **edge_options)
        assert isinstance(result, PosteriorAlignment)
        exposures.append(Exposure(result))
        if exposures[-1].share >= 1 - MATERIAL_DIFFERENCE:
            break
    return max(exposures, key=lambda exposure: exposure.share)


def _count_matching_people(
    attributes: Sequence[Attribute], case_count: int, person_count: int
) -> np.ndarray:
    cases = pd.DataFrame(dict(enumerate(attribute.case_codes for attribute in attributes)))
    people = pd.DataFrame(dict(enumerate(attribute.vertex_codes for attribute in attributes)))
    match_counts = np.full(case_count, person_count)
    for is_present in np.unique((cases >= 0).to_numpy(), axis=0):
        if keys := np.flatnonzero(is_present).tolist():
            rows = cases[((cases >= 0) == is_present).all(axis=1)]
            counts = people.groupby(keys).size().rename("count")
            match_counts[rows.index] = rows.join(counts, on=keys)["count"].fillna(0)
    return match_counts
