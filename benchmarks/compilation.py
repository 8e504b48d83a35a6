"""The first call of each method, in a new process with an empty cache.

python benchmarks/compilation.py              # this checkout
python benchmarks/compilation.py DIRECTORY    # another checkout, for comparison
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import print_header, print_row

FIRST_CALL = """
import sys, diffalign
run = diffalign.simulate(n=2000, lam=2.5, s=0.98, q=0.9, rng=0, min_size=100)
diffalign.align(run.cascade, run.network, method=sys.argv[1])
"""


def time_process(checkout: Path, method: str, cache_directory: str) -> str:
    environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory, "PYTHONPATH": str(checkout)}
    start = time.perf_counter()
    command = [sys.executable, "-P", "-c", FIRST_CALL, method]
    subprocess.run(command, env=environment, check=True)
    return f"{time.perf_counter() - start:.1f} s"


if __name__ == "__main__":
    checkout = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1]).resolve()
    print_header("method", "first process", "second process")
    for method in ("posterior", "finite-size"):
        with tempfile.TemporaryDirectory() as directory:
            print_row(method, *(time_process(checkout, method, directory) for _ in range(2)))
