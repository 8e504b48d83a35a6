"""Infer the roles of the columns that describe people: onset, name or attribute."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from diffalign.io.parsing.dates import compute_date_fraction, infer_day_first, sample_cells
from diffalign.io.parsing.numbers import is_mostly_numeric
from diffalign.io.parsing.timestamps import Locale, convert_times
from diffalign.io.tables.linkage import SAMPLE_ROWS
from diffalign.io.tables.schemas import IGNORED
from diffalign.model.spelling import NAME, normalize_name, split_words

_NAME_TITLES = ("name", "fullname", "displayname", "personname", "patientname", "casename")
# A column called "label" holds names if this fraction of its values is distinct, and else classes.
MIN_DISTINCT_LABEL_FRACTION = 0.8
# Names that identify the onset, in descending order of priority. Content ranks any others.
_ONSET_STEMS = ("onset", "symptom", "infect")
# Numbers are onsets only if their name has one of these words, and otherwise only qualifiers.
_TIME_WORDS = {"onset", "t", "time", "timestamp", "day", "date", "week", "start", "step", "created"}
_QUALIFIERS = {
    "of", "at", "days", "case", "s", "sec", "seconds", "minutes", "hours", "symptom", "symptoms",
    "infection", "infected", "infectee", "to", "target", "child", "utc", "unix", "post", "repost",
}  # fmt: skip
_NON_ONSET_WORDS = {
    "born", "dob", "died", "updated", "end", "joined", "infector", "source", "parent", "from",
}  # fmt: skip
_NON_ONSET_STEMS = re.compile(
    r"birth|death|discharg|recover|outcome|vaccin|infector|(?:user|account|author|profile)creat"
)
# A column is not the onset if more than this fraction of cases precede their infectors.
MAX_INVERTED_FRACTION = 1 / 3
MIN_INVERTED_LINKS = 3


def infer_attribute_roles(
    columns: pd.DataFrame, open_roles: Collection[str], infector_rows: np.ndarray | None = None
) -> dict[str, str]:
    """Return the role of each column.

    Parameters
    ----------
    columns : pandas.DataFrame of str
    open_roles : collection of str
        Which of "name" and "onset" to assign. Each goes to at most one column.
    infector_rows : numpy.ndarray, optional
        For each row, the index of its infector's row, or −1.
    """
    roles = {title: IGNORED if title == NAME else "attribute" for title in columns}
    if "name" in open_roles and (name := _select_name_column(columns)):
        roles[name] = "name"
    if "onset" in open_roles and (onset := _select_onset_column(columns, infector_rows)):
        roles[onset] = "onset"
    return roles


def _select_name_column(columns: pd.DataFrame) -> str | None:
    titles = {normalize_name(title): title for title in reversed(columns.columns)}
    name = next((titles[name] for name in _NAME_TITLES if name in titles), None)
    if name is None and "label" in titles:
        labels = columns[titles["label"]]
        labels = labels[labels != ""]
        if labels.nunique() > MIN_DISTINCT_LABEL_FRACTION * len(labels):
            return titles["label"]
    return name


def _select_onset_column(columns: pd.DataFrame, infector_rows: np.ndarray | None) -> str | None:
    """Rank by name, then by how often a case follows its infector, then by the earliest dates."""
    if infector_rows is None:
        infector_rows = np.full(len(columns), -1)
    children = np.flatnonzero((infector_rows >= 0) & (infector_rows != np.arange(len(columns))))
    children = children[:: len(children) // SAMPLE_ROWS + 1]
    candidates = columns[[title for title in columns if _may_be_onset(title, columns[title])]]
    child_cells, infector_cells = (
        candidates.iloc[rows].reset_index(drop=True) for rows in (children, infector_rows[children])
    )
    ranks = {}
    for title, cells in candidates.items():
        if _describes_infector(title, child_cells, infector_cells):
            continue
        name = normalize_name(title)
        priority = next(
            (k for k, stem in enumerate(_ONSET_STEMS) if stem in name), len(_ONSET_STEMS)
        )
        pairs = pd.concat([child_cells[title], infector_cells[title]], ignore_index=True)
        # Either order of day and month serves to rank. An ambiguous order is refused later.
        locale = Locale(day_first=infer_day_first(sample_cells(cells)) is not False)
        times = convert_times(pairs, locale)
        child_times, infector_times = np.split(times.to_numpy(), 2)
        later, earlier = (child_times > infector_times).sum(), (child_times < infector_times).sum()
        is_inverted = earlier >= max(MIN_INVERTED_LINKS, MAX_INVERTED_FRACTION * len(children))
        if priority < len(_ONSET_STEMS) or not is_inverted:
            median = times.median().timestamp() if times.dtype.kind == "M" and times.count() else 0
            ranks[title] = (priority, earlier - later, median)
    return min(ranks, key=ranks.__getitem__, default=None)


def _describes_infector(
    title: str, child_cells: pd.DataFrame, infector_cells: pd.DataFrame
) -> bool:
    """Return whether a column repeats what another column says in the infector's own row."""
    cells = child_cells[title]
    copies = infector_cells.eq(cells, axis=0) & child_cells.ne(cells, axis=0)
    return bool((2 * copies[cells != ""].sum() > (cells != "").sum()).any())


def _may_be_onset(title: str, cells: pd.Series) -> bool:
    words, name = split_words(title), normalize_name(title)
    if words & _NON_ONSET_WORDS or _NON_ONSET_STEMS.search(name):
        return False
    if compute_date_fraction(cells) > 0.5:
        return True
    is_compound = re.fullmatch(r"(?:date|day|time)(?:of)?onset|onset(?:date|day|time)", name)
    if not is_compound and not (words & _TIME_WORDS and words <= _TIME_WORDS | _QUALIFIERS):
        return False
    if "onset" in name:
        return bool(sample_cells(cells).str.contains(r"\d").any())
    return is_mostly_numeric(cells) or compute_date_fraction(cells) > 0
