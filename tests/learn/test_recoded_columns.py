"""The warning for a column whose values are mostly new, where a new value is only infrequent."""

import warnings

import numpy as np
import pandas as pd
import pytest

from aml_learn import AMLClassifier, UnseenWarning


def test_only_a_change_of_coding_gives_a_warning():
    codes = np.append(np.arange(400) % 25, np.arange(100, 140))
    X = pd.DataFrame({"side": ["left", "right"] * 220, "store": [f"k{code}" for code in codes]})
    model = AMLClassifier().fit(X, codes % 2)
    with warnings.catch_warnings(action="error", category=UnseenWarning):
        model.predict(X)
        model.predict(X[:1].assign(store="new"))
    with pytest.warns(UnseenWarning, match="absent or infrequent in training, in: 'store'$"):
        model.predict(X.assign(store="store " + X["store"]))
