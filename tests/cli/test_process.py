"""The command as a process: its imports and its standard output."""

import os
import subprocess
import sys

import pytest

from tests.cli.datasets import TEST_LABELS
from tests.helpers.command import trace_imports

pytestmark = pytest.mark.usefixtures("cli", "saved_model")


def test_help_imports_no_heavy_library():
    modules, stdout = trace_imports("--help")
    assert "typer" in modules and not modules & {"numpy", "polars", "scipy", "sklearn"}
    assert all(name in stdout for name in ("fit", "predict", "evaluate", "explain", "check"))


@pytest.mark.parametrize(
    "line", ["predict model.aml test.csv --probabilities", "explain model.aml test.csv"]
)
def test_using_a_model_imports_no_training_library(line):
    modules, _ = trace_imports(*line.split())
    assert "polars" in modules
    assert not modules & {"sklearn", "joblib", "pandas", "PIL", "aml_learn.training"}
    assert not modules & {"scipy.optimize", "scipy.stats"}


def test_detecting_drift_imports_no_training_library():
    modules, _ = trace_imports("drift", "model.aml", "test.csv")
    assert "polars" in modules and not modules & {"sklearn", "aml_learn.training"}


def test_scoring_a_table_imports_neither_pandas_nor_pillow():
    modules, _ = trace_imports("evaluate", "model.aml", "test.csv")
    assert "polars" in modules and not modules & {"pandas", "PIL"}


def test_training_on_a_table_imports_no_unused_library():
    modules, _ = trace_imports("fit", "train.csv", "--target", "kind", "--model", "m")
    assert "polars" in modules and not modules & {"pandas", "PIL"}
    assert "sklearn" in modules and not modules & {"sklearn.metrics", "scipy.stats"}


def test_labels_are_written_as_utf_8_in_any_locale():
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "aml_learn", "predict", "model.aml", "test.csv"]
    process = subprocess.run(
        command, capture_output=True, env=os.environ | ascii_locale, check=True
    )
    assert (process.stdout.decode().split(), process.stderr) == (["prediction", *TEST_LABELS], b"")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_partial_write_is_an_error(unbuffered):
    pytest.importorskip("resource")
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40));"
        "from aml_learn.cli.main import main; main()"
    )
    command = [sys.executable, "-B", "-c", program, "predict", "model.aml", "test.csv"]
    env = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with open("out.csv", "wb") as file:
        process = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, env=env, text=True)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert "too large" in process.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_exits_early_causes_no_traceback(unbuffered):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "aml_learn", "evaluate", "model.aml", "test.csv"]
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with open(write_end, "wb") as stdout:
        result = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=environment)
    assert result.returncode == 1
    assert b"BrokenPipeError" not in result.stderr
