"""The tree correlation test on ideal trees, and Algorithm 2 beside Lemma 8."""

import pandas as pd
import streamlit as st

from diffalign import theory
from diffalign.experiments import power
from diffalign.formatting import format_count, format_log_ratio, format_percent
from diffalign.plots import tree_test as plots
from diffalign.teaching.worked import EXAMPLES
from diffalign.ui.components.charts import show_chart
from diffalign.ui.components.messages import show_suggestion
from diffalign.ui.components.sidebar import show_new_draw_button, sidebar
from diffalign.ui.controls import declare_choice, declare_integer
from diffalign.ui.execution.progress import compile_tree_test
from diffalign.ui.state.settings import Settings
from diffalign.ui.tree_test.ideal_trees import (
    create_tree_test,
    measure_pass_rates,
    run_measurement,
    show_threshold_controls,
)
from diffalign.ui.tree_test.worked_ratio import show_worked_ratio

CLIMB = declare_integer("climb", 3, 1, 5)
EXAMPLE = declare_choice("example", EXAMPLES)


def show_example_pairs(settings: Settings) -> None:
    test = create_tree_test(settings)
    examples = run_measurement(power.draw_example_pairs, test, "Drawing trees")
    titles = {
        "true_pair": "A true pair: the :blue[intersection tree] is in both",
        "chance_pair": "A chance pair: two independent trees",
    }
    for column, (name, title), (pair, log_ratio, passes) in zip(
        st.columns(2, border=True), titles.items(), examples, strict=True
    ):
        with column:
            badge = ":green-badge[passes]" if passes else ":gray-badge[fails]"
            drawn_generations = format_count(plots.get_drawn_depth(pair), "generation")
            st.markdown(
                f"**{title}**  \nlog L = **{format_log_ratio(log_ratio, '.1f')}** {badge} "
                f":small[:gray[{drawn_generations} drawn, up to {test.l - 1} tested]]"
            )
            show_chart(
                plots.pair_figure(pair, height=300), name, plots.build_pair_table(pair),
                alt=f"The two trees of a {name.replace('_', ' ')}.", parameters=test.parameters,
            )  # fmt: skip
    with st.container(horizontal=True, vertical_alignment="center"):
        show_new_draw_button("new_pairs")
        show_suggestion(
            "Draw a few: the test sees no colours, and passes a pair whose log L is above "
            f"{test.threshold_description}. A true pair whose blue tree dies out early looks like "
            "chance. Then lower s to 0.7."
        )


def show_by_hand(settings: Settings) -> None:
    example = EXAMPLE.show(st.pills, "Pair of trees", label_visibility="collapsed")
    compile_tree_test()
    show_worked_ratio(**settings.model, example=example)
    show_suggestion(
        "Raise **s** to 1. Only the term that shares every child of the cascade's root is left."
    )


def show_threshold_and_power(settings: Settings) -> None:
    test = create_tree_test(settings)
    show_threshold_controls(test)
    by_depth = measure_pass_rates(test)
    true, chance = (
        power.sample_log_ratios(
            **settings.model, depth=test.l - 1, correlated=correlated, seed=settings.seed
        )
        for correlated in (True, False)
    )
    last, roc = by_depth.iloc[-1], power.compute_roc_curve(true, chance)
    survival = theory.assumed_power(**settings.model, eps=0)
    left, middle, right = st.columns([7, 6, 7])
    with left:
        figure = plots.histogram_figure(true, chance, test.log_threshold, height=295)
        samples = pd.DataFrame({"true_pair": true, "chance_pair": chance})
        show_chart(figure, "log_ratios", samples, parameters=test.parameters)
    with middle:
        figure = plots.roc_figure(roc, last["false_alarm"], last["power"], height=295)
        show_chart(figure, "roc", roc, parameters=test.parameters)
    with right:
        figure = plots.power_figure(by_depth, survival, height=295)
        show_chart(figure, "power", by_depth, parameters=test.parameters)
    depth_note = " In the last chart, each depth has its own threshold."
    st.markdown(
        f"Of {len(true):,} pairs of each kind, **{format_percent(last['power'])}** of true pairs "
        f"pass {test.threshold_description}, and **{format_percent(last['false_alarm'])}** of "
        f"chance pairs. The theorem counts on {format_percent(survival)}: every pair whose "
        "intersection tree survives." + depth_note * (by_depth["log_threshold"].nunique() > 1)
    )
    show_suggestion(
        "Move the threshold to 0. False alarms look rare, until each cascade vertex meets all "
        f"{settings.n:,} network vertices. Then set l to {theory.paper_l(settings.n)}, "
        "the paper's own at this size."
    )


def show_algorithm_2(settings: Settings) -> None:
    text_column, figure_column = st.columns([1, 2], gap="medium")
    with text_column:
        st.markdown(
            "Algorithm 2 is the upward pass on a pair of trees, with the same Criteria 1 to 3. "
            "It starts **d** levels down and climbs. Lemma 8 says that it matches the roots "
            "with a chance of at least $p_d$, if the test has its full power."
        )
        requested_climb = CLIMB.show(st.slider, "**Levels to climb**")
        climb = power.find_feasible_climb(settings.lam, settings.q, requested_climb)
        if climb < requested_climb:
            st.caption(f":material/info: At this λ, a climb of **{climb}** is the most in reach.")
        test = create_tree_test(settings, climb)
        show_suggestion(
            "Compare the measured line with the dotted one, which uses the power that the test "
            f"really has at {test.threshold_description}. Set the threshold to 0, and then to −5, "
            "where chance pairs match too."
        )
    with figure_column:
        success = run_measurement(
            power.measure_root_success, test, "Running Algorithm 2", climb=climb
        )
        show_chart(
            plots.root_success_figure(success), "algorithm_2", success, parameters=test.parameters
        )


VIEWS = {
    "Two pairs": show_example_pairs,
    "By hand": show_by_hand,
    "Threshold and power": show_threshold_and_power,
    "Algorithm 2": show_algorithm_2,
}
VIEW = declare_choice("view", VIEWS)

sidebar_settings = sidebar(
    "n", "lam", "s", "q", "l", "log_threshold", "seed", controls=[VIEW, EXAMPLE, CLIMB]
)
st.title("Tree test", anchor=False)
st.markdown(
    "Are two trees noisy copies of one, or strangers? Every match rests on the likelihood ratio "
    "**L** between those two answers."
)
with VIEW.open_tab():
    VIEWS[VIEW.value](sidebar_settings)
