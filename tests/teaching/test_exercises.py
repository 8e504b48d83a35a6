"""The answers agree with the formulas that they print, and the printed code runs."""

import html
import math
import re

import pytest

from diffalign import log_likelihood_ratio
from diffalign.cli import main
from diffalign.teaching import answers

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def computed():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(answers.GIVEN, "runs", 2)
        yield answers.compute_answers()


@pytest.fixture(scope="module")
def page(computed, tmp_path_factory):
    directory = tmp_path_factory.mktemp("teacher")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setattr(answers, "compute_answers", lambda: computed)
        assert main(["lesson", "--answers", "answers.html"]) == 0
    (written,) = directory.iterdir()
    return written.read_text(encoding="utf-8")


def test_every_exercise_has_an_answer_with_the_librarys_numbers(page):
    assert page.count("<li>") == page.count('class="answer"') == 13
    for tree, depth in (([[], []], 1), ([[[], []], []], 2)):
        assert f"{math.exp(log_likelihood_ratio(tree, tree, 3, 0.9, 0.8, depth)):.4g}" in page


def test_the_printed_formulas_give_the_librarys_p_0_and_p_1(computed):
    climb = computed["climb"]
    m, y = climb["passing"], climb["matched"]
    z = m - y
    expected = [1 - math.exp(-m) * (1 + m + m**2 / 2), 1 - math.exp(-m) * (1 + z + z**2 / 2 + y)]
    assert expected == pytest.approx(climb["p"])


def test_the_claims_in_the_answers_hold(computed):
    chance, collapse = computed["chance"], computed["collapse"]
    assert chance["mean"] == pytest.approx(1, abs=1e-4)
    assert 1 / chance["tests"] < chance["passing"] < 1 / 20
    assert answers.compute_expected_values()["min_s"] < 0.7
    assert collapse["shares"][0.7] < 0.01 < 0.1 < collapse["shares"][1]
    shares = {(row["s"], row["method"]): row["shares"] for row in computed["aligner"]["rows"]}
    correct, _, wrong = shares[1, "eliminate_candidates"]
    assert wrong == 0
    assert correct > 0.5 > shares[0.95, "eliminate_candidates"][0]


def test_a_student_can_paste_the_starter_and_the_model_aligner(page, capsys):
    *_, starter, model = map(html.unescape, re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL))
    exec(starter, {})
    assert "Score(0 correct" in capsys.readouterr().out
    exec(model + starter.replace("method=match_cases", "method=eliminate_candidates"), {})
    assert re.search(r"Score\([1-9]\d* correct.* 0 wrong", capsys.readouterr().out)


def test_the_class_plan_covers_fifty_minutes_without_a_gap(page):
    intervals = [tuple(map(int, ends)) for ends in re.findall(r"<tr><td>(\d+)–(\d+)", page)]
    starts, ends = zip(*intervals, strict=True)
    assert (*starts, 50) == (0, *ends)
