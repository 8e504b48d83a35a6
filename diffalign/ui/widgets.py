"""Controlled widgets, which display a value that is stored elsewhere.

Writing to a Streamlit widget's state sends a message that can be lost, be replayed under key
repeat, or race with an older value from the browser, which is then treated as user input. So when
the value changes from outside the widget, the widget is remounted under a new key.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from inspect import signature
from typing import Any

import streamlit as st

from diffalign.ui.session import get_session


@dataclass
class _MountedWidget:
    """The widget that is in the browser under one name."""

    page: str
    remount_count: int
    initial_value: Any
    value: Any
    has_reported: bool = False


def show_controlled_widget(
    widget: Callable[..., Any],
    name: str,
    value: Any,
    on_change: Callable[[Any], object],
    label: str,
    **options: Any,
) -> None:
    """Show a widget that displays `value`, and calls `on_change` with the user's new one.

    `widget` is `st.slider`, `column.selectbox` and so on, and `options` are its keywords. With
    `required=False`, the user can clear it, which gives None.
    """
    key, handle_change, mounted = _mount_widget(name, value, on_change)
    keywords = get_widget_keywords(widget)
    # An input with a value cannot be cleared anyway, and `required` would only add to its label.
    if "default" not in keywords and options.pop("required", None) is False:
        # An input can be cleared only if its default is None, so its initial value is written to
        # the session state, at every run until the browser has reported a change.
        if value is not None and not (mounted.has_reported and key in st.session_state):
            st.session_state[key] = value
        value = None
    if "index" in keywords:
        options["index"] = None if value is None else list(options["options"]).index(value)
    elif "default" in keywords:
        options["default"] = list(value) if isinstance(value, tuple) else value
    else:
        options["value"] = value
    widget(label, key=key, on_change=handle_change, **options)


def show_controlled_tabs(
    name: str, labels: list[str], value: str, on_change: Callable[[Any], object]
) -> Any:
    """Show tabs of which `value` is open, and return them."""
    key, handle_change, mounted = _mount_widget(name, value, on_change)
    # Tabs are rebuilt, and lose the keyboard's focus, whenever their default changes.
    if key not in st.session_state:
        mounted.initial_value = value
    return st.tabs(labels, default=mounted.initial_value, key=key, on_change=handle_change)


def get_widget_keywords(widget: Callable[..., Any]) -> frozenset[str]:
    """Return the parameter names of a Streamlit widget function."""
    return _get_keywords(widget.__name__)


@cache
def _get_keywords(widget: str) -> frozenset[str]:
    return frozenset(signature(getattr(st, widget)).parameters)


def _mount_widget(
    name: str, value: Any, on_change: Callable[[Any], object]
) -> tuple[str, Callable[[], None], _MountedWidget]:
    page, widgets = get_session().page, st.session_state.setdefault("mounted widgets", {})
    mounted: _MountedWidget = widgets.setdefault(name, _MountedWidget(page, 0, value, value))
    if (mounted.page, mounted.value) != (page, value):
        mounted = widgets[name] = _MountedWidget(page, mounted.remount_count + 1, value, value)
    key = f"{name}--{mounted.remount_count}" if mounted.remount_count else name

    def handle_change() -> None:
        new_value = st.session_state[key]
        new_value = tuple(new_value) if isinstance(new_value, list) else new_value
        if new_value != mounted.value:
            mounted.value, mounted.has_reported = new_value, True
            on_change(new_value)

    return key, handle_change, mounted
