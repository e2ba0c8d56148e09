"""Infer the type of every column of a training table from its dtype, values and name.

>>> from aml_learn.preprocessing import adapt_table
>>> inferred = infer_columns(adapt_table([["1,5 kg", "red", 7], [None, "blue", 7]]), {})
>>> [(column.kind, column.unit) for column, _ in inferred]
[('number', 'kg'), ('category', ''), ('constant', '')]
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.preprocessing.adapters import FactorizedColumn, RawTable, SourceDType
from aml_learn.preprocessing.column_types import (
    COLUMN_TYPES,
    ConstantColumn,
    DroppedColumn,
    EmptyColumn,
    IdentifierColumn,
    NumberColumn,
    ParsedColumn,
    list_parsed_types,
)
from aml_learn.preprocessing.encoded import MISSING
from aml_learn.preprocessing.parsers.numbers import EXACT_INTEGER_LIMIT
from aml_learn.preprocessing.type_inference.formats import (
    FormatCandidate,
    choose_conventions,
    encode_candidate,
    infer_format,
    infer_format_from_sample,
    parse_as_type,
)
from aml_learn.preprocessing.type_inference.identifiers import (
    has_identifier_name,
    is_numeric_identifier,
)
from aml_learn.preprocessing.type_inference.unordered import InferredColumn, infer_unordered_column

MAX_DENSIFIED_COLUMNS = 100
MAX_SPARSE_DENSITY = 0.25
"""A sparse matrix is made dense if it has at most that many columns, or at least this density."""

RequiredValues = Mapping[str, Collection[str]]
"""By name, the columns to keep even if constant, with the values to store even if infrequent."""


def infer_columns(table: RawTable, required_values: RequiredValues) -> list[InferredColumn]:
    """Return the inferred type of each column of `table`, in order."""
    return _TableInference(table, required_values).infer_all()


class _TableInference:
    """The state of inference over one table. Each step decides some of the pending columns."""

    def __init__(self, table: RawTable, required_values: RequiredValues) -> None:
        self.table = table
        self.overrides = table.overrides
        self.required_values = required_values
        self.names = table.list_column_names()
        self.stated_kinds = table.overrides.column_types
        self.parsed_types = list_parsed_types()
        self.declared_types = {
            dtype: column_type
            for column_type in self.parsed_types
            for dtype in column_type.source_dtypes
        }
        self.inferred: dict[int, InferredColumn] = {}
        self.candidates: dict[int, FormatCandidate] = {}
        self.has_single_input = False

    def infer_all(self) -> list[InferredColumn]:
        """Run every step, and return the result for each column."""
        self._drop_excluded_columns()
        self.has_single_input = len(self._list_pending()) == 1
        self._apply_stated_kinds()
        self._infer_sparse_columns()
        numeric_values = self._infer_regular_numeric_columns()
        for index in self._list_pending():
            self._infer_column(index, numeric_values.get(index))
        self._resolve_candidates()
        return [self.inferred[index] for index in range(len(self.names))]

    def _list_pending(self) -> list[int]:
        """Return the indices of the columns that have neither a type nor a candidate yet."""
        decided = self.inferred.keys() | self.candidates.keys()
        return [index for index in range(len(self.names)) if index not in decided]

    def _infer_sparse_columns(self) -> None:
        """Decide the columns of a sparse matrix that is too wide and too empty to be made dense."""
        matrix = self.table.sparse_matrix
        row_count, column_count = self.table.shape
        if matrix is None or column_count <= MAX_DENSIFIED_COLUMNS:
            return
        if matrix.nnz >= MAX_SPARSE_DENSITY * row_count * column_count:
            return
        nonzero_counts = np.bincount(matrix.indices[matrix.data != 0], minlength=column_count)
        with_missing = set(matrix.indices[np.isnan(matrix.data)].tolist())
        for index in self._list_pending():
            name = self.names[index]
            self.inferred[index] = InferredColumn(
                NumberColumn(name, has_missing=index in with_missing, is_sparse=True)
                if nonzero_counts[index] or name in self.required_values
                else ConstantColumn(name)
            )

    def _drop_excluded_columns(self) -> None:
        """Decide the columns whose stated kind is a dropped one, and those of a pandas index."""
        for index, name in enumerate(self.names):
            if name in self.stated_kinds:
                if issubclass(column_type := COLUMN_TYPES[self.stated_kinds[name]], DroppedColumn):
                    self.inferred[index] = InferredColumn(column_type(name))
            elif name in self.table.index_columns:
                self.inferred[index] = InferredColumn(IdentifierColumn(name))

    def _apply_stated_kinds(self) -> None:
        """Decide the other columns of a stated kind. Only their format is inferred."""
        for index in self._list_pending():
            if (name := self.names[index]) not in self.stated_kinds:
                continue
            column_type, raw = COLUMN_TYPES[self.stated_kinds[name]], self.table.get_column(index)
            if not issubclass(column_type, ParsedColumn):
                self._add_unordered(index, raw)
                continue
            candidate = parse_as_type(self.table, column_type, name, raw)
            if 0 < len(candidate.stray_indices) == len(raw.values) - candidate.results.count(None):
                value = raw.values[candidate.stray_indices[0]]
                raise ValueError(
                    f"column {name!r} cannot have the kind {column_type.kind!r}, since none of its "
                    f"values is a {column_type.kind}; the first is {value!r:.60}"
                )
            candidate.column = replace(candidate.column, coerces_invalid=True)
            self.candidates[index] = candidate

    def _infer_regular_numeric_columns(self) -> dict[int, Floats]:
        """Decide at once the numeric columns that need no check of their own.

        Returns the values of every pending numeric column, by index.
        """
        dtypes = self.table.dtypes
        indices = [index for index in self._list_pending() if dtypes[index].is_numeric]
        if not indices:
            return {}
        block = self.table.get_numeric_block(indices)
        numeric_values = dict(zip(indices, block.T, strict=True))
        if self.overrides.missing_markers:
            return numeric_values
        minimums, maximums = block.min(axis=0), block.max(axis=0)
        missing_mask = np.isnan(minimums)
        if missing_mask.any():
            minimums, maximums = np.fmin.reduce(block), np.fmax.reduce(block)
        regular_mask = (minimums < maximums) & (
            np.maximum(-minimums, maximums) < EXACT_INTEGER_LIMIT
        )
        flags = zip(indices, regular_mask.tolist(), missing_mask.tolist(), strict=True)
        for index, is_regular, has_missing in flags:
            name = self.names[index]
            if is_regular and not has_identifier_name(name):
                column = self.declared_types[dtypes[index]](name, has_missing=has_missing)
                self.inferred[index] = InferredColumn(column, numeric_values[index])
        return numeric_values

    def _infer_column(self, index: int, numeric_values: Floats | None) -> None:
        """Decide one column, or record its format candidate."""
        table, name, dtype = self.table, self.names[index], self.table.dtypes[index]
        if dtype.is_categorical:
            self._add_unordered(index, table.get_column(index))
            return
        has_large_integers = (
            dtype is SourceDType.INTEGER
            and numeric_values is not None
            and not NumberColumn.is_exact(numeric_values)
        )
        if dtype in self.declared_types and not has_large_integers:
            column = self.declared_types[dtype](
                name, missing_markers=self.overrides.missing_markers
            )
            if numeric_values is None:
                self._add_ordered(index, column, column.encode(table, index))
            else:
                self._add_ordered(index, column, column.mask_missing_numbers(table, numeric_values))
            return
        if dtype is SourceDType.UNTYPED_TEXT and (
            candidate := infer_format_from_sample(table, index, name, self.parsed_types)
        ):
            self.candidates[index] = candidate
            return
        raw = table.get_column(index)
        candidate = infer_format(table, index, name, raw, self.parsed_types)
        if candidate and not candidate.stray_indices:
            self.candidates[index] = candidate
            return
        self._add_unordered(index, raw)
        if candidate and not self._accepts_as_unordered(index):
            values = [raw.values[value_index] for value_index in candidate.stray_indices]
            column, row = candidate.column, raw.find_first_row(candidate.stray_indices[0])
            raise table.make_stray_values_error(
                name, column.kind, column.value_description, row, values
            )

    def _accepts_as_unordered(self, index: int) -> bool:
        """Return whether a column that failed to parse may keep the unordered type that it got."""
        column, codes = self.inferred[index]
        if self.overrides.on_parse_error == "drop":
            return True
        if not column.is_nominal:
            return has_identifier_name(column.name)
        is_mostly_stored = 2 * np.count_nonzero(codes >= 0) > np.count_nonzero(codes != MISSING)
        return self.overrides.on_parse_error == "categorize" and bool(is_mostly_stored)

    def _resolve_candidates(self) -> None:
        """Decide the columns that have a format candidate, now that each can follow the others."""
        for index, column in choose_conventions(self.table, self.candidates).items():
            candidate = self.candidates[index]
            try:
                self._add_ordered(index, *encode_candidate(self.table, column, candidate))
            except ValueError as error:
                if self.overrides.on_parse_error == "raise" or column.name in self.stated_kinds:
                    raise
                self._add_unordered(index, candidate.raw)
                if not self._accepts_as_unordered(index):
                    raise ValueError(
                        f"{error}; convert the column to a {column.kind} dtype, or exclude it "
                        f"with column_types={{{column.name!r}: 'ignored'}}"
                    ) from None

    def _add_ordered(self, index: int, column: ParsedColumn, values: Floats) -> None:
        """Record an ordered column, or drop it if it is empty, constant or an identifier."""
        name, observed = column.name, values[~np.isnan(values)]
        has_missing = len(observed) < len(values)
        is_required = name in self.required_values
        may_be_identifier = not (is_required or self.has_single_input or name in self.stated_kinds)
        if not len(observed):
            result = InferredColumn(EmptyColumn(name))
        elif not (is_required or has_missing) and observed.min() == observed.max():
            result = InferredColumn(ConstantColumn(name))
        elif may_be_identifier and is_numeric_identifier(column, values):
            result = InferredColumn(IdentifierColumn(name))
        else:
            column = replace(column, has_missing=True) if has_missing else column
            result = InferredColumn(column, values)
        self.inferred[index] = result

    def _add_unordered(self, index: int, raw: FactorizedColumn) -> None:
        """Record a column of categories, free text or identifiers."""
        name = self.names[index]
        infer = self.overrides.infer_unordered_column or infer_unordered_column
        self.inferred[index] = infer(self.table, index, name, raw, self.required_values.get(name))
