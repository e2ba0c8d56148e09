"""The two evaluations of `aml evaluate`: scoring a saved model, and cross-validation."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aml_learn.cli import output
from aml_learn.cli.fitting import build_estimator
from aml_learn.cli.inputs.dataset import LabeledDataset
from aml_learn.cli.inputs.model_data import get_class_names
from aml_learn.cli.inputs.scoring_data import MAX_PRINTED_CLASSES
from aml_learn.cli.options import TrainingOptions
from aml_learn.evaluation.cross_validation import CrossValidation
from aml_learn.evaluation.metrics import compute_metrics
from aml_learn.evaluation.predictions import Predictions
from aml_learn.evaluation.time_blocks import assign_units
from aml_learn.exceptions import FileError
from aml_learn.model import Model
from aml_learn.preprocessing import MAX_CLASSES, EncodedData, IgnoredColumn, format_list
from aml_learn.training.duplicates import compute_fingerprint

MAX_LABEL_COUNT = 2 * MAX_CLASSES


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The result of scoring a saved model, or of cross-validation."""

    predictions: Predictions
    training_means: Predictions | None = None
    """For regression, the predictions of the mean of the training targets."""
    row_count: int
    """The number of rows or counted observations, whether tested or not."""
    is_training_data: bool = False
    """Whether a saved model was trained on exactly the tested rows."""
    fold_scores: list[float] | None = None
    """Each fold's accuracy or RMSE. None for a saved model."""
    class_order: tuple[str, ...] = ()
    """The categories of an ordered target, ascending."""


def score_model(model: Model, dataset: LabeledDataset, path: Path) -> Evaluation:
    """Score a saved `model` on the `dataset` that was read from `path`."""
    y, unseen_labels = dataset.y, []
    if model.task.is_classification:
        class_names = get_class_names(model)
        unseen_labels = _find_unseen_labels(dataset, class_names, path)
        indices = {label: index for index, label in enumerate(class_names + unseen_labels)}
        y = np.array([indices[label] for label in y.tolist()])
    with output.show_activity("Predicting"):
        data = model.encode_input(dataset.X)
        outputs = model.task.apply_inverse_link(model.predict_scores(data))
        is_training_data = _is_training_data(model, data)
    if is_training_data:
        output.print_message(
            f"{path}: the model was trained on these rows, so it will do worse on new ones; "
            "to see how well, cross-validate: give aml evaluate the data and no model"
        )
    predictions = Predictions(
        task=model.task,
        y=y,
        outputs=outputs,
        sample_weight=dataset.sample_weight,
        unit_ids=assign_units(dataset.groups, dataset.time_ranks),
        unseen_labels=tuple(unseen_labels),
    )
    training_means = None
    if dataset.is_regression:
        training_means = replace(predictions, outputs=np.full_like(outputs, model.prior[0]))
    return Evaluation(
        predictions=predictions,
        training_means=training_means,
        row_count=len(dataset),
        is_training_data=is_training_data,
        class_order=model.task.class_order,
    )


def cross_validate(
    dataset: LabeledDataset, path: Path, fold_count: int, options: TrainingOptions
) -> Evaluation:
    """Score the pooled out-of-fold predictions on the `dataset` that was read from `path`."""
    validation = plan_cross_validation(dataset, path, fold_count, options)
    fold_outputs = []
    dropped_columns: dict[str, str] = {}
    with output.show_activity("Cross-validating") as report_progress:
        report_progress(0, len(validation.splits))
        for fold in validation.fit_folds():
            fold_outputs.append(fold.outputs)
            dropped_columns |= fold.model.schema.dropped_columns
            report_progress(len(fold_outputs), len(validation.splits))
    if names := [name for name, kind in dropped_columns.items() if kind != IgnoredColumn.kind]:
        output.print_message(
            f"{path}: columns dropped as identifiers, constant or empty: {format_list(names)}"
        )
    predictions = validation.pool_outputs(fold_outputs)
    key = "rmse" if dataset.is_regression else "accuracy"
    return Evaluation(
        predictions=predictions,
        training_means=validation.predict_training_means() if dataset.is_regression else None,
        row_count=len(validation.dataset),
        fold_scores=[
            compute_metrics(fold)[key].value for fold in validation.split_by_fold(predictions)
        ],
        class_order=dataset.class_order,
    )


def plan_cross_validation(
    dataset: LabeledDataset, path: Path, fold_count: int, options: TrainingOptions
) -> CrossValidation:
    """Return the folds of `dataset`, and report related rows. Errors name the flag to change."""
    estimator = build_estimator(dataset, options)
    validation = CrossValidation(estimator, dataset, fold_count, options.seed)
    row_count, group_count = len(validation.dataset), validation.group_count
    relation = "duplicates or near duplicates" if dataset.groups is None else "groups or duplicates"
    if dataset.time_ranks is None:
        unit = "rows" if group_count == row_count else f"separate {relation}"
        _check_fold_count(fold_count, group_count, path, f"the number of {unit} is {group_count}")
    else:
        time_count = int(dataset.time_ranks.max()) + 1
        _check_fold_count(fold_count, time_count - 1, path, f"--time has {time_count} values")
    try:
        _ = validation.splits
    except ValueError as error:
        advice = "" if dataset.groups is None else "; drop --group or --time"
        raise FileError(path, f"{error}{advice}") from None
    if group_count < row_count:
        output.print_message(
            f"{path}: the {row_count:,} rows form {group_count:,} sets of related rows "
            f"({relation}), and no set is both trained and tested on"
        )
    return validation


def _find_unseen_labels(dataset: LabeledDataset, class_names: list[str], path: Path) -> list[str]:
    """Report and return the labels that are not in `class_names`. If none is, raise."""
    labels = set(dataset.y)
    unseen_labels = sorted(labels.difference(class_names))
    if labels.isdisjoint(class_names):
        raise FileError(
            path,
            f"the labels ({format_list(unseen_labels, MAX_PRINTED_CLASSES)}) are not the model's "
            f"({format_list(class_names, MAX_PRINTED_CLASSES)})",
        )
    if len(labels) > MAX_LABEL_COUNT:
        raise FileError(path, f"the labels have {len(labels):,} values, so they are not classes")
    if unseen_labels:
        output.print_message(
            f"{path}: labels that the model never saw count as errors: {format_list(unseen_labels)}"
        )
    return unseen_labels


def _is_training_data(model: Model, data: EncodedData) -> bool:
    """Return whether `data` has exactly the rows that `model` was trained on, in any order."""
    if len(data) > model.task.n_training_rows:
        return False
    return compute_fingerprint(model.embedding.layout.to_table(data)) == model.history.fingerprint


def _check_fold_count(fold_count: int, max_fold_count: int, path: Path, cause: str) -> None:
    """Raise a `FileError` that gives the `cause`, if `fold_count` exceeds `max_fold_count`."""
    if fold_count > max_fold_count:
        advice = f"; give --folds {max_fold_count}" if max_fold_count > 1 else ""
        raise FileError(path, f"{cause}, too few for {fold_count} folds{advice}")
