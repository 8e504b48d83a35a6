"""The controls that define an experiment, and the preset studies."""

from typing import Any

import streamlit as st

from diffalign.aligners.methods import FINITE_SIZE, POSTERIOR
from diffalign.experiments.execution.plan import AXES, generate_axis_values
from diffalign.experiments.grid import Grid
from diffalign.experiments.statistics.crossing import MIN_TRIALS
from diffalign.experiments.trials import Setting
from diffalign.options import OPTIONS, SEARCH_RANGES, SEARCH_SHARE
from diffalign.plots.sweeps import AXIS_LABELS, RATE_LABELS, RATES_OF_N
from diffalign.ui.components.messages import escape_markdown
from diffalign.ui.components.sidebar import STOPS
from diffalign.ui.controls import (
    Control,
    declare_choice,
    declare_choices,
    declare_flag,
    declare_integer,
    declare_number,
    declare_range,
)
from diffalign.ui.experiments.design import Design, SweepDesign, ThresholdDesign
from diffalign.ui.method_registry import get_registered_methods
from diffalign.ui.state.settings import Settings
from diffalign.ui.widgets import show_controlled_widget

# Passing the page makes `Control.set` store an equal value: (0, 10) must replace (0.0, 10.0).
PAGE = "experiments"
NO_AXIS = "nothing"
# The parameters that can be swept, with their default ranges.
DEFAULT_RANGES: dict[str, Any] = {
    "n": (300, 10_000), "lam": (1.0, 4.0), "s": (0.75, 1.0), "q": (0.25, 1.0), "l": (2, 9),
    "d_max": (0, 10), "log_threshold": (0.0, 10.0), "classes": (1, 32), "delay": (0.0, 1.0),
    "max_size": (30, 1000), "unreported": (0.0, 0.5), "error_rate": (0.01, 0.3),
    "cascades": (1, 100), "known_matches": (0, 30),
}  # fmt: skip
LOG_THRESHOLD_LIMITS = (-5.0, 50.0)

MEASURE = declare_choice("measure", ["rates", "threshold"])
X = declare_choice("x", DEFAULT_RANGES, "q")
Y = declare_choice("y", [NO_AXIS, *DEFAULT_RANGES], "lam")
FIND = declare_choice("find", SEARCH_RANGES)
SHARE = declare_number("share", SEARCH_SHARE, 0.05, 0.95)
VALUES = declare_integer("values", 7, 2, 15)
TRIALS = declare_integer("trials", 2, 1, 100)
SEARCH_TRIAL_COUNT = declare_integer("search_trials", 24, MIN_TRIALS, 400)
ABLATE = declare_flag("ablate")
UPPER_BOUND = declare_flag("upper_bound")
SHARE_OF_N = declare_flag("of_n")
RATE = declare_choice("rate", RATE_LABELS)

# Each study's control values. Other controls reset to their defaults, which are the phase map's.
_CURVE = {"y": NO_AXIS, "values": 6, "trials": 6}
STUDIES: dict[str, dict[str, Any]] = {
    "Phase map": {},
    "Threshold": {
        "measure": "threshold", "x_range": (0.5, 1.0), "values": 3, "methods": (POSTERIOR.name,),
    },
    "Methods": _CURVE | {"x": "s", "trials": 4, "methods": (FINITE_SIZE.name, POSTERIOR.name)},
    "Upper bound": _CURVE | {
        "x": "s", "trials": 2, "methods": (POSTERIOR.name,), "upper_bound": True,
        "rate": "best_guess",
    },
    "Unreported": _CURVE | {"x": "unreported", "trials": 4, "methods": (POSTERIOR.name,)},
    "Ablations": _CURVE | {"x": "d_max", "ablate": True},
    "Global correctness": _CURVE | {
        "x": "log_threshold", "trials": 12, "rate": "global_correctness",
    },
}  # fmt: skip


def get_form_controls(x: str | None = None, y: str | None = None) -> list[Control[Any]]:
    """Return every control, with the range controls for `x` and `y` or for the current axes."""
    ranges = [_get_range_control(X, x or X.value), _get_range_control(Y, y or Y.value)]
    return [
        MEASURE, X, Y, *ranges, FIND, SHARE, VALUES, TRIALS, SEARCH_TRIAL_COUNT,
        _get_methods_control(), ABLATE, UPPER_BOUND, SHARE_OF_N, RATE,
    ]  # fmt: skip


def get_swept_names() -> set[str]:
    """Return the parameters that the form sets. This can be called before the form is rendered."""
    return {X.value, _get_second_axis()} - {NO_AXIS}


def show_study_buttons() -> None:
    """Show the preset studies, and highlight the one that equals the form's values."""

    def load_study(name: str | None) -> None:
        if name:
            for control, value in _get_study_values(name):
                control.set(value, PAGE)
            st.session_state.start_if_quick = True

    def is_selected(name: str) -> bool:
        return all(
            control in (RATE, SHARE_OF_N) or control.value == value
            for control, value in _get_study_values(name)
        )

    selected = next(filter(is_selected, STUDIES), None)
    show_controlled_widget(
        st.pills, "study", selected, load_study, "Study", options=list(STUDIES), wrap=True,
        label_visibility="collapsed",
    )  # fmt: skip


