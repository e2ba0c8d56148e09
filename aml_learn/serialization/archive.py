"""The container of model files and checkpoints: a versioned `.npz` with a JSON header.

Nothing is unpickled or decompressed, so the file's size bounds the memory that reading takes.
Every member is checked against its CRC.
"""

import contextlib
import io
import json
import math
import os
import secrets
import shutil
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from aml_learn.exceptions import FileError
from aml_learn.serialization.validation import Arrays, validate_record

FilePath = str | os.PathLike[str]
FileType = Literal["model", "checkpoint"]

MAX_FILE_BYTES = 2**31
MAX_HEADER_BYTES = 2**28
HEADER_MEMBER = b"header.npy"
FIRST_MEMBER_NAME_OFFSET = 30
"""The offset in bytes of the first member's name in a zip archive."""
PREFIX_BYTES = 256
"""A file's first bytes that hold its first member's name and the header's "format" value."""

CORRUPTION_ERRORS = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
    zipfile.BadZipFile,
)
"""What zipfile, NumPy, json and the readers raise on a corrupt file."""


class Archive(NamedTuple):
    """The contents of a file. Of the header, only "format" and "version" are validated."""

    version: int
    header: dict[str, Any]
    arrays: Arrays


class CommonHeader(TypedDict):
    """The header keys of every file type and version."""

    format: str
    version: int


