"""Synthetic rows, on which a short model learns to follow the full one between the training rows.

Each starts as a training row. Its numeric values move by the difference between two neighbors,
which preserves correlations, and other values may come from a neighbor. Every value occurs in the
training rows.
"""

import numpy as np
from scipy.sparse import csr_array

from aml_learn.arrays import Floats, Indices
from aml_learn.distillation.rounding import snap_to_nearest
from aml_learn.features import FeatureLayout
from aml_learn.preprocessing import EncodedTable
from aml_learn.training.config import SyntheticRowConfig
from aml_learn.training.statistics import select_top_indices

MAX_COORDINATE = 63
"""Small integers sum exactly in float32 in any order, so every CPU finds the same neighbors."""


class RowSynthesizer:
    """Generates rows near those of `table`, judging distance by `feature_importances`."""

    def __init__(
        self,
        layout: FeatureLayout,
        table: EncodedTable,
        feature_importances: Floats,
        config: SyntheticRowConfig,
    ) -> None:
        self._table = table
        self._config = config
        coordinates = _compute_coordinates(layout, table, feature_importances, config)
        self._neighbors = _find_neighbors(coordinates, config.n_neighbors)

    def synthesize_rows(self, source_rows: Indices, rng: np.random.Generator) -> EncodedTable:
        """Return one synthetic row for each of `source_rows`."""
        table, swap_probability = self._table, self._config.swap_probability
        ranks = rng.integers(self._neighbors.shape[1], size=(2, len(source_rows)))
        first_neighbors, second_neighbors = self._neighbors[source_rows, ranks]
        source, neighbor = table[source_rows], table[first_neighbors]
        with np.errstate(invalid="ignore", over="ignore"):
            difference = neighbor.numeric - table.numeric[second_neighbors]
            moved = source.numeric + self._config.step_size * difference
        # Where a missing or infinite value prevents the move, one of the two values is copied.
        copies_neighbor = rng.random((len(source_rows), 1)) < swap_probability
        copied = np.where(copies_neighbor, neighbor.numeric, source.numeric)
        numeric = np.where(np.isfinite(moved), _snap_columns(moved, table.numeric), copied)
        swaps_code = rng.random(source.codes.shape) < swap_probability
        return EncodedTable(
            numeric=np.ascontiguousarray(numeric),
            codes=np.where(swaps_code, neighbor.codes, source.codes),
            category_counts=table.category_counts,
            sparse_features=_mix_sparse_features(
                source.sparse_features, neighbor.sparse_features, swap_probability, rng
            ),
        )


def _compute_coordinates(
    layout: FeatureLayout, table: EncodedTable, importances: Floats, config: SyntheticRowConfig
) -> Floats:
    """Return coordinates in [0, 1] of shape (n_axes, n_rows) for the most important features.

    An ordered feature gives its rank, and a categorical one indicators of its frequent values.
    """
    top_features = select_top_indices(importances, config.max_distance_features)
    features = np.sort(top_features).astype(np.int32)
    feature_values = layout.compute_values(table, features)
    axes = [np.zeros((1, len(table)))]
    for feature, values in zip(features.tolist(), feature_values, strict=True):
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
        if feature in layout.categorical_block:
            frequent = select_top_indices(counts, config.max_distance_categories)
            feature_axes = (inverse == frequent[:, None]) / 2
        else:
            midranks = counts.cumsum() - counts / 2
            feature_axes = midranks[None, inverse] / len(table)
        relative_importance = importances[feature] / (importances.max() or 1)
        axes.append(feature_axes * relative_importance**config.importance_exponent)
    return np.vstack(axes)


def _find_neighbors(coordinates: Floats, max_neighbors: int) -> Indices:
    """Return each row's nearest other rows in order, breaking ties by index."""
    points = np.round(coordinates * MAX_COORDINATE).astype(np.float32)
    row_count = points.shape[1]
    # These are squared distances minus a constant per row, with the index as the lowest digit.
    distances = ((points**2).sum(axis=0) - 2 * points.T @ points).astype(np.int64)
    np.fill_diagonal(distances, np.iinfo(np.int32).max)
    keys = distances * row_count + np.arange(row_count)
    neighbor_count = max(1, min(max_neighbors, row_count - 1))
    keys.partition(neighbor_count - 1, axis=1)
    return np.asarray(np.sort(keys[:, :neighbor_count], axis=1) % row_count)


def _snap_columns(values: Floats, observed: Floats) -> Floats:
    """Replace each value by the nearest finite value in the same column of `observed`."""
    snapped = values.T.copy()
    for column, observed_column in zip(snapped, observed.T, strict=True):
        finite_values = np.unique(observed_column[np.isfinite(observed_column)])
        if len(finite_values):
            column[:] = snap_to_nearest(column, finite_values)
    return snapped.T


def _mix_sparse_features(
    source: csr_array, neighbor: csr_array, swap_probability: float, rng: np.random.Generator
) -> csr_array:
    """Return `source` with each position taken from `neighbor` with `swap_probability`."""
    row_count, column_count = source.shape
    if not column_count:
        return source
    positions = np.concatenate(
        [np.ravel_multi_index(matrix.tocoo().coords, source.shape) for matrix in (source, neighbor)]
    )
    distinct_positions, inverse = np.unique(positions, return_inverse=True)
    is_swapped = (rng.random(len(distinct_positions)) < swap_probability)[inverse]
    is_from_neighbor = np.arange(len(positions)) >= source.nnz
    keep_mask = is_swapped == is_from_neighbor
    values = np.concatenate([source.data, neighbor.data])[keep_mask]
    coordinates = np.divmod(positions[keep_mask], column_count)
    return csr_array((values, coordinates), shape=(row_count, column_count))
