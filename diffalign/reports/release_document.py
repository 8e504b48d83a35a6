"""The result of `build_release`: the rows, their key, and the account of what was tested."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from diffalign.experiments.statistics.intervals import Rate
from diffalign.formatting import format_count, format_percent
from diffalign.io.writers.atomic import check_no_overwrite, write_files_atomically
from diffalign.io.writers.serialization import encode_csv, encode_json
from diffalign.reports.risk_document import Provenance, format_text_tables
from diffalign.reports.risk_text import DISCLAIMER, describe_model, join_names
from diffalign.risk.measures import format_interval
from diffalign.risk.releases import Remedies
from diffalign.risk.search import MAX_TRIAL_BUDGET, ReleaseSearch
from diffalign.risk.utility import Utility
from diffalign.validation import InputError

KEPT_HEADING, CANDIDATES_HEADING = "What the release keeps", "Risk against what is kept"
MAX_CANDIDATE_ROWS = 12


@dataclass(frozen=True, eq=False, repr=False)
class ReleaseResult:
    """A release and its measured risk.

    Attributes
    ----------
    table : pandas.DataFrame or None
        The rows to publish, or None if no candidate met the limit.
    key : pandas.DataFrame or None
        The columns `case` and `release_id`. It re-identifies every row.
    untested_columns : tuple of str
        The released columns that no attack could use.
    """

    search: ReleaseSearch
    utility: Utility
    index: int | None
    table: pd.DataFrame | None
    key: pd.DataFrame | None
    untested_columns: tuple[str, ...]
    provenance: Provenance

    @property
    def meets_limit(self) -> bool:
        """Whether a candidate passed, so that there is a `table`."""
        return self.index is not None

    @property
    def remedies(self) -> Remedies | None:
        """The remedies that were applied."""
        return None if self.index is None else self.search.lattice.get_remedies(self.index)

    @property
    def risk(self) -> Rate | None:
        """The share guessed right in new simulated outbreaks, with its 95% interval."""
        return None if self.index is None else self.search.evaluations[self.index].verified

    @property
    def row_risk(self) -> float | None:
        """The expected share guessed right in `table` itself."""
        if self.index is None:
            return None
        return max(self.search.evaluations[self.index].row_risks.values())

    @property
    def kept(self) -> pd.DataFrame | None:
        """Each column and figure in the original and in the release, with the share kept."""
        return self.remedies and self.utility.tabulate(self.remedies)

    @property
    def candidates(self) -> pd.DataFrame:
        """Each candidate that was attacked, in descending order of the share `kept`."""
        search, rows = self.search, []
        for index, evaluation in sorted(search.evaluations.items()):
            remedies = self._describe_remedies(search.lattice.get_remedies(index))
            rows.append(
                (remedies, search.lattice.kept[index], evaluation.risk, index == self.index)
            )
        return pd.DataFrame(rows, columns=["remedies", "kept", "guessed", "selected"]).round(4)

    @property
    def summary(self) -> list[str]:
        """The outcome, then the columns that were withheld or not tested."""
        if self.index is None:
            return [self._describe_failure()]
        evaluation, setup = self.search.evaluations[self.index], self.search.publisher.setup
        assert self.remedies and self.risk and self.row_risk is not None and setup.exposure
        sentences = [
            f"The attacker tested guesses right for {format_percent(self.risk.value)} of the cases "
            f"(95% interval {format_interval(self.risk)}) in "
            f"{format_count(evaluation.trial_count, 'simulated outbreak')}, and for about "
            f"{format_percent(self.row_risk)} in the released rows. The limit is "
            f"{format_percent(self.search.max_risk)}.",
            f"Applied: {self._describe_remedies(self.remedies)}. That keeps "
            f"{format_percent(self.search.lattice.kept[self.index])} of the detail that could "
            f"be tested, which unchanged gives away about {format_percent(setup.exposure.share)}.",
        ]
        untested = self.untested_columns
        if withheld := [name for name in setup.inventory.cascade_only if name not in untested]:
            sentences.append(f"Withheld, since no attack could test them: {join_names(withheld)}.")
        if untested:
            sentences.append(
                f"Released on request but NOT tested: {join_names(untested)}. Someone who knows "
                "these of everyone can do far better."
            )
        if unused := [*setup.unused_edge_columns, *setup.unread_columns]:
            sentences.append(f"Not counted: {join_names(unused)}.")
        if not self.search.is_exhaustive:
            sentences.append("The search stopped early, so another combination may keep more.")
        return [*sentences, DISCLAIMER]

    @property
    def notes(self) -> list[str]:
        """The attacker and the outbreaks that were tested, and the input files."""
        if self.index is None or self.remedies is None:
            return [self.provenance.description]
        publisher = self.search.publisher
        model = replace(
            publisher.setup.model, scenario=self.search.evaluations[self.index].scenario
        )
        release = publisher.build_release(self.remedies)
        return [*describe_model(publisher.setup, model, release), self.provenance.description]

    def format_tables(self) -> dict[str, pd.DataFrame]:
        """Return heading → table of strings."""
        tables = {}
        if (kept := self.kept) is not None:
            tables[KEPT_HEADING] = kept.assign(kept=kept["kept"].map(format_percent))
        if len(candidates := self.candidates) > 1:
            # A candidate is of interest only if all that keep more are also riskier.
            is_efficient = candidates["guessed"] <= candidates["guessed"].cummin()
            rows = candidates[is_efficient | candidates["selected"]].tail(MAX_CANDIDATE_ROWS)
            tables[CANDIDATES_HEADING] = pd.DataFrame(
                {
                    "remedies": rows["remedies"],
                    "kept": rows["kept"].map(format_percent),
                    "guessed right": rows["guessed"].map(format_percent),
                    "": rows["selected"].map({True: "selected", False: ""}),
                }
            )
        return tables

    def to_csv(self) -> bytes:
        """Return the file to publish, or raise `InputError` if no candidate met the limit."""
        return self._encode_table(self.table)

    def key_to_csv(self) -> bytes:
        """Return the key file, or raise `InputError` if no candidate met the limit."""
        return self._encode_table(self.key)

    def to_json(self) -> bytes:
        """Return the account of the release. It contains no row, id or key."""
        return encode_json(
            "release",
            date=self.provenance.created.isoformat(),
            files=dict(self.provenance.files),
            max_risk=self.search.max_risk,
            meets_limit=self.meets_limit,
            remedies=self.remedies and vars(self.remedies),
            risk=self.risk and self.risk._asdict(),
            row_risk=self.row_risk,
            kept=self.kept,
            candidates=self.candidates,
            summary=self.summary,
            notes=self.notes,
        )

    def save(
        self,
        path: str | os.PathLike[str],
        key: str | os.PathLike[str] | None = None,
        *,
        force: bool = False,
    ) -> None:
        """Write the release as CSV, and its key if asked. Both are written, or neither.

        Parameters
        ----------
        path, key : path
            The two files. Only its owner can read `key`.
        force : bool
            Whether to replace existing files.

        Raises
        ------
        InputError
            If no candidate met the limit, a file exists, or the two paths are the same file.
        """
        contents = {Path(path): self.to_csv()}
        if key is not None:
            if Path(key).resolve() == Path(path).resolve():
                raise InputError(f"The key must be kept apart from the release, not in {path}.")
            contents[Path(key)] = self.key_to_csv()
        for target in () if force else contents:
            check_no_overwrite(target, "Pass force=True")
        write_files_atomically(contents, private=list(contents)[1:])

    def __repr__(self) -> str:
        tables = format_text_tables(self.format_tables())
        return "\n\n".join(["\n".join(self.summary), *tables, "\n".join(self.notes)])

    def _encode_table(self, table: pd.DataFrame | None) -> bytes:
        if table is None:
            raise InputError(self._describe_failure())
        return encode_csv(table)

    def _describe_remedies(self, remedies: Remedies) -> str:
        return remedies.describe(self.search.publisher.setup.full.columns)

    def _describe_failure(self) -> str:
        search = self.search
        if not search.simulations:
            size = format_count(search.publisher.setup.model.min_size, "case")
            cause = f"outbreaks on this network almost never reach {size}, so none can be tested"
        elif not search.is_verifiable:
            cause = f"a limit so low would take over {MAX_TRIAL_BUDGET:,} simulated outbreaks"
        else:
            index, best = min(search.evaluations.items(), key=lambda item: item[1].risk)
            upper = f", with an upper limit of {best.verified.high:.1%}" if best.verified else ""
            remedies = self._describe_remedies(search.lattice.get_remedies(index))
            cause = f"the lowest risk found is {format_percent(best.risk)}{upper} ({remedies})"
        return (
            f"Nothing that was tried meets the limit of {100 * search.max_risk:g}%, so there is no "
            f"release: {cause}."
        )
