"""Run trials on the local cores or on a Dask cluster, and yield their counts as they finish."""

import signal
from collections import defaultdict
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Event, Lock, get_ident
from typing import Any, NamedTuple

import cloudpickle
import loky
lazy from distributed import KilledWorker

from diffalign.aligners.problem import MAX_BYTES
from diffalign.aligners.score import CORRECT
from diffalign.aligners.warm_up import run_variant
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.compute.threads import get_default_thread_count
from diffalign.experiments.execution.plan import Job, estimate_sweep_cost, normalize_job
from diffalign.experiments.execution.trial_bound import estimate_trial_bound, get_unsupported_reason
from diffalign.experiments.trials import Setting, Trial, run_trial
from diffalign.validation import InputError, check_count

HEARTBEAT_SECONDS = 0.2
# Sweeps estimated to be shorter than this use threads, to avoid the process start-up cost.
PROCESS_START_SECONDS = 2
# Limits on submitted, unfinished jobs. The byte limit applies when each job carries a large graph.
MAX_PENDING_JOBS = 1024
MAX_PENDING_BYTES = 2**30
# A trial is refused after it has crashed this many workers.
MAX_WORKER_CRASHES = 2
WORKER_CRASH_MESSAGE = (
    "The worker died each time it ran this trial. The method crashed, or memory ran out."
)


class TrialCounts(NamedTuple):
    """A trial's counts, summed over its draws, or the reason that it was refused.

    The `last_` counts cover only the last draw, which is the one that took off if any did.
    `bound` limits the expectation of `guessed_right` for any method on the attempted vertices, and
    `last_bound` does so for the whole of the last cascade.
    """

    draws: int = 0
    roots: int = 0
    root_correct: int = 0
    correct: int = 0
    missing: int = 0
    wrong: int = 0
    guessed_right: int = 0
    last_correct: int = 0
    last_guessed_right: int = 0
    bound: float | None = None
    last_bound: float | None = None
    seconds: float = 0.0
    refused: str = ""


def run_job(job: Job, threads: int = 1, progress: Progress = ignore_progress) -> TrialCounts:
    """Run one trial. An `InputError` is recorded in `refused`, so that the sweep continues."""
    try:
        if job.setting.aligner.built_in:
            _load_kernels(job.setting)
        trial = run_trial(job.setting, (job.seed, job.trial), threads=threads, progress=progress)
        bound, last_bound = _count_bounds(job, trial, threads, progress)
    except InputError as error:
        return TrialCounts(refused=" ".join(str(error).split()))
    roots, last_draw = trial.counts[0].tolist(), trial.by_draw[-1]
    correct, missing, wrong = trial.counts.sum(axis=0).tolist()
    return TrialCounts(
        trial.draws, sum(roots), roots[CORRECT], correct, missing, wrong, trial.guessed_right,
        int(last_draw.counts[:, CORRECT].sum()), last_draw.guessed_right, bound, last_bound,
        float(f"{trial.seconds:.4g}"),
    )  # fmt: skip


def _count_bounds(
    job: Job, trial: Trial, threads: int, progress: Progress
) -> tuple[float, float] | tuple[None, None]:
    """Return `TrialCounts.bound` and `TrialCounts.last_bound`."""
    if not job.bound_iterations or get_unsupported_reason(job.setting):
        return None, None
    rng = job.seed, job.trial
    by_draw = estimate_trial_bound(job.setting, rng, job.bound_iterations, threads, progress)
    attempted = sum(
        by_depth[: len(draw.counts)].sum()
        for by_depth, draw in zip(by_draw, trial.by_draw, strict=True)
    )
    return round(float(attempted), 3), round(float(by_draw[-1].sum()), 3)


def _load_kernels(setting: Setting) -> None:
    """Compile or load the kernels, to exclude that time from the first trial's `seconds`."""
    name, variant = setting.aligner.name, "shape"
    if setting.aligner.uses("attributes") and (setting.classes > 1 or setting.delay):
        variant = "attributes"
    if setting.aligner.uses("attributes") and setting.unreported:
        variant = "unreported"
    run_variant(name, variant)


class WorkerPool:
    """A thread pool that runs trials until it is closed."""

    def __init__(self, count: int, threads_per_worker: int = 1) -> None:
        self._pool, self._threads_per_worker = ThreadPoolExecutor(count), threads_per_worker
        self._closed = Event()

    def run(self, jobs: Sequence[Job]) -> Generator[dict[Job, TrialCounts]]:
        """Yield the newly finished trials, possibly none, at least every `HEARTBEAT_SECONDS`."""
        equivalent_jobs = defaultdict(list)
        for job in jobs:
            equivalent_jobs[normalize_job(job)].append(job)
        pending = iter(equivalent_jobs)
        running: dict[Future[TrialCounts], Job] = {}
        # Unlike `concurrent.futures.wait`, a queue costs nothing per pending future.
        completed: SimpleQueue[Future[TrialCounts]] = SimpleQueue()
        queue_size = self._get_queue_size(jobs)
        while True:
            for job in islice(pending, queue_size - len(running)):
                future = self._submit(job)
                running[future] = job
                future.add_done_callback(completed.put)
            if not running:
                return
            futures = []
            with suppress(Empty):
                futures.append(completed.get(timeout=HEARTBEAT_SECONDS))
            futures += [completed.get() for _ in range(completed.qsize())]
            yield {
                job: self._get_result(future)
                for future in futures
                for job in equivalent_jobs[running.pop(future)]
            }

    def close(self) -> None:
        """Cancel whatever has not finished."""
        self._closed.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _submit(self, job: Job) -> Future[TrialCounts]:
        return self._pool.submit(run_job, job, self._threads_per_worker, self._raise_if_closed)

    def _get_result(self, future: Future[TrialCounts]) -> TrialCounts:
        return future.result()

    def _get_queue_size(self, jobs: Sequence[Job]) -> int:
        return MAX_PENDING_JOBS

    def _raise_if_closed(self, _: float = 0.0) -> None:
        if self._closed.is_set():
            raise CancelledError


