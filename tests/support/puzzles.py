"""Playwright helpers for the puzzle, in the lesson and on the dashboard."""

import re

from playwright.sync_api import expect


def locate_vertex(board, name):
    return board.get_by_role("button", name=re.compile(f"^{name},"))


def assign_case(board, case_name, person_name):
    locate_vertex(board, case_name).tap()
    locate_vertex(board, person_name).tap()


def expect_scores(board, puzzle, user_score):
    cases = puzzle["cases"]
    algorithm_score = sum(case["guess"] == case["truth"] for case in cases)
    expect(board.locator(".scores > span")).to_have_text(
        [f"You: {user_score} of {len(cases)}", f"The algorithm: {algorithm_score} of {len(cases)}"]
    )
