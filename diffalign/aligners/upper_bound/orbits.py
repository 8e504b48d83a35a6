"""The automorphism orbits of a cascade: the cases that its shape and attributes cannot separate."""

import numpy as np
lazy import pandas as pd

from diffalign.model.cascade import Cascade


def find_orbits(cascade: Cascade) -> np.ndarray:
    """Group the cases that a symmetry of the cascade exchanges.

    A symmetry keeps every parent link and every attribute. A method that ignores labels and the
    order of siblings is right about each case of an orbit of k with probability at most 1/k.

    Parameters
    ----------
    cascade : Cascade
        A tree or a forest.

    Returns
    -------
    numpy.ndarray
        The orbit of each position, numbered from 0 in order of first appearance.

    Examples
    --------
    >>> find_orbits(Cascade.from_parents([-1, 0, 0, 0, 1], "abcde")).tolist()
    [0, 1, 2, 2, 3]
    """
    columns = [pd.factorize(column)[0].tolist() for column in cascade.attributes.values()]
    child_start = cascade.child_start.tolist()
    # Aho, Hopcroft and Ullman's canonical form: equal numbers mean isomorphic subtrees.
    subtree_numbers: dict[tuple[int, ...], int] = {}
    subtree = [0] * len(cascade)
    for u in reversed(range(len(cascade))):
        children = sorted(subtree[child_start[u] : child_start[u + 1]])
        key = (*(column[u] for column in columns), *children)
        subtree[u] = subtree_numbers.setdefault(key, len(subtree_numbers))

    orbit_numbers: dict[tuple[int, int], int] = {}
    orbit: list[int] = []
    for parent, number in zip(cascade.parent.tolist(), subtree, strict=True):
        parent_orbit = orbit[parent] if parent >= 0 else -1
        orbit.append(orbit_numbers.setdefault((parent_orbit, number), len(orbit_numbers)))
    return np.array(orbit, dtype=np.int64)
