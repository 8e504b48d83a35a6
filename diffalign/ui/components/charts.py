"""A Plotly figure on a page, with downloads of the figure and of its data.

`st.plotly_chart` remounts and renders several times when its data change, reports the previous tap
on a touch screen, and blocks scrolling by swipe. So `chart.js` calls Plotly directly.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from html import escape
from importlib.resources import files
from typing import Any

import pandas as pd
import plotly
import plotly.graph_objects as go
import streamlit as st
from starlette.responses import FileResponse
from starlette.routing import Route

from diffalign import __version__
from diffalign.io.writers.serialization import encode_csv, render_figure_page
from diffalign.plots.saving import format_caption
from diffalign.plots.scrub import FRAME_MILLISECONDS

type Table = pd.DataFrame | Callable[[], pd.DataFrame]

_SCRIPT = f"plotly-{plotly.__version__}.js"
# For `st.App`. The URL is relative to the page, so the route accepts any prefix.
PLOTLY_ROUTE = Route(
    f"/{{prefix:path}}{_SCRIPT}",
    lambda _: FileResponse(
        str(files(plotly) / "package_data" / "plotly.min.js"),
        media_type="text/javascript",
        headers={"Cache-Control": "max-age=31536000, immutable"},
    ),
)


def _read_assets(*names: str) -> str:
    return "\n".join((files(__package__) / name).read_text("utf-8") for name in names)


_chart_component = st.components.v2.component(
    "diffalign_chart", js=_read_assets("canvas.js", "chart.js"), css=_read_assets("charts.css"),
    isolate_styles=False,
)  # fmt: skip
_player_component = st.components.v2.component(
    "diffalign_player", js=_read_assets("player.js"), isolate_styles=False
)


def show_chart(
    figure: go.Figure,
    name: str,
    data: Table | None = None,
    *,
    alt: str | None = None,
    on_click: Callable[[dict[str, Any]], object] | None = None,
    scroll_to: str | None = None,
    parameters: Mapping[str, object] | None = None,
    narrow: Mapping[str, Any] | None = None,
    downloads: bool = True,
) -> None:
    """Show a figure, with buttons that download it.

    Parameters
    ----------
    figure : if it has frames, `show_frame_player` replaces its slider and buttons.
    name : the element's key, and the stem of the downloaded files.
    data : the table for the CSV download, or a function that builds it on request.
    alt : the description for screen readers.
    on_click : called with `{"customdata": ...}` of the mark nearest to a click, before the rerun.
    scroll_to : the key of a container to scroll into view after a click.
    parameters : added to `figure.layout.meta` in the caption of a saved figure.
    narrow : layout overrides for a phone.
    downloads : whether to show the buttons.
    """
    # Streamlit retains the callback of every figure that a session has drawn. `on_click` may
    # reference a whole run, so it is stored under one key that the next call overwrites.
    if on_click:
        st.session_state[f"on_click: {name}"] = on_click
    parameter_text = format_caption({**(figure.layout.meta or {}), **(parameters or {})})
    footnote = " · ".join(filter(None, [parameter_text, f"diffalign {__version__}"]))
    payload = {
        "name": name,
        "alt": alt,
        "script": _SCRIPT,
        "figure": figure.to_json(),
        "height": figure.layout.height or 450,
        "narrow": narrow,
        "clickable": on_click is not None,
        "scrollTo": scroll_to,
        "caption": footnote,
    }
    with st.container(gap=None):
        _chart_component(key=name, data=payload, on_click_change=partial(_handle_click, name))
        if not downloads:
            return
        with st.container(horizontal=True, horizontal_alignment="right", wrap=False):
            st.html(
                _build_save_button(name, "svg") + _build_save_button(name, "png"), width="content"
            )
            sentences = list(filter(None, [alt, footnote]))
            _show_download_button(
                "HTML", f"{name}.html", lambda: render_figure_page(figure, name, sentences)
            )
            if data is not None:
                _show_download_button("Data", f"{name}.csv", lambda: _serialize_csv(data))


def show_frame_player(
    chart_name: str,
    variable: str,
    values: Sequence[str],
    index: int,
    on_change: Callable[[int], None],
) -> None:
    """Show a slider and Play buttons for the frames of the chart named `chart_name`.

    Frame `k` is labelled `variable = values[k]`, and frame `index` is displayed. Playback needs no
    server. `on_change` gets the index at which it stops. The player is an element of its own, so
    the chart's message is unchanged and Streamlit does not send it again.
    """
    key = f"{chart_name}_player"
    data = {
        "chart": chart_name,
        "name": variable,
        "labels": [f"{variable} = {value}" for value in values],
        "index": index,
        "speeds": FRAME_MILLISECONDS,
    }
    _player_component(
        key=key,
        data=data,
        on_frame_change=lambda: on_change(st.session_state[key]["frame"]["index"]),
    )


def load_plotly(key: str) -> None:
    """Make the browser fetch Plotly now, for charts that are shown later."""
    _chart_component(key=key, data={"script": _SCRIPT, "height": 0})


def _handle_click(name: str) -> None:
    st.session_state[f"on_click: {name}"](st.session_state[name]["click"])


def _serialize_csv(data: Table) -> bytes:
    table = data() if callable(data) else data
    # Object columns become text, in which `encode_csv` neutralizes spreadsheet formulas.
    return encode_csv(table.astype({name: "str" for name in table if table[name].dtype == object}))


def _build_save_button(name: str, file_format: str) -> str:
    """Return the HTML of a button. The chart named `name` handles its click in the browser."""
    attributes = f'data-chart="{escape(name)}" data-format="{file_format}"'
    return f'<button class="save-picture" {attributes}>↓ {file_format.upper()}</button>'


def _show_download_button(label: str, file_name: str, contents: Callable[[], bytes]) -> None:
    st.download_button(
        f":small[↓ {label}]", contents, file_name, key=file_name, on_click="ignore",
        type="tertiary",
    )  # fmt: skip
