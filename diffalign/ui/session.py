"""The single store for the values of a browser session's controls."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

ALL_PAGES = "*"
# Version 2 only added names, whose defaults are what version 1 did.
LINK_VERSIONS = ("1", "2")


@dataclass
class Session:
    """The source of truth for the widgets, the address, the share link and the exports."""

    page: str = ""
    # By page and name. A control that is neither here nor in its page's query has its default.
    values: dict[tuple[str, str], Any] = field(default_factory=dict)
    # The query with which each page was first opened. That of ALL_PAGES began the session.
    queries: dict[str, dict[str, str]] = field(default_factory=dict)
    # Whether a control or the page has changed since the session began.
    modified: bool = False


def is_supported_version(query: Mapping[str, str]) -> bool:
    """Return False for a link from a later release, whose parameters may have other meanings."""
    return query.get("v", LINK_VERSIONS[-1]) in LINK_VERSIONS


def get_session() -> Session:
    """Return the current session's store, creating it from the query string if necessary."""
    if "session" not in st.session_state:
        st.session_state.session = Session(queries={ALL_PAGES: st.query_params.to_dict()})
    current: Session = st.session_state.session
    return current


def enter_page(page: str) -> None:
    """Set the current page, and record its query string on the first visit."""
    current = get_session()
    current.modified |= current.page not in ("", page)
    current.page = page
    current.queries.setdefault(page, st.query_params.to_dict())


def reset_controls() -> None:
    """Restore the default of every control on every page."""
    current = get_session()
    current.values.clear()
    current.queries = {page: {} for page in current.queries}
    current.modified = True
