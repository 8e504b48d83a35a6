"""Read a table of cascade ids and network ids: known matches, or the truth."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from diffalign.io import files
from diffalign.io.parsing.ids import (
    describe_respelling,
    find_indices,
    format_rows,
    is_absent,
    match_label_spelling,
    normalize_id,
    stringify_labels,
)
from diffalign.io.readers.sources import LoadedSource, Source, prefix_errors
from diffalign.io.tables.roles import Columns, Roles, assign_roles
from diffalign.io.tables.schemas import MATCHES
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.model.spelling import BLANK
from diffalign.validation import InputError, format_labels


class Matches(dict[Any, Any]):
    """Cascade id → network id. `notes` names the rows whose ids were respelled or not found."""

    notes: tuple[str, ...] = ()


def read_matches(
    source: Source,
    cascade: Cascade,
    network: Network,
    *,
    known: bool = False,
    columns: Columns = None,
    header: bool | None = None,
    sheet: str | None = None,
    roles: Roles = None,
) -> Matches:
    """Read matches for `align(known=...)` or `score`.

    Parameters
    ----------
    source : path, binary file, pandas.DataFrame or iterable of pairs
        The cascade's column comes first, unless the header says otherwise. A row with a blank is
        skipped, so that a table of results can be edited and read back.
    cascade : Cascade
    network : Network
    known : bool
        Whether an id that `cascade` or `network` lacks is an error. Otherwise it is noted.
    columns, header, sheet, roles
        As for `read_network`. The roles are "cascade", "network" and "ignored".

    Returns
    -------
    dict
        Cascade label → network label, with an attribute `notes`.

    Raises
    ------
    InputError
        If an id is matched twice, or the columns are swapped.
    """
    labels = {"cascade": stringify_labels(cascade.labels)}
    labels["network"] = stringify_labels(network.labels)
    with prefix_errors(source):
        loaded = LoadedSource(source, MATCHES, columns, sheet, roles)
        table = loaded.read_table(header)
        annotated = assign_roles(table, MATCHES, loaded.resolve_roles(table), [*labels.values()])
        original = dict(zip(labels, annotated.ids.values(), strict=True))
        pairs = pd.DataFrame({s: match_label_spelling(original[s], labels[s]) for s in labels})
        notes = [note for s in labels for note in describe_respelling(original[s], pairs[s])]
        is_unknown = pd.DataFrame({s: is_absent(pairs[s], labels[s]) for s in labels}, pairs.index)
        is_skipped = (is_unknown & pairs.apply(lambda ids: ids.str.fullmatch(BLANK))).any(axis=1)
        # A header with unknown names differs from data only in that it holds no label.
        if header is None and not table.header and is_unknown.iloc[0].all():
            is_skipped.iloc[0] |= not pairs.iloc[0].str.contains(r"\d").any()
        pairs = pairs[~is_skipped].drop_duplicates()
        is_unknown = is_unknown.loc[pairs.index]
        errors = [
            _describe_unknown_ids(pairs[side][is_unknown[side]], side, labels[side])
            for side in labels
            if is_unknown[side].any()
        ]
        _check_consistency(pairs, is_unknown, labels, errors)
        if known and errors:
            raise InputError(f"{' '.join(errors)} Correct or delete those rows.")
    cases = _restore_labels(pairs["cascade"], labels["cascade"], cascade.labels)
    vertices = _restore_labels(pairs["network"], labels["network"], network.labels)
    matches = Matches(zip(cases, vertices, strict=True))
    prefix = f"{files.get_file_name(source)}: " if files.is_file(source) else ""
    notes += [f"{error} Those rows are not scored." for error in errors]
    matches.notes = tuple(prefix + note for note in notes)
    return matches


def _check_consistency(
    pairs: pd.DataFrame, is_unknown: pd.DataFrame, labels: dict[str, pd.Series], errors: list[str]
) -> None:
    if pairs.empty:
        raise InputError("No row has both a cascade id and a network id.")
    cases, vertices = pairs["cascade"], pairs["network"]
    fails_reversed = is_absent(vertices, labels["cascade"]) | is_absent(cases, labels["network"])
    if 2 * fails_reversed.sum() < is_unknown.any(axis=1).sum():
        raise InputError(
            f"Its columns seem swapped: row {pairs.index[0]} matches {cases.iloc[0]!r} of the "
            f"cascade to {vertices.iloc[0]!r} of the network. {MATCHES.format_column_advice()}"
        )
    for side, expected in labels.items():
        if is_unknown[side].all():
            raise InputError(
                f"Its ids are not in both files. {' '.join(errors)} The {side}'s ids are like "
                f"{format_labels(expected, 3)}."
            )
    for noun, ids, partners in (("case", cases, vertices), ("vertex", vertices, cases)):
        if len(duplicates := ids[ids.duplicated()]):
            conflicting = partners[ids == duplicates.iloc[0]]
            raise InputError(
                f"The {noun} {duplicates.iloc[0]!r} is matched to {format_labels(conflicting)} in "
                f"{format_rows(conflicting.index)}. Keep one of them."
            )


def _describe_unknown_ids(ids: pd.Series, side: str, labels: pd.Series) -> str:
    normalized = normalize_id(ids.iloc[0])
    similar = next((label for label in labels.tolist() if normalize_id(label) == normalized), None)
    hint = f" It does have {similar!r}." if similar else ""
    return f"The {side} has no {format_labels(ids, 5)} ({format_rows(ids.index, 5)}).{hint}"


def _restore_labels(ids: pd.Series, texts: pd.Series, labels: Sequence[Hashable]) -> list[Hashable]:
    indices = find_indices(ids, texts).tolist()
    return [text if i < 0 else labels[i] for text, i in zip(ids.tolist(), indices, strict=True)]
