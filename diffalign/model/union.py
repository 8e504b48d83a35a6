"""Merge many cascades over the same people into one."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from diffalign.model.cascade import Cascade
from diffalign.model.columns import build_column, columns_to_records
from diffalign.model.contacts import as_timestamps
from diffalign.model.network import sort_labels
from diffalign.validation import InputError


def merge_cascades(cascades: Sequence[Cascade], time: str | None = None) -> Cascade:
    """Return the union of `cascades`, in which one label is one person.

    Parameters
    ----------
    cascades : sequence of Cascade
        Trees, forests or unions. A single cascade is returned unchanged.
    time : str, optional
        The attribute that holds each post's timestamp. By default it is each cascade's `time`.

    Returns
    -------
    Cascade
        A person's attribute is the first value that is not blank. `notes` reports conflicts.

    Raises
    ------
    InputError
        If some cascades' timestamps are dates and others' are numbers.
    """
    if len(cascades) == 1:
        return cascades[0]
    labels = sort_labels(dict.fromkeys(chain.from_iterable(each.labels for each in cascades)))
    index = {label: u for u, label in enumerate(labels)}
    case, parent, tree, post_count, tree_count = [], [], [], 0, 0
    for cascade in cascades:
        people = np.array([index[label] for label in cascade.labels], dtype=np.int32)
        forest, posts = cascade.post_forest, cascade.posts
        case.append(people if posts is None else people[posts.case])
        parent.append(np.where(forest.parent < 0, -1, forest.parent + post_count))
        tree.append(tree_count + (np.zeros(len(forest), int) if posts is None else posts.tree))
        post_count += len(forest)
        tree_count += 1 if posts is None else len(posts.tree_labels)
    time_names = [time or each.post_forest.time for each in cascades]
    attributes, notes = _merge_attributes(cascades, index, set(time_names))
    time_name = next(filter(None, time_names), "time")
    union = Cascade.from_posts(
        np.concatenate(case),
        np.concatenate(parent),
        labels,
        attributes,
        tree=np.concatenate(tree),
        tree_labels=range(tree_count),
        time=_concatenate_times(cascades, time_names),
        time_name=time_name,
    )
    return replace(union, notes=notes)


def _concatenate_times(
    cascades: Sequence[Cascade], names: Sequence[str | None]
) -> np.ndarray | None:
    """Return the timestamps of all posts, with blanks for the cascades that have none."""
    columns = {
        index: as_timestamps(cascade.post_forest.attributes[name], name)
        for index, (cascade, name) in enumerate(zip(cascades, names, strict=True))
        if name and name in cascade.post_forest.attributes
    }
    dtypes = {column.dtype for column in columns.values() if np.isfinite(column).any()}
    if len(dtypes) > 1:
        raise InputError("The onsets are dates in some cascades and numbers in others.")
    if not dtypes:
        return None
    (dtype,) = dtypes
    return np.concatenate(
        [
            columns[index].astype(dtype)
            if index in columns
            else np.full(len(cascade.post_forest), None, dtype)
            for index, cascade in enumerate(cascades)
        ]
    )


def _merge_attributes(
    cascades: Sequence[Cascade], index: dict[Hashable, int], excluded: set[str | None]
) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    """Return a column by person for each attribute not in `excluded`, and notes on conflicts."""
    values: dict[str, list[Any]] = {}
    conflicts: dict[str, Hashable] = {}
    for cascade in cascades:
        columns = {k: column for k, column in cascade.attributes.items() if k not in excluded}
        for name in columns.keys() - values.keys():
            values[name] = [None] * len(index)
        records = columns_to_records(columns, len(cascade))
        for label, record in zip(cascade.labels, records, strict=True):
            for name, value in record.items():
                if (previous := values[name][index[label]]) is None:
                    values[name][index[label]] = value
                elif previous != value:
                    conflicts.setdefault(name, label)
    notes = tuple(
        f"{name!r} differs between cascades, as for {label!r}. Each person's first value is used."
        for name, label in conflicts.items()
    )
    names = dict.fromkeys(name for each in cascades for name in each.attributes if name in values)
    return {name: build_column(values[name]) for name in names}, notes
