"""Infer the roles of an edge list's other columns: time, end, duration or weight."""

import pandas as pd

from diffalign.io.parsing.dates import CLOCK, compute_date_fraction, sample_cells
from diffalign.io.parsing.numbers import is_mostly_numeric, parse_numbers
from diffalign.io.parsing.timestamps import UNIX_TIME
from diffalign.io.tables.linkage import MIN_PATTERN_ROWS, Pair, is_increasing
from diffalign.io.tables.schemas import IGNORED, NETWORK
from diffalign.io.tables.table import Table
from diffalign.model.spelling import split_words

# In descending order of priority.
_TIME_WORDS = (
    "timestamp", "datetime", "start", "begin", "starttime", "onset", "time", "t", "ts", "unixtime",
    "epoch", "date", "when", "sent", "created", "timestep", "step", "tick", "frame", "slot",
    "round", "period", "snapshot", "minute", "hour", "day", "week", "from",
)  # fmt: skip
_END_WORDS = {"end", "endtime", "stop", "until", "finish", "terminus", "to"}
_QUALIFIERS = {
    "contact", "call", "message", "event", "infection", "transmission", "of", "at", "in", "id",
    "index", "unix", "utc", "stamp", "s", "sec", "seconds", "ms", "min", "minutes", "hours", "days",
}  # fmt: skip
_DURATION_WORDS = {"duration", "seconds", "secs", "minutes", "mins", "hours"}
# These make a total out of a time word, as in "time spent" or "calls per day".
_TOTAL_WORDS = {"total", "spent", "per", "together", "cumulative", "duration", "count", "weight"}
_ENDPOINT_WORDS = {"source", "target", "birth", "born", "dob"}
_NON_WEIGHT_WORDS = {
    *_ENDPOINT_WORDS, "id", "uuid", "row", "index", "key", "year", "month", "age", "type", "label",
    "layer", "distance", "dist", "metres", "meters", "km", "rssi", "lat", "lon", "latitude",
    "longitude",
}  # fmt: skip
# The number of rows that are searched for repeated pairs.
_REPEAT_SAMPLE_ROWS = 100_000


def infer_edge_roles(columns: pd.DataFrame, explicit: dict[str, str]) -> dict[str, str]:
    """Return the role of each named column, given the `explicit` roles of some."""
    roles = {title: "weight" if _is_weight(title, c) else IGNORED for title, c in columns.items()}
    times = [title for title, cells in columns.items() if _holds_times(title, cells)]
    ends = [title for title in times if split_words(title) & _END_WORDS]
    starts = sorted((title for title in times if title not in ends), key=_rank_time_name)
    clocks = [title for title, cells in columns.items() if is_time_of_day(cells)]
    clocks = [title for title in clocks if _is_time_name(title)]
    roles |= dict.fromkeys(times, IGNORED)
    if starts and "time" not in explicit.values():
        roles[starts[0]] = "time"
        if (
            clocks
            and not sample_cells(columns[starts[0]]).str.contains(r"[1-9]\d?:|:0?[1-9]").any()
        ):
            roles[min(clocks, key=_rank_time_name)] = "time"
            ends += [title for title in clocks if split_words(title) & _END_WORDS]
    roles |= explicit
    if "time" in roles.values() and not {"end", "duration"} & set(explicit.values()):
        weights = [title for title in roles if roles[title] == "weight" and title not in explicit]
        durations = [title for title in weights if _is_duration_name(title)]
        if ends := [title for title in ends if title not in explicit and roles[title] == IGNORED]:
            roles[ends[0]] = "end"
        elif durations:
            roles[durations[0]] = "duration"
    return roles


