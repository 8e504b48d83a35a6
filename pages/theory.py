"""What Theorem 1 promises, where it applies, and why finite runs fall short of it."""

import streamlit as st

from diffalign import theory
from diffalign.experiments import power, scaling
from diffalign.formatting import format_percent
from diffalign.plots import theory as plots
from diffalign.plots.tree_test import power_figure
from diffalign.ui.components.charts import show_chart
from diffalign.ui.components.messages import show_suggestion
from diffalign.ui.components.sidebar import sidebar
from diffalign.ui.controls import declare_choice, declare_number
from diffalign.ui.experiments.limits_panel import show_limits_panel
from diffalign.ui.experiments.threshold_panel import show_threshold_panel
from diffalign.ui.state.settings import Settings
from diffalign.ui.state.store import change_settings
from diffalign.ui.tree_test.ideal_trees import (
    create_tree_test,
    measure_pass_rates,
    show_threshold_controls,
)

EPS = declare_number("eps", theory.DEFAULT_EPS, 0, 0.5)
RATE = declare_choice("scaling_rate", ["correct", "wrong"])
BADGES = {True: ":green-badge[met]", False: ":red-badge[not met]", None: ":gray-badge[unknown]"}
STUDY_COLUMNS = {
    "met_to_depth": "meets p_d to depth",
    "correct_low": "95% from",
    "correct_high": "to",
    "global_correctness": "runs with none wrong",
}


def load_example(eps: float, **model: float) -> None:
    EPS.set(eps)
    change_settings(**model)


def show_sequence(settings: Settings) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        eps = EPS.show(
            st.slider, "**ε′** · power given up", step=0.001, format="%g",
            help="The theorem takes a true pair to pass the test with chance 1 − p_ext − ε′.",
        )  # fmt: skip
        st.button("Fig. 3", on_click=load_example, kwargs=theory.FIGURE_3)
        st.button("Remark 4", on_click=load_example, kwargs=theory.REMARK_4)
    parameters = settings.model | {"eps": eps}
    left, right = st.columns([3, 2])
    with left:
        show_chart(
            plots.sequence_figure(**parameters, height=295),
            "sequence",
            plots.build_sequence_table(**parameters),
        )
    with right:
        show_chart(
            plots.build_cobweb_figure(**parameters, height=295),
            "cobweb",
            plots.build_step_table(**parameters),
        )
    st.markdown(
        "A vertex needs 3 points: 2 from each of its $Y$ matched children, and 1 from each of "
        r"$Z$ others that pass the test. So $p_d = \mathrm{P}(2Y + Z \ge 3)$. "
        f"Here the limit is **{theory.p_limit(**parameters):.4f}**."
    )
    show_suggestion(
        f"Press **Remark 4**: the limit is {theory.p_limit(**theory.REMARK_4):.5f}. The paper has "
        f"0.4125, and puts the best possible at {theory.REMARK_4_OPTIMUM} of all n vertices: see "
        "**What is possible**. Then raise ε′, and watch the staircase shrink."
    )


def show_conditions(settings: Settings) -> None:
    eps = EPS.value
    chart_column, text_column = st.columns([2, 1], gap="medium")
    with chart_column:
        figure = plots.region_figure(**settings.model, eps=eps)
        show_chart(figure, "region", lambda: plots.build_limit_table(settings.lam, eps))
    with text_column:
        st.markdown(
            "The theorem needs s and q **above both lines**. Below Otter's, the recursion may give "
            f"a number, but nothing is proved. Where the map is blank, the bound at ε′ = {eps:g} "
            "is zero."
        )
        for condition in theory.conditions(**settings.model):
            st.markdown(
                f"{BADGES[condition.holds]} **{condition.statement}**, "
                f"here {condition.value:.3g}  \n:small[{condition.meaning}]"
            )
        show_suggestion(
            "Raise λ to 8. One line moves and Otter's does not: degree cannot buy likeness."
        )


