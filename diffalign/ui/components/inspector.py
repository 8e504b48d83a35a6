"""A clickable tree, and the panel that explains the outcome of the selected vertex."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from diffalign.aligners.explanations.explanation import TransmittingContact
from diffalign.aligners.result import Alignment
from diffalign.aligners.score import CORRECT, MISSING, NOT_ATTEMPTED, STATUS_NAMES, WRONG, Score
from diffalign.formatting import format_percent
from diffalign.model.population import MAX_VERTICES
from diffalign.plots.evidence import build_bits_figure, build_views_figure
from diffalign.plots.local_views import LocalViews, build_local_views
from diffalign.plots.style.colouring import format_vertex_name, get_top_candidates
from diffalign.plots.tree import tree_figure
from diffalign.ui.components.charts import show_chart
from diffalign.ui.components.messages import escape_markdown
from diffalign.ui.controls import Control, declare_integer, make_optional
from diffalign.ui.widgets import show_controlled_widget

type Truth = Mapping[Any, Any] | None
type Parameters = Mapping[str, object] | None

# These hold labels, which survive changes to the tree. Only integer labels fit in a link.
VERTEX: Control[Any] = make_optional(declare_integer("vertex", 0, 0, MAX_VERTICES), word="none")
PARTNER: Control[Any] = make_optional(declare_integer("partner", 0, 0, MAX_VERTICES), word="none")

PANEL_KEY = "inspector"
STATUS_BADGES = ("blue", "gray", "orange")
MAX_LISTED_CANDIDATES = 5
CRITERIA_KEY = (
    "L is how much likelier two subtrees are as a true pair than as strangers. Green passed the "
    "test, grey failed it, and blue was matched earlier."
)
PROBABILITY_KEY = "Blue ties an accepted match, green a likely one, and grey an unlikely one."
MATCH_KEY = "Blue ties a relative to its own match."


def get_selected_vertex(result: Alignment) -> int | None:
    """Return the cascade position of this page's selection, if `result` attempted it."""
    u = None if VERTEX.value is None else result.cascade.position.get(VERTEX.value)
    return u if u is not None and u < result.attempted else None


def select_vertex(result: Alignment, u: int) -> None:
    """Select cascade position `u` on this page."""
    _select_label(result.cascade.labels[u])


def _select_label(label: object) -> None:
    VERTEX.set(label)
    PARTNER.set(None)


def show_selection_notice(result: Alignment) -> None:
    """If the selected vertex cannot be displayed for `result`, say why."""
    if VERTEX.value is None or get_selected_vertex(result) is not None:
        return
    u = result.cascade.position.get(VERTEX.value)
    if u is None:
        reason = "it is not in this cascade."
    else:
        depths = result.cascade.depth
        reason = (
            f"it is at depth {depths[u]}, and {escape_markdown(result.method)} stops at depth "
            f"{depths[result.attempted - 1]}. Raise **d_max**, or choose another **Method**."
        )
    st.info(
        f"Vertex {escape_markdown(VERTEX.value)} is not shown: {reason}",
        icon=":material/visibility_off:",
    )


def show_clickable_tree(
    result: Alignment,
    truth: Truth = None,
    *,
    name: str = "tree",
    on_select: Callable[[], object] | None = None,
    parameters: Parameters = None,
    **options: Any,
) -> int | None:
    """Show `tree_figure(result, truth, **options)`, and return the selected position.

    A click selects the nearest vertex, calls `on_select` and scrolls the inspector into view.
    """

    def handle_click(point: dict[str, Any]) -> None:
        select_vertex(result, point["customdata"])
        if on_select:
            on_select()

    def build_table() -> pd.DataFrame:
        labels, table = result.cascade.labels, result.to_frame()
        parents = [labels[u] if u >= 0 else None for u in result.cascade.parent.tolist()]
        table.insert(1, "parent", pd.Series(parents, dtype=object))
        if truth is not None:
            table["truth"] = pd.Series(list(map(truth.get, labels)), dtype=object)
            table["outcome"] = np.take(STATUS_NAMES, result.score(truth).status)
        return table

    selected = get_selected_vertex(result)
    show_chart(
        tree_figure(result, truth, selected=selected, **options), name, build_table,
        alt=f"The cascade as a tree, coloured by what {result.method} made of each vertex.",
        on_click=handle_click, scroll_to=PANEL_KEY, parameters=parameters,
    )  # fmt: skip
    return selected


def show_next_vertex_buttons(result: Alignment, score: Score) -> None:
    """Show buttons that cycle through the vertices of each outcome, including folded ones."""
    selected = get_selected_vertex(result)
    for status, outcome in enumerate(STATUS_NAMES[:NOT_ATTEMPTED]):
        positions = np.flatnonzero(score.status == status)
        if selected is not None:
            positions = np.roll(positions, -np.count_nonzero(positions <= selected))
        st.button(
            f"Next {outcome}", disabled=len(positions) == 0, size="small", on_click=_select_label,
            args=[result.cascade.labels[u] for u in positions[:1]],
        )  # fmt: skip


def inspect_vertex(
    result: Alignment,
    u: int,
    truth: Truth = None,
    *,
    height: int = 300,
    parameters: Parameters = None,
) -> None:
    """Show why cascade position `u` was matched, missed or mismatched."""
    with st.container(key=PANEL_KEY, gap="xsmall"):
        show_selection_notice(result)
        true_partner = _get_true_partner(result, u, truth)
        _show_heading(result, u, true_partner)
        v = _choose_partner(result, u, true_partner)
        if v is not None or result.aligner.uses_criteria:
            _show_evidence(result, build_local_views(result, u, v), truth, height, parameters)


