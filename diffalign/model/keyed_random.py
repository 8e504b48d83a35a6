"""Counter-based random numbers, which are looked up by key instead of drawn in sequence.

An edge or a vertex keeps its numbers whatever else is drawn, so one seed gives nearly the same run
at nearby parameters.
"""

from dataclasses import dataclass
from hashlib import blake2b
from itertools import count
from typing import Any

import numpy as np

SPLITMIX64_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


def mix_splitmix64(state: Any) -> Any:
    """Apply the finalizer of Steele, Lea and Flood's SplitMix64 to a uint64 scalar or array.

    Output i of the generator is this function of `seed + i * SPLITMIX64_INCREMENT`. Numba can
    compile it.
    """
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@dataclass(frozen=True)
class KeyedRandom:
    """A stream of independent uniform numbers. `random / "name"` is an independent substream."""

    seed: int

    def __truediv__(self, name: str | int) -> KeyedRandom:
        digest = blake2b(f"{self.seed}/{name}".encode(), digest_size=8).digest()
        return KeyedRandom(int.from_bytes(digest, "little"))

    def uniform(self, keys: np.ndarray) -> np.ndarray:
        """Return a number in the open interval (0, 1) for each key: that output of SplitMix64."""
        state = keys.astype(np.uint64) * SPLITMIX64_INCREMENT + np.uint64(self.seed)
        mantissa = mix_splitmix64(state) >> np.uint64(12)
        return (mantissa.view(np.int64) + 0.5) * 2.0**-52

    def integers(self, keys: np.ndarray, bound: int | np.ndarray) -> np.ndarray:
        """Return a uniform integer in [0, `bound`) for each key."""
        return (self.uniform(keys) * bound).astype(np.int64)

    def consistent_integers(self, keys: np.ndarray, bound: float) -> np.ndarray:
        """Return the floor of a uniform number in [0, `bound`) for each key.

        This is jump consistent hashing: when `bound` grows, a value changes only to a new integer.
        """
        bucket = np.zeros(len(keys), dtype=np.int64)
        active = np.arange(len(keys))
        for jump in count():
            target = (bucket[active] + 1) / (self / jump).uniform(keys[active])
            active = active[target < bound]
            if not len(active):
                break
            bucket[active] = target[target < bound]
        return bucket

    def permutation(self, n: int) -> np.ndarray:
        """Return a uniform permutation of 0 … n − 1. Adding an item moves at most one other.

        This is the inside-out Fisher–Yates shuffle, vectorized: step i puts item i in a random slot
        up to i, and moves that slot's item to slot i.
        """
        steps = np.arange(n)
        slot, step = np.divmod(np.sort(self.integers(steps, steps + 1) * n + steps), n)
        is_revisit = np.diff(slot, prepend=-1) == 0
        # Step i moves the item left by the previous visit, or else the one first moved to the slot.
        origin, moved = steps.copy(), steps.copy()
        origin[step[~is_revisit]] = slot[~is_revisit]
        moved[step[is_revisit]] = step[np.flatnonzero(is_revisit) - 1]
        order = moved[find_fixed_points(origin)]
        is_last_visit = np.append(~is_revisit[1:], True)
        order[slot[is_last_visit]] = step[is_last_visit]
        return order


def find_fixed_points(successor: np.ndarray) -> np.ndarray:
    """Return the fixed point that each index reaches by following `successor` (pointer jumping)."""
    ends = successor.copy()
    active = np.flatnonzero(ends[ends] != ends)
    while len(active):
        ends[active] = reached = ends[ends[active]]
        active = active[ends[reached] != reached]
    return ends


def compute_pair_keys(edges: np.ndarray) -> np.ndarray:
    """Return a key for each pair of vertices, which depends neither on its direction nor on n."""
    a, b = edges.T
    high = np.maximum(a, b).astype(np.int64)
    return high * (high - 1) // 2 + np.minimum(a, b)
