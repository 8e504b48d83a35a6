"""Why a pair was certified, or was not."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from diffalign.aligners.criteria import rules
from diffalign.aligners.criteria.kernels import CandidateSets
from diffalign.aligners.criteria.thresholds import (
    compute_competitor_threshold,
    uses_competitor_rules,
)
from diffalign.aligners.explanations.explanation import Explanation, Link
from diffalign.aligners.explanations.views import build_local_view
from diffalign.aligners.problem import Problem
from diffalign.compute.ragged import expand_ranges

PHASE_BY_CRITERION = {0: "given", 1: "upward", 2: "upward", 3: "upward", 4: "downward"}
CRITERION_TEXT = {
    0: "This match was given in advance.",
    1: "Three of its children pass the test against three different neighbours.",
    2: "One child is already matched to a neighbour, and a second child passes the test against "
    "another.",
    3: "Two of its children are already matched to two different neighbours.",
    4: "Its parent is matched to a neighbour, and its own subtree passes the test.",
}
MAX_TESTS_SHOWN = 50


# log L for some sorted cascade positions (rows) against some directed edges (columns).
RatioFunction = Callable[[Problem, np.ndarray, np.ndarray], np.ndarray]


class CriteriaRun(NamedTuple):
    """The state that `explain_pair` reads. `ratio_function` recomputes the tests that it needs."""

    problem: Problem
    sets: CandidateSets
    log_thresholds: Mapping[int, float]
    ratio_function: RatioFunction
    find_similar_vertex: Callable[[Problem, int], int]
    search: str

    @property
    def attempted(self) -> int:
        return len(self.sets.start) - 1


def explain_pair(run: CriteriaRun, u: int, v: int | None, view_depth: int) -> Explanation:
    problem, cascade, network = run.problem, run.problem.cascade, run.problem.network
    parent = int(cascade.parent[u])
    v = _find_nearest_candidate(run, u) if v is None else v
    criterion = _get_recorded_criterion(run, u, v)
    anchors = np.intersect1d(_get_candidates(run, parent), network.neighbours(v))
    from_parent = criterion == 4 or (criterion is None and len(anchors) and 4 in problem.criteria)

    if from_parent:
        top, links, miss, tests = _collect_downward_evidence(run, u, v, anchors)
        view_roots = parent, top
    else:
        links, miss, tests = _collect_upward_evidence(run, u, v, criterion)
        view_roots = u, v

    shown = [*links, *filter(None, [miss])]
    tests = tests[:MAX_TESTS_SHOWN]
    depth, revisit = min(view_depth, problem.l - 1), not problem.aligner.as_published
    ends = (
        {link.u for link in shown + tests} - {view_roots[0]},
        {link.v for link in shown + tests} - {view_roots[1]},
    )
    left = build_local_view(cascade, view_roots[0], ends[0], u, depth, revisit=False)
    right = build_local_view(network, view_roots[1], ends[1], v, depth, revisit=revisit)

    def locate_link(link: Link) -> Link:
        return link.locate_in_views(left, right)

    if criterion is None:
        sentence = _describe_rejection(run, u, v, links, miss, bool(from_parent))
    else:
        sentence = CRITERION_TEXT[criterion]
    return Explanation(
        u, v, cascade.labels[u], network.labels[v], sentence, tuple(map(locate_link, links)), left,
        right, criterion=criterion,
        phase=None if criterion is None else PHASE_BY_CRITERION[criterion],
        nearest_miss=miss and locate_link(miss), tests=tuple(map(locate_link, tests)),
    )  # fmt: skip


def _collect_downward_evidence(
    run: CriteriaRun, u: int, v: int, anchors: np.ndarray
) -> tuple[int, list[Link], Link | None, list[Link]]:
    """For Criterion 4: the parent's best candidate next to v, the links, the miss and the tests."""
    tested = _run_tests(run, np.array([u]), anchors, 4)
    top, test = next((at, test) for at, test in tested if test.v == v)
    tests = [link for at, link in tested if at == top]
    match = Link("matched", int(run.problem.cascade.parent[u]), top)
    if test.kind == "passed":
        return top, [match, test], None, tests
    return top, [match], test, tests


def _collect_upward_evidence(
    run: CriteriaRun, u: int, v: int, criterion: int | None
) -> tuple[list[Link], Link | None, list[Link]]:
    """For Criteria 1 to 3: the links, the nearest miss and the tests."""
    children, neighbours = run.problem.cascade.children(u), run.problem.network.neighbours(v)
    matched = [
        Link("matched", child, w)
        for child in children
        for w in np.intersect1d(_get_candidates(run, child, upward=True), neighbours).tolist()
    ]
    rule = 2 if matched and criterion != 1 and 2 in run.problem.criteria else 1
    tests = [link for _, link in _run_tests(run, np.array(children), [v], rule)]
    links = _select_links(criterion, matched, [link for link in tests if link.kind == "passed"])
    return (
        links,
        next((t for t in tests if t.kind == "failed" and _is_disjoint(t, links)), None),
        tests,
    )


def _get_candidates(run: CriteriaRun, u: int, upward: bool = False) -> np.ndarray:
    """The candidates of u, or only those that it had during the upward pass."""
    if not 0 <= u < run.attempted:
        return np.empty(0, dtype=np.int32)
    own = slice(*run.sets.start[u : u + 2])
    return run.sets.vertex[own][run.sets.criterion[own] <= (3 if upward else 4)]


