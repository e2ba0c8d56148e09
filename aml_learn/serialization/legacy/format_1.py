"""The reader of model format 1: a classifier with a row of hard thresholds for each feature.

The file has no column distributions. Its thresholds are mostly quantiles, so the imputation
samples and the clause means are derived by taking all levels of a feature as equally frequent.
"""

from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from aml_learn.arrays import Floats, Mask
from aml_learn.features import Conditions, Embedding, FeatureLayout, Relation
from aml_learn.features.binning import build_threshold_chains
from aml_learn.model import Model
from aml_learn.preprocessing import (
    IMPUTATION_SAMPLE_COUNT,
    ImageSchema,
    QuantileImputer,
    Schema,
    TableSchema,
)
from aml_learn.serialization import components
from aml_learn.serialization.image_features import Contrast
from aml_learn.serialization.legacy.image_features import Format1ImageFeatureExtractor
from aml_learn.serialization.legacy.parameters import has_class_weight
from aml_learn.serialization.legacy.schema import add_pandas_null_category
from aml_learn.serialization.schema import (
    ColumnRecord,
    ImageShape,
    decode_columns,
    decode_image_schema,
)
from aml_learn.serialization.validation import (
    Arrays,
    Items,
    get_array,
    get_finite_array,
    validate_record,
)

MAX_THRESHOLDS = 255
NOT_MISSING_MEAN = 0.9
"""The assumed fraction of training rows with a value, in a column that had missing values."""
FORMATTED_KINDS = ("number", "date", "duration")
"""The kinds of column that have a format and a unit, which format 1 did not record."""


class ObjectRecord[T](TypedDict):
    """An object of the first release, saved as its attributes."""

    fields: T


class Format1ColumnRecord(TypedDict):
    """A column, with a subset of the keys of format 3."""

    name: str
    kind: str
    categories: Items[str]
    gaps: bool
    steps: Items[int | float]


class TableRecord(TypedDict):
    """The schema of a table."""

    all: Items[ObjectRecord[Format1ColumnRecord]]
    named: bool


class ImageFeaturesRecord(TypedDict):
    """The parameters of the image feature extractor."""

    shape: ImageShape
    contrast: Contrast


class ImageEmbeddingRecord(TypedDict):
    """The embedding of images. "gradients" is null for raw pixels."""

    shape: ImageShape
    gradients: ObjectRecord[ImageFeaturesRecord] | None


class Header(components.HistoryRecord):
    """The model's keys in the header, apart from its classes. "columns" is null for images."""

    columns: ObjectRecord[Any] | None
    embedding: ObjectRecord[Any]


def read_model(raw_header: object, arrays: Arrays) -> Model:
    """Return the model in a format 1 file, or raise ValueError if any part is invalid."""
    header = validate_record(Header, raw_header)
    task = components.read_classification_task(raw_header, arrays, target_name=None)
    schema: Schema
    if header["columns"] is None:
        schema, embedding = _read_image_embedding(header["embedding"]["fields"], arrays)
        imputer = None
    else:
        schema = decode_table_schema(header["columns"]["fields"])
        embedding, imputer = _read_table_embedding(schema, arrays)
    atoms = components.read_atoms(arrays, embedding, task)
    class_indices = np.arange(task.n_outputs, dtype=float)
    return Model(
        schema=schema,
        task=replace(task, is_class_weighted=has_class_weight(raw_header)),
        embedding=embedding,
        atoms=atoms,
        weights=get_finite_array(arrays, "weights", (len(atoms), task.n_outputs), np.float32),
        bias=get_finite_array(arrays, "bias", (task.n_outputs,)),
        prior=task.compute_prior(class_indices, task.stratum_counts.astype(float)),
        support=components.read_support(arrays, len(atoms), task),
        clause_means=_estimate_clause_means(embedding),
        imputer=imputer,
        history=components.read_history(header, arrays, fingerprint=None),
    )


def decode_table_schema(raw_record: object) -> TableSchema:
    """Return the schema in a `TableRecord`. The unit of each of FORMATTED_KINDS is None."""
    record = validate_record(TableRecord, raw_record)
    columns = [
        add_pandas_null_category(_convert_column(column["fields"])) for column in record["all"]
    ]
    return decode_columns(columns, has_names=record["named"])


def _convert_column(record: Format1ColumnRecord) -> ColumnRecord:
    """Return the format 3 record of a format 1 column."""
    return {
        "name": record["name"],
        "kind": record["kind"],
        "categories": record["categories"],
        "gaps": record["gaps"],
        "steps": record["steps"],
        "unit": None if record["kind"] in FORMATTED_KINDS else "",
    }


