"""The options --weight, --group and --time."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

from aml_learn import AMLRegressor, load
from aml_learn.estimators import base
from aml_learn.evaluation import DuplicateAwareKFold, PurgedTimeSeriesSplit
from tests.cli.datasets import REGRESSION_FRAME

X = REGRESSION_FRAME[["a", "b"]]
Y = REGRESSION_FRAME.y.to_numpy()
FIRST_DATA_LINE = 2


class FitCall(NamedTuple):
    row_indices: np.ndarray
    groups: np.ndarray | None


@pytest.fixture
def fit_calls(monkeypatch):
    """Records the file's rows and the groups of each fit."""
    calls, fit_model = [], base.fit_model

    def record_call(table, **arguments):
        calls.append(FitCall(table.line_numbers - FIRST_DATA_LINE, arguments["groups"]))
        return fit_model(table, **arguments)

    monkeypatch.setattr(base, "fit_model", record_call)
    return calls


def test_weights_reach_the_model_and_the_metrics(cli):
    weights = np.arange(90) % 4
    REGRESSION_FRAME.assign(w=weights).to_csv("a.csv", index=False)
    assert cli("fit a.csv -t y -m m --weight W --json").json["columns"].keys() == {"a", "b"}
    y_pred = AMLRegressor().fit(X, Y, sample_weight=weights).predict(X)
    X[["b", "a"]].to_csv("b.csv", index=False)
    assert list(map(float, cli("predict m b.csv").predictions)) == pytest.approx(y_pred)
    scores = cli("evaluate m a.csv --weight w --json").json
    mean = np.full(90, np.average(Y, weights=weights))
    metrics = mean_squared_error, mean_absolute_error, r2_score
    for actual, predictions in (scores, y_pred), (scores["baseline"], mean):
        expected = [metric(Y, predictions, sample_weight=weights) for metric in metrics]
        assert [actual["rmse"] ** 2, actual["mae"], actual["r2"]] == pytest.approx(
            expected, abs=1e-3
        )


def test_cross_validation_splits_the_counts_of_a_contingency_table(cli):
    rows = [("a", "yes", 160), ("a", "no", 40), ("b", "yes", 40), ("b", "no", 160)]
    pd.DataFrame(rows, columns=["x", "y", "count"]).to_csv("a.csv", index=False)
    scores = cli("evaluate a.csv -t y --weight count --json").json
    assert (scores["rows"], scores["accuracy"]) == (400, pytest.approx(0.8))


def test_a_pattern_groups_the_files_of_a_directory(cli):
    rng = np.random.default_rng(0)
    for index in range(24):
        path = Path("photos", "ab"[index // 12], f"part{index // 3}_{index % 3}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(8, 8), dtype=np.uint8)).save(path)
    result = cli(r"evaluate photos --group 'part(\d+)_\d' --folds 2 --embedding plain")
    assert result.status == 0 and "the 24 rows form 8 sets" in result.stderr
    assert "matches no file" in cli("evaluate photos --group patient").error
    assert "must be a regular expression" in cli("evaluate photos --group '('").error


def test_a_file_without_a_header_needs_no_weights_to_predict(cli):
    frame = REGRESSION_FRAME.assign(w=1 + np.arange(90) % 3)
    frame[["w", "a", "y", "b"]].to_csv("a.csv", index=False, header=False)
    X.to_csv("b.csv", index=False, header=False)
    assert cli("fit a.csv -t 3 --weight 1 -m m").status == 0
    assert cli("predict m b.csv").rows == cli("predict m a.csv").rows


def test_time_folds_train_only_on_earlier_rows(cli, fit_calls):
    days = np.random.default_rng(0).permutation(90) // 3
    dates = (pd.Timestamp("2024-01-20") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y")
    REGRESSION_FRAME.assign(day=dates).to_csv("a.csv", index=False)
    scores = cli("evaluate a.csv -t y --time day --folds 2 --json").json
    assert scores["rows"] == 60 and scores["rmse"] < scores["baseline"]["rmse"] / 2
    assert [sorted(days[call.row_indices]) for call in fit_calls] == [
        sorted(days[days < end]) for end in (10, 20)
    ]
    assert cli("fit a.csv -t y --time day -m m --json").json["columns"].keys() == {"a", "b"}
    assert fit_calls[-1].groups.tolist() == (days // 3).tolist()


def test_a_group_is_never_split_by_time(cli, fit_calls):
    groups = (np.arange(90) + 2) // 4
    months = [f"{2000 + index // 12}-{index % 12 + 1}" for index in range(90)]
    REGRESSION_FRAME.assign(g=groups, t=months).to_csv("a.csv", index=False)
    assert cli("evaluate a.csv -t y --time t --group g --folds 2").status == 0
    assert [call.row_indices.max() for call in fit_calls] == [29, 57]
    assert cli("fit a.csv -t y --time t --group g -m m").status == 0
    blocks = fit_calls[-1].groups
    assert len({*zip(groups, blocks, strict=True)}) == 23 and (np.diff(blocks) >= 0).all()


@pytest.mark.parametrize("is_time_ordered", [False, True])
def test_the_splitters_give_the_folds_of_the_command(cli, fit_calls, is_time_ordered):
    rng = np.random.default_rng(0)
    frame = REGRESSION_FRAME.assign(g=[f"g{index}" for index in rng.integers(60, size=90)])
    frame.loc[::10, "g"] = None
    splitter, flags = DuplicateAwareKFold(3, random_state=5), ""
    if is_time_ordered:
        frame["t"] = pd.Timestamp("2024-01-20") + pd.to_timedelta(rng.integers(40, size=90), "D")
        splitter, flags = PurgedTimeSeriesSplit(3, times=frame["t"]), "--time t"
    frame.to_csv("a.csv", index=False)
    assert cli(f"evaluate a.csv -t y --group g --folds 3 --seed 5 {flags}").status == 0
    expected = [train.tolist() for train, _ in splitter.split(X, Y, frame["g"])]
    assert [call.row_indices.tolist() for call in fit_calls] == expected and len(expected) == 3


def test_the_time_is_a_feature_if_it_is_alone_or_has_a_stated_kind(cli):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=90), "y": np.arange(90) / 3})
    frame.to_csv("a.csv", index=False)
    assert cli("fit a.csv -t y --time day -m m --json").json["columns"] == {"day": "date"}
    assert list(map(float, cli("predict m a.csv").predictions)) == pytest.approx(frame.y, abs=1)
    assert cli("evaluate a.csv -t y --time day --folds 2").status == 0
    frame.assign(a=X["a"]).to_csv("a.csv", index=False)
    result = cli("fit a.csv -t y --time day --type day=date -m m --json").json
    assert result["columns"] == {"day": "date", "a": "number"}


def test_every_advice_for_stray_values_keeps_the_column(cli):
    weights = [f"{index / 7:.2f} kg" for index in range(88)] + ["379 g", "heavy"]
    REGRESSION_FRAME.assign(w=weights).to_csv("a.csv", index=False)
    error = cli("fit a.csv -t y -m m").error
    assert "line 90, column 'w': '379 g' is not a number in 'kg', nor is 'heavy'" in error
    for flags, kind in [
        ("--missing '379 g' --missing heavy", "number"),
        ("--type 'w=number'", "number"),
        ("--category w", "category"),
    ]:
        assert flags.split()[0] in error
        assert cli(f"fit a.csv -t y -m m --json {flags}").json["columns"]["w"] == kind
    assert load("m").column_types == {"w": "category"}
    assert "--type needs COLUMN=KIND, not 'w=kg'" in cli("fit a.csv -t y -m m --type w=kg").error
