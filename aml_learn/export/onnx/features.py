"""The graph's inputs, and the nodes that encode them as features."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper

from aml_learn.export.gregorian import (
    DAYS_PER_4_YEARS,
    DAYS_PER_5_MONTHS,
    DAYS_PER_400_YEARS,
    EPOCH_DAY,
    WEEKDAY_OFFSET,
)
from aml_learn.export.inputs import InputColumn, InputType, make_unsupported_error
from aml_learn.export.onnx.builder import GraphBuilder, Tensor
from aml_learn.export.rule_table import Feature
from aml_learn.preprocessing import MISSING
from aml_learn.preprocessing.calendar import DAY
from aml_learn.preprocessing.parsers.times import HOUR, SECOND

ML_DOMAIN = "ai.onnx.ml"
ROW_DIMENSION = "n_rows"
MAX_INT64 = 2**63 - 1
INPUT_DESCRIPTIONS = {
    InputType.NUMBER: "A number, or NaN if missing.",
    InputType.HUGE_INTEGER: "The digits of an integer, or the empty string if missing.",
    InputType.BOOLEAN: "1 for true, 0 for false, or NaN if missing.",
    InputType.DATE: "Seconds since 1970-01-01 in UTC, or NaN if missing.",
    InputType.DURATION: "Seconds, or NaN if missing.",
    InputType.CATEGORY: "A category, or the empty string if missing.",
}


def describe_input(column: InputColumn) -> onnx.ValueInfoProto:
    """Return the graph input for `column`, which has strings or doubles."""
    if not column.name:
        raise ValueError("an ONNX input needs a name, and the model uses a column named ''")
    is_string = column.input_type in (InputType.CATEGORY, InputType.HUGE_INTEGER)
    element_type = TensorProto.STRING if is_string else TensorProto.DOUBLE
    description = INPUT_DESCRIPTIONS[column.input_type]
    if column.column.unit:
        description += f" The unit is {column.column.unit}."
    return helper.make_tensor_value_info(column.name, element_type, [ROW_DIMENSION], description)


def add_feature_matrix(graph: GraphBuilder, features: Sequence[Feature]) -> Tensor:
    """Return the values of `features`, as doubles of shape (n_features, n_rows)."""
    columns = dict.fromkeys(feature.column for feature in features)
    encoded = {column: _add_encoding(graph, column) for column in columns}
    rows = [
        _add_calendar_field(graph, encoded[column], field) if field else encoded[column]
        for column, field in features
    ]
    flat = graph.add_node("Concat", *rows, axis=0)
    row_count = graph.add_node("Shape", rows[0])
    shape = graph.add_node("Concat", [len(rows)], row_count, axis=0)
    return graph.add_node("Reshape", flat, shape, allowzero=1)


def _add_encoding(graph: GraphBuilder, column: InputColumn) -> Tensor:
    """Return the encoded values of `column`, (n_rows,), with NaN where they are missing."""
    if column.input_type is InputType.CATEGORY:
        return _add_category_codes(graph, column)
    if column.input_type is InputType.HUGE_INTEGER:
        return _add_ranks(graph, column)
    values = column.name
    if column.input_type in (InputType.DATE, InputType.DURATION):
        return graph.add_node("Round", graph.add_node("Mul", values, float(SECOND)))
    markers = dict.fromkeys(map(float, column.column.missing_numbers), np.nan)
    for number, replacement in {**column.restored_decimals, **markers}.items():
        is_equal = graph.add_node("Equal", values, number)
        values = graph.add_node("Where", is_equal, replacement, values)
    return values


def _add_category_codes(graph: GraphBuilder, column: InputColumn) -> Tensor:
    """Return the code of each string, which may have surrounding spaces."""

    def add_lookup(texts: Tensor, codes: dict[str, int], default: int) -> Tensor:
        return graph.add_node(
            "LabelEncoder",
            texts,
            domain=ML_DOMAIN,
            keys_strings=list(codes),
            values_int64s=list(codes.values()),
            default_int64=default,
        )

    # ONNX trims only by splitting. One more string keeps the result from having no columns.
    extended = graph.add_node("Concat", np.array(["."], object), column.name, axis=0)
    trimmed = graph.add_node("StringSplit", extended, maxsplit=0, output_count=2)
    codes = add_lookup(trimmed, column.text_codes | {"": MISSING}, column.unknown_code)
    codes = graph.add_node("Slice", graph.add_node("Reshape", codes, [-1]), [1], [MAX_INT64])
    if untrimmed_codes := {text: code for text, code in column.untrimmed_codes.items() if text}:
        exact_codes = add_lookup(column.name, untrimmed_codes, MISSING)
        codes = graph.add_node(
            "Where", graph.add_node("Equal", exact_codes, MISSING), codes, exact_codes
        )
    is_missing = graph.add_node("Equal", codes, MISSING)
    return graph.add_node("Where", is_missing, np.nan, graph.add_cast(codes, np.float64))


def _add_ranks(graph: GraphBuilder, column: InputColumn) -> Tensor:
    """Return the number of the column's `rank_thresholds` that lie below each integer string."""
    thresholds = np.array(column.column.rank_thresholds)
    if thresholds.dtype != np.int64:
        raise make_unsupported_error(column.column, "its huge numbers are not all 64-bit integers")
    # Cast would truncate 1.5e18 to 1. Such a string becomes one that it rejects.
    is_integer = graph.add_node("RegexFullMatch", column.name, pattern="-?[0-9]+")
    is_missing = graph.add_node("Equal", column.name, np.array("", object))
    fallback = graph.add_node("Where", is_missing, np.array("0", object), np.array("?", object))
    values = graph.add_cast(graph.add_node("Where", is_integer, column.name, fallback), np.int64)
    for marker in column.column.missing_numbers:
        is_missing = graph.add_node("Or", is_missing, graph.add_node("Equal", values, int(marker)))

    # A binary search, in which `padded[rank]` is the last threshold below a value of that rank.
    step_count = len(thresholds).bit_length()
    padding = (1, 2**step_count - len(thresholds) - 1)
    padded = graph.add_constant(np.pad(thresholds, padding, constant_values=MAX_INT64))
    ranks = graph.add_constant(0)
    for exponent in reversed(range(step_count)):
        candidates = graph.add_node("Add", ranks, 2**exponent)
        is_above = graph.add_node("Greater", values, graph.add_node("Gather", padded, candidates))
        ranks = graph.add_node("Where", is_above, candidates, ranks)
    return graph.add_node("Where", is_missing, np.nan, graph.add_cast(ranks, np.float64))


