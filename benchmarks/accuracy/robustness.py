"""The default classifier beside XGBoost with label noise, a rare class, and 100 classes."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.common.datasets import Case, Split, create_parser, list_names, load_split
from benchmarks.common.evaluation import create_classifier, evaluate_classifier

LABEL_NOISE_FRACTION = 0.2
LARGE_TABLES = ["adult", "pendigits", "phoneme", "satimage", "wall-robot-navigation"]
RARE_ROW_COUNT = 20
COMMON_ROWS_PER_RARE_ROW = 99


def generate_noisy_label_splits(data_directory: Path) -> Iterator[Split]:
    """Yield each table at 1,000 rows, with LABEL_NOISE_FRACTION of its training labels changed."""
    for name in list_names(data_directory, "tables"):
        split = load_split(data_directory, Case("tables", name, 1000))
        rng = np.random.default_rng(0)
        row_count, class_count = len(split.y_train), split.y_train.max() + 1
        other_labels = (split.y_train + rng.integers(1, class_count, row_count)) % class_count
        is_changed = rng.random(row_count) < LABEL_NOISE_FRACTION
        yield split._replace(y_train=np.where(is_changed, other_labels, split.y_train))


def generate_rare_class_splits(data_directory: Path) -> Iterator[Split]:
    """Yield large tables, with the second most frequent class against the rest, at 1% of rows."""
    common_row_count = RARE_ROW_COUNT * COMMON_ROWS_PER_RARE_ROW
    for name in LARGE_TABLES:
        split = load_split(data_directory, Case("tables", name, sys.maxsize))
        X = pd.concat([split.X_train, split.X_test])
        labels = np.concatenate([split.y_train, split.y_test])
        y = (labels == np.argsort(-np.bincount(labels))[1]).astype(int)
        rng = np.random.default_rng(0)
        common_train, common_test = np.split(
            rng.permutation(np.flatnonzero(y == 0)), [common_row_count]
        )
        rare_train, rare_test = np.split(rng.permutation(np.flatnonzero(y == 1)), [RARE_ROW_COUNT])
        rare_test = rare_test[: len(common_test) // COMMON_ROWS_PER_RARE_ROW]
        train, test = np.append(common_train, rare_train), np.append(common_test, rare_test)
        yield Split(X.iloc[train], y[train], X.iloc[test], y[test])


def make_many_class_split() -> Split:
    """Return a synthetic table with 100 classes and 2,000 training rows."""
    X, y = make_classification(
        n_samples=4000,
        n_features=30,
        n_informative=15,
        n_classes=100,
        n_clusters_per_class=1,
        class_sep=2,
        random_state=0,
    )
    return Split.from_first_rows(pd.DataFrame(X), y, 2000)


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["default", "default-balanced", "xgboost"])
    args = parser.parse_args()
    scenarios = {
        "label noise": generate_noisy_label_splits(args.data_directory),
        "rare class": generate_rare_class_splits(args.data_directory),
        "100 classes": [make_many_class_split()],
    }
    results = [
        {"case": scenario, "model": name} | evaluate_classifier(create_classifier(name), split)
        for scenario, splits in scenarios.items()
        for split in splits
        for name in args.models
    ]
    print(pd.DataFrame(results).groupby(["case", "model"], sort=False).mean().round(3))


if __name__ == "__main__":
    main()
