"""The alignment of a user's files as a summary, a table, CSV and JSON."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from diffalign.aligners.api import align
from diffalign.aligners.inputs.estimation import estimate_parameters
from diffalign.aligners.result import Alignment
from diffalign.aligners.score import STATUS_NAMES, Score
from diffalign.formatting import format_count, format_percent
from diffalign.io.readers.cascades import find_onsets_before_infector
from diffalign.io.writers.serialization import (
    describe_network,
    encode_csv,
    encode_json,
    format_date_columns,
)
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.model.spelling import NAME
from diffalign.validation import format_labels
lazy from diffalign.aligners.posterior.result import PosteriorAlignment
lazy from diffalign.plots.style.colouring import format_vertex_name

SYMBOLS = {"lam": "λ", "s": "s", "q": "q"}
DECIMALS = 4
MIN_LISTED_PROBABILITY = 0.0005  # A lower probability would be formatted as 0.000.
MAX_SOURCE_RUNNERS_UP = 3
EARLY_ONSET_FLAG = "dated before its infector"
_SAVED_OPTIONS = ("horizon", "error_rate", "l", "d_max", "log_threshold")


@dataclass(frozen=True, eq=False)
class AlignmentReport:
    """An alignment, an optional `truth` to score it, and `notes` on the limits of the result."""

    result: Alignment
    truth: Mapping[Any, Any] | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def score(self) -> Score | None:
        return None if self.truth is None else self.result.score(self.truth)

    @property
    def match_count(self) -> int:
        return int((self.result.match >= 0).sum())

    @cached_property
    def post_cases(self) -> np.ndarray:
        """The cascade position of each position of `cascade.post_forest`."""
        cascade = self.result.cascade
        return cascade.posts.case if cascade.posts else np.arange(len(cascade))

    @cached_property
    def source_posts(self) -> np.ndarray:
        """The roots of the post forest, by earliest onset and then by largest tree."""
        forest = self.result.cascade.post_forest
        roots = slice(forest.root_count)
        onset = [forest.attributes[forest.time][roots]] if forest.time else []
        return np.lexsort([-forest.subtree_size[roots], *onset])

    @property
    def index_case(self) -> int:
        """The position of the root with the earliest onset, or else of the largest tree's root."""
        return int(self.post_cases[self.source_posts[0]])

    @cached_property
    def tree_sources(self) -> dict[Hashable, int]:
        """Tree id → the position of its source, or nothing if the cascade is not a union."""
        if not (posts := self.result.cascade.posts):
            return {}
        trees, first = np.unique(posts.tree[self.source_posts], return_index=True)
        labels = map(posts.tree_labels.__getitem__, trees.tolist())
        return dict(zip(labels, posts.case[self.source_posts[first]].tolist(), strict=True))

    @cached_property
    def early_onset_indices(self) -> np.ndarray:
        """The positions of the cases that are dated before their infectors."""
        early_posts = find_onsets_before_infector(self.result.cascade.post_forest)
        return np.unique(self.post_cases[early_posts])

    @property
    def early_onset_note(self) -> str | None:
        labels = [self.result.cascade.labels[u] for u in self.early_onset_indices]
        if not labels:
            return None
        return (
            f"Dated before their infectors: {format_labels(labels)}. Check those dates and links."
        )

    def get_source_candidates(self) -> list[tuple[int, float]]:
        """Return (network position, probability) for the index case, in descending probability."""
        result, u = self.result, self.index_case
        if isinstance(result, PosteriorAlignment):
            candidates = zip(result.top_partner[u], result.top_probability[u], strict=True)
            return [(int(v), float(probability)) for v, probability in candidates if v >= 0]
        return []

    def to_table(self, row_count: int | None = None) -> pd.DataFrame:
        """Return one row per case, or the first `row_count`, with every id as a string."""
        result, cascade = self.result, self.result.cascade
        table = result.to_frame(row_count).rename(columns={"vertex": "case"})
        size = len(table)
        if self.truth is not None and self.score is not None:
            table["truth"] = pd.Series(map(self.truth.get, table["case"].tolist()), dtype=object)
            table["status"] = np.array(STATUS_NAMES)[self.score.status[:size]]
        id_columns: dict[str, tuple[Cascade | Network, np.ndarray]] = {
            "case": (cascade, np.arange(size)),
            "match": (result.network, result.match[:size]),
            "best": (result.network, result.best_guess[:size]),
        }
        for column, (side, positions) in id_columns.items():
            if column in table and NAME in side.attributes:
                names = pd.Series(side.attributes[NAME][positions], dtype="str")
                insert_index = list(table.columns).index(column) + 1
                table.insert(insert_index, f"{column}_name", names.mask(positions < 0))
        forest = cascade.post_forest
        if cascade.posts:
            # A person's depth in the spanning forest of the union has no meaning.
            table["depth"] = pd.Series(forest.depth).groupby(self.post_cases).min()
            table["posts"] = np.bincount(self.post_cases)[:size]
        if forest.time:
            onsets = pd.Series(forest.attributes[forest.time])
            table["onset"] = onsets.groupby(self.post_cases).min() if cascade.posts else onsets
            if len(self.early_onset_indices):
                table["flag"] = pd.Series(
                    EARLY_ONSET_FLAG, index=self.early_onset_indices, dtype="str"
                )
        table = table.assign(**self._list_transmissions(size))
        ids = table.columns.intersection(["case", "match", "best", "truth"])
        return format_date_columns(table).astype(dict.fromkeys(ids, "str")).round(DECIMALS)

    def _list_transmissions(self, row_count: int) -> dict[str, pd.Series]:
        """Return columns for the contact that most probably infected each best guess."""
        result, contacts = self.result, self.result.network.contacts
        evidence = result.contact_evidence if isinstance(result, PosteriorAlignment) else None
        if evidence is None or contacts is None:
            return {}
        rows = np.flatnonzero(evidence.contact[:row_count] >= 0)
        infectors = [str(result.network.labels[v]) for v in evidence.infector[rows].tolist()]
        return {
            "contact_with": pd.Series(infectors, index=rows, dtype="str"),
            "contact_time": pd.Series(contacts.time[evidence.contact[rows]], index=rows),
            "contact_probability": pd.Series(evidence.probability[rows], index=rows, dtype=float),
        }

    def to_flat_table(self, row_count: int | None = None) -> pd.DataFrame:
        """Return `to_table(row_count)` with each list of runners-up joined into a string."""
        table = self.to_table(row_count)
        if "runners_up" in table:
            cells = map(_format_runners_up, table["runners_up"].tolist())
            table["runners_up"] = pd.Series(cells, dtype="str")
        return table

    def get_summary(self) -> list[str]:
        """Return sentences on the match count, the parameters, the score and the source."""
        problem, size = self.result.problem, len(self.result.cascade)
        parameters = ", ".join(
            f"{symbol} = {getattr(problem, name):.3g}"
            + " (estimated)" * (name in problem.estimated)
            for name, symbol in SYMBOLS.items()
        )
        sentences = [
            f"Matched {self.match_count:,} of {format_count(size, 'case')} "
            f"({self.match_count / size:.0%}) with the {problem.method} method"
            + (f", at {parameters}." if problem.aligner.built_in else ".")
        ]
        if posts := problem.cascade.posts:
            sentences.append(
                f"They made {format_count(len(posts), 'post')} in "
                f"{format_count(len(posts.tree_labels), 'tree')}, with "
                f"{format_count(len(problem.cascade.links), 'distinct link')}."
            )
        if problem.known:
            sentences.append(f"That includes {format_count(len(problem.known), 'known case')}.")
        if self.score is not None:
            sentences.append(
                f"Against the truth: {self.score.correct:,} correct, {self.score.wrong:,} wrong "
                f"and {self.score.missing:,} left unmatched."
            )
        return [*sentences, self._describe_source()]

    def _describe_source(self) -> str:
        cascade, network, u = self.result.cascade, self.result.network, self.index_case
        if sources := list(self.tree_sources.values()):
            matched_count = int((self.result.match[sources] >= 0).sum())
            return f"The source is matched in {matched_count:,} of the {len(sources):,} trees."
        case = f"case {format_vertex_name(cascade, u)}"
        if cascade.root_count > 1:
            criterion = "earliest" if cascade.time else "most prolific"
            case += f", the {criterion} of {cascade.root_count:,} with no known infector"
        candidates = self.get_source_candidates()
        if not candidates:
            v = self.result.match[u]
            outcome = (
                f"is matched to {format_vertex_name(network, v)}" if v >= 0 else "has no match"
            )
            return f"The source, {case}, {outcome}."
        first, *runners_up = (
            f"{format_vertex_name(network, v)} at {format_percent(probability)}"
            for rank, (v, probability) in enumerate(candidates[: MAX_SOURCE_RUNNERS_UP + 1])
            if rank == 0 or probability >= MIN_LISTED_PROBABILITY
        )
        others = f"Next come {', '.join(runners_up)}." if runners_up else "No rival comes near."
        if candidates[0][1] > 0.5:
            return f"The source, {case}, is most likely {first}. {others}"
        others *= bool(runners_up)
        return f"The source, {case}, is uncertain: the likeliest is {first}. {others}".rstrip()

    def to_csv(self) -> bytes:
        return encode_csv(self.to_flat_table())

    def to_json(self) -> bytes:
        problem, table, score = self.result.problem, self.to_table(), self.score
        if "runners_up" in table:
            table["runners_up"] = [
                [_encode_candidate(*candidate) for candidate in candidates]
                for candidates in table["runners_up"].tolist()
            ]
        options = {name: getattr(problem, name) for name in (*SYMBOLS, *_SAVED_OPTIONS)}
        cascade, match, labels = problem.cascade, self.result.match, problem.network.labels
        count_names = ("correct", "missing", "wrong", "attempted")
        return encode_json(
            "alignment",
            method=problem.method,
            parameters=problem.aligner.filter_options(options),
            estimated=problem.estimated,
            attributes=[attribute.name for attribute in problem.observed.attributes],
            cascade={
                "cases": len(cascade),
                "links": len(cascade.links),
                "trees": len(cascade.posts.tree_labels) if cascade.posts else cascade.root_count,
                "posts": len(cascade.post_forest),
                "notes": cascade.notes,
            },
            network=describe_network(problem.network),
            timestamps=self._describe_timestamps(),
            matched=self.match_count,
            source={
                "case": str(problem.cascade.labels[self.index_case]),
                "candidates": [
                    _encode_candidate(problem.network.labels[v], p)
                    for v, p in self.get_source_candidates()
                ],
            },
            tree_sources=[
                {
                    "tree": str(tree),
                    "case": str(cascade.labels[u]),
                    "match": str(labels[match[u]]) if match[u] >= 0 else None,
                }
                for tree, u in self.tree_sources.items()
            ],
            score=None if score is None else {name: getattr(score, name) for name in count_names},
            notes=self.notes,
            rows=table,
        )

    def _describe_timestamps(self) -> dict[str, Any] | None:
        if not (contacts := self.result.network.contacts):
            return None
        fit = self.result.fit.contacts if isinstance(self.result, PosteriorAlignment) else None
        return {
            "column": contacts.name,
            "contacts": len(contacts),
            "used": self.result.problem.observed.contacts is not None,
            "fit": fit and vars(fit),
        }


