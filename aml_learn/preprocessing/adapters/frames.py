"""Data frames as a `RawTable`, through narwhals."""

from abc import abstractmethod
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import narwhals as nw
import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.preprocessing.adapters.base import (
    FactorizedColumn,
    RawTable,
    SourceDType,
    check_shape,
    factorize,
)

MIN_PANDAS_FACTORIZED_ROWS = 100
"""Below this row count, factorizing in pandas is slower than in Python."""
SOURCE_DTYPES: dict[type, SourceDType] = {
    **dict.fromkeys([nw.Float16, nw.Float32, nw.Float64], SourceDType.FLOAT),
    **dict.fromkeys([nw.Int8, nw.Int16, nw.Int32, nw.Int64], SourceDType.INTEGER),
    **dict.fromkeys([nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64], SourceDType.INTEGER),
    nw.Boolean: SourceDType.BOOLEAN,
    nw.Date: SourceDType.DATETIME,
    nw.Datetime: SourceDType.DATETIME,
    nw.Duration: SourceDType.DURATION,
    nw.Categorical: SourceDType.CATEGORICAL,
    nw.Enum: SourceDType.ORDERED_CATEGORICAL,
}


class FrameTable(RawTable):
    """A data frame. Subclasses add what narwhals lacks: factorizing, and one block of floats."""

    def __init__(self, frame: Any) -> None:
        self._set_frame(frame)
        self.category_orders: dict[str, list[Any]] = {}
        """By column name, the order of categories where narwhals does not report it."""
        self.dtypes = self._read_dtypes()

    def _read_dtypes(self) -> list[SourceDType]:
        """Return the declared type of each column."""
        dtypes = nw.from_native(self.frame, eager_only=True).collect_schema().values()
        return [SOURCE_DTYPES.get(type(dtype), SourceDType.OTHER) for dtype in dtypes]

    def _set_frame(self, frame: Any) -> None:
        """Hold the native `frame`, and take its shape and names."""
        self.frame = frame
        self.shape = frame.shape
        self.names: list[Any] = self._list_names()

    def _list_names(self) -> list[Any]:
        """Return the name of each column."""
        return list(self.frame.columns)

    def _get_narwhals_series(self, index: int) -> nw.Series[Any]:
        """Return column `index` as a narwhals series."""
        frame: nw.DataFrame[Any] = nw.from_native(self.frame, eager_only=True)
        return frame.get_column(self.names[index])

    def get_column(self, index: int) -> FactorizedColumn:
        """Return the column as Python objects, or times as an array in UTC."""
        if self.dtypes[index] in (SourceDType.DATETIME, SourceDType.DURATION):
            times = self._get_narwhals_series(index).to_numpy()
            return factorize(times if times.dtype.kind in "mM" else times.tolist())
        return self._factorize_column(index)

    def get_category_order(self, index: int) -> list[Any]:
        """Return the declared categories of an ordered categorical column, ascending."""
        name, dtype = self.names[index], self._get_narwhals_series(index).dtype
        return list(dtype.categories) if isinstance(dtype, nw.Enum) else self.category_orders[name]

    @abstractmethod
    def _factorize_column(self, index: int) -> FactorizedColumn:
        """Factorize a column that does not hold times."""


