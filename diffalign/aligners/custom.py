"""Run a user's function as a method, and validate its output."""

import traceback
from collections.abc import Hashable
from copy import copy, deepcopy
from dataclasses import dataclass, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from diffalign.aligners.acceptance import select_accepted
from diffalign.aligners.methods import MethodError
from diffalign.aligners.problem import Cost, Problem
from diffalign.aligners.result import Alignment, RankedAlignment
from diffalign.compute.progress import Progress
from diffalign.compute.ragged import compute_offsets
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.validation import format_labels, is_member

SEARCH = "custom"
# A case's probabilities may sum to this much, to allow for rounding.
MAX_TOTAL_PROBABILITY = 1.001


@dataclass(frozen=True, eq=False, repr=False)
class CustomAlignment(Alignment):
    """The matches that a user's function returned. Every case counts as attempted."""

    def reason_at(self, u: int) -> str:
        return f"{'matched' if self.match[u] >= 0 else 'left out'} by {self.method}"


@dataclass(frozen=True, eq=False, repr=False)
class CustomRankedAlignment(RankedAlignment):
    """The probabilities that a user's function returned, accepted at the error rate."""

    def reason_at(self, u: int) -> str:
        if u in self.problem.known:
            return "given as known"
        if self.match[u] >= 0:
            return "accepted within the error rate"
        if self.best_guess[u] < 0:
            return f"left out by {self.method}"
        return "not sure enough for the error rate"


def forecast(problem: Problem) -> Cost:
    """Return a cost of zero: a user's function cannot be forecast, so it is never refused."""
    return Cost(0.0, 0.0, SEARCH, "n")


def solve(problem: Problem, progress: Progress) -> Alignment:
    """Call `problem.aligner.function`, and wrap its output. Any fault raises `MethodError`."""
    progress(0.0)
    output = _call_function(problem)
    if not hasattr(output, "items"):
        description = "None" if output is None else f"a {type(output).__name__}"
        raise MethodError(
            f"The method {problem.method} returned {description}. It must return a dictionary from "
            "the cascade's labels to the network's."
        )
    answers = {_get_case_position(problem, case): answer for case, answer in output.items()}
    answers = {u: answer for u, answer in answers.items() if answer is not None}
    if any(hasattr(answer, "items") for answer in answers.values()):
        return _rank_partners(problem, answers)
    match = np.full(len(problem.cascade), -1, dtype=np.int32)
    for u, vertex in answers.items():
        match[u] = _get_vertex_position(problem, u, vertex)
    return CustomAlignment(problem, compute_offsets(match >= 0), match[match >= 0], SEARCH, ())


def _call_function(problem: Problem) -> Any:
    cascade, network, aligner = problem.cascade, problem.network, problem.aligner
    assert aligner.function
    known = {cascade.labels[u]: network.labels[v] for u, v in problem.known.items()}
    available = {"lam": problem.lam, "s": problem.s, "q": problem.q, "known": known}
    arguments = {name: available[name] for name in aligner.requested_arguments}
    try:
        return aligner.function(_copy_graph(cascade), _copy_graph(network), **arguments)
    except MethodError:
        raise
    except (Exception, SystemExit) as error:
        raise MethodError(
            f"The method {problem.method} raised {type(error).__name__}"
            f"{_format_error_location(error)}: {error}"
        ) from error


def _copy_graph[Graph: (Cascade, Network)](graph: Graph) -> Graph:
    """Return a deep copy, so that a function that mutates its input affects nothing else."""
    values = {field.name: getattr(graph, field.name) for field in fields(graph)}
    labels = copy(values.pop("labels"))  # Shallow, since a label may compare by identity.
    return replace(graph, labels=labels, **deepcopy(values))


def _format_error_location(error: BaseException) -> str:
    """Describe the innermost frame of `error` that is in the file of the user's function."""
    package = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    files = [frame.filename for frame in frames if not frame.filename.startswith(package)]
    if not files:
        return ""
    frame = next(frame for frame in reversed(frames) if frame.filename == files[0])
    return f" at line {frame.lineno} of {Path(frame.filename).name}"


def _rank_partners(problem: Problem, answers: dict[int, Any]) -> CustomRankedAlignment:
    """Keep each case's `top_k` partners, and accept matches by the posterior's own rule."""
    shape = len(problem.cascade), problem.top_k
    partner, probability = np.full(shape, -1, np.int32), np.zeros(shape)
    distributions = {u: _parse_distribution(problem, u, answer) for u, answer in answers.items()}
    distributions |= {u: [(v, 1.0)] for u, v in problem.known.items()}
    for u, distribution in distributions.items():
        for rank, (v, p) in enumerate(distribution[: problem.top_k]):
            partner[u, rank], probability[u, rank] = v, p
    is_known = np.isin(np.arange(len(partner)), list(problem.known))
    is_free = is_known | ~np.isin(partner[:, 0], list(problem.known.values()))
    best = np.where(is_free, partner[:, 0], -1)
    is_accepted = select_accepted(best, probability[:, 0], is_known, problem.error_rate)
    return CustomRankedAlignment(
        problem=replace(problem, aligner=replace(problem.aligner, gives_probabilities=True)),
        candidate_start=compute_offsets(is_accepted),
        candidate=best[is_accepted],
        search=SEARCH,
        notes=(),
        top_partner=partner,
        top_probability=probability,
    )


def _parse_distribution(problem: Problem, u: int, answer: Any) -> list[tuple[int, float]]:
    """Return the (network position, probability) pairs above 0 for case `u`, likeliest first."""
    prefix = f"The method {problem.method} gave {problem.cascade.labels[u]!r}"
    if not hasattr(answer, "items"):
        raise MethodError(
            f"{prefix} the partner {answer!r} with no probability, though other cases have one. "
            "Return {vertex: probability} for every case, or for none."
        )
    pairs = []
    for vertex, p in answer.items():
        if not isinstance(p, Real) or not 0 <= float(p) <= MAX_TOTAL_PROBABILITY:
            raise MethodError(f"{prefix} the probability {p!r}, which is not from 0 to 1.")
        pairs.append((_get_vertex_position(problem, u, vertex), min(float(p), 1.0)))
    if (total := sum(p for _, p in pairs)) > MAX_TOTAL_PROBABILITY:
        raise MethodError(f"{prefix} probabilities that sum to {total:.4g}, which is above 1.")
    return sorted((pair for pair in pairs if pair[1] > 0), key=lambda pair: -pair[1])


def _get_case_position(problem: Problem, case: Hashable) -> int:
    cascade = problem.cascade
    if not is_member(case, cascade.position):
        raise MethodError(
            f"The method {problem.method} matched {case!r}, which is not in the cascade. "
            f"Its labels are {format_labels(cascade.labels, 3)}."
        )
    return cascade.position[case]


def _get_vertex_position(problem: Problem, u: int, vertex: Hashable) -> int:
    network = problem.network
    if not is_member(vertex, network.position):
        raise MethodError(
            f"The method {problem.method} matched {problem.cascade.labels[u]!r} to {vertex!r}, "
            f"which is not in the network. Its labels are {format_labels(network.labels, 3)}."
        )
    return network.position[vertex]
