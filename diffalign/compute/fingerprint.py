"""A digest of everything that determines a kernel's compiled code.

That is its bytecode and options, and in turn those of each kernel that it calls, with the constants
and named tuples that they use. All are read from memory, so that a file which is replaced under a
running program cannot lend its digest to the old code.
"""

import hashlib
import inspect
import re
from collections.abc import Iterator
from functools import cache
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numba.core.dispatcher import Dispatcher

# These files shape the compiled code of kernels that do not name them.
_COMPILER_SOURCE = b"".join(
    Path(__file__).with_name(name).read_bytes() for name in ("simd.py", "pipeline.py")
)


class Fingerprint(NamedTuple):
    """`digest` changes whenever a kernel must be recompiled. `size` measures the code it covers."""

    digest: str
    size: int


@cache
def compute_fingerprint(kernel: Any) -> Fingerprint:
    walker = _DependencyWalker(kernel)
    text = "\n".join([repr(sorted(kernel.targetoptions.items())), *walker.describe(kernel.py_func)])
    digest = hashlib.sha256(_COMPILER_SOURCE + text.encode()).hexdigest()[:16]
    return Fingerprint(digest, len(text) + walker.callee_size)


class _DependencyWalker:
    """Follows names through one package. A library's code changes only with its version."""

    def __init__(self, kernel: Any) -> None:
        self.kernel, self.callee_size = kernel, 0
        self.packages = {name.partition(".")[0] for name in (kernel.py_func.__module__, __name__)}
        self.seen: dict[Any, int] = {}

    def describe(self, value: Any) -> Iterator[str]:
        if isinstance(value, Dispatcher):
            if value is not self.kernel:  # A kernel may call itself.
                callee = compute_fingerprint(value)
                self.callee_size += callee.size
                yield callee.digest
        elif isinstance(value, FunctionType | type):
            yield f"{value.__module__}.{value.__qualname__} {self.seen.get(value)}"
            if value not in self.seen and self._is_in_package(value.__module__):
                self.seen[value] = len(self.seen)
                yield from self._describe_definition(value)
        elif isinstance(value, CodeType):
            yield f"{value.co_code.hex()} {value.co_names} {value.co_varnames}"
            yield from self.describe(value.co_consts)
        elif isinstance(value, tuple):
            yield f"{len(value)} {getattr(value, '_fields', '')}"
            for item in value:
                yield from self.describe(item)
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
        elif isinstance(value, frozenset):
            yield repr(sorted(map(repr, value)))
        elif isinstance(value, Number | str | bytes | np.generic | np.dtype | None):
            yield repr(value)
        elif isinstance(value, ModuleType):
            yield value.__name__
        elif hasattr(value, "__wrapped__"):  # An intrinsic.
            yield from self.describe(value.__wrapped__)

    def _is_in_package(self, module: str) -> bool:
        return module.partition(".")[0] in self.packages

    def _describe_definition(self, value: Any) -> Iterator[str]:
        # The order of a named tuple's fields is compiled in, and only an annotation names it.
        names = re.findall(r"\w+", " ".join(map(str, inspect.get_annotations(value).values())))
        if isinstance(value, type):
            yield repr(getattr(value, "_fields", ()))
            yield from self.describe(tuple(getattr(value, "_field_defaults", {}).values()))
            scope = vars(inspect.getmodule(value))
        else:
            cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
            yield from self.describe((value.__code__, value.__defaults__, cells))
            names += _iterate_names(value.__code__)
            scope = value.__globals__
        yield from self._describe_names(list(dict.fromkeys(names)), scope)

    def _describe_names(self, names: list[str], scope: dict[str, Any]) -> Iterator[str]:
        for value in (scope[name] for name in names if name in scope):
            yield from self.describe(value)
            if isinstance(value, ModuleType) and self._is_in_package(value.__name__):
                yield from self.describe(tuple(vars(value).get(name) for name in names))


def _iterate_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _iterate_names(inner)