class PandasTable(FrameTable):
    """A pandas frame."""

    nullifies_markers = True

    def _list_names(self) -> list[Any]:
        """Return the name of each column. Raises ValueError for a repeated one or a bad shape."""
        names: list[Any] = self.frame.columns.tolist()
        check_shape(self.shape, names)
        return names

    @cached_property
    def _arrays(self) -> list[Any]:
        """The NumPy array or the extension array of each column."""
        return [
            series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
            for _, series in self.frame.items()
        ]

    def _read_dtypes(self) -> list[SourceDType]:
        """Return the declared type of each column. narwhals translates the extension dtypes."""
        return [
            SourceDType.from_numpy_kind(dtype.kind)
            if isinstance(dtype, np.dtype)
            else self._read_extension_dtype(index, dtype)
            for index, dtype in enumerate(self.frame.dtypes.tolist())
        ]

    def _read_extension_dtype(self, index: int, dtype: Any) -> SourceDType:
        """Return the type of column `index`, and record the order of an Arrow dictionary."""
        if dtype.name == "category":
            return SourceDType.ORDERED_CATEGORICAL if dtype.ordered else SourceDType.CATEGORICAL
        # narwhals does not know ordered Arrow dictionaries.
        if getattr(getattr(dtype, "pyarrow_dtype", None), "ordered", False):
            dictionary = self._get_narwhals_series(index).to_arrow().dictionary
            self.category_orders[self.names[index]] = dictionary.to_pylist()
            return SourceDType.ORDERED_CATEGORICAL
        return _translate_extension_dtype(dtype)

    def get_numeric_block(self, indices: list[int]) -> Floats:
        """Return the columns as float64, without a copy where possible."""
        if indices == list(range(self.shape[1])):
            return np.asarray(self.frame.to_numpy(np.float64, na_value=np.nan))
        arrays = [self._arrays[index] for index in indices]
        return np.array(list(map(_convert_to_floats, arrays)), np.float64).T

    def take_rows(self, rows: Indices) -> Any:
        """Return `rows` as a pandas frame."""
        return self.frame.iloc[rows]

    def _factorize_column(self, index: int) -> FactorizedColumn:
        """Factorize with pandas, except objects: it merges True with 1, and rejects lists."""
        array = self._arrays[index]
        if isinstance(array, np.ndarray):
            return factorize(array.tolist())
        if array.dtype.name == "category":
            return _factorize_categorical(array)
        if array.dtype.kind == "O" and array.dtype.name not in ("str", "string"):
            return factorize(np.asarray(array, object).tolist())
        if len(array) < MIN_PANDAS_FACTORIZED_ROWS:
            return factorize(_convert_to_list(array))
        if _holds_arrow_strings(array):
            encoded = array.__arrow_array__().combine_chunks().dictionary_encode("encode")
            inverse = encoded.indices.to_numpy().astype(np.intp)
            return FactorizedColumn(encoded.dictionary.to_pylist(), inverse)
        inverse, uniques = array.factorize()
        values = _convert_to_list(uniques)
        if inverse.min() >= 0:
            return FactorizedColumn(values, inverse)
        return FactorizedColumn([*values, None], np.where(inverse < 0, len(values), inverse))


@lru_cache
def _translate_extension_dtype(dtype: Any) -> SourceDType:
    """Return the type for a pandas extension `dtype`. narwhals does not know sparse numbers."""
    translated = nw.Schema.from_pandas_like({"": dtype})[""]
    return SOURCE_DTYPES.get(type(translated)) or SourceDType.from_numpy_kind(dtype.kind)


def _convert_to_floats(array: Any) -> Any:
    """Return a numeric extension `array` as floats with NaN for nulls, and a NumPy one as it is."""
    return array if isinstance(array, np.ndarray) else array.to_numpy(np.float64, na_value=np.nan)


def _holds_arrow_strings(array: Any) -> bool:
    """Return whether Arrow stores the strings of `array`. Its own calls are faster than pandas'."""
    return getattr(array.dtype, "storage", None) == "pyarrow" and array.dtype.type is str


def _convert_to_list(array: Any) -> list[Any]:
    """Return an extension `array` as Python objects."""
    if _holds_arrow_strings(array):
        return list(array.__arrow_array__().to_pylist())
    return list(array.to_numpy(object).tolist())


def _factorize_categorical(categorical: Any) -> FactorizedColumn:
    """Return the categories that occur in a pandas `categorical`, whose code -1 is missing."""
    values = _convert_to_list(categorical.dtype.categories.array)
    codes = categorical.codes.astype(np.intp)
    counts = np.bincount(codes + 1, minlength=len(values) + 1).tolist()
    if not counts[0] and all(counts[1:]):
        return FactorizedColumn(values, codes)
    inverse = (np.array(counts, bool).cumsum() - 1).take(codes + 1)
    return FactorizedColumn(list(compress([None, *values], counts)), inverse)
