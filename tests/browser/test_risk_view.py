"""The risk report and the release step of Your data, in Chromium."""

from dataclasses import replace
from io import StringIO

import pandas as pd
from playwright.sync_api import expect

from diffalign.io.writers.exports import build_data_files
from diffalign.model.town import invented_outbreak
from tests.support.browser import expect_no_clipping, locate_by_key
from tests.support.your_data import (
    click_and_wait,
    download_text,
    fill_input,
    select_option,
    upload_file,
)


def test_an_unpaired_column_needs_a_choice_and_a_release_matches_its_key(open_page):
    outbreak = invented_outbreak(80, 12)
    people = outbreak.network.attributes
    columns = {"born": 2024 - people["age"], "sex": people["sex"]}
    network = replace(outbreak.network, attributes=columns, edge_attributes={})
    files = build_data_files(outbreak.cascade, network, outbreak.truth)
    page = open_page("your_data", example="Too small", trials=5)
    for kind in ("cascade", "people", "network"):
        upload_file(page, kind, files[f"{kind}.csv"])
    click_and_wait(page, page.get_by_role("radio", name="Risk of release"))
    main = page.get_by_test_id("stMain")
    expect(main).to_contain_text("No figure is given yet")
    click_and_wait(page, locate_by_key(page, "ignore_unpaired").locator("label"))
    expect(main).to_contain_text("the cascade given, of 12 cases")
    assert "people.csv (people)" in download_text(page, "Report as a page")

    fill_input(page, "max_risk", "40")
    click_and_wait(page, page.get_by_role("button", name="Build the release"))
    expect(main).to_contain_text("The limit is 40%")
    expect(main).to_contain_text("no attack could test them")
    release, key = (
        pd.read_csv(StringIO(download_text(page, name))) for name in ("Release as CSV", "Key (keep")
    )
    assert "age" not in release
    assert set(release["case"]) == set(key["release_id"])
    assert set(key["case"]) == set(outbreak.cascade.labels)
    expect_no_clipping(page)

    click_and_wait(page, page.get_by_role("radio", name="Choose myself"))
    expect(main).not_to_contain_text("The limit is 40%")
    select_option(page, "release_onsets", "withheld")
    click_and_wait(page, page.get_by_role("button", name="Build the release"))
    assert "onset" not in download_text(page, "Release as CSV")
