"""The mapping from a model's features to the columns or pixels of its input."""

import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.features import FeatureBlock
from aml_learn.model import Model


def get_column_index(model: Model, feature: int) -> int:
    """Return the index of the table column behind a numeric, categorical or sparse `feature`."""
    schema = model.schema.require_table()
    block, index = model.embedding.layout.locate_feature(feature)
    if block is FeatureBlock.SPARSE:
        return schema.sparse_features[index].column_index
    if block is FeatureBlock.CATEGORICAL:
        return schema.categorical_indices[index]
    return schema.numeric_indices[index]


class FeatureToColumnMap:
    """Sums per-feature values by input column. An image has a column for each flattened value.

    Attributes
    ----------
    group_indices : ndarray of shape (n_features,)
        The column of each feature. For an image descriptor, the index of its receptive field.
    """

    def __init__(self, model: Model, features: Indices) -> None:
        extractor, image_shape = model.embedding.layout.image_extractor, model.schema.image_shape
        self._column_count = model.schema.input_count
        self._field_weights: tuple[Floats, Floats] | None = None
        if image_shape is None:
            group_indices = [get_column_index(model, feature) for feature in features.tolist()]
        elif extractor is None:
            group_indices = features.tolist()
        else:
            fields = extractor.compute_receptive_fields(features.tolist())
            group_indices, channel_count = fields.field_indices, image_shape[-1]
            self._field_weights = (
                _normalize_rows(fields.row_weights) / channel_count,
                _normalize_rows(fields.column_weights).repeat(channel_count, axis=1),
            )
        self.group_indices: Indices = np.array(group_indices, np.intp)
        self._order = np.argsort(self.group_indices, kind="stable")
        groups, self._group_starts = np.unique(self.group_indices[self._order], return_index=True)
        self.used_columns: Indices = (
            groups if self._field_weights is None else np.arange(self._column_count)
        )
        """The sorted indices of the columns that some feature depends on."""

    def sum_by_used_column(self, values: Floats) -> Floats:
        """Reduce `values` of shape (n_features, ...) to shape (len(used_columns), ...)."""
        sums = values[self._order]
        if len(self._group_starts) < len(sums):
            groups = np.split(sums, self._group_starts[1:])
            sums = np.array([group.sum(axis=0) for group in groups])
        if self._field_weights is None:
            return sums
        # Each receptive field spreads its sum over its pixels, by separable weights.
        row_weights, column_weights = self._field_weights
        pixels = np.tensordot(row_weights.T, np.einsum("fw,f...->fw...", column_weights, sums), 1)
        return pixels.reshape(self._column_count, *sums.shape[1:])

    def sum_by_column(self, values: Floats) -> Floats:
        """Reduce `values` of shape (n_features, ...) to (n_columns, ...), with 0 where unused."""
        sums = np.zeros((self._column_count, *values.shape[1:]))
        sums[self.used_columns] = self.sum_by_used_column(values)
        return sums


def _normalize_rows(weights: Floats) -> Floats:
    """Return `weights` scaled so that each row sums to 1."""
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
