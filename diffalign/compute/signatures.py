"""The recorded signatures of the kernels, which let them be compiled before they are called.

`python scripts/record_signatures.py` writes the file. A stale record costs time, but cannot change
a result: a kernel that is called with other types is compiled for those.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from numba import types

SIGNATURES_PATH = Path(__file__).with_name("signatures.json")

# A kernel's "module:name", then its encoded argument types.
type Entry = list[Any]


@cache
def read_groups() -> dict[str, list[Entry]]:
    """Return the recorded entries, in groups that are needed together."""
    groups: dict[str, list[Entry]] = json.loads(SIGNATURES_PATH.read_text(encoding="utf-8"))
    return groups


def format_groups(groups: Mapping[str, Iterable[Entry]]) -> str:
    """Return the groups as JSON, with one entry on each line."""
    blocks = (
        f"{json.dumps(name)}: [\n" + ",\n".join(sorted(map(json.dumps, entries))) + "\n]"
        for name, entries in groups.items()
    )
    return "{\n" + ",\n".join(blocks) + "\n}\n"


def get_qualified_name(definition: Any) -> str:
    return f"{definition.__module__}:{definition.__qualname__}"


def encode_entry(kernel: Any, signature: Iterable[Any]) -> Entry:
    return [get_qualified_name(kernel), *map(_encode_type, signature)]


def decode_entry(entry: Entry) -> tuple[Any, tuple[Any, ...]]:
    """Return the kernel and the signature that `encode_entry` was given."""
    return resolve_name(entry[0]), tuple(map(_decode_type, entry[1:]))


def _encode_type(numba_type: Any) -> Any:
    if isinstance(numba_type, types.BaseTuple):
        tuple_class = getattr(numba_type, "instance_class", tuple)
        return [get_qualified_name(tuple_class), *map(_encode_type, numba_type.types)]  # type: ignore[attr-defined]
    if isinstance(numba_type, types.Array):
        access = "" if numba_type.mutable else " readonly"
        return f"{numba_type.dtype} {numba_type.ndim} {numba_type.layout}{access}"
    return str(numba_type)


def _decode_type(encoded: Any) -> Any:
    if isinstance(encoded, list):
        fields = tuple(map(_decode_type, encoded[1:]))
        return types.BaseTuple.from_types(fields, resolve_name(encoded[0]))
    name, *array = encoded.split()
    scalar = getattr(types, name)
    return types.Array(scalar, int(array[0]), array[1], len(array) > 2) if array else scalar
