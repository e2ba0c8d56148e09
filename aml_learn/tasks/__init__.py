"""Task objects: everything that depends on whether the target is binary, multiclass or numeric."""

from aml_learn.tasks.base import (
    DEFAULT_THRESHOLD,
    MarginLoss,
    Objective,
    TargetConfig,
    TargetScale,
    Task,
    TaskKind,
    argsort_labels,
)
from aml_learn.tasks.classification import (
    BinaryTask,
    ClassificationTask,
    MulticlassTask,
    create_classification_task,
)
from aml_learn.tasks.regression import RegressionTask
from aml_learn.tasks.validation import check_numeric_vector, check_target_passed

__all__ = [
    "DEFAULT_THRESHOLD",
    "BinaryTask",
    "ClassificationTask",
    "MarginLoss",
    "MulticlassTask",
    "Objective",
    "RegressionTask",
    "TargetConfig",
    "TargetScale",
    "Task",
    "TaskKind",
    "argsort_labels",
    "check_numeric_vector",
    "check_target_passed",
    "create_classification_task",
]
