"""The false-alarm rate and the power of `detect_drift`.

A table is split at random, so its other rows have no drift. Each batch is a sample of those.
A synthetic table adds dates, weights, rare categories, free text and much larger batches.
"""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aml_learn import AMLClassifier, AMLRegressor
from benchmarks.common.datasets import TABLE_COLLECTIONS, create_parser, get_path, list_names

MODELS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"preset": "fast"},
    "short": {"max_conditions": 20},
}
BATCH_COUNTS = {10: 10, 50: 10, 500: 3, 1_000_000: 1}
"""The number of batches of each maximum size, for each split."""
SYNTHETIC_BATCH_SIZES = (10, 200, 30_000)
SHIFTED_BATCH_SIZE = 50
MAX_TRAIN_FRACTION = 0.5


def measure_split(
    data_directory: Path, collection: str, name: str, model: str, row_count: int, seed: int
) -> Iterator[dict[str, Any]]:
    """Yield a record for each batch without drift, and one for a column multiplied by 100."""
    rng = np.random.default_rng(seed)
    X = pd.read_csv(get_path(data_directory, collection, name))
    target = "class" if "class" in X else X.columns[-1]
    X = X[X[target].notna()].sample(frac=1, random_state=rng)
    y, row_count = X.pop(target), min(row_count, int(MAX_TRAIN_FRACTION * len(X)))
    estimator_class = AMLRegressor if collection == "regression" else AMLClassifier
    estimator = estimator_class(**MODELS[model]).fit(X[:row_count], y[:row_count])
    new_rows = X[row_count:]
    for size, batch_count in BATCH_COUNTS.items():
        for _ in range(batch_count):
            batch = new_rows.sample(min(size, len(new_rows)), random_state=rng)
            yield _measure_batch(estimator, batch) | {"batch": f"{size:,} rows at most"}
    amounts = [column.name for column in estimator.columns_ if column.kind == "number"]
    if amounts:
        column = amounts[rng.integers(len(amounts))]
        batch = new_rows[:SHIFTED_BATCH_SIZE].copy()
        batch[column] *= 100
        is_flagged = column in estimator.detect_drift(batch).drifted_columns
        yield {"batch": f"one column times 100, {SHIFTED_BATCH_SIZE} rows", "flagged": is_flagged}


def make_synthetic_table(row_count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Any]:
    """Return a table with ties, missing values, dates, rare categories and text, and its target."""
    words = rng.zipf(1.3, (row_count, 6)) % 2000
    X = pd.DataFrame(
        {
            "amount": rng.lognormal(7, 1, row_count).round(-2) * (rng.random(row_count) < 0.3),
            "rating": np.where(rng.random(row_count) < 0.02, np.nan, rng.poisson(2, row_count)),
            "born": pd.Timestamp("1960")
            + pd.to_timedelta(rng.integers(15_000, size=row_count), "D"),
            "town": np.char.add("town", (rng.zipf(1.5, row_count) % 500).astype(str)),
            "plan": rng.choice(list("abcdefghijkl"), row_count, p=[0.5, 0.49, *[0.001] * 10]),
            "notes": [" ".join(f"w{word}" for word in row) for row in words.tolist()],
        }
    )
    return X, (X.amount > 0) + X.rating.fillna(0) / 2 + rng.logistic(size=row_count)


def measure_synthetic(model: str, row_count: int, count: int) -> Iterator[dict[str, Any]]:
    """Yield a record for each batch of `count` models, of which every second has weights."""
    rng = np.random.default_rng(row_count)
    population, _ = make_synthetic_table(max(SYNTHETIC_BATCH_SIZES), rng)
    for index in range(count):
        X, y = make_synthetic_table(row_count, rng)
        weights = np.exp(y / 4) if index % 2 else None
        estimator_class, y = (AMLRegressor, y) if index % 4 < 2 else (AMLClassifier, y > 2)
        estimator = estimator_class(column_types={"notes": "text"}, **MODELS[model])
        estimator.fit(X, y, sample_weight=weights)
        for size in SYNTHETIC_BATCH_SIZES:
            record = _measure_batch(estimator, population.sample(size, random_state=rng))
            yield record | {"batch": f"synthetic, {size:,} rows"}


def _measure_batch(estimator: Any, batch: pd.DataFrame) -> dict[str, Any]:
    """Return whether `batch` is flagged, whether its predictions are, and the time of the call."""
    start = time.process_time()
    report = estimator.detect_drift(batch)
    return {
        "flagged": report.has_drift,
        "predictions": report.has_prediction_drift,
        "seconds": time.process_time() - start,
    }


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--seeds", type=int, default=1, help="splits of each table")
    parser.add_argument("--synthetic", type=int, default=40, help="synthetic training sets")
    args = parser.parse_args()
    records = []
    for model, row_count in itertools.product(args.models, args.rows):
        measurements = [
            measure_split(args.data_directory, collection, name, model, row_count, seed)
            for collection in (*TABLE_COLLECTIONS, "text")
            for name in list_names(args.data_directory, collection)
            for seed in range(args.seeds)
        ]
        measurements.append(measure_synthetic(model, row_count, args.synthetic))
        keys = {"model": model, "rows": row_count}
        records += [keys | record for record in itertools.chain(*measurements)]
    results = pd.DataFrame(records)
    results["predictions"] = results["predictions"].astype(float)
    summary = results.groupby(["model", "rows", "batch"], sort=False).agg(
        calls=("flagged", "size"),
        flagged=("flagged", "mean"),
        predictions=("predictions", "mean"),
        seconds=("seconds", "median"),
    )
    print(summary.round(3).to_string())


if __name__ == "__main__":
    main()
