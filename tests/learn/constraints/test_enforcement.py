"""Rules given as `knowledge` hold on every row, in training and in prediction."""

import itertools
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from aml_learn import AMLClassifier, AMLRegressor, BrokenRuleWarning, OutOfRangeWarning, load
from aml_learn.constraints.validation import build_constraints
from aml_learn.preprocessing import fit_schema
from aml_learn.training import create_task
from tests.helpers.loan_rules import LOAN_RULES, make_loans


def make_boundary_rows():
    """Return every combination of values near the rules' thresholds, unseen or missing."""
    ages, debts = [-np.inf, 5, 17.99, 18, 40, None], [-1, 0, 0.1, None]
    rows = itertools.product(ages, debts, ["full", "part", "new", None])
    return pd.DataFrame(rows, columns=["age", "debt", "cover"])


@pytest.mark.parametrize(
    "parameters", [{}, {"max_conditions": 6}, {"preset": "paper"}, {"readout": "misses"}]
)
@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
def test_a_rule_holds_where_training_had_no_such_row(parameters, tmp_path):
    rows = make_boundary_rows()
    is_minor = rows.age < 18
    is_safe = (rows.age >= 18) & (rows.cover == "full") & (rows.debt <= 0)
    model = AMLClassifier(knowledge=LOAN_RULES, **parameters).fit(*make_loans())
    model.save(tmp_path / "model.aml")
    for copy in model, load(tmp_path / "model.aml"), pickle.loads(pickle.dumps(model)):
        with pytest.warns(OutOfRangeWarning, match="'age'"):
            probabilities, labels = copy.predict_proba(rows)[:, 0], copy.predict(rows[is_minor])
        assert (probabilities[is_minor] == 0).all() and (probabilities[is_safe] == 1).all()
        assert set(labels) == {"refused"} and copy.knowledge == LOAN_RULES
    unconstrained = AMLClassifier(**parameters).fit(*make_loans())
    with pytest.warns(OutOfRangeWarning, match="'age'"):
        assert "approved" in unconstrained.predict(rows[is_minor])
    assert "refused" in unconstrained.predict(rows[is_safe])
    other_rows, _ = make_loans(seed=1)
    assert_array_equal(model.predict_proba(other_rows), unconstrained.predict_proba(other_rows))


@pytest.mark.filterwarnings("ignore::aml_learn.BrokenRuleWarning")
@pytest.mark.parametrize("is_regression", [False, True])
@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
def test_sql_obeys_the_same_rules(is_regression):
    (X, y), rows = make_loans(), make_boundary_rows().query("age != -inf")
    first_outcome, second_outcome = ("<= 3", ">= 99") if is_regression else ("refused", "approved")
    rules = [
        f"if age < 18 or missing then {first_outcome}",
        f"if age >= 18 and cover is not part and debt <= 0 then {second_outcome}",
    ]
    estimator_class, y = (AMLRegressor, X.age) if is_regression else (AMLClassifier, y)
    model = estimator_class(knowledge=rules, max_conditions=6).fit(X, y)
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("loans", database)
        predictions = pd.read_sql(model.to_sql("loans"), database)["prediction"].to_numpy()
    expected = model.predict(rows).tolist()
    assert predictions.tolist() == (pytest.approx(expected) if is_regression else expected)
    assert set(predictions[~(rows.age >= 18)]) <= {"refused", 3}


def test_an_explanation_names_the_rule_that_decided():
    model = AMLClassifier(knowledge=LOAN_RULES).fit(*make_loans())
    rows = pd.DataFrame({"age": [17, 30, 30], "debt": [5, 0, 5], "cover": "full"})
    explanations = model.explain(rows)
    applied_rules = [explanation.knowledge for explanation in explanations]
    assert applied_rules == [(LOAN_RULES[0],), (LOAN_RULES[1],), ()]
    assert LOAN_RULES[0] in str(explanations[0]) and LOAN_RULES[1] in model.describe()
    assert model.contributions(rows).sum(axis=1) == pytest.approx(model.decision_function(rows))


