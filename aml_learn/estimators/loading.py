"""Restore a fitted estimator from a model file."""

from typing import Any

from aml_learn.estimators.classifier import AMLClassifier
from aml_learn.estimators.regressor import AMLRegressor
from aml_learn.model import Model
from aml_learn.serialization import FilePath, open_model_file


def load(path: FilePath) -> AMLClassifier | AMLRegressor:
    """Load a fitted estimator from a model file. No code in the file is executed.

    Parameters
    ----------
    path : str or path-like
        A file written by an estimator's `save`, or by `aml fit`.

    Returns
    -------
    estimator : AMLClassifier or AMLRegressor
        The fitted estimator, with its saved parameters.

    Raises
    ------
    ValueError
        If the file is not a valid model file. The message gives the cause.
    """
    with open_model_file(path) as saved:
        return create_estimator(saved.model, saved.parameters)


def create_estimator(model: Model, parameters: dict[str, Any]) -> AMLClassifier | AMLRegressor:
    """Return an estimator of the fitted `model`, whose task sets `pos_label` and `threshold`."""
    estimator: AMLClassifier | AMLRegressor
    if (task := model.task).is_classification:
        estimator = AMLClassifier(**parameters, pos_label=task.pos_label, threshold=task.threshold)
    else:
        estimator = AMLRegressor(**parameters)
    estimator.model_ = model
    return estimator
