"""Run the message passes, and expose their marginals and expected counts."""

import numpy as np

from diffalign.aligners.posterior.likelihood.attributes import count_expected_agreement
from diffalign.aligners.posterior.likelihood.fit import ExpectedCounts
from diffalign.aligners.posterior.likelihood.model import Model, Parameters
from diffalign.aligners.posterior.propagation.beliefs import (
    JUMP_TOTAL,
    LOG_SCALE,
    P_ABSENT,
    P_BEST,
    P_MISSING,
    P_SKIP,
    P_TO_ABSENT,
    P_UNLISTED,
    RETAINED_COUNT,
    PassContext,
)
from diffalign.aligners.posterior.propagation.fetch import FIRST_SLOT_ROW, gather_shared_fields
from diffalign.aligners.posterior.propagation.fields import ArrivalPrior, CavityFields
from diffalign.aligners.posterior.propagation.hub_set import HubSet
from diffalign.aligners.posterior.propagation.jobs import (
    ExecutionContext,
    JobRunner,
    Span,
    split_into_spans,
)
from diffalign.aligners.posterior.propagation.network_pass import (
    VertexStates,
    group_by_vertex,
    receive_messages,
    send_messages,
)
from diffalign.aligners.posterior.propagation.packer import Packer
from diffalign.aligners.posterior.propagation.states import States
from diffalign.aligners.posterior.propagation.tree_pass import Workspace, pass_down, pass_up
from diffalign.aligners.posterior.propagation.unpacking import pool_dense_states, unpack_states
from diffalign.compute.jit import kernel
from diffalign.compute.matching_sum import MAX_EXACT_SIDE, allocate_workspace
from diffalign.compute.ragged import compute_offsets
from diffalign.compute.simd import LANES


def build_degree_prior(model: Model) -> ArrivalPrior:
    """Return the arrival prior that depends only on each vertex's degree."""
    degree = model.graph.degree
    return ArrivalPrior.from_probabilities(
        model.arrival_prior, degree, degree.repeat(model.network_model.slot_count)
    )


