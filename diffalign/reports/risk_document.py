"""The risk report as text, HTML, JSON and CSV."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from html import escape
from pathlib import Path
from typing import Any, Self

import pandas as pd
lazy import plotly.graph_objects as go

from diffalign.formatting import format_percent
from diffalign.io.writers.atomic import write_atomically
from diffalign.io.writers.serialization import (
    encode_csv,
    encode_json,
    render_figure,
    render_page,
    render_paragraphs,
)
from diffalign.reports.risk_text import (
    TERMS,
    build_notes,
    build_summary,
    build_warnings,
    describe_unused,
    format_sizes,
    join_names,
)
from diffalign.risk.exposure import Exposure
from diffalign.risk.findings import Findings
from diffalign.risk.measures import Risk, format_rate
from diffalign.validation import InputError
lazy from diffalign.plots.risk import build_risk_figure

MAX_EXPOSED_ROWS = 20
EXPOSED_HEADING = "The cases most exposed"


@dataclass(frozen=True)
class Provenance:
    """The input `files` (role → file name), the date and the `seed` of an analysis."""

    files: Mapping[str, str]
    created: date
    seed: int | None

    @property
    def description(self) -> str:
        """The date and the file names as a sentence."""
        sources = join_names(f"{name} ({role})" for role, name in self.files.items())
        return f"Measured on {self.created.isoformat()}{f' from {sources}' if sources else ''}."


@dataclass(frozen=True, eq=False, repr=False)
class RiskReport(Findings):
    """`Findings` that can be printed, drawn and saved. No saved format contains an id or a cell."""

    provenance: Provenance = field(kw_only=True)

    @classmethod
    def from_findings(cls, findings: Findings, provenance: Provenance) -> Self:
        """Return the report of `findings`."""
        fields = {name: getattr(findings, name) for name in findings.__dataclass_fields__}
        return cls(**fields, provenance=provenance)

    @property
    def summary(self) -> list[str]:
        """The headline, or the reason for having none, and the sentences that qualify it."""
        return build_summary(self)

    @property
    def warnings(self) -> list[str]:
        """What could make the figures too low or irrelevant."""
        return build_warnings(self)

    @property
    def notes(self) -> list[str]:
        """The assumptions."""
        return build_notes(self)

    @property
    def exposure(self) -> Exposure | None:
        """The attack on the real cascade, or None if there is none or a choice is pending."""
        return None if self.needs_choice else self.setup.exposure

    @property
    def parameters(self) -> dict[str, Any]:
        """The options, with their defaults resolved."""
        setup, model = self.setup, self.model
        follows_contacts = model.scenario.follows_contacts
        names = ("s", "q", "delay", "min_size", "max_size", "cascades")
        return {name: getattr(model, name) for name in names} | {
            "weight": model.scenario.weight,
            "timestamps": follows_contacts,
            "lag": model.lag if follows_contacts else None,
            "horizon": setup.options.horizon,
            "error_rate": setup.options.error_rate,
            "trials": self.trials,
            "seed": self.provenance.seed,
            "attributes": list(setup.full.columns),
            "dates": setup.full.dates,
            "onset_resolution": setup.full.onset_resolution,
            "known_matches": setup.attacker.known_count,
        }

    @property
    def remedies_heading(self) -> str:
        """A heading that states the risk before any remedy."""
        baseline = self.baseline
        omitted = [name for name in self.setup.full.columns if name not in baseline.release.columns]
        return (
            f"What would lower it, from {format_percent(baseline.guessed.value)} in outbreaks of "
            f"{format_sizes(baseline)} cases{f' without {join_names(omitted)}' if omitted else ''}"
        )

    def format_tables(self, *, with_ids: bool) -> dict[str, pd.DataFrame]:
        """Return heading → table of strings. Cases are listed by id or, if not, by rank."""
        tables = {}
        if self.highest:
            tables["What gives cases away"] = _format_risks(self.compared)
        if self.remedies:
            tables[self.remedies_heading] = _format_risks(self.remedies)
        if self.exposure:
            cases = self._list_cases(with_ids=with_ids).head(MAX_EXPOSED_ROWS)
            tables[EXPOSED_HEADING] = pd.DataFrame(
                {
                    cases.columns[0]: cases.iloc[:, 0].map(str),
                    "chance of being named": cases["probability"].map(format_percent),
                    "people who fit its row": cases["people_alike"].map("{:,}".format),
                    "onward cases": cases["onward_cases"].map(str),
                }
            )
        return tables

    def to_csv(self) -> bytes:
        """Return `by_depth()`, with a column `caveat` if there is no headline or unused input."""
        table = self.by_depth()
        if caveat := describe_unused(self.setup) if self.highest else self.summary[0]:
            table = table.reindex(range(max(len(table), 1))).assign(caveat=caveat)
        return encode_csv(table)

    def to_json(self) -> bytes:
        """Return the whole report. docs/risk.md describes the keys."""
        setup, network = self.setup, self.setup.network
        return encode_json(
            "reidentifiability",
            date=self.provenance.created.isoformat(),
            files=dict(self.provenance.files),
            parameters=self.parameters,
            # A reader's notes quote ids and cells, so they are never saved.
            network={"vertices": len(network), "edges": network.edge_count, "notes": []},
            outbreaks=self.outbreaks,
            died_out=sum(outbreak.died_out for outbreak in self.simulation.outbreaks),
            highest=self.highest and self.highest.release.name,
            unused={
                "cascade": setup.inventory.cascade_only,
                "people": setup.inventory.network_only,
                "contacts": setup.unused_edge_columns,
                "unread": setup.unread_columns,
            },
            releases=self.table(),
            identifying={
                name: column.unique_share
                for name, column in setup.full.columns.items()
                if column.is_identifying
            },
            exposed=self.exposure and self._list_cases(with_ids=False),
            summary=self.summary,
            warnings=self.warnings,
            notes=self.notes,
            rows=self.by_depth(),
        )

    def to_figure(self) -> go.Figure:
        """Return a bar chart of all releases, or raise `InputError` if there is no headline."""
        if not self.highest:
            raise InputError(self.summary[0])
        risks = [*self.compared, *self.remedies]
        return build_risk_figure(risks, self.parameters, describe_unused(self.setup))

    def to_html(self) -> bytes:
        """Return a standalone page."""
        blocks = self._render_blocks()
        if self.highest:
            figure = build_risk_figure([*self.compared, *self.remedies], self.parameters)
            blocks.insert(1, render_figure(figure))
        return render_page("Re-identification risk", blocks)

    @property
    def encoders(self) -> dict[str, Callable[[], bytes]]:
        """File extension → the method that returns the file's contents."""
        return {".html": self.to_html, ".json": self.to_json, ".csv": self.to_csv}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as .html or .json, or its rates by depth as .csv."""
        suffix = Path(path).suffix.lower()
        if suffix not in self.encoders:
            raise InputError(f"The name of {path} must end in {' or '.join(self.encoders)}.")
        write_atomically(Path(path), self.encoders[suffix]())

    def __repr__(self) -> str:
        tables = format_text_tables(self.format_tables(with_ids=True))
        finding = "\n".join([*self.summary, *self.warnings])
        return "\n\n".join([finding, *tables, "\n".join(self._footnotes)])

    def _repr_html_(self) -> str:
        return "".join(self._render_blocks())

    @property
    def _footnotes(self) -> list[str]:
        return [*[TERMS] * bool(self.highest), *self.notes, self.provenance.description]

    def _list_cases(self, *, with_ids: bool) -> pd.DataFrame:
        assert self.exposure is not None
        cases = self.exposure.cases
        if with_ids:
            return cases
        return cases.assign(case=cases.index + 1).rename(columns={"case": "rank"})

    def _render_blocks(self) -> list[str]:
        headline, *details = self.summary
        finding = [
            render_paragraphs([headline], "headline"),
            render_paragraphs([" ".join(details)]),
            render_paragraphs(self.warnings, "warning"),
        ]
        tables = [
            f"<h2>{escape(heading)}</h2>{table.to_html(index=False, border=0)}"
            for heading, table in self.format_tables(with_ids=False).items()
        ]
        assumptions = f"<h2>How to read this</h2>{render_paragraphs(self._footnotes)}"
        return ["\n".join(finding), *tables, assumptions]


def format_text_tables(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Return each table as plain text under its heading."""
    return [f"{heading}\n{table.to_string(index=False)}" for heading, table in tables.items()]


def _format_risks(risks: Iterable[Risk]) -> pd.DataFrame:
    rows = [
        (risk.release.name, format_rate(risk.guessed), format_rate(risk.identified))
        for risk in risks
    ]
    return pd.DataFrame(rows, columns=["release", "guessed right", "named with confidence"])
