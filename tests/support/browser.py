"""A live dashboard and Chromium, for the browser tests and the dashboard's benchmark."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.error import URLError
from urllib.parse import parse_qsl, urlsplit
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import expect, sync_playwright

# Only a failing test waits this long. A first compilation on a busy machine takes minutes.
TIMEOUT_MS = int(os.environ.get("TEST_TIMEOUT_MS", 300_000))
# Streamlit's script state is unreliable here: a whole run can fall between two browser frames.
RUN_COUNT_JS = "Number(document.getElementById('script-runs')?.textContent ?? 0)"
DISABLE_ANIMATIONS_JS = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(`*, ::before, ::after {
        transition: none !important; animation-duration: 0s !important;
    }`);
    document.adoptedStyleSheets.push(sheet);
}"""
IDLE_POLL_MS = 50  # Playwright's default would make the browser render every frame.
DEFAULT_VIEWPORT = {"width": 1280, "height": 720}
PHONE_VIEWPORT = {"width": 390, "height": 800}
LAPTOP_VIEWPORT = {"width": 1024, "height": 720}
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# A test's page is too short-lived to benefit from V8's optimizers or frequent garbage collection.
SHORT_SESSION_FLAGS = [
    "--js-flags=--no-turbofan --no-maglev --no-flush-bytecode --single-threaded-gc"
    " --min-semi-space-size=64 --initial-old-space-size=512"
]

expect.set_options(timeout=TIMEOUT_MS)


def find_chromium():
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextmanager
def launch_chromium(flags=()):
    with sync_playwright() as playwright:
        arguments = [*CHROMIUM_FLAGS, *flags]
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=arguments)
        yield browser
        browser.close()


@contextmanager
def start_dashboard(command=(sys.executable, "-m", "diffalign"), flags=(), **popen_options):
    """Start `diffalign app` on a free port. Yields the process, with its address as `.url`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    arguments = [*command, "app", "--no-browser", "--port", str(port), *flags]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, **popen_options) as server:
        try:
            server.url = f"http://127.0.0.1:{port}"
            _wait_until_listening(server)
            yield server
        finally:
            server.kill()


def _wait_until_listening(server):
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while server.poll() is None and time.monotonic() < deadline:
        try:
            build_opener(ProxyHandler({})).open(f"{server.url}/_stcore/health").close()
            return
        except URLError:
            time.sleep(0.1)
    raise RuntimeError("The dashboard did not start.")


def open_session(browser, animated=False, **device):
    """A tab with no shared cookies or storage. `page.context.close()` ends it.

    Animations are off unless `animated`, since each of their frames is rendered in software.
    """
    page = browser.new_context(viewport=DEFAULT_VIEWPORT, **device).new_page()
    if not animated:
        page.emulate_media(reduced_motion="reduce")
        page.add_init_script(DISABLE_ANIMATIONS_JS)
    page.set_default_timeout(TIMEOUT_MS)
    return page


def reset_tab(page, server):
    """End the tab's session and clear its state, but keep its renderer's compiled scripts."""
    page.context.set_offline(False)
    page.goto(f"{server.url}/_stcore/health")  # Another origin would get a new renderer.
    page.evaluate("localStorage.clear(); sessionStorage.clear()")
    page.mouse.move(0, 0)
    devtools = page.context.new_cdp_session(page)
    devtools.send("Page.resetNavigationHistory")
    devtools.detach()


def build_socket_delay_script(milliseconds):
    """Return JavaScript that delays every message between a page and its server, both ways."""
    return f"""const {{send, addEventListener}} = WebSocket.prototype;
        const delay = (handler) => function (message) {{
            setTimeout(() => handler.call(this, message), {milliseconds});
        }};
        WebSocket.prototype.send = delay(send);
        WebSocket.prototype.addEventListener = function (kind, listener) {{
            addEventListener.call(this, kind, kind === "message" ? delay(listener) : listener);
        }};"""


def find_clipped_text(page):
    """Return the texts in the main area that overflow the viewport or a clipping ancestor."""
    return page.get_by_test_id("stMain").evaluate(
        """main => [...main.querySelectorAll("p, button, .legendtext, .xtitle")].filter(element => {
            const box = element.getBoundingClientRect();
            if (!element.checkVisibility({opacityProperty: true, visibilityProperty: true})
                || box.width < 2 || !element.textContent) return false;
            for (let outer = element.parentElement; outer !== main; outer = outer.parentElement) {
                const edge = outer.getBoundingClientRect();
                if (getComputedStyle(outer).overflow !== "visible"
                    && (box.right > edge.right + 2 || box.bottom > edge.bottom + 2
                        || box.left < edge.left - 2)) return true;
            }
            return box.right > innerWidth;
        }).map(element => element.textContent)"""
    )


def expect_no_clipping(page):
    """Assert that no text is clipped at phone width or at laptop width."""
    for viewport in (PHONE_VIEWPORT, LAPTOP_VIEWPORT):
        page.set_viewport_size(viewport)
        page.wait_for_function(
            """[...document.querySelectorAll(".js-plotly-plot")].every(plot => Math.abs(
                plot.layout.width - plot.closest(".stElementContainer").clientWidth) < 2)"""
        )
        assert find_clipped_text(page) == []


def wait_until_idle(page, runs=1):
    """Wait until the script has run `runs` times in this tab and ended, and all is drawn."""
    page.wait_for_function(
        f"""runs => {RUN_COUNT_JS} >= runs
            && document.querySelector('[data-test-script-state="notRunning"]')
            && !document.querySelector('[data-testid="stSkeleton"], [data-stale="true"]')
            && [...document.querySelectorAll('[data-testid="stBidiComponentRegular"]')].every(
                component => component.querySelector(
                    '.chart[aria-busy="false"], .frame-player, .puzzle'))
        """,
        arg=runs,
        polling=IDLE_POLL_MS,
    )
    failures = page.get_by_test_id("stException").all_inner_texts()
    assert not failures, failures


@contextmanager
def expect_rerun(page):
    """Wrap an action that reruns the page, and wait for the repaint."""
    before = page.evaluate(RUN_COUNT_JS)
    yield
    wait_until_idle(page, before + 1)


def locate_by_key(page, key):
    """Locate the element with `key`, ignoring a stale copy from the previous run."""
    # A control's widget gets a suffix each time that it is replaced.
    return page.locator(f':is(.st-key-{key}, [class*="st-key-{key}--"]):not([data-stale="true"])')


def build_text_pattern(text):
    """Return a pattern for user text, in which `escape_markdown` may insert word joiners."""
    return re.compile("\u2060?".join(map(re.escape, text)))


def locate_legend(page):
    """Locate the legend entries of Explore's tree."""
    return locate_by_key(page, "tree").locator(".legendtext")