def _show_heading(result: Alignment, u: int, true_partner: int | None) -> None:
    candidates, badge = result.candidates_at(u).tolist(), ""
    if true_partner is not None:
        status = CORRECT if candidates == [true_partner] else WRONG if candidates else MISSING
        badge = f":{STATUS_BADGES[status]}-badge[{STATUS_NAMES[status]}]"
    name = escape_markdown(format_vertex_name(result.cascade, u))
    # The criteria give a reason for each pair, which is displayed with the evidence.
    reason = "" if result.aligner.uses_criteria else f": {escape_markdown(result.reason_at(u))}"
    # In a union of trees, a case has a different depth in each.
    depth = f"at depth {result.cascade.depth[u]}" if result.cascade.posts is None else ""
    st.markdown(f"**Vertex {name}** {badge} {depth}{reason}")
    probability = dict(get_top_candidates(result, u)).get(int(result.match[u]), 1.0)
    if probability < 1 - result.problem.error_rate:
        st.caption(
            f"This match is only {format_percent(probability)} sure. The error rate of "
            f"{format_percent(result.problem.error_rate)} is a mean over all accepted matches, so "
            "the near-certain ones make room for a few like this."
        )


def _show_evidence(
    result: Alignment, views: LocalViews, truth: Truth, height: int, parameters: Parameters
) -> None:
    u, v, aligner = views.u, views.v, result.aligner
    sentences = [views.sentence]
    parent_partner = _get_true_partner(result, int(result.cascade.parent[u]), truth)
    is_true_pair = v == _get_true_partner(result, u, truth)
    if is_true_pair and parent_partner not in (None, *result.network.neighbours(v)):
        sentences.append("The edge from its parent is not in the network.")
    if views.contact:
        sentences.append(_describe_contact(result, views.contact))
    st.caption(escape_markdown(" ".join(sentences)))
    show_chart(
        build_views_figure(result, views, truth, height), "evidence",
        lambda: _build_link_table(result, views), parameters=parameters,
        alt="The vertex's surroundings in the cascade, facing its partner's in the network.",
    )  # fmt: skip
    key = PROBABILITY_KEY if aligner.gives_probabilities else MATCH_KEY
    st.caption(
        "The two gold vertices are the pair in question, each with the top of what hangs from it. "
        + (CRITERIA_KEY if aligner.uses_criteria else key)
    )
    if v == result.best_guess[u] and (bits := result.evidence_at(u)):
        table = pd.DataFrame({"source": list(bits), "bits": list(bits.values())})
        alt = "The bits of evidence for this match, by source."
        show_chart(build_bits_figure(result, u), "bits", table, alt=alt, parameters=parameters)


def _describe_contact(result: Alignment, contact: TransmittingContact) -> str:
    infector = format_vertex_name(result.network, result.network.position[contact.infector])
    is_date = isinstance(contact.time, np.datetime64)
    time = str(contact.time).replace("T", " ") if is_date else f"time {contact.time:.12g}"
    return (
        f"If {infector} infected it, the contact that most probably transmitted is the one at "
        f"{time} ({format_percent(contact.probability)})."
    )


def _get_true_partner(result: Alignment, u: int, truth: Truth) -> int | None:
    label = result.cascade.labels[u]
    if truth is None or u < 0 or label not in truth:
        return None
    return result.network.position.get(truth[label])


def _choose_partner(result: Alignment, u: int, true_partner: int | None) -> int | None:
    """Offer the candidates of `u`, false ones first, and return the chosen network position."""
    network, probabilities = result.network, dict(get_top_candidates(result, u))
    candidates = result.candidates_at(u).tolist()
    false_candidates = [v for v in candidates if v != true_partner]
    requested = network.position.get(PARTNER.value)
    if PARTNER.value is not None and requested is None:
        st.caption(f"The partner {escape_markdown(PARTNER.value)} is not in this network.")
    leading = [*(false_candidates or [true_partner]), *probabilities][: MAX_LISTED_CANDIDATES - 1]
    choices = [v for v in dict.fromkeys([*leading, true_partner, requested]) if v is not None]
    if len(choices) < 2:
        return next(iter(choices), None)
    if (listed_count := len(set(choices).intersection(candidates))) < len(candidates):
        st.caption(f"It has **{len(candidates):,} candidates**. These are {listed_count} of them:")

    def format_choice(v: int) -> str:
        text = format_vertex_name(network, v)[:30]
        if true_partner is not None and (v == true_partner or v in false_candidates):
            text += " (true)" if v == true_partner else " (false)"
        if v in probabilities:
            text += f" · {format_percent(probabilities[v])}"
        return escape_markdown(text)

    # Streamlit retains `format_func` for the whole session, so it must not reference `result`.
    texts = {network.labels[v]: format_choice(v) for v in choices}
    label = network.labels[choices[0] if requested is None else requested]
    show_controlled_widget(
        st.pills, "partner", label, PARTNER.set, "Rival candidates", options=list(texts),
        required=True, format_func=texts.get, size="small", label_visibility="collapsed",
    )  # fmt: skip
    return network.position[label]


def _build_link_table(result: Alignment, views: LocalViews) -> pd.DataFrame:
    rows = [
        (
            result.cascade.labels[views.cascade.vertex[link.cascade_node]],
            result.network.labels[views.network.vertex[link.network_node]],
            link.kind,
            link.text,
        )
        for link in views.links
    ]
    return pd.DataFrame(rows, columns=["cascade_vertex", "network_vertex", "kind", "evidence"])
