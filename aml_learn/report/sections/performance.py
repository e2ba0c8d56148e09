"""The section on cross-validated metrics, beside those of the baselines."""

import numpy as np

from aml_learn.evaluation import baselines
from aml_learn.evaluation.metrics import METRIC_NAMES, compute_class_metrics
from aml_learn.report.analysis import Analysis
from aml_learn.report.document import Block, Cell, Paragraph, Row, Section, Table, format_estimate
from aml_learn.report.sections.common import (
    INTERVAL_NAME,
    LOSS_METRICS,
    MODEL_NAME,
    SCORE_FORMAT,
    choose_metric_format,
    compare_metric,
    get_positive_name,
)
from aml_learn.tasks import argsort_labels

CONSTANT_METRICS = (*LOSS_METRICS, "accuracy")
"""The metrics that are informative for a constant prediction."""
RANKING_METRICS = (*LOSS_METRICS, "auc", "r2")
"""The others depend on the threshold, and reward costs of errors that may not be the reader's."""
MAX_CONFUSION_CLASSES = 10
MAX_PRINTED_CLASSES = 50


def build_performance_section(analysis: Analysis) -> Section:
    """Return the method of validation, the metrics of every model, and those of each class."""
    blocks: list[Block] = [Paragraph(_describe_validation(analysis)), _build_metric_table(analysis)]
    if analysis.predictions.task.is_classification:
        blocks += _build_class_tables(analysis)
    return Section("Performance", blocks)


def _describe_validation(analysis: Analysis) -> str:
    """Return how the rows were split, and what the intervals take to be independent."""
    validation, predictions = analysis.validation, analysis.predictions
    row_count, fold_count = len(validation.dataset), len(validation.splits)
    sentences = []
    if row_count > len(analysis.dataset):
        sentences.append(f"The weights count {row_count:,} observations, each taken as a row.")
    if validation.dataset.time_ranks is None:
        sentences.append(
            f"The rows were divided into {fold_count} stratified folds, and each fold was "
            "predicted by a model that was trained on the others."
        )
        unit = "rows" if validation.group_count == row_count else "sets"
    else:
        sentences.append(
            f"In {fold_count} folds in time order, {len(predictions):,} of {row_count:,} rows were "
            "predicted by a model that was trained only on earlier rows. The first folds train on "
            "few rows, which tends to understate the final model."
        )
        unit = "blocks of time"
    if validation.group_count < row_count:
        relation = "duplicates" if validation.dataset.groups is None else "groups and duplicates"
        sentences.append(
            f"With {relation} kept together, there are {validation.group_count:,} sets of related "
            "rows, and no set was both trained and tested on."
        )
    unit_count = predictions.jackknife.unit_indices.max() + 1
    sentences.append(
        f"The intervals come from a jackknife over {unit_count:,} {unit}, widened to allow for "
        "the variation of training. They do not cover a change in the population, or choices that "
        "were made by looking at these rows."
    )
    return " ".join(sentences)


def _build_metric_table(analysis: Analysis) -> Table:
    """Return each metric of the model, of the baselines and of a constant, with differences."""
    constant_metrics = analysis.constant_metrics
    rows = []
    for key, estimate in analysis.metrics.items():
        number_format = choose_metric_format(analysis, key)
        row: Row = [METRIC_NAMES[key], format_estimate(estimate, number_format)]
        for metrics in analysis.baseline_metrics.values():
            difference, direction = compare_metric(analysis, metrics, key)
            cell = format_estimate(difference, "+" + number_format)
            if direction and key in RANKING_METRICS:
                cell = Cell(f"{direction}, {cell.text}", cell.detail, is_emphasized=True)
            row += format_estimate(metrics[key], number_format), cell
        is_informative = key in CONSTANT_METRICS
        row.append(format_estimate(constant_metrics[key], number_format) if is_informative else "")
        rows.append(row)
    header = ["Metric", MODEL_NAME]
    for name in analysis.baselines:
        header += name, "Difference"
    return Table(
        caption=(
            f"Held-out metrics on the same folds, each above its {INTERVAL_NAME}. A difference is "
            "this model minus the baseline on its left. For a metric that needs no threshold, it "
            "is bold if its interval excludes 0."
        ),
        header=[*header, "Constant"],
        rows=rows,
        note=f"{_define_metrics(analysis)} {_describe_baselines(analysis)}",
    )


