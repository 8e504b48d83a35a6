"""`worked_ratio`, against `log_likelihood_ratio` and against its own printed arithmetic."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from streamlit.testing.v1 import AppTest

from diffalign import InputError, LimitError, log_likelihood_ratio, worked_ratio
from diffalign.teaching.worked import EXAMPLES

trees = st.recursive(st.just([]), lambda subtrees: st.lists(subtrees, max_size=4), max_leaves=9)
probabilities = st.sampled_from([0.3, 0.7, 0.98, 1.0])
POWERS = str.maketrans({"×": "*", **{mark: f"**{k}" for k, mark in enumerate("⁰¹²³⁴⁵")}})


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    trees, trees, st.sampled_from([0.5, 2.5, 7]), probabilities, probabilities, st.integers(0, 4)
)
@pytest.mark.slow
def test_terms_sum_to_the_ratio_and_match_their_text(tree, other, lam, s, q, depth):
    worked = worked_ratio(tree, other, lam, s, q, depth)
    expected = log_likelihood_ratio(tree, other, lam, s, q, depth)
    assert worked.log_value == pytest.approx(expected, abs=1e-4)
    for term, line in zip(worked.terms, str(worked).splitlines(), strict=False):
        arithmetic = line.split(": ")[1].split(" = ")[0]
        assert eval(arithmetic.translate(POWERS)) == pytest.approx(term.value, rel=0.01)


def test_pairings_are_counted_once_each():
    table = worked_ratio([[]] * 3, [[]] * 4, 2, 0.9, 0.9, 1).to_frame()
    assert table["pairings"].tolist() == [math.comb(3, k) * math.perm(4, k) for k in range(4)]


@pytest.mark.parametrize(
    ("tree", "lam", "error"),
    [([[]] * 6, 2, LimitError), ([[]], 5000, LimitError), ([3], 2, InputError)],
)
def test_oversized_or_malformed_input_raises(tree, lam, error):
    with pytest.raises(error):
        worked_ratio(tree, [[]], lam, 0.9, 0.9, 1)


@pytest.mark.parametrize("s", [0.9, 1.0])
@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.slow
def test_the_panel_shows_each_term_and_the_total(example, s):
    script = (
        "from diffalign.ui.tree_test.worked_ratio import show_worked_ratio\n"
        f"show_worked_ratio(2.5, {s}, 0.8, {example!r})"
    )
    page = AppTest.from_string(script, default_timeout=120).run()
    assert not page.exception
    text = "\n".join(each.value for each in page.markdown)
    tree, other, depth = EXAMPLES[example]
    assert f"**{math.exp(log_likelihood_ratio(tree, other, 2.5, s, 0.8, depth)):.4g}**" in text
    assert "| 2 | " in text
    assert "inf" not in text


@pytest.mark.parametrize(
    ("tree", "other", "q", "expected"),
    [
        ([[], []], [[], [], []], 1, "no network child"),
        ([[[]]], [[[], []]], 1, "no network child"),
        ([[], [], []], [[], []], 1, "no cascade child"),
        ([[[], []]], [[[]], [[]]], 0.8, "no cascade child"),
    ],
)
def test_a_zero_ratio_names_the_side_with_an_unpaired_child(tree, other, q, expected):
    worked = worked_ratio(tree, other, lam=2.5, s=1, q=q, depth=2)
    assert worked.value == 0
    assert expected in worked.interpretation
