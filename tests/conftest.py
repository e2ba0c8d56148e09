import gc
import os

import pytest
from hypothesis import HealthCheck, Phase, settings

import aml_fast
import aml_ref

settings.register_profile(
    "quick",
    max_examples=100,
    derandomize=True,
    deadline=None,
    stateful_step_count=20,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long",
    settings.get_profile("quick"),
    max_examples=5_000,
    stateful_step_count=8,
    derandomize=False,
)
# For planted faults and mutants, where only failing matters, and shrinking would take longest.
settings.register_profile("verdict", settings.get_profile("quick"), phases=[Phase.generate])
settings.load_profile("quick")

# The reference engine and Hypothesis allocate many small containers, few of them in cycles.
gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    """Run the slow tests first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


def pytest_xdist_setupnodes():
    """Give each worker one BLAS and OpenMP thread, since the workers already fill the cores."""
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
        os.environ.setdefault(name, "1")


@pytest.fixture(params=[aml_ref, aml_fast], ids=["ref", "fast"], scope="session")
def aml(request):
    return request.param
