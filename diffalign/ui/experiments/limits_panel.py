"""The Theory page's panel of achieved, open and ruled-out accuracy, and of Remark 4."""

import streamlit as st

from diffalign import theory
from diffalign.experiments.limits_study import (
    read_limits_study,
    read_remark_4_study,
    tabulate_shares,
)
from diffalign.plots.limits import build_limits_figure
from diffalign.ui.components.charts import show_chart
from diffalign.ui.components.messages import show_suggestion


def show_limits_panel() -> None:
    study = read_limits_study()
    first = study.iloc[0]
    st.markdown(
        "Is it the algorithm, or the information? These saved runs count the best guesses that are "
        f"right, as a share of the cascade, at n = {first['n']:,}, λ = {first['lam']:g} and "
        f"q = {first['q']:g}, whatever the sidebar says."
    )
    groups = study.groupby("classes")
    for column, (classes, rows) in zip(st.columns(len(groups)), groups, strict=True):
        with column.container(gap=None):
            st.markdown("**Shape alone**" if classes == 1 else f"**With {classes} classes**")
            show_chart(build_limits_figure(rows, height=330), f"limits_{classes}", rows)
    st.markdown(
        f"**Achieved** is what `{first['method']}` gets. Above the upper bound, accuracy is "
        "**ruled out** for every method, on average. The region between is **open**: a better "
        "method may exist, or the sampler behind the bound may be too slow to show that none does. "
        "Bars are 95% intervals. The two upright lines are about shape alone, as n → ∞."
    )
    show_suggestion(
        "On **Experiments**, choose **Upper bound** to measure both curves for your own settings."
    )
    _show_remark_4()


def _show_remark_4() -> None:
    study = read_remark_4_study()
    st.subheader("Remark 4", anchor=False)
    st.markdown(
        f"At λ = 2 and s = q = 1, the paper sets its bound of 0.4125 beside an optimum of "
        f"{theory.REMARK_4_OPTIMUM}. That optimum is a share of **all n vertices**, but a cascade "
        f"reaches only about {1 - theory.extinction_probability(2):.0%} of them, so a share of the "
        f"cascade is higher. Here are both, from {study['trials'].min()} saved trials at "
        f"n = {study['n'].iloc[0]:,}."
    )
    st.table(tabulate_shares(study))
    st.markdown(
        f"The 0.4125 is reproduced, as the limit of $p_d$. The {theory.REMARK_4_OPTIMUM} is not "
        "recomputed: it comes from another paper's formula, for two whole graphs as n → ∞. Compare "
        "it with the second column only."
    )
