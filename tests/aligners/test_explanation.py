import pickle

import numpy as np
import pytest

from diffalign import Cascade, InputError, align, simulate
from tests.support import reference_implementation

KINDS = {
    1: ["passed"] * 3,
    2: ["matched", "passed"],
    3: ["matched", "matched"],
    4: ["matched", "passed"],
}


def draw(seed):
    return simulate(1000, 2.5, 0.99, 0.97, rng=seed, min_size=200)


@pytest.fixture(scope="module")
def run():
    return draw(2)


@pytest.fixture(
    scope="module",
    params=[
        {"method": "finite-size"},
        {"method": "finite-size", "search": "pruned"},
        {"method": "published", "l": 3, "d_max": 4, "log_threshold": 1.0},
    ],
    ids=["dense", "pruned", "published"],
)
def aligned(request):
    return lambda run: align(run.cascade, run.network, 2.5, 0.99, 0.97, **request.param)


@pytest.fixture(scope="module")
def result(run, aligned):
    return aligned(run)


def check_views(result, explanation):
    left, right = explanation.cascade_view, explanation.network_view
    assert (left.vertex[left.focus], right.vertex[right.focus]) == (explanation.u, explanation.v)
    assert (result.cascade.parent[left.vertex[1:]] == left.vertex[left.parent[1:]]).all()
    for v, above in zip(right.vertex[1:], right.vertex[right.parent[1:]], strict=True):
        assert v in result.network.neighbours(above)
    assert Cascade(right.parent, range(len(right.parent))).height <= 3
    for link in (*explanation.links, *explanation.tests):
        assert (left.vertex[link.cascade_node], right.vertex[link.network_node]) == (link.u, link.v)


@pytest.mark.slow
def test_each_match_has_the_evidence_that_its_criterion_needs(aligned):
    results = (aligned(draw(seed)) for seed in range(30))
    result = next(each for each in results if set(each.criterion.tolist()) == set(KINDS))
    events = result.events()
    for event in [e for c in KINDS for e in [e for e in events if e.criterion == c][:8]]:
        explanation = result.explain(event.u, event.candidates[-1])
        assert (explanation.criterion, explanation.phase) == (event.criterion, event.phase)
        assert [link.kind for link in explanation.links] == KINDS[event.criterion]
        assert len({link.u for link in explanation.links}) == len(explanation.links)
        assert len({link.v for link in explanation.links}) == len(explanation.links)
        for link in explanation.links:
            if link.kind == "matched":
                assert link.v in result.candidates_at(link.u)
            else:
                assert link.log_ratio > link.log_threshold >= min(result.log_thresholds.values())
        check_views(result, explanation)


@pytest.mark.slow
def test_a_missed_vertex_is_explained(run, result):
    missed = [u for u in range(result.attempted) if run.partner[u] not in result.candidates_at(u)]
    stories = [result.explain(u, run.partner[u]) for u in missed[:30]]
    for explanation in [*stories, result.explain(len(run.cascade) - 1)]:
        assert explanation.criterion is None
        assert "switched off" not in explanation.sentence
        check_views(result, explanation)
    misses = [explanation.nearest_miss for explanation in stories if explanation.nearest_miss]
    assert misses
    assert all(miss.log_ratio <= miss.log_threshold for miss in misses)


def test_a_parents_match_elsewhere_is_not_called_no_match(result):
    u = next(u for u in range(1, result.attempted) if result.match[result.cascade.parent[u]] >= 0)
    near = result.network.neighbours(result.match[result.cascade.parent[u]])
    far = np.setdiff1d(np.flatnonzero(result.network.degree == 1), near)[0]
    assert result.explain(u, far).sentence.startswith("Its parent's match is not a neighbour")


@pytest.mark.slow
def test_published_evidence_is_the_ratio_of_the_bfs_trees(run):
    result = align(run.cascade, run.network, 2.5, 0.99, 0.97, method="published", l=4, d_max=3)
    u = int(run.cascade.child_count[:8].argmax())
    explanation = result.explain(u, int(run.partner[u]))
    v = int(explanation.network_view.vertex[0])
    assert explanation.tests
    for test in explanation.tests:
        trees = (
            reference_implementation.extract_subtree(run.cascade, test.u, 3),
            reference_implementation.build_bfs_tree(run.network, test.v, v, 3),
        )
        assert test.log_ratio == pytest.approx(
            reference_implementation.compute_log_ratio(*trees, 2.5, 0.99, 0.97, 3)
        )


def test_replaying_the_events_rebuilds_the_sets(result):
    sets = {u: {} for u in range(result.attempted)}
    for event in result.events():
        if event.criterion == 4:
            assert sets[result.cascade.parent[event.u]]
        elif event.criterion > 1:
            assert any(sets[child] for child in result.cascade.children(event.u))
        sets[event.u] |= dict.fromkeys(event.candidates.tolist(), event.criterion)
    assert sets == reference_implementation.get_recorded_criteria(result)


def test_the_table_names_criterion_and_pass(result):
    frame = pickle.loads(pickle.dumps(result)).to_frame()
    assert frame["candidates"].sum() == len(result.candidate)
    for row in frame[frame["candidates"] == 1].to_dict("records"):
        assert row["reason"] == f"Criterion {row['criterion']}, {row['pass']} pass"
    assert np.array_equal(frame["criterion"].isna(), frame["candidates"] == 0)
    with pytest.raises(InputError, match="u must be"):
        result.explain(len(frame))
