"""Progress callbacks, which also cancel long work."""

from collections.abc import Callable

# Called on the caller's thread with the fraction done. An exception in it cancels the work.
Progress = Callable[[float], object]


def ignore_progress(_: float) -> None:
    """Discard a progress report."""


def scale_progress(progress: Progress, begin: float, end: float) -> Progress:
    """Return the callback for a stage that covers the fractions `begin` to `end` of the work."""
    return lambda done: progress(begin + (end - begin) * done)
