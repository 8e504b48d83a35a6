"""Render the Jinja templates of the lesson and its answers."""

import re
from importlib.resources import files
from numbers import Integral
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from diffalign import __version__
from diffalign.formatting import format_percent
from diffalign.teaching.worked import format_significant

# A line of prose must not break inside "s = 0.98".
_OPERATOR = re.compile(r"\s(=|&gt;|−|→)\s")
_NOT_PROSE = re.compile(r"(<script.*?</script>|<style.*?</style>|<pre.*?</pre>|<[^>]*>)", re.DOTALL)


def format_number(value: float) -> str:
    """Return `value` with thousands separators and a typographic minus sign."""
    return f"{value:,}" if isinstance(value, Integral) else f"{value:,.10g}".replace("-", "−")


def read_asset(name: str) -> str:
    """Return the text of a script or style sheet in templates/."""
    return (files(__package__) / "templates" / name).read_text("utf-8")


def render_template(template: str, **values: Any) -> bytes:
    """Return `template`, rendered with the context `values`, as UTF-8 HTML."""
    environment = Environment(
        loader=PackageLoader("diffalign.teaching"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {
        "number": format_number,
        "significant": format_significant,
        "percent": format_percent,
    }
    environment.globals["read_asset"] = lambda name: Markup(read_asset(name))
    page = environment.get_template(template).render(values, version=__version__)
    return "".join(
        part if index % 2 else _OPERATOR.sub("\N{NO-BREAK SPACE}\\1\N{NO-BREAK SPACE}", part)
        for index, part in enumerate(_NOT_PROSE.split(page))
    ).encode()