def show_shortfall(settings: Settings) -> None:
    test, model, eps = create_tree_test(settings), settings.model, EPS.value
    show_threshold_controls(test)
    by_depth = measure_pass_rates(test)
    bounds = power.compute_supported_bounds(
        by_depth, settings.n, **model, d_max=settings.d_max, eps=eps
    )
    last, root = by_depth.iloc[-1], bounds[bounds["l"] == test.l].iloc[0]
    left, right = st.columns(2)
    with left:
        figure = power_figure(by_depth, theory.assumed_power(**model, eps=0), height=270)
        show_chart(figure, "power", by_depth, parameters=test.parameters)
    with right:
        figure = plots.build_shortfall_figure(bounds, height=270)
        parameters = test.parameters | {"d_max": settings.d_max, "eps": eps}
        show_chart(figure, "supported_bound", bounds, parameters=parameters)
    pairs = int(last["pairs"])
    false_count = power.chance_candidates(settings.n, settings.lam, settings.q, last["false_alarm"])
    false_match_text = (
        f" Among {settings.n:,} network vertices, that rate gives each cascade vertex about "
        f"**{false_count:{',.0f' if false_count >= 10 else '.2g'}}** false ways to meet "
        "Criterion 1, and one makes it wrong."
    )
    assumed, measured = theory.assumed_power(**model, eps=eps), last["power"]
    st.markdown(
        f"At ε′ = {eps:g} the theorem takes **{format_percent(assumed)}** of true pairs to pass, "
        f"and no chance pairs. At l = {test.l} and {test.threshold_description}, "
        f"**{format_percent(measured)}** of true pairs pass, and "
        f"**{round(last['false_alarm'] * pairs):,} of {pairs:,}** chance pairs."
        f"{false_match_text if false_count >= 0.001 else ''} That supports "
        f"**{format_percent(root['supported'])}** at the root, where it promises "
        f"**{format_percent(root['bound'])}**."
    )
    show_suggestion(
        f"Choose the paper's threshold and its own l, {theory.paper_l(settings.n)} at this n. "
        "Then set λ = 4 and s = q = 0.7, as in Fig. 3, where no depth in reach helps. A real "
        "cascade does worse than these ideal trees, since it soon runs out of fresh vertices."
    )


def show_scaling(_: Settings) -> None:
    study, parameters = scaling.read_study(), scaling.STUDY
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"Saved runs at λ = {parameters.lam}, s = {parameters.s}, q = {parameters.q}, with "
            f"l = {parameters.l} and the paper's d_max, whatever the sidebar says."
        )
        outcome = RATE.show(st.segmented_control, "Rate", label_visibility="collapsed")
    rates = scaling.rates_by_depth(study)
    show_chart(
        plots.scaling_figure(rates, outcome, height=330), "scaling", rates,
        parameters={"lam": parameters.lam, "s": parameters.s, "q": parameters.q, "l": parameters.l},
    )  # fmt: skip
    show_suggestion(
        "Find where each line of **correct** drops below its dashed $p_d$. The larger n is, the "
        "longer the cascade stays tree-like, and the deeper that happens. Bands are 95% intervals, "
        f"and a size with under {plots.MIN_BAND_TRIALS} trials has none drawn."
    )
    table = scaling.summarize_study(study).round(3).rename(columns=STUDY_COLUMNS)
    shares = st.column_config.NumberColumn(format="percent")
    st.markdown("Over depths 0 to d_max, where the theorem gives a bound:")
    st.dataframe(table, hide_index=True, column_config=dict.fromkeys(table.columns[5:], shares))


VIEWS = {
    "The sequence": show_sequence,
    "Where it holds": show_conditions,
    "Why runs fall short": show_shortfall,
    "As n grows": show_scaling,
    "Where it collapses": lambda _: show_threshold_panel(),
    "What is possible": lambda _: show_limits_panel(),
}
VIEW = declare_choice("view", VIEWS)

chosen = sidebar("n", "lam", "s", "q", "l", "d_max", "log_threshold", controls=[VIEW, EPS, RATE])
st.title("Theory", anchor=False)
st.markdown(
    "As n → ∞, Theorem 1 promises no wrong match, and a correct one with chance at least $p_d$ "
    "after a climb of d levels."
)
with VIEW.open_tab():
    VIEWS[VIEW.value](chosen)
