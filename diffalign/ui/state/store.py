"""The session's current settings, and the share link for them and the page's controls."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from diffalign.aligners.methods import Method
from diffalign.ui.controls import Control
from diffalign.ui.session import ALL_PAGES, get_session
from diffalign.ui.state.links import build_query, find_query_errors
from diffalign.ui.state.settings import Settings, build_shared_controls


def get_current_settings() -> Settings:
    """Return the values of the shared controls."""
    return Settings(**{name: control.value for name, control in build_shared_controls().items()})


def change_settings(**changes: Any) -> None:
    """Set shared controls. Call it from a widget's callback, or before `st.rerun`."""
    controls = build_shared_controls()
    for name, value in changes.items():
        controls[name].set(value.name if isinstance(value, Method) else value)


def open_explore(**changes: Any) -> None:
    """Apply `changes` and switch to Explore. This cannot be called from a callback."""
    change_settings(**changes)
    st.switch_page("pages/explore.py")


def register_link_controls(controls: Iterable[Control[Any]]) -> None:
    """Set the page's own controls that its link contains."""
    st.session_state.link_controls = list(controls)


def build_current_link() -> str:
    """Return the URL that reproduces the current view."""
    return f"{st.context.url or ''}?{urlencode(build_query(_get_link_controls()), safe=',:')}"


def find_link_errors() -> list[str]:
    """Return the errors in the session's initial link, until the user changes a control."""
    if get_session().modified:
        return []
    return find_query_errors(get_session().queries[ALL_PAGES], _get_link_controls())


def update_address() -> None:
    """Write the link to the address bar. The initial URL is kept until a control changes."""
    query = build_query(_get_link_controls())
    if get_session().modified and query != st.query_params.to_dict():
        st.query_params.from_dict(query)


def _get_link_controls() -> list[Control[Any]]:
    return [*build_shared_controls().values(), *st.session_state.get("link_controls", [])]
