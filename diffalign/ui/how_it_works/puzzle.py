"""The lesson's puzzle as a Streamlit component."""

from typing import Any

import streamlit as st

from diffalign.aligners.methods import POSTERIOR
from diffalign.teaching.puzzles import build_puzzle_levels
from diffalign.teaching.rendering import read_asset
from diffalign.ui.execution.progress import compile_method

# Streamlit calls this again when the theme changes, which must not reset a game in progress.
_ENTRY_POINT = """
export default function ({ parentElement, data }) {
  if (!parentElement.querySelector(".puzzle")) mountPuzzle(parentElement, data.levels);
}
"""
_THEME_CSS = """
.puzzle { --ink: var(--st-text-color); --paper: var(--st-background-color);
    --card: var(--st-secondary-background-color) }
"""
_mount_component = st.components.v2.component(
    "diffalign_puzzle",
    js=read_asset("puzzle.js") + _ENTRY_POINT,
    css=read_asset("puzzle.css") + _THEME_CSS,
    isolate_styles=False,
)


def show_puzzle(seed: int) -> None:
    """Show the puzzles of `seed`. The game's state stays in the browser."""
    compile_method(POSTERIOR)
    _mount_component(key=f"puzzle_{seed}", data={"levels": _get_levels(seed)})


@st.cache_data(max_entries=64, show_spinner="Drawing the puzzles")
def _get_levels(seed: int) -> list[dict[str, Any]]:
    return build_puzzle_levels(seed)
