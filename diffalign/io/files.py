"""Read a path or a file object, decompress it and decode it, within the size limits."""

import codecs
import os
import re
import zlib
from collections.abc import Callable, Sequence
from compression import bz2, gzip, lzma, zstd
from io import BytesIO
from math import inf
from pathlib import Path, PurePosixPath
from typing import IO, Any
lazy import tarfile
lazy import zipfile

lazy from charset_normalizer import from_bytes

from diffalign.validation import InputError, LimitError, format_labels

MAX_FILE_BYTES = 500 * 2**20
MAX_UNPACKED_BYTES = 500 * 2**20
MAX_VERTICES = 10_000_000
MAX_EDGES = 20_000_000
MAX_NESTING = 3

Source = str | os.PathLike[str] | IO[bytes]

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
_ZIP_SIGNATURE = b"PK\x03\x04"
# Archive members that SNAP, KONECT, Network Repository and macOS add, and their names for the data.
_METADATA_FILE = re.compile(r"^(\.|readme|licen[cs]e|meta\.|citation)", re.IGNORECASE)
_EDGE_FILE = re.compile(r"^out\.|edges|\.(mtx|gml|graphml|gexf|net)$", re.IGNORECASE)


def is_file(source: object) -> bool:
    """Return whether `source` is a path or a file object."""
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


def is_workbook(data: bytes) -> bool:
    """Return whether the result of `read_decompressed_bytes` is an office document."""
    return data.startswith(_ZIP_SIGNATURE)


def get_file_name(source: Source) -> str:
    """Return the base name of `source`, or "the file" if it has none."""
    is_path = isinstance(source, str | os.PathLike)
    return Path(str(source if is_path else getattr(source, "name", "the file"))).name


def read_decompressed_bytes(source: Source) -> bytes:
    """Return the content of `source`, without up to `MAX_NESTING` layers of compression.

    Raises
    ------
    InputError
        If the file cannot be opened, or an archive is damaged or holds several data files.
    LimitError
        If a size limit is exceeded.
    """
    data = _read_bytes(source)
    try:
        for _ in range(MAX_NESTING + 1):
            content = _decompress_once(data)
            if content is None:
                return data
            data = content
    except (
        OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError,
        zipfile.BadZipFile, tarfile.TarError,
    ) as error:  # fmt: skip
        raise InputError(f"The archive is damaged, cut short or encrypted ({error}).") from error
    raise LimitError(f"The file has more than {MAX_NESTING} nested archives. Extract it first.")


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, and convert all line endings to newlines.

    Raises
    ------
    InputError
        If `data` is not text, or is UTF-8 with an invalid byte.
    """
    # Tables score badly beside prose, so no candidate is rejected for its score. Valid UTF-8 is
    # never accidental, so it wins over Windows-1252.
    matches = from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=inf, preemptive_behaviour=False
    )
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if best is None or best.encoding == "cp1252":
        _check_not_damaged_utf8(data)
    advice = "Save the file as CSV (in Excel, “CSV UTF-8”) or as .xlsx."
    if best is None:
        raise InputError(f"This is not text in UTF-8, UTF-16 or Windows-1252. {advice}")
    text = str(best).replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        row = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"Row {row} has a NUL character, which is not text. {advice}")
    return text


def check_limit(count: int, limit: int, noun: str) -> None:
    """Raise `LimitError` if `count` exceeds `limit`. `noun` names what is counted."""
    if count > limit:
        raise LimitError(
            f"The file has {count:,} {noun}, and the limit is {limit:,}. Use a part of the data."
        )


def _check_not_damaged_utf8(data: bytes) -> None:
    """Refuse UTF-8 with invalid bytes, since Windows-1252 would garble its valid characters."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        valid = data.decode(errors="ignore")
        non_ascii_count = len(valid) - len(valid.encode("ascii", "ignore"))
        if data.startswith(codecs.BOM_UTF8) or non_ascii_count >= len(data) - len(valid.encode()):
            row = len(data[: error.start + 1].splitlines())
            raise InputError(
                f"The file is UTF-8, but row {row} has the invalid byte {data[error.start]:#x}. "
                "Retype that character, and save the file as UTF-8."
            ) from error


def _read_bytes(source: Source) -> bytes:
    if not isinstance(source, str | os.PathLike):
        data = source.read(MAX_FILE_BYTES + 1)
        check_limit(len(data), MAX_FILE_BYTES, "bytes or more")
        return data.encode() if isinstance(data, str) else data
    try:
        with Path(source).expanduser().open("rb") as file:
            check_limit(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES, "bytes")
            return _read_bytes(file)
    except OSError as error:
        raise InputError(f"Cannot open {source}: {error.strerror}.") from error


def _decompress_once(data: bytes) -> bytes | None:
    """Return the content of the outermost archive, or None if `data` is not an archive."""
    for signature, open_stream in _DECOMPRESSORS.items():
        if re.match(signature, data):
            content: bytes = open_stream(BytesIO(data)).read(MAX_UNPACKED_BYTES + 1)
            check_limit(len(content), MAX_UNPACKED_BYTES, "bytes or more when unpacked")
            return content
    if data.startswith(_ZIP_SIGNATURE):
        with zipfile.ZipFile(BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_limit(size, MAX_UNPACKED_BYTES, "bytes when unpacked")
            names = [name for name in archive.namelist() if not name.endswith("/")]
            is_document = {"[Content_Types].xml", "mimetype"} & set(names)
            return None if is_document else archive.read(_select_data_member(names))
    if data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]:
        with tarfile.open(fileobj=BytesIO(data)) as tar:
            members = {member.name: member for member in tar if member.isfile()}
            member = members[_select_data_member(list(members))]
            return data[member.offset_data : member.offset_data + member.size]
    return None


def _select_data_member(names: Sequence[str]) -> str:
    data_names = [name for name in names if not _METADATA_FILE.search(PurePosixPath(name).name)]
    edge_names = [name for name in data_names if _EDGE_FILE.search(PurePosixPath(name).name)]
    candidates = edge_names or data_names
    if len(candidates) != 1:
        raise InputError(
            f"The archive holds {len(candidates)} data files "
            f"({format_labels(candidates or names)}). Extract it, and give the one to read."
        )
    return candidates[0]
