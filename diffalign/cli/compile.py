"""`diffalign compile`: fill the cache of compiled kernels."""

import argparse

from diffalign.aligners.warm_up import (
    JOBS,
    get_marker_path,
    warm_up_kernels,
    warm_up_pruned_searches,
)
from diffalign.cli.common import EXIT_SUCCESS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command has no options."""


def run(arguments: argparse.Namespace) -> int:
    if (marker_path := get_marker_path()) is None:
        raise OSError("There is no cache to fill. Set NUMBA_CACHE_DIR to a writable directory.")
    for index, job in enumerate(JOBS, 1):
        print(f"[{index}/{len(JOBS)}] {job}", flush=True)
        warm_up_kernels(job)
    warm_up_pruned_searches()
    marker_path.touch()
    return EXIT_SUCCESS