def write_archive(
    path: FilePath, file_type: FileType, version: int, header: Mapping[str, Any], arrays: Arrays
) -> None:
    """Write `header` and `arrays` to `path`, replacing an existing file atomically."""
    check_replaceable(path, file_type)
    header_bytes = json.dumps({"format": f"aml {file_type}", "version": version, **header}).encode()
    if len(header_bytes) > MAX_HEADER_BYTES:
        raise ValueError(
            f"the {file_type}'s header takes {len(header_bytes):,} bytes, "
            f"and the limit is {MAX_HEADER_BYTES:,}"
        )
    members = {"header": np.frombuffer(header_bytes, np.uint8), **arrays}
    with replace_atomically(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in members.items():
                # A new ZipInfo has a fixed date, so equal models give equal files.
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.save(member, np.asarray(array, order="C"), allow_pickle=False)
        if file.tell() > MAX_FILE_BYTES:
            raise ValueError(
                f"the {file_type} takes {file.tell():,} bytes, and the limit is {MAX_FILE_BYTES:,}"
            )


@contextlib.contextmanager
def open_archive(path: FilePath, file_type: FileType, max_version: int) -> Iterator[Archive]:
    """Yield the contents of the file at `path`.

    One of CORRUPTION_ERRORS, from reading or from the block, becomes a ValueError that names
    the file.
    """
    with open(path, "rb") as file:
        try:
            yield _read_archive(file, file_type, max_version)
        except CORRUPTION_ERRORS as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            if not cause.isprintable():
                cause = repr(cause)
            message = f"{os.fspath(path)!r} is not a usable {file_type} file: {cause}"
            raise ValueError(message) from error


def check_parent_directory(path: FilePath) -> None:
    """Raise `FileError` unless a file can be created in the directory of `path`."""
    directory = Path(path).resolve().parent
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise FileError(os.fspath(path), "its directory does not exist or is not writable")


def check_replaceable(path: FilePath, file_type: FileType) -> None:
    """Raise ValueError unless `path` is absent, an empty file, or a file of `file_type`.

    A mistyped path therefore cannot overwrite a user's data.
    """
    file = Path(path)
    if not file.exists():
        return
    if not file.is_file():
        raise ValueError(f"{os.fspath(path)!r} exists and is not a regular file")
    if file.stat().st_size and not has_file_type(file, file_type):
        raise ValueError(
            f"{os.fspath(path)!r} exists and is not a {file_type}, so it was not replaced"
        )


def has_file_type(path: FilePath, file_type: FileType) -> bool:
    """Return whether `path` starts as a file of `file_type` does, even if the rest is corrupt."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        prefix = file.read(PREFIX_BYTES)
    has_header = prefix.startswith(HEADER_MEMBER, FIRST_MEMBER_NAME_OFFSET)
    return has_header and f'"aml {file_type}"'.encode() in prefix


def _read_archive(file: IO[bytes], file_type: FileType, max_version: int) -> Archive:
    """Return the contents of `file`, after checking its sizes, format and version."""
    file_size = os.fstat(file.fileno()).st_size
    if file_size > MAX_FILE_BYTES:
        raise ValueError(f"it has {file_size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
    if not file_size or not zipfile.is_zipfile(file):
        raise ValueError("it is truncated, or is not a .npz archive")
    with zipfile.ZipFile(file) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        _check_members(members, file_size)
        header = json.loads(_parse_array(archive.read(members.pop("header"))).tobytes())
        version = _validate_version(header, file_type, max_version)
        arrays = {name: _parse_array(archive.read(member)) for name, member in members.items()}
    return Archive(version, header, arrays)


def _check_members(members: Mapping[str, zipfile.ZipInfo], file_size: int) -> None:
    """Raise ValueError if reading `members` could take more memory than `file_size` bytes."""
    if members["header"].file_size > MAX_HEADER_BYTES:
        raise ValueError(f"its header is over the limit of {MAX_HEADER_BYTES:,} bytes")
    if any(member.compress_type != zipfile.ZIP_STORED for member in members.values()):
        raise ValueError("its arrays are compressed")
    if sum(member.compress_size for member in members.values()) > file_size:
        raise ValueError(f"its arrays declare more than its size of {file_size:,} bytes")


def _validate_version(header: object, file_type: FileType, max_version: int) -> int:
    """Return the header's version, or raise ValueError for another format or version."""
    record = validate_record(CommonHeader, header)
    if record["format"] != f"aml {file_type}":
        raise ValueError(f"its format is {record['format']!r:.40}")
    if not 1 <= record["version"] <= max_version:
        raise ValueError(
            f"it has version {record['version']!r:.20}, and this release reads up to version "
            f"{max_version}; a newer file needs a newer release"
        )
    return record["version"]


def _parse_array(content: bytes) -> NDArray[Any]:
    """Return the numeric array in the bytes of a `.npy` file.

    `np.load` would allocate the declared shape before it compared that with the size.
    """
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError("an array is not in version 1.0 of the .npy format")
    shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf" or is_fortran_order:
        raise ValueError(f"an array of dtype {dtype} is not numeric, or not in C order")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError(f"an array's shape {shape} disagrees with its size")
    # The copy is aligned and writable, and has the native byte order.
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape).astype(dtype.type)


@contextlib.contextmanager
def replace_atomically(path: FilePath) -> Iterator[IO[bytes]]:
    """Yield a temporary file, which replaces `path` if the block raises nothing.

    Temporary files of other saves to `path` are then deleted, since a killed process leaves one.
    """
    target_path = Path(path).resolve()
    # A checksum, since the name itself may be too long to extend.
    prefix = f".{zlib.crc32(os.fsencode(target_path.name)):08x}-"
    temporary_path = target_path.with_name(f"{prefix}{secrets.token_hex(8)}.part")
    obsolete_paths = [temporary_path]
    try:
        with open(temporary_path, "xb") as file:
            start_time = os.fstat(file.fileno()).st_ctime_ns
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target_path, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        superseded_paths = list(target_path.parent.glob(f"{prefix}*.part"))
        try:
            temporary_path.replace(target_path)
        except FileNotFoundError:
            # If the target is newer, a concurrent save has superseded this one.
            if not target_path.exists() or target_path.stat().st_ctime_ns < start_time:
                raise
        else:
            obsolete_paths += superseded_paths
    except OSError as error:
        # The error names the caller's path, not the temporary one.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        for obsolete_path in obsolete_paths:
            with contextlib.suppress(OSError):
                obsolete_path.unlink()
