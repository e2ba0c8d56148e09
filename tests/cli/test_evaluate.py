"""`aml evaluate`, on a saved model and by cross-validation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, root_mean_squared_error
from sklearn.model_selection import cross_val_score

from aml_learn import AMLClassifier
from aml_learn.evaluation import DuplicateAwareKFold
from tests.cli.datasets import HEADER, REGRESSION_FRAME, TEST_ROWS, TRAIN_ROWS
from tests.helpers.command import write_csv


@pytest.mark.usefixtures("saved_model")
def test_the_target_is_identified_by_its_saved_name_or_by_its_classes(cli):
    write_csv("a.csv", [[*row, "01"] for row in TEST_ROWS], [*HEADER, "guess"])
    assert cli("evaluate model.aml a.csv --json").json["target"] == "kind"
    write_csv("a.csv", TEST_ROWS, [*HEADER[:4], "renamed"])
    assert cli("evaluate model.aml a.csv --json").json["target"] == "renamed"


@pytest.mark.usefixtures("saved_model")
def test_errors_are_counted(cli):
    small, dark = ["a", "1", "pale", "2024-03-20"], ["b", "12.5", "dark", "2024-03-20"]
    rows = [[*small, "né"], [*small, "NÉ"], [*dark, "01"], [*dark, "né"], [*dark, ""]]
    write_csv("a.csv", rows, HEADER)
    scores = cli("evaluate model.aml a.csv --json").json
    assert (scores["target"], scores["rows"], scores["unlabelled_rows"]) == ("kind", 4, 1)
    assert (scores["classes"], scores["confusion"]) == (["01", "né"], [[1, 0], [1, 2]])
    assert (scores["accuracy"], scores["macro_f1"]) == (0.75, pytest.approx((2 / 3 + 4 / 5) / 2))
    stdout = cli("evaluate model.aml a.csv").stdout
    low, high = scores["intervals"]["accuracy"]
    expected = f"Accuracy 0.7500 {low:.4f} to {high:.4f} majority class: 0.7500"
    assert expected in " ".join(stdout.split())
    assert stdout.splitlines()[-3:] == [
        "true \\ predicted  01  né",
        "01                 1   0",
        "né                 1   2",
    ]


def test_the_metrics_of_two_classes_follow_the_saved_threshold(cli):
    X = REGRESSION_FRAME[["a", "b"]]
    y = np.where(X.a + np.random.default_rng(0).normal(size=90) > 0, "paid", "late")
    classifier = AMLClassifier("fast", pos_label="late", threshold=0.4).fit(X[:50], y[:50])
    classifier.save("m")
    X.assign(y=y)[50:].to_csv("a.csv", index=False)
    scores, is_late = cli("evaluate m a.csv --json").json, y[50:] == "late"
    probabilities = classifier.predict_proba(X[50:])[:, 0]
    assert ((probabilities > 0.4) & (probabilities < 0.5)).any() and probabilities.min() < 0.4
    assert (scores["positive_label"], scores["threshold"]) == ("late", 0.4)
    assert scores["sensitivity"] == pytest.approx(np.mean(probabilities[is_late] > 0.4))
    assert scores["specificity"] == pytest.approx(np.mean(probabilities[~is_late] <= 0.4))
    assert scores["brier"] == pytest.approx(brier_score_loss(is_late, probabilities))
    assert all(low <= scores[key] <= high for key, (low, high) in scores["intervals"].items())


@pytest.mark.parametrize("flag", ["--group", "--time"])
def test_copies_within_a_group_or_a_time_do_not_narrow_the_intervals(cli, flag):
    assert cli("fit regression.csv -t y -m m --preset fast").status == 0
    frame = REGRESSION_FRAME[:10].assign(unit=range(10))
    frame.to_csv("once.csv", index=False)
    pd.concat([frame] * 9).to_csv("copies.csv", index=False)
    low, high = cli("evaluate m once.csv --json").json["intervals"]["mae"]
    intervals = cli(f"evaluate m copies.csv {flag} unit --json").json["intervals"]
    assert intervals["mae"] == pytest.approx([low, high])
    assert np.ptp(cli("evaluate m copies.csv --json").json["intervals"]["mae"]) < (high - low) / 2


def test_the_training_rows_are_recognized_in_any_order(cli):
    assert cli("fit regression.csv -t y -m m").status == 0
    REGRESSION_FRAME[::-1].to_csv("a.csv", index=False)
    result = cli("evaluate m a.csv")
    assert "trained on these rows" in result.stderr and "its own 90 training rows" in result.stdout
    REGRESSION_FRAME.assign(b=-REGRESSION_FRAME.b).to_csv("a.csv", index=False)
    assert cli("evaluate m a.csv").stderr == ""


def test_cross_validation_scores_only_held_out_rows(cli):
    write_csv("sorted.csv", sorted(TRAIN_ROWS, key=lambda row: row[-1]), HEADER)
    scores = cli("evaluate sorted.csv -t kind --folds 3 --json").json
    assert scores["accuracy"] > 0.95 and len(scores["folds"]) == 3 and scores["rows"] == 120
    noise_rows = [[*row[:4], "ab"[index % 2]] for index, row in enumerate(TRAIN_ROWS)]
    write_csv("noise.csv", noise_rows, HEADER)
    assert cli("evaluate noise.csv -t kind --json").json["accuracy"] < 0.65


def test_cross_val_score_with_the_splitter_gives_the_same_fold_scores(cli):
    X = REGRESSION_FRAME[["a", "b"]]
    y = np.where(X.a + np.random.default_rng(0).normal(size=90) > 0, "yes", "no")
    X.assign(y=y).to_csv("a.csv", index=False)
    splitter = DuplicateAwareKFold(3, random_state=7)
    expected = cross_val_score(AMLClassifier(random_state=7), X, y, cv=splitter)
    assert cli("evaluate a.csv -t y --folds 3 --seed 7 --json").json["folds"] == expected.tolist()


def test_the_regression_baseline_is_the_mean_of_each_fold_s_training_rows(cli):
    X, y = REGRESSION_FRAME[["a", "b"]], REGRESSION_FRAME.y.to_numpy()
    training_means = np.zeros(len(y))
    for train, test in DuplicateAwareKFold(2).split(X, y):
        training_means[test] = y[train].mean()
    baseline = cli("evaluate regression.csv -t y --folds 2 --json").json["baseline"]
    assert baseline["rmse"] == pytest.approx(root_mean_squared_error(y, training_means))


@pytest.mark.parametrize(("noise", "flags"), [(0, ""), (0.003, ""), (0.12, "--group g")])
def test_duplicates_and_groups_do_not_leak_across_folds(cli, noise, flags):
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(60), 3)
    frame = pd.DataFrame(rng.normal(size=(60, 6))[groups] + noise * rng.normal(size=(180, 6)))
    frame = frame.add_prefix("x").assign(y=rng.choice(["a", "b"], 60)[groups])
    (frame.assign(g=groups) if flags else frame).to_csv("a.csv", index=False)
    result = cli(f"evaluate a.csv -t y --folds 3 --json {flags}")
    assert result.json["accuracy"] < 0.7 and result.json["log_loss"] > 0.6
    assert "60 sets" in result.stderr


def test_equal_rows_of_a_low_cardinality_table_are_independent(cli):
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(400, 2))
    y = bits.sum(1) % 2 ^ (rng.random(400) < 0.1)
    pd.DataFrame(bits, columns=["a", "b"]).assign(y=y).to_csv("a.csv", index=False)
    result = cli("evaluate a.csv -t y --folds 2 --json")
    assert result.json["accuracy"] > 0.85 and result.stderr == ""
