"""The paper's likelihood ratio of two trees, equation (91), with no approximation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from diffalign.aligners.ratio.shape_tables import (
    PsiFactors,
    build_ratio_table,
    compute_parent_log_ratios,
    estimate_sum_steps,
    estimate_table_steps,
    list_child_pairs,
)
from diffalign.aligners.ratio.shapes import Shapes, count_children_by_level, find_distinct_shapes
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.compute.ragged import compute_offsets, split_by_work
from diffalign.compute.threads import get_default_thread_count, run_jobs
from diffalign.model.cascade import Cascade, as_cascade
from diffalign.options import check_model
from diffalign.validation import InputError, LimitError, check_count

MAX_STEPS = 2e12
MAX_TABLE_ENTRIES = 3e7
MAX_LISTED_PAIRS = 1e8
MAX_NESTED_VERTICES = 5_000_000
# What it costs to list one pair of subtrees, in steps of the kernel.
STEPS_PER_LISTED_PAIR = 300
STEPS_PER_JOB = 1e8

Forest = Cascade | Sequence[Cascade]


def log_likelihood_ratio(
    tree: Any, other: Any, lam: float, s: float, q: float, depth: int
) -> float:
    """Compute the log likelihood ratio of two trees, both truncated at `depth`.

    This is equation (91) with the parameters (λ/s, qs, s). The cost is one matching sum for each
    pair of distinct shapes at the same depth.

    Parameters
    ----------
    tree, other : nested list, networkx.DiGraph or Cascade
        The cascade's tree and the network's. A nested list holds each vertex's children.
    lam, s, q : float
        The model's parameters.
    depth : int
        The number of levels below the roots to compare.

    Returns
    -------
    float
        log L. It is −inf where the trees cannot be related, which needs s = 1.

    Raises
    ------
    InputError
        If a parameter is out of range, or an argument is not one tree.
    LimitError
        If the trees have too many distinct subtrees for an exact sum.

    Examples
    --------
    >>> round(log_likelihood_ratio([[], []], [[], [], []], lam=4, s=0.7, q=0.7, depth=1), 6)
    0.286464
    """
    trees = as_tree("tree", tree), as_tree("other", other)
    return float(log_likelihood_ratios(*trees, lam, s, q, depth, threads=1)[0])


def log_likelihood_ratios(
    trees: Forest,
    others: Forest,
    lam: float,
    s: float,
    q: float,
    depth: int,
    *,
    threads: int | None = None,
    progress: Progress = ignore_progress,
) -> np.ndarray:
    """Compute `log_likelihood_ratio` for many pairs of trees.

    Parameters
    ----------
    trees, others : Cascade or sequence of Cascade
        Two forests. Root k of `trees` is paired with root k of `others`.
    lam, s, q : float
        The model's parameters.
    depth : int
        The number of levels below the roots to compare.
    threads : int, optional
        The number of threads.
    progress : callable, optional
        Called with the fraction of the work done. An exception raised in it cancels.

    Returns
    -------
    numpy.ndarray
        log L of each pair.

    Raises
    ------
    InputError
        If a parameter is out of range, or the forests have different numbers of roots.
    LimitError
        If the trees have too many distinct subtrees for an exact sum.
    """
    left, right = as_forest_pair(trees, others)
    roots, weights = np.arange(left.root_count), PsiFactors.from_model(*check_model(lam, s, q))
    depth = check_count("depth", depth)
    return compute_subtree_log_ratios(left, right, roots, roots, weights, depth, threads, progress)


def compute_subtree_log_ratios(
    left: Cascade,
    right: Cascade,
    u: np.ndarray,
    v: np.ndarray,
    weights: PsiFactors,
    depth: int,
    threads: int | None = None,
    progress: Progress = ignore_progress,
) -> np.ndarray:
    """log L_depth of the subtree at `u[p]` against the subtree at `v[p]`, for each p.

    Near the leaves there are few shapes, and a table holds all their pairs. Nearer the roots, only
    the pairs that are needed are listed.
    """
    if depth == 0 or not len(u):
        return np.zeros(len(u))
    (left_roots, a), (right_roots, b) = (np.unique(x, return_inverse=True) for x in (u, v))
    left_counts = count_children_by_level(left, left_roots, depth)
    right_counts = count_children_by_level(right, right_roots, len(left_counts))
    left_counts = left_counts[: len(right_counts)]
    lefts, rights = find_distinct_shapes(left_counts), find_distinct_shapes(right_counts)

    pairs = _compute_level_widths(left_counts)[:, a] * _compute_level_widths(right_counts)[:, b]
    switch, work = _choose_listed_levels(lefts, rights, pairs)
    threads = threads or get_default_thread_count()
    table = build_ratio_table(
        lefts[switch:], rights[switch:], weights, threads, lambda _: progress(0.0)
    )

    def run_job(part: slice) -> np.ndarray:
        x, y, sizes = lefts[0].of[a[part]], rights[0].of[b[part]], []
        for one, other in zip(lefts[:switch], rights, strict=False):
            sizes.append((one.count[x], other.count[y]))
            x, y = list_child_pairs(one, other, x, y)
        value = table.get_log_ratios(x, y)
        for rows, columns in reversed(sizes):
            value = compute_parent_log_ratios(rows, columns, value, weights)
        return value

    jobs = split_by_work(work, STEPS_PER_JOB)
    return np.concatenate(run_jobs(run_job, jobs, threads, progress))


def _choose_listed_levels(
    lefts: list[Shapes], rights: list[Shapes], pairs: np.ndarray
) -> tuple[int, np.ndarray]:
    """The cheapest number of levels to list that fits in memory, and then each test's steps.

    Test p has `pairs[j, p]` pairs of subtrees at level j.
    """
    entries = np.array([len(x.count) * len(y.count) for x, y in zip(lefts, rights, strict=True)])
    tabled = np.array([*map(estimate_table_steps, lefts[:-1], rights[:-1], strict=True), 0.0])
    each_sum = [
        float(np.mean(estimate_sum_steps(x.count[x.of[:200], None], y.count[y.of[:200]])))
        if size > 1
        else 0.0
        for x, y, size in zip(lefts, rights, entries, strict=True)
    ]
    summed = pairs.sum(axis=1) * each_sum
    steps = np.cumsum(pairs.sum(axis=1) * STEPS_PER_LISTED_PAIR + summed) - summed
    steps += np.cumsum(tabled[::-1])[::-1]
    steps[np.maximum.accumulate(entries[::-1])[::-1] > MAX_TABLE_ENTRIES] = np.inf
    steps[np.cumsum(pairs.max(axis=1)) > MAX_LISTED_PAIRS] = np.inf
    switch = int(steps.argmin())
    if steps[switch] > MAX_STEPS:
        raise LimitError(
            "These trees have too many different subtrees for the exact ratio. "
            "Lower the depth, the number of pairs or lam."
        )
    listing = STEPS_PER_LISTED_PAIR * pairs[: switch + 1].sum(axis=0)
    return switch, listing + each_sum[:switch] @ pairs[:switch]


def _compute_level_widths(counts: list[np.ndarray]) -> np.ndarray:
    """How many vertices each root has at each level."""
    bounds = [np.arange(len(counts[0]) + 1)]
    for count in counts[:-1]:
        bounds.append(compute_offsets(count)[bounds[-1]])
    return np.diff(bounds).astype(np.float64)


def as_forest_pair(trees: Forest, others: Forest) -> tuple[Cascade, Cascade]:
    """Two forests with the same number of roots."""
    left, right = _as_forest(trees), _as_forest(others)
    if left.root_count != right.root_count:
        raise InputError(
            f"The trees come in pairs, but there are {left.root_count:,} of the first kind and "
            f"{right.root_count:,} of the second."
        )
    return left, right


def _as_forest(trees: Forest) -> Cascade:
    if isinstance(trees, Cascade):
        return trees
    first = compute_offsets(np.array([len(tree) for tree in trees], dtype=np.int64))
    parents = [np.where(t.parent < 0, -1, t.parent + k) for t, k in zip(trees, first, strict=False)]
    return Cascade.from_parents(np.concatenate([[], *parents]), range(first[-1]))


def as_tree(name: str, tree: Any) -> Cascade:
    if isinstance(tree, list | tuple):
        queue, parent = [tree], [-1]
        for u, children in enumerate(queue):
            if not isinstance(children, list | tuple):
                raise InputError(f"{name} must hold only lists of children, not {children!r}.")
            queue.extend(children)
            parent.extend([u] * len(children))
            if len(queue) > MAX_NESTED_VERTICES:
                raise LimitError(
                    f"{name} holds itself, or has more than {MAX_NESTED_VERTICES:,} vertices."
                )
        return Cascade(np.array(parent, dtype=np.int32), range(len(parent)))
    cascade = as_cascade(tree)
    if cascade.root_count > 1:
        raise InputError(f"{name} must be one tree, but it has {cascade.root_count:,} roots.")
    return cascade
