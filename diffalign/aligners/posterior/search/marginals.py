"""What the constraint of one case per vertex implies for the marginals and for the evidence."""

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from diffalign.aligners.posterior.propagation.states import States


def average_beliefs(beliefs: list[sparse.csr_array]) -> States:
    """Return the mean of several iterations' beliefs, each scaled to at most one case per vertex.

    Where belief propagation does not converge, it alternates between assignments that each look
    certain.
    """
    total = sparse.csr_array(beliefs[0].shape, dtype=np.float32)
    for matrix in beliefs:
        occupancy = np.bincount(matrix.indices, matrix.data, matrix.shape[1]).astype(np.float32)
        scaled = matrix.data / occupancy.clip(1)[matrix.indices]
        total += sparse.csr_array((scaled, matrix.indices, matrix.indptr), matrix.shape)
    return States.from_matrix(total / len(beliefs))


def compute_exclusion_evidence(states: States, occupancy: np.ndarray) -> float:
    """Return log P(no vertex has two cases | beliefs) − log P(the same | uniform beliefs).

    Both are Bethe's approximation of a permanent. With b the beliefs and r each vertex's vacancy,
    the first is Σ (1 − b)·log(1 − b) − Σ r·log r. It is 0 for a certain assignment.
    """
    n, case_count = len(occupancy), len(states.start) - 1
    belief, vacancy = states.belief.astype(float).clip(max=1), (1 - occupancy).clip(0)
    unlisted_count = max(case_count - occupancy.sum(), 0)
    vacancy *= max(1 - unlisted_count / (vacancy.sum() + 1e-9), 0)
    return float(
        (xlogy(1 - belief, 1 - belief) + belief).sum()
        - xlogy(vacancy, vacancy).sum()
        + xlogy(n - case_count, 1 - case_count / n)
    )
