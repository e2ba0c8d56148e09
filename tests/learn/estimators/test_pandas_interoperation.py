"""pandas objects as parameters and as output."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context

from aml_learn import AMLRegressor, AtomTransformer, load

X = pd.DataFrame(np.random.default_rng(0).random((40, 2)), range(100, 140), ["a", "b"])
Y = X["a"] - X["b"]


@pytest.mark.parametrize(
    ("signs", "expected"),
    [(pd.Series({"b": -1, "a": 1}), {"b": -1, "a": 1}), (pd.Series([1, -1]), [1, -1])],
)
def test_series_of_monotonic_signs_is_saved(tmp_path, signs, expected):
    AMLRegressor(monotonic_cst=signs).fit(X, Y).save(tmp_path / "model")
    assert load(tmp_path / "model").monotonic_cst == expected


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output_gives_a_frame(library):
    transformer = AtomTransformer().fit(X, Y > 0)
    expected = transformer.transform(X).toarray()
    with config_context(transform_output=library):
        frames = [transformer.transform(X)]
    frames.append(transformer.set_output(transform=library).fit_transform(X, Y > 0))
    for frame in frames:
        assert type(frame).__module__.startswith(library)
        assert list(frame.columns) == transformer.get_feature_names_out().tolist()
        assert_array_equal(frame.to_numpy(), expected)
