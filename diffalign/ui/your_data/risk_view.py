"""The risk report on Your data."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from diffalign.aligners.methods import POSTERIOR
from diffalign.compute.progress import Progress
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.model.population import MAX_VERTICES
from diffalign.plots.risk import build_depth_figure, build_risk_figure
from diffalign.reports.risk import MAX_TRIALS, risk_report
from diffalign.reports.risk_document import EXPOSED_HEADING, RiskReport
from diffalign.reports.risk_text import TERMS, join_names
from diffalign.risk import DEFAULT_TRIALS, ONSET_RESOLUTIONS
from diffalign.risk.columns import build_inventory
from diffalign.ui.components.charts import show_chart
from diffalign.ui.components.messages import escape_markdown
from diffalign.ui.controls import (
    Control,
    declare_choice,
    declare_choices,
    declare_flag,
    declare_integer,
    make_optional,
)
from diffalign.ui.execution.progress import compile_method, run_with_progress
from diffalign.ui.your_data.alignment_view import show_download_buttons
from diffalign.ui.your_data.release_view import format_summary, show_release_step
from diffalign.ui.your_data.uploads import cache_in_session

SIZE = make_optional(declare_integer("size", 1, 1, MAX_VERTICES))
TRIALS = declare_integer("trials", DEFAULT_TRIALS, 1, MAX_TRIALS)
KNOWN_MATCHES = declare_integer("public_cases", 0, 0, MAX_VERTICES)
DATES = declare_flag("dates", True)
RESOLUTION = make_optional(declare_choice("onset_resolution", ONSET_RESOLUTIONS))
RISK_CONTROLS: list[Control[Any]] = [SIZE, TRIALS, KNOWN_MATCHES, DATES, RESOLUTION]


def show_risk(network: Network, cascade: Cascade | None, options: dict[str, Any]) -> None:
    """Show the risk report and, for a real cascade, the step that writes a release.

    `options` are keywords of `risk_report`, to which this view's controls add.
    """
    inventory = cache_in_session(
        "risk columns",
        (network, cascade, repr(options.get("attributes"))),
        lambda: build_inventory(network, cascade, options.get("attributes")),
    )
    report_options = options | _show_controls(cascade, list(inventory.shared))
    unpaired = inventory.cascade_only
    acknowledgement = declare_flag(f"unpaired {unpaired}")
    if unpaired and acknowledgement.value:
        report_options["attributes"] = inventory.pairs
    job = (network, cascade, repr(report_options))

    def run_stage(label: str, compute: Callable[[Progress], RiskReport]) -> RiskReport | None:
        def run_job() -> RiskReport | None:
            compile_method(POSTERIOR)
            return run_with_progress(compute, label, job=hash(job))

        return cache_in_session(label, job, run_job)

    report = run_stage(
        "Simulating outbreaks on the network",
        lambda progress: risk_report(
            network, cascade, shape_alone=False, remedies=False, progress=progress, **report_options
        ),
    )
    if report is None:
        return
    summary = st.empty()
    summary.markdown(format_summary(report.summary))
    if report.needs_choice or (unpaired and acknowledgement.value):
        label = f"Count the risk without {escape_markdown(join_names(unpaired))}"
        acknowledgement.show(st.toggle, label, key="ignore_unpaired")
    for warning in report.warnings:
        st.warning(escape_markdown(warning), icon=":material/warning:")
    downloads, release_step = st.container(), st.container()
    left, right = st.columns(2, gap="medium")
    compared = left.container()
    with left:
        _show_cases(report)
    st.caption(" ".join(map(escape_markdown, report.notes)))
    if cascade is not None:
        with release_step:
            # A release is modelled on the cascade alone, and has remedies of its own.
            known = {"known_matches": report_options["known_matches"]}
            show_release_step(cascade, network, report.setup, options | known)
    # The slow stages run last, while the headline is already on the page.
    with compared:
        with_shape = run_stage("Trying the shape alone", report.with_shape_alone)
        report = with_shape or report
        summary.markdown(format_summary(report.summary))
        _show_compared(report)
    with right:
        if with_shape:
            report = run_stage("Trying ways to lower it", report.with_remedies) or report
        _show_remedies(report)
    with downloads:
        page, data = ("risk.html", report.to_html), ("risk.json", report.to_json)
        show_download_buttons({"Report as a page": page, "JSON": data})


def _show_controls(cascade: Cascade | None, column_names: list[str]) -> dict[str, Any]:
    """Draw the controls of the simulated releases, and return their values as options."""
    options: dict[str, Any] = {}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options["size"] = SIZE.show(
            st.number_input, "Cases in an outbreak", width=170, step=50,
            placeholder="auto" if cascade is None else "as here",
        )  # fmt: skip
        options["trials"] = TRIALS.show(
            st.number_input, "Trials", width=110, step=12, help="How many outbreaks to simulate."
        )
        options["known_matches"] = KNOWN_MATCHES.show(
            st.number_input, "Public cases", width=110,
            help="In each simulation, the attacker knows who this many random cases are. To name "
            "particular cases, upload Known matches.",
        )  # fmt: skip
        if cascade is None and column_names:
            control = declare_choices(f"released {column_names}", column_names, column_names)
            options["attributes"] = control.show(
                st.pills, "Columns released", key="released", format_func=escape_markdown
            )
        if cascade is None or cascade.post_forest.time:
            options["dates"] = None if DATES.show(st.toggle, "Dates are released") else False
            if DATES.value:
                options["onset_resolution"] = RESOLUTION.show(
                    st.selectbox, "Onsets to the", width=130,
                    placeholder="exact" if cascade is None else "as here",
                )  # fmt: skip
    return options


def _show_compared(report: RiskReport) -> None:
    if report.highest:
        st.markdown("**What gives cases away**")
        alt = "The share of cases guessed right from the tree's shape, its attributes and both."
        figure = build_risk_figure(report.compared, report.parameters)
        show_chart(figure, "risk", report.table, alt=alt)
        st.caption(escape_markdown(TERMS))


def _show_cases(report: RiskReport) -> None:
    if report.exposure:
        st.markdown(f"**{EXPOSED_HEADING}**")
        table = report.format_tables(with_ids=True)[EXPOSED_HEADING]
        st.dataframe(table, hide_index=True, height=250)
    elif report.highest:
        st.markdown("**By depth, in the riskiest release**")
        alt = "The shares of simulated cases matched correctly, wrongly or not at all, by depth."
        figure = build_depth_figure(report.by_depth(), height=260)
        show_chart(
            figure, "reidentifiability", report.by_depth, alt=alt, parameters=report.parameters
        )


def _show_remedies(report: RiskReport) -> None:
    if report.remedies:
        st.markdown(f"**{escape_markdown(report.remedies_heading)}**")
        alt = "The share of cases guessed right when less is released."
        figure = build_risk_figure(report.remedies, report.parameters)
        show_chart(figure, "remedies", report.table, alt=alt)
