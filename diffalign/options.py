"""Every option of the simulator and the aligners, with its default, its validation and its help.

An option is declared once, as a field of one of the dataclasses below. `Problem`, `trials.Setting`
and the dashboard's `Settings` inherit those fields. The command line, sweeps, share links and
widgets read `OPTIONS`. This module imports nothing heavy, so that `--help` is fast.

>>> OPTIONS["l"].default, OPTIONS["s"].parse("0.9"), OPTIONS["log_threshold"].parse("auto")
(8, 0.9, None)
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import partial
from typing import Any, Literal

from diffalign.validation import InputError, check_choice, check_count, check_matches, check_number

# Text that means None. `format_value` writes the first.
UNSET_KEYWORDS = ("auto", "none", "")

# Beyond these, products such as λsq and their powers underflow or overflow.
MIN_PARAMETER, MAX_LAM = 1e-9, 1e9

BASES = {
    "erdos-renyi": "Erdős–Rényi (the paper's)",
    "preferential-attachment": "Preferential attachment",
    "small-world": "Small world",
    "community": "Communities",
    "geometric": "Geometric",
}

# The parameters that `find_threshold` accepts, with each one's default search range.
SEARCH_RANGES = {"s": (0.05, 1.0), "q": (0.05, 1.0), "classes": (1, 1024)}
SEARCH_SHARE, SEARCH_TRIALS = 0.5, 60


@dataclass(frozen=True)
class Option:
    """The declaration of one option.

    Attributes
    ----------
    name, kind, default
        The keyword, the type of its values and its default.
    label, description : str
        A caption of a few words, and a sentence of help.
    low, high : float
        The inclusive range of a number.
    slider, step
        The narrower range that a widget offers, and its increment.
    choices : tuple of str
        The valid values of an enumeration.
    unset_description : str
        What the default None means.
    validator : callable, optional
        Takes the name and a value, and returns the normalized value. It replaces the other checks.
    """

    name: str
    kind: type
    default: Any
    label: str
    description: str
    _: KW_ONLY
    low: float = -math.inf
    high: float = math.inf
    slider: tuple[Any, Any] | None = None
    step: Any = 1
    choices: tuple[str, ...] = ()
    unset_description: str = ""
    validator: Callable[[str, Any], Any] | None = None

    @property
    def flag(self) -> str:
        """The command-line flag."""
        return "--" + self.name.replace("_", "-")

    @property
    def help(self) -> str:
        """The description, the choices and the default, in one line."""
        choices = f" One of {', '.join(self.choices)}." if self.choices else ""
        default = self.unset_description or self.format_value(self.default)
        return f"{self.description}{choices} Default: {default}."

    def check(self, value: Any, *, on_slider: bool = False) -> Any:
        """Return `value` normalized, or raise an `InputError` that names the option.

        With `on_slider`, a number must also lie in the range `slider`.
        """
        if value is None and self.default is None:
            return None
        if self.validator:
            return self.validator(self.name, value)
        if self.choices:
            return check_choice(self.name, value, self.choices)
        bounds = self.slider if on_slider and self.slider else (self.low, self.high)
        return (check_count if self.kind is int else check_number)(self.name, value, *bounds)

    def parse(self, text: str, *, on_slider: bool = False) -> Any:
        """Parse and check `text` from a link, a file or the command line."""
        text = text.strip()
        if self.default is None and text.lower() in UNSET_KEYWORDS:
            return None
        if self.kind is tuple:
            return self.check([parse_number(digit) for digit in text if digit not in " +,()"])
        return self.check(text if self.kind is str else parse_number(text), on_slider=on_slider)

    def format_value(self, value: Any) -> str:
        """Return text that `parse` converts back to `value`."""
        if value is None:
            return UNSET_KEYWORDS[0]
        return "+".join(map(str, value)) if self.kind is tuple else str(value)


def parse_number(text: str) -> object:
    """Return `text` as a number, or unchanged so that the option's check rejects it by name."""
    try:
        number = int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _check_criteria(name: str, value: Any) -> tuple[int, ...]:
    numbers = list(value) if isinstance(value, Iterable) else []
    if not numbers:
        raise InputError(f"{name} must be a tuple such as (1, 2, 3), not {value!r}.")
    return tuple(sorted({check_count(name, number, 1, 4) for number in numbers}))


def _check_base(name: str, value: Any) -> Any:
    """Check a family's name. The simulator validates a graph."""
    return check_choice(name, value, BASES) if isinstance(value, str) else value


def _check_column_name(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must name an attribute, as text, not {value!r}.")
    return value


def _check_column_names(name: str, value: Any) -> tuple[str, ...] | dict[str, str]:
    check = partial(_check_column_name, name)
    if isinstance(value, Mapping):
        return {check(case_column): check(other) for case_column, other in value.items()}
    is_sequence = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(check, value if is_sequence else [value]))


