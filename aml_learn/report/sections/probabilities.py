"""The section on a classifier's probabilities: calibration, ROC and the decision curve."""

import numpy as np
from sklearn.metrics import roc_curve

from aml_learn.arrays import Floats, Mask, get_subsample_slice
from aml_learn.evaluation.predictions import Predictions
from aml_learn.report import charts
from aml_learn.report.analysis import Analysis
from aml_learn.report.document import (
    Block,
    Cell,
    Chart,
    Figure,
    Row,
    Section,
    Table,
    format_estimate,
)
from aml_learn.report.sections.common import (
    INTERVAL_NAME,
    MODEL_NAME,
    PERCENT_FORMAT,
    get_positive_name,
)
from aml_learn.tasks import BinaryTask

MAX_CALIBRATION_BINS = 10
MIN_BIN_ROWS = 25
MAX_CURVE_POINTS = 500
THRESHOLD_COUNT = 99
MIN_CURVE_END = 0.2
CURVE_END_QUANTILE = 0.99
"""A decision curve ends beyond the threshold, near this quantile of the probabilities."""


def build_probability_section(analysis: Analysis) -> Section:
    """Return the charts and the calibration table of the held-out probabilities."""
    task = analysis.predictions.task
    if isinstance(task, BinaryTask):
        return Section("Calibration and decisions", _build_binary_blocks(analysis, task))
    return Section("Calibration and ROC", _build_multiclass_blocks(analysis))


def compute_net_benefits(
    probabilities: Floats, is_positive: Mask, weights: Floats, thresholds: Floats
) -> Floats:
    """Return the true positives per row, less the false ones times the odds of each threshold.

    >>> probabilities, is_positive = np.array([0.1, 0.3, 0.6, 0.9]), np.array([0, 0, 1, 1]) == 1
    >>> compute_net_benefits(probabilities, is_positive, np.ones(4), np.array([0.2, 0.6])).tolist()
    [0.4375, 0.25]
    """
    benefits = []
    for threshold in thresholds:
        gains = np.where(is_positive, 1, -threshold / (1 - threshold))
        benefits.append(np.average(gains * (probabilities > threshold), weights=weights))
    return np.array(benefits)


def _build_binary_blocks(analysis: Analysis, task: BinaryTask) -> list[Block]:
    """Return the blocks for the probability of the positive class."""
    predictions, positive = analysis.predictions, task.positive_index
    is_positive, weights = predictions.y == positive, predictions.jackknife.weights
    probabilities = {
        name: model.outputs[:, positive]
        for name, model in {MODEL_NAME: predictions, **analysis.baselines}.items()
    }
    subject = f"the probability of {get_positive_name(analysis)!r}"
    calibration, table = _build_calibration(
        predictions, probabilities[MODEL_NAME], is_positive, subject
    )
    chart_row = [calibration]
    caption = f"Calibration of {subject}: each point is a bin of held-out rows, with its interval."
    if is_positive.any() and not is_positive.all():
        curves = [
            (name, _compute_roc(is_positive, scores, weights))
            for name, scores in probabilities.items()
        ]
        point = 1 - analysis.metrics["specificity"].value, analysis.metrics["sensitivity"].value
        chart_row.append(charts.draw_roc_curves(curves, point))
        caption += f" The dot on the ROC curve marks the threshold of {task.threshold:.4g}."

    usual_end = np.quantile(probabilities[MODEL_NAME], CURVE_END_QUANTILE)
    end = min(max(usual_end, 1.2 * task.threshold, MIN_CURVE_END), 0.99)
    thresholds = np.linspace(0, end, THRESHOLD_COUNT)
    benefits = {
        name: (thresholds, compute_net_benefits(p, is_positive, weights, thresholds))
        for name, p in probabilities.items()
    }
    all_benefits = compute_net_benefits(np.ones(len(weights)), is_positive, weights, thresholds)
    decision_chart = charts.draw_decision_curves(
        benefits, (thresholds, all_benefits), task.threshold
    )
    decision_caption = (
        "Net benefit is the true positives per row, less the false positives times t / (1 − t) at "
        "the threshold t. If a missed positive costs 5 false alarms, read it at t = 1/6. A model "
        "is of use where its curve is above both of the rules that need no model."
    )
    return [Figure(chart_row, caption), table, Figure([decision_chart], decision_caption)]


