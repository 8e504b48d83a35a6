"""The sidebar that the pages share."""

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any

import streamlit as st

from diffalign.aligners.methods import METHODS
from diffalign.options import BASES, OPTIONS
from diffalign.ui.components.messages import escape_markdown, use_greek_symbols
from diffalign.ui.components.page_layout import show_link
from diffalign.ui.controls import Control, declare_option
from diffalign.ui.method_registry import get_registered_methods
from diffalign.ui.session import reset_controls
from diffalign.ui.state.settings import Settings, build_shared_controls
from diffalign.ui.state.store import (
    change_settings,
    find_link_errors,
    get_current_settings,
    register_link_controls,
    update_address,
)
from diffalign.ui.widgets import show_controlled_widget

MODEL_PARAMETERS = ("n", "lam", "s", "q", "l", "d_max")
OBSERVATION_PARAMETERS = ("classes", "delay", "max_size", "unreported")
TITLES = {
    "lam": "λ", "classes": "Classes", "delay": "Delay", "max_size": "Max size",
    "unreported": "Unreported", "error_rate": "Error rate", "log_threshold": "Threshold",
}  # fmt: skip
_ROUND_NUMBERS = sorted(
    round(step * 10**power) for power in range(7) for step in (1, 1.5, 2, 3, 5, 7)
)
# The stops of the sliders whose scale is logarithmic. Infinity represents no limit.
STOPS: dict[str, list[float]] = {
    "n": [size for size in _ROUND_NUMBERS if declare_option("n").allows(size)],
    "classes": [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64],
    "max_size": [
        size
        for size in _ROUND_NUMBERS
        if declare_option("max_size").allows(size) and size <= 10_000
    ]
    + [math.inf],
}


def sidebar(
    *names: str,
    controls: Iterable[Control[Any]] = (),
    unshared: str = "",
    all_methods: bool = False,
    swept: Collection[str] = (),
) -> Settings:
    """Show the sidebar, and update the address and the share link.

    Parameters
    ----------
    *names : the fields of `Settings` to show. By default, all of them.
    controls : the page's own controls that go into its link.
    unshared : a sentence on what the link does not contain.
    all_methods : keep the controls that the selected method ignores enabled.
    swept : the fields that the page sweeps, which are disabled.

    Returns
    -------
    Settings
        The current values, including those of fields that are not shown.
    """
    register_link_controls(controls)
    update_address()
    settings = get_current_settings()
    names = names or tuple(vars(settings))
    is_single_method = "method" in names and not all_methods
    ignored = {name for name in names if is_single_method and not settings.aligner.uses(name)}
    disabled = {*ignored, *swept}

    def show_sliders(*group: str) -> None:
        for name in group:
            if name in names:
                _show_slider(name, getattr(settings, name), disabled=name in disabled)

    with st.sidebar.container(gap="xsmall"):
        if swept:
            st.caption("The sweep sets the greyed controls.")
        if "method" in names:
            _show_method_picker(disabled=all_methods)
        show_sliders(*MODEL_PARAMETERS)
        if "d_max" in ignored:
            st.caption(f"{escape_markdown(settings.method)} has no l, d_max or threshold.")
        elif "d_max" in names and "n" in names:
            _show_paper_depths_button(settings)
        if any(name in names for name in OBSERVATION_PARAMETERS):
            st.caption(_describe_observation_controls(settings, is_single_method))
        show_sliders(*OBSERVATION_PARAMETERS, "error_rate")
        if "error_rate" in ignored:
            st.caption(
                f"{escape_markdown(settings.method)} gives no probabilities, so has no error rate."
            )
        if "log_threshold" in names:
            _show_threshold_input(disabled="log_threshold" in disabled)
        if "base" in names:
            _show_base_picker(settings)
        if "seed" in names:
            _show_seed_input()
        if "skip" in names:
            _show_setting(st.toggle, "skip", "Skip cascades that die out")
        _show_reset_and_share(unshared)
    if errors := find_link_errors():
        details = escape_markdown(" ".join(errors))
        st.warning(f"The link could not be used in full, so defaults stand in. {details}")
    return settings


