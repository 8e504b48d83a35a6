"""Explore in Chromium: clicks and taps, layout, pools, the scrubber and downloads."""

import io
import json
import zipfile
from xml.etree import ElementTree

import pandas as pd
import pytest
from playwright.sync_api import expect

import diffalign
from diffalign.plots.style.theme import CORRECT_COLOUR
from diffalign.ui.state.settings import Settings
from tests.support import blocking_stubs
from tests.support.browser import (
    expect_rerun,
    find_clipped_text,
    get_marks,
    get_share_link,
    locate_by_key,
    locate_legend,
    locate_slider,
    locate_slider_value,
    navigate_to,
    parse_query,
    step_slider,
)
from tests.support.explore_runs import compute_expected_legend, simulate_run

SMALL = {"n": 300, "l": 6}
PIXEL_JS = """(canvas, [x, y]) => {
    const {left, top} = canvas.getBoundingClientRect();
    return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data];
}"""
CAPTURE_POLL_JS = """const {setInterval} = window;
window.setInterval = (handler, ...rest) => {
    if (String(handler).includes('"due"')) window.poll = handler;
    return setInterval(handler, ...rest);
};"""
PRESS_HOME_WITH_POLL_JS = """async slider => {
    while (document.querySelector('[data-test-script-state="running"]')) {
        await new Promise(requestAnimationFrame);
    }
    poll();
    for (const type of ["keydown", "keyup"]) {
        slider.dispatchEvent(new KeyboardEvent(type, {key: "Home", bubbles: true}));
    }
}"""


def get_mark_coordinates(page, **changes):
    labels = simulate_run(Settings(**changes)).cascade.labels
    return {labels[u]: point for trace in get_marks(page, "tree") for u, point in trace}


def assert_same_coordinates(actual, expected):
    assert actual.keys() == expected.keys()
    assert all(actual[label] == pytest.approx(point, abs=0.5) for label, point in expected.items())


def locate_heading(page, label):
    return page.get_by_text(f"Vertex {label}", exact=True)


