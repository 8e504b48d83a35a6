"""The hubs of one search: their fixed states, and their pooled children's effect on the rest."""

from itertools import pairwise

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.hub_detection import compute_max_ordinary_degree
from diffalign.aligners.posterior.hubs.plan import list_child_states, plan_hubs
from diffalign.aligners.posterior.hubs.pools import PoolBeliefs, PoolClasses
from diffalign.aligners.posterior.likelihood.attributes import AttributeTerm
from diffalign.aligners.posterior.likelihood.model import Model
from diffalign.aligners.posterior.propagation.beliefs import P_UNLISTED, PassContext, TreeMessages
from diffalign.aligners.posterior.propagation.hub_pass import HubPass
from diffalign.aligners.posterior.propagation.jobs import Span
from diffalign.aligners.posterior.propagation.packing import Packing
from diffalign.aligners.posterior.propagation.states import States
from diffalign.compute.ragged import compute_offsets, expand_ranges
from diffalign.compute.simd import LANES

_MIN_RIVAL_CHILDREN = tuning.MIN_HUB_CHILDREN // 4


class HubSet:
    """`is_hub` and `is_pooled` are by case. `passes` maps each hub to its current `HubPass`.

    The arrays by slot need `spare_rows` further rows, for the pooled leaves.
    """

    def __init__(self, model: Model, q: float, attributes: AttributeTerm) -> None:
        self._model, self._hubs = model, plan_hubs(model, q, attributes)
        self._classes = [PoolClasses.from_hub(model, hub) for hub in self._hubs]
        self.is_hub, self.is_pooled = np.zeros((2, len(model.tree.parent)), bool)
        for hub in self._hubs:
            self.is_hub[hub.case], self.is_pooled[hub.children] = True, hub.is_pooled
        self._is_leaf = model.problem.cascade.child_count == 0
        self._is_hub_vertex = np.zeros(len(model.problem.network), bool)
        self._initial_states, self.spare_rows = [], 0
        graph, slot_count = model.graph, model.network_model.slot_count
        for hub in self._hubs:
            degree = model.problem.network.degree[hub.vertices]
            self._is_hub_vertex[hub.vertices] = degree > compute_max_ordinary_degree(model.problem)
            edges = expand_ranges(graph.start[hub.vertices], slot_count[hub.vertices])
            self.spare_rows += model.rows * int(slot_count[graph.neighbour[edges]].sum())
            is_listed = ~self.is_fixed[hub.children] & (attributes.pin[hub.children] < 0)
            self._initial_states.append(list_child_states(hub, attributes, hub.children[is_listed]))
        self.passes: dict[int, HubPass] = {}

    @property
    def is_fixed(self) -> np.ndarray:
        """A mask of the cases that take no proposals."""
        return self.is_hub | self.is_pooled

    def mark_pooled_subtrees(self) -> np.ndarray:
        """Return a mask of the pooled cases and their descendants."""
        cascade, is_marked = self._model.problem.cascade, self.is_pooled.copy()
        for depth in range(2, cascade.height + 1 if is_marked.any() else 0):
            level = slice(*cascade.level_start[depth : depth + 2])
            is_marked[level] |= is_marked[cascade.parent[level]]
        return is_marked

    def adjust_states(self, states: States, dense: np.ndarray) -> tuple[States, np.ndarray]:
        """Return `states` with the hubs' own, and at the first call with their children's.

        A hub or a pooled leaf is never `dense`. Any other pooled child that is leaves its pool.
        """
        if not self._hubs:
            return states, dense
        dense = dense & ~self.is_hub & ~(self.is_pooled & self._is_leaf)
        self.is_pooled &= ~dense
        for i, hub in enumerate(self._hubs):
            if (hub.is_pooled & dense[hub.children]).any():
                self._hubs[i] = hub._replace(is_pooled=self.is_pooled[hub.children])
                self._classes[i] = PoolClasses.from_hub(self._model, self._hubs[i])
        own = [np.stack(np.broadcast_arrays(hub.case, hub.vertices)) for hub in self._hubs]
        case, vertex = np.hstack([*own, *self._initial_states])
        self._initial_states = []
        count = np.bincount(case, minlength=len(dense))
        added = States.from_vertices(count, vertex[case.argsort(kind="stable")], is_frontier=True)
        states = states.select_states(~self.is_hub[states.case]).concatenate(added)
        # A state costs as much as its vertex's degree, and most cases cannot rival a hub.
        is_minor = self._model.problem.cascade.child_count < _MIN_RIVAL_CHILDREN
        is_minor &= self._model.attributes.pin < 0
        is_dropped = is_minor[states.case] & self._is_hub_vertex[states.vertex]
        return states.select_states(~is_dropped), dense

    def link_states(self, packing: Packing) -> None:
        """Prepare the passes for a new `packing`."""
        self.passes = {
            hub.case: HubPass(self._model, hub, classes, packing)
            for hub, classes in zip(self._hubs, self._classes, strict=True)
        }

    def split_span(self, span: Span) -> list[Span]:
        """Split `span` so that each hub is alone in its part."""
        hubs = [u for u in self.passes if span[0] <= u < span[1]]
        boundaries = sorted({*span, *hubs, *(u + 1 for u in hubs)})
        return list(pairwise(boundaries))

    def count_leaves_as_listed(self, case: np.ndarray) -> None:
        """Remove the pooled leaves' belief from P_UNLISTED, since they occupy their vertices."""
        for hub_pass in self.passes.values():
            cases = hub_pass.classes.cases
            case[cases, P_UNLISTED] -= hub_pass.pooled * self._is_leaf[cases]

    def list_leaf_occupants(self, messages: TreeMessages) -> list[np.ndarray]:
        """Return the pooled leaves as one state per edge and time bin, or [] if there are none.

        The result is the columns that `group_by_vertex` takes. The states' slots are written to the
        last `spare_rows` rows of `messages`, where an edge's time bins are lanes.
        """
        parts = [part for hub_pass in self.passes.values() for part in hub_pass.leaf_arrivals]
        if not parts:
            return []
        graph, rows = self._model.graph, self._model.rows
        edges, arrivals = map(np.concatenate, zip(*parts, strict=True))
        head = graph.neighbour[edges]
        start = compute_offsets(self._model.network_model.slot_count[head].repeat(rows))
        start += len(messages.down) - self.spare_rows
        messages.down[start[0] : start[-1]] = messages.up[start[0] : start[-1]] = 0
        slot = (graph.reverse[edges] - graph.start[head]).repeat(rows)
        messages.down[start[:-1] + slot] = arrivals.reshape(-1, LANES)
        i, k = np.nonzero(arrivals > tuning.MIN_OCCUPANT_BELIEF)
        vertex, belief = head[i].astype(np.int32), arrivals[i, k]
        first_slot = start[i * rows + k // LANES] * LANES + k % LANES
        return [
            vertex,
            np.full_like(vertex, -1),
            k.astype(np.int32),
            belief,
            0 * belief,
            first_slot,
        ]

    def build_beliefs(self, context: PassContext) -> list[PoolBeliefs]:
        """Return the marginals of the pooled children, from the last downward pass."""
        return [each.build_beliefs(context) for each in self.passes.values() if len(each.pooled)]
