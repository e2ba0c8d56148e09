"""`aml predict`: how a file's columns are matched and parsed."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from aml_learn import AMLClassifier, load
from tests.cli.datasets import HEADER, TEST_LABELS, TEST_ROWS, TRAIN_ROWS
from tests.helpers.command import write_csv

pytestmark = pytest.mark.usefixtures("saved_model")


def test_columns_are_matched_by_name_and_parsed_as_in_training(cli):
    expected = cli("predict model.aml test.csv --probabilities").rows
    assert expected[0] == ["prediction", "p(01)", "p(1.50)", "p(né)"]
    rows = [
        [f"{day[8:]}.03.2024", "x", shade.upper(), size.replace(".", ",")]
        for _, size, shade, day, _ in TEST_ROWS
    ]
    write_csv("other.csv", rows, ["Day", "extra", "SHADE", "size "], delimiter=";")
    assert cli("predict model.aml other.csv -p").rows == expected
    # In a file of one row, the shade 7 looks like a number.
    index = [row[2] for row in TEST_ROWS].index("7")
    write_csv("one.csv", [TEST_ROWS[index]], HEADER)
    _, *probabilities = cli("predict model.aml one.csv -p").rows[1]
    _, *expected_probabilities = expected[index + 1]
    assert list(map(float, probabilities)) == pytest.approx(
        list(map(float, expected_probabilities))
    )


def test_rows_with_missing_values_get_a_prediction(cli):
    write_csv("a.csv", [["a", "", "", "", ""], TEST_ROWS[0], ["b", "?", "new", "NA", ""]], HEADER)
    rows = cli("predict model.aml a.csv --keep id --json").json
    assert [row["id"] for row in rows] == ["a", "r0", "b"]
    assert rows[1] == {"prediction": TEST_LABELS[0], "id": "r0"}


@pytest.mark.parametrize(
    ("low_values", "high_values", "flags", "new_values"),
    [
        (["-999"], ["20", "70"], "--missing -999", ["-999.0", "19"]),
        (["5,50", "900"], ["3.164", "5.886,50"], "", ["8", "8.500"]),
        (["20/01/2024", "11/03/2024"], ["13/10/2024"], "", ["03/02/2024", "03/11/2024"]),
        (["007"], ["042"], "--category x", ["7", "42"]),
        (["", "EU"], ["NA"], "", ["?", "NA"]),
    ],
)
def test_the_format_of_a_column_is_saved(cli, low_values, high_values, flags, new_values):
    rows = [[value, "low"] for value in low_values] + [[value, "high"] for value in high_values]
    write_csv("a.csv", rows * 20, ["x", "y"])
    assert cli(f"fit a.csv -t y -m m {flags}").status == 0
    for value, label in zip(new_values, ["low", "high"], strict=True):
        write_csv("b.csv", [[value, 1]], ["x", "n"])
        assert cli("predict m b.csv").predictions == [label]
        assert load("m").predict(pd.DataFrame({"x": [value]})).tolist() == [label]


def test_a_flag_overrides_the_saved_format(cli):
    write_csv("a.csv", [["20/01/2024", "early"], ["13/10/2024", "late"]] * 20, ["x", "y"])
    assert cli("fit a.csv -t y -m m").status == 0
    write_csv("b.csv", [["11/03/2024"], ["01/13/2024"]], ["x"])
    assert "--date-order mdy" in cli("predict m b.csv").error
    assert cli("predict m b.csv --date-order mdy").predictions == ["late", "early"]


@pytest.mark.parametrize("header", [["flag", " n", "shade", "garage", "day", "y"], None])
def test_the_command_pandas_and_polars_agree_whichever_trained(cli, header):
    rng = np.random.default_rng(0)
    column_values = [
        ["TRUE", "FALSE"],
        ["1", "2", "7", "?"],
        [" red", "Red", "blue", "?", "NA", ""],
        ["None", "big", "small"],
        ["13/01/2024", "02/03/2024"],
        ["a", "b"],
    ]
    rows = [[rng.choice(values) for values in column_values] for _ in range(80)]
    write_csv("a.csv", rows, header)
    frames = {
        "pandas": pd.read_csv(
            "a.csv", header=0 if header else None, keep_default_na=False, na_values=["", "NA"]
        ).iloc[:, :5],
        "polars": pl.read_csv("a.csv", has_header=bool(header))[:, :5],
    }
    assert cli("fit a.csv -t 6 -m command").status == 0
    for library, X in frames.items():
        AMLClassifier().fit(X, rng.choice(["a", "b"], 80)).save(library)
    for model_name in ["command", *frames]:
        _, *output_rows = cli(f"predict {model_name} a.csv -p").rows
        expected = np.array([row[1:] for row in output_rows], float)
        for X in frames.values():
            assert load(model_name).predict_proba(X) == pytest.approx(expected)


def test_swapped_arguments_are_detected(cli):
    assert "name it before the data file" in cli("predict test.csv model.aml").error


def test_unseen_categories_give_one_warning_line(cli):
    write_csv("a.csv", [["a", "1", "teal", "2024-03-20", ""]] * 2, HEADER)
    result = cli("predict model.aml a.csv")
    assert len(result.predictions) == 2
    assert result.stderr == "aml: warning: values that did not occur in training: 2 in 'shade'\n"


def test_parquet_and_text_give_the_same_predictions(cli):
    frame = pl.read_csv("test.csv", try_parse_dates=True, schema_overrides={"kind": pl.String})
    frame.write_parquet("test.parquet")
    assert cli("predict model.aml test.parquet -p") == cli("predict model.aml test.csv -p")


def test_columns_without_a_header_are_matched_by_position(cli):
    write_csv("train.data", [[kind, size, shade] for _, size, shade, _, kind in TRAIN_ROWS], None)
    write_csv("test.data", [[kind, size, shade] for _, size, shade, _, kind in TEST_ROWS], None)
    write_csv("unlabeled.data", [[size, shade] for _, size, shade, _, _ in TEST_ROWS], None)
    write_csv("wide.data", TEST_ROWS, None)
    assert "a number from 1 to 3" in cli("fit train.data -m m").error
    assert cli("fit train.data -t 1 -m m --json").json["rows"] == 120
    assert cli("predict m test.data").predictions == TEST_LABELS
    assert cli("predict m unlabeled.data").predictions == TEST_LABELS
    assert cli("explain m unlabeled.data --row 2 --json").json[0]["prediction"] == TEST_LABELS[1]
    assert cli("evaluate m test.data --json").json["accuracy"] == 1
    assert "by position" in cli("predict m wide.data").error


def test_a_model_saved_from_python_reads_files(cli):
    X = np.array([[0, 5], [1, 5], [8, 5], [9, 5]] * 3)
    AMLClassifier().fit(X, X[:, 0] > 4).save("m")
    write_csv("a.csv", [["0", "5", "FALSE"], ["9", "5", "true"]], ["a", "b", "big"])
    write_csv("b.csv", X[1:3], None)
    assert cli("evaluate m a.csv -t big --json").json["accuracy"] == 1
    assert cli("predict m b.csv").predictions == ["False", "True"]
