"""The text of `describe` is enough to reproduce a short model's predictions."""

import operator
import re
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import special

from aml_learn import AMLClassifier, load
from tests.helpers.loans import TASK_KINDS, fit_loan_model, make_incomplete_loans, make_loans


def evaluate_printed_clause(clause, row, categories_by_column):
    """Return whether `row` passes the text `clause`, or None if its value counts as missing."""
    clause = clause.removeprefix("(").removesuffix(" or missing)")
    column, relation, operand = re.fullmatch(r"(.+?) (<=|>|is not|is) (.+)", clause).groups()
    calendar_field, _, column = column.rpartition(" of ")
    value, categories = row[column], categories_by_column.get(column)
    if pd.isna(value) or (categories and repr(value) not in re.split(", | < ", categories)):
        return None
    if calendar_field:
        fields = {"month": value.month, "weekday": value.isoweekday(), "hour": value.hour}
        value = fields[calendar_field]
    if relation in ("is", "is not"):
        return (operand in (repr(value), str(value))) == (relation == "is")
    if categories:
        value, operand = map(categories.split(" < ").index, (repr(value), operand))
    threshold = datetime.fromisoformat(operand) if isinstance(value, datetime) else float(operand)
    return {">": operator.gt, "<=": operator.le}[relation](value, threshold)


def compute_printed_totals(text, X):
    """Return the headers of the weight columns, and each row's totals, from `text` alone."""
    _, table, *_, missing_notes = text.split("\n\n")
    header, intercepts, *rules = (re.split(r"\s{2,}", line.strip()) for line in table.split("\n"))
    categories_by_column = dict(line.strip().split(": ") for line in missing_notes.split("\n")[2:])
    margin_count = header.index("rows")
    totals = np.tile(np.array(intercepts[:margin_count], float), (len(X), 1))
    for total, (_, row) in zip(totals, X.iterrows(), strict=True):
        for *weights, _, missing_factors, rule in rules:
            clauses, product = rule.removeprefix("if ").split(" and "), 1.0
            for clause, missing_factor in zip(clauses, missing_factors.split(", "), strict=True):
                passes = evaluate_printed_clause(clause, row, categories_by_column)
                product *= float(missing_factor) if passes is None else passes
            total += product * np.array(weights, float)
    return header[:margin_count], totals


@pytest.mark.parametrize("task_kind", TASK_KINDS)
@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
def test_the_printed_text_alone_gives_the_predictions(task_kind):
    model = fit_loan_model(task_kind, *make_loans(500, seed=0), max_conditions=16)
    text, X = model.describe(), make_incomplete_loans()
    assert all(name in text for name in X)
    assert len(text.split("\n")) <= 30
    assert max(map(len, text.split("\n"))) <= 120
    labels, totals = compute_printed_totals(text, X)
    if task_kind == "regression":
        assert "The total is the prediction" in text
        bounds = dict(re.findall(r"at (least|most) (\S+?)\.?\s", text))
        lower, upper = float(bounds.get("least", "-inf")), float(bounds.get("most", "inf"))
        assert totals[:, 0].clip(lower, upper) == pytest.approx(model.predict(X), abs=0.01)
        return
    if task_kind == "binary":
        match = re.search(r"If the total is above 0, .* is (\w+)\. Otherwise it is (\w+)\.", text)
        labels, totals = [match[2], match[1]], np.hstack([np.zeros_like(totals), totals])
    assert np.array(labels)[totals.argmax(axis=1)].tolist() == model.predict(X).tolist()
    assert special.softmax(totals, axis=1) == pytest.approx(model.predict_proba(X), abs=1e-5)


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: y,
        pd.Series,
        lambda y: pa.chunked_array([pa.array(y)]),
        lambda y: pl.Series(list(y), dtype=pl.Enum(list(y.categories))),
    ],
    ids=["categorical", "pandas", "arrow", "polars"],
)
def test_an_ordered_target_is_printed_in_its_order(convert, tmp_path):
    X, expected = pd.DataFrame({"x": np.arange(90)}), ["low", "medium", "high"]
    y = pd.Categorical.from_codes(X["x"] // 30, [*expected, "absent"], ordered=True)
    AMLClassifier(max_conditions=4).fit(X, convert(y)).save(tmp_path / "model.aml")
    model = load(tmp_path / "model.aml")
    labels, totals = compute_printed_totals(model.describe(), X)
    assert labels == expected
    assert np.array(labels)[totals.argmax(axis=1)].tolist() == model.predict(X).tolist()
    assert model.classes_.tolist() == sorted(expected)


def test_a_full_model_gets_a_short_overview():
    text = fit_loan_model("binary", *make_loans(100, seed=0)).describe()
    assert len(text.split("\n")) < 20
    assert "The clearest rules" in text
    assert "max_conditions" in text
