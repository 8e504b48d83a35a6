"""The Your data page, in Chromium."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

import diffalign
from diffalign.io.writers.exports import build_data_files, build_run_files
from diffalign.model.town import invented_outbreak
from tests.support.browser import (
    build_text_pattern,
    click_point,
    expect_no_clipping,
    expect_rerun,
    get_share_link,
    locate_by_key,
    wait_until_idle,
)
from tests.support.your_data import (
    click_and_wait,
    download_text,
    fill_input,
    select_option,
    upload_file,
)

MARKUP = "<b>x</b> *y* [z](w)"


@pytest.fixture(scope="module")
def town_files():
    outbreak = invented_outbreak(60, 15)
    return build_data_files(outbreak.cascade, outbreak.network, outbreak.truth)


def locate_role(page, key, name):
    return locate_by_key(page, f"role_{key}").get_by_role("radio", name=name)


def test_uploads_are_aligned_as_text_and_stay_in_their_session(open_page):
    run = diffalign.simulate(200, 2.5, rng=1, min_size=50)
    files = build_run_files(run)
    renamed = files["cascade.csv"].replace(b'"0"', f'"{MARKUP}"'.encode())
    renamed = renamed.replace(f'"{run.cascade.labels[-1]}"'.encode(), b"=1+1")
    page = open_page("your_data", example="Too small")

    second_infector = f"=1+1,{MARKUP}\n".encode()
    upload_file(page, "cascade", renamed + second_infector, "private-cases.csv")
    upload_file(page, "network", files["network.csv"])
    error = page.get_by_test_id("stAlert")
    expect(error).to_contain_text("more than one infector")
    expect(error).not_to_contain_text("keep_first")
    expect(error).to_be_in_viewport(ratio=1)
    expect(page.get_by_test_id("stSidebar").get_by_text("Not accepted")).to_be_in_viewport()
    click_and_wait(page, locate_by_key(page, "keep_first_at_error").locator("label"))
    expect(page.get_by_text(f"of {len(run.cascade)} cases")).to_be_in_viewport()
    expect(page.locator("body")).to_contain_text(build_text_pattern(MARKUP), use_inner_text=True)

    rows = list(csv.DictReader(download_text(page, "CSV").splitlines()))
    assert len(rows) == len(run.cascade)
    assert rows[0]["case"] == MARKUP
    assert "'=1+1" in {row["case"] for row in rows}

    page.get_by_role("button", name="Share").click()
    expect(page.get_by_test_id("stPopoverBody")).to_contain_text("files are not in the link")
    other = open_page("your_data", example="Too small")
    expect(other.get_by_text("Or try invented data")).to_be_visible()
    other_text = other.inner_text("body")
    assert "private-cases" not in other_text
    assert f"of {len(run.cascade)} cases" not in other_text


def test_roles_pairings_flags_and_the_risk_of_a_line_list(open_page, town_files):
    *rows, last = town_files["cascade.csv"].decode().replace('"age"', f'"{MARKUP}"').splitlines()
    early_row = ",".join([*last.split(",")[:-1], "2024-03-01"])
    page = open_page("your_data", example="Too small", trials=5)
    upload_file(page, "cascade", "\n".join([*rows, early_row]).encode())
    upload_file(page, "people", town_files["people.csv"])
    upload_file(page, "network", town_files["network.csv"])
    main = page.get_by_test_id("stMain")
    expect(main).to_contain_text(build_text_pattern(MARKUP), use_inner_text=True)
    expect(main).to_contain_text(build_text_pattern(f"before their infectors: '{last[1:5]}'"))
    expect(locate_role(page, "cascade_4", "onset")).to_be_checked()

    select_option(page, "pair_0", "age")
    assert json.loads(download_text(page, "JSON"))["attributes"] == [MARKUP, "sex"]
    click_and_wait(page, locate_role(page, "cascade_3", "ignored"))
    expect(locate_role(page, "cascade_3", "ignored")).to_be_checked()
    assert json.loads(download_text(page, "JSON"))["attributes"] == [MARKUP]
    click_and_wait(page, locate_by_key(page, "time_axis").locator("label"))
    expect(locate_by_key(page, "own_tree").locator(".xtick").first).to_contain_text(
        re.compile("Feb|Mar")
    )
    expect_no_clipping(page)

    click_and_wait(page, page.get_by_role("radio", name="Risk of release"))
    expect(main).to_contain_text("The cases most exposed")
    expect(locate_by_key(page, "remedies")).to_contain_text(f"without {MARKUP}")
    expect_no_clipping(page)
    saved = download_text(page, "Report as a page")
    assert "What would lower" in saved
    assert MARKUP not in saved


def test_typed_parameters_survive_a_link_and_a_reload_until_reset(open_page):
    page = open_page("your_data", example="Too small")
    fill_input(page, "given_s", "0.9")
    fill_input(page, "example_horizon", "5")
    link = get_share_link(page)
    for load_page in (page.reload, lambda: page.goto(link)):
        load_page()
        wait_until_idle(page)
        expect(locate_by_key(page, "given_s").locator("input")).to_have_value("0.9")
        assert json.loads(download_text(page, "JSON"))["parameters"].items() >= {
            ("s", 0.9),
            ("horizon", 5),
        }

    upload_file(page, "cascade", b"1,2\n2,3\n")
    upload_file(page, "network", b"1,2\n2,3\n3,4\n")
    fill_input(page, "horizon", "1")
    expect(page.get_by_test_id("stMain")).to_contain_text("horizon is 1")
    click_and_wait(page, page.get_by_role("button", name="Reset"))
    expect(locate_by_key(page, "horizon").locator("input")).to_have_value("")
    assert json.loads(download_text(page, "JSON"))["parameters"]["horizon"] is None


def test_the_same_search_works_again_after_a_click(open_page):
    page = open_page("your_data", example="Too small", panel="Inspect a case")
    case = download_text(page, "Data").splitlines()[-1].split(",")[0].strip('"')
    heading = page.get_by_text(re.compile(rf"^(Vertex|Case) {case}\b")).first
    page.get_by_role("textbox", name="Case").fill(case)
    for _ in range(2):
        click_and_wait(page, page.get_by_role("button", name="Find"))
        expect(heading).to_be_visible()
        with expect_rerun(page):
            locate_by_key(page, "own_tree").locator(".main-svg").first.click(
                force=True
            )  # The root.
        expect(heading).to_be_hidden()


def test_a_click_circles_a_user_in_each_of_their_trees(open_page):
    page = open_page("your_data", example="Many trees")
    forest = locate_by_key(page, "own_tree")
    expect(forest).to_contain_text("20 of 80 trees")
    expect(page.get_by_text(re.compile(r"Matched [5-9]\d of"))).to_be_visible()
    rows = list(csv.DictReader(download_text(page, "Data").splitlines()))
    click_point(page, "own_tree")
    case = re.search(r"U\d{4}", page.get_by_text(re.compile(r"^Vertex U")).first.inner_text())[0]
    expected_trees = [row["cascade"] for row in rows if row["case"] == case]
    click_and_wait(page, locate_by_key(page, "selected_trees").locator("label"))
    expect(forest.locator(".textpoint")).to_have_text(expected_trees)
    expect_no_clipping(page)
