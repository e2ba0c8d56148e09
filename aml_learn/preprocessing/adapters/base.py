"""The interface through which preprocessing reads a table of any library.

Numeric columns are read as one block, since a call per column would dominate a small prediction.
Any other column is factorized, so that Python code runs once per distinct value.
"""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import StrEnum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices
from aml_learn.preprocessing.names import format_list, normalize_name
from aml_learn.preprocessing.overrides import SchemaOverrides
from aml_learn.preprocessing.parsers.values import BOOLEAN_TYPES

if TYPE_CHECKING:
    from aml_learn.preprocessing.parsers.conversion import TextSeries

MAX_DENSE_VALUES = 2**29
"""A table is held as dense float64, so this is 4 GiB."""
SCALAR_DESCRIPTION = "single value"
"""What an error message expects of a value whose column has no type yet."""
MAX_PRINTED_STRAY_VALUES = 100
AMBIGUITY_PROBLEM = "can be read in more than one way"


class SourceDType(StrEnum):
    """The type that a table declares for a column."""

    FLOAT = auto()
    INTEGER = auto()
    BOOLEAN = auto()
    DATETIME = auto()
    DURATION = auto()
    CATEGORICAL = auto()
    ORDERED_CATEGORICAL = auto()
    UNTYPED_TEXT = auto()
    """The text of a file whose format has no types."""
    OTHER = auto()
    """Strings, Python objects and everything else."""

    @classmethod
    def from_numpy_kind(cls, kind: str) -> SourceDType:
        """Return the member for a NumPy `dtype.kind`."""
        return _NUMPY_KINDS.get(kind, cls.OTHER)

    @property
    def is_numeric(self) -> bool:
        """Whether `RawTable.get_numeric_block` reads this type."""
        return self in NUMERIC_DTYPES

    @property
    def is_categorical(self) -> bool:
        """Whether the values are declared categories, ordered or not."""
        return self in (SourceDType.CATEGORICAL, SourceDType.ORDERED_CATEGORICAL)


NUMERIC_DTYPES = frozenset({SourceDType.FLOAT, SourceDType.INTEGER, SourceDType.BOOLEAN})
_NUMPY_KINDS = {
    "f": SourceDType.FLOAT,
    "i": SourceDType.INTEGER,
    "u": SourceDType.INTEGER,
    "b": SourceDType.BOOLEAN,
    "M": SourceDType.DATETIME,
    "m": SourceDType.DURATION,
}


class FactorizedColumn(NamedTuple):
    """A column whose row i holds `values[inverse[i]]`. Only times are held in a NumPy array."""

    values: Sequence[Any] | NDArray[Any]
    inverse: Indices

    @property
    def counts(self) -> list[int]:
        """The number of rows that hold each of `values`."""
        return self.count_copies(None)

    def count_copies(self, copy_counts: Indices | None) -> list[int]:
        """Return `counts`, with row i counted `copy_counts[i]` times, or once if that is None."""
        totals = np.bincount(self.inverse, copy_counts, minlength=len(self.values))
        return list(totals.astype(np.intp).tolist())

    def find_first_row(self, value_index: int) -> int:
        """Return the index of the first row that holds `values[value_index]`."""
        return int((self.inverse == value_index).argmax())


def factorize(values: list[Any] | NDArray[Any]) -> FactorizedColumn:
    """Factorize a list in order of first occurrence.

    An array, and a list whose values cannot be merged safely, keep one value per row.
    """
    if isinstance(values, list) and len(values) > 1:
        try:
            indices = {value: index for index, value in enumerate(dict.fromkeys(values))}
        except TypeError:  # The parser reports an unhashable value, with its column and row.
            return FactorizedColumn(values, np.arange(len(values)))
        if not (indices.keys() & {0, 1} and _mixes_booleans_and_numbers(values)):
            inverse = np.fromiter(map(indices.__getitem__, values), np.intp, len(values))
            return FactorizedColumn(list(indices), inverse)
    return FactorizedColumn(values, np.arange(len(values)))


def _mixes_booleans_and_numbers(values: list[Any]) -> bool:
    """Return whether a dict could merge True with 1, which are different categories."""
    types = set(map(type, values)) - {str, type(None)}
    return len(types) > 1 and not types.isdisjoint(BOOLEAN_TYPES)


