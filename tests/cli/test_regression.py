"""The command on numeric targets."""

import numpy as np
import pandas as pd
import pytest

from aml_learn import AMLRegressor, load
from tests.cli.datasets import REGRESSION_FRAME
from tests.helpers.command import write_csv

X = REGRESSION_FRAME[["a", "b"]]
Y = REGRESSION_FRAME.y


def test_a_measurement_gives_the_same_regressor_as_python(cli):
    assert "Regression: 'y' is a number" in cli("fit regression.csv -t y -m m --seed 3").stdout
    saved, expected = load("m"), AMLRegressor(random_state=3).fit(X, Y)
    assert type(saved) is AMLRegressor and saved.get_params() == expected.get_params()
    output = pd.DataFrame(cli("predict m regression.csv --interval --coverage 0.8 --json").json)
    assert output.prediction.to_numpy() == pytest.approx(expected.predict(X))
    assert output[["lower", "upper"]].to_numpy() == pytest.approx(expected.predict_interval(X, 0.8))
    assert cli("predict m regression.csv --interval").rows[0] == ["prediction", "lower", "upper"]
    assert "--probabilities is for classification" in cli("predict m regression.csv -p").error


def test_the_number_format_of_the_target_is_saved(cli):
    swap_marks = str.maketrans(",.", ".,")
    values = [f"{y * 100:,.1f} kg".translate(swap_marks) for y in Y]
    X.assign(y=["?", "-999", *values[2:]]).to_csv("a.csv", index=False, sep=";", decimal=",")
    result = cli("fit a.csv -t y -m m --missing -999 --json")
    assert result.json["range"] == pytest.approx([100 * Y[2:].min(), 100 * Y[2:].max()])
    assert "no target: 2, the first on line 2" in result.stderr
    write_csv("b.csv", [[0, 0, "5.000"], [0, 0, "-999"]], ["a", "b", "y"])
    scores = cli("evaluate m b.csv --json").json
    assert (scores["rows"], scores["r2"]) == (1, None) and scores["mae"] < 300
    write_csv("b.csv", [[0, 0, "5 g"]], ["a", "b", "y"])
    assert "'5 g' is not a number in 'kg'" in cli("evaluate m b.csv").error


def test_other_columns_resolve_the_decimal_mark_of_the_target(cli):
    rows = [[f"{index},5", f"{index}.250"] for index in range(1, 30)]
    write_csv("a.csv", rows, ["x", "y"], delimiter="\t")
    assert cli("fit a.csv -t y -m m --json").json["range"] == [1250, 29250]


def test_an_array_may_have_a_numeric_target(cli):
    np.savez("a.npz", X=X.to_numpy(), y=np.append(Y[:-1], np.nan))
    summary = cli("fit a.npz -m m --json").json
    assert (summary["task"], summary["unlabelled_rows"]) == ("regression", 1)
    assert cli("evaluate m a.npz --json").json["training_rows"]
    assert "--weight needs a table" in cli("fit a.npz -m m --weight 1").error
    np.savez("a.npz", X=X.to_numpy(), y=np.where(Y > 50, 0.5, 1.5))
    assert cli("fit a.npz -m m --task classification").status == 0
    assert cli("evaluate m a.npz --json").json["accuracy"] > 0.9


def test_free_text_predicts_a_number(cli):
    rng = np.random.default_rng(0)
    words = ["the", "box", "came", "on", "a", "day", "and", "we", "saw", "it", "was", "there"]
    is_good = rng.random(120) < 0.5
    notes = [" ".join([*rng.choice(words, 8), "superb" if good else "broken"]) for good in is_good]
    pd.DataFrame({"note": notes, "y": 10 * is_good + rng.random(120)}).to_csv("a.csv", index=False)
    assert cli("fit a.csv -t y -m m --json").json["columns"] == {"note": "text"}
    write_csv("b.csv", [["Superb, it was"], ["it came broken"]], ["note"])
    high, low = map(float, cli("predict m b.csv").predictions)
    assert high > low + 5
