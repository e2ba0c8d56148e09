"""The checks and theorems of the specification, discovered by introspection."""

import importlib
import inspect
import pkgutil

import aml_spec
from aml_spec.proofs import theorems
from aml_spec.violation import INVARIANT_NUMBERS
from tests.helpers.paths import ROOT_DIRECTORY

SPEC_DIRECTORY = ROOT_DIRECTORY / "spec"


def collect_checks():
    """Return the invariant number of every check. Importing a module registers its checks."""
    for module in pkgutil.iter_modules(aml_spec.__path__):
        importlib.import_module(f"aml_spec.{module.name}")
    return INVARIANT_NUMBERS


def collect_theorems():
    """Return every theorem by name."""
    functions = inspect.getmembers(theorems, inspect.isfunction)
    return {name: theorem for name, theorem in functions if theorem.__module__ == theorems.__name__}
