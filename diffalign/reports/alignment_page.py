"""The aligned tree of a user's files, as a Plotly figure and as a standalone HTML page."""

import plotly.graph_objects as go

from diffalign.io.writers.serialization import render_figure_page
from diffalign.plots.tree import tree_figure
from diffalign.reports.alignment import AlignmentReport

# A saved figure is rendered once, so its limit is higher than the dashboard's.
MAX_SAVED_MARKS = 3000


def build_report_figure(report: AlignmentReport, *, time_axis: bool = False) -> go.Figure:
    """Return the tree with names, drawn against the onsets if `time_axis`."""
    return tree_figure(
        report.result, report.truth, score=report.score, height=760, max_marks=MAX_SAVED_MARKS,
        time_axis=time_axis, names=True,
    )  # fmt: skip


def render_alignment_page(report: AlignmentReport, *, time_axis: bool = False) -> bytes:
    """Return a standalone HTML page with the tree, the summary and the notes."""
    sentences = [*report.get_summary(), *filter(None, [report.early_onset_note]), *report.notes]
    return render_figure_page(
        build_report_figure(report, time_axis=time_axis), "The aligned cascade", sentences
    )