def download_file(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def test_click_selects_the_nearest_vertex_and_the_link_restores_it(open_page):
    crowded = {"n": 600, "method": "posterior"}
    page = open_page(**crowded, trials=3)
    coordinates = get_mark_coordinates(page, **crowded)
    for label in list(coordinates)[-40::20]:
        x, y = coordinates[label]
        with expect_rerun(page):
            page.mouse.click(x + 1, y - 1)
        expect(locate_heading(page, label)).to_be_visible()
    with expect_rerun(page):
        page.get_by_text("Rates by depth").click()
    with expect_rerun(page):
        page.mouse.click(x, y)
    expect(locate_heading(page, label)).to_be_visible()

    recipient = open_page(**parse_query(get_share_link(page)))
    expect(locate_heading(recipient, label)).to_be_visible()
    with expect_rerun(recipient):
        recipient.get_by_text("Only the selected subtree").click()
    expect(locate_by_key(recipient, "tree")).to_contain_text(f"Subtree of{label}")
    recipient.get_by_text("Rates by depth").click()
    expect(locate_by_key(recipient, "rates")).to_contain_text("3 trials pooled")


def test_marks_are_painted_at_their_hover_labels_before_and_after_a_zoom(open_page):
    page = open_page(**SMALL, trials=1)
    canvas = locate_by_key(page, "tree").locator("canvas")
    labels = simulate_run(Settings(**SMALL)).cascade.labels
    for _ in range(2):
        u, (x, y) = get_marks(page, "tree")[0][0]
        assert canvas.evaluate(PIXEL_JS, [x, y]) == [*bytes.fromhex(CORRECT_COLOUR[1:]), 255]
        page.mouse.move(x, y, steps=2)
        expect(page.locator(".hovertext")).to_contain_text(f"Vertex {labels[u]}: correct")
        page.mouse.move(x - 30, y - 30)
        page.mouse.down()
        page.mouse.move(x + 90, y + 90, steps=3)
        page.mouse.up()
        page.wait_for_function(
            "document.querySelector('.chart canvas + *').layout.xaxis.range[1] < 1"
        )
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")


def test_on_a_phone_a_swipe_scrolls_and_a_tap_brings_the_inspector_into_view(open_page):
    page = open_page(phone=True, **SMALL, trials=1)
    assert find_clipped_text(page) == []
    tree = locate_by_key(page, "tree")
    for index in (5, 12):
        tree.evaluate("tree => tree.scrollIntoView({block: 'end'})")
        label, point = list(get_mark_coordinates(page, **SMALL).items())[index]
        with expect_rerun(page):
            page.touchscreen.tap(*point)
        expect(locate_heading(page, label)).to_be_in_viewport()
    assert find_clipped_text(page) == []

    tree.evaluate("tree => tree.scrollIntoView({block: 'end'})")
    top, devtools = tree.bounding_box()["y"], page.context.new_cdp_session(page)
    for event, offset in [("touchStart", 0), *(("touchMove", 20 * step) for step in range(1, 8))]:
        touches = [{"x": 200, "y": top + 250 - offset}]
        devtools.send("Input.dispatchTouchEvent", {"type": event, "touchPoints": touches})
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function(
        "top => document.querySelector('.st-key-tree').getBoundingClientRect().y < top - 50",
        arg=top,
    )
    expect(locate_heading(page, label)).to_be_attached()


@pytest.mark.parametrize("query", [{"compare": "true"}, {"scrub": "q"}], ids=str)
def test_compare_and_scrub_fit_a_phone(open_page, query):
    page = open_page(phone=True, n=150, l=4, trials=1, **query)
    assert find_clipped_text(page) == []
    if "scrub" in query:
        assert locate_by_key(page, "scrubber").bounding_box()["height"] > 800


def test_layout_is_unchanged_by_s_and_settings_survive_a_page_switch_and_a_link(open_page):
    page = open_page(**SMALL)
    expect(locate_by_key(page, "rates")).to_contain_text("40 trials pooled")
    expect(locate_legend(page)).to_have_text(compute_expected_legend(Settings(**SMALL)))
    step_slider(page, "lam")
    step_slider(page, "q")
    step_slider(page, "d_max", "ArrowLeft")
    moved = SMALL | {"lam": 2.6, "q": 0.91, "d_max": 5}
    expected = get_mark_coordinates(page, **moved)
    step_slider(page, "s", "ArrowLeft")
    expected_legend = compute_expected_legend(Settings(**moved, s=0.97))
    expect(locate_legend(page)).to_have_text(expected_legend)
    assert_same_coordinates(get_mark_coordinates(page, **moved), expected)

    navigate_to(page, "Theory")
    with expect_rerun(page):
        page.go_back()
    expect(locate_legend(page)).to_have_text(expected_legend)
    query = parse_query(get_share_link(page))
    page.wait_for_url(lambda address: parse_query(address) == query)

    recipient = open_page(theme="dark", **query)
    expect(locate_legend(recipient)).to_have_text(expected_legend)
    assert_same_coordinates(get_mark_coordinates(recipient, **moved), expected)
    with expect_rerun(recipient):
        recipient.get_by_role("button", name="New draw").last.click()
    redrawn = Settings(**moved, s=0.97, seed=Settings.seed + 1)
    expect(locate_legend(recipient)).to_have_text(compute_expected_legend(redrawn))
    expect(locate_legend(page)).to_have_text(expected_legend)


def test_pool_size_persists_across_methods_and_compare_pools_each_method(open_page):
    page = open_page(n=100, l=2, trials=2, viewport={"width": 1024, "height": 768})
    page.get_by_role("button", name=f"Run {blocking_stubs.TRIAL_BATCH_SIZE} more").click()
    pooled = f"{2 + blocking_stubs.TRIAL_BATCH_SIZE} trials pooled"
    expect(locate_by_key(page, "rates")).to_contain_text(pooled)
    assert find_clipped_text(page) == []
    with expect_rerun(page):
        page.get_by_role("radio", name="published").click()
    expect(locate_by_key(page, "rates")).to_contain_text(pooled)
    page.get_by_text("Compare methods").click()
    for index in range(3):
        expect(locate_by_key(page, f"rates_{index}")).to_contain_text(pooled)
        expect(locate_by_key(page, f"rates_{index}")).to_contain_text("theorem's p")
    expect(page.get_by_role("button", name="Export this run")).to_have_count(3)
    assert find_clipped_text(page) == []


def test_pool_is_interrupted_by_a_slider_move_and_by_cancel(open_page):
    page = open_page(n=300, seed=blocking_stubs.SEED)
    blocked = f"{blocking_stubs.COMPLETED_TRIALS} trials pooled"
    expect(locate_by_key(page, "rates")).to_contain_text(blocked)
    expect(page.get_by_text("Pooling 40 trials")).to_be_visible()
    step_slider(page, "n", "Home")
    expected = compute_expected_legend(Settings(n=100, seed=blocking_stubs.SEED))
    expect(locate_legend(page)).to_have_text(expected)
    expect(locate_by_key(page, "rates")).to_contain_text(blocked)
    with expect_rerun(page):
        page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("progressbar")).to_have_count(0)
    assert parse_query(get_share_link(page))["trials"] == str(blocking_stubs.COMPLETED_TRIALS)


