"""Read data files as raw values and declared types. Each format has a module."""

import gzip
import zlib
from collections.abc import Callable
from pathlib import Path

from aml_learn.exceptions import FileError
from aml_learn.io.arff import read_arff
from aml_learn.io.array_dataset import ArrayDataset
from aml_learn.io.delimited import read_delimited
from aml_learn.io.idx import IDX_FILE_NAME, read_idx
from aml_learn.io.json_lines import read_json_lines
from aml_learn.io.labels import match_labels, read_labels
from aml_learn.io.limits import check_byte_count
from aml_learn.io.npz import read_npz
from aml_learn.io.options import ReadOptions
from aml_learn.io.parquet import read_parquet
from aml_learn.io.suffixes import IMAGE_SUFFIXES, UNSUPPORTED_SUFFIXES, get_format_suffix
from aml_learn.io.table import FileTable

__all__ = ["ArrayDataset", "FileTable", "ReadOptions", "match_labels", "read_file", "read_labels"]

type Reader = Callable[[Path, ReadOptions], FileTable | ArrayDataset]


def _read_images(path: Path, options: ReadOptions) -> ArrayDataset:
    """Read image files. Pillow is imported here, since a table does not need it."""
    from aml_learn.io.image_directory import read_images

    return read_images(path, options)


def _read_workbook(path: Path, options: ReadOptions) -> FileTable:
    """Read a workbook. Its libraries are imported here, since no other format needs them."""
    from aml_learn.io.workbook import read_workbook

    return read_workbook(path, options)


READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_workbook),
    **dict.fromkeys(IMAGE_SUFFIXES, _read_images),
    ".arff": read_arff,
    ".npz": read_npz,
}


def read_file(path: Path, options: ReadOptions) -> FileTable | ArrayDataset:
    """Read a file or a directory in the format that its name gives, by default delimited text."""
    suffix = get_format_suffix(path)
    reader = READERS.get(suffix, read_idx if IDX_FILE_NAME.search(path.name) else read_delimited)
    if options.split is not None and reader is not read_npz:
        raise FileError(path, "--part applies only to an .npz archive")
    if options.sheet is not None and reader is not _read_workbook:
        raise FileError(path, "--sheet applies only to a workbook")
    if options.labels_path is not None and reader is not read_idx:
        raise FileError(path, "--labels applies only to an IDX file")
    if path.is_dir() or reader is _read_images:
        return _read_images(path, options)
    check_byte_count(path, path.stat().st_size)
    if suffix in UNSUPPORTED_SUFFIXES:
        raise FileError(path, f"{suffix} files are not read; save the data as CSV, Parquet or .npz")
    try:
        return reader(path, options)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise FileError(path, f"the compressed data is damaged ({error})") from error
