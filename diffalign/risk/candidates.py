"""The lattice of combinations of remedies that a release search chooses from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product

import numpy as np

from diffalign.aligners.inputs.pairing import is_identifier
from diffalign.risk.columns import SharedColumn
from diffalign.risk.preparation import RiskSetup
from diffalign.risk.releases import Remedies
from diffalign.risk.utility import Utility

# A search always keeps some links, since the result would otherwise not be a cascade.
SEARCH_CUTS = (0, 0.2, 0.5, 0.8)
# A larger lattice is sampled along random chains from its top to its bottom.
MAX_CANDIDATE_COUNT = 20_000


@dataclass(frozen=True, eq=False)
class Lattice:
    """Candidate k applies `choices[d][levels[k, d]]` for each dimension d, and keeps `kept[k]`.

    The dimensions are the columns, the onsets and the links. A higher level is less detailed.
    """

    choices: Sequence[Sequence[Remedies]]
    levels: np.ndarray
    kept: np.ndarray

    def get_remedies(self, index: int) -> Remedies:
        """Return the remedies of candidate `index`."""
        parts = zip(self.choices, self.levels[index].tolist(), strict=True)
        return reduce(_merge_remedies, (choices[level] for choices, level in parts))

    def select_more_detailed(self, index: int) -> np.ndarray:
        """Return a mask of the candidates that publish at least as much as `index`."""
        return np.asarray((self.levels <= self.levels[index]).all(axis=1))


def may_publish_exactly(name: str, column: SharedColumn) -> bool:
    """Return whether a column's exact values may be released: it is no direct identifier."""
    return not (column.is_identifying or is_identifier(name) or is_identifier(column.network_name))


def list_columns(setup: RiskSetup) -> dict[str, SharedColumn]:
    """Return the shared columns other than the onsets, which have remedies of their own."""
    time = setup.cascade and setup.cascade.time
    return {name: column for name, column in setup.full.columns.items() if name != time}


def list_search_choices(setup: RiskSetup) -> list[list[Remedies]]:
    """Return the remedies of each dimension, from the most detailed to the least."""
    choices = [
        [Remedies()] * may_publish_exactly(name, column)
        + [Remedies(band_widths=((name, width),)) for width in column.band_widths]
        + [Remedies(dropped=(name,))]
        for name, column in list_columns(setup).items()
    ]
    resolutions = [0, *setup.full.list_coarser_resolutions()]
    onsets = [Remedies(onset_resolution=resolution) for resolution in resolutions]
    onsets += [Remedies(drops_onsets=True)] * setup.full.dates
    cuts = SEARCH_CUTS if setup.full.cut < 1 else [0]
    return [*choices, onsets, [Remedies(cut=cut) for cut in cuts]]


def list_fixed_choices(setup: RiskSetup, remedies: Remedies) -> list[list[Remedies]]:
    """Return one choice per dimension: `remedies`, with direct identifiers dropped as well."""
    choices, widths = [], dict(remedies.band_widths)
    for name, column in list_columns(setup).items():
        choice = Remedies(dropped=(name,))
        if name in widths and name not in remedies.dropped:
            banded = column.to_bands(widths[name])
            if may_publish_exactly(name, banded):
                choice = Remedies(band_widths=((name, widths[name]),))
        elif name not in remedies.dropped and may_publish_exactly(name, column):
            choice = Remedies()
        choices.append([choice])
    onsets = replace(remedies, dropped=(), band_widths=(), cut=0)
    return [*choices, [onsets], [Remedies(cut=remedies.cut)]]


def build_lattice(
    choices: Sequence[Sequence[Remedies]], utility: Utility, rng: np.random.Generator
) -> Lattice:
    """Return the combinations of `choices`, in descending order of the information kept."""
    levels = _list_levels([len(dimension) for dimension in choices], rng)
    *column_choices, onset_choices, cut_choices = choices
    column_total = np.zeros(len(levels))
    for index, name in enumerate(list_columns(utility.publisher.setup)):
        scores = [utility.score_column(name, choice) for choice in column_choices[index]]
        column_total += np.array(scores)[levels[:, index]]
    tree_totals = np.array(
        [
            [sum(utility.score_tree(_merge_remedies(onsets, cut)).values()) for cut in cut_choices]
            for onsets in onset_choices
        ]
    )
    kept = utility.combine_scores(column_total, tree_totals[levels[:, -2], levels[:, -1]])
    order = np.lexsort([levels.sum(axis=1), -kept])
    return Lattice(choices, levels[order], kept[order])


def _list_levels(sizes: list[int], rng: np.random.Generator) -> np.ndarray:
    if math.prod(sizes) <= MAX_CANDIDATE_COUNT:
        return np.array(list(product(*map(range, sizes))))
    # Each row of `steps` raises one dimension by one level, so a cumulative sum is a chain.
    steps = np.repeat(np.eye(len(sizes), dtype=int), np.subtract(sizes, 1), axis=0)
    chain_count = max(MAX_CANDIDATE_COUNT // len(steps), 1)
    chains = [rng.permutation(steps).cumsum(axis=0) for _ in range(chain_count)]
    return np.unique(np.concatenate([np.zeros((1, len(sizes)), int), *chains]), axis=0)


def _merge_remedies(first: Remedies, second: Remedies) -> Remedies:
    return Remedies(
        first.dropped + second.dropped,
        first.band_widths + second.band_widths,
        first.drops_onsets or second.drops_onsets,
        max(first.onset_resolution, second.onset_resolution),
        max(first.cut, second.cut),
    )
