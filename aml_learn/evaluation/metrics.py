"""The metrics of `aml evaluate` and of the report, with their confidence intervals."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.evaluation.jackknife import (
    Estimate,
    Jackknife,
    SampleSize,
    combine_sample_sizes,
    divide_replicates,
)
from aml_learn.evaluation.predictions import Predictions
from aml_learn.tasks import BinaryTask

MIN_PROBABILITY = 1e-15
"""In the log loss, the probability of a class that the model rules out or has never seen."""
NATURAL_SORT_DIGITS = 20
AUC_SIZE_FACTOR = 3
"""A random ranking of m and n rows has the variance of a proportion of 3 / (1/m + 1/n) rows."""
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
"""The printed name of each metric, by its key in `compute_metrics` and in JSON."""


@dataclass(frozen=True, kw_only=True)
class ClassMetrics:
    """The metrics of each class. All but `row_counts` use the sample weights."""

    class_names: list[str]
    """The classes that are true or predicted in some row. They index the fields below."""
    row_counts: Indices
    precision: Floats
    recall: Floats
    f1: Floats
    confusion_matrix: NDArray[Any]
    """True classes by predicted classes. Integers, unless there are sample weights."""


def compute_metrics(predictions: Predictions) -> dict[str, Estimate]:
    """Return the metrics that apply to the task of `predictions`, by the keys of METRIC_NAMES."""
    if not predictions.task.is_classification:
        return _compute_regression_metrics(predictions)
    jackknife, y, y_pred = predictions.jackknife, predictions.y, predictions.y_pred
    is_true = y[:, None] == np.arange(predictions.task.n_classes)
    true_probabilities = (predictions.outputs * is_true).sum(axis=1)
    log_losses = -np.log(true_probabilities.clip(MIN_PROBABILITY, 1))
    squared_errors = ((predictions.outputs - is_true) ** 2).sum(axis=1) + ~is_true.any(axis=1)
    if isinstance(predictions.task, BinaryTask):
        squared_errors /= 2  # By convention, only one of two classes counts.
    estimates = {
        "accuracy": jackknife.estimate_proportion(y == y_pred),
        "macro_f1": _estimate_macro_f1(predictions),
        "log_loss": jackknife.estimate_positive(jackknife.average_rows(log_losses)),
        "brier": jackknife.estimate_positive(jackknife.average_rows(squared_errors)),
        "auc": _estimate_macro_auc(predictions),
    }
    if isinstance(predictions.task, BinaryTask):
        positive, is_correct = predictions.task.positive_index, y == y_pred
        estimates |= {
            "sensitivity": jackknife.estimate_proportion(is_correct, y == positive),
            "specificity": jackknife.estimate_proportion(is_correct, y == 1 - positive),
            "ppv": jackknife.estimate_proportion(is_correct, y_pred == positive),
            "npv": jackknife.estimate_proportion(is_correct, y_pred != positive),
        }
    return estimates


def compute_class_metrics(predictions: Predictions) -> ClassMetrics:
    """Return the precision, recall and F1 of each class, and the confusion matrix."""
    y, y_pred, names = predictions.y, predictions.y_pred, predictions.class_names
    indices = sorted(np.union1d(y, y_pred).tolist(), key=lambda i: _get_natural_sort_key(names[i]))
    options = {"labels": indices, "sample_weight": predictions.sample_weight}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A single label was found")
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            y, y_pred, average=None, zero_division=0.0, **options
        )
        confusion_matrix = metrics.confusion_matrix(y, y_pred, **options)
    return ClassMetrics(
        class_names=[names[index] for index in indices],
        row_counts=np.bincount(y, minlength=len(names))[indices],
        precision=precision,
        recall=recall,
        f1=f1,
        confusion_matrix=confusion_matrix,
    )


def _compute_regression_metrics(predictions: Predictions) -> dict[str, Estimate]:
    """Return the RMSE, the MAE and R², which is undefined if the true values are constant."""
    jackknife, y = predictions.jackknife, predictions.y
    errors = predictions.y_pred - y
    mse = jackknife.average_rows(errors**2)
    centered = y - np.median(y)
    variances = jackknife.average_rows(centered**2) - jackknife.average_rows(centered) ** 2
    unexplained = jackknife.estimate_positive(divide_replicates(mse, variances))
    return {
        "rmse": jackknife.estimate_positive(mse).transform(np.sqrt),
        "mae": jackknife.estimate_positive(jackknife.average_rows(np.abs(errors))),
        "r2": unexplained.transform(lambda fraction: 1 - fraction),
    }


def _estimate_macro_f1(predictions: Predictions) -> Estimate:
    """Return the mean F1 of the classes that are true or predicted in some row."""
    jackknife, y, y_pred = predictions.jackknife, predictions.y, predictions.y_pred
    f1_sums = class_counts = jackknife.sum_rows(0)
    sizes = []
    for index in np.union1d(y, y_pred):
        is_true, is_predicted = y == index, y_pred == index
        f1 = divide_replicates(
            2 * jackknife.sum_rows(is_true & is_predicted),
            jackknife.sum_rows(is_true) + jackknife.sum_rows(is_predicted),
        )
        f1_sums, class_counts = f1_sums + np.nan_to_num(f1), class_counts + ~np.isnan(f1)
        sizes.append(jackknife.measure_sample(is_true | is_predicted))
    max_size = combine_sample_sizes(sizes, len(sizes) ** 2)
    return jackknife.estimate_fraction(divide_replicates(f1_sums, class_counts), max_size)


def _estimate_macro_auc(predictions: Predictions) -> Estimate:
    """Return the mean one-vs-rest AUC over the task's classes that have true rows."""
    jackknife, y, class_count = predictions.jackknife, predictions.y, predictions.task.n_classes
    indices = np.unique(y)
    auc_sums = class_counts = jackknife.sum_rows(0)
    if len(indices) < 2:
        return Estimate(auc_sums + np.nan)
    if class_count == 2 and indices.tolist() == [0, 1]:
        indices = indices[1:]  # Each of two classes has the same AUC against the other.
    sizes: list[SampleSize] = []
    for index in indices[indices < class_count]:
        is_positive = y == index
        auc = _compute_auc(jackknife, is_positive, predictions.outputs[:, index])
        auc_sums, class_counts = auc_sums + np.nan_to_num(auc), class_counts + ~np.isnan(auc)
        sizes += jackknife.measure_sample(is_positive), jackknife.measure_sample(~is_positive)
    max_size = combine_sample_sizes(sizes, AUC_SIZE_FACTOR * class_counts[0] ** 2)
    return jackknife.estimate_fraction(divide_replicates(auc_sums, class_counts), max_size)


