"""The format-neutral description of a model of a table, from which every export is generated.

A row is scored in these steps:

1. Each `Feature` is read from its input column.
2. The scores are `bias`, plus each rule's value times its `weights`, plus the `linear_terms`.
3. With an `imputation`, a row with unknown values then gets an average over copies of it.
4. A regressor's score is clipped to `target_range`.
5. The `constraints` exclude classes, or clip the score again.
6. The `task` turns the scores into probabilities and a prediction.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Mask
from aml_learn.constraints import Comparison, RuleConstraint
from aml_learn.export.inputs import InputColumn, create_input_column
from aml_learn.features import FeatureBlock, LinearTerms
from aml_learn.inspection.clauses import NEGATED_RELATIONS
from aml_learn.inspection.feature_map import get_column_index
from aml_learn.inspection.shapley import split_rules_into_factors
from aml_learn.model import Model
from aml_learn.preprocessing import MISSING
from aml_learn.tasks import Task


class Feature(NamedTuple):
    """The encoded value of a column, or one of the CALENDAR_FIELDS of a date column."""

    column: InputColumn
    calendar_field: str | None = None


class Operand(NamedTuple):
    """A feature, clipped to `lower` and `upper`."""

    feature: Feature
    lower: float = -math.inf
    upper: float = math.inf
    unseen_is_missing: bool = False
    """Whether the code UNSEEN counts as a missing value."""


class Term(NamedTuple):
    """`slope * (operand - center)`, or 0 if the operand is missing."""

    operand: Operand
    slope: float
    center: float
    widening: float = 0.0
    """In a projection, what the term adds to the sum that widens its thresholds, if unknown."""


@dataclass(frozen=True, eq=False)
class Projection:
    """The sum of `terms`, which is never missing.

    The widths of its clauses are multiplied by the square root of 1 plus the `widening` of each
    term whose value is unknown.
    """

    terms: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Clause:
    """1 if `operand` stands in `relation` to `value`, 0 if not, `missing_output` if it is missing.

    If `width` is not 0, the clause is the smoothstep from `value - width` to `value + width`.
    """

    operand: Operand | Projection
    relation: str
    """A key of COMPARISON_FUNCTIONS."""
    value: float
    missing_output: float
    width: float = 0.0
    unknown_output: float = 0.0
    """Takes the place of `missing_output` where the `Imputation` finds the operand unknown."""


class Factor(NamedTuple):
    """The product of those clauses of a rule that have the same operand."""

    clauses: tuple[Clause, ...]
    training_mean: float


class Rule(NamedTuple):
    """The product of `factors`."""

    factors: tuple[Factor, ...]

    @property
    def clauses(self) -> tuple[Clause, ...]:
        """The clauses of all factors."""
        return tuple(clause for factor in self.factors for clause in factor.clauses)


class Constraint(NamedTuple):
    """Where all clauses of `premise` are 1, the excluded classes and bounds of `outcome` apply."""

    premise: tuple[Clause, ...]
    outcome: RuleConstraint


class Imputation(NamedTuple):
    """How rows with unknown values are scored. A first axis is that of `RuleTable.features`.

    A value is *unknown* if it is an unseen category, or is missing and has no missing rule.
    """

    has_missing_rule: Mask
    samples: Floats
    """Shape (n_features, n_samples): the values that replace an unknown one in a row's copies."""
    offsets: Floats | None
    """Shape (n_features, n_samples, n_outputs): what each of those adds to the row's scores, as in
    `Marginalizer`. None if each copy is scored by the rules instead."""
    prior_error: Floats
    """Shape (n_outputs,): the prior minus the scores of a row whose values are all unknown."""


