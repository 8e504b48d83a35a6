"""Explore computes the runs at adjacent slider values before they are requested."""

import pytest

import diffalign
from diffalign.ui.execution import prefetch, runs
from diffalign.ui.explore.history import list_likely_settings
from diffalign.ui.state.settings import Settings
from tests.support.browser import get_figures
from tests.support.explore_runs import compute_expected_legend


def test_the_last_move_is_continued_first_and_ignored_sliders_are_omitted():
    current = Settings(method="posterior", s=0.93, q=1.0)
    first, *others = list_likely_settings(current, Settings(method="posterior", s=0.95, q=1.0))
    assert first.s == 0.92
    changes = {change for other in others for change in vars(other).items() - vars(current).items()}
    assert changes == {
        ("s", 0.94),
        ("n", 1500),
        ("n", 3000),
        ("lam", 2.4),
        ("lam", 2.6),
        ("q", 0.99),
    }


@pytest.mark.slow
def test_an_adjacent_value_is_displayed_without_another_alignment(run_page, monkeypatch):
    monkeypatch.setattr(prefetch, "PREFETCH_BUDGET_SECONDS", 2.0)
    page = run_page("explore", n=170, l=4)
    for job in page.session_state["prefetch jobs"].values():
        job.future.result()
    monkeypatch.setattr(prefetch, "PREFETCH_BUDGET_SECONDS", 0)
    calls = []
    monkeypatch.setattr(
        runs, "align", lambda *args, **kwargs: calls.append(1) or diffalign.align(*args, **kwargs)
    )
    for lam, call_count in [(2.6, 0), (3.0, 1)]:
        page.slider("setting_lam").set_value(lam).run()
        legend = [trace["name"] for trace in get_figures(page)["tree"]["data"] if "name" in trace]
        assert legend == compute_expected_legend(Settings(n=170, l=4, lam=lam))
        assert len(calls) == call_count
