"""The Explore page without a browser: extreme settings, presets, messages and the inspector."""

import gc
import json
import re
import shlex
import weakref
from base64 import b64decode
from dataclasses import replace
from urllib.request import urlopen
from xml.etree import ElementTree

import numpy as np
import pytest
import streamlit as st

import diffalign
from diffalign import cli, theory
from diffalign.aligners.methods import METHODS
from diffalign.experiments.trials import run_trial
from diffalign.formatting import format_percent
from diffalign.plots.evidence import evidence_figure
from diffalign.plots.local_views import build_local_views
from diffalign.teaching import lesson
from diffalign.ui import method_registry
from diffalign.ui.execution import pools, runs
from diffalign.ui.explore.downloads import build_command
from diffalign.ui.explore.presets import PRESETS
from diffalign.ui.explore.verdict import build_verdict
from diffalign.ui.state.settings import Settings
from tests.support.browser import find_widget, get_figures, parse_query
from tests.support.explore_runs import simulate_and_align, simulate_run

pytestmark = pytest.mark.slow

EXTREME_SETTINGS = [
    {"lam": 0.5, "q": 0.05},
    {"n": 100, "lam": 10, "s": 0.05},
    {"n": 100, "lam": 10, "s": 1, "q": 1, "l": 12, "d_max": 30},
    {"n": 100, "l": 1, "d_max": 0, "error_rate": 0.5},
    {"n": 100, "log_threshold": -100, "l": 2, "base": "geometric"},
    {"n": 1_000_000, "lam": 10, "s": 0.05},
    {"n": 100, "classes": 64, "delay": 2, "max_size": 10, "unreported": 0.6, "time_axis": "true"},
]


UNFORMATTED_TEXT = re.compile(
    r"\blam\b|--[a-z]|\binf\b|\bnan\b|(?<![\d,.])1 (generations|vertices)"
)


def get_page_text(page):
    parts = [*page.markdown, *page.caption, *page.info, *page.warning, *page.error]
    return re.sub(r"[\\\u2060]", "", " ".join(part.value for part in parts))


def compute_verdict(settings):
    run, result = simulate_and_align(settings)
    return build_verdict(settings, run, result, result.score(run.truth))


def find_button(page, label):
    return next(button for button in page.button if button.label == label)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("corner", EXTREME_SETTINGS, ids=str)
def test_extreme_settings_give_a_result_or_an_actionable_error(run_page, method, corner):
    page = run_page("explore", method=method, **corner)
    refusals = [
        message.value for message in [*page.error, *page.warning] if "Lower" in message.value
    ]
    assert get_figures(page).keys() == {"tree", "rates"} or refusals
    assert not UNFORMATTED_TEXT.search(get_page_text(page))


def test_large_run_shows_its_forecast_and_waits_for_start(run_page):
    page = run_page("explore", n=1_000_000, lam=10, s=0.2)
    assert any("will take about" in text.value for text in page.markdown)
    assert find_button(page, "Start")
    assert "tree" not in get_figures(page)


def test_each_preset_has_the_expected_verdict():
    kinds = [
        compute_verdict(preset.settings).kind
        for preset in PRESETS.values()
        if preset.settings.classes == 1
    ]
    assert kinds == ["success", "many_wrong", "few_correct", "few_correct", "extinct"]


@pytest.mark.parametrize(
    ("trouble", "advice", "remedy"),
    [
        ({"q": 0.3}, "raise **λ** or **q**", {"q": 0.9}),
        ({"lam": 4, "s": 0.5}, "Otter", {"lam": 2.5, "s": 0.98}),
        ({"unreported": 0.4}, "lower **Unreported**", {"unreported": 0}),
        ({"max_size": 30}, "raise **Max size**", {"max_size": None}),
        ({"l": 2}, "raise **l**", {"l": 8}),
        ({"log_threshold": 500}, "lower **Threshold**", {"log_threshold": None}),
        ({"log_threshold": 0}, "raise **Threshold**", {"log_threshold": 5}),
        ({"method": "published", "l": 2}, "**finite-size**", {"method": "finite-size", "l": 8}),
    ],
)
def test_the_verdict_names_a_control_that_helps(trouble, advice, remedy):
    settings = Settings(**trouble)
    assert advice in compute_verdict(settings).sentence
    assert compute_verdict(replace(settings, **remedy)).kind == "success"


