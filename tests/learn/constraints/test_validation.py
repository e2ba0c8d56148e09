"""Constraints that cannot all hold are rejected, with the rules at fault and an example row."""

import itertools
import pickle

import numpy as np
import pytest

from aml_learn import (
    AMLClassifier,
    AMLRegressor,
    BrokenRuleWarning,
    ContradictionError,
    UndecidedError,
)
from aml_learn.constraints import Constraints
from aml_learn.constraints.resolution import NameResolver
from aml_learn.constraints.validation import build_constraints
from aml_learn.preprocessing import fit_schema
from aml_learn.training import create_task
from tests.helpers.loan_rules import make_loans


def capture_contradiction(rules, monotonic_cst=None, class_count=2):
    """Return the error that `fit` raises. A `class_count` of 0 means regression."""
    X, _ = make_loans(30)
    y = np.array([*"abc"])[np.arange(30) % class_count] if class_count else X.age
    estimator_class = AMLClassifier if class_count else AMLRegressor
    with pytest.raises(ContradictionError) as caught:
        estimator_class(knowledge=rules, monotonic_cst=monotonic_cst).fit(X, y)
    assert all(rule in str(caught.value) for rule in caught.value.rules)
    return caught.value


def test_a_contradiction_names_the_rules_at_fault_and_a_row():
    rules = [
        "if age < 18 then not a",
        "if age > 90 then a",
        "if cover is full and debt <= 0 then a",
    ]
    error = capture_contradiction(rules)
    assert error.rules == (rules[0], rules[2])
    assert error.row == {"age": 17, "debt": -1, "cover": "full"}
    assert "every class for a row where age is 17 and" in str(error)
    assert pickle.loads(pickle.dumps(error)).rules == error.rules


def test_a_contradiction_may_need_a_rule_for_each_class():
    rules = ["if age > 1 then not a", "if age < 2 then not b", "if debt is missing then not c"]
    error = capture_contradiction([*rules, "if age > 2 then not a"], class_count=3)
    assert (error.rules, error.row) == (tuple(rules), {"age": 1.1, "debt": None})


def test_bounds_may_contradict_at_a_single_value():
    rules = ["if age >= 5 then >= 2", "if age <= 5 then <= 1"]
    assert capture_contradiction(rules, class_count=0).row == {"age": 5}


def test_an_unsatisfiable_rule_is_rejected():
    assert "no row can satisfy" in str(capture_contradiction(["if age < 1 and age > 1 then a"]))


def test_a_rule_may_not_contradict_a_monotonic_constraint():
    error = capture_contradiction(["if age > 60 then not b", "if age < 20 then b"], {"age": 1})
    assert len(error.rules) == 2 and error.row == {"age": 19} and "increasing" in str(error)
    error = capture_contradiction(["if debt > 5 then >= 3"], {"debt": -1}, class_count=0)
    assert error.row == {"debt": 4}
    rules = ["if age < 5 then <= 30", "if age >= 5 and age < 9 then <= 20"]
    assert capture_contradiction(rules, {"age": 1}, class_count=0).rules == (rules[1],)


def test_rules_can_cover_a_region_only_together():
    """Each rule here can be avoided on either of two features, so the search has to branch."""
    quadrants = [f"if age {a} 5 and debt {b} 5 then a" for a in ("<", ">=") for b in ("<", ">=")]
    (X, _), y = make_loans(30), np.array([*"ab"] * 15)
    claim = "if age is not missing and debt is not missing then a"
    with pytest.warns(BrokenRuleWarning):
        assert AMLClassifier(knowledge=quadrants).fit(X, y).prove(claim)
        for rules in itertools.combinations(quadrants, 3):
            model = AMLClassifier(knowledge=rules).fit(X, y)
            with pytest.raises(UndecidedError):
                model.prove(claim)


def test_validation_agrees_with_an_exhaustive_search():
    """Accepted rules must leave each row a class, and keep any monotonic model monotonic."""
    rng, values = np.random.default_rng(0), [*np.arange(-0.5, 3, 0.5), np.nan]
    schema, table = fit_schema(np.array(list(itertools.product(values, repeat=2))))
    task, _ = create_task([0, 1], 2, is_regression=False)
    resolver = NameResolver(schema, task)

    def make_clause(column):
        relation = rng.choice(["<", "<=", ">", ">=", "is", "is not"])
        clause = f"x{column} {relation} {rng.integers(3)}"
        return f"{clause} or missing" if rng.random() < 0.3 else clause

    def make_rule():
        clauses = map(make_clause, rng.permutation(2)[: rng.integers(1, 3)])
        return f"if {' and '.join(clauses)} then {int(rng.random() < 0.85)}"

    observed_results = set()
    for _ in range(300):
        rules = [make_rule() for _ in range(3)]
        unvalidated = Constraints(tuple(map(resolver.resolve_rule, rules)))
        is_excluded = unvalidated.compute_limits(table, 2).is_excluded
        margins = is_excluded[:, 0].astype(int) - is_excluded[:, 1]
        is_monotonic = np.diff(margins.reshape(len(values), -1)[:-1], axis=0).min() >= 0
        is_consistent = is_monotonic and not is_excluded.all(axis=1).any()
        try:
            build_constraints(rules, {"x0": 1}, schema, task)
            is_accepted = True
        except ContradictionError:
            is_accepted = False
        assert is_accepted == is_consistent, rules
        observed_results.add(is_accepted)
    assert observed_results == {True, False}
