"""The Puzzle page, in Chromium."""

from playwright.sync_api import expect

from diffalign.teaching.puzzles import build_puzzle_levels
from tests.support.browser import expect_rerun
from tests.support.puzzles import expect_scores, locate_vertex


def test_the_puzzle_is_solved_by_keyboard_and_reset_by_a_new_draw(open_page, monkeypatch):
    monkeypatch.setattr("diffalign.teaching.puzzles.PUZZLES_PER_LEVEL", 1)
    puzzle = build_puzzle_levels(seed=3)[0]["puzzles"][0]
    names = sorted(person["name"] for person in puzzle["people"])
    page = open_page("puzzle", seed=3)
    board = page.locator(".puzzle")
    locate_vertex(board, "Ada").focus()
    for key, name in [("Right", "Ben"), ("Down", "Eva"), ("Left", "Dev"), ("Up", "Ada")]:
        page.keyboard.press(f"Arrow{key}")
        expect(locate_vertex(board, name)).to_be_focused()

    focus_index = 0
    for case in puzzle["cases"]:
        expect(board.get_by_role("status")).to_contain_text(f"Who is {case['name']}?")
        target_index = names.index(puzzle["people"][case["truth"]]["name"])
        for _ in range(abs(target_index - focus_index)):
            page.keyboard.press("Tab" if target_index > focus_index else "Shift+Tab")
        page.keyboard.press("Enter")
        focus_index = target_index
    board.get_by_role("button", name="Check my answer").press("Space")
    expect_scores(board, puzzle, len(puzzle["cases"]))

    with expect_rerun(page):
        page.get_by_role("button", name="New draw").click()
    expect(board.get_by_role("status")).to_contain_text("Who is A?")
    expect(board.locator(".scores")).to_have_count(0)
