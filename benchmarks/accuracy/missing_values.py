"""Predictions for incomplete rows in one pass, beside scoring each of their 32 imputed copies.

"error" is the log loss or the RMSE. "miscalibration" is the expected calibration error of the top
probability, or how far the coverage of 90% intervals is from 90%.
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from aml_learn import AMLClassifier, AMLRegressor
from benchmarks.common.datasets import (
    TABLE_COLLECTIONS,
    Case,
    Split,
    create_parser,
    list_names,
    load_split,
    mask_values,
)
from benchmarks.common.summaries import compute_coverage, compute_geometric_mean

TRAINING_SIZE = 1000
TRAINING_MISSING_FRACTIONS = (0, 0.005)
"""With the second, some columns learn rules for missing values, and the others do not."""
TEST_MISSING_FRACTIONS = (0.1, 0.3)
BIN_COUNT, COVERAGE = 10, 0.9


def evaluate_estimator(
    estimator: AMLClassifier | AMLRegressor, X: pd.DataFrame, y: np.ndarray
) -> dict[str, float]:
    """Return the error and the miscalibration of `estimator` on X."""
    if isinstance(estimator, AMLRegressor):
        coverage = compute_coverage(y, estimator.predict_interval(X, COVERAGE))
        error = root_mean_squared_error(y, estimator.predict(X))
        return {"error": error, "miscalibration": abs(coverage - COVERAGE)}
    probabilities = estimator.predict_proba(X)
    confidences, is_correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    bin_errors = np.bincount((confidences * BIN_COUNT).astype(int), confidences - is_correct)
    return {
        "error": log_loss(y, probabilities, labels=estimator.classes_),
        "miscalibration": np.abs(bin_errors).sum() / len(y),
    }


def compare_methods(split: Split, training_fraction: float) -> dict[float, pd.Series]:
    """Return the metrics of both methods for each of TEST_MISSING_FRACTIONS."""
    estimator = AMLRegressor() if split.task == "regression" else AMLClassifier()
    X_train = mask_values(split.X_train, training_fraction, seed=1)
    model = estimator.fit(X_train, split.y_train).model_
    assert model.imputer is not None
    reference = replace(model, imputer=replace(model.imputer, scores_each_copy=True))
    results = {}
    for fraction in TEST_MISSING_FRACTIONS:
        X, metrics = mask_values(split.X_test, fraction), {}
        for method, variant in {"one pass": model, "each copy": reference}.items():
            estimator.model_ = variant
            metrics[method] = evaluate_estimator(estimator, X, split.y_test)
        results[fraction] = pd.DataFrame(metrics).stack()
    return results


def main() -> None:
    """Run the benchmark."""
    directory = create_parser(__doc__).parse_args().data_directory
    warnings.simplefilter("ignore")
    results = {}
    for collection in TABLE_COLLECTIONS:
        for name in list_names(directory, collection):
            split = load_split(directory, Case(collection, name, TRAINING_SIZE))
            for training_fraction in TRAINING_MISSING_FRACTIONS:
                for test_fraction, row in compare_methods(split, training_fraction).items():
                    results[training_fraction, test_fraction, split.task, name] = row
    levels = ["missing in training", "in test", "task"]
    metrics = pd.DataFrame(results).T.rename_axis([*levels, "table"])
    ratios = metrics["error", "one pass"] / metrics["error", "each copy"]
    print("Error of one pass, over that of scoring each copy")
    print(ratios.unstack(levels[:2]).round(3).to_string(), end="\n\n")
    summary = metrics["miscalibration"].groupby(levels).mean().add_prefix("miscalibration, ")
    summary["error ratio"] = ratios.groupby(levels).agg(compute_geometric_mean)
    print(summary.round(3).to_string())


if __name__ == "__main__":
    main()
