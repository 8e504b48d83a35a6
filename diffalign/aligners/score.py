"""An alignment scored against the truth."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy import pandas as pd

from diffalign.model.cascade import Cascade

CORRECT, MISSING, WRONG, NOT_ATTEMPTED, NO_TRUTH = range(5)
STATUS_NAMES = ("correct", "missing", "wrong", "not attempted", "no truth")


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """Correct is M_u = {truth}, missing is an empty M_u, and wrong is any false candidate.

    `status` holds an index into `STATUS_NAMES` for each cascade position. Vertices that were not
    attempted, or that the truth omits, count in no rate. `guessed_right` counts the best
    guesses that are correct, accepted or not. `unknown_cases` and `unknown_vertices` count the rows
    of the truth that were skipped because they name no case or no vertex.
    """

    cascade: Cascade
    status: np.ndarray
    guessed_right: int = 0
    unknown_cases: int = 0
    unknown_vertices: int = 0

    @cached_property
    def counts(self) -> np.ndarray:
        """Correct, missing and wrong, in a row for each depth of the cascade."""
        status_count = len(STATUS_NAMES)
        cells = self.cascade.depth * status_count + self.status
        table = np.bincount(cells, minlength=(self.cascade.height + 1) * status_count)
        return table.reshape(-1, status_count)[:, :NOT_ATTEMPTED]

    @property
    def correct(self) -> int:
        """The number of cases whose only candidate is their true partner."""
        return int(self.counts[:, CORRECT].sum())

    @property
    def missing(self) -> int:
        """The number of cases with no candidate."""
        return int(self.counts[:, MISSING].sum())

    @property
    def wrong(self) -> int:
        """The number of cases with a false candidate."""
        return int(self.counts[:, WRONG].sum())

    @property
    def attempted(self) -> int:
        """The number of cases that are scored."""
        return int(self.counts.sum())

    @property
    def precision(self) -> float:
        """The share of answered vertices that are correct, or NaN if none was answered."""
        answered = self.correct + self.wrong
        return self.correct / answered if answered else float("nan")

    @cached_property
    def by_vertex(self) -> dict[Hashable, str]:
        """Cascade label → its name in `STATUS_NAMES`."""
        names = map(STATUS_NAMES.__getitem__, self.status.tolist())
        return dict(zip(self.cascade.labels, names, strict=True))

    @property
    def by_depth(self) -> pd.DataFrame:
        """`counts` and the number attempted, indexed by depth."""
        table = pd.DataFrame(self.counts, columns=list(STATUS_NAMES[:NOT_ATTEMPTED]))
        table["attempted"] = table.sum(axis=1)
        return table[table["attempted"] > 0].rename_axis("depth")

    def __repr__(self) -> str:
        totals = zip(STATUS_NAMES, self.counts.sum(axis=0).tolist(), strict=False)
        parts = [
            f"{count:,} {name} ({count / max(self.attempted, 1):.1%})" for name, count in totals
        ]
        unknown = self.unknown_cases + self.unknown_vertices
        suffix = f"; {unknown:,} of the truth's rows name unknown ids" if unknown else ""
        return f"Score({', '.join(parts)} of {self.attempted:,} attempted{suffix})"
