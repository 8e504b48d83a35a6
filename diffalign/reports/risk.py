"""The public functions of the risk report."""

import os
import warnings
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from diffalign.aligners.inputs.conversion import load_cascade, load_network
from diffalign.compute.progress import Progress, ignore_progress, scale_progress
from diffalign.model.simulation import Seed, as_generator
from diffalign.options import DEFAULTS
from diffalign.reports.risk_document import Provenance, RiskReport
from diffalign.risk import DEFAULT_TRIALS
from diffalign.risk.findings import measure_findings
from diffalign.risk.preparation import RiskOptions, build_setup
from diffalign.validation import check_count

MAX_TRIALS = 10_000


def risk_report(
    network: Any,
    cascade: Any = None,
    *,
    trials: int = DEFAULT_TRIALS,
    shape_alone: bool = True,
    remedies: bool = True,
    files: Mapping[str, str | os.PathLike[str]] | None = None,
    rng: Seed = 0,
    progress: Progress | None = None,
    **options: Any,
) -> RiskReport:
    """Measure how many cases of an anonymous tree someone who holds `network` could identify.

    By default the attacker uses every attribute, edge weight and contact timestamp.

    Parameters
    ----------
    network : Network, graph, table or path
        The contacts, with the people's attributes.
    cascade : Cascade, graph, table or path, optional
        The real tree. It is attacked itself, and the simulated releases copy its size, columns,
        onset resolution and share of links.
    trials : int
        The number of outbreaks to simulate. Each is aligned once per row of the report.
    shape_alone, remedies : bool
        Whether to measure the tree alone and the remedies, which take most of the time. The
        report's `with_shape_alone` and `with_remedies` add them later.
    files : mapping, optional
        Role → path of each input file, for the saved report. Only the file names are kept.
    rng : int or Generator
        The seed of the simulations.
    progress : callable, optional
        Called with the fraction done. An exception raised in it cancels the work.

    Other Parameters
    ----------------
    attributes : list or mapping, optional
        The columns that would be released. A mapping pairs the cascade's with the network's.
    dates : bool, optional
        Whether onsets would be released. By default they are, unless `cascade` has none.
    onset_resolution : {"minute", "hour", "day", "week"}, optional
        The resolution of simulated onsets. By default it is that of `cascade`, or else exact.
    time_unit : {"seconds", "minutes", "hours", "days"}, optional
        The unit of timestamps that are plain numbers. By default it is inferred, and reported.
    weight, contact_time : str, optional
        The only edge weight to try, and the timestamp column or False to ignore it.
    known : mapping, optional
        Case → person for the cases of `cascade` whose identity is public.
    known_matches : int
        The number of random cases in each simulation whose identity is public, beyond `known`.
    size, cascades : int, optional
        The cases in each simulated tree, and the trees in each release. With no size, whole
        outbreaks are tried too. Outbreaks that die out are redrawn.
    s, q, delay, horizon, error_rate, threads
        As in `simulate` and `align`. By default `q` is selected so that outbreaks take off.
    lag : float, optional
        The mean seconds from infection to onset along timestamped contacts. By default it is fitted
        to `cascade`, or else so short that onsets are as exact as the contacts.

    Returns
    -------
    RiskReport

    Raises
    ------
    InputError
        If an input or an option is invalid.

    Examples
    --------
    >>> from diffalign.model.town import invented_town
    >>> report = risk_report(invented_town(300), size=40, trials=5, remedies=False)
    >>> list(report.table().release)
    ['shape alone', 'attributes alone', 'both']
    """
    provenance = record_provenance(files, rng, cascade=cascade, network=network)
    risk_options, trials = RiskOptions(**options), check_count("trials", trials, 1, MAX_TRIALS)
    generator, progress = as_generator(rng), progress or ignore_progress
    network, cascade = load_network(network), None if cascade is None else load_cascade(cascade)

    # Where each stage ends, by its typical share of the time.
    ends = np.cumsum([0.3, 1, 2 * shape_alone, 6 * remedies])
    ends /= ends[-1]
    setup = build_setup(
        network, cascade, risk_options, generator, scale_progress(progress, 0, ends[0])
    )
    findings = measure_findings(setup, trials, generator, scale_progress(progress, *ends[:2]))
    if shape_alone:
        findings = findings.with_shape_alone(scale_progress(progress, *ends[1:3]))
    if remedies:
        findings = findings.with_remedies(scale_progress(progress, *ends[2:]))
    return RiskReport.from_findings(findings, provenance)


def reidentifiability(
    network: Any, s: float = DEFAULTS["s"], q: float | None = None, **options: Any
) -> pd.DataFrame:
    """Measure the shares of cases that are correct, missing and wrong at each depth.

    Parameters
    ----------
    network, s, q, **options
        As in `risk_report`.

    Returns
    -------
    pandas.DataFrame
        `risk_report(...).by_depth()`. `vertices` counts the cases at a depth in all outbreaks.

    Warns
    -----
    UserWarning
        If the report has no headline, with the reason.
    """
    report = risk_report(network, s=s, q=q, remedies=False, **options)
    if not report.highest:
        warnings.warn(report.summary[0], stacklevel=2)
    return report.by_depth()


def record_provenance(
    files: Mapping[str, str | os.PathLike[str]] | None, rng: Seed, **inputs: Any
) -> Provenance:
    """Return today's date, the seed, and the names of `files` and of `inputs` that are paths."""
    paths = {role: path for role, path in inputs.items() if isinstance(path, str | os.PathLike)}
    # A directory can contain a user's name.
    names = {role: Path(path).name for role, path in {**paths, **(files or {})}.items()}
    return Provenance(names, date.today(), int(rng) if isinstance(rng, int | np.integer) else None)
