"""Check output paths before the work starts."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from diffalign.io.writers.atomic import check_no_overwrite
from diffalign.validation import InputError


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    """Raise `InputError` unless `path` ends in one of `suffixes`, in any letter case."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"The name of {path} must end in {' or '.join(suffixes)}.")


def check_output_paths(paths: Iterable[Path], inputs: Iterable[str], *, force: bool) -> None:
    """Raise `InputError` if a path lacks its directory, is an input, or exists without `force`."""
    existing_inputs = [path for path in map(Path, inputs) if path.exists()]
    for path in paths:
        if not path.parent.is_dir():
            raise InputError(f"There is no directory {path.parent} to save {path.name} in.")
        if path.exists() and any(map(path.samefile, existing_inputs)):
            raise InputError(f"{path} is one of the inputs. Choose another name for the output.")
        if not force:
            check_no_overwrite(path)