def _add_calendar_field(graph: GraphBuilder, microseconds: Tensor, field: str) -> Tensor:
    """Return one of CALENDAR_FIELDS of the dates `microseconds`."""

    def add_affine(value: Tensor, factor: int, offset: int) -> Tensor:
        return graph.add_node("Add", graph.add_node("Mul", value, float(factor)), float(offset))

    def add_quotient(dividend: Tensor, divisor: int) -> Tensor:
        return graph.add_node("Floor", graph.add_node("Div", dividend, float(divisor)))

    def add_remainder(dividend: Tensor, divisor: int) -> Tensor:
        multiple = graph.add_node("Mul", add_quotient(dividend, divisor), float(divisor))
        return graph.add_node("Sub", dividend, multiple)

    if field == "hour":
        return add_remainder(add_quotient(microseconds, HOUR), DAY // HOUR)
    days = graph.add_node("Add", add_quotient(microseconds, DAY), float(EPOCH_DAY))
    if field == "weekday":
        weekday = add_remainder(graph.add_node("Add", days, float(WEEKDAY_OFFSET)), 7)
        return graph.add_node("Add", weekday, 1.0)
    # Neri and Schneider's algorithm: the day of the century, and then that of the year.
    for period in (DAYS_PER_400_YEARS, DAYS_PER_4_YEARS):
        days = add_quotient(add_remainder(add_affine(days, 4, 3), period), 4)
    months_from_march = add_quotient(add_affine(days, 5, 2), DAYS_PER_5_MONTHS)
    month = add_remainder(graph.add_node("Add", months_from_march, 2.0), 12)
    return graph.add_node("Add", month, 1.0)
