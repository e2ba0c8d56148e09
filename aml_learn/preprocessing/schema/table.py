"""The `Schema` interface, and the schema that assembles columns into an `EncodedTable`."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from aml_learn.arrays import Floats, Ints, Mask
from aml_learn.exceptions import UnseenWarning
from aml_learn.preprocessing.adapters import RawTable, SourceDType, adapt_input
from aml_learn.preprocessing.adapters.arrays import select_columns
from aml_learn.preprocessing.adapters.base import NUMERIC_DTYPES
from aml_learn.preprocessing.calendar import (
    CALENDAR_FIELDS,
    CalendarFeature,
    compute_calendar_values,
    select_calendar_fields,
)
from aml_learn.preprocessing.column_types import Column
from aml_learn.preprocessing.encoded import EncodedData, EncodedTable, get_empty_matrix
from aml_learn.preprocessing.names import format_list
from aml_learn.preprocessing.schema import matching
from aml_learn.preprocessing.type_inference import RequiredValues, infer_columns
from aml_learn.user_warnings import warn_user

TRANSPOSE_CHUNK_ROWS = 2000

type _ColumnEncoder = Callable[[int], Any]
"""Returns the encoded values of the schema's column with a given index."""


class Schema(ABC):
    """How X is encoded: fitted once, saved with the model, and only applied afterward."""

    columns: tuple[Column, ...]
    """The columns of the training table, in order. Empty for images."""
    has_names: bool
    """Whether the column names came with the table. If so, later frames are matched by them."""

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        """Height, width and channel count, or None for a table."""
        return None

    @property
    @abstractmethod
    def input_count(self) -> int:
        """The number of columns, or of values in an image."""

    @property
    def column_names(self) -> list[str]:
        """The name of each of `columns`."""
        return [column.name for column in self.columns]

    @property
    def dropped_columns(self) -> dict[str, str]:
        """The `kind` of each column that the model does not use, by name."""
        return {column.name: column.kind for column in self.columns if not column.is_used}

    @abstractmethod
    def transform(self, X: Any, estimator_name: str = "the model") -> EncodedData:
        """Encode X, which must have the training data's form. Errors name `estimator_name`."""

    @abstractmethod
    def require_table(self, operation: str = "this operation") -> TableSchema:
        """Return the schema of a table, or raise a ValueError that names `operation`."""

    def drop_names(self) -> Self:
        """Return a schema that matches all input by position."""
        return self


class SparseFeature(NamedTuple):
    """The origin of a column of `EncodedTable.sparse_features`."""

    column_index: int
    word: str | None
    """One of the `term_names`, if the column is a text."""


