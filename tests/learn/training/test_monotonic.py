"""Predictions are monotonic in a constrained column for every input, whatever the data shows."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

from aml_learn import AMLClassifier, AMLRegressor, OutOfRangeWarning, load
from aml_learn.training import monotonic

SIZES = pd.CategoricalDtype(["small", "medium", "large", "huge"], ordered=True)
SIGNS = {"up": 1, "down": -1, "when": 1, "size": -1, "flag": 1}
NUMERIC_SWEEP = [-np.inf, -1e9, *np.linspace(-4, 4, 33), 1e9, np.inf]
SWEEPS = {
    "up": NUMERIC_SWEEP,
    "down": NUMERIC_SWEEP,
    "when": pd.to_datetime(["1900"]).append(pd.date_range("2019-06", "2021-06", periods=20)),
    "size": pd.Categorical(SIZES.categories, dtype=SIZES),
    "flag": [False, True],
}


def make_table(row_count, seed, incomplete_columns=("down", "free")):
    """Return X and a target that is monotonic in no column, so every constraint is active."""
    rng = np.random.default_rng(seed)
    up, down, free, other = rng.normal(size=(4, row_count))
    days, size = rng.integers(0, 365, row_count), rng.integers(0, 4, row_count)
    flag, color = rng.random(row_count) < 0.5, rng.choice(["red", "blue", "green"], row_count)
    y = np.sin(2 * up) + up * free - down + np.cos(3 * down) + other + np.sin(days / 50)
    y += size % 2 - size / 2 + flag * np.where(color == "red", -1, 1)
    X = pd.DataFrame({"up": up, "down": down, "free": free, "other": other, "color": color})
    X["when"] = pd.Timestamp("2020") + pd.to_timedelta(days, "D")
    X["size"], X["flag"] = pd.Categorical.from_codes(size, dtype=SIZES), flag
    for name in incomplete_columns:
        X[name] = X[name].mask(rng.random(row_count) < 0.15)
    return X, y


def compute_max_violation(estimator, X, name):
    """Return the largest step against the constraint as column `name` takes increasing values."""
    values = SWEEPS[name]
    swept = X.loc[X.index.repeat(len(values))].reset_index(drop=True)
    swept[name] = pd.concat([pd.Series(values)] * len(X), ignore_index=True)
    predict = getattr(estimator, "decision_function", estimator.predict)
    with pytest.warns(OutOfRangeWarning):
        scores = predict(swept)
    return (-SIGNS[name] * np.diff(scores.reshape(len(X), -1))).max()


# The target is not monotonic, so a model may find that it contradicts a sign.
@pytest.mark.filterwarnings("ignore::aml_learn.MonotonicityWarning")
@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
@pytest.mark.parametrize("estimator_type", [AMLClassifier, AMLRegressor])
@pytest.mark.parametrize("max_conditions", [None, 20])
def test_predictions_never_violate_constraints(estimator_type, max_conditions, tmp_path):
    X, y = make_table(300, seed=0)
    y += 5 * (X["up"] + X["other"] > 0)  # An oblique boundary, so that projections are used.
    if estimator_type is AMLClassifier:
        y = y > np.median(y)
    incomplete_columns = ["up", "down", "free", "other", "color", "size", "when"]
    X_new, _ = make_table(60, seed=1, incomplete_columns=incomplete_columns)
    X_new["color"] = X_new["color"].replace("green", "unseen")
    X_new["free"] *= 3
    path = tmp_path / "model.aml"
    estimator_type(monotonic_cst=SIGNS, max_conditions=max_conditions).fit(X, y).save(path)
    constrained, unconstrained = load(path), estimator_type(max_conditions=max_conditions).fit(X, y)
    assert constrained.monotonic_cst == SIGNS
    assert max_conditions or len(constrained.model_.embedding.layout.projections)
    assert max(compute_max_violation(constrained, X_new, name) for name in SIGNS) < 1e-5
    assert max(compute_max_violation(unconstrained, X_new, name) for name in SIGNS) > 0.1


def test_sparse_column_can_be_constrained():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 120)) * (rng.random((200, 120)) < np.r_[0.6, 0.6, [0.05] * 118])
    signs = [1, -1] + [0] * 118
    regressor = AMLRegressor(monotonic_cst=signs).fit(csr_array(X), np.abs(X[:, :2]).sum(axis=1))
    for column in (0, 1):
        swept = X[:20].repeat(9, axis=0)
        swept[:, column] = np.tile(np.linspace(-3, 3, 9), 20)
        steps = np.diff(regressor.predict(csr_array(swept)).reshape(20, 9)) * signs[column]
        assert steps.min() > -1e-5
        assert steps.max() > 0.1


def test_correct_constraint_does_not_lower_accuracy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 5))
    y = X[:, 0] - np.tanh(2 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.normal(size=len(X)) > 0
    unconstrained_auc, constrained_auc = (
        roc_auc_score(y[300:], classifier.fit(X[:300], y[:300]).decision_function(X[300:]))
        for classifier in (AMLClassifier(), AMLClassifier(monotonic_cst={0: 1, "x1": -1}))
    )
    assert constrained_auc > unconstrained_auc - 0.01


def test_final_verification_detects_learner_that_ignores_signs(monkeypatch):
    monkeypatch.setattr(monotonic, "compute_solver_constraints", lambda *_: (1.0, None))
    with pytest.raises(RuntimeError, match="not monotonic"):
        AMLRegressor(monotonic_cst=SIGNS).fit(*make_table(100, seed=0))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": {"Upp": 1}}, "no column 'Upp'; the nearest is 'up'"),
        ({"monotonic_cst": {"up": 2}}, "-1, 0 or 1 for column 'up', not 2"),
        ({"monotonic_cst": {"up": "1"}}, "-1, 0 or 1"),
        ({"monotonic_cst": {"up": 1, 0: -1}}, "both increasing and decreasing"),
        ({"monotonic_cst": [1, 0]}, "a sign for each of 8 columns"),
        ({"monotonic_cst": "up"}, "must be a dict"),
        ({"monotonic_cst": {"color": 1}}, "cannot constrain column 'color'"),
        ({"monotonic_cst": {"up": 1}}, "two classes or a numeric target, but y has 3"),
        ({"monotonic_cst": {"up": 1}, "preset": "paper"}, "preset='default'"),
        ({"monotonic_cst": {"up": 1}, "readout": "misses"}, "readout='logistic'"),
    ],
)
def test_unsupported_constraints_are_rejected(parameters, message):
    X, _ = make_table(30, seed=0)
    with pytest.raises(ValueError, match=message):
        AMLClassifier(**parameters).fit(X, np.arange(30) % 3)


def test_constraints_on_images_are_rejected():
    with pytest.raises(ValueError, match="not of images"):
        AMLClassifier(monotonic_cst={0: 1}).fit(np.eye(8)[:, None].repeat(8, 1), np.arange(8) % 2)
