"""An upper bound on the accuracy of any method, for runs of the paper's model.

`estimate` derives the bound from samples of the exact posterior, which `sampler` draws from the
likelihood in `likelihood`. `orbits` gives a looser bound from the cascade's symmetries alone.
"""

from diffalign.aligners.upper_bound.estimate import (
    DEFAULT_ITERATIONS,
    UpperBound,
    estimate_bound_seconds,
    estimate_upper_bound,
    get_unsupported_reason,
)
from diffalign.aligners.upper_bound.orbits import find_orbits

__all__ = [
    "DEFAULT_ITERATIONS",
    "UpperBound",
    "estimate_bound_seconds",
    "estimate_upper_bound",
    "find_orbits",
    "get_unsupported_reason",
]
