"""Write files atomically, so that a failure or a kill leaves the old contents intact."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from diffalign.validation import InputError

type PathLike = str | os.PathLike[str]


def check_no_overwrite(path: PathLike, advice: str = "Add --force") -> None:
    """Raise `InputError` if `path` is an existing file. `advice` says how to allow replacing it."""
    if Path(path).is_file():
        raise InputError(f"{path} already exists. {advice} to replace it, or choose another name.")


def write_atomically(path: PathLike, data: bytes) -> None:
    """Write one file with `write_files_atomically`."""
    write_files_atomically({path: data})


def write_files_atomically[P: PathLike](
    contents: Mapping[P, bytes], *, private: Collection[P] = ()
) -> None:
    """Write every file to a temporary sibling, and rename them only when all are on disk.

    Symbolic links are followed, a replaced file keeps its permissions, and missing directories
    are created.

    Parameters
    ----------
    contents : mapping of path to bytes
        The files to write.
    private : collection of path
        The keys of `contents` that only their owner may read.

    Raises
    ------
    OSError
        If a file cannot be written. Unless a rename itself fails, no file has then changed.
    """
    # A device or a pipe, such as /dev/stdout, cannot be replaced by a rename.
    streams = [path for path in contents if Path(path).exists() and not Path(path).is_file()]
    targets = {path: Path(path).resolve() for path in contents if path not in streams}
    temporary = {
        p: target.with_name(f".{secrets.token_hex(8)}.part") for p, target in targets.items()
    }
    try:
        for path, target in targets.items():
            with _report_errors_as(path):
                _write_temporary(temporary[path], target, contents[path], path in private)
        for path in streams:
            Path(path).write_bytes(contents[path])
        for path, target in targets.items():
            with _report_errors_as(path):
                temporary[path].replace(target)
    finally:
        for file in temporary.values():
            if file.exists():
                file.unlink()


def _write_temporary(temporary: Path, target: Path, data: bytes, is_private: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        target.open("ab").close()  # A rename would replace even a read-only file.
    temporary.touch(0o600 if is_private else 0o666, exist_ok=False)
    if target.exists() and not is_private:
        shutil.copymode(target, temporary)
    with temporary.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _report_errors_as(path: PathLike) -> Iterator[None]:
    """Make an `OSError` name `path` instead of its temporary file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