class RawTable(ABC):
    """A table's raw values and declared types."""

    shape: tuple[int, ...]
    dtypes: list[SourceDType]
    names: list[Any] | None = None
    has_header = True
    """False if a file reader generated `names` from the positions of the columns."""
    index_columns: Collection[str] = ()
    """The columns in which pandas stored a frame's index."""
    sparse_matrix: Any = None
    """The CSR matrix that holds the table, if there is one."""
    nullifies_markers = False
    """Whether the table's library reads the texts NA and None as missing by default."""
    overrides = SchemaOverrides()
    copy_counts: Indices | None = None
    """How many rows each row counts as when type inference measures the frequency of a value."""

    @abstractmethod
    def get_numeric_block(self, indices: list[int]) -> Floats:
        """Return numeric columns, shape (n_rows, len(indices)), with NaN for missing values.

        The result may share the caller's memory.
        """

    @abstractmethod
    def get_column(self, index: int) -> FactorizedColumn:
        """Return the exact values of a column of any type."""

    @abstractmethod
    def take_rows(self, rows: Indices) -> Any:
        """Return `rows` as an object that `adapt_input` reads as it reads this table."""

    def get_category_order(self, index: int) -> list[Any]:
        """Return the declared categories of an ordered categorical column, ascending."""
        raise TypeError(f"column {index} is not an ordered categorical")

    def get_text_series(self, index: int) -> TextSeries | None:
        """Return a column of strings if polars can convert it faster than the parsers."""
        return None

    def with_overrides(self, overrides: SchemaOverrides) -> Self:
        """Return a shallow copy that has `overrides`."""
        table = copy.copy(self)
        table.overrides = overrides
        return table

    def list_column_names(self) -> list[str]:
        """Return the name of each column as text: x0, x1 and so on if the table has no names."""
        return list(map(str, self.names or (f"x{index}" for index in range(self.shape[1]))))

    def with_copy_counts(self, copy_counts: Indices | None) -> Self:
        """Return a shallow copy that has `copy_counts`."""
        table = copy.copy(self)
        table.copy_counts = copy_counts
        return table

    def find_columns(self, names: Iterable[str]) -> list[int | None]:
        """Return the index of each of `names`, or None where it is absent.

        A name with no exact match may match after `normalize_name`, if exactly one column does so
        and no other name matches that column exactly.
        """
        names = list(names)
        exact = {str(name): index for index, name in enumerate(self.names or ())}
        normalized: dict[str, int | None] = {}
        if not exact.keys() >= set(names):
            for name in exact.keys() - names:
                key = normalize_name(name)
                normalized[key] = None if key in normalized else exact[name]
        return [
            exact[name] if name in exact else normalized.get(normalize_name(name)) for name in names
        ]

    def map_values[T](
        self, column: FactorizedColumn, function: Callable[[Any], T], name: str, expected: str
    ) -> list[T]:
        """Apply `function` to each of `column.values`; a ValueError becomes a parse error."""
        results: list[T] = []
        try:
            results.extend(map(function, column.values))
        except ValueError:
            row = column.find_first_row(len(results))
            raise self.make_parse_error(name, expected, row, column.values[len(results)]) from None
        return results

    def make_parse_error(
        self, name: str, expected: str, row: int, value: Any, problem: str = ""
    ) -> ValueError:
        """Return the error for a `value` in column `name` that is not the `expected` noun."""
        message = (
            f"column {name!r} needs a {expected} in each row, "
            f"but row {row} (from 0) has {value!r:.60}"
        )
        return ValueError(f"{message}, which {problem}" if problem else message)

    def make_stray_values_error(
        self, name: str, kind: str, expected: str, row: int, values: Sequence[Any]
    ) -> ValueError:
        """Return the error for a training column that is of `kind` except for `values`.

        The first of them is in `row`.
        """
        return ValueError(
            f"column {name!r} has a {expected} in most rows, but also "
            f"{format_stray_values(values)}, first in row {row} (from 0); correct them, or set "
            f"column_types={ {name: kind}!r} to read them as missing, or 'category' or 'ignored'"
        )

    def make_ambiguity_error(
        self, name: str, expected: str, row: int, value: Any, override: str, choices: Iterable[str]
    ) -> ValueError:
        """Return the error for a `value` that setting `override` to one of `choices` resolves."""
        return self.make_parse_error(name, expected, row, value, AMBIGUITY_PROBLEM)

    def make_absent_columns_error(
        self, absent_names: list[str], expected_names: list[str]
    ) -> ValueError:
        """Return the error for a table that lacks some of a model's columns, `expected_names`."""
        return ValueError(
            f"X lacks columns that the model was fitted on: {format_list(absent_names)}"
        )

    def make_column_count_error(self, expected_count: int, estimator_name: str) -> ValueError:
        """Return the error for a table that is matched by position and has another width."""
        return ValueError(
            f"X has {self.shape[1]} features, but {estimator_name} is expecting "
            f"{expected_count} features as input"
        )


def format_stray_values(values: Iterable[Any]) -> str:
    """Return the abbreviated reprs of up to MAX_PRINTED_STRAY_VALUES of `values`."""
    return format_list((f"{value!r:.60}" for value in values), MAX_PRINTED_STRAY_VALUES, str)


def check_shape(shape: tuple[int, ...], names: Sequence[Any] = (), is_dense: bool = True) -> None:
    """Raise ValueError unless `shape` is a table's or images', and `names` are distinct."""
    if not 2 <= len(shape) <= 4:
        raise ValueError(
            f"X must be a table (rows, columns) or images (n, height, width[, channels]), but has "
            f"shape {shape}. Reshape your data with X.reshape(-1, 1) if it is one column, or "
            f"X.reshape(1, -1) if it is one row."
        )
    if 0 in shape:
        axis = "feature" if shape[0] else "sample"
        raise ValueError(f"X has 0 {axis}(s) (shape={shape}) while a minimum of 1 is required.")
    if is_dense and len(shape) == 2 and shape[0] * shape[1] > MAX_DENSE_VALUES:
        raise ValueError(
            f"X has {shape[0]:,} × {shape[1]:,} values; the limit is {MAX_DENSE_VALUES:,}"
        )
    if len(set(map(str, names))) < len(names):
        name_counts = Counter(map(str, names))
        raise ValueError(f"two columns are named {name_counts.most_common(1)[0][0]!r}")
