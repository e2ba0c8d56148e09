"""AML's error divided by default CatBoost's, and the coverage of the regressor's intervals.

The error is 1 - AUC for two classes, log loss for more, and RMSE for regression. CatBoost's
results are kept in a journal, since they take most of an hour.
"""

import functools
import itertools
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from aml_learn import AMLClassifier, AMLRegressor
from benchmarks.common.datasets import (
    TABLE_COLLECTIONS,
    Case,
    Split,
    create_parser,
    list_names,
    load_split,
)
from benchmarks.common.journal import Record, run_jobs
from benchmarks.common.summaries import compute_coverage, compute_geometric_mean


def measure_error(estimator: Any, split: Split) -> float:
    """Fit `estimator`, and return its test error by the metric of the split's task."""
    estimator.fit(split.X_train, split.y_train)
    if split.task == "regression":
        return float(root_mean_squared_error(split.y_test, estimator.predict(split.X_test)))
    probabilities = estimator.predict_proba(split.X_test)
    if split.task == "binary":
        return float(1 - roc_auc_score(split.y_test, probabilities[:, 1]))
    return float(log_loss(split.y_test, probabilities, labels=range(probabilities.shape[1])))


def evaluate_catboost(data_directory: Path, job: Record) -> Record:
    """Return default CatBoost's error on the job's case."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    case = Case.from_job(job)
    split = load_split(data_directory, case)
    categorical = list(split.X_train.select_dtypes("category"))
    X_train, X_test = (
        X.assign(**{name: X[name].astype(object).fillna("nan").astype(str) for name in categorical})
        for X in (split.X_train, split.X_test)
    )
    # Its target statistics for many classes can take ten minutes a fit.
    parameters = {"one_hot_max_size": 255} if split.task == "multiclass" else {}
    estimator = (CatBoostRegressor if split.task == "regression" else CatBoostClassifier)(
        thread_count=1,
        verbose=0,
        random_seed=case.seed,
        cat_features=categorical,
        allow_writing_files=False,
        **parameters,
    )
    return {"catboost": measure_error(estimator, split._replace(X_train=X_train, X_test=X_test))}


def evaluate_aml(split: Split) -> Record:
    """Return the split's task, AML's error, and for regression the interval coverage."""
    if split.task != "regression":
        return {"task": split.task, "aml": measure_error(AMLClassifier(), split)}
    regressor = AMLRegressor()
    error = measure_error(regressor, split)
    intervals = regressor.predict_interval(split.X_test)
    return {
        "task": split.task,
        "aml": error,
        "coverage": compute_coverage(split.y_test, intervals),
        "below": float(np.mean(split.y_test < intervals[:, 0])),
        "above": float(np.mean(split.y_test > intervals[:, 1])),
    }


def print_summary(results: pd.DataFrame) -> None:
    """Print each data set's error ratio, their summary by task, and the interval coverage."""
    means = results.groupby(["task", "rows", "name"]).mean(numeric_only=True)
    ratios = means["aml"] / means["catboost"]
    print(ratios.unstack("rows").round(3).to_string(), end="\n\n")
    summary = ratios.groupby(["task", "rows"]).agg(
        median="median", geometric=compute_geometric_mean, wins=lambda group: np.sum(group < 1)
    )
    print(summary.round(3))
    if "coverage" in means:
        print("\nCoverage of the 90% interval")
        print(means["coverage"].dropna().groupby("rows").agg(["mean", "min", "max"]).round(3))
        print(means[["below", "above"]].dropna().groupby("rows").mean().round(3))


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 1000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--results", type=Path, default=Path("catboost.jsonl"))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    directory = args.data_directory
    cases = [
        Case(collection, name, row_count, seed)
        for collection in TABLE_COLLECTIONS
        for name in list_names(directory, collection)
        for row_count, seed in itertools.product(args.rows, args.seeds)
    ]
    jobs = [case.to_job(model="catboost") for case in cases]
    baselines = run_jobs(args.results, jobs, functools.partial(evaluate_catboost, directory))
    results = [
        baseline | evaluate_aml(load_split(directory, case))
        for case, baseline in zip(cases, baselines, strict=True)
    ]
    print_summary(pd.DataFrame(results))


if __name__ == "__main__":
    main()