def _read_image_embedding(raw_record: object, arrays: Arrays) -> tuple[ImageSchema, Embedding]:
    """Return the schema and the embedding in an `ImageEmbeddingRecord`."""
    record = validate_record(ImageEmbeddingRecord, raw_record)
    schema = decode_image_schema(
        {"shape": record["shape"], "scale": None, "applies_16_bit_tags": False, "imputed": False}
    )
    extractor = None
    if record["gradients"] is not None:
        fields = record["gradients"]["fields"]
        if fields["shape"] != record["shape"]:
            raise ValueError(
                f"the image features have shape {fields['shape']}, not {record['shape']}"
            )
        extractor = Format1ImageFeatureExtractor(schema.shape, fields["contrast"])
    layout = FeatureLayout.from_image_shape(schema.shape, extractor)
    thresholds = _read_thresholds(arrays, "embedding.thresholds.cuts", layout.numeric_count)
    conditions = build_threshold_chains(np.arange(layout.numeric_count), thresholds)
    return schema, components.build_validated_embedding(layout, conditions)


def _read_table_embedding(schema: TableSchema, arrays: Arrays) -> tuple[Embedding, QuantileImputer]:
    """Return a table's embedding, and an imputer that is derived from its thresholds."""
    layout = components.read_table_layout(schema, arrays, "embedding.directions")
    thresholds = _read_thresholds(arrays, "embedding.numbers.cuts", layout.numeric_count)
    has_constant = get_array(arrays, "embedding.gaps", bool, (layout.dense_feature_count,))
    block = layout.projection_block
    projection_thresholds = _read_thresholds(arrays, "embedding.along.cuts", len(block))
    conditions = Conditions.concatenate(
        [
            build_threshold_chains(np.arange(layout.numeric_count), thresholds),
            _read_category_conditions(arrays, layout),
            Conditions.from_arrays(np.flatnonzero(has_constant), Relation.IS_MISSING, 0),
            build_threshold_chains(np.arange(block.start, block.stop), projection_thresholds),
        ]
    )
    embedding = components.build_validated_embedding(layout, conditions)
    dense_indices = [*schema.numeric_indices, *schema.categorical_indices]
    has_missing = np.array([schema.columns[index].has_missing for index in dense_indices], bool)
    return embedding, _estimate_imputer(thresholds, layout.category_counts, has_missing)


def _read_category_conditions(arrays: Arrays, layout: FeatureLayout) -> Conditions:
    """Return the "is" and "is not" conditions on categorical columns."""
    columns = get_array(arrays, "embedding.categories.column", np.int32, (None,))
    codes = get_array(arrays, "embedding.categories.value", np.int32, columns.shape)
    is_negated = get_array(arrays, "embedding.categories.negated", bool, columns.shape)
    relations = np.where(is_negated, Relation.IS_NOT, Relation.IS)
    return Conditions.from_arrays(layout.categorical_block.start + columns, relations, codes)


def _read_thresholds(arrays: Arrays, name: str, feature_count: int) -> Floats:
    """Return a sorted row of thresholds for each feature, padded with infinity."""
    thresholds = get_array(arrays, name, np.float64, (feature_count, None))
    if not 0 < thresholds.shape[1] <= MAX_THRESHOLDS:
        raise ValueError(
            f"the array {name} has {thresholds.shape[1]} columns, not 1 to {MAX_THRESHOLDS}"
        )
    if not (thresholds[:, 1:] >= thresholds[:, :-1]).all():
        raise ValueError(f"the array {name} has thresholds that are not sorted")
    return thresholds


def _estimate_imputer(
    thresholds: Floats, category_counts: tuple[int, ...], has_missing_rule: Mask
) -> QuantileImputer:
    """Return an imputer whose samples are spread evenly over each column's levels."""
    quantiles = (np.arange(IMPUTATION_SAMPLE_COUNT) + 0.5) / IMPUTATION_SAMPLE_COUNT
    threshold_counts = (thresholds < np.inf).sum(axis=1, keepdims=True)
    levels = (quantiles * (threshold_counts + 1)).astype(np.intp)
    nearest_indices = np.minimum(levels, threshold_counts - 1).clip(0)
    nearest = np.take_along_axis(thresholds, nearest_indices, axis=1)
    # A level is represented by its upper threshold, and the last one by the next float up.
    numeric = np.where(levels < threshold_counts, nearest, np.nextafter(nearest, np.inf))
    codes = np.floor(quantiles * np.array(category_counts)[:, None])
    imputer = QuantileImputer.from_quantiles(numeric, codes, has_missing_rule)
    return replace(imputer, scores_each_copy=True)


def _estimate_clause_means(embedding: Embedding) -> Floats:
    """Return each clause's mean if all levels of its feature were equally frequent."""
    conditions, layout = embedding.conditions, embedding.layout
    indices = np.arange(len(conditions))
    chain_starts = np.maximum.accumulate(np.where(conditions.find_chain_starts(), indices, 0))
    chain_lengths = np.repeat(embedding.chain_lengths, embedding.chain_lengths)
    threshold_means = (indices - chain_starts + 1) / (chain_lengths + 1)

    category_counts = np.ones(layout.feature_count)
    category_counts[layout.categorical_block] = layout.category_counts
    category_frequencies = 1 / category_counts.clip(1)[conditions.feature]

    # A clause is the negation of its constant's condition.
    relation = conditions.relation
    means: Floats = np.select(
        [conditions.is_threshold, relation == Relation.IS, relation == Relation.IS_NOT],
        [threshold_means, 1 - category_frequencies, category_frequencies],
        NOT_MISSING_MEAN,
    )
    return means