@dataclass(frozen=True, kw_only=True)
class RuleTable:
    """All that an export needs to reproduce `Model.predict_scores`."""

    task: Task
    features: tuple[Feature, ...]
    """Those that can affect a prediction, in the order of the training table's columns."""
    rules: tuple[Rule, ...]
    weights: Floats
    """Shape (n_rules, n_outputs). The first of two classes has the score 0."""
    bias: Floats
    """Shape (n_outputs,)."""
    linear_terms: tuple[Term, ...]
    target_range: tuple[float, float]
    bounded_terms: tuple[Term, ...] | None
    """`linear_terms` within the training ranges. What they add beyond extends `target_range`, but
    not below 0 if that has no negative values. None if the range is fixed."""
    constraints: tuple[Constraint, ...]
    imputation: Imputation | None

    @property
    def inputs(self) -> list[InputColumn]:
        """The distinct columns of `features`."""
        return list(dict.fromkeys(feature.column for feature in self.features))


def build_rule_table(model: Model) -> RuleTable:
    """Return the description of `model`. Raises ValueError if it reads images or free text."""
    if model.schema.image_shape:
        raise ValueError("only a model of a table can be exported, and this one reads images")
    converter = _Converter(model)
    rules = converter.convert_rules()
    linear_terms, bounded_terms = converter.convert_terms(model.linear_terms), None
    if linear_terms and model.feature_ranges is not None and not model.is_distilled:
        inside_terms = model.linear_terms.select_inside(model.feature_ranges)
        bounded_terms = converter.convert_terms(inside_terms)
    constraints = tuple(
        Constraint(tuple(map(converter.convert_comparison, rule.comparisons)), rule)
        for rule in model.constraints.rules
    )
    imputation = converter.convert_imputer()
    return RuleTable(
        task=model.task,
        features=converter.list_features(),
        rules=rules,
        weights=_to_relative_scores(model.task, model.weights),
        bias=_to_relative_scores(model.task, model.bias),
        linear_terms=linear_terms,
        target_range=model.target_range or (-math.inf, math.inf),
        bounded_terms=bounded_terms,
        constraints=constraints,
        imputation=imputation,
    )


