"""The speed of `fit` on up to 1,000 rows of each table, and of prediction, beside XGBoost's.

A classifier is timed on `predict_proba`. Each table is given as a frame, and as a float array with
category codes. "missing" is the time of the large batch with a tenth of its values missing.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier, XGBRegressor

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
from benchmarks.common.summaries import compute_geometric_mean
from benchmarks.common.timing import measure_best_time

TRAINING_SIZE = 1000
PREDICTED_ROW_COUNT = 50_000
MISSING_FRACTION = 0.1
MIN_PREDICTION_REPEATS = 2
BATCH = f"{PREDICTED_ROW_COUNT:,} rows"


def convert_to_array(frame: pd.DataFrame) -> np.ndarray:
    """Return `frame` as floats in C order, with each category as its code."""
    codes = {
        name: column.cat.codes.where(column.notna())
        for name, column in frame.select_dtypes("category").items()
    }
    return np.ascontiguousarray(frame.assign(**codes).to_numpy(float))


def time_estimators(split: Split) -> dict[tuple[str, str, str], float]:
    """Return CPU seconds by estimator, input type and call. XGBoost has its default parameters."""
    is_regression = split.task == "regression"
    aml_type = AMLRegressor if is_regression else AMLClassifier
    xgboost_type = XGBRegressor if is_regression else XGBClassifier
    estimators = {
        "default": aml_type(),
        "fast": aml_type(preset="fast"),
        "XGBoost": xgboost_type(n_jobs=1, enable_categorical=True),
    }
    batch = split.X_test.iloc[np.arange(PREDICTED_ROW_COUNT) % len(split.X_test)]
    frames = [split.X_train, batch, mask_values(batch, MISSING_FRACTION)]
    inputs = {"array": list(map(convert_to_array, frames)), "frame": frames}
    seconds = {}
    for input_type, (X_train, X, X_incomplete) in inputs.items():
        for name, estimator in estimators.items():
            fit = partial(estimator.fit, X_train, split.y_train)
            seconds[name, input_type, "fit"] = measure_best_time(fit)
            predict = estimator.predict if is_regression else estimator.predict_proba
            for label, rows in {"one row": X[:1], BATCH: X, "missing": X_incomplete}.items():
                call = partial(predict, rows)
                seconds[name, input_type, label] = measure_best_time(call, MIN_PREDICTION_REPEATS)
    return seconds


def print_ratios(title: str, ratios: pd.DataFrame, worst: str) -> None:
    """Print `ratios` by table, their geometric means by task and overall, and their `worst`."""
    means = ratios.groupby(level=0).agg(compute_geometric_mean)
    means.loc["all"], means.loc["worst"] = compute_geometric_mean(ratios), ratios.agg(worst)
    print(title, ratios.round(2).to_string(), means.round(2).to_string(), sep="\n", end="\n\n")


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--names", nargs="+", help="the tables to time, by default all")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    results = {}
    with threadpool_limits(1):
        for collection in TABLE_COLLECTIONS:
            for name in list_names(args.data_directory, collection):
                if args.names is None or name in args.names:
                    split = load_split(args.data_directory, Case(collection, name, TRAINING_SIZE))
                    results[split.task, name] = time_estimators(split)
    seconds = pd.DataFrame(results).T.sort_index()
    print("Geometric means, in CPU milliseconds")
    means = 1000 * seconds.groupby(level=0).agg(compute_geometric_mean)
    print(means.T.round(2).to_string(), end="\n\n")
    for preset in ("default", "fast"):
        speedups = seconds["XGBoost"] / seconds[preset]
        print_ratios(f"Times XGBoost's speed, {preset}", speedups, worst="min")
    slowdowns = seconds.xs("missing", axis=1, level=2) / seconds.xs(BATCH, axis=1, level=2)
    print_ratios("Time with missing values, over the time without", slowdowns, worst="max")


if __name__ == "__main__":
    main()
