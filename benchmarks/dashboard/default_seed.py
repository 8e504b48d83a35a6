"""Choose Explore's default seed by rule: `python -m benchmarks.dashboard.default_seed`.

Of the first 300 seeds, it is the one nearest to the median in each of the number of vertices
attempted, the share correct and the share wrong: it minimizes the largest rank distance.
"""

import numpy as np
from scipy.stats import rankdata

import diffalign
from diffalign.experiments.trials import Setting, generate_draws

SEEDS = 300


def measure_seed(seed: int) -> tuple[float, float, float]:
    *_, run = generate_draws(Setting(), seed)
    score = diffalign.align(run.cascade, run.network, **Setting().options).score(run.truth)
    return score.attempted, score.correct / score.attempted, score.wrong / score.attempted


def main() -> None:
    table = np.array([measure_seed(seed) for seed in range(SEEDS)])
    seed = int(np.abs(rankdata(table, axis=0) - (SEEDS + 1) / 2).max(axis=1).argmin())
    print("| | attempted | correct | wrong |\n|---|--:|--:|--:|")
    for name, row in {"median": np.median(table, axis=0), f"seed {seed}": table[seed]}.items():
        print("| {} | {:.0f} | {:.1%} | {:.2%} |".format(name, *row))
    print(f"\n{np.mean(table[:, 2] > 0):.0%} of the seeds have a wrong match.")


if __name__ == "__main__":
    main()
