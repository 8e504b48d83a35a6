"""Background threads that run only while a page keeps polling them."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any
from weakref import WeakSet

import streamlit as st

from diffalign.compute.threads import get_default_thread_count
from diffalign.ui.session import get_session

# The interval between polls over all sessions together, so that polling load stays constant.
POLL_SECONDS = 0.5
# A task is cancelled when its page's poll is overdue by this much.
POLL_TIMEOUT_SECONDS = 3.5
# One core is left for the page scripts.
THREAD_COUNT = max(get_default_thread_count() - 1, 1)

_active_tasks: set[BackgroundTask] = set()
_poll_component = st.components.v2.component(
    "diffalign_poll", js=(files(__package__) / "poll.js").read_text("utf-8")
)


class TaskCancelledError(Exception):
    """No page is waiting for the task's result."""


class BackgroundTask(ABC):
    """Work in a daemon thread. `failure` holds any exception, for the page to raise."""

    def __init__(self) -> None:
        self.failure: Exception | None = None
        self._deadline = 0.0
        self._thread = threading.Thread()

    @abstractmethod
    def run(self) -> None:
        """Do the remaining work, and call `check_cancelled` regularly."""

    def keep_alive(self) -> None:
        """Start or resume the task, and let it run until the next poll is overdue."""
        _active_tasks.add(self)
        self._deadline = time.monotonic() + 2 * _get_poll_interval() + POLL_TIMEOUT_SECONDS
        if not self._thread.is_alive():
            self._thread = threading.Thread(target=self._run_in_thread, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """Cancel the task at its next call of `check_cancelled`."""
        self._deadline = 0.0

    def check_cancelled(self, _fraction: float = 0.0) -> None:
        """Raise `TaskCancelledError` after the deadline. This is also a progress callback."""
        if time.monotonic() > self._deadline:
            raise TaskCancelledError

    @contextmanager
    def acquire_lock(self, lock: threading.Lock) -> Iterator[None]:
        """Hold `lock`. Waiting for it ends if the task is cancelled."""
        while not lock.acquire(timeout=POLL_SECONDS):
            self.check_cancelled()
        try:
            self.check_cancelled()
            yield
        finally:
            lock.release()

    def _run_in_thread(self) -> None:
        try:
            with suppress(TaskCancelledError):
                self.run()
        except Exception as error:
            self.failure = error
        finally:
            _active_tasks.discard(self)


def get_session_tasks() -> dict[str, BackgroundTask]:
    """Return this session's tasks, by name."""
    tasks: dict[str, BackgroundTask] = st.session_state.setdefault("background tasks", {})
    return tasks


def stop_session_tasks() -> None:
    """Free the cores for a script run. The next poll resumes the tasks that are still displayed."""
    for task in get_session_tasks().values():
        task.stop()


def polled_fragment[**Parameters](show: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """Decorate a function that calls `schedule_poll`, so that a poll reruns only that function.

    The browser merges an input that coincides with a poll into the poll's fragment run. The whole
    page is then rerun, since a control has changed.
    """

    @st.fragment
    def show_fragment(displayed_values: dict[Any, Any], *args: Any, **kwargs: Any) -> None:
        if get_session().values != displayed_values:
            st.rerun()
        show(*args, **kwargs)

    return lambda *args, **kwargs: show_fragment(dict(get_session().values), *args, **kwargs)


def schedule_poll(name: str, tasks: Sequence[BackgroundTask]) -> None:
    """Make the browser rerun the enclosing `polled_fragment`, and keep `tasks` running."""
    # Streamlit retains the callback, so it references the tasks weakly.
    live_tasks = WeakSet(tasks)

    def on_poll() -> None:
        for task in live_tasks:
            task.keep_alive()

    timing = {"milliseconds": 1000 * _get_poll_interval(), "run": st.session_state.get("runs")}
    _poll_component(key=f"poll_{name}", data=timing, on_due_change=on_poll)


def _get_poll_interval() -> float:
    return POLL_SECONDS * max(len(_active_tasks), 1)