def _define_metrics(analysis: Analysis) -> str:
    """Return the definitions that the metrics' names leave open."""
    if analysis.dataset.is_regression:
        return "RMSE and MAE are in the target's units. The constant is the training mean."
    text = "Lower is better for log loss and Brier score. The constant is the class frequencies."
    if (positive_name := get_positive_name(analysis)) is None:
        return f"{text} AUC is the mean over the classes, each against the rest."
    return (
        f"{text} Every model predicts {positive_name!r} above a probability of "
        f"{analysis.predictions.task.threshold:.4g}. PPV and NPV are the positive and negative "
        "predictive values. The Gini coefficient is 2 × AUC − 1."
    )


def _describe_baselines(analysis: Analysis) -> str:
    """Return how the baselines were prepared and tuned."""
    text = (
        "The baselines are scikit-learn's, on the same columns and without this model's "
        "constraints, and are prepared and tuned within each fold's training rows. The linear one "
        "has standardized numbers, missing-value indicators, one-hot categories and an L2 penalty."
    )
    if baselines.BOOSTING_NAME not in analysis.baselines:
        return f"{text} Boosting is left out above {baselines.MAX_BOOSTED_CLASSES} classes."
    return (
        f"{text} Boosting has trees of depth {baselines.BOOSTING_PARAMETERS['max_depth']}, stops "
        f"early, and selects at most {baselines.MAX_BOOSTED_FEATURES} numeric columns, and "
        "as many words."
    )


def _build_class_tables(analysis: Analysis) -> list[Table]:
    """Return the confusion matrix unless it is large, and the metrics of more than two classes."""
    predictions = analysis.predictions
    metrics = compute_class_metrics(predictions)
    order = argsort_labels(metrics.class_names, analysis.dataset.class_order)
    names, tables = [metrics.class_names[index] for index in order], []
    if len(names) <= MAX_CONFUSION_CLASSES:
        matrix, is_weighted = metrics.confusion_matrix, predictions.sample_weight is not None
        count_format = ",.6g" if is_weighted else ",d"
        rows: list[Row] = [
            [
                metrics.class_names[i],
                *(Cell(format(matrix[i, j], count_format), is_emphasized=i == j) for j in order),
            ]
            for i in order
        ]
        caption = f"The {'weight' if is_weighted else 'number'} of held-out rows by class."
        header = ["True \\ predicted", *names]
        tables.append(Table(caption=caption, header=header, rows=rows, is_narrow=True))
    if get_positive_name(analysis) is None:
        tables.append(_build_recall_table(analysis))
    return tables


def _build_recall_table(analysis: Analysis) -> Table:
    """Return the recall and precision of each class, or of the most frequent ones."""
    predictions, order = analysis.predictions, analysis.model.task.print_order
    y, y_pred, jackknife = predictions.y, predictions.y_pred, predictions.jackknife
    counts = np.bincount(y, minlength=len(order))
    frequent = np.argsort(-counts, kind="stable")[:MAX_PRINTED_CLASSES]
    rows: list[Row] = [
        [
            predictions.class_names[index],
            f"{counts[index]:,}",
            format_estimate(jackknife.estimate_proportion(y == y_pred, y == index), SCORE_FORMAT),
            format_estimate(
                jackknife.estimate_proportion(y == y_pred, y_pred == index), SCORE_FORMAT
            ),
        ]
        for index in order
        if index in frequent
    ]
    subject = "each class" if len(rows) == len(order) else f"the {len(rows)} most frequent classes"
    return Table(
        caption=f"Held-out metrics of {subject}.",
        header=["Class", "Rows", "Recall", "Precision"],
        rows=rows,
        is_narrow=True,
    )
