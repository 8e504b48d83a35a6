"""Controls: one declaration gives a widget, a link parameter, its validation and its reset.

    EPS = declare_number("eps", 0.01, 0.0, 0.5)
    settings = sidebar(controls=[EPS])          # adds it to the address and the share link
    eps = EPS.show(st.slider, "ε′", step=0.001)

A control is scoped to the current page, so two pages may use the same name.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from diffalign.options import OPTIONS, parse_number
from diffalign.ui.session import ALL_PAGES, get_session, is_supported_version
from diffalign.ui.widgets import get_widget_keywords, show_controlled_tabs, show_controlled_widget
from diffalign.validation import InputError, check_choice, check_count, check_number


@dataclass(frozen=True)
class Control[Value]:
    """`parse` converts a link's text to a value or raises `InputError`. `serialize` inverts it.

    `limits` are keywords for the widgets that accept them. A `shared` control has one value on all
    pages.
    """

    name: str
    default: Value
    parse: Callable[[str], Value]
    serialize: Callable[[Value], str] = str
    limits: Mapping[str, Any] = field(default_factory=dict)
    shared: bool = False

    @property
    def value(self) -> Value:
        """The last value that was set, or else the link's value, or else the default."""
        session, page = get_session(), self._page
        if (page, self.name) in session.values:
            value: Value = session.values[page, self.name]
            return value
        query = session.queries.get(page, {})
        if self.name in query and is_supported_version(query):
            with suppress(InputError):  # The sidebar reports the error.
                return self.parse(query[self.name])
        return self.default

    def set(self, value: Value, page: str | None = None) -> None:
        """Set the value, preferably from a callback. Pass `page` for another page's control."""
        if page or value != self.value:
            get_session().values[page or self._page, self.name] = value
            get_session().modified = True

    def show(
        self,
        widget: Callable[..., Any],
        label: str,
        *,
        on_change: Callable[[], object] | None = None,
        key: str | None = None,
        **options: Any,
    ) -> Value:
        """Show the control as `widget`, with keywords `options`, and return its value."""

        def handle_change(value: Value) -> None:
            self.set(value)
            if on_change:
                on_change()

        keywords = get_widget_keywords(widget)
        limits = {name: limit for name, limit in self.limits.items() if name in keywords}
        show_controlled_widget(
            widget, key or self.name, self.value, handle_change, label, **(limits | options)
        )
        return self.value

    def open_tab(self: Control[str]) -> Any:
        """Show a choice as tabs, and return the one that is open."""
        labels = self.limits["options"]
        tabs = show_controlled_tabs(self.name, labels, self.value, self.set)
        return tabs[labels.index(self.value)]

    def allows(self, number: float) -> bool:
        """Return whether `number` is within the slider's range."""
        return bool(self.limits["min_value"] <= number <= self.limits["max_value"])

    @property
    def _page(self) -> str:
        return ALL_PAGES if self.shared else get_session().page


def declare_option(name: str) -> Control[Any]:
    """Return a control for the library's option `name`, limited to its slider range."""
    option = OPTIONS[name]
    if option.choices:
        return declare_choice(name, option.choices, option.default)
    limits: dict[str, Any] = _build_limits(*option.slider) if option.slider else {}
    if option.default is None:
        limits["required"] = False
    parse = partial(option.parse, on_slider=True)
    return Control(name, option.default, parse, option.format_value, limits)


def declare_number(name: str, default: float, low: float, high: float) -> Control[float]:
    """Return a control for a float from `low` to `high`."""

    def parse(text: str) -> float:
        return check_number(name, parse_number(text), low, high)

    return Control(name, float(default), parse, limits=_build_limits(float(low), float(high)))


def declare_integer(name: str, default: int, low: int, high: int) -> Control[int]:
    """Return a control for an integer from `low` to `high`."""

    def parse(text: str) -> int:
        return check_count(name, parse_number(text), low, high)

    return Control(name, default, parse, limits=_build_limits(low, high))


def declare_flag(name: str, default: bool = False) -> Control[bool]:
    """Return a control for a boolean."""

    def parse(text: str) -> bool:
        return _parse_choice(name, text, ["true", "false"]) == "true"

    return Control(name, default, parse, lambda value: str(value).lower())


def declare_choice(name: str, options: Iterable[str], default: str | None = None) -> Control[str]:
    """Return a control for one of `options`, by default the first."""
    allowed = list(options)
    return Control(
        name, default or allowed[0], lambda text: _parse_choice(name, text, allowed),
        limits={"options": allowed, "required": True},
    )  # fmt: skip


def declare_choices(
    name: str, options: Iterable[str], default: Iterable[str]
) -> Control[tuple[str, ...]]:
    """Return a control for any subset of `options`, as a tuple."""
    allowed = list(options)

    def parse(text: str) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(_parse_choice(name, part, allowed) for part in text.split(",") if part)
        )

    limits = {"options": allowed, "selection_mode": "multi"}
    return Control(name, tuple(default), parse, ",".join, limits)


def declare_range[Number: (int, float)](
    name: str, default: tuple[Number, Number], low: Number, high: Number
) -> Control[tuple[Number, Number]]:
    """Return a control for the two ends of a range. They are integers if `low` is an integer."""
    declare_end: Any = declare_integer if isinstance(low, int) else declare_number
    end = declare_end(name, low, low, high)

    def parse(text: str) -> tuple[Number, Number]:
        ends = sorted(map(end.parse, text.split(",")))
        if len(ends) != 2:
            raise InputError(f"{name} must be two numbers with a comma between, not {text!r}.")
        return ends[0], ends[1]

    return Control(name, default, parse, lambda ends: f"{ends[0]},{ends[1]}", end.limits)


def declare_text(name: str, default: str = "") -> Control[str]:
    """Return a control for free text."""
    return Control(name, default, str)


def make_optional[Value](
    control: Control[Value], word: str = "auto", default: Value | None = None
) -> Control[Value | None]:
    """Extend `control` with None, which is `word` in a link and an empty input in a widget."""
    changes: dict[str, Any] = {
        "default": default,
        "parse": lambda text: None if text.strip().lower() == word else control.parse(text),
        "serialize": lambda value: word if value is None else control.serialize(value),
        "limits": {**control.limits, "required": False},
    }
    return replace(control, **changes)  # type: ignore[return-value]


def _build_limits(low: float, high: float) -> dict[str, float]:
    return {"min_value": low, "max_value": high}


def _parse_choice(name: str, text: str, options: list[str]) -> str:
    """Match `text` ignoring case and surrounding whitespace, since links may be typed."""
    folded = {option.lower(): option for option in options}
    match = text if text in options else folded.get(text.strip().lower(), text)
    return check_choice(name, match, options)
