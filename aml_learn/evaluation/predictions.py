"""The predictions for labeled rows, with all that their metrics depend on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.evaluation.jackknife import Jackknife
from aml_learn.tasks import ClassificationTask, Task


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """The true targets and the predictions of rows that the model was not trained on."""

    task: Task
    y: NDArray[Any]
    """Shape (n_rows,): target values, or indices into `class_names`."""
    outputs: Floats
    """Shape (n_rows, n_outputs): the predicted value, or the probability of each class."""
    sample_weight: Floats | None = None
    unit_ids: Indices | None = None
    """Rows with the same id are not independent. None means that all are."""
    variance_factor: float = 1
    """Above 1 if models that were trained on each other's test rows made the predictions."""
    unseen_labels: tuple[str, ...] = ()
    """The true labels that are not classes of `task`."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def class_names(self) -> list[str]:
        """The classes of `task` as text, followed by `unseen_labels`."""
        return [*map(str, self.task.classes.tolist()), *self.unseen_labels]

    @cached_property
    def y_pred(self) -> NDArray[Any]:
        """Each row's predicted value, or the index of its class at the task's threshold."""
        if isinstance(self.task, ClassificationTask):
            return self.task.choose_classes(self.outputs)
        return self.outputs[:, 0]

    @cached_property
    def jackknife(self) -> Jackknife:
        """The jackknife over the units of these rows."""
        return Jackknife(
            np.arange(len(self)) if self.unit_ids is None else self.unit_ids,
            np.ones(len(self)) if self.sample_weight is None else self.sample_weight,
            self.variance_factor,
        )

    @cached_property
    def frequency_jackknife(self) -> Jackknife:
        """The jackknife for observed frequencies, whose variance needs no `variance_factor`."""
        return Jackknife(self.jackknife.unit_indices, self.jackknife.weights, variance_factor=1)

    def take_rows(self, rows: Indices | Mask) -> Predictions:
        """Return the predictions of the selected `rows`, of which there must be at least one."""
        return replace(
            self,
            y=self.y[rows],
            outputs=self.outputs[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            unit_ids=None if self.unit_ids is None else self.unit_ids[rows],
        )
