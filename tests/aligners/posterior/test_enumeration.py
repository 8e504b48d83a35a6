"""The posterior's fast parts against enumeration."""

import math
from itertools import permutations, product

import networkx as nx
import numpy as np
import pytest

import diffalign
from diffalign.aligners import tuning
from diffalign.aligners.api import build_problem
from diffalign.aligners.posterior.likelihood.fit import estimate_initial_parameters
from diffalign.aligners.posterior.likelihood.model import Model
from diffalign.aligners.posterior.likelihood.network_model import NetworkModel
from diffalign.aligners.posterior.propagation.engine import BeliefPropagation, build_degree_prior
from diffalign.aligners.posterior.propagation.fields import INVERSE_VACANT_ENDS
from diffalign.aligners.posterior.propagation.jobs import ExecutionContext
from diffalign.aligners.posterior.propagation.states import States
from diffalign.aligners.posterior.propagation.unlisted import rescale_unlisted_weights
from diffalign.aligners.posterior.sampling.metropolis import Target, advance_chains
from diffalign.aligners.posterior.sampling.tables import build_tables
from diffalign.aligners.posterior.search.arrival_times import compute_arrival_times
from diffalign.aligners.posterior.search.loop import Search
from diffalign.aligners.posterior.structure import estimate_clustering
from diffalign.aligners.posterior.symmetry import compute_symmetry_classes
from diffalign.aligners.problem import Problem
from diffalign.compute.threads import ThreadPool
from diffalign.model.cascade import as_cascade
from diffalign.model.network import as_network
from tests.support.posterior import SEED


def simulate_tiny_runs(n, sizes, count, s, q):
    runs = (diffalign.simulate(n, 2, s, q, rng=seed) for seed in range(1000))
    return [run for run in runs if len(run.cascade) in sizes][:count]


def iterate_infection_orders(cascade):
    """The canonical order under each order of siblings, which the aligner is not told."""
    for siblings in product(*(permutations(cascade.children(u)) for u in range(len(cascade)))):
        order = [0]
        for u in order:
            order.extend(siblings[u])
        yield order


def enumerate_posterior(run):
    """P(u is v), from the likelihood of the cascade under every injective assignment."""
    cascade, n = run.cascade, run.n
    absent = run.lam * run.q * (1 - run.s) / (n - run.lam)
    transmission = np.where(run.network.to_scipy().toarray(), run.s * run.q, absent)
    assignments = np.array(list(permutations(range(n), len(cascade))))
    weight = np.zeros(len(assignments))
    for order in iterate_infection_orders(cascade):
        likelihood, is_susceptible = np.ones(len(assignments)), np.arange(n) != assignments[:, :1]
        for u in order:
            for child in cascade.children(u):
                likelihood *= transmission[assignments[:, u], assignments[:, child]]
                is_susceptible &= np.arange(n) != assignments[:, [child]]
            likelihood *= np.where(is_susceptible, 1 - transmission[assignments[:, u]], 1).prod(
                axis=1
            )
        weight += likelihood
    return np.array([np.bincount(column, weight, n) for column in assignments.T]) / weight.sum()


def to_dense_table(partner, probability, n):
    table = np.zeros((len(partner), n + 1))
    np.put_along_axis(table, partner, probability, axis=1)
    return table[:, :n]


def test_final_probabilities_are_near_the_exact_posterior():
    actual, exact = [], []
    for run in simulate_tiny_runs(10, (3, 4, 5), 30, 0.95, 0.8):
        ended = run.cascade.height + 1
        result = diffalign.align(run.cascade, run.network, 2, 0.95, 0.8, horizon=ended, top_k=10)
        actual.append(to_dense_table(result.top_partner, result.top_probability, 10))
        exact.append(enumerate_posterior(run))
    actual, exact = np.vstack(actual), np.vstack(exact)
    assert np.abs(actual - exact).sum(axis=1).mean() / 2 < 0.12
    assert np.abs(0.1 - exact).sum(axis=1).mean() / 2 > 0.35  # a uniform guess would fail


