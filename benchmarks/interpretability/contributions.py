"""The accuracy, stability and speed of contributions, and the importance of a noise column."""

import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from aml_learn import AMLClassifier, UnseenWarning
from benchmarks.common.datasets import (
    CLASSIFICATION_COLLECTIONS,
    Case,
    Split,
    create_parser,
    list_names,
    load_split,
)
from benchmarks.common.timing import measure_best_time

TRAINING_SIZE = 1000
TIMED_ROW_COUNT = 1000
COMPARED_ROW_COUNT = 250
SAMPLED_ROW_COUNT = 16
PERMUTATION_COUNT = 128
MAX_SAMPLED_COLUMNS = 25
MISSING_FRACTION = 0.2
MIN_REPEATS = 2


def sample_shapley_values(
    classifier: AMLClassifier, X: pd.DataFrame, background: pd.DataFrame
) -> np.ndarray:
    """Return Shapley values by permutation sampling, of shape (n_rows, n_columns, n_margins).

    In each permutation, a row's values replace those of a `background` row one at a time.
    """
    rng = np.random.default_rng(0)
    row_count, column_count = X.shape
    sample_count, step_count = row_count * PERMUTATION_COUNT, column_count + 1
    row_indices = np.arange(row_count).repeat(PERMUTATION_COUNT * step_count)
    background_indices = rng.integers(len(background), size=sample_count).repeat(step_count)
    column_ranks = rng.random((sample_count, column_count)).argsort(axis=1)
    is_replaced = (column_ranks[:, None] < np.arange(step_count)[:, None]).reshape(-1, column_count)
    all_rows = pd.concat([X, background])
    source_indices = np.where(is_replaced.T, row_indices, row_count + background_indices)
    mixed_rows = pd.DataFrame(
        {
            name: all_rows[name].array[indices]
            for name, indices in zip(all_rows, source_indices, strict=True)
        }
    )
    scores = classifier.decision_function(mixed_rows).reshape(sample_count, step_count, -1)
    gains = np.take_along_axis(np.diff(scores, axis=1), column_ranks[..., None], axis=1)
    return np.asarray(gains.reshape(row_count, PERMUTATION_COUNT, column_count, -1).mean(axis=1))


def compute_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return the Pearson correlation over all elements of two arrays."""
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])


def evaluate_contributions(split: Split) -> dict[str, float]:
    """Return the measurements on one data set. A table gets a further column of noise."""
    rng, X_train, X_test = np.random.default_rng(0), split.X_train, split.X_test
    if is_table := isinstance(X_train, pd.DataFrame):
        X_train, X_test = (
            X.copy().assign(noise=rng.normal(size=len(X))) for X in (X_train, X_test)
        )
    classifier = AMLClassifier()
    fit_seconds = measure_best_time(lambda: classifier.fit(X_train, split.y_train), MIN_REPEATS)
    reseeded = AMLClassifier(random_state=1).fit(X_train, split.y_train)
    contributions, reseeded_contributions = (
        estimator.contributions(X_test[:COMPARED_ROW_COUNT])[:, :-1]
        for estimator in (classifier, reseeded)
    )

    def measure_time_in_fits(X: object) -> float:
        return measure_best_time(lambda: classifier.contributions(X), MIN_REPEATS) / fit_seconds

    X_timed = X_test.take(np.arange(TIMED_ROW_COUNT) % len(X_test), axis=0)
    results = {
        "two seeds": compute_correlation(contributions, reseeded_contributions),
        "time in fits": measure_time_in_fits(X_timed),
    }
    if not is_table:
        return results
    X_masked = X_timed.mask(rng.random(X_timed.shape) < MISSING_FRACTION)
    results["with missing values"] = measure_time_in_fits(X_masked)
    importances = classifier.feature_importances_
    results["noise"] = importances[-1] / importances.max()
    if X_train.shape[1] <= MAX_SAMPLED_COLUMNS:
        sampled = sample_shapley_values(classifier, X_test[:SAMPLED_ROW_COUNT], X_train)
        results["sampled values"] = compute_correlation(contributions[:SAMPLED_ROW_COUNT], sampled)
    return results


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="the names of the data sets to run")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UnseenWarning)
    cases = [
        Case(collection, name, TRAINING_SIZE)
        for collection in CLASSIFICATION_COLLECTIONS
        for name in list_names(args.data_directory, collection)
        if not args.only or name in args.only
    ]
    with threadpool_limits(1):
        results = {
            (case.collection, case.name): evaluate_contributions(
                load_split(args.data_directory, case)
            )
            for case in cases
        }
    table = pd.DataFrame(results).T
    print(table.round(3).to_string())
    print(table.groupby(level=0).agg(["median", "min", "max"]).T.round(3).dropna(how="all"))


if __name__ == "__main__":
    main()
