import shlex
import shutil

import pytest

from aml_learn.cli.main import run_command
from tests.cli.datasets import HEADER, REGRESSION_FRAME, TEST_ROWS, TRAIN_ROWS
from tests.helpers.command import run_aml, write_csv


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in a directory that has train.csv, test.csv and regression.csv."""
    monkeypatch.chdir(tmp_path)
    write_csv("train.csv", TRAIN_ROWS, HEADER)
    write_csv("test.csv", TEST_ROWS, HEADER)
    REGRESSION_FRAME.to_csv("regression.csv", index=False)
    return lambda line: run_aml(capsys, *shlex.split(line))


@pytest.fixture(scope="session")
def shared_model_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    data_path, model_path = directory / "train.csv", directory / "model.aml"
    write_csv(data_path, TRAIN_ROWS, HEADER)
    assert run_command(["fit", str(data_path), "--target", "kind", "--model", str(model_path)]) == 0
    return model_path


@pytest.fixture
def saved_model(shared_model_path, tmp_path):
    """Adds model.aml, a classifier of train.csv, to the directory of `cli`."""
    return shutil.copy(shared_model_path, tmp_path / "model.aml")
