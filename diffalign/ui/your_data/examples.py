"""Invented data sets, which Your data reads from files as it would a user's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import streamlit as st

from diffalign.io.writers.exports import build_data_files, build_run_files
from diffalign.model.simulation import simulate
from diffalign.model.town import Outbreak, invented_outbreak, invented_reposts
from diffalign.teaching.release_round import coarsen_columns
from diffalign.ui.your_data.uploads import File


@dataclass(frozen=True)
class Example:
    """`build_files` returns each file's contents by name. `advice` is Markdown."""

    build_files: Callable[[], dict[str, bytes]]
    advice: str
    horizon: int | None = None


def _build_outbreak_files(simulate_outbreak: Callable[[], Outbreak]) -> dict[str, bytes]:
    outbreak = simulate_outbreak()
    return build_data_files(outbreak.cascade, outbreak.network, outbreak.truth)


def _simulate_timed_outbreak() -> Outbreak:
    """Return an outbreak with age bands, since exact ages would hide the timestamps' effect."""
    outbreak = invented_outbreak(400, 80, unreported=0, timestamps=True)
    columns = coarsen_columns(outbreak.cascade, band_years=20, resolution_days=None)
    columns["onset"] = outbreak.cascade.attributes["onset"]
    return replace(outbreak, cascade=replace(outbreak.cascade, attributes=columns))


def _build_simulated_files(**options: Any) -> dict[str, bytes]:
    return build_run_files(simulate(1000, 2.5, rng=0, **options), seed=0)


def _build_network_file() -> dict[str, bytes]:
    return {"network.csv": build_run_files(simulate(400, 2.5, rng=0))["network.csv"]}


_SHOW_TRUTH_HINT = "Turn on **Show the truth** to check the probabilities"
WHOLE_OUTBREAK, NETWORK_ONLY = "A whole outbreak", "A network alone"
EXAMPLES = {
    "A town's outbreak": Example(
        partial(_build_outbreak_files, invented_outbreak),
        f"{_SHOW_TRUTH_HINT}. Under **What was read**, set age to **ignored**, and see what it was "
        "worth. Then open **Risk of release**. The town and its people are invented.",
    ),
    "Timed contacts": Example(
        partial(_build_outbreak_files, _simulate_timed_outbreak),
        "This network says when each contact took place, and the cases have only a sex, an age "
        "band and an onset. Turn off **Use contact times**, and see what they were worth.",
    ),
    "Many trees": Example(
        partial(_build_outbreak_files, partial(invented_reposts, people=100)),
        "Each tree is one post and its reposts, and is too small to identify anyone. But a user "
        "keeps one id in all of them. Click a user to circle them in every tree.",
    ),
    WHOLE_OUTBREAK: Example(
        partial(_build_simulated_files, min_size=100),
        f"This one has shape alone. {_SHOW_TRUTH_HINT}, and raise the **error rate** to accept "
        "more.",
    ),
    "Cut off early": Example(
        partial(_build_simulated_files, min_size=100, horizon=7),
        f"Tracing stopped at the **horizon**. {_SHOW_TRUTH_HINT}, and see how the last generations "
        "fare.",
        horizon=7,
    ),
    "Too small": Example(
        partial(_build_simulated_files, min_size=6, horizon=2),
        "Raise the **error rate**, and see how little the shape of so few cases gives away.",
        horizon=2,
    ),
    NETWORK_ONLY: Example(
        _build_network_file,
        "Set **s** to 0.9, and see how a little noise in the network protects its members.",
    ),
}


@st.cache_resource(max_entries=len(EXAMPLES), show_spinner=False)
def get_example_contents(name: str) -> dict[str, bytes]:
    """Return the contents of each file of the example `name`, by file name."""
    return EXAMPLES[name].build_files()


def get_example_files(name: str) -> dict[str, File]:
    """Return the example's tables by kind, which is the stem of each file name."""
    tables = {
        file: data for file, data in get_example_contents(name).items() if file.endswith(".csv")
    }
    return {file.removesuffix(".csv"): File(file, name, data) for file, data in tables.items()}
