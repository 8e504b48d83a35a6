"""The Theory page's panel of measured thresholds, with the theory's two boundaries."""

import streamlit as st

from diffalign.experiments.boundaries import OTTER, compute_crossings
from diffalign.experiments.threshold import format_threshold
from diffalign.experiments.threshold_study import (
    CENTRE,
    CLASSES,
    SHARE,
    STUDY_AXES,
    read_threshold_study,
    select_axis_rows,
)
from diffalign.plots.threshold import build_study_figure
from diffalign.ui.components.charts import show_chart
from diffalign.ui.components.messages import show_suggestion


def show_threshold_panel() -> None:
    study = read_threshold_study()
    st.markdown(
        f"The s at which `{CENTRE.method}` matches {SHARE:.0%} of a cascade, with 95% intervals. "
        f"These are saved runs at λ = {CENTRE.lam}, whatever the sidebar says: at q = {CENTRE.q} "
        f"in the first chart, and at n = {CENTRE.n} in the second."
    )
    for column, axis in zip(st.columns(2), STUDY_AXES, strict=True):
        with column:
            show_chart(
                build_study_figure(study, axis, height=320),
                f"collapse_by_{axis}",
                select_axis_rows(study, axis),
            )

    by_n = select_axis_rows(study, "n").set_index(["classes", "n"])
    smallest, *_, largest = STUDY_AXES["n"]

    def format_result(classes: int, n: float) -> str:
        return format_threshold(by_n.loc[classes, n])

    otter, classes = compute_crossings(CENTRE, "s")[OTTER], CLASSES[-1]
    st.markdown(
        f"Otter's line is at s = **{otter:.2f}** for every n. From shape alone, matching needs "
        f"s = {format_result(1, smallest)} at n = {smallest:,}, and {format_result(1, largest)} at "
        f"n = {largest:,}. With {classes} classes it needs {format_result(classes, smallest)} and "
        f"{format_result(classes, largest)}. The theory's lines are about shape alone, so they do "
        "not bind a method that has attributes."
    )
    show_suggestion(
        "On **Experiments**, choose **Threshold** to measure a boundary for your own settings."
    )
