"""Export to ONNX. Only this module can be imported without the `onnx` package."""

from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from aml_learn.export.inputs import create_input_column
from aml_learn.export.rule_table import Feature, build_rule_table
from aml_learn.model import Model
from aml_learn.preprocessing import NumberColumn

if TYPE_CHECKING:
    from onnx import ModelProto

type OnnxModel = ModelProto
"""Evaluated lazily, so that a signature can be inspected without the package."""


def build_onnx_model(model: Model) -> OnnxModel:
    """Return the result of `AMLClassifier.to_onnx`."""
    if find_spec("onnx") is None:
        message = "the export to ONNX needs the onnx package: pip install onnx"
        raise ModuleNotFoundError(message, name="onnx")
    from aml_learn.export.onnx.graph import build_graph_model

    table = build_rule_table(model)
    if not table.features:
        # A constant model still needs an input, for the number of rows.
        columns = model.schema.columns
        column = next(
            (column for column in columns if column.is_used), NumberColumn(columns[0].name)
        )
        table = replace(table, features=(Feature(create_input_column(column)),))
    return build_graph_model(table)
