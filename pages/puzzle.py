"""Puzzle: the user matches a small tree to a small network, and is scored beside the posterior."""

import streamlit as st

from diffalign.ui.components.messages import show_suggestion
from diffalign.ui.components.sidebar import sidebar
from diffalign.ui.how_it_works.puzzle import show_puzzle

settings = sidebar("seed")
st.title("Puzzle", anchor=False)
st.markdown(
    "Something spread among the people on the right, and its tree was published without their "
    "names. Can you put the names back?"
)
show_puzzle(settings.seed)
show_suggestion(
    "Play all three levels, and then open **How it works**. With a keyboard, use Tab or the arrow "
    "keys, and Enter. **New draw** makes more puzzles."
)
