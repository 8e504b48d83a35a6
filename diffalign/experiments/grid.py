"""The parameters that an experiment's figure varies, and those that it holds fixed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from diffalign.aligners.methods import Method
from diffalign.experiments.execution.plan import AXES
from diffalign.experiments.trials import Setting
from diffalign.options import OPTIONS
from diffalign.validation import InputError

# The columns that distinguish one curve or heat map from another.
SERIES_COLUMNS = ("method", "criteria")
_CAPTION_PARAMETERS = ("n", "lam", "s", "q", "l", "d_max", "error_rate")


@dataclass(frozen=True)
class Grid:
    """The name and values of each axis, and a setting that holds the other parameters."""

    axes: tuple[tuple[str, tuple[Any, ...]], ...]
    fixed: Setting
    methods: tuple[Method, ...]

    @classmethod
    def from_settings(cls, settings: Sequence[Setting], min_axes: int, max_axes: int) -> Grid:
        """Infer the grid of `settings`. Raises `InputError` if it cannot be plotted."""
        derived = () if isinstance(settings[0].base, str) else ("n", "lam")
        values = {
            name: {getattr(setting, name) for setting in settings}
            for name in AXES
            if name not in (*SERIES_COLUMNS, *derived)
        }
        varied = [name for name in values if len(values[name]) > 1]
        is_numeric = all(isinstance(x, int | float) for name in varied for x in values[name])
        if not (is_numeric and min_axes <= len(varied) <= max_axes):
            raise InputError(
                f"A figure needs {min_axes} or {max_axes} parameters that vary, as numbers, "
                f"besides method and criteria. Here they are: {', '.join(varied) or 'none'}."
            )
        axes = tuple((name, tuple(sorted(values[name]))) for name in varied)
        return cls(axes, settings[0], tuple(dict.fromkeys(setting.aligner for setting in settings)))

    @property
    def point_count(self) -> int:
        return math.prod(len(values) for _, values in self.axes)

    def get_fixed_parameters(self, *also_varied: str) -> dict[str, Any]:
        """Return the parameters for a figure's caption, omitting those that no method uses."""
        varied = (*SERIES_COLUMNS, *dict(self.axes), *also_varied)
        return {
            name: str(value) if name == "base" else value
            for name, value in vars(self.fixed).items()
            if name not in varied
            and (name in _CAPTION_PARAMETERS or value != OPTIONS[name].default)
            and (name in self.fixed.model or any(method.uses(name) for method in self.methods))
            and (name != "lam" or isinstance(self.fixed.base, str))
        }
