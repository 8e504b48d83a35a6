"""Measure the time and page size of `diffalign lesson`: `python benchmarks/lesson_page.py`."""

import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from common import print_header, print_row

SETTINGS = [
    "",
    "--n 1000000",
    "--lam 10 --l 12 --d-max 30",
    "--lam 4 --s 0.7 --q 0.7 --method published",
    "--lam 4 --base preferential-attachment",
    "--n 1000 --lam 10 --s 0.95 --q 0.25 --classes 16 --delay 0.7 --max-size 300 --unreported 0.2",
]


def main() -> None:
    print_header("options", "n used", "seconds", "MB")
    for options in sys.argv[1:] or SETTINGS:
        with TemporaryDirectory() as directory:
            page, start_time = Path(directory, "lesson.html"), time.perf_counter()
            command = [sys.executable, "-m", "diffalign", "lesson", "-o", page, *options.split()]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            seconds = time.perf_counter() - start_time
            (n,) = re.findall(r"<p>At n\s=\s([\d,]+), that", page.read_text(encoding="utf-8"))
            print_row(
                options or "the defaults", n, f"{seconds:.0f}", f"{page.stat().st_size / 1e6:.1f}"
            )


if __name__ == "__main__":
    main()
