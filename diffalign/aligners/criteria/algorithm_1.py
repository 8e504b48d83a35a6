"""The paper's Algorithm 1: an upward and a downward pass of the criteria over the cascade.

`rules` has each criterion under its own name. The tests compare this function with the version in
tests/support/reference_implementation.py, which has all three of the paper's loops.
"""

from diffalign.aligners.criteria.generations import Criteria, concatenate_sets
from diffalign.aligners.criteria.kernels import CandidateSets


def algorithm_1(criteria: Criteria) -> CandidateSets:
    """The candidate set M_u of each u within depth d_max + 1, with the paper's line numbers.

    `M[d]` holds the sets of all the vertices at depth d, and each step covers every pair (u, v).
    """
    d_max = criteria.max_depth - 1  # Empty depths are skipped.

    M = [
        criteria.get_known_sets(d) for d in range(d_max + 2)
    ]  # Line 1: empty, but for known matches.
    for d in range(d_max, -1, -1):  # Lines 2 to 6: the upward pass.
        M[d] = criteria.apply_criteria_1_to_3(d, M[d], children=M[d + 1])
    for d in range(1, d_max + 2):  # Lines 7 to 11: the downward pass.
        M[d] = criteria.apply_criterion_4(d, M[d], parents=M[d - 1])
    return concatenate_sets(M)  # Line 12.
