"""Printed rules against what the model computes."""

import ast
import operator
import re
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from aml_learn import AMLClassifier, AMLRegressor
from tests.helpers.inspection_data import WINE_X, WINE_Y, make_passengers, make_typed_table

OPERATORS = {">": operator.gt, "<=": operator.le, "is": operator.eq, "is not": operator.ne}
VALUE_PARSERS = {"when": datetime.fromisoformat, "wait": pd.Timedelta}


def compute_miss_matrix(estimator, X):
    model = estimator.model_
    embedding = model.embedding.with_hard_thresholds()
    return embedding.compute_quantized_rule_values(model.rules, model.schema.transform(X)) > 0


def parse_printed_clauses(rule):
    """Yield the clauses in `rule.text`, parsed without the library."""
    for text in re.fullmatch("if (.*) then not .+", rule.text)[1].split(" and "):
        match = re.fullmatch(r"(\(?)(\w+) (>|<=|is not|is) (.*?)(?: or missing\))?", text)
        parenthesis, column, relation, value = match.groups()
        value = value.partition(" (smoothing bandwidth ")[0]
        value = None if value == "missing" else VALUE_PARSERS.get(column, ast.literal_eval)(value)
        yield column, relation, value, bool(parenthesis)


def satisfies_clauses(row, clauses):
    return all(
        or_missing if row[column] is None else OPERATORS[relation](row[column], value)
        for column, relation, value, or_missing in clauses
    )


def get_next_value(value):
    if isinstance(value, float):
        return float(np.nextafter(value, np.inf))
    return value + (1 if isinstance(value, int) else timedelta(microseconds=1))


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_printed_rules_decide_exactly_as_the_model_does(preset):
    X, y = make_typed_table(80, seed=0)
    model = AMLClassifier(preset, embedding="plain").fit(X, y)
    rules = model.rules(None)[::7]
    parsed_rules = [list(parse_printed_clauses(rule)) for rule in rules]
    thresholds = {
        (column, value)
        for clauses in parsed_rules
        for column, relation, value, _ in clauses
        if relation in (">", "<=")
    }
    assert {column for column, _ in thresholds} == {"size", "big", "when", "wait"}
    boundary_values = [
        {column: value}
        for column, threshold in sorted(thresholds, key=str)
        for value in (threshold, get_next_value(threshold))
    ]
    new_rows = make_typed_table(len(boundary_values), seed=1)[0].to_dict("records")
    rows = X.to_dict("records") + list(map(operator.or_, new_rows, boundary_values, strict=True))
    misses = compute_miss_matrix(model, pd.DataFrame(rows, dtype=object))
    for rule, clauses in zip(rules, parsed_rules, strict=True):
        expected = np.array([satisfies_clauses(row, clauses) for row in rows])
        assert_array_equal(misses[:, rule.number], expected, str(rule))
        assert rule.support == {label: expected[:80][y == label].sum() for label in "abc"}


@pytest.mark.parametrize("max_conditions", [None, 8])
@pytest.mark.parametrize("missing_count", [2, 120])
def test_support_counts_the_rows_that_satisfy_the_printed_rule(max_conditions, missing_count):
    X, y, _ = make_passengers()
    X, y = X.astype(object), y.str[0]
    X.loc[: missing_count - 1, ["age", "sex"]] = None
    model = AMLClassifier(max_conditions=max_conditions, embedding="plain").fit(X, y)
    rows = X.to_dict("records")
    for rule in model.rules(40):
        clauses = list(parse_printed_clauses(rule))
        is_covered = [satisfies_clauses(row, clauses) for row in rows]
        assert rule.support == {label: (y[is_covered] == label).sum() for label in "NY"}, str(rule)


def test_evidence_counts_the_copies_of_weighted_rows():
    X, y = pd.DataFrame({"habit": ["smoker", "smoker", "none", "none"]}), ["yes", "no"] * 2
    model = AMLClassifier().fit(X, y, sample_weight=[80, 20, 45, 255])
    (rule,) = model.rules(1, against="no")
    assert rule.support == {"no": 20, "yes": 80}
    assert rule.evidence == "100 training rows: 80% are, against 31% overall"


def test_projections_can_be_computed_from_their_summands():
    model = AMLClassifier().fit(WINE_X, WINE_Y)
    misses = compute_miss_matrix(model, WINE_X)

    def compute_values(subject):
        if subject in WINE_X:
            return WINE_X[subject]
        return sum(
            term.weight * (WINE_X[term.column].clip(term.low, term.high) - term.centre)
            for term in model.direction(int(subject.split()[1]))
        )

    rules = [rule for rule in model.rules(None) if "projection" in rule.text][::50]
    assert rules
    for rule in rules:
        passes = [OPERATORS[c.relation](compute_values(c.subject), c.value) for c in rule.clauses]
        assert_array_equal(misses[:, rule.number], np.all(passes, axis=0))


def test_the_top_rules_are_not_near_duplicates():
    model = AMLClassifier(embedding="plain").fit(WINE_X, WINE_Y)
    keys = {(rule.effect, frozenset(c.subject for c in rule.clauses)) for rule in model.rules(30)}
    assert len(keys) == 30
    assert sorted(rule.number for rule in model.rules(None)) == list(range(len(model.atoms_)))


def test_pixel_rules_name_the_pixel():
    images = np.random.default_rng(0).random((60, 3, 4)) > 0.5
    model = AMLClassifier(embedding="plain").fit(images, images[:, 2, 1])
    assert model.rules(1, against=False)[0].text == "if pixel[2, 1] > 0.5 then not False"
    assert model.feature_importances_.reshape(3, 4)[2, 1] == model.feature_importances_.max()


def test_a_classification_rule_states_its_effect_and_evidence():
    X, y, _ = make_passengers()
    model, is_female = AMLClassifier().fit(X, y), X["sex"] == "female"
    (rule,) = model.rules(1, against="No")
    assert [clause.subject for clause in rule.clauses] == ["sex"]
    assert str(rule).endswith(
        f"then Survived is more likely to be Yes  [{is_female.sum()} training rows: "
        f"{(y[is_female] == 'Yes').mean():.0%} are, against {(y == 'Yes').mean():.0%} overall]"
    )
    assert not any("noise" in rule.text for rule in model.rules(3))
    assert model.feature_importances_[0] < 0.1 * model.feature_importances_[2]


def test_a_regression_rule_states_its_weight():
    X, _, scores = make_passengers()
    (rule,) = AMLRegressor().fit(X, (1000 * scores).rename("fare")).rules(1)
    direction = "up" if rule.weights["fare"] > 0 else "down"
    assert rule.clauses[0].subject == "sex"
    assert rule.support["fare"] in X["sex"].value_counts().tolist()
    assert rule.text.endswith(f"then fare goes {direction} by {abs(rule.weights['fare']):,.0f}")


@pytest.mark.filterwarnings("ignore::aml_learn.BrokenRuleWarning")
def test_printed_rules_are_accepted_by_knowledge_and_prove():
    X, y, _ = make_passengers()
    for rule in AMLClassifier(embedding="plain").fit(X, y).rules(3, against="No"):
        assert AMLClassifier(knowledge=[str(rule)]).fit(X, y).prove(rule.text)


def test_invalid_arguments_are_rejected():
    model = AMLClassifier(embedding="plain").fit(WINE_X, WINE_Y)
    for call, message in [
        (lambda: model.rules(-1), "top must be"),
        (lambda: model.rules(against="0"), "not one of the classes"),
        (lambda: model.direction(0), "no projections"),
        (lambda: model.suspects(WINE_X, WINE_Y + 1), "classes of the training labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