def list_adjacent_values(name: str, value: float) -> list[Any]:
    """Return the values one step below and above `value` on the slider for `name`."""
    if name in STOPS:
        stops = sorted({*STOPS[name], value})
        index = stops.index(value)
        return stops[max(index - 1, 0) : index] + stops[index + 1 : index + 2]
    step = OPTIONS[name].step or 1
    # Rounding gives the same float as the browser sends.
    return list(filter(declare_option(name).allows, [round(value + x, 6) for x in (-step, step)]))


def show_new_draw_button(key: str) -> None:
    """Show a button that increments the seed."""

    def increment_seed() -> None:
        seed = get_current_settings().seed + 1
        change_settings(seed=seed if declare_option("seed").allows(seed) else 0)

    st.button("New draw", key, icon=":material/casino:", on_click=increment_seed)


def _show_setting(widget: Callable[..., Any], name: str, label: str, **options: Any) -> None:
    """Show a widget bound to one field of the settings."""
    build_shared_controls()[name].show(widget, label, key=f"setting_{name}", **options)


def _format_label(name: str) -> str:
    return f"**{TITLES.get(name, name)}** · {OPTIONS[name].label}"


def _show_method_picker(disabled: bool) -> None:
    methods = get_registered_methods()
    lines = (
        f"- **{escape_markdown(name)}**: {escape_markdown(item.summary)}"
        for name, item in methods.items()
    )
    common = {"disabled": disabled, "help": "\n".join(lines)}
    if len(methods) > len(METHODS):  # One row has no room for more.
        _show_setting(st.selectbox, "method", "**Method**", **common)
    else:
        row_style = {"width": "stretch", "size": "small", "wrap": False}
        _show_setting(st.segmented_control, "method", "**Method**", **row_style, **common)


def _show_slider(name: str, value: float | None, disabled: bool) -> None:
    option = OPTIONS[name]
    common = {"help": use_greek_symbols(option.description), "disabled": disabled}
    if name not in STOPS:
        number_format = "%d" if option.kind is int else "%g"
        _show_setting(
            st.slider, name, _format_label(name), step=option.step, format=number_format, **common
        )
        return
    stop = math.inf if value is None else value
    show_controlled_widget(
        st.select_slider, f"setting_{name}", stop,
        lambda selected: change_settings(**{name: None if selected == math.inf else selected}),
        _format_label(name), options=sorted({*STOPS[name], stop}),
        format_func=lambda item: "all" if item == math.inf else f"{item:,}", **common,
    )  # fmt: skip


def _describe_observation_controls(settings: Settings, is_single_method: bool) -> str:
    heading, aligner = "**Beyond the paper's model.**", settings.aligner
    if is_single_method and aligner.built_in and not aligner.uses("attributes"):
        method_names = " or ".join(
            name for name, item in METHODS.items() if item.uses("attributes")
        )
        return f"{heading} {aligner} sees shape alone: {method_names} uses classes and dates."
    return heading


def _show_paper_depths_button(settings: Settings) -> None:
    depths = settings.paper_depths
    st.button(
        "Use the paper's l and d_max", on_click=change_settings, kwargs=depths, size="small",
        disabled=not depths, width="stretch",
        help="l = ⌊√(ln n)⌋ and d_max = ⌊0.9 ln n / ln λq⌋. The second needs λq above 1.",
    )  # fmt: skip


def _show_threshold_input(disabled: bool) -> None:
    option = OPTIONS["log_threshold"]
    _show_setting(
        st.number_input, option.name, _format_label(option.name), step=option.step,
        format="%g", placeholder="automatic", disabled=disabled,
        help=f"{option.description} Leave it empty for {option.unset_description}.",
    )  # fmt: skip


def _show_base_picker(settings: Settings) -> None:
    _show_setting(
        st.selectbox,
        "base",
        "**Base network**",
        format_func=BASES.get,
        help=OPTIONS["base"].description,
    )
    if settings.base != Settings.base:
        st.caption("The bound p_d is proved only for Erdős–Rényi networks.")


def _show_seed_input() -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        _show_setting(st.number_input, "seed", "**Seed**", help=OPTIONS["seed"].description)
        show_new_draw_button("new_draw")


def _show_reset_and_share(unshared: str) -> None:
    with st.container(horizontal=True, key="sidebar_foot"):
        st.button("Reset", "reset", icon=":material/restart_alt:", on_click=reset_controls)
        with st.popover("Share", icon=":material/link:"):
            promise = f". {unshared}" if unshared else ", and opens the same view."
            st.caption(f"This link spells out every setting{promise}")
            show_link()
