"""The trees of a union of cascades as small multiples, with each post coloured by its author."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from diffalign.aligners.result import Alignment
from diffalign.aligners.score import Score
from diffalign.model.cascade import Cascade
from diffalign.model.posts import Posts
from diffalign.plots.layout.tidy import build_segments, get_tree_edges
from diffalign.plots.saving import get_result_parameters
from diffalign.plots.small_trees import compute_tree_points
from diffalign.plots.style.colouring import SELECTION_RING, choose_colouring, format_hover_text
from diffalign.plots.style.theme import (
    GREY,
    apply_opacity,
    build_fixed_margins,
    build_hidden_axis,
    create_unvalidated_figure,
    escape_plotly_text,
)
from diffalign.validation import InputError

MAX_TREES, MAX_MARKS = 100, 1500
# Columns for each row of the grid, and the part of a unit cell that its tree occupies.
GRID_ASPECT = 1.25
CELL_ORIGIN, CELL_SIZE = np.array([0.06, 0.3]), np.array([0.88, 0.58])


def build_forest_figure(
    result: Alignment,
    truth: Mapping[Any, Any] | None = None,
    *,
    trees: Sequence[int] | None = None,
    shade: bool = False,
    selected: int | None = None,
    score: Score | None = None,
    height: int = 440,
    max_marks: int = MAX_MARKS,
) -> go.Figure:
    """Draw each tree of a union in its own cell of a grid.

    Parameters
    ----------
    result : an alignment whose cascade has `posts`.
    truth, shade, score, height : as for `tree_figure`.
    trees : indices into `posts.tree_labels`, by default all. The first `MAX_TREES` are drawn, and
        a caption counts the rest.
    selected : a cascade position, which is circled in every tree that contains it.
    max_marks : shared equally by the trees. A larger tree is cut in breadth-first order, and its
        title counts the omitted posts.

    Returns
    -------
    plotly.graph_objects.Figure
        The `customdata` of each mark is its cascade position. The legend counts each case once.

    Raises
    ------
    InputError
        If the cascade is not a union of trees.
    """
    posts = result.cascade.posts
    if posts is None:
        raise InputError("build_forest_figure needs a union of trees, but cascade.posts is None.")
    if truth is not None and score is None:
        score = result.score(truth)
    tree_count = len(posts.tree_labels)
    trees = (range(tree_count) if trees is None else trees)[:MAX_TREES]
    column_count = min(len(trees), math.ceil(math.sqrt(GRID_ASPECT * len(trees))))
    row_count = math.ceil(len(trees) / column_count)
    corners = np.column_stack(np.divmod(np.arange(len(trees)), column_count)[::-1])

    cells = [_extract_tree(posts, index, max(max_marks // len(trees), 1)) for index in trees]
    offsets = np.cumsum([0, *map(len, cells)])
    edges = np.concatenate([get_tree_edges(t) + i for t, i in zip(cells, offsets, strict=False)])
    x, y = np.concatenate([_lay_out_cell(t) + xy for t, xy in zip(cells, corners, strict=True)]).T
    cases = posts.case[np.concatenate([tree.labels for tree in cells])]
    edge_x, edge_y = build_segments(x, y, edges)
    line = {"color": apply_opacity(GREY, 0.6), "width": 1}
    inert = {"hoverinfo": "skip", "showlegend": False}
    traces = [{"x": edge_x, "y": edge_y, "mode": "lines", "line": line, **inert}]

    colouring = choose_colouring(result, score, shade)
    marker_size = float(np.clip(height / row_count / 15, 5, 10))
    for category in np.unique(colouring.category[cases]).tolist():
        mask = colouring.category[cases] == category
        texts = [format_hover_text(result, u, truth, score) for u in cases[mask].tolist()]
        style = colouring.build_marker_style(category, cases[mask], marker_size)
        traces.append(style | {"x": x[mask], "y": y[mask], "hovertext": texts, "hoverinfo": "text"})
    if (is_selected := cases == selected).any():
        traces.append({"x": x[is_selected], "y": y[is_selected], **SELECTION_RING})

    omitted = np.bincount(posts.tree, minlength=tree_count)[list(trees)] - np.diff(offsets)
    titles = [
        escape_plotly_text(posts.tree_labels[index], 12) + (f" (+{count:,})" if count else "")
        for index, count in zip(trees, omitted.tolist(), strict=True)
    ]
    title_x, title_y = (corners + np.array([0.5, 0.12])).T
    text_style = {"mode": "text", "textfont": {"size": 10}, **inert}
    traces.append({"x": title_x, "y": title_y, "text": titles, **text_style})
    traces += colouring.build_legend(np.arange(len(result.cascade)))
    caption = {
        "text": f"{len(trees):,} of {tree_count:,} trees. The key counts each case once.",
        "xref": "paper", "yref": "paper", "x": 0.5, "y": 0, "yanchor": "top", "showarrow": False,
        "font": {"size": 11},
    }  # fmt: skip
    margins = build_fixed_margins(
        top=colouring.legend_height, bottom=20, itemclick=False, itemdoubleclick=False
    )
    return create_unvalidated_figure(
        traces, height=height, hovermode="closest", annotations=[caption], **margins,
        xaxis=build_hidden_axis(range=[0, column_count]),
        yaxis=build_hidden_axis(range=[row_count, 0]), meta=get_result_parameters(result),
    )  # fmt: skip


def _extract_tree(posts: Posts, index: int, max_size: int) -> Cascade:
    """Return the first `max_size` posts of a tree, labelled by their rows in `posts`."""
    rows = np.flatnonzero(posts.tree == index)[:max_size]
    parent = posts.parent[rows]
    return Cascade(np.where(parent < 0, -1, np.searchsorted(rows, parent)), rows.tolist())


def _lay_out_cell(tree: Cascade) -> np.ndarray:
    return CELL_ORIGIN + CELL_SIZE * compute_tree_points(tree)
