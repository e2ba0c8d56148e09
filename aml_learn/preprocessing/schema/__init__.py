"""Schemas: how X is encoded, for tables and for images."""

from dataclasses import replace
from typing import Any

from aml_learn.arrays import Indices
from aml_learn.preprocessing.adapters import RawTable, adapt_input
from aml_learn.preprocessing.encoded import EncodedData
from aml_learn.preprocessing.schema.images import ImageSchema, check_image_size
from aml_learn.preprocessing.schema.table import Schema, SparseFeature, TableSchema
from aml_learn.preprocessing.type_inference import RequiredValues

__all__ = [
    "ImageSchema",
    "Schema",
    "SparseFeature",
    "TableSchema",
    "check_image_size",
    "fit_schema",
]


def fit_schema(
    X: Any,
    required_values: RequiredValues | None = None,
    *,
    copy_counts: Indices | None = None,
    hashes_terms: bool = True,
) -> tuple[Schema, EncodedData]:
    """Return the schema of the training data X, and the encoding of X.

    `required_values` has the columns and categories to keep even if constant or infrequent.
    `copy_counts` is the number of rows that each row of X stands for. `hashes_terms` is as in
    `SchemaOverrides`.
    """
    adapted = adapt_input(X)
    if isinstance(adapted, RawTable):
        adapted = adapted.with_overrides(replace(adapted.overrides, hashes_terms=hashes_terms))
        return TableSchema.fit(adapted.with_copy_counts(copy_counts), required_values or {})
    return ImageSchema.fit(adapted)
