"""`create_report`, and the part of it that `aml report` shares."""

import os
import warnings
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor

from aml_learn.estimators import AMLClassifier, AMLRegressor
from aml_learn.evaluation.cross_validation import CrossValidation
from aml_learn.evaluation.dataset import Dataset
from aml_learn.evaluation.splitters import rank_times
from aml_learn.exceptions import FileError, UnseenWarning
from aml_learn.preprocessing import (
    RawTable,
    adapt_input,
    apply_column_types,
    encode_labels,
    get_class_order,
    get_target_name,
)
from aml_learn.progress import is_interactive, show_progress
from aml_learn.report.analysis import Analysis, Provenance, analyze_estimator
from aml_learn.report.subgroups import read_subgroups
from aml_learn.serialization import FilePath
from aml_learn.serialization.archive import check_parent_directory, replace_atomically
from aml_learn.tasks import check_numeric_vector
from aml_learn.training import TrainingParameters
from aml_learn.training.inputs import encode_groups, validate_sample_weight
from aml_learn.user_warnings import warn_user
from aml_ref.validation import check_integer

HTML_SUFFIXES = (".html", ".htm")
REQUIRED_MODULES = ("jinja2", "matplotlib")
REFIT_WARNING = (
    "the report describes a new fit to its own rows, which differs from the fitted estimator "
    "that was passed to create_report"
)


def create_report[T: (AMLClassifier, AMLRegressor)](
    estimator: T,
    X: Any,
    y: Any,
    path: FilePath,
    groups: Any = None,
    subgroups: Sequence[str | int] | Mapping[str, Any] | None = None,
    *,
    sample_weight: Any = None,
    times: Any = None,
    n_splits: int = 5,
    verbose: bool = True,
) -> T:
    """Cross-validate an estimator, fit it to all rows, and write an HTML report for reviewers.

    The file is self-contained, and has no script. It needs the `report` extra.

    Parameters
    ----------
    estimator : AMLClassifier or AMLRegressor
        Only its parameters are used, and it is not changed.
    X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns)
        The training data. It must be a table.
    y : array-like of shape (n_rows,)
        Class labels, or a regressor's target values.
    path : str or path-like
        The file to write. An existing file must be named .html or .htm, and is replaced atomically.
    groups : array-like of shape (n_rows,), default=None
        Group labels, such as patient ids. A group stays in one fold, and intervals count it once.
    subgroups : list of str or int, or dict of str to array-like of shape (n_rows,), default=None
        Columns by whose values the metrics are broken down: names or indices in X, or named
        values that are not in X. Numbers and dates with many values are split at their quartiles.
    sample_weight : array-like of shape (n_rows,), default=None
        Non-negative weights, for training and for the metrics.
    times : array-like of shape (n_rows,), default=None
        Each row's time, as numbers, datetimes or durations. Folds then test later rows than they
        train on, and intervals count blocks of time.
    n_splits : int, default=5
        The number of cross-validation folds, at least 2.
    verbose : bool, default=True
        Whether to show a progress bar, if standard error is a terminal or this is a notebook.

    Returns
    -------
    fitted : AMLClassifier or AMLRegressor
        The clone of `estimator` that was fitted to all rows, which the report describes.

    Raises
    ------
    ValueError
        If X holds images, or if the data or a parameter is invalid. `path` is then unchanged.
    ImportError
        If Jinja2 or Matplotlib is not installed.

    Warns
    -----
    UserWarning
        If `estimator` is fitted, but is not the model that X and y give.
    """
    if not isinstance(estimator, AMLClassifier | AMLRegressor):
        raise TypeError(
            f"estimator must be an AMLClassifier or AMLRegressor, not {estimator!r:.60}"
        )
    check_report_path(path)
    n_splits = check_integer("n_splits", n_splits, minimum=2)
    dataset = _build_dataset(X, y, sample_weight, groups, times, is_regressor(estimator))
    table = apply_column_types(dataset.X, estimator.column_types)
    subgroup_bins = read_subgroups(table, {} if subgroups is None else subgroups)
    rows = np.arange(len(dataset))
    if dataset.sample_weight is not None:
        rows = np.flatnonzero(dataset.sample_weight)
        dataset = dataset.take_rows(rows)
        subgroup_bins = {name: bins.take_rows(rows) for name, bins in subgroup_bins.items()}

    # With random_state=None, the report must still name a seed that reproduces it.
    seed = TrainingParameters(**estimator.get_params(deep=False)).seed
    unfitted = clone(estimator).set_params(random_state=seed, verbose=False)
    provenance = Provenance(
        row_numbers=rows,
        row_title="Row (from 0)",
        dropped_row_counts={"weight 0": table.shape[0] - len(rows)},
    )
    validation = CrossValidation(unfitted, dataset, n_splits, seed)
    has_progress_bar = verbose and is_interactive()
    with show_progress("Creating the report", enabled=has_progress_bar, transient=True) as progress:
        analysis = analyze_estimator(validation, dataset, subgroup_bins, provenance, progress)
        if hasattr(estimator, "model_") and not _is_same_model(estimator, analysis):
            analysis.fit_warnings.append(UserWarning(REFIT_WARNING))
        write_report(analysis, path)
    for warning in analysis.fit_warnings:
        warn_user(str(warning), type(warning))
    fitted: T = analysis.estimator
    return fitted


