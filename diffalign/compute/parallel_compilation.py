"""Compile a group of kernels in several processes, since Numba compiles one at a time in each.

The first call of a kernel that is not cached compiles every kernel of its group in `signatures`.
Worker processes take entries from the same queue as this one, and leave their code in the cache.
"""

import json
import math
import os
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import parent_process
from threading import Lock
from typing import Any, NamedTuple

from diffalign.compute.compile_progress import open_compile_progress
from diffalign.compute.fingerprint import compute_fingerprint
from diffalign.compute.progress import Progress
from diffalign.compute.signatures import Entry, decode_entry, encode_entry, read_groups

MAX_WORKERS = 3
# A worker takes about as long to start as this many kernels take to compile.
MIN_KERNELS_PER_WORKER = 3
POLL_SECONDS = 0.3

_lock = Lock()


class _Task(NamedTuple):
    """One signature to compile. Its compile time is roughly proportional to `cost`."""

    kernel: Any
    signature: tuple[Any, ...]
    cost: int


def compile_group(kernel: Any, signature: tuple[Any, ...]) -> None:
    """Compile `kernel` for `signature`, with the uncompiled kernels of its group."""
    with _lock, open_compile_progress() as progress:
        if kernel.is_compiled(signature):  # Another thread held the lock.
            return
        progress(0.0)
        entry = encode_entry(kernel, signature)
        group = next((entries for entries in read_groups().values() if entry in entries), [])
        _run_tasks(list(_find_tasks(group)), progress)
        kernel.compile_signature(signature)


def _find_tasks(group: list[Entry]) -> Iterator[_Task]:
    for entry in group:
        with suppress(ImportError, AttributeError):  # The entry is stale.
            kernel, signature = decode_entry(entry)
            if not kernel.is_compiled(signature):
                yield _Task(kernel, signature, math.isqrt(compute_fingerprint(kernel).size))


def _run_tasks(tasks: list[_Task], progress: Progress) -> None:
    queue = deque(sorted(tasks, key=lambda task: -task.cost))
    total_cost, done_costs = sum(task.cost for task in tasks), list[int]()

    def take_tasks() -> Iterator[_Task]:
        with suppress(IndexError):
            while task := queue.popleft():
                yield task
                done_costs.append(task.cost)

    def feed_worker(process: subprocess.Popen[str]) -> None:
        """If the worker fails, its last task is compiled when it is called."""
        assert process.stdin and process.stdout
        if process.stdout.readline():
            for task in take_tasks():
                entry = encode_entry(task.kernel, task.signature)
                print(json.dumps(entry), file=process.stdin, flush=True)
                if not process.stdout.readline():
                    return

    with ThreadPoolExecutor(MAX_WORKERS) as pool, ExitStack() as stack:
        workers = []
        with suppress(OSError):  # Where no process can be started, this one compiles it all.
            for _ in range(_count_workers(tasks)):
                process = stack.enter_context(start_module(__name__))
                workers.append(pool.submit(feed_worker, process))
        for task in take_tasks():
            progress(sum(done_costs) / total_cost)
            _try_to_compile(task.kernel, task.signature)
        while wait(workers, POLL_SECONDS).not_done:
            progress(sum(done_costs) / total_cost)


def _count_workers(tasks: list[_Task]) -> int:
    """Start none if they could not hand over their code, or if this process is one of a pool."""
    if parent_process() or not all(task.kernel.has_cache for task in tasks):
        return 0
    spare_cores = (os.process_cpu_count() or 1) - 1
    return min(spare_cores, MAX_WORKERS, len(tasks) // MIN_KERNELS_PER_WORKER)


def _try_to_compile(kernel: Any, signature: tuple[Any, ...]) -> None:
    # A stale signature can fail in any way. A real error recurs when the kernel is called.
    with suppress(Exception):
        kernel.compile_signature(signature)


@contextmanager
def start_module(name: str) -> Iterator[subprocess.Popen[str]]:
    """Run a module in a process with this one's import path and with pipes. Kill it on exit."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", name], env=environment, text=True,
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
    )  # fmt: skip
    try:
        yield process
    finally:
        with suppress(BrokenPipeError), process:
            process.kill()


def _serve_requests() -> None:
    """Compile the entry on each line of the input. A blank line of output asks for the next."""
    print(flush=True)
    for line in sys.stdin:
        _try_to_compile(*decode_entry(json.loads(line)))
        print(flush=True)


if __name__ == "__main__":
    _serve_requests()
