"""Validate the options of a risk analysis, and derive its model from the user's files."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from diffalign.compute.progress import Progress
from diffalign.compute.threads import get_default_thread_count
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.options import DEFAULTS, check_options
from diffalign.risk import DEFAULT_DELAY, ONSET_RESOLUTIONS, TIME_UNITS
from diffalign.risk.attack import Attacker
from diffalign.risk.columns import Attributes, ColumnInventory, build_inventory
from diffalign.risk.exposure import Exposure, attack_cascade
from diffalign.risk.measures import AttackSimulation
from diffalign.risk.onsets import OnsetProfile, get_unit_seconds, infer_time_unit, measure_onsets
from diffalign.risk.outbreaks import (
    DEFAULT_MAX_SIZE,
    OutbreakModel,
    Percolation,
    draw_outbreaks,
    get_default_lag,
)
from diffalign.risk.releases import Release
from diffalign.risk.scenarios import (
    Scenario,
    add_contact_counts,
    convert_contacts_to_seconds,
    list_scenarios,
)
from diffalign.validation import InputError, check_choice, check_count

# The one note of the readers that is fit for a saved report, since it quotes no id or cell.
_UNREAD_NOTE = re.compile(r"Did not read (.+)\.")


@dataclass(frozen=True, kw_only=True)
class RiskOptions:
    """The options of the attacker and the simulations. `risk_report` documents them."""

    attributes: Attributes = None
    dates: bool | None = None
    onset_resolution: str | None = None
    time_unit: str | None = None
    weight: str | None = None
    contact_time: str | Literal[False] | None = None
    known: Mapping[Any, Any] | None = None
    known_matches: int = 0
    size: int | None = None
    cascades: int | None = None
    s: float = DEFAULTS["s"]
    q: float | None = None
    delay: float = DEFAULT_DELAY
    lag: float | None = None
    horizon: int | None = None
    error_rate: float = DEFAULTS["error_rate"]
    threads: int | None = None

    def __post_init__(self) -> None:
        declared = {k: v for k, v in vars(self).items() if k in DEFAULTS and v is not None}
        for name, value in check_options(**declared).items():
            object.__setattr__(self, name, value)
        for name, choices in (("onset_resolution", ONSET_RESOLUTIONS), ("time_unit", TIME_UNITS)):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)


@dataclass(frozen=True, eq=False)
class RiskSetup:
    """The inputs of a risk analysis, with every default resolved.

    Attributes
    ----------
    network : Network
        The attacker's network, with the contact counts as an edge attribute.
    full : Release
        The release with every shared column, and with the real cascade's links and onsets.
    model : OutbreakModel
        The outbreaks to simulate under each of `scenarios`.
    whole_model : OutbreakModel or None
        The same without a maximum size, or None if the user or the cascade set the size.
    """

    options: RiskOptions
    network: Network
    cascade: Cascade | None
    inventory: ColumnInventory
    scenarios: list[Scenario]
    unused_edge_columns: list[str]
    time_unit: str | None
    exposure: Exposure | None
    full: Release
    model: OutbreakModel
    whole_model: OutbreakModel | None

    @property
    def attacker(self) -> Attacker:
        """The attacker of simulated outbreaks, who knows as many cases as the real one."""
        known_count = len(self.options.known or ()) + self.options.known_matches
        return Attacker(self.options.error_rate, self.options.horizon, known_count)

    @property
    def unread_columns(self) -> list[str]:
        """For each file in which a reader skipped columns, their names as one string."""
        notes = [*self.network.notes, *(self.cascade.notes if self.cascade else ())]
        return [match[1] for match in map(_UNREAD_NOTE.fullmatch, notes) if match]

    def draw_simulation(
        self, model: OutbreakModel, count: int, rng: np.random.Generator
    ) -> AttackSimulation:
        """Return a simulation of `count` outbreaks of `model`, or fewer if nearly all die out."""
        threads = self.options.threads or get_default_thread_count()
        outbreaks = draw_outbreaks(self._base_network, model, count, rng)
        return AttackSimulation(outbreaks, self.attacker, threads)

    @cached_property
    def _base_network(self) -> Network:
        return convert_contacts_to_seconds(replace(self.network, attributes={}), self.time_unit)


def build_setup(
    network: Network,
    cascade: Cascade | None,
    options: RiskOptions,
    rng: np.random.Generator,
    progress: Progress,
) -> RiskSetup:
    """Attack `cascade`, if there is one, and model the simulated releases on it.

    Raises
    ------
    InputError
        If an option does not fit the files.
    """
    if options.size is not None:
        check_count("size", options.size, 1, len(network))
    if options.known and cascade is None:
        raise InputError("known needs a cascade. Use known_matches for a number of known cases.")
    if cascade is not None and options.dates is False:
        cascade = _drop_onsets(cascade)
    scenarios, unused_edge_columns = list_scenarios(network, options.weight, options.contact_time)
    time_unit = options.time_unit or infer_time_unit(network, cascade)
    inventory = build_inventory(network, cascade, options.attributes)
    network = add_contact_counts(network)

    exposure, cut = None, 0.0
    onsets = None if options.dates is False else OnsetProfile()
    if cascade is not None:
        names = ("known", "horizon", "error_rate", "threads")
        align_options = {name: getattr(options, name) for name in names}
        align_options["attributes"] = inventory.pairs
        exposure = attack_cascade(cascade, network, scenarios, align_options, progress)
        onsets = measure_onsets(cascade, time_unit) or (onsets if options.dates else None)
        cut = _measure_cut(cascade)
    resolution = onsets.resolution if onsets else 0
    if options.onset_resolution:
        resolution = ONSET_RESOLUTIONS[options.onset_resolution]
    full = Release("both", len(network), inventory.shared, bool(onsets), resolution, cut)

    model, whole_model = _build_models(network, exposure, options, rng)
    lag = _get_fitted_lag(exposure, time_unit) if options.lag is None else options.lag
    if lag is None:
        lag = get_default_lag(convert_contacts_to_seconds(network, time_unit))
    serial_interval = (onsets or OnsetProfile()).serial_interval
    timing: dict[str, Any] = {"lag": lag, "serial_interval": serial_interval}
    return RiskSetup(
        options, network, cascade, inventory, scenarios, unused_edge_columns, time_unit, exposure,
        full, replace(model, **timing), whole_model and replace(whole_model, **timing),
    )  # fmt: skip


def _build_models(
    network: Network, exposure: Exposure | None, options: RiskOptions, rng: np.random.Generator
) -> tuple[OutbreakModel, OutbreakModel | None]:
    percolation = Percolation(network, options.s, rng)
    min_size = max_size = options.size
    tree_count, min_q = options.cascades or 1, 0.0
    if exposure:
        cascade, min_q = exposure.result.cascade, exposure.result.fit.q
        tree_count = options.cascades or _count_trees(cascade)
        max_size = max_size or math.ceil(len(cascade.post_forest) / _count_trees(cascade))
        # A cascade with many introductions can exceed any single outbreak on the network.
        min_size = min_size or min(max_size, math.ceil(percolation.max_size / 2))
    if tree_count > 1 and options.horizon is not None:
        raise InputError("horizon cannot be combined with several cascades in a risk analysis.")
    min_size = min_size or percolation.take_off_size
    q = options.q or percolation.select_q(min_size, min_q)
    model = OutbreakModel(options.s, q, options.delay, min_size, max_size, tree_count)
    if max_size:
        return model, None
    capped = replace(model, min_size=min(min_size, DEFAULT_MAX_SIZE), max_size=DEFAULT_MAX_SIZE)
    return capped, model


def _get_fitted_lag(exposure: Exposure | None, time_unit: str | None) -> float | None:
    """Return the real cascade's lag in seconds, if the timestamps explained its onsets."""
    if exposure is None or (fit := exposure.result.fit.contacts) is None:
        return None
    forest = exposure.result.cascade.post_forest
    has_dates = forest.time is not None and forest.attributes[forest.time].dtype.kind not in "fiu"
    return fit.lag * get_unit_seconds(has_dates, time_unit)


def _count_trees(cascade: Cascade) -> int:
    return len(cascade.posts.tree_labels) if cascade.posts else 1


def _measure_cut(cascade: Cascade) -> float:
    """Return the share of the links that `cascade` lacks, compared with connected trees."""
    forest = cascade.post_forest
    max_link_count = len(forest) - _count_trees(cascade)
    return 1 - (len(forest) - forest.root_count) / max_link_count if max_link_count > 0 else 1.0


def _drop_onsets(cascade: Cascade) -> Cascade:
    others = {name: column for name, column in cascade.attributes.items() if name != cascade.time}
    posts = cascade.posts and replace(cascade.posts, time=None)
    return replace(cascade, attributes=others, time=None, posts=posts)