def _check_contact_time(name: str, value: Any) -> str | bool | None:
    if isinstance(value, bool):
        return None if value else False
    return _check_column_name(name, value)


def _declare(kind: type, default: Any, label: str, description: str, **constraints: Any) -> Any:
    """Return a dataclass field that carries the arguments of its `Option`."""
    arguments = {"kind": kind, "label": label, "description": description, **constraints}
    return field(default=default, metadata=arguments)


# fmt: off
@dataclass(frozen=True)
class ModelOptions:
    """The arguments of `simulate` that trials and the dashboard both set."""

    n: int = _declare(
        int, 2000, "vertices in the network", "The number of vertices in the network.",
        low=1, slider=(100, 1_000_000))
    lam: float = _declare(
        float, 2.5, "neighbours of a vertex",
        "The mean number of neighbours. The cascade can take off only if lam times q is over 1.",
        low=MIN_PARAMETER, high=MAX_LAM, slider=(0.5, 10.0), step=0.1)
    s: float = _declare(
        float, 0.98, "how alike the networks are",
        "The chance that an edge the cascade crossed is also in the network you can see.",
        low=MIN_PARAMETER, high=1, slider=(0.05, 1.0), step=0.01)
    q: float = _declare(
        float, 0.9, "chance of spreading",
        "The chance that the cascade crosses an edge that it meets.",
        low=MIN_PARAMETER, high=1, slider=(0.05, 1.0), step=0.01)
    _: KW_ONLY
    # A name in BASES, or a graph.
    base: Any = _declare(  # noqa: RUF009
        str, "erdos-renyi", "base network",
        "The hidden graph of which the two networks are noisy copies.",
        choices=tuple(BASES), validator=_check_base)
    classes: int = _declare(
        int, 1, "kinds of people",
        "Each person has one of this many values of an attribute, alike on both sides.",
        low=1, high=1_000_000, slider=(1, 64))
    delay: float = _declare(
        float, 0.0, "spread of the delays",
        "The standard deviation of the time from infector to case, whose mean is 1. "
        "At 0 the cascade moves in the paper's generations.",
        low=0, high=10, slider=(0.0, 2.0), step=0.1)
    max_size: int | None = _declare(
        int, None, "cases seen", "Observation stops after this many cases.",
        low=1, slider=(10, 1_000_000), step=10, unset_description="no limit")
    unreported: float = _declare(
        float, 0.0, "share of cases never seen",
        "The share of cases never seen. Their children go to the nearest seen ancestor.",
        low=0, high=0.99, slider=(0.0, 0.6), step=0.05)


@dataclass(frozen=True, kw_only=True)
class TimingOptions:
    """The arguments of `simulate` for an outbreak along timestamped contacts."""

    lag: float | None = _declare(
        float, None, "lag from infection to onset",
        "Spread along the base network's timestamped contacts, with this mean lag from infection "
        "to onset. Times are in the contacts' unit, or in seconds if those are dates.",
        low=0, high=1e15, unset_description="the timestamps are not used")
    lag_shape: float = _declare(
        float, 4.0, "shape of the lag", "The shape of the lag's gamma distribution.",
        low=0.1, high=1e6)
    resolution: float = _declare(
        float, 0.0, "resolution of the onsets",
        "Onsets are rounded down to a multiple of this. At 0 they are exact.",
        low=0, high=1e15)
    infectious_from: str = _declare(
        str, "onset", "start of the infectious period", "When a case becomes infectious.",
        choices=("onset", "infection"))
    infectious_period: float | None = _declare(
        float, None, "infectious period", "How long a case stays infectious.",
        low=MIN_PARAMETER, unset_description="no limit")


@dataclass(frozen=True, kw_only=True)
class DrawOptions:
    """Which draw of the model is used."""

    min_size: int = _declare(
        int, 1, "least size of a cascade", "Draws with fewer cases than this are thrown away.",
        low=0)
    seed: int = _declare(
        int, 0, "seed", "The same seed and settings always give the same run.",
        low=0, high=2**63 - 1, slider=(0, 999_999_999))


@dataclass(frozen=True, kw_only=True)
class TuningOptions:
    """The arguments of `align` that trials and the dashboard both set."""

    l: int = _declare(
        int, 8, "how deep each test looks",
        "The generations compared in each test. Deeper tests see more, and take longer.",
        low=1, slider=(1, 12))
    d_max: int = _declare(
        int, 6, "how deep matching starts",
        "Matching starts at this depth and works up to the root, then down to d_max + 1.",
        low=0, slider=(0, 30))
    log_threshold: float | None = _declare(
        float, None, "the log ratio to pass",
        "A pair of subtrees passes the test if its log likelihood ratio is above this.",
        slider=(-100.0, 1000.0), step=0.5, unset_description="the method's own")
    error_rate: float = _declare(
        float, 0.05, "wrong matches allowed",
        "Matches are accepted while the expected share of wrong ones stays under this.",
        low=0, high=1, slider=(0.01, 0.5), step=0.01)


