"""Your data: align an uploaded cascade and network, or ask what releasing a tree would risk."""

from typing import Any

import streamlit as st

from diffalign.io.writers.exports import encode_zip
from diffalign.ui.components.messages import show_input_errors, show_suggestion
from diffalign.ui.components.sidebar import sidebar
from diffalign.ui.your_data.alignment_view import MATCH_CONTROLS, align_files, show_report
from diffalign.ui.your_data.controls import (
    RISK,
    SHOW_TRUTH,
    VIEW,
    create_example_control,
    create_horizon_control,
    create_model_controls,
    show_parameter_inputs,
)
from diffalign.ui.your_data.examples import EXAMPLES, get_example_contents, get_example_files
from diffalign.ui.your_data.file_view import show_file_errors, show_file_previews, show_file_summary
from diffalign.ui.your_data.pairing import (
    CONTACT_TIMES,
    ColumnPairing,
    select_edge_options,
    select_onset_column,
)
from diffalign.ui.your_data.reading import ParsedFiles, show_reading_options
from diffalign.ui.your_data.risk_view import RISK_CONTROLS, show_risk
from diffalign.ui.your_data.uploads import TABLE_KINDS, show_uploaders

EXAMPLE = create_example_control()


def reset_example_horizon() -> None:
    horizon = create_horizon_control(EXAMPLE.value)
    horizon.set(horizon.default)


def show_result(inputs: dict[str, Any], options: dict[str, Any]) -> None:
    """Show the column selectors, their warnings, and then the alignment or the risk report."""
    scope, pairing = f"example {example}" if example else "uploads", None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if "cascade" in inputs:
            VIEW.show(st.segmented_control, "View", label_visibility="collapsed")
            cascade = inputs["cascade"] = select_onset_column(inputs["cascade"], scope)
            pairing = ColumnPairing(cascade, inputs["network"], scope, is_attack=is_risk_view)
            pairing.show_selectors()
            inputs["network"] = pairing.network
        options = options | select_edge_options(inputs["network"], scope)
        if example and not is_risk_view and not SHOW_TRUTH.show(st.toggle, "Show the truth"):
            inputs.pop("truth", None)
    options["attributes"] = pairing and pairing.attributes
    has_unused_data = pairing is not None and pairing.show_warnings()
    if is_risk_view:
        file_names = {kind: files[kind].name for kind in TABLE_KINDS if kind in files}
        options |= {"rng": settings.seed, "known": inputs.get("known"), "files": file_names}
        show_risk(inputs["network"], inputs.get("cascade"), options)
    elif report := align_files(inputs, options):
        show_report(report, has_unused_data=has_unused_data)


with st.sidebar.container(gap="xsmall"):
    files, placeholders = show_uploaders()
    reading_options = show_reading_options()

st.title("Your data", anchor=False)
example = None
if not files:
    st.markdown(
        "Upload a **cascade** and a **network** in the sidebar, as you have them: their ids need "
        "not agree. A network alone gives the **risk** of releasing a tree. Files stay on the "
        "machine that runs this dashboard, and only this session sees them."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Or try invented data:", width="content")
        example = EXAMPLE.show(
            st.pills, "Example", label_visibility="collapsed", size="small", wrap=True,
            on_change=reset_example_horizon,
        )  # fmt: skip
        files, reading_options, contents = (
            get_example_files(example),
            {},
            get_example_contents(example),
        )
        st.download_button(
            "Files", lambda: encode_zip(contents), "example.zip", on_click="ignore",
            type="tertiary", icon=":material/download:",
            help="This example's files, to see their form.",
        )  # fmt: skip

is_risk_view = "network" in files and ("cascade" not in files or VIEW.value == RISK)
with st.sidebar.container(gap="xsmall"):
    options = show_parameter_inputs(example, is_risk_view=is_risk_view)
horizons = [create_horizon_control(None), create_horizon_control(EXAMPLE.value)]
settings = sidebar(
    "error_rate", *["seed"] * is_risk_view,
    controls=[EXAMPLE, VIEW, SHOW_TRUTH, CONTACT_TIMES, *horizons,
              *create_model_controls().values(), *MATCH_CONTROLS, *RISK_CONTROLS],
    unshared="Choices of columns, and the case selected, are not in the link." if example
    else "The uploaded files are not in the link, and nor is how they are read.",
)  # fmt: skip
options["error_rate"] = settings.error_rate

parsed = ParsedFiles(files, reading_options)
# The errors and the result are above the previews, which can fill the screen. The result is
# computed last, so that the roles can be changed meanwhile.
result_area = st.container()
if example:
    show_suggestion(EXAMPLES[example].advice)
show_file_previews(parsed, expanded=not example or bool(parsed.errors))
with result_area, show_input_errors(stop=False):
    if parsed.errors:
        show_file_errors(parsed, placeholders)
    elif "network" not in parsed.values:
        st.info("Now upload the network.", icon=":material/upload_file:")
    else:
        if not example:
            show_file_summary(parsed)
        show_result(dict(parsed.values), options)
