"""Labels that a meta-estimator may have replaced by indices, so that rules name other classes."""

import numpy as np

from aml_learn.tasks import Task


def has_encoded_labels(task: Task) -> bool:
    """Return whether the classes of `task` are the integers from 0, as `LabelEncoder` gives."""
    classes = task.classes
    return classes.dtype.kind in "iu" and np.array_equal(classes, np.arange(len(classes)))


def describe_label_encoding(task: Task) -> str:
    """Return the part of an error message that explains label encoding."""
    return (
        f"The labels are 0 to {task.n_classes - 1}, so label encoding may have replaced yours, as "
        "VotingClassifier and StackingClassifier do. There, a rule must name a class by its index "
        "among the sorted labels"
    )
