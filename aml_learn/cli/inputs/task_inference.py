"""Infer whether a target holds class labels or measurements, and read it accordingly."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices
from aml_learn.cli.inputs import columns
from aml_learn.cli.options import TaskName
from aml_learn.exceptions import FileError
from aml_learn.io import FileTable, read_labels
from aml_learn.preprocessing import CategoryColumn, Column, NumberColumn
from aml_learn.preprocessing.names import separate_words

MAX_GRADE_COUNT = 10
"""Up to this many distinct whole or half numbers are grades, whatever their magnitude."""
MAX_GRADE = 20
"""So are any integers from 0 to this."""
MIN_COUNT_VALUES = 6
MAX_TAIL_FRACTION = 0.02
"""Counts have that many distinct values, and the largest is in under this fraction of the rows."""
MIN_CODE = 100
MIN_ROWS_PER_CODE = 5
MAX_UNIQUE_LABELS = 20
"""More distinct labels than this are rejected unless they repeat."""
CODE_WORDS = frozenset(
    {"class", "label", "category", "type", "code", "zipcode", "postcode", "zip", "id"}
)
LEADING_ZERO = r"^\s*0\d+\s*$"


class TargetColumn(NamedTuple):
    """A parsed target column."""

    values: NDArray[Any]
    """Floats with NaN where missing, or labels with None where missing."""
    number_format: Column | None = None
    """None for labels."""


def read_target_column(table: FileTable, name: str, task: TaskName | None) -> TargetColumn:
    """Return the column `name` as the target of `task`, which is inferred if it is None."""
    if task is None:
        task = _get_declared_task(table, name)
    if task == "classification":
        return TargetColumn(read_labels(table, name))
    advice = "correct it, name it with --missing, or give --task classification"
    with columns.replace_parse_advice(advice):
        if task == "regression":
            number_format: Column | None = columns.infer_number_format(table, name)
        else:
            number_format = _infer_measurement_format(table, name)
        if number_format is not None:
            return TargetColumn(columns.read_numbers(table, name, number_format), number_format)
    labels = read_labels(table, name)
    present_labels = [label for label in labels if label is not None]
    class_count = len(set(present_labels))
    if class_count > max(MAX_UNIQUE_LABELS, len(present_labels) / 2):
        raise FileError(
            table.path,
            f"column {name!r} has {class_count:,} values in {len(present_labels):,} rows, "
            "so it holds neither classes nor numbers",
        )
    return TargetColumn(labels)


def is_measurement(numbers: Floats, *, looks_like_code: bool = False) -> bool:
    """Return whether `numbers` are measurements: more than two values, and no grades or codes.

    `looks_like_code` says that something besides the values, such as a name, suggests labels.

    >>> is_measurement(np.arange(300) % 6), is_measurement(np.arange(300) % 121)
    (False, True)
    """
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if len(values) <= 2:
        return False
    is_repeated = 2 * len(values) <= counts.sum()
    is_coded = (looks_like_code and is_repeated) or _are_codes(values, counts)
    return not (is_coded or _are_grades(values, counts))


def _are_grades(values: Floats, counts: Indices) -> bool:
    """Return whether the sorted distinct `values` are a short scale that does not tail off."""
    is_short = len(values) <= MAX_GRADE_COUNT and not (values % 0.5).any()
    is_small = np.isin(values, range(MAX_GRADE + 1)).all()
    has_tail = len(values) >= MIN_COUNT_VALUES and counts[-1] < MAX_TAIL_FRACTION * counts.sum()
    is_count = is_small and has_tail and (values[0] == 0 or not is_short)
    return bool((is_short or is_small) and not is_count)


def _are_codes(values: Floats, counts: Indices) -> bool:
    """Return whether the sorted distinct `values` are frequent, of one width and not round."""
    if values[0] < MIN_CODE or (values % 1).any() or counts.min() < MIN_ROWS_PER_CODE:
        return False
    has_one_width = len(str(int(values[0]))) == len(str(int(values[-1])))
    return has_one_width and bool((values % 5).any())


def _get_declared_task(table: FileTable, name: str) -> TaskName | None:
    """Return the task that the stated kind or the dtype of column `name` implies, if any."""
    kind = table.overrides.column_types.get(name)
    if kind == NumberColumn.kind:
        return "regression"
    is_categorical = kind == CategoryColumn.kind or table.get_dtype(name).is_categorical
    return "classification" if is_categorical else None


def _infer_measurement_format(table: FileTable, name: str) -> Column | None:
    """Return the number format of column `name` if it holds measurements, and otherwise None."""
    texts = table.get_text(name).drop_nulls()
    last_word = separate_words(name).rpartition(" ")[-1]
    looks_like_code = bool(last_word in CODE_WORDS or texts.str.contains(LEADING_ZERO).any())
    try:
        column = columns.infer_column(table, name)
    except FileError:
        # A word among measurements is an error, but among grades or codes it is one more class.
        numbers = texts.cast(float, strict=False).drop_nulls().to_numpy()
        if 2 * len(numbers) > len(texts):
            if is_measurement(numbers, looks_like_code=looks_like_code):
                raise
        elif texts.n_unique() > MAX_UNIQUE_LABELS:
            raise
        return None
    if not isinstance(column, NumberColumn):
        return None
    number_format = replace(column, rank_thresholds=())
    numbers = columns.read_numbers(table, name, number_format)
    return number_format if is_measurement(numbers, looks_like_code=looks_like_code) else None
