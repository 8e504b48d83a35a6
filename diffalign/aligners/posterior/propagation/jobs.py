"""Split the passes into jobs, and run them on a thread pool."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from diffalign.compute.threads import ThreadPool

type Span = tuple[int, int]

# Slot rows or edges per job: enough to amortise dispatch, and few enough to cancel quickly.
JOB_SIZE = 12_000


class ExecutionContext(NamedTuple):
    """`on_job_done` is called after each job. An exception raised in it cancels the run."""

    workers: ThreadPool
    on_job_done: Callable[[], object]


class JobRunner:
    """Runs jobs on a network of n vertices, and pools their per-vertex buffers."""

    def __init__(self, execution: ExecutionContext, n: int) -> None:
        self._execution, self._n = execution, n
        self._buffers: list[np.ndarray] = []

    def map[Result](self, job: Callable[[Span], Result], spans: list[Span]) -> list[Result]:
        return self._execution.workers.map(job, spans, lambda _: self._execution.on_job_done())

    @contextmanager
    def borrow_vertex_buffer(self) -> Iterator[np.ndarray]:
        """Yield a zeroed 2 × n buffer for one job, which must zero it again."""
        try:
            buffer = self._buffers.pop()
        except IndexError:
            buffer = np.zeros((2, self._n))
        yield buffer
        self._buffers.append(buffer)


def split_into_spans(cumulative_work: np.ndarray, begin: int, end: int) -> list[Span]:
    """Split the items `begin` to `end − 1` into jobs, independently of the thread count."""
    job_count = int(cumulative_work[end] - cumulative_work[begin]) // JOB_SIZE + 1
    if job_count == 1:
        return [(begin, end)]
    job_count += job_count % 2
    boundaries = cumulative_work.searchsorted(
        cumulative_work[begin]
        + (cumulative_work[end] - cumulative_work[begin]) * np.arange(job_count + 1) // job_count
    )
    return list(pairwise(dict.fromkeys([begin, *boundaries[1:-1].tolist(), end])))


def split_into_stages(cumulative_work: np.ndarray, level_start: np.ndarray) -> list[list[Span]]:
    """Split a tree's cases into sequential stages, each a list of parallel spans."""
    stages: list[list[Span]] = []
    for begin, end in pairwise(level_start.tolist()):
        if stages and cumulative_work[end] - cumulative_work[stages[-1][0][0]] < JOB_SIZE:
            stages[-1] = [(stages[-1][0][0], end)]
        else:
            stages.append(split_into_spans(cumulative_work, begin, end))
    return stages
