"""The lesson's HTML file, in Chromium on a phone, with no network."""

import json
import re
from dataclasses import replace
from io import BytesIO

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from diffalign import align, theory
from diffalign.cli import main
from diffalign.experiments import scrub
from diffalign.experiments.trials import Setting, generate_draws
from diffalign.teaching import lesson, lesson_runs, puzzles, release_round
from tests.support.puzzles import assign_case, expect_scores

SETTING = Setting(n=300, lam=2.2, s=0.97, q=0.93, l=6, d_max=7)
SEED = 4
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module", autouse=True)
def reduced_lesson():
    """Use few slider stops, puzzles and release options, to keep the build fast."""
    slider_values = {"n": (100, 500), "lam": (0.5, 3), "s": (0.3, 1), "q": (0.05, 1), "l": (1, 7)}
    with pytest.MonkeyPatch.context() as patch:
        for name, values in (slider_values | {"d_max": (0, 12)}).items():
            patch.setitem(scrub.SCRUB_VALUES, name, values)
        patch.setattr(lesson_runs, "CLASS_COUNTS", (1, 32))
        patch.setattr(lesson, "MAX_TEST_DEPTH", 2)
        patch.setattr(puzzles, "PUZZLES_PER_LEVEL", 1)
        patch.setitem(release_round.CHOICES, "Ages", {"none": None, "exact": 1})
        patch.setitem(release_round.CHOICES, "Dates", {"the day": 1})
        patch.setitem(release_round.CHOICES, "Links", {"none": 0, "all": 1})
        yield


@pytest.fixture(scope="module")
def lesson_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("class") / "lesson.html"
    flags = [
        f"--{name.replace('_', '-')}={getattr(SETTING, name)}"
        for name in lesson_runs.SLIDER_PARAMETERS
    ]
    assert main(["lesson", "-o", str(path), f"--seed={SEED}", *flags]) == 0
    return path


@pytest.fixture(scope="module")
def page(browser, lesson_path):
    context = browser.new_context(offline=True, **PHONE)
    page, errors = context.new_page(), []
    page.on("pageerror", errors.append)
    page.on(
        "request", lambda request: request.url == lesson_path.as_uri() or errors.append(request.url)
    )
    page.goto(lesson_path.as_uri())
    expect(page.locator(".deck:not([data-shown])")).to_have_count(0)
    yield page
    context.close()
    assert errors == []


def compute_score(setting):
    *_, run = generate_draws(setting, SEED)
    return align(run.cascade, run.network, **setting.options).score(run.truth)


def expect_run(deck, score):
    expect(deck.locator(".caption.shown")).to_contain_text(
        f"{score.correct} correct, {score.wrong} wrong and {score.missing} missing"
    )
    expect(deck.locator(".figure")).to_contain_text(f"correct ({score.correct})")
    expect(deck.locator(".figure")).to_contain_text(f"missing ({score.missing})")


