"""The experiments that the page can run: a sweep of rates, or a threshold search along an axis."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from diffalign.experiments.execution.plan import ABLATIONS, Job, plan_jobs
from diffalign.experiments.execution.rows import build_row
from diffalign.experiments.execution.runner import TrialCounts, WorkerPool
from diffalign.experiments.grid import Grid
from diffalign.experiments.sweeps import build_table, summarize
from diffalign.experiments.threshold import (
    ThresholdSearch,
    build_threshold_table,
    plan_searches,
    run_search_batches,
    sample_jobs,
)
from diffalign.experiments.trials import Setting
from diffalign.options import OPTIONS
from diffalign.plots.sweeps import build_sweep_figure
from diffalign.plots.threshold import build_boundary_figure
from diffalign.ui.state.settings import Settings

HEIGHT = 380
Results = Mapping[Job, TrialCounts]


@dataclass(frozen=True)
class Design(ABC):
    grid: Grid
    trials: int
    seed: int

    @property
    def arguments(self) -> dict[str, tuple[Any, ...]]:
        """The axes to pass to the library, omitting those at their defaults."""
        fixed = {name: (value,) for name, value in vars(self.grid.fixed).items()}
        changed = {name: x for name, x in fixed.items() if x != (getattr(Setting, name),)}
        return changed | {"method": self.grid.methods} | dict(self.grid.axes)

    @property
    def plotted_parameters(self) -> list[str]:
        """The parameters on the figure's axes, in the order of a marker's customdata."""
        return [name for name, _ in self.grid.axes]

    @property
    def can_open_explore(self) -> bool:
        return all(map(is_in_sidebar, self.plotted_parameters))

    @property
    @abstractmethod
    def trial_count(self) -> int:
        """The number of planned trials."""

    @abstractmethod
    def select_results(self, cached: Results) -> dict[Job, TrialCounts]:
        """Return the entries of `cached` that belong to this experiment."""

    @abstractmethod
    def list_pending_jobs(self, results: Results) -> list[Job]:
        """Return the unfinished jobs, or a representative sample if they are adaptive."""

    @abstractmethod
    def run(self, results: Results, workers: WorkerPool) -> Generator[dict[Job, TrialCounts]]:
        """Run the unfinished jobs, and yield newly finished trials."""

    @abstractmethod
    def summarize(self, results: Results) -> pd.DataFrame:
        """Return the table that the figure plots."""

    @abstractmethod
    def build_figure(self, summary: pd.DataFrame, rate: str) -> go.Figure: ...

    @abstractmethod
    def format_command(self) -> str:
        """Return the shell command that runs the same trials."""

    def _format_flags(self) -> str:
        tokens = []
        for name, values in self.arguments.items():
            if name == "method":
                tokens += ["--method", *(method.import_path for method in values)]
            else:
                tokens += [OPTIONS[name].flag, *map(OPTIONS[name].format_value, values)]
        return f"{shlex.join(tokens)} --trials {self.trials} --seed {self.seed}"


@dataclass(frozen=True)
class SweepDesign(Design):
    ablate: bool = False
    upper_bound: bool = False

    @property
    def arguments(self) -> dict[str, tuple[Any, ...]]:
        return super().arguments | ({"criteria": ABLATIONS} if self.ablate else {})

    @cached_property
    def jobs(self) -> list[Job]:
        """The planned jobs. Ablations apply only to methods that use the criteria."""
        return [
            job
            for job in plan_jobs(self.arguments, self.trials, self.seed, self.upper_bound)
            if job.setting.aligner.uses_criteria or job.setting.criteria == ABLATIONS[-1]
        ]

    @property
    def trial_count(self) -> int:
        return len(self.jobs)

    def select_results(self, cached: Results) -> dict[Job, TrialCounts]:
        return {job: cached[job] for job in self.jobs if job in cached}

    def list_pending_jobs(self, results: Results) -> list[Job]:
        return [job for job in self.jobs if job not in results]

    def run(self, results: Results, workers: WorkerPool) -> Generator[dict[Job, TrialCounts]]:
        return workers.run(self.list_pending_jobs(results))

    def summarize(self, results: Results) -> pd.DataFrame:
        return summarize(build_trials_table(results))

    def build_figure(self, summary: pd.DataFrame, rate: str) -> go.Figure:
        figure = build_sweep_figure(summary, self.grid, rate, HEIGHT)
        return figure.update_layout(meta=figure.layout.meta | {"seed": self.seed})

    def format_command(self) -> str:
        bound_flag = " --upper-bound" if self.upper_bound else ""
        return f"diffalign sweep {self._format_flags()}{bound_flag} --out sweep.csv"


@dataclass(frozen=True)
class ThresholdDesign(Design):
    of: str
    share: float

    @property
    def arguments(self) -> dict[str, tuple[Any, ...]]:
        return {name: values for name, values in super().arguments.items() if name != self.of}

    @property
    def plotted_parameters(self) -> list[str]:
        return [*super().plotted_parameters, self.of]

    @cached_property
    def searches(self) -> list[ThresholdSearch]:
        return plan_searches(self.of, self.arguments, self.share, None, self.trials, self.seed)

    @property
    def trial_count(self) -> int:
        return len(self.searches) * self.trials

    def select_results(self, cached: Results) -> dict[Job, TrialCounts]:
        return {
            job: cached[job]
            for search in self.searches
            for job in search.list_jobs(cached)
            if job in cached
        }

    def list_pending_jobs(self, results: Results) -> list[Job]:
        return sorted(sample_jobs(self.searches), key=lambda job: job.trial)[len(results) :]

    def run(self, results: Results, workers: WorkerPool) -> Generator[dict[Job, TrialCounts]]:
        return run_search_batches(self.searches, results, workers)

    def summarize(self, results: Results) -> pd.DataFrame:
        return build_threshold_table(self.searches, results)

    def build_figure(self, summary: pd.DataFrame, rate: str) -> go.Figure:
        return build_boundary_figure(summary, self.grid, HEIGHT)

    def format_command(self) -> str:
        return f"diffalign threshold {self.of} --share {self.share:g} {self._format_flags()}"


def is_in_sidebar(name: str) -> bool:
    """Return whether the sidebar, and therefore Explore, has the parameter `name`."""
    return hasattr(Settings, name)


def build_trials_table(results: Results) -> pd.DataFrame:
    return build_table(build_row(job, counts) for job, counts in results.items())
