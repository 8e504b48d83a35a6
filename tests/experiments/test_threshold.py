import math
from itertools import batched

import numpy as np
import pandas as pd
import pytest

import diffalign
from diffalign import InputError, cli
from diffalign.experiments.boundaries import GROWTH, OTTER
from diffalign.experiments.grid import Grid
from diffalign.experiments.statistics.crossing import (
    BATCH_QUANTILES,
    Observation,
    choose_next_positions,
    estimate_crossing,
)
from diffalign.experiments.sweeps import summarize
from diffalign.experiments.threshold import format_threshold, plan_searches
from diffalign.plots.threshold import build_boundary_figure
from tests.support.crossing_curves import CURVES, compute_true_crossing, run_search
from tests.support.sweeps import match_by_class, raise_error


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.slow
def test_interval_covers_crossing_and_is_narrow(curve):
    rng = np.random.default_rng(0)
    value, low, high = np.array([run_search(curve, rng, 10) for _ in range(8)]).T
    expected = compute_true_crossing(curve)
    assert ((low <= expected) & (expected <= high)).sum() >= 6
    assert np.median(value) == pytest.approx(expected, abs=0.03)
    assert expected == math.inf or np.median(high - low) < 0.2


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("sizes", [[1] * 16, [1] * 15 + [200], [200] + [3] * 15, [50] * 16])
@pytest.mark.slow
def test_no_crossing_is_estimated_without_successes(share, sizes):
    trials = ()
    for batch in batched(sizes, len(BATCH_QUANTILES), strict=True):
        positions = choose_next_positions(trials, share)
        trials += tuple(Observation(x, 0, size) for x, size in zip(positions, batch, strict=True))
    assert estimate_crossing(trials, share)[0] == math.inf


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_threshold_is_not_reached_for_small_cascades(seed):
    axes = {"n": 200, "q": [0.25, 0.4], "method": "finite-size"}
    table = diffalign.find_threshold("s", trials=24, seed=seed, workers=1, **axes)
    assert table["trials"].tolist() == [24, 24]
    assert table["threshold"].isna().all()


@pytest.mark.slow
def test_classes_threshold_matches_closed_form():
    # A person is alone in one of k classes with chance (1 − 1/k)^(n − 1).
    found = diffalign.find_threshold(
        "classes", n=[40, 160], method=match_by_class, trials=40, workers=1
    )
    for row in found.itertuples():
        exact = math.ceil(1 / (1 - 0.5 ** (1 / (row.n - 1))))
        assert row.threshold_low <= exact <= row.threshold_high < 3 * row.threshold_low
    assert found["trials"].tolist() == [40, 40]


@pytest.mark.slow
def test_threshold_agrees_with_sweep_at_any_worker_count():
    model = {"n": 400, "method": "finite-size", "l": 6, "d_max": 3}
    found, again = (
        diffalign.find_threshold(share=0.1, trials=32, workers=k, **model) for k in (1, 3)
    )
    pd.testing.assert_frame_equal(found, again)
    ends = found.iloc[0][["threshold_low", "threshold_high"]].fillna(1).tolist()
    below, above = summarize(diffalign.sweep(s=ends, trials=20, seed=1, **model)).itertuples()
    assert below.correct_low < 0.1 < above.correct_high
    assert ends[0] > 0.7


@pytest.mark.slow
def test_out_of_range_thresholds_are_labelled():
    options = {"n": 40, "method": match_by_class, "trials": 16, "workers": 1, "share": 0.3}
    unreached, always = diffalign.find_threshold(classes=[2, 10**4], **options).to_dict("records")
    assert math.isnan(unreached["threshold"])
    assert format_threshold(unreached).startswith("not reached")
    options["between"] = (0.5, 0.9)
    unreached, always = diffalign.find_threshold(classes=[2, 10**4], **options).to_dict("records")
    assert format_threshold(unreached).startswith("over 0.9")
    assert format_threshold(always).startswith("0.5 or less")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"of": "lam"}, "one of s, q, classes"),
        ({"s": 0.9}, "the parameter to find"),
        ({"between": (0.9, 0.5)}, "lower and then a higher"),
        ({"between": 0.9}, "lower and then a higher"),
        ({"trials": 8}, "trials must be at least 16"),
        ({"share": 50}, "share must be at most"),
        ({"of": "classes", "method": "finite-size"}, "shape alone"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        diffalign.find_threshold(**options)


@pytest.mark.slow
def test_boundary_figure_includes_theory_lines():
    axes = {"n": 100, "q": [0.6, 0.9], "method": "finite-size", "l": 3}
    table = diffalign.find_threshold(share=0.05, trials=16, **axes)
    grid = Grid.from_settings([each.setting for each in plan_searches("s", axes)], 0, 1)
    figure = build_boundary_figure(table, grid)
    measured, unreached_trace, growth, otter = figure.data
    assert np.fmin(measured.y, unreached_trace.y).tolist() == table["threshold"].fillna(1).tolist()
    assert (growth.name, otter.name) == (GROWTH, OTTER)
    assert (growth.y[-1], otter.y[-1]) == pytest.approx((1 / 2.25, 0.613), abs=1e-3)
    assert figure.layout.meta == {"n": 100, "lam": 2.5, "l": 3, "d_max": 6, "trials": 16, "seed": 0}


def test_command_matches_library(tmp_path, capsys):
    arguments = [
        "threshold",
        "q",
        "--n",
        "40",
        "--classes",
        "90",
        "--trials",
        "16",
        "--workers",
        "1",
    ]
    saved = ["--summary", str(tmp_path / "found.csv"), "--between", "0.5", "1"]
    assert cli.main([*arguments, *saved, "--method", "tests.support.sweeps:match_by_class"]) == 0
    options = {"n": 40, "classes": 90, "trials": 16, "workers": 1, "between": (0.5, 1)}
    (row,) = diffalign.find_threshold("q", method=match_by_class, **options).to_dict("records")
    printed = capsys.readouterr().out
    assert format_threshold(row) in printed
    assert printed.split()[-2:] == ["0.408", "0.352"]  # λsq = 1, and Otter's line.
    assert format_threshold(pd.read_csv(tmp_path / "found.csv").iloc[0]) == format_threshold(row)

    assert cli.main([*arguments, *saved]) == 2
    assert cli.main([*arguments, "--method", f"tests.support.sweeps:{raise_error.__name__}"]) == 2
    assert "Every trial was refused. The method raise_error raised" in capsys.readouterr().err
