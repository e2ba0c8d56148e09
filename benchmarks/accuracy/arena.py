"""AML's error on small tables of TabArena and BeyondArena, beside the published errors.

The error is 1 - AUC for two classes, log loss for more, and RMSE for regression. The published
errors are those of split 0. Compare two variants of AML by their mean errors over all splits.

The subdirectory `arena` of the data directory holds, for each table, `NAME.csv` and
`NAME.splits.json`, a list of objects with the row indices `train` and `test`. Its `published.csv`
has a row per table, with the columns `dataset`, `task`, `target`, `categorical_columns`
(separated by `|`), and the error of each of PUBLISHED_METHODS.
"""

import json
import time
import warnings
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from aml_learn import AMLClassifier, AMLRegressor
from benchmarks.accuracy.relative_error import measure_error
from benchmarks.common.datasets import Split, create_parser, get_path
from benchmarks.common.journal import Record
from benchmarks.common.summaries import compute_geometric_mean

COLLECTION = "arena"
BASELINE_METHOD = "xgboost"
PUBLISHED_METHODS = ["xgboost_tuned", "random_forest", "tabpfn_2_6", "tabpfn_4_plus"]


def load_published(data_directory: Path) -> pd.DataFrame:
    """Return the description and the published errors of each table, indexed by its name."""
    published = pd.read_csv(get_path(data_directory, COLLECTION, "published"), index_col="dataset")
    return published.fillna({"categorical_columns": ""})


def load_splits(data_directory: Path, name: str) -> list[Split]:
    """Return the published splits of the table called `name`."""
    description = load_published(data_directory).loc[name]
    path = get_path(data_directory, COLLECTION, name)
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    target = frame.pop(description["target"])
    if description["task"] == "regression":
        y = target.to_numpy(float)
    else:
        y = np.unique(target, return_inverse=True)[1]
    categorical = filter(None, description["categorical_columns"].split("|"))
    X = frame.astype(dict.fromkeys(categorical, "category"))
    return [
        Split(X.iloc[rows["train"]], y[rows["train"]], X.iloc[rows["test"]], y[rows["test"]])
        for rows in json.loads(path.with_suffix(".splits.json").read_text())
    ]


def evaluate_table(splits: list[Split], preset: Literal["default", "fast"], seed: int) -> Record:
    """Return the error on the first of `splits`, the mean error, and the median CPU seconds."""
    errors, seconds = [], []
    for split in splits:
        estimator_type = AMLRegressor if split.task == "regression" else AMLClassifier
        start = time.process_time()
        errors.append(measure_error(estimator_type(preset=preset, random_state=seed), split))
        seconds.append(time.process_time() - start)
    return {
        "task": splits[0].task,
        "rows": len(splits[0].y_train),
        "seconds": np.median(seconds),
        "mean_error": np.mean(errors),
        "aml": errors[0],
    }


def print_summary(results: pd.DataFrame) -> None:
    """Print each table's errors, and their ratios on split 0 to that of BASELINE_METHOD."""
    ratios = results[["aml", *PUBLISHED_METHODS]].div(results[BASELINE_METHOD], axis=0)
    table = results[["task", "rows", "seconds", "mean_error"]].join(ratios.round(3))
    print(table.sort_values("task").to_string(float_format="{:.4g}".format), end="\n\n")
    print(f"Geometric mean of the error on split 0, divided by that of {BASELINE_METHOD}")
    print(ratios.agg(compute_geometric_mean).round(3).to_string(), end="\n\n")
    mean_error = compute_geometric_mean(results["mean_error"])
    print(f"Geometric mean of the mean error over the splits: {mean_error:.4f}")


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--preset", choices=["default", "fast"], default="default")
    parser.add_argument("--splits", type=int, default=9, help="how many splits of each table")
    parser.add_argument("--seed", type=int, default=0, help="the estimators' random_state")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    published = load_published(args.data_directory)
    records = [
        evaluate_table(
            load_splits(args.data_directory, name)[: args.splits], args.preset, args.seed
        )
        for name in published.index
    ]
    results = pd.DataFrame(records, index=published.index)
    print_summary(results.join(published[[BASELINE_METHOD, *PUBLISHED_METHODS]]))


if __name__ == "__main__":
    main()