class BeliefPropagation:
    """The states, their beliefs and the cavity fields, under one set of parameters.

    After `run_tree_passes`, `states` holds the retained states and `case` is `TreeMessages.case`.
    `listed[u]` is the total belief of case u's states, and `retained[u]` that of the retained ones.
    """

    def __init__(
        self, model: Model, parameters: Parameters, prior: ArrivalPrior, execution: ExecutionContext
    ) -> None:
        self.model, self.n = model, len(model.problem.network)
        self.runner = JobRunner(execution, self.n)
        self._packer = Packer(model, self.runner)
        self.set_parameters(parameters)
        self.hubs = HubSet(model, parameters.q, self.attributes)
        self.reset_fields(prior)

    def set_parameters(self, parameters: Parameters) -> None:
        self.parameters, self.terms = parameters, self.model.build_terms(parameters)
        self.attributes = self.model.attributes._replace(reliability=parameters.reliability)

    def reset_fields(self, prior: ArrivalPrior) -> None:
        """Reset the fields to those of `prior`, which depend on no belief."""
        model = self.model
        self.__dict__.pop("fields", None)  # Free the old fields first, to lower peak memory.
        self.fields = CavityFields.create_initial(
            prior, model.rows, int(model.network_model.slot_count.max())
        )
        self.vertex_states = VertexStates.create_empty(self.n)
        self._pooled_share = np.ones(len(model.tree.bin))
        self.update_fields(1.0, everywhere=True)

    def pack_states(self, states: States, dense: np.ndarray) -> None:
        """Set the states for the next passes. A `dense` case gets a state on every vertex."""
        states, dense = self.hubs.adjust_states(states, dense)
        self.packed = self._packer.pack_states(states, dense, self.hubs)
        self.hubs.link_states(self.packed.packing)
        self.case = self.packed.messages.case

    @property
    def context(self) -> PassContext:
        model, packed = self.model, self.packed
        return PassContext(
            model.graph,
            model.tree,
            self.terms,
            self.attributes,
            self.fields,
            packed.packing,
            packed.messages,
            self._pooled_share,
            packed.shared,
        )

    def run_tree_passes(self) -> None:
        """Run the upward and downward passes, which give the marginals for the current fields."""
        self.run_upward_pass()
        self._run_pass(is_upward=False)
        self.hubs.count_leaves_as_listed(self.case)
        self.listed = (1 - self.case[:, P_UNLISTED] - self.case[:, P_ABSENT]).clip(0, 1)
        self._unpack_states()

    def run_upward_pass(self) -> None:
        """Run the upward pass only, which suffices for `compute_log_weights`."""
        if self.packed.dense_rows:
            gather_shared_fields(self.context, np.unique(self.model.tree.bin[self.packed.dense]))
        self._run_pass(is_upward=True)

    def _run_pass(self, is_upward: bool) -> None:
        context, child_count = self.context, self.model.problem.cascade.child_count
        columns = int(context.packing.blocks.width.max(initial=0))
        is_ordinary, order = ~self.hubs.is_hub, -1 if is_upward else 1

        def run_job(span: Span) -> None:
            max_rows = child_count[slice(*span)].max(where=is_ordinary[slice(*span)], initial=0)
            grids = allocate_workspace(int(max_rows) + 1, columns, MAX_EXACT_SIDE)
            rows = (
                np.empty((columns + 2, LANES)),
                np.empty((2 * columns + FIRST_SLOT_ROW, LANES), np.float32),
            )
            with self.runner.borrow_vertex_buffer() as marks:
                buffers = Workspace._make([*grids, *rows, marks])
                for begin, end in self.hubs.split_span(span)[::order]:
                    if is_ordinary[begin]:
                        (pass_up if is_upward else pass_down)(context, buffers, begin, end)
                    elif is_upward:
                        self.hubs.passes[begin].pass_up(context, marks)
                    else:
                        self.hubs.passes[begin].pass_down(context, buffers)

        for stage in self.packed.stages[::order]:
            self.runner.map(run_job, stage)

    def _unpack_states(self) -> None:
        context, start = self.context, compute_offsets(self.case[:, RETAINED_COUNT].astype(int))
        states = self.states = States.allocate(start, start[-1])
        jump, slot = np.empty(start[-1], np.float32), np.empty(start[-1], np.int64)
        self.runner.map(
            lambda span: unpack_states(context, states, jump, slot, *span), self.packed.spans
        )
        owner = states.case.astype(np.int32)
        self.retained = np.bincount(owner, states.belief, len(self.case))
        columns = [states.vertex, owner, self.model.tree.bin[owner], states.belief, jump, slot]
        if self.packed.dense_rows:
            pools = pool_dense_states(
                context, self.model.time_bins.bin_count, self.packed.dense_rows
            )
            columns = list(map(np.concatenate, zip(columns, pools, strict=True)))
        if pools := self.hubs.list_leaf_occupants(context.messages):
            columns = list(map(np.concatenate, zip(columns, pools, strict=True)))
        grouped = group_by_vertex(self.n, *columns)
        self.vertex_states = VertexStates._make(
            [*grouped, context.messages.down, context.messages.up]
        )

    def update_fields(
        self, step: float, everywhere: bool = False, collect_counts: bool = False
    ) -> None:
        """Run one damped update of the fields, near the states or `everywhere`.

        `step` is 1 − damping. `compute_expected_counts` needs `collect_counts` for its edge counts.
        """
        model, fields, vertex_states = self.model, self.fields, self.vertex_states
        graph, rows, bin_count = model.graph, model.rows, model.time_bins.bin_count
        vertices = np.arange(self.n)
        if not everywhere:
            vertices = _find_active_vertices(
                graph.start,
                graph.neighbour,
                (vertex_states.occupancy > 0) | (fields.jump_weight < 0.999),
            )
        spans = split_into_spans(
            compute_offsets(model.network_model.slot_count[vertices] + 1), 0, len(vertices)
        )
        max_degree = int(model.network_model.slot_count.max())

        def send_span(span: Span) -> None:
            buffers = np.empty(((max_degree + 2) * rows, LANES)), np.empty(max_degree)
            send_messages(
                graph.start, fields, vertex_states, vertices[slice(*span)], step, *buffers
            )

        def receive_span(span: Span) -> tuple[np.ndarray, np.ndarray]:
            counts = (
                np.zeros((collect_counts * bin_count * rows, LANES)),
                np.zeros(self.terms.observed_level_count),
            )
            subset, buffers = vertices[slice(*span)], np.empty((2 * rows, LANES))
            receive_messages(graph, self.terms, fields, subset, bin_count, buffers, *counts)
            return counts

        self.runner.map(send_span, spans)
        self._edge_counts = self.runner.map(receive_span, spans)

    def compute_expected_counts(self) -> ExpectedCounts:
        """E-step: return the counts expected under the last tree passes and field update."""
        model, case, states = self.model, self.case, self.states
        bin_count, parent, level = model.time_bins.bin_count, model.tree.parent, model.graph.level
        missing, skip = case[:, P_MISSING], case[:, P_SKIP]
        direct = ((parent >= 0) * self.listed[parent] - missing - skip).clip(0)
        non_tree_pairs, escaped = (
            np.sum(parts, axis=0) for parts in zip(*self._edge_counts, strict=True)
        )
        transmitted = np.bincount(level, 1 - self.fields.non_tree[: len(level)], len(escaped)) / 2
        return ExpectedCounts(
            self.listed,
            case[:, P_BEST],
            direct,
            missing,
            case[:, P_TO_ABSENT],
            skip,
            non_tree_pairs.reshape(bin_count, -1)[:, : bin_count + 1].copy()
            if len(non_tree_pairs)
            else non_tree_pairs,
            transmitted[: len(escaped)],
            escaped,
            count_expected_agreement(self.attributes, states.start, states.vertex, states.belief),
            float(transmitted[len(escaped) :].sum()),
        )

    def compute_log_weights(self) -> np.ndarray:
        """Return each case's term of the cascade's log likelihood ratio against the null model."""
        case, root_count = self.case, self.model.problem.cascade.root_count
        parts = case[:, LOG_SCALE].copy()
        parts[:root_count] += np.log(case[:root_count, JUMP_TOTAL])
        return parts


@kernel
def _find_active_vertices(
    start: np.ndarray, neighbour: np.ndarray, is_occupied: np.ndarray
) -> np.ndarray:
    """Return the occupied vertices and their neighbours."""
    is_active = np.zeros(len(is_occupied), np.bool_)
    for v in range(len(is_occupied)):
        if is_occupied[v]:
            is_active[v] = True
            for e in range(start[v], start[v + 1]):
                is_active[neighbour[e]] = True
    return np.flatnonzero(is_active)
