"""The figure of a union draws the original trees, not its spanning forest."""

import numpy as np
import pytest

from diffalign import align, simulate
from diffalign.plots.forest import build_forest_figure


@pytest.fixture(scope="module")
def result():
    run = simulate(30, 4, 1, 0.5, cascades=6, min_size=4, max_size=8, rng=0)
    return align(run.cascade, run.network, method=lambda cascade, network: {})


def list_marks(figure):
    marked = [trace for trace in figure.data if trace.customdata is not None]
    return [mark for t in marked for mark in zip(t.x, t.y, t.customdata, strict=True)]


def test_every_link_of_every_tree_is_drawn_between_its_cases(result):
    posts, figure = result.cascade.posts, build_forest_figure(result)
    marks = np.array(list_marks(figure))
    ends = np.column_stack([figure.data[0].x, figure.data[0].y]).reshape(-1, 3, 2)[:, :2]
    nearest = np.linalg.norm(ends[:, :, None] - marks[:, :2], axis=-1).argmin(axis=-1)
    expected = np.column_stack([posts.case[posts.parent], posts.case])[posts.parent >= 0]
    assert len(marks) == len(posts) > len(result.cascade)
    assert sorted(marks[nearest, 2].tolist()) == sorted(expected.tolist())


def test_the_selected_case_is_circled_in_each_of_its_trees(result):
    post_counts = np.bincount(result.cascade.posts.case)
    figure = build_forest_figure(result, selected=post_counts.argmax())
    (ring,) = (trace for trace in figure.data if trace.marker.size == 21)
    assert len(ring.x) == post_counts.max() > 1


def test_a_truncated_tree_counts_its_omitted_posts(result):
    posts = result.cascade.posts
    figure = build_forest_figure(result, trees=[1, 4], max_marks=6)
    (titles,) = (trace.text for trace in figure.data if trace.mode == "text")
    sizes = np.bincount(posts.tree)
    assert len(list_marks(figure)) == 6
    assert list(titles) == [f"{posts.tree_labels[i]} (+{sizes[i] - 3})" for i in (1, 4)]
