"""Diagnose a run with few matches, from causes in the data that affect every method.

A result's notes and the dashboard's verdict both use this, and add their own remedy.
"""

from typing import NamedTuple

from diffalign import theory
from diffalign.aligners.problem import Problem

MIN_TREE_SIZE, MAX_STAR_HEIGHT = 60, 2


class Obstacle(NamedTuple):
    """`cause` is a clause that can follow "because". Raising `options_to_raise` would help."""

    cause: str
    options_to_raise: tuple[str, ...]

    @property
    def sentence(self) -> str:
        """`cause` as a sentence."""
        return f"{self.cause[0].upper()}{self.cause[1:]}."


def find_obstacle(problem: Problem) -> Obstacle | None:
    """Return the simplest reason why the cascade's shape cannot identify its cases, if any."""
    cascade = problem.cascade
    growth, similarity, _ = theory.conditions(problem.lam, problem.s, problem.q)
    if len(cascade) < MIN_TREE_SIZE * cascade.root_count:
        trees = "the cascade is" if cascade.root_count == 1 else "the cascade's trees are"
        return Obstacle(f"{trees} too small, and so few vertices fit in many places", ("n", "q"))
    if cascade.height <= MAX_STAR_HEIGHT:
        return Obstacle(
            "the cascade is too star-like, and vertices of one shape cannot be told apart", ("n",)
        )
    if not similarity.holds:
        return Obstacle(
            "the cascade and the network are too unlike for any tree test "
            f"(qs² = {similarity.value:.2f}, below Otter's {theory.OTTER:.3f})",
            ("s", "q"),
        )
    if not growth.holds:
        return Obstacle(
            f"the part that cascade and network share dies out (λsq = {growth.value:.2f})",
            ("lam", "s", "q"),
        )
    return None
