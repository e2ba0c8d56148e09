"""The size limits that all readers share."""

from pathlib import Path

from aml_learn.exceptions import FileError

MAX_BYTES = 2**31
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000
MAX_SPARSE_CELLS = 2_000_000
MIN_FILLED_FRACTION = 0.02
"""A format that omits empty cells must fill this fraction of a table with more cells than that."""


def check_table_size(path: Path, row_count: int, column_count: int) -> None:
    """Raise FileError if the table in `path` has too many columns or cells."""
    if column_count > MAX_COLUMNS:
        problem = f"{column_count:,} columns are more than the limit of {MAX_COLUMNS:,}"
        raise FileError(path, problem)
    if row_count * column_count > MAX_CELLS:
        raise FileError(path, f"the table has more than the limit of {MAX_CELLS:,} cells")


def check_sparsity(path: Path, shape: tuple[int, int], value_count: int, cause: str) -> None:
    """Raise FileError if a table of `shape` is too large, or too large for its `value_count`."""
    cell_count = shape[0] * shape[1]
    if cell_count > MAX_SPARSE_CELLS and value_count < MIN_FILLED_FRACTION * cell_count:
        raise FileError(path, f"only {value_count:,} of {cell_count:,} cells have a value: {cause}")
    check_table_size(path, *shape)


def check_byte_count(path: Path, byte_count: int) -> None:
    """Raise FileError if the data in `path` needs more than MAX_BYTES."""
    if byte_count > MAX_BYTES:
        problem = f"{byte_count:,} bytes of data are more than the limit of {MAX_BYTES:,}"
        raise FileError(path, problem)
