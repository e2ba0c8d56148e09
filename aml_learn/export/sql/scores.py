"""The rules, the scores and the prediction of a short model in SQL."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from aml_learn.export.rule_table import Clause, Operand, RuleTable, Term
from aml_learn.export.sql.builder import QueryBuilder, format_case, format_clip, format_number
from aml_learn.export.sql.dates import define_calendar_field
from aml_learn.export.sql.values import ColumnReader
from aml_learn.preprocessing import UNSEEN
from aml_learn.tasks import BinaryTask

SQL_OPERATORS = {"is": "=", "is not": "<>"}
"""The relations of the rule grammar that SQL spells differently."""
EXCLUSION_PENALTY = "1e6"
"""Exceeds any difference of a short model's scores, and keeps the excluded classes in order."""
MIN_EXPONENT = -700
"""Below this, EXP is taken to be 0, since underflow is an error in PostgreSQL."""
SIGNIFICANT_DIGITS = 15
"""A short model's weights are round decimals. This drops the error of their subtraction."""


class ClassScores(NamedTuple):
    """The expressions of a classifier. Each list has an item for each class."""

    scores: list[str]
    probabilities: list[str]
    predicted_index: str


class RegressionScores(NamedTuple):
    """The aliases of a regressor's score before and after each clipping."""

    total: str
    clipped: str
    prediction: str


class ScoreWriter:
    """Defines the values of the parts of a rule table in a query. Each is defined only once."""

    def __init__(self, query: QueryBuilder, table: RuleTable) -> None:
        self.query, self.table = query, table
        self.values = {column: ColumnReader(query, column).read_value() for column in table.inputs}

    def define_product(self, prefix: str, clauses: Sequence[Clause]) -> str:
        """Return the alias of the product of `clauses`."""
        aliases = list(map(self._define_clause, clauses))
        if len(aliases) == 1:
            return aliases[0]
        return self.query.define_alias(prefix, " * ".join(aliases) or "CAST(1 AS DOUBLE)")

    def define_term(self, term: Term) -> str:
        """Return the alias of the value of a linear term."""
        value = self.query.define_alias(
            "input", f"CAST({self._format_feature(term.operand)} AS DOUBLE)"
        )
        clipped = format_clip(value, term.operand.lower, term.operand.upper)
        slope, center = format_number(term.slope), format_number(term.center)
        return self.query.define_alias("line", f"COALESCE({slope} * ({clipped} - ({center})), 0)")

    def format_premises(self) -> list[str]:
        """Return, for each constraint, the condition that it applies."""
        premises = (constraint.premise for constraint in self.table.constraints)
        return [f"{self.define_product('premise', premise)} = 1" for premise in premises]

    def define_class_scores(self) -> ClassScores:
        """Return the constrained scores, their softmax, and the index of the predicted class."""
        query, task = self.query, self.table.task
        constraints = list(zip(self.format_premises(), self.table.constraints, strict=True))
        scores = []
        for index in range(task.n_classes):
            penalties = [
                (applies, EXCLUSION_PENALTY)
                for applies, constraint in constraints
                if index in constraint.outcome.excluded_classes
            ]
            score = self._format_sum(index)
            if penalties:
                score += f" - {format_case(penalties, '0')}"
            scores.append(query.define_alias("score", score))
        best = query.define_alias("best", format_first_maximum(scores, scores))
        odds = [
            query.define_alias(
                "odds",
                format_case(
                    [(f"{score} - {best} < {MIN_EXPONENT}", "0")], f"EXP({score} - {best})"
                ),
            )
            for score in scores
        ]
        total = query.define_alias("total", " + ".join(odds))
        probabilities = [f"{class_odds} / {total}" for class_odds in odds]
        if isinstance(task, BinaryTask):
            positive = task.positive_index
            is_positive = f"{probabilities[positive]} > {format_number(task.threshold)}"
            predicted = format_case([(is_positive, str(positive))], str(1 - positive))
        else:
            predicted = format_first_maximum(scores, list(map(str, range(len(scores)))))
        return ClassScores(scores, probabilities, query.define_alias("predicted", predicted))

    def define_regression_scores(self) -> RegressionScores:
        """Return the sum of the rules and the terms, clipped to the range and the constraints."""
        query, table = self.query, self.table
        lines = map(self.define_term, table.linear_terms)
        total = query.define_alias("total", " + ".join([self._format_sum(0), *lines]))
        clipped = query.define_alias("clipped", format_clip(total, *table.target_range))
        outcomes = (constraint.outcome for constraint in table.constraints)
        rules = list(zip(outcomes, self.format_premises(), strict=True))
        # The tightest bound that applies must come first.
        lower_bounds = sorted(((rule.lower, applies) for rule, applies in rules), reverse=True)
        upper_bounds = sorted((rule.upper, applies) for rule, applies in rules)
        branches = [
            (f"{applies} AND {clipped} {operator} {format_number(bound)}", format_number(bound))
            for operator, bounds in (("<", lower_bounds), (">", upper_bounds))
            for bound, applies in bounds
            if math.isfinite(bound)
        ]
        return RegressionScores(
            total, clipped, query.define_alias("bounded", format_case(branches, clipped))
        )

    def _format_sum(self, output: int) -> str:
        """Return the bias plus the weighted rules, for the score with the index `output`."""
        terms = [f"CAST({format_weight(self.table.bias[output])} AS DOUBLE)"]
        for rule, weight in zip(self.table.rules, self.table.weights[:, output], strict=True):
            if weight:
                sign, value = "-" if weight < 0 else "+", self.define_product("rule", rule.clauses)
                terms.append(f"{sign} {format_weight(abs(weight))} * {value}")
        return " ".join(terms)

    def _define_clause(self, clause: Clause) -> str:
        """Return the alias of the value of `clause`."""
        operand = clause.operand
        assert isinstance(operand, Operand), "a short model has no projections"
        value = self._format_feature(operand)
        is_missing = f"{value} IS NULL"
        if operand.unseen_is_missing:
            is_missing += f" OR {value} = {UNSEEN}"
        branches = [(is_missing, format_number(clause.missing_output))]
        if clause.relation in ("is missing", "is not missing"):
            default = str(int(clause.relation == "is not missing"))
        else:
            operator = SQL_OPERATORS.get(clause.relation, clause.relation)
            branches.append((f"{value} {operator} {format_number(clause.value)}", "1"))
            default = "0"
        return self.query.define_alias(
            "clause", f"CAST({format_case(branches, default)} AS DOUBLE)"
        )

    def _format_feature(self, operand: Operand) -> str:
        """Return the alias of the unclipped value of `operand`."""
        column, calendar_field = operand.feature
        encoded = self.values[column].encoded
        if calendar_field is None:
            return encoded
        return define_calendar_field(self.query, encoded, calendar_field)


def format_weight(weight: float) -> str:
    """Return `weight` as a literal with at most SIGNIFICANT_DIGITS."""
    return format_number(float(f"{weight:.{SIGNIFICANT_DIGITS}g}"))


def format_first_maximum(values: Sequence[str], results: Sequence[str]) -> str:
    """Return the item of `results` at the index of the first greatest of `values`."""
    branches = [
        (" AND ".join(f"{value} >= {later}" for later in values[index + 1 :]), results[index])
        for index, value in enumerate(values[:-1])
    ]
    return format_case(branches, results[-1])


def format_selection(index: str, choices: Sequence[str]) -> str:
    """Return the item of `choices` at the position that the alias `index` holds."""
    return format_case((f"{index} = {position}", choice) for position, choice in enumerate(choices))
