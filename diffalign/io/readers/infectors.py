"""Parse an infector column, which may also hold words, missing-value codes, typos and lists."""

import re

import pandas as pd

from diffalign.io.parsing.ids import (
    NO_INFECTOR,
    format_rows,
    is_absent,
    normalize_float_ids,
    normalize_id,
)
from diffalign.io.tables.schemas import CASCADE
from diffalign.validation import InputError, format_labels

_ID_SEPARATOR = r"\s*(?:[,;|/&+]|\b(?:or|and)\b)\s*"
# Answers to "how was this case infected?". Among names, only this list tells them from people.
_EXPOSURE_SETTINGS = (
    r"(?i:yes|no|true|false|other|home|family|school|work|workplace|hospital|healthcare|abroad|"
    r"overseas|local|contact|close contact|social|unclear|unlinked|sporadic|primary|tbc|tbd)"
)
_MAX_LISTED_TYPOS = 10


def parse_infectors(
    infectors: pd.Series, cases: pd.Series, is_line_list: bool, notes: list[str]
) -> pd.Series:
    """Return the infectors, spelled as in `cases`, with "" for an index case.

    Parameters
    ----------
    infectors, cases : pandas.Series of str
        Indexed by row number.
    is_line_list : bool
        Whether every case is expected to have a row.
    notes : list of str
        Extended in place.

    Returns
    -------
    pandas.Series of str
        A row that lists several infectors is repeated for each.

    Raises
    ------
    InputError
        If an infector without a row may be a typo or a missing-value code.
    """
    for word in cases[cases.str.fullmatch(NO_INFECTOR) & (cases != "")].unique():
        notes.append(f"{word!r} is in the case column, so it is read as an id.")
    infectors = infectors.copy()
    unlisted = infectors[is_absent(infectors, cases) & (infectors != "")]
    respelled = normalize_float_ids(unlisted)
    respelled = respelled[respelled != unlisted]
    if len(respelled):
        respelled = respelled[~is_absent(respelled, pd.concat([cases, unlisted]))]
        infectors[respelled.index] = respelled
        unlisted = unlisted.drop(respelled.index)
    if unlisted.empty:
        return infectors

    is_line_list |= bool((infectors == "").any())
    expanded = _split_id_lists(unlisted, cases)
    unlisted = unlisted.drop(expanded.index)
    is_blank = unlisted.str.fullmatch(NO_INFECTOR)
    if not cases.str.startswith("-").any():
        is_blank |= unlisted.str.fullmatch(r"-\d+")
    is_line_list |= bool(is_blank.any())
    if is_line_list:
        _check_mistyped_ids(unlisted[~is_blank].drop_duplicates(), cases)
    is_missing = is_blank | _is_non_id(unlisted, cases, is_line_list)
    if is_missing.any():
        notes.append(f"Read {format_labels(unlisted[is_missing].unique())} as no infector.")
        infectors[unlisted.index[is_missing]] = ""
        if (infectors == "").all() and not is_blank.all():
            raise InputError(
                f"The infector column has {format_labels(unlisted.unique())}, and no id of a "
                f"case. {CASCADE.format_column_advice()}"
            )
    roots = unlisted[~is_missing].drop_duplicates()
    if len(roots) and is_line_list:
        _check_unlisted_infectors(roots, infectors.drop(expanded.index), cases)
        notes.append(
            f"Read as a root each infector that has no row of its own: {format_labels(roots, 5)} "
            f"({format_rows(roots.index, 5)})."
        )
    if expanded.empty:
        return infectors
    return pd.concat([infectors.drop(expanded.index), expanded]).sort_index(kind="stable")


def _is_non_id(unlisted: pd.Series, cases: pd.Series, is_line_list: bool) -> pd.Series:
    """Among codes such as C12, any word is not an id. Among names, only a known answer is not."""
    is_word = ~unlisted.str.contains(r"\d") | unlisted.str.contains(" ", regex=False)
    # A list of pairs may have one root with a name of another form.
    if not is_word.any() or not (is_line_list or unlisted[is_word].nunique() > 1):
        return is_word & False
    if cases.str.fullmatch(r"(?:\S*\d\S*)?").all():
        return is_word
    if cases.str.contains(r"\d|^$").all():
        return ~unlisted.str.contains(r"\d")
    return unlisted.str.fullmatch(_EXPOSURE_SETTINGS)


def _split_id_lists(unlisted: pd.Series, cases: pd.Series) -> pd.Series:
    """Return the ids of each cell that lists more than one, indexed by row number."""
    candidates = unlisted[unlisted.str.contains(rf"{_ID_SEPARATOR}|\s")]
    case_set = set(cases.tolist()) if len(candidates) else set()

    def split_cell(cell: str) -> list[str]:
        for separator in (_ID_SEPARATOR, r"\s+"):
            parts = [part for part in re.split(separator, cell.strip("[]()? ")) if part]
            is_case = [part in case_set for part in parts]
            are_codes = separator == _ID_SEPARATOR and all(re.search(r"\d", p) for p in parts)
            if len(parts) > 1 and (all(is_case) or (any(is_case) and are_codes)):
                return parts
        return []

    return candidates.astype(object).map(split_cell).explode().dropna().astype("str")


def _check_unlisted_infectors(roots: pd.Series, infectors: pd.Series, cases: pd.Series) -> None:
    """Refuse a line list's infectors without a row that may not be ids at all."""
    codes = roots[roots.str.fullmatch(r"0|9{2,}")]
    for row, code in codes.items():
        # Either is an ordinary id if other ids like it exist: more roots, or larger numbers.
        is_largest = not (pd.to_numeric(cases, errors="coerce") > int(code)).any()
        if len(roots) == 1 if code == "0" else is_largest:
            raise InputError(
                f"The infector {code!r} in row {row} has no row of its own. If it means no "
                "infector, leave those cells blank. If it is a case, give it a row."
            )
    if len(roots) > 1 and is_absent(infectors[infectors != ""], cases).all():
        raise InputError(
            f"None of the infectors {format_labels(roots, 5)} is a listed case. If they are "
            f"cases, give them rows. If not: {CASCADE.format_column_advice()}"
        )


def _check_mistyped_ids(unlisted: pd.Series, cases: pd.Series) -> None:
    if unlisted.empty:
        return
    normalized_cases = {normalize_id(case): case for case in cases.tolist() if case}
    errors = []
    for row, label in unlisted.items():
        parts = map(normalize_id, [label, *re.split(r"[\s,;|/&?]+", label)])
        if similar := dict.fromkeys(normalized_cases[p] for p in parts if p in normalized_cases):
            errors.append(
                f"The infector {label!r} in row {row} is not a listed case, but looks like "
                f"{format_labels(similar)}."
            )
    if errors:
        unlisted_count = len(errors) - _MAX_LISTED_TYPOS
        rest = f" So do {unlisted_count:,} more." if unlisted_count > 0 else ""
        raise InputError(
            f"{' '.join(errors[:_MAX_LISTED_TYPOS])}{rest} Write each id exactly as it is listed, "
            "or give it a row."
        )
