"""From the names and values that the user wrote to a table's features, and back."""

import math
import re
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from aml_learn.constraints.enforcement import (
    Comparison,
    MonotonicConstraint,
    ProbabilityBound,
    RuleConstraint,
)
from aml_learn.constraints.grammar import (
    PROBABILITY_OPENING,
    TEXT_RELATIONS,
    Clause,
    Outcome,
    ProbabilityOutcome,
)
from aml_learn.constraints.label_encoding import describe_label_encoding, has_encoded_labels
from aml_learn.constraints.parser import parse_rule
from aml_learn.preprocessing import (
    CategoryEncoder,
    Column,
    TableSchema,
    TextColumn,
    make_unknown_name_error,
)
from aml_learn.tasks import Task

INDICATOR_THRESHOLD = 0.5
"""Separates the two values, 0 and 1, of a boolean or of a term's presence."""
CALENDAR_VALUE = re.compile(r"-?[0-9]{1,3}(\.[0-9]+)?")
TERM_SEPARATOR = " @ "
"""Joins terms into a text without forming a pair of words between them."""


class FeatureOrigin(NamedTuple):
    """The column that a feature comes from, with a text's term or a date's calendar field."""

    column_index: int
    term: str | None = None


class NameResolver:
    """Resolves the names of one table's columns, of their values, and of its target's classes.

    With `accepts_calendar`, a rule may also compare a calendar feature, such as "month of start".
    """

    def __init__(self, schema: TableSchema, task: Task, *, accepts_calendar: bool = False) -> None:
        self.schema, self.task = schema, task
        self.feature_origins = [
            *map(FeatureOrigin, schema.numeric_indices, schema.numeric_fields, strict=True),
            *map(FeatureOrigin, schema.categorical_indices),
            *map(FeatureOrigin._make, schema.sparse_features),
        ]
        """The origin of each base feature, in the order of `FeatureLayout`."""
        self._column_indices = {name: index for index, name in enumerate(schema.column_names)}
        self._calendar_features = {
            schema.get_numeric_name(feature): feature
            for feature, field in enumerate(schema.numeric_fields)
            if field and accepts_calendar
        }

    def get_column(self, feature: int) -> Column:
        """Return the column that the feature with the index `feature` comes from."""
        return self.schema.columns[self.feature_origins[feature].column_index]

    def resolve_rule(self, text: str, *, is_claim: bool = False) -> RuleConstraint:
        """Parse and resolve the rule `text`, or raise a ValueError that quotes it.

        A claim, which is a rule to prove, may bound a probability.
        """
        statement = parse_rule(text, not self.task.is_classification, is_claim=is_claim)
        add_outcome = self._add_class_outcome if self.task.is_classification else _add_bound
        try:
            rule = RuleConstraint(text.strip(), tuple(map(self._resolve_clause, statement.clauses)))
            for outcome in statement.outcomes:
                if isinstance(outcome, ProbabilityOutcome):
                    rule = self._add_probability_bound(rule, outcome)
                else:
                    self._check_target_name(outcome.target)
                    rule = add_outcome(rule, outcome)
        except ValueError as error:
            raise ValueError(f"in the rule {text.strip()!r}: {error}") from None
        return rule

    def resolve_monotonic_constraints(self, monotonic_cst: Any) -> tuple[MonotonicConstraint, ...]:
        """Resolve a dict of signs by column name or index, or a sequence of a sign per column."""
        signs: dict[int, int] = {}
        for key, sign in self._to_sign_mapping(monotonic_cst).items():
            if not isinstance(sign, Real) or sign not in (-1, 0, 1):
                raise ValueError(f"monotonic_cst needs -1, 0 or 1 for column {key!r}, not {sign!r}")
            column_index = self.resolve_column_key(key)
            column = self.schema.columns[column_index]
            # A prediction cannot depend on a dropped column, so it is monotonic in that already.
            if sign == 0 or not column.is_used:
                continue
            if not column.is_ordered:
                raise ValueError(
                    f"monotonic_cst cannot constrain column {column.name!r}, since its values have "
                    "no order; give it as numbers, or as ordered categories"
                )
            feature = self._feature_indices[FeatureOrigin(column_index)]
            if signs.setdefault(feature, 1 if sign == 1 else -1) != sign:
                raise ValueError(
                    f"monotonic_cst makes column {column.name!r} both increasing and decreasing"
                )
        if signs and self.task.n_margins > 1:
            raise ValueError(
                "monotonic_cst needs two classes or a numeric target, "
                f"but y has {self.task.n_classes:,} classes"
            )
        return tuple(
            MonotonicConstraint(feature, sign * self.task.margin_sign)
            for feature, sign in sorted(signs.items())
        )

    def decode_row(self, values: Mapping[int, float]) -> dict[str, Any]:
        """Return raw values, by column name, that encode to `values`, which is keyed by feature."""
        row: dict[str, Any] = {}
        for feature in sorted(values, key=lambda index: self.feature_origins[index].column_index):
            column, value = self.get_column(feature), values[feature]
            term = self.feature_origins[feature].term
            if term is None:
                row[column.name] = None if math.isnan(value) else column.decode_value(value)
                continue
            if not column.is_tokenized:  # A calendar feature follows from its date.
                continue
            text = row.setdefault(column.name, "")
            if value:
                row[column.name] = text + TERM_SEPARATOR + term if text else term
        return row

    def find_implied_terms(self, feature: int) -> list[int]:
        """Return the features that a text has if it has `feature`, such as the words of a pair."""
        column_index, term = self.feature_origins[feature]
        column = self.schema.columns[column_index]
        if term is None or not isinstance(column, TextColumn):
            return []
        names = sorted(column.find_implied_terms(term))
        return [self._feature_indices[FeatureOrigin(column_index, name)] for name in names]

    @cached_property
    def _feature_indices(self) -> dict[FeatureOrigin, int]:
        return {origin: feature for feature, origin in enumerate(self.feature_origins)}

    def _find_column(self, name: str) -> int:
        """Return the index of the column called `name`, in any letter case if that is unique."""
        if name in self._column_indices:
            return self._column_indices[name]
        matches = [
            index
            for column_name, index in self._column_indices.items()
            if column_name.casefold() == name.casefold()
        ]
        if len(matches) != 1:
            raise make_unknown_name_error("column", name, self.schema.column_names)
        return matches[0]

    def resolve_column_key(self, key: Any) -> int:
        """Return the index of the column that `key` names, or else that it is the index of."""
        is_index = isinstance(key, Integral) and 0 <= int(key) < len(self.schema.columns)
        if is_index and str(key) not in self._column_indices:
            return int(key)
        return self._find_column(str(key))

    def _to_sign_mapping(self, monotonic_cst: Any) -> Mapping[Any, Any]:
        """Return `monotonic_cst` as a mapping from column names or indices to signs."""
        if isinstance(monotonic_cst, Mapping):
            return monotonic_cst
        column_count = len(self.schema.columns)
        if np.ndim(monotonic_cst) != 1 or len(monotonic_cst) != column_count:
            raise ValueError(
                f"monotonic_cst must be a dict, or have a sign for each of {column_count:,} "
                f"columns, but has the shape {np.shape(monotonic_cst)}"
            )
        # A pandas Series that is indexed by names must not be read by position.
        if hasattr(monotonic_cst, "to_dict"):
            signs_by_label: dict[Any, Any] = monotonic_cst.to_dict()
            if all(isinstance(label, str) for label in signs_by_label):
                return signs_by_label
        return dict(enumerate(monotonic_cst))

    def _resolve_clause(self, clause: Clause) -> Comparison:
        """Return the comparison on an encoded feature that `clause` stands for."""
        if clause.subject in self._calendar_features.keys() - self._column_indices.keys():
            return _resolve_calendar_clause(clause, self._calendar_features[clause.subject])
        column_index = self._find_column(clause.subject)
        column, relation = self.schema.columns[column_index], clause.relation
        if not column.is_used:
            raise ValueError(f"column {column.name!r} is left out of the model, as {column.kind}")
        if column.is_tokenized != (relation in TEXT_RELATIONS):
            raise ValueError(
                '"has" and "lacks" are for free text alone; '
                f"column {column.name!r} is {column.kind}"
            )
        if column.is_tokenized:
            return self._resolve_term_clause(clause, column_index)
        feature = self._feature_indices[FeatureOrigin(column_index)]
        if clause.value is None:
            return Comparison(feature, relation, 0.0, clause.or_missing)
        if relation not in column.relations:
            raise _make_relation_error(column, relation)
        value = column.encode_literal(str(clause.value))
        if column.is_boolean:
            is_true = bool(value) == (relation == "is")
            relation, value = ">" if is_true else "<=", INDICATOR_THRESHOLD
        return Comparison(feature, relation, value, clause.or_missing)

    def _resolve_term_clause(self, clause: Clause, column_index: int) -> Comparison:
        """Return the comparison for a "has" or "lacks" `clause` on the text `column_index`."""
        column, term = self.schema.columns[column_index], str(clause.value)
        origin = FeatureOrigin(column_index, " ".join(term.lower().split()))
        if origin not in self._feature_indices:
            description = f"stored word in column {column.name!r} called"
            raise make_unknown_name_error(description, term, column.words)
        relation = ">" if clause.relation == "has" else "<="
        return Comparison(self._feature_indices[origin], relation, INDICATOR_THRESHOLD)

    def _check_target_name(self, name: str | None) -> None:
        """Raise ValueError if an outcome's `name` cannot be the target's."""
        if name is None or name == self.task.name:
            return
        if self.task.name is not None:
            raise make_unknown_name_error("target", name, [self.task.name])
        if name in self._column_indices:
            raise ValueError(f"{name!r} is a column, and a rule can only conclude the target")

    def _find_class(self, label: str) -> int:
        """Return the index of the class that is written as `label`."""
        labels = list(map(str, self.task.classes.tolist()))
        if (class_index := CategoryEncoder(labels).encode(label)) < 0:
            if re.match(PROBABILITY_OPENING, label, re.IGNORECASE):
                raise ValueError("a bound on a probability can be proved, but not enforced")
            if has_encoded_labels(self.task):
                advice = describe_label_encoding(self.task)
                raise ValueError(f"there is no class {label!r}. {advice}")
            raise make_unknown_name_error("class", label, labels)
        return class_index

    def _add_probability_bound(
        self, rule: RuleConstraint, outcome: ProbabilityOutcome
    ) -> RuleConstraint:
        """Return `rule` with the bound of `outcome` added to its bounds on probabilities."""
        class_index, value = self._find_class(outcome.label), _parse_float(outcome.value)
        if not 0 < value < 1:
            raise ValueError(
                "a bound on a probability must be a number above 0 and below 1, "
                f"not {str(outcome.value)!r}"
            )
        bound = ProbabilityBound(class_index, outcome.relation, value)
        return rule._replace(probability_bounds=(*rule.probability_bounds, bound))

    def _add_class_outcome(self, rule: RuleConstraint, outcome: Outcome) -> RuleConstraint:
        """Return `rule` with the classes that `outcome` forbids added to its excluded classes."""
        class_index = self._find_class(outcome.value)
        other_classes = set(range(self.task.n_classes)) - {class_index}
        excluded = {class_index} if outcome.relation == "is not" else other_classes
        return rule._replace(excluded_classes=rule.excluded_classes | excluded)


