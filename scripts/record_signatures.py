"""Rewrite diffalign/compute/signatures.json. Run it after changing the arguments of a kernel.

python scripts/record_signatures.py            # rewrite the file
python scripts/record_signatures.py --check    # list the signatures that the file lacks
"""

import argparse
import gc
import sys
from collections import defaultdict

from diffalign.aligners.warm_up import JOBS, list_variants, run_variant
from diffalign.compute.jit import Kernel
from diffalign.compute.parallel_compilation import MIN_KERNELS_PER_WORKER
from diffalign.compute.signatures import (
    SIGNATURES_PATH,
    Entry,
    encode_entry,
    format_groups,
    read_groups,
)


def record_groups() -> dict[str, list[Entry]]:
    """Group each signature by its kernel's package, and by the first input that needs it."""
    groups = defaultdict(list)
    for job in JOBS:
        for variant in list_variants(job):
            run_variant(job, variant)
            for kernel in (item for item in gc.get_objects() if isinstance(item, Kernel)):
                package = ".".join(kernel.__module__.split(".")[:3])
                while kernel.entry_signatures:
                    entry = encode_entry(kernel, kernel.entry_signatures.pop())
                    groups[f"{package}: {job}, {variant}"].append(entry)
    return {
        name: entries
        for name, entries in sorted(groups.items())
        if len(entries) >= MIN_KERNELS_PER_WORKER
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Record the signatures of the kernels.")
    parser.add_argument("--check", action="store_true")
    is_check, recorded = parser.parse_args().check, record_groups()
    if is_check:
        stored = [entry for entries in read_groups().values() for entry in entries]
        missing = [e[0] for entries in recorded.values() for e in entries if e not in stored]
        sys.exit(f"Run {sys.argv[0]}. Not recorded: {', '.join(missing)}" if missing else 0)
    SIGNATURES_PATH.write_text(format_groups(recorded), encoding="utf-8")
