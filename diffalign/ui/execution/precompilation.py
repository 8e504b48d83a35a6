"""Compile the kernels in a second process, while the server starts and paints its first page.

Compiling holds the GIL, so inside the server it would delay every page. The second process leaves
its code in the cache, from which the server then loads it.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import Condition, Thread

from diffalign.aligners.warm_up import JOBS, get_marker_path, warm_up_kernels
from diffalign.compute.progress import Progress, ignore_progress
lazy from diffalign.compute.parallel_compilation import POLL_SECONDS, start_module

_changed = Condition()
# The job that the second process is compiling, if any, and the fraction of it that is done.
_status: tuple[str | None, float] = (None, 0.0)


def wait_if_compiling(job: str, progress: Progress = ignore_progress) -> None:
    """Wait while the second process compiles `job`. One that it has not reached is not awaited."""
    while True:
        with _changed:
            if _changed.wait_for(lambda: _status[0] != job, POLL_SECONDS):
                return
            done = _status[1]
        progress(done)


@contextmanager
def precompile_in_background() -> Iterator[None]:
    """Compile `JOBS` in a second process, which is killed when the context exits."""
    marker_path = get_marker_path()
    if marker_path is None or marker_path.exists():
        yield
        return
    # If it fails, the server compiles for itself, and reports the error there.
    with start_module(__name__) as process:
        reader = Thread(target=_read_status, args=(process,), daemon=True)
        reader.start()
        try:
            yield
        finally:
            process.kill()
            reader.join()


def _read_status(process: subprocess.Popen[str]) -> None:
    for line in process.stdout or ():
        job, _, done = line.rpartition("\t")
        _set_status(job, float(done))
    _set_status(None, 0.0)
    process.wait()


def _set_status(job: str | None, done: float) -> None:
    global _status
    with _changed:
        _status = job, done
        _changed.notify_all()


def _print_status(job: str, done: float) -> None:
    """Once the server has exited, this raises BrokenPipeError and so ends the process."""
    print(job, done, sep="\t", flush=True)


def _compile_jobs() -> None:
    if sys.platform != "win32":
        os.nice(10)  # The server and the browser have priority.
    for job in JOBS:
        _print_status(job, 0.0)
        warm_up_kernels(job, progress=partial(_print_status, job))
    if marker_path := get_marker_path():
        marker_path.touch()


if __name__ == "__main__":
    _compile_jobs()
