"""A sweep's CSV checkpoint: one row per trial, appended on completion, so that a sweep can resume.

Rows are stored as their raw cells, which preserves user-added columns in any encoding.
"""

import csv
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from diffalign import __version__
from diffalign.experiments.execution.rows import (
    COLUMNS,
    MISSING_COLUMNS,
    Row,
    get_other_versions,
    get_trial_key,
    is_current,
    parse_row,
)
from diffalign.io.writers.atomic import write_atomically
from diffalign.validation import InputError

_BYTE_ORDER_MARK = "\ufeff"
TrialKey = tuple[Any, ...]


class Checkpoint:
    """The contents of a sweep file. `rows` has each trial's last row, unless it is truncated."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: dict[TrialKey, Row] = {}
        self._cells: dict[TrialKey, list[str]] = {}
        text = path.read_bytes().decode(errors="surrogateescape")
        self._byte_order_mark = _BYTE_ORDER_MARK * text.startswith(_BYTE_ORDER_MARK)
        lines = csv.reader(io.StringIO(text.removeprefix(_BYTE_ORDER_MARK), newline=None))
        try:
            self._header = next(lines, list(COLUMNS))
            if not set(COLUMNS) - MISSING_COLUMNS[1].keys() <= set(self._header):
                raise InputError(
                    f"{path} is not a sweep's file: its header should be {','.join(COLUMNS)}. "
                    "It was left as it is."
                )
            self._column_indices = self._get_column_indices()
            complete_line_count = text.count("\n")
            for cells in filter(any, lines):
                # `refused` follows every count, so a row that includes it is not truncated.
                if (
                    len(cells) > max(self._column_indices.values())
                    or lines.line_num <= complete_line_count
                ):
                    self._load_row(cells, lines.line_num)
        except csv.Error as error:
            raise InputError(f"Line {lines.line_num} of {path} cannot be read: {error}") from error
        if not self.rows:  # A header with no rows is upgraded to the current format.
            self._header += [name for name in COLUMNS if name not in self._header]
            self._column_indices = self._get_column_indices()

    @property
    def completed_rows(self) -> dict[TrialKey, Row]:
        """The rows to skip on resume. Trials that this version refused are retried."""
        return {
            trial: row for trial, row in self.rows.items() if row["draws"] or not is_current(row)
        }

    def _get_column_indices(self) -> dict[str, int]:
        return {name: self._header.index(name) for name in COLUMNS if name in self._header}

    def _load_row(self, cells: list[str], line: int) -> None:
        try:
            row = parse_row({name: cells[index] for name, index in self._column_indices.items()})
        except (ValueError, LookupError) as error:
            cause = error if isinstance(error, ValueError) else "a column is missing."
            raise InputError(f"Line {line} of {self.path} cannot be read: {cause}") from error
        self.rows[get_trial_key(row)], self._cells[get_trial_key(row)] = row, cells

    def append(self, rows: Iterable[Row]) -> None:
        lines = []
        for row in rows:
            # Keep user-added cells in the row of a previously refused trial.
            cells = self._cells.get(get_trial_key(row)) or [""] * len(self._header)
            for name, index in self._column_indices.items():
                cells[index] = "" if row[name] is None else str(row[name])
            lines.append(cells)
        if lines:
            with self.path.open("ab") as file:
                file.write(_encode_csv(lines))

    def rewrite(self, first: Iterable[TrialKey] = ()) -> None:
        """Write one complete row per trial, starting with the trials in `first`."""
        order = dict.fromkeys([*filter(self._cells.__contains__, first), *self._cells])
        lines = [self._header, *map(self._cells.__getitem__, order)]
        write_atomically(self.path, self._byte_order_mark.encode() + _encode_csv(lines))


@contextmanager
def open_checkpoint(path: Path, trials: Sequence[TrialKey]) -> Iterator[Checkpoint]:
    """Lock and open the file for a sweep of `trials`. On normal exit, sort its rows."""
    if path.exists() and not path.is_file():
        raise InputError(f"A sweep is saved in an ordinary file, and {path} is not one.")
    with _acquire_lock(path):
        if not path.exists():
            path.touch()
        checkpoint = Checkpoint(path)
        if _is_complete_from_other_version(checkpoint, trials):
            yield checkpoint
            return
        checkpoint.rewrite()
        yield checkpoint
        # Read again, in case the file was edited in the meantime.
        Checkpoint(path).rewrite(trials)


def _is_complete_from_other_version(checkpoint: Checkpoint, trials: Sequence[TrialKey]) -> bool:
    """Raises `InputError` if the file has other trials, or another version left it incomplete."""
    if unexpected := checkpoint.rows.keys() - set(trials):
        raise InputError(
            f"{checkpoint.path} holds {len(unexpected):,} trials that are not in this sweep. "
            "It was left as it is. Write to another file, or give the same settings and seed to "
            "resume."
        )
    other_versions = get_other_versions(checkpoint.rows.values())
    if not other_versions:
        return False
    version_message = (
        f"{checkpoint.path} was made by diffalign {min(other_versions)}, and this is {__version__}"
    )
    if len(checkpoint.rows) < len(trials):
        raise InputError(
            f"{version_message}, whose results differ. It was left as it is. Write to another file."
        )
    warnings.warn(
        f"{version_message}. These are its results. Write to another file for new ones.",
        stacklevel=6,
    )
    return True


@contextmanager
def _acquire_lock(path: Path) -> Iterator[None]:
    """Lock a separate file, because `rewrite` replaces `path`. Process exit releases the lock."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(target.with_name(f".{target.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another sweep is writing {path}. Wait for it to end, or write to another file."
        ) from None
    with lock:
        yield


def _encode_csv(lines: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue().encode(errors="surrogateescape")
