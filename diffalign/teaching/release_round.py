"""The lesson's last round: every combination of release choices, aligned in advance."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from diffalign.aligners.api import align
from diffalign.compute.progress import Progress, ignore_progress
from diffalign.compute.threads import get_default_thread_count, run_jobs
from diffalign.model.cascade import Cascade
from diffalign.model.spelling import NAME
from diffalign.model.town import Outbreak, invented_outbreak
from diffalign.plots.small_trees import compute_tree_points

POPULATION, CASE_COUNT = 300, 40
# The student's goal: the attacker's best guess is correct for at most this many cases.
MAX_IDENTIFIED = CASE_COUNT // 5
# Each choice's options, from the least detail to the most. None withholds the column.
AGE_BAND_YEARS = {"none": None, "20-year bands": 20, "exact": 1}
DATE_RESOLUTION_DAYS = {"none": None, "the day": 1}
LINK_SHARES = {"none": 0.0, "half": 0.5, "all": 1.0}
CHOICES: dict[str, dict[str, Any]] = {
    "Ages": AGE_BAND_YEARS, "Dates": DATE_RESOLUTION_DAYS, "Links": LINK_SHARES,
}  # fmt: skip


def build_release_round(seed: int, progress: Progress = ignore_progress) -> dict[str, Any]:
    """Draw one outbreak in the invented town, and align each possible release of it.

    Parameters
    ----------
    seed : the seed of the town, the outbreak and the links that are withheld.
    progress : called with the fraction of releases aligned.

    Returns
    -------
    dict
        The JSON-serializable data of templates/release.js. Each entry of `releases` has the index
        of its option in each of `CHOICES`.
    """
    rng = np.random.default_rng(seed)
    outbreak = invented_outbreak(POPULATION, CASE_COUNT, unreported=0, timestamps=True, rng=rng)
    cascade, network = outbreak.cascade, outbreak.network
    link_ranks = rng.permutation(len(cascade)) / len(cascade)
    combinations = list(product(*(enumerate(options.values()) for options in CHOICES.values())))

    def align_release(combination: tuple[tuple[int, Any], ...]) -> dict[str, Any]:
        option_indices, (band_years, resolution_days, link_share) = zip(*combination, strict=True)
        parent = np.where(link_ranks < link_share, cascade.parent, -1)
        columns = coarsen_columns(cascade, band_years, resolution_days)
        return {"options": option_indices, **_attack_release(outbreak, parent, columns)}

    releases = run_jobs(align_release, combinations, get_default_thread_count(), progress)
    partners = [network.position[outbreak.truth[str(label)]] for label in cascade.labels]
    return {
        "population": POPULATION,
        "maxIdentified": MAX_IDENTIFIED,
        "choices": [{"name": name, "options": list(options)} for name, options in CHOICES.items()],
        "ids": list(cascade.labels),
        "names": network.attributes[NAME][partners].tolist(),
        "points": compute_tree_points(cascade).tolist(),
        "releases": releases,
    }


def coarsen_columns(
    cascade: Cascade, band_years: int | None, resolution_days: int | None
) -> dict[str, np.ndarray]:
    """Return a town outbreak's sex, age band and floored onset. None omits a column."""
    columns = {"sex": cascade.attributes["sex"]}
    age, onset = cascade.attributes["age"], cascade.attributes["onset"]
    if band_years == 1:
        columns["age"] = age
    elif band_years:
        starts = (age // band_years * band_years).tolist()
        bands = [None if np.isnan(low) else f"{low:g}-{low + band_years - 1:g}" for low in starts]
        columns["age"] = np.array(bands, dtype=object)
    if resolution_days:
        columns["onset"] = pd.DatetimeIndex(onset).floor(f"{resolution_days}D").to_numpy()
    return columns


def _attack_release(
    outbreak: Outbreak, parent: np.ndarray, columns: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Align one release, and return its rows and outcomes by position in `outbreak.cascade`."""
    labels = outbreak.cascade.labels
    released = Cascade.from_parents(parent, labels, columns)
    released = replace(released, time="onset" if "onset" in columns else None)
    best = align(released, outbreak.network, threads=1).best or {}
    return {
        "parents": parent.tolist(),
        "columns": {name: _format_cells(column) for name, column in columns.items()},
        "identified": [
            {"case": u, "probability": round(best[label][1], 2)}
            for u, label in enumerate(labels)
            if best[label][0] == outbreak.truth[str(label)]
        ],
    }


def _format_cells(column: np.ndarray) -> list[str]:
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column).strftime("%d %b").tolist()
    return ["" if pd.isna(cell) else str(cell).removesuffix(".0") for cell in column.tolist()]
