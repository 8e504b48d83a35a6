"""The `diffalign` command with jobs that block until cancelled, for the tests of cancellation.

A real job might finish before the test cancels it. With `SEED`, every trial after the first
`COMPLETED_TRIALS` blocks, and so does the search for a story. Playback of a story stays on its
first generation, and passes quickly through the other steps. To save CPU time, the dashboard also
has fewer puzzles, prefetched runs and trials in a batch.
"""

import sys
import time

from diffalign import cli
from diffalign.experiments import story as stories
from diffalign.experiments import trials
from diffalign.experiments.execution import runner

COMMAND = (sys.executable, "-m", "tests.support.blocking_stubs")
SEED = 404
COMPLETED_TRIALS = 3
TRIAL_BATCH_SIZE = 5


def run_trial(setting, rng, *, progress, original=trials.run_trial, **options):
    seed, number = rng
    while seed == SEED and number >= COMPLETED_TRIALS:
        progress(0.5)
        time.sleep(0.05)
    return original(setting, rng, progress=progress, **options)


def build_random_story(*, seed, progress, **options):
    while seed == SEED:
        progress(0.5)
        time.sleep(0.05)
    return stories.build_random_story(seed=seed, progress=progress, **options)


if __name__ == "__main__":
    trials.run_trial = runner.run_trial = run_trial
    if sys.argv[1] == "app":
        from diffalign.teaching import puzzles
        from diffalign.ui.execution import prefetch
        from diffalign.ui.explore import rates_panel
        from diffalign.ui.how_it_works import player

        player.build_random_story = build_random_story
        player.SECONDS_PER_GENERATION = 24 * 3600
        player.SECONDS_PER_STEP = 0.4
        puzzles.PUZZLES_PER_LEVEL = 1
        prefetch.PREFETCH_BUDGET_SECONDS = 0.1
        rates_panel.TRIAL_BATCH_SIZE = TRIAL_BATCH_SIZE
    sys.exit(cli.main(sys.argv[1:]))
