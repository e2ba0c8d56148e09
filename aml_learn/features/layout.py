"""The features that conditions test, in named blocks of consecutive indices.

>>> layout = FeatureLayout(3, (4, 2), 10, Projections.make_empty(3))
>>> layout.numeric_block, layout.categorical_block, layout.sparse_block
(range(0, 3), range(3, 5), range(5, 15))
>>> block, feature_index = layout.locate_feature(4)
>>> block.name, feature_index
('CATEGORICAL', 1)
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from aml_learn.features.images.extractor import ImageFeatureExtractor
from aml_learn.features.projections import Projections
from aml_learn.features.ranges import FeatureRanges
from aml_learn.kernels import BLOCK_SIZE
from aml_learn.preprocessing import INFREQUENT, EncodedData, EncodedTable

CHUNK_VALUE_COUNT = 2**18
"""Rows are processed in chunks of about this many feature values, which stay in the cache."""
MAX_CHUNK_ROWS = 2048


class FeatureBlock(Enum):
    """The type of a feature. A table has the first four blocks, and images one of the last two."""

    NUMERIC = auto()
    CATEGORICAL = auto()
    SPARSE = auto()
    PROJECTION = auto()
    PIXEL = auto()
    IMAGE_DESCRIPTOR = auto()


class FeatureLocation(NamedTuple):
    """A feature's block, and its index within that block."""

    block: FeatureBlock
    feature_index: int


