"""Dashboard fixtures: a live server with Chromium, and Streamlit's `AppTest`."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest
lazy from streamlit.testing.v1 import AppTest

from tests.support import blocking_stubs
from tests.support.browser import (
    DEFAULT_VIEWPORT,
    PHONE_VIEWPORT,
    SHORT_SESSION_FLAGS,
    TIMEOUT_MS,
    find_chromium,
    launch_chromium,
    open_session,
    reset_tab,
    start_dashboard,
    wait_until_idle,
)

ROOT = Path(__file__).parents[1]


@pytest.hookimpl(tryfirst=True)  # Before `-m` deselects by marker.
def pytest_collection_modifyitems(items):
    """Mark each test that depends on the `browser` or `server` fixture, directly or not."""
    for item in items:
        fixtures = getattr(item, "fixturenames", ())
        if "browser" in fixtures:
            item.add_marker(pytest.mark.browser)
        elif "server" in fixtures:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def restore_main_module(monkeypatch):
    """`AppTest` leaves a page as `__main__`, which a spawned worker would then execute."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture(scope="session")
def browser():
    if find_chromium() is None:
        abort = pytest.fail if os.environ.get("CI") else pytest.skip
        abort("Chromium is not on the PATH. Install it, or set the CHROMIUM variable.")
    with launch_chromium(SHORT_SESSION_FLAGS) as instance:
        yield instance


@pytest.fixture(scope="session")
def server():
    with start_dashboard(blocking_stubs.COMMAND, cwd=ROOT) as process:
        yield process


@pytest.fixture(scope="session")
def idle_tabs(browser):
    """Tabs to reuse, by `phone`. A new tab spends most of its first load compiling scripts."""
    return {False: [], True: []}


@pytest.fixture
def open_page(browser, server, idle_tabs):
    """`open_page("theory", lam=4)` opens a deep link in a new session and waits until idle.

    `phone=True` emulates a touch screen. `script` is JavaScript that runs before the page's own.
    """
    with ExitStack() as teardown:

        def release_tab(page, phone):
            reset_tab(page, server)
            idle_tabs[phone].append(page)

        def open_link(path="", theme="light", script=None, phone=False, viewport=None, **query):
            tabs = idle_tabs[phone]
            page = tabs.pop() if tabs else open_session(browser, has_touch=phone, is_mobile=phone)
            teardown.callback(release_tab, page, phone)
            page.set_viewport_size(viewport or (PHONE_VIEWPORT if phone else DEFAULT_VIEWPORT))
            page.emulate_media(color_scheme=theme)
            if script:
                teardown.enter_context(page.add_init_script(script))
            page.goto(f"{server.url}/{path}?{urlencode(query)}")
            wait_until_idle(page)
            return page

        yield open_link


def run_in_page_layout(script, path):
    # `AppTest.from_function` executes only this body, so the imports must be inside it.
    import runpy

    from diffalign.ui.components.page_layout import wrap_page

    with wrap_page(script):
        runpy.run_path(path)


@pytest.fixture
def run_page(monkeypatch):
    """`run_page("theory", lam=4)` runs one page's script without a browser, as an `AppTest`."""
    # Prefetched runs would outlive the test.
    monkeypatch.setattr("diffalign.ui.execution.prefetch.PREFETCH_BUDGET_SECONDS", 0)
    # Each `AppTest` would read the metadata of every installed package, for third-party components.
    monkeypatch.setattr("streamlit.components.v2.manifest_scanner.scan_component_manifests", list)

    def run_script(script, **query):
        path = str(ROOT / "pages" / f"{script}.py")
        page = AppTest.from_function(
            run_in_page_layout, args=(script, path), default_timeout=TIMEOUT_MS / 1000
        )
        page.query_params.update({name: str(value) for name, value in query.items()})
        page.run()
        assert not page.exception
        return page

    return run_script
