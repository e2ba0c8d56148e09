"""--positive-label and --threshold, in training and on a saved model."""

import numpy as np
import pytest

from aml_learn import load
from tests.helpers.loans import make_loans

FIT = "fit loans.csv -t paid -m loans.aml --preset fast"
DECISION = "--positive-label no --threshold 0.2"


@pytest.fixture
def loans(cli):
    X, scores = make_loans(200, seed=0)
    X.assign(paid=np.where(scores > 0, "yes", "no")).to_csv("loans.csv", index=False)
    return X


def test_model_keeps_training_options_until_overridden(cli, loans):
    stdout = cli(f"{FIT} {DECISION} --decreasing age").stdout
    assert "The probability of 'no' is non-increasing in: 'age'" in stdout
    for text in stdout, cli("explain loans.aml").stdout:
        assert "The prediction is no if its probability is above 20%." in text
    probabilities = load("loans.aml").predict_proba(loans)[:, 0]
    for flags, threshold in [
        ("", 0.2),
        ("--positive-label no", 0.2),
        ("--threshold 0.7", 0.7),
        ("--threshold 1/6", 1 / 6),
        ("--positive-label yes --threshold 0.1", 0.9),
    ]:
        expected = np.where(probabilities > threshold, "no", "yes").tolist()
        assert cli(f"predict loans.aml loans.csv {flags}").predictions == expected
        explanations = cli(f"explain loans.aml loans.csv --json --top 0 {flags}").json
        assert [row["prediction"] for row in explanations] == expected
    assert (explanations[0]["positive_label"], explanations[0]["threshold"]) == ("yes", 0.1)
    error = cli("predict loans.aml loans.csv --positive-label yes").error
    assert "--positive-label yes needs --threshold" in error


def test_evaluate_scores_saved_model_at_threshold(cli, loans):
    assert cli(FIT).status == 0
    report = cli("evaluate loans.aml loans.csv --json --positive-label no --threshold 0.02").json
    y = np.where(make_loans(200, seed=0)[1] > 0, "yes", "no")
    model = load("loans.aml")
    assert report["accuracy"] < model.score(loans, y)
    model.set_params(pos_label="no", threshold=0.02)
    assert report["accuracy"] == pytest.approx(model.score(loans, y))


def test_prove_follows_options(cli, loans):
    assert cli(f"{FIT} --max-conditions 2 {DECISION} --json").json["positive_label"] == "no"
    assert cli("prove loans.aml 'if anything then no'").status == 1
    assert cli("prove loans.aml 'if anything then no' --threshold 1e-6").status == 0
    assert cli("prove loans.aml 'if anything then probability of no > 1e-6'").status == 0


def test_invalid_options_are_rejected(cli, loans):
    assert "'maybe' is not one of the classes" in cli(f"{FIT} --positive-label maybe").error
    assert "threshold must be" in cli(f"{FIT} --threshold 0").error
    for text in ("1/0", "half"):
        assert f"'--threshold': '{text}' is not a number" in cli(f"{FIT} --threshold {text}").error
    fit_regressor = "fit loans.csv -t age -m age.aml --preset fast"
    assert "--threshold is for classification" in cli(f"{fit_regressor} --threshold 0.2").error
    assert cli(fit_regressor).status == 0
    assert "needs two classes" in cli("predict age.aml loans.csv --threshold 0.2").error
    assert "--set is for classification" in cli("predict age.aml loans.csv --set").error


def test_predict_adds_sets(cli, loans):
    assert cli(FIT).status == 0
    expected = load("loans.aml").predict_set(loans, 0.95)
    header, *rows = cli("predict loans.aml loans.csv --set --coverage 0.95").rows
    assert header == ["prediction", "set_size", "in_set(no)", "in_set(yes)"]
    assert [int(row[1]) for row in rows] == expected.sum(axis=1).tolist()
    assert [row[2:] for row in rows] == np.where(expected, "true", "false").tolist()
    assert cli("predict loans.aml loans.csv --set --json").json[0].keys() == set(header)
