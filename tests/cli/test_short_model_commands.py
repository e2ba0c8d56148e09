"""The commands that print a short model and export it as SQL."""

import numpy as np
import pytest

from aml_learn import load
from tests.helpers.command import run_aml
from tests.helpers.loans import TABLE_NAME, make_loans, query_sqlite

FIT_ARGUMENTS = ("fit", "loans.csv", "-t", "paid", "-m", "loans.aml")


@pytest.fixture
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, scores = make_loans(200, seed=0)
    X.assign(paid=np.where(scores > 0, "yes", "no")).to_csv("loans.csv", index=False)
    return X


def test_a_short_model_is_printed_whole_and_exported(loans, capsys):
    fit_result = run_aml(capsys, *FIT_ARGUMENTS, "--max-conditions", "6")
    assert fit_result.status == 0
    model = load("loans.aml")
    assert model.max_conditions == 6
    assert model.describe() in fit_result.stdout

    explain_result = run_aml(capsys, "explain", "loans.aml")
    assert (explain_result.status, explain_result.stdout) == (0, model.describe() + "\n")

    options = ("--table", TABLE_NAME, "--schema", "main", "--keep", "age")
    sql_result = run_aml(capsys, "sql", "loans.aml", *options)
    assert sql_result.status == 0
    rows = query_sqlite(sql_result.stdout, loans)
    assert rows["prediction"].tolist() == model.predict(loans).tolist()
    assert rows["age"].tolist() == loans["age"].tolist()


def test_sql_takes_a_dialect_reasons_and_a_threshold(loans, capsys):
    run_aml(capsys, *FIT_ARGUMENTS, "--max-conditions", "4", "--preset", "fast")
    options = ("--dialect", "mysql", "--reasons", "2", "--threshold", "0.2")
    result = run_aml(capsys, "sql", "loans.aml", *options, "--positive-label", "no")
    model = load("loans.aml").set_params(pos_label="no", threshold=0.2)
    assert result.stdout == model.to_sql("data", dialect="mysql", reasons=2) + "\n"
    assert "dialect must be one of" in run_aml(capsys, "sql", "loans.aml", "--dialect", "x").stderr


def test_zero_conditions_and_sql_of_a_full_model_are_rejected(loans, capsys):
    assert run_aml(capsys, *FIT_ARGUMENTS, "--max-conditions", "0").status != 0
    assert run_aml(capsys, *FIT_ARGUMENTS).status == 0
    result = run_aml(capsys, "sql", "loans.aml")
    assert result.status == 1
    assert "--max-conditions" in result.stderr
