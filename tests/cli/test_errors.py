"""A user error gives one line on stderr that names its cause."""

import numpy as np
import pytest

from tests.cli.datasets import HEADER, REGRESSION_FRAME, TEST_ROWS
from tests.helpers.command import write_csv


@pytest.mark.usefixtures("saved_model")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit train.csv -t knid -m m", "train.csv: no column 'knid'; did you mean 'kind'?"),
        ("fit train.csv -m m", "--target; the columns are 'id', 'size'"),
        ("fit train.csv -t id -m m", "'id' has 120 values in 120 rows"),
        ("fit train.csv -t kind", "--model"),
        ("fit train.csv -t kind -m no/m", "no/m: its directory does not exist"),
        ("fit train.csv -t kind -m m --ignore size --ignore shade --ignore day", "every column"),
        ("fit train.csv -t kind -m m --encoding hex", "not a known text encoding"),
        ("fit train.csv -t kind -m m --separator ab", "one character"),
        ("fit train.csv -t kind -m m --levels 8", "--levels needs --preset paper"),
        ("fit train.csv -t kind -m m --preset paper --levels 1", "--levels"),
        ("fit absent.csv -t kind -m m", "absent.csv: No such file"),
        ("fit word.csv -t kind -m m --ignore size", "every row has the label"),
        ("predict train.csv test.csv", "'train.csv' is not a usable model file"),
        ("predict model.aml renamed.csv", "needs the column 'shade'; did you mean 'shades'?"),
        ("predict model.aml word.csv", "word.csv: line 2, column 'size': 'big' is not a number"),
        ("predict model.aml headerless.csv", "needs a header"),
        ("evaluate model.aml word.csv", "the labels ('x') are not the model's"),
        ("evaluate model.aml test.csv -t id", "is an input of the model"),
        ("evaluate model.aml test.csv --balanced", "do not apply to a saved model"),
        ("evaluate test.csv -t kind --folds 99", "too few for 99 folds"),
        ("explain model.aml test.csv --row 31 --json", "no row 31; the last is 30"),
        ("explain model.aml --row 1", "needs a data file"),
        ("evaluate model.aml", "give a model and a data file"),
        ("fit train.csv -t kind -m m --decimal ,", "column 'size'"),
        ("train", "No such command"),
    ],
)
def test_an_invalid_command_line_names_its_cause(cli, line, cause):
    write_csv("renamed.csv", TEST_ROWS, ["id", "size", "shades", "day", "kind"])
    write_csv("word.csv", [["a", "big", "dark", "2024-03-20", "x"]], HEADER)
    write_csv("headerless.csv", TEST_ROWS, None)
    assert cause in cli(line).error


@pytest.mark.parametrize(
    ("column", "value", "flags", "cause"),
    [
        ("y", "inf", "", "line 5, column 'y': 'inf' is infinite"),
        ("y", "lots", "", "line 5, column 'y': 'lots' is not a number"),
        ("w", "-1", "--weight w", "line 5, column 'w': '-1' is negative, but --weight"),
        ("w", "", "--weight w", "line 5, column 'w': '' is a missing value, but --weight"),
        ("w", "inf", "--weight w", "line 5, column 'w': 'inf' is infinite"),
        ("w", "two", "--weight w", "line 5, column 'w': 'two' is not a number; --weight"),
        ("w", "0", "--weight zero", "'zero' is 0 in every row"),
        ("w", "", "--time w", "line 5, column 'w': '' is a missing value, but --time"),
        ("w", "1", "--time zero", "the same in every row"),
        ("w", "1", "--time w", "--time has 3 values, too few for 5 folds; give --folds 2"),
        ("w", "1", "--group w", "groups or duplicates is 3, too few for 5 folds; give --folds 3"),
        ("w", "1", "--group w --time a", "none is left to train on"),
        ("w", "1", "--group y", "--group names the target"),
        ("w", "1", "--balanced", "--balanced is for classification"),
        ("w", "1", "--preset paper", "--preset paper is for classification"),
        ("w", "1", "--readout misses", "--readout is for classification"),
    ],
)
def test_an_invalid_regression_input_names_its_cause(cli, column, value, flags, cause):
    frame = REGRESSION_FRAME.assign(w=1 + np.arange(90) % 3, zero=0).astype(str)
    frame.loc[3, column] = value
    frame.to_csv("a.csv", index=False)
    assert cause in cli(f"evaluate a.csv -t y {flags}").error


def test_options_that_do_not_apply_to_a_saved_classifier_are_rejected(cli):
    REGRESSION_FRAME.assign(y=REGRESSION_FRAME.y > 50).to_csv("a.csv", index=False)
    assert "Classification: 'y' has 2 classes" in cli("fit a.csv -t y -m m").stdout
    assert "--interval is for regression" in cli("predict m a.csv --interval").error
    assert "--coverage needs --interval" in cli("predict m a.csv --coverage 0.5").error
    assert "saved model: --ignore" in cli("evaluate m a.csv --ignore a").error
