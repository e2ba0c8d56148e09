"""Conversion of an atom's constants to the clauses of its rule, in the user's names and units.

A rule applies to the rows that have none of the atom's constants, so each clause is the negation
of one constant's condition.
"""

import functools
from dataclasses import replace
from datetime import timedelta

import numpy as np

from aml_learn.constraints.grammar import Clause
from aml_learn.features import Condition, FeatureBlock, Relation
from aml_learn.inspection.feature_map import get_column_index
from aml_learn.inspection.projections import format_projection_name
from aml_learn.model import Model
from aml_learn.preprocessing import Column
from aml_learn.preprocessing.parsers import MICROSECOND

NEGATED_RELATIONS = {
    Relation.ABOVE: "<=",
    Relation.NOT_ABOVE: ">",
    Relation.IS: "is not",
    Relation.IS_NOT: "is",
    Relation.IS_MISSING: "is not missing",
}
"""For each relation of a condition, the relation of its clause in the rule grammar."""

BLOCK_READING_ORDER = {
    FeatureBlock.CATEGORICAL: 0,
    FeatureBlock.SPARSE: 1,
    FeatureBlock.NUMERIC: 2,
    FeatureBlock.PIXEL: 2,
    FeatureBlock.IMAGE_DESCRIPTOR: 2,
    FeatureBlock.PROJECTION: 3,
}
JUST_BELOW_ZERO = -np.finfo(float).tiny
"""The threshold that separates negative values from zero."""
TIME_UNITS = tuple(timedelta(**{unit: 1}) for unit in ("days", "hours", "minutes", "seconds"))


class ClauseBuilder:
    """Builds the clauses of one model. Atoms share constants, so the results are cached."""

    def __init__(self, model: Model) -> None:
        self._model = model
        boolean_embedding = model.embedding.with_boolean_clauses(model.imputer)
        self._passes_missing = boolean_embedding.conditions.missing_output
        self._get_condition = functools.cache(model.embedding.get_condition)
        self._build_column_clause = functools.cache(functools.partial(_build_column_clause, model))
        self._format_projection = functools.cache(functools.partial(format_projection_name, model))

    def build_atom_clauses(
        self, atom: int, missing_columns: frozenset[int] = frozenset()
    ) -> tuple[Clause, ...]:
        """Return the clauses that a row must pass to miss `atom`, in reading order.

        `missing_columns` is as for `build_clause`.
        """
        constants = sorted(self._model.get_rule_constants(atom), key=self._get_reading_order)
        clauses = [self.build_clause(constant, missing_columns) for constant in constants]
        required = {clause.subject for clause in clauses if clause.relation == "is not missing"}
        return tuple(
            replace(clause, or_missing=False) if clause.subject in required else clause
            for clause in clauses
        )

    def build_clause(self, constant: int, missing_columns: frozenset[int] = frozenset()) -> Clause:
        """Return the clause that holds for the rows without `constant`.

        A clause that a missing value passes says "or missing" only if its column had missing
        values in training, or is among the column indices `missing_columns`.
        """
        model = self._model
        condition = self._get_condition(constant)
        if condition.block is FeatureBlock.PROJECTION:
            return _build_threshold_clause(
                self._format_projection(condition.feature_index), condition
            )
        if model.schema.image_shape:
            return _build_threshold_clause(
                _format_image_feature(model, condition.feature_index), condition
            )
        column_index = get_column_index(model, int(model.embedding.conditions.feature[constant]))
        can_be_missing = (
            model.schema.columns[column_index].has_missing or column_index in missing_columns
        )
        or_missing = can_be_missing and bool(self._passes_missing[constant])
        return self._build_column_clause(column_index, condition, or_missing)

    def _get_reading_order(self, constant: int) -> tuple[int, int, bool]:
        """Return a sort key that groups clauses by feature, with the lower bound first."""
        condition = self._get_condition(constant)
        is_upper_bound = condition.relation is Relation.ABOVE
        return BLOCK_READING_ORDER[condition.block], condition.feature_index, is_upper_bound


def _build_threshold_clause(subject: str, condition: Condition) -> Clause:
    """Return the negation of `condition` on a feature that has no unit, named `subject`."""
    relation = NEGATED_RELATIONS[condition.relation]
    return Clause(subject, relation, condition.value, width=_round_width(condition.width))


def _build_column_clause(
    model: Model, column_index: int, condition: Condition, or_missing: bool
) -> Clause:
    """Return the negation of `condition` on a table column, in that column's units."""
    schema = model.schema.require_table()
    column, relation = schema.columns[column_index], NEGATED_RELATIONS[condition.relation]
    if condition.relation is Relation.IS_MISSING:
        return Clause(column.name, relation, None)
    if condition.block is FeatureBlock.NUMERIC and schema.numeric_fields[condition.feature_index]:
        subject = schema.get_numeric_name(condition.feature_index)
        return replace(_build_threshold_clause(subject, condition), or_missing=or_missing)
    if column.is_tokenized:
        word = schema.sparse_features[condition.feature_index].word
        return Clause(column.name, "has" if relation == ">" else "lacks", word)
    if column.is_nominal:
        return Clause(column.name, relation, column.categories[int(condition.value)], or_missing)
    if column.is_boolean and condition.value < 1:
        return Clause(column.name, "is", relation == ">", or_missing)
    if relation == "<=" and condition.value == JUST_BELOW_ZERO:
        return Clause(column.name, "<", 0.0, or_missing)
    threshold = column.decode_threshold(condition.value)
    width = _decode_width(column, condition.width)
    return Clause(column.name, relation, threshold, or_missing, width)


def _decode_width(column: Column, width: float) -> float | timedelta | None:
    """Return a smooth threshold's `width`, rounded, in the units of `column`. None if it is 0."""
    if not width or column.time_dtype is None:
        return _round_width(width)
    unit = next((unit for unit in TIME_UNITS if width >= 2 * (unit / MICROSECOND)), MICROSECOND)
    return round(width / (unit / MICROSECOND)) * unit


def _round_width(width: float) -> float | None:
    """Return `width` with two significant digits, or None for a hard threshold."""
    return float(f"{width:.2g}") or None


def _format_image_feature(model: Model, feature: int) -> str:
    """Return the name of a pixel, or of an image descriptor with its position."""
    layout = model.embedding.layout
    if layout.image_extractor is not None:
        descriptor = layout.image_extractor.describe_feature(feature)
        return f"{descriptor.measure} near [{descriptor.row:.0f}, {descriptor.column:.0f}]"
    assert layout.image_shape is not None
    row, column, channel = map(int, np.unravel_index(feature, layout.image_shape))
    has_channels = layout.image_shape[-1] > 1
    return f"pixel[{row}, {column}, {channel}]" if has_channels else f"pixel[{row}, {column}]"