def check_report_path(path: FilePath) -> None:
    """Raise before any training if a report cannot be written at `path`, or lacks a library.

    A file that is not named as HTML is never replaced, so a mistyped path cannot lose data.
    """
    if absent_modules := [name for name in REQUIRED_MODULES if find_spec(name) is None]:
        raise ImportError(
            f"the report needs the 'report' extra: pip install {' '.join(absent_modules)}"
        )
    check_parent_directory(path)
    file = Path(path).resolve()
    is_replaceable = file.is_file() and (
        file.suffix.lower() in HTML_SUFFIXES or not file.stat().st_size
    )
    if file.exists() and not is_replaceable:
        raise FileError(os.fspath(path), "it exists and is not an .html file, so it is kept")


def write_report(analysis: Analysis, path: FilePath) -> None:
    """Render `analysis`, and then replace the file at `path` atomically."""
    # These import the libraries of the report extra.
    from aml_learn.report.document import render_document
    from aml_learn.report.sections import build_document

    # Reading the training rows again would repeat the warnings of the fit.
    with warnings.catch_warnings(action="ignore", category=UnseenWarning):
        content = render_document(build_document(analysis)).encode()
    with replace_atomically(path) as file:
        file.write(content)


def _build_dataset(
    X: Any, y: Any, sample_weight: Any, groups: Any, times: Any, is_regression: bool
) -> Dataset:
    """Return the validated arguments of `create_report`, still with the rows of weight 0."""
    table = require_table(X)
    row_count = table.shape[0]
    if is_regression:
        targets = check_numeric_vector("y", y, row_count)
    else:
        classes, class_indices = encode_labels(y, row_count)
        targets = classes[class_indices]
    return Dataset(
        X=table,
        y=targets,
        is_regression=is_regression,
        target_name=get_target_name(y),
        class_order=get_class_order(y),
        sample_weight=(
            None if sample_weight is None else validate_sample_weight(sample_weight, row_count)
        ),
        groups=None if groups is None else encode_groups(groups, row_count),
        time_ranks=None if times is None else rank_times(times, row_count),
    )


def require_table(X: Any) -> RawTable:
    """Return X as a `RawTable`, or raise ValueError for images."""
    if not isinstance(table := adapt_input(X), RawTable):
        raise ValueError(
            f"the report describes the columns of a table, but the data holds images of shape "
            f"{table.shape[1:]}; aml evaluate gives their metrics with confidence intervals"
        )
    return table


def _is_same_model(estimator: AMLClassifier | AMLRegressor, analysis: Analysis) -> bool:
    """Return whether the fitted `estimator` has the weights of the model in `analysis`."""
    first, second = estimator._get_model(), analysis.model
    return np.array_equal(first.weights, second.weights) and np.array_equal(first.bias, second.bias)
