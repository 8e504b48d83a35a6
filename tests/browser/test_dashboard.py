"""The dashboard in Chromium: deep links, and the methods and text that a link can name."""

from urllib.parse import urlsplit

import psutil
from playwright.sync_api import expect

from app import PAGES
from tests.support.browser import (
    build_text_pattern,
    locate_by_key,
    locate_legend,
    locate_slider,
    open_session,
    start_dashboard,
    wait_until_idle,
)

SMALL_QUERIES = {
    "explore": "trials=1",
    "experiments": "values=2&trials=1",
    "your_data": "example=Too+small",
}


def expect_current_page(page, title):
    expect(page.get_by_role("link", name=title).first).to_have_attribute("aria-current", "page")
    expect(page.get_by_role("heading", level=1)).to_be_visible()


def test_every_page_opens_by_deep_link_and_all_connections_are_loopback(open_page, server):
    page, hosts = open_page("puzzle"), set()

    def record_host(request):
        hosts.add(urlsplit(request.url).hostname)

    page.on("request", record_host)
    for script, title, *_ in PAGES:
        query = SMALL_QUERIES.get(script, "")
        page.goto(f"{server.url}/{script.removeprefix('explore')}?n=100&{query}")
        wait_until_idle(page)
        expect_current_page(page, title)
    page.remove_listener("request", record_host)
    sockets = psutil.Process(server.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    assert hosts - {None} == {"127.0.0.1"}


def test_a_method_named_at_start_up_is_offered_and_a_link_can_name_no_other(browser, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def first(cascade, network):\n    return {cascade.labels[0]: network.labels[0]}\n"
    )
    with start_dashboard(flags=["--method", "mine:first"], cwd=tmp_path) as server:
        page = open_session(browser)
        # A deep link as a server's first request must not skip app.py and its navigation.
        page.goto(f"{server.url}/theory?method=mine:first")
        expect(page.get_by_test_id("stAlert")).to_contain_text("posterior, first, not")
        expect_current_page(page, "Theory")

        page.goto(f"{server.url}/?n=100&method=first&trials=1")
        wait_until_idle(page)
        expect(locate_by_key(page, "setting_method").get_by_role("combobox")).to_have_value("first")
        expect(locate_slider(page, "l")).to_be_disabled()
        expect(locate_legend(page).last).to_have_text("wrong (1)")
        page.context.close()


def test_link_text_is_displayed_literally(open_page):
    typed = "<b>x</b> **y** $z$ :red[w] :smile: :material/home: a->b <= c -- d www.a.example"
    page = open_page(n=300, trials=1, base=typed)
    warning = page.get_by_test_id("stAlert").first
    expect(warning).to_contain_text(build_text_pattern(typed))
    assert warning.locator("a, b, strong").count() == 0
