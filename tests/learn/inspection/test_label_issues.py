"""`suspects` finds rows whose labels were corrupted."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from aml_learn import AMLClassifier


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_corrupted_labels_are_detected_with_their_true_class(preset):
    X, y_true = (array[:400] for array in load_digits(return_X_y=True))
    corrupted_rows, y = range(0, 400, 41), y_true.copy()
    y[corrupted_rows] = (y[corrupted_rows] + 3) % 10
    suspects = AMLClassifier(preset).fit(X, y).suspects(X, y, top=10)
    expected = {(row, y[row], y_true[row]) for row in corrupted_rows}
    actual = {(suspect.row, suspect.label, suspect.looks_like) for suspect in suspects}
    assert len(actual & expected) >= 7


def test_impure_rules_do_not_hide_corrupted_labels():
    X = np.random.default_rng(0).normal(size=(400, 6))
    y = X[:, 0] + X[:, 1] > 1
    corrupted_rows = np.flatnonzero(np.abs(X[:, 0] + X[:, 1] - 1) > 1)[::20]
    y[corrupted_rows] ^= True
    suspects = AMLClassifier().fit(X, y).suspects(X, y, top=len(corrupted_rows))
    assert np.isin([suspect.row for suspect in suspects], corrupted_rows).mean() > 0.8
