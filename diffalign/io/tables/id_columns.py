"""Select the columns that hold ids.

Names and order propose a pair, and content verifies it. Times and measurements are never ids. The
endpoints of edges share ids, and an infector column mostly holds case ids. The proposal stands
unless another pair has a much higher linkage score. That pair replaces it if the evidence is
conclusive, and otherwise the table is refused.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import filterfalse

import pandas as pd

from diffalign.io.parsing.dates import DATE_OR_TIME
from diffalign.io.parsing.ids import NO_INFECTOR, NUMBER, is_absent, normalize_text, qualify_ids
from diffalign.io.parsing.timestamps import UNIX_TIME
from diffalign.io.tables.dialect import SEPARATORS
from diffalign.io.tables.linkage import (
    MIN_PATTERN_ROWS,
    SAMPLE_ROWS,
    Linkage,
    Pair,
    compute_linkages,
    is_increasing,
)
from diffalign.io.tables.schemas import (
    CASCADE,
    MATCHES,
    NETWORK,
    Schema,
    find_paired_columns,
    is_case_id_name,
)
from diffalign.io.tables.table import Table
from diffalign.model.spelling import BLANK, normalize_name, split_words
from diffalign.validation import InputError, format_labels

# Linkage scores: below the first a pair is unrelated, and from the last it is strongly linked.
CHANCE_SCORE, LINKED_SCORE, STRONG_SCORE = 0.125, 0.25, 0.5
# Two attributes of an edge's endpoints are often equal, but their ids rarely are.
MAX_LOOP_FRACTION = 0.1
MAX_SAMPLED_EDGES = 200_000
_MEASUREMENT_WORDS = {
    "age", "sex", "gender", "weight", "count", "duration", "minutes", "hours", "seconds", "date",
    "time", "timestamp", "day", "days", "week", "year", "onset", "generation", "depth", "t", "step",
    "timestep", "distance",
}  # fmt: skip
_FRACTIONAL_NUMBER = r"-?\d*[.,]\d*[1-9]\d*$"
SWAPPED_FILES_MESSAGE = "This looks like a network, not a cascade. Are the two files swapped?"


def select_id_pair(
    table: Table, schema: Schema, explicit: Sequence[int | None], free: list[int], notes: list[str]
) -> Pair:
    """Return the two id columns. `explicit` has the user's choices, and the rest are from `free`.

    Raises
    ------
    InputError
        If neither names nor content determine the pair.
    """
    if schema is NETWORK:
        table = _sample_edges(table)
    named, usable = _find_candidates(table, schema, explicit, free)
    pair = positional_pair = _propose_pair(table, schema, named, usable)
    if schema is MATCHES:
        return pair
    if schema is CASCADE and named == [None, None]:
        pair = _orient_pair(table, pair, notes)
    others = [column for column in usable if column not in pair]
    if not others and (None not in named or not table.header):
        return pair

    leading_column = pair[0] if schema is NETWORK and others else None
    linkages = compute_linkages(table, schema, sorted([*pair, *others]), leading_column)
    proposed = linkages[pair]
    alternative = _find_alternative(table, schema, linkages, proposed, explicit)
    if alternative is None:
        if not table.header and named == [None, None]:
            _check_unambiguous(table, schema, linkages, proposed)
        if None in named and (table.header or pair != positional_pair):
            _check_linkage(table, schema, proposed, named, others)
        return pair
    better, worse = (" and ".join(map(table.format_column, p)) for p in (alternative.pair, pair))
    finding = f"Columns {better} look far more like the two ends than {worse} do."
    if schema is CASCADE:
        finding = f"By their ids, the infectors and cases are columns {better}, not {worse}."
    if not _is_conclusive(table, schema, proposed, alternative, named):
        raise InputError(f"{finding} {schema.format_column_advice()}")
    notes.append(finding)
    return alternative.pair


def has_leading_time(table: Table) -> bool:
    """Return whether a list's tuples are (t, u, v) and not (u, v, weight)."""
    if table.original is None or table.header or table.width < 3:
        return False
    table = _sample_edges(table)
    first, second, third = (table.cells[column][:SAMPLE_ROWS] for column in range(3))
    for pattern in (DATE_OR_TIME, UNIX_TIME, _FRACTIONAL_NUMBER, f"{NUMBER}$"):
        if (
            first.str.match(pattern).any()
            and not pd.concat([second, third]).str.match(pattern).any()
        ):
            return True
    if not first.str.fullmatch(NUMBER).all():
        return False
    linkages = compute_linkages(table, NETWORK, [0, 1, 2], 0)
    leading, trailing = linkages[0, 1], linkages[1, 2]
    if trailing.score < LINKED_SCORE or _count_loops(table, (1, 2)) > _count_loops(table, (0, 1)):
        return False
    has_chance_loops = is_increasing(first) and _count_loops(table, (0, 1)) > 0
    if has_chance_loops and not _count_loops(table, (1, 2)):
        return trailing.score > leading.score
    is_clock = is_increasing(first) and trailing.shared_count > 0
    return leading.score < CHANCE_SCORE and (is_clock or trailing.score >= STRONG_SCORE)


