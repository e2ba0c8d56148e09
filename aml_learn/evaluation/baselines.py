"""scikit-learn's linear model and gradient boosting, on the folds of a cross-validation.

They get the columns, weights and class weights that the fold's own model got. All else that they
learn, from imputation to the strength of regularization, comes from the fold's training rows.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from aml_learn.arrays import Floats, Indices
from aml_learn.evaluation.cross_validation import CrossValidation, Fold
from aml_learn.evaluation.splitters import DuplicateAwareKFold, Split
from aml_learn.preprocessing import EncodedTable, take_rows
from aml_learn.tasks import TargetScale, Task
from aml_learn.training.inputs import compute_class_factors

INNER_FOLD_COUNT = 4
L2_PENALTIES = (1000.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1, 0.01)
MAX_LINEAR_ITERATIONS = 300
BOOSTING_PARAMETERS = {"learning_rate": 0.1, "max_iter": 500, "max_depth": 4}
MAX_BOOSTED_FEATURES = 200
"""Of more numeric features, or of more words, boosting gets those with the highest F statistic."""
MAX_BOOSTED_CATEGORIES = 255
MAX_BOOSTED_CLASSES = 30
"""Boosting grows a tree for each class in each round, so with more classes it is left out."""
MAX_FEATURE_MAGNITUDE = 1e100
MAX_DENSE_FEATURES = 200
MIN_THREADED_ROWS = 50_000
"""With fewer training rows, BLAS and OpenMP threads spend more time waiting than they save."""
BOOSTING_NAME = "Gradient boosting"


@dataclass(frozen=True, kw_only=True)
class BaselineProblem:
    """The training and test rows of one fold."""

    task: Task
    train_table: EncodedTable
    test_table: EncodedTable
    y: NDArray[Any]
    """Class indices, or standardized target values, since boosting computes in float32."""
    target_scale: TargetScale
    sample_weight: Floats
    """With a mean of 1, and including the class weights."""
    inner_splits: list[Split]
    """Splits of the training rows for tuning. They keep related rows together."""
    seed: int


def list_baseline_names(task: Task) -> list[str]:
    """Return the names of the baselines that `predict_baselines` fits for `task`."""
    linear_name = "Logistic regression" if task.is_classification else "Linear regression"
    return [linear_name] if task.n_classes > MAX_BOOSTED_CLASSES else [linear_name, BOOSTING_NAME]


def predict_baselines(validation: CrossValidation, fold: Fold) -> dict[str, Floats]:
    """Return each baseline's outputs for the test rows of `fold`, shaped like `fold.outputs`."""
    problem, outputs = _build_problem(validation, fold), {}
    has_features = any(column.is_used for column in fold.model.schema.columns)
    n_jobs = validation.estimator.n_jobs if len(fold.train) >= MIN_THREADED_ROWS else 1
    for name in list_baseline_names(validation.task):
        predict = _predict_boosting if name == BOOSTING_NAME else _predict_linear
        if not (has_features and problem.inner_splits and np.ptp(problem.y)):
            predict = _predict_mean
        with (
            threadpool_limits(effective_n_jobs(n_jobs)),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            warnings.filterwarnings("ignore", "The number of unique classes is greater")
            predicted = problem.target_scale.to_target_units(predict(problem))
        outputs[name] = validation.align_outputs(predicted, fold.train)
    return outputs


def _build_problem(validation: CrossValidation, fold: Fold) -> BaselineProblem:
    """Return the rows of `fold`, parsed by the schema that was fitted to its training rows."""
    task, dataset, y = validation.task, validation.dataset, validation.y[fold.train]
    weights = dataset.get_sample_weight(fold.train)
    weights = np.ones(len(y)) if weights is None else weights / weights.max()
    if (class_weight := validation.estimator.get_params().get("class_weight")) is not None:
        weights = weights * compute_class_factors(class_weight, task, y, weights)[y]
    y, target_scale = task.standardize_targets(y, weights)
    assert isinstance(fold.test_data, EncodedTable)
    return BaselineProblem(
        task=task,
        train_table=fold.model.schema.require_table().transform(take_rows(dataset.X, fold.train)),
        test_table=fold.test_data,
        y=y,
        target_scale=target_scale,
        sample_weight=weights / weights.mean(),
        inner_splits=_split_training_rows(validation, fold.train, weights),
        seed=validation.seed % 2**32,
    )


def _split_training_rows(
    validation: CrossValidation, rows: Indices, sample_weight: Floats
) -> list[Split]:
    """Return inner splits of `rows` that keep units whole.

    A test row whose class the split would not train on is moved to its training rows.
    """
    unit_ids, y = validation.assign_units(rows), validation.y[rows]
    unit_ids = np.unique(unit_ids, return_inverse=True)[1]
    if (fold_count := min(INNER_FOLD_COUNT, int(unit_ids.max()) + 1)) < 2:
        return []
    splitter, splits = DuplicateAwareKFold(fold_count, random_state=validation.seed), []
    for train, test in splitter.split_groups(unit_ids, y):
        if validation.task.is_classification:
            is_absent = ~np.isin(y[test], y[train])
            train, test = np.append(train, test[is_absent]), test[~is_absent]
        if sample_weight[train].any() and sample_weight[test].any():
            splits.append((train, test))
    return splits


def _predict_mean(problem: BaselineProblem) -> Floats:
    """Return the training mean or class frequencies, for rows that are too few to learn from."""
    targets = problem.task.to_output_matrix(problem.y)
    if problem.task.is_classification:
        targets = targets[:, np.unique(problem.y)]
    mean = np.average(targets, axis=0, weights=problem.sample_weight)
    return np.tile(mean, (len(problem.test_table), 1))


def _predict_linear(problem: BaselineProblem) -> Floats:
    """Return the outputs of the linear model whose L2 penalty has the least held-out loss."""
    X, X_test = _encode_for_linear_model(problem.train_table, problem.test_table)
    options = {"alphas": L2_PENALTIES, "cv": problem.inner_splits}
    if problem.task.is_classification:
        model = LogisticRegressionCV(
            **options, scoring="neg_log_loss", max_iter=MAX_LINEAR_ITERATIONS
        )
    else:
        model = RidgeCV(**options, scoring="neg_mean_squared_error")
    return _predict_outputs(model.fit(X, problem.y, problem.sample_weight), X_test)


def _predict_boosting(problem: BaselineProblem) -> Floats:
    """Return the outputs of boosting, for as many rounds as had the least held-out loss."""
    X, X_test, is_categorical = _encode_for_boosting(problem)
    y, weights, (train, test) = problem.y, problem.sample_weight, problem.inner_splits[0]
    is_classification = problem.task.is_classification
    model = (
        HistGradientBoostingClassifier if is_classification else HistGradientBoostingRegressor
    )(**BOOSTING_PARAMETERS, categorical_features=is_categorical, random_state=problem.seed)
    model.set_params(early_stopping=True, tol=0).fit(
        X[train],
        y[train],
        weights[train],
        X_val=X[test],
        y_val=y[test],
        sample_weight_val=weights[test],
    )
    model.set_params(early_stopping=False, max_iter=max(int(model.validation_score_.argmax()), 1))
    return _predict_outputs(model.fit(X, y, weights), X_test)


def _predict_outputs(model: Any, X: Any) -> Floats:
    """Return the probabilities, or the predicted values as one column, of a fitted `model`."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    return np.asarray(model.predict(X))[:, None]


def _encode_for_linear_model(train: EncodedTable, test: EncodedTable) -> tuple[Any, Any]:
    """Return both tables with standardized numbers, missing indicators and one-hot categories."""
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    scaler = make_pipeline(imputer, StandardScaler())
    blocks: list[tuple[Any, Any, Any]] = [
        (scaler, _clip_numbers(train.numeric), _clip_numbers(test.numeric)),
        (OneHotEncoder(handle_unknown="ignore"), train.codes, test.codes),
        (MaxAbsScaler(), _get_sparse_features(train), _get_sparse_features(test)),
    ]
    train_blocks, test_blocks = [], []
    for encoder, train_values, test_values in blocks:
        if train_values.shape[1]:
            train_blocks.append(sparse.csr_array(encoder.fit_transform(train_values)))
            test_blocks.append(sparse.csr_array(encoder.transform(test_values)))
    X, X_test = sparse.hstack(train_blocks, "csr"), sparse.hstack(test_blocks, "csr")
    # scikit-learn solves a narrow, dense problem faster, and a dense ridge regression exactly.
    return (X.toarray(), X_test.toarray()) if X.shape[1] <= MAX_DENSE_FEATURES else (X, X_test)


def _encode_for_boosting(problem: BaselineProblem) -> tuple[Floats, Floats, list[bool]]:
    """Return the training and test features, and for each feature whether it is categorical."""
    train, test = problem.train_table, problem.test_table
    blocks = [
        _select_features(problem, _clip_numbers(train.numeric), _clip_numbers(test.numeric)),
        _select_features(problem, _get_sparse_features(train), _get_sparse_features(test)),
    ]
    X, X_test = map(np.hstack, zip(*blocks, strict=True))
    is_categorical = [False] * X.shape[1] + [True] * train.codes.shape[1]
    if train.codes.shape[1]:
        encoder = OrdinalEncoder(
            handle_unknown="use_encoded_value",
            unknown_value=np.nan,
            max_categories=MAX_BOOSTED_CATEGORIES,
        )
        X = np.hstack([X, encoder.fit_transform(train.codes)])
        X_test = np.hstack([X_test, encoder.transform(test.codes)])
    return X, X_test, is_categorical


def _select_features(problem: BaselineProblem, X: Any, X_test: Any) -> tuple[Floats, Floats]:
    """Return at most MAX_BOOSTED_FEATURES columns of both matrices, as dense arrays."""
    X, X_test = sparse.csc_array(X), sparse.csc_array(X_test)
    if X.shape[1] > MAX_BOOSTED_FEATURES:
        score = f_classif if problem.task.is_classification else f_regression
        with warnings.catch_warnings(action="ignore"):  # A constant feature has no F statistic.
            filled = SimpleImputer(keep_empty_features=True).fit_transform(X)
            selector = SelectKBest(score, k=MAX_BOOSTED_FEATURES).fit(filled, problem.y)
        X, X_test = X[:, selector.get_support()], X_test[:, selector.get_support()]
    return X.toarray(), X_test.toarray()


def _clip_numbers(values: Floats) -> Floats:
    """Return `values` with NaN for infinities, and small enough for their squares to be finite."""
    finite = np.where(np.isinf(values), np.nan, values)
    return finite.clip(-MAX_FEATURE_MAGNITUDE, MAX_FEATURE_MAGNITUDE)


def _get_sparse_features(table: EncodedTable) -> Any:
    """Return the words and sparse numbers of `table`, with 0 for a missing value."""
    features = table.sparse_features.copy()
    features.data = np.nan_to_num(_clip_numbers(features.data))
    return features
