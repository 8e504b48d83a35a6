"""The record of a method: the options that it uses, what its result can show, and its module.

A function of a `Cascade` and a `Network` that returns {case: vertex} is a method too. This module
imports nothing heavy, so that `--help` is fast.

>>> as_method("finite-size").uses("l"), as_method("posterior").uses("l")
(True, False)
"""

import sys
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from importlib import import_module
from inspect import Parameter, signature
from pathlib import Path
from typing import Any

from diffalign.validation import InputError

_CRITERIA_OPTIONS = frozenset({"l", "d_max", "log_threshold", "criteria", "known", "search"})
_ACCEPTANCE_OPTIONS = frozenset({"error_rate", "top_k"})
_POSTERIOR_OPTIONS = _ACCEPTANCE_OPTIONS | {
    "known", "search", "attributes", "time", "weight", "contact_time",
}  # fmt: skip
# A user's function receives each of these that it names as a parameter with no default.
REQUESTABLE_ARGUMENTS = ("lam", "s", "q", "known")


class MethodError(InputError):
    """A user's function raised, or returned something that is not an alignment."""


@dataclass(frozen=True)
class Method:
    """One way to align. Callers query its capabilities instead of comparing its name.

    Attributes
    ----------
    name, summary : str
        The identifier and a one-line description.
    module : str
        The module with `forecast(problem) -> Cost` and `solve(problem, progress) -> Alignment`.
    specific_options : frozenset of str
        The options that it uses, among those that only some methods use.
    as_published : bool
        Whether it uses the paper's own test and threshold, with no finite-size correction.
    function : callable, optional
        A user's aligner.
    gives_probabilities : bool
        Whether its result has `best`, `top` and `probability`. For a user's function this is known
        only from its output, so only the record in a result can have it set.
    requested_arguments : tuple of str
        The keyword arguments that `function` takes, from `REQUESTABLE_ARGUMENTS`.
    """

    name: str
    summary: str
    module: str
    specific_options: frozenset[str] = frozenset()
    as_published: bool = False
    function: Callable[..., Any] | None = None
    gives_probabilities: bool = field(default=False, compare=False)
    requested_arguments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.name

    @property
    def import_path(self) -> str:
        """The value of `--method` for it, if it is built in or came from `load_method`."""
        return self.function.path if isinstance(self.function, _ImportedFunction) else self.name

    @property
    def uses_criteria(self) -> bool:
        """Whether its result has tests, thresholds and `events`, and stops at depth d_max + 1."""
        return "criteria" in self.specific_options

    @property
    def built_in(self) -> bool:
        """Whether it ships with diffalign, and so has kernels, a cost forecast and a search."""
        return self.function is None

    def uses(self, option: str) -> bool:
        """Return False if `option` affects only other methods."""
        is_specific = option in _CRITERIA_OPTIONS or option in _POSTERIOR_OPTIONS
        return option in self.specific_options or not is_specific

    def filter_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return `options` without those that this method ignores."""
        return {name: value for name, value in options.items() if self.uses(name)}


PUBLISHED = Method(
    "published",
    "The paper's Algorithm 1, exactly.",
    "diffalign.aligners.criteria.published.solve",
    _CRITERIA_OPTIONS,
    as_published=True,
)
FINITE_SIZE = Method(
    "finite-size",
    "The paper's criteria, corrected for finite n.",
    "diffalign.aligners.criteria.finite_size.solve",
    _CRITERIA_OPTIONS,
)
POSTERIOR = Method(
    "posterior",
    "A probability for every match.",
    "diffalign.aligners.posterior",
    _POSTERIOR_OPTIONS,
    gives_probabilities=True,
)
METHODS = {method.name: method for method in (PUBLISHED, FINITE_SIZE, POSTERIOR)}

# `align` defaults to the most accurate method, and trials to the one that the theory describes.
DEFAULT_METHOD, TRIAL_METHOD = POSTERIOR, FINITE_SIZE

MethodLike = str | Method | Callable[..., Any]


def as_method(method: MethodLike, among: Mapping[str, Method] = METHODS) -> Method:
    """Return the record of a function, or of a name in `among`.

    A name never triggers an import, so it may come from a link or a file.
    """
    if isinstance(method, Method):
        return method
    if callable(method):
        return _wrap_function(method)
    if not isinstance(method, str) or method not in among:
        raise InputError(f"method must be one of {', '.join(among)}, not {method!r}.")
    return among[method]


def index_by_name(methods: Iterable[MethodLike]) -> dict[str, Method]:
    """Return name → record. A shared name raises `InputError`, since its rows would be pooled."""
    index: dict[str, Method] = {}
    for method in map(as_method, methods):
        if index.setdefault(method.name, method) != method:
            raise InputError(
                f"Two different methods are called {method.name}. Give each its own name, with "
                "def or by setting its __name__."
            )
    return index


def load_method(text: str) -> Method:
    """Return a built-in method, or import the `module:function` or `file.py:function` in `text`.

    This executes the module, so `text` must come from the user's own command line.
    """
    if ":" not in text:
        try:
            return as_method(text)
        except InputError as error:
            raise InputError(f"{error} Name a function of your own as module:function.") from None
    location, _, name = text.rpartition(":")
    file = Path(location).absolute()
    directory, module = (file.parent, file.stem) if file.suffix == ".py" else (Path.cwd(), location)
    imported = _ImportedFunction(str(directory), module, name, text)
    return replace(_wrap_function(imported.load(), name), function=imported)


def _wrap_function(function: Callable[..., Any], name: str | None = None) -> Method:
    inner = function.func if isinstance(function, partial) else function
    default_name = getattr(function, "__name__", getattr(inner, "__name__", type(inner).__name__))
    name = name or default_name.strip("<>")
    if name in METHODS:
        raise InputError(f"{name} is the name of a built-in method. Give your function another.")
    requested = _find_requested_arguments(function)
    return Method(
        name,
        summary=(inner.__doc__ or "").strip().partition("\n")[0] or "A function of your own.",
        module="diffalign.aligners.custom",
        specific_options=_ACCEPTANCE_OPTIONS | ({"known"} & set(requested)),
        function=function,
        requested_arguments=requested,
    )


def _find_requested_arguments(function: Callable[..., Any]) -> tuple[str, ...]:
    try:
        parameters = list(signature(function, annotation_format=Format.STRING).parameters.values())
    except ValueError:  # Some built-in functions have no signature.
        return ()
    required = [each.name for each in parameters[2:] if each.default is Parameter.empty]
    return tuple(name for name in REQUESTABLE_ARGUMENTS if name in required)


@dataclass(frozen=True)
class _ImportedFunction:
    """A function held by its import path, so that a worker process can import it itself."""

    directory: str
    module: str
    name: str
    path: str = field(compare=False)

    def __call__(self, cascade: Any, network: Any, **arguments: Any) -> Any:
        return self.load()(cascade, network, **arguments)

    def load(self) -> Callable[..., Any]:
        # Appended, so that a file in the user's directory cannot shadow a library.
        if self.directory not in sys.path:
            sys.path.append(self.directory)
        try:
            function: Any = reduce(getattr, self.name.split("."), import_module(self.module))
        except (Exception, SystemExit) as error:
            raise MethodError(
                f"The method {self.path} could not be loaded. {type(error).__name__}: {error}"
            ) from error
        if not callable(function):
            raise MethodError(f"{self.path} is a {type(function).__name__}, not a function.")
        return function
