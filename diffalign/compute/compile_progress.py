"""Tell the user that kernels are compiling: on a terminal, in a notebook, or by a callback."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from diffalign.compute.progress import Progress

MESSAGE = "diffalign is compiling. This happens once, and the code is then cached"

_callback: ContextVar[Progress | None] = ContextVar("compile_progress", default=None)


@contextmanager
def redirect_compile_progress(progress: Progress) -> Iterator[None]:
    """Send the progress of any compilation on this thread to `progress`, and print nothing."""
    with _callback.set(progress):
        yield


@contextmanager
def open_compile_progress() -> Iterator[Progress]:
    """Yield the callback for one compilation. An interactive line is erased when it ends."""
    if callback := _callback.get():
        yield callback
    elif sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        try:
            yield lambda done: _rewrite_line(f"{MESSAGE}: {done:.0%}" if done else MESSAGE)
        finally:
            _rewrite_line("")
            print(end="\r", file=sys.stderr, flush=True)
    else:
        yield lambda _: _log_once()


def _rewrite_line(text: str) -> None:
    print(f"\r{text:<{len(MESSAGE) + len(': 100%')}}", end="", file=sys.stderr, flush=True)


@cache
def _log_once() -> None:
    logging.getLogger("diffalign").warning("%s.", MESSAGE)