def infer_unnamed_edge_roles(
    table: Table, pair: Pair, explicit: dict[int, str], notes: list[str]
) -> dict[int, str]:
    """Return the roles of the columns outside `pair`, in a table without a header.

    The layouts are `t i j`, `i j t`, `i j start end`, `i j weight` and `i j weight t`.
    """
    cells, after = table.cells, max(pair) + 1
    free = [c for c in range(table.width) if c not in pair and c not in explicit]
    numeric = [column for column in free if is_mostly_numeric(cells[column])]
    head = cells[list(pair)][:_REPEAT_SAMPLE_ROWS]
    repeat_count = int(head.duplicated().sum())
    is_contact_log = repeat_count >= max(MIN_PATTERN_ROWS, len(head) / 10)

    def is_time(column: int) -> bool:
        numbers = parse_numbers(cells[column][:_REPEAT_SAMPLE_ROWS])
        if column == min(pair) - 1:
            is_row_number = (numbers.diff()[1:] == 1).all() and table.original is None
            return is_contact_log or (is_increasing(cells[column]) and not is_row_number)
        if table.ids_first and table.separator:
            return column == after + 1  # KONECT's layout
        if column != after or numbers.nunique() == 1:
            return False
        if is_contact_log:
            return not (numbers.groupby([head[c] for c in pair]).diff() < 0).any()
        return len(cells) >= MIN_PATTERN_ROWS and numbers.is_monotonic_increasing

    roles = dict(explicit)
    time = next((column for column, role in explicit.items() if role == "time"), None)
    if time is None:
        absolute = [column for column in free if _holds_absolute_times(cells[column])]
        time = absolute[0] if absolute else next(filter(is_time, numeric), None)
    if time is not None:
        roles[time] = "time"
        if time + 1 in free and _follows(cells[time + 1], cells[time]):
            roles[time + 1] = "end"
    weight = next((c for c in range(after, table.width) if roles.get(c) not in ("time", "end")), -1)
    if weight in numeric and not _holds_absolute_times(cells[weight]):
        if time is None and is_contact_log and cells[weight].nunique() > 1 and not table.ids_first:
            notes.append(
                f"Pairs repeat, so column {weight + 1} may hold times or weights. Give it its role "
                f"{NETWORK.format_role_hint('time')}."
            )
        else:
            roles[weight] = "weight"
    return roles


def is_time_of_day(cells: pd.Series) -> bool:
    """Return whether most cells are times such as 9:30, without a date."""
    return bool(
        sample_cells(cells).str.fullmatch(rf"{CLOCK}(?:\.\d+)?(?: ?[APap][Mm])?").mean() > 0.5
    )


def _holds_absolute_times(cells: pd.Series) -> bool:
    is_unix = sample_cells(cells).str.match(UNIX_TIME).mean() > 0.5
    return bool(is_unix or compute_date_fraction(cells) > 0.5)


def _holds_times(title: str, cells: pd.Series) -> bool:
    words = split_words(title)
    if words & _ENDPOINT_WORDS:
        return False
    if _is_time_name(title):
        return is_mostly_numeric(cells) or compute_date_fraction(cells) > 0
    return not words & (_NON_WEIGHT_WORDS | _TOTAL_WORDS) and _holds_absolute_times(cells)


def _is_time_name(title: str) -> bool:
    words = split_words(title) - _QUALIFIERS
    return bool(words) and words <= {*_TIME_WORDS, *_END_WORDS}


def _rank_time_name(title: str) -> tuple[bool, int]:
    words = split_words(title)
    rank = next((k for k, word in enumerate(_TIME_WORDS) if word in words), len(_TIME_WORDS))
    return bool(words & _END_WORDS), rank


def _is_duration_name(title: str) -> bool:
    words = split_words(title)
    return bool(words & _DURATION_WORDS and not words & (_TOTAL_WORDS - {"duration"}))


def _is_weight(title: str, cells: pd.Series) -> bool:
    words = split_words(title)
    is_time = words & {*_TIME_WORDS, *_END_WORDS} and not words & _TOTAL_WORDS
    if is_time or words & _NON_WEIGHT_WORDS:
        return False
    return is_mostly_numeric(cells) and not _holds_absolute_times(cells)


def _follows(ends: pd.Series, starts: pd.Series) -> bool:
    """Return whether `ends` holds times of the same form as `starts`, and none is earlier."""
    if compute_date_fraction(starts) > 0.5:
        return compute_date_fraction(ends) > 0.5
    ends, starts = (parse_numbers(cells[:_REPEAT_SAMPLE_ROWS]) for cells in (ends, starts))
    return bool((ends >= starts).all())