@dataclass(frozen=True)
class FeatureLayout:
    """Numbers the features: numeric, then categorical, then sparse, then projections.

    The features of images are all in the numeric block: those of `image_extractor`, or without one
    the pixels in C order.
    """

    numeric_count: int
    category_counts: tuple[int, ...]
    """The number of categories of each categorical feature."""
    sparse_count: int
    projections: Projections
    image_shape: tuple[int, ...] | None = None
    image_extractor: ImageFeatureExtractor | None = None
    clip_ranges: FeatureRanges | None = None
    """If given, numeric features are clipped to these, so no smooth threshold changes beyond."""

    @classmethod
    def from_table(cls, table: EncodedTable) -> FeatureLayout:
        """Return the layout of the features of `table`, with no projections."""
        numeric_count = table.numeric.shape[1]
        projections = Projections.make_empty(numeric_count)
        return cls(numeric_count, table.category_counts, table.sparse_feature_count, projections)

    @classmethod
    def from_image_shape(
        cls, image_shape: tuple[int, ...], image_extractor: ImageFeatureExtractor | None = None
    ) -> FeatureLayout:
        """Return the layout of the features of `image_extractor`, or without one of the pixels."""
        count = image_extractor.feature_count if image_extractor else math.prod(image_shape)
        return cls(count, (), 0, Projections.make_empty(0), image_shape, image_extractor)

    @cached_property
    def numeric_block(self) -> range:
        """The indices of the numeric features."""
        return range(self.numeric_count)

    @cached_property
    def categorical_block(self) -> range:
        """The indices of the categorical features."""
        return _make_next_block(self.numeric_block, len(self.category_counts))

    @cached_property
    def sparse_block(self) -> range:
        """The indices of the sparse features: words of texts, and columns of a sparse matrix."""
        return _make_next_block(self.categorical_block, self.sparse_count)

    @cached_property
    def projection_block(self) -> range:
        """The indices of the projections."""
        return _make_next_block(self.sparse_block, len(self.projections))

    @property
    def dense_feature_count(self) -> int:
        """The number of numeric and categorical features."""
        return self.categorical_block.stop

    @property
    def base_feature_count(self) -> int:
        """The number of features that are not projections."""
        return self.sparse_block.stop

    @property
    def feature_count(self) -> int:
        """The number of features in all blocks."""
        return self.projection_block.stop

    def locate_feature(self, feature: int) -> FeatureLocation:
        """Return the block of the feature with the index `feature`, and its index there."""
        for block, indices in self._blocks.items():
            if indices.start <= feature < indices.stop:
                return FeatureLocation(block, feature - indices.start)
        raise IndexError(f"feature must be from 0 to {self.feature_count - 1}, not {feature}")

    def to_table(self, data: EncodedData) -> EncodedTable:
        """Return a table unchanged, and images as a table of their numeric features."""
        if isinstance(data, EncodedTable):
            return data
        if self.image_extractor:
            return EncodedTable.from_numeric(self.image_extractor.transform(data))
        return EncodedTable.from_numeric(data.reshape(len(data), -1))

    def iter_value_chunks(
        self, data: EncodedData, features: NDArray[np.int32]
    ) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """Yield consecutive slices of the rows of `data`, each with its `compute_values`."""
        block_count = CHUNK_VALUE_COUNT // (len(features) + 1) // BLOCK_SIZE
        chunk_size = min(MAX_CHUNK_ROWS, max(block_count, 1) * BLOCK_SIZE)
        for start in range(0, len(data), chunk_size):
            rows = slice(start, start + chunk_size)
            table = self.to_table(data if len(data) <= chunk_size else data[rows])
            yield rows, self.compute_values(table, features)

    def compute_values(
        self, table: EncodedTable, features: NDArray[np.int32]
    ) -> NDArray[np.float64]:
        """Return the values of `features` (ascending) in `table`, of shape (n_features, n_rows).

        A missing value and an unseen category are NaN.
        """
        values = np.empty((len(features), len(table)))

        def select_block(block: range) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
            """Return the indices within `block` of its `features`, and their rows of `values`."""
            if not block:
                return features[:0], values[:0]
            start, stop = features.searchsorted((block.start, block.stop)).tolist()
            return features[start:stop] - block.start, values[start:stop]

        indices, out = select_block(self.numeric_block)
        if len(indices):
            uses_all = len(indices) == self.numeric_count
            out[:] = table.numeric.T if uses_all else table.numeric.T[indices]
            if (ranges := self.clip_ranges) is not None:
                out.clip(ranges.lower[indices, None], ranges.upper[indices, None], out=out)
        indices, out = select_block(self.categorical_block)
        if len(indices):
            codes = table.codes.T[indices]
            out[:] = np.where((codes < 0) & (codes != INFREQUENT), np.nan, codes)
        indices, out = select_block(self.sparse_block)
        if len(indices):
            _write_sparse_columns(table.sparse_features, indices, out=out)
        indices, out = select_block(self.projection_block)
        if len(indices):
            self.projections.write_values(table.numeric, indices, out=out)
        return values

    @cached_property
    def _blocks(self) -> dict[FeatureBlock, range]:
        if self.image_shape:
            block = FeatureBlock.IMAGE_DESCRIPTOR if self.image_extractor else FeatureBlock.PIXEL
            return {block: self.numeric_block}
        return {
            FeatureBlock.NUMERIC: self.numeric_block,
            FeatureBlock.CATEGORICAL: self.categorical_block,
            FeatureBlock.SPARSE: self.sparse_block,
            FeatureBlock.PROJECTION: self.projection_block,
        }


def _make_next_block(previous_block: range, feature_count: int) -> range:
    """Return the `feature_count` indices that follow `previous_block`."""
    return range(previous_block.stop, previous_block.stop + feature_count)


def _write_sparse_columns(
    matrix: csr_array, columns: NDArray[np.int32], *, out: NDArray[np.float64]
) -> None:
    """Write the `columns` (ascending) of `matrix` to the rows of `out`.

    SciPy's column indexing takes time in the width of `matrix`, which can be millions, per call.
    """
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    positions = columns.searchsorted(matrix.indices).clip(max=len(columns) - 1)
    is_selected = columns[positions] == matrix.indices
    out[:] = 0
    out[positions[is_selected], rows[is_selected]] = matrix.data[is_selected]
