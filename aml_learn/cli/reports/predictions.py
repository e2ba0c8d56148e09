"""The output of `aml predict`, escaped so that no spreadsheet or terminal interprets its text."""

import re
import sys
from collections.abc import Sequence

import polars as pl

from aml_learn.arrays import Floats, Mask
from aml_learn.cli.inputs.files import FileData
from aml_learn.cli.output import CONTROL_CHARACTER, escape_control_characters
from aml_learn.exceptions import FileError
from aml_learn.io import FileTable
from aml_learn.tasks import Task

FORMULA_PREFIX = re.compile(r"\s*[-+=@]")
SAFE_SIGNED_VALUE = re.compile(r"[-+=@]+|[-+][\w.,%]*|[-+][\d.]+[eE][-+]\d+")
"""A sign before one word or number, as in -1 or +ve, calls no function and is a common label."""
ROWS_PER_WRITE = 50_000


def copy_columns(data: FileData, keep: Sequence[str]) -> list[pl.Series]:
    """Return a table's columns `keep` as text, or the file names of images."""
    if isinstance(data, FileTable):
        return [data.get_text(name) for name in dict.fromkeys(map(data.resolve_column, keep))]
    if keep:
        raise FileError(data.path, "--keep needs a table with columns")
    return [pl.Series("file", data.file_names)] if data.file_names else []


def build_prediction_column(task: Task, scores: Floats, as_json: bool) -> pl.Series:
    """Return each row's predicted label or value, from `scores` of shape (n_rows, n_outputs)."""
    if not task.is_classification:
        return pl.Series("prediction", task.predict_targets(scores))
    labels = task.classes.tolist()
    if not as_json:
        labels = list(map(str, labels))  # In CSV, polars would write True as true.
    return pl.Series("prediction", labels).gather(task.predict_encoded(scores))


def build_interval_columns(bounds: Floats) -> list[pl.Series]:
    """Return the two columns of `bounds`, of shape (n_rows, 2)."""
    lower, upper = bounds.T
    return [pl.Series("lower", lower), pl.Series("upper", upper)]


def build_set_columns(task: Task, sets: Mask) -> list[pl.Series]:
    """Return the size of each of `sets`, (n_rows, n_classes), and a column for each class."""
    names = (f"in_set({label})" for label in task.classes.tolist())
    return [pl.Series("set_size", sets.sum(axis=1)), *map(pl.Series, names, sets.T, strict=True)]


def build_probability_columns(task: Task, scores: Floats) -> list[pl.Series]:
    """Return a column of probabilities for each class, from `scores`."""
    probabilities = task.apply_inverse_link(scores)
    return [
        pl.Series(f"p({label})", probabilities[:, index])
        for index, label in enumerate(task.classes.tolist())
    ]


def write_csv(columns: list[pl.Series]) -> None:
    """Write `columns` to stdout as CSV, with their names and text values escaped."""
    frame = pl.DataFrame(columns)
    header = pl.DataFrame([list(map(escape_csv_value, frame.columns))], orient="row")
    sys.stdout.write(header.write_csv(include_header=False))
    for chunk in frame.iter_slices(ROWS_PER_WRITE):
        escaped = pl.DataFrame([_escape_column(column) for column in chunk])
        sys.stdout.write(escaped.write_csv(include_header=False))


def write_json(columns: list[pl.Series]) -> None:
    """Write `columns`, which are not empty, to stdout as a JSON array with an object per row."""
    prefix = "["
    for chunk in pl.DataFrame(columns).iter_slices(ROWS_PER_WRITE):
        objects = chunk.write_json().removeprefix("[").removesuffix("]")
        escaped = CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", objects)
        sys.stdout.write(prefix + escaped)
        prefix = ","
    sys.stdout.write("]\n")


def escape_csv_value(text: str) -> str:
    """Return `text` with a quote before a formula, and control characters escaped.

    Tabs and newlines are kept, since CSV quotes them.

    >>> escape_csv_value("=1+1"), escape_csv_value("-1"), escape_csv_value("<=50K")
    ("'=1+1", '-1', '<=50K')
    """
    escaped = re.sub(r"[^\n\t]+", lambda match: escape_control_characters(match[0]), text)
    is_formula = FORMULA_PREFIX.match(text) and not SAFE_SIGNED_VALUE.fullmatch(text)
    return f"'{escaped}" if is_formula else escaped


def _escape_column(column: pl.Series) -> pl.Series:
    """Return `column` with `escape_csv_value` applied to each text value that may need it."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column
    is_unsafe = column.str.contains(f"^{FORMULA_PREFIX.pattern}|{CONTROL_CHARACTER.pattern}")
    unsafe_values = column.filter(is_unsafe).unique()
    return column.replace({text: escape_csv_value(text) for text in unsafe_values})
