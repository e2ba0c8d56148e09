"""Detection of a mistyped regression target, which would dominate every squared error.

It is a single value that neither the tail of the other targets nor the row's features account for.
Several similar values are evidence for each other, so they are never outliers.
"""

import numpy as np

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.preprocessing import EncodedTable
from aml_learn.tasks import TargetScale
from aml_learn.training.atom_sets import FitResult
from aml_learn.training.calibration import round_coefficients
from aml_learn.training.config import OutlierConfig
from aml_learn.training.training_set import TrainingSet

MIN_REPEATED_WEIGHT = 2
"""A row of this weight stands for several equal rows."""


def find_target_outliers(
    table: EncodedTable, y: Floats, sample_weight: Floats, config: OutlierConfig
) -> Indices:
    """Return the indices of the rows whose target is isolated, and explained by no feature."""
    if len(y) < config.min_rows:
        return np.zeros(0, np.intp)
    rows = _find_isolated_values(y, config)
    rows = rows[sample_weight[rows] < MIN_REPEATED_WEIGHT]
    if not len(rows):
        return rows
    is_isolated = _find_isolated_rows(table, config)
    if is_isolated.sum() > max(config.max_isolated_fraction * len(y), 1):
        return rows
    return rows[~is_isolated[rows]]


def shrink_unsupported_scores(
    result: FitResult, training_set: TrainingSet, config: OutlierConfig
) -> FitResult:
    """Return `result`, shrunk toward the mean if its held-out support is a single row.

    With heavy tails, one large target that a member predicted by chance can set the blend.
    """
    assert result.out_of_fold_scores is not None
    (prior,), weights = training_set.prior, training_set.sample_weight
    deviations = result.out_of_fold_scores[:, 0] - prior
    products, squares = weights * deviations * (training_set.y - prior), weights * deviations**2
    row = products.argmax()
    remaining_fraction = 1 - min(1 / weights[row], 1)  # Only one copy of the row is left out.
    products[row] *= remaining_fraction
    squares[row] *= remaining_fraction
    if (
        len(weights) < config.min_rows
        or products.sum() >= config.min_jackknife_slope * squares.sum()
    ):
        return result
    slope = float(round_coefficients(max(products.sum() / squares.sum(), config.min_shrinkage)))
    return result.rescale_scores(TargetScale(center=prior * (1 - slope), scale=slope))


def _find_isolated_values(y: Floats, config: OutlierConfig) -> Indices:
    """Return the extreme values that are far beyond the tail, each with no like value beside it."""
    deviations = y / 2 - np.median(y / 2)
    order = np.argsort(-np.abs(deviations), kind="stable")[: config.max_outliers + config.tail_size]
    order = order[deviations[order] != 0]
    logarithms, min_spacing = np.log(np.abs(deviations[order])), np.log(config.min_deviation_ratio)
    for count in range(config.max_outliers, 0, -1):
        tail = logarithms[count : count + config.tail_size]
        if len(tail) < config.min_tail_size:
            continue
        # Hill's estimator. It is the mean log spacing of the two largest values of a Pareto tail.
        tail_index = (tail[:-1] - tail[-1]).mean()
        if logarithms[count - 1] - tail[0] < max(min_spacing, config.min_surprisal * tail_index):
            continue
        signs, extremes = np.sign(deviations[order[:count]]), logarithms[:count]
        is_similar = (signs == signs[:, None]) & (
            np.abs(extremes - extremes[:, None]) < min_spacing
        )
        return order[:count][is_similar.sum(axis=1) == 1]
    return order[:0]


def _find_isolated_rows(table: EncodedTable, config: OutlierConfig) -> Mask:
    """Return a mask of the rows that alone have a category, or are far beyond all in a number."""
    is_isolated = np.zeros(len(table), bool)
    for codes in table.codes.T:
        _, inverse, counts = np.unique(codes, return_inverse=True, return_counts=True)
        is_isolated |= counts[inverse] == 1
    for values in table.numeric.T:
        rows = np.flatnonzero(np.isfinite(values))
        if len(rows) > 1:
            deviations = np.abs(values[rows] / 2 - np.median(values[rows] / 2))
            second, first = np.argsort(deviations)[-2:]
            is_isolated[rows[first]] |= (
                deviations[first] / config.min_feature_ratio > deviations[second]
            )
    return is_isolated
