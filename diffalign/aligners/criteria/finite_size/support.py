"""The one rule that `finite-size` adds to the upward pass: no competitor may dominate a candidate.

Among a hub's many children, two or three always have another neighbour in common, which the
paper's criteria alone would accept.
"""

import numpy as np

from diffalign.aligners.criteria.generations import Criteria
from diffalign.aligners.criteria.kernels import GIVEN, CandidateSets
from diffalign.aligners.criteria.thresholds import uses_competitor_rules
from diffalign.aligners.tuning import MIN_RELATIVE_SUPPORT, SUPPORT_LINKS_PER_BATCH
from diffalign.compute.ragged import compute_offsets, expand_ranges, split_by_work
from diffalign.model.keys import sort_unique

# A candidate has two linked children or more, so it cannot be dominated among fewer than this.
MIN_CHILD_COUNT = int(2 / MIN_RELATIVE_SUPPORT) + 1


class SupportedCriteria(Criteria):
    """The support of v for u is the number of u's children that have a link at v."""

    def apply_criteria_1_to_3(
        self, d: int, own: CandidateSets, children: CandidateSets
    ) -> CandidateSets:
        certified = super().apply_criteria_1_to_3(d, own, children)
        if not uses_competitor_rules(self.problem):
            return certified
        first, n = self.level_start[d], len(self.problem.network)
        owner = np.repeat(np.arange(len(own.start) - 1), np.diff(certified.start))
        pair = owner * n + certified.vertex
        wide = self.problem.cascade.child_count[first + owner] >= MIN_CHILD_COUNT
        contested = sort_unique(owner[wide & (certified.criterion != GIVEN)])
        if not len(contested):
            return certified
        batches = split_by_work(self.count_links(d, children)[contested], SUPPORT_LINKS_PER_BATCH)
        dominated = [self._find_dominated(d, contested[part], children) for part in batches]
        kept = ~np.isin(pair, np.concatenate(dominated))
        start = compute_offsets(kept)[certified.start]
        return CandidateSets(start, certified.vertex[kept], certified.criterion[kept])

    def _find_dominated(self, d: int, owners: np.ndarray, children: CandidateSets) -> np.ndarray:
        """The pairs u·n + v that are dominated, with u counted from the first vertex at depth d."""
        cascade, n = self.problem.cascade, len(self.problem.network)
        u = self.level_start[d] + owners
        child = expand_ranges(cascade.child_start[u], cascade.child_count[u])
        child, v = np.divmod(self._find_links(child, self.level_start[d + 1], children), n)
        owner = cascade.parent[child].astype(np.int64) - self.level_start[d]
        pair, support = np.unique(owner * n + v, return_counts=True)
        max_support = np.zeros(owners[-1] + 1, dtype=support.dtype)
        np.maximum.at(max_support, pair // n, support)
        return pair[(support > 1) & (support < MIN_RELATIVE_SUPPORT * max_support[pair // n])]

    def _find_links(
        self, child: np.ndarray, first_child: int, children: CandidateSets
    ) -> np.ndarray:
        """Each pair child·n + v where the child passes against, or is matched to, v's neighbour."""
        network, evidence, n = self.problem.network, self.evidence, len(self.problem.network)
        tests = evidence.end[child] - evidence.begin[child]
        test = expand_ranges(evidence.begin[child], tests)
        passed = evidence.log_ratio[test] > min(self.log_thresholds[1], self.log_thresholds[2])
        by_test = np.repeat(child, tests) * n + network.tail[evidence.edge[test]]

        matches = np.diff(children.start)[child - first_child]
        w = children.vertex[expand_ranges(children.start[child - first_child], matches)]
        neighbours = network.neighbour[expand_ranges(network.start[w], network.degree[w])]
        by_match = np.repeat(np.repeat(child, matches), network.degree[w]) * n + neighbours
        return sort_unique(np.append(by_test[passed], by_match))
