"""Messages that display user text literally."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from diffalign.io.hints import restate_for_page
from diffalign.validation import InputError, LimitError


def escape_markdown(text: object) -> str:
    """Escape text for anywhere that Streamlit reads Markdown: messages, captions and labels."""
    escaped = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", str(text))
    # Streamlit looks for links, icons and arrows after it has undone the escapes. An invisible
    # word joiner breaks those patterns.
    return re.sub(r"(\\[:@<]|\\-(?=\\[->])|\\>(?=\\=)|www)", "\\1\u2060", escaped)


def use_greek_symbols(text: object) -> str:
    """Replace the parameter name lam with λ, as in the sidebar."""
    return re.sub(r"\blam\b", "λ", str(text))


@contextmanager
def show_input_errors(*, stop: bool = True, greek: bool = False) -> Iterator[None]:
    """Show an `InputError` as a message, and end the page there if `stop`.

    `greek` applies `use_greek_symbols`. Use it only for messages that contain no user text.
    """
    try:
        yield
    except InputError as error:
        show = st.warning if isinstance(error, LimitError) else st.error
        text = restate_for_page(str(error))
        show(escape_markdown(use_greek_symbols(text) if greek else text), icon=":material/block:")
        if stop:
            st.stop()


def show_suggestion(advice: str) -> None:
    """Show the line that suggests a first experiment. `advice` is Markdown."""
    st.caption(f":material/lightbulb: **Try this.** {advice}")
