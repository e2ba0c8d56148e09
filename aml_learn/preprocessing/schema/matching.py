"""Match the columns of a later table to those of the training table."""

from collections.abc import Sequence

from aml_learn.preprocessing.adapters import RawTable
from aml_learn.preprocessing.column_types import Column, IgnoredColumn
from aml_learn.preprocessing.names import POSITIONAL_PREFIX, get_numbering_prefix


def is_matched_by_name(names: list[str], table: RawTable) -> bool:
    """Return whether `table` is searched for a model's column `names`, not read by position."""
    if table.names is None:
        return False
    if (prefix := get_numbering_prefix(names)) is None:
        return True
    # Each library numbers the columns of a file with no header in its own way.
    return table.has_header and get_numbering_prefix(table.names) in (None, prefix)


def match_by_name(columns: Sequence[Column], table: RawTable) -> list[int | None]:
    """Return the index in `table` of each of `columns`. Only a dropped one may be absent."""
    names = [column.name for column in columns]
    return _check_present(columns, table, table.find_columns(names))


def match_by_position(
    columns: Sequence[Column], table: RawTable, estimator_name: str
) -> list[int | None]:
    """Return the index in `table` of each of `columns`, which must be all that it has."""
    if table.shape[1] != len(columns):
        raise table.make_column_count_error(len(columns), estimator_name)
    return list(range(len(columns)))


def match_without_header(
    columns: Sequence[Column], table: RawTable, estimator_name: str
) -> list[int | None]:
    """Match a file with no header to `columns` that are named by their training positions.

    The file may lack the ignored columns, or still have the target.
    """
    width = table.shape[1]
    inputs = [column for column in columns if not isinstance(column, IgnoredColumn)]
    if width == len(inputs):
        input_indices = {column.name: index for index, column in enumerate(inputs)}
        return [input_indices.get(column.name) for column in columns]
    if width != len(columns) + 1:
        return match_by_position(columns, table, estimator_name)
    prefix = get_numbering_prefix(column.name for column in columns)
    if prefix == POSITIONAL_PREFIX:
        return match_by_name(columns, table)
    indices = {f"{prefix}{index}": index for index in range(width)}  # pandas and polars start at 0.
    return _check_present(columns, table, [indices.get(column.name) for column in columns])


def _check_present(
    columns: Sequence[Column], table: RawTable, indices: list[int | None]
) -> list[int | None]:
    """Return `indices`, or raise an error that names the used columns whose index is None."""
    absent_names = [
        column.name
        for column, index in zip(columns, indices, strict=True)
        if index is None and column.is_used
    ]
    if absent_names:
        raise table.make_absent_columns_error(absent_names, [column.name for column in columns])
    return indices
