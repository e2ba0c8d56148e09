"""The benchmark data, and its train and test splits.

A data directory has a subdirectory for each collection. `tables`, `two-class`, `regression` and
`text` hold `NAME.csv`, whose target is the column `class` or else the last one. `images` holds
`NAME.npz`, with the arrays `X_train`, `y_train`, `X_test` and `y_test`. The engine benchmark also
reads `theories/NAME.json`.
"""

import argparse
import functools
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.common.journal import Record

MAX_TEST_ROWS = 2000
MAX_TRAIN_FRACTION = 0.7
MIN_CLASS_ROWS = 10
TABLE_COLLECTIONS = ("two-class", "tables", "regression")
CLASSIFICATION_COLLECTIONS = ("tables", "images")
TASKS = ("binary", "multiclass", "regression")


class Split(NamedTuple):
    """Training and test data. Labels are class indices, and regression targets are floats."""

    X_train: Any
    y_train: np.ndarray
    X_test: Any
    y_test: np.ndarray

    @classmethod
    def from_first_rows(cls, X: Any, y: np.ndarray, train_row_count: int) -> Self:
        """Return the split that trains on the first `train_row_count` rows and tests the rest."""
        train, test = slice(train_row_count), slice(train_row_count, None)
        return cls(X[train], y[train], X[test], y[test])

    @property
    def task(self) -> str:
        """One of TASKS."""
        if self.y_train.dtype.kind == "f":
            return "regression"
        return "multiclass" if self.y_train.max() > 1 else "binary"


class Case(NamedTuple):
    """What determines a split: the data set, the maximum training size and the seed."""

    collection: str
    name: str
    row_count: int
    seed: int = 0

    @classmethod
    def from_job(cls, job: Record) -> Self:
        """Return the case that `to_job` made `job` from."""
        return cls(job["kind"], job["name"], job["rows"], job["seed"])

    def to_job(self, **extra: Any) -> Record:
        """Return the case and the `extra` keys as a journal's job."""
        keys = {"kind": self.collection, "name": self.name, "rows": self.row_count}
        return keys | {"seed": self.seed} | extra


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a command-line parser whose first argument is `data_directory`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data_directory", type=Path, help="laid out as benchmarks/common/datasets.py describes"
    )
    return parser


def get_path(data_directory: Path, collection: str, name: str) -> Path:
    """Return the path of a data set's file."""
    suffix = ".npz" if collection == "images" else ".csv"
    return data_directory / collection / (name + suffix)


def list_names(data_directory: Path, collection: str) -> list[str]:
    """Return the sorted names of the data sets in `collection`."""
    pattern = get_path(data_directory, collection, "*")
    return sorted(path.stem for path in pattern.parent.glob(pattern.name))


@functools.lru_cache(256)
def load_split(data_directory: Path, case: Case) -> Split:
    """Return the split of `case`, with at most MAX_TEST_ROWS test rows. Classes are stratified."""
    if case.collection == "images":
        return _load_image_split(data_directory, case)
    return _load_table_split(data_directory, case)


def load_all_images(data_directory: Path, name: str) -> Split:
    """Return every training and test image of a data set."""
    with np.load(get_path(data_directory, "images", name)) as arrays:
        return Split(arrays["X_train"], arrays["y_train"], arrays["X_test"], arrays["y_test"])


def convert_to_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with a categorical dtype for each column that is not numeric."""
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))


def mask_values(frame: pd.DataFrame, fraction: float, seed: int = 0) -> pd.DataFrame:
    """Return `frame` with each value missing with the probability `fraction`."""
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < fraction)


def _load_table_split(data_directory: Path, case: Case) -> Split:
    """Return a split of a table, without the classes of fewer than MIN_CLASS_ROWS rows."""
    frame = pd.read_csv(get_path(data_directory, case.collection, case.name))
    target = "class" if "class" in frame else frame.columns[-1]
    if case.collection == "regression":
        frame = frame[frame[target].notna()]
        y = frame.pop(target).to_numpy(float)
    else:
        frame = frame[frame.groupby(target)[target].transform("size") >= MIN_CLASS_ROWS]
        y = np.unique(frame.pop(target), return_inverse=True)[1]
    if case.collection != "text":
        frame = convert_to_categories(frame)
    train_row_count = min(case.row_count, int(MAX_TRAIN_FRACTION * len(y)))
    train, test = _split_indices(y, train_row_count, case.seed)
    test = test[:MAX_TEST_ROWS]
    return Split(frame.iloc[train], y[train], frame.iloc[test], y[test])


def _load_image_split(data_directory: Path, case: Case) -> Split:
    """Return a sample of the training images, and the first test images."""
    X_train, y_train, X_test, y_test = load_all_images(data_directory, case.name)
    if case.row_count < len(y_train):
        train, _ = _split_indices(y_train, case.row_count, case.seed)
        X_train, y_train = X_train[train], y_train[train]
    # A view would keep all the test images in the cache.
    return Split(X_train, y_train, X_test[:MAX_TEST_ROWS].copy(), y_test[:MAX_TEST_ROWS])


def _split_indices(y: np.ndarray, train_row_count: int, seed: int) -> list[np.ndarray]:
    """Return the indices of the training rows and of the others, stratified for class labels."""
    strata = None if y.dtype.kind == "f" else y
    indices = np.arange(len(y))
    return list(
        train_test_split(indices, train_size=train_row_count, stratify=strata, random_state=seed)
    )
