"""Build a cascade for publication, with its re-identification risk measured."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from diffalign.aligners.inputs.conversion import load_cascade, load_network
from diffalign.aligners.inputs.pairing import resolve_column_name
from diffalign.compute.progress import Progress, ignore_progress, scale_progress
from diffalign.model.cascade import Cascade
from diffalign.model.columns import Columns
from diffalign.model.simulation import Seed, as_generator
from diffalign.reports.release_document import ReleaseResult
from diffalign.reports.risk import record_provenance
from diffalign.risk import DEFAULT_MAX_RISK, ONSET_RESOLUTIONS
from diffalign.risk.candidates import (
    build_lattice,
    list_columns,
    list_fixed_choices,
    list_search_choices,
    may_publish_exactly,
)
from diffalign.risk.columns import SharedColumn
from diffalign.risk.preparation import RiskOptions, RiskSetup, build_setup
from diffalign.risk.published import Publisher
from diffalign.risk.releases import Remedies
from diffalign.risk.search import ReleaseSearch
from diffalign.risk.utility import Utility
from diffalign.validation import InputError, check_choice, check_number

# The simulations must copy the real cascade, so these options of `risk_report` do not apply.
_FIXED_OPTIONS = ("size", "cascades")


def build_release(
    cascade: Any,
    network: Any,
    *,
    max_risk: float = DEFAULT_MAX_RISK,
    drop: Iterable[str] | None = None,
    bands: Mapping[str, float] | None = None,
    dates: bool | None = None,
    onset_resolution: str | None = None,
    cut: float | None = None,
    keep: Iterable[str] = (),
    files: Mapping[str, str | os.PathLike[str]] | None = None,
    rng: Seed = 0,
    progress: Progress | None = None,
    **options: Any,
) -> ReleaseResult:
    """Anonymise `cascade` so that an attacker who holds `network` guesses few cases right.

    If any of `drop`, `bands`, `dates`, `onset_resolution` and `cut` is given, exactly those
    remedies are applied and tested. Otherwise the combination that keeps most is searched for.
    Direct identifiers, and columns that the network lacks, are withheld in both cases.

    Parameters
    ----------
    cascade, network : Cascade and Network, graphs, tables or paths
        The real tree, and the contacts with the people's attributes.
    max_risk : float
        The limit on the share of cases guessed right. It applies to the upper 95% limit over
        simulated outbreaks, and to the expected share in the released rows.
    drop : iterable of str, optional
        Columns to withhold.
    bands : mapping of str to float, optional
        Column → band width, in years for dates.
    dates : bool, optional
        Whether to release the onsets.
    onset_resolution : {"minute", "hour", "day", "week"}, optional
        Round the onsets down to this.
    cut : float, optional
        The share of the links to withhold, at random.
    keep : iterable of str
        Columns that the network lacks, to release although no attack can test them.
    files, rng, progress, **options
        As in `risk_report`. `rng` does not affect the released ids or the order of the rows.

    Returns
    -------
    ReleaseResult
        Its `meets_limit` is False, and it has no `table`, if no candidate passed.

    Raises
    ------
    InputError
        If an input or an option is invalid, or `keep` names a direct identifier.
    """
    provenance = record_provenance(files, rng, cascade=cascade, network=network)
    max_risk = check_number("max_risk", max_risk, 0, 1)
    if fixed := [name for name in _FIXED_OPTIONS if options.get(name) is not None]:
        raise InputError(f"{fixed[0]} does not apply to a release: it is that of the cascade.")
    generator, progress = as_generator(rng), progress or ignore_progress
    cascade, network = load_cascade(cascade), load_network(network)
    setup = build_setup(
        network, cascade, RiskOptions(**options), generator, scale_progress(progress, 0, 0.03)
    )
    extra_columns = _select_extra_columns(cascade, setup, keep)
    if all(value is None for value in (drop, bands, dates, onset_resolution, cut)):
        choices = list_search_choices(setup)
    else:
        remedies = _check_remedies(cascade, setup, drop, bands, dates, onset_resolution, cut)
        choices = list_fixed_choices(setup, remedies)

    publisher = Publisher(setup, int(generator.integers(2**63)))
    releasable = [
        name
        for name, column in list_columns(setup).items()
        if may_publish_exactly(name, column) or column.intervals
    ]
    utility = Utility(publisher, releasable)
    lattice = build_lattice(choices, utility, generator)
    search = ReleaseSearch(
        publisher, lattice, max_risk, generator, scale_progress(progress, 0.03, 1)
    )
    table = key = None
    if (index := search.find_release()) is not None:
        table, key = publisher.build_tables(lattice.get_remedies(index), extra_columns)
    progress(1.0)
    return ReleaseResult(search, utility, index, table, key, tuple(extra_columns), provenance)


def _resolve_names(cascade: Cascade, names: Iterable[str], option: str) -> list[str]:
    names = [names] if isinstance(names, str) else names
    return [resolve_column_name(cascade.attributes, name, option, "cascade") for name in names]


def _select_extra_columns(cascade: Cascade, setup: RiskSetup, keep: Iterable[str]) -> Columns:
    columns = {}
    for name in _resolve_names(cascade, keep, "keep"):
        values = columns[name] = cascade.attributes[name]
        if name not in setup.inventory.cascade_only:
            raise InputError(f"keep is for columns that cannot be tested, but {name!r} is tested.")
        if not may_publish_exactly(name, SharedColumn(name, values, values)):
            raise InputError(f"keep names {name!r}, which identifies the cases by itself.")
    return columns


def _check_remedies(
    cascade: Cascade,
    setup: RiskSetup,
    drop: Iterable[str] | None,
    bands: Mapping[str, float] | None,
    dates: bool | None,
    onset_resolution: str | None,
    cut: float | None,
) -> Remedies:
    forest, columns, band_widths = cascade.post_forest, list_columns(setup), []
    dropped = _resolve_names(forest, drop or (), "drop")
    for requested, width in (bands or {}).items():
        (name,) = _resolve_names(forest, [requested], "bands")
        if name not in columns or columns[name].intervals is None:
            raise InputError(
                f"bands names {name!r}, but only numbers, bands and dates that the people also "
                "have can be put in bands. Round the onsets with onset_resolution."
            )
        band_widths.append((name, check_number(f"The band width of {name}", width, 1e-9, 1e15)))
    resolution = 0
    if onset_resolution is not None:
        check_choice("onset_resolution", onset_resolution, ONSET_RESOLUTIONS)
        resolution = ONSET_RESOLUTIONS[onset_resolution]
    return Remedies(
        tuple(dropped),
        tuple(band_widths),
        drops_onsets=setup.full.dates and (dates is False or forest.time in dropped),
        onset_resolution=resolution if setup.full.dates else 0,
        cut=check_number("cut", cut or 0, 0, 1),
    )
