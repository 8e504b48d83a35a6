"""Equation (91) for two small trees, evaluated term by term."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import combinations, permutations
from typing import Any

lazy import pandas as pd

from diffalign.aligners.ratio.exact import as_tree
from diffalign.model.cascade import Cascade
from diffalign.options import check_model
from diffalign.validation import LimitError, check_count

# A tree is the tuple of its children's trees, so a leaf is ().
type Shape = tuple[Shape, ...]

MAX_VERTICES = 40
MAX_CHILDREN = 5
# Each is a cascade's tree, a network's tree, and the depth at which they are compared.
EXAMPLES: dict[str, tuple[Any, Any, int]] = {
    "One generation": ([[], []], [[], [], []], 1),
    "Two, alike": ([[[], [], []], []], [[[], [], []], []], 2),
    "Two, unalike": ([[[], [], []], []], [[[]], [[]]], 2),
}


@dataclass(frozen=True)
class RatioTerm:
    """The hypothesis that exactly `k` children are shared.

    Each of `pairings` lists k pairs of a cascade child and a network child, and has the product of
    their ratios in `products`. The paper counts a pairing once for each of its k! orders, and
    divides Ψ by k!. Here each counts once, so `weight` is k!·Ψ.
    """

    k: int
    weight: float
    pairings: tuple[tuple[tuple[int, int], ...], ...]
    products: tuple[float, ...]

    @property
    def value(self) -> float:
        return self.weight * sum(self.products)


@dataclass(frozen=True)
class WorkedRatio:
    """L as the sum of `terms`. `below[i][j]` is the ratio of child i and network child j."""

    tree: Shape
    other: Shape
    lam: float
    s: float
    q: float
    depth: int
    below: tuple[tuple[WorkedRatio, ...], ...]
    terms: tuple[RatioTerm, ...]

    @property
    def value(self) -> float:
        return sum(term.value for term in self.terms)

    @property
    def log_value(self) -> float:
        return math.log(self.value) if self.value else -math.inf

    @property
    def cascades(self) -> tuple[Cascade, Cascade]:
        return as_tree("tree", self.tree), as_tree("other", self.other)

    @property
    def interpretation(self) -> str:
        """The meaning of the ratio, as a sentence for students."""
        if self.value == 0:
            return self._explain_zero()
        likelier, other = ("related", "unrelated")[:: 1 if self.value >= 1 else -1]
        odds = format_significant(max(self.value, 1 / self.value), 3)
        return (
            f"Trees like these turn up {odds} times as often among {likelier} pairs as among "
            f"{other} ones."
        )

    def _explain_zero(self) -> str:
        # At q < 1 unpaired network children are allowed, so only a missing edge gives L = 0.
        relaxed = worked_ratio(*self.cascades, self.lam, self.s, self.q / 2, self.depth)
        if relaxed.value > 0:
            return (
                "At qs = 1 the cascade takes every edge of the network, so no network child can be "
                "left over. Here one is, so these cannot be related."
            )
        return (
            "At s = 1 the network has every edge of the cascade, so no cascade child can be left "
            "over. Here one is, so these cannot be related."
        )

    def format_weight(self, k: int) -> str:
        """Return the weight of term `k` as a product of its numeric factors."""
        lam, s, q = self.lam, self.s, self.q
        if self.depth == 0:
            return "1"
        factors = [(1 - s, len(self.tree) - k), (1 - q * s, len(self.other) - k), (s / lam, k)]
        powers = (
            f"{format_significant(base)}{_format_exponent(power)}"
            for base, power in factors
            if power
        )
        return " × ".join([format_significant(math.exp(lam * s * q)), *powers])

    def format_pairing_sum(self, k: int) -> str:
        """Return the sum over the pairings of term `k` as text, with equal products grouped."""
        counts: dict[str, int] = {}
        for pairing in self.terms[k].pairings:
            ratios = sorted(self.below[i][j].value for i, j in pairing)
            product = " × ".join(format_significant(ratio) for ratio in ratios if ratio != 1) or "1"
            counts[product] = counts.get(product, 0) + 1
        return " + ".join(
            product if count == 1 else str(count) if product == "1" else f"{count} × {product}"
            for product, count in counts.items()
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a table with a row for each term."""
        rows = [(t.k, t.weight, len(t.pairings), sum(t.products), t.value) for t in self.terms]
        return pd.DataFrame(rows, columns=["k", "weight", "pairings", "sum", "term"])

    def __str__(self) -> str:
        lines = [
            f"k = {k}: ({self.format_weight(k)}) × ({self.format_pairing_sum(k)}) = "
            f"{format_significant(term.value)}"
            for k, term in enumerate(self.terms)
        ]
        return "\n".join([*lines, f"L = {format_significant(self.value)}"])


