"""`aml explain --counterfactual`."""

import numpy as np
import pandas as pd
import pytest

from aml_learn import AMLClassifier, AMLRegressor

EXPLAIN = "explain loans.aml new.csv --counterfactual"


@pytest.fixture(scope="module")
def estimators():
    X = pd.DataFrame({"size": np.arange(200) // 2, "a=b": ["own, paid", "rent"] * 100})
    y = np.where((X["size"] < 30) | (X["a=b"] != "rent"), "yes", "no")
    classifier = AMLClassifier("fast", max_conditions=4).fit(X, y)
    return classifier, AMLRegressor(preset="fast").fit(X, 3.0 * X["size"])


@pytest.fixture(autouse=True)
def write_files(cli, estimators):
    estimators[0].save("loans.aml")
    estimators[1].save("line.aml")
    pd.DataFrame({"size": [50, 10], "a=b": "rent"}).to_csv("new.csv", index=False)


def get_changes(result):
    return [row["counterfactual"] and row["counterfactual"]["changes"] for row in result.json]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {"size": 29}),
        ("--mutable size=..20", {"size": 20}),
        ("--mutable 1=5,25,45", {"size": 25}),
        ("--mutable SIZE=40..60", None),
        ("--mutable size=40.. --mutable a=b", {"a=b": "own, paid"}),
        ("--mutable 'a=b=own, paid'", {"a=b": "own, paid"}),
    ],
)
def test_mutable_option_limits_the_change(cli, options, expected):
    assert get_changes(cli(f"{EXPLAIN} yes --json {options}")) == [expected, {}]


def test_text_says_what_changes_or_that_nothing_can(cli):
    text = cli(f"{EXPLAIN} yes").stdout
    assert "    size: 50 → 29\n" in text and "already yes" in text
    assert "No allowed change" in cli(f"{EXPLAIN} yes --row 1 --mutable size=40..60").stdout


@pytest.mark.parametrize(("target", "size"), [("'>=181'", 61), ("181..200", 61), ("..31", 10)])
def test_regressor_takes_a_bound_or_a_range(cli, target, size):
    result = cli(f"explain line.aml new.csv --row 1 --json --counterfactual {target}")
    assert get_changes(result) == [{"size": size}] and result.json[0]["exact"] is False


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain loans.aml --counterfactual yes", "needs a data file"),
        ("explain loans.aml new.csv --mutable size", "needs --counterfactual"),
        (f"{EXPLAIN} maybe --json", "not one of the classes"),
        (f"{EXPLAIN} yes --mutable sise=1..2", "the nearest is 'size'"),
        (f"{EXPLAIN} yes --mutable size=9..2", "is empty"),
        (f"{EXPLAIN} yes --mutable size=", "allows no value"),
        (f"{EXPLAIN} yes --mutable size --mutable size=1", "twice"),
        ("explain line.aml new.csv --counterfactual 100", "needs a bound"),
    ],
)
def test_invalid_arguments_give_one_line(cli, line, message):
    assert message in cli(line).error
