"""NumPy arrays, lists of rows and SciPy sparse matrices as a `RawTable`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices
from aml_learn.preprocessing.adapters.base import (
    FactorizedColumn,
    RawTable,
    SourceDType,
    check_shape,
    factorize,
)

MAX_SPARSE_COLUMNS = 2**20


class ArrayTable(RawTable):
    """A two-dimensional NumPy array."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.shape = array.shape
        self.dtypes = [SourceDType.from_numpy_kind(array.dtype.kind)] * array.shape[1]

    def get_numeric_block(self, indices: list[int]) -> Floats:
        """Return the columns as float64, without a copy where possible."""
        return np.asarray(select_columns(self.array, indices), np.float64)

    def get_column(self, index: int) -> FactorizedColumn:
        """Return the column as Python objects, or times as an array."""
        values = self.array[:, index]
        return factorize(values if values.dtype.kind in "mM" else values.tolist())

    def take_rows(self, rows: Indices) -> Any:
        """Return `rows` as an array."""
        return self.array[rows]


class SparseTable(RawTable):
    """A SciPy sparse matrix. Only the requested columns are made dense."""

    def __init__(self, matrix: Any) -> None:
        self.shape = matrix.shape
        if self.shape[1] > MAX_SPARSE_COLUMNS:
            raise ValueError(
                f"X has {self.shape[1]:,} columns; the limit is {MAX_SPARSE_COLUMNS:,}"
            )
        check_shape(self.shape, is_dense=False)
        self.sparse_matrix = matrix.tocsr()
        self.dtypes = [SourceDType.from_numpy_kind(matrix.dtype.kind)] * self.shape[1]

    def get_numeric_block(self, indices: list[int]) -> Floats:
        """Return the columns as a dense array, unless that exceeds the size limit."""
        check_shape((self.shape[0], len(indices)))
        return np.asarray(select_columns(self.sparse_matrix, indices).toarray(), np.float64)

    def get_column(self, index: int) -> FactorizedColumn:
        """Return the column, with its zeros, as Python numbers."""
        return factorize(self.sparse_matrix[:, [index]].toarray().ravel().tolist())

    def take_rows(self, rows: Indices) -> Any:
        """Return `rows` as a CSR matrix."""
        return self.sparse_matrix[rows]


def select_columns(matrix: Any, indices: list[int]) -> Any:
    """Return `matrix[:, indices]`, or `matrix` itself if those are all of its columns in order."""
    return matrix if indices == list(range(matrix.shape[1])) else matrix[:, indices]


def convert_to_array(X: Any) -> NDArray[Any]:
    """Convert an array-like X without changing any value. Masked values become None."""
    if isinstance(X, np.ma.MaskedArray):
        return fill_masked_values(X)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("the rows or images of X must all have the same size") from error
    if isinstance(X, list | tuple) and array.ndim == 2 and array.dtype.kind not in "biu":
        # NumPy would turn a row of text and numbers into text, and round large integers.
        return np.array(X, object)
    if getattr(X, "dtype", array.dtype) in (np.complex64, np.complex128, np.clongdouble):
        raise ValueError("Complex data not supported")
    return array


def fill_masked_values(array: np.ma.MaskedArray[Any, Any]) -> NDArray[np.object_]:
    """Return `array` as Python objects, with None for each masked value."""
    return np.where(np.ma.getmaskarray(array), np.array(None), array.data.astype(object))
