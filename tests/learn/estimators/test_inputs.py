"""The classifier on unusual and invalid X."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, load_wine

from aml_learn import AMLClassifier

DIGITS = load_digits()


@pytest.mark.parametrize("is_image", [False, True], ids=["table", "images"])
def test_a_prediction_does_not_depend_on_the_other_rows(classifier, is_image):
    X, y = (DIGITS.images[:150], DIGITS.target[:150]) if is_image else load_wine(return_X_y=True)
    expected = classifier.fit(X[::2], y[::2]).predict_proba(X)
    one_by_one = [classifier.predict_proba(X[row : row + 1])[0] for row in range(40)]
    assert_array_equal(one_by_one, expected[:40])
    assert_array_equal(classifier.predict_proba(np.concatenate([X] * 15))[-len(X) :], expected)


def test_an_empty_training_row_is_counted_and_harmless(classifier):
    X, y = load_wine(return_X_y=True)
    classifier.fit(np.vstack([X[::2], np.full(13, np.nan)]), [*y[::2], 0])
    assert classifier.score(X[1::2], y[1::2]) > 0.9
    assert_allclose(classifier.predict_proba([[None] * 13]).sum(), 1)
    assert classifier.empty_rows_ == 1


def test_uninformative_columns_give_the_class_priors(classifier):
    classifier.fit([[5, None]] * 8, [*"abbbbbba"])
    assert classifier.predict([[1, "new"]]).tolist() == ["b"]
    assert_allclose(classifier.predict_proba([[5, None]]), [[0.25, 0.75]], atol=0.05)


def test_a_refit_replaces_the_model_and_a_failed_refit_does_not(classifier):
    X, y = load_iris(return_X_y=True)
    expected = clone(classifier).fit(X, y).predict_proba(X)
    classifier.fit(pd.DataFrame({"a": ["x", "y"]}), ["p", "q"]).fit(X, y)
    assert not hasattr(classifier, "feature_names_in_")
    with pytest.raises(ValueError, match="continuous"):
        classifier.fit(np.arange(12.0)[:, None], np.arange(12.0) / 7)
    assert_array_equal(classifier.predict_proba(X), expected)


@pytest.mark.parametrize("pixel_format", ["gray", "color", "binary"])
def test_images_are_learned_and_their_shape_is_checked(classifier, pixel_format):
    gray, y = DIGITS.images[:300], DIGITS.target[:300]
    color = np.stack([gray, 16 - gray, gray // 2], axis=3).astype(np.uint8)
    X = {"gray": gray, "color": color, "binary": gray > 7}[pixel_format]
    assert classifier.fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.75
    with pytest.raises(ValueError, match=r"fitted on images of shape \(8, 8, \d\)"):
        classifier.predict(X[:, :7])
    with pytest.raises(ValueError, match="fitted on images"):
        classifier.predict(X.reshape(300, -1))


def test_infinite_pixels_are_rejected():
    with pytest.raises(ValueError, match="infinite pixels"):
        AMLClassifier().fit([[[0, np.inf]], [[1, np.nan]]], [0, 1])


def test_errors_for_common_mistakes_give_advice():
    X = pd.DataFrame({"a": range(8), "b": [0, 1] * 4})
    classifier = AMLClassifier().fit(X, X.b)
    for row, advice in (X.iloc[0], "iloc"), ({"a": 1, "b": 0}, "frame"), ([{"a": 1}], "frame"):
        with pytest.raises(ValueError, match=advice):
            classifier.predict(row)
    with pytest.raises(ValueError, match="AMLRegressor"):
        classifier.fit(X, X.a / 3)
    with pytest.raises(ValueError, match="labels such as 'no', not such as 0"):
        classifier.score(X, ["no", "yes"] * 4)
    assert classifier.score(X, [7] * 8) == 0
