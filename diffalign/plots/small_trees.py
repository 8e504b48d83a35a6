"""Small trees: their coordinates, and the figure of a worked ratio."""

from string import ascii_lowercase, ascii_uppercase

import numpy as np
import plotly.graph_objects as go

from diffalign.model.cascade import Cascade
from diffalign.plots.layout.tidy import build_segments, compute_tidy_positions, get_tree_edges
from diffalign.plots.style.theme import BLUE, GREY, PURPLE, build_hidden_axis, create_figure

# The labels of each root's children.
CASCADE_NAMES, NETWORK_NAMES = ascii_lowercase, ascii_uppercase


def compute_tree_points(cascade: Cascade) -> np.ndarray:
    """Return the coordinates of each case in the unit square, with the roots at y = 0."""
    x = compute_tidy_positions(cascade)
    leaf_count = np.count_nonzero(cascade.child_count == 0)
    return np.column_stack([x / leaf_count, cascade.depth / max(cascade.height, 1)]).round(3)


def plot_small_trees(tree: Cascade, other: Cascade, *, height: int = 190) -> go.Figure:
    """Return a figure of `tree` beside `other`, with a letter at each child of a root."""
    sides = ((tree, "cascade", PURPLE, CASCADE_NAMES), (other, "network", BLUE, NETWORK_NAMES))
    traces, titles = [], []
    for offset, (side, title, colour, letters) in zip((0, 1.2), sides, strict=True):
        x_position = compute_tidy_positions(side)
        x, y = offset + x_position / (2 * x_position[0]), -side.depth
        names = np.full(len(side), "")
        names[side.depth == 1] = list(letters[: side.child_count[0]])
        xs, ys = build_segments(x, y, get_tree_edges(side))
        traces += [
            go.Scatter(x=xs, y=ys, mode="lines", line={"color": GREY, "width": 1.5}),
            go.Scatter(
                x=x, y=y, text=names, mode="markers+text", textfont={"color": "white"},
                marker={"color": colour, "size": np.where(names == "", 11, 22), "opacity": 1},
                marker_line_width=0,
            ),
        ]  # fmt: skip
        titles.append({"x": x[0], "y": 0, "yshift": 20, "text": title, "showarrow": False})
    max_depth = max(tree.height, other.height, 1)
    return create_figure(
        *traces,
        height=height,
        annotations=titles,
        showlegend=False,
        hovermode=False,
        margin={"t": 4, "b": 4},
        xaxis=build_hidden_axis(range=[-0.05, 2.25]),
        yaxis=build_hidden_axis(range=[-1.15 * max_depth, 0.3 * max_depth]),
    )
