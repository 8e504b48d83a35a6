"""The dashboard's entry point: navigation between the pages. Start it with `diffalign app`."""

import gc

import streamlit as st
from starlette.formparsers import MultiPartParser

# Loaded before any session starts: Plotly fails on a pandas that another thread is still importing.
import diffalign.aligners.criteria.finite_size.solve
import diffalign.ui.explore.rates_panel  # noqa: F401
from diffalign.ui.components.charts import PLOTLY_ROUTE
from diffalign.ui.components.page_layout import configure_page, wrap_page

# Streamlit collects garbage after every run. Exclude the libraries' long-lived objects.
gc.freeze()
gc.enable()  # `diffalign app` disables it during the imports.
# An upload may name people, so it is never spooled to a temporary file. Zero means no limit.
MultiPartParser.spool_max_size = 0

# Script, title, icon and a line on what the page is for. The first page is the front page.
PAGES = [
    ("explore", "Explore", "hub", "Align one simulated cascade, and compare with the theory."),
    ("puzzle", "Puzzle", "extension", "Match a small tree to a network yourself."),
    ("how_it_works", "How it works", "play_circle", "Step through the model and the algorithm."),
    ("tree_test", "Tree test", "park", "Tell a correlated pair of trees from a chance pair."),
    ("theory", "Theory", "function", "What the theorem promises, and where."),
    ("experiments", "Experiments", "science", "Sweep parameters into curves and phase maps."),
    ("your_data", "Your data", "upload_file", "Align a cascade and a network of your own."),
]


def main() -> None:
    configure_page()
    pages = [
        st.Page(f"pages/{script}.py", title=title, icon=f":material/{icon}:", help=purpose)
        for script, title, icon, purpose in PAGES
    ]
    chosen = st.navigation(pages, position="top")
    with wrap_page(chosen.url_path or PAGES[0][0]):
        chosen.run()


# As a callable, so that Streamlit does not auto-discover pages/ and skip this file.
app = st.App(main, routes=[PLOTLY_ROUTE])
