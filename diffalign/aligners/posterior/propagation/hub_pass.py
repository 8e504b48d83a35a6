"""The tree passes at one hub: the equations of `tree_pass`, with a sparse matching sum."""

from typing import NamedTuple

import numpy as np

from diffalign.aligners import tuning
from diffalign.aligners.posterior.hubs.plan import Hub, compute_attribute_weights
from diffalign.aligners.posterior.hubs.pools import PoolBeliefs, PoolClasses, PoolTerm
from diffalign.aligners.posterior.likelihood.model import Model
from diffalign.aligners.posterior.propagation.beliefs import (
    JUMP_TOTAL,
    LOG_SCALE,
    MIN_BELIEF,
    P_MISSING,
    P_SKIP,
    P_UNLISTED,
    UNLISTED,
    PassContext,
    count_blocks,
)
from diffalign.aligners.posterior.propagation.fields import (
    CASE_FACTOR,
    CavityFields,
    get_jump_weight,
)
from diffalign.aligners.posterior.propagation.packing import PRUNED, Packing
from diffalign.aligners.posterior.propagation.tree_pass import (
    Workspace,
    pass_down,
    send_parent_message,
    send_unlisted_messages,
)
from diffalign.aligners.posterior.propagation.two_hop import pass_two_hop_messages
from diffalign.compute.jit import noalloc_kernel
from diffalign.compute.ragged import expand_ranges
from diffalign.compute.simd import LANES
from diffalign.compute.sparse_matching_sum import (
    Background,
    Entries,
    SparseMatchingSum,
    compute_sparse_matching_sum,
)