class _Converter:
    """Converts the parts of a model, and collects the features that they read."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._schema, self._layout = model.schema.require_table(), model.embedding.layout
        self._features: dict[int, Feature] = {}
        # These objects compare by identity, so each must be created only once.
        self._get_input = cache(self._convert_column)
        self._get_clause = cache(self._convert_constant)
        self._get_operand = cache(self._convert_operand)

    def convert_rules(self) -> tuple[Rule, ...]:
        """Return the rule of each atom."""
        factors = split_rules_into_factors(self._model)
        indptr, constants = (array.tolist() for array in factors.constants)
        factors_by_atom: list[list[Factor]] = [[] for _ in range(len(self._model.atoms))]
        for index, atom in enumerate(factors.atom_indices.tolist()):
            clauses = tuple(map(self._get_clause, constants[indptr[index] : indptr[index + 1]]))
            factors_by_atom[atom].append(Factor(clauses, float(factors.means[index])))
        return tuple(Rule(tuple(atom_factors)) for atom_factors in factors_by_atom)

    def convert_terms(self, terms: LinearTerms) -> tuple[Term, ...]:
        """Return each of `terms`."""
        arrays = terms.features, *terms.finite_bounds, terms.slopes, terms.centers
        return tuple(
            Term(Operand(self.convert_feature(feature), lower, upper), slope, center)
            for feature, lower, upper, slope, center in zip(
                *(array.tolist() for array in arrays), strict=True
            )
        )

    def convert_comparison(self, comparison: Comparison) -> Clause:
        """Return a clause of a constraint's premise, to which an unseen category is not missing."""
        operand = Operand(self.convert_feature(comparison.feature))
        missing_output = float(comparison.holds(np.array(np.nan)))
        return Clause(operand, comparison.relation, comparison.value, missing_output)

    def convert_imputer(self) -> Imputation | None:
        """Return the model's imputation, if any. All other parts must have been converted."""
        if (imputer := self._model.imputer) is None:
            return None
        # Each unknown value moves a row toward the prior, even if no rule tests it.
        for feature in range(self._layout.dense_feature_count):
            self.convert_feature(feature)
        features = np.array(self._sort_features(), np.intp)

        def select_features(dense_values: NDArray[Any], sparse_value: float) -> NDArray[Any]:
            """Return the items of `features`. A sparse feature is never imputed."""
            filler = np.full((1, *dense_values.shape[1:]), sparse_value, dense_values.dtype)
            return np.concatenate([dense_values, filler])[features.clip(max=len(dense_values))]

        offsets = None
        if not imputer.scores_each_copy:
            marginalizer = self._model.marginalizer
            imputer = marginalizer.imputer
            offsets = select_features(marginalizer.compute_offsets(), 0)
        codes = np.where(imputer.codes == MISSING, np.nan, imputer.codes)
        return Imputation(
            has_missing_rule=select_features(imputer.has_missing_rule, True),
            samples=select_features(np.hstack([imputer.numeric, codes]).T, 0),
            offsets=offsets,
            prior_error=self._model.prior_error,
        )

    def convert_feature(self, feature: int) -> Feature:
        """Return the feature with the index `feature` in the layout, which is no projection."""
        column_index = get_column_index(self._model, feature)
        is_numeric = feature in self._layout.numeric_block
        calendar_field = self._schema.numeric_fields[feature] if is_numeric else None
        converted = Feature(self._get_input(column_index), calendar_field)
        return self._features.setdefault(feature, converted)

    def list_features(self) -> tuple[Feature, ...]:
        """Return the features that have been converted, in the order of their columns."""
        return tuple(self._features[feature] for feature in self._sort_features())

    def _sort_features(self) -> list[int]:
        """Return the layout's indices of the converted features, in the order of their columns."""
        return sorted(sorted(self._features), key=partial(get_column_index, self._model))

    def _convert_column(self, column_index: int) -> InputColumn:
        """Return the input for the schema's column at `column_index`."""
        restored_decimals = {
            rounded: decimal
            for feature, decimal, rounded in self._model.constraints.rounded_decimals
            if get_column_index(self._model, feature) == column_index
        }
        input_column = create_input_column(self._schema.columns[column_index])
        return replace(input_column, restored_decimals=restored_decimals)

    def _convert_constant(self, constant: int) -> Clause:
        """Return the negation of the condition of `constant`."""
        embedding = self._model.embedding
        condition = embedding.get_condition(constant)
        return Clause(
            operand=self._get_operand(int(embedding.conditions.feature[constant])),
            relation=NEGATED_RELATIONS[condition.relation],
            value=condition.value,
            # The shortest decimal that identifies the float32.
            missing_output=float(str(embedding.conditions.missing_output[constant])),
            width=condition.width,
            unknown_output=float(self._model.scorer.unknown_outputs[constant]),
        )

    def _convert_operand(self, feature: int) -> Operand | Projection:
        """Return the value that the clauses on the layout's `feature` compare."""
        block, index = self._layout.locate_feature(feature)
        if block is FeatureBlock.PROJECTION:
            return self._convert_projection(index)
        converted, ranges = self.convert_feature(feature), self._layout.clip_ranges
        if block is FeatureBlock.NUMERIC and ranges is not None:
            return Operand(converted, float(ranges.lower[index]), float(ranges.upper[index]))
        return Operand(converted, unseen_is_missing=block is FeatureBlock.CATEGORICAL)

    def _convert_projection(self, index: int) -> Projection:
        """Return the projection at `index`, without its padding."""
        projections, terms = self._layout.projections, []
        pairs = zip(projections.columns[index], projections.weights[index], strict=True)
        for feature, weight in pairs:
            if weight:
                lower, upper = float(projections.lower[feature]), float(projections.upper[feature])
                operand = Operand(self.convert_feature(int(feature)), lower, upper)
                widening = float(self._model.scorer.widenings[feature, index])
                center = float(projections.center[feature])
                terms.append(Term(operand, float(weight), center, widening))
        return Projection(tuple(terms))


def _to_relative_scores(task: Task, scores: Floats) -> Floats:
    """Return `scores`, (..., n_outputs), with a binary task's relative to its first class."""
    zeros = np.zeros((*scores.shape[:-1], task.n_outputs - task.n_margins))
    return np.concatenate([zeros, task.compute_margins(scores)], axis=-1)
