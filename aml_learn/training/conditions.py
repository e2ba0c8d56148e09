"""Selection of the conditions on a table's own columns, or on image features."""

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices, Ints, get_subsample_slice, round_significand
from aml_learn.features import Conditions, Embedding, FeatureLayout, Relation
from aml_learn.features.binning import (
    build_threshold_chains,
    find_quantile_thresholds,
    find_smooth_thresholds,
)
from aml_learn.kernels import kernels
from aml_learn.preprocessing import MISSING, EncodedTable
from aml_learn.training.config import ConditionConfig, ImageEmbeddingConfig
from aml_learn.training.statistics import (
    compute_class_separation,
    replace_extreme_values,
    select_top_indices,
)

WIDTH_BITS = 6
"""The widths of thresholds on projections are rounded, so that they are equal on every CPU."""
MAX_KEY_RANGE_RATIO = 4
"""Keys are counted instead of sorted if their range is at most this many times their number."""


def select_table_conditions(
    layout: FeatureLayout,
    table: EncodedTable,
    sorted_labels: Ints,
    config: ConditionConfig,
    rng: np.random.Generator,
) -> Conditions:
    """Return thresholds, "is" and "is not" per category, and "is missing" per incomplete column.

    "Is missing" keeps one row's term from being a subset of another's. The width of a threshold is
    its feature's standard deviation, which each member scales by its bandwidth.
    """
    ordered_features = _select_numeric_columns(table, sorted_labels, config, rng)
    if table.sparse_feature_count:
        sparse = table.sparse_features.tocoo()
        sparse_columns = _select_by_chi_squared(
            sparse.col,
            sparse.row,
            sorted_labels,
            config.max_sparse_features,
            config.chi_squared_smoothing,
        )
        ordered_features = np.append(ordered_features, layout.sparse_block.start + sparse_columns)
    values = layout.compute_values(table, ordered_features.astype(np.int32))
    thresholds, widths = find_smooth_thresholds(values, config.n_levels, sorted_labels)
    blocks = [build_threshold_chains(ordered_features, thresholds, widths)]
    if layout.category_counts:
        blocks += _select_category_conditions(layout, table, sorted_labels, config)
    return Conditions.concatenate([*blocks, create_missing_conditions(table)])


def build_projection_chains(
    layout: FeatureLayout, table: EncodedTable, level_count: int
) -> Conditions:
    """Return quantile thresholds on each projection, one standard deviation wide."""
    block = layout.projection_block
    features = np.arange(block.start, block.stop, dtype=np.int32)
    values = layout.compute_values(table, features)
    widths = round_significand(values.std(axis=1, keepdims=True), WIDTH_BITS)
    return build_threshold_chains(features, find_quantile_thresholds(values, level_count), widths)


def create_missing_conditions(table: EncodedTable) -> Conditions:
    """Return "is missing" for each numeric or categorical column that has a missing value."""
    incomplete_features = np.flatnonzero(table.get_missing_mask().any(axis=0))
    return Conditions.from_arrays(incomplete_features, Relation.IS_MISSING, 0)


def create_category_conditions(
    layout: FeatureLayout, category_indices: NDArray[np.int64], relation: Relation
) -> Conditions:
    """Return a condition per category, where categories are numbered across all columns."""
    offsets = np.cumsum([0, *layout.category_counts])
    columns = offsets.searchsorted(category_indices, side="right") - 1
    codes = category_indices - offsets[columns]
    return Conditions.from_arrays(layout.categorical_block.start + columns, relation, codes)


def create_indicator_rules(
    layout: FeatureLayout, table: EncodedTable
) -> tuple[Conditions, kernels.SparseBinaryMatrix]:
    """Return a one-clause rule for each category and each sign of a sparse feature that occurs.

    The matrix has shape (n_rows, n_rules), and is 1 where the rule applies.
    """
    category_rows, category_indices = _list_category_occurrences(table)
    category_count = sum(table.category_counts)
    # Keys number the categories, and then a positive and a negative value of each sparse feature.
    sparse = table.sparse_features.tocoo()
    is_observed = ~np.isnan(sparse.data)
    sparse_keys = category_count + 2 * sparse.col.astype(np.int64) + (sparse.data < 0)
    rows = np.append(category_rows, sparse.row[is_observed])
    keys, rule_indices = _factorize_keys(np.append(category_indices, sparse_keys[is_observed]))

    # A clause negates its condition: "is not c" gives "is c", and "<= 0" gives "> 0".
    sparse_columns, sign_bits = np.divmod(keys[keys >= category_count] - category_count, 2)
    sign_conditions = Conditions.from_arrays(
        layout.sparse_block.start + sparse_columns,
        np.where(sign_bits, Relation.ABOVE, Relation.NOT_ABOVE),
        sign_bits * -np.finfo(float).tiny,
    )
    categories = create_category_conditions(layout, keys[keys < category_count], Relation.IS_NOT)
    conditions = Conditions.concatenate([categories, sign_conditions])
    # The matrix has no entry for a missing value, so the clauses must be 0 there too.
    conditions.missing_output[:] = 0

    indptr = np.cumulative_sum(np.bincount(rows, minlength=len(table)), include_initial=True)
    indices = rule_indices[np.argsort(rows, kind="stable")]
    return conditions, kernels.SparseBinaryMatrix(indptr, indices, len(keys))


