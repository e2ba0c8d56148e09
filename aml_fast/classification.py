"""aml_ref.classification, directly on arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np

import aml_ref
from aml_fast.atomization import as_atomization
from aml_fast.kernels import native
from aml_fast.packing import as_level_array, get_packer
from aml_fast.theory import Theory
from aml_ref.classification import Task, task_signature
from aml_ref.theories.levels import Levels
from aml_ref.theories.signature import Constants
from aml_ref.validation.calls import check_classes, check_task, check_task_shape


def embed(levels: Any, labels: Any, lengths: Iterable[int], classes: int | None = None) -> Task:
    """Compute `aml_ref.embed` without building a set for any row."""
    if _is_valid_label_array(labels, classes):
        _, lengths, class_count = check_task([], lengths, classes)
    else:
        labels, lengths, class_count = check_task(labels, lengths, classes)
    signature, class_terms = task_signature(lengths, class_count)
    packer = get_packer(signature)
    matrix = as_level_array(levels, packer.lengths[: len(lengths)])
    check_task_shape(len(matrix), matrix.shape[1], labels, lengths)
    bitsets = packer.chains.pack_levels(matrix, class_count)
    terms, pairs, positive_count, omitted_counts = native.embed(
        packer.chains, bitsets, np.array(labels, np.int32), class_count
    )
    theory = Theory.from_packed(
        signature, terms, pairs, positive_count, pairs.shape[1] - positive_count
    )
    return Task(theory, class_terms, *omitted_counts)


def _is_valid_label_array(labels: Any, classes: Any) -> bool:
    """Return whether `labels` is an integer vector within `classes`, so needs no further check."""
    if type(labels) is not np.ndarray or type(classes) is not int or labels.dtype.kind not in "iu":
        return False
    return labels.ndim == 1 and len(labels) > 0 and 0 <= labels.min() <= labels.max() < classes


def fewest_misses(
    atomization: aml_ref.Atomization,
    classes: Iterable[Constants],
    terms: Iterable[Constants] | Levels,
) -> list[int]:
    """Compute `aml_ref.fewest_misses` on bitsets."""
    classes = check_classes(classes)
    counts = as_atomization(atomization).count_misses(classes, terms)
    predictions: list[int] = counts.argmin(axis=1).tolist()
    return predictions
