"""The parts common to every page: the window title, the logo, the styles and the link."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from diffalign.plots.style.theme import CORRECT_COLOUR, MISSING_COLOUR, WRONG_COLOUR
from diffalign.ui.session import enter_page
from diffalign.ui.state.store import build_current_link, update_address

_LOGO_ICON = f"""
<path d="M14 6 6 22M14 6l8 16" stroke="{MISSING_COLOUR}" stroke-width="2"/>
<circle cx="14" cy="7" r="5" fill="{CORRECT_COLOUR}"/>
<circle cx="6" cy="22" r="4" fill="{CORRECT_COLOUR}"/>
<circle cx="22" cy="22" r="4" fill="{WRONG_COLOUR}"/>"""
_LOGO_TEXT = f"""<text x="35" y="21" font-family="sans-serif" font-size="19" font-weight="700"
fill="{CORRECT_COLOUR}">diffalign</text>"""

# Streamlit's own margins would leave a 1280 × 720 projector little room for the figures.
_STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding-inline: 2rem; max-width: 1500px; }
[data-testid="stMainBlockContainer"] h1 { padding-block: 0.25rem 0.5rem; }
[data-testid="stAlertContainer"] { padding-block: 0.5rem; }
[data-testid="stCaptionContainer"] { opacity: 0.8; }
[data-testid="stSidebarHeader"] { margin-bottom: 0; }
[data-testid="stSidebarUserContent"] { padding-bottom: 1.5rem; }
/* Reset and Share stay visible, however long the sidebar is. */
div:has(> .st-key-sidebar_foot) {
    position: sticky; bottom: 0; z-index: 1; padding-block: 0.4rem;
    background: light-dark(#f3f5f8, #1c222c);
}
/* Each animated element gets a compositor layer, which costs more than the update itself. */
[data-stale] { transition-duration: 0s !important; }
/* A caption of one line or two must not move the figure below it. */
.st-key-narration { min-height: 3.3rem; }
.st-key-player > :has([data-testid="stSlider"]) { min-width: 8rem; }
/* The dark theme's primary colour is light enough for text, and so too light under white text. */
button[kind^="primary"]:enabled { background: #1a65a5; border-color: #1a65a5; }
button[kind^="primary"]:enabled:is(:hover, :focus-visible) { background: #144f82; }
.st-key-inspector { scroll-margin-top: 4rem; }
/* Without their icons, all pages fit in the header of a small laptop. */
@media (max-width: 1250px) {
    [data-testid="stTopNavLink"] > span:has([data-testid="stIconMaterial"]) { display: none; }
}
@media (max-width: 640px) {
    [data-testid="stMainBlockContainer"] { padding-inline: 1rem; }
    [data-testid="stExpandSidebarButton"] { width: auto; gap: 0.25rem; }
    [data-testid="stExpandSidebarButton"]::after { content: "Pages and sliders"; }
    [data-testid="stTabs"] [role="tablist"] { flex-wrap: wrap; row-gap: 0; }
    .st-key-narration { min-height: 6.5rem; }
}
</style>"""
_SCRIPT = """<script>
// Streamlit pushes a history entry for each change of the query string. Back would then undo every
// slider move before it left the page.
history.pushState = function (state, title, address) {
    const samePage = new URL(address, location).pathname === location.pathname;
    History.prototype[samePage ? "replaceState" : "pushState"].call(this, state, title, address);
};
// The header's Stop aborts the script and leaves its progress bar displayed. Forward the click to
// the page's own button, whose key starts with "cancel", if there is one.
window.forwardStopClick ??= (click) => {
    const cancelButton = document.querySelector('[class*="st-key-cancel"] button');
    if (cancelButton && click.target.closest('[data-testid="stStatusWidget"] button')) {
        click.stopPropagation();
        cancelButton.click();
    }
};
document.addEventListener("click", window.forwardStopClick, true);
// Streamlit copies a widget's Markdown label to aria-label, where the asterisks would be spoken.
window.labelObserver ??= new MutationObserver(() => {
    for (const element of document.querySelectorAll('[aria-label*="**"]')) {
        element.ariaLabel = element.ariaLabel.replaceAll("**", "");
    }
});
window.labelObserver.observe(
    document.body, { subtree: true, childList: true, attributeFilter: ["aria-label"] });
</script>"""


@contextmanager
def wrap_page(page: str) -> Iterator[None]:
    """Enter `page`, and refresh the share link after its script has run."""
    enter_page(page)
    st.session_state.displayed_link = None
    yield
    # The page may have changed a control after it drew the sidebar.
    slot, link = st.session_state.displayed_link or (None, None)
    if slot and link != build_current_link():
        update_address()
        show_link(slot)


def show_link(slot: DeltaGenerator | None = None) -> None:
    """Show the share link in `slot`, or in a new placeholder."""
    slot, link = slot or st.empty(), build_current_link()
    slot.code(link, language=None, wrap_lines=True)
    st.session_state.displayed_link = slot, link


def configure_page() -> None:
    """Set the title, icon and logo, and inject the shared styles and script."""
    icon = _build_svg(28, _LOGO_ICON)
    st.set_page_config(
        page_title="diffalign", page_icon=icon, layout="wide", initial_sidebar_state=290
    )
    st.logo(_build_svg(130, _LOGO_ICON + _LOGO_TEXT), icon_image=icon, size="large")
    st.html(_STYLE)
    # Client-side code and browser tests read this counter to detect a rerun.
    runs = st.session_state.runs = st.session_state.get("runs", 0) + 1
    counter = f'<span id="script-runs" hidden>{runs}</span>'
    st.sidebar.html(counter + _SCRIPT, unsafe_allow_javascript=True)


def _build_svg(width: int, body: str) -> str:
    size = f'width="{width}" height="28" viewBox="0 0 {width} 28"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{body}</svg>'
