"""Each row's leading reasons in SQL, from the Shapley values that `explain` reports.

The rules of `knowledge` that changed a row's scores come first, and then columns.
"""

from typing import NamedTuple

import numpy as np

from aml_learn.export.rule_table import Factor, Feature, Operand, Rule
from aml_learn.export.sql.builder import QueryBuilder, format_case, format_number
from aml_learn.export.sql.scores import (
    ClassScores,
    RegressionScores,
    ScoreWriter,
    format_first_maximum,
    format_selection,
    format_weight,
)

CONSTRAINT_PRIORITY = "1e300"
MIN_SCORE = "-1e300"


class Candidate(NamedTuple):
    """A possible reason. It is one in the rows where the expression `priority` is positive."""

    text: str
    priority: str


def format_class_reasons(writer: ScoreWriter, scores: ClassScores, count: int) -> list[str]:
    """Return the `count` reasons that most favor the predicted class over the runner-up."""
    query, table, predicted = writer.query, writer.table, scores.predicted_index
    other_scores = [
        query.define_alias("other", format_case([(f"{predicted} = {index}", MIN_SCORE)], score))
        for index, score in enumerate(scores.scores)
    ]
    indices = list(map(str, range(len(other_scores))))
    runner_up = query.define_alias("runner_up", format_first_maximum(other_scores, indices))
    margin_weights = []
    for weights in table.weights:
        choices = list(map(format_weight, weights))
        difference = " - ".join(format_selection(i, choices) for i in (predicted, runner_up))
        margin_weights.append(query.define_alias("weight", f"CAST({difference} AS DOUBLE)"))

    candidates = [
        Candidate(constraint.outcome.text, format_case([(applies, CONSTRAINT_PRIORITY)], "0"))
        for constraint, applies in zip(table.constraints, writer.format_premises(), strict=True)
    ]
    candidates += _sum_by_column(writer, _define_contributions(writer, margin_weights))
    return _format_ranking(query, candidates, count)


def format_regression_reasons(
    writer: ScoreWriter, scores: RegressionScores, count: int
) -> list[str]:
    """Return the `count` reasons that move the prediction most, in either direction."""
    query, table = writer.query, writer.table
    candidates = []
    for constraint, applies in zip(table.constraints, writer.format_premises(), strict=True):
        rule = constraint.outcome
        bounds = ", ".join(map(format_number, (rule.lower, rule.upper)))
        is_binding = (
            f"{applies} AND {scores.prediction} <> {scores.clipped}"
            f" AND {scores.prediction} IN ({bounds})"
        )
        candidates.append(
            Candidate(rule.text, format_case([(is_binding, CONSTRAINT_PRIORITY)], "0"))
        )
    contributions = _define_contributions(writer, list(map(format_weight, table.weights[:, 0])))
    # As in `explain`, the features that pushed the score out of its range share the clipping.
    excess = query.define_alias("excess", f"{scores.total} - {scores.clipped}")
    pushes = {
        feature: query.define_alias(
            "push", format_case([(f"{value} * SIGN({excess}) > 0", value)], "0")
        )
        for feature, value in contributions.items()
    }
    total_push = " + ".join(pushes.values()) or "0"
    fraction = query.define_alias(
        "clipped_fraction", f"COALESCE({excess} / NULLIF({total_push}, 0), 0)"
    )
    clipped = {
        feature: f"{value} - {fraction} * {pushes[feature]}"
        for feature, value in contributions.items()
    }
    candidates += (Candidate(name, f"ABS({sql})") for name, sql in _sum_by_column(writer, clipped))
    return _format_ranking(query, candidates, count)


def _define_contributions(writer: ScoreWriter, weights: list[str]) -> dict[Feature, str]:
    """Return each feature's Shapley value in the linear terms plus the rules times `weights`."""
    summands: dict[Feature, list[str]] = {}
    for rule, weight in zip(writer.table.rules, weights, strict=True):
        for factor in rule.factors:
            operand = factor.clauses[0].operand
            assert isinstance(operand, Operand), "a short model has no projections"
            value = _format_shapley_value(writer, rule, factor)
            summands.setdefault(operand.feature, []).append(f"{weight} * {value}")
    for term in writer.table.linear_terms:
        summands.setdefault(term.operand.feature, []).append(writer.define_term(term))
    return {
        feature: writer.query.define_alias("contribution", " + ".join(terms))
        for feature, terms in summands.items()
    }


def _format_shapley_value(writer: ScoreWriter, rule: Rule, factor: Factor) -> str:
    """Return the Shapley value of `factor` in `rule`. See `aml_learn.inspection.shapley`."""

    def define_deviation(factor: Factor) -> str:
        value = writer.define_product("factor", factor.clauses)
        return writer.query.define_alias(
            "deviation", f"{value} - {format_number(factor.training_mean)}"
        )

    others = [other for other in rule.factors if other is not factor]
    if not others:
        return define_deviation(factor)
    points, point_weights = np.polynomial.legendre.leggauss(len(others) // 2 + 1)
    summands = []
    for point, point_weight in zip((points + 1) / 2, point_weights / 2, strict=True):
        interpolations = [
            f"({format_number(other.training_mean)}"
            f" + {format_number(point)} * {define_deviation(other)})"
            for other in others
        ]
        summands.append(" * ".join([format_number(point_weight), *interpolations]))
    return f"{define_deviation(factor)} * ({' + '.join(summands)})"


def _sum_by_column(writer: ScoreWriter, contributions: dict[Feature, str]) -> list[Candidate]:
    """Return a candidate for each column, whose priority is the sum of its `contributions`."""
    candidates = []
    for column in writer.table.inputs:
        if values := [
            value for feature, value in contributions.items() if feature.column is column
        ]:
            candidates.append(Candidate(column.name, " + ".join(values)))
    return candidates


def _format_ranking(query: QueryBuilder, candidates: list[Candidate], count: int) -> list[str]:
    """Return the texts of the `count` candidates of the highest positive priority, or NULLs."""
    priorities = [query.define_alias("priority", candidate.priority) for candidate in candidates]
    ranks = []
    for index, priority in enumerate(priorities):
        # Of equal priorities, the earlier one ranks first.
        precedes = [f"{other} >= {priority}" for other in priorities[:index]]
        precedes += [f"{other} > {priority}" for other in priorities[index + 1 :]]
        rank = " + ".join(["1", *(format_case([(test, "1")], "0") for test in precedes)])
        ranks.append(query.define_alias("position", format_case([(f"{priority} > 0", rank)])))
    return [
        format_case(
            (f"{rank} = {position}", query.bind_value(candidate.text))
            for rank, candidate in zip(ranks, candidates, strict=True)
        )
        for position in range(1, count + 1)
    ]
