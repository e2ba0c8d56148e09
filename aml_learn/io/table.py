"""A table that was read from a file. Its errors name the file, the line and the command's flags."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from aml_learn.arrays import Indices
from aml_learn.exceptions import FileError, UnparsableValueError
from aml_learn.io.limits import check_table_size
from aml_learn.preprocessing import SourceDType, format_list, suggest_name
from aml_learn.preprocessing.adapters.base import (
    AMBIGUITY_PROBLEM,
    SCALAR_DESCRIPTION,
    format_stray_values,
)
from aml_learn.preprocessing.adapters.polars_frames import PolarsTable
from aml_learn.preprocessing.names import POSITIONAL_PREFIX, get_numbering_prefix

MAX_NAMES_IN_MESSAGE = 30
OVERRIDE_FLAGS = {"decimal_mark": "--decimal", "date_order": "--date-order"}


class FileTable(PolarsTable):
    """A file's raw values and declared types. A schema accepts it as X.

    `line_numbers` has the line on which each row starts. Without it, rows are counted from 1.
    """

    def __init__(
        self, path: Path, frame: pl.DataFrame, line_numbers: ArrayLike | None = None
    ) -> None:
        if not frame.height:
            raise FileError(path, "the table has no rows")
        check_table_size(path, *frame.shape)
        for name in frame.columns:
            if name == "*" or (name.startswith("^") and name.endswith("$")):
                raise FileError(path, f"rename column {name!r}: polars takes it for a pattern")
        super().__init__(frame)
        self.path = path
        self.separator: str | None = None
        """The separator of a delimited file."""
        self.notes: list[str] = []
        """What the reader skipped or chose, for the user."""
        self.location_unit = "row" if line_numbers is None else "line"
        self.line_numbers = (
            np.arange(1, frame.height + 1) if line_numbers is None else np.asarray(line_numbers)
        )

    def take_rows(self, rows: Indices) -> Self:
        """Return `rows` as a table that keeps their line numbers."""
        table = super().take_rows(rows)
        table.line_numbers = self.line_numbers[rows]
        return table

    def drop_columns(self, *names: str | None) -> Self:
        """Return the table without the columns `names`. None is skipped."""
        return self.select_columns([name for name in self.names if name not in names])

    def get_dtype(self, name: str) -> SourceDType:
        """Return the declared type of the column `name`."""
        return self.dtypes[self.frame.get_column_index(name)]

    def get_text(self, name: str) -> pl.Series:
        """Return the column `name`, of any scalar type, as strings."""
        column = self.frame[name]
        try:
            return column.dt.to_string() if column.dtype.is_temporal() else column.cast(pl.String)
        except pl.exceptions.PolarsError as error:
            problem = f"column {name!r} holds {column.dtype}, which cannot be read as text"
            raise FileError(self.path, problem) from error

    def find_names(self, names: Iterable[str]) -> list[str | None]:
        """Return each of `names` as this file spells it, or None where it is absent."""
        return [None if index is None else self.names[index] for index in self.find_columns(names)]

    def resolve_column(self, name_or_position: str) -> str:
        """Return the name of the column that a user gave by name, or by position from 1."""
        if (name := self.find_names([name_or_position])[0]) is not None:
            return name
        if name_or_position.isdecimal() and 1 <= int(name_or_position) <= self.shape[1]:
            return self.frame.columns[int(name_or_position) - 1]
        suggestion = suggest_name(name_or_position, self.names) if self.has_header else ""
        advice = suggestion or self.describe_columns()
        raise FileError(self.path, f"no column {name_or_position!r}; {advice}")

    def describe_columns(self) -> str:
        """Return a clause that tells the user which columns can be named."""
        if self.has_header:
            return f"the columns are {format_list(self.names, MAX_NAMES_IN_MESSAGE)}"
        return f"the file seems to have no header, so give a number from 1 to {self.shape[1]}"

    def format_location(self, row: int) -> str:
        """Return where the row with index `row` is in the file, such as "line 7"."""
        return f"{self.location_unit} {self.line_numbers[row]}"

    def make_value_error(self, name: str, row: int, value: Any, problem: str) -> FileError:
        """Return an error that locates `value` and states its `problem`."""
        return FileError(self.path, f"{self._describe_value(name, row, value)} {problem}")

    def make_parse_error(
        self, name: str, expected: str, row: int, value: Any, problem: str = ""
    ) -> FileError:
        """Return the error for a `value` that is not the `expected` noun, or has `problem`."""
        if problem:
            return self.make_value_error(name, row, value, problem)
        advice = "correct it, name it with --missing, or fit with --category"
        if expected == SCALAR_DESCRIPTION:
            advice = "drop the column with --ignore"
        problem = f"{self._describe_value(name, row, value)} is not a {expected}"
        return UnparsableValueError(self.path, problem, advice)

    def make_stray_values_error(
        self, name: str, kind: str, expected: str, row: int, values: Sequence[Any]
    ) -> FileError:
        """Return the error that lists the `values` of a column that are not of its `kind`."""
        problem = f"{self._describe_value(name, row, values[0])} is not a {expected}"
        if len(values) > 1:
            problem += f", nor is {format_stray_values(values[1:])}"
        advice = (
            f"correct it, name it with --missing, or fit with --category, or with --type "
            f"{f'{name}={kind}'!r} to read every such value as missing"
        )
        return UnparsableValueError(self.path, problem, advice)

    def make_ambiguity_error(
        self, name: str, expected: str, row: int, value: Any, override: str, choices: Iterable[str]
    ) -> FileError:
        """Return the error for an ambiguous `value`, with the flags that resolve it."""
        flags = " or ".join(f"{OVERRIDE_FLAGS[override]} {choice}" for choice in choices)
        return self.make_value_error(name, row, value, f"{AMBIGUITY_PROBLEM}; add {flags}")

    def make_absent_columns_error(
        self, absent_names: list[str], expected_names: list[str]
    ) -> FileError:
        """Return the error for absent columns, with the likely cause."""
        if get_numbering_prefix(expected_names) == POSITIONAL_PREFIX:
            advice = "the model's file had no header, so remove this one or add --no-header"
        elif not self.has_header:
            advice = "columns are matched by name, so the file needs a header"
        else:
            unmatched_names = set(self.names).difference(self.find_names(expected_names))
            advice = suggest_name(absent_names[0], unmatched_names)
        noun = "columns" if len(absent_names) > 1 else "column"
        problem = f"the model needs the {noun} {format_list(absent_names)}"
        return FileError(self.path, f"{problem}; {advice}" if advice else problem)

    def make_column_count_error(self, expected_count: int, estimator_name: str) -> FileError:
        """Return the error for a file that is matched by position and has another width."""
        problem = f"{self.shape[1]} columns, but the model takes {expected_count} by position"
        return FileError(self.path, f"{problem}, besides the labels")

    def _describe_value(self, name: str, row: int, value: Any) -> str:
        """Return the location of `value`, and its abbreviated repr."""
        return f"{self.format_location(row)}, column {name!r}: {value!r:.60}"
