"""Families of inputs on which the posterior's probabilities are tested and measured.

Each maps a seed to a `Trial`. A town has household cliques of 1 to 5, and 60% of its people in
workplace cliques of 8. Ages are uniform from 0 to 79.
"""

from dataclasses import replace
from itertools import batched, combinations
from typing import NamedTuple

import networkx as nx
import numpy as np

import diffalign


class Trial(NamedTuple):
    cascade: diffalign.Cascade
    network: diffalign.Network | nx.Graph
    truth: dict


def add_age_and_sex(graph, seed):
    rng = np.random.default_rng([seed, 1])
    for attributes in graph.nodes.values():
        attributes.update(age=int(rng.integers(80)), sex="FM"[rng.integers(2)])
    return graph


def build_town(n, seed, workplace_share=1.0):
    """Return a town without attributes, with that share of its workplaces, and its households."""
    rng, graph = np.random.default_rng(seed), nx.empty_graph(n)
    ends = np.cumsum(rng.integers(1, 6, n))
    households = [part.tolist() for part in np.split(np.arange(n), ends[ends < n])]
    workplaces = list(batched(rng.permutation(n)[: n * 6 // 10].tolist(), 8, strict=False))
    for clique in households + workplaces[: int(workplace_share * len(workplaces))]:
        graph.add_edges_from(combinations(clique, 2))
    return graph, households


def simulate_outbreak(base, size, q, seed, s=0.95, **options):
    return diffalign.simulate(
        base=base, s=s, q=q, delay=0.7, min_size=size, max_size=size, rng=seed, **options
    )


def simulate_town_outbreak(seed, size, n=1000):
    return simulate_outbreak(add_age_and_sex(build_town(n, seed)[0], seed), size, 0.3, seed)


def simulate_random_outbreak(seed, size, s=0.95, q=0.3, n=1000, degree=8):
    base = add_age_and_sex(nx.gnm_random_graph(n, n * degree // 2, seed=seed), seed)
    return simulate_outbreak(base, size, q, seed, s)


def simulate_partial_network(seed, workplace_share):
    town, observed = (
        add_age_and_sex(build_town(500, seed, share)[0], seed) for share in (1, workplace_share)
    )
    run = simulate_outbreak(town, 150, 0.4, seed, s=1)
    return Trial(run.cascade, observed, run.truth)


def simulate_wards(seed):
    wards = (nx.gnp_random_graph(25, 0.3, seed=40 * seed + i) for i in range(40))
    base = add_age_and_sex(nx.disjoint_union_all(wards), seed)
    return diffalign.simulate(base=base, s=0.95, q=0.3, delay=0.7, min_size=10, rng=seed)


def simulate_households(seed, n, s):
    town, households = build_town(n, seed)
    for index, household in enumerate(households):
        nx.set_node_attributes(town, dict.fromkeys(household, f"h{index}"), "household")
    return simulate_outbreak(town, min(n * 4 // 10, 150), 0.42 / s, seed, s)


def simulate_school(seed):
    school = nx.Graph(nx.planted_partition_graph(12, 25, 0.4, 0.01, seed=seed).edges)
    rng = np.random.default_rng(seed)
    for v, attributes in school.nodes.items():
        attributes.update({"class": f"c{v // 25}", "sex": "FM"[rng.integers(2)]})
    return simulate_outbreak(school, 150, 0.25, seed)


def simulate_ring(seed):
    return simulate_outbreak(nx.watts_strogatz_graph(500, 6, 0), 100, 0.6, seed, classes=4)


def simulate_mistaken_classes(seed, share):
    base, rng = nx.gnm_random_graph(500, 2500, seed=seed), np.random.default_rng(seed)
    run = simulate_outbreak(base, 150, 0.25, seed, classes=16)
    values = run.cascade.attributes["class"]
    values = np.where(rng.random(len(values)) < share, rng.permutation(values), values)
    cascade = replace(run.cascade, attributes={**run.cascade.attributes, "class": values})
    return Trial(cascade, run.network, run.truth)


def simulate_absent_cases(seed, share):
    run, rng = simulate_town_outbreak(seed, 100, n=500), np.random.default_rng([seed, 2])
    graph = run.network.to_networkx()
    graph.remove_nodes_from([v for v in list(graph) if rng.random() < share])
    return Trial(run.cascade, graph, run.truth)


FAMILIES = {
    "5 cases in a town": lambda seed: simulate_town_outbreak(seed, 5),
    "15 cases in a town": lambda seed: simulate_town_outbreak(seed, 15),
    "5 cases at degree 8": lambda seed: simulate_random_outbreak(seed, 5),
    "15 cases at degree 8": lambda seed: simulate_random_outbreak(seed, 15),
    "15 cases at s = 0.5": lambda seed: simulate_random_outbreak(seed, 15, 0.5, 0.5),
    "60 cases at s = 0.1": lambda seed: simulate_random_outbreak(seed, 60, 0.1, 0.8, 300, 40),
    "households' edges only": lambda seed: simulate_partial_network(seed, 0),
    "a fifth of the workplaces": lambda seed: simulate_partial_network(seed, 0.2),
    "40 wards": simulate_wards,
    "household id, 500 people, s = 0.85": lambda seed: simulate_households(seed, 500, 0.85),
    "household id, 500 people, s = 0.7": lambda seed: simulate_households(seed, 500, 0.7),
    "household id, 100 people, s = 0.85": lambda seed: simulate_households(seed, 100, 0.85),
    "household id, 100 people, s = 0.7": lambda seed: simulate_households(seed, 100, 0.7),
    "a school, with class and sex": simulate_school,
    "a ring lattice, 4 classes": simulate_ring,
    "16 classes, a tenth mistaken": lambda seed: simulate_mistaken_classes(seed, 0.1),
    "a town that lacks 30% of its people": lambda seed: simulate_absent_cases(seed, 0.3),
    "shape alone, n = 60": lambda seed: diffalign.simulate(60, 2.5, 0.95, rng=seed, min_size=15),
}


class Outcome(NamedTuple):
    """One run's number of cases, of right best guesses, and of correct and wrong matches."""

    case_count: int
    stated: float
    guessed_right: int
    correct: int
    wrong: int


def score_result(result, truth):
    """Return the `Outcome`. A match for a case who is absent from the network is wrong."""
    correct = sum(truth.get(case) == vertex for case, vertex in result.matches.items())
    return Outcome(
        len(result.cascade),
        float(result.probability.sum()),
        sum(truth.get(case) == vertex for case, (vertex, _) in result.best.items()),
        correct,
        len(result.matches) - correct,
    )