def _resolve_calendar_clause(clause: Clause, feature: int) -> Comparison:
    """Return the comparison of the calendar feature with the index `feature`."""
    value = "0" if clause.value is None else str(clause.value)
    if clause.relation in TEXT_RELATIONS or not CALENDAR_VALUE.fullmatch(value):
        raise ValueError(f"{clause.subject!r} must be compared with a small number, not {value!r}")
    return Comparison(feature, clause.relation, float(value), clause.or_missing)


def _parse_float(text: str) -> float:
    """Return the number that `text` is, or NaN if it is none."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def _add_bound(rule: RuleConstraint, outcome: Outcome) -> RuleConstraint:
    """Return `rule` with its bounds narrowed by `outcome`."""
    bound = _parse_float(outcome.value)
    if not math.isfinite(bound):
        raise ValueError(f"a bound must be a finite number, not {str(outcome.value)!r}")
    lower = rule.lower if outcome.relation == "<=" else max(rule.lower, bound)
    upper = rule.upper if outcome.relation == ">=" else min(rule.upper, bound)
    return rule._replace(lower=lower, upper=upper)


def _make_relation_error(column: Column, relation: str) -> ValueError:
    """Return the error for a `relation` that is not among those of `column`."""
    reason = "has integers too large for floats" if column.rank_thresholds else "has no order"
    allowed = " or ".join(f'"{name}"' for name in sorted(column.relations))
    return ValueError(f'column {column.name!r} {reason}, so it takes {allowed}, not "{relation}"')
