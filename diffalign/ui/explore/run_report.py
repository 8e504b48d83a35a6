"""The text beside a run: its verdict, its outcome rates and the theorem's conditions."""

from typing import cast

import streamlit as st

from diffalign import theory
from diffalign.aligners.criteria.result import CriteriaAlignment
from diffalign.aligners.score import NOT_ATTEMPTED, STATUS_NAMES, Score
from diffalign.formatting import format_count, format_log_ratio, format_percent
from diffalign.ui.components.inspector import STATUS_BADGES
from diffalign.ui.components.messages import escape_markdown, use_greek_symbols
from diffalign.ui.execution.runs import AlignedRun
from diffalign.ui.explore.verdict import build_verdict
from diffalign.ui.state.settings import Settings

VERDICT_STYLES = {
    "success": (st.info, "check_circle"),
    "many_wrong": (st.error, "error"),
    "few_correct": (st.warning, "help"),
    "extinct": (st.warning, "do_not_disturb_on"),
}
STATUS_DESCRIPTIONS = (
    "The true partner is the vertex's only candidate.",
    "The vertex has no candidate.",
    "The vertex has a false candidate, even if the true one is there too.",
)
CONDITION_BADGES = {
    True: ":green-badge[:material/check: met]",
    False: ":orange-badge[:material/close: not met]",
    None: ":gray-badge[:material/question_mark: unknown]",
}


def show_verdict(settings: Settings, aligned: AlignedRun) -> None:
    verdict = build_verdict(settings, aligned.run, aligned.result, aligned.score)
    show, icon = VERDICT_STYLES[verdict.kind]
    show(verdict.sentence, icon=f":material/{icon}:")


def show_counts(score: Score) -> None:
    totals = score.counts.sum(axis=0).tolist()
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"):
        st.caption("This cascade", width=58)
        for status, name in enumerate(STATUS_NAMES[:NOT_ATTEMPTED]):
            counts = f"{totals[status]:,} of {score.attempted:,} attempted."
            st.metric(
                f":{STATUS_BADGES[status]}[**{name}**]",
                format_percent(totals[status] / score.attempted),
                help=f"{STATUS_DESCRIPTIONS[status]} {counts}",
            )


def _describe_draw(aligned: AlignedRun) -> str:
    """Return sentences on the size of the cascade, skipped draws and unattempted vertices."""
    size, attempted, skipped = len(aligned.run.cascade), aligned.result.attempted, aligned.skipped
    reached = aligned.run.outbreak_size
    seen = f", and {size:,} of them were seen" if size < reached else ""
    sentences = [f"The cascade reached {reached:,} of {aligned.run.n:,} vertices{seen}."]
    if skipped:
        sentences.append(f"Skipped {format_count(skipped, 'earlier draw')} that died out.")
    if attempted < size:
        sentences.append(
            f"Deeper than d_max + 1, and so not attempted or drawn: {size - attempted:,}."
        )
    return " ".join(sentences)


def show_conditions(settings: Settings) -> None:
    st.markdown("**Does Theorem 1 apply?** It promises p_d as n grows, under these conditions.")
    for column, condition in zip(st.columns(3), theory.conditions(**settings.model), strict=True):
        with column.container(border=True, gap="xsmall", height="stretch"):
            badge = CONDITION_BADGES[condition.holds]
            st.markdown(f"**{condition.statement}** {badge} It is {condition.value:.3g}.")
            st.caption(condition.meaning)
    if settings.base != Settings.base:
        st.caption("The theorem also needs an Erdős–Rényi network, which this is not.")
    if settings.delay or settings.max_size or settings.unreported:
        st.caption("The theorem also needs every case to be seen, in whole generations.")


def show_notes(aligned: AlignedRun) -> None:
    result = aligned.result
    search = f"{result.method} ran a {result.search} search"
    if result.aligner.uses_criteria:
        log_threshold = cast(CriteriaAlignment, result).log_threshold
        search += f", with a log threshold of {format_log_ratio(log_threshold)}"
    method_note = (
        f"{search}." if result.aligner.built_in else f"{result.method}: {result.aligner.summary}"
    )
    st.caption(
        escape_markdown(
            use_greek_symbols(" ".join([_describe_draw(aligned), method_note, *result.notes]))
        )
    )
