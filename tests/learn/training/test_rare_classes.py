"""A class of a few rows is learned where its held-out rows support that."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from aml_learn import AMLClassifier, load

RARE_CLASS = 2


def make_data(row_count, rare_count, shift, seed):
    """Return two noisy classes, and a third in the first rows, whose columns have `shift` added."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 8))
    y = (X[:, 0] + rng.normal(size=row_count) > 0).astype(int)
    X[:rare_count] += shift
    y[:rare_count] = RARE_CLASS
    return X, y


@pytest.mark.parametrize(
    "shift", [10 * np.eye(8)[0], -10 * np.eye(8)[3], np.full(8, 10 / np.sqrt(8))]
)
def test_distant_class_of_five_rows_is_recalled(shift):
    classifier = AMLClassifier().fit(*make_data(1000, 5, shift, seed=0))
    X, _ = make_data(1200, 200, shift, seed=1)
    is_predicted = classifier.predict(X) == RARE_CLASS
    assert is_predicted[:200].mean() > 0.85
    assert is_predicted[200:].mean() < 0.005


def test_rare_category_identifies_a_rare_class(tmp_path):
    X, y = make_data(1000, 5, 0, seed=0)
    X[5::3, 1] = np.nan
    X = pd.DataFrame(X).assign(kind=np.where(y == RARE_CLASS, "rare", ["a", "b"] * 500))
    classifier = AMLClassifier().fit(X, y)
    assert ((classifier.predict(X) == RARE_CLASS) == (y == RARE_CLASS)).all()
    classifier.save(tmp_path / "model.aml")
    assert_allclose(load(tmp_path / "model.aml").predict_proba(X), classifier.predict_proba(X))


@pytest.mark.parametrize("seed", range(3))
def test_rare_class_without_signal_stays_improbable(seed):
    classifier = AMLClassifier().fit(*make_data(1000, 5, 0, seed))
    X, _ = make_data(1000, 0, 0, seed=9)
    assert classifier.predict_proba(X)[:, RARE_CLASS].max() < 0.2
