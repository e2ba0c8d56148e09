"""Open files that may be compressed, and report a library's read errors as FileError."""

import gzip
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import polars as pl

from aml_learn.exceptions import FileError
from aml_learn.io.limits import check_byte_count

MAX_LINE_LENGTH = 10_000_000
_READ_ERRORS: tuple[type[BaseException], ...] = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    json.JSONDecodeError,
    KeyError,
    TypeError,
)


def open_binary(path: Path) -> IO[bytes]:
    """Open `path` for reading, and decompress it if its name ends in .gz."""
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def read_text(path: Path, encoding: str) -> str:
    """Return the text of `path`, with universal newlines."""
    chunks: list[str] = []
    length = 0
    with io.TextIOWrapper(open_binary(path), encoding=encoding) as file:
        try:
            # In chunks, so that a file with no newline is rejected before it fills the memory.
            while chunk := file.read(MAX_LINE_LENGTH):
                line_end = file.readline(MAX_LINE_LENGTH)
                if len(line_end) == MAX_LINE_LENGTH:
                    raise FileError(path, f"a line has more than {MAX_LINE_LENGTH:,} characters")
                length += len(chunk) + len(line_end)
                check_byte_count(path, length)
                chunks += chunk, line_end
        except UnicodeError as error:
            problem = (
                f"not {encoding.removesuffix('-sig')} text; save it as UTF-8, "
                "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
            )
            raise FileError(path, problem) from error
    return "".join(chunks)


@contextmanager
def translate_read_errors(
    path: Path, format_name: str, *error_types: type[Exception]
) -> Iterator[None]:
    """Raise FileError in place of polars' errors for a corrupt file, and of `error_types`."""
    try:
        yield
    except FileError:
        raise
    except _READ_ERRORS + error_types as error:
        raise FileError(path, f"not a readable {format_name} ({error})") from error
