"""Pairs of Poisson Galton–Watson trees: the model under which the paper's tree test is exact."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from diffalign.model.cascade import Cascade
from diffalign.model.simulation import Seed, as_generator
from diffalign.options import check_model
from diffalign.validation import LimitError, check_count

MAX_TREE_VERTICES = 20_000_000
MAX_DEPTH = 1000


@dataclass(frozen=True, eq=False)
class TreePairs:
    """Two forests, in which root k of `tree` is paired with root k of `other`.

    `tree` stands for the cascade, with Poisson(λq) children, and `other` for the network, with
    Poisson(λ). `partner` holds the position in `other` of each vertex of `tree` that is in the
    intersection tree, and −1 for the rest. Independent pairs have no intersection tree.
    """

    tree: Cascade
    other: Cascade
    partner: np.ndarray

    def __len__(self) -> int:
        return self.tree.root_count

    @property
    def shared(self) -> np.ndarray:
        """Which vertices of `tree` are in the intersection tree."""
        return self.partner >= 0

    @property
    def other_shared(self) -> np.ndarray:
        """Which vertices of `other` are in the intersection tree."""
        return np.bincount(self.partner[self.shared], minlength=len(self.other)) > 0

    def __iter__(self) -> Iterator[TreePairs]:
        """Yield each pair as its private_parents `TreePairs`."""
        for (tree, tree_positions), (other, other_positions) in zip(
            _split_forest(self.tree), _split_forest(self.other), strict=True
        ):
            partner = self.partner[tree_positions]
            yield TreePairs(
                tree, other, np.where(partner < 0, -1, np.searchsorted(other_positions, partner))
            )


def compute_expected_size(mean: float, depth: int) -> float:
    """Return the mean number of vertices of a Poisson(`mean`) tree down to `depth`."""
    with np.errstate(over="ignore"):
        return float((np.float64(mean) ** np.arange(depth + 1)).sum())


def draw_pairs(
    lam: float,
    s: float,
    q: float,
    depth: int,
    count: int = 1,
    *,
    correlated: bool = True,
    rng: Seed = None,
) -> TreePairs:
    """Draw `count` pairs from the paper's P, or its Q, with parameters (λ/s, qs, s).

    The cost is linear in the vertices. Siblings are shuffled, so their order leaks nothing.

    Parameters
    ----------
    lam, s, q : float
        The model's parameters.
    depth : int
        The depth at which the trees are cut.
    count : int
        The number of pairs.
    correlated : bool
        Draw from P if true, and independent trees from Q if false.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    TreePairs

    Raises
    ------
    LimitError
        If the expected number of vertices exceeds `MAX_TREE_VERTICES`.

    Examples
    --------
    >>> pairs = draw_pairs(lam=3, s=1, q=1, depth=2, count=5, rng=0)
    >>> len(pairs), len(pairs.tree) == len(pairs.other) == int(pairs.shared.sum())
    (5, True)
    """
    lam, s, q = check_model(lam, s, q)
    depth, count = check_count("depth", depth, 0, MAX_DEPTH), check_count("count", count, 1)
    size = count * (compute_expected_size(lam * q, depth) + compute_expected_size(lam, depth))
    if size > MAX_TREE_VERTICES:
        raise LimitError(
            f"These trees would have about {size:.2g} vertices, and the limit is "
            f"{MAX_TREE_VERTICES:,}. Lower the depth, the count or lam."
        )
    generator = as_generator(rng)
    shared_mean = lam * s * q
    # For each level of the intersection tree, the parent of each vertex within the previous level.
    skeleton = []
    width = shared_root_count = count if correlated else 0
    for _ in range(depth):
        skeleton.append(np.repeat(np.arange(width), generator.poisson(shared_mean, width)))
        width = len(skeleton[-1])
    tree, tree_positions = _grow_forest(
        skeleton, count, shared_root_count, lam * q, shared_mean, generator
    )
    other, other_positions = _grow_forest(
        skeleton, count, shared_root_count, lam, shared_mean, generator
    )
    partner = np.full(len(tree), -1, dtype=np.int32)
    partner[tree_positions] = other_positions
    return TreePairs(tree, other, partner)


def _grow_forest(
    skeleton: list[np.ndarray],
    root_count: int,
    shared_root_count: int,
    mean: float,
    shared_mean: float,
    rng: np.random.Generator,
) -> tuple[Cascade, np.ndarray]:
    """Add children until each vertex has Poisson(`mean`). Also return `skeleton`'s positions."""
    parents, skeleton_positions = [np.full(root_count, -1)], [np.arange(shared_root_count)]
    begin = 0
    for links in skeleton:
        width, shared_parents = len(parents[-1]), skeleton_positions[-1] - begin
        private_mean = np.full(width, mean)
        private_mean[shared_parents] = max(mean - shared_mean, 0)
        private_parents = np.repeat(np.arange(width), rng.poisson(private_mean))
        parent = np.concatenate([shared_parents[links], private_parents])
        order = np.argsort(parent + rng.random(len(parent)) / 2, kind="stable")
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order))
        parents.append(begin + parent[order])
        begin += width
        skeleton_positions.append(begin + rank[: len(links)])
    forest = np.concatenate(parents).astype(np.int32)
    return Cascade(forest, range(len(forest))), np.concatenate(skeleton_positions)


def _split_forest(forest: Cascade) -> Iterator[tuple[Cascade, np.ndarray]]:
    """Yield each tree of `forest`, with its vertices' positions in the forest."""
    level_bounds = [np.arange(forest.root_count + 1)]
    for _ in range(forest.height):
        level_bounds.append(forest.child_start[level_bounds[-1]])
    bounds = np.array(level_bounds).T.tolist()
    for begins, ends in pairwise(bounds):
        positions = np.concatenate(list(map(np.arange, begins, ends, strict=True)))
        parent = np.searchsorted(positions, forest.parent[positions]).astype(np.int32)
        parent[0] = -1
        yield Cascade(parent, range(len(parent))), positions
