"""The step of Your data that writes a release."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.plots.risk import build_tradeoff_figure
from diffalign.reports.release import build_release
from diffalign.reports.release_document import CANDIDATES_HEADING, KEPT_HEADING, ReleaseResult
from diffalign.risk import DEFAULT_MAX_RISK, ONSET_RESOLUTIONS
from diffalign.risk.candidates import SEARCH_CUTS, list_columns, may_publish_exactly
from diffalign.risk.preparation import RiskSetup
from diffalign.ui.components.charts import show_chart
from diffalign.ui.components.messages import escape_markdown, show_input_errors
from diffalign.ui.controls import Control, declare_choice, declare_choices, declare_integer
from diffalign.ui.execution.progress import run_with_progress
from diffalign.ui.your_data.alignment_view import show_download_buttons
from diffalign.ui.your_data.uploads import cache_in_session

SEARCH, MANUAL = "Find the best", "Choose myself"
UNCHANGED, WITHHELD = "as it is", "withheld"
MODE = declare_choice("release_mode", [SEARCH, MANUAL])
MAX_RISK_PERCENT = declare_integer("max_risk", round(100 * DEFAULT_MAX_RISK), 1, 100)
# The job that the user asked for. Any change of a control makes another, which waits for a click.
REQUESTED_JOB: Control[int | None] = Control("release job", None, lambda _: None)


def format_summary(sentences: Sequence[str]) -> str:
    """Return `sentences` as Markdown, with the first in bold."""
    headline, *details = map(escape_markdown, sentences)
    return " ".join([f"**{headline}**", *details])


def show_release_step(
    cascade: Cascade, network: Network, setup: RiskSetup, options: dict[str, Any]
) -> None:
    """Show the controls of a release, build it on request, and offer it for download.

    `setup` lists the columns on offer, and `options` are keywords of `build_release`.
    """
    with st.container(border=True), show_input_errors(stop=False):
        st.markdown("**Write a release** with fresh ids, tested against this attacker.")
        button_row = st.container(horizontal=True, vertical_alignment="bottom")
        with button_row:
            percent = MAX_RISK_PERCENT.show(
                st.number_input, "Guessed right, at most (%)", width=190, step=5
            )
            mode = MODE.show(st.segmented_control, "Remedies")
            options = options | {"max_risk": percent / 100, "keep": _select_untested(setup)}
        if mode == MANUAL:
            with st.container(horizontal=True, vertical_alignment="bottom"):
                options |= _select_remedies(setup)
        job = (cascade, network, repr(options))
        if REQUESTED_JOB.value != hash(job):
            button_row.button(
                "Build the release", "build_release", on_click=REQUESTED_JOB.set, args=(hash(job),),
                type="primary",
            )  # fmt: skip
            return
        # The session keeps the result, so that the key matches the file that was downloaded.
        result = cache_in_session(
            "release", job,
            lambda: run_with_progress(
                lambda progress: build_release(cascade, network, progress=progress, **options),
                "Testing releases", job=hash(job),
            ),
        )  # fmt: skip
        if result is not None:
            _show_result(result)


def _select_untested(setup: RiskSetup) -> tuple[str, ...]:
    if not (names := setup.inventory.cascade_only):
        return ()
    return declare_choices(f"release keep {names}", names, ()).show(
        st.pills, "Also release, untested", key="release_keep", format_func=escape_markdown,
        help="The people do not have these columns, so no attack can measure their risk.",
    )  # fmt: skip


def _select_remedies(setup: RiskSetup) -> dict[str, Any]:
    def select(key: str, label: str, choices: list[str]) -> str:
        control = declare_choice(f"{key} {label} {choices}", choices)
        return control.show(st.selectbox, escape_markdown(label), key=key, width=150)

    options: dict[str, Any] = {"drop": [], "bands": {}}
    for index, (name, column) in enumerate(list_columns(setup).items()):
        widths = {f"bands of {width:g}": width for width in column.band_widths}
        exact = [UNCHANGED] * may_publish_exactly(name, column)
        choice = select(f"release_column_{index}", name, [*exact, *widths, WITHHELD])
        if choice == WITHHELD:
            options["drop"].append(name)
        elif choice in widths:
            options["bands"][name] = widths[choice]
    if setup.cascade is not None and setup.cascade.post_forest.time:
        resolutions = {f"to the {name}": name for name in ONSET_RESOLUTIONS}
        choice = select("release_onsets", "Onsets", [UNCHANGED, *resolutions, WITHHELD])
        options |= {"dates": choice != WITHHELD, "onset_resolution": resolutions.get(choice)}
    cuts = {f"{cut:.0%}": cut for cut in (*SEARCH_CUTS, 1)}
    return options | {"cut": cuts[select("release_cut", "Links cut", list(cuts))]}


def _show_result(result: ReleaseResult) -> None:
    if result.meets_limit:
        st.markdown(format_summary(result.summary))
        show_download_buttons(
            {
                "Release as CSV": ("release.csv", result.to_csv),
                "Key (keep it private)": ("key.csv", result.key_to_csv),
            }
        )
    else:
        st.error(escape_markdown(result.summary[0]), icon=":material/block:")
    tables = result.format_tables()
    if KEPT_HEADING in tables:
        st.markdown(f"**{KEPT_HEADING}**")
        st.dataframe(tables[KEPT_HEADING], hide_index=True)
    if CANDIDATES_HEADING in tables:
        st.markdown(f"**{CANDIDATES_HEADING}**")
        alt = "The share guessed right against the detail kept, for each release tried."
        figure = build_tradeoff_figure(result.candidates, result.search.max_risk)
        show_chart(figure, "tradeoff", lambda: result.candidates, alt=alt)
    st.caption(" ".join(map(escape_markdown, result.notes)))
