"""Apply the criteria to a whole generation at once, in compiled jobs on several threads."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from diffalign.aligners.criteria.evidence import Evidence
from diffalign.aligners.criteria.kernels import (
    GIVEN,
    CandidateSets,
    apply_downward_criterion,
    apply_upward_criteria,
)
from diffalign.aligners.criteria.rules import allocate_links
from diffalign.aligners.problem import Problem
from diffalign.aligners.tuning import LINKS_PER_JOB
from diffalign.compute.progress import Progress, ignore_progress, scale_progress
from diffalign.compute.ragged import compute_offsets, split_by_work
from diffalign.compute.threads import run_jobs


class Criteria:
    """Applies criteria to every pair at one depth. Known matches are neither changed nor reused."""

    def __init__(
        self,
        problem: Problem,
        evidence: Evidence,
        log_thresholds: Mapping[int, float],
        progress: Progress = ignore_progress,
    ) -> None:
        self.problem, self.evidence, self.log_thresholds = problem, evidence, log_thresholds
        self.max_depth = min(problem.d_max + 1, problem.cascade.height)
        self.level_start = problem.cascade.level_start[: self.max_depth + 2].tolist()
        self.partner = np.full(self.level_start[-1], -1, dtype=np.int32)
        self.taken = np.zeros(len(problem.network), dtype=np.bool_)
        for u, v in problem.known.items():
            self.taken[v] = True
            self.partner[u : u + 1] = v
        self.progress, self.visited_count = progress, 0

    def get_known_sets(self, d: int) -> CandidateSets:
        partner = self.partner[self.level_start[d] : self.level_start[d + 1]]
        vertex = partner[partner >= 0]
        return CandidateSets(
            compute_offsets(partner >= 0), vertex, np.full(len(vertex), GIVEN, dtype=np.int8)
        )

    def apply_criteria_1_to_3(
        self, d: int, own: CandidateSets, children: CandidateSets
    ) -> CandidateSets:
        first, next_first, stop = self.level_start[d : d + 3]
        network, evidence = self.problem.network, self.evidence
        child_start = (
            self.problem.cascade.child_start[first : next_first + 1].astype(np.int64) - next_first
        )
        begin, end = evidence.begin[next_first:stop], evidence.end[next_first:stop]
        links = self.count_links(d, children)
        enabled = np.isin(np.arange(4), self.problem.criteria)

        def certify(part: slice, out: CandidateSets) -> None:
            apply_upward_criteria(
                child_start[part.start :], _slice_sets(own, part), children,
                Evidence(begin, end, evidence.edge, evidence.log_ratio),
                network.start, network.neighbour, network.tail, self.taken,
                enabled, self.log_thresholds[1], self.log_thresholds[2],
                np.empty((links[part].max(), 4), dtype=np.int32), *allocate_links(),
                *self._allocate_scratch(), out,
            )  # fmt: skip

        return self._run_generation(certify, own, links)

    def count_links(self, d: int, children: CandidateSets) -> np.ndarray:
        """For each vertex at depth d, its children's tests and their candidates' edges."""
        first, next_first, stop = self.level_start[d : d + 3]
        tests = compute_offsets(
            self.evidence.end[next_first:stop] - self.evidence.begin[next_first:stop]
        )
        edges = compute_offsets(self.problem.network.degree[children.vertex])[children.start]
        return np.diff(
            (tests + edges)[self.problem.cascade.child_start[first : next_first + 1] - next_first]
        )

    def apply_criterion_4(
        self, d: int, own: CandidateSets, parents: CandidateSets
    ) -> CandidateSets:
        if 4 not in self.problem.criteria:
            return own
        previous_first, first, stop = self.level_start[d - 1 : d + 2]
        network, evidence = self.problem.network, self.evidence
        parent = self.problem.cascade.parent[first:stop].astype(np.int64) - previous_first
        begin, end = evidence.begin[first:stop], evidence.end[first:stop]

        def certify(part: slice, out: CandidateSets) -> None:
            apply_downward_criterion(
                parent[part], _slice_sets(own, part), parents,
                Evidence(begin[part], end[part], evidence.edge, evidence.log_ratio),
                network.neighbour, network.tail, self.taken, self.log_thresholds[4],
                *self._allocate_scratch(), out,
            )  # fmt: skip

        return self._run_generation(certify, own, end - begin + np.diff(parents.start)[parent])

    def _allocate_scratch(self) -> np.ndarray:
        return np.zeros((2, len(self.taken)), dtype=np.int32)

    def _run_generation(
        self, certify: Callable[[slice, CandidateSets], None], own: CandidateSets, links: np.ndarray
    ) -> CandidateSets:
        capacity = np.minimum(links + np.diff(own.start), len(self.taken))

        def run_job(part: slice) -> CandidateSets:
            size = capacity[part].sum()
            start = np.zeros(len(capacity[part]) + 1, dtype=np.int64)
            out = CandidateSets(
                start, np.empty(size, dtype=np.int32), np.empty(size, dtype=np.int8)
            )
            certify(part, out)
            return CandidateSets(
                start, out.vertex[: start[-1]].copy(), out.criterion[: start[-1]].copy()
            )

        total_count = 2 * len(self.partner)
        stage = scale_progress(
            self.progress,
            self.visited_count / total_count,
            (self.visited_count + len(links)) / total_count,
        )
        self.visited_count += len(links)
        jobs = split_by_work(capacity + links, LINKS_PER_JOB)
        return concatenate_sets(run_jobs(run_job, jobs, self.problem.threads, stage))


def _slice_sets(sets: CandidateSets, part: slice) -> CandidateSets:
    return sets._replace(start=sets.start[part.start : part.stop + 1])


def concatenate_sets(parts: Sequence[CandidateSets]) -> CandidateSets:
    if len(parts) == 1:
        return parts[0]
    return CandidateSets(
        compute_offsets(np.concatenate([np.diff(part.start) for part in parts])),
        np.concatenate([part.vertex for part in parts]),
        np.concatenate([part.criterion for part in parts]),
    )
