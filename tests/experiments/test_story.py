"""The steps of How it works, their figures and their captions."""

import networkx as nx
import pytest

from diffalign.aligners.score import STATUS_NAMES
from diffalign.experiments.story import (
    CHAPTERS,
    CRITERIA,
    DOWNWARD,
    RELABELLING,
    UPWARD,
    Step,
    build_random_story,
    example_story,
)
from diffalign.plots.story import story_figure
from diffalign.plots.style.theme import PURPLE
from diffalign.ui.how_it_works.narration import describe_provenance, narrate_step
from tests.support.browser import (
    find_widget,
)


@pytest.fixture(autouse=True)
def reduce_draw_count(monkeypatch):
    monkeypatch.setattr("diffalign.experiments.story.MAX_DRAWS", 10)


def test_the_example_has_a_true_match_under_each_criterion():
    story = example_story()
    assert {match.criterion for match in story.matches if story.is_true(match)} == set(CRITERIA)


@pytest.mark.parametrize(
    "build_story", [example_story, lambda: build_random_story(2.5, 1, 1, seed=0)]
)
@pytest.mark.slow
def test_steps_replay_every_match_in_order(build_story):
    story = build_story()
    result = story.result
    assert story.matches
    assert tuple(dict.fromkeys(step.chapter for step in story.steps)) == CHAPTERS
    expected_matches = {(u, v) for u in range(result.attempted) for v in result.candidates_at(u)}
    assert {(match.u, match.v) for match in story.matches} == expected_matches
    for chapter, is_descending in ((UPWARD, True), (DOWNWARD, False)):
        depths = [step.depth for step in story.steps if step.match and step.chapter == chapter]
        assert depths == sorted(depths, reverse=is_descending)

    marker_counts = {
        trace.name: len(trace.x) for trace in story_figure(story, story.steps[-1]).data
    }
    score = result.score(story.run.truth)
    assert [marker_counts[name] for name in STATUS_NAMES[:3]] == [
        score.correct,
        score.missing,
        score.wrong,
    ]


@pytest.mark.parametrize("query", [{"lam": 0.5, "q": 0.05}, {"s": 0.05, "l": 1, "d_max": 0}])
@pytest.mark.slow
def test_page_lists_unused_criteria_at_extreme_settings(run_page, query):
    page = run_page("how_it_works", at_random="true", **query)
    assert any("Unused here" in caption.value for caption in page.caption)
    for step in (2, 3, 4, find_widget(page, "slider", "step").max):
        assert not find_widget(page, "slider", "step").set_value(step).run().exception


@pytest.mark.slow
def test_relabelling_highlights_the_neighbours_in_each_copy():
    stories = [build_random_story(1.5, 0.5, 0.9, seed, l=2) for seed in range(2)]
    for story in stories:
        run, step = story.run, Step(RELABELLING)
        first = nx.Graph(run.base_edges[run.in_first].tolist())
        neighbours = [
            set(first[run.cascade.labels[0]]),
            set(run.network.to_networkx()[run.partner[0]]),
        ]
        highlighted = [
            trace for trace in story_figure(story, step).data if trace.marker.color == PURPLE
        ]
        assert [set(map(int, trace.text)) for trace in highlighted] == neighbours
        assert f"in the first copy and {len(neighbours[1])} in" in narrate_step(story, step)
    assert any(len(set(map(len, story.source_neighbours))) == 2 for story in stories)


@pytest.mark.parametrize(
    ("build_story", "reason"),
    [
        (lambda: example_story(l=1), "at l = 1 no vertex has three children that pass"),
        (lambda: example_story(d_max=0), "no vertex down to d_max = 0 has three children"),
        (
            lambda: build_random_story(0.5, 0.9, 0.05, 0),
            "no vertex of this cascade has three children",
        ),
    ],
)
def test_narration_explains_why_there_is_no_match(build_story, reason):
    story = build_story()
    *_, upward, downward, result = (narrate_step(story, step) for step in story.steps)
    assert "None is met" in upward
    assert "nowhere to start" in downward
    assert reason in result
    assert "used the most criteria" not in describe_provenance(story)


def test_the_result_counts_the_missing_leaves():
    story = example_story()
    tree, outcomes = (
        story.run.cascade.to_networkx(),
        story.result.score(story.run.truth).by_vertex,
    )
    leaves = sum(outcomes.get(u) == "missing" and not tree.out_degree(u) for u in tree)
    assert f"Of the missing, {leaves} are leaves" in narrate_step(story, story.steps[-1])
