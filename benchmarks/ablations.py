"""What each part of Algorithm 1 adds: Criterion 1 alone, the upward pass, and both passes."""

from dataclasses import replace

from diffalign.experiments.execution.plan import ABLATIONS
from diffalign.experiments.statistics.intervals import Rate
from diffalign.experiments.trials import Setting, Trial, pool_all_depths, run_trials

NAMES = ("Criterion 1 alone", "Criteria 1 to 3", "with the downward pass")
CASES = [
    (Setting(n=2000), 100),
    (Setting(n=20_000), 30),
    (Setting(n=5000, method="published", l=5, d_max=2, log_threshold=5), 100),
]


def format_rate(rate: Rate) -> str:
    return f"{rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%})"


def main() -> None:
    print("| method, n | criteria | root | depths 0 to d_max | depth d_max + 1 | wrong |")
    print("|---|---|--:|--:|--:|--:|")
    for setting, count in CASES:
        for name, criteria in zip(NAMES, ABLATIONS, strict=True):
            trials = list(run_trials(replace(setting, criteria=criteria), 0, range(count)))
            spans = (slice(1), slice(setting.d_max + 1), slice(setting.d_max + 1, None))
            rates = [
                pool_all_depths(Trial(t.counts[span]) for t in trials)["correct"] for span in spans
            ]
            print(
                f"| `{setting.method}`, {setting.n:,} | {name} | {format_rate(rates[0])} "
                f"| {format_rate(rates[1])} | {rates[2].value:.0%} "
                f"| {pool_all_depths(trials)['wrong'].value:.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
