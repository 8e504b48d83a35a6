"""Export a simulated run as the files that a user would bring."""

import json
import os
import zipfile
from collections.abc import Hashable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from diffalign import __version__
from diffalign.io.writers.atomic import write_files_atomically
from diffalign.io.writers.serialization import convert_numpy_value, encode_csv
from diffalign.model.cascade import Cascade
from diffalign.model.columns import Columns, take_rows
from diffalign.model.network import Network
from diffalign.model.simulation import Simulation
from diffalign.validation import InputError, format_labels

FORMAT_VERSION = 1
# The attributes of a `Simulation` that run.json records, besides its `timing`.
_RECORDED_PARAMETERS = (
    "lam", "s", "q", "horizon", "n", "classes", "delay", "max_size", "unreported", "weight",
    "cascades",
)  # fmt: skip


def build_data_files(
    cascade: Cascade, network: Network, truth: Mapping[Any, Any]
) -> dict[str, bytes]:
    """Return file name → CSV contents, which the readers turn back into the same graphs."""
    partners = _format_label_cells([truth[case] for case in cascade.labels])
    cases, vertices = _format_label_cells(cascade.labels), _format_label_cells(network.labels)
    files = {
        "cascade.csv": _encode_cascade(cascade, cases),
        "network.csv": _encode_network(network, vertices),
        "truth.csv": _encode_table({"cascade": cases[:-1], "network": partners[:-1]}, {}),
    }
    if network.attributes:
        files["people.csv"] = _encode_table({"id": vertices[:-1]}, network.attributes)
    return files


def build_run_files(
    run: Simulation,
    *,
    seed: int | None = None,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    command: str | None = None,
) -> dict[str, bytes]:
    """Return the data files and run.json, which records the model and the keyword arguments."""
    metadata = {
        "format": "diffalign run",
        "version": FORMAT_VERSION,
        "diffalign": __version__,
        **{name: getattr(run, name) for name in _RECORDED_PARAMETERS},
        **vars(run.timing),
        "seed": seed,
        "method": method,
        "options": dict(options or {}),
        "command": command,
    }
    text = json.dumps(metadata, indent=2, default=convert_numpy_value)
    files = build_data_files(run.cascade, run.network, run.truth)
    return files | {"run.json": f"{text}\n".encode()}


def export_run(run: Simulation, folder: str | os.PathLike[str], **metadata: Any) -> list[Path]:
    """Write a run's cascade, network, people, truth and parameters: all of the files, or none.

    Parameters
    ----------
    run : Simulation
        The run to export.
    folder : path
        The output directory, which is created if necessary.
    **metadata
        The `seed`, `method`, `options` and `command` to record in run.json.

    Returns
    -------
    list of pathlib.Path
        The files written.

    Raises
    ------
    InputError
        If one of the files exists with other contents.
    OSError
        If a file cannot be written.
    """
    contents = {Path(folder, name): data for name, data in build_run_files(run, **metadata).items()}
    conflicts = [
        path.name for path, data in contents.items() if path.exists() and path.read_bytes() != data
    ]
    if conflicts:
        raise InputError(
            f"{folder} already holds another {format_labels(conflicts)}. Choose a new directory."
        )
    write_files_atomically(contents)
    return list(contents)


def encode_run_zip(run: Simulation, **metadata: Any) -> bytes:
    """Return the files of `export_run` as a ZIP archive."""
    return encode_zip(build_run_files(run, **metadata))


def encode_zip(files: Mapping[str, bytes]) -> bytes:
    """Return a ZIP archive of file name → contents."""
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def _encode_cascade(cascade: Cascade, cases: pd.Series) -> bytes:
    """Return a row for each case, or for each post of a union, grouped by tree."""
    posts = cascade.posts
    if posts is None:
        links = {"case": cases[:-1], "infector": cases.take(cascade.parent)}
        return _encode_table(links, cascade.attributes)
    rows = np.argsort(posts.tree, kind="stable")
    links = {
        "cascade": _format_label_cells(posts.tree_labels).take(posts.tree[rows]),
        "case": cases.take(posts.case[rows]),
        "infector": cases.take(np.append(posts.case, -1)[posts.parent[rows]]),
    }
    return _encode_table(links, take_rows(cascade.post_forest.attributes, rows))


def _encode_network(network: Network, vertices: pd.Series) -> bytes:
    """Return a row for each edge, or for each contact, and then one for each isolated vertex."""
    columns = take_rows(network.edge_attributes, network.tail < network.neighbour)
    edges = network.edges()
    if contacts := network.contacts:
        # An edge with no contact keeps one row, with a blank time.
        row_edge = np.repeat(np.arange(len(edges)), np.maximum(contacts.count, 1))
        # The readers sum an attribute over a pair's rows, so only its first row has the value.
        is_first = np.diff(row_edge, prepend=-1) > 0
        columns = {name: _scatter_rows(column, is_first) for name, column in columns.items()}
        timing = {"time": contacts.time}
        if contacts.duration is not None:
            timing["duration_seconds" if contacts.has_dates else "duration"] = contacts.duration
        has_contact = contacts.count[row_edge] > 0
        columns |= {name: _scatter_rows(column, has_contact) for name, column in timing.items()}
        edges = edges[row_edge]
    # An isolated vertex has a row with no target, since the model's n counts it.
    isolated = np.flatnonzero(network.degree == 0)
    edges = np.concatenate([edges, np.column_stack([isolated, np.full_like(isolated, -1)])])
    ends = {"source": vertices.take(edges[:, 0]), "target": vertices.take(edges[:, 1])}
    return _encode_table(ends, columns)


def _scatter_rows(values: np.ndarray, is_filled: np.ndarray) -> np.ndarray:
    """Return a column with `values` in the rows where `is_filled`, and blanks elsewhere."""
    column = np.full(
        len(is_filled), None, dtype=values.dtype if values.dtype.kind == "M" else float
    )
    column[is_filled] = values
    return column


def _format_label_cells(labels: Sequence[Hashable]) -> pd.Series:
    """Return each label as text, followed by a blank for the index −1."""
    return pd.Series([*map(str, labels), ""])


def _encode_table(ids: Mapping[str, pd.Series], attributes: Columns) -> bytes:
    table = pd.DataFrame({name: column.array for name, column in ids.items()})
    for name, column in attributes.items():
        # An attribute named "id" or "source" must not replace the id column.
        table[f"{name} (attribute)" if name in ids else name] = pd.Series(column)
    return encode_csv(table)
