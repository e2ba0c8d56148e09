"""Labeled rows with their sample weights, groups and times, and how an estimator fits them."""

from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import clone

from aml_learn.arrays import Floats, Indices
from aml_learn.estimators.predictor import AMLPredictor
from aml_learn.evaluation.time_blocks import group_by_time
from aml_learn.preprocessing import Column, take_rows


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """The arguments of an estimator's `fit`. Every row has a target and a positive weight."""

    X: Any
    y: NDArray[Any]
    is_regression: bool
    target_name: str | None = None
    target_format: Column | None = None
    """How a file writes a regression target: its decimal mark, unit and missing markers."""
    class_order: tuple[str, ...] = ()
    """The categories of an ordered target, ascending."""
    sample_weight: Floats | None = None
    groups: Indices | None = None
    time_ranks: Indices | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take_rows(self, rows: Indices) -> Self:
        """Return the dataset of the rows with these indices."""
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=self.y[rows],
            sample_weight=self.get_sample_weight(rows),
            groups=None if self.groups is None else self.groups[rows],
            time_ranks=None if self.time_ranks is None else self.time_ranks[rows],
        )

    def get_sample_weight(self, rows: Indices) -> Floats | None:
        """Return the weights of the rows with these indices, or None if there are no weights."""
        return None if self.sample_weight is None else self.sample_weight[rows]


def fit_clone[T: AMLPredictor](estimator: T, dataset: Dataset) -> T:
    """Return a clone of `estimator` that is fitted to `dataset`."""
    groups = dataset.groups
    if dataset.time_ranks is not None:
        groups = group_by_time(dataset.time_ranks, groups)
    unfitted: T = clone(estimator)
    return unfitted._fit(
        dataset.X,
        dataset.y,
        dataset.sample_weight,
        groups,
        target_name=dataset.target_name,
        target_format=dataset.target_format,
        class_order=dataset.class_order,
    )
