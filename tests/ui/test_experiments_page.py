import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from diffalign import cli
from diffalign.aligners.methods import PUBLISHED, load_method
from diffalign.experiments.boundaries import GROWTH, OTTER
from diffalign.experiments.execution.runner import TrialCounts
from diffalign.experiments.grid import Grid
from diffalign.experiments.sweeps import read_sweep
from diffalign.experiments.threshold_study import read_threshold_study, select_axis_rows
from diffalign.experiments.trials import Setting
from diffalign.ui import method_registry
from diffalign.ui.experiments.design import SweepDesign
from diffalign.ui.experiments.form import STUDIES
from diffalign.ui.experiments.view import _get_trial_cache
from tests.support import blocking_stubs
from tests.support.browser import (
    click_point,
    expect_rerun,
    find_widget,
    get_figures,
    get_share_link,
    locate_by_key,
    locate_slider_value,
    parse_query,
    wait_until_idle,
)

TINY = {"n": 100, "l": 3, "values": 2, "trials": 1}


def has_text(page, text):
    return any(text in line.value for line in page.markdown)


def click_button(page, label):
    next(button for button in page.button if button.label == label).click().run()
    assert not page.exception


def locate_selected_study(page):
    return locate_by_key(page, "study").locator('[aria-checked="true"], [aria-pressed="true"]')


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("n", "nothing"),
        ("log_threshold", "d_max"),
        ("classes", "max_size"),
        ("delay", "unreported"),
        ("cascades", "known_matches"),
    ],
)
@pytest.mark.slow
def test_sweep_shows_estimate_then_runs(run_page, x, y):
    _get_trial_cache.clear()  # A trial shared with another test would turn Run into Continue.
    page = run_page("experiments", n=1_000_000, l=3, values=2, trials=1, rate="root")
    assert has_text(page, "The rest will take about")
    find_widget(page, "select_slider", "setting_n").set_value(100)
    find_widget(page, "selectbox", "x").set_value(x).run()
    find_widget(page, "selectbox", "y").set_value(y).run()
    click_button(page, "Run")
    controls = [*page.slider, *page.select_slider, *page.number_input]
    disabled = {control.key.removeprefix("setting_") for control in controls if control.disabled}
    assert {key.split("--")[0] for key in disabled} == {x, y} - {
        "nothing",
        "cascades",
        "known_matches",
    }
    assert has_text(page, "All ")
    assert not page.warning


@pytest.mark.slow
def test_each_study_renders_and_stays_selected(run_page):
    page = run_page("experiments", n=1_000_000)
    for study in STUDIES:
        find_widget(page, "pills", "study").set_value(study).run()
        assert (find_widget(page, "pills", "study").value, len(get_figures(page))) == (study, 1)


@pytest.mark.slow
def test_registered_method_is_listed_and_errors_are_shown(run_page, monkeypatch):
    monkeypatch.setattr(
        method_registry, "_registry", dict(method_registry.get_registered_methods())
    )
    assert run_page("experiments", **TINY, methods="match_by_class").warning
    method_registry.register_methods(
        load_method(f"tests.support.sweeps:{name}") for name in ("match_by_class", "raise_error")
    )
    page = run_page(
        "experiments", **TINY, y="nothing", classes=64, methods="match_by_class,raise_error"
    )
    click_button(page, "Run")
    curves = [trace.get("name") for trace in get_figures(page)["sweep_rates"]["data"]]
    assert "match_by_class" in curves
    assert "ValueError" in page.warning[0].value
    assert any("--method tests.support.sweeps:match_by_class" in code.value for code in page.code)


def test_displayed_command_runs_same_trials(tmp_path, monkeypatch):
    axes = (("log_threshold", (-1.5, 2.0)),)
    grid = Grid(axes, Setting(n=100, l=3, max_size=40, delay=0.5), (PUBLISHED,))
    design = SweepDesign(grid, trials=1, seed=4, ablate=True)
    monkeypatch.chdir(tmp_path)
    assert cli.main(shlex.split(design.format_command())[1:]) == 0
    rows = read_sweep("sweep.csv")
    assert len(rows) == design.trial_count == 6
    for name in ("n", "log_threshold", "max_size", "delay"):
        assert rows[name].tolist() == [getattr(job.setting, name) for job in design.jobs]


def test_custom_sweep_survives_reload_and_deselects_study(open_page):
    page = open_page("experiments", n=100, l=3)
    expect(page.get_by_text("All 98 trials done")).to_be_visible()
    expect(locate_selected_study(page)).to_have_text("Phase map")
    with expect_rerun(page):
        locate_by_key(page, "range_q").get_by_role("slider").first.press("ArrowRight")
    expect(locate_selected_study(page)).to_have_count(0)
    with expect_rerun(page):
        locate_by_key(page, "y").get_by_role("combobox").fill("unreported")
        page.get_by_role("option", name="unreported").click()
    with expect_rerun(page):
        page.get_by_label("Values each").fill("3")
        page.keyboard.press("Enter")
    with expect_rerun(page):
        locate_by_key(page, "rate").get_by_text("best guess").click()

    assert parse_query(page.url) == parse_query(get_share_link(page))
    page.reload()
    expect(page.get_by_text("All 18 trials done")).to_be_visible()
    wait_until_idle(page)
    expect(locate_slider_value(page, "range_q")).to_have_text(["0.26", "1"])
    expect(locate_slider_value(page, "range_unreported")).to_have_text(["0", "0.5"])
    expect(locate_by_key(page, "sweep_rates")).to_contain_text("best guess")
    expect(locate_selected_study(page)).to_have_count(0)


