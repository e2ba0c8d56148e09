"""Fit an estimator as the training options say."""

import warnings

from aml_learn.cli.inputs.dataset import LabeledDataset
from aml_learn.cli.options import TrainingOptions
from aml_learn.estimators import AMLClassifier, AMLRegressor
from aml_learn.evaluation.dataset import fit_clone
from aml_learn.exceptions import LeftOutWarning
from aml_learn.tasks import DEFAULT_THRESHOLD


def fit_estimator(
    dataset: LabeledDataset, options: TrainingOptions, *, verbose: bool = False
) -> AMLClassifier | AMLRegressor:
    """Return the classifier or regressor that `options` describe, fitted to `dataset`."""
    estimator = build_estimator(dataset, options).set_params(verbose=verbose)
    # The commands list the dropped columns themselves.
    with warnings.catch_warnings(action="ignore", category=LeftOutWarning):
        fitted: AMLClassifier | AMLRegressor = fit_clone(estimator, dataset)
    return fitted


def build_estimator(
    dataset: LabeledDataset, options: TrainingOptions
) -> AMLClassifier | AMLRegressor:
    """Return the unfitted classifier or regressor that `options` describe for `dataset`."""
    estimator: AMLClassifier | AMLRegressor
    if dataset.is_regression:
        estimator = AMLRegressor()
    else:
        estimator = AMLClassifier(
            n_levels=options.levels,
            readout=options.readout,
            class_weight="balanced" if options.balanced else None,
            pos_label=options.positive_label,
            threshold=DEFAULT_THRESHOLD if options.threshold is None else options.threshold,
        )
    estimator.set_params(
        preset=options.preset,
        embedding=options.embedding,
        column_types=dataset.column_types,
        max_conditions=options.max_conditions,
        monotonic_cst=dataset.monotonic_cst,
        knowledge=dataset.knowledge,
        random_state=options.seed,
        n_jobs=options.jobs,
    )
    return estimator
