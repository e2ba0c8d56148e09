"""The wording and the number formats that the sections share."""

from aml_learn.arrays import Floats
from aml_learn.evaluation.formatting import choose_format
from aml_learn.evaluation.jackknife import CONFIDENCE_LEVEL, Estimate
from aml_learn.evaluation.predictions import Predictions
from aml_learn.report.analysis import Analysis
from aml_learn.tasks import BinaryTask

MODEL_NAME = "This model"
INTERVAL_NAME = f"{CONFIDENCE_LEVEL:.0%} confidence interval"
SCORE_FORMAT = "z.3f"
PERCENT_FORMAT = "z.1%"
ERROR_DIGITS = 3
TARGET_UNIT_METRICS = ("rmse", "mae")
LOSS_METRICS = ("log_loss", "brier", *TARGET_UNIT_METRICS)


def choose_metric_format(analysis: Analysis, key: str) -> str:
    """Return the format of the metric `key`. Errors in the target's units share one."""
    if key in TARGET_UNIT_METRICS:
        return choose_format(analysis.metrics["mae"].value, ERROR_DIGITS)
    return SCORE_FORMAT


def compare_metric(
    analysis: Analysis, baseline_metrics: dict[str, Estimate], key: str
) -> tuple[Estimate, str | None]:
    """Return the model's metric `key` minus a baseline's, and "better" or "worse" if clear."""
    jackknife = analysis.predictions.jackknife
    difference = jackknife.estimate_difference(analysis.metrics[key], baseline_metrics[key])
    # Bounds count as printed, so that a difference of +0.000 is never called better.
    number_format = choose_metric_format(analysis, key)
    printed_bounds = [format(bound, number_format) for bound in (difference.low, difference.high)]
    excludes_zero = difference.low > 0 or difference.high < 0
    if not excludes_zero or format(0.0, number_format) in printed_bounds:
        return difference, None
    return difference, "better" if (difference.value < 0) == (key in LOSS_METRICS) else "worse"


def get_positive_name(analysis: Analysis) -> str | None:
    """Return the positive class as text, or None unless there are two classes."""
    task = analysis.predictions.task
    if isinstance(task, BinaryTask):
        return analysis.predictions.class_names[task.positive_index]
    return None


def estimate_coverage(predictions: Predictions, bounds: Floats) -> Estimate:
    """Return the fraction of true values that lie within their `bounds`, of shape (n_rows, 2)."""
    is_covered = (bounds[:, 0] <= predictions.y) & (predictions.y <= bounds[:, 1])
    return predictions.frequency_jackknife.estimate_proportion(is_covered)
