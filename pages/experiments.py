"""Sweep one or two parameters into curves and phase maps, or find where matching collapses."""

import streamlit as st

from diffalign.plots.sweeps import RATE_LABELS
from diffalign.ui.components.messages import show_input_errors, show_suggestion
from diffalign.ui.components.sidebar import sidebar
from diffalign.ui.experiments.design import ThresholdDesign, is_in_sidebar
from diffalign.ui.experiments.form import (
    DEFAULT_RANGES,
    RATE,
    get_form_controls,
    get_plotted_rate,
    get_swept_names,
    show_study_buttons,
    show_sweep_form,
)
from diffalign.ui.experiments.view import show_experiment

settings = sidebar(
    *filter(is_in_sidebar, DEFAULT_RANGES),
    "base",
    "seed",
    controls=get_form_controls(),
    swept=set(filter(is_in_sidebar, get_swept_names())),
)
with st.container(horizontal=True, vertical_alignment="bottom"):
    st.title("Experiments", width="content")
    show_study_buttons()
st.markdown(
    "Vary one or two parameters, while the sidebar holds the rest. Each trial draws until a "
    "cascade takes off, and every method aligns the same draws."
)
controls, results = st.columns([3, 7], gap="medium")
with controls.container(gap="xsmall"):
    design = show_sweep_form(settings)
with results.container(gap="xsmall"):
    # Always reserve this slot. If `view` moved, its stale copy would stay on screen during a run.
    rate_slot = st.empty()
    if not isinstance(design, ThresholdDesign):
        RATE.show(
            rate_slot.segmented_control,
            "Rate",
            format_func=RATE_LABELS.get,
            label_visibility="collapsed",
        )
    view = st.container(gap="xsmall")
if isinstance(design, ThresholdDesign):
    show_suggestion(
        "See how far above the theory's lines matching collapses. Then raise **Classes** in the "
        "sidebar, and run it again. More trials narrow the bars."
    )
else:
    show_suggestion(
        "Add `posterior`, to see how much of the gap to the theory's lines is the method's. "
        "**Global correctness** is the share of trials with no wrong match at all."
    )
if not design.grid.methods:
    view.info("Choose at least one method.")
    st.stop()
with st.expander("Run this from the command line"):
    st.code(design.format_command(), language="bash", wrap_lines=True)
with view, show_input_errors(greek=True):
    show_experiment(design, get_plotted_rate())
