"""`prove` agrees with an exhaustive search of the rows that a model can distinguish."""

import itertools
import operator
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from aml_learn import AMLClassifier, AMLRegressor, UndecidedError
from aml_learn.training.config import PRESETS, MainEffectConfig
from tests.helpers.inspection_data import discretize_target

OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPERATORS |= {"is": operator.eq, "is not": operator.ne}
NUMERIC_GRID = [*np.arange(-0.5, 5, 0.25), np.nan]
"""Training has the integers 0 to 4, so these lie on each threshold and on both sides of it."""
ALL_ROWS = pd.DataFrame(
    itertools.product(NUMERIC_GRID, NUMERIC_GRID, [*"pqr", "new", None], [False, True, None]),
    columns=["a", "b", "kind", "flag"],
)


class PremiseClause(NamedTuple):
    column: str
    relation: str
    value: object
    or_missing: bool

    def __str__(self):
        text = f"{self.column} {self.relation} {self.value}"
        return f"{text} or missing" if self.or_missing else text


def make_table(row_count=150):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.integers(0, 5, row_count) for name in "ab"}, dtype=float)
    X["kind"], X["flag"] = rng.choice([*"pqr"], row_count), rng.random(row_count) < 0.5
    y = X.a - X.b * X.flag + 2 * (X.kind == "p") + rng.normal(size=row_count) / 2
    return X.assign(b=X.b.mask(rng.random(row_count) < 0.1)), y.to_numpy()


def sample_premise(rng):
    clauses = []
    for column in rng.choice(ALL_ROWS.columns, rng.integers(3, 5), replace=False):
        categories = {"kind": [*"pqr"], "flag": [False, True]}.get(column)
        relation = rng.choice(["is", "is not"] if categories else ["<", "<=", ">", ">="])
        value = rng.choice(categories or NUMERIC_GRID[2:-3:2])
        clauses.append(PremiseClause(column, relation, value, or_missing=rng.random() < 0.2))
    return clauses


def match_premise(rows, premise):
    passes = [
        np.where(
            rows[column].isna(), or_missing, OPERATORS[relation](rows[column].fillna(value), value)
        )
        for column, relation, value, or_missing in premise
    ]
    return np.all(passes, axis=0)


def sample_class_outcome(rng, predictions, matches, class_count):
    """Return an outcome that may hold on `matches`, and a mask of the predictions against it."""
    counts = np.bincount(predictions[matches], minlength=class_count)
    if rng.random() < 0.6:
        return f"not {counts.argmin()}", predictions == counts.argmin()
    return str(counts.argmax()), predictions != counts.argmax()


def sample_bound_outcome(rng, predictions, matches):
    """Return a bound that is just reached or just passed, and a mask of the predictions past it."""
    sign = rng.choice([-1, 1])
    bound = sign * ((sign * predictions[matches]).max() - rng.choice([0, 1e-9, 0.3]))
    return f"{'<=' if sign > 0 else '>='} {bound}", sign * predictions > sign * bound


@pytest.mark.filterwarnings("ignore::aml_learn.BrokenRuleWarning")
@pytest.mark.parametrize("has_constraints", [False, True])
@pytest.mark.parametrize("class_count", [0, 2, 3])
@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
def test_verdicts_agree_with_exhaustive_search(class_count, has_constraints, monkeypatch):
    # The grid is exhaustive only for rules. Linear terms have a test of their own.
    without_lines = replace(PRESETS["default"], main_effects=MainEffectConfig(min_line_values=6))
    monkeypatch.setitem(PRESETS, "default", without_lines)
    (X, y), rng = make_table(), np.random.default_rng(class_count)
    first, second = ["not 1", "1"] if class_count else ["<= 0", ">= 4"]
    rules = [f"if a < 1 and kind is not p then {first}", f"if a > 3 and b < 2 then {second}"]
    estimator_type = AMLClassifier if class_count else AMLRegressor
    model = estimator_type(max_conditions=8, knowledge=rules if has_constraints else [])
    y = discretize_target(y, class_count)
    # A rule may overrule all of its rows only if the labels cannot be encoded ones.
    predictions = model.fit(X, y.astype(str) if class_count else y).predict(ALL_ROWS)
    proved_count = 0
    for _ in range(20):
        premise = sample_premise(rng)
        matches = match_premise(ALL_ROWS, premise)
        if class_count:
            class_indices = predictions.astype(int)
            outcome, violates = sample_class_outcome(rng, class_indices, matches, class_count)
        else:
            outcome, violates = sample_bound_outcome(rng, predictions, matches)
        verdict = model.prove(f"if {' and '.join(map(str, premise))} then {outcome}")
        proved_count += bool(verdict)
        assert bool(verdict) == (not (matches & violates).any()), verdict
        if not verdict:
            counterexample = pd.DataFrame([verdict.counterexample])
            assert model.predict(counterexample)[0] == verdict.prediction
            assert verdict.prediction in predictions[matches & violates]
            assert match_premise(counterexample, premise)[0]
    assert 0 < proved_count < 20


def test_a_counterexample_has_each_column_type_and_no_needless_missing_value():
    rng, size_dtype = np.random.default_rng(0), pd.CategoricalDtype([*"SML"], ordered=True)
    days, hours, size = rng.integers(0, 99, 200), rng.integers(0, 9, 200), rng.integers(0, 3, 200)
    X = pd.DataFrame(
        {
            "when": pd.Timestamp("2020") + pd.to_timedelta(days, "D"),
            "wait": pd.to_timedelta(hours, "h"),
            "size": pd.Categorical.from_codes(size, dtype=size_dtype),
            "rate": [f"{percent}%" for percent in rng.integers(0, 50, 200)],
            "constant": 1,
        }
    )
    model = AMLClassifier(max_conditions=12).fit(X, days / 30 + hours / 3 + size > 4)
    verdict = model.prove("if when >= 2020-03-01 and wait > 5:00:00 and rate < 7% then False")
    row = verdict.counterexample
    assert list(row) == list(X)
    assert [name for name in row if row[name] is None] == ["constant"]
    assert row["when"] >= pd.Timestamp("2020-03")
    assert row["wait"] > pd.Timedelta(hours=5)
    assert model.predict(pd.DataFrame([row]))[0]
    assert str(verdict).startswith("false: if when")
    assert "predicts True for a row" in str(verdict)
    assert model.prove("if when > 2020-04-05 and wait >= 8:00:00 and size is L then True")


def test_a_full_model_proves_only_what_its_constraints_entail():
    X, y = make_table()
    rules = ["if a < 0 then not True", "if a >= 0 and a < 1 and b > 9 then False"]
    model = AMLClassifier(knowledge=rules).fit(X, y > 1)
    assert model.prove("if a < -2 and kind is p then False")
    assert model.prove("if a < 1 and b > 10 then not True")
    assert "No row can satisfy" in model.prove("if a < 1 and a > 2 then True").reason
    for rule in "if a <= 0 then False", "if a < 0 or missing then False", "if a < 0 then True":
        with pytest.raises(UndecidedError, match=r"cannot decide.*max_conditions"):
            model.prove(rule)


def test_the_error_without_z3_names_the_extra(monkeypatch):
    model = AMLRegressor(max_conditions=2).fit(*make_table())
    monkeypatch.setitem(sys.modules, "z3", None)
    with pytest.raises(ModuleNotFoundError, match=r"algebraic-ml\[proofs\]"):
        model.prove("if a > 1 then >= 0")
