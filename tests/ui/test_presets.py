"""The presets show what their captions claim."""

from dataclasses import replace

import pytest

from diffalign.ui.explore.presets import PRESETS
from tests.support.explore_runs import simulate_and_align


def score_settings(settings):
    run, result = simulate_and_align(settings)
    return run, result.score(run.truth)


@pytest.mark.slow
def test_16_classes_match_the_figure_3_cascade_where_shape_alone_fails():
    with_classes = PRESETS["Fig. 3 with 16 classes"].settings
    run, with_classes_score = score_settings(with_classes)
    assert with_classes_score.correct > 0.35 * with_classes_score.attempted
    assert with_classes_score.precision > 0.9

    same_run, shape_score = score_settings(
        replace(PRESETS["Fig. 3"].settings, method=with_classes.method)
    )
    assert same_run.truth == run.truth
    assert shape_score.correct < 0.03 * shape_score.attempted
