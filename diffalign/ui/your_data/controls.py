"""The controls of Your data: the example, the view and the model's parameters."""

from dataclasses import replace
from typing import Any

import streamlit as st

from diffalign.io import PARAMETER_DESCRIPTIONS
from diffalign.options import OPTIONS
from diffalign.reports.alignment import SYMBOLS
from diffalign.ui.controls import (
    Control,
    declare_choice,
    declare_flag,
    declare_integer,
    declare_number,
    make_optional,
)
from diffalign.ui.session import get_session
from diffalign.ui.state.store import get_current_settings
from diffalign.ui.your_data.examples import EXAMPLES, NETWORK_ONLY, WHOLE_OUTBREAK

MATCHES, RISK = "Who is who", "Risk of release"
VIEW = declare_choice("view", [MATCHES, RISK])
SHOW_TRUTH = declare_flag("truth")
MAX_HORIZON, MIN_PARAMETER_VALUE = 1_000_000, 0.01


def create_example_control() -> Control[str]:
    """Return the example selector. A version 1 link omitted its default, `WHOLE_OUTBREAK`."""
    return declare_choice(
        "example", EXAMPLES, WHOLE_OUTBREAK if _get_link_query().get("v") == "1" else None
    )


def create_horizon_control(example: str | None) -> Control[int | None]:
    """Return the horizon's control. Examples have their own, so that it never affects uploads."""
    name, default = ("example_horizon", EXAMPLES[example].horizon) if example else ("horizon", None)
    return make_optional(declare_integer(name, 0, 0, MAX_HORIZON), "none", default)


def create_model_controls() -> dict[str, Control[float | None]]:
    """Return the controls of λ, s and q, each None unless the user overrides it."""
    controls = {
        name: make_optional(
            declare_number(f"given_{name}", 1, MIN_PARAMETER_VALUE, OPTIONS[name].high)
        )
        for name in SYMBOLS
    }
    # A version 1 link to `NETWORK_ONLY` stored s and q in the shared settings.
    if _get_link_query().get("v") == "1" and _get_link_query().get("example") == NETWORK_ONLY:
        for name in ("s", "q"):
            controls[name] = replace(controls[name], default=getattr(get_current_settings(), name))
    return controls


def show_parameter_inputs(example: str | None, *, is_risk_view: bool) -> dict[str, Any]:
    """Show the inputs for the horizon, λ, s and q, and return those that are set."""
    values: dict[str, Any] = {
        "horizon": create_horizon_control(example).show(
            st.number_input, "**Horizon** · last depth observed", placeholder="none, or not sure",
            help="If tracing stopped after some generations, say how many, with the index case at "
            "0. A case at the horizon may have passed it on unseen.",
        )
    }  # fmt: skip
    # Simulated outbreaks take λ from the network.
    controls = {
        name: control
        for name, control in create_model_controls().items()
        if not (is_risk_view and name == "lam")
    }
    default_behaviour = (
        "for a value that suits the network" if is_risk_view else "to have it estimated"
    )
    columns = st.columns(len(controls), gap="xsmall")
    for (name, control), column in zip(controls.items(), columns, strict=True):
        values[name] = control.show(
            column.number_input, f"**{SYMBOLS[name]}**", step=0.01, format="%g", placeholder="auto",
            help=f"This is {PARAMETER_DESCRIPTIONS[name]}. Leave it empty {default_behaviour}.",
        )  # fmt: skip
    return {name: value for name, value in values.items() if value is not None}


def _get_link_query() -> dict[str, str]:
    return get_session().queries.get(get_session().page, {})
