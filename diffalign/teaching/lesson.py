"""The lesson: one self-contained HTML page. Its text is in templates/."""

import math
from typing import Any

import numpy as np
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from diffalign import theory
from diffalign.aligners.criteria.thresholds import compute_default_log_threshold
from diffalign.aligners.methods import FINITE_SIZE, as_method
from diffalign.compute.progress import Progress, ignore_progress, scale_progress
from diffalign.experiments import power, story
from diffalign.experiments.trials import Setting
from diffalign.options import BASES, OPTIONS, check_options
from diffalign.plots.evidence import evidence_figure
from diffalign.plots.saving import SYMBOLS, format_caption
from diffalign.plots.small_trees import plot_small_trees
from diffalign.plots.story import story_figure
from diffalign.plots.theory import sequence_figure
from diffalign.plots.tree_test import histogram_figure
from diffalign.teaching.answers import GIVEN, compute_expected_values
from diffalign.teaching.decks import Deck
from diffalign.teaching.lesson_runs import SLIDER_PARAMETERS, compute_lesson_runs
from diffalign.teaching.puzzles import build_puzzle_levels
from diffalign.teaching.release_round import build_release_round
from diffalign.teaching.rendering import render_template
from diffalign.teaching.worked import EXAMPLES, worked_ratio

MAX_TEST_DEPTH = 7
MAX_SECONDS_PER_PAIR = 0.004  # Depths at which one pair of trees costs more are omitted.
EXTENSION_OPTIONS = ("base", "horizon", "delay", "max_size", "unreported")


def lesson_page(
    setting: Setting | None = None, seed: int = 0, progress: Progress = ignore_progress
) -> bytes:
    """Build the lesson as one HTML page that works offline.

    Parameters
    ----------
    setting : the initial values of the sliders. If the runs would be too slow, `n` is lowered, and
        the page states it.
    seed : the seed of the runs, the puzzles and the release round.
    progress : called with the fraction of the work completed.

    Returns
    -------
    bytes
        The page, in UTF-8.

    Raises
    ------
    InputError
        If `seed` or a field of `setting` is invalid.
    LimitError
        If the runs are too slow even at the smallest n.
    """
    requested = setting or Setting()
    check_options(
        seed=seed, **{name: value for name, value in vars(requested).items() if name in OPTIONS}
    )
    runs = compute_lesson_runs(requested, seed, scale_progress(progress, 0, 0.65))
    setting = runs.sliders["n"].setting
    model = {"lam": setting.lam, "s": setting.s, "q": setting.q}
    tree, other, depth = EXAMPLES["One generation"]
    worked = worked_ratio(tree, other, **model, depth=depth)
    log_threshold = setting.log_threshold
    if log_threshold is None:
        log_threshold = compute_default_log_threshold(
            FINITE_SIZE.name, setting.n, **model, l=setting.l
        )

    example = story.example_story()
    decks = {
        **_build_example_decks(example),
        "worked": Deck.from_figure(plot_small_trees(*worked.cascades, height=130)),
        "test": _build_test_deck(model, log_threshold, seed, scale_progress(progress, 0.65, 0.75)),
        "sequence": Deck.from_figure(sequence_figure(**model, eps=theory.DEFAULT_EPS, height=300)),
        "sliders": Deck.from_scrubs(
            {_format_slider_label(name): runs.sliders[name] for name in SLIDER_PARAMETERS},
            SLIDER_PARAMETERS.index("s"),
        ),
        "published": Deck.from_scrubs({_format_slider_label("l"): runs.published}),
        "classes": [Deck.from_scrubs({"Classes:": scrub}) for scrub in runs.classes],
    }
    page = render_template(
        "lesson.html",
        requested=requested, setting=setting, seed=seed, model=model, runs=runs, decks=decks,
        method=as_method(setting.method), extensions=_describe_extensions(setting),
        example=example, worked=worked, log_threshold=log_threshold, story=story, theory=theory,
        required_digits=estimate_required_digits(math.prod(model.values())),
        puzzle_levels=build_puzzle_levels(seed),
        release_round=build_release_round(seed, scale_progress(progress, 0.75, 0.98)),
        given=GIVEN, expected=compute_expected_values(), answers=None,
        plotly=Markup(get_plotlyjs()),
    )  # fmt: skip
    progress(1.0)
    return page


def _format_slider_label(name: str) -> Markup:
    return Markup("<span>{}: </span>{} =").format(OPTIONS[name].label, SYMBOLS.get(name, name))


def _build_example_decks(example: story.Story) -> dict[str, Deck]:
    model_step_count = example.first_step_of(story.UPWARD)
    match_steps = [step for step in example.steps if step.match]
    truth = example.run.truth
    return {
        "model": Deck.from_steps(
            "Step",
            (
                (f"{number} of {model_step_count}", step, [story_figure(example, step)])
                for number, step in enumerate(example.steps[:model_step_count], 1)
            ),
        ),
        "passes": Deck.from_steps(
            "Match",
            (
                (
                    f"{step.match_count} of {len(match_steps)}",
                    step,
                    [
                        story_figure(example, step, height=300),
                        evidence_figure(example.result, match.u, match.v, truth=truth, height=240),
                    ],
                )
                for step, match in zip(match_steps, example.matches, strict=True)
            ),
        ),
    }


def _build_test_deck(
    model: dict[str, Any], log_threshold: float, seed: int, progress: Progress
) -> Deck:
    depths = [
        depth
        for depth in range(1, MAX_TEST_DEPTH + 1)
        if depth == 1
        or power.estimate_seconds_per_pair(model["lam"], model["q"], depth) <= MAX_SECONDS_PER_PAIR
    ]
    steps = []
    for depth in depths:
        true, chance = (
            power.sample_log_ratios(**model, depth=depth, correlated=correlated, seed=seed)
            for correlated in (True, False)
        )
        context = {
            "pairs": len(true),
            "true": power.compute_pass_rate(true, log_threshold).value,
            "chance": power.compute_pass_rate(chance, log_threshold).value,
        }
        steps.append((str(depth), context, [histogram_figure(true, chance, log_threshold)]))
        progress(depth / len(depths))
    return Deck.from_steps("Generations compared:", steps)


def _describe_extensions(setting: Setting) -> str:
    """Return a caption of the options that are outside the paper's model."""
    extensions = {name: getattr(setting, name) for name in EXTENSION_OPTIONS}
    extensions = {
        name: value for name, value in extensions.items() if value != OPTIONS[name].default
    }
    if "base" in extensions:
        extensions["base"] = BASES.get(str(setting.base), "a given graph")
    return format_caption(extensions)


def estimate_required_digits(mean: float) -> int | None:
    """Return log₁₀ of the least n at which the paper's threshold exceeds n, or None.

    The threshold's log is mean^(l − 1) / ln n, which for each l is largest at ln n = l².
    """
    l = np.arange(2, 10_000)
    sufficient_l = l[(l - 1) * math.log(mean) > 4 * np.log(l)]
    return round(sufficient_l[0] ** 2 / math.log(10)) if len(sufficient_l) else None
