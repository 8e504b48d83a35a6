"""The arrays that one iteration of the tree passes reads and writes."""

from typing import NamedTuple

import numpy as np

from diffalign.aligners.posterior.likelihood.attributes import (
    AttributeTerm,
    compute_attribute_weight,
)
from diffalign.aligners.posterior.likelihood.model import LikelihoodTerms, Tree
from diffalign.aligners.posterior.likelihood.network_model import Graph
from diffalign.aligners.posterior.propagation.fields import CavityFields
from diffalign.aligners.posterior.propagation.packing import Packing
from diffalign.compute.jit import inline_kernel

# A state below this belief sends no message to its children or to the network.
MIN_BELIEF = 1e-5

# Columns of `TreeMessages.case`. Upward, in units of exp(LOG_SCALE): the subtree's weight if the
# case is UNLISTED (on a vertex that is not among its states) or ABSENT from the network, its total
# after a missing edge, and its total below an unlisted parent.
LOG_SCALE, UNLISTED, ABSENT, JUMP_TOTAL, UNLISTED_PARENT_TOTAL = range(5)
# Downward: the messages for arrival by a missing edge, and from an unlisted parent.
JUMP_MESSAGE, UNLISTED_PARENT_MESSAGE = 5, 6
# Marginals: the case is unlisted or absent; its parent is listed and their edge is missing, leads
# to an absent case or skips a case; and the largest belief of any state.
P_UNLISTED, P_ABSENT, P_MISSING, P_TO_ABSENT, P_SKIP, P_BEST = range(7, 13)
# The number of states to retain.
RETAINED_COUNT, CASE_COLUMNS = 13, 14


class TreeMessages(NamedTuple):
    """Lane arrays, except `case`. The downward pass overwrites some of the upward pass's values.

    By state: the subtree's `weight`, the marginal `belief`, the probability of arrival by a `jump`
    (along no single edge), and the two-hop message `skip_down`.

    By slot: `up` is the upward message, and then the probability that a child leaves by the slot.
    `down` is the downward message, and then the probability that the case arrives by it.

    By child and parent state: `skip_up` is the child's two-hop message, and then the cavity weight
    without that child.
    """

    case: np.ndarray
    weight: np.ndarray
    belief: np.ndarray
    jump: np.ndarray
    skip_down: np.ndarray
    up: np.ndarray
    down: np.ndarray
    skip_up: np.ndarray


class PassContext(NamedTuple):
    """All inputs and outputs of a tree pass.

    `pooled_share` is the share of each case's null weight that its states omit. `shared` buffers
    the fields at the dense cases' blocks.
    """

    graph: Graph
    tree: Tree
    terms: LikelihoodTerms
    attributes: AttributeTerm
    fields: CavityFields
    packing: Packing
    messages: TreeMessages
    pooled_share: np.ndarray
    shared: np.ndarray


@inline_kernel
def is_dense(packing: Packing, u: int) -> bool:
    return bool(packing.owner[u] != u)


@inline_kernel
def count_blocks(packing: Packing, u: int) -> int:
    return int(packing.state[u + 1] - packing.state[u])


@inline_kernel
def estimate_neighbour_weight(context: PassContext, u: int, e: int) -> float:
    """Return case u's weight on the head of edge e relative to a random vertex, to depth 1."""
    w = context.graph.neighbour[e]
    weight_by_degree = context.terms.weight_by_degree[
        context.tree.profile[u], context.graph.degree[w]
    ]
    return compute_attribute_weight(context.attributes, u, w) * weight_by_degree
