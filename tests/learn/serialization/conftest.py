import pytest

from aml_learn import AMLClassifier
from tests.helpers.model_files import LABELS, TABLE


@pytest.fixture
def model_path(tmp_path):
    """The file of a classifier that was fitted on TABLE."""
    AMLClassifier("fast").fit(TABLE, LABELS).save(tmp_path / "model.aml")
    return tmp_path / "model.aml"
