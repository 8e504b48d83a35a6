"""The tree's layout is tidy, and its folding loses no vertex and misstates no rate."""

from datetime import datetime

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from scipy.spatial.distance import pdist

import diffalign
from diffalign.aligners.score import CORRECT, MISSING, WRONG
from diffalign.model.cascade import Cascade
from diffalign.model.town import invented_outbreak
from diffalign.plots.layout.disc import DiscLayout, convert_to_cartesian
from diffalign.plots.layout.folding import extract_subtree
from diffalign.plots.layout.tidy import compute_tidy_positions
from diffalign.plots.style.theme import escape_plotly_text
from diffalign.plots.tree import tree_figure


def build_cascade(parent):
    return Cascade.from_parents(parent, range(len(parent)))


def build_random_forest(size, roots, seed):
    rng = np.random.default_rng(seed)
    return build_cascade([-1] * roots + [rng.integers(u) for u in range(roots, size)])


SHAPES = {
    "lone root": build_cascade([-1]),
    "path": build_cascade(range(-1, 299)),
    "star": build_cascade([-1] + [0] * 999),
    "many roots": build_random_forest(900, 500, 0),
    "forest": build_random_forest(800, 3, 1),
    "small tree": build_random_forest(60, 1, 2),
}


def list_leaves(tree, u):
    return [leaf for child in tree.children(u) for leaf in list_leaves(tree, child)] or [u]


def get_marks(figure):
    """Return the x, y, size and hover text of each drawn vertex, by cascade position."""
    go.Figure(figure.to_dict())  # Run the validation that the figure skips.
    traces = [trace for trace in figure.data if trace.customdata and trace.marker.opacity]
    columns = {"u": "customdata", "x": "x", "y": "y", "size": "marker.size", "text": "hovertext"}
    tables = [pd.DataFrame({name: t[part] for name, part in columns.items()}) for t in traces]
    return pd.concat(tables).set_index("u").sort_index()


@pytest.fixture(scope="module")
def aligned():
    run = diffalign.simulate(600, 2.5, rng=1, min_size=100)
    options = {"method": "finite-size", "d_max": 30, "log_threshold": 3}
    return run, diffalign.align(run.cascade, run.network, 2.5, 0.98, 0.9, **options)


@pytest.mark.parametrize("name", ["lone root", "star", "forest", "many roots"])
def test_positions_equal_a_recursive_layout(name):
    tree = SHAPES[name]
    in_order = [leaf for root in range(tree.root_count) for leaf in list_leaves(tree, root)]
    coordinate = {leaf: rank + 0.5 for rank, leaf in enumerate(in_order)}
    expected = [
        np.mean([coordinate[leaf] for leaf in list_leaves(tree, u)]) for u in range(len(tree))
    ]
    np.testing.assert_allclose(compute_tidy_positions(tree), expected)


@pytest.mark.parametrize("name", SHAPES)
def test_every_vertex_is_drawn_or_counted_in_the_rim(name):
    tree = SHAPES[name]
    disc = DiscLayout(tree, 100, 160)
    category = np.arange(len(tree)) % 3
    drawn = disc.drawn
    assert min(len(tree), 12) <= len(drawn) <= 100
    assert disc.is_drawn[tree.parent[drawn][tree.parent[drawn] >= 0]].all()
    counts = np.bincount(category[drawn], minlength=3) + disc.count_folded(category, 3).sum(axis=0)
    assert counts.tolist() == np.bincount(category, minlength=3).tolist()


def test_a_subtree_has_the_same_edges():
    tree = SHAPES["forest"]
    top = int(tree.child_start[0] + np.argmax(tree.subtree_size[tree.root_count :]))
    part, positions = extract_subtree(tree, top)
    assert len(part) == tree.subtree_size[top] > 1
    assert positions[part.parent[1:]].tolist() == tree.parent[positions[1:]].tolist()


