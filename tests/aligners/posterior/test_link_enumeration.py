"""The link engine and the contact terms against enumeration on tiny inputs."""

import math
from dataclasses import replace
from itertools import permutations, product

import networkx as nx
import numpy as np
import pytest
from scipy import stats

from diffalign import Cascade, Network
from diffalign.aligners.api import build_problem
from diffalign.aligners.posterior.contacts.lag import Timing
from diffalign.aligners.posterior.contacts.term import ContactTerm
from diffalign.aligners.posterior.contacts.timeline import build_timeline, rotate_timeline
from diffalign.aligners.posterior.links.arcs import StateList
from diffalign.aligners.posterior.links.evidence import compute_message_log_partition
from diffalign.aligners.posterior.links.inference import LinkInference
from diffalign.aligners.posterior.links.messages import update_cases
from diffalign.aligners.posterior.links.occupancy import Occupancy
from diffalign.aligners.posterior.links.reposts import RepostTerm
from diffalign.aligners.posterior.links.support import Support, find_edges

BETA, S = 0.4, 0.9


def get_plain_support(network):
    return Support(network, np.zeros(len(network.neighbour)), 1.0)


def build_timed_term(seed, parent, onset, n, edge_count, contact_count, presymptomatic=0.0):
    rng = np.random.default_rng(seed)
    edges = np.array(nx.gnm_random_graph(n, edge_count, seed=seed).edges).repeat(contact_count, 0)
    network = Network.from_edges(edges, range(n), contact_times=rng.uniform(0, 10, len(edges)))
    cascade = Cascade(np.array(parent), range(len(parent)), (), {"t": np.array(onset)}, "t")
    problem = build_problem(cascade, network, s=S)
    problem = replace(problem, observed=replace(problem.observed, onset_resolution=1.0))
    support = get_plain_support(network)
    timing = Timing(0.8, 4.0, 0.0, presymptomatic)
    term = ContactTerm(problem, support, build_timeline(support, problem.observed.contacts), timing)
    term.hazard, term.untimed_share, term.inactive_share = -math.log1p(-BETA), 0.02, 0.05
    term.set_timing(timing)
    return problem, term


def sample_course(term, onset, size=40_000, seed=0):
    """Return draws of the times of infection and of becoming infectious, for a recorded onset."""
    rng = np.random.default_rng(seed)
    true_onset = onset + rng.random(size)
    infection = true_onset - rng.gamma(
        term.timing.shape, term.timing.mean / term.timing.shape, size
    )
    is_early = rng.random(size) < term.timing.presymptomatic
    return infection, np.where(is_early, infection, true_onset)


def get_contact_times(problem, e):
    contacts, row = problem.network.contacts, problem.network.edge_index[e]
    return contacts.time[contacts.start[row] : contacts.start[row + 1]]


def enumerate_transmission(term, times, parent_onset, onset):
    """Sum over every subset of transmitting contacts. The first infectious one infects."""
    start = sample_course(term, parent_onset)[1]
    lag = stats.gamma(term.timing.shape, scale=term.timing.mean / term.timing.shape)
    density = lag.cdf(onset + 1 - times) - lag.cdf(onset - times)
    first_exposed = np.bincount(times.searchsorted(start), minlength=len(times) + 1) / len(start)
    total = 0.0
    for transmits in product((0, 1), repeat=len(times)):
        weight = math.prod(BETA if each else 1 - BETA for each in transmits)
        for k, share in enumerate(first_exposed):
            if 1 in transmits[k:]:
                total += weight * share * density[k + transmits[k:].index(1)]
    return total


def sample_exposure(term, times, onset, other_onset):
    """Return P(the case with `onset` transmits before the other is infected)."""
    start = sample_course(term, onset, 10_000)[1]
    end = np.minimum(sample_course(term, other_onset, 10_000, 1)[0], onset + 1 + term.period)
    count = (times.searchsorted(end) - times.searchsorted(start)).clip(0)
    return 1 - np.mean((1 - BETA) ** count)


@pytest.mark.parametrize("presymptomatic", [0.0, 0.5, 1.0])
def test_link_weight_matches_enumeration_of_transmitting_contacts(presymptomatic):
    problem, term = build_timed_term(0, [-1, 0, 1], [3.0, 4, 7], 5, 6, 7, presymptomatic)
    link, edge = np.divmod(np.arange(24), 12)
    expected = [
        enumerate_transmission(term, get_contact_times(problem, e), *term.link_onsets[l])
        for l, e in zip(link, edge, strict=True)
    ]
    assert max(expected) > 0.1
    np.testing.assert_allclose(term.compute_transmission(link, edge)[0], expected, atol=0.004)