def enumerate_tree_marginals(engine):
    """Every map to the network, with each tree edge on a network edge or missing from it."""
    model, fields, terms = engine.model, engine.fields, engine.terms
    cascade, network = model.problem.cascade, model.problem.network
    size, n = len(cascade), len(network)
    edge = {pair: e for e, pair in enumerate(zip(network.tail, network.neighbour, strict=True))}
    non_tree = fields.incoming.reshape(len(fields.entry_weight), -1)[:, model.tree.bin].astype(
        float
    )
    log_non_tree = fields.log_non_tree.reshape(n, -1)[:, model.tree.bin]
    activity, table = model.degrees.activity[model.graph.degree], np.zeros((size, n))
    for assignment, on_edge in product(
        product(range(n), repeat=size), product((0, 1), repeat=size - 1)
    ):
        pairs = [(u, cascade.parent[u]) for u in range(1, size) if on_edge[u - 1]]
        ends = [(a, assignment[b]) for a, b in pairs] + [(b, assignment[a]) for a, b in pairs]
        if len(set(ends)) < len(ends) or any((assignment[u], w) not in edge for u, w in ends):
            continue
        weight = 1.0
        for u, v in enumerate(assignment):
            weight *= math.exp(log_non_tree[v, u])
            weight /= math.prod(non_tree[edge[v, w], u] for a, w in ends if a == u)
            parent_vertex = assignment[cascade.parent[u]]
            if u and on_edge[u - 1]:
                weight *= terms.direct[u] * fields.tree_edge_weight[edge[parent_vertex, v]]
            else:
                weight *= fields.jump_weight[v] * activity[v] / n
                weight *= terms.missing[u] * activity[parent_vertex] if u else 1
        table[range(size), assignment] += weight
    return table / table.sum(axis=1, keepdims=True)


def build_engine(run, **changes):
    problem = build_problem(run.cascade, run.network, lam=run.lam, s=run.s, q=run.q, horizon=99)
    model, execution = (
        Model(problem, NetworkModel(problem.network)),
        ExecutionContext(ThreadPool(1), lambda: None),
    )
    return BeliefPropagation(
        model,
        estimate_initial_parameters(model)._replace(**changes),
        build_degree_prior(model),
        execution,
    )


def compute_all_beliefs(engine, dense):
    """The beliefs, with the cases that are not `dense` given a list of all the vertices."""
    cases, n = len(dense), engine.n
    engine.pack_states(
        States.from_vertices(np.full(cases, n), np.tile(np.arange(n), cases), is_frontier=False),
        dense,
    )
    engine.run_tree_passes()
    return engine.states.to_matrix(n).toarray()


@pytest.mark.parametrize("dense", [(0, 0, 0, 0), (1, 1, 1, 1), (0, 1, 0, 1)])
@pytest.mark.parametrize("run", simulate_tiny_runs(6, (4,), 3, 0.8, 0.8))
def test_the_tree_passes_are_exact_on_the_tree_for_any_fields(run, dense):
    engine, rng = build_engine(run, absent=0.0), np.random.default_rng(0)
    fields = engine.fields
    for field in (
        fields.incoming,
        fields.tree_edge_weight,
        fields.jump_weight,
        fields.log_non_tree,
    ):
        field[...] = rng.uniform(0.2, 2, field.shape)
    actual, expected = (
        compute_all_beliefs(engine, np.array(dense, bool)),
        enumerate_tree_marginals(engine),
    )
    assert expected[actual == 0].max(initial=0) < 1.01 * tuning.BEAM_THRESHOLD
    np.testing.assert_allclose(actual[actual > 0], expected[actual > 0], atol=1e-5)


@pytest.mark.parametrize("unreported", [0.0, 0.2])
def test_pooling_the_small_beliefs_of_dense_cases_leaves_the_fields_unchanged(unreported):
    run = diffalign.simulate(150, 3, 0.9, 0.8, rng=0, min_size=50, base="preferential-attachment")
    listed, dense = (build_engine(run, unreported=unreported) for _ in range(2))
    for engine in (listed, dense):
        compute_all_beliefs(engine, np.full(len(run.cascade), engine is dense))
        engine.update_fields(1.0)
    assert (dense.listed - dense.retained).sum() > 1  # so that there was something to pool
    np.testing.assert_allclose(
        dense.vertex_states.occupancy, listed.vertex_states.occupancy, atol=0.005
    )
    np.testing.assert_allclose(dense.fields.entry_weight, listed.fields.entry_weight, rtol=0.05)


