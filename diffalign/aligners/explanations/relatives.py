"""Explain a pair by how the case's parent and children fit among the vertex's neighbours.

It needs only a method's guesses, so it serves the posterior and a user's function alike.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from diffalign.aligners.explanations.explanation import Explanation, Link
from diffalign.aligners.explanations.views import MAX_BRANCHES, build_local_view
from diffalign.aligners.problem import Problem
from diffalign.formatting import format_percent

MIN_LINK_PROBABILITY = 0.1

# A cascade position → its guessed network positions, best first, with their probabilities or NaN.
type GuessLookup = Callable[[int], dict[int, float]]


def explain_by_relatives(
    problem: Problem,
    match: np.ndarray,
    get_guesses: GuessLookup,
    u: int,
    v: int | None,
    reason: str,
    bits: Mapping[str, float],
    view_depth: int,
) -> Explanation:
    """Explain the pair (`u`, `v`). `reason` and `bits` describe the method's best guess for `u`."""
    cascade, network, probabilities = problem.cascade, problem.network, get_guesses(u)
    best = next(iter(probabilities), None)
    v = best if v is None else v
    if v is None:
        cascade_view = build_local_view(cascade, u, [], u, view_depth, revisit=True)
        sentence = f"There is no partner to set beside this case: {reason}."
        return Explanation(u, None, cascade.labels[u], None, sentence, (), cascade_view, None)

    relatives = cascade.get_relatives(u)
    links = _assign_links(match, get_guesses, relatives, set(network.neighbours(v).tolist()))
    visible_links, bits = links[:MAX_BRANCHES], bits if v == best else {}
    cascade_view = build_local_view(
        cascade, u, [link.u for link in visible_links], u, view_depth, revisit=True
    )
    network_view = build_local_view(
        network, v, [link.v for link in visible_links], v, view_depth, revisit=True
    )
    probability = probabilities.get(v) if problem.aligner.gives_probabilities else None
    support_count = sum(link.kind != "failed" for link in links)
    kinship = "parent and children" if cascade.posts is None else "linked in any tree"
    sentence = (
        f"{_describe_probability(problem, probability, match[u] == v)} Relatives ({kinship}) that "
        f"fit among this partner's neighbours: {support_count} of {len(relatives)}."
    )
    if bits:
        parts = ", ".join(f"{source} {amount:+.1f}" for source, amount in bits.items())
        sentence += f" Evidence in bits: {parts}."
    located_links = tuple(
        link.locate_in_views(cascade_view, network_view) for link in visible_links
    )
    labels = cascade.labels[u], network.labels[v]
    return Explanation(
        u, v, *labels, sentence, located_links, cascade_view, network_view, probability, bits
    )


def _assign_links(
    match: np.ndarray, get_guesses: GuessLookup, relatives: list[int], unassigned: set[int]
) -> list[Link]:
    """Greedily assign each relative its guessed partner in `unassigned`, likeliest first."""
    pairs = [
        (probability, w, x)
        for w in relatives
        for x, probability in get_guesses(w).items()
        if x in unassigned
    ]
    links: dict[int, Link] = {}
    for probability, w, x in sorted(pairs, key=lambda pair: 0 if math.isnan(pair[0]) else -pair[0]):
        if w not in links and x in unassigned:
            kind = (
                "matched"
                if match[w] == x
                else "passed"
                if probability >= MIN_LINK_PROBABILITY
                else "failed"
            )
            links[w] = Link(kind, w, x, probability=probability)
            unassigned.remove(x)
    return list(links.values())


def _describe_probability(problem: Problem, probability: float | None, is_matched: bool) -> str:
    if probability is not None:
        return f"The {problem.method} gives this pair {format_percent(probability)}."
    if problem.aligner.gives_probabilities:
        return f"This partner is not among the {problem.method}'s likeliest."
    return f"This pair was {'' if is_matched else 'not '}matched by {problem.method}."
