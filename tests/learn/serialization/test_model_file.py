"""A loaded model equals the saved one, and saving never loses a file."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from aml_learn import AMLClassifier, load
from aml_learn.training.config import PRESETS
from tests.helpers.model_files import IMAGES, LABELS, TABLE, read_members


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("X", [TABLE, TABLE.to_numpy(), IMAGES], ids=["frame", "array", "images"])
def test_loaded_model_equals_saved_model(tmp_path, preset, X):
    model = AMLClassifier(preset, class_weight={"a": 2.0}, random_state=5).fit(X, LABELS)
    model.save(tmp_path / "first")
    loaded = load(tmp_path / "first")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert (loaded.get_params(), loaded.columns_) == (model.get_params(), model.columns_)
    assert loaded.explain(X) == model.explain(X)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float32, "U1", object])
def test_labels_keep_their_dtype(tmp_path, dtype):
    y = np.array(["n", "y"] if dtype is object else [0, 1]).astype(dtype)
    AMLClassifier(class_weight={y[1]: np.float32(2)}).fit([[0], [1]], y).save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict([[0], [1]]), y, strict=True)


def test_n_levels_is_saved(model_path):
    assert read_members(model_path)[0]["parameters"]["n_levels"] is None
    AMLClassifier("paper", n_levels=4).fit(TABLE, LABELS).save(model_path)
    assert load(model_path).n_levels == 4


def test_parameter_without_json_form_is_rejected_by_name(model_path):
    original_bytes = model_path.read_bytes()
    with pytest.raises(ValueError, match="cannot hold preset of type TrainingConfig"):
        AMLClassifier(PRESETS["default"]).fit(TABLE, LABELS).save(model_path)
    assert model_path.read_bytes() == original_bytes


def test_failed_save_keeps_existing_file(model_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    original_bytes = model_path.read_bytes()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space.*model\.aml"):
        AMLClassifier().fit([[0], [1]], [0, 1]).save(model_path)
    assert model_path.read_bytes() == original_bytes
    assert list(model_path.parent.iterdir()) == [model_path]


@pytest.mark.skipif(os.name != "posix", reason="it needs POSIX file modes")
def test_save_keeps_symlinks_and_permissions(model_path):
    model_path.chmod(0o600)
    (link := model_path.with_name("link")).symlink_to(model_path)
    AMLClassifier().fit([[0], [1]], [0, 1]).save(link)
    assert link.is_symlink()
    assert (load(model_path).n_features_in_, model_path.stat().st_mode & 0o777) == (1, 0o600)
    with pytest.raises(ValueError, match="not a regular file"):
        load(model_path).save(model_path.parent)


def test_save_replaces_only_a_model_or_an_empty_file(tmp_path):
    model, path = AMLClassifier().fit([[0], [1]], [0, 1]), tmp_path / "data.csv"
    path.write_text("a,b\n")
    with pytest.raises(ValueError, match="is not a model"):
        model.save(path)
    assert path.read_text() == "a,b\n"
    path.write_text("")
    model.save(path)
    model.save(path)
    assert load(path).classes_.tolist() == [0, 1]