@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
def test_a_missing_value_satisfies_only_clauses_that_mention_it():
    rows, (X, y) = make_boundary_rows(), make_loans()
    schema, _ = fit_schema(X)
    task, _ = create_task(y, len(y), is_regression=False)
    for premise, expected in {
        "cover is not part": rows.cover.isin(["full", "new"]),
        "(cover is part or missing)": rows.cover.isna() | (rows.cover == "part"),
        "age is missing and debt is not missing": rows.age.isna() & rows.debt.notna(),
        "age is 18": rows.age == 18,
        "age is not 18 and debt > 0": (rows.age != 18) & rows.age.notna() & (rows.debt > 0),
    }.items():
        constraints = build_constraints([f"if {premise} then refused"], None, schema, task)
        [(_, applies)] = constraints.match_rules(schema.transform(rows))
        assert_array_equal(applies, expected, premise)


def test_predictions_and_intervals_stay_within_the_bounds():
    X, _ = make_loans()
    rules = [
        "if anything then premium >= 25",
        "if age > 60 then <= 62",
        "if debt > 99 and age <= 60 then is 300",
    ]
    with pytest.warns(BrokenRuleWarning):
        model = AMLRegressor(knowledge=rules).fit(X, X.age.rename("premium"))
    rows = X.assign(debt=np.where(X.index % 5, X.debt, 100))
    with pytest.warns(OutOfRangeWarning, match="'debt'"):
        outputs = model.predict(rows), *model.predict_interval(rows).T
    for predictions in outputs:
        assert predictions.min() >= 25 and predictions[X.age > 60].max() <= 62
        assert set(predictions[(rows.debt > 99) & (X.age <= 60)]) == {300}
    assert model.predict(X) == pytest.approx(X.age.clip(25, 62), abs=3)


@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
def test_a_constant_column_and_a_rare_category_are_kept_for_a_rule():
    X, y = make_loans(400)
    X = X.assign(banned=False, fraud=0, home="here", town=[f"t{i % 40}" for i in range(400)])
    X.loc[0, "town"], y[0] = "Rare", "refused"
    premises = "banned is true", "fraud > 0", "home is not here", "town is Rare"
    rules = [f"if {premise} then refused" for premise in premises]
    model = AMLClassifier(knowledge=rules).fit(X, y)
    approved = X[y == "approved"]
    assert (model.predict(approved) == "approved").mean() > 0.9
    for name, value in {"banned": True, "fraud": 2}.items():
        with pytest.warns(OutOfRangeWarning, match=name):
            assert set(model.predict(approved.assign(**{name: value}))) == {"refused"}
    for name, value in {"home": "away", "town": "Rare"}.items():
        assert set(model.predict(approved.assign(**{name: value}))) == {"refused"}


def test_training_rows_that_violate_a_rule_are_counted_and_overridden():
    (X, y), rule = make_loans(), "if age < 25 then refused"
    rows = np.flatnonzero((X.age < 25) & (y == "approved"))
    with pytest.warns(BrokenRuleWarning, match=f"^{len(rows)} training rows break .*age < 25"):
        model = AMLClassifier(knowledge=[rule, LOAN_RULES[0]]).fit(X, y)
    assert model.violations(X, y) == {rule: rows.tolist()}
    assert set(model.predict(X.iloc[rows])) == {"refused"}


def test_the_atoms_do_not_relearn_a_rule():
    X, y = make_loans(200)
    model = AMLClassifier(knowledge=["if cover is full then refused"], max_conditions=4).fit(X, y)
    assert {clause.subject for rule in model.rules(None) for clause in rule.clauses} == {"age"}
    assert model.score(X, y) == 1


def test_rules_apply_to_imputed_values():
    X, y = make_loans(200)
    model = AMLClassifier(knowledge=["if cover is full then refused"]).fit(X, y)
    row = pd.DataFrame({"age": [30], "debt": [9], "cover": [None]})
    assert model.predict_proba(row)[0, 0] == pytest.approx((X.cover != "full").mean(), abs=0.08)


@pytest.mark.parametrize("parameters", [{}, {"max_conditions": 3}, {"preset": "paper"}])
@pytest.mark.parametrize("undecided_count", [0, 1, 2, 9])
def test_rules_may_decide_almost_all_training_rows(parameters, undecided_count):
    X, y = np.arange(20.0)[:, None], np.arange(20) >= 10
    rules = [f"if x0 >= {undecided_count} and x0 < 10 then False", "if x0 >= 10 then True"]
    assert_array_equal(AMLClassifier(knowledge=rules, **parameters).fit(X, y).predict(X), y)
