"""Readers of the model components that formats 1 and 2 store in the same way."""

from typing import Annotated, Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import aml_fast
from aml_fast.packing import validate_generators
from aml_learn.features import Conditions, Embedding, FeatureLayout, Projections, Relation
from aml_learn.model import TrainingHistory
from aml_learn.preprocessing import MAX_CLASSES, TableSchema
from aml_learn.serialization.schema import NumericDTypeName
from aml_learn.serialization.validation import (
    Arrays,
    Count,
    Items,
    get_array,
    get_finite_array,
    validate_record,
)
from aml_learn.tasks import Task, create_classification_task

CURVE_COLUMN_COUNT = 4
"""A batch's numbers of candidates, indicators, master atoms and union atoms."""


class ClassesRecord(TypedDict):
    """The header keys of a classifier's sorted labels."""

    classes: Annotated[Items[Any], Field(min_length=1, max_length=MAX_CLASSES)]
    class_type: NumericDTypeName | Literal["str", "object"]


class HistoryRecord(TypedDict):
    """The header keys of the counts that `fit` recorded."""

    empty_rows: Count
    inner_rows: Count
    dropped_negatives: Count


def read_classification_task(header: object, arrays: Arrays, target_name: str | None) -> Task:
    """Return the task with the header's classes and their training row counts."""
    record = validate_record(ClassesRecord, header)
    labels, dtype_name = record["classes"], record["class_type"]
    label_type = str if dtype_name in ("str", "object") else int | float
    if not all(isinstance(label, label_type) for label in labels):
        raise ValueError(f"the classes {labels!r:.80} are not of their class_type {dtype_name!r}")
    classes = np.array(labels, dtype_name)
    if np.unique(classes).tolist() != labels:
        raise ValueError(f"the classes {labels!r:.80} are repeated or not sorted")
    stratum_counts = read_stratum_counts(arrays, len(classes))
    return create_classification_task(
        name=target_name, classes=classes, stratum_counts=stratum_counts
    )


def read_stratum_counts(arrays: Arrays, stratum_count: int) -> NDArray[np.int64]:
    """Return the number of training rows in each class, or in all for a regressor."""
    row_counts = get_array(arrays, "class_rows", np.int64, (stratum_count,))
    if row_counts.min() < 0 or row_counts.sum() < 1:
        raise ValueError(f"the array class_rows has a negative count or no rows: {row_counts}")
    return row_counts


def read_table_layout(schema: TableSchema, arrays: Arrays, prefix: str) -> FeatureLayout:
    """Return the features of `schema`, and the projections in the arrays named `prefix`.*."""
    numeric_count = len(schema.numeric_indices)
    columns = get_array(arrays, f"{prefix}.columns", np.int32, (None, None))
    if not ((columns >= 0) & (columns < numeric_count)).all():
        raise ValueError(f"the array {prefix}.columns names a column that does not exist")
    projections = Projections(
        columns=columns,
        weights=get_finite_array(arrays, f"{prefix}.weights", columns.shape),
        lower=get_finite_array(arrays, f"{prefix}.low", (numeric_count,)),
        upper=get_finite_array(arrays, f"{prefix}.high", (numeric_count,)),
        center=get_finite_array(arrays, f"{prefix}.centre", (numeric_count,)),
    )
    return FeatureLayout(
        numeric_count=numeric_count,
        category_counts=tuple(
            len(schema.columns[index].categories) for index in schema.categorical_indices
        ),
        sparse_count=len(schema.sparse_features),
        projections=projections,
    )


def build_validated_embedding(layout: FeatureLayout, conditions: Conditions) -> Embedding:
    """Return the embedding, or raise ValueError unless each condition is valid for its feature."""
    _check_relations(layout, conditions)
    _check_thresholds(conditions)
    return Embedding(layout, conditions)


def read_atoms(arrays: Arrays, embedding: Embedding, task: Task) -> aml_fast.Atomization:
    """Return the atoms, or raise ValueError unless they are valid and in canonical order."""
    signature = embedding.create_signature(task.n_classes)
    generators = validate_generators(signature, arrays["atoms.starts"], arrays["atoms.constants"])
    atoms = aml_fast.Atomization.from_packed(signature, generators)
    if not all(map(np.array_equal, atoms.generators, generators, strict=True)):
        raise ValueError("the atoms are repeated or not sorted")
    return atoms


def read_support(arrays: Arrays, atom_count: int, task: Task) -> NDArray[np.int32]:
    """Return the number of training rows that miss each atom, of shape (n_atoms, n_strata)."""
    support = get_array(arrays, "support", np.int32, (atom_count, len(task.stratum_counts)))
    if not ((support >= 0) & (support <= task.stratum_counts)).all():
        raise ValueError("the array support has a count that is negative or above class_rows")
    return support


def read_history(header: HistoryRecord, arrays: Arrays, fingerprint: int | None) -> TrainingHistory:
    """Return the counts and the training curve that `fit` recorded."""
    return TrainingHistory(
        empty_rows=header["empty_rows"],
        inner_rows=header["inner_rows"],
        dropped_negatives=header["dropped_negatives"],
        batch_sizes=read_curve(arrays),
        fingerprint=fingerprint,
    )


def read_curve(arrays: Arrays) -> NDArray[np.int64]:
    """Return the training curve, of shape (n_batches, CURVE_COLUMN_COUNT)."""
    return get_array(arrays, "curve", np.int64, (None, CURVE_COLUMN_COUNT))


def _check_relations(layout: FeatureLayout, conditions: Conditions) -> None:
    """Raise ValueError unless each condition's feature exists and can have its relation."""
    feature, relation = conditions.feature, conditions.relation
    if ((feature < 0) | (feature >= layout.feature_count) | (relation >= len(Relation))).any():
        raise ValueError("a constant names a feature or a relation that does not exist")
    block = layout.categorical_block
    is_categorical = (feature >= block.start) & (feature < block.stop)
    is_equality = (relation == Relation.IS) | (relation == Relation.IS_NOT)
    if np.where(is_categorical, conditions.is_threshold, is_equality).any():
        raise ValueError("a constant's relation is not valid for the type of its feature")
    codes = conditions.value[is_equality]
    category_counts = np.array(layout.category_counts, int)[feature[is_equality] - block.start]
    if not ((codes >= 0) & (codes < category_counts) & (codes == np.floor(codes))).all():
        raise ValueError("a constant names a category that does not exist")


def _check_thresholds(conditions: Conditions) -> None:
    """Raise ValueError for unsorted thresholds, or an invalid width or missing output."""
    if np.isnan(conditions.value).any():
        raise ValueError("a constant's value is NaN")
    is_descending = conditions.relation == Relation.NOT_ABOVE
    sort_keys = np.where(is_descending, -conditions.value, conditions.value)
    continues_chain = ~conditions.find_chain_starts()[1:]
    if (sort_keys[1:] < sort_keys[:-1])[continues_chain].any():
        raise ValueError("the thresholds of a chain are not sorted")
    if (conditions.width < 0).any() or conditions.width[~conditions.is_threshold].any():
        raise ValueError("a constant's width is negative, or belongs to no threshold")
    if not ((conditions.missing_output >= 0) & (conditions.missing_output <= 1)).all():
        raise ValueError("a constant's output on a missing value is not between 0 and 1")
