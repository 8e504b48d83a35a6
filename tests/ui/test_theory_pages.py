"""The Tree test and Theory pages."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from diffalign.experiments.limits_study import read_remark_4_study, tabulate_shares
from tests.support.browser import expect_rerun, find_widget, get_figures, locate_by_key

VIEWS = [
    ("tree_test", "Two pairs"),
    ("tree_test", "By hand"),
    ("tree_test", "Threshold and power"),
    ("tree_test", "Algorithm 2"),
    ("theory", "The sequence"),
    ("theory", "Where it holds"),
    ("theory", "Why runs fall short"),
]
BOUNDARY_SETTINGS = [
    {"lam": 0.5, "s": 0.05, "q": 0.05, "l": 1, "d_max": 0},
    {"lam": 1.2, "s": 1, "q": 1, "l": 4, "d_max": 30, "log_threshold": -100},
]


@pytest.mark.parametrize("setting", BOUNDARY_SETTINGS)
@pytest.mark.parametrize(("script", "view"), VIEWS)
@pytest.mark.slow
def test_each_view_renders_at_boundary_settings(run_page, script, view, setting):
    page = run_page(script, view=view, **setting)
    assert get_figures(next(tab for tab in page.tabs if tab.label == view))
    text = " ".join(each.value for each in (*page.markdown, *page.caption))
    assert not re.search(r"\blam\b|--[a-z]|\b(inf|nan)\b|\b1 generations", text)


@pytest.mark.slow
def test_large_trees_reduce_l_with_note(run_page):
    page = run_page("tree_test", lam=10, s=1, q=1, l=12)
    assert any("Showing **l = 3**" in caption.value for caption in page.caption)


@pytest.mark.slow
def test_scaling_study_is_plotted(run_page):
    page = run_page("theory", view="As n grows")
    page.segmented_control(key="scaling_rate").set_value("wrong").run()
    assert get_figures(page)
    assert set(page.dataframe[0].value["method"]) == {"finite-size", "posterior"}


@pytest.mark.slow
def test_shortfall_view_reports_threshold_and_false_alarms(run_page):
    def read_view(**query):
        page = run_page("theory", view="Why runs fall short", l=3, **query)
        selected_rule = find_widget(page, "segmented_control", "threshold_rule").value
        return selected_rule, next(
            each.value for each in page.markdown if "That supports" in each.value
        )

    selected_rule, text = read_view(log_threshold=-100)
    assert selected_rule is None
    assert "your threshold of −100" in text
    assert "**2,000 of 2,000** chance pairs" in text
    assert "supports **0%**" in text
    selected_rule, text = read_view(method="published")
    assert selected_rule == "the paper's"
    assert "the paper's threshold of 0.64" in text


def test_limits_view_shows_regions_and_both_shares(open_page):
    page = open_page("theory", view="What is possible")
    for text in ("achieved", "open", "ruled out", "λsq = 1", "Otter"):
        expect(locate_by_key(page, "limits_1")).to_contain_text(text)
    for text in tabulate_shares(read_remark_4_study()).to_numpy().flat:
        expect(page.get_by_role("table")).to_contain_text(text)


def test_lower_threshold_increases_power(open_page):
    page = open_page("tree_test", view="Threshold and power", l=3)

    def read_power():
        return int(re.search(r"(\d+)% of", page.get_by_text("of true pairs pass").inner_text())[1])

    before = read_power()
    with expect_rerun(page):
        locate_by_key(page, "threshold").get_by_role("slider").press("Home")
    assert read_power() > before + 20
    with page.expect_download() as download:
        locate_by_key(page, "log_ratios-csv").locator("button").click()
    assert list(pd.read_csv(download.value.path())) == ["true_pair", "chance_pair"]
