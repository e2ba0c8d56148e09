"""Calibration with missing values, duplicate rows, random labels and a low-cardinality table.

With --sets, the coverage and the size of prediction sets.
"""

import itertools
import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from aml_learn import AMLClassifier
from benchmarks.common.datasets import (
    Case,
    Split,
    create_parser,
    list_names,
    load_split,
    mask_values,
)
from benchmarks.common.evaluation import create_classifier, evaluate_classifier

TRAINING_SIZE = 500
MISSING_FRACTION = 0.2
COPY_COUNT = 5
NOISE_FRACTION = 0.01
COVERAGE, MIN_COVERAGE = 0.9, 0.85
MIN_CLASS_TEST_ROWS = 100
SET_SEEDS = (0, 1, 2)
SET_MODELS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"preset": "fast"},
    "balanced": {"class_weight": "balanced"},
    "30 conditions": {"max_conditions": 30},
}


def mask_test_values(split: Split) -> Split:
    """Return `split` with MISSING_FRACTION of its test values missing."""
    return split._replace(X_test=mask_values(split.X_test, MISSING_FRACTION))


def take_training_rows(split: Split, indices: np.ndarray) -> Split:
    """Return `split` with the training rows at `indices`, which may repeat."""
    X_train = split.X_train.iloc[indices].reset_index(drop=True)
    return split._replace(X_train=X_train, y_train=split.y_train[indices])


def add_training_noise(split: Split) -> Split:
    """Return `split` with noise of NOISE_FRACTION standard deviations on each numeric column."""
    X_train = split.X_train.copy()
    numeric = X_train.select_dtypes("number")
    noise = np.random.default_rng(0).normal(size=numeric.shape)
    X_train[numeric.columns] = numeric + NOISE_FRACTION * numeric.std().to_numpy() * noise
    return split._replace(X_train=X_train)


def measure_log_loss(split: Split, model_name: str = "default") -> float:
    """Return the test log loss of the named model."""
    return evaluate_classifier(create_classifier(model_name), split)["log_loss"]


def compare_log_losses(split: Split) -> dict[str, float]:
    """Return log losses with missing values, and ratios of log losses with duplicate rows."""
    row_count, clean_loss = len(split.y_train), measure_log_loss(split)
    masked = mask_test_values(split)
    copied = take_training_rows(split, np.tile(np.arange(row_count), COPY_COUNT))
    bootstrap_indices = np.random.default_rng(0).integers(row_count, size=row_count)
    bootstrap_loss = measure_log_loss(take_training_rows(split, bootstrap_indices))
    # A bootstrap lacks a third of the rows, which costs accuracy however duplicates are treated.
    distinct_loss = measure_log_loss(take_training_rows(split, np.unique(bootstrap_indices)))
    return {
        "clean": clean_loss,
        "missing": measure_log_loss(masked),
        "missing, forest": measure_log_loss(masked, "forest"),
        "five times": measure_log_loss(copied) / clean_loss,
        "with 1% noise": measure_log_loss(add_training_noise(copied)) / clean_loss,
        "bootstrap": bootstrap_loss / clean_loss,
        "bootstrap, to its distinct rows": bootstrap_loss / distinct_loss,
    }


def measure_confidence_on_noise(preset: Literal["default", "paper"], row_count: int) -> float:
    """Return the mean top probability of models whose labels are independent of the features."""
    rng, confidences = np.random.default_rng(row_count), []
    for _ in range(20):
        X, y = rng.normal(size=(row_count, 10)), np.arange(row_count) % 2
        probabilities = AMLClassifier(preset).fit(X, y).predict_proba(rng.normal(size=(500, 10)))
        confidences.append(probabilities.max(axis=1).mean())
    return float(np.mean(confidences))


def measure_low_cardinality_error(seed: int) -> float:
    """Return the largest error in probability, with 3,000 rows of three boolean columns."""
    rng = np.random.default_rng(seed)
    distinct_rows = np.array(list(itertools.product([0, 1], repeat=3)))
    true_probabilities = rng.random(len(distinct_rows))
    indices = rng.integers(len(distinct_rows), size=3000)
    y = rng.random(len(indices)) < true_probabilities[indices]
    probabilities = AMLClassifier().fit(distinct_rows[indices], y).predict_proba(distinct_rows)
    return float(np.abs(probabilities[:, 1] - true_probabilities).max())


def measure_sets(splits: Sequence[Split], parameters: dict[str, Any]) -> dict[str, float]:
    """Return the coverage of the classes with MIN_CLASS_TEST_ROWS test rows, and the set sizes."""
    coverages, sizes, answered_fractions = [], [], []
    for split in splits:
        model = AMLClassifier(**parameters).fit(split.X_train, split.y_train)
        sets = model.predict_set(split.X_test, COVERAGE)
        labels = np.flatnonzero(np.bincount(split.y_test) >= MIN_CLASS_TEST_ROWS)
        coverages += [sets[split.y_test == label, label].mean() for label in labels]
        sizes.append(sets.sum(axis=1).mean())
        answered_fractions.append((sets.sum(axis=1) == 1).mean())
    return {
        "classes": len(coverages),
        f"under {MIN_COVERAGE}": sum(coverage < MIN_COVERAGE for coverage in coverages),
        f"under {COVERAGE}": sum(coverage < COVERAGE for coverage in coverages),
        "least coverage": float(np.min(coverages)),
        "mean coverage": float(np.mean(coverages)),
        "mean size": float(np.mean(sizes)),
        "of size 1": float(np.mean(answered_fractions)),
    }


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--sets", action="store_true", help="measure prediction sets instead")
    parser.add_argument("--rows", type=int, default=TRAINING_SIZE, help="training rows")
    arguments = parser.parse_args()
    directory = arguments.data_directory
    warnings.simplefilter("ignore")
    names = list_names(directory, "tables")
    if arguments.sets:
        cases = [Case("tables", name, arguments.rows, seed) for name in names for seed in SET_SEEDS]
        set_splits = [load_split(directory, case) for case in cases]
        results = [measure_sets(set_splits, parameters) for parameters in SET_MODELS.values()]
        print(pd.DataFrame(results, list(SET_MODELS)).round(3).to_string())
        return
    splits = (load_split(directory, Case("tables", name, arguments.rows)) for name in names)
    losses = pd.DataFrame(map(compare_log_losses, splits), names)
    print("Log loss, and with duplicate rows its ratio to the clean one")
    print(pd.concat([losses, losses.agg(["mean", "max"])]).round(3).to_string())
    for preset in ("default", "paper"):
        confidences = {
            row_count: round(measure_confidence_on_noise(preset, row_count), 3)
            for row_count in (20, 40, 60)
        }
        print(f"Mean confidence on noise, by rows, {preset}:", confidences)
    errors = [round(measure_low_cardinality_error(seed), 3) for seed in range(5)]
    print("Low-cardinality table, largest error:", errors)


if __name__ == "__main__":
    main()
