"""Serialization and validation of a share link's query string."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from diffalign.ui.controls import Control
from diffalign.ui.session import LINK_VERSIONS, is_supported_version
from diffalign.validation import InputError


def build_query(controls: Iterable[Control[Any]]) -> dict[str, str]:
    """Serialize every control, including defaults, so that links survive a change of defaults."""
    return {
        "v": LINK_VERSIONS[-1],
        **{control.name: control.serialize(control.value) for control in controls},
    }


def find_query_errors(query: Mapping[str, str], controls: Iterable[Control[Any]]) -> list[str]:
    """Return a message for each parameter of `query` that is unknown or invalid."""
    if not is_supported_version(query):
        return [f"This release reads links up to version {LINK_VERSIONS[-1]}, not {query['v']!r}."]
    by_name, errors = {control.name: control for control in controls}, []
    for name, text in query.items():
        if name in by_name:
            try:
                by_name[name].parse(text)
            except InputError as error:
                errors.append(str(error))
        elif name != "v":
            hint = "".join(
                f" Did you mean {match!r}?" for match in get_close_matches(name, by_name, 1)
            )
            errors.append(f"This page has no setting {name!r}.{hint}")
    return errors
