"""Equivalence classes of indistinguishable vertices, which must get equal probabilities."""

import numpy as np

from diffalign.aligners.posterior.likelihood.model import Model
from diffalign.aligners.posterior.likelihood.network_model import Graph
from diffalign.compute.jit import inline_kernel, kernel
from diffalign.model.keyed_random import SPLITMIX64_INCREMENT, mix_splitmix64

# Vertices whose neighbourhoods agree to this radius are treated as equivalent.
_MAX_REFINEMENT_ROUNDS = 32


def compute_symmetry_classes(model: Model) -> np.ndarray:
    """Return each vertex's class index, by colour refinement (Weisfeiler and Leman).

    Vertices in one orbit of the network's automorphism group are always in one class.
    """
    term = model.attributes
    colour = np.zeros(len(term.is_reserved), np.uint64)
    colour[term.pin[term.pin >= 0]] = 1 + np.flatnonzero(term.pin >= 0)
    for values in np.nan_to_num(term.vertex_values, nan=np.inf).T:
        colour = colour * np.uint64(1_000_003) + (np.unique(values, return_inverse=True)[1]).astype(
            np.uint64
        )
    class_count = 0
    for _ in range(_MAX_REFINEMENT_ROUNDS // 4):
        colour = _refine_colours(model.graph, colour, 4)
        colours, classes = np.unique(colour, return_inverse=True)
        if len(colours) in (class_count, len(colour)):
            break
        class_count = len(colours)
    return classes


@kernel
def _refine_colours(graph: Graph, colour: np.ndarray, rounds: int) -> np.ndarray:
    for _ in range(rounds):
        next_colour = np.empty_like(colour)
        for v in range(len(colour)):
            total = _mix_bits(colour[v]) * np.uint64(3)
            for e in range(graph.start[v], graph.start[v + 1]):
                total += _mix_bits(
                    colour[graph.neighbour[e]] + np.uint64(graph.level[e]) + np.uint64(1)
                )
            next_colour[v] = _mix_bits(total)
        colour = next_colour
    return colour


_finalize_hash = inline_kernel(mix_splitmix64)


@inline_kernel
def _mix_bits(x: np.uint64) -> np.uint64:
    return _finalize_hash(x + SPLITMIX64_INCREMENT)