@pytest.mark.parametrize(
    ("method", "ignored"), [("posterior", {"l", "d_max"}), ("finite-size", {"error_rate"})]
)
def test_ignored_sliders_are_disabled_with_the_reason(run_page, method, ignored):
    page = run_page("explore", n=200, method=method)
    assert {s.key.removeprefix("setting_") for s in page.slider if s.disabled} == ignored
    assert any("posterior" in caption.value for caption in page.sidebar.caption)


def test_button_sets_the_papers_l_and_d_max(run_page):
    page = run_page("explore", n=500)
    find_button(page, "Use the paper's l and d_max").click().run()
    chosen = tuple(find_widget(page, "slider", f"setting_{name}").value for name in ("l", "d_max"))
    assert chosen == (theory.paper_l(500), theory.paper_d_max(500, 2.5, 0.9))


def test_session_releases_previous_runs(run_page, monkeypatch):
    run_page("explore", n=100)  # A first import can retain the stack frames that triggered it.
    networks = []

    def align_and_track(cascade, network, **options):
        networks.append(weakref.ref(network))
        return diffalign.align(cascade, network, **options)

    monkeypatch.setattr(runs, "align", align_and_track)
    page = run_page("explore", n=210, method="posterior")
    find_widget(page, "segmented_control", "panel").set_value("inspect").run()
    for lam in (2.6, 2.7, 2.8):
        page.slider("setting_lam").set_value(lam).run()
        find_button(page, "Next missing").click().run()
        assert page.pills[-1].label == "Rival candidates"
    st.cache_resource.clear()
    gc.collect()
    assert [network() is not None for network in networks] == [False, False, False, True]


def test_the_measured_power_adds_its_curve(run_page):
    page = run_page("explore", n=200, l=3)
    page.toggle("power").set_value(True).run()
    assert get_figures(page)["rates"]["data"][-1]["name"] == "at measured power"


@pytest.mark.parametrize("method", METHODS)
def test_the_evidence_shows_real_edges_and_the_pair_asked_for(method):
    run, result = simulate_and_align(
        Settings(n=300, method=method, l=2 if method == "published" else 6)
    )
    edges, link_count = run.network.to_scipy(), 0
    for u in range(0, result.attempted, 9):
        for v in (None, int(run.partner[u])):
            views = build_local_views(result, u, v)
            assert (views.u, views.v) == (u, views.v if v is None else v)
            view = views.network
            assert all(
                edges[view.vertex[k], view.vertex[p]] for k, p in enumerate(view.parent) if k
            )
            link_count += len(views.links)
        nodes = evidence_figure(result, u, truth=run.truth).data[-1]
        assert np.isfinite([nodes.x, nodes.y]).all()
    assert link_count


def test_the_default_draw_shows_all_three_colours():
    run, result = simulate_and_align(Settings())
    assert result.score(run.truth).counts.sum(axis=0).all()