@pytest.mark.parametrize("presymptomatic", [0.0, 1.0])
def test_escape_terms_match_sampled_courses(presymptomatic):
    onset = [1.0, 3, 4, 6, 8]
    problem, term = build_timed_term(1, [-1, 0, 1, 2, 3], onset, 2, 1, 9, presymptomatic)
    network, times = problem.network, get_contact_times(problem, 0)
    # Every case is a state of vertex 0, and cases 0 and 3 compete for vertex 1.
    states, occupants = (
        StateList(2 * np.arange(5), 5, network),
        StateList(np.array([1, 7]), 5, network),
    )
    odds = np.array([2.0, 1.0])
    occupancy = Occupancy(occupants, odds, np.zeros(2), np.zeros(2), np.ones(2))
    outgoing, incoming, to_vacant = term.compute_exposure(
        states, occupancy, term.table, term.hazard
    )

    def compute_incoming(t):
        return sum(p * sample_exposure(term, times, t_w, t) for p, t_w in ((0.5, 1), (0.25, 6)))

    neighbour = (0.5, 1), (0.25, 6), (0.25, 8)
    expected = [
        sum(p * sample_exposure(term, times, t, t_w) for p, t_w in neighbour) for t in onset
    ]
    assert max(expected) > 0.1
    np.testing.assert_allclose(outgoing, expected, atol=0.01)
    np.testing.assert_allclose(incoming, list(map(compute_incoming, onset)), atol=0.01)
    np.testing.assert_allclose(to_vacant, compute_incoming(8), atol=0.01)


def start_inference(problem, term):
    case_count = len(problem.cascade)
    keys, support = np.arange(case_count * len(problem.network)), get_plain_support(problem.network)
    inference = LinkInference(problem, support, term, keys, np.ones(case_count, bool))
    inference.absent_share = 0.0
    return inference


@pytest.mark.parametrize("parent", [[-1, 0, 0, 1], [-1, 0, 0, 0], [-1, -1, 0, 2]])
def test_messages_are_exact_on_a_forest_for_any_potentials(parent):
    problem, term = build_timed_term(2, parent, [1.0, 2, 3, 4], 5, 7, 3)
    inference, rng, n = start_inference(problem, term), np.random.default_rng(0), 5
    inference.run_iteration()
    graph, arcs, potentials = inference.graph, inference.arcs, inference.potentials
    for values in potentials[:6]:
        values[:] = rng.uniform(0.2, 2, len(values))
    order = np.array([3, 2, 1, 0, 1, 2, 3])
    update_cases(order, graph, inference.states.start, arcs, potentials, inference.marginals, 4)

    arc_of = {(l, e): a for a, (l, e) in enumerate(zip(arcs.link, arcs.edge, strict=True))}
    arc_factor = potentials.arc_weight.copy()
    np.multiply.at(arc_factor, arcs.half_arc, potentials.half_factor)
    edge_of = find_edges(problem.network, *np.divmod(np.arange(n * n), n)).reshape(n, n)
    expected, links = np.zeros((4, n)), graph.ends.tolist()
    for vertex, on_edge in product(product(range(n), repeat=4), product((0, 1), repeat=len(links))):
        state = n * np.arange(4) + vertex
        weight = np.exp(potentials.log_unary[state].sum())
        weight *= potentials.jump_factor[state[: graph.root_count]].prod()
        used_slots = []
        for l, (u, c) in enumerate(links):
            if on_edge[l]:
                e = edge_of[vertex[u], vertex[c]]
                weight *= arc_factor[arc_of[l, e]] if e >= 0 else 0
                used_slots += [(u, vertex[c]), (c, vertex[u])]
            else:
                weight *= potentials.missing_weight[l] * potentials.jump_factor[state[c]]
                weight *= potentials.activity[state[[u, c]]].prod()
        if len(set(used_slots)) == len(used_slots):
            expected[range(4), vertex] += weight
    total = expected[0].sum()
    np.testing.assert_allclose(inference.marginals.belief, expected.ravel() / total, rtol=1e-9)
    log_partition = compute_message_log_partition(graph, potentials, inference.marginals)
    assert log_partition == pytest.approx(math.log(total))


