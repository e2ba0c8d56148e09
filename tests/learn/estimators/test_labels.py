"""The classifier on unusual and invalid labels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from aml_learn import AMLClassifier, OutOfRangeWarning

ONE_COLUMN = np.arange(12.0)[:, None]


@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        np.array([-7, 1000]),
        np.array([False, True]),
        np.array([2**63, 2**63 + 1], np.uint64),
        np.array([1.0, 3.0]),
        pd.Series(["01", "1"], dtype="category"),
        pd.Series([3, 9], dtype="Int64"),
        pl.Series(["é", "z"]),
        pa.array(["a", "b"]),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_labels_keep_their_value_and_type(labels):
    expected = np.asarray(labels).tolist()
    predictions = AMLClassifier().fit([[0], [1]], labels).predict([[0], [1]]).tolist()
    assert predictions == expected
    assert list(map(type, predictions)) == list(map(type, expected))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0.5, 1.0, 2.0], "continuous"),
        (["a", None, "b"], "no label.*row 1"),
        (["a", "b", float("nan")], "no label.*row 2"),
        (pd.Series([1, pd.NA, 2], dtype="Int64"), "no label.*row 1"),
        (["a", 1, "b"], "int and str"),
        ([0, 1], "3 rows, but y has 2"),
        ([[0, 1]] * 3, "1d array"),
    ],
)
def test_invalid_labels_are_rejected(labels, message):
    with pytest.raises(ValueError, match=message):
        AMLClassifier().fit([[0], [1], [2]], labels)


def test_too_many_classes_are_rejected():
    with pytest.raises(ValueError, match="1,001 classes"):
        AMLClassifier().fit(np.arange(1001)[:, None], np.arange(1001))


def test_a_single_class_is_always_predicted(classifier):
    classifier.fit(ONE_COLUMN, ["only"] * 12)
    with pytest.warns(OutOfRangeWarning):
        assert classifier.predict([[99]]).tolist() == ["only"]
        assert classifier.predict_proba([[99]]).tolist() == [[1]]
        assert classifier.explain([[99]])[0].prediction == "only"
    assert classifier.rules() == classifier.suspects(ONE_COLUMN, ["only"] * 12) == []
    assert classifier.feature_importances_.tolist() == [0]


def test_a_class_with_one_row_is_learned(classifier):
    y = [0] * 6 + [1] * 5 + [2]
    assert classifier.fit(ONE_COLUMN, y).predict(ONE_COLUMN).tolist() == y


def test_identical_rows_get_their_majority_label(classifier):
    X, y = [[0]] * 8 + [[1]] * 4, [*"aaaaaabb", *"bbbb"]
    assert classifier.fit(X, y).predict([[0], [1]]).tolist() == ["a", "b"]
    assert classifier.dropped_negatives_ == 2


@pytest.mark.parametrize("rates", [(0.2, 0.8), (0.05, 0.35)])
def test_probabilities_match_label_frequencies_if_every_row_occurs_in_both_classes(rates):
    X = [["a", "c"], ["a", "d"], ["b", "c"], ["b", "d"]]
    expected = np.array(rates)[[0, 1, 1, 0]]
    y = (np.arange(200)[:, None] < 200 * expected).ravel()
    assert_allclose(AMLClassifier().fit(X * 200, y).predict_proba(X)[:, 1], expected, atol=0.08)
