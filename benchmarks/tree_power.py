"""The tree test's power by depth, and Algorithm 2 beside Lemma 8, on ideal trees."""

from functools import partial

from diffalign.experiments.power import chance_candidates, measure_root_success, power_by_depth
from diffalign.theory import assumed_power, paper_log_threshold

LOG_THRESHOLD = 3.5
N = 2000
MODELS = [(2.5, 0.98, 0.9), (3, 0.95, 0.9), (4, 0.7, 0.7)]


def main() -> None:
    print("| λ, s, q | l = 2 | 3 | 4 | 5 | 6 | 1 − p_ext |\n|---|--:|--:|--:|--:|--:|--:|")
    for model in MODELS:
        power = power_by_depth(*model, 6, LOG_THRESHOLD)["power"][1:]
        cells = " | ".join(f"{rate:.0%}" for rate in (*power, assumed_power(*model, eps=0)))
        print(f"| {', '.join(map(str, model))} | {cells} |")

    paper_threshold = partial(paper_log_threshold, N, *MODELS[0])
    table = power_by_depth(*MODELS[0], 6, paper_threshold)[1:]
    false_counts = [
        chance_candidates(N, MODELS[0][0], MODELS[0][2], rate) for rate in table["false_alarm"]
    ]
    print("\n| l | 2 | 3 | 4 | 5 | 6 |\n|---|--:|--:|--:|--:|--:|")
    for name, values, format_spec in (
        ("log threshold", table["log_threshold"], ".2f"),
        ("true pairs that pass", table["power"], ".0%"),
        ("chance pairs that pass", table["false_alarm"], ".1%"),
        ("false ways to meet Criterion 1", false_counts, ".3g"),
    ):
        print(f"| {name} | {' | '.join(format(value, format_spec) for value in values)} |")

    print(
        "\n| d | pairs | roots matched | p_d at the measured power | p_d |\n|--:|--:|--:|--:|--:|"
    )
    for row in measure_root_success(*MODELS[0], 4, LOG_THRESHOLD, 3).itertuples():
        print(
            f"| {row.d} | {row.pairs:,} | {row.success:.0%} ({row.success_low:.0%} to "
            f"{row.success_high:.0%}) | {row.p_d_measured:.0%} | {row.p_d:.0%} |"
        )


if __name__ == "__main__":
    main()
