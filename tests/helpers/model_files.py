"""Small training sets, and reading and rewriting the members of a model file or a checkpoint."""

import json
import warnings

import numpy as np
import pandas as pd

from aml_learn import OutOfRangeWarning, load
from tests.helpers.paths import DATA_DIRECTORY

FIRST_RELEASE_RECORD = json.loads((DATA_DIRECTORY / "model_v1.json").read_text())
TABLE = pd.DataFrame(FIRST_RELEASE_RECORD["table"]).assign(big=2**60 + np.arange(6), constant=1)
IMAGES = np.random.default_rng(0).random((6, 5, 4, 3))
LABELS = ["a", "a", "b", "b", "é\n", "é\n"]


def read_members(path):
    """Return the header and the arrays of a file, as NumPy reads them."""
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes()), arrays


def write_members(path, header, arrays, save=np.savez):
    with path.open("wb") as file:
        save(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load_if_valid(path, X):
    """Return None if `load` rejects the file by name. Otherwise check that the model works on X."""
    try:
        model = load(path)
    except ValueError as error:
        assert path.name in str(error)
        return None
    if [column.name for column in model.columns_] == list(getattr(X, "columns", [])):
        predict = getattr(model, "predict_proba", None) or model.predict_interval
        # A changed file may have other training ranges.
        with warnings.catch_warnings(action="ignore", category=OutOfRangeWarning):
            assert np.isfinite(predict(X)).all()
            assert str(model.explain(X[:1])[0])
    assert len(model.feature_importances_) == model.n_features_in_
    assert all(map(str, model.rules(3)))
    return model
