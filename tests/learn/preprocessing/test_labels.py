"""Class labels."""

import numpy as np
import pandas as pd
import pytest

from aml_learn import AMLClassifier
from tests.helpers.schemas import LARGE_INTEGER


def test_masked_labels_are_missing():
    with pytest.raises(ValueError, match=r"no label.*row 1"):
        AMLClassifier().fit([[1], [2], [3]], np.ma.masked_equal([0, 9, 1], 9))


@pytest.mark.parametrize(
    "labels", [[0, 1], [False, True], [LARGE_INTEGER, LARGE_INTEGER + 1], ["a", "b"]]
)
def test_score_accepts_the_labels_that_fit_accepted(labels):
    X, y = [[0], [1]] * 6, pd.Series(labels * 6, dtype=object)
    model = AMLClassifier().fit(X, y)
    assert model.score(X, y) == model.score(X, y.to_frame().to_numpy()[:, 0].tolist()) == 1
    assert model.score(X[:3], y[[0, 0, 0]], sample_weight=[1, 2, 1]) == 0.5
