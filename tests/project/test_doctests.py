"""The examples in docstrings run, and every public name has a docstring and a signature."""

import doctest
import importlib
import inspect
import pkgutil

import pytest

import aml_fast

PACKAGES = ["aml_ref", "aml_fast", "aml_learn", "aml_spec"]
PUBLIC_MODULES = [*PACKAGES, "aml_learn.evaluation", "aml_learn.plots"]


def list_modules(package):
    """Return the names of `package` and its modules, apart from private and compiled ones."""
    modules = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    # A kernels package chooses which build to load, so its modules cannot be imported by name.
    names = [module.name for module in modules]
    return [package, *(name for name in names if "._" not in name and ".kernels." not in name)]


def has_examples(module_name):
    tests = doctest.DocTestFinder().find(importlib.import_module(module_name))
    return any(test.examples for test in tests)


def find_public_members(module_name):
    """Return the module's public functions and classes, and our methods of those, by name."""
    module, members = importlib.import_module(module_name), {}
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value) or inspect.isroutine(value):
            members[name] = value
            members |= {f"{name}.{key}": getattr(value, key) for key in list_method_names(value)}
    return members


def list_method_names(value):
    """Return the public methods and properties that our classes define for `value`."""
    return [
        name
        for base in getattr(value, "__mro__", ())
        if base.__module__.startswith("aml_")
        for name, member in vars(base).items()
        if inspect.isroutine(member) or isinstance(member, property)
        # scikit-learn generates the `set_*_request` methods.
        if not name.startswith("_") and not name.endswith("_request")
    ]


@pytest.mark.parametrize(
    "module_name",
    [name for package in PACKAGES for name in list_modules(package) if has_examples(name)],
)
def test_examples_pass(module_name):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testmod(importlib.import_module(module_name), optionflags=flags)
    assert results.attempted > results.skipped
    assert not results.failed


def test_every_reference_module_has_an_example():
    assert not [name for name in list_modules("aml_ref") if not has_examples(name)]


@pytest.mark.parametrize("module_name", PUBLIC_MODULES)
def test_every_public_name_has_a_docstring(module_name):
    members = find_public_members(module_name)
    docstrings = {name: inspect.getdoc(member) for name, member in members.items()}
    # A dataclass or a named tuple without a docstring gets its signature as one.
    undocumented = [
        name for name, text in docstrings.items() if not text or text.startswith(f"{name}(")
    ]
    assert members
    assert not undocumented


@pytest.mark.parametrize("module_name", PUBLIC_MODULES)
def test_every_public_function_shows_annotated_parameters(module_name):
    """`help` evaluates the annotations, and a careless decorator hides the parameters."""
    signatures = {
        name: inspect.signature(member)
        for name, member in find_public_members(module_name).items()
        if inspect.isfunction(member)
    }
    unannotated = [
        f"{name}({parameter})"
        for name, signature in signatures.items()
        for parameter in signature.parameters.values()
        if parameter.name != "self" and parameter.annotation is parameter.empty
    ]
    variadic_only = [
        name
        for name, signature in signatures.items()
        if [key for key in signature.parameters if key != "self"] == ["args", "kwargs"]
    ]
    assert signatures
    assert not unannotated
    assert not variadic_only


def test_fast_engine_has_reference_docstrings():
    assert "`patience` stops early" in aml_fast.sparse_crossing.__doc__
    assert "`watch(phase, **sets)`" in aml_fast.Trainer.__doc__
