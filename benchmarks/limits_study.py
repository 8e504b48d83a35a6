"""Measure best guesses against the upper bound, and write the files that the Theory page reads."""

from common import print_header, print_row

import diffalign
from diffalign.experiments.limits_study import (
    STUDIES,
    read_limits_study,
    read_remark_4_study,
    tabulate_shares,
)
from diffalign.experiments.sweeps import format_rate
from diffalign.io.writers.atomic import write_atomically


def main() -> None:
    for path, arguments in STUDIES.items():
        table = diffalign.sweep(**arguments, upper_bound=True)
        write_atomically(path, table.to_csv(index=False).encode())

    print_header("classes", "s", "best guess right", "upper bound")
    for record in read_limits_study().sort_values(["classes", "s"]).to_dict("records"):
        rates = (format_rate(record, name) for name in ("best_guess", "upper_bound"))
        print_row(record["classes"], record["s"], *rates)
    shares = tabulate_shares(read_remark_4_study())
    print_header("at Remark 4's parameters", *shares.columns)
    for cells in shares.itertuples():
        print_row(*cells)


if __name__ == "__main__":
    main()
