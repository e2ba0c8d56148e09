"""Imports follow the layers and have no cycle, and each package loads only what it needs."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import aml_ref
from tests.helpers.paths import ROOT_DIRECTORY

LAYERS = [
    "arrays",
    "exceptions",
    "user_warnings",
    "progress",
    "kernels",
    "tasks",
    "preprocessing",
    "features",
    "constraints",
    "marginalization",
    "model",
    "training",
    "distillation",
    "inspection",
    "export",
    "serialization",
    "estimators",
    "evaluation",
    "plots",
    "report",
    "io",
    "cli",
    "__main__",
]
"""The parts of aml_learn. Each may import only from itself and from those before it."""


def read_imports(package_directory):
    """Return the dotted names that each module imports anywhere, even inside a function."""
    imports = {}
    for path in package_directory.rglob("*.py"):
        relative_path = path.relative_to(package_directory.parent).with_suffix("")
        names = imports[".".join(relative_path.parts).removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                names.update(f"{node.module}.{alias.name}" for alias in node.names)
    return imports


def get_layer(dotted_name):
    """Return the component after the package's name, or "" for the package itself."""
    return dotted_name.partition(".")[2].partition(".")[0]


def find_external_imports(package_path):
    """Return, for each third-party or sibling package that is imported, the importing layers."""
    importers = {}
    for module, names in read_imports(ROOT_DIRECTORY / package_path).items():
        packages = {name.partition(".")[0] for name in names}
        for package in packages - sys.stdlib_module_names - {Path(package_path).name}:
            importers.setdefault(package, set()).add(get_layer(module))
    return importers


def find_layer_violations(imports):
    """Return each (module, name) that imports from a later layer or from the top-level package."""
    return [
        (module, name)
        for module, names in imports.items()
        if module != "aml_learn"
        for allowed_layers in [LAYERS[: LAYERS.index(get_layer(module)) + 1]]
        for name in names
        if name.partition(".")[0] == "aml_learn" and get_layer(name) not in allowed_layers
    ]


def check_acyclic(imports):
    """Raise graphlib.CycleError if the modules of `imports` import each other in a cycle."""
    graph = {
        module: {name if name in imports else name.rpartition(".")[0] for name in names} - {module}
        for module, names in imports.items()
    }
    graphlib.TopologicalSorter(graph).prepare()


@pytest.fixture(scope="module")
def learn_imports():
    return read_imports(ROOT_DIRECTORY / "aml_learn")


def test_engines_import_only_lower_packages():
    assert find_external_imports("aml_ref") == {"aml_spec": {"training"}}
    assert find_external_imports("aml_fast").keys() == {"aml_ref", "numpy"}


def test_specification_shares_no_code_with_an_engine():
    fuzzing = {"machine", "strategies"}
    expected = {"aml_ref": fuzzing, "hypothesis": fuzzing | {"engine_check"}, "z3": {"proofs"}}
    assert find_external_imports("spec/aml_spec") == expected


def test_aml_learn_imports_follow_layers(learn_imports):
    assert set(map(get_layer, learn_imports)) == {"", *LAYERS}
    assert not find_layer_violations(learn_imports)


def test_aml_learn_has_no_import_cycle(learn_imports):
    check_acyclic(learn_imports)


def test_aml_learn_imports_nothing_private_from_fast_engine(learn_imports):
    names = {name for names in learn_imports.values() for name in names}
    engine_names = [name for name in names if name.startswith("aml_fast.")]
    assert engine_names
    assert not [name for name in engine_names if "._" in name or get_layer(name) == "kernels"]


def test_cycle_and_layer_violation_inside_a_function_are_detected(tmp_path):
    (package_directory := tmp_path / "aml_learn").mkdir()
    (package_directory / "plots.py").write_text("from aml_learn import model")
    (package_directory / "model.py").write_text("def f():\n    from aml_learn.plots import effect")
    imports = read_imports(package_directory)
    assert find_layer_violations(imports) == [("aml_learn.model", "aml_learn.plots.effect")]
    with pytest.raises(graphlib.CycleError):
        check_acyclic(imports)


@pytest.mark.parametrize(
    ("package", "check", "expected"),
    [
        ("aml_ref", False, {"aml_ref"}),
        ("aml_ref", True, {"aml_ref", "aml_spec"}),
        ("aml_fast", False, {"aml_fast", "aml_ref", "numpy"}),
    ],
)
def test_training_loads_only_required_packages(package, check, expected):
    program = f"""
import sys
before = set(sys.modules)
import {package} as aml
aml.sparse_crossing(aml.Theory(2, [([0], [1])]), check={check})
print(*(name for name in set(sys.modules) - before if hasattr(sys.modules[name], "__path__")))
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert {name.partition(".")[0] for name in output.split()} - sys.stdlib_module_names == expected


def test_reference_engine_runs_without_site_packages():
    program = "import aml_ref as aml; print(len(aml.sparse_crossing(aml.Theory(2)).union))"
    command = [sys.executable, "-ESc", program]
    output = subprocess.check_output(command, cwd=ROOT_DIRECTORY, text=True)
    assert int(output) == len(aml_ref.sparse_crossing(aml_ref.Theory(2)).union)
