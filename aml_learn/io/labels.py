"""Read a file's column of class labels. They stay text, so predictions repeat their spelling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aml_learn.exceptions import FileError
from aml_learn.io.table import FileTable
from aml_learn.preprocessing import MISSING, CategoryEncoder
from aml_learn.preprocessing.adapters.polars_frames import PolarsTable
from aml_learn.preprocessing.categories import merge_spellings
from aml_learn.preprocessing.type_inference.unordered import count_texts


def read_labels(table: FileTable, name: str, classes: Sequence[str] | None = None) -> NDArray[Any]:
    """Return each row's label in column `name`, or None where it is missing.

    Labels are spelled as `classes` are, or by default in their most frequent spelling.
    """
    raw = PolarsTable(table.get_text(name).to_frame()).get_column(0)
    markers = table.overrides.missing_markers
    if classes is None:
        counts, is_declared = count_texts(table, name, raw), table.get_dtype(name).is_categorical
        classes = list(merge_spellings(counts, markers, is_declared=is_declared))
    labels = match_labels(raw.values, classes, markers)
    if all(label is None for label in labels):
        raise FileError(table.path, f"column {name!r} has no labels")
    return np.asarray(labels[raw.inverse])


def match_labels(
    labels: Any, classes: Sequence[str], missing_markers: Sequence[str] = ()
) -> NDArray[Any]:
    """Return each label as the class that it denotes, else as text, or as None if it is missing."""
    encoder, matched = CategoryEncoder(classes), np.full(len(labels), None, object)
    for index, label in enumerate(labels):
        if (code := encoder.encode(label, missing_markers)) != MISSING:
            matched[index] = classes[code] if code >= 0 else str(label)
    return matched
