"""The time of `find_counterfactuals`, and how near its local search comes to the minimum.

Every column is mutable. Each row is one call, and asks for another class or another quartile.
The local search of full models also runs on the short model, whose exact minimum is known.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from aml_learn import AMLClassifier, AMLRegressor
from aml_learn.inspection.counterfactuals import find_counterfactuals
from benchmarks.common.datasets import (
    TABLE_COLLECTIONS,
    Case,
    Split,
    create_parser,
    list_names,
    load_split,
)

TRAINING_SIZE = 1000
MAX_CONDITIONS = 30
MISSING_FRACTION = 0.1


def choose_target(estimator: Any, split: Split, row: pd.DataFrame) -> Any:
    """Return the row's second most probable class, or the far quartile of the training targets."""
    if split.task != "regression":
        return estimator.classes_[estimator.predict_proba(row)[0].argsort()[-2]]
    low, median, high = np.quantile(split.y_train, [0.25, 0.5, 0.75])
    return (None, low) if estimator.predict(row)[0] > median else (high, None)


def measure_split(split: Split, row_count: int) -> Iterator[dict[str, Any]]:
    """Yield a record for each test row under each search."""
    estimator_class = AMLRegressor if split.task == "regression" else AMLClassifier
    full = estimator_class().fit(split.X_train, split.y_train)
    short = estimator_class(max_conditions=MAX_CONDITIONS).fit(split.X_train, split.y_train)
    X = split.X_test[:row_count]
    incomplete = X.mask(np.random.default_rng(0).random(X.shape) < MISSING_FRACTION)
    searches = {
        "full": (full, full.model_, X),
        "full, missing values": (full, full.model_, incomplete),
        "short": (short, short.model_, X),
        "short, local search": (short, replace(short.model_, is_distilled=False), X),
    }
    for search, (estimator, model, rows) in searches.items():
        for index in range(len(rows)):
            row = rows[index : index + 1]
            target = choose_target(estimator, split, row)
            start = time.process_time()
            (result,) = find_counterfactuals(model, row, target)
            yield {
                "search": search,
                "row": index,
                "seconds": time.process_time() - start,
                "distance": np.nan if result is None else result.distance,
            }


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--rows", type=int, default=10, help="test rows of each table")
    parser.add_argument("--names", nargs="+", help="only these tables")
    args = parser.parse_args()
    results = pd.DataFrame(
        {"name": name} | record
        for collection in TABLE_COLLECTIONS
        for name in list_names(args.data_directory, collection)
        if not args.names or name in args.names
        for record in measure_split(
            load_split(args.data_directory, Case(collection, name, TRAINING_SIZE)), args.rows
        )
    )
    print(results.pivot_table("seconds", "name", "search").round(3).to_string())
    summary = results.groupby("search").agg(
        success_rate=("distance", lambda distances: distances.notna().mean()),
        median_seconds=("seconds", "median"),
        p95_seconds=("seconds", lambda seconds: seconds.quantile(0.95)),
        max_seconds=("seconds", "max"),
    )
    print(summary.round(3).to_string())
    distances = results.pivot_table("distance", ["name", "row"], "search")
    ratios = (distances["short, local search"] / distances["short"]).dropna()
    print("The local search's distance over the minimum, by quantile:")
    print(ratios.quantile([0, 0.5, 0.75, 0.9, 1]).round(3).to_string())


if __name__ == "__main__":
    main()
