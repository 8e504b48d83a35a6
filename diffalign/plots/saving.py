"""A figure as a file for a paper, with its parameters written underneath."""

import sys
from collections.abc import Mapping
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from textwrap import wrap
from typing import Any

import plotly.graph_objects as go

from diffalign import __version__
from diffalign.aligners.methods import as_method
from diffalign.io.writers.atomic import write_atomically
from diffalign.options import DEFAULTS
from diffalign.plots.style.theme import escape_plotly_text
from diffalign.validation import InputError, check_count
lazy from diffalign.aligners.result import Alignment
lazy from diffalign.experiments.trials import Setting

FORMATS = ("svg", "pdf", "png")
WIDTH = 760
SYMBOLS = {"lam": "λ", "eps": "ε′", "log_threshold": "log threshold", "error_rate": "error rate"}
TEXT_COLOUR = "#20262e"
FONT_PIXELS, LINE_PIXELS, LETTER_PIXELS = 11, 15, 7
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"


def get_result_parameters(result: Alignment) -> dict[str, Any]:
    """Return the parameters recorded in `result`, which do not include the simulator's seed."""
    problem = result.problem
    names = ("lam", "s", "q", "method", "l", "d_max", "log_threshold", "error_rate", "horizon")
    return {
        "n": len(result.network),
        **{name: getattr(problem, name) for name in names if result.aligner.uses(name)},
        **{name: float(f"{getattr(problem, name):.3g}") for name in problem.estimated},
        "estimated": [SYMBOLS.get(name, name) for name in problem.estimated] or None,
    }


def setting_parameters(setting: Setting) -> dict[str, Any]:
    """Return n, λ, s, q, the method's main options, and any other non-default value."""
    required = ("n", "lam", "s", "q", "method", "l", "d_max", "error_rate")
    return {
        name: value
        for name, value in as_method(setting.method).filter_options(vars(setting)).items()
        if name in required or value != DEFAULTS[name]
    }


def format_caption(parameters: Mapping[str, object]) -> str:
    """Return the parameters as one line of plain text, omitting those that are None.

    >>> format_caption({"n": 2000, "lam": 2.5, "criteria": (1, 2), "horizon": None})
    'n = 2,000 · λ = 2.5 · criteria = 1, 2'
    """
    return " · ".join(
        # The seed has no thousands separator, so that it can be pasted into a command.
        f"{SYMBOLS.get(name, name)} = {value if name == 'seed' else _format_value(value)}"
        for name, value in parameters.items()
        if value is not None
    )


def add_caption(
    figure: go.Figure, parameters: Mapping[str, object] | None = None, *, width: int = WIDTH
) -> go.Figure:
    """Return a copy on a white background, with its parameters and the version underneath.

    `parameters` extends and overrides the figure's `layout.meta`.
    """
    metadata = figure.layout.meta if isinstance(figure.layout.meta, dict) else {}
    parts = [format_caption({**metadata, **(parameters or {})}), f"diffalign {__version__}"]
    text = " · ".join(filter(None, parts))
    # Lines break between parameters, not inside one.
    text = text.replace(" = ", f"{NO_BREAK_SPACE}={NO_BREAK_SPACE}").replace(
        " ·", f"{NO_BREAK_SPACE}·"
    )
    lines = wrap(text, int(width / LETTER_PIXELS), break_on_hyphens=False)
    caption_height = LINE_PIXELS * len(lines) + 12

    copy = go.Figure(figure.data, figure.layout)
    layout = copy.layout
    # Interactive controls do not work in a static image.
    layout.sliders = layout.updatemenus = ()
    # The caption takes the title's slot: only a title can go below axes of automatic height.
    if layout.title.text:
        copy.add_annotation(
            text=layout.title.text, x=0.5, y=1, xref="paper", yref="paper", yanchor="bottom",
            showarrow=False,
        )  # fmt: skip
    has_fixed_margins = layout.margin.autoexpand is False
    # Plotly anchors a title by its first line, unless `automargin` is set and y is above 0.
    offset = LINE_PIXELS * (len(lines) - 1) * has_fixed_margins
    layout.title = {
        "text": "<br>".join(escape_plotly_text(line, len(line)) for line in lines),
        "font": {"size": FONT_PIXELS},
        "x": 0, "xanchor": "left", "xref": "container",
        "y": 0.001, "yanchor": "bottom", "yref": "container",
        "pad": {"l": 8, "t": 8, "b": 6 + offset}, "automargin": not has_fixed_margins,
    }  # fmt: skip
    if has_fixed_margins:
        layout.margin.b = (layout.margin.b or 0) + caption_height
    return copy.update_layout(
        width=width, height=(layout.height or 450) + caption_height, font_color=TEXT_COLOUR,
        paper_bgcolor="white", plot_bgcolor="white",
    )  # fmt: skip


def check_figure_path(path: str | PathLike[str]) -> str:
    """Return the format of `path`. Raise `InputError` if it is unknown or Kaleido is missing."""
    path = Path(path)
    file_format = path.suffix.lower().removeprefix(".")
    if file_format not in FORMATS:
        raise InputError(f"A figure's file must end in .svg, .pdf or .png, not {path.name!r}.")
    _import_kaleido()
    return file_format


def save_figure(
    figure: go.Figure, path: str | PathLike[str], *, width: int = WIDTH, **parameters: object
) -> None:
    """Write a figure to a file, with its parameters as a caption.

    Parameters
    ----------
    figure : a Plotly figure.
    path : a file name that ends in .svg, .pdf or .png.
    width : in pixels, from 200 to 10,000.
    **parameters : added to the caption after those in `figure.layout.meta`, such as `seed=0`.

    Raises
    ------
    InputError
        If an argument is invalid, or if the `figures` extra or Chrome or Chromium is missing.
    """
    if not isinstance(figure, go.Figure):
        raise InputError(f"figure must be a Plotly figure, not {type(figure).__name__}.")
    file_format, width = check_figure_path(path), check_count("width", width, 200, 10_000)
    write_atomically(path, render_image(add_caption(figure, parameters, width=width), file_format))


def render_image(figure: go.Figure, file_format: str, scale: float | None = None) -> bytes:
    """Render the figure in one of `FORMATS`. A PNG defaults to `scale=3`, for print."""
    kaleido, layout = _import_kaleido(), figure.layout
    size = {"width": layout.width or WIDTH, "height": layout.height or 450}
    options = {"format": file_format, **size, "scale": scale or (3 if file_format == "png" else 1)}
    try:
        # Kaleido would fetch MathJax from the web, and no figure here has any TeX.
        image: bytes = kaleido.calc_fig_sync(figure, options, kopts={"mathjax": False})
    except kaleido.errors.ChromeNotFoundError:
        raise InputError(
            "Saving a figure needs Chrome or Chromium. Install one, or run: plotly_get_chrome"
        ) from None
    return image


def _import_kaleido() -> Any:
    # Importing Kaleido runs argparse on `sys.argv`, which exits on an abbreviation such as --l.
    arguments, sys.argv = sys.argv, sys.argv[:1]
    try:
        import kaleido.errors
    except ImportError:
        raise InputError(
            'Saving a figure needs an extra: pip install "diffalign[figures]"'
        ) from None
    finally:
        sys.argv = arguments
    return kaleido


def _format_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_value, value))
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    return f"{value:,}" if isinstance(value, Integral) else f"{value:.6g}"
