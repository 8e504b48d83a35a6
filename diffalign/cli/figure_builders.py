"""The computation for each figure of `diffalign figure`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import plotly.graph_objects as go

from diffalign import theory
from diffalign.aligners.api import align
from diffalign.aligners.criteria.thresholds import compute_default_log_threshold
from diffalign.aligners.result import Alignment
from diffalign.compute.progress import Progress
from diffalign.experiments import power, scaling
from diffalign.experiments.scrub import compute_depth_bound
from diffalign.experiments.story import example_story
from diffalign.experiments.trials import Setting, generate_draws, pool, run_trials
from diffalign.options import DEFAULTS
from diffalign.plots import theory as theory_plots
from diffalign.plots import tree_test
from diffalign.plots.evidence import evidence_figure
from diffalign.plots.rates import rates_figure
from diffalign.plots.saving import get_result_parameters, setting_parameters
from diffalign.plots.story import story_figure
from diffalign.plots.tree import tree_figure
from diffalign.validation import check_count


def build_figure(
    name: str, options: dict[str, Any], figure_options: dict[str, Any], progress: Progress
) -> tuple[go.Figure, dict[str, Any]]:
    """Return the figure called `name`, and the parameters for its caption."""
    seed = options.pop("seed", DEFAULTS["seed"])
    builder = _FigureBuilder(Setting(**options), seed, progress)
    figure = getattr(builder, f"build_{name.replace('-', '_')}")(**figure_options)
    return figure, builder.parameters | figure_options


@dataclass
class _FigureBuilder:
    """A method for each figure. `parameters` accumulates the values that the figure depends on."""

    setting: Setting
    seed: int
    progress: Progress
    parameters: dict[str, Any] = field(default_factory=dict)

    def build_tree(self) -> go.Figure:
        return tree_figure(*self._simulate_and_align(), height=640)

    def build_evidence(self, vertex: int) -> go.Figure:
        result, truth = self._simulate_and_align()
        u = check_count("vertex", vertex, 0, result.attempted - 1)
        return evidence_figure(result, u, truth=truth)

    def build_rates(self, trials: int) -> go.Figure:
        self.parameters |= setting_parameters(self.setting) | {"seed": self.seed}
        indices = range(check_count("trials", trials, 1, 100_000))
        pooled = pool(list(run_trials(self.setting, self.seed, indices, self.progress)))
        return rates_figure(pooled, compute_depth_bound(self.setting))

    def build_story(self, step: int) -> go.Figure:
        story = example_story(l=self.setting.l, d_max=self.setting.d_max)
        self.parameters |= {"graph": "made as an example", **get_result_parameters(story.result)}
        return story_figure(story, story.steps[check_count("step", step, 1, len(story.steps)) - 1])

    def build_true_pair(self) -> go.Figure:
        return self._build_pair(0)

    def build_chance_pair(self) -> go.Figure:
        return self._build_pair(1)

    def build_log_ratios(self) -> go.Figure:
        return tree_test.histogram_figure(
            *self._sample_log_ratios(), self.parameters["log_threshold"]
        )

    def build_roc(self) -> go.Figure:
        true, chance = self._sample_log_ratios()
        rates = (
            power.compute_pass_rate(sample, self.parameters["log_threshold"]).value
            for sample in (chance, true)
        )
        return tree_test.roc_figure(power.compute_roc_curve(true, chance), *rates)

    def build_power(self) -> go.Figure:
        by_depth = power.power_by_depth(**self._get_test_options(), progress=self.progress)
        return tree_test.power_figure(by_depth, theory.assumed_power(**self._get_model(), eps=0))

    def build_algorithm_2(self, climb: int) -> go.Figure:
        test = self._get_test_options(check_count("climb", climb))
        return tree_test.root_success_figure(
            power.measure_root_success(**test, climb=climb, progress=self.progress)
        )

    def build_sequence(self, eps: float) -> go.Figure:
        return theory_plots.sequence_figure(**self._get_model(), eps=eps)

    def build_cobweb(self, eps: float) -> go.Figure:
        return theory_plots.build_cobweb_figure(**self._get_model(), eps=eps)

    def build_region(self, eps: float) -> go.Figure:
        theory.assumed_power(**self._get_model(), eps=eps)  # The map itself does not check ε′.
        return theory_plots.region_figure(**self._get_model(), eps=eps)

    def build_shortfall(self, eps: float) -> go.Figure:
        by_depth = power.power_by_depth(**self._get_test_options(), progress=self.progress)
        run = {"n": self.setting.n, "d_max": self.setting.d_max}
        self.parameters |= run
        bounds = power.compute_supported_bounds(by_depth, **run, **self._get_model(), eps=eps)
        return theory_plots.build_shortfall_figure(bounds)

    def build_scaling(self) -> go.Figure:
        self.parameters |= {name: getattr(scaling.STUDY, name) for name in ("lam", "s", "q", "l")}
        self.parameters["d_max"] = "the paper's"
        return theory_plots.scaling_figure(scaling.rates_by_depth(scaling.read_study()))

    def _get_model(self) -> dict[str, Any]:
        model = {name: getattr(self.setting, name) for name in ("lam", "s", "q")}
        self.parameters |= model
        return model

    def _simulate_and_align(self) -> tuple[Alignment, Any]:
        self.parameters |= setting_parameters(self.setting) | {"seed": self.seed}
        *_, run = generate_draws(self.setting, self.seed)
        options = self.setting.options
        return align(run.cascade, run.network, **options, progress=self.progress), run.truth

    def _get_test_options(self, climb: int | None = None) -> dict[str, Any]:
        """Return the tree test's options, with an `l` at which sampling is feasible."""
        setting, model = self.setting, self._get_model()
        l = power.find_feasible_l(setting.lam, setting.q, setting.l, climb)
        log_threshold = setting.log_threshold
        if log_threshold is None:
            log_threshold = compute_default_log_threshold(setting.method, setting.n, **model, l=l)
        self.parameters |= {"l": l, "log_threshold": log_threshold, "seed": self.seed}
        return model | {"l": l, "log_threshold": log_threshold, "seed": self.seed}

    def _sample_log_ratios(self) -> tuple[np.ndarray, np.ndarray]:
        depth = self._get_test_options()["l"] - 1
        true, chance = (
            power.sample_log_ratios(
                **self._get_model(), depth=depth, correlated=flag, seed=self.seed
            )
            for flag in (True, False)
        )
        return true, chance

    def _build_pair(self, index: int) -> go.Figure:
        pair, log_ratio, _ = power.draw_example_pairs(**self._get_test_options())[index]
        self.parameters |= {"log_threshold": None, "log L": log_ratio}
        return tree_test.pair_figure(pair)