def test_scrubber_takes_keys_shares_its_frame_and_plays_offline(open_page):
    page = open_page(**SMALL, trials=1)
    with expect_rerun(page):
        locate_by_key(page, "scrub").get_by_role("radio", name="q", exact=True).click()
    player = page.locator(".frame-player")
    player.get_by_role("button", name="Slowly").focus()
    for key in ("Tab", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    expect(locate_slider_value(page, "setting_q")).to_have_text("0.8")
    expect(player.get_by_role("slider")).to_be_focused()
    recipient = open_page(**parse_query(get_share_link(page)))
    for tab in (page, recipient):
        for text in ("q = 0.8", *compute_expected_legend(Settings(**SMALL, q=0.8))):
            expect(locate_by_key(tab, "scrubber")).to_contain_text(text)

    page.context.set_offline(True)
    player.get_by_role("button", name="Play").click()
    expect(locate_by_key(page, "scrubber")).to_contain_text("q = 1")
    player.get_by_role("slider").press("Home")
    expect(locate_by_key(page, "scrubber")).to_contain_text("correct (0)")


def test_downloads_contain_the_run_and_its_parameters(open_page):
    page = open_page(**SMALL, trials=1)
    csv = download_file(page, locate_by_key(page, "tree-csv").locator("button").first)
    table = pd.read_csv(io.BytesIO(csv))
    truth = simulate_run(Settings(**SMALL)).truth
    assert dict(zip(table["vertex"], table["truth"], strict=True)) == truth
    correct_count = (table["outcome"] == "correct").sum()
    expect(locate_legend(page).first).to_have_text(f"correct ({correct_count})")
    html = download_file(page, locate_by_key(page, "tree-html").locator("button").first)
    assert b"Plotly.newPlot" in html
    assert download_file(page, page.get_by_text("↓ PNG").first).startswith(b"\x89PNG")

    for button in page.get_by_text("↓ SVG").all():
        text = " ".join(ElementTree.fromstring(download_file(page, button)).itertext())
        for part in ("n = 300", "l = 6", f"seed = {Settings.seed}", diffalign.__version__, "wrong"):
            assert part in text

    page.get_by_role("button", name="Export this run").click()
    archive = download_file(page, page.get_by_role("button", name="Download run.zip"))
    record = json.loads(zipfile.ZipFile(io.BytesIO(archive)).read("run.json"))
    actual = record["method"], record["options"]["l"], record["seed"], record["diffalign"]
    assert actual == ("finite-size", 6, Settings.seed, diffalign.__version__)
    expect(page.get_by_test_id("stPopoverBody").locator("code")).to_have_text(record["command"])


def test_a_slider_move_in_the_same_task_as_a_poll_reruns_the_page(open_page):
    page = open_page(script=CAPTURE_POLL_JS, n=300, seed=blocking_stubs.SEED)
    blocked = f"{blocking_stubs.COMPLETED_TRIALS} trials pooled"
    expect(locate_by_key(page, "rates")).to_contain_text(blocked)
    locate_slider(page, "n").evaluate(PRESS_HOME_WITH_POLL_JS)
    expected = compute_expected_legend(Settings(n=100, seed=blocking_stubs.SEED))
    expect(locate_legend(page)).to_have_text(expected)