@pytest.mark.parametrize(
    "changes",
    [
        {"l": 5, "d_max": 4, "log_threshold": -1.5, "base": "small-world"},
        {"method": "posterior", "classes": 8, "delay": 0.5, "max_size": 70, "unreported": 0.1},
        {"lam": 1.2, "skip": False, "seed": 1},
    ],
    ids=str,
)
def test_the_command_repeats_the_run(changes, capsys):
    settings = Settings(n=300, **changes)
    assert cli.main([*shlex.split(build_command(settings))[1:], "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    run = simulate_run(settings)
    score = diffalign.align(run.cascade, run.network, **settings.options).score(run.truth)
    assert printed["by_depth"] == score.by_depth.reset_index().to_dict("records")


def test_the_inspector_never_denies_a_match_that_the_parent_has():
    run, result = simulate_and_align(Settings())
    matched = np.diff(result.candidate_start) > 0
    unmatched_children = (
        np.flatnonzero(~matched[1:] & matched[run.cascade.parent[1 : len(matched)]]) + 1
    )
    disconnected = [
        u
        for u in unmatched_children
        if not set(result.candidates_at(run.cascade.parent[u]))
        & set(run.network.neighbours(run.partner[u]))
    ]
    assert disconnected
    for u in disconnected:
        assert (
            "No match came down" not in build_local_views(result, u, int(run.partner[u])).sentence
        )


def guess_source(cascade, network):
    """Guesses one vertex."""
    return {cascade.labels[0]: network.labels[0]}


def raise_error(cascade, network):
    raise ValueError("no **luck**")


def test_a_users_method_is_compared_and_inspected_and_its_failure_is_a_message(
    run_page, monkeypatch
):
    monkeypatch.setattr(method_registry, "_registry", dict(METHODS))
    method_registry.register_methods([guess_source, raise_error])
    page = run_page("explore", n=150, l=3, compare="true")
    assert sum(name.startswith("tree") for name in get_figures(page)) == len(METHODS) + 1
    assert sum(name.startswith("rates") for name in get_figures(page)) == len(METHODS) + 1
    assert "raise_error raised ValueError" in get_page_text(page)
    page = run_page("explore", n=150, method="guess_source", panel="inspect")
    assert "matched by guess_source" in get_page_text(page)
    assert "evidence" in get_figures(page)
    assert "scrubber" in get_figures(run_page("explore", n=150, method="guess_source", scrub="q"))


def test_lesson_is_built_from_the_current_settings(run_page, monkeypatch):
    calls = []
    monkeypatch.setattr(
        lesson, "lesson_page", lambda *arguments: calls.append(arguments[:2]) or b"page"
    )
    page = run_page("explore", n=150, s=0.9, seed=2)
    find_button(page, "Make a lesson").click().run().run()
    assert calls == [(Settings(n=150, s=0.9).trial, 2)]
    assert "Download lesson.html" in [download.label for download in page.get("download_button")]
    find_widget(page, "slider", "setting_s").set_value(0.8).run()
    assert find_button(page, "Make a lesson")


def test_p_d_is_the_placeholder_during_compilation(run_page, monkeypatch):
    monkeypatch.setattr(runs, "_compiled_methods", set())
    monkeypatch.setattr(runs, "compile_method", lambda *_: st.stop())
    (image,) = run_page("explore", n=160).image
    svg = ElementTree.parse(urlopen(image.value[0]))
    points = svg.find("{*}polyline").get("points").split()[:-1]
    drawn = [(210 - float(point.split(",")[1])) / 180 for point in points]
    assert drawn == pytest.approx(theory.depth_bounds(160, 2.5, 0.98, 0.9, 6), abs=0.001)


def test_the_inspector_splits_the_evidence_between_shape_and_class(run_page):
    changes = {"n": 300, "method": "posterior", "classes": 16}
    run, result = simulate_and_align(Settings(**changes))
    u = int(np.flatnonzero(result.match == run.partner)[0])
    page = run_page("explore", **changes, panel="inspect", vertex=run.cascade.labels[u])
    (bars,) = get_figures(page)["bits"]["data"]
    assert dict(zip(bars["y"], bars["x"], strict=True)) == pytest.approx(result.evidence_at(u))
    assert {"shape", "class"} <= set(bars["y"])
    assert "Shape and classes identified" in get_page_text(page)


@pytest.mark.parametrize("panel", ["rates", "inspect"])
def test_hidden_selection_is_explained(run_page, panel):
    cascade = simulate_run(Settings(n=300)).cascade
    for label, reason in [
        (999999, "not in this cascade"),
        (cascade.labels[-1], "stops at depth 3"),
    ]:
        page = run_page("explore", n=300, d_max=2, vertex=label, panel=panel)
        assert re.search(f"Vertex {label} is not shown: .*{reason}", get_page_text(page))
    assert "not shown" not in get_page_text(run_page("explore", n=300, vertex=0, panel=panel))


def test_inspector_says_that_the_error_rate_is_a_mean(run_page):
    changes = {"n": 300, "method": "posterior", "classes": 4}
    run, result = simulate_and_align(Settings(**changes))
    accepted = np.flatnonzero(result.match >= 0)
    by_probability = accepted[np.argsort(result.probability[accepted])]
    for u, expected in [(by_probability[0], True), (by_probability[-1], False)]:
        page = run_page("explore", **changes, panel="inspect", vertex=run.cascade.labels[u])
        assert ("a mean over all accepted matches" in get_page_text(page)) == expected


def test_inspector_counts_the_candidates_that_it_does_not_list(run_page):
    changes = {"n": 300, "method": "published", "l": 2}
    run, result = simulate_and_align(Settings(**changes))
    counts = np.diff(result.candidate_start)
    page = run_page(
        "explore", **changes, panel="inspect", vertex=run.cascade.labels[counts.argmax()]
    )
    assert counts.max() > len(page.pills[-1].options)
    assert f"**{counts.max()} candidates**" in get_page_text(page)


def test_cancel_in_compare_stops_every_pool_and_keeps_completed_trials(run_page):
    changes, expected = {"n": 110, "l": 2}, {"published": 4, "finite-size": 2, "posterior": 3}
    for method, count in expected.items():
        setting = Settings(**changes, method=method).trial
        cache = pools._get_trial_cache(repr(setting), Settings.seed)
        cache |= {index: run_trial(setting, (Settings.seed, index)) for index in range(1, count)}
    page = run_page("explore", **changes, compare="true", trials=50)
    page.button("cancel_rates_1").click().run()
    recipient = run_page("explore", **parse_query(page.sidebar.code[0].value))
    for app in (page, recipient):
        assert re.findall(r"The pool of (\d+)", get_page_text(app)) == ["4", "2", "3"]
        assert "Cancel" not in [button.label for button in app.button]
    find_button(page, "Run 50 more").click().run()
    assert parse_query(page.sidebar.code[0].value)["trials"] == "54"


def test_upper_bound_follows_the_tree_and_covers_the_attempted_vertices(run_page):
    settings = Settings(n=120, d_max=3)
    page = run_page("explore", n=120, d_max=3, trials=1, upper_bound="true")
    assert "tree" in get_figures(page)
    assert "no method can expect" not in get_page_text(page)

    task = page.session_state["background tasks"]["upper bound"]
    task.check_cancelled = lambda: None  # There is no browser to poll.
    task.run()
    page.run()
    run, result = simulate_and_align(settings)
    assert result.attempted < len(run.cascade)
    bound = diffalign.estimate_upper_bound(run, rng=settings.seed)
    achieved = result.score(run.truth).guessed_right / result.attempted
    expected = [format_percent(x) for x in (bound.by_case[: result.attempted].mean(), achieved)]
    assert re.findall(r"than \*\*(.+?)\*\* of its best.+?\*\*(.+?)\*", get_page_text(page)) == [
        tuple(expected)
    ]
    names = [trace.get("name") for trace in get_figures(page)["rates"]["data"]]
    assert names[-2:] == ["this cascade: upper bound", "this cascade: best guess"]


def test_upper_bound_is_disabled_outside_its_model(run_page):
    page = run_page("explore", n=120, delay=0.5, trials=1, upper_bound="true")
    assert page.toggle("upper_bound").disabled
    assert "delay" in page.toggle("upper_bound").help
    assert "upper bound" not in page.session_state["background tasks"]


def test_sibling_leaves_are_marked_as_twins(run_page):
    cascade = simulate_run(Settings(n=120, d_max=30)).cascade
    leaves = np.flatnonzero(cascade.child_count == 0)
    sibling_leaves = leaves[np.bincount(cascade.parent[leaves])[cascade.parent[leaves]] > 1]
    page = run_page(
        "explore", n=120, d_max=30, twins="true", vertex=cascade.labels[sibling_leaves[0]]
    )
    count = int(re.search(r"twins\*\*, (\d+) of", get_page_text(page))[1])
    assert len(sibling_leaves) <= count < len(cascade) / 2
    assert "The selected vertex is one of" in get_page_text(page)
    halos = get_figures(page)["tree"]["data"][2]
    assert len(np.frombuffer(b64decode(halos["x"]["bdata"]), halos["x"]["dtype"])) == count


def test_share_link_reproduces_a_layout_that_depends_on_earlier_moves(run_page):
    page = run_page("explore", n=300, l=3, trials=1)
    initial = get_figures(page)["tree"]
    for name, value in [("lam", 2.6), ("q", 0.85), ("lam", 2.8), ("d_max", 5)]:
        page.slider(f"setting_{name}").set_value(value).run()
    query = parse_query(page.sidebar.code[0].value)
    st.cache_resource.clear()
    assert get_figures(run_page("explore", **query))["tree"] == get_figures(page)["tree"]
    without_history = run_page("explore", **query | {"layout": "auto"})
    assert get_figures(without_history)["tree"] != get_figures(page)["tree"]
    for name, value in [("lam", 2.5), ("q", 0.9), ("d_max", 6)]:
        page.slider(f"setting_{name}").set_value(value).run()
    assert get_figures(page)["tree"] == initial


@pytest.mark.parametrize("layout", ["", "2.5", "posterior,99,0.9,6,0.0,auto,0.0", ":" * 20])
def test_invalid_layout_is_reported(run_page, layout):
    page = run_page("explore", n=100, l=3, layout=layout)
    assert "The link could not be used in full" in get_page_text(page)
    assert "tree" in get_figures(page)
