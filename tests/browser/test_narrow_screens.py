"""On a phone and on a small laptop, no words or buttons are cut off."""

from playwright.sync_api import expect

from app import PAGES
from tests.support.browser import LAPTOP_VIEWPORT, expect_no_clipping, expect_rerun


def test_how_it_works_keeps_its_captions_and_its_player(open_page):
    page = open_page("how_it_works", step=6, viewport=LAPTOP_VIEWPORT)
    for _, title, *_ in PAGES:
        expect(page.get_by_role("link", name=title).first).to_be_visible()
    expect_no_clipping(page)
    with expect_rerun(page):
        page.get_by_role("radio", name="Upward pass").click()
    expect_no_clipping(page)


def test_the_three_charts_of_the_tree_test_fit(open_page):
    expect_no_clipping(open_page("tree_test", view="Threshold and power", l=3))