def _build_multiclass_blocks(analysis: Analysis) -> list[Block]:
    """Return the blocks for the probability of the predicted class, and each class's ROC curve."""
    predictions = analysis.predictions
    y, outputs, weights = predictions.y, predictions.outputs, predictions.jackknife.weights
    subject = "the probability of the predicted class"
    calibration, table = _build_calibration(
        predictions, outputs.max(axis=1), y == predictions.y_pred, subject
    )
    counts = np.bincount(y)
    frequent = np.sort(np.argsort(-counts, kind="stable")[: len(charts.COLORS)])
    curves = [
        (predictions.class_names[index], _compute_roc(y == index, outputs[:, index], weights))
        for index in frequent
        if 0 < counts[index] < len(y)
    ]
    classes = f"the {len(curves)} most frequent classes, each"
    if len(curves) == predictions.task.n_classes:
        classes = "each class"
    caption = (
        f"Calibration of {subject}, and the ROC curve of {classes} against the rest. A decision "
        "curve needs two classes."
    )
    return [Figure([calibration, charts.draw_roc_curves(curves, None)], caption), table]


def _build_calibration(
    predictions: Predictions, probabilities: Floats, is_event: Mask, subject: str
) -> tuple[Chart, Table]:
    """Return how often `is_event` in bins of `probabilities` with similar numbers of rows."""
    jackknife = predictions.frequency_jackknife
    bin_count = min(max(len(predictions) // MIN_BIN_ROWS, 2), MAX_CALIBRATION_BINS)
    edges = np.quantile(probabilities, np.arange(1, bin_count) / bin_count)
    bin_indices = edges.searchsorted(probabilities)
    masks = [bin_indices == index for index in np.unique(bin_indices)]
    masks.append(np.ones(len(predictions), bool))
    predicted = np.array([np.average(probabilities, weights=jackknife.weights * m) for m in masks])
    observed = [jackknife.estimate_proportion(is_event, mask) for mask in masks]
    labels = [f"{probabilities[m].min():.1%} to {probabilities[m].max():.1%}" for m in masks[:-1]]
    rows: list[Row] = []
    for label, mask, mean, estimate in zip(
        [*labels, "All rows"], masks, predicted, observed, strict=True
    ):
        # Compared as printed, since a bin without errors has a bound of exactly 100%.
        low, rounded_mean, high = np.round([estimate.low, mean, estimate.high], 3)
        is_outside = not low <= rounded_mean <= high
        mean_cell = Cell(format(mean, PERCENT_FORMAT), is_emphasized=is_outside)
        frequency = format_estimate(estimate, PERCENT_FORMAT)
        rows.append([label, f"{mask.sum():,}", mean_cell, frequency.text, frequency.detail])
    table = Table(
        caption=(
            f"Calibration of {subject}. A mean is bold if it lies outside the interval, which "
            "happens by chance in about 1 bin of 20."
        ),
        header=["Probability", "Rows", "Mean probability", "Observed", INTERVAL_NAME],
        rows=rows,
    )
    return charts.draw_calibration(predicted[:-1], observed[:-1]), table


def _compute_roc(is_positive: Mask, scores: Floats, weights: Floats) -> charts.Curve:
    """Return at most about MAX_CURVE_POINTS points of the ROC curve, with both of its ends."""
    x, y, _ = roc_curve(is_positive, scores, sample_weight=weights)
    points = get_subsample_slice(len(x), MAX_CURVE_POINTS)
    return np.append(x[points], 1), np.append(y[points], 1)
