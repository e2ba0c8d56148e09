"""Infer each column's type from the training table. Nothing is inferred after `fit`."""

from aml_learn.preprocessing.type_inference.stated import apply_column_types
from aml_learn.preprocessing.type_inference.table import RequiredValues, infer_columns

__all__ = ["RequiredValues", "apply_column_types", "infer_columns"]
