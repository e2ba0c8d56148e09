"""The cross-validation behind `aml evaluate` and the report."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices
from aml_learn.estimators.predictor import AMLPredictor
from aml_learn.evaluation.dataset import Dataset, fit_clone
from aml_learn.evaluation.predictions import Predictions
from aml_learn.evaluation.splitters import (
    DuplicateAwareKFold,
    PurgedTimeSeriesSplit,
    Split,
    list_observed_rows,
    merge_related_rows,
)
from aml_learn.evaluation.time_blocks import TIME_UNIT_COUNT, assign_group_blocks
from aml_learn.exceptions import LeftOutWarning, UnseenWarning
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedData, take_rows
from aml_learn.tasks import DEFAULT_THRESHOLD, Task
from aml_learn.training.inputs import create_task

VARIANCE_FACTOR = 1.5
"""The jackknife misses how models vary with their training rows. With this allowance, intervals
cover about 95% over the designs of benchmarks/accuracy/confidence_intervals.py."""


class Fold(NamedTuple):
    """One split of a cross-validation, with the model of its training rows."""

    train: Indices
    test: Indices
    model: Model
    test_data: EncodedData
    """The test rows, as the schema of `model` encodes them."""
    outputs: Floats
    """Shape (n_test_rows, n_outputs), with the outputs of the whole dataset's task."""


class CrossValidation:
    """The folds of a dataset for an estimator. Nothing is fitted until `fit_folds`.

    Attributes
    ----------
    dataset : Dataset
        The given dataset, with a row for each observation if its weights count observations.
        Holding out a whole row of a table of counts would leave only its other classes to train on.
    source_rows : ndarray of shape (n_rows,)
        The index in the given dataset of each row of `dataset`.
    group_ids : ndarray of shape (n_rows,)
        The same for duplicates, near duplicates and the rows of a group. They count from 0.
    task : Task
        The task of all rows, with the estimator's positive class and threshold.
    y : ndarray of shape (n_rows,)
        Each row's target value, or its index among the classes of `task`.
    """

    def __init__(
        self, estimator: AMLPredictor, dataset: Dataset, fold_count: int, seed: int
    ) -> None:
        self.estimator, self.fold_count, self.seed = estimator, fold_count, seed
        self.source_rows: Indices = np.arange(len(dataset))
        if (weights := dataset.sample_weight) is not None:
            rows = list_observed_rows(dataset.X, dataset.y, weights, dataset.groups)
            row_weights = weights[rows] / np.bincount(rows)[rows]
            self.source_rows = rows
            dataset = replace(dataset.take_rows(rows), sample_weight=row_weights)
        self.dataset = dataset
        self.group_ids = merge_related_rows(dataset.X, dataset.y, dataset.groups)
        task, y = create_task(dataset.y, len(dataset), is_regression=dataset.is_regression)
        parameters = estimator.get_params()
        self.task: Task = task.with_decision(
            parameters.get("pos_label"), parameters.get("threshold", DEFAULT_THRESHOLD)
        )
        self.y: NDArray[Any] = y if dataset.is_regression else y.astype(np.intp)

    @property
    def group_count(self) -> int:
        """The number of sets of related rows."""
        return int(self.group_ids.max()) + 1

    @cached_property
    def splits(self) -> list[Split]:
        """The training and test rows of each fold. Raises ValueError if the rows are too few."""
        if (time_ranks := self.dataset.time_ranks) is not None:
            time_splitter = PurgedTimeSeriesSplit(self.fold_count, times=time_ranks)
            return time_splitter.split_groups(self.group_ids)
        splitter = DuplicateAwareKFold(self.fold_count, random_state=self.seed)
        return splitter.split_groups(self.group_ids, self.dataset.y)

    @cached_property
    def tested_rows(self) -> Indices:
        """The test rows of each fold in turn, which is the order of `pool_outputs`."""
        return np.concatenate([test for _, test in self.splits])

    def fit_folds(self) -> Iterator[Fold]:
        """Yield each fold as soon as its model is fitted."""
        for train, test in self.splits:
            model = self.fit_rows(train)
            with warnings.catch_warnings(action="ignore", category=UnseenWarning):
                data = model.encode_rows(take_rows(self.dataset.X, test))
            outputs = model.task.apply_inverse_link(model.predict_scores(data))
            yield Fold(train, test, model, data, self.align_outputs(outputs, train))

    def fit_rows(self, rows: Indices) -> Model:
        """Return the estimator's model of the `rows` of `dataset`."""
        has_decision = self.task.pos_label is not None or self.task.threshold != DEFAULT_THRESHOLD
        if has_decision and len(np.unique(self.y[rows])) < 2:
            raise ValueError(
                f"all {len(rows):,} training rows of a fold have the label "
                f"{self.dataset.y.item(rows[0])!r}, but a positive class or a threshold needs two"
            )
        # Callers list the dropped columns themselves, and only once.
        with warnings.catch_warnings(action="ignore", category=LeftOutWarning):
            return fit_clone(self.estimator, self.dataset.take_rows(rows)).model_

    def align_outputs(self, outputs: Floats, train: Indices) -> Floats:
        """Return a model's `outputs` with the probability 0 for each class absent from `train`."""
        if self.dataset.is_regression:
            return outputs
        probabilities = np.zeros((len(outputs), self.task.n_classes))
        probabilities[:, np.unique(self.y[train])] = outputs
        return probabilities

    def assign_units(self, rows: Indices, block_count: int = TIME_UNIT_COUNT) -> Indices:
        """Return the unit of each of `rows`: its set of related rows, or its block of time."""
        if self.dataset.time_ranks is None:
            return self.group_ids[rows]
        return assign_group_blocks(self.group_ids[rows], self.dataset.time_ranks[rows], block_count)

    def pool_outputs(self, fold_outputs: Sequence[Floats]) -> Predictions:
        """Return the predictions for `tested_rows`, given the outputs for each fold's test rows."""
        rows = self.tested_rows
        return Predictions(
            task=self.task,
            y=self.y[rows],
            outputs=np.concatenate(fold_outputs),
            sample_weight=self.dataset.get_sample_weight(rows),
            unit_ids=self.assign_units(rows),
            variance_factor=VARIANCE_FACTOR,
        )

    def split_by_fold(self, predictions: Predictions) -> list[Predictions]:
        """Return the part of pooled `predictions` that each fold tested."""
        ends = np.cumsum([len(test) for _, test in self.splits])
        return list(map(predictions.take_rows, np.split(np.arange(ends[-1]), ends[:-1])))

    def predict_training_means(self) -> Predictions:
        """Return the predictions of each fold's training mean, or of its class frequencies."""
        fold_outputs = []
        for train, test in self.splits:
            targets = self.task.to_output_matrix(self.y[train])
            mean = np.average(targets, axis=0, weights=self.dataset.get_sample_weight(train))
            fold_outputs.append(np.tile(mean, (len(test), 1)))
        return self.pool_outputs(fold_outputs)
