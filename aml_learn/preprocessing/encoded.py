"""The two forms that data takes inside the library: an encoded table, and an array of images."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from aml_learn.arrays import Ints, Mask

MISSING = -1
"""The code of a missing value."""
UNSEEN = -2
"""The code of a category that did not occur in training."""
INFREQUENT = -3
"""The code of any unknown category, in a column that had infrequent categories in training."""


@dataclass(frozen=True)
class EncodedTable:
    """The ordered, the categorical and the sparse features of a table."""

    numeric: NDArray[Any]
    """Shape (n_rows, n_ordered). float64 for a table, any dtype for images. NaN is missing."""
    codes: Ints
    """Shape (n_rows, n_categorical): a category's index, MISSING, UNSEEN or INFREQUENT."""
    category_counts: tuple[int, ...]
    """The number of categories of each column of `codes`."""
    sparse_features: csr_array
    """Shape (n_rows, n_sparse), float64, with sorted indices and no explicit zeros.

    A word that a text contains is 1. NaN is missing.
    """

    @classmethod
    def from_numeric(cls, numeric: NDArray[Any]) -> EncodedTable:
        """Return a table that has only the ordered features `numeric`."""
        row_count = len(numeric)
        return cls(numeric, np.zeros((row_count, 0), np.int32), (), get_empty_matrix(row_count))

    @property
    def sparse_feature_count(self) -> int:
        """The number of columns of `sparse_features`."""
        return int(self.sparse_features.shape[1])

    @property
    def is_complete(self) -> bool:
        """Whether `numeric` has no NaN, and each of `codes` is a category's index."""
        has_nan = self.numeric.size and math.isnan(self.numeric.min())
        return not has_nan and not (self.codes.size and self.codes.min() < 0)

    def __len__(self) -> int:
        return len(self.numeric)

    def __getitem__(self, rows: slice | NDArray[Any]) -> EncodedTable:
        numeric = self.numeric[rows]
        if self.sparse_feature_count:
            sparse_features = self.sparse_features[rows]
        else:
            sparse_features = get_empty_matrix(len(numeric))
        return EncodedTable(numeric, self.codes[rows], self.category_counts, sparse_features)

    def mask_values(self, is_unknown: Mask) -> EncodedTable:
        """Return the table with NaN or UNSEEN at `is_unknown`, (n_rows, n_dense_columns)."""
        numeric_mask, code_mask = np.hsplit(is_unknown, [self.numeric.shape[1]])
        numeric = np.where(numeric_mask, np.nan, self.numeric)
        return replace(self, numeric=numeric, codes=np.where(code_mask, UNSEEN, self.codes))

    def get_missing_mask(self) -> Mask:
        """Return a mask of shape (n_rows, n_ordered + n_categorical) of the missing values."""
        return np.concatenate([np.isnan(self.numeric), self.codes == MISSING], axis=1)


Images = NDArray[Any]
"""Shape (n_images, height, width, n_channels)."""
EncodedData = EncodedTable | Images


@lru_cache(maxsize=8)
def get_empty_matrix(row_count: int) -> csr_array:
    """Return a shared CSR array of shape (row_count, 0)."""
    return csr_array((row_count, 0))
