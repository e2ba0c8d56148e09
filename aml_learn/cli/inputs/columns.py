"""Parse the columns that are not features: a numeric target, sample weights and times."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.exceptions import FileError, UnparsableValueError
from aml_learn.io import FileTable
from aml_learn.preprocessing import Column, ConstantColumn, NumberColumn, SourceDType, fit_schema
from aml_learn.tasks.validation import MAX_MAGNITUDE

MARK_BETWEEN_DIGITS = r"\d[.,]\d"
AMBIGUOUS_NUMBER = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*$"
"""Such as 1.234, whose mark may be a thousands separator or a decimal mark."""
PERIOD = r"^(?<year>\d{4})[-/ ]?[A-Z]?(?<period>\d\d?)$"
"""Such as 2024-03 or 2024Q1."""
MAX_PERIODS_PER_YEAR = 100


def infer_column(table: FileTable, name: str) -> Column:
    """Return the inferred type of one column. The other columns settle an ambiguous format."""
    texts = table.get_text(name)
    marked = texts.filter(texts.str.contains(MARK_BETWEEN_DIGITS))
    if marked.is_empty() or not marked.str.contains(AMBIGUOUS_NUMBER).all():
        with suppress(FileError):  # Raised again below, unless the other columns resolve it.
            schema, _ = fit_schema(_select_columns(table, [name]))
            return schema.columns[0]
    kinds = table.overrides.column_types
    names = [other for other in table.names if other == name or kinds.get(other) != "ignored"]
    schema, _ = fit_schema(_select_columns(table, names))
    return schema.columns[names.index(name)]


def infer_number_format(table: FileTable, name: str) -> Column:
    """Return the column type with which to parse a column that must hold numbers."""
    if isinstance(column := infer_column(table, name), NumberColumn):
        return replace(column, rank_thresholds=())
    return NumberColumn(name, missing_markers=table.overrides.missing_markers)


def read_numbers(table: FileTable, name: str, number_format: Column | None = None) -> Floats:
    """Return the column `name` in `number_format`, which is inferred if None. NaN is missing.

    Raises `FileError` for a value that is not a number, or is infinite or too large.
    """
    column = replace(number_format or infer_number_format(table, name), name=name)
    numbers: Floats = column.encode(_select_columns(table, [name]), 0)
    _reject_rows(table, name, np.abs(numbers) >= MAX_MAGNITUDE, "is infinite, or too large")
    return numbers


def read_sample_weights(table: FileTable, name: str) -> Floats:
    """Return the column of --weight, whose numbers must be non-negative and not all 0."""
    requirement = "--weight needs a number in each row"
    with replace_parse_advice(requirement):
        weights = read_numbers(table, name)
    _reject_rows(table, name, np.isnan(weights), f"is a missing value, but {requirement}")
    _reject_rows(table, name, weights < 0, "is negative, but --weight needs 0 or more")
    if not weights.any():
        raise FileError(table.path, f"--weight: column {name!r} is 0 in every row")
    return weights


def read_time_ranks(table: FileTable, name: str) -> Indices:
    """Return each row's rank among the distinct values of the column of --time."""
    requirement = "--time needs a time in each row"
    with replace_parse_advice(requirement):
        column = infer_column(table, name)
    texts = table.get_text(name).str.strip_chars()
    if isinstance(column, ConstantColumn):
        raise FileError(table.path, f"--time: column {name!r} is the same in every row")
    if column.is_ordered and not column.is_boolean:
        times: Floats = column.encode(_select_columns(table, [name]), 0)
    elif texts.count() and texts.str.contains(PERIOD).all():
        fields = texts.str.extract_groups(PERIOD).struct.unnest().cast(pl.Float64)
        times = (fields["year"] * MAX_PERIODS_PER_YEAR + fields["period"]).to_numpy()
    else:
        raise FileError(table.path, f"--time: column {name!r} holds neither dates nor numbers")
    _reject_rows(table, name, np.isnan(times), f"is a missing value, but {requirement}")
    return np.unique(times, return_inverse=True)[1]


@contextmanager
def replace_parse_advice(advice: str) -> Iterator[None]:
    """End a parse error of the block with `advice`, since the default advice is for features."""
    try:
        yield
    except UnparsableValueError as error:
        raise ValueError(f"{error.description}; {advice}") from None


def _select_columns(table: FileTable, names: list[str]) -> FileTable:
    """Return the table of the columns `names`, with none of them ignored."""
    kinds = {name: kind for name, kind in table.overrides.column_types.items() if kind != "ignored"}
    overrides = replace(table.overrides, column_types=kinds)
    return table.select_columns(names).with_overrides(overrides)


def _reject_rows(table: FileTable, name: str, is_invalid: Mask, problem: str) -> None:
    """Raise a `FileError` that quotes the first value of column `name` where `is_invalid`."""
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise table.make_value_error(name, row, table.get_text(name)[row] or "", problem)


def read_class_order(table: FileTable, name: str, labels: NDArray[Any]) -> tuple[str, ...]:
    """Return the declared order of the column `name`, else that of its `labels` as numbers, or ().

    A file's labels stay text, in which 10 sorts before 2.
    """
    if table.get_dtype(name) is SourceDType.ORDERED_CATEGORICAL:
        return tuple(map(str, table.get_category_order(table.frame.get_column_index(name))))
    try:
        return tuple(sorted(sorted(set(labels.tolist())), key=float))
    except ValueError:
        return ()