_MAX_WEIGHT = 1e30
_NO_ENTRIES = Entries(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


class _HubState(NamedTuple):
    """The hub on `vertex`, in `lane` of its block `block`. Column j is the j-th of its `edges`.

    `slots` are the flat indices of its own slots. Each state of a child on a neighbour has a `row`,
    a `column` and the flat index `child_slot` of its slot that leads to the hub.
    """

    vertex: int
    block: int
    lane: int
    edges: np.ndarray
    slots: np.ndarray
    row: np.ndarray
    column: np.ndarray
    child_slot: np.ndarray


class _Grid(NamedTuple):
    """A state's matching sum. A tree edge on column j has the factor `edge_factor[j]`.

    `off_edge` has four rows by child: missing, skip, skip to unlisted, and on a pruned neighbour.
    """

    off_edge: np.ndarray
    edge_factor: np.ndarray
    entries: Entries
    background: Background

    def compute_sum(self) -> SparseMatchingSum:
        row_free = self.off_edge.sum(axis=0) + 1 / _MAX_WEIGHT
        return compute_sparse_matching_sum(row_free, self.entries, self.background)

    def scale_missing(self, factor: float) -> _Grid:
        return self._replace(off_edge=self.off_edge * np.array([[factor], [1], [1], [1]]))

    def scale_columns(self, factor: np.ndarray) -> _Grid:
        return _Grid(
            self.off_edge,
            self.edge_factor * factor,
            self.entries._replace(weight=self.entries.weight * factor[self.entries.column]),
            self.background._replace(
                profile_weight=self.background.profile_weight * factor[:, None]
            ),
        )


class HubPass:
    """The passes at `hub` for one packing of the states.

    After `pass_down`, `pooled` is each pooled case's probability of being on one of the hub's
    edges. `leaf_arrivals` has, for each likely state, its edges and the expected number of pooled
    leaves that arrive by each, by time bin.
    """

    def __init__(self, model: Model, hub: Hub, classes: PoolClasses, packing: Packing) -> None:
        self.hub, self.classes, self._model = hub, classes, model
        self._pooled_rows = classes.cases - hub.children[0]
        self._is_leaf_profile = model.problem.cascade.child_count[classes.profile_case] == 0
        self._states = _link_states(model, hub, packing)
        is_subtree = model.problem.cascade.child_count[hub.children] > 0
        is_corrected = is_subtree & ~hub.is_pooled & (packing.owner[hub.children] == hub.children)
        self._pruning_correction = np.where(
            is_corrected & bool(self._states), tuning.HUB_PRUNING_CORRECTION, 1
        )

    def pass_up(self, context: PassContext, vertex_buffer: np.ndarray) -> None:
        """Compute the hub's subtree weights, and its message to its parent.

            weight(u, v) ∝ prior(v) · attributes(u, v) · Z(children) / Z(children without data)

        The null model's error per edge is small, but would add up to decide a hub's vertex. The
        second sum takes its place, and has the same fields as the first.
        """
        hub, u = self.hub, self.hub.case
        graph, tree, terms, attributes, fields, packing, messages = context[:7]
        if terms.unreported > 0:
            _receive_two_hop_messages(context, vertex_buffer, u)
        self._class_weight, self._solved = self.classes.compute_weights(attributes), []
        blocks = slice(*packing.state[u : u + 2])
        log_weights, jump = messages.weight[blocks], messages.jump[blocks]
        log_weights[:], jump[:] = -_MAX_WEIGHT, 0
        messages.up[slice(*packing.slot[u : u + 2])] = 0
        # A known vertex's attribute weight is already n.
        scale = len(graph.degree) if attributes.pin[u] < 0 else 1
        weights = scale * hub.prior * compute_attribute_weights(attributes, [u], hub.vertices)[0]
        weights *= terms.null_jump_weight[tree.profile[u]] / graph.activity[hub.vertices].clip(1)
        log_if_absent = np.log(messages.case[hub.children, JUMP_TOTAL]).sum()
        for state in self._states:
            v, index = state.vertex, (state.block, state.lane)
            null_grid = self._build_null_grid(context, state)
            grid = self._add_child_messages(context, state, null_grid)
            log_ratio, grid, total = _fit_missing_odds(grid, null_grid, log_if_absent)
            self._solved.append((state, grid, total))
            log_weights[index] = log_ratio + np.log(weights[hub.vertices == v].item())
            jump[index] = graph.activity[v] * _get_jump_weight(fields, u, v)
            non_tree = _get_non_tree(fields)[state.edges, tree.bin[u]]
            messages.up.flat[state.slots] = total.column / non_tree
        context.pooled_share[u] = max(1 - hub.prior.sum(), 0)
        _send_parent_message(context, u, float(log_weights.max(initial=-np.inf)))
        # The correction must not count as evidence against the null model.
        messages.case[u, LOG_SCALE] -= np.log(self._pruning_correction).sum()

    def _build_null_grid(self, context: PassContext, state: _HubState) -> _Grid:
        """Return the grid for children of which only the profiles are known.

        A leaf has its exact weight on each neighbour, and a subtree its null weight.
        """
        graph, tree, terms, _, fields = context[:5]
        children, edges, cases = self.hub.children, state.edges, self.classes.profile_case
        edge_factor = fields.tree_edge_weight[edges].astype(float)
        edge_factor /= _get_non_tree(fields)[edges, tree.bin[self.hub.case]]
        off_edge = np.zeros((4, len(children)))
        off_edge[0] = terms.missing[children] * terms.null_jump_weight[tree.profile[children]]
        off_edge[0] *= graph.activity[state.vertex]
        off_edge[2] = max(len(edges) - 1, 0) * terms.unlisted_skip[children]
        weight = terms.weight_by_degree[tree.profile[cases]].T[graph.degree[graph.neighbour[edges]]]
        is_leaf = self._is_leaf_profile
        weight[:, is_leaf] = _compute_leaf_weights(context, cases[is_leaf], edges)
        # Where the fields favour an unlisted leaf, they must not thereby favour an absent hub.
        case_factor = fields.unlisted_factors[CASE_FACTOR, tree.bin[children]].clip(1)
        scale = terms.direct[children] * self._model.homophily.ratio[children]
        scale /= np.where(is_leaf[self.classes.child_profile], case_factor, 1)
        background = Background(
            scale,
            np.zeros(len(children), int),
            self.classes.child_profile,
            np.zeros(len(edges), int),
            np.ones((1, 1)),
            weight * edge_factor[:, None],
        )
        return _Grid(off_edge, edge_factor, _NO_ENTRIES, background)

    def _add_child_messages(
        self, context: PassContext, state: _HubState, null_grid: _Grid
    ) -> _Grid:
        """Return the grid with the listed children's states and the pooled children's classes."""
        packing, messages, classes = context.packing, context.messages, self.classes
        children, rows, edge_factor = self.hub.children, self._pooled_rows, null_grid.edge_factor
        case, direct = messages.case[children], context.terms.direct[children]
        if_pruned = messages.up[packing.slot[children], PRUNED]

        off_edge = null_grid.off_edge.copy()
        off_edge[0] *= case[:, JUMP_TOTAL]
        if context.terms.unreported > 0:
            off_edge[1] = messages.skip_up[packing.pair[children] + state.block, state.lane]
        off_edge[2] *= case[:, UNLISTED]
        listed_factor = np.bincount(state.row, edge_factor[state.column], len(children))
        off_edge[3] = if_pruned * direct * (edge_factor.sum() - listed_factor).clip(0)
        off_edge[3, rows] = 0

        background = null_grid.background._replace(scale=np.zeros(len(children)))
        if len(rows):
            leaves = rows[self._is_leaf_profile[classes.case_profile]]
            # A subtree's unlisted weight applies on and off the edges alike.
            background.scale[rows] = direct[rows] * case[rows, JUMP_TOTAL]
            background.scale[leaves] = direct[leaves] * np.exp(-case[leaves, LOG_SCALE])
            head_class = classes.vertex_class[context.graph.neighbour[state.edges]]
            present, column_class = np.unique(head_class, return_inverse=True)
            row_class = np.zeros(len(children), int)
            row_class[rows] = classes.case_class
            background = background._replace(
                row_class=row_class,
                column_class=column_class,
                class_weight=self._class_weight[:, present],
            )
        weight = messages.up.flat[state.child_slot] * edge_factor[state.column]
        weight *= (direct * self._pruning_correction)[state.row]
        return _Grid(off_edge, edge_factor, Entries(state.row, state.column, weight), background)

    def pass_down(self, context: PassContext, buffers: Workspace) -> None:
        """Compute the hub's marginals, and its messages to its children."""
        u, children, tree, packing = self.hub.case, self.hub.children, context.tree, context.packing
        messages, case = context.messages, context.messages.case
        # As a leaf, the hub receives its parent's message and sends none.
        child_start = tree.child_start.copy()
        child_start[u + 1] = child_start[u]
        pass_down(context._replace(tree=tree._replace(child_start=child_start)), buffers, u, u + 1)

        self.pooled = np.zeros(len(self._pooled_rows))
        self.leaf_arrivals: list[tuple[np.ndarray, np.ndarray]] = []
        self._terms: list[PoolTerm] = []
        if context.terms.unreported > 0:
            block_count = packing.state[u + 1] - packing.state[u]
            messages.skip_up[packing.pair[children[0]] :][: block_count * len(children)] = 0
        for state, grid, total in self._solved:
            belief = float(messages.belief[packing.state[u] + state.block, state.lane])
            if belief < MIN_BELIEF:
                continue
            if tree.parent[u] >= 0:
                # The edge of arrival is not available to a child.
                grid = grid.scale_columns((1 - messages.down.flat[state.slots] / belief).clip(0))
                total = grid.compute_sum()
            self._send_child_messages(context, state, belief, grid, total)
        case[self.classes.cases, P_UNLISTED] += self.pooled
        _send_off_edge_messages(context, buffers.vertex_buffer, u)

    def _send_child_messages(
        self,
        context: PassContext,
        state: _HubState,
        belief: float,
        grid: _Grid,
        total: SparseMatchingSum,
    ) -> None:
        children, messages, case = self.hub.children, context.messages, context.messages.case
        down = belief * total.entry * grid.edge_factor[state.column]
        down *= (context.terms.direct[children] * self._pruning_correction)[state.row]
        messages.down.flat[state.child_slot] = down.clip(max=_MAX_WEIGHT)
        messages.up.flat[state.slots] = belief * (1 - total.column)
        cavity = belief * total.row
        missing, skipped, unlisted, pruned = grid.off_edge * cavity
        case[children, P_MISSING] += missing
        case[children, P_UNLISTED] += unlisted + pruned
        if context.terms.unreported > 0:
            case[children, P_SKIP] += skipped + unlisted
            pairs = context.packing.pair[children] + state.block
            messages.skip_up[pairs, state.lane] = cavity.clip(max=_MAX_WEIGHT)
        if not len(self._pooled_rows):
            return

        background, head = grid.background, context.graph.neighbour[state.edges]
        self.pooled += (cavity * background.sum_rows(total.column))[self._pooled_rows]
        case_factor = (cavity * background.scale)[self._pooled_rows]
        vertex_factor = background.profile_weight * total.column[:, None]
        self._terms.append(PoolTerm(case_factor, head, vertex_factor))
        is_leaf = self._is_leaf_profile
        arrivals = np.zeros((len(head), context.fields.rows * LANES), np.float32)
        arrivals[:, context.tree.bin[self.classes.profile_case[is_leaf]]] = (
            background.sum_columns(cavity)[:, is_leaf] * total.column[:, None]
        )
        self.leaf_arrivals.append((state.edges, arrivals))

    def build_beliefs(self, context: PassContext) -> PoolBeliefs:
        """Return the pooled cases' marginals from the last `pass_down`.

        After a missing edge, a case is on any vertex in proportion to its jump weight.
        """
        classes, neighbours = self.classes, self.hub.neighbours
        jump = context.graph.activity * context.fields.jump_weight
        total = self._class_weight @ np.bincount(classes.vertex_class, jump)
        missing = context.messages.case[classes.cases, P_MISSING]
        factor = np.broadcast_to(
            jump[neighbours, None], (len(neighbours), len(classes.profile_case))
        )
        term = PoolTerm(missing / (total[classes.case_class] + 1e-300), neighbours, factor)
        return PoolBeliefs(classes, self._class_weight, neighbours, [*self._terms, term])


def _fit_missing_odds(
    grid: _Grid, null_grid: _Grid, log_if_absent: float
) -> tuple[float, _Grid, SparseMatchingSum]:
    """Return log(prior · Z / null Z), the grid and its sum.

    A source is also reposted by accounts that do not follow it. At the other cases' s, their
    missing edges would make the hub look absent from the network. While it does, the odds of a
    missing edge are raised, if that improves the fit.
    """
    fits: list[tuple[float, _Grid, SparseMatchingSum]] = []
    for factor, prior in tuning.HUB_MISSING_ODDS_PRIOR:
        scaled = grid.scale_missing(factor)
        total = scaled.compute_sum()
        log_ratio = total.log_total - null_grid.scale_missing(factor).compute_sum().log_total
        if fits and log_ratio + np.log(prior) <= fits[-1][0]:
            break
        fits.append((log_ratio + np.log(prior), scaled, total))
        if log_ratio > log_if_absent:
            break
    return fits[-1]


def _link_states(model: Model, hub: Hub, packing: Packing) -> list[_HubState]:
    """Return the hub's states with their links to the children's, which are then not orphans."""
    graph, blocks, u, children = model.graph, packing.blocks, hub.case, hub.children
    lane_count = LANES * (packing.state[children + 1] - packing.state[children])
    lanes = expand_ranges(LANES * packing.block[children], lane_count)
    is_allowed = blocks.allowed.flat[lanes] > 0
    lanes, rows = lanes[is_allowed], np.arange(len(children)).repeat(lane_count)[is_allowed]
    child_vertex = blocks.vertex.flat[lanes]

    states, column_of = [], np.full(len(graph.degree), -1)
    own = slice(packing.block[u], packing.block[u] + packing.state[u + 1] - packing.state[u])
    for block, lane in np.argwhere(blocks.allowed[own]).tolist():
        v = int(blocks.vertex[own][block, lane])
        edges = np.arange(*graph.start[v : v + 2])
        slots = (packing.slot[u] + blocks.row[own][block] + np.arange(len(edges))) * LANES + lane
        column_of[graph.neighbour[edges]] = np.arange(len(edges))
        linked = np.flatnonzero(column_of[child_vertex] >= 0)
        index, row, column = lanes[linked], rows[linked], column_of[child_vertex[linked]]
        column_of[graph.neighbour[edges]] = -1
        slot = graph.reverse[edges[column]] - blocks.edge.flat[index]
        slot = slot + packing.slot[children[row]] + blocks.row[index // LANES]
        blocks.is_orphan.flat[index] = 0
        child_slot = slot * LANES + index % LANES
        states.append(_HubState(v, block, lane, edges, slots, row, column, child_slot))
    return states


def _compute_leaf_weights(context: PassContext, cases: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the upward message of each leaf along each edge, without its attribute weight."""
    graph, tree, terms, _, fields = context[:5]
    head, k, profile = graph.neighbour[edges, None], tree.bin[cases], tree.profile[cases]
    uninfected_count = (fields.uninfected_degree[head] - 0.5).astype(int).clip(0)
    log_weight = terms.log_censoring[profile, uninfected_count] - terms.log_null_weight[profile]
    log_weight += fields.log_non_tree.reshape(-1, fields.rows * LANES)[head, k]
    weight = np.exp(log_weight.clip(max=np.log(_MAX_WEIGHT)))
    return weight / _get_non_tree(fields)[graph.reverse[edges, None], k]


def _get_non_tree(fields: CavityFields) -> np.ndarray:
    """Return the weight as a non-tree edge at a listed case, by edge and time bin."""
    return fields.incoming.reshape(-1, 2, fields.rows * LANES)[:, 0]


@noalloc_kernel
def _get_jump_weight(fields: CavityFields, u: int, v: int) -> float:
    return get_jump_weight(fields, u, v)


@noalloc_kernel
def _send_parent_message(context: PassContext, u: int, max_log_weight: float) -> None:
    send_parent_message(context, u, max_log_weight, 0.0)


@noalloc_kernel
def _send_off_edge_messages(context: PassContext, vertex_buffer: np.ndarray, u: int) -> None:
    send_unlisted_messages(context, vertex_buffer, u)


@noalloc_kernel
def _receive_two_hop_messages(context: PassContext, vertex_buffer: np.ndarray, u: int) -> None:
    """A child without states sends 0, which saves a scan of the hub's edges."""
    for c in range(context.tree.child_start[u], context.tree.child_start[u + 1]):
        if count_blocks(context.packing, c):
            pass_two_hop_messages(context, vertex_buffer, c, False)
        else:
            for b in range(count_blocks(context.packing, u)):
                for lane in range(LANES):
                    context.messages.skip_up[context.packing.pair[c] + b, lane] = 0
