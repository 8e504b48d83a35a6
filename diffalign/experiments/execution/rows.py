"""Convert between trials, the rows of a sweep's table and the cells of its file."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from diffalign import __version__
from diffalign.aligners.methods import Method, as_method
from diffalign.experiments.execution.plan import AXES, Job
from diffalign.experiments.execution.runner import TrialCounts
from diffalign.experiments.named_graph import NamedGraph
from diffalign.experiments.trials import Setting
from diffalign.options import BASES, OPTIONS
from diffalign.validation import InputError, check_count

FORMAT_VERSION = 3
# The columns that identify a trial.
KEY_COLUMNS = (*AXES, *Job._fields[1:])
COLUMNS = ("format_version", "diffalign_version", *KEY_COLUMNS, *TrialCounts._fields)
# Format version → the columns that it lacks, with the values that its rows get.
MISSING_COLUMNS: dict[int, dict[str, Any]] = {FORMAT_VERSION: {}}
MISSING_COLUMNS[2] = {
    "cascades": 1, "known_matches": 0, "bound_iterations": 0, "last_correct": None,
    "last_guessed_right": None, "bound": None, "last_bound": None,
}  # fmt: skip
# Only version 0.1.0 wrote format 1. Its draws had one root each, so `parse_row` derives `roots`.
MISSING_COLUMNS[1] = MISSING_COLUMNS[2] | {
    "diffalign_version": "0.1.0", "classes": 1, "delay": 0.0, "max_size": None, "unreported": 0.0,
    "weight": None, "roots": None, "guessed_right": None, "seconds": None,
}  # fmt: skip

Row = dict[str, Any]


def get_setting_columns(setting: Setting) -> Row:
    # The prefix prevents a single criterion from being parsed as a number.
    criteria = "C" + OPTIONS["criteria"].format_value(setting.criteria)
    names = {"method": setting.aligner.name, "base": str(setting.base), "criteria": criteria}
    return vars(setting) | names


def get_job_columns(job: Job) -> Row:
    return get_setting_columns(job.setting) | dict(zip(Job._fields[1:], job[1:], strict=True))


def build_row(job: Job, counts: TrialCounts) -> Row:
    versions = {"format_version": FORMAT_VERSION, "diffalign_version": __version__}
    return versions | get_job_columns(job) | counts._asdict()


def get_trial_key(row: Row) -> tuple[Any, ...]:
    return tuple(row[name] for name in KEY_COLUMNS)


def is_current(row: Row) -> bool:
    """Return whether this version of diffalign wrote `row`."""
    return (row["format_version"], row["diffalign_version"]) == (FORMAT_VERSION, __version__)


def get_other_versions(rows: Iterable[Row]) -> set[str]:
    return {row["diffalign_version"] for row in rows if not is_current(row)}


def parse_row(cells: Mapping[str, str]) -> Row:
    """Parse a row of any format into the current columns. Raises `ValueError` if invalid."""
    version = check_count("format_version", int(cells["format_version"]), 1)
    if version > FORMAT_VERSION:
        raise InputError(f"it has format {version}, which needs a newer diffalign.")
    absent = MISSING_COLUMNS[version]
    row = {
        name: absent[name] if name in absent else _parse_cell(name, cells[name]) for name in COLUMNS
    }
    return row | {"roots": row["draws"]} if version == 1 else row


@lru_cache(maxsize=2**14)  # Most cells of a file repeat.
def _parse_cell(name: str, text: str) -> Any:
    if name in ("diffalign_version", "method", "base", "refused"):
        return text
    if name == "weight":
        return text or None
    if name == "criteria":
        return "C" + OPTIONS[name].format_value(OPTIONS[name].parse(text.removeprefix("C")))
    if name in ("bound", "last_bound"):
        return float(text) if text else None
    if name in OPTIONS:
        return OPTIONS[name].parse(text)
    return float(text) if name == "seconds" else check_count(name, int(text))


def restore_jobs(
    rows: Iterable[Row], methods: Mapping[str, Method], graphs: Iterable[NamedGraph]
) -> list[Job]:
    """Rebuild the jobs of `rows`, which store only the names of `methods` and `graphs`."""
    bases: dict[str, Any] = {name: name for name in BASES} | {each.name: each for each in graphs}
    jobs = []
    for row in rows:
        for name, known in (("method", methods), ("base", bases)):
            if row[name] not in known:
                raise InputError(
                    f"The trials need the {name} {row[name]!r}, which a file cannot hold. "
                    f"Give it again with --{name}."
                )
        method = as_method(row["method"], methods)
        values: Row = {name: row[name] for name in AXES} | {
            "method": method.name if method.built_in else method,
            "base": bases[row["base"]],
            "criteria": OPTIONS["criteria"].parse(row["criteria"].removeprefix("C")),
        }
        jobs.append(Job(Setting(**values), *(row[name] for name in Job._fields[1:])))
    return jobs
