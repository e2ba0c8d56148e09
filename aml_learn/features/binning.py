"""Thresholds on numeric features, and the two chains of conditions that they define.

Thresholds are an array of shape (n_features, n_levels - 1). Each row is ascending, and is padded
with infinity. A feature has one chain for "above each threshold" and one for "not above".

>>> thresholds = find_quantile_thresholds(np.array([[1.0, 2, 4, 9]]), level_count=2)
>>> chains = build_threshold_chains(np.array([7]), thresholds)
>>> chains.feature.tolist(), chains.relation.tolist(), chains.value.tolist()
([7, 7], [0, 1], [3.0, 3.0])
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aml_learn.features.conditions import Conditions
from aml_learn.kernels import as_kernel_array, kernels

SPLIT_TREE_DEPTH = 3
"""The depth of the decision tree on each feature that supplies the supervised thresholds."""


def find_quantile_thresholds(feature_values: NDArray[Any], level_count: int) -> NDArray[np.float64]:
    """Return thresholds at quantiles of each row of `feature_values`, (n_features, n_rows).

    Each threshold lies about midway between two adjacent values.
    """
    thresholds, _ = find_smooth_thresholds(feature_values, level_count)
    return thresholds


def find_smooth_thresholds(
    feature_values: NDArray[Any], level_count: int, labels: NDArray[np.int32] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return quantile thresholds, and for each a smoothing width of about a standard deviation.

    `feature_values` has shape (n_features, n_rows). With `labels`, a few thresholds go where they
    separate the classes best, since a quantile rarely lies exactly there.
    """
    if labels is None:
        sorted_values = np.array(feature_values, np.float64, order="C")
        sorted_values.sort(axis=1)
        return kernels.find_thresholds(sorted_values, level_count)
    feature_values = as_kernel_array(feature_values, np.float64)
    sort_order = feature_values.argsort(axis=1)
    return kernels.find_thresholds(
        feature_values, level_count, sort_order, labels, SPLIT_TREE_DEPTH
    )


def build_threshold_chains(
    features: NDArray[Any],
    thresholds: NDArray[np.float64],
    widths: NDArray[np.float64] | float = 0.0,
) -> Conditions:
    """Return an ABOVE chain and a NOT_ABOVE chain for each of `features`, from its `thresholds`.

    The higher a constant is on its chain, the fewer rows have it. `widths` broadcasts against
    `thresholds`.
    """
    feature, relation, value, width = kernels.build_threshold_chains(
        as_kernel_array(features, np.int32),
        as_kernel_array(thresholds, np.float64),
        np.full(thresholds.shape, widths, np.float64),
    )
    return Conditions(feature, relation, value, width, np.ones(len(feature), np.float32))
