"""A model of a table as an ONNX graph of standard operators."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from aml_learn.export.onnx.builder import GraphBuilder, Tensor, describe_doubles
from aml_learn.export.onnx.features import (
    ML_DOMAIN,
    ROW_DIMENSION,
    add_feature_matrix,
    describe_input,
)
from aml_learn.export.onnx.scores import add_scores
from aml_learn.export.rule_table import RuleTable
from aml_learn.tasks import BinaryTask, Task

OPSETS = {"": 21, ML_DOMAIN: 3}
PRODUCER_NAME = "algebraic-ml"
MAX_CHUNK_ROWS = 64
"""Rows are scored this many at a time, so that memory does not grow with rows times rules."""


def build_graph_model(table: RuleTable) -> onnx.ModelProto:
    """Return the ONNX model of `table`."""
    inputs = list(map(describe_input, table.inputs))
    input_names = {column.name for column in table.inputs}
    graph = GraphBuilder.create_main_graph(input_names)
    scores = _add_chunked_scores(graph, table, add_feature_matrix(graph, table.features))

    outputs = []
    for name, (tensor, dtype, shape) in _add_outputs(graph, table.task, scores).items():
        unique_name = _make_unique_name(name, input_names)
        graph.add_output(tensor, unique_name)
        element_type = helper.np_dtype_to_tensor_dtype(dtype)
        outputs.append(helper.make_tensor_value_info(unique_name, element_type, shape))
    opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    model = helper.make_model_gen_version(
        graph.build_graph("model", inputs, outputs),
        opset_imports=opsets,
        producer_name=PRODUCER_NAME,
    )
    if table.task.is_classification:
        helper.set_model_props(model, {"classes": json.dumps(_get_labels(table.task).tolist())})
    return model


def _add_chunked_scores(graph: GraphBuilder, table: RuleTable, matrix: Tensor) -> Tensor:
    """Return the scores, (n_rows, n_outputs), of the feature `matrix`, (n_features, n_rows)."""
    feature_count, output_count = len(table.features), table.task.n_outputs
    body = graph.create_subgraph()
    chunk = body.create_name()
    chunk_scores = body.add_node("Transpose", add_scores(body, table, chunk))
    body_graph = body.build_graph(
        "score_chunk",
        [describe_doubles(chunk, [feature_count, None])],
        [describe_doubles(chunk_scores, [None, output_count])],
    )

    def add_ceiling_quotient(dividend: Tensor, divisor: Tensor) -> Tensor:
        total = graph.add_node("Sub", graph.add_node("Add", dividend, divisor), 1)
        return graph.add_node("Div", total, divisor)

    # Scan needs at least one chunk, and chunks of one size.
    row_count = graph.add_node("Shape", matrix, start=1)
    positive_count = graph.add_node("Max", row_count, 1)
    chunk_count = add_ceiling_quotient(positive_count, graph.add_constant(MAX_CHUNK_ROWS))
    chunk_size = add_ceiling_quotient(positive_count, chunk_count)
    padding = graph.add_node("Sub", graph.add_node("Mul", chunk_count, chunk_size), row_count)
    padded = graph.add_node("Pad", matrix, graph.add_node("Concat", [0, 0, 0], padding, axis=0))
    shape = graph.add_node("Concat", [feature_count], chunk_count, chunk_size, axis=0)
    chunks = graph.add_node("Reshape", padded, shape)
    scores = graph.add_node("Scan", chunks, body=body_graph, num_scan_inputs=1, scan_input_axes=[1])
    return graph.add_node(
        "Slice", graph.add_node("Reshape", scores, [-1, output_count]), [0], row_count
    )


def _add_outputs(
    graph: GraphBuilder, task: Task, scores: Tensor
) -> dict[str, tuple[Tensor, np.dtype[Any], list[str | int]]]:
    """Return the tensor, the type and the shape of each output, by its name."""
    double = np.dtype(np.float64)
    if not task.is_classification:
        return {"prediction": (graph.add_node("Squeeze", scores, [1]), double, [ROW_DIMENSION])}
    probabilities = graph.add_node("Softmax", scores, axis=1)
    if isinstance(task, BinaryTask):
        positive = task.positive_index
        positive_probabilities = graph.add_node("Gather", probabilities, positive, axis=1)
        is_positive = graph.add_node("Greater", positive_probabilities, float(task.threshold))
        indices = graph.add_node("Where", is_positive, positive, 1 - positive)
    else:
        indices = graph.add_node("ArgMax", scores, axis=1, keepdims=0)
    labels = _get_labels(task)
    return {
        "prediction": (graph.add_node("Gather", labels, indices), labels.dtype, [ROW_DIMENSION]),
        "probabilities": (probabilities, double, [ROW_DIMENSION, task.n_classes]),
    }


def _get_labels(task: Task) -> NDArray[Any]:
    """Return the classes as Booleans, int64 or doubles if they are such, and otherwise as text."""
    labels = np.array(task.classes.tolist())
    if labels.dtype.kind in "bif" and task.classes.dtype.kind not in "Mm":
        return labels
    return np.array(list(map(str, task.classes)), object)


def _make_unique_name(name: str, reserved_names: Collection[str]) -> str:
    """Return `name`, with as many trailing underscores as keep it out of `reserved_names`."""
    while name in reserved_names:
        name += "_"
    return name