def test_the_legend_counts_all_and_the_rims_areas_follow_the_counts(aligned):
    run, result = aligned
    score = result.score(run.truth)
    figure = tree_figure(result, run.truth, max_marks=60)
    assert [trace.name for trace in figure.data if trace.name] == [
        f"correct ({score.correct})", f"missing ({score.missing})", f"wrong ({score.wrong})",
    ]  # fmt: skip

    folded = np.delete(score.status, get_marks(figure).index)
    counts = np.array([np.sum(folded == status) for status in (CORRECT, MISSING, WRONG)])
    areas = np.array([
        abs(np.nansum(bars.x[:-1] * bars.y[1:] - bars.x[1:] * bars.y[:-1]))
        for bars in map(close_polygons, figure.select_traces({"fill": "toself"}))
    ])  # fmt: skip
    np.testing.assert_allclose(areas / areas.sum(), counts[counts > 0] / counts.sum(), atol=0.002)


def close_polygons(trace):
    """Close each polygon of the trace, for the shoelace formula."""
    gaps = np.flatnonzero(np.isnan(trace.x))
    firsts = np.append(0, gaps[:-1] + 1)
    x, y = (np.insert(values, gaps, values[firsts]).astype(float) for values in (trace.x, trace.y))
    return trace.update(x=x, y=y)


def test_hover_gives_depth_candidates_truth_and_criterion(aligned):
    run, result = aligned
    marks = get_marks(tree_figure(result, run.truth))
    u = int(np.flatnonzero(result.score(run.truth).status == CORRECT)[0])
    text, partner = marks.text[u], run.partner[u]
    for part in (f"depth {run.cascade.depth[u]}", f"candidates: {partner}", f"truth: {partner}"):
        assert f"{part}<br>" in text
    assert "Criterion" in text


@pytest.mark.parametrize("name", SHAPES)
def test_any_shape_is_drawn_with_no_truth_and_its_ids_as_text(name):
    tree = SHAPES[name]
    named = Cascade(tree.parent, [f"<b>{u}</b>" for u in range(len(tree))])
    network = diffalign.simulate(1200, 2.5, rng=0).network
    result = diffalign.align(named, network, 2.5, 0.98, 0.9, method="finite-size", l=2, d_max=400)
    marks = get_marks(tree_figure(result, max_marks=100))
    assert np.isfinite(marks[["x", "y", "size"]].to_numpy()).all()
    assert "&lt;b&gt;0&lt;/b&gt;" in marks.text[0]


def simulate_tree(seed, lam=2.5, q=0.9):
    return diffalign.simulate(2000, lam, 0.98, q, rng=seed).cascade.truncate(7)


SEEDS = [seed for seed in range(12) if len(simulate_tree(seed)) > 100]


def assert_no_overlap(disc, pixels):
    points = convert_to_cartesian(disc.radius[disc.drawn], disc.angle[disc.drawn])
    distances = pixels * pdist(np.column_stack([points["x"], points["y"]]))
    widths = disc.size[disc.drawn]
    one, other = np.triu_indices(len(widths), 1)
    assert (distances >= 0.9 * (widths[one] + widths[other]) / 2).all()
    assert widths.min() >= 1.5


@pytest.mark.parametrize("name", SHAPES)
def test_marks_do_not_overlap_in_any_shape(name):
    assert_no_overlap(DiscLayout(SHAPES[name], 700, 150), 150)


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_marks_do_not_overlap_with_any_reference(seed):
    reference = None
    for lam in np.random.default_rng(seed).uniform(1.2, 6, 12):
        disc = DiscLayout(simulate_tree(seed, lam), 700, 150, reference)
        assert_no_overlap(disc, 150)
        again = DiscLayout(simulate_tree(seed, lam), 700, 150, reference := disc.state)
        np.testing.assert_allclose(
            [again.angle, again.radius], [disc.angle, disc.radius], atol=1e-9
        )


@pytest.mark.parametrize("step", [{"lam": 2.6}, {"lam": 2.4}, {"q": 0.87}], ids=str)
@pytest.mark.slow
def test_reference_layout_reduces_displacement(step):
    def measure_displacements(use_reference):
        for seed in SEEDS:
            before = DiscLayout(simulate_tree(seed), 700, 150).state
            after = DiscLayout(
                simulate_tree(seed, **step), 700, 150, before if use_reference else None
            ).state
            for label in before.positions.keys() & after.positions.keys():
                yield abs(before.positions[label].angle - after.positions[label].angle)

    kept, fresh = (
        np.median(list(measure_displacements(True))),
        np.median(list(measure_displacements(False))),
    )
    assert kept < min(0.002, fresh / 4)


