"""The labeled rows of a file, with their sample weights, groups and times."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Mask
from aml_learn.cli import output
from aml_learn.cli.inputs.columns import read_sample_weights, read_time_ranks
from aml_learn.cli.inputs.files import Features
from aml_learn.cli.options import TaskName, TrainingOptions
from aml_learn.evaluation.dataset import Dataset
from aml_learn.exceptions import FileError
from aml_learn.io import ArrayDataset, FileTable, read_labels
from aml_learn.tasks import check_numeric_vector
from aml_learn.training import encode_groups

type Role = Literal["weight", "group", "time"]
"""What a column that is not a feature is used for. It is also the column's flag and JSON key."""


@dataclass(frozen=True, kw_only=True)
class LabeledDataset(Dataset):
    """The rows of a file that have a target value, as the arguments of an estimator's `fit`."""

    X: Features
    file_table: FileTable | None = None
    """For training on a table, all the rows and columns of its file."""
    unlabeled_row_count: int = 0
    role_columns: dict[Role, str] = field(default_factory=dict)
    monotonic_cst: dict[str | int, int] | None = None
    knowledge: list[str] | None = None

    @property
    def task_name(self) -> TaskName:
        """The task, as --task and the JSON output spell it."""
        return "regression" if self.is_regression else "classification"

    @property
    def column_types(self) -> dict[str, str] | None:
        """The stated kinds of the columns of X, or None if there are none."""
        if not isinstance(self.X, FileTable):
            return None
        kinds = self.X.overrides.column_types
        return {name: kinds[name] for name in self.X.names if name in kinds} or None

    def get_table(self) -> FileTable:
        """Return X, which the caller knows to be a table."""
        assert isinstance(self.X, FileTable)
        return self.X


def build_table_dataset(X: FileTable, y: NDArray[Any], target_name: str) -> LabeledDataset:
    """Return the dataset of the rows whose `y` is present.

    `y` holds either floats, with NaN where missing, or labels, with None where missing.
    """
    is_regression = y.dtype.kind == "f"
    is_missing = np.isnan(y) if is_regression else np.array([label is None for label in y])
    dataset = LabeledDataset(X=X, y=y, is_regression=is_regression, target_name=target_name)
    return _drop_unlabeled_rows(dataset, is_missing, X.path)


def build_array_dataset(data: ArrayDataset, *, is_regression: bool) -> LabeledDataset:
    """Return the dataset of an array and its labels. For regression, NaN targets are dropped."""
    labels = get_array_labels(data)
    if not is_regression:
        return LabeledDataset(X=data.values, y=labels, is_regression=False)
    is_missing = labels != labels  # True for NaN. Unlike np.isnan, it accepts any dtype.
    filled = np.where(is_missing, 0, labels) if is_missing.any() else labels
    y = check_numeric_vector(f"{data.path}: the target", filled, len(labels))
    dataset = LabeledDataset(X=data.values, y=y, is_regression=True)
    return _drop_unlabeled_rows(dataset, is_missing, data.path)


def get_array_labels(data: ArrayDataset) -> NDArray[Any]:
    """Return the labels of `data`, with bytes decoded, or raise `FileError` if it has none."""
    if data.labels is None:
        raise FileError(data.path, data.missing_labels_reason)
    return data.labels.astype(str) if data.labels.dtype.kind == "S" else data.labels


def resolve_role_columns(
    table: FileTable, target_name: str, options: TrainingOptions
) -> dict[Role, str]:
    """Return the columns that --weight, --group and --time name, as the file spells them."""
    requested: dict[Role, str | None] = {
        "weight": options.weight,
        "group": options.group,
        "time": options.time,
    }
    role_columns = {
        role: table.resolve_column(name) for role, name in requested.items() if name is not None
    }
    for role, name in role_columns.items():
        if name == target_name:
            raise FileError(table.path, f"--{role} names the target, {target_name!r}")
    return role_columns


def read_role_columns(dataset: LabeledDataset, role_columns: dict[Role, str]) -> LabeledDataset:
    """Return `dataset` with the weights, groups and times in the `role_columns` of its table."""
    if "weight" in role_columns:
        dataset = _add_sample_weights(dataset, role_columns["weight"])
    table = dataset.get_table()
    if "group" in role_columns:
        groups = encode_groups(read_labels(table, role_columns["group"]), len(dataset))
        dataset = replace(dataset, groups=groups)
    if "time" in role_columns:
        dataset = replace(dataset, time_ranks=read_time_ranks(table, role_columns["time"]))
    return replace(dataset, role_columns=role_columns)


def _add_sample_weights(dataset: LabeledDataset, column_name: str) -> LabeledDataset:
    """Return `dataset` weighted by the column `column_name`, without the rows of weight 0."""
    table = dataset.get_table()
    sample_weight = read_sample_weights(table, column_name)
    weighted = replace(dataset, sample_weight=sample_weight)
    if not (zero_count := np.count_nonzero(sample_weight == 0)):
        return weighted
    output.print_message(f"{table.path}: rows dropped for having the weight 0: {zero_count:,}")
    return weighted.take_rows(np.flatnonzero(sample_weight))


def _drop_unlabeled_rows(dataset: LabeledDataset, is_missing: Mask, path: Path) -> LabeledDataset:
    """Return `dataset` without the rows where `is_missing`, and report their count on stderr."""
    if not is_missing.any():
        return dataset
    if is_missing.all():
        target = f"the target {dataset.target_name!r}" if dataset.target_name else "the target"
        raise FileError(path, f"{target} is empty")
    missing_count, first_row = int(is_missing.sum()), int(is_missing.argmax())
    if isinstance(dataset.X, FileTable):
        location = dataset.X.format_location(first_row)
    else:
        location = f"row {first_row + 1}"
    noun = "target" if dataset.is_regression else "label"
    output.print_message(
        f"{path}: rows dropped for having no {noun}: {missing_count:,}, the first on {location}"
    )
    labeled = dataset.take_rows(np.flatnonzero(~is_missing))
    return replace(labeled, unlabeled_row_count=missing_count)