def show_sweep_form(settings: Settings) -> Design:
    MEASURE.show(
        st.segmented_control, "Measure", label_visibility="collapsed", width="stretch",
        format_func={"rates": "Sweep", "threshold": "Find a threshold"}.get,
    )  # fmt: skip
    is_search = MEASURE.value == "threshold"
    left, right = st.columns(2, wrap=False)
    _show_axis_selector(X, left, "**Across**", X.value)
    second_axis = _get_second_axis()
    control, label = (FIND, "**Find**") if is_search else (Y, "**Up**")
    _show_axis_selector(control, right, label, second_axis)
    limits = {X.value: _show_range_slider(X, X.value)}
    # Both modes fill the same slots. Otherwise the other mode's controls stay visible during a run.
    with st.empty():
        if is_search:
            SHARE.show(st.slider, "Share matched correctly", step=0.05, format="percent")
        elif second_axis != NO_AXIS:
            limits[second_axis] = _show_range_slider(Y, second_axis)
    left, right = st.columns(2, wrap=False)
    VALUES.show(left.number_input, "Values each")
    trials = (SEARCH_TRIAL_COUNT if is_search else TRIALS).show(right.number_input, "Trials each")
    chosen = _get_methods_control().show(st.pills, "Methods", format_func=escape_markdown)

    grid = Grid(
        tuple(
            (name, tuple(generate_axis_values(name, *limits[name], VALUES.value)))
            for name in limits
        ),
        Setting(
            **{name: x for name, x in vars(settings).items() if name in AXES and name != "method"}
        ),
        tuple(get_registered_methods()[name] for name in sorted(chosen)),
    )
    options_slot = st.empty()
    if is_search:
        return ThresholdDesign(grid, trials, settings.seed, second_axis, SHARE.value)
    with options_slot.container(gap="xsmall"):
        return SweepDesign(grid, trials, settings.seed, *_show_sweep_options())


def _show_sweep_options() -> tuple[bool, bool]:
    """Show the toggles, and return whether ablations and the upper bound are on."""
    ablate = ABLATE.show(
        st.toggle, "Ablations",
        help="Also run Criterion 1 alone (Remark 3), and Criteria 1 to 3 with no downward pass.",
    )  # fmt: skip
    upper_bound = UPPER_BOUND.show(
        st.toggle, "Upper bound",
        help="Also estimate how many best guesses any method could get right. It takes longer.",
    )  # fmt: skip
    SHARE_OF_N.show(
        st.toggle, "As a share of n", disabled=RATE.value not in RATES_OF_N,
        help="Divide by all the network's vertices, not the cases attempted, as Remark 4 does.",
    )  # fmt: skip
    return ablate, upper_bound


def get_plotted_rate() -> str:
    """Return the column of `summarize` that the rate controls select."""
    return f"{RATE.value}_of_n" if SHARE_OF_N.value and RATE.value in RATES_OF_N else RATE.value


def _get_study_values(name: str) -> list[tuple[Control[Any], Any]]:
    values = STUDIES[name]
    controls = get_form_controls(values.get("x", X.default), values.get("y", Y.default))
    return [(control, values.get(control.name, control.default)) for control in controls]


def _get_methods_control() -> Control[tuple[str, ...]]:
    return declare_choices("methods", get_registered_methods(), [FINITE_SIZE.name])


def _get_second_axis() -> str:
    """Return the vertical parameter, or the first alternative if it equals the horizontal one."""
    control = FIND if MEASURE.value == "threshold" else Y
    return control.value if control.value != X.value else _get_axis_options(control)[0]


def _get_axis_options(control: Control[str]) -> list[str]:
    return [name for name in control.limits["options"] if control is X or name != X.value]


def _show_axis_selector(control: Control[str], column: Any, label: str, selected_name: str) -> None:
    def handle_change(name: str) -> None:
        control.set(name)
        if control is not FIND:
            limits = _get_range_control(control, name)
            limits.set(limits.default, PAGE)

    show_controlled_widget(
        column.selectbox, control.name, selected_name, handle_change, label,
        options=_get_axis_options(control), format_func=lambda name: AXIS_LABELS.get(name, name),
    )  # fmt: skip


def _get_range_control(axis: Control[str], name: str) -> Control[Any]:
    name = axis.default if name == NO_AXIS else name
    limits = LOG_THRESHOLD_LIMITS if name == "log_threshold" else OPTIONS[name].slider
    assert limits
    return declare_range(f"{axis.name}_range", DEFAULT_RANGES[name], *limits)


def _show_range_slider(axis: Control[str], name: str) -> tuple[Any, Any]:
    control = _get_range_control(axis, name)
    label, key = f"Range of {AXIS_LABELS[name]}", f"range_{name}"
    if name not in STOPS:
        limits = control.show(st.slider, label, key=key, step=OPTIONS[name].step, format="%g")
    else:
        stops = sorted({*(stop for stop in STOPS[name] if isinstance(stop, int)), *control.value})
        limits = control.show(
            st.select_slider, label, key=key, options=stops, format_func="{:,}".format
        )
    return limits[0], limits[1]