def align_and_report(
    cascade: Cascade,
    network: Network,
    truth: Mapping[Any, Any] | None = None,
    *,
    lam: float | None = None,
    s: float | None = None,
    q: float | None = None,
    **options: Any,
) -> AlignmentReport:
    """Align `cascade` with `network`, and collect the notes on the result and its estimates.

    Parameters
    ----------
    truth : case label → network label. It is used only for scoring, and is not passed to `align`.
    lam, s, q : model parameters. Those that are None are estimated.
    **options : passed to `align`.

    Returns
    -------
    AlignmentReport

    Raises
    ------
    InputError
        If `align` rejects an input or an option.
    """
    result = align(cascade, network, lam, s, q, **options)
    caveats: tuple[str, ...] = ()
    if result.problem.estimated and result.aligner.built_in:
        horizon = result.problem.horizon
        caveats = tuple(estimate_parameters(cascade, network, lam, s, q, horizon=horizon).notes)
    # An unpaired or unused column is the usual cause of a poor result, so those notes come first.
    notes = [*result.problem.observed.notes, *result.notes, *caveats]
    return AlignmentReport(result, truth, tuple(dict.fromkeys(notes)))


def _encode_candidate(label: Hashable, probability: float) -> dict[str, Any]:
    return {"id": str(label), "probability": round(probability, DECIMALS)}


def _format_runners_up(candidates: list[tuple[Hashable, float]]) -> str:
    return "; ".join(
        f"{label} ({probability:.3f})"
        for label, probability in candidates
        if probability >= MIN_LISTED_PROBABILITY
    )
