"""The labeled rows that the engine benchmarks train on, as matrices of levels."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import aml_fast as aml
from benchmarks.common.datasets import Case, Split, load_all_images, load_split

INK_THRESHOLD = 25.6
TABLE_LEVEL_COUNT = 16
SAMPLE_ROW_COUNT = 200
TUTORIAL_ROW_COUNT = 50_000


class Workload(NamedTuple):
    """Training and test rows. The field names are the keys of the file that the peer reads."""

    levels: np.ndarray
    labels: np.ndarray
    test_levels: np.ndarray
    test_labels: np.ndarray

    def embed(self) -> aml.Task:
        """Return the task of the training rows, on chains that are long enough for all rows."""
        lengths = np.maximum(self.levels.max(axis=0), self.test_levels.max(axis=0)).clip(1)
        return aml.embed(self.levels, self.labels, lengths)

    def measure_accuracy(self, model: aml.Atomization, task: aml.Task) -> float:
        """Return the test accuracy of `model` by fewest misses."""
        predictions = aml.fewest_misses(model, task.classes, aml.Levels(self.test_levels))
        return float(np.mean(predictions == self.test_labels))


def load_sample(data_directory: Path, name: str) -> Workload:
    """Return a stratified sample of 200 training rows of a table, or of "mnist"."""
    if name == "mnist":
        return _encode_images(load_split(data_directory, Case("images", name, SAMPLE_ROW_COUNT)))
    return _encode_table(load_split(data_directory, Case("tables", name, SAMPLE_ROW_COUNT)))


def load_first_digits(data_directory: Path, row_count: int = TUTORIAL_ROW_COUNT) -> Workload:
    """Return the first `row_count` training images of MNIST, and all its test images."""
    X_train, y_train, X_test, y_test = load_all_images(data_directory, "mnist")
    return _encode_images(Split(X_train[:row_count], y_train[:row_count], X_test, y_test))


def _encode_images(split: Split) -> Workload:
    """Return `split` with two constants for each pixel, ink and background."""

    def encode_pixels(images: np.ndarray) -> np.ndarray:
        is_ink = images.reshape(len(images), -1) > INK_THRESHOLD
        return np.stack([is_ink, ~is_ink], axis=2).reshape(len(images), -1).astype(np.uint8)

    train_levels, test_levels = encode_pixels(split.X_train), encode_pixels(split.X_test)
    return Workload(train_levels, split.y_train, test_levels, split.y_test)


def _encode_table(split: Split) -> Workload:
    """Return `split` with two opposite chains of quantiles for each column.

    This does not use the classifier's embedding, so that the work stays the same when that changes.
    """
    train_count, chains = len(split.y_train), []
    for column in np.vstack([split.X_train, split.X_test]).T:
        training = np.sort(column[:train_count])
        values = np.unique(training)
        if len(values) > TABLE_LEVEL_COUNT:
            ranks = np.arange(1, TABLE_LEVEL_COUNT) * train_count // TABLE_LEVEL_COUNT - 1
            values = np.unique(training[ranks])
        values = values[values < training[-1]]
        thresholds = (values + training[training.searchsorted(values, side="right")]) / 2
        level = thresholds.searchsorted(column)
        chains += [level, len(thresholds) - level]
    levels = np.array(chains, np.uint8).T
    return Workload(levels[:train_count], split.y_train, levels[train_count:], split.y_test)
