"""The methods that this server offers. Only the command that starts it can add one."""

from collections.abc import Iterable, Mapping

from diffalign.aligners.methods import METHODS, Method, MethodLike, index_by_name

_registry = dict(METHODS)


def register_methods(methods: Iterable[MethodLike]) -> None:
    """Add `methods`. Raise `InputError` if two different methods have the same name."""
    _registry.update(index_by_name([*_registry.values(), *methods]))


def get_registered_methods() -> Mapping[str, Method]:
    """Return the methods by name, with the built-in ones first."""
    return _registry