def test_initial_fields_leave_unlisted_cases_at_their_null_weight():
    engine = build_engine(diffalign.simulate(2000, 3, 0.9, 0.8, rng=0, min_size=500))
    engine.pack_states(
        States.from_vertices(np.zeros(len(engine.model.tree.bin), int), np.zeros(0), False),
        engine.model.tree.bin < 0,
    )
    engine.run_tree_passes()
    with rescale_unlisted_weights(
        engine, engine.fields.prior, np.ones(engine.model.time_bins.bin_count)
    ):
        engine.update_fields(1.0, everywhere=True)
    np.testing.assert_allclose(engine.fields.unlisted_factors[:INVERSE_VACANT_ENDS], 1, atol=0.02)


def enumerate_table_marginals(model, tables):
    """Return the marginals of the weight that `CandidateTables` defines, over every assignment."""
    tree, network = model.tree, model.problem.network
    cases, marginals = np.arange(len(tree.parent)), np.zeros(tables.vertex.shape)
    for candidates in map(np.array, product(*map(range, tables.size))):
        vertices = tables.vertex[cases, candidates]
        is_assigned = vertices >= 0
        if len(set(vertices[is_assigned])) < is_assigned.sum():
            continue
        bins = np.full(len(network), model.time_bins.bin_count)
        bins[vertices[is_assigned]] = tree.bin[is_assigned]
        log_escape = tables.log_escape[0, bins[network.tail], bins[network.neighbour]].sum() / 2
        pairs = tables.pair[cases, candidates[tree.parent], candidates].astype(float)
        weight = (tables.unary[cases, candidates] * pairs).prod() * math.exp(log_escape)
        marginals[cases, candidates] += weight
    return marginals / marginals.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("run", simulate_tiny_runs(7, (4, 5), 3, 0.8, 0.7))
def test_the_sampler_converges_to_the_weight_of_its_tables(run):
    engine = build_engine(run)
    model, shape = engine.model, (2, len(run.cascade))
    execution = ExecutionContext(ThreadPool(1), lambda: None)
    tables = build_tables(Search(model, engine.parameters, execution).build_solution())
    chains = np.full(shape, -1, np.int32), np.zeros(shape, bool)
    target, rng = Target.from_tables(tables, 1.0), np.random.default_rng(SEED)
    visits = advance_chains(model.graph, model.tree, target, *chains, 30_000, rng)
    expected = enumerate_table_marginals(model, tables)
    np.testing.assert_allclose(visits / visits.sum(axis=1, keepdims=True), expected, atol=0.02)
    assert np.abs(tables.belief - expected).max() > 0.04  # so that the start would fail


def build_path_model(graph, height=3):
    path = as_cascade(nx.path_graph(height + 1, nx.DiGraph))
    network = as_network(graph)
    return Model(Problem(path, network, 2, 1, 0.6), NetworkModel(network))


def test_on_a_tree_the_arrival_times_are_exact():
    graph = nx.random_labeled_tree(30, seed=0)
    model = build_path_model(graph)
    parameters = estimate_initial_parameters(model)._replace(s=0.8, q=0.75)
    times = compute_arrival_times(model, parameters, np.array([0]))
    for v, steps in nx.shortest_path_length(graph, 0).items():
        expected = np.zeros(5)
        expected[min(steps, 4)] = 0.6**steps * (steps < 4)
        expected[4] = 1 - expected.sum()
        np.testing.assert_allclose(times[v], expected, atol=1e-6)


def test_clustering_is_the_networkx_coefficient_minus_chance():
    graph = nx.watts_strogatz_graph(300, 6, 0.2, seed=0)
    assert estimate_clustering(as_network(graph)) == pytest.approx(
        nx.average_clustering(graph) - 12 / 300
    )


@pytest.mark.parametrize("seed", range(5))
def test_on_a_tree_symmetry_classes_are_the_orbits(seed):
    graph = nx.random_labeled_tree(12, seed=seed)
    classes = compute_symmetry_classes(build_path_model(graph))
    symmetries = list(nx.vf2pp_all_isomorphisms(graph, graph))
    for v in graph:
        assert set(np.flatnonzero(classes == classes[v])) == {each[v] for each in symmetries}
