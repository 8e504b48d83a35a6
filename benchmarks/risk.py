"""The risk report and a release on the invented town, with their elapsed and CPU times."""

import time
from collections.abc import Callable

from common import print_header, print_row

import diffalign
from diffalign.model.town import invented_outbreak, invented_town


def main() -> None:
    diffalign.risk_report(invented_town(100), size=20, trials=1)  # Compiles the kernels.
    town, outbreak, rows = invented_town(), invented_outbreak(), []

    def measure_time[T](name: str, compute: Callable[[], T]) -> T:
        start, cpu_start = time.perf_counter(), time.process_time()
        result = compute()
        elapsed, cpu = time.perf_counter() - start, time.process_time() - cpu_start
        rows.append((name, f"{elapsed:.1f} s", f"{cpu:.1f} s"))
        return result

    report = measure_time(
        "headline", lambda: diffalign.risk_report(town, shape_alone=False, remedies=False)
    )
    print(measure_time("the rest of the report", lambda: report.with_shape_alone().with_remedies()))
    print()
    release = measure_time(
        "release", lambda: diffalign.build_release(outbreak.cascade, outbreak.network)
    )
    print(release)
    print_header("step", "elapsed", "CPU")
    for row in rows:
        print_row(*row)


if __name__ == "__main__":
    main()