@pytest.fixture(scope="module")
def outbreak():
    town = invented_outbreak(people=300, cases=60, rng=0)
    return town, diffalign.align(town.cascade, town.network, method=lambda *_: town.truth)


def test_the_time_axis_puts_each_case_at_its_onset_in_a_row_of_its_own(outbreak):
    town, result = outbreak
    figure = tree_figure(result, time_axis=True, names=True)
    marks = get_marks(figure)
    dates = town.cascade.attributes[town.cascade.time]
    assert (marks.x.to_numpy().astype("datetime64[ms]") == dates).all()
    assert sorted(marks.y) == list(range(len(town.cascade)))
    assert all(
        marks.y[u] > marks.y[parent] for u, parent in enumerate(town.cascade.parent) if parent >= 0
    )
    labels = next(trace.text for trace in figure.data if trace.mode == "text")
    people = town.network.attributes["name"][result.match]
    assert [text.strip() for text in labels] == [
        escape_plotly_text(person, 20) for person in people
    ]
    assert set(next(t.text for t in tree_figure(result, names=True).data[3:] if t.text)) <= {
        escape_plotly_text(person, 20) for person in people
    }


def build_path_timeline(onsets):
    size = len(onsets)
    path = Cascade(np.arange(-1, size - 1), range(size), (), {"onset": np.array(onsets)}, "onset")
    result = diffalign.align(path, diffalign.simulate(50, 3, rng=0).network, method=lambda *_: {})
    return tree_figure(result, time_axis=True, names=True)


def test_a_case_dated_before_its_infector_is_flagged_and_an_undated_one_is_not():
    def get_legend(onsets):
        return [trace.name for trace in build_path_timeline(onsets).data if trace.showlegend]

    assert get_legend([0, 2.0, 1]) == ["dated before its infector"]
    assert get_legend([0, np.nan, 1]) == []
    with pytest.raises(diffalign.InputError, match="onset"):
        get_legend([np.nan] * 3)


MARCH = [f"2020-03-{day:02}" for day in range(1, 9)]


@pytest.mark.parametrize(
    "dates",
    [["1900-01-01", "9999-12-31"], ["9999-12-31"] * 2, ["0001-01-01", *MARCH, "9999-12-31"]],
)
def test_extreme_dates_stay_within_a_range_that_plotly_can_draw(dates):
    figure = build_path_timeline(np.array(dates, "datetime64[s]"))
    low, high = map(datetime.fromisoformat, figure.layout.xaxis.range)
    x = list(map(datetime.fromisoformat, get_marks(figure).x))
    assert len(x) == len(dates)
    assert low <= min(x) <= max(x) <= high
    assert low < high


def test_outlying_onsets_are_flagged_and_do_not_compress_the_others():
    figure = build_path_timeline(np.array(["1900-01-01", *MARCH, "9999-12-31"], "datetime64[s]"))
    marks = get_marks(figure)
    assert marks.x[1:-1].tolist() == MARCH
    assert all("2020-02" < limit < "2020-04" for limit in figure.layout.xaxis.range)
    assert "off the axis, at 9999-12-31" in marks.text.iloc[-1]
    assert "onset off the axis (2)" in [trace.name for trace in figure.data]


def test_a_union_is_drawn_with_a_mark_for_each_post():
    run = diffalign.simulate(100, 4, 0.9, 0.4, rng=0, cascades=12, min_size=4, max_size=8)
    result = diffalign.align(run.cascade, run.network, method=lambda *_: {})
    traces = [trace for trace in tree_figure(result).data if trace.customdata is not None]
    drawn = np.concatenate([trace.customdata for trace in traces])
    assert sorted(drawn) == sorted(run.cascade.posts.case)
    assert len(drawn) > len(run.cascade)