def select_label_column(table: Table, labels: pd.Series, proposed: int, free: list[int]) -> int:
    """Return the column that holds `labels`: `proposed`, unless one in `free` has many more."""

    def count_labels(column: int) -> int:
        ids = normalize_text(table.cells[column].drop_duplicates()).str.removesuffix(".0")
        return int((~is_absent(ids.str.lstrip("0"), unpadded)).sum())

    unpadded = labels.str.lstrip("0")
    proposed_count = count_labels(proposed)
    if 2 * proposed_count >= min(len(labels), len(table.cells)):
        return proposed
    # An id column has few duplicates, unlike a code whose values happen to be among the ids.
    counts = {c: count_labels(c) for c in free if 2 * table.cells[c].nunique() > len(table.cells)}
    best = max(counts, key=counts.__getitem__, default=proposed)
    return best if counts.get(best, 0) > 2 * proposed_count else proposed


def _sample_edges(table: Table) -> Table:
    """Return evenly spaced rows, which keep each column's range and order."""
    return replace(table, cells=table.cells[:: len(table.cells) // MAX_SAMPLED_EDGES + 1])


def _find_candidates(
    table: Table, schema: Schema, explicit: Sequence[int | None], free: list[int]
) -> tuple[list[int | None], list[int]]:
    """Return the chosen or named column of each role, and all columns that may hold ids."""
    sample = table.cells.iloc[:SAMPLE_ROWS]
    is_blank = re.compile(BLANK).fullmatch
    values = {c: list(filterfalse(is_blank, sample[c].tolist())) for c in range(table.width)}

    def is_mostly(column: int, pattern: str) -> bool:
        matches = map(re.compile(pattern).match, values[column])
        return 2 * sum(map(bool, matches)) > len(values[column])

    free = [column for column in free if not is_mostly(column, DATE_OR_TIME)]
    header = table.mask_header(free)
    found = schema.find_id_columns(header)
    if schema is NETWORK and None in found:
        filled = table.mask_header([column for column in free if values[column]])
        fallback = CASCADE.find_id_columns(filled) if found[1] is None else found
        found = find_paired_columns(header) or fallback
    normalized = list(map(normalize_name, header))
    for column in found:
        if column is not None and normalized.count(normalized[column]) > 1:
            raise InputError(
                f"Two columns are named {header[column]!r}. {schema.format_column_advice()}"
            )
    named = [found[role] if column is None else column for role, column in enumerate(explicit)]

    column_counts = Counter(cell for cells in values.values() for cell in set(cells))

    def is_measurement(column: int) -> bool:
        # An unnamed first column is the index that pandas and R write.
        if header and (
            split_words(header[column]) & _MEASUREMENT_WORDS or not (column or header[0])
        ):
            return True
        is_disjoint = all(column_counts[cell] == 1 for cell in values[column])
        return is_disjoint and is_mostly(column, _FRACTIONAL_NUMBER)

    usable = [c for c in free if (table.cells[c] != "").any() and not is_measurement(c)]
    # Long ids resemble Unix times, so those are excluded only if two columns remain.
    without_times = [column for column in usable if not is_mostly(column, UNIX_TIME)]
    return named, without_times if len(without_times) > 1 else usable


def _propose_pair(table: Table, schema: Schema, named: list[int | None], usable: list[int]) -> Pair:
    unnamed = [column for column in usable if column not in named]
    if len(unnamed) < named.count(None):
        first_row = format_labels(filter(None, table.cells.iloc[0]), 4)
        if table.header or (table.cells[1] != "").any():
            raise InputError(
                "Two columns must hold ids, but there is at most one, beside times or "
                f"measurements, as in {first_row}. {schema.format_column_advice()}"
            )
        raise InputError(
            f"The file has one column, as in {first_row}. It needs two, separated by "
            f"{', '.join(SEPARATORS.values())}."
        )
    a, b = (unnamed.pop(0) if column is None else column for column in named)
    return (b, a) if schema is NETWORK and None in named and a > b else (a, b)


def _orient_pair(table: Table, pair: Pair, notes: list[str]) -> Pair:
    """Without names, the infector comes first, unless only the reverse order is a tree."""
    first_is_unique, second_is_unique = (_is_unique_per_cascade(table, column) for column in pair)
    has_duplicates = len(table.cells) >= MIN_PATTERN_ROWS and not second_is_unique
    has_blank = [table.cells[column].str.fullmatch(NO_INFECTOR).any() for column in pair]
    if (has_duplicates or has_blank[1]) and not has_blank[0] and first_is_unique:
        notes.append(f"Each id is in column {table.format_column(pair[0])} once, as a case is.")
        return pair[1], pair[0]
    return pair


def _find_alternative(
    table: Table,
    schema: Schema,
    linkages: dict[Pair, Linkage],
    proposed: Linkage,
    explicit: Sequence[int | None],
) -> Linkage | None:
    """Return the best pair whose linkage is much stronger than the proposed pair's, if any."""
    # Days or years named From and To are strongly linked too, but a network has many more ids.
    has_second_pair = schema is NETWORK and len({a for a, _ in linkages}) > 3
    if proposed.score >= STRONG_SCORE and not has_second_pair:
        return None
    # If the first column may be a time or a row number, even a weak alternative counts.
    may_be_counter = (
        schema is NETWORK and not table.header and is_increasing(table.cells[proposed.pair[0]])
    )
    min_score = 0 if may_be_counter and proposed.score < CHANCE_SCORE else LINKED_SCORE

    @cache
    def count_distinct(column: int) -> int:
        return int(table.cells[column].nunique())

    def is_alternative(other: Linkage) -> bool:
        if set(other.pair) == set(proposed.pair) or other.score < min_score:
            return False
        if min_score and other.shared_count < 2 and _has_small_integers(table.cells[other.pair[1]]):
            return False
        if any(chosen not in (None, c) for chosen, c in zip(explicit, other.pair, strict=True)):
            return False
        # Two columns of weights are similar too, but have fewer values than a column of ids.
        proposed_count = min(map(count_distinct, proposed.pair))
        if schema is NETWORK and 2 * max(map(count_distinct, other.pair)) < proposed_count:
            return False
        is_larger = other.score >= STRONG_SCORE and other.shared_count > 2 * proposed.shared_count
        is_better = other.score > 2 * proposed.score or (has_second_pair and is_larger)
        return is_better and _count_loops(table, other.pair) <= MAX_LOOP_FRACTION * len(table.cells)

    return next(filter(is_alternative, sorted(linkages.values(), key=lambda k: -k.score)), None)


def _is_conclusive(
    table: Table, schema: Schema, proposed: Linkage, alternative: Linkage, named: list[int | None]
) -> bool:
    """Return whether chance or another relation cannot explain the alternative's linkage."""
    if alternative.score < STRONG_SCORE or proposed.score >= STRONG_SCORE:
        return False
    if schema is CASCADE:
        names = [table.header[column] for column in alternative.pair] if table.header else []
        cases = table.cells[alternative.pair[1]]
        return CASCADE.find_id_columns(names) == [0, 1] or not _has_small_integers(cases)
    if table.header:
        is_vague = None in named or any(is_case_id_name(table.header[c]) for c in proposed.pair)
        return is_vague and proposed.score < CHANCE_SCORE
    # Without a header, the ids are adjacent, and a column before them is a row id or a time.
    dropped = [table.cells[column] for column in proposed.pair if column not in alternative.pair]
    if len(dropped) > 1 or abs(alternative.pair[0] - alternative.pair[1]) > 1:
        return False
    (leading,) = dropped
    if leading.is_unique and proposed.score == 0:
        return True
    is_numeric = len(leading) >= MIN_PATTERN_ROWS and leading.str.fullmatch(NUMBER).all()
    return proposed.score < CHANCE_SCORE and bool(is_numeric or is_increasing(leading))


def _check_unambiguous(
    table: Table, schema: Schema, linkages: dict[Pair, Linkage], proposed: Linkage
) -> None:
    """Refuse a table without a header in which another pair of columns is as plausible."""
    for other in linkages.values():
        if schema is NETWORK:
            is_shifted = other.pair == (proposed.pair[1], proposed.pair[1] + 1)
            is_plausible = is_shifted and _may_precede_ids(table, proposed, other)
        else:
            is_plausible = set(other.pair) != set(proposed.pair) and other.score >= proposed.score
            is_plausible = is_plausible and _is_unique_per_cascade(table, other.pair[1])
        if is_plausible and _count_loops(table, other.pair) <= _count_loops(table, proposed.pair):
            first, second = (f"{a + 1} and {b + 1}" for a, b in (proposed.pair, other.pair))
            raise InputError(
                f"The table has no header, and its ids may be in columns {first} or in columns "
                f"{second}. {schema.format_column_advice()}"
            )


def _may_precede_ids(table: Table, proposed: Linkage, shifted: Linkage) -> bool:
    """Return whether the first column may be a tag, a time or a row number before `shifted`."""
    first, second, third = (table.cells[c] for c in (proposed.pair[0], *shifted.pair))
    if first.nunique() == 1:
        return shifted.shared_count > 0 and proposed.shared_count == 0
    if not is_increasing(first) or (third == "1").all():
        return False
    if len(first) >= 2 * MIN_PATTERN_ROWS:
        return 2 * shifted.score > proposed.score
    # A few rows of integers say little, unless the last column is of another magnitude.
    has_same_length = bool(set(second.str.len()) & set(third.str.len()))
    return has_same_length or shifted.score > 0 or proposed.shared_count == 0


def _check_linkage(
    table: Table, schema: Schema, proposed: Linkage, named: list[int | None], others: list[int]
) -> None:
    """Refuse a pair with unknown names that only its position supports."""
    first, second = (table.cells[column] for column in proposed.pair)
    advice, titles = schema.format_column_advice(), format_labels(table.titles)
    if schema is NETWORK:
        lists_vertices = is_case_id_name(table.header[proposed.pair[0]]) and first.is_unique
        is_linked = proposed.shared_count or proposed.score >= LINKED_SCORE
        if (is_linked and not first.equals(second)) or not (others or lists_vertices):
            return
        if lists_vertices:
            raise InputError(f"This looks like a list of vertices, not of edges. {advice}")
        raise InputError(f"No two of the columns {titles} share ids, as two ends do. {advice}")
    may_be_chance = others and _has_small_integers(second) and named[0] is None
    if (proposed.score >= STRONG_SCORE and not may_be_chance) or not (
        others or named[1] is not None
    ):
        return
    if proposed.shared_count and 2 * max(first.nunique(), second.nunique()) < len(first):
        raise InputError(f"{SWAPPED_FILES_MESSAGE} No column has an id for each row. {advice}")
    missing_role = schema.id_roles[named[0] is not None]
    raise InputError(
        f"None of the columns {titles} has a usual name for the {missing_role} column, and their "
        f"content does not determine it. {advice}"
    )


def _count_loops(table: Table, pair: Pair) -> int:
    return int((table.cells[pair[0]] == table.cells[pair[1]]).sum())


def _is_unique_per_cascade(table: Table, column: int) -> bool:
    return bool(qualify_ids(table.cells[column], table.cascade_ids).is_unique)


def _has_small_integers(ids: pd.Series) -> bool:
    """Return whether some ids are below 100, so that any count or code matches them by chance."""
    return bool(ids.str.fullmatch(r"\d\d?").any())