@dataclass(frozen=True)
class TableSchema(Schema):
    """The columns of the training table."""

    columns: tuple[Column, ...]
    has_names: bool
    calendar_features: tuple[CalendarFeature, ...] = ()
    """The last columns of `EncodedTable.numeric`, which are derived from dates."""

    @classmethod
    def fit(cls, table: RawTable, required_values: RequiredValues) -> tuple[Self, EncodedTable]:
        """Return the schema of the training `table`, and its encoding."""
        inferred = infer_columns(table, required_values)
        schema = cls(tuple(column for column, _ in inferred), has_names=table.names is not None)
        precomputed = {i: values for i, (_, values) in enumerate(inferred) if values is not None}
        return schema, schema._encode_table(table, range(len(inferred)), precomputed)

    @property
    def input_count(self) -> int:
        """The number of columns."""
        return len(self.columns)

    @cached_property
    def column_names(self) -> list[str]:
        """The name of each of `columns`."""
        return super().column_names

    @cached_property
    def numeric_indices(self) -> list[int]:
        """The index in `columns` of each column of `EncodedTable.numeric`. A date's can repeat."""
        return self._ordered_indices + [feature.column_index for feature in self.calendar_features]

    @cached_property
    def numeric_fields(self) -> list[str | None]:
        """For each of `numeric_indices`, its calendar field, or None for the value itself."""
        fields = (feature.field for feature in self.calendar_features)
        return [*[None] * len(self._ordered_indices), *fields]

    @cached_property
    def is_continuous(self) -> Mask:
        """For each of `numeric_indices`, whether it is the value of a continuous column."""
        pairs = zip(self.numeric_indices, self.numeric_fields, strict=True)
        return np.array([self.columns[i].is_continuous and not field for i, field in pairs], bool)

    @cached_property
    def _ordered_indices(self) -> list[int]:
        """The indices of the dense ordered columns."""
        return self._select_indices(lambda column: column.is_ordered and not column.is_sparse)

    @cached_property
    def categorical_indices(self) -> list[int]:
        """The index in `columns` of each column of `EncodedTable.codes`."""
        return self._select_indices(lambda column: column.is_nominal)

    @cached_property
    def sparse_features(self) -> list[SparseFeature]:
        """The origin of each column of `EncodedTable.sparse_features`: words, then numbers."""
        words = [
            SparseFeature(index, word)
            for index in self._text_indices
            for word in self.columns[index].term_names
        ]
        return words + [SparseFeature(index, None) for index in self._sparse_indices]

    @cached_property
    def _text_indices(self) -> list[int]:
        """The indices of the columns that have a vocabulary."""
        return self._select_indices(lambda column: bool(column.term_names))

    @cached_property
    def _sparse_indices(self) -> list[int]:
        """The indices of the columns of sparse numbers."""
        return self._select_indices(lambda column: column.is_sparse)

    @cached_property
    def _passthrough_dtypes(self) -> list[frozenset[SourceDType]]:
        """The `passthrough_dtypes` of each of `_ordered_indices`."""
        return [self.columns[index].passthrough_dtypes for index in self._ordered_indices]

    @cached_property
    def _shared_dtypes(self) -> frozenset[SourceDType]:
        """The dtypes that are in all of `_passthrough_dtypes`."""
        return frozenset(SourceDType).intersection(*self._passthrough_dtypes)

    def _select_indices(self, predicate: Callable[[Column], bool]) -> list[int]:
        """Return the indices of the columns that satisfy `predicate`."""
        return [index for index, column in enumerate(self.columns) if predicate(column)]

    def require_table(self, operation: str = "this operation") -> Self:
        """Return this schema."""
        return self

    def drop_names(self) -> Self:
        """Return a schema that matches all input by position."""
        return replace(self, has_names=False)

    def add_calendar_features(
        self, table: EncodedTable, excluded_names: Collection[str]
    ) -> tuple[Self, EncodedTable]:
        """Return the schema and the training `table` with the features that its dates allow."""
        features = tuple(
            CalendarFeature(index, field)
            for index, values in zip(self._ordered_indices, table.numeric.T, strict=True)
            if self.columns[index].has_calendar and self.columns[index].name not in excluded_names
            for field in select_calendar_fields(values)
        )
        schema = replace(self, calendar_features=features)
        return schema, replace(table, numeric=schema._append_calendar_values(table.numeric))

    @property
    def seasonal_dates(self) -> tuple[int, ...]:
        """The indices in `EncodedTable.numeric` of the dates that have calendar features."""
        columns = {feature.column_index for feature in self.calendar_features}
        return tuple(sorted(map(self._ordered_indices.index, columns)))

    def get_numeric_name(self, feature: int) -> str:
        """Return the name of a column of `EncodedTable.numeric`, such as "month of start"."""
        name, field = self.columns[self.numeric_indices[feature]].name, self.numeric_fields[feature]
        return f"{field} of {name}" if field else name

    def validate(self) -> None:
        """Raise ValueError unless `fit` could have given these columns. Used on loaded files."""
        if not self.columns or len(set(self.column_names)) < len(self.columns):
            raise ValueError("the columns are absent, or share a name")
        for column in self.columns:
            column.validate()
        date_indices = self._select_indices(lambda column: column.has_calendar)
        for index, field in self.calendar_features:
            if index not in date_indices or field not in CALENDAR_FIELDS:
                raise ValueError(f"column {index} has no calendar feature {field!r:.40}")

    def is_matched_by_name(self, table: RawTable) -> bool:
        """Return whether `match_columns` looks the columns up by name in `table`."""
        return self.has_names and matching.is_matched_by_name(self.column_names, table)

    def match_columns(self, table: RawTable, estimator_name: str = "the model") -> list[Any]:
        """Return the index in `table` of each of `columns`, or None for an absent dropped one."""
        if table.names != self.column_names:
            if self.is_matched_by_name(table):
                return matching.match_by_name(self.columns, table)
            if self.has_names and not table.has_header:
                return matching.match_without_header(self.columns, table, estimator_name)
        return matching.match_by_position(self.columns, table, estimator_name)

    def resolve_formats(self, table: RawTable, indices: Sequence[int]) -> TableSchema:
        """Return the schema that encodes `table`. A schema that saved no formats overrides this."""
        return self

    def transform(self, X: Any, estimator_name: str = "the model") -> EncodedTable:
        """Encode the table X. Gives one `UnseenWarning` if it has unseen categories."""
        table = adapt_input(X)
        if not isinstance(table, RawTable):
            raise ValueError(
                f"X has shape {table.shape}, but {estimator_name} was fitted on a table"
            )
        indices = self.match_columns(table, estimator_name)
        return self.resolve_formats(table, indices)._encode_table(table, indices, {})

    def _encode_table(
        self, table: RawTable, indices: Sequence[int], precomputed: Mapping[int, Any]
    ) -> EncodedTable:
        """Encode `columns[i]` from column `indices[i]` of `table`, unless `precomputed` has it."""
        unseen_counts: Counter[str] = Counter()

        def encode_column(index: int) -> Any:
            if index in precomputed:
                return precomputed[index]
            return self.columns[index].encode(table, indices[index], unseen_counts)

        numeric = self._append_calendar_values(self._encode_numeric(table, indices, encode_column))
        codes = _stack_codes(list(map(encode_column, self.categorical_indices)), table.shape[0])
        if unseen_counts:
            _warn_unseen(unseen_counts)
        category_counts = tuple(len(self.columns[i].categories) for i in self.categorical_indices)
        sparse_features = self._encode_sparse(table, indices, encode_column)
        return EncodedTable(numeric, codes, category_counts, sparse_features)

    def _encode_numeric(
        self, table: RawTable, indices: Sequence[int], encode_column: _ColumnEncoder
    ) -> Floats:
        """Return the ordered columns' values. Those that need only a cast are read as one block."""
        row_count, source_indices = table.shape[0], [indices[i] for i in self._ordered_indices]
        has_markers = bool(table.overrides.missing_markers)
        if source_indices and not has_markers and self._shared_dtypes.issuperset(table.dtypes):
            return table.get_numeric_block(source_indices)
        passthrough = {
            feature: source_index
            for feature, source_index in enumerate(source_indices)
            if table.dtypes[source_index] in self._passthrough_dtypes[feature] and not has_markers
        }
        if passthrough and len(passthrough) == len(source_indices):
            return table.get_numeric_block(source_indices)
        numeric = np.empty((row_count, len(source_indices)), order="F")
        if passthrough:
            numeric[:, list(passthrough)] = table.get_numeric_block(list(passthrough.values()))
        for feature, index in enumerate(self._ordered_indices):
            if feature not in passthrough:
                numeric[:, feature] = encode_column(index)
        return numeric

    def _append_calendar_values(self, numeric: Floats) -> Floats:
        """Return the ordered columns' values `numeric`, followed by `calendar_features`."""
        derived = [
            compute_calendar_values(field, numeric[:, self._ordered_indices.index(index)])
            for index, field in self.calendar_features
        ]
        return np.column_stack([numeric, *derived]) if derived else numeric

    def _encode_sparse(
        self, table: RawTable, indices: Sequence[int], encode_column: _ColumnEncoder
    ) -> sparse.csr_array:
        """Return `EncodedTable.sparse_features`."""
        blocks = list(map(encode_column, self._text_indices))
        if source_indices := [indices[index] for index in self._sparse_indices]:
            if table.sparse_matrix is not None:
                numbers = select_columns(table.sparse_matrix, source_indices)
            elif NUMERIC_DTYPES.issuperset(table.dtypes):
                numbers = table.get_numeric_block(source_indices)
            else:
                numbers = np.transpose(list(map(encode_column, self._sparse_indices)))
            block = sparse.csr_array(numbers, dtype=np.float64, copy=True)
            block.sum_duplicates()
            block.eliminate_zeros()
            blocks.append(block)
        if len(blocks) > 1:
            return sparse.hstack(blocks, format="csr")
        return blocks[0] if blocks else get_empty_matrix(table.shape[0])


def _stack_codes(columns: list[Ints], row_count: int) -> Ints:
    """Stack `columns` in C order. Writing whole columns would miss the cache at every value."""
    codes = np.empty((row_count, len(columns)), np.int32)
    if columns:
        for start in range(0, row_count, TRANSPOSE_CHUNK_ROWS):
            rows = slice(start, start + TRANSPOSE_CHUNK_ROWS)
            codes[rows] = np.array([column[rows] for column in columns]).T
    return codes


def _warn_unseen(unseen_counts: Counter[str]) -> None:
    """Give one warning, attributed to the user's call, with the count in each column."""
    counts = (f"{count:,} in {name!r}" for name, count in unseen_counts.items())
    message = f"values that did not occur in training: {format_list(counts, format_item=str)}"
    warn_user(message, UnseenWarning)
