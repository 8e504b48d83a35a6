import numpy as np
import pytest

from diffalign import LimitError
from diffalign.model.galton_watson import draw_pairs
from diffalign.theory import extinction_probability

LAM, S, Q = 3, 0.7, 0.8


@pytest.mark.parametrize("correlated", [True, False])
def test_children_have_the_papers_means_and_covariance(correlated):
    pairs = draw_pairs(LAM, S, Q, 2, 20_000, correlated=correlated, rng=0)
    for forest, mean in ((pairs.tree, LAM * Q), (pairs.other, LAM)):
        children = forest.child_count[forest.depth < 2]
        assert (children.mean(), children.var()) == pytest.approx((mean, mean), rel=0.03)
        assert forest.height == 2
    covariance = np.cov(pairs.tree.child_count[:20_000], pairs.other.child_count[:20_000])[0, 1]
    assert covariance == pytest.approx(LAM * S * Q * correlated, abs=0.08)
    assert pairs.shared.any() == correlated


def test_intersection_tree_is_common_to_both_and_dies_out_as_theory_says():
    pairs = draw_pairs(LAM, S, Q, 3, 3000, rng=1)
    below = np.flatnonzero(pairs.shared)[3000:]
    assert (
        pairs.partner[pairs.tree.parent[below]] == pairs.other.parent[pairs.partner[below]]
    ).all()
    assert pairs.other_shared.sum() == pairs.shared.sum()
    died = [pair.tree.depth[pair.shared].max() < 3 for pair in pairs]
    assert np.mean(died) == pytest.approx(extinction_probability(LAM * S * Q, 3), abs=0.03)


def test_sibling_order_does_not_reveal_the_intersection_tree():
    pairs = draw_pairs(LAM, S, Q, 1, 20_000, rng=2)
    first = pairs.other.child_start[:20_000][pairs.other.child_count[:20_000] > 0]
    assert pairs.other_shared[first].mean() == pytest.approx(S * Q, abs=0.02)


def test_splitting_keeps_every_vertex_and_partner():
    pairs = draw_pairs(LAM, S, Q, 3, 30, rng=3)
    singles = list(pairs)
    assert [len(pair.other) for pair in singles] == pairs.other.subtree_size[:30].tolist()
    assert sum(pair.shared.sum() for pair in singles) == pairs.shared.sum()
    for pair in singles:
        below = np.flatnonzero(pair.shared)[1:]
        assert (
            pair.partner[pair.tree.parent[below]] == pair.other.parent[pair.partner[below]]
        ).all()


def test_trees_too_large_are_refused():
    with pytest.raises(LimitError, match="Lower the depth"):
        draw_pairs(10, 1, 1, 900)