def test_stop_keeps_trials_and_click_opens_explore(open_page):
    page = open_page("experiments", n=100, l=3, values=2, seed=blocking_stubs.SEED)
    expect(page.get_by_text("All 8 trials done")).to_be_visible()
    wait_until_idle(page)
    with expect_rerun(page):
        page.get_by_label("Trials each").fill("100")
        page.keyboard.press("Enter")
    progress_text = f"{4 * blocking_stubs.COMPLETED_TRIALS} of 400 trials"
    for region in ("stMain", "stHeader"):
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_text(f"{progress_text}, about").first).to_be_visible()
        with expect_rerun(page):
            page.get_by_test_id(region).get_by_role("button", name="Stop").click()
        expect(page.get_by_role("button", name="Continue")).to_be_visible()
        expect(page.get_by_text(f"{progress_text} done")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").click()
    caption = download.value.path().read_text().replace("\N{NO-BREAK SPACE}", " ")
    assert f"trials = {blocking_stubs.COMPLETED_TRIALS} " in caption
    with page.expect_download() as download:
        page.get_by_test_id("stDownloadButton").get_by_text("Trials").click()
    assert len(read_sweep(download.value.path())) == 4 * blocking_stubs.COMPLETED_TRIALS
    click_point(page, "sweep_rates", point=1)
    expect(page).to_have_url(re.compile(r"/\?.*lam=1\.0&s=0\.98&q=1\.0&"))


def test_starting_study_removes_previous_button_and_chart(open_page):
    page = open_page("experiments", n=100, l=3, values=2, trials=1, seed=blocking_stubs.SEED)
    expect(page.get_by_text("All 4 trials done")).to_be_visible()
    wait_until_idle(page)
    with expect_rerun(page):
        page.get_by_label("Values each").fill("3")
        page.keyboard.press("Enter")
    main = page.get_by_test_id("stMain")
    expect(main.get_by_role("button", name="Continue")).to_be_visible()
    # The stub blocks this search, so the script is still running during these checks.
    locate_by_key(page, "study").get_by_text("Threshold").click()
    expect(main.get_by_text("of 72 trials, about")).to_be_visible()
    expect(main.locator(".chart")).to_have_count(1)
    expect(main.locator(".chart")).to_contain_text("are matched")
    expect(main.get_by_role("switch")).to_have_count(0)
    for name in ("Continue", "Trials", "SVG"):
        expect(main.get_by_role("button", name=name)).to_have_count(0)
    with expect_rerun(page):
        main.get_by_role("button", name="Stop").click()


@pytest.mark.slow
def test_upper_bound_is_plotted_as_share_of_n(run_page):
    page = run_page("experiments", **TINY, x="s", y="nothing", upper_bound="true", of_n="true")
    figure = get_figures(page)["sweep_rates"]
    assert figure["layout"]["yaxis"]["title"]["text"] == "correct, of n"
    assert "upper bound" in [trace.get("name") for trace in figure["data"]]
    assert any("--upper-bound" in code.value for code in page.code)


def test_single_trial_uses_singular(run_page):
    page = run_page("experiments", **TINY, y="nothing", x_range="0.9,0.9")
    assert has_text(page, "1 trial done.")


@pytest.mark.parametrize(
    ("completed_count", "expected"),
    [(0, 0), (1, "0 to 1 (1 in all)"), (3, "1 to 2 (3 in all)"), (4, 2)],
)
def test_caption_counts_completed_trials(completed_count, expected):
    design = SweepDesign(Grid((("s", (0.9, 1.0)),), Setting(n=100), (PUBLISHED,)), 10, seed=0)
    results = dict.fromkeys(design.jobs[:completed_count], TrialCounts(draws=1, missing=5))
    figure = design.build_figure(design.summarize(results), "correct")
    assert figure.layout.meta["trials"] == expected


def test_page_threshold_matches_command(open_page, tmp_path):
    query = {"measure": "threshold", "search_trials": 16, "share": 0.1, "x_range": "0.8,1"}
    page = open_page("experiments", **TINY, **query)
    expect(page.get_by_text("All 32 trials done")).to_be_visible()
    wait_until_idle(page)
    for text in ("s at which 10% are matched", "λsq = 1", "Otter"):
        expect(locate_by_key(page, "thresholds")).to_contain_text(text)
    with page.expect_download() as download:
        page.get_by_role("button", name="Data").click()
    page.get_by_text("Run this from the command line").click()
    command = page.get_by_test_id("stExpander").locator("code")
    expect(command).to_contain_text("diffalign threshold s")
    saved = Path(tmp_path, "found.csv")
    assert cli.main([*shlex.split(command.text_content())[1:], "--summary", str(saved)]) == 0
    columns = ["q", "threshold", "threshold_low", "threshold_high"]
    shown, printed = (
        pd.read_csv(path)[columns].astype(float) for path in (download.value.path(), saved)
    )
    pd.testing.assert_frame_equal(shown, printed)
    click_point(page, "thresholds", trace=-1, point=-1)
    expect(page).to_have_url(re.compile(r"/\?.*&q=(0\.8|1\.0)&"))


def test_theory_page_plots_saved_thresholds(run_page):
    page, study = run_page("theory", view="Where it collapses"), read_threshold_study()
    for axis in ("n", "q"):
        traces = get_figures(page)[f"collapse_by_{axis}"]["data"]
        lines = {trace["name"]: trace for trace in traces if "lines" in trace["mode"]}
        assert list(lines) == ["shape alone", "4 classes", "16 classes", GROWTH, OTTER]
        saved = select_axis_rows(study, axis).query("classes == 16").sort_values(axis)
        assert lines["16 classes"]["y"] == saved["threshold"].tolist()
    assert has_text(page, "Otter's line is at s = **0.61**")
