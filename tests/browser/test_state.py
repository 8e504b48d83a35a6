"""In Chromium: what the controls display is the run's, and so are the address and Share."""

import pytest
from playwright.sync_api import expect

from app import PAGES
from tests.support.browser import (
    expect_rerun,
    get_share_link,
    locate_by_key,
    locate_slider,
    locate_slider_value,
    navigate_to,
    parse_query,
    wait_until_idle,
)


def expect_sliders(page, **values):
    for name, value in values.items():
        expect(locate_slider_value(page, f"setting_{name}")).to_have_text(value)


def test_sliders_keep_their_values_through_every_page_switch_and_back(open_page):
    page = open_page(n=100, l=3, twins="true", trials=1)
    entries = page.evaluate("history.length")
    assert entries == 2  # The blank tab, and this link.
    defaults = {"n": "100", "lam": "2.5", "s": "0.98", "q": "0.9", "l": "3"}
    expected_by_page = {
        "Puzzle": {},
        "How it works": {"l": "3"},
        "Your data": {"error_rate": "0.05"},
    }
    for _, title, *_ in PAGES[1:]:
        navigate_to(page, title)
        expect_sliders(page, **expected_by_page.get(title, defaults))
        assert page.evaluate("history.length") == entries + 1
        with expect_rerun(page):
            page.go_back()
        expect_sliders(page, **defaults)
        expect(locate_by_key(page, "twins").locator("input")).to_be_checked()
        expect(page.get_by_text("The link could not be used")).to_have_count(0)


def test_a_held_key_leaves_the_slider_and_the_run_at_one_value(open_page):
    page = open_page(n=300, trials=1)
    locate_slider(page, "lam").focus()
    # Repeats come both faster and slower than the slider reports them.
    for pause in (100, 100, 320, 320, 100):
        page.keyboard.down("ArrowLeft")
        page.wait_for_timeout(pause)
    page.keyboard.up("ArrowLeft")
    page.wait_for_url(lambda address: parse_query(address).get("lam") == "2.0")
    wait_until_idle(page)
    expect_sliders(page, lam="2")


def test_share_and_reset_cover_all_figure_3_settings(open_page):
    page = open_page("theory")
    default_text = page.get_by_text("Here the limit is").inner_text()
    with expect_rerun(page):
        page.get_by_role("button", name="Fig. 3").click()
    link = get_share_link(page)
    assert parse_query(link) == parse_query(page.url)
    recipient = open_page("theory", **parse_query(link))
    expect(recipient.get_by_text("Here the limit is")).to_contain_text("0.3225")
    expect_sliders(recipient, lam="4", s="0.7")

    navigate_to(recipient, "Tree test")
    with expect_rerun(recipient):
        recipient.get_by_test_id("stSidebar").get_by_role("button", name="Reset").click()
    navigate_to(recipient, "Theory")
    assert recipient.get_by_text("Here the limit is").inner_text() == default_text
    expect(locate_slider_value(recipient, "eps")).to_have_text("0.001")
    expect_sliders(recipient, lam="2.5", s="0.98")


@pytest.mark.parametrize(
    ("path", "query", "key", "keys"),
    [
        ("how_it_works", {}, "step", ["End", "ArrowLeft"]),
        ("tree_test", {"view": "Algorithm 2", "l": 2}, "climb", ["Home"]),
    ],
)
def test_a_link_holds_the_pages_own_controls(open_page, path, query, key, keys):
    page = open_page(path, **query)
    before = page.get_by_test_id("stMain").inner_text()
    for pressed in keys:
        with expect_rerun(page):
            locate_by_key(page, key).get_by_role("slider").press(pressed)
    moved, link = page.get_by_test_id("stMain").inner_text(), get_share_link(page)
    assert moved != before
    assert link == page.url
    page.reload()
    wait_until_idle(page)
    expect(page.get_by_test_id("stMain")).to_have_text(moved, use_inner_text=True)


def test_a_links_odd_values_are_displayed_and_its_threshold_can_be_emptied(open_page):
    page = open_page("theory", n=1234, lam=2.25, log_threshold=-1.5)
    expect_sliders(page, n="1,234", lam="2.25")
    number_input = locate_by_key(page, "setting_log_threshold").locator("input")
    expect(number_input).to_have_value("-1.5")
    for typed, serialized in (("", "auto"), ("4", "4.0"), ("", "auto")):
        with expect_rerun(page):
            number_input.fill(typed)
            number_input.press("Enter")
        expect(number_input).to_have_value(typed)
        assert parse_query(page.url)["log_threshold"] == serialized
    assert parse_query(page.url)["lam"] == "2.25"