def worked_ratio(tree: Any, other: Any, lam: float, s: float, q: float, depth: int) -> WorkedRatio:
    """Compute the likelihood ratio of two small trees, and keep every term.

    With c children on the cascade's side and c̃ on the network's, term k has the weight
    e^(λsq) (1 − s)^(c − k) (1 − qs)^(c̃ − k) (s/λ)^k.

    Parameters
    ----------
    tree, other : the cascade's tree and the network's, as for `log_likelihood_ratio`.
    lam, s, q : the model's parameters.
    depth : the number of generations to compare.

    Returns
    -------
    WorkedRatio

    Raises
    ------
    InputError
        If a tree is malformed or a parameter is out of range.
    LimitError
        If a tree exceeds `MAX_VERTICES` or `MAX_CHILDREN`, or L overflows a float.

    Examples
    --------
    >>> print(worked_ratio([[], []], [[], [], []], lam=4, s=0.7, q=0.7, depth=1))
    k = 0: (7.099 × 0.3² × 0.51³) × (1) = 0.08476
    k = 1: (7.099 × 0.3 × 0.51² × 0.175) × (6) = 0.5817
    k = 2: (7.099 × 0.51 × 0.175²) × (6) = 0.6653
    L = 1.332
    """
    lam, s, q = check_model(lam, s, q)
    depth = check_count("depth", depth)
    shapes = [_build_shape(as_tree(*named), depth) for named in (("tree", tree), ("other", other))]

    @cache
    def expand_ratio(left: Shape, right: Shape, depth: int) -> WorkedRatio:
        if depth == 0:
            return WorkedRatio((), (), lam, s, q, 0, (), (RatioTerm(0, 1.0, ((),), (1.0,)),))
        below = tuple(tuple(expand_ratio(a, b, depth - 1) for b in right) for a in left)
        ratios = [[pair.value for pair in row] for row in below]
        terms = []
        for k in range(min(len(left), len(right)) + 1):
            unshared = (1 - s) ** (len(left) - k) * (1 - q * s) ** (len(right) - k)
            pairings = tuple(
                tuple(zip(children, partners, strict=True))
                for children in combinations(range(len(left)), k)
                for partners in permutations(range(len(right)), k)
            )
            products = tuple(math.prod(ratios[i][j] for i, j in pairs) for pairs in pairings)
            weight = math.exp(lam * s * q) * unshared * (s / lam) ** k
            terms.append(RatioTerm(k, weight, pairings, products))
        return WorkedRatio(left, right, lam, s, q, depth, below, tuple(terms))

    try:
        worked = expand_ratio(*shapes, depth)
        if math.isfinite(worked.value):
            return worked
    except OverflowError:
        pass
    raise LimitError("L overflows a float. Use log_likelihood_ratio, which returns log L.")


def format_significant(value: float, digits: int = 4) -> str:
    """Format `value` to `digits` significant figures, with no exponent between 1e-8 and 1e8.

    >>> format_significant(0.0000059612), format_significant(12345.6), format_significant(2e-30)
    ('0.000005961', '12350', '2e-30')
    """
    rounded = f"{value:.{digits}g}"
    return f"{Decimal(rounded):f}" if 1e-8 <= abs(value) < 1e8 else rounded


def _build_shape(tree: Cascade, depth: int) -> Shape:
    truncated = tree.truncate(depth)
    if len(truncated) > MAX_VERTICES or truncated.child_count.max() > MAX_CHILDREN:
        raise LimitError(
            f"worked_ratio takes trees of up to {MAX_VERTICES} vertices, with up to {MAX_CHILDREN} "
            "children each. Use log_likelihood_ratio for larger trees."
        )

    def build_subtree(u: int) -> Shape:
        first = truncated.child_start[u]
        return tuple(map(build_subtree, range(first, first + truncated.child_count[u])))

    return build_subtree(0)


def _format_exponent(power: int) -> str:
    return "" if power == 1 else "⁰¹²³⁴⁵⁶⁷⁸⁹"[power]
