"""Each step of a scrub is its setting's own run, and each frame shows that run."""

from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest

import diffalign
from diffalign.experiments.scrub import SCRUB_VALUES, scrub
from diffalign.experiments.trials import Setting, generate_draws
from diffalign.plots.scrub import scrub_figure

SMALL = Setting(n=300, l=5)


@pytest.mark.parametrize("parameter", SCRUB_VALUES)
def test_the_starting_step_is_the_run_that_explore_shows(parameter):
    value = getattr(SMALL, parameter)
    scrubbed = scrub(SMALL, parameter, 1, values=[SCRUB_VALUES[parameter][0], value])
    *_, run = generate_draws(SMALL, 1)
    result = diffalign.align(run.cascade, run.network, **SMALL.options)
    assert scrubbed.steps[scrubbed.start].result.candidates == result.candidates
    figure = scrub_figure(scrubbed)
    go.Figure(figure.to_dict())  # Run the validation that the figure skips.
    assert figure.frames[figure.layout.sliders[0].active].name == f"{value:g}"


@pytest.mark.parametrize(
    ("parameter", "values"), [("n", [100, 150, 200, 400]), ("q", [0.5, 0.6, 0.7, 0.9])]
)
def test_every_step_is_the_run_of_its_own_setting(parameter, values):
    skip_counts = set()
    for seed in range(4):
        for step in scrub(SMALL, parameter, seed, values=values).steps:
            *skipped, run = generate_draws(replace(SMALL, **{parameter: step.value}), seed)
            assert list(step.result.cascade.labels) == list(run.cascade.labels)
            assert step.skipped == len(skipped)
            skip_counts.add((seed, step.skipped))
    assert len(skip_counts) > 4  # Some seed needed different draws at different values.


def test_without_skip_the_first_draw_is_kept_where_it_dies_out():
    steps = scrub(SMALL, "q", 0, values=[0.3, 0.5, 0.7, 0.9], skip=False).steps
    cases = [set(step.result.cascade.labels) for step in steps]
    assert cases[0] <= cases[1] <= cases[2] <= cases[3]
    assert cases[0] < cases[3]


def test_layout_of_a_frame_does_not_depend_on_the_starting_value():
    def serialize_first_frame(start, values):
        figure = scrub_figure(scrub(replace(SMALL, q=start), "q", 1, values=values))
        return [
            trace.x.tobytes() for trace in figure.frames[0].data if isinstance(trace.x, np.ndarray)
        ]

    expected = serialize_first_frame(0.7, [0.7, 0.8, 0.9])
    assert serialize_first_frame(0.83, [0.7, 0.8, 0.83, 0.9]) == expected != []


def test_frames_of_s_move_no_vertex():
    figure = scrub_figure(scrub(SMALL, "s", 1, values=[0.6, 0.9, 1]))
    coordinates = []
    for frame in figure.frames:
        changed = dict(zip(frame.traces, frame.data, strict=True))
        marks = [changed.get(k, t) for k, t in enumerate(figure.data) if t.mode == "markers"]
        points = [(x, y) for trace in marks for x, y in zip(trace.x, trace.y, strict=True)]
        coordinates.append(sorted(point for point in points if np.hypot(*point) < 2))
    assert coordinates[0] == coordinates[1] == coordinates[2] != []


def test_a_value_that_the_model_refuses_is_left_out_with_the_reason():
    scrubbed = scrub(replace(SMALL, n=100, lam=8), "s", values=[0.05, 0.9])
    assert [step.value for step in scrubbed.steps] == [0.9]
    assert "edge probability" in scrubbed.refused[0.05]
