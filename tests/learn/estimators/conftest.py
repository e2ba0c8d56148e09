import pytest

from aml_learn import AMLClassifier


@pytest.fixture(params=["default", "paper"])
def classifier(request):
    return AMLClassifier(request.param)
