"""The disk cache of compiled kernels."""

from functools import cached_property
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from diffalign.compute.fingerprint import compute_fingerprint


class KernelCache(FunctionCache):
    """Numba's cache, with file names that include the kernel's fingerprint.

    Numba itself checks only the kernel's own source file, so it would keep a callee's stale code.
    """

    def __init__(self, dispatcher: Any) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher = dispatcher
        # Numba's name is module.function-line.python, and the line does not matter here.
        name, _, suffix = self._impl.filename_base.rpartition("-")
        self._stem = f"{name}-{suffix.partition('.')[2]}"

    @cached_property
    def _current_name(self) -> str:
        """Computed at the first call, since a callee may be defined after the kernel."""
        return f"{self._stem}.{compute_fingerprint(self._dispatcher).digest}"

    @cached_property
    def _current_file(self) -> Any:
        return IndexDataCacheFile(self.cache_path, self._current_name, source_stamp=None)

    def has_overload(self, signature: Any) -> bool:
        """Return whether the code for `signature` is on disk, without loading it."""
        key = self._index_key(signature, self._dispatcher.targetctx.codegen())
        with self._guard_against_spurious_io_errors():
            return key in self._current_file._load_index()
        return False

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Skip `target_context.refresh()`, whose imports only a compilation needs."""
        self._cache_file = self._current_file
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        super().save_overload(sig, data)
        for file in Path(self.cache_path).glob(f"{self._stem}.*.nb[ic]"):
            if not file.name.startswith(self._current_name):
                file.unlink(missing_ok=True)
