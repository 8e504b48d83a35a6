"""The sidebar's values as one object, and their controls."""

from dataclasses import dataclass, fields, replace
from typing import Any

from diffalign import theory
from diffalign.aligners.methods import TRIAL_METHOD, Method
from diffalign.experiments.trials import Setting
from diffalign.options import ModelOptions, TuningOptions
from diffalign.ui.controls import Control, declare_choice, declare_flag, declare_option
from diffalign.ui.method_registry import get_registered_methods


@dataclass(frozen=True, kw_only=True)
class Settings(TuningOptions, ModelOptions):
    """Everything that determines a run. `skip` discards cascades that die out."""

    method: str = TRIAL_METHOD.name
    seed: int = 260  # The typical draw, from benchmarks/dashboard/default_seed.py.
    skip: bool = True

    @property
    def aligner(self) -> Method:
        """The record of `method`."""
        return get_registered_methods()[self.method]

    @property
    def model(self) -> dict[str, Any]:
        """λ, s and q, as keyword arguments."""
        return {"lam": self.lam, "s": self.s, "q": self.q}

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `align`, without those that the method ignores."""
        return self.aligner.filter_options(self.trial.options)

    @property
    def trial(self) -> Setting:
        """The trial setting. Ignored options keep their defaults, so equal work compares equal."""
        values = self.aligner.filter_options(vars(self))
        del values["seed"], values["skip"]
        if not self.aligner.built_in:
            values["method"] = self.aligner
        return Setting(**values)

    @property
    def paper_depths(self) -> dict[str, Any]:
        """The paper's own l and d_max, clipped to the sliders. It is empty unless λq > 1."""
        if self.lam * self.q <= 1:
            return {}
        d_max = theory.paper_d_max(self.n, self.lam, self.q)
        return {
            "l": theory.paper_l(self.n),
            "d_max": min(d_max, declare_option("d_max").limits["max_value"]),
        }


def build_shared_controls() -> dict[str, Control[Any]]:
    """Return a control for each field of `Settings`."""
    custom_controls: dict[str, Control[Any]] = {
        "method": declare_choice("method", get_registered_methods()),
        "skip": declare_flag("skip"),
    }
    return {
        each.name: replace(
            custom_controls.get(each.name) or declare_option(each.name),
            default=each.default,
            shared=True,
        )
        for each in fields(Settings)
    }
