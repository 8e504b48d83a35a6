"""Measure rates by depth against p_d as n grows, into the file that the Theory page reads.

    python benchmarks/scaling_study.py                          # the small sizes
    python benchmarks/scaling_study.py 100000:6 1000000:2       # SIZE:TRIALS

Each trial is saved as it ends, and trials already in the file are kept, so a run can be stopped
and continued. After a change to an aligner, --fresh measures the sizes that it is given again.
"""

import argparse
import sys
import time
from pathlib import Path

from diffalign.experiments.scaling import (
    STUDY_FILE,
    Study,
    get_study_setting,
    read_study,
    summarize_study,
    write_study,
)
from diffalign.experiments.trials import run_trial

METHODS = ["finite-size", "posterior"]
SEED = 0


def parse_size_argument(argument: str) -> tuple[int, int]:
    size, trials = argument.split(":")
    return int(size), int(trials)


def extend_study(study: Study, trial_counts: dict[tuple[str, int], int], path: Path) -> None:
    """Run the missing trials interleaved, so that an interrupted run has some at every size."""
    jobs = [
        (number, method, n)
        for (method, n), trials in trial_counts.items()
        for number in range(len(study.get((method, n), [])), trials)
    ]
    for number, method, n in sorted(jobs, key=lambda job: job[0] / trial_counts[job[1:]]):
        start_time = time.perf_counter()
        trial = run_trial(get_study_setting(method, n), (SEED, number))
        study.setdefault((method, n), []).append(trial)
        write_study(study, path)
        seconds = time.perf_counter() - start_time
        print(f"{method}, n = {n:,}, trial {number + 1}: {seconds:.1f} s", file=sys.stderr)


def print_report(study: Study) -> None:
    print(
        "| method | n | trials | d_max | p_d met down to depth | promised | correct | wrong "
        "| no wrong match |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|"
    )
    for row in summarize_study(study).itertuples():
        print(
            f"| `{row.method}` | {row.n:,} | {row.trials} | {row.d_max} | {row.met_to_depth} "
            f"| {row.promised:.0%} "
            f"| {row.correct:.0%} ({row.correct_low:.0%} to {row.correct_high:.0%}) "
            f"| {row.wrong:.1%} | {row.global_correctness:.0%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "sizes", nargs="*", type=parse_size_argument, metavar="SIZE:TRIALS",
        default=[(1000, 60), (10_000, 12)],
    )  # fmt: skip
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--fresh", action="store_true", help="drop saved trials of these sizes")
    parser.add_argument("--out", type=Path, default=STUDY_FILE)
    arguments = parser.parse_args()

    study = read_study(arguments.out) if arguments.out.exists() else {}
    trial_counts = {
        (method, n): trials for n, trials in arguments.sizes for method in arguments.methods
    }
    if arguments.fresh:
        study = {key: trials for key, trials in study.items() if key not in trial_counts}
    try:
        extend_study(study, trial_counts, arguments.out)
    except KeyboardInterrupt:
        print("Stopped. The finished trials are saved.", file=sys.stderr)
    print_report(study)


if __name__ == "__main__":
    main()