def test_sections_are_in_order_and_fit_a_phone(page, lesson_path):
    assert lesson_path.stat().st_size < 15e6
    topics = ["puzzle", "model", "tree test", "two passes", "pd", "fail", "attributes", "release"]
    expect(page.locator("h2")).to_contain_text([*topics, "Exercises"])
    assert page.locator(".figure").count() >= 9
    expect(page.locator(".figure:not(:has(.trace))")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    expect(page.locator(".exercises > li")).to_have_count(13)
    expect(page.locator(".answer")).to_have_count(0)


@pytest.mark.parametrize("name", lesson_runs.SLIDER_PARAMETERS)
def test_each_slider_starts_at_the_setting_and_shows_its_runs(page, name):
    deck, index = page.locator("#parameters"), lesson_runs.SLIDER_PARAMETERS.index(name)
    expect(deck.locator("output").nth(index)).to_have_text(str(getattr(SETTING, name)))
    deck.get_by_role("slider").nth(index).press("End")
    changed = replace(SETTING, **{name: scrub.list_scrub_values(SETTING, name)[-1]})
    expect(deck.locator("output")).to_have_text(
        [str(getattr(changed, each)) for each in lesson_runs.SLIDER_PARAMETERS]
    )
    (step,) = scrub.scrub(SETTING, name, SEED, values=[getattr(changed, name)]).steps
    expect_run(deck, step.score)


def test_published_and_class_decks_use_the_same_cascade(page):
    published = replace(SETTING, method="published", l=theory.paper_l(SETTING.n))
    expect_run(page.locator("#published"), compute_score(published))
    page.locator("#classes-1").get_by_role("button", name="next").tap()
    expect_run(
        page.locator("#classes-1"), compute_score(replace(SETTING, method="posterior", classes=32))
    )


def test_a_tap_steps_through_the_matches(page):
    deck = page.locator("#passes")
    expect(deck.locator(".caption.shown")).to_contain_text("Upward pass, Criterion 1")
    deck.get_by_role("slider").press("End")
    deck.get_by_role("button", name="Previous").tap()
    slide = deck.get_by_role("slider").evaluate("s => JSON.parse(s.dataset.stops)[s.value][1]")
    expect(deck).to_have_attribute("data-shown", str(slide))
    expect(deck.locator(".caption.shown")).to_contain_text("Downward pass, Criterion 4")
    case = re.search(r"Case (\d+)", deck.locator(".caption.shown").inner_text())[1]
    expect(deck.locator(".figure").last).to_contain_text(f"cascade: {case}")


def test_accessible_names_contain_no_markup(page):
    labels = page.locator("[aria-label]").evaluate_all("all => all.map(each => each.ariaLabel)")
    assert any(label.startswith("Next") and label.endswith("λ") for label in labels)
    assert [label for label in labels if "<" in label] == []


@pytest.mark.parametrize("level_index", range(len(puzzles.LEVELS)))
def test_the_puzzle_is_solved_by_touch(page, level_index):
    level = json.loads(page.locator("#puzzle script").text_content())[level_index]
    puzzle, board = level["puzzles"][0], page.locator("#puzzle")
    board.get_by_role("button", name=level["name"], exact=True).tap()
    for case in puzzle["cases"]:
        assign_case(board, case["name"], puzzle["people"][case["truth"]]["name"])
    expect(board.locator(".cases line.absent")).to_have_count(level["missingEdgeCount"])
    board.get_by_role("button", name="Check my answer").tap()
    expect_scores(board, puzzle, len(puzzle["cases"]))
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


def test_the_puzzle_explains_a_mistake_and_allows_one_case_per_person(page):
    puzzle = json.loads(page.locator("#puzzle script").text_content())[0]["puzzles"][0]
    board, source = page.locator("#puzzle"), puzzle["cases"][0]
    person = next(each for each in puzzle["people"] if each["group"] != source["group"])
    board.get_by_role("button", name="Easy").tap()
    for case_name in "BA":
        assign_case(board, case_name, person["name"])
    board.get_by_role("button", name="Check my answer").tap()
    expect_scores(board, puzzle, 0)
    first_row, second_row = (board.locator("tr").nth(index) for index in (1, 2))
    expect(first_row).to_contain_text(re.compile(rf"A is \w+, and {person['name']} is \w+\."))
    expect(second_row).to_contain_text("no guess")


def test_withholding_data_changes_the_rows_and_who_is_identified(page):
    form, counts = page.locator("#release"), []
    for ages, links, header in [
        ("exact", "all", ["case", "age", "onset", "sex", "infected by"]),
        ("none", "none", ["case", "onset", "sex"]),
    ]:
        form.get_by_role("group", name="Ages").get_by_label(ages).tap()
        form.get_by_role("group", name="Links").get_by_label(links).tap()
        expect(form.locator("th")).to_have_text(header)
        counts.append(int(form.locator(".count").inner_text().split()[0]))
        expect(form.locator("circle.identified")).to_have_count(counts[-1])
        expect(form.locator("li")).to_have_count(counts[-1])
        misses_goal = counts[-1] > release_round.MAX_IDENTIFIED
        expect(form.locator(".goal")).to_contain_text("miss the" if misses_goal else "and meet the")
    assert counts[0] > release_round.CASE_COUNT / 2 > counts[1]


@pytest.mark.parametrize(
    ("index", "correct", "wrong"),
    [
        (0, ["125", " 125.0 "], ["126", "12.5"]),
        (2, ["2.16", "2,16", "2.2"], ["2", "2.4", "216"]),
        (3, ["0.729", ".73", "73 %"], ["0.7", "72.9"]),
        (4, ["1/3", "0.33"], ["3", "1/2"]),
        (7, ["300", "3e2"], ["6,000"]),
    ],
)
def test_a_typed_answer_is_checked(page, index, correct, wrong):
    form = page.locator(".question").nth(index)
    for answers, feedback in [(correct, "Correct"), (wrong, "Not yet"), (["", "1/0"], "Type a")]:
        for answer in answers:
            form.locator("input").fill(answer)
            form.locator("input").press("Enter")
            expect(form.locator("output")).to_contain_text(feedback)


def test_the_exercises_print_alone_without_controls(page):
    page.evaluate("window.print = () => {}")
    page.get_by_role("button", name="Print the exercises").tap()
    sheets = [sheet.extract_text() for sheet in PdfReader(BytesIO(page.pdf())).pages]
    assert "Hiding in a crowd" in sheets[0]
    assert "Write an aligner" in sheets[-1]
    assert not re.search("Check|Correct|The puzzle", "".join(sheets))


@pytest.mark.slow
def test_adjusted_settings_are_stated(monkeypatch):
    monkeypatch.setitem(release_round.CHOICES, "Dates", {"none": None})
    setting = Setting(n=1_000_000, lam=0.8, s=1, q=0.5, method="posterior", delay=0.5)
    html = lesson.lesson_page(setting).decode()
    text = " ".join(re.sub(r"<script.*?</script>|<[^>]*>", "", html, flags=re.DOTALL).split())
    for sentence in (
        "n was lowered from 1,000,000 to",
        "Expect small cascades",
        "The theorem promises nothing here, as λsq = 0.4 is not above 1",
        "beyond the paper’s model (delay = 0.5)",
        "posterior has no l",
    ):
        assert sentence in text
    assert not re.search(r"\b(nan|inf|None)\b", text)


@pytest.mark.parametrize("mean", [1.5, 2.2, 9])
def test_required_digits_match_a_linear_search(mean):
    def exceeds_n(digits):
        log_n = digits * 2.302585
        return mean ** (int(log_n**0.5) - 1) / log_n > log_n

    first = next(digits for digits in range(2, 2000) if exceeds_n(digits))
    assert lesson.estimate_required_digits(mean) == pytest.approx(first, abs=1)


def test_invalid_arguments_leave_the_file_unchanged(tmp_path, capsys):
    lesson_path, before = tmp_path / "lesson.html", b"An earlier lesson."
    lesson_path.write_bytes(before)
    for arguments, cause in [
        (["-o", str(lesson_path)], "--force"),
        (["-o", str(lesson_path), "--answers", str(lesson_path), "--force"], "different files"),
        (["-o", str(lesson_path), "--force", "--s", "2"], "s must be at most 1"),
    ]:
        assert main(["lesson", *arguments]) == 2
        assert cause in capsys.readouterr().err
    assert lesson_path.read_bytes() == before
