"""Playwright actions on the Your data page."""

from tests.support.browser import expect_rerun, locate_by_key


def upload_file(page, kind, data, name=None):
    file = {"name": name or f"{kind}.csv", "mimeType": "text/csv", "buffer": data}
    with expect_rerun(page):
        locate_by_key(page, f"upload_{kind}").locator("input[type=file]").set_input_files(file)


def click_and_wait(page, element):
    with expect_rerun(page):
        element.click()


def fill_input(page, key, text):
    with expect_rerun(page):
        locate_by_key(page, key).locator("input").fill(text)
        page.keyboard.press("Enter")


def select_option(page, key, option):
    box, option_element = (
        locate_by_key(page, key).get_by_role("combobox"),
        page.get_by_role("option", name=option),
    )
    box.hover()  # A scroll would close the list, so it comes first.
    box.click()
    click_and_wait(page, option_element)


def download_text(page, label):
    with page.expect_download() as download:
        page.get_by_test_id("stMain").get_by_role("button", name=label).first.click()
    return download.value.path().read_text(encoding="utf-8-sig")
