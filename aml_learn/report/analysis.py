"""Fit all the models of a report, and collect their held-out predictions."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.evaluation.baselines import predict_baselines
from aml_learn.evaluation.cross_validation import CrossValidation, Fold
from aml_learn.evaluation.dataset import Dataset, fit_clone
from aml_learn.evaluation.jackknife import Estimate
from aml_learn.evaluation.metrics import compute_metrics
from aml_learn.evaluation.predictions import Predictions
from aml_learn.inspection.importances import compute_importances
from aml_learn.inspection.intervals import predict_intervals
from aml_learn.model import Model
from aml_learn.progress import ProgressCallback
from aml_learn.report.bins import Bins
from aml_learn.report.effects import ColumnEffect, compute_effects

MAIN_COVERAGE = 0.9
COVERAGES = (0.5, 0.8, MAIN_COVERAGE, 0.95)
"""The nominal coverages at which a regressor's prediction intervals are tested."""


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where the rows of a report came from."""

    row_numbers: Indices
    """Shape (n_rows,): the number by which a reader finds each row."""
    row_title: str
    """What `row_numbers` count, such as "Line"."""
    dropped_row_counts: dict[str, int]
    """The number of rows that were left out, by reason."""
    role_columns: dict[str, str] = field(default_factory=dict)
    """The name of the column of "weight", "group" or "time", if those came from columns."""
    notes: Sequence[str] = ()
    """What the reader of the file skipped or chose."""
    file_name: str | None = None
    file_digests: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that was read, by its path."""
    command: Sequence[str] | None = None
    """The arguments of the command that creates the report. None if Python created it."""


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """The results that a report presents."""

    estimator: Any
    """The `AMLClassifier` or `AMLRegressor` of all rows."""
    dataset: Dataset
    validation: CrossValidation
    provenance: Provenance
    subgroups: dict[str, Bins]
    """The bins of the rows of `dataset`, by the name of the subgroup's column."""
    fit_warnings: list[Warning]
    predictions: Predictions
    """The held-out predictions of the estimator."""
    baselines: dict[str, Predictions]
    prediction_intervals: dict[float, Floats]
    """For regression, the bounds of each held-out row, of shape (n_rows, 2), by coverage."""
    importances: Floats
    effects: list[ColumnEffect]

    @property
    def model(self) -> Model:
        """The model of all rows."""
        model: Model = self.estimator._get_model()
        return model

    @cached_property
    def tested_rows(self) -> Indices:
        """The index in `dataset` of each row of `predictions`."""
        return self.validation.source_rows[self.validation.tested_rows]

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        """The metrics of `predictions`."""
        return compute_metrics(self.predictions)

    @cached_property
    def baseline_metrics(self) -> dict[str, dict[str, Estimate]]:
        """The metrics of each of `baselines`."""
        return {name: compute_metrics(baseline) for name, baseline in self.baselines.items()}

    @cached_property
    def constant_metrics(self) -> dict[str, Estimate]:
        """The metrics of predicting each fold's training mean, or its class frequencies."""
        return compute_metrics(self.validation.predict_training_means())


def analyze_estimator(
    validation: CrossValidation,
    dataset: Dataset,
    subgroups: dict[str, Bins],
    provenance: Provenance,
    report_progress: ProgressCallback,
) -> Analysis:
    """Fit the estimator of `validation` to `dataset` and to each fold, beside the baselines.

    The warnings of the fit to all rows are returned, not issued. The folds would only repeat them.
    """
    if not dataset.is_regression and validation.task.n_classes < 2:
        raise ValueError(f"every row has the label {dataset.y.item(0)!r}, but a report needs two")
    fold_count, is_time_ordered = len(validation.splits), dataset.time_ranks is not None
    # The full fit, each fold's model and baselines, the fits for the effects, and the rendering.
    step_count = 1 + (3 if is_time_ordered else 2) * fold_count + 2
    steps = count()

    def finish_step() -> None:
        report_progress(min(next(steps), step_count - 1), step_count)

    finish_step()
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as records:
        estimator = fit_clone(validation.estimator, dataset)
    model = estimator._get_model()
    finish_step()

    folds: list[Fold] = []
    baseline_outputs = defaultdict(list)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for fold in validation.fit_folds():
            folds.append(fold)
            finish_step()
            for name, outputs in predict_baselines(validation, fold).items():
                baseline_outputs[name].append(outputs)
            finish_step()
        partial_models = [fold.model for fold in folds]
        if is_time_ordered:
            # Folds in time order train on nested sets of rows, so they are no jackknife.
            blocks = validation.assign_units(np.arange(len(validation.dataset)), fold_count + 1)
            partial_models = []
            for block in np.unique(blocks):
                partial_models.append(validation.fit_rows(np.flatnonzero(blocks != block)))
                finish_step()
        importances = compute_importances(model)
        effects = compute_effects(model, partial_models, dataset, importances)
    finish_step()

    return Analysis(
        estimator=estimator,
        dataset=dataset,
        validation=validation,
        provenance=provenance,
        subgroups=subgroups,
        fit_warnings=[record.message for record in records if isinstance(record.message, Warning)],
        predictions=validation.pool_outputs([fold.outputs for fold in folds]),
        baselines={
            name: validation.pool_outputs(parts) for name, parts in baseline_outputs.items()
        },
        prediction_intervals=_predict_held_out_intervals(folds) if dataset.is_regression else {},
        importances=importances,
        effects=effects,
    )


def _predict_held_out_intervals(folds: list[Fold]) -> dict[float, Floats]:
    """Return the prediction intervals of the test rows of `folds`, at each of COVERAGES."""
    return {
        coverage: np.concatenate(
            [predict_intervals(fold.model, fold.test_data, coverage) for fold in folds]
        )
        for coverage in COVERAGES
    }
