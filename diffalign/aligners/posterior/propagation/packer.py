"""Pack a list of states into SIMD blocks, and allocate the arrays that the tree passes write."""

from typing import NamedTuple

import numpy as np

from diffalign.aligners.posterior.likelihood.model import Model
from diffalign.aligners.posterior.propagation.beliefs import CASE_COLUMNS, TreeMessages
from diffalign.aligners.posterior.propagation.fetch import FIRST_SLOT_ROW
from diffalign.aligners.posterior.propagation.hub_set import HubSet
from diffalign.aligners.posterior.propagation.jobs import (
    JobRunner,
    Span,
    split_into_spans,
    split_into_stages,
)
from diffalign.aligners.posterior.propagation.packing import (
    Packing,
    StateBlocks,
    compute_case_layout,
    fill_blocks,
    fill_links,
)
from diffalign.aligners.posterior.propagation.states import States
from diffalign.compute.ragged import compute_offsets
from diffalign.compute.simd import LANES


class PackedStates(NamedTuple):
    """Each `dense` case has `dense_rows` rows of slots. `spans` and `stages` list the jobs."""

    packing: Packing
    messages: TreeMessages
    shared: np.ndarray
    dense: np.ndarray
    dense_rows: int
    spans: list[Span]
    stages: list[list[Span]]


class Packer:
    """Reuses its buffers between calls, to avoid the page faults of new memory."""

    def __init__(self, model: Model, runner: JobRunner) -> None:
        self._model, self._runner = model, runner
        self._buffers: dict[str, np.ndarray] = {}

    def pack_states(self, states: States, dense: np.ndarray, hubs: HubSet) -> PackedStates:
        """Return `states` packed, with a state on every vertex for the `dense` cases."""
        model, case_count = self._model, len(dense)
        count = np.append(np.diff(states.start) * ~dense, len(model.problem.network) * dense.any())
        start = compute_offsets(-(-count // LANES))
        blocks, rows = self._build_blocks(states, dense, start)
        table, (size, slots, pairs, links) = compute_case_layout(
            model.tree, dense, hubs.is_hub, start, rows
        )
        packing = Packing._make([blocks, *table, self._get_buffer("links", links, np.int32)])
        cumulative_work = packing.slot + packing.state
        spans = split_into_spans(cumulative_work, 0, case_count)

        def link_span(span: Span) -> None:
            with self._runner.borrow_vertex_buffer() as buffer:
                fill_links(model.graph, model.tree, packing, start, buffer[0].view(np.int32), *span)

        self._runner.map(link_span, [*spans[:-1], (spans[-1][0], case_count + 1)])

        dense_blocks, dense_rows = int(start[-1] - start[-2]), int(rows[-1] * dense.any())
        shared = self._get_buffer(
            "shared", (FIRST_SLOT_ROW * dense_blocks + 2 * dense_rows) * model.rows * LANES
        )
        # Each time bin's pool is stored as one more dense case.
        size = size + model.time_bins.bin_count * dense_blocks
        slots = slots + model.time_bins.bin_count * dense_rows + hubs.spare_rows
        arrays = map(
            self._get_buffer,
            TreeMessages._fields[1:],
            (size, size, size, size, slots, slots, pairs),
            strict=True,
        )
        messages = TreeMessages(np.zeros((case_count, CASE_COLUMNS)), *arrays)
        stages = (
            split_into_stages(cumulative_work, model.problem.cascade.level_start)
            if len(spans) > 1
            else [spans]
        )
        return PackedStates(packing, messages, shared, dense, dense_rows, spans, stages)

    def _build_blocks(
        self, states: States, dense: np.ndarray, start: np.ndarray
    ) -> tuple[StateBlocks, np.ndarray]:
        model, size, rows = self._model, start[-1], np.empty(len(start) - 1, np.int64)
        blocks = StateBlocks(
            *(self._get_buffer(name, size, np.int32) for name in StateBlocks._fields[:3]),
            *(self._get_buffer(name, size) for name in StateBlocks._fields[3:7]),
            *np.empty((2, size), np.int32),
        )

        def fill_span(span: Span) -> None:
            degree_counts = np.zeros(len(model.degrees.value), np.int64)
            fill_blocks(
                model.graph,
                model.attributes,
                states,
                dense,
                start,
                blocks,
                rows,
                degree_counts,
                *span,
            )

        self._runner.map(fill_span, split_into_spans(start, 0, len(rows)))
        return blocks, rows

    def _get_buffer(self, name: str, rows: int, dtype: type = np.float32) -> np.ndarray:
        if name not in self._buffers or len(self._buffers[name]) < rows:
            self._buffers[name] = np.empty((rows + rows // 4, LANES), dtype)
        return self._buffers[name][:rows]