class ProcessWorkerPool(WorkerPool):
    """A process pool, for small trials that spend most of their time holding the GIL.

    Each thread owns one process, so a crash affects one trial, which is retried. Unlike the
    standard pool, loky needs no `__main__` guard in a user's script. Workers ignore SIGINT, and
    time out when idle if the parent is killed.

    This process counts as one worker for built-in methods, which saves one process's start-up.
    """

    def __init__(self, count: int, threads_per_worker: int) -> None:
        super().__init__(count, threads_per_worker)
        self._processes: dict[int, loky.ProcessPoolExecutor] = {}
        self._process_lock, self._kernel_lock = Lock(), Lock()
        self._local_thread: int | None = None

    def close(self) -> None:
        with self._process_lock:
            super().close()
            for process in self._processes.values():
                process.shutdown(kill_workers=True)

    def _submit(self, job: Job) -> Future[TrialCounts]:
        return self._pool.submit(self._run, job)

    def _run(self, job: Job) -> TrialCounts:
        if not job.setting.aligner.built_in:
            return self._run_remotely(job)
        with self._kernel_lock:
            # Compile here first, so that the worker processes only read the cache.
            _load_kernels(job.setting)
            self._local_thread = self._local_thread or get_ident()
        if get_ident() == self._local_thread:
            return run_job(job, self._threads_per_worker, self._raise_if_closed)
        return self._run_remotely(job)

    def _run_remotely(self, job: Job) -> TrialCounts:
        for _ in range(MAX_WORKER_CRASHES):
            try:
                return self._submit_to_process(_serialize_job(job)).result()
            except BrokenProcessPool:
                with self._process_lock:
                    self._processes.pop(get_ident()).shutdown(wait=False)
        return TrialCounts(refused=WORKER_CRASH_MESSAGE)

    def _submit_to_process(self, payload: bytes) -> Future[TrialCounts]:
        with self._process_lock:
            self._raise_if_closed()
            if get_ident() not in self._processes:
                self._processes[get_ident()] = loky.ProcessPoolExecutor(
                    1, timeout=10, initializer=signal.signal,
                    initargs=(signal.SIGINT, signal.SIG_IGN),
                )  # fmt: skip
            process = self._processes[get_ident()]
            future: Future[TrialCounts] = process.submit(
                _run_serialized_job, payload, self._threads_per_worker
            )
            return future


class ClusterWorkerPool(WorkerPool):
    """A Dask cluster, which retries a lost worker's trials and delivers each result once."""

    def __init__(self, client: Any) -> None:
        self._pool = client.get_executor(pure=False)

    def close(self) -> None:
        self._pool.shutdown(wait=False)

    def _submit(self, job: Job) -> Future[TrialCounts]:
        return self._pool.submit(_run_serialized_job, _serialize_job(job), 1)

    def _get_result(self, future: Future[TrialCounts]) -> TrialCounts:
        return (
            TrialCounts(refused=WORKER_CRASH_MESSAGE)
            if isinstance(future.exception(), KilledWorker)
            else future.result()
        )

    def _get_queue_size(self, jobs: Sequence[Job]) -> int:
        samples = {(job.setting.base, job.setting.method): job for job in jobs}.values()
        largest = max((len(_serialize_job(job)) for job in samples), default=1)
        return max(1, min(MAX_PENDING_JOBS, MAX_PENDING_BYTES // largest))


def start_workers(
    jobs: Sequence[Job], workers: int | None = None, client: Any = None, *, processes: bool = True
) -> WorkerPool:
    """Start a pool for `jobs`, which the caller must close. `processes=False` forces threads.

    The default is one worker per core. If memory or the job count allows fewer workers, the spare
    cores become threads within each trial.
    """
    count = None if workers is None else check_count("workers", workers, 1, 256)
    if client is not None:
        return ClusterWorkerPool(client)
    cost, threads_per_worker = estimate_sweep_cost(jobs), 1
    # A custom method has no cost estimate, and may not be thread-safe.
    has_custom_method = not all(job.setting.aligner.built_in for job in jobs)
    if count is None:
        cores = loky.cpu_count() if processes else get_default_thread_count()
        count = max(1, min(cores, int(MAX_BYTES / max(cost.bytes, 1)), len(jobs)))
        count = 1 if has_custom_method and not processes else count
        threads_per_worker = min(cores // count, get_default_thread_count())
    if processes and count > 1 and (has_custom_method or cost.seconds > PROCESS_START_SECONDS):
        return ProcessWorkerPool(count, threads_per_worker)
    return WorkerPool(count, threads_per_worker)


def _serialize_job(job: Job) -> bytes:
    """Pickle in the parent, so that an unpicklable method raises `InputError` there."""
    try:
        payload: bytes = cloudpickle.dumps(job)
    except Exception as error:
        raise InputError(
            f"The method {job.setting.aligner} cannot be sent to a worker: {error}. "
            "Run it here, with one worker."
        ) from error
    return payload


def _run_serialized_job(payload: bytes, threads: int) -> TrialCounts:
    try:
        job = cloudpickle.loads(payload)
    except Exception as error:
        return TrialCounts(
            refused=f"A worker could not load the method. {type(error).__name__}: {error}"
        )
    return run_job(job, threads)
