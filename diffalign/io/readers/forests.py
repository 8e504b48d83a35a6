"""Convert infector-case links to a forest, or list every violation of that structure."""

from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from diffalign.formatting import format_count
from diffalign.io.hints import KEEP_FIRST_HINT
from diffalign.io.parsing.ids import format_rows
from diffalign.io.tables.id_columns import SWAPPED_FILES_MESSAGE
from diffalign.io.tables.linkage import MIN_PATTERN_ROWS
from diffalign.io.tables.schemas import CASCADE
from diffalign.validation import InputError, format_labels

MAX_LISTED_ERRORS = 100


def build_parent_array(
    links: pd.DataFrame, labels: list[str], keep_first: bool, notes: list[str], unit: str
) -> np.ndarray:
    """Return each case's parent, or −1.

    Parameters
    ----------
    links : pandas.DataFrame
        The columns "parent" and "child" hold indices into `labels`. The index is the row number.
    labels : list of str
    keep_first : bool
        As for `read_cascade`.
    notes : list of str
        Extended in place.
    unit : {"row", "edge"}
        What messages call a link's number.

    Raises
    ------
    InputError
        If there is a cycle or a case with several infectors, and `keep_first` is false.
    """
    is_loop = links["parent"] == links["child"]
    if is_loop.any():
        notes.append(f"Dropped the loop in {format_rows(links.index[is_loop], 3, unit)}.")
    distinct = links[~is_loop].drop_duplicates()
    if repeat_count := len(links) - int(is_loop.sum()) - len(distinct):
        notes.append(f"Merged {format_count(repeat_count, 'repeated link')}.")
    is_extra = distinct["child"].duplicated().to_numpy()
    kept = distinct[~is_extra]
    cycle = _label_cycles(kept, len(labels))
    if (is_extra.any() or (cycle >= 0).any()) and not keep_first:
        raise InputError(_describe_violations(distinct, labels, unit))
    if is_extra.any():
        dropped = format_rows(distinct.index[is_extra].unique(), MAX_LISTED_ERRORS, unit)
        if not distinct.index.is_unique:
            dropped = f"the others in {dropped}"
        notes.append(f"Kept each case's first infector, and dropped {dropped}.")
        if _is_network(distinct):
            notes.append(SWAPPED_FILES_MESSAGE)
    closes_cycle = (cycle >= 0) & ~pd.Series(cycle).duplicated(keep="last").to_numpy()
    if closes_cycle.any():
        cycles = format_count(int(closes_cycle.sum()), "cycle")
        dropped = format_rows(kept.index[closes_cycle], MAX_LISTED_ERRORS, unit)
        notes.append(f"Broke {cycles} at the last link: {dropped}.")
    parent = np.full(len(labels), -1)
    parent[kept["child"][~closes_cycle]] = kept["parent"][~closes_cycle]
    return parent


def _label_cycles(links: pd.DataFrame, size: int) -> np.ndarray:
    """Return each link's strongly connected component, or −1 if it is on no cycle."""
    parents, children = links["parent"].to_numpy(), links["child"].to_numpy()
    graph = sparse.csr_array((np.ones(len(links)), (parents, children)), shape=(size, size))
    _, component = connected_components(graph, connection="strong")
    return np.where(component[parents] == component[children], component[children], -1)


def _is_network(links: pd.DataFrame) -> bool:
    """Return whether the links are too many for a tree with a few errors, in either direction."""
    extra_count = min(links[end].duplicated().sum() for end in ("parent", "child"))
    return len(links) >= MIN_PATTERN_ROWS and 5 * extra_count > len(links)


def _describe_violations(links: pd.DataFrame, labels: list[str], unit: str) -> str:
    conflicting = links[links["child"].duplicated(keep=False)]
    if _is_network(links):
        # `keep_first` is not suggested, since it would discard much of the data.
        advice = (
            " If the table holds several cascades, give the column of their ids the role cascade "
            f"{CASCADE.format_role_hint('cascade')}."
        )
        return (
            f"{SWAPPED_FILES_MESSAGE} Of its {len(labels):,} ids, "
            f"{conflicting['child'].nunique():,} would have more than one infector."
            f"{advice if unit == 'row' else ''}"
        )

    def format_cases(indices: pd.Series) -> str:
        return format_labels((labels[u] for u in indices), MAX_LISTED_ERRORS)

    cycle = _label_cycles(links, len(labels))
    conflicts = conflicting.groupby("child", sort=False)
    cycles = links[cycle >= 0].groupby(cycle[cycle >= 0], sort=False)
    errors = [
        f"Case {labels[case]!r} has more than one infector: {format_cases(rows['parent'])} in "
        f"{format_rows(rows.index.unique(), unit=unit)}."
        for case, rows in islice(conflicts, MAX_LISTED_ERRORS)
    ] + [
        f"The cases {format_cases(rows['child'].drop_duplicates().sort_values())} infect each "
        f"other in a cycle, in {format_rows(rows.index.unique(), MAX_LISTED_ERRORS, unit)}."
        for _, rows in islice(cycles, MAX_LISTED_ERRORS)
    ]
    if unlisted_count := conflicts.ngroups + cycles.ngroups - len(errors):
        errors.append(f"There are {unlisted_count:,} more like these.")
    errors.append(
        f"Correct those {unit}s, or keep each case's first infector and break each cycle at its "
        f"last {unit} {KEEP_FIRST_HINT}."
    )
    if len(conflicting) and links["parent"].is_unique and unit == "row":
        errors.append(f"Or are the columns the other way round? {CASCADE.format_column_advice()}")
    return " ".join(errors)