def fit_image_embedding(
    layout: FeatureLayout, table: EncodedTable, config: ImageEmbeddingConfig
) -> Embedding:
    """Return quantile thresholds on every image feature. No labels are used."""
    values = table.numeric[get_subsample_slice(len(table), config.max_sample_rows)]
    widths: Floats | float = 0.0
    if layout.image_extractor is not None:
        widths = config.descriptor_bandwidth * values.std(axis=0, dtype=np.float64)[:, None]
    thresholds = find_quantile_thresholds(values.T, config.n_levels)
    return Embedding(layout, build_threshold_chains(np.arange(len(thresholds)), thresholds, widths))


def _select_numeric_columns(
    table: EncodedTable, sorted_labels: Ints, config: ConditionConfig, rng: np.random.Generator
) -> Indices:
    """Return all numeric columns, or of a wide table the most informative and some at random."""
    column_count = table.numeric.shape[1]
    if column_count <= config.n_best_numeric + config.n_random_numeric:
        return np.arange(column_count)
    values = replace_extreme_values(table.numeric)
    separation = compute_class_separation(values - values.mean(axis=0), sorted_labels)
    best, others = np.split(select_top_indices(separation, column_count), [config.n_best_numeric])
    return np.sort(np.append(best, rng.choice(others, config.n_random_numeric, replace=False)))


def _select_category_conditions(
    layout: FeatureLayout, table: EncodedTable, labels: Ints, config: ConditionConfig
) -> list[Conditions]:
    """Return the "is" conditions and the "is not" conditions of the most informative categories."""
    rows, category_indices = _list_category_occurrences(table)
    selected = _select_by_chi_squared(
        category_indices, rows, labels, config.max_categories, config.chi_squared_smoothing
    )
    equalities = create_category_conditions(layout, selected, Relation.IS)
    inequalities = create_category_conditions(layout, selected, Relation.IS_NOT)
    # With two categories and no other values, "is not" one is the same as "is" the other.
    is_binary = (np.array(table.category_counts) == 2) & (table.codes.min(axis=0) >= MISSING)
    is_redundant = is_binary[inequalities.feature - layout.categorical_block.start]
    return [equalities, inequalities[~is_redundant]]


def _list_category_occurrences(table: EncodedTable) -> tuple[Indices, Ints]:
    """Return the row and the cross-column category index of each value that has a category."""
    offsets = np.cumsum([0, *table.category_counts], dtype=np.int32)[:-1]
    has_category = table.codes >= 0
    return np.nonzero(has_category)[0], (table.codes + offsets)[has_category]


def _select_by_chi_squared(
    keys: Ints, rows: Indices, labels: Ints, max_count: int, smoothing: int
) -> NDArray[np.int64]:
    """Return the sorted `max_count` keys whose label distribution differs most from the overall.

    Key `keys[i]` occurs in row `rows[i]`.
    """
    distinct_keys, key_indices = _factorize_keys(keys.astype(np.int64))
    if len(distinct_keys) <= max_count:
        return distinct_keys
    key_counts, label_fractions = np.bincount(key_indices), np.bincount(labels) / len(labels)
    label_count = np.int64(len(label_fractions))
    pairs, pair_counts = np.unique(key_indices * label_count + labels[rows], return_counts=True)
    pair_keys, pair_labels = np.divmod(pairs, label_count)
    square_sums = np.bincount(pair_keys, pair_counts**2 / label_fractions[pair_labels])
    chi_squared = (square_sums - key_counts**2) / (key_counts + smoothing)
    return np.sort(distinct_keys[select_top_indices(chi_squared, max_count)])


def _factorize_keys(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], Ints]:
    """Return `np.unique(keys, return_inverse=True)`, in linear time if the key range is small."""
    if keys.max(initial=0) > MAX_KEY_RANGE_RATIO * len(keys):
        distinct_keys, inverse = np.unique(keys, return_inverse=True)
        return distinct_keys, inverse.astype(np.int32)
    is_present = np.bincount(keys) > 0
    return np.flatnonzero(is_present), (np.cumsum(is_present, dtype=np.int32) - 1)[keys]
