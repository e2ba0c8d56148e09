"""Adapt NumPy, SciPy, pandas, polars and Arrow input to one interface, `RawTable`."""

import sys
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from numpy.typing import NDArray
from scipy import sparse

from aml_learn.arrays import Indices
from aml_learn.preprocessing.adapters.arrays import ArrayTable, SparseTable, convert_to_array
from aml_learn.preprocessing.adapters.base import (
    FactorizedColumn,
    RawTable,
    SourceDType,
    check_shape,
    factorize,
)
from aml_learn.preprocessing.adapters.frames import PandasTable

__all__ = [
    "FactorizedColumn",
    "RawTable",
    "SourceDType",
    "adapt_input",
    "adapt_table",
    "factorize",
    "take_rows",
]


def adapt_input(X: Any) -> RawTable | NDArray[Any]:
    """Return a table as a `RawTable`, and images as an array of three or four dimensions."""
    if isinstance(X, RawTable):
        return X
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind != "c":
        check_shape(X.shape)
        return ArrayTable(X)
    if hasattr(type(X), "columns") and (table := _adapt_frame(X)) is not None:
        return table
    if sparse.issparse(X) and X.ndim == 2 and X.dtype.kind != "c":
        return SparseTable(X)
    if isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        raise ValueError("X holds dicts: make a frame of them, as in pandas.DataFrame([row])")
    if is_pandas_series(X):
        raise ValueError(
            "X is a Series, but must be a table. Reshape your data: take one row as "
            "frame.iloc[[0]], or one column as frame[[name]]"
        )
    array = convert_to_array(X)
    check_shape(array.shape)
    return ArrayTable(array) if array.ndim == 2 else array


def adapt_table(X: Any) -> RawTable:
    """Return X as a `RawTable`. Raises ValueError if X holds images."""
    table = adapt_input(X)
    if not isinstance(table, RawTable):
        raise ValueError(f"X must be a table, but has shape {table.shape}")
    return table


def take_rows(X: Any, rows: Indices) -> Any:
    """Return the `rows` of X, in a form that a schema reads as it reads X.

    >>> take_rows([[1, "a"], [2, "b"], [3, "c"]], [2, 0]).tolist()
    [[3, 'c'], [1, 'a']]
    """
    adapted = adapt_input(X)
    return adapted.take_rows(rows) if isinstance(adapted, RawTable) else adapted[rows]


def _adapt_frame(X: Any) -> RawTable | None:
    """Return the adapter for a data frame of any library, or None if X is not one."""
    if is_pandas_dataframe(X):
        return PandasTable(X)
    # Only these frames need polars, which takes a tenth of a second to import.
    from aml_learn.preprocessing.adapters.polars_frames import PolarsTable, convert_arrow_table

    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(X, arrow.Table | arrow.RecordBatch):
        check_shape(X.shape, X.column_names)
        return convert_arrow_table(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame: collect it first")
    if not isinstance(frame, nw.DataFrame):
        return None
    check_shape(frame.shape)
    return PolarsTable(frame.to_polars())
