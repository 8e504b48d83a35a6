"""What Explore derives from the previous settings: the tree's layout, and the likely next move."""

from dataclasses import replace
from itertools import zip_longest
from operator import attrgetter
from typing import Any

import streamlit as st

from diffalign.experiments.scrub import select_draw
from diffalign.plots.layout.disc import LayoutState
from diffalign.plots.tree import MAX_MARKS, lay_out_disc
from diffalign.ui.components.sidebar import MODEL_PARAMETERS, list_adjacent_values
from diffalign.ui.controls import Control, make_optional
from diffalign.ui.execution.runs import LARGE_RUN_EDGES, estimate_edge_count
from diffalign.ui.session import get_session
from diffalign.ui.state.settings import Settings, build_shared_controls
from diffalign.validation import InputError

# Changing one of these grows or prunes the attempted tree.
TREE_FIELDS = ("method", "lam", "q", "d_max", "delay", "max_size", "unreported")
# Changing one of these gives an unrelated tree.
DRAW_FIELDS = ("n", "seed", "base", "skip")
# Opening a link simulates each tree of its history. A longer history starts again.
MAX_HISTORY_LENGTH = 16

type History = tuple[tuple[Any, ...], ...]


def _parse_history(text: str) -> History:
    controls, entries, parts = build_shared_controls(), [], [""] * len(TREE_FIELDS)
    rows = [row.split(",") for row in text.split(":")]
    if len(rows) > MAX_HISTORY_LENGTH or not len(rows[0]) == max(map(len, rows)) == len(parts):
        raise InputError(f"layout must be auto or a value from Share, not {text!r}.")
    for row in rows:
        parts = [new or old for new, old in zip_longest(row, parts)]
        pairs = zip(TREE_FIELDS, parts, strict=True)
        entries.append(tuple(controls[name].parse(part) for name, part in pairs))
    return tuple(entries)


def _serialize_history(history: History) -> str:
    """Join the entries with colons, leaving blank each field that equals the previous entry's."""
    controls, rows, previous = build_shared_controls(), [], [""] * len(TREE_FIELDS)
    for entry in history:
        pairs = zip(TREE_FIELDS, entry, strict=True)
        parts = [controls[name].serialize(value) for name, value in pairs]
        changes = ["" if new == old else new for new, old in zip(parts, previous, strict=True)]
        rows.append(",".join(changes).rstrip(","))
        previous = parts
    return ":".join(rows)


# The `TREE_FIELDS` of the earlier trees of this draw, each laid out relative to the one before.
# The layout depends only on this value and the settings, so a share link reproduces it.
LAYOUT = make_optional(Control[History]("layout", (), _parse_history, _serialize_history))


def record_settings(settings: Settings) -> Settings:
    """Update `LAYOUT` for the move to `settings`, and return the previous settings."""
    values, key = get_session().values, ("explore", "previous settings")  # Reset clears it.
    previous: Settings = values.get(key, settings)
    values[key] = settings
    get_draw, get_tree = attrgetter(*DRAW_FIELDS), attrgetter(*TREE_FIELDS)
    if get_draw(settings) != get_draw(previous):
        LAYOUT.set(None)
    elif get_tree(settings) != get_tree(previous):
        history = (*(LAYOUT.value or ()), get_tree(previous))
        if get_tree(settings) in history:  # Returning to a tree restores its layout.
            history = history[: history.index(get_tree(settings))]
        LAYOUT.set((history[-1:] if len(history) > MAX_HISTORY_LENGTH else history) or None)
    return previous


def get_reference_layout(
    settings: Settings, height: int, max_marks: int = MAX_MARKS
) -> LayoutState | None:
    """Return the layout of the last tree in `LAYOUT`, as `tree_figure`'s `reference`."""
    draw = {name: getattr(settings, name) for name in DRAW_FIELDS}
    return _lay_out_history(draw, LAYOUT.value, height, max_marks) if LAYOUT.value else None


@st.cache_resource(max_entries=256, show_spinner=False)
def _lay_out_history(
    draw: dict[str, Any], history: History, height: int, max_marks: int
) -> LayoutState | None:
    # The cascade does not depend on s, and s = 1 has the smallest base graph.
    settings = Settings(**draw, **dict(zip(TREE_FIELDS, history[-1], strict=True)), s=1.0)
    if estimate_edge_count(settings) > LARGE_RUN_EDGES:  # Simulating it would delay the page.
        return None
    reference = _lay_out_history(draw, history[:-1], height, max_marks) if history[:-1] else None
    try:
        tree = select_draw(settings.trial, settings.seed, settings.skip)[0].cascade
    except InputError:  # The model refused these settings, so they had no layout.
        return reference
    if settings.aligner.uses("d_max"):
        tree = tree.truncate(settings.d_max + 1)
    return lay_out_disc(tree, height, max_marks, reference).state


def list_likely_settings(settings: Settings, previous: Settings) -> list[Settings]:
    """Return the settings one slider step from `settings`, the most likely first.

    The slider that moved since `previous` comes first, in the direction of that move.
    """
    moved = [
        name for name in MODEL_PARAMETERS if getattr(settings, name) != getattr(previous, name)
    ]
    candidates = []
    for name in filter(settings.aligner.uses, dict.fromkeys([*moved, *MODEL_PARAMETERS])):
        value = getattr(settings, name)
        values = sorted(list_adjacent_values(name, value), reverse=value > getattr(previous, name))
        candidates += [replace(settings, **{name: adjacent}) for adjacent in values]
    return candidates
