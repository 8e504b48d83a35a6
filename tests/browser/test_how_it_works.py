"""The How it works page, in Chromium."""

import re

from playwright.sync_api import expect

from diffalign.experiments.story import (
    example_story,
)
from tests.support import blocking_stubs
from tests.support.browser import (
    build_socket_delay_script,
    expect_rerun,
    locate_by_key,
    locate_slider_value,
    wait_until_idle,
)


def test_playback_finishes_when_latency_exceeds_the_step_interval(open_page):
    last = len(example_story().steps)
    page = open_page("how_it_works", script=build_socket_delay_script(300), step=last - 4)
    page.get_by_role("button", name="Play").click()
    expect(locate_slider_value(page, "step").last).to_have_text(str(last))
    expect(page.get_by_text("attempted vertices")).to_be_visible()
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_the_stop_button_cancels_the_search(open_page):
    page = open_page("how_it_works", seed=blocking_stubs.SEED)
    page.get_by_text("Draw a random network").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.get_by_test_id("stStatusWidget").get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_have_count(0)


def test_play_step_scrub_and_jump_in_a_browser(open_page):
    page = open_page("how_it_works")
    expect(page.get_by_text("It starts with one hidden graph")).to_be_visible()
    with expect_rerun(page):
        page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("Two noisy copies are made")).to_be_visible()

    step = locate_by_key(page, "step").get_by_role("slider")
    expect(step).to_have_value("2")
    page.get_by_role("button", name="Play").click()
    # This server's story plays as far as the first generation, at step 4, and then blocks.
    expect(step.first).to_have_value(re.compile("^[4-9]$"))
    wait_until_idle(page)
    with expect_rerun(page):
        page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Play")).to_be_visible()

    for criterion, link_label in {1: "log L", 2: "log L", 3: "already matched", 4: "log L"}.items():
        with expect_rerun(page):
            locate_by_key(page, f"criterion_{criterion}").locator("button").first.click()
        expect(page.get_by_text(f"Criterion {criterion} matches")).to_be_visible()
        expect(locate_by_key(page, "evidence")).to_contain_text(link_label)
    with expect_rerun(page):
        step.press("End")
    expect(page.get_by_text("attempted vertices")).to_be_visible()


def test_a_label_at_the_source_does_not_overlap_the_title(open_page):
    steps = example_story().steps
    index = next(index for index, step in enumerate(steps) if step.match and step.match.u == 0)
    figure = locate_by_key(open_page("how_it_works", step=index + 1), "story")
    title = figure.locator(".annotation-text").first.bounding_box()
    label = figure.locator(".textpoint").first.bounding_box()
    assert figure.bounding_box()["y"] <= title["y"] <= label["y"] - title["height"]