def _get_recorded_criterion(run: CriteriaRun, u: int, v: int) -> int | None:
    if run.problem.known.get(u) == v:
        return 0
    index = np.flatnonzero(_get_candidates(run, u) == v)
    return int(run.sets.criterion[run.sets.start[u] + index[0]]) if len(index) else None


def _find_nearest_candidate(run: CriteriaRun, u: int) -> int:
    if u in run.problem.known:
        return run.problem.known[u]
    if len(own := _get_candidates(run, u)):
        return int(own[0])
    anchors = _get_candidates(run, int(run.problem.cascade.parent[u]))[:1]
    if tests := _run_tests(run, np.array([u]), anchors, 4):
        return tests[0][1].v
    return run.find_similar_vertex(run.problem, u)


def _run_tests(
    run: CriteriaRun, vertices: np.ndarray, at: Sequence[int] | np.ndarray, rule: int
) -> list[tuple[int, Link]]:
    """Each vertex against each edge that leaves `at`, with the edge's tail, best first."""
    problem, network = run.problem, run.problem.network
    edges = expand_ranges(network.start[at], network.degree[at])
    if not len(edges) or not len(vertices):
        return []
    log_ratio = run.ratio_function(problem, vertices, edges).ravel()
    vertex, edge = np.repeat(vertices, len(edges)), np.tile(edges, len(vertices))
    log_threshold = np.full(len(edge), run.log_thresholds[rule])
    if uses_competitor_rules(problem):
        competitor_threshold = compute_competitor_threshold(
            network, np.exp(log_ratio), np.arange(len(edge)), edge
        )
        log_threshold = np.maximum(log_threshold, np.log(np.maximum(competitor_threshold, 1e-300)))
    order = np.lexsort((-log_ratio, log_threshold - log_ratio))
    kind = np.where(log_ratio > log_threshold, "passed", "failed")
    columns = (network.tail[edge], kind, vertex, network.neighbour[edge], log_ratio, log_threshold)
    rows = zip(*(column[order].tolist() for column in columns), strict=True)
    return [(tail, Link(*fields)) for tail, *fields in rows]


def _select_links(criterion: int | None, matched: list[Link], passed: list[Link]) -> list[Link]:
    """Return the links that satisfy a criterion, or else a maximal set of disjoint links."""
    links, count = rules.allocate_links()
    kinds = {rules.MATCHED: matched, rules.PASSED_1: passed, rules.PASSED_2: passed}
    kept = {
        kind: [link for link in candidates if rules.add_link(links, count, kind, link.u, link.v)]
        for kind, candidates in kinds.items()
    }
    matched, passed = kept[rules.MATCHED], kept[rules.PASSED_1]
    for number, check, pools in (
        (3, rules.criterion_3, (matched, matched)),
        (2, rules.criterion_2, (matched, passed)),
        (1, rules.criterion_1, (passed, passed, passed)),
    ):
        found = check(links, count)
        if criterion in (number, None) and found != rules.NOT_FOUND:
            return [pool[k] for pool, k in zip(pools, found, strict=False)]
    best: list[Link] = []
    for link in matched + passed:
        if _is_disjoint(link, best):
            best.append(link)
    return best


def _is_disjoint(link: Link, others: list[Link]) -> bool:
    return all(link.u != other.u and link.v != other.v for other in others)


def _describe_rejection(
    run: CriteriaRun, u: int, v: int, links: list[Link], miss: Link | None, from_parent: bool
) -> str:
    problem, children = run.problem, int(run.problem.cascade.child_count[u])
    matched = sum(link.kind == "matched" for link in links)
    if u >= run.attempted:
        return "It lies deeper than d_max + 1, so it was not attempted."
    if u in problem.known or v in problem.known.values():
        return "One of these two vertices was given another match in advance."
    no_parent = "No match came down from a parent, and "
    if len(_get_candidates(run, int(problem.cascade.parent[u]))):
        no_parent = "Its parent's match is not a neighbour of this vertex, and "
        if 4 not in problem.criteria:
            no_parent = "Criterion 4 is switched off, and "
    if not from_parent and run.problem.cascade.depth[u] > problem.d_max:
        return no_parent + "it lies below d_max, where the upward pass starts."
    if len(links) + matched >= 3:
        causes = {
            "its criterion is switched off": len(problem.criteria) < 4,
            "another network vertex is linked to clearly more of the children": (
                uses_competitor_rules(problem) and not from_parent
            ),
            "the pruned search did not come upon it": run.search == "pruned",
        }
        return f"This pair has the evidence, but {', or '.join(filter(causes.get, causes))}."
    if from_parent:
        reason = "Its parent is matched to a neighbour, but its own subtree fails the test."
    elif children < 2:
        return no_parent + "it has fewer than the two children that the upward pass needs."
    elif run.problem.network.degree[v] < 2:
        return no_parent + "this network vertex has fewer than two neighbours."
    elif matched:
        reason = no_parent + "only one child is matched, with no second child passing the test."
    elif children == 2:
        return no_parent + "neither of its two children is matched to a neighbour."
    else:
        reason = no_parent + f"{len(links)} of its children pass the test where three are needed."
    if miss is None:
        return reason
    has_competitor = miss.log_threshold > max(
        run.log_thresholds[c] for c in ((4,) if from_parent else (1, 2))
    )
    return (
        f"{reason} The nearest miss has log L = {miss.log_ratio:.1f}, and needed "
        f"{miss.log_threshold:.1f}{' to stand clear of the other neighbours' * has_competitor}."
    )
