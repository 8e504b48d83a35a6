"""The decorators that compile kernels.

`kernel`          may allocate arrays
`noalloc_kernel`  allocates nothing, so it does not count references to its arrays
`inline_kernel`   allocates nothing, is inlined into its callers, and cannot be called from Python
"""

import gc
import logging
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import config, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from diffalign.compute.cache import KernelCache
from diffalign.compute.parallel_compilation import compile_group
from diffalign.compute.pipeline import KernelCompiler

JIT_DISABLED = bool(config.DISABLE_JIT)  # type: ignore[attr-defined]
_COMMON_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


class Kernel(CPUDispatcher):
    """A Numba dispatcher. `entry_signatures` holds the signatures that Python has called."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, {}, _COMMON_OPTIONS | options, KernelCompiler)
        self.entry_signatures: list[tuple[Any, ...]] = []
        self.has_cache = self._open_cache()

    def _open_cache(self) -> bool:
        try:
            self._cache = KernelCache(self)
        except RuntimeError:  # Numba found no writable directory.
            _warn_cache_disabled()
            return False
        return True

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Pass signed integers as int64, or each constant and width would get its own signature."""
        widened = (
            types.int64 if arg in types.signed_domain else arg for arg in map(types.unliteral, args)
        )
        return super().get_call_template(tuple(widened), kws)

    def compile(self, sig: Any) -> Any:
        if not global_compiler_lock.is_locked():  # Else the caller is another kernel.
            self.entry_signatures.append(sig)
            if not self.is_compiled(sig):
                compile_group(self, sig)
        return super().compile(sig)

    def is_compiled(self, signature: Any) -> bool:
        """Return whether the code for `signature` is in memory or in the cache."""
        return signature in self.overloads or (
            self.has_cache and self._cache.has_overload(signature)
        )

    def compile_signature(self, signature: Any) -> None:
        """Compile this kernel alone. Garbage collection is paused, since it only adds time."""
        with global_compiler_lock:
            was_enabled = gc.isenabled()
            gc.disable()
            try:
                super().compile(signature)
            finally:
                if was_enabled:
                    gc.enable()


class _InlineKernel(Kernel):
    """A kernel with no machine code of its own."""

    def _open_cache(self) -> bool:
        return False

    def __call__(self, *_: Any) -> None:
        raise TypeError(
            f"{self.py_func.__name__} is an inline_kernel, which only a kernel can call."
        )


def _make_decorator(kernel_class: type[Kernel], **options: Any) -> Any:
    return lambda function: function if JIT_DISABLED else kernel_class(function, options)


@cache
def _warn_cache_disabled() -> None:
    logging.getLogger("diffalign").warning(
        "diffalign cannot write to its own directory or to your home directory, so it will compile "
        "on every start. Set NUMBA_CACHE_DIR to a writable directory to keep the compiled code."
    )


# Each option is explicit, or a kernel would inherit it from whichever caller is compiled first.
kernel = _make_decorator(Kernel, _nrt=True, forceinline=False)
noalloc_kernel = _make_decorator(Kernel, _nrt=False, forceinline=False)
inline_kernel = _make_decorator(
    _InlineKernel, _nrt=False, forceinline=True, no_cpython_wrapper=True
)