def _compute_auc(jackknife: Jackknife, is_positive: Mask, scores: Floats) -> Floats:
    """Return the replicates of the weighted fraction of pairs in which the positive ranks higher.

    Leaving a unit out removes every pair that has a row in it. Pairs with both rows in it would
    be subtracted twice, so they are added back once.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    positive_weights = jackknife.weights * is_positive
    negative_weights = jackknife.weights * ~is_positive
    positives_above = _sum_lower_ranks(ranks.max() - ranks, positive_weights)
    negatives_below = _sum_lower_ranks(ranks, negative_weights)
    pair_sums = jackknife.sum_rows(np.where(is_positive, negatives_below, positives_above))
    pair_sums -= pair_sums[0] / 2  # Each pair was counted from both of its rows.

    units = jackknife.unit_indices
    if units.max() + 1 < len(units):
        ranks_by_unit = np.unique(units * len(units) + ranks, return_inverse=True)[1]
        unit_negatives = np.bincount(units, negative_weights)
        in_earlier_units = (unit_negatives.cumsum() - unit_negatives)[units]
        below_in_unit = _sum_lower_ranks(ranks_by_unit, negative_weights) - in_earlier_units
        pair_sums[1:] += np.bincount(units, positive_weights * below_in_unit)
    pair_counts = jackknife.sum_rows(is_positive) * jackknife.sum_rows(~is_positive)
    return divide_replicates(pair_sums, pair_counts)


def _sum_lower_ranks(ranks: Indices, weights: Floats) -> Floats:
    """Return, for each row, the sum of the `weights` of lower `ranks`, with ties counted half."""
    rank_weights = np.bincount(ranks, weights)
    return np.asarray((rank_weights.cumsum() - rank_weights / 2)[ranks])


def _get_natural_sort_key(name: str) -> tuple[str, str]:
    """Return a sort key that orders the digits in names by value, so 2 comes before 10."""
    return re.sub(r"\d+", lambda match: match[0].zfill(NATURAL_SORT_DIGITS), name), name
