"""polars frames as a `RawTable`. Arrow tables and files are converted to polars frames."""

import copy
import json
import sys
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import polars as pl

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.preprocessing.adapters.base import FactorizedColumn, SourceDType, factorize
from aml_learn.preprocessing.adapters.frames import FrameTable
from aml_learn.preprocessing.parsers.conversion import (
    MIN_CONVERTED_ROWS,
    MIN_POLARS_ROWS,
    TextSeries,
)
from aml_learn.preprocessing.parsers.values import NumberLiteral, PercentLiteral

_NOT_A_TIME = np.iinfo(np.int64).min
_TEXT_TYPES = np.array([str, NumberLiteral, PercentLiteral])
"""By how many of a table's `number_masks` and `percent_masks` mark the text."""


class PolarsTable(FrameTable):
    """A polars frame, with the types that its source declared and polars cannot represent."""

    frame: pl.DataFrame

    def __init__(self, frame: pl.DataFrame) -> None:
        if pl.Extension in map(type, frame.dtypes):
            frame = pl.DataFrame(list(map(_unwrap_extension, frame.get_columns())))
        super().__init__(frame)
        self.number_masks: dict[str, Mask] = {}
        """By name of a column of strings, the rows that the source declares to be numbers."""
        self.percent_masks: dict[str, Mask] = {}
        """Those of the rows in `number_masks` that the source formats as percentages."""

    def declare_dtypes(self, dtypes: Mapping[str, SourceDType]) -> None:
        """Set the declared type of the columns that `dtypes` names."""
        self.dtypes = list(map(dtypes.get, self.names, self.dtypes, strict=True))

    def get_numeric_block(self, indices: list[int]) -> Floats:
        """Return the columns as float64, in Fortran order."""
        # One by one, since polars would cast them to a common type, which can round integers.
        columns = [self.frame.to_series(index).to_numpy() for index in indices]
        return np.array(columns, np.float64).T

    def get_column(self, index: int) -> FactorizedColumn:
        """Return the column. A text that is declared to be a number is a `NumberLiteral`."""
        number_mask = self.number_masks.get(self.names[index])
        if number_mask is None:
            return super().get_column(index)
        texts = self.frame.to_series(index).to_list()
        percent_mask = self.percent_masks.get(self.names[index], False)
        text_types = _TEXT_TYPES[number_mask.astype(np.intp) + percent_mask]
        pairs, inverse = factorize(list(zip(texts, text_types.tolist(), strict=True)))
        values = [text_type(text) for text, text_type in pairs]
        return FactorizedColumn(values, inverse)

    def get_text_series(self, index: int) -> TextSeries | None:
        """Return the column if it holds enough strings for polars to be faster than the parsers."""
        series = self.frame.to_series(index)
        if len(series) < MIN_CONVERTED_ROWS or series.dtype != pl.String:
            return None
        if series.name in self.percent_masks:
            return None
        return TextSeries(series, self.number_masks.get(series.name))

    def take_rows(self, rows: Indices) -> Self:
        """Return `rows` as a table with the same declared types and overrides."""
        table = self._with_frame(self.frame[rows])
        table.number_masks = {name: mask[rows] for name, mask in self.number_masks.items()}
        table.percent_masks = {name: mask[rows] for name, mask in self.percent_masks.items()}
        return table

    def select_columns(self, names: list[str]) -> Self:
        """Return the columns `names` as a table with the same declared types and overrides."""
        return self._with_frame(pl.DataFrame([self.frame.get_column(name) for name in names]))

    def _with_frame(self, frame: pl.DataFrame) -> Self:
        """Return a copy that holds `frame`, a subset of this table's rows or columns."""
        dtypes = dict(zip(self.names, self.dtypes, strict=True))
        table = copy.copy(self)
        table._set_frame(frame)
        table.dtypes = [dtypes[name] for name in table.names]
        return table

    def _factorize_column(self, index: int) -> FactorizedColumn:
        """Factorize a long column of strings with polars, and any other in Python."""
        series = self.frame.to_series(index)
        has_strings = series.dtype in (pl.String, pl.Categorical, pl.Enum)
        if len(series) < MIN_POLARS_ROWS or not has_strings:
            return factorize(series.to_list())
        texts = series.alias("").cast(pl.String)
        uniques = texts.unique(maintain_order=True).drop_nulls()
        inverse = texts.cast(pl.Enum(uniques)).to_physical().cast(pl.Int64).fill_null(len(uniques))
        values = [*uniques.to_list(), None] if texts.has_nulls() else uniques.to_list()
        return FactorizedColumn(values, inverse.to_numpy())


def convert_arrow_table(table: Any) -> PolarsTable:
    """Convert a pyarrow table or record batch, and keep the order of its dictionaries."""
    arrow = sys.modules["pyarrow"]
    table = arrow.table(table)
    dtypes, category_orders = {}, {}
    for index, field in enumerate(table.schema):
        if arrow.types.is_dictionary(field.type):
            dtypes[field.name] = SourceDType.CATEGORICAL
            if field.type.ordered:
                dtypes[field.name] = SourceDType.ORDERED_CATEGORICAL
                category_orders[field.name] = table[index].combine_chunks().dictionary.to_pylist()
            supported_type = field.type.value_type
        elif arrow.types.is_decimal256(field.type):
            supported_type = arrow.float64()
        elif arrow.types.is_timestamp(field.type) and field.type.tz:
            supported_type = arrow.timestamp(field.type.unit)  # polars rejects the zone +05:30.
        else:
            continue
        table = table.set_column(index, field.name, table[index].cast(supported_type))
    result = PolarsTable(pl.DataFrame(table))
    result.declare_dtypes(dtypes)
    result.category_orders = category_orders
    result.index_columns = (table.schema.pandas_metadata or {}).get("index_columns", ())
    return result


def _unwrap_extension(series: pl.Series) -> pl.Series:
    """Return an extension type's storage, or the start times of a pandas period column."""
    dtype = series.dtype
    if not isinstance(dtype, pl.Extension):
        return series
    storage = series.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return storage
    import pandas  # It is optional, and only pandas writes periods.

    ordinals = storage.fill_null(_NOT_A_TIME).to_numpy()
    periods = pandas.PeriodIndex.from_ordinals(ordinals, **json.loads(dtype.ext_metadata() or "{}"))
    return pl.Series(series.name, periods.start_time.to_numpy("M8[us]"))
