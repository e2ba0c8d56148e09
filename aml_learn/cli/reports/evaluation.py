"""The output of `aml evaluate`."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from aml_learn.cli import output
from aml_learn.cli.inputs.dataset import LabeledDataset
from aml_learn.cli.options import TrainingOptions
from aml_learn.cli.reports.training import describe_task
from aml_learn.cli.scoring import Evaluation
from aml_learn.evaluation.formatting import choose_format, format_interval, format_value
from aml_learn.evaluation.jackknife import CONFIDENCE_LEVEL, Estimate
from aml_learn.evaluation.metrics import (
    METRIC_NAMES,
    ClassMetrics,
    compute_class_metrics,
    compute_metrics,
)
from aml_learn.tasks import BinaryTask, argsort_labels

MAX_CONFUSION_MATRIX_CLASSES = 30
PRINTED_DIGITS = 4
INTERVAL_TITLE = f"{CONFIDENCE_LEVEL:.0%} interval"
ROLE_PHRASES = {"weight": "weighted by", "group": "grouped by", "time": "ordered by"}


def evaluation_to_json(evaluation: Evaluation, dataset: LabeledDataset) -> dict[str, Any]:
    """Return the JSON object of `aml evaluate --json`."""
    predictions, task = evaluation.predictions, evaluation.predictions.task
    metrics = compute_metrics(predictions)
    document: dict[str, Any] = {"task": dataset.task_name, "rows": len(predictions)}
    document |= _metrics_to_json(metrics)
    document["intervals"] = {
        key: [estimate.low, estimate.high] if estimate.has_interval else None
        for key, estimate in metrics.items()
    }
    if task.is_classification:
        document |= _class_metrics_to_json(compute_class_metrics(predictions))
    if isinstance(task, BinaryTask):
        document["positive_label"] = predictions.class_names[task.positive_index]
        document["threshold"] = task.threshold
    if evaluation.training_means is not None:
        document["baseline"] = _metrics_to_json(compute_metrics(evaluation.training_means))
    document["target"] = dataset.target_name
    document["unlabelled_rows"] = dataset.unlabeled_row_count
    document.update(dataset.role_columns.items())
    if evaluation.fold_scores is None:
        document["training_rows"] = evaluation.is_training_data
    else:
        document["folds"] = evaluation.fold_scores
    return document


def format_saved_model_title(
    evaluation: Evaluation, dataset: LabeledDataset, model_path: Path
) -> list[str]:
    """Return the lines above the metrics of a saved model."""
    rows = f"{len(dataset):,} rows"
    if evaluation.is_training_data:
        rows = f"its own {len(dataset):,} training rows"
    return [f"{model_path} on {rows}{_describe_roles(dataset)}"]


def format_cross_validation_title(
    evaluation: Evaluation, dataset: LabeledDataset, options: TrainingOptions
) -> list[str]:
    """Return the lines above the metrics of a cross-validation."""
    fold_count = len(evaluation.fold_scores or ())
    if dataset.time_ranks is None:
        title = f"{fold_count}-fold cross-validation on {evaluation.row_count:,} rows"
    else:
        title = (
            f"{fold_count} folds in time order, "
            f"testing {len(evaluation.predictions):,} of {evaluation.row_count:,} rows"
        )
    return [title + _describe_roles(dataset), describe_task(dataset, options)]


def print_metrics(evaluation: Evaluation) -> None:
    """Print the metrics and their intervals beside those of a constant prediction."""
    predictions, task = evaluation.predictions, evaluation.predictions.task
    metrics = compute_metrics(predictions)
    if evaluation.training_means is not None:
        _print_regression_metrics(metrics, compute_metrics(evaluation.training_means))
        return
    if isinstance(task, BinaryTask):
        positive_name = predictions.class_names[task.positive_index]
        output.print_lines(
            f"Positive class: {positive_name!r}, predicted above a probability of "
            f"{task.threshold:.4g}"
        )
    class_metrics = compute_class_metrics(predictions)
    baselines = _format_constant_baselines(class_metrics, isinstance(task, BinaryTask))
    number_format = f"z.{PRINTED_DIGITS}f"
    rows = (
        [
            METRIC_NAMES[key],
            format_value(estimate.value, number_format),
            format_interval(estimate, number_format),
            baselines.get(key, ""),
        ]
        for key, estimate in metrics.items()
    )
    output.print_table(["", "model", INTERVAL_TITLE, "baseline"], rows)
    output.print_lines()
    order = argsort_labels(class_metrics.class_names, evaluation.class_order)
    _print_class_metrics(class_metrics, order)


def _metrics_to_json(metrics: dict[str, Estimate]) -> dict[str, float | None]:
    """Return the value of each of `metrics`, or None where it is undefined."""
    return {
        key: estimate.value if np.isfinite(estimate.value) else None
        for key, estimate in metrics.items()
    }


def _class_metrics_to_json(metrics: ClassMetrics) -> dict[str, Any]:
    """Return the JSON keys and values of the `metrics` of each class."""
    return {
        "classes": metrics.class_names,
        "class_rows": metrics.row_counts.tolist(),
        "precision": metrics.precision.tolist(),
        "recall": metrics.recall.tolist(),
        "f1": metrics.f1.tolist(),
        "confusion": metrics.confusion_matrix.tolist(),
    }


def _describe_roles(dataset: LabeledDataset) -> str:
    """Return the end of a title, such as ", labeled by 'y', weighted by 'w'"."""
    phrases = [f", {ROLE_PHRASES[role]} {name!r}" for role, name in dataset.role_columns.items()]
    if dataset.target_name:
        verb = "predicting" if dataset.is_regression else "labeled by"
        phrases.insert(0, f", {verb} {dataset.target_name!r}")
    return "".join(phrases)


def _print_regression_metrics(metrics: dict[str, Estimate], baseline: dict[str, Estimate]) -> None:
    """Print a table with rows for the model, its intervals and the `baseline`."""
    error_format = choose_format(metrics["mae"].value or baseline["mae"].value, PRINTED_DIGITS)
    formats = {"rmse": error_format, "mae": error_format, "r2": f"z.{PRINTED_DIGITS}f"}
    rows = [
        ["Model", *(format_value(metrics[key].value, formats[key]) for key in formats)],
        [INTERVAL_TITLE, *(format_interval(metrics[key], formats[key]) for key in formats)],
        ["Baseline (mean)", *(format_value(baseline[key].value, formats[key]) for key in formats)],
    ]
    output.print_table(["", *(METRIC_NAMES[key] for key in formats)], rows)


def _format_constant_baselines(metrics: ClassMetrics, is_binary: bool) -> dict[str, str]:
    """Return the best value that a constant prediction reaches on the tested rows, by metric."""
    frequencies = metrics.confusion_matrix.sum(axis=1) / metrics.confusion_matrix.sum()
    brier = (1 - frequencies @ frequencies) / (2 if is_binary else 1)
    return {
        "accuracy": f"majority class: {frequencies.max():.4f}",
        "log_loss": f"class priors: {special.entr(frequencies).sum():z.4f}",
        "brier": f"class priors: {brier:z.4f}",
    }


def _print_class_metrics(metrics: ClassMetrics, class_indices: list[int]) -> None:
    """Print the metrics of `class_indices`, and their confusion matrix."""
    rows = (
        [
            metrics.class_names[index],
            str(metrics.row_counts[index]),
            f"{metrics.precision[index]:.3f}",
            f"{metrics.recall[index]:.3f}",
            f"{metrics.f1[index]:.3f}",
        ]
        for index in class_indices
    )
    output.print_table(["class", "rows", "precision", "recall", "F1"], rows)
    output.print_lines()
    _print_confusion_matrix(metrics, class_indices)


def _print_confusion_matrix(metrics: ClassMetrics, class_indices: list[int]) -> None:
    """Print the confusion matrix in the order of `class_indices`, unless it is too large."""
    names = [metrics.class_names[index] for index in class_indices]
    matrix = metrics.confusion_matrix[class_indices][:, class_indices]
    if len(names) > MAX_CONFUSION_MATRIX_CLASSES:
        output.print_lines(f"The confusion matrix of {len(names)} classes is in the --json output.")
        return
    count_format = "d" if matrix.dtype.kind == "i" else ".6g"
    rows = (
        [name, *(format(count, count_format) for count in counts)]
        for name, counts in zip(names, matrix.tolist(), strict=True)
    )
    output.print_table(["true \\ predicted", *names], rows)
