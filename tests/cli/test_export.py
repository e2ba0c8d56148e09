"""`aml export` writes a model as an ONNX file."""

import shutil

import numpy as np
import onnx
import pandas as pd
import pytest

from aml_learn import load
from tests.helpers.command import run_aml
from tests.helpers.onnx_runtime import run_onnx
from tests.helpers.paths import DATA_DIRECTORY


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_file_follows_the_threshold_and_the_missing_marker(capsys):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=200), "color": rng.choice(["red", "blue"], 200)})
    y = np.where(X["size"] + rng.normal(size=200) > 0, "yes", "no")
    X.loc[::5, "size"], X.loc[::7, "color"] = -999, "-999"
    X.assign(y=y).to_csv("rows.csv", index=False)
    run_aml(capsys, "fit", "rows.csv", "-t", "y", "-m", "m.aml", "--missing=-999", "--preset=fast")

    result = run_aml(capsys, "export", "m.aml", "--output", "m.onnx", "--threshold", "0.2")
    assert result.status == 0
    assert "size: A number, or NaN if missing." in result.stdout
    model, outputs = load("m.aml").set_params(threshold=0.2), run_onnx(onnx.load("m.onnx"), X)
    assert outputs["prediction"].tolist() == model.predict(X).tolist()
    assert outputs["probabilities"] == pytest.approx(model.predict_proba(X), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "output_name", "message"),
    [
        ("short", "rows.csv", "--output must end in .onnx"),
        ("short", "m.onnx", "must not be the model's own file"),
        ("short", "absent/new.onnx", "No such file"),
        ("images", "new.onnx", "reads images"),
    ],
)
def test_a_failed_export_writes_nothing(capsys, tmp_path, name, output_name, message):
    source_path = DATA_DIRECTORY / "format_2" / f"{name}.aml"
    shutil.copy(source_path, "m.onnx")
    result = run_aml(capsys, "export", "m.onnx", "--output", output_name)
    assert result.status != 0
    assert message in result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [source_path.read_bytes()]