@dataclass(frozen=True, kw_only=True)
class SweepableOptions(TuningOptions):
    """The arguments of `align` that both a `Problem` and a trial's `Setting` hold."""

    criteria: tuple[int, ...] = _declare(
        tuple, (1, 2, 3, 4), "criteria in use", "Which of the paper's four criteria are in use.",
        validator=_check_criteria)
    horizon: int | None = _declare(
        int, None, "last generation seen",
        "The depth at which observation stopped, with the root at 0.",
        low=0, slider=(0, 30), unset_description="none")


@dataclass(frozen=True, kw_only=True)
class SolverOptions(SweepableOptions):
    """The arguments of `align` that a `Problem` holds unchanged."""

    top_k: int = _declare(
        int, 5, "partners listed", "How many partners to list for each case.", low=1, high=100)
    search: str = _declare(
        str, "auto", "search",
        "A dense search tries every pair, and a pruned one only the promising ones.",
        choices=("auto", "dense", "pruned"))


@dataclass(frozen=True, kw_only=True)
class WeightOption:
    """The argument that `simulate`, `align` and trials share to name the edge weights."""

    weight: str | None = _declare(
        str, None, "strength of contact", "The network's edge attribute for strength of contact.",
        unset_description="none", validator=_check_column_name)


@dataclass(frozen=True, kw_only=True)
class TrialOptions(WeightOption):
    """The options that trials set, and the dashboard's sidebar does not."""

    cascades: int = _declare(
        int, 1, "number of cascades",
        "The number of independent cascades over the same people, which are aligned together.",
        low=1, high=100_000, slider=(1, 200))
    known_matches: int = _declare(
        int, 0, "number of known matches",
        "This many random cases are given to the method with their partners, and are not scored.",
        low=0, slider=(0, 100))


@dataclass(frozen=True, kw_only=True)
class AlignOptions(WeightOption, SolverOptions):
    """Every keyword option of `align`. It resolves those declared here against its inputs."""

    known: Mapping[Any, Any] | None = _declare(
        dict, None, "known matches", "Matches given in advance, as cascade label to network label.",
        unset_description="none", validator=check_matches)
    attributes: Iterable[str] | Mapping[str, str] | None = _declare(
        list, None, "attributes to compare",
        "The attributes that both sides have. An empty list means shape alone.",
        unset_description="all that share a name, except any that is nearly unique",
        validator=_check_column_names)
    time: str | None = _declare(
        str, None, "onset", "The cascade's attribute that holds a number or a date.",
        unset_description="the column read as the onset", validator=_check_column_name)
    contact_time: str | Literal[False] | None = _declare(
        str, None, "time of contact", "The network's column that holds each contact's timestamp.",
        unset_description="the column read as the time, if the cascade has onsets",
        validator=_check_contact_time)
    threads: int | None = _declare(
        int, None, "cores to use", "How many cores to use. The result does not depend on it.",
        low=1, high=256, unset_description="all, up to 8")
# fmt: on


OPTIONS = {
    each.name: Option(each.name, default=each.default, **each.metadata)
    for group in (ModelOptions, TimingOptions, DrawOptions, TrialOptions, AlignOptions)
    for each in fields(group)
}
DEFAULTS = {name: option.default for name, option in OPTIONS.items()}


def get_option_names(group: Any) -> tuple[str, ...]:
    """Return the names of the fields of the dataclass `group`, in order."""
    return tuple(each.name for each in fields(group))


def get_option_values(source: object, group: Any) -> dict[str, Any]:
    """Return the attributes of `source` that are fields of the dataclass `group`."""
    return {name: getattr(source, name) for name in get_option_names(group)}


def check_options(**values: Any) -> dict[str, Any]:
    """Return each value checked and normalized by the option of its name, or raise `InputError`.

    >>> check_options(s=1, criteria=[3, 1], horizon=None)
    {'s': 1.0, 'criteria': (1, 3), 'horizon': None}
    """
    return {
        name: OPTIONS[check_choice("An option", name, OPTIONS)].check(value)
        for name, value in values.items()
    }


def check_model(lam: object, s: object, q: object) -> tuple[float, float, float]:
    """Return the model's λ, s and q as floats, or raise `InputError`."""
    return OPTIONS["lam"].check(lam), OPTIONS["s"].check(s), OPTIONS["q"].check(q)
