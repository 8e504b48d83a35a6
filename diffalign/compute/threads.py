"""Run compiled kernels, which release the GIL, on several threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Self

from diffalign.compute.progress import Progress, ignore_progress

MAX_DEFAULT_THREADS = 8
MIN_ITEMS_PER_THREAD = 5000


def get_default_thread_count() -> int:
    return min(os.process_cpu_count() or 1, MAX_DEFAULT_THREADS)


class ThreadPool:
    """A pool of threads. A cancel or Ctrl-C waits only for the jobs that have begun."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map[Job, Result](
        self,
        work: Callable[[Job], Result],
        jobs: Sequence[Job],
        progress: Progress = ignore_progress,
    ) -> list[Result]:
        results = []
        apply = self._pool.map if min(self.threads, len(jobs)) > 1 else map
        for result in apply(work, jobs):
            results.append(result)
            progress(len(results) / len(jobs))
        return results


def split_evenly(size: int, count: int) -> list[tuple[int, int]]:
    """Return `count` pairs (begin, end) that cover `size` items."""
    return list(pairwise(size * span // count for span in range(count + 1)))


def run_in_spans(work: Callable[[int, int], None], size: int, threads: int) -> None:
    """Call `work(begin, end)` on spans that cover `size` cheap items."""
    jobs = max(min(threads, size // MIN_ITEMS_PER_THREAD), 1)
    run_jobs(lambda span: work(*span), split_evenly(size, jobs), jobs)


def run_jobs[Job, Result](
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    threads: int,
    progress: Progress = ignore_progress,
) -> list[Result]:
    """Map `work` over `jobs` on a pool of its own."""
    with ThreadPool(threads) as workers:
        return workers.map(work, jobs, progress)
