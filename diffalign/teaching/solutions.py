"""Solutions to the programming exercises. The answers page prints and runs them."""

import networkx as nx
import pandas as pd

import diffalign
from diffalign import Cascade, Network


def measure_share_correct() -> pd.Series:
    s = [0.6, 0.7, 0.8, 0.9, 0.95, 1.0]
    # A sweep's default method is finite-size.
    rows = diffalign.sweep(n=1000, lam=2.5, s=s, q=0.9, workers=1)
    counts = rows.groupby("s")[["correct", "missing", "wrong"]].sum()
    return counts["correct"] / counts.sum(axis=1)


def eliminate_candidates(cascade: Cascade, network: Network) -> dict:
    tree, graph = cascade.to_networkx(), network.to_networkx()
    people = graph.nodes(data="class")
    candidates = {}
    for u, case_class in tree.nodes(data="class"):
        candidates[u] = {v for v, person_class in people if person_class == case_class}

    def get_neighbours(vertices: set) -> set:
        return {w for v in vertices for w in graph[v]}

    order = nx.topological_sort(tree)
    edges = [(u, child) for u in order for child in tree[u]]
    for u, child in reversed(edges):  # The upward pass.
        candidates[u] &= get_neighbours(candidates[child])
    for u, child in edges:  # The downward pass.
        candidates[child] &= get_neighbours(candidates[u])
    return {u: min(remaining) for u, remaining in candidates.items() if len(remaining) == 1}
