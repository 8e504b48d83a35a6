"""The tests that passed, which is all that the criteria need to know of the ratios."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from diffalign.compute.ragged import compute_offsets


class Evidence(NamedTuple):
    """The tests of cascade position u are `begin[u]` to `end[u] − 1` of `edge` and `log_ratio`.

    Directed edge v→w stands for the tree rooted at w in the network without v. Vertices whose
    subtrees have the same shape share their tests. Tests that are left out have failed.
    """

    begin: np.ndarray
    end: np.ndarray
    edge: np.ndarray
    log_ratio: np.ndarray


class RatioTests(NamedTuple):
    """Some tests, in any order: the shape or vertex tested, the directed edge, and log L."""

    tested: np.ndarray
    edge: np.ndarray
    log_ratio: np.ndarray

    def where(self, selection: np.ndarray) -> RatioTests:
        return RatioTests(self.tested[selection], self.edge[selection], self.log_ratio[selection])


def concatenate_tests(parts: Iterable[RatioTests]) -> RatioTests:
    empty = RatioTests(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    columns = zip(empty, *parts, strict=True)
    return RatioTests(*(np.concatenate(c, dtype=c[0].dtype, casting="same_kind") for c in columns))


def build_evidence(parts: Iterable[RatioTests], tested: np.ndarray) -> Evidence:
    """Return the evidence in which cascade position u has the tests of `tested[u]`."""
    tests = concatenate_tests(parts)
    start = compute_offsets(np.bincount(tests.tested, minlength=tested.max(initial=0) + 1))
    order = np.argsort(tests.tested, kind="stable")
    return Evidence(start[tested], start[tested + 1], tests.edge[order], tests.log_ratio[order])
