"""Equation (91) on a small pair of trees, term by term."""

import streamlit as st

from diffalign.aligners.ratio import log_likelihood_ratio
from diffalign.formatting import format_log_ratio
from diffalign.plots.small_trees import CASCADE_NAMES, NETWORK_NAMES, plot_small_trees
from diffalign.teaching.worked import EXAMPLES, WorkedRatio, format_significant, worked_ratio
from diffalign.ui.components.charts import show_chart

FORMULAS = (
    r"L = \sum_k w_k \sum_{\text{pairings}} \prod L_{\text{below}}",
    r"\small w_k = e^{\lambda sq}(1-s)^{c-k}(1-qs)^{\tilde c-k}(s/\lambda)^k",
)


def show_worked_ratio(lam: float, s: float, q: float, example: str) -> None:
    """Show the pair of trees `EXAMPLES[example]`, and each term of its ratio."""
    tree, other, depth = EXAMPLES[example]
    worked = worked_ratio(tree, other, lam, s, q, depth)
    kernel_log_ratio = log_likelihood_ratio(tree, other, lam, s, q, depth)
    figure_column, terms_column = st.columns([2, 3], gap="medium")
    with figure_column:
        figure = plot_small_trees(*worked.cascades).update_layout(
            meta={"lam": lam, "s": s, "q": q, "depth": depth, "L": worked.value}
        )
        show_chart(
            figure, "worked_ratio", worked.to_frame(), alt="The two trees that are compared."
        )
        if depth > 1:
            st.markdown("First, the same sum for each child against each, one level down:")
            st.markdown(_format_child_ratios(worked))
    with terms_column:
        st.markdown(
            f"The roots have c = {len(worked.tree)} and c̃ = {len(worked.other)} children. Term k "
            "supposes that exactly k are shared, and tries every way to pair them off. Each pair "
            "brings the ratio of the two subtrees below it, which is 1 at the last level."
        )
        for formula in FORMULAS:
            st.latex(formula)
        st.markdown(_format_terms(worked))
        st.markdown(
            f"{worked.interpretation} log L = **{format_log_ratio(worked.log_value, '.4f')}**, and "
            "the fast code that the aligners use gives "
            f"{format_log_ratio(kernel_log_ratio, '.4f')}."
        )


def _format_terms(worked: WorkedRatio) -> str:
    rows = [
        [
            term.k,
            worked.format_weight(term.k),
            worked.format_pairing_sum(term.k),
            format_significant(term.value),
        ]
        for term in worked.terms
    ]
    total = ["**L**", "", "", f"**{format_significant(worked.value)}**"]
    return _format_table(["k", "weight $w_k$", "sum over pairings", "term"], [*rows, total])


def _format_child_ratios(worked: WorkedRatio) -> str:
    rows = [
        [f"**{name}**", *(format_significant(pair.value) for pair in row)]
        for name, row in zip(CASCADE_NAMES, worked.below, strict=False)
    ]
    return _format_table(["L below", *NETWORK_NAMES[: len(worked.other)]], rows)


def _format_table(header: list[str], rows: list[list]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
