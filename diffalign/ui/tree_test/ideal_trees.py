"""The sidebar's tree test on Galton–Watson trees, shared by the Tree test and Theory pages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from diffalign.aligners.criteria.thresholds import compute_default_log_threshold
from diffalign.aligners.methods import FINITE_SIZE, PUBLISHED
from diffalign.experiments.power import find_feasible_l, power_by_depth
from diffalign.formatting import format_log_ratio
from diffalign.ui.components.messages import show_input_errors
from diffalign.ui.execution.progress import compile_tree_test, run_with_progress
from diffalign.ui.state.settings import Settings
from diffalign.ui.state.store import change_settings
from diffalign.ui.widgets import show_controlled_widget

THRESHOLDS = [-10, -5, -3, -2, -1, 0, 0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500]
THRESHOLD_RULES = {"finite-size's": FINITE_SIZE, "the paper's": PUBLISHED}


@dataclass(frozen=True)
class TreeTest:
    """The sidebar's settings, and the l at which their test can be measured."""

    settings: Settings
    l: int

    @property
    def rule(self) -> str | None:
        """The key of `THRESHOLD_RULES` in use, or None if the user set the threshold."""
        if self.settings.log_threshold is not None:
            return None
        as_published = self.settings.aligner.as_published
        return next(
            name for name, method in THRESHOLD_RULES.items() if method.as_published == as_published
        )

    def get_log_threshold(self, l: int) -> float:
        """Return the user's threshold, or else the method's default at `l`."""
        settings = self.settings
        if settings.log_threshold is not None:
            return settings.log_threshold
        return compute_default_log_threshold(settings.aligner, settings.n, l=l, **settings.model)

    @property
    def log_threshold(self) -> float:
        return self.get_log_threshold(self.l)

    @property
    def parameters(self) -> dict[str, Any]:
        """The keywords of the measurements in `experiments.power`."""
        test_options = {
            "l": self.l,
            "log_threshold": self.log_threshold,
            "seed": self.settings.seed,
        }
        return self.settings.model | test_options

    @property
    def threshold_description(self) -> str:
        return f"{self.rule or 'your'} threshold of {format_log_ratio(self.log_threshold)}"


def create_tree_test(settings: Settings, climb: int | None = None) -> TreeTest:
    """Return the sidebar's test. If its trees are too large, lower `l` and show a caption."""
    l = find_feasible_l(settings.lam, settings.q, settings.l, climb)
    if l < settings.l:
        st.caption(
            f":material/info: Showing **l = {l}**. At l = {settings.l} these ideal trees are too "
            "large to compare by the hundred."
        )
    return TreeTest(settings, l)


def run_measurement[Result](
    measurement: Callable[..., Result], test: TreeTest, label: str, **overrides: Any
) -> Result:
    """Return the result of `measurement`. Stop the page on cancellation or an `InputError`."""
    compile_tree_test()
    arguments = test.parameters | overrides
    with show_input_errors(greek=True):
        result = run_with_progress(
            lambda progress: measurement(**arguments, progress=progress), label, job=test
        )
    if result is None:
        st.stop()
    return result


def measure_pass_rates(test: TreeTest) -> pd.DataFrame:
    """Return `power_by_depth`, with each depth at the threshold that its own l would have."""
    return run_measurement(
        power_by_depth, test, "Testing pairs of trees", log_threshold=test.get_log_threshold
    )


def show_threshold_controls(test: TreeTest) -> None:
    """Show a slider for the sidebar's threshold, and a selector for `THRESHOLD_RULES`."""

    def apply_rule(rule: str | None) -> None:
        if rule:
            change_settings(log_threshold=None, method=THRESHOLD_RULES[rule])

    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        show_controlled_widget(
            st.select_slider, "threshold", test.log_threshold,
            lambda threshold: change_settings(log_threshold=threshold),
            "**Threshold** · the log ratio to pass",
            options=sorted({*map(float, THRESHOLDS), test.log_threshold}),
            format_func=lambda threshold: format_log_ratio(threshold, ".4g"),
            help="This is the sidebar's threshold, so it also holds on the other pages.",
        )  # fmt: skip
        show_controlled_widget(
            st.segmented_control, "threshold_rule", test.rule, apply_rule, "Or a method's own",
            options=list(THRESHOLD_RULES), required=test.rule is not None,
            help="This also chooses that method on the other pages.",
        )  # fmt: skip