def enumerate_posterior(inference, weigh_non_link):
    """Return the marginals over all one-to-one assignments, with exact non-link terms."""
    problem, term = inference.problem, inference.term
    network, links, n = problem.network, problem.cascade.links, len(problem.network)
    vertex = np.array(list(permutations(range(n), len(problem.cascade))))
    weight, case_on = np.ones(len(vertex)), np.full((len(vertex), n), -1)
    np.put_along_axis(case_on, vertex, np.arange(vertex.shape[1]), axis=1)
    activity = inference.potentials.activity[:n]
    linked = {frozenset(link) for link in links.tolist()}
    for l, (u, c) in enumerate(links):
        edge = find_edges(network, vertex[:, u], vertex[:, c])
        found = S * term.compute_link_weights(np.full(len(edge), l), edge.clip(0))
        missing = (1 - S) * network.mean_degree / n * activity[vertex[:, [u, c]]].prod(axis=1)
        weight *= np.where(edge >= 0, found, missing)
    for e in np.flatnonzero(network.tail < network.neighbour):
        pairs, index = np.unique(
            case_on[:, [network.tail[e], network.neighbour[e]]], axis=0, return_inverse=True
        )
        factors = [
            1 if frozenset(pair) in linked else weigh_non_link(e, *pair) for pair in pairs.tolist()
        ]
        weight *= np.array(factors)[index.ravel()]
    return np.array([np.bincount(column, weight, n) for column in vertex.T]) / weight.sum()


def compute_errors(inference, weigh_non_link):
    """Return the mean total variation from the exact marginals, with and without non-link terms."""
    for _ in range(15):
        inference.run_iteration()
    exact = enumerate_posterior(inference, weigh_non_link)
    found = inference.average_beliefs().toarray(), enumerate_posterior(inference, lambda *_: 1)
    return [np.abs(each - exact).sum(axis=1).mean() / 2 for each in found]


@pytest.mark.slow
def test_timed_marginals_are_near_the_exact_posterior():
    errors, onset = [], [1.0, 3, 5, 7]
    for seed in range(5):
        problem, term = build_timed_term(seed, [-1, 0, 0, 1], onset, 9, 11, 4)

        def weigh_non_link(e, u, c, problem=problem, term=term):
            times = get_contact_times(problem, e)
            exposure = sum(
                sample_exposure(term, times, onset[source], onset[target])
                for source, target in ((u, c), (c, u))
                if source >= 0  # A vacant target, at −1, gets the last onset.
            )
            return 1 - (1 - term.inactive_share) * exposure

        errors.append(compute_errors(start_inference(problem, term), weigh_non_link))
    error, error_without_escape = np.mean(errors, axis=0)
    assert error < 0.1 < error_without_escape


def test_acyclic_union_marginals_are_near_the_exact_posterior():
    # Three trees whose union is a path. The pair (0, 1) occurs twice.
    case = np.array([0, 1, 2, 1, 2, 3, 1, 0])
    parent = np.array([-1, 0, 1, -1, 3, 4, -1, 6])
    cascade, errors = Cascade.from_posts(case, parent, range(4)), []
    assert len(cascade.links) == 3
    post_count = np.append(np.bincount(cascade.posts.case), 0)
    for seed in range(5):
        graph = nx.gnm_random_graph(9, 12, seed=seed)
        problem = build_problem(cascade, graph, s=S)
        term = RepostTerm(problem, get_plain_support(problem.network))
        term._q[:], term.inactive_share = 0.3, 0.0
        errors.append(
            compute_errors(
                start_inference(problem, term), lambda _, u, c: 0.7 ** post_count[[u, c]].sum()
            )
        )
    error, error_without_escape = np.mean(errors, axis=0)
    assert error < min(0.1, error_without_escape)


def test_rotated_timeline_equals_one_built_from_shifted_times():
    problem, term = build_timed_term(3, [-1, 0], [1.0, 2], 6, 8, 5)
    contacts = problem.network.contacts
    time = contacts.time + 3.3
    time -= np.ptp(time) * (time > contacts.time.max())
    network = Network.from_edges(
        problem.network.edges()[contacts.edge], range(6), contact_times=time
    )
    expected = build_timeline(get_plain_support(network), network.contacts)
    rotated = rotate_timeline(term.timeline, 3.3)
    np.testing.assert_allclose(rotated.time, expected.time)
    np.testing.assert_allclose(rotated.sorted_time, expected.sorted_time)
    edge = network.edge_index[rotated.sorted_edge]
    np.testing.assert_array_equal(edge, network.contacts.edge[rotated.sorted_index])