def locate_slider(page, setting):
    """Locate the handle of a sidebar slider, by its field of `Settings`."""
    return locate_by_key(page, f"setting_{setting}").get_by_role("slider")


def locate_slider_value(page, key):
    """Locate the value displayed above a slider's handle."""
    return locate_by_key(page, key).get_by_test_id("stSliderThumbValue")


def get_share_link(page):
    """Open Share and return its link."""
    page.get_by_test_id("stPopoverButton").filter(has_text="Share").click()
    link = page.get_by_test_id("stPopoverBody").locator("code").inner_text()
    page.keyboard.press("Escape")
    expect(page.get_by_test_id("stPopoverBody")).to_be_hidden()
    return link


def parse_query(address):
    return dict(parse_qsl(urlsplit(address).query))


def navigate_to(page, title):
    """Go to another page by the header's link."""
    with expect_rerun(page):
        page.get_by_role("link", name=title).first.click()


def find_widget(app_test, kind, key):
    """`find_widget(page, "slider", "step")` finds a control's widget in an `AppTest`."""
    return next(each for each in getattr(app_test, kind) if each.key.split("--")[0] == key)


def step_slider(page, setting, key="ArrowRight"):
    """Move a sidebar slider with a key, and wait for the repaint."""
    with expect_rerun(page):
        locate_slider(page, setting).press(key)


def get_marks(page, chart):
    """Return the clickable marks of a chart, by trace, as (customdata, [x, y] in the viewport)."""
    plot = locate_by_key(page, chart).locator(".js-plotly-plot")
    return plot.evaluate(
        """plot => plot._fullData.filter(trace => trace.customdata?.length).map(trace => {
            const origin = plot.getBoundingClientRect();
            const project = (name, index) => {
                const axis = plot._fullLayout[`${name}axis${trace[`${name}axis`].slice(1)}`];
                return origin[name] + axis._offset + axis.d2p(trace[name][index]);
            };
            return Array.from(trace.customdata, (customdata, index) =>
                [customdata, [project("x", index), project("y", index)]]);
        })"""
    )


def click_point(page, chart, trace=0, point=0):
    """Click a mark of a chart. `trace` indexes the traces that have clickable marks."""
    locate_by_key(page, chart).scroll_into_view_if_needed()
    _, coordinates = get_marks(page, chart)[trace][point]
    with expect_rerun(page):
        page.mouse.click(*coordinates)


def get_figures(app_test):
    """Return the charts of an `AppTest` or of one of its blocks, as Plotly dicts by name."""
    parts = [part.proto for part in app_test.get("bidi_component")]
    charts = (json.loads(part.json) for part in parts if part.component_name == "diffalign_chart")
    return {chart["name"]: json.loads(chart["figure"]) for chart in charts if "figure" in chart}
