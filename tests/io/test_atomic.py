import errno
import os

import pytest

from diffalign import InputError
from diffalign.io.writers.atomic import check_no_overwrite, write_atomically, write_files_atomically


def test_a_failed_write_leaves_the_old_file_and_no_temporary_file(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "new" / "result.csv"
    write_atomically(path, b"old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space.*result\.csv"):
        write_atomically(path, b"new")
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])


def test_symbolic_links_and_permissions_are_preserved(tmp_path):
    path, link = tmp_path / "private.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    write_atomically(link, b"new")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (
        True,
        b"new",
        0o600,
    )


def test_only_an_existing_file_is_refused(tmp_path):
    check_no_overwrite(tmp_path / "a.csv")
    (tmp_path / "a.csv").touch()
    with pytest.raises(InputError, match=r"a\.csv already exists"):
        check_no_overwrite(tmp_path / "a.csv")


def test_a_failure_in_one_file_changes_none(tmp_path):
    first, blocked = tmp_path / "a.csv", tmp_path / "b.csv"
    first.write_bytes(b"old")
    blocked.mkdir()
    with pytest.raises(IsADirectoryError):
        write_files_atomically({first: b"new", tmp_path / "c.csv": b"new", blocked: b"new"})
    assert (first.read_bytes(), sorted(tmp_path.iterdir())) == (b"old", [first, blocked])


def test_a_private_file_is_readable_only_by_its_owner(tmp_path):
    key, release = tmp_path / "key.csv", tmp_path / "release.csv"
    for path in (key, release):
        path.touch()
        path.chmod(0o644)
    write_files_atomically({key: b"a", release: b"b"}, private=[key])
    assert [path.stat().st_mode & 0o777 for path in (key, release)] == [0o600, 0o644]
