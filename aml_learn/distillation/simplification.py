"""Rewriting of a short model into the equivalent form that reads best."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Ints
from aml_learn.distillation.padded_rules import PADDING, count_conditions, normalize_rules
from aml_learn.distillation.rounding import find_round_number, find_round_time
from aml_learn.features import Conditions, Embedding, FeatureLayout, Relation
from aml_learn.preprocessing import EncodedTable, TableSchema

_NEGATIONS = {Relation.ABOVE: Relation.NOT_ABOVE, Relation.IS: Relation.IS_NOT}
"""The relations whose clauses read "<=" and "is not", each with its negation."""


class RuleList(NamedTuple):
    """A short model: padded rules over the conditions of `embedding`, and their weights."""

    embedding: Embedding
    rules: Ints
    weights: Floats
    """Shape (n_margins, 1 + n_rules), with the bias first."""


def simplify_rule_list(rule_list: RuleList, schema: TableSchema, table: EncodedTable) -> RuleList:
    """Return rules that give the same margins on `table`, over only the conditions that they use.

    Their clauses are positive where possible, and their thresholds are round.
    """
    embedding, rules, weights = rule_list
    layout, is_condition = embedding.layout, rules != PADDING
    # Each use of a condition gets its own copy, which can be rewritten independently.
    conditions = embedding.conditions[rules[is_condition]]
    rule_of_condition, _ = np.nonzero(is_condition)

    # Negating a rule of one clause only flips its weight and shifts the bias.
    is_single_clause = (count_conditions(rules) == 1)[rule_of_condition]
    is_negated = np.zeros(len(rules), bool)
    for relation, negation in _NEGATIONS.items():
        matches = is_single_clause & (conditions.relation == relation)
        conditions.relation[matches] = negation
        is_negated[rule_of_condition[matches]] = True
    bias, rule_weights = weights[:, 0], weights[:, 1:]
    weights = np.column_stack(
        [bias + rule_weights @ is_negated, np.where(is_negated, -rule_weights, rule_weights)]
    )

    conditions = _make_binary_clauses_positive(conditions, layout, schema)
    conditions = _round_thresholds(embedding.with_conditions(conditions), schema, table)
    conditions, new_indices = conditions.deduplicate()
    rules = rules.copy()
    rules[is_condition] = new_indices
    return RuleList(embedding.with_conditions(conditions), normalize_rules(rules), weights)


def _make_binary_clauses_positive(
    conditions: Conditions, layout: FeatureLayout, schema: TableSchema
) -> Conditions:
    """Rewrite the clause "is not a" as "is b" for a column whose only values are a and b."""
    relations, values = conditions.relation.copy(), conditions.value.copy()
    for index in np.flatnonzero(relations == Relation.IS):
        position = conditions.feature[index] - layout.categorical_block.start
        column = schema.columns[schema.categorical_indices[position]]
        if layout.category_counts[position] == 2 and not column.has_infrequent:
            relations[index], values[index] = Relation.IS_NOT, 1 - values[index]
    return replace(conditions, relation=relations, value=values)


def _round_thresholds(embedding: Embedding, schema: TableSchema, table: EncodedTable) -> Conditions:
    """Return the conditions with the roundest thresholds that split `table` in the same way."""
    conditions, layout = embedding.conditions, embedding.layout
    feature_values = layout.compute_values(table, embedding.used_features)
    thresholds = conditions.value.copy()
    for index in np.flatnonzero(conditions.is_threshold):
        feature = int(conditions.feature[index])
        values = feature_values[embedding.used_features.searchsorted(feature)]
        lower = float(values[values <= thresholds[index]].max(initial=-np.inf))
        upper = float(values[values > thresholds[index]].min(initial=np.inf))
        if not (math.isfinite(lower) and math.isfinite(upper)):
            continue
        time_dtype = None
        if feature in layout.numeric_block and not schema.numeric_fields[feature]:
            time_dtype = schema.columns[schema.numeric_indices[feature]].time_dtype
        if time_dtype is None:
            thresholds[index] = find_round_number(lower, upper)
        else:
            thresholds[index] = find_round_time(lower, upper, time_dtype)
    return replace(conditions, value=thresholds)
