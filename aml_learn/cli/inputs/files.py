"""Read a data file as the file options say."""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from aml_learn.cli import output
from aml_learn.cli.options import FileOptions
from aml_learn.io import ArrayDataset, FileTable, ReadOptions, read_file
from aml_learn.preprocessing import Schema, make_strict_overrides

type FileData = FileTable | ArrayDataset
type Features = FileTable | NDArray[Any]
"""The X of an estimator."""


def read_data_file(
    path: Path,
    options: FileOptions,
    *,
    expected_names: Sequence[str],
    image_shape: tuple[int, ...] | None,
    schema: Schema | None = None,
) -> FileData:
    """Return the content of `path`, and report on stderr whatever the reader skipped.

    `expected_names` are column names that help to detect a header. Image files are resized to
    `image_shape`. `schema` is that of the fitted model that will take the data, if there is one.
    """
    missing_markers = tuple(options.missing or ())
    read_options = ReadOptions(
        separator=_parse_separator(options.separator),
        header=options.header,
        encoding=_resolve_encoding(options.encoding),
        missing_markers=missing_markers,
        expected_names=expected_names,
        sheet=options.sheet,
        split=options.part,
        default_split="train" if schema is None else "test",
        labels_path=options.labels,
        image_shape=image_shape,
        schema=schema,
    )
    with output.show_activity(f"Reading {path}"):
        data = read_file(path, read_options)
    for note in data.notes:
        output.print_message(f"{path}: {note}")
    if isinstance(data, ArrayDataset):
        return data
    overrides = make_strict_overrides(
        separator=data.separator,
        decimal_mark=options.decimal,
        date_order=options.date_order,
        missing_markers=missing_markers,
    )
    return data.with_overrides(overrides)


def _parse_separator(option: str | None) -> str | None:
    """Return the character that the value of --separator stands for."""
    separator = "\t" if option in ("tab", r"\t") else option
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"--separator must be one character or tab, not {separator!r}")
    return separator


def _resolve_encoding(option: str) -> str:
    """Return the codec name for the value of --encoding. UTF-8 may start with a byte order mark."""
    try:
        "".encode(option)  # Rejects the codecs that are not text encodings, such as hex.
        encoding = codecs.lookup(option).name
    except LookupError:
        raise ValueError(f"--encoding {option!r} is not a known text encoding") from None
    return "utf-8-sig" if encoding == "utf-8" else encoding
