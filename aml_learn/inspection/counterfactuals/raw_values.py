"""Convert encoded values to the types that the user's table has."""

import math
from contextlib import suppress
from datetime import UTC, datetime, time
from typing import Any

import narwhals as nw
import numpy as np

from aml_learn.preprocessing import Column, FactorizedColumn, TableSchema, adapt_table
from aml_learn.preprocessing.parsers import is_missing


class ValueDecoder:
    """Decodes values of the schema's columns as the table X would hold them."""

    def __init__(self, schema: TableSchema, X: Any) -> None:
        self._table = adapt_table(X)
        source_indices = schema.match_columns(self._table)
        self._source_indices = dict(zip(schema.column_names, source_indices, strict=True))
        self._frame = nw.from_native(X, pass_through=True)
        self._raw_columns: dict[str, FactorizedColumn] = {}

    def decode_value(self, column: Column, encoded: float) -> Any:
        """Return a raw value of `column` whose encoding is `encoded`."""
        value = column.decode_value(encoded)
        if column.categories:
            return _match_category_type(column, value, self._get_raw_column(column))
        if isinstance(value, datetime) and isinstance(self._frame, nw.DataFrame):
            dtype = self._frame[:, self._source_indices[column.name]].dtype
            if isinstance(dtype, nw.Datetime) and dtype.time_zone:
                return value.replace(tzinfo=UTC)
            if isinstance(dtype, nw.Date) and value.time() == time():
                return value.date()
        return value

    def get_own_value(self, column: Column, row_index: int, encoded: float) -> Any:
        """Return a row's value, whose encoding is `encoded`, or None if it is missing."""
        if not column.categories:
            return None if math.isnan(encoded) else self.decode_value(column, encoded)
        raw = self._get_raw_column(column)  # An unseen category has no encoding of its own.
        value = raw.values[raw.inverse[row_index]]
        return None if is_missing(value) else value

    def _get_raw_column(self, column: Column) -> FactorizedColumn:
        """Return the values of `column` in X."""
        if column.name not in self._raw_columns:
            source_index = self._source_indices[column.name]
            self._raw_columns[column.name] = self._table.get_column(source_index)
        return self._raw_columns[column.name]


def _match_category_type(column: Column, category: str, raw: FactorizedColumn) -> Any:
    """Return `category`, which is stored as text, as a number if the user's column has numbers."""
    example = next((value for value in raw.values if not is_missing(value)), category)
    if isinstance(example, bool | np.bool_):
        candidates: list[Any] = [False, True]
    elif isinstance(example, int | float | np.number):
        candidates = []
        for number_type in (int, float):
            with suppress(ValueError):
                candidates.append(number_type(category))
    else:
        return category
    code = column.encode_value(category)
    return next((value for value in candidates if column.encode_value(value) == code), category)
